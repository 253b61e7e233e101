package delta

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/value"
)

// The years 1 to 9999, in days since 1970, are all that the log's text can hold for every reader.
const firstDay, lastDay = -719162, 2932896

// rule is what the table asks of a column, or of a part of one. Only those that ask something have one.
type rule struct {
	index              int
	path               string
	notNull, partition bool
	below              []rule
}

func (s *sink) rulesFor(fields []field) []rule { return rulesOf(fields, s.schema, s.partitions, "") }

func rulesOf(fields []field, schema column.Schema, partitions []string, prefix string) (rules []rule) {
	for i, f := range schema {
		r := rule{index: i, path: prefix + f.Name, partition: slices.Contains(partitions, f.Name)}
		var parts []field
		if at := find(fields, f.Name); at >= 0 {
			r.notNull, parts = !fields[at].Nullable, fields[at].Type.parts
		}
		if f.Type.Kind() == column.Map && parts == nil {
			parts = []field{{Name: "key"}}
		}
		if r.below = rulesOf(parts, f.Type.Fields(), nil, r.path+"."); r.notNull || r.partition || r.below != nil {
			rules = append(rules, r)
		}
	}
	return rules
}

func (s *sink) CheckRows(rows *column.Batch) []formats.Failure {
	failures := s.Sink.CheckRows(rows)
	for _, r := range s.known.Load().rules {
		v := rows.Columns[r.index]
		if !r.mayFail(v) {
			continue
		}
		for row := range rows.Rows {
			if err := r.check(v, row); err != nil {
				failures = append(failures, formats.Failure{Row: row, Err: err})
			}
		}
	}
	return coerce.OnePerRow(failures)
}

// mayFail spares most batches a look at each row.
func (r *rule) mayFail(v *column.Vector) bool {
	kind := v.Type().Kind()
	return r.notNull && slices.Contains(v.Nulls(), true) ||
		r.partition && (kind == column.String || kind == column.Date || kind == column.Timestamp) ||
		slices.ContainsFunc(r.below, func(part rule) bool { return part.mayFail(v.Child(part.index)) })
}

func (r *rule) check(v *column.Vector, row int) error {
	switch {
	case v.IsNull(row) && r.notNull:
		return fmt.Errorf("column %s is NULL, and is NOT NULL in the Delta table", r.path)
	case v.IsNull(row):
		return nil
	case r.partition:
		return r.checkPartition(v, row)
	}
	for i := range r.below {
		from, to := row, row+1
		if v.Type().Kind() != column.Struct {
			from, to = v.Span(row)
		}
		for part := &r.below[i]; from < to; from++ {
			if err := part.check(v.Child(part.index), from); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rule) checkPartition(v *column.Vector, row int) error {
	var day int64
	switch v.Type().Kind() {
	case column.String:
		if text := v.Bytes(row); len(text) == 0 && r.notNull {
			return fmt.Errorf("column %s is empty, which in a Delta partition means NULL, and the column is NOT NULL", r.path)
		} else if !utf8.Valid(text) {
			return fmt.Errorf("column %s is not valid UTF-8, which a Delta partition must be", r.path)
		}
	case column.Date:
		day = v.Int64s()[row]
	case column.Timestamp:
		day, _ = value.FloorDiv(v.Int64s()[row], value.Day)
	}
	if day < firstDay || day > lastDay {
		return fmt.Errorf("column %s lies outside the years 1 to 9999, which a Delta partition cannot", r.path)
	}
	return nil
}
