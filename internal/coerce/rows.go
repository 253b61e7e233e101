package coerce

import (
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
)

// Misfits lists the rows that an encoder refuses. Its Prepare is not called.
func Misfits(encoder formats.Encoder, rows *column.Batch) (failures []formats.Failure) {
	var scratch []byte
	for row := range rows.Rows {
		var err error
		if scratch, err = encoder.AppendRow(scratch[:0], rows, row); err != nil {
			failures = append(failures, formats.Failure{Row: row, Err: err})
		}
	}
	return failures
}

// OnePerRow sorts failures by row, and keeps the first of each.
func OnePerRow(failures []formats.Failure) []formats.Failure {
	slices.SortStableFunc(failures, func(a, b formats.Failure) int { return a.Row - b.Row })
	return slices.CompactFunc(failures, func(a, b formats.Failure) bool { return a.Row == b.Row })
}
