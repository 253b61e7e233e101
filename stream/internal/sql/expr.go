package sql

import (
	"slices"
	"strings"
)

// ParseItem reads one expression, with its alias if it has one. An error is an *Error.
func ParseItem(text string) (Item, error) { return parse(text, (*parser).item) }

func operator(at Pos, name string, args ...Expr) *Call {
	return &Call{Pos: at, Name: name, Args: args, Operator: true}
}

func (p *parser) expr() Expr {
	defer p.nest()()
	outer := p.inside
	p.inside = true
	e := p.logic("OR", func() Expr { return p.logic("AND", p.negation) })
	if p.inside = outer; !outer && taller(e, MaxChain) {
		p.fail(e.At(), "this expression chains more than %d operators; use IN for a long list of choices", MaxChain)
	}
	return e
}

func taller(e Expr, height int) bool {
	return height < 0 || slices.ContainsFunc(Children(e), func(child Expr) bool { return taller(child, height-1) })
}

func (p *parser) logic(key string, operand func() Expr) Expr {
	left := operand()
	for p.is(key) {
		left = operator(p.take().pos, strings.ToLower(key), left, operand())
	}
	return left
}

func (p *parser) negation() Expr {
	if p.isAny("NOT", "!") {
		defer p.nest()()
		return operator(p.take().pos, "not", p.negation())
	}
	return p.predicate(p.value())
}

func (p *parser) predicate(left Expr) Expr {
	at, start := p.peek().pos, p.at
	if p.accept("IS") {
		return p.test(at, left)
	}
	negated := p.accept("NOT")
	var e Expr
	switch {
	case p.accept("BETWEEN"):
		low := p.value()
		p.expect("AND")
		e = operator(at, "between", left, low, p.value())
	case p.accept("IN"):
		p.expect("(")
		if p.startsQuery() {
			e = operator(at, "in", left, &Subquery{p.peek().pos, p.query()})
		} else {
			e = operator(at, "in", append([]Expr{left}, list(p, p.expr)...)...)
		}
		p.expect(")")
	case p.accept("RLIKE") || p.accept("REGEXP"):
		e = operator(at, "rlike", left, p.value())
	case p.isAny("LIKE", "ILIKE"):
		return p.like(left, negated)
	default:
		p.at = start
		return left
	}
	return negate(e, negated)
}

func negate(e Expr, negated bool) Expr {
	if negated {
		return operator(e.At(), "not", e)
	}
	return e
}

// test reads what follows IS.
func (p *parser) test(at Pos, left Expr) Expr {
	negated := p.accept("NOT")
	switch {
	case p.accept("NULL") || p.accept("UNKNOWN"):
		if negated {
			return operator(at, "isnotnull", left)
		}
		return operator(at, "isnull", left)
	case p.isAny("TRUE", "FALSE"):
		value := &Literal{at, Boolean, strings.ToLower(p.take().key)}
		return negate(operator(at, "<=>", left, value), negated)
	case p.accept("DISTINCT", "FROM"):
		return negate(operator(at, "<=>", left, p.value()), !negated)
	}
	p.expected("NULL, TRUE, FALSE or DISTINCT FROM")
	return nil
}

func (p *parser) like(left Expr, negated bool) Expr {
	t := p.take()
	name := strings.ToLower(t.key)
	if p.isAny("ANY", "SOME", "ALL") && p.ahead(1).key == "(" {
		quantifier := " any"
		if p.take().key == "ALL" {
			quantifier = " all"
		}
		if negated {
			name = "not " + name
		}
		p.take()
		call := operator(t.pos, name+quantifier, append([]Expr{left}, list(p, p.expr)...)...)
		p.expect(")")
		return call
	}
	call := operator(t.pos, name, left, p.value())
	if p.is("ESCAPE") && p.ahead(1).kind == tokenString {
		p.take()
		call.Args = append(call.Args, p.stringLiteral())
	}
	return negate(call, negated)
}

// levels lists the binary operators from the loosest to the tightest.
var levels = [][]string{
	{"=", "==", "<=>", "<>", "!=", "<", "<=", ">", ">=", "!<", "!>"},
	{"|"}, {"^"}, {"&"}, {"<<", ">>", ">>>"}, {"+", "-", "||"}, {"*", "/", "%", "DIV"},
}

var synonyms = map[string]string{"==": "=", "<>": "!=", "!<": ">=", "!>": "<=", "DIV": "div"}

func (p *parser) value() Expr { return p.binary(0) }

// innerValue reads a value in brackets, which is a level of nesting.
func (p *parser) innerValue() Expr {
	defer p.nest()()
	return p.value()
}

func (p *parser) binary(level int) Expr {
	if level == len(levels) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for p.isAny(levels[level]...) {
		t := p.take()
		if name, ok := synonyms[t.key]; ok {
			t.key = name
		}
		left = operator(t.pos, t.key, left, p.binary(level+1))
	}
	return left
}

