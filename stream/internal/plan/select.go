package plan

import (
	"slices"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/sql"
)

// output is an entry of a select list, bound to the columns that the SELECT reads.
type output struct {
	item sql.Item
	name string
	expr function.Expr
	// size is the number of expressions that it took, which each use of its alias takes again.
	size int
	// generator is set where the entry gives several rows. Then expr is the collection that it walks.
	generator *generator
}

// bound stands in the syntax tree for a column that * was expanded to.
type bound struct {
	sql.Pos
	expr function.Expr
	// table is empty for a field of a STRUCT, and for a column that USING has merged.
	table, name string
}

func (b *binder) selectRows(s *sql.Select, order []sql.Order) relation {
	if s.From == nil {
		return b.selectFrom(b.oneRow(s.Pos), s, order)
	}
	rest := *s
	var rows relation
	rows, rest.Where = b.fromWhere(s.From, s.Where)
	return b.selectFrom(rows, &rest, order)
}

func (b *binder) selectFrom(rows relation, sel *sql.Select, order []sql.Order) relation {
	if sel.Where != nil {
		s := b.newScope(rows, "WHERE")
		rows.node = b.filter(rows.node, s.condition(sel.Where), "filter "+s.show(sel.Where))
	}
	s := b.newScope(rows, "SELECT")
	s.analytics = new([]*analytic)
	items := s.expandItems(sel.Items)
	aggregates := sel.GroupBy != nil || sel.Having != nil ||
		slices.ContainsFunc(items, func(item sql.Item) bool { return hasAggregate(item.Expr) })
	generates := slices.ContainsFunc(items, func(item sql.Item) bool { return isGenerator(item.Expr) })
	// Where it can, DISTINCT groups by the items themselves, which lets a window among them close.
	distinctAfter := sel.Distinct && (aggregates || generates || slices.ContainsFunc(items, func(item sql.Item) bool { return hasOver(item.Expr) }))
	if aggregates || sel.Distinct && !distinctAfter {
		s.startGrouping(sel, items, !aggregates)
	} else {
		var windows []*sql.Call
		for _, item := range items {
			windows = windowCalls(windows, item.Expr)
		}
		s.rows = b.label(rows, windows, false)
	}
	for _, item := range items {
		s.addOutput(item)
	}
	having := s.having(sel.Having)
	var keys []SortKey
	var extra []output
	if !distinctAfter && !generates {
		keys, extra = s.sortKeys(order)
	}
	outputs := slices.Concat(s.outputs, extra)

	n := s.rows.node
	if s.group != nil {
		for i, out := range outputs {
			outputs[i].expr = s.regroup(out.expr)
		}
		n = s.aggregate()
	}
	if having != nil {
		n = b.filter(n, having, "filter "+s.show(sel.Having))
	}
	result := whole(s.project(s.addAnalytics(n, outputs), outputs))
	b.checkWeight(sel.Pos, result.node)
	switch {
	case distinctAfter || generates:
		if distinctAfter {
			result = b.selectFrom(result, selectAll(sel.Pos, true), nil)
		}
		if order != nil {
			return b.selectFrom(result, selectAll(sel.Pos, false), order)
		}
	case order != nil:
		return b.sort(result.node, keys, len(outputs)-len(extra))
	}
	return result
}

func selectAll(at sql.Pos, distinct bool) *sql.Select {
	return &sql.Select{Pos: at, Distinct: distinct, Items: []sql.Item{{Expr: &sql.Star{Pos: at}}}}
}

func (s *scope) addOutput(item sql.Item) {
	out := output{item: item, name: nameOf(item, s), size: -s.expressions}
	switch {
	case isGenerator(item.Expr):
		out.generator, out.expr = s.generator(item.Expr.(*sql.Call))
	case len(item.Names) > 1:
		s.fail(item.Expr.At(), "this gives one column, and has %d names", len(item.Names))
	default:
		out.expr = s.bind(item.Expr)
	}
	out.size += s.expressions
	s.outputs = append(s.outputs, out)
}

// project computes the outputs from n, whose columns they are now bound to.
func (s *scope) project(n *node, outputs []output) *node {
	var names []string
	var exprs []function.Expr
	for _, out := range outputs {
		if out.generator == nil {
			names, exprs = append(names, out.name), append(exprs, out.expr)
			continue
		}
		var made []function.Expr
		n, made = s.explode(n, out.generator, out.expr)
		names = append(names, s.generatedNames(out.generator, out.item.Expr.At(), out.item.Names)...)
		exprs = append(exprs, made...)
	}
	n = s.graph.project(n, names, exprs)
	n.text = "select " + strings.Join(names, ", ")
	return n
}

