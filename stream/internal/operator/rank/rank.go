// Package rank finds the first rows, in some order, of each key in each window.
package rank

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

// Function says how rows are numbered.
type Function uint8

// The functions, as in SQL. RowNumber breaks ties by the rows' positions.
const (
	RowNumber Function = iota
	Rank
	DenseRank
)

func (f Function) String() string { return [...]string{"row_number", "rank", "dense_rank"}[f] }

// Order is one term of an ORDER BY.
type Order struct {
	Expr                   function.Expr
	Descending, NullsFirst bool
}

// Spec describes a top-N for each window. Its expressions read the input.
type Spec struct {
	// Schema is the input's, with canonical names.
	Schema column.Schema
	// Keep flags the columns that are stored; nil flags all. The others are nil in the result.
	Keep []bool
	// Window gives the end of the row's window, a TIMESTAMP.
	Window   function.Expr
	Keys     []function.Expr
	Order    []Order
	Function Function
	// Limit is the highest number that comes out. With 0 every row does.
	Limit int
}

// Operator is the operator.Stateful of a top-N. Once the watermark reaches a window's end it emits
// that window's rows: the input's columns, and then the row's number as an INT.
type Operator struct {
	spec    Spec
	schema  column.Schema
	columns *rowblock.Columns
	sizes   rowblock.Sizes
}

// New checks the spec and returns its operator.
func New(spec Spec) (*Operator, error) {
	switch {
	case spec.Window == nil || spec.Window.Type().Kind() != column.Timestamp:
		return nil, errors.New("a top-N needs the end of each row's window, as a TIMESTAMP")
	case spec.Function > DenseRank:
		return nil, fmt.Errorf("there is no ranking function %d", spec.Function)
	case spec.Limit < 0:
		return nil, fmt.Errorf("a top-N cannot keep %d rows", spec.Limit)
	}
	for _, term := range spec.Order {
		if !function.Orderable(term.Expr.Type()) {
			return nil, fmt.Errorf("rows cannot be ordered by %s, which is %s", term.Expr, term.Expr.Type())
		}
	}
	columns, err := rowblock.NewColumns(spec.Schema, spec.Keep)
	if err != nil {
		return nil, err
	}
	schema := append(slices.Clone(spec.Schema), column.Field{Name: spec.Function.String(), Type: column.Int.Type()})
	return &Operator{spec: spec, schema: schema, columns: columns, sizes: rowblock.DefaultSizes}, nil
}

// Schema implements operator.Stateful.
func (o *Operator) Schema() column.Schema { return o.schema }

// Layout implements operator.Stateful. It has the limit, because rows beyond that are not stored.
func (o *Operator) Layout() string {
	var terms []string
	for _, term := range o.spec.Order {
		direction, nulls := "ASC", "LAST"
		if term.Descending {
			direction = "DESC"
		}
		if term.NullsFirst {
			nulls = "FIRST"
		}
		terms = append(terms, fmt.Sprintf("%s %s %s NULLS %s", term.Expr, term.Expr.Type(), direction, nulls))
	}
	limit := ""
	if o.spec.Limit > 0 {
		limit = fmt.Sprintf(" up to %d", o.spec.Limit)
	}
	return fmt.Sprintf("%s%s in windows that end at %s by %s order by [%s]",
		o.spec.Function, limit, o.spec.Window, rowblock.Describe(o.spec.Keys), strings.Join(terms, ", "))
}

// Parts implements operator.Stateful.
func (o *Operator) Parts() []string { return o.columns.Parts("") }
