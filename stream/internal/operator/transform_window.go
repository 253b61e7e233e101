package operator

import (
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/window"
)

// NewLabel gives a row for each window that holds a row's time, and none where that is NULL unless outer.
// The schema has the input's columns, of which those flagged in keep come along, and then a STRUCT of the start and the end.
func NewLabel(schema column.Schema, keep []bool, assigner window.Assigner, at function.Expr, outer bool) *Transform {
	return &Transform{impure: !function.Pure(at), start: func() stage {
		evaluator, windows := function.NewEvaluator(at), column.NewVector(schema[len(schema)-1].Type)
		out := &column.Batch{Schema: schema}
		var parents gatherer
		var rows []int32
		var slice window.Slice
		var start int64
		return func(r *Runner, in Rows) Rows {
			times := r.eval(evaluator, in)
			windows.Reset()
			rows = rows[:0]
			_, slide := assigner.Overlap()
			for row, t := range times.Int64s()[:in.Rows] {
				if times.IsNull(row) {
					if outer {
						windows.AppendNull()
						rows = append(rows, int32(row))
					}
					continue
				}
				if t < slice.From || t >= slice.To {
					var ok bool
					if slice, ok = assigner.Slice(t); !ok {
						r.failures = append(r.failures, Failure{Origin: in.Origins[row], Err: errNoWindow})
						continue
					}
					start = assigner.Start(slice.First)
				}
				for later := int64(0); slice.First+later <= slice.Last; later += max(slide, 1) {
					windows.Child(0).AppendInt64(start + later)
					windows.Child(1).AppendInt64(slice.First + later)
					windows.EndRow()
					rows = append(rows, int32(row))
				}
			}
			return withColumns(out, parents.pick(in, keep, r.copyable(in, keep, rows)), windows)
		}
	}}
}
