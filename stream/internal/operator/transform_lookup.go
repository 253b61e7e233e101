package operator

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
)

// LookupKind says which rows a look-up gives.
type LookupKind uint8

// LookupSemi and LookupAnti give the input's rows that have a match, and that have none.
const (
	LookupInner LookupKind = iota
	LookupLeft
	LookupSemi
	LookupAnti
)

// maxMatches bounds the rows that a look-up makes of one.
const maxMatches = 1 << 16

// LookupSpec describes a join of each row with a Table's rows as they stand.
type LookupSpec struct {
	Kind LookupKind
	// Name is the table's. Constant tells that its rows never change.
	Name     string
	Constant bool
	// Schema has Width columns of the input, and then those that Then gives. Keep flags those that are wanted.
	// A semi or anti join gives only the input's.
	Schema column.Schema
	Width  int
	Keep   []bool
	// Filter is optional, and picks the rows that are looked up. The others match nothing.
	Filter function.Expr
	// Keys read the input, and are what Index finds rows by.
	Keys  []function.Expr
	Index Index
	// Table has the table's columns, and Read flags those that Then needs. Then is run on the rows that are found.
	Table column.Schema
	Read  []bool
	Then  *Transform
	// Condition is optional, and reads the columns of Schema.
	Condition function.Expr
	// Miss, if set, fails each row whose keys the table lacks. Without keys, it fails each that has no match.
	Miss error
}

// NewLookup returns the step that spec describes.
func NewLookup(spec LookupSpec) *Transform {
	impure := !spec.Constant || slices.ContainsFunc(append([]function.Expr{spec.Filter, spec.Condition}, spec.Keys...),
		func(e function.Expr) bool { return e != nil && !function.Pure(e) })
	var keys column.Schema
	for _, key := range spec.Keys {
		keys = append(keys, column.Field{Name: key.String(), Type: key.Type()})
	}
	probe := NewProject(keys, spec.Keys)
	if spec.Filter != nil {
		probe = Chain(NewFilter(spec.Filter, flagColumns(spec.Width, spec.Keys...)), probe)
	}
	return &Transform{impure: impure, start: func() stage {
		l := &lookupStage{
			LookupSpec: spec, probe: probe.newStage(), then: spec.Then.newStage(), stride: 16,
			found: batchOf(spec.Table, spec.Read), matches: batchOf(spec.Schema[spec.Width:], spec.Keep[spec.Width:]),
			pairs: &column.Batch{Schema: spec.Schema}, out: &column.Batch{Schema: spec.Schema},
		}
		if spec.Condition != nil {
			l.condition, l.tested = function.NewEvaluator(spec.Condition), flagColumns(len(spec.Schema), spec.Condition)
		}
		return l.run
	}}
}

func flagColumns(width int, exprs ...function.Expr) []bool {
	flags := make([]bool, width)
	for _, e := range exprs {
		function.Columns(e, func(i int) { flags[i] = true })
	}
	return flags
}

// batchOf returns an empty batch with only the columns flagged in keep.
func batchOf(schema column.Schema, keep []bool) *column.Batch {
	batch := column.NewBatch(schema)
	for i := range batch.Columns {
		if !keep[i] {
			batch.Columns[i] = nil
		}
	}
	return batch
}

// lookupStage has the input's row numbers for origins while it works.
type lookupStage struct {
	LookupSpec
	probe, then stage
	condition   *function.Evaluator
	tested      []bool
	// stride is how many rows are looked up at once. It keeps the pairs that are tested together few.
	stride int

	// matches has the table's side of every match so far, and owners the input's row. counts has how many each row has.
	matches        *column.Batch
	owners, counts []int32

	numbers, hits, picked, places []int32
	found, pairs, out             *column.Batch
	keys, left, right, parents    gatherer
}

