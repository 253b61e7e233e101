// Package over computes window functions for each key's rows in order of event time: lag, row_number,
// and aggregates over a frame that ends at the current row.
//
// A row is held until the watermark is past its time, when no earlier row can come. Rows of equal time
// go in order of partition and offset. docs/stored-groups.md has the stored bytes.
package over

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

// Spec describes functions OVER (PARTITION BY keys ORDER BY the event time). Its expressions read the operator's input.
type Spec struct {
	// Schema is the input's, with canonical names. Keep tells which columns are stored; the others are emitted as nil.
	Schema    column.Schema
	Keep      []bool
	Keys      []function.Expr
	Functions []Function
	// TTL is in microseconds. A row more than this after its key's last one starts the key afresh, and a key
	// is forgotten once the watermark is more than this past its last row. With zero, keys stay for good.
	TTL int64
}

// Kind tells window functions apart.
type Kind uint8

// The kinds of function.
const (
	// Aggregate gives the result of Call over Frame.
	Aggregate Kind = iota
	// Lag gives Expr of the row Offset rows back, or Default of the current row if there is none.
	Lag
	// RowNumber counts the key's rows from 1, as an INT.
	RowNumber
)

// Function is one column of the result.
type Function struct {
	Kind Kind

	Call  operator.AggregateCall
	Frame Frame

	// Default has the type of Expr, or is nil for NULL.
	Expr, Default function.Expr
	// Offset is 0 for the current row.
	Offset int64
	// IgnoreNulls counts back over only those rows in which Expr is not NULL.
	IgnoreNulls bool
}

// Frame picks the rows that an aggregate sees. It ends at the current row. SQL's default is Frame{Range: true, Unbounded: true}.
type Frame struct {
	// Range makes Preceding microseconds rather than rows, and takes in all rows with the current one's time.
	Range bool
	// Unbounded starts the frame at the key's first row, whatever Preceding is.
	Unbounded bool
	Preceding int64
}

func (f Frame) String() string {
	unit := "ROWS"
	if f.Range {
		unit = "RANGE"
	}
	if f.Unbounded {
		return unit + " UNBOUNDED PRECEDING"
	}
	return fmt.Sprintf("%s %d PRECEDING", unit, f.Preceding)
}

// String returns the canonical text, which names the function's stored state.
func (f Function) String() string {
	switch f.Kind {
	case Aggregate:
		return fmt.Sprintf("%s OVER (%s)", f.Call, f.Frame)
	case Lag:
		text := fmt.Sprintf("lag(%s %s, %d", f.Expr, f.Expr.Type(), f.Offset)
		if f.Default != nil {
			text += ", " + f.Default.String()
		}
		if f.IgnoreNulls {
			return text + ") IGNORE NULLS"
		}
		return text + ")"
	default:
		return "row_number()"
	}
}

// field checks the function and returns its column.
func (f Function) field() (column.Field, error) {
	switch {
	case f.Kind == RowNumber:
		return column.Field{Name: "row_number", Type: column.Int.Type()}, nil
	case f.Kind == Aggregate && !f.Frame.Unbounded && f.Frame.Preceding < 0:
		return column.Field{}, errors.New("a frame cannot start after the current row")
	case f.Kind == Aggregate:
		return column.Field{Name: f.Call.Call.Name, Type: f.Call.Call.Type}, f.Call.Check()
	case f.Offset < 0:
		return column.Field{}, errors.New("lag cannot look ahead in a stream: its offset must not be negative")
	case f.Default != nil && f.Default.Type().String() != f.Expr.Type().String():
		return column.Field{}, fmt.Errorf("the default of lag must be %s, and %s is %s", f.Expr.Type(), f.Default, f.Default.Type())
	}
	return column.Field{Name: "lag", Type: f.Expr.Type()}, nil
}

// Operator is the Stateful operator of a Spec. It emits its input's columns, then one for each function.
type Operator struct {
	spec   Spec
	schema column.Schema
	layout string
	parts  []string
	// rows has what is stored of a row: the input of each function, then the kept columns. runs has
	// the state of each function for a key.
	rows, kept, runs *rowblock.Columns
	sizes            rowblock.Sizes
}

// New checks the spec and returns its operator.
func New(spec Spec) (*Operator, error) {
	if len(spec.Keep) != len(spec.Schema) {
		return nil, fmt.Errorf("the input has %d columns, and %d are marked as kept or not", len(spec.Schema), len(spec.Keep))
	}
	if spec.TTL < 0 {
		return nil, errors.New("a time to live cannot be negative")
	}
	o := &Operator{spec: spec, schema: slices.Clone(spec.Schema), sizes: rowblock.DefaultSizes}
	var inputs column.Schema
	for _, f := range spec.Functions {
		field, err := f.field()
		if err != nil {
			return nil, err
		}
		o.schema, o.parts = append(o.schema, field), append(o.parts, f.String())
		if f.Kind != RowNumber {
			inputs = append(inputs, column.Field{Name: f.String(), Type: column.Binary.Type()})
		}
	}
	// These cannot fail, as the flags match the columns.
	o.rows, _ = rowblock.NewColumns(slices.Concat(inputs, spec.Schema), slices.Concat(slices.Repeat([]bool{true}, len(inputs)), spec.Keep))
	o.kept, _ = rowblock.NewColumns(spec.Schema, spec.Keep)
	o.runs, _ = rowblock.NewColumns(inputs, nil)
	o.parts = append(o.parts, o.kept.Parts("")...)
	o.layout = "over event time by " + rowblock.Describe(spec.Keys)
	if spec.TTL > 0 {
		o.layout += fmt.Sprintf(" with time to live %d microseconds", spec.TTL)
	}
	return o, nil
}

// Schema implements operator.Stateful.
func (o *Operator) Schema() column.Schema { return o.schema }

// Layout implements operator.Stateful.
func (o *Operator) Layout() string { return o.layout }

// Parts implements operator.Stateful.
func (o *Operator) Parts() []string { return slices.Sorted(slices.Values(o.parts)) }

// Lag returns how far below the watermark the time of a row that is yet to come can lie.
func (o *Operator) Lag() int64 { return 0 }
