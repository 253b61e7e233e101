package operator

import (
	"fmt"
	"math"

	"github.com/weirstream/weir/formats/column"
)

// maxStepBytes bounds what one step makes of a batch. Past it a vector's offsets, which have 32 bits, would wrap around.
const maxStepBytes int64 = math.MaxUint32

// errStepSize makes no rejects, since which records share a batch differs each time that they are read.
var errStepSize = fmt.Errorf("a step would make %d GiB or more of one batch of rows; "+
	"select fewer or smaller columns beside a generator, a sliding window, a look-up or grouping sets", (maxStepBytes+1)>>30)

// holds reports whether a step may make so many bytes. If not, the run is void.
func (r *Runner) holds(bytes int64) bool {
	if bytes > r.most && r.outage == nil {
		r.outage = errStepSize
	}
	return r.outage == nil
}

// copyable returns rows, which lists some of in with their repeats, unless their copies are more than the step holds.
func (r *Runner) copyable(in Rows, keep []bool, rows []int32) []int32 {
	// No row has more copies than the longest run, which spares most batches a closer look.
	longest, run := 0, 0
	for i, row := range rows {
		if run++; i > 0 && row != rows[i-1] {
			run = 1
		}
		longest = max(longest, run)
	}
	if int64(longest)*int64(in.Size()) <= r.most {
		return rows
	}
	var total, size int64
	for i, row := range rows {
		if i == 0 || row != rows[i-1] {
			size = int64(rowBytes(in, keep, int(row)))
		}
		total += size
	}
	if !r.holds(total) {
		return nil
	}
	return rows
}

// rowBytes returns about how much memory a row takes in the columns flagged in keep.
func rowBytes(in Rows, keep []bool, row int) (size int) {
	for i, v := range in.Columns {
		if v != nil && keep[i] {
			size += rangeBytes(v, row, row+1)
		}
	}
	return size
}

// rangeBytes returns about how much memory the rows [from, to) take.
func rangeBytes(v *column.Vector, from, to int) int {
	if from == to {
		return 0
	}
	size := 8 * (to - from)
	switch v.Type().Kind() {
	case column.String, column.Binary:
		for row := from; row < to; row++ {
			size += len(v.Bytes(row))
		}
	case column.Array, column.Map:
		from, _ = v.Span(from)
		_, to = v.Span(to - 1)
	}
	for i := range v.Type().Fields() {
		size += rangeBytes(v.Child(i), from, to)
	}
	return size
}