func (l *lookupStage) run(r *Runner, in Rows) Rows {
	for len(l.numbers) < in.Rows {
		l.numbers = append(l.numbers, int32(len(l.numbers)))
	}
	l.matches.Reset()
	l.owners, l.counts = l.owners[:0], append(l.counts[:0], make([]int32, in.Rows)...)
	before, numbered := len(r.failures), Rows{in.Batch, l.numbers[:in.Rows]}
	probes := l.probe(r, numbered)
	for from := 0; from < probes.Rows && r.outage == nil; {
		to := min(from+l.stride, probes.Rows)
		l.find(r, numbered, l.keys.pick(probes, nil, l.numbers[from:to]))
		from = to
	}
	for i := range r.failures[before:] {
		r.failures[before+i].Origin = in.Origins[r.failures[before+i].Origin]
	}
	if r.copyable(in, l.Keep, l.owners); r.outage != nil {
		return in
	}
	return l.result(in)
}

// find looks up some keys, and notes their matches.
func (l *lookupStage) find(r *Runner, in, keys Rows) {
	l.found.Reset()
	hits, err := l.Index.Find(keys.Batch, l.found, l.hits[:0])
	if err != nil {
		r.outage = err
		return
	}
	l.hits, l.found.Rows = hits, len(hits)
	l.stride = max(1, min(8*l.stride, maxMatches*keys.Rows/max(len(hits), keys.Rows)))
	for i, hit := range hits {
		hits[i] = keys.Origins[hit]
	}
	found := l.then(r, Rows{l.found, hits})
	if !r.holds(int64(l.matches.Size()) + int64(found.Size())) {
		return
	}
	var holds *column.Vector
	if l.condition != nil {
		left := l.left.gather(in, l.tested, r.copyable(in, l.tested, found.Origins))
		if r.outage != nil {
			return
		}
		holds = r.eval(l.condition, withColumns(l.pairs, left, found.Columns...))
	}
	l.picked = l.picked[:0]
	for i, row := range found.Origins {
		if holds != nil && (holds.IsNull(i) || !holds.Bools()[i]) {
			continue
		}
		switch l.counts[row]++; {
		case l.Kind >= LookupSemi:
		case l.counts[row] <= maxMatches:
			l.picked, l.owners = append(l.picked, int32(i)), append(l.owners, row)
		case l.counts[row] == maxMatches+1:
			r.failures = append(r.failures, Failure{
				Origin: row, Err: fmt.Errorf("this row matches more than %d rows of %s; join on more columns", maxMatches, l.Name),
			})
		}
	}
	l.matches.AppendRows(found.Batch, l.picked)
	if l.Miss == nil {
		return
	}
	for _, row := range keys.Origins {
		if _, known := slices.BinarySearch(hits, row); !known || len(l.Keys) == 0 && l.counts[row] == 0 {
			r.failures = append(r.failures, Failure{Origin: row, Err: l.Miss})
		}
	}
}

func (l *lookupStage) result(in Rows) Rows {
	l.picked, l.places = l.picked[:0], l.places[:0]
	switch {
	case l.Kind >= LookupSemi:
		for row, count := range l.counts {
			if count > 0 == (l.Kind == LookupSemi) {
				l.picked = append(l.picked, int32(row))
			}
		}
		return l.parents.pick(in, l.Keep, l.picked)
	case l.Kind == LookupInner || !slices.Contains(l.counts, 0):
		return withColumns(l.out, l.parents.pick(in, l.Keep, l.owners), l.matches.Columns...)
	}
	// A row with no match takes a row of NULLs, which goes after the matches.
	l.matches.AppendNull()
	next := 0
	for row, count := range l.counts {
		if count == 0 {
			l.picked, l.places = append(l.picked, int32(row)), append(l.places, int32(len(l.owners)))
		}
		for ; next < len(l.owners) && l.owners[next] == int32(row); next++ {
			l.picked, l.places = append(l.picked, int32(row)), append(l.places, int32(next))
		}
	}
	l.owners = append(l.owners, 0)
	right := l.right.gather(Rows{l.matches, l.owners}, nil, l.places)
	return withColumns(l.out, l.parents.pick(in, l.Keep, l.picked), right.Columns...)
}