func (p *parser) unary() Expr {
	// A minus belongs to the number after it, so that the least INT is an INT.
	if !p.isAny("-", "+", "~") || p.is("-") && p.ahead(1).kind == tokenNumber {
		return p.postfix(p.primary())
	}
	defer p.nest()()
	t := p.take()
	return operator(t.pos, map[string]string{"-": "negative", "+": "positive", "~": "~"}[t.key], p.unary())
}

func (p *parser) postfix(e Expr) Expr {
	for {
		switch at := p.peek().pos; {
		case p.accept("["):
			e = operator(at, "[]", e, p.innerValue())
			p.expect("]")
		case p.accept("."):
			e = &Member{p.peek().pos, e, p.name("a field's name")}
		case p.accept("::"):
			e = &Cast{Pos: at, Of: e, Type: p.dataType()}
		case p.is(":"):
			p.fail(at, "the : path operator is not supported; use get_json_object or from_json")
		case p.is("COLLATE") && p.ahead(1).kind == tokenWord && !p.endsItem(1):
			p.fail(at, "COLLATE is not supported; compare lower() of the strings instead")
		default:
			return e
		}
	}
}

func (p *parser) primary() Expr {
	t := p.peek()
	if e := p.literal(); e != nil {
		return e
	}
	switch {
	case p.is("*"):
		return p.star(t.pos, nil)
	case p.is("("):
		return p.bracketed()
	case p.is("CASE") && !p.endsItem(1):
		return p.caseExpr()
	case p.isAny("?", ":"):
		p.fail(t.pos, "parameter markers are not supported; write the value, or a ${VARIABLE} in the pipeline file")
	case !t.isName() || p.isAny("SELECT", "FROM", "WHERE", "HAVING", "WHEN", "THEN", "ELSE", "AS", "UNION"),
		p.isAny("AND", "OR") && p.ahead(1).key != "(", p.is("GROUP", "BY"), p.is("ORDER", "BY"):
		p.expected("an expression")
	case p.ahead(1).key == "(":
		return p.call()
	case p.ahead(1).key == "->":
		return p.lambda(t.pos, []string{p.take().text})
	}
	name := &Name{t.pos, []string{p.take().text}}
	for p.accept(".") {
		if p.is("*") {
			return p.star(t.pos, name.Parts)
		}
		name.Parts = append(name.Parts, p.name("a field's name"))
	}
	return name
}

func (p *parser) star(at Pos, of []string) Expr {
	p.expect("*")
	star := &Star{Pos: at, Of: of}
	if p.is("EXCEPT", "(") && p.ahead(2).key != "SELECT" {
		p.at += 2
		star.Except = list(p, p.dottedName)
		p.expect(")")
	}
	return star
}

func (p *parser) dottedName() *Name {
	name := &Name{p.peek().pos, []string{p.name("a name")}}
	for p.accept(".") {
		name.Parts = append(name.Parts, p.name("a name"))
	}
	return name
}

func (p *parser) lambda(at Pos, params []string) Expr {
	p.expect("->")
	return &Lambda{at, params, p.expr()}
}

// bracketed reads an expression in brackets, a row, a subquery, or a lambda with several parameters.
func (p *parser) bracketed() Expr {
	at := p.peek().pos
	n := 1
	for p.ahead(n).isName() && p.ahead(n+1).key == "," {
		n += 2
	}
	if p.ahead(n).isName() && p.ahead(n+1).key == ")" && p.ahead(n+2).key == "->" {
		return p.lambda(at, p.names())
	}
	p.take()
	if p.startsQuery() {
		subquery := &Subquery{at, p.query()}
		p.expect(")")
		return subquery
	}
	row := &Call{Pos: at, Name: "struct", Operator: true}
	p.labelled(row)
	p.expect(")")
	if len(row.Args) == 1 && row.Labels[0] == "" {
		return row.Args[0]
	}
	return row
}

func (p *parser) labelled(call *Call) {
	call.Args = list(p, func() Expr {
		e, label := p.expr(), ""
		if p.accept("AS") || p.peek().isName() && !p.endsItem(0) && (p.ahead(1).key == "," || p.ahead(1).key == ")") {
			label = p.name("a field's name")
		}
		call.Labels = append(call.Labels, label)
		return e
	})
}

func (p *parser) caseExpr() Expr {
	e := &Case{Pos: p.take().pos}
	if !p.is("WHEN") {
		e.Operand = p.expr()
	}
	for len(e.When) == 0 || p.is("WHEN") {
		p.expect("WHEN")
		e.When = append(e.When, p.expr())
		p.expect("THEN")
		e.Then = append(e.Then, p.expr())
	}
	if p.accept("ELSE") {
		e.Else = p.expr()
	}
	p.expect("END")
	return e
}
