package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/sql"
)

// bind gives an expression its columns and its type.
func (s *scope) bind(e sql.Expr) function.Expr {
	s.spend(e.At(), 1)
	must := s.must(e.At())
	switch e := e.(type) {
	case *bound:
		if s.group != nil {
			s.group.places[e.expr] = e.Pos
		}
		return e.expr
	case *sql.Literal:
		return must(s.literal(e))
	case *sql.Name:
		return s.name(e)
	case *sql.Member:
		return s.field(e.Pos, s.bind(e.Of), e.Name)
	case *sql.Cast:
		return must(function.Cast(s.env, s.bind(e.Of), e.Type, e.Try))
	case *sql.Case:
		return s.caseOf(e)
	case *sql.Call:
		result := s.call(e)
		if fieldsLeft(result.Type(), maxFields) < 0 {
			s.fail(e.Pos, "the type of this has more than %d fields, with those of nested ones; keep fewer copies of a STRUCT in it", maxFields)
		}
		return result
	case *sql.Star:
		s.fail(e.Pos, "* can stand only in a select list or among a function's arguments")
	case *sql.Lambda:
		s.fail(e.Pos, "a lambda can only be an argument of a function such as transform or filter")
	}
	s.fail(e.At(), "a subquery inside an expression is not supported; join with it, by SEMI JOIN for IN and EXISTS")
	return nil
}

// fieldsLeft takes the fields of t, at any depth, from an allowance. It stops counting once that is below zero.
func fieldsLeft(t column.Type, left int) int {
	for _, f := range t.Fields() {
		if left < 0 {
			break
		}
		left = fieldsLeft(f.Type, left-1)
	}
	return left
}

func (s *scope) bindAll(exprs []sql.Expr) []function.Expr {
	all := make([]function.Expr, len(exprs))
	for i, e := range exprs {
		all[i] = s.bind(e)
	}
	return all
}

func (s *scope) condition(e sql.Expr) function.Expr {
	condition := s.bind(e)
	if kind := condition.Type().Kind(); kind != column.Boolean && kind != column.Null {
		s.fail(e.At(), "%s needs a BOOLEAN, and this is %s", s.clause, condition.Type())
	}
	return s.convert(e.At(), condition, column.Boolean.Type())
}

func (b *binder) apply(at sql.Pos, name string, args ...function.Expr) function.Expr {
	return b.must(at)(function.Call(b.env, name, args...))
}

func (s *scope) literal(l *sql.Literal) (function.Expr, error) {
	switch l.Kind {
	case sql.Null:
		return function.Null(column.Type{}), nil
	case sql.Boolean:
		return function.Bool(l.Text == "true"), nil
	case sql.Number:
		return function.Number(l.Text)
	case sql.String:
		return function.Text(l.Text), nil
	case sql.Interval:
		return function.Interval(l.Text)
	}
	return function.Typed(s.env, string(l.Kind), l.Text)
}

func (s *scope) caseOf(c *sql.Case) function.Expr {
	conditions := s.bindAll(c.When)
	if c.Operand != nil { // It is bound anew for each use, so that every copy counts towards the query's limit.
		for i, value := range conditions {
			conditions[i] = s.apply(c.When[i].At(), "=", s.bind(c.Operand), value)
		}
	}
	values := s.bindAll(c.Then)
	var otherwise function.Expr
	if c.Else != nil {
		otherwise = s.bind(c.Else)
	}
	return s.must(c.Pos)(function.Case(s.env, conditions, values, otherwise))
}

func (s *scope) call(c *sql.Call) function.Expr {
	switch {
	case c.Over != nil:
		return s.analyticCall(c)
	case slices.Contains(analyticNames, c.Name):
		s.fail(c.Pos, "%s needs OVER (PARTITION BY ... ORDER BY ...)", c.Name)
	case isAggregate(c):
		return s.aggregateCall(c)
	case isGenerator(c):
		s.fail(c.Pos, "%s gives several rows, so it must stand alone in the select list, or in LATERAL VIEW", c.Name)
	}
	s.refuseModifiers(c)
	switch c.Name {
	case "[]":
		return s.must(c.Pos)(function.Index(s.env, s.bind(c.Args[0]), s.bind(c.Args[1])))
	case "struct":
		return s.structOf(c)
	case "header":
		return s.header(c)
	case "window", "session_window":
		return s.windowValue(c)
	case "window_time":
		return s.windowTime(c)
	case "grouping", "grouping_id":
		return s.groupingBits(c)
	}
	if c.Operator && strings.Contains(c.Name, " ") {
		return s.likeEach(c)
	}
	if s.env.Registered[c.Name] != nil {
		return s.registeredCall(c)
	}
	if !function.Exists(c.Name) && !function.Unsupported(c.Name) {
		names := slices.Concat(function.Names(), aggregate.Names(), generatorNames, analyticNames, []string{"window", "session_window", "window_time", "header"})
		s.fail(c.Pos, "unknown function %s%s", c.Name, s.suggestFunction(c.Name, names))
	}
	return s.apply(c.Pos, c.Name, s.arguments(c)...)
}

