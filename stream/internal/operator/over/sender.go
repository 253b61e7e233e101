package over

import (
	"encoding/binary"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

// sender evaluates everything that can fail, so that a shard only has to fold. A row's input to an
// aggregate is that aggregate's state for the row alone.
type sender struct {
	*rowblock.Writer
	op     *Operator
	inputs *operator.Inputs
	// states has one for each aggregate. lags has the value and the default of each lag.
	states []aggregate.Accumulator
	lags   []*function.Evaluator

	lagValues []*column.Vector
	keys      packed.Keys
	row       rowblock.Row
	scratch   []byte
}

// NewSender implements operator.Stateful.
func (o *Operator) NewSender(shards int) operator.Sender {
	s := &sender{Writer: rowblock.NewWriter(o.rows, arrived, shards, o.sizes.Block), op: o}
	var aggregates []operator.AggregateCall
	for _, f := range o.spec.Functions {
		switch f.Kind {
		case Aggregate:
			aggregates, s.states = append(aggregates, f.Call), append(s.states, f.Call.Call.NewAccumulator())
		case Lag:
			if f.Default == nil {
				f.Default = function.Null(f.Expr.Type())
			}
			s.lags = append(s.lags, function.NewEvaluator(f.Expr), function.NewEvaluator(f.Default))
		}
	}
	s.inputs = operator.NewInputs(o.spec.Keys, aggregates)
	return s
}

// Add implements operator.Sender.
func (s *sender) Add(rows operator.Rows, records *operator.Records, failed []operator.Failure) []operator.Failure {
	if rows.Rows == 0 {
		return failed
	}
	in := s.inputs
	in.Begin(rows, records, failed)
	rowblock.JudgeTimes(&in.Screen)
	s.lagValues = s.lagValues[:0]
	for _, lag := range s.lags {
		s.lagValues = append(s.lagValues, in.Eval(lag))
	}
	in.Evaluate()
	in.PackKeys(&s.keys)
	in.Place()
	var n int32
	for row, group := range in.Groups {
		if group >= 0 {
			in.Groups[row], n = n, n+1
		}
	}
	for i, state := range s.states {
		state.Reset()
		state.Grow(int(n))
		in.Fold(i, state)
	}
	for row, group := range in.Groups {
		if group >= 0 {
			s.row.Time, s.row.Key = in.Positions[row].Time, s.keys.At(int(group))
			s.row.Position, s.row.Values = in.Positions[row].Append(s.row.Position[:0]), s.pack(s.row.Values[:0], rows.Columns, row)
			s.Writer.Add(&s.row)
		}
	}
	return in.End()
}

func (s *sender) pack(dst []byte, columns []*column.Vector, row int) []byte {
	states, lags := s.states, s.lagValues
	for i := range s.op.spec.Functions {
		switch s.op.spec.Functions[i].Kind {
		case Aggregate:
			s.scratch = states[0].Encode(s.scratch[:0], s.inputs.Groups[row:row+1])
			dst, states = appendBinary(dst, s.scratch), states[1:]
		case Lag:
			s.scratch = packed.AppendValue(packed.AppendValue(s.scratch[:0], lags[0], row), lags[1], row)
			dst, lags = appendBinary(dst, s.scratch), lags[2:]
		}
	}
	return s.op.kept.Pack(dst, columns, row)
}

// appendBinary packs data as a BINARY value.
func appendBinary(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))+1), data...)
}

// cutBinary splits off a BINARY value that is known to be sound. NULL gives no bytes.
func cutBinary(values []byte) (data, rest []byte) {
	head, n := binary.Uvarint(values)
	size := max(head, 1) - 1
	return values[n:][:size], values[n:][size:]
}
