package operator

import (
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// Inputs is a Screen that evaluates keys and the arguments of aggregate calls, for one batch after another.
type Inputs struct {
	Screen
	// Keys has, after Evaluate, the values of each key.
	Keys []*column.Vector
	// Positions has, after Place, the position of every row.
	Positions []aggregate.Position
	// Ordered tells that some call needs positions.
	Ordered bool

	keys     []*function.Evaluator
	calls    []callInputs
	filtered []int32
	// previous is the position of the last row, which the next batch may continue the record of.
	previous aggregate.Position
}

// callInputs evaluates the inputs of one call.
type callInputs struct {
	filter *function.Evaluator
	args   []*function.Evaluator
	// passed and values are for the batch in hand.
	passed *column.Vector
	values []*column.Vector
}

// NewInputs returns an evaluator of these keys and calls.
func NewInputs(keys []function.Expr, calls []AggregateCall) *Inputs {
	in := &Inputs{previous: aggregate.Position{Sibling: -1}}
	for _, key := range keys {
		in.keys = append(in.keys, function.NewEvaluator(key))
	}
	for _, c := range calls {
		var call callInputs
		if c.Filter != nil {
			call.filter = function.NewEvaluator(c.Filter)
		}
		for _, arg := range c.Call.Args {
			call.args = append(call.args, function.NewEvaluator(arg))
		}
		in.calls, in.Ordered = append(in.calls, call), in.Ordered || c.Call.Ordered()
	}
	return in
}

// Evaluate computes the keys, filters and arguments.
func (in *Inputs) Evaluate() {
	in.Keys = in.Keys[:0]
	for _, key := range in.keys {
		in.Keys = append(in.Keys, in.Eval(key))
	}
	for i := range in.calls {
		call := &in.calls[i]
		if call.filter != nil {
			call.passed = in.Eval(call.filter)
		}
		call.values = call.values[:0]
		for _, arg := range call.args {
			call.values = append(call.values, in.EvalWhere(arg, call.passed))
		}
	}
}

// PackKeys fills keys with the key of each row that is not left out.
func (in *Inputs) PackKeys(keys *packed.Keys) {
	keys.Reset()
	for row, group := range in.Groups {
		if group >= 0 {
			for _, v := range in.Keys {
				keys.Data = packed.AppendKey(keys.Data, v, row)
			}
			keys.End()
		}
	}
}

// Place fills in Positions, which Fold needs if a call is ordered.
func (in *Inputs) Place() {
	in.Positions = in.Positions[:0]
	for _, origin := range in.Rows.Origins[:in.Rows.Rows] {
		p := aggregate.Position{Partition: in.Records.Partition, Offset: in.Records.Offsets[origin]}
		if in.Records.Times != nil {
			p.Time = in.Records.Times[origin]
		}
		if p.Offset == in.previous.Offset && p.Partition == in.previous.Partition {
			p.Sibling = in.previous.Sibling + 1
		}
		in.Positions, in.previous = append(in.Positions, p), p
	}
}

// Fold adds each row that passes the filter of call i to its group in the state.
func (in *Inputs) Fold(i int, state aggregate.Accumulator) {
	call, groups := &in.calls[i], in.Groups
	if call.filter != nil {
		in.filtered = append(in.filtered[:0], groups...)
		groups = in.filtered
		for row := range groups {
			if !Holds(call.passed, row) {
				groups[row] = -1
			}
		}
	}
	state.Add(groups, aggregate.Input{Args: call.values, Positions: in.Positions})
}
