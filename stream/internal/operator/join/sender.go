package join

import (
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

// A block's kind is one of these plus its input. They are a stored format.
const (
	// kindNew rows have yet to meet the other side.
	kindNew = 0
	// kindLone rows can match nothing, and only wait to come out.
	kindLone = 2
	// kindMoved rows come from Split, and have met the other side.
	kindMoved = 4
)

type sender struct {
	shards int
	inputs [2]input
}

type input struct {
	intake *rowblock.Intake
	filter *function.Evaluator
	// lone is nil if unmatched rows do not come out.
	rows, lone *rowblock.Writer
	// turn spreads lone rows over the shards, since many of them share the key NULL.
	turn int
}

// NewSender implements operator.Stateful.
func (o *Operator) NewSender(shards int) operator.Sender {
	s := &sender{shards: shards}
	for i, side := range o.sides {
		in := &s.inputs[i]
		in.intake = rowblock.NewIntake(o.columns[i], side.Keys)
		in.rows = rowblock.NewWriter(o.columns[i], byte(kindNew+i), shards, o.sizes.Block)
		if o.outer(i) {
			in.lone = rowblock.NewWriter(o.columns[i], byte(kindLone+i), shards, o.sizes.Block)
		}
		if side.Filter != nil {
			in.filter = function.NewEvaluator(side.Filter)
		}
	}
	return s
}

// Add implements operator.Sender.
func (s *sender) Add(rows operator.Rows, records *operator.Records, failed []operator.Failure) []operator.Failure {
	side := &s.inputs[records.Input]
	in := side.intake
	in.Begin(rows, records, failed)
	rowblock.JudgeTimes(&in.Screen)
	var filter *column.Vector
	if side.filter != nil {
		filter = in.Eval(side.filter)
	}
	in.EvalKeys(filter)
	for i := range rows.Rows {
		switch {
		case in.Out(i):
		case operator.Holds(filter, i) && !in.NullKey(i):
			side.rows.Add(&rowblock.Row{Time: in.Time(i), Key: in.Key(i), Values: in.Values(i)})
		case side.lone != nil:
			side.turn = (side.turn + 1) % s.shards
			side.lone.AddTo(side.turn, &rowblock.Row{Time: in.Time(i), Values: in.Values(i)})
		}
	}
	return in.End()
}

// Size implements operator.Sender.
func (s *sender) Size() (size int) {
	for _, in := range s.inputs {
		if size += in.rows.Size(); in.lone != nil {
			size += in.lone.Size()
		}
	}
	return size
}

// Flush implements operator.Sender.
func (s *sender) Flush(send func(shard int, block []byte)) {
	for _, in := range s.inputs {
		if in.rows.Flush(send); in.lone != nil {
			in.lone.Flush(send)
		}
	}
}
