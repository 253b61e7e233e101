// Package function owns typed expressions and their evaluation, a batch of rows at a time,
// with the values, types and errors of Spark SQL 4 in ANSI mode.
//
// The planner builds an [Expr] from the leaves up with [Column], [Literal], [Call] and their
// like, which check types, insert implicit casts and fold constants. An [Evaluator] runs it.
// Each scalar function is declared once, with its signature, description and example, in
// the file of its family.
package function

import (
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/native"
)

// Env holds the settings that an expression's meaning depends on.
type Env struct {
	// Location is the session's time zone. Nil means UTC.
	Location *time.Location
	// Registered has the program's own functions, by name.
	Registered map[string]*native.Definition
}

// Expr is a typed expression. It is immutable, so goroutines may share it.
type Expr = *Node

// Node is what an [Expr] points to.
type Node struct {
	kind  nodeKind
	typ   column.Type
	name  string // of the column, parameter or function
	label string // what else the text needs: a cast's type, a field's name
	args  []Expr // for a lambda, its parameters and then its body
	index int    // of a column
	size  int    // the nodes below this one

	value *column.Vector // a constant's one row
	// written marks a constant that stood in the query as it is. Beside a decimal, such an
	// integer has only as many digits as it needs, while a computed one has all of its type's.
	written bool
	units   units // an interval's fields, where they are known

	impure bool
	build  func(e Expr) step // makes the state that one goroutine needs to run a call
}

type nodeKind uint8

const (
	columnNode nodeKind = iota
	constantNode
	callNode
	parameterNode
	lambdaNode
)

// Column returns a reference to the input's column at index.
func Column(index int, field column.Field) Expr {
	return &Node{kind: columnNode, typ: field.Type, name: field.Name, index: index}
}

// Parameter returns a new variable for one [Lambda]. Its body must use this very Expr.
func Parameter(name string, t column.Type) Expr {
	return &Node{kind: parameterNode, typ: t, name: name}
}

// Lambda returns an argument for a higher-order function; see [LambdaTypes].
func Lambda(parameters []Expr, body Expr) Expr {
	return &Node{kind: lambdaNode, typ: body.typ, size: body.size, args: append(slices.Clone(parameters), body)}
}

// Type returns the type of the expression's values.
func (e *Node) Type() column.Type { return e.typ }

// String returns the canonical text: columns by name, functions by their first name, and every
// cast spelled out, but a secret key by its digest. It is a stored format.
func (e *Node) String() string {
	switch e.kind {
	case columnNode, parameterNode:
		return quoteName(e.name)
	case constantNode:
		return e.literalText()
	}
	args := make([]string, len(e.args))
	for i, a := range e.args {
		args[i] = a.String()
	}
	if at, ok := KeyArgument(e.name); ok && at < len(args) {
		args[at] = keyDigest(args[at])
	}
	last := len(args) - 1
	switch {
	case e.kind == lambdaNode:
		return "(" + strings.Join(args[:last], ", ") + ") -> " + args[last]
	case e.name == "cast" || e.name == "try_cast":
		return strings.ToUpper(e.name) + "(" + args[0] + " AS " + e.label + ")"
	case e.name == ".":
		return args[0] + "." + quoteName(e.label)
	case e.name == "[]":
		return args[0] + "[" + args[1] + "]"
	case e.name == "case":
		return caseText(args)
	case len(args) == 2 && (e.name == "and" || e.name == "or" || e.name == "div" || !isLetter(e.name[0])):
		return "(" + args[0] + " " + strings.ToUpper(e.name) + " " + args[1] + ")"
	}
	return e.name + "(" + strings.Join(args, ", ") + ")"
}

func caseText(args []string) string {
	text := "CASE"
	for ; len(args) > 1; args = args[2:] {
		text += " WHEN " + args[0] + " THEN " + args[1]
	}
	return text + " ELSE " + args[0] + " END"
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }

func quoteName(name string) string {
	plain := name != ""
	for i := range len(name) {
		plain = plain && (isLetter(name[i]) || name[i] == '_' || i > 0 && isDigit(name[i]))
	}
	if plain {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

func (e *Node) walk(visit func(Expr)) {
	visit(e)
	for _, a := range e.args {
		a.walk(visit)
	}
}

// Columns calls visit with the index of each column that e reads, possibly more than once.
func Columns(e Expr, visit func(index int)) {
	e.walk(func(n Expr) {
		if n.kind == columnNode {
			visit(n.index)
		}
	})
}

// AsColumn returns the index of the column that e is, if it is one.
func AsColumn(e Expr) (int, bool) { return e.index, e.kind == columnNode }

// AsConstant returns the value of e as a vector of one row, if e is constant. Do not change it.
func AsConstant(e Expr) (*column.Vector, bool) { return e.value, e.kind == constantNode }

// AsCall returns the function's first name, in lower case, and the arguments after coercion, if e
// is a call. The forms with their own syntax are "cast", "try_cast", "case", "." and "[]".
func AsCall(e Expr) (name string, args []Expr, ok bool) {
	if e.kind != callNode {
		return "", nil, false
	}
	return e.name, slices.Clone(e.args), true
}

// Pure reports whether e depends on its row alone, and so not on the clock or on chance.
func Pure(e Expr) bool {
	pure := true
	e.walk(func(n Expr) { pure = pure && !n.impure })
	return pure
}

// Rewrite returns e with sub-expressions replaced. It offers each to replace, from the root down,
// and goes no deeper where it gets one back, which must have the same type. Nil keeps the
// original. Lambdas and their parameters are not offered, but their bodies are.
func Rewrite(e Expr, replace func(Expr) Expr) Expr {
	if e.kind != lambdaNode && e.kind != parameterNode {
		if r := replace(e); r != nil {
			return r
		}
	}
	args := make([]Expr, len(e.args))
	for i, a := range e.args {
		args[i] = Rewrite(a, replace)
	}
	if slices.Equal(args, e.args) {
		return e
	}
	changed := *e
	changed.args = args
	return &changed
}

// maxConstantBytes keeps larger values under the limits on rows and batches, which a constant escapes.
const maxConstantBytes = 1 << 20

// fold replaces a call on constants by its value. One that fails stays a call, so that
// it fails only the rows that reach it.
func fold(e Expr) Expr {
	for _, a := range e.args {
		if a.kind != constantNode && (a.kind != lambdaNode || len(freeVariables(a)) > 0 || !Pure(a)) {
			return e
		}
	}
	if e.impure {
		return e
	}
	v, failures := NewEvaluator(e).Eval(&column.Batch{Rows: 1}, time.Time{})
	if len(failures) > 0 || v.Size() > maxConstantBytes {
		return e
	}
	folded := Literal(v)
	folded.written, folded.units = false, e.units
	return folded
}

// freeVariables lists the columns and the outer lambdas' parameters that e reads.
func freeVariables(e Expr) []Expr {
	var bound, free []Expr
	e.walk(func(n Expr) {
		switch {
		case n.kind == lambdaNode:
			bound = append(bound, n.args[:len(n.args)-1]...)
		case n.kind == parameterNode && !slices.Contains(bound, n) && !slices.Contains(free, n):
			free = append(free, n)
		case n.kind == columnNode && !slices.ContainsFunc(free, func(f Expr) bool { return f.kind == columnNode && f.index == n.index }):
			free = append(free, n)
		}
	})
	return free
}
