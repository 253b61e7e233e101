package operator

import (
	"fmt"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
)

// NewGap adds a BIGINT column with the microseconds of an interval, or of a STRING such as '5 minutes'.
func NewGap(schema column.Schema, gap function.Expr) *Transform {
	return &Transform{impure: !function.Pure(gap), start: func() stage {
		evaluator, micros := function.NewEvaluator(gap), column.NewVector(column.BigInt.Type())
		out, known := &column.Batch{Schema: schema}, gaps{}
		return func(r *Runner, in Rows) Rows {
			values := r.eval(evaluator, in)
			micros.Reset()
			for row := range in.Rows {
				switch {
				case values.IsNull(row):
					micros.AppendNull()
				case values.Type().Kind() != column.String:
					micros.AppendInt64(values.Int64s()[row])
				default:
					length, err := known.parse(values.Text(row))
					if micros.AppendInt64(length); err != nil {
						r.failures = append(r.failures, Failure{Origin: in.Origins[row], Err: err})
					}
				}
			}
			return withColumns(out, in, micros)
		}
	}}
}

// gaps remembers what texts meant.
type gaps map[string]int64

func (g gaps) parse(text string) (int64, error) {
	if length, ok := g[text]; ok {
		return length, nil
	}
	e, err := function.Interval(text)
	if err != nil {
		return 0, fmt.Errorf("the session's gap: %w", err)
	}
	if e.Type().Kind() != column.DayTime {
		return 0, fmt.Errorf("the session's gap is %s, and months differ in length; give it in days", e)
	}
	const most, longest = 4096, 100
	if len(g) == most {
		clear(g)
	}
	v, _ := function.AsConstant(e)
	if len(text) <= longest {
		g[strings.Clone(text)] = v.Int64s()[0]
	}
	return v.Int64s()[0], nil
}
