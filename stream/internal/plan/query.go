package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/sql"
)

// A short text can name a huge plan or type by reading an alias, a CTE or a column twice at each level. These bound it.
const (
	maxFields      = 1 << 18
	maxExpressions = 1 << 20
	maxSteps       = 20_000
)

// binder turns one text into nodes. A mistake ends it by a panic with an *Error, which catch recovers.
type binder struct {
	*graph
	env function.Env
	// place says where the text is in the pipeline file.
	place Error
	text  string
	mode  operator.Mode
	// ttl is the query's time to live, and ttlUsed tells that some operator took it.
	ttl     time.Duration
	ttlUsed bool
	// finite tells that the input ends, which allows ORDER BY and any GROUP BY.
	finite bool
	// table finds a table that is no CTE, or returns nil. tables lists them for suggestions.
	table  func(name *sql.TableName) *node
	tables []string

	ctes         []cte
	expressions  int
	constantRows int
}

type cte struct {
	name string
	rows relation
}

// relation is a node under the names by which one part of a query sees its columns.
type relation struct {
	*node
	visible []attribute
}

func whole(n *node) relation { return relation{n, n.columns} }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

func (b *binder) raise(err error) {
	failure := b.place
	failure.Err = err
	panic(&failure)
}

func (b *binder) fail(at sql.Pos, format string, args ...any) {
	b.raise(sql.ErrorAt(b.text, at, fmt.Sprintf(format, args...)))
}

func (b *binder) check(at sql.Pos, err error) {
	if err != nil {
		b.fail(at, "%v", err)
	}
}

// must returns a function that unwraps a result of package function, and reports its error at a position.
func (b *binder) must(at sql.Pos) func(function.Expr, error) function.Expr {
	return func(e function.Expr, err error) function.Expr {
		b.check(at, err)
		return e
	}
}

// result plans the text as a whole query.
func (b *binder) result(q QuerySpec) *node {
	tree, err := sql.Parse(b.text)
	if err != nil {
		b.raise(err)
	}
	rows := b.query(tree)
	seen := map[string]bool{}
	for _, c := range rows.visible {
		if seen[strings.ToLower(c.Name)] {
			b.fail(b.placeOf(tree, c.Name), "the result has two columns named %s; rename one with AS", c.Name)
		}
		seen[strings.ToLower(c.Name)] = true
	}
	for _, origin := range rows.origins {
		if origin.static && origin.table == nil {
			b.fail(origin.at, "this reads no source, so it would never give a row; in a pipeline, select FROM a source or a query")
		} else if origin.static {
			b.fail(origin.at, "a table gives no rows by itself; JOIN it with a source or a query")
		}
	}
	if q.DedupeKey != nil {
		rows = b.dedupe(rows, q)
	}
	if q.Process != nil {
		rows = b.process(rows, q.Process)
	}
	nameOperators(rows.node, map[string]int{})
	return b.add(&node{kind: resultNode, inputs: []*node{rows.node}, columns: rows.visible, name: b.place.Name})
}

// placeOf finds the last item of the outermost select list that plainly has this name.
func (b *binder) placeOf(tree *sql.Query, name string) sql.Pos {
	if s, ok := tree.Body.(*sql.Select); ok {
		for _, item := range slices.Backward(s.Items) {
			if strings.EqualFold(nameOf(item, nil), name) {
				return item.Expr.At()
			}
		}
	}
	return tree.Body.At()
}

func (b *binder) query(q *sql.Query) relation {
	outer := len(b.ctes)
	defer func() { b.ctes = b.ctes[:outer] }()
	for _, with := range q.With {
		if slices.ContainsFunc(b.ctes[outer:], func(c cte) bool { return strings.EqualFold(c.name, with.Alias.Name) }) {
			b.fail(with.Alias.Pos, "there are two CTEs named %s", with.Alias.Name)
		}
		rows := b.rename(b.query(with.Query), with.Alias)
		b.ctes = append(b.ctes, cte{with.Alias.Name, rows})
	}
	b.refuseSort(q)
	if s, ok := q.Body.(*sql.Select); ok {
		return b.limit(b.selectRows(s, q.OrderBy), q)
	}
	rows := b.body(q.Body)
	if q.OrderBy != nil {
		rows = b.selectFrom(rows, selectAll(q.Pos, false), q.OrderBy)
	}
	return b.limit(rows, q)
}

