// Package finite runs one query over input that ends, with the planner and the operators that streams use.
// It has no watermarks and no rejects: every group is emitted at the end, and a row that fails ends the query.
package finite

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

// Table is a table that a query may read.
type Table struct {
	Name   string
	Schema column.Schema
	// Scan gives every row to emit, in batches that need only be valid during the call and may have
	// nil for the columns not flagged in used. It returns emit's error, which may just mean that the query
	// has enough rows. It is called once for each time that the query reads the table.
	Scan func(ctx context.Context, used []bool, emit func(*column.Batch) error) error
}

// Options holds what a query sees besides its text. The zero value is no tables, UTC and the clock's time.
type Options struct {
	Tables   []Table
	Location *time.Location
	Now      time.Time
	// MaxMemory is about the most bytes that one step may hold, unless it is 0.
	MaxMemory int64
}

// Query is a planned query. It may be run any number of times.
type Query struct {
	root    *plan.Relation
	options Options
}

// Prepare plans a query. An error is an *sql.Error.
func Prepare(text string, options Options) (*Query, error) {
	tables := make([]plan.Table, len(options.Tables))
	for i, t := range options.Tables {
		tables[i] = plan.Table{Name: t.Name, Schema: t.Schema}
	}
	root, err := plan.BuildFinite(text, tables, options.Location)
	if err != nil {
		return nil, err
	}
	return &Query{root, options}, nil
}

// Collect plans and runs a query, and returns its whole result.
func Collect(ctx context.Context, text string, options Options) (*column.Batch, error) {
	q, err := Prepare(text, options)
	if err != nil {
		return nil, err
	}
	all := column.NewBatch(q.Schema())
	err = q.Run(ctx, func(rows *column.Batch) error {
		all.AppendRange(rows, 0, rows.Rows)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Schema returns the columns of the result.
func (q *Query) Schema() column.Schema { return q.root.Schema }

// Run gives the result to emit, in batches that are valid during the call. A row that fails is a *RowError.
func (q *Query) Run(ctx context.Context, emit func(*column.Batch) error) error {
	return q.newRun(ctx).result(q.root, emit)
}

func (q *Query) newRun(ctx context.Context) *run {
	r := &run{ctx: ctx, Options: q.options}
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	return r
}

func (r *run) result(root *plan.Relation, emit func(*column.Batch) error) error {
	return r.rows(root, func(p piece) error {
		return emit(&column.Batch{Schema: root.Schema, Columns: p.Columns, Rows: p.Rows.Rows})
	})
}

// RowError is a row that failed to evaluate.
type RowError struct {
	// Of names a table, or is "the groups", "the joined rows", "the rows of OVER" or "the sorted rows". It is empty where the query reads no table.
	Of string
	// Row counts from 1.
	Row int64
	Err error
}

func (e *RowError) Error() string {
	if e.Of == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("row %d of %s: %v", e.Row, e.Of, e.Err)
}

func (e *RowError) Unwrap() error { return e.Err }

// piece is a batch with what it takes to name its rows: origin 0 is row first of a table, counted from 0.
type piece struct {
	operator.Rows
	of    string
	first int64
}

func (p piece) failure(failed []operator.Failure) error {
	if len(failed) == 0 {
		return nil
	}
	return &RowError{Of: p.of, Row: p.first + int64(failed[0].Origin) + 1, Err: failed[0].Err}
}

// numberer makes pieces of the batches of one table.
type numberer struct {
	of      string
	next    int64
	origins []int32
}

func (n *numberer) piece(rows *column.Batch) piece {
	for len(n.origins) < rows.Rows {
		n.origins = append(n.origins, int32(len(n.origins)))
	}
	n.next += int64(rows.Rows)
	return piece{operator.Rows{Batch: rows, Origins: n.origins[:rows.Rows]}, n.of, n.next - int64(rows.Rows)}
}

type run struct {
	Options
	ctx context.Context
	// number is that of the piece that a Part runs on, and given has the blocks that stand in for parts.
	number int32
	given  map[*plan.Relation][][]byte
}

// rows gives a relation's rows to emit, in pieces that are never empty.
func (r *run) rows(rel *plan.Relation, emit func(piece) error) error {
	next := func(p piece) error {
		if err := r.ctx.Err(); err != nil || p.Rows.Rows == 0 {
			return err
		}
		return emit(p)
	}
	switch blocks, given := r.given[rel]; {
	case given && rel.Operator == nil:
		return unpack(blocks, next)
	case rel.Inputs == nil:
		return r.scan(rel, next)
	case rel.Operator != nil:
		return r.stateful(rel, next)
	case rel.Sort != nil && rel.Sort.Keys != nil:
		return r.sort(rel, next)
	case rel.Sort != nil:
		return r.limit(rel, next)
	}
	runner := rel.Step.NewRunner()
	for _, input := range rel.Inputs {
		err := r.paced(input, func(p piece) error {
			var failed []operator.Failure
			if p.Rows, failed = runner.Run(p.Rows, r.Now, nil); failed != nil {
				return p.failure(failed)
			}
			if err := runner.Err(); err != nil {
				return err
			}
			return next(p)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) scan(rel *plan.Relation, emit func(piece) error) error {
	n := numberer{of: rel.Table}
	for _, t := range r.Tables {
		if t.Name == rel.Table {
			return t.Scan(r.ctx, rel.Used, func(rows *column.Batch) error { return emit(n.piece(rows)) })
		}
	}
	return emit(n.piece(&column.Batch{Rows: 1}))
}
