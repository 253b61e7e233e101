package plan

import (
	"slices"
	"strings"

	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/sql"
)

// nameOf returns the name of an item's column, which without an alias is the one that Spark makes up. s may be nil.
func nameOf(item sql.Item, s *scope) string {
	if item.Names != nil {
		return item.Names[0]
	}
	switch e := item.Expr.(type) {
	case *sql.Name:
		if name := e.Parts[len(e.Parts)-1]; !strings.HasPrefix(strings.ToLower(name), "current_") || s == nil || s.column(e) != nil {
			return name
		}
	case *sql.Call:
		if isWindowName(e.Name) {
			return e.Name
		}
	case *sql.Cast:
		inner := e.Of
		for cast, ok := inner.(*sql.Cast); ok; cast, ok = inner.(*sql.Cast) {
			inner = cast.Of
		}
		if name, ok := inner.(*sql.Name); ok {
			return name.Parts[len(name.Parts)-1]
		}
	}
	p := printer{scope: s}
	p.expr(item.Expr)
	return p.String()
}

// show returns an expression as text for a person, which unlike a column's name keeps quotes, != and count(*).
func (s *scope) show(e sql.Expr) string {
	p := printer{scope: s, quotes: true}
	p.expr(e)
	return p.String()
}

// printer writes expressions as Spark does in the names of columns.
type printer struct {
	strings.Builder
	scope  *scope
	quotes bool
}

// form writes a template, with the next expression in place of each ?.
func (p *printer) form(template string, exprs ...sql.Expr) {
	for _, e := range exprs {
		before, after, _ := strings.Cut(template, "?")
		p.WriteString(before)
		p.expr(e)
		template = after
	}
	p.WriteString(template)
}

func (p *printer) list(exprs []sql.Expr) {
	for i, e := range exprs {
		if i > 0 {
			p.WriteString(", ")
		}
		p.expr(e)
	}
}

func (p *printer) expr(e sql.Expr) {
	switch e := e.(type) {
	case *bound:
		p.WriteString(e.name)
	case *sql.Literal:
		p.literal(e)
	case *sql.Name:
		p.name(e)
	case *sql.Star:
		p.WriteString("*")
	case *sql.Member:
		p.form("?."+e.Name, e.Of)
	case *sql.Cast:
		if e.Try {
			p.WriteString("TRY_")
		}
		p.form("CAST(? AS "+e.Type.String()+")", e.Of)
	case *sql.Case:
		p.caseOf(e)
	case *sql.Lambda:
		p.WriteString("(" + strings.Join(e.Params, ", ") + ") -> ")
		p.expr(e.Body)
	case *sql.Call:
		p.call(e)
	}
}

func (p *printer) name(e *sql.Name) {
	parts, index := e.Parts, -1
	if p.scope != nil {
		var rest []string
		if index, rest = p.scope.find(e); index >= 0 && !p.quotes {
			parts = parts[len(parts)-len(rest)-1:]
		}
	}
	text := strings.Join(parts, ".")
	if lower := strings.ToLower(text); index < 0 && (lower == "current_date" || lower == "current_timestamp") {
		text = lower + "()"
	}
	p.WriteString(text)
}

func (p *printer) literal(l *sql.Literal) {
	switch l.Kind {
	case sql.Number:
		p.WriteString(strings.TrimRight(l.Text, "LSYBDF"))
	case sql.Date, sql.Timestamp:
		p.WriteString(string(l.Kind) + " '" + l.Text + "'")
	case sql.Binary:
		p.WriteString("X'" + strings.ToUpper(l.Text) + "'")
	case sql.Interval:
		p.WriteString("INTERVAL " + l.Text)
	case sql.String:
		if p.quotes {
			p.WriteString("'" + strings.ReplaceAll(l.Text, "'", "''") + "'")
			return
		}
		fallthrough
	default:
		p.WriteString(l.Text)
	}
}