func (s *scope) expandItems(items []sql.Item) (expanded []sql.Item) {
	for _, item := range items {
		star, ok := item.Expr.(*sql.Star)
		if !ok {
			expanded = append(expanded, item)
			continue
		}
		if item.Names != nil {
			s.fail(star.Pos, "* cannot have an alias; name each column instead")
		}
		for _, e := range s.expandStar(star) {
			expanded = append(expanded, sql.Item{Expr: e})
		}
	}
	return expanded
}

func (s *scope) expandStar(star *sql.Star) []sql.Expr {
	var columns []*bound
	for i, c := range s.rows.visible {
		if (!c.hidden || c.qualified && c.labels == nil && star.Of != nil) && (star.Of == nil || len(star.Of) == 1 && strings.EqualFold(star.Of[0], c.table)) {
			columns = append(columns, &bound{star.Pos, function.Column(i, c.Field), c.table, c.Name})
		}
	}
	if columns == nil && star.Of != nil {
		if len(star.Of) == 1 && isWindowName(star.Of[0]) && s.column(&sql.Name{Pos: star.Pos, Parts: star.Of}) == nil {
			return []sql.Expr{
				&sql.Name{Pos: star.Pos, Parts: []string{star.Of[0], "start"}}, &sql.Name{Pos: star.Pos, Parts: []string{star.Of[0], "end"}},
			}
		}
		columns = s.fieldsOf(star.Pos, s.bind(&sql.Name{Pos: star.Pos, Parts: star.Of}))
	}
	for _, name := range star.Except {
		table, path := "", name.Parts
		if len(path) > 1 && slices.ContainsFunc(s.rows.visible, func(c attribute) bool { return strings.EqualFold(c.table, path[0]) }) {
			table, path = path[0], path[1:]
		}
		columns = s.without(columns, name.Pos, table, path)
	}
	if len(columns) == 0 {
		s.fail(star.Pos, "* stands for no columns here; name those to select")
	}
	s.spend(star.Pos, len(columns))
	exprs := make([]sql.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c
	}
	return exprs
}

func (s *scope) fieldsOf(at sql.Pos, e function.Expr) (fields []*bound) {
	if e.Type().Kind() != column.Struct {
		s.fail(at, "only a table or a STRUCT has columns, and %s is %s", e, e.Type())
	}
	for _, f := range e.Type().Fields() {
		fields = append(fields, &bound{at, s.field(at, e, f.Name), "", f.Name})
	}
	return fields
}

// without removes a column, or a field at any depth inside one. The table may be empty.
func (s *scope) without(columns []*bound, at sql.Pos, table string, path []string) []*bound {
	i := s.excepted(columns, at, table, path[0])
	if len(path) == 1 {
		return slices.Delete(columns, i, i+1)
	}
	c := columns[i]
	var args []function.Expr
	for _, f := range s.without(s.fieldsOf(at, c.expr), at, "", path[1:]) {
		args = append(args, function.Text(f.name), f.expr)
	}
	// As in Spark, a struct that was NULL becomes one of NULLs.
	columns[i] = &bound{c.Pos, s.apply(at, "named_struct", args...), c.table, c.name}
	return columns
}

// excepted finds the one column that a name in EXCEPT stands for. One that USING has merged goes by either table's name.
func (s *scope) excepted(columns []*bound, at sql.Pos, table, name string) int {
	var names []string
	var own, merged []int
	for i, c := range columns {
		switch names = append(names, c.name); {
		case !strings.EqualFold(c.name, name):
		case table == "" || strings.EqualFold(c.table, table):
			own = append(own, i)
		case c.table == "":
			merged = append(merged, i)
		}
	}
	if own == nil {
		own = merged
	}
	switch {
	case own == nil && table != "" && indexOfName(names, name) >= 0:
		s.fail(at, "there is no column %s.%s to leave out; check the table's name", table, name)
	case own == nil:
		s.fail(at, "there is no column %s to leave out%s", name, suggestOrList(name, "columns", names))
	case len(own) > 1:
		s.fail(at, "%s could be either of two columns; put its table's name before it, or rename one", name)
	}
	return own[0]
}
