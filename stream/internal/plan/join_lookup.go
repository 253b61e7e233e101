package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/join"
	"github.com/weirstream/weir/stream/internal/sql"
)

var lookupKinds = map[join.Kind]operator.LookupKind{
	join.Inner: operator.LookupInner, join.Left: operator.LookupLeft, join.Right: operator.LookupLeft,
	join.Semi: operator.LookupSemi, join.Anti: operator.LookupAnti,
}

// isStatic reports whether n's rows come from look-up tables and constants alone.
func (n *node) isStatic() bool {
	return !slices.ContainsFunc(n.origins, func(o *node) bool { return !o.static })
}

// rejectsMisses reports whether n is a table that makes a reject of a row whose key it lacks.
func (n *node) rejectsMisses() bool {
	return n.isStatic() && n.origins[0].table != nil && n.origins[0].table.RejectMisses
}

// lookUp joins each row of one side with the other, which is a table or constants.
func (b *binder) lookUp(j *joining) *node {
	side := bit(j.sides[1].isStatic() && (j.kind != join.Right || !j.sides[0].isStatic()))
	if j.keepsUnmatched(side) || side == 0 && j.leftOnly() {
		b.fail(j.at, "a %s join would give rows of the table that no row of the stream calls for; put the stream on the left of an inner, left, semi or anti join", j.kind)
	}
	stream, right := j.sides[1-side].node, b.settle(j.at, j.sides[side].node)
	table, width := right.origins[0].table, len(stream.columns)
	if dimension := operator.DimensionOf(table.Rows); dimension != nil {
		return b.joinDimension(j, side, right, dimension)
	}
	spec := operator.LookupSpec{Kind: lookupKinds[j.kind], Name: table.Name, Table: table.Schema, Width: width}
	_, spec.Constant = table.Rows.(operator.Constants)
	pinned := b.lookupTests(j, side, right, &spec)

	columns := slices.Clone(stream.columns)
	of := " of " + table.Name + listed(" at ", stream.canonicalAll(pinned)) // One table may be joined twice.
	for _, c := range right.columns {
		columns = append(columns, attribute{Field: c.Field, lineage: shorten(c.lineage + of)})
	}
	spec.Schema = schemaOf(columns)
	if j.leftOnly() {
		columns = stream.columns
	}
	n := b.add(&node{
		kind: stepNode, inputs: []*node{stream}, columns: columns, text: j.text("look-up in " + table.Name), passes: width,
		looksUp: !spec.Constant,
		lower: func(used, needed []bool) *operator.Transform {
			spec := spec
			spec.Keep = make([]bool, len(spec.Schema))
			copy(spec.Keep, used)
			read := slices.Clone(spec.Keep)
			need(read, spec.Condition)
			needSame(read, needed)
			need(needed, spec.Filter)
			need(needed, spec.Keys...)
			spec.Then, spec.Read = right.steps(read[width:])
			return operator.NewLookup(spec)
		},
	})
	n.weight += right.weight
	if side == 1 {
		return n
	}
	all := n.references()
	return b.project(n, schemaOf(j.pair().columns).Names(), slices.Concat(all[width:], all[:width]))
}

// lookupTests sorts a join's tests into a filter of the stream, keys of the table's index, and the rest.
// It returns the values that columns of the table must have.
func (b *binder) lookupTests(j *joining, side int, right *node, spec *operator.LookupSpec) (pinned []function.Expr) {
	table := right.origins[0].table
	keys, pinned := make([]function.Expr, len(table.Schema)), make([]function.Expr, len(table.Schema))
	rejects := table.RejectMisses && j.kind != join.Anti
	var filters, rest []function.Expr
	for _, test := range j.tests {
		if of, local := j.sideOf(test); local != nil && of != side {
			filters = append(filters, local)
			continue
		}
		if e, value := j.equated(test, side); e != nil {
			if index, key, whole := b.indexKey(right, e, value); key != nil && keys[index] == nil {
				// A constant in the key would make a miss of a row whose key the table has.
				if pinned[index] = key; !rejects || columnsOf(key) != nil {
					if keys[index] = key; whole {
						continue
					}
				}
			}
		}
		if side == 0 {
			test = renumber(test, func(i int) int { return (i + spec.Width) % (spec.Width + len(right.columns)) })
		}
		rest = append(rest, test)
	}
	var indexes []int
	var names []string
	for i, key := range keys {
		if key != nil {
			indexes, names, spec.Keys = append(indexes, i), append(names, table.Schema[i].Name), append(spec.Keys, key)
		}
	}
	var err error
	spec.Index, err = table.Rows.Index(indexes)
	b.check(j.at, err)
	spec.Filter, spec.Condition = b.all(j.at, filters), b.all(j.at, rest)
	if rejects {
		if spec.Miss = fmt.Errorf("no row of table %s matches this one", table.Name); names != nil {
			spec.Miss = fmt.Errorf("table %s has no row with this %s", table.Name, strings.Join(names, " and "))
		}
	}
	return slices.DeleteFunc(pinned, func(e function.Expr) bool { return e == nil })
}