func (s *scope) refuseModifiers(c *sql.Call) {
	if c.Distinct || c.Filter != nil || c.IgnoreNulls || c.WithinGroup != nil || c.Over != nil {
		if function.Unsupported(c.Name) {
			s.apply(c.Pos, c.Name)
		}
		s.fail(c.Pos, "%s is no aggregate function, so it takes no DISTINCT, FILTER, IGNORE NULLS or WITHIN GROUP%s",
			c.Name, sql.Suggest(c.Name, aggregate.Names()))
	}
}

func (s *scope) arguments(c *sql.Call) (args []function.Expr) {
	for _, arg := range c.Args {
		star, isStar := arg.(*sql.Star)
		lambda, isLambda := arg.(*sql.Lambda)
		switch {
		case isStar && !c.Operator:
			args = append(args, s.bindAll(s.expandStar(star))...)
		case isLambda && !c.Operator:
			args = append(args, s.lambda(c.Name, args, lambda))
		default:
			args = append(args, s.bind(arg))
		}
	}
	return args
}

func (s *scope) lambda(name string, before []function.Expr, l *sql.Lambda) function.Expr {
	types, err := function.LambdaTypes(name, before, len(l.Params))
	s.check(l.Pos, err)
	inner := *s
	inner.parameters = slices.Clone(s.parameters)
	var params []function.Expr
	for i, name := range l.Params {
		if slices.ContainsFunc(l.Params[:i], func(other string) bool { return strings.EqualFold(other, name) }) {
			s.fail(l.Pos, "the lambda has two parameters named %s", name)
		}
		params = append(params, function.Parameter(name, types[i]))
		inner.parameters = append(inner.parameters, parameter{name, params[i]})
	}
	return function.Lambda(params, inner.bind(l.Body))
}

// structOf names each field after its alias, its column or its place.
func (s *scope) structOf(c *sql.Call) function.Expr {
	items := make([]sql.Item, len(c.Args))
	for i, arg := range c.Args {
		if items[i].Expr = arg; i < len(c.Labels) && c.Labels[i] != "" {
			items[i].Names = c.Labels[i : i+1]
		}
	}
	var args []function.Expr
	for i, item := range s.expandItems(items) {
		name := fmt.Sprint("col", i+1)
		switch item.Expr.(type) {
		case *bound, *sql.Name, *sql.Member:
			name = nameOf(item, s)
		}
		if item.Names != nil {
			name = item.Names[0]
		}
		args = append(args, function.Text(name), s.bind(item.Expr))
	}
	return s.apply(c.Pos, "named_struct", args...)
}

// likeEach binds LIKE ANY and its kin.
func (s *scope) likeEach(c *sql.Call) function.Expr {
	name, negated := strings.CutPrefix(c.Name, "not ")
	name, quantifier, _ := strings.Cut(name, " ")
	var tests []function.Expr
	for _, pattern := range c.Args[1:] {
		test := s.apply(pattern.At(), name, s.bind(c.Args[0]), s.bind(pattern))
		if negated {
			test = s.apply(c.Pos, "not", test)
		}
		tests = append(tests, test)
	}
	return s.joinAll(c.Pos, map[string]string{"any": "or", "all": "and"}[quantifier], tests)
}

// joinAll joins by halves, which keeps a long list shallow.
func (b *binder) joinAll(at sql.Pos, name string, exprs []function.Expr) function.Expr {
	if half := len(exprs) / 2; half > 0 {
		return b.apply(at, name, b.joinAll(at, name, exprs[:half]), b.joinAll(at, name, exprs[half:]))
	}
	return exprs[0]
}

func (s *scope) header(c *sql.Call) function.Expr {
	if len(c.Args) != 1 {
		s.fail(c.Pos, "header takes the name of one header, as in header('region')")
	}
	headers := s.column(&sql.Name{Pos: c.Pos, Parts: []string{"_headers"}})
	if headers == nil {
		s.fail(c.Pos, "header reads a source's column _headers, which is not here; select it by name in the query that this one reads")
	}
	return s.apply(c.Pos, "header", headers, s.bind(c.Args[0]))
}