func (p *printer) caseOf(c *sql.Case) {
	p.WriteString("CASE")
	if c.Operand != nil && (p.quotes || sql.Children(c.Operand) != nil) { // Repeating a nested operand would double it at each level.
		p.form(" ?", c.Operand)
		c = &sql.Case{When: c.When, Then: c.Then, Else: c.Else}
	}
	for i, when := range c.When {
		if c.Operand != nil {
			p.form(" WHEN (? = ?) THEN ?", c.Operand, when, c.Then[i])
		} else {
			p.form(" WHEN ? THEN ?", when, c.Then[i])
		}
	}
	if c.Else != nil {
		p.form(" ELSE ?", c.Else)
	}
	p.WriteString(" END")
}

var operatorForms = map[string]string{
	"[]": "?[?]", "!=": "(NOT (? = ?))", "||": "concat(?, ?)", "~": "~?", "negative": "(- ?)", "positive": "(+ ?)",
	"and": "(? AND ?)", "or": "(? OR ?)", "not": "(NOT ?)", "div": "(? div ?)", "like": "? LIKE ?", "rlike": "RLIKE(?, ?)",
	"isnull": "(? IS NULL)", "isnotnull": "(? IS NOT NULL)", "if": "(IF(?, ?, ?))",
}

func (p *printer) call(c *sql.Call) {
	form := operatorForms[c.Name]
	switch {
	case p.quotes && isCountAll(c):
		p.WriteString("count(*)")
	case p.quotes && c.Operator && c.Name == "!=":
		p.form("(? != ?)", c.Args...)
	case p.quotes && c.Operator && c.Name == "between":
		p.form("(? BETWEEN ? AND ?)", c.Args...)
	case form != "" && strings.Count(form, "?") == len(c.Args):
		p.form(form, c.Args...)
	case c.Operator && c.Name == "in":
		p.form("(? IN (", c.Args[0])
		p.list(c.Args[1:])
		p.WriteString("))")
	case c.Operator && strings.ContainsAny(c.Name, "+-*/%=<>&|^"):
		p.form("(? "+c.Name+" ?)", c.Args...)
	case isCountAll(c):
		p.WriteString("count(1)")
	default:
		p.WriteString(c.Name + "(")
		if c.Distinct {
			p.WriteString("DISTINCT ")
		}
		p.list(withoutKey(c))
		p.WriteString(")")
	}
	if c.Filter != nil {
		p.form(" FILTER (WHERE ?)", c.Filter)
	}
	if c.Over != nil {
		p.over(c)
	}
}

// withoutKey returns a call's arguments with a stand-in for a secret key, unless that is only a column's name.
func withoutKey(c *sql.Call) []sql.Expr {
	args := slices.Clone(c.Args)
	if at, ok := function.KeyArgument(c.Name); ok && at < len(args) {
		if _, named := args[at].(*sql.Name); !named {
			args[at] = &bound{name: "[redacted]"}
		}
	}
	return args
}

func (p *printer) over(c *sql.Call) {
	o := c.Over
	p.WriteString(" OVER (")
	if o.PartitionBy != nil {
		p.WriteString("PARTITION BY ")
		p.list(o.PartitionBy)
		p.WriteString(" ")
	}
	for i, key := range o.OrderBy {
		p.form([]string{"ORDER BY ", ", "}[min(i, 1)]+"? "+[]string{"ASC", "DESC"}[bit(key.Descending)], key.Expr)
		p.WriteString([]string{" NULLS LAST", " NULLS FIRST"}[bit(key.NullsFirst)])
	}
	if o.OrderBy != nil {
		p.WriteString(" ")
	}
	_, ranks := rankings[c.Name]
	switch {
	case o.From.Distance != nil:
		p.form(o.Frame+" BETWEEN ? PRECEDING AND CURRENT ROW)", o.From.Distance)
	case o.Frame != "" && o.From.Side == 0:
		p.WriteString(o.Frame + " BETWEEN CURRENT ROW AND CURRENT ROW)")
	case ranks || o.Frame == "ROWS":
		p.WriteString("ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)")
	case o.OrderBy == nil:
		p.WriteString("ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)")
	default:
		p.WriteString("RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)")
	}
}
