package operator

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
)

// Transform is a stateless step. It is immutable. A nil *Transform passes rows on unchanged
// wherever one is a part of another.
type Transform struct {
	impure bool
	start  func() stage
}

// stage is a running Transform. It leaves the rows that fail in its result, with NULLs, and notes them in the Runner.
// Once it has set the Runner's outage, nothing may read its result.
type stage func(r *Runner, in Rows) Rows

// Pure reports whether the same rows always give the same result, as they do unless the clock or chance is read.
func (t *Transform) Pure() bool { return t == nil || !t.impure }

func (t *Transform) newStage() stage {
	if t == nil {
		return func(_ *Runner, in Rows) Rows { return in }
	}
	return t.start()
}

// Runner runs a Transform. It belongs to one goroutine, and reuses its memory.
type Runner struct {
	root     stage
	now      time.Time
	failures []Failure
	outage   error
	// most is maxStepBytes. Tests make it small.
	most int64
	// peak is the most that any stage of the last Run gave.
	peak     Volume
	readOnly bool
	rows     []int32
	sound    gatherer
}

// NewRunner returns a runner of t.
func (t *Transform) NewRunner() *Runner { return &Runner{root: t.newStage(), most: maxStepBytes} }

// ErrWouldWrite is the Err of a read-only Runner whose rows have reached a dimension.
var ErrWouldWrite = errors.New("its result joins a table with on_miss: insert, and a read must not add to that")

// NewReadOnlyRunner returns a runner of t that changes no table.
func (t *Transform) NewReadOnlyRunner() *Runner {
	r := t.NewRunner()
	r.readOnly = true
	return r
}

// Err returns why the last Run is void, and gave no rows: a look-up did not answer, or a step would have made too much.
func (r *Runner) Err() error { return r.outage }

// Run transforms rows. A column of in may be nil if nothing reads it, and so may one of the result.
// The result is valid until the next Run, and while in is. Where a row fails to evaluate, every row
// of its origin is dropped, and the origin is appended to failed once, in order.
func (r *Runner) Run(in Rows, now time.Time, failed []Failure) (Rows, []Failure) {
	r.now, r.failures, r.outage, r.peak = now, r.failures[:0], nil, Volume{}
	out := r.root(r, in)
	if r.outage != nil {
		return Rows{Batch: &column.Batch{}}, failed
	}
	if r.measure(out); len(r.failures) == 0 {
		return out, failed
	}
	r.failures = onePerOrigin(r.failures)
	r.rows = r.rows[:0]
	rest := r.failures
	for row, origin := range out.Origins {
		for len(rest) > 0 && rest[0].Origin < origin {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0].Origin != origin {
			r.rows = append(r.rows, int32(row))
		}
	}
	return r.sound.gather(out, nil, r.rows), append(failed, r.failures...)
}

func (r *Runner) eval(e *function.Evaluator, in Rows) *column.Vector {
	values, failures := e.Eval(in.Batch, r.now)
	for _, f := range failures {
		r.failures = append(r.failures, Failure{Origin: in.Origins[f.Row], Err: f.Err})
		if r.outage == nil && errors.Is(f.Err, function.ErrBatchLarge) {
			r.outage = f.Err
		}
	}
	return values
}

// NewFilter keeps the rows for which a BOOLEAN condition holds. Only the columns flagged in keep are sure to come along.
func NewFilter(condition function.Expr, keep []bool) *Transform {
	return &Transform{impure: !function.Pure(condition), start: func() stage {
		evaluator := function.NewEvaluator(condition)
		var kept gatherer
		var rows []int32
		return func(r *Runner, in Rows) Rows {
			values := r.eval(evaluator, in)
			rows = rows[:0]
			for row, holds := range values.Bools() {
				if holds && !values.IsNull(row) {
					rows = append(rows, int32(row))
				}
			}
			if len(rows) == in.Rows {
				return in
			}
			return kept.gather(in, keep, rows)
		}
	}}
}

// NewProject computes a column from each expression. A nil one gives a nil column, and a plain column is not copied.
func NewProject(schema column.Schema, exprs []function.Expr) *Transform {
	impure := slices.ContainsFunc(exprs, func(e function.Expr) bool { return e != nil && !function.Pure(e) })
	return &Transform{impure: impure, start: func() stage {
		evaluators := make([]*function.Evaluator, len(exprs))
		for i, e := range exprs {
			if e != nil {
				evaluators[i] = function.NewEvaluator(e)
			}
		}
		out := &column.Batch{Schema: schema, Columns: make([]*column.Vector, len(exprs))}
		return func(r *Runner, in Rows) Rows {
			for i, evaluator := range evaluators {
				if evaluator != nil {
					out.Columns[i] = r.eval(evaluator, in)
				}
			}
			out.Rows = in.Rows
			return Rows{out, in.Origins}
		}
	}}
}

// Chain runs first, and then second on its result.
func Chain(first, second *Transform) *Transform {
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	return &Transform{impure: first.impure || second.impure, start: func() stage {
		a, b := first.start(), second.start()
		return func(r *Runner, in Rows) Rows {
			if in = a(r, in); r.outage != nil {
				return in
			}
			r.measure(in)
			return b(r, in)
		}
	}}
}
