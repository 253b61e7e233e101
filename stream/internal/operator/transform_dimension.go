package operator

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
)

// Roles says what a dimension's columns are for. From, To and Current date a version, and are -1 where there is none.
type Roles struct {
	Key                   []int
	ID, From, To, Current int
}

// Dimension is a Table that gains the members which a join describes and does not find.
type Dimension interface {
	Columns() Roles
	// Resolver returns the way in for a join that gives the key and these other columns. It connects to nothing.
	Resolver(attributes []int) Resolver
}

// DimensionOf returns nil for a table that is only read.
func DimensionOf(t Table) Dimension {
	if may, ok := t.(interface{ Dimension() Dimension }); ok {
		return may.Dimension()
	}
	return nil
}

// Resolver finds members, and adds or changes them. It is safe for concurrent use.
type Resolver interface {
	// Resolve appends to members a row for each of given. Both have the table's schema, and nil for the columns
	// that they leave out. In given, column From has the time that a row speaks of. A row that is flagged in skip
	// gets NULLs, and so does one that the table cannot hold, which is listed by its number. An error is an outage.
	Resolve(given *column.Batch, skip []bool, members *column.Batch) ([]Failure, error)
}

// DimensionSpec describes a join that gives each row its one member of a Dimension.
type DimensionSpec struct {
	Name string
	// Left keeps the rows that name no member.
	Left bool
	// Schema has the input's columns and then the table's. Keep flags those that are wanted.
	Schema column.Schema
	Keep   []bool
	// Filter is optional, and picks the rows that name a member.
	Filter function.Expr
	// Values has, for each column of the table, what the input says of it, or nil.
	Values   []function.Expr
	Roles    Roles
	Resolver Resolver
}

// NewDimensionJoin returns the step that spec describes.
func NewDimensionJoin(spec DimensionSpec) *Transform {
	width := len(spec.Schema) - len(spec.Values)
	table := spec.Schema[width:]
	describe := NewProject(table, spec.Values)
	if spec.Filter != nil {
		values := slices.DeleteFunc(slices.Clone(spec.Values), func(e function.Expr) bool { return e == nil })
		describe = Chain(NewFilter(spec.Filter, flagColumns(width, values...)), describe)
	}
	return &Transform{impure: true, start: func() stage {
		d := &dimensionStage{
			DimensionSpec: spec, describe: describe.newStage(),
			members: batchOf(table, spec.Keep[width:]), out: &column.Batch{Schema: spec.Schema},
		}
		return d.run
	}}
}

type dimensionStage struct {
	DimensionSpec
	describe        stage
	numbers, places []int32
	skip            []bool
	members, out    *column.Batch
	left, right     gatherer
}

func (d *dimensionStage) run(r *Runner, in Rows) Rows {
	for len(d.numbers) <= in.Rows {
		d.numbers = append(d.numbers, int32(len(d.numbers)))
	}
	before := len(r.failures)
	given := d.describe(r, Rows{in.Batch, d.numbers[:in.Rows]})
	if r.outage != nil {
		return in
	}
	for i := range r.failures[before:] {
		r.failures[before+i].Origin = in.Origins[r.failures[before+i].Origin]
	}
	d.screen(r, in, given)
	d.members.Reset()
	if r.readOnly {
		r.outage = ErrWouldWrite
	}
	if r.outage == nil {
		var refused []Failure
		refused, r.outage = d.Resolver.Resolve(given.Batch, d.skip, d.members)
		for _, f := range refused {
			r.failures = append(r.failures, Failure{Origin: in.Origins[given.Origins[f.Origin]], Err: f.Err})
		}
	}
	switch {
	case r.outage != nil:
		return in
	case given.Rows == in.Rows:
		return withColumns(d.out, in, d.members.Columns...)
	case !d.Left:
		return withColumns(d.out, d.left.gather(in, d.Keep, given.Origins), d.members.Columns...)
	}
	// A row that the filter dropped takes a row of NULLs, which goes after the members.
	d.members.AppendNull()
	d.places = d.places[:0]
	for range in.Rows {
		d.places = append(d.places, int32(given.Rows))
	}
	for place, row := range given.Origins {
		d.places[row] = int32(place)
	}
	return withColumns(d.out, in, d.right.gather(Rows{d.members, d.numbers}, nil, d.places).Columns...)
}

// screen flags in d.skip the rows that name no member, and those that have failed, whose values may be void.
func (d *dimensionStage) screen(r *Runner, in, given Rows) {
	d.skip = append(d.skip[:0], make([]bool, given.Rows)...)
	if len(r.failures) > 0 {
		failed := map[int32]bool{}
		for _, f := range r.failures {
			failed[f.Origin] = true
		}
		for i, row := range given.Origins {
			d.skip[i] = failed[in.Origins[row]]
		}
	}
	skipNulls := func(c int, problem string) {
		var err error
		for i, null := range given.Columns[c].Nulls() {
			if !null || d.skip[i] {
				continue
			}
			if d.skip[i] = true; problem == "" {
				continue
			} else if err == nil {
				err = fmt.Errorf(problem, given.Schema[c].Name, d.Name)
			}
			r.failures = append(r.failures, Failure{Origin: in.Origins[given.Origins[i]], Err: err})
		}
	}
	for _, c := range d.Roles.Key {
		if d.Left {
			skipNulls(c, "")
		} else {
			skipNulls(c, "%s is NULL, and is part of the key of table %s; use LEFT JOIN for a NULL id, or coalesce for a member that stands in")
		}
	}
	if d.Roles.From >= 0 {
		skipNulls(d.Roles.From, "the time that %s is compared with is NULL, so no version of table %s can be chosen")
	}
}
