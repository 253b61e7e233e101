// Package session groups each key's rows into sessions: runs of event time with no gap in them.
//
// A row stands for the time from its own to its own plus its gap. Rows whose times overlap or touch are
// in one session, as in Spark. A row at a session's very end still joins it, so a session closes only
// once the watermark is past its end. docs/stored-groups.md has the stored bytes.
package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

// Spec describes a GROUP BY with a session window over the event time. Its expressions read the operator's input.
type Spec struct {
	// Mode is Append or Complete. In complete mode no row is late and no session closes.
	Mode operator.Mode
	// Gap is a BIGINT of microseconds. A row whose gap is NULL or not above zero is dropped.
	Gap   function.Expr
	Keys  []function.Expr
	Calls []operator.AggregateCall
}

// Operator is the Stateful operator of a Spec. It emits a session's start and end, then the keys, then
// the results of the calls.
type Operator struct {
	spec Spec
	// ttl, if not zero, is the gap of every row. Then only a key's latest session shows, without its bounds.
	ttl      int64
	schema   column.Schema
	layout   string
	keyTypes []column.Type
	parts    []string
	tags     []uint64
	// emitRows and blockBytes are the sizes to aim for in a batch and in a block.
	emitRows, blockBytes int
}

// New checks the spec and returns its operator.
func New(spec Spec) (*Operator, error) {
	if spec.Mode == operator.Update {
		return nil, errors.New("sessions merge, so a row that was emitted cannot be updated: use mode append or complete")
	}
	if spec.Gap == nil || spec.Gap.Type().Kind() != column.BigInt {
		return nil, errors.New("a session's gap must be a BIGINT of microseconds")
	}
	at := column.Timestamp.Type()
	o := &Operator{spec: spec, schema: column.Schema{{Name: "window_start", Type: at}, {Name: "window_end", Type: at}}}
	return o.finish(fmt.Sprintf("session %s with gap %s", spec.Mode, spec.Gap))
}

// NewExpiring returns the operator behind package expiring, which has checked the mode and the time to live.
func NewExpiring(mode operator.Mode, keys []function.Expr, results []operator.AggregateCall, ttl int64) (*Operator, error) {
	o := &Operator{spec: Spec{Mode: mode, Keys: keys, Calls: results}, ttl: ttl}
	return o.finish(fmt.Sprintf("aggregate %s with time to live %d microseconds", mode, ttl))
}

func (o *Operator) finish(kind string) (*Operator, error) {
	for _, key := range o.spec.Keys {
		o.keyTypes = append(o.keyTypes, key.Type())
		o.schema = append(o.schema, column.Field{Name: key.String(), Type: key.Type()})
	}
	for _, c := range o.spec.Calls {
		if err := c.Check(); err != nil {
			return nil, err
		}
		o.parts, o.tags = append(o.parts, c.String()), packed.AppendTag(o.tags, c.String())
		o.schema = append(o.schema, column.Field{Name: c.Call.Name, Type: c.Call.Type})
	}
	o.layout = kind + " by " + rowblock.Describe(o.spec.Keys)
	o.emitRows, o.blockBytes = 4096, 256<<10
	return o, nil
}

// Schema implements operator.Stateful.
func (o *Operator) Schema() column.Schema { return o.schema }

// Layout implements operator.Stateful.
func (o *Operator) Layout() string { return o.layout }

// Parts implements operator.Stateful.
func (o *Operator) Parts() []string { return slices.Sorted(slices.Values(o.parts)) }