// equated returns the operands of a test that an expression over one side equals a constant, or one over the other side.
func (j *joining) equated(test function.Expr, side int) (e, value function.Expr) {
	if relation, operands, ok := j.across(test); ok && relation == "=" {
		return operands[side], operands[1-side]
	}
	if name, args, _ := function.AsCall(test); name == "=" {
		for i, arg := range args {
			_, constant := function.AsConstant(args[1-i])
			if of, local := j.sideOf(arg); constant && local != nil && of == side {
				return local, args[1-i]
			}
		}
	}
	return nil, nil
}

// indexKey returns the table's column that e is, and value in that column's type, or a nil key.
// Unless whole, the rows that the key finds must still be compared.
func (b *binder) indexKey(right *node, e, value function.Expr) (index int, key function.Expr, whole bool) {
	exact := func(e function.Expr) bool { return e.Type().Kind().Integral() || e.Type().Kind() == column.Decimal }
	name, args, _ := function.AsCall(e)
	if whole = name != "cast" || !exact(e) || !exact(args[0]) || e.Type().Scale() < args[0].Type().Scale(); !whole {
		narrowed, err := function.Cast(b.env, value, args[0].Type(), true)
		if err != nil {
			return 0, nil, false
		}
		e, value = args[0], narrowed
	}
	index, ok := function.AsColumn(e)
	for n := right; ok && n.kind != scanNode; n = n.inputs[0] {
		if n.projection != nil {
			index, ok = function.AsColumn(n.projection[index])
		} else {
			ok = index < n.passes
		}
	}
	if !ok {
		return 0, nil, false
	}
	return index, value, whole
}

// steps returns the step that gives the used columns of n from its one table, and the columns of the table that it reads.
func (n *node) steps(used []bool) (*operator.Transform, []bool) {
	if n.kind == scanNode {
		return nil, used
	}
	needed := make([]bool, len(n.inputs[0].columns))
	step := n.lower(used, needed)
	before, read := n.inputs[0].steps(needed)
	return operator.Chain(before, step), read
}

// settle returns static rows as a chain of steps from one table, which for constants it computes now.
func (b *binder) settle(at sql.Pos, n *node) *node {
	if !n.readsTable() {
		rows := b.constants(at, n)
		table := &TableSpec{Name: "constants", Schema: rows.Schema, Rows: operator.Constants{Rows: rows}}
		return b.add(&node{kind: scanNode, static: true, at: at, table: table, columns: plainAttributes(rows.Schema)})
	}
	first := n
	for ; first.kind != scanNode; first = first.inputs[0] {
		if first.kind != stepNode {
			b.fail(at, "a join with a UNION of tables is not supported; join with each, and take the UNION ALL of the results")
		}
	}
	if first.table == nil {
		b.fail(at, "a join with constants that are joined with a table is not supported; join the stream with each in turn")
	}
	return n
}

func (n *node) readsTable() bool {
	return n.looksUp || slices.ContainsFunc(n.inputs, (*node).readsTable)
}

// constants computes rows that read nothing.
func (b *binder) constants(at sql.Pos, n *node) *column.Batch {
	if n.kind == scanNode {
		return &column.Batch{Rows: 1}
	}
	all := column.NewBatch(schemaOf(n.columns))
	for _, input := range n.inputs {
		rows := b.constants(at, input)
		var step *operator.Transform
		if n.lower != nil {
			step = n.lower(slices.Repeat([]bool{true}, len(n.columns)), make([]bool, len(input.columns)))
		}
		if !step.Pure() {
			b.fail(at, "the constants in this join read the clock or chance; do that in its condition, or after it")
		}
		// A row at a time, so that the limit is met before memory runs out.
		runner, one := step.NewRunner(), operator.Rows{Batch: column.NewBatch(rows.Schema), Origins: []int32{0}}
		for row := range rows.Rows {
			one.Reset()
			one.AppendRange(rows, row, row+1)
			out, failed := runner.Run(one, time.Time{}, nil)
			if failed != nil {
				b.fail(at, "the constants in this join: %v", failed[0].Err)
			}
			b.check(at, runner.Err())
			all.AppendRange(out.Batch, 0, out.Rows)
			if b.constantRows += out.Rows; b.constantRows > maxConstantRows || all.Size() > maxConstantBytes {
				b.fail(at, "the constants in this query's joins take more than %d rows or %d MiB; put them in a file under tables", maxConstantRows, maxConstantBytes>>20)
			}
		}
	}
	return all
}

const maxConstantRows, maxConstantBytes = 1 << 20, 64 << 20