func (b *binder) body(body sql.Body) (rows relation) {
	switch body := body.(type) {
	case *sql.Select:
		rows = b.selectRows(body, nil)
	case *sql.Query:
		rows = b.query(body)
	case *sql.Values:
		rows = b.rename(b.values(body), body.Alias)
	case *sql.SetOperation:
		rows = b.union(body)
	}
	b.checkWeight(body.At(), rows.node)
	return rows
}

func (b *binder) checkWeight(at sql.Pos, n *node) {
	if n.weight > maxSteps {
		b.fail(at, "with each CTE and query counted as often as it is read, this has more than %d steps", maxSteps)
	}
}

// rename applies a table's alias.
func (b *binder) rename(rows relation, alias sql.Alias) relation {
	rows.visible = slices.Clone(rows.visible)
	shown := 0
	for i := range rows.visible {
		c := &rows.visible[i]
		if alias.Name != "" {
			c.table = alias.Name
		}
		if !c.hidden {
			if shown < len(alias.Columns) {
				c.Name = alias.Columns[shown]
			}
			shown++
		}
	}
	if alias.Columns != nil && len(alias.Columns) != shown {
		b.fail(alias.Pos, "%s needs as many names as it has columns, which is %d", alias.Name, shown)
	}
	return rows
}

// from binds a table. Its joins take what they can of where, which may be nil.
func (b *binder) from(table sql.Table, where *pending) relation {
	switch t := table.(type) {
	case *sql.TableName:
		return b.rename(b.named(t), t.Alias)
	case *sql.Derived:
		return b.rename(b.body(t.Body), t.Alias)
	case *sql.TableFunction:
		return b.lateral(b.oneRow(t.Pos), t.Call, false, t.Alias)
	case *sql.LateralView:
		return b.lateral(b.from(t.Input, where), t.Call, t.Outer, t.Alias)
	}
	return b.join(table.(*sql.Join), where)
}

func (b *binder) named(t *sql.TableName) relation {
	choices := slices.Clone(b.tables)
	for _, c := range slices.Backward(b.ctes) {
		if strings.EqualFold(c.name, t.Name) {
			return c.rows
		}
		choices = append(choices, c.name)
	}
	n := b.table(t)
	if n == nil {
		b.fail(t.Pos, "unknown table %s%s", t.Name, suggestOrList(t.Name, "tables", choices))
	}
	if n.static {
		own := *n
		own.at = t.Pos
		n = b.add(&own)
	}
	return b.rename(whole(n), sql.Alias{Name: t.Name})
}

func suggestOrList(word, what string, choices []string) string {
	const most = 20
	if hint := sql.Suggest(word, choices); hint != "" || len(choices) == 0 || len(choices) > most {
		return hint
	}
	return "; the " + what + " are " + strings.Join(choices, ", ")
}

// oneRow is what a query reads when it names no table.
func (b *binder) oneRow(at sql.Pos) relation {
	return whole(b.add(&node{kind: scanNode, static: !b.finite, at: at}))
}

func (b *binder) values(v *sql.Values) relation {
	s := b.newScope(b.oneRow(v.Pos), "VALUES")
	rows := make([][]function.Expr, len(v.Rows))
	schema := make(column.Schema, len(v.Rows[0]))
	for r, row := range v.Rows {
		if len(row) != len(schema) {
			b.fail(row[0].At(), "this row has %d values, and the first has %d", len(row), len(schema))
		}
		rows[r] = s.bindAll(row)
		for i, e := range rows[r] {
			schema[i] = column.Field{Name: fmt.Sprint("col", i+1), Type: b.common(row[i].At(), i, schema[i].Type, e.Type())}
		}
	}
	for r, row := range rows {
		for i, e := range row {
			row[i] = b.convert(v.Rows[r][i].At(), e, schema[i].Type)
		}
	}
	return whole(b.expand(s.rows.node, plainAttributes(schema), rows))
}

func (b *binder) common(at sql.Pos, index int, x, y column.Type) column.Type {
	t, ok := function.CommonType(x, y)
	if !ok {
		b.fail(at, "column %d is %s here and %s before; cast one to the other", index+1, y, x)
	}
	return t
}

func (b *binder) convert(at sql.Pos, e function.Expr, to column.Type) function.Expr {
	if e.Type().Equal(to) {
		return e
	}
	return b.must(at)(function.Cast(b.env, e, to, false))
}
