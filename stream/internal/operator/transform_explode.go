package operator

import (
	"fmt"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
)

// maxExplodedBytes bounds the copies made of one record's other columns. Without it a record of a megabyte that selects
// its own long array would ask for a hundred gigabytes, and so would a far smaller one that goes through two generators.
const maxExplodedBytes = 64 << 20

var errExploded = fmt.Errorf("exploding this row would copy more than %d MiB of its other columns; select fewer of them", maxExplodedBytes>>20)

// ExplodeSpec describes a step that gives a row for each element of an array or entry of a map.
type ExplodeSpec struct {
	// Schema has the input's columns, then the position as an INT, then the element, or the key and the value.
	Schema column.Schema
	// Keep flags the columns of Schema that are wanted. The others are nil.
	Keep       []bool
	Collection function.Expr
	// Outer gives a row of NULLs for a collection that is NULL or empty.
	Outer bool
}

// NewExplode returns the step that spec describes.
func NewExplode(spec ExplodeSpec) *Transform {
	return &Transform{impure: !function.Pure(spec.Collection), start: func() stage {
		e := &explodeStage{
			ExplodeSpec: spec, evaluator: function.NewEvaluator(spec.Collection), out: column.NewBatch(spec.Schema),
			width: len(spec.Schema) - 1 - len(spec.Collection.Type().Fields()),
		}
		for i, keep := range spec.Keep {
			if !keep {
				e.out.Columns[i] = nil
			}
		}
		return e.run
	}}
}

type explodeStage struct {
	ExplodeSpec
	evaluator *function.Evaluator
	// width is the number of the input's columns.
	width   int
	rows    []int32
	parents gatherer
	out     *column.Batch
}

func (e *explodeStage) run(r *Runner, in Rows) Rows {
	values := r.eval(e.evaluator, in)
	e.rows = e.rows[:0]
	e.out.Reset()
	copied := 0
	for row := range in.Rows {
		if row > 0 && in.Origins[row] != in.Origins[row-1] {
			copied = 0
		}
		if copied > maxExplodedBytes {
			continue
		}
		from, to := values.Span(row)
		if values.IsNull(row) {
			to = from
		}
		const few = 8
		if to-from > few {
			copied += (to - from) * rowBytes(in, e.Keep, row)
		}
		if copied > maxExplodedBytes {
			r.failures = append(r.failures, Failure{Origin: in.Origins[row], Err: errExploded})
		} else if to > from || e.Outer {
			e.add(row, values, from, to)
		}
	}
	parents := e.parents.gather(in, e.Keep, r.copyable(in, e.Keep, e.rows))
	copy(e.out.Columns[:e.width], parents.Columns)
	e.out.Rows = parents.Rows
	return Rows{e.out, parents.Origins}
}

func (e *explodeStage) add(row int, values *column.Vector, from, to int) {
	for range max(to-from, 1) {
		e.rows = append(e.rows, int32(row))
	}
	for i, v := range e.out.Columns[e.width:] {
		switch {
		case v == nil:
		case from == to:
			v.AppendNull()
		case i > 0:
			v.AppendRange(values.Child(i-1), from, to)
		default:
			for position := range to - from {
				v.AppendInt64(int64(position))
			}
		}
	}
}
