// Package process runs a program's keyed function: for each key, its rows and timers in order of event time.
//
// A row is held until the watermark is past its time, when no earlier one can come. Rows of equal time go in
// order of partition and offset, and before the timers of that time. What is stored is the effect of the calls,
// so a restore never runs the function. docs/stored-groups.md has the bytes.
package process

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/native"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

// Spec describes one use of a keyed function.
type Spec struct {
	Name     string
	Function *native.Keyed
	New      func() native.KeyedCall
	// Schema is the input's. It ends with the function's own input.
	Schema column.Schema
	Keys   []function.Expr
	// Leading has the first columns of the result: one for each key, and then the time.
	Leading column.Schema
}

// Operator is the Stateful operator of a Spec. It emits the Leading columns, the function's Output, and
// last the row that a call failed on, which is there for its reject.
type Operator struct {
	spec   Spec
	schema column.Schema
	// rows has what is stored of a row, and keys what is stored of a key.
	rows, keys *rowblock.Columns
	keyTypes   []column.Type
	// zero is the packed state that a key starts with.
	zero  []byte
	sizes rowblock.Sizes
}

// New returns the operator of a spec.
func New(spec Spec) *Operator {
	f := spec.Function
	o := &Operator{spec: spec, zero: packed.AppendValue(nil, f.Zero, 0), sizes: rowblock.DefaultSizes}
	o.schema = slices.Concat(spec.Leading, f.Output, column.Schema{{Name: "_input", Type: column.StructOf(f.Fields...)}})
	for _, key := range spec.Keys {
		o.keyTypes = append(o.keyTypes, key.Type())
	}
	keep := slices.Concat(make([]bool, len(spec.Schema)-len(f.Fields)), slices.Repeat([]bool{true}, len(f.Fields)))
	// These cannot fail, as the flags match the columns.
	o.rows, _ = rowblock.NewColumns(spec.Schema, keep)
	o.keys, _ = rowblock.NewColumns(column.Schema{{Name: "state", Type: f.State}}, nil)
	return o
}

// Schema implements operator.Stateful.
func (o *Operator) Schema() column.Schema { return o.schema }

// Layout implements operator.Stateful.
func (o *Operator) Layout() string {
	s := &o.spec
	return fmt.Sprintf("function %s version %d by %s with state %s", s.Name, s.Function.Version, rowblock.Describe(s.Keys), s.Function.State)
}

// Parts implements operator.Stateful.
func (o *Operator) Parts() []string { return o.rows.Parts("") }

type sender struct {
	*rowblock.Writer
	in *rowblock.Intake
	// refusals has, for each column that cannot take a NULL, the error of one.
	refusals []error
}

// NewSender implements operator.Stateful.
func (o *Operator) NewSender(shards int) operator.Sender {
	s := &sender{Writer: rowblock.NewWriter(o.rows, arrived, shards, o.sizes.Block), in: rowblock.NewIntake(o.rows, o.spec.Keys)}
	f := o.spec.Function
	s.refusals = make([]error, len(o.spec.Schema))
	for i, field := range f.Fields {
		if !f.Nullable[i] {
			s.refusals[len(o.spec.Schema)-len(f.Fields)+i] = fmt.Errorf(
				"%s: column %s is NULL, which only a pointer can take; use a pointer, or WHERE or coalesce in the SQL", o.spec.Name, field.Name)
		}
	}
	return s
}

// Add implements operator.Sender. It judges NULLs here, where a reject still has its record.
func (s *sender) Add(rows operator.Rows, records *operator.Records, failed []operator.Failure) []operator.Failure {
	in := s.in
	in.Begin(rows, records, failed)
	rowblock.JudgeTimes(&in.Screen)
	in.EvalKeys(nil)
	for i, refusal := range s.refusals {
		for row := 0; refusal != nil && row < rows.Rows; row++ {
			if rows.Columns[i].IsNull(row) {
				in.SetAside(row, operator.Failure{Err: refusal})
			}
		}
	}
	for i := range rows.Rows {
		if !in.Out(i) {
			s.Writer.Add(&rowblock.Row{Time: in.Time(i), Key: in.Key(i), Position: in.Position(i), Values: in.Values(i)})
		}
	}
	return in.End()
}
