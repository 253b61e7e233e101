package operator

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/window"
)

// AggregateSpec describes a GROUP BY. Its expressions read the operator's input.
type AggregateSpec struct {
	// Mode may be Append only with a window over the event time.
	Mode Mode
	// Window is nil if rows are not grouped by time.
	Window *AggregateWindow
	Keys   []function.Expr
	Calls  []AggregateCall
}

// AggregateWindow groups rows by time.
type AggregateWindow struct {
	Assigner window.Assigner
	// Time is a TIMESTAMP.
	Time function.Expr
	// EventTime tells that Time is the input's event time, so that watermarks close windows and make rows late.
	EventTime bool
}

// AggregateCall is one result of a GROUP BY.
type AggregateCall struct {
	Call *aggregate.Call
	// Filter, a BOOLEAN, picks the rows that the call sees. Nil picks them all.
	Filter function.Expr
}

func (c AggregateCall) String() string {
	if c.Filter == nil {
		return c.Call.String()
	}
	return fmt.Sprintf("%s FILTER (%s)", c.Call, c.Filter)
}

// Check refuses a call that cannot run.
func (c AggregateCall) Check() error {
	if c.Filter != nil && c.Filter.Type().Kind() != column.Boolean && c.Filter.Type().Kind() != column.Null {
		return fmt.Errorf("FILTER needs a BOOLEAN, and %s is %s", c.Filter, c.Filter.Type())
	}
	return nil
}

// Aggregate is the Stateful operator of a GROUP BY. It emits the window's start and end if there is
// a window, then the keys, then the results of the calls.
type Aggregate struct {
	spec     AggregateSpec
	schema   column.Schema
	keyTypes []column.Type
	// tags has the name of each call's state in a block.
	tags []uint64
	// closes tells that the watermark closes windows.
	closes bool
	// size and slide are zero unless windows overlap.
	size, slide int64
	// emitRows and blockBytes are the sizes to aim for in a batch and in a block.
	emitRows, blockBytes int
}

// NewAggregate checks the spec and returns its operator.
func NewAggregate(spec AggregateSpec) (*Aggregate, error) {
	a := &Aggregate{spec: spec, emitRows: 4096, blockBytes: 256 << 10}
	if w := spec.Window; w != nil {
		if w.Time.Type().Kind() != column.Timestamp {
			return nil, fmt.Errorf("a window needs a TIMESTAMP, and %s is %s", w.Time, w.Time.Type())
		}
		a.closes = w.EventTime && spec.Mode != Complete
		a.size, a.slide = w.Assigner.Overlap()
		a.schema = column.Schema{{Name: "window_start", Type: w.Time.Type()}, {Name: "window_end", Type: w.Time.Type()}}
	}
	if spec.Mode == Append && !a.closes {
		return nil, errors.New("in append mode a group must close: group by a window over the watermark's column, or use mode update or complete")
	}
	for _, key := range spec.Keys {
		a.keyTypes = append(a.keyTypes, key.Type())
		a.schema = append(a.schema, column.Field{Name: key.String(), Type: key.Type()})
	}
	for _, c := range spec.Calls {
		if err := c.Check(); err != nil {
			return nil, err
		}
		a.tags = packed.AppendTag(a.tags, c.String())
		a.schema = append(a.schema, column.Field{Name: c.Call.Name, Type: c.Call.Type})
	}
	return a, nil
}

// Schema implements Stateful.
func (a *Aggregate) Schema() column.Schema { return a.schema }

// Layout implements Stateful.
func (a *Aggregate) Layout() string {
	var keys []string
	if w := a.spec.Window; w != nil {
		kind := "window"
		if w.EventTime {
			kind = "event-time window"
		}
		keys = append(keys, fmt.Sprintf("%s(%s, %s)", kind, w.Time, w.Assigner))
	}
	for _, key := range a.spec.Keys {
		keys = append(keys, key.String()+" "+key.Type().String())
	}
	return fmt.Sprintf("aggregate %s by [%s]", a.spec.Mode, strings.Join(keys, ", "))
}

// Parts implements Stateful.
func (a *Aggregate) Parts() []string {
	var calls []string
	for _, c := range a.spec.Calls {
		calls = append(calls, c.String())
	}
	slices.Sort(calls)
	return calls
}

// NoRows returns the one row that a query with no window and no keys gives when its finite input is empty.
func (a *Aggregate) NoRows() *column.Batch {
	rows := column.NewBatch(a.schema)
	first := len(a.schema) - len(a.spec.Calls)
	for i, c := range a.spec.Calls {
		state := c.Call.NewAccumulator()
		state.Grow(1)
		state.Results(rows.Columns[first+i], []int32{0}, func(int, error) {})
	}
	rows.Rows = 1
	return rows
}

// Closes reports whether the watermark closes its groups.
func (a *Aggregate) Closes() bool { return a.closes }

// Whole returns its windows if it emits each of them once, when it is whole, and otherwise nil.
func (a *Aggregate) Whole() *AggregateWindow {
	if a.spec.Mode != Append {
		return nil
	}
	return a.spec.Window
}
