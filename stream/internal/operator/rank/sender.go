package rank

import (
	"encoding/binary"
	"errors"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

var errNoWindow = errors.New("the end of the row's window is NULL")

// endBytes is the size of the window's end, which follows each key on a sender's board.
const endBytes = 8

// sender ranks the rows of a micro-batch, and sends those that are within the limit among them.
type sender struct {
	op     *Operator
	intake *rowblock.Intake
	window *function.Evaluator
	order  []*function.Evaluator
	board  board
	writer *rowblock.Writer

	// The rest is for the batch in hand.
	terms  []*column.Vector
	keys   packed.Keys
	rows   []int
	sorted []byte
}

// NewSender implements operator.Stateful.
func (o *Operator) NewSender(shards int) operator.Sender {
	s := &sender{
		op: o, intake: rowblock.NewIntake(o.columns, o.spec.Keys), window: function.NewEvaluator(o.spec.Window),
		board: board{function: o.spec.Function, limit: o.spec.Limit}, writer: rowblock.NewWriter(o.columns, 0, shards, o.sizes.Block),
	}
	for _, term := range o.spec.Order {
		s.order = append(s.order, function.NewEvaluator(term.Expr))
	}
	return s
}

// Add implements operator.Sender.
func (s *sender) Add(rows operator.Rows, records *operator.Records, failed []operator.Failure) []operator.Failure {
	in := s.intake
	in.Begin(rows, records, failed)
	ends := s.judge(rows, records)
	in.EvalKeys(nil)
	s.terms = s.terms[:0]
	for _, term := range s.order {
		s.terms = append(s.terms, in.Eval(term))
	}
	s.keys.Reset()
	s.rows = s.rows[:0]
	for i := range rows.Rows {
		if !in.Out(i) {
			s.rows = append(s.rows, i)
			s.keys.Data = binary.LittleEndian.AppendUint64(append(s.keys.Data, in.Key(i)...), uint64(ends[i]))
			s.keys.End()
		}
	}
	for n, id := range s.board.intern(&s.keys) {
		i, key := s.rows[n], s.keys.At(n)
		s.sorted = s.sorted[:0]
		for t, term := range s.op.spec.Order {
			s.sorted = rowblock.AppendOrder(s.sorted, s.terms[t], i, term.Descending, term.NullsFirst)
		}
		if s.board.admits(id, s.sorted) {
			s.board.add(id, &rowblock.Row{
				Time: ends[i], Key: key[:len(key)-endBytes], Order: s.sorted, Position: in.Position(i), Values: in.Values(i),
			})
		}
	}
	if s.board.crowded(s.op.sizes.Batch / 4) {
		s.board.prune()
	}
	return in.End()
}

// judge returns the end of each row's window, and leaves out the rows that have none or are late for it.
func (s *sender) judge(rows operator.Rows, records *operator.Records) []int64 {
	in := s.intake
	ends := in.Eval(s.window)
	for i, end := range ends.Int64s()[:rows.Rows] {
		switch origin := rows.Origins[i]; {
		case ends.IsNull(i):
			in.SetAside(i, operator.Failure{Err: errNoWindow})
		case records.Watermarks != nil && records.Watermarks[origin] >= end:
			in.Miss(i, end)
		default:
			rowblock.CheckTime(&in.Screen, i, end)
		}
	}
	return ends.Int64s()
}

// Size implements operator.Sender.
func (s *sender) Size() int { return len(s.board.data) }

// Flush implements operator.Sender.
func (s *sender) Flush(send func(shard int, block []byte)) {
	entries := s.board.entries
	if s.board.excess > 0 {
		entries = s.board.ranked()
	}
	var row rowblock.Row
	for i := range entries {
		s.board.read(entries, i, &row)
		s.writer.Add(&row)
	}
	s.writer.Flush(send)
	s.board.reset()
}
