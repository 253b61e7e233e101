package sql

import (
	"slices"
	"strings"
)

var timeUnits = strings.Fields("YEAR QUARTER MONTH WEEK DAY DAYOFYEAR HOUR MINUTE SECOND MILLISECOND MICROSECOND")

// call reads a name and what follows it in brackets. The forms with keywords become plain calls.
func (p *parser) call() Expr {
	t := p.take()
	p.expect("(")
	if t.key == "CAST" || t.key == "TRY_CAST" {
		cast := &Cast{Pos: t.pos, Of: p.expr(), Try: t.key == "TRY_CAST"}
		p.expect("AS")
		cast.Type = p.dataType()
		p.expect(")")
		return cast
	}
	call := &Call{Pos: t.pos, Name: strings.ToLower(t.text)}
	switch {
	case p.is(")"):
	case p.startsQuery():
		call.Args = []Expr{&Subquery{p.peek().pos, p.query()}}
	case t.key == "STRUCT":
		p.labelled(call)
	case t.key == "TRIM":
		p.trim(call)
	case t.key == "EXTRACT" && p.ahead(1).key == "FROM":
		call.Args = []Expr{p.word()}
		p.take()
		call.Args = append(call.Args, p.innerValue())
	case t.key == "POSITION":
		call.Args = []Expr{p.innerValue()}
		for p.accept(",") || len(call.Args) == 1 && p.accept("IN") {
			call.Args = append(call.Args, p.expr())
		}
	default:
		p.arguments(call)
	}
	p.nullTreatment(call)
	p.expect(")")
	p.modifiers(call)
	return call
}

// word reads a bare word that stands for a string, such as a unit of time.
func (p *parser) word() Expr {
	t := p.take()
	return &Literal{t.pos, String, t.text}
}

func (p *parser) arguments(call *Call) {
	if call.Distinct = p.accept("DISTINCT"); !call.Distinct && p.is("ALL") && !slices.Contains([]string{")", ",", "."}, p.ahead(1).key) {
		p.take()
	}
	unit := p.isAny(timeUnits...) && p.ahead(1).key == ","
	call.Args = list(p, func() Expr {
		if p.ahead(1).key == "=>" {
			p.fail(p.peek().pos, "named arguments are not supported; give them in order")
		}
		return p.expr()
	})
	var keywords []string
	switch call.Name {
	case "timestampadd", "dateadd", "date_add", "timestampdiff", "datediff", "date_diff", "timediff":
		if unit && len(call.Args) == 3 {
			name := call.Args[0].(*Name)
			call.Args[0] = &Literal{name.Pos, String, strings.ToUpper(name.Parts[0])}
			if strings.HasSuffix(call.Name, "add") {
				call.Name = "timestampadd"
			} else {
				call.Name = "timestampdiff"
			}
		}
	case "substring", "substr":
		keywords = []string{"FROM", "FOR"}
	case "overlay":
		keywords = []string{"PLACING", "FROM", "FOR"}
	}
	for i, key := range keywords {
		if len(call.Args) == i+1 && p.accept(key) {
			call.Args = append(call.Args, p.innerValue())
		}
	}
}

// trim gives the characters to remove before the string, as Spark's two-argument trim, ltrim and rtrim take them.
func (p *parser) trim(call *Call) {
	sided := p.isAny("BOTH", "LEADING", "TRAILING") && p.ahead(1).key != ")" && p.ahead(1).key != ","
	if sided {
		call.Name = map[string]string{"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}[p.take().key]
	}
	if !p.is("FROM") {
		call.Args = list(p, p.expr)
	}
	if sided || len(call.Args) < 2 && p.is("FROM") {
		p.expect("FROM")
		call.Args = append(call.Args, p.innerValue())
	}
}

func (p *parser) nullTreatment(call *Call) {
	if p.accept("IGNORE", "NULLS") {
		call.IgnoreNulls = true
	} else {
		p.accept("RESPECT", "NULLS")
	}
}

func (p *parser) modifiers(call *Call) {
	if p.accept("WITHIN", "GROUP") {
		p.expect("(", "ORDER", "BY")
		call.WithinGroup = list(p, p.order)
		p.expect(")")
	}
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		call.Filter = p.expr()
		p.expect(")")
	}
	p.nullTreatment(call)
	if p.is("OVER") && !p.endsItem(1) {
		call.Over = p.over()
	}
}

func (p *parser) over() *Over {
	over := &Over{Pos: p.take().pos}
	if p.overSpec(over); over.Name != "" {
		p.named = append(p.named, over)
	}
	return over
}

// windowClause reads WINDOW if it comes next, and fills in the windows that were used by their names.
func (p *parser) windowClause(used []*Over) {
	if !p.accept("WINDOW") {
		return
	}
	defined := map[string]*Over{}
	for more := true; more; more = p.accept(",") {
		over := &Over{Pos: p.peek().pos}
		name := strings.ToLower(p.name("a name for the window"))
		if defined[name] != nil {
			p.fail(over.Pos, "there are two windows named %s", name)
		}
		p.expect("AS")
		if p.overSpec(over); over.Name != "" {
			if defined[strings.ToLower(over.Name)] == nil {
				p.fail(over.Pos, "no window before this one is named %s", over.Name)
			}
			over = defined[strings.ToLower(over.Name)]
		}
		defined[name] = over
	}
	for _, over := range used {
		if definition := defined[strings.ToLower(over.Name)]; definition != nil {
			*over = *definition
		}
	}
}

// overSpec reads a window, or the name of one.
func (p *parser) overSpec(over *Over) {
	if !p.accept("(") {
		over.Name = p.name("a window in brackets, or its name")
		return
	}
	if p.peek().isName() && p.ahead(1).key == ")" {
		over.Name = p.take().text
	}
	if p.accept("PARTITION", "BY") || p.accept("DISTRIBUTE", "BY") {
		over.PartitionBy = list(p, p.expr)
	}
	if p.accept("ORDER", "BY") || p.accept("SORT", "BY") {
		over.OrderBy = list(p, p.order)
	}
	if p.isAny("ROWS", "RANGE") {
		over.Frame = p.take().key
		between := p.accept("BETWEEN")
		over.From = p.bound()
		if between {
			p.expect("AND")
			over.To = p.bound()
		}
	}
	p.expect(")")
}

func (p *parser) bound() Bound {
	if p.accept("CURRENT", "ROW") {
		return Bound{}
	}
	bound := Bound{Side: -1}
	if !p.accept("UNBOUNDED") {
		bound.Distance = p.innerValue()
	}
	if p.accept("FOLLOWING") {
		bound.Side = 1
	} else if !p.accept("PRECEDING") {
		p.expected("PRECEDING or FOLLOWING")
	}
	return bound
}

func (p *parser) order() Order {
	order := Order{Expr: p.expr()}
	if order.Descending = p.accept("DESC"); !order.Descending {
		p.accept("ASC")
	}
	order.NullsFirst = p.accept("NULLS", "FIRST") || !p.accept("NULLS", "LAST") && !order.Descending
	return order
}
