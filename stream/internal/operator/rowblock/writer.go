package rowblock

import (
	"bytes"

	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// Writer gathers rows into blocks for each shard.
type Writer struct {
	columns    *Columns
	kind       byte
	blockBytes int
	// open has each shard's unfinished block, in memory that is used again.
	open [][]byte
	full []addressed
	size int
}

type addressed struct {
	shard int
	block []byte
}

// NewWriter returns a writer of blocks of one kind, which it ends once they have blockBytes.
func NewWriter(columns *Columns, kind byte, shards, blockBytes int) *Writer {
	return &Writer{columns: columns, kind: kind, blockBytes: blockBytes, open: make([][]byte, shards)}
}

// Shard returns which of so many shards holds a packed key.
func Shard(key []byte, shards int) int {
	if shards == 1 {
		return 0
	}
	return packed.KeyGroup(key) * shards / operator.KeyGroups
}

// Add copies a row to the shard that holds its key.
func (w *Writer) Add(row *Row) { w.AddTo(Shard(row.Key, len(w.open)), row) }

// AddTo copies a row to a shard.
func (w *Writer) AddTo(shard int, row *Row) {
	block := w.open[shard]
	before := len(block)
	if before == 0 {
		block = w.columns.Begin(block, w.kind)
	}
	block = row.Append(block)
	if w.size += len(block) - before; len(block) >= w.blockBytes {
		w.full, block = append(w.full, addressed{shard, bytes.Clone(block)}), block[:0]
	}
	w.open[shard] = block
}

// Size returns the bytes that Flush would give.
func (w *Writer) Size() int { return w.size }

// FlushFull hands over the blocks that are full, which are the caller's to keep.
func (w *Writer) FlushFull(send func(shard int, block []byte)) {
	for _, f := range w.full {
		w.size -= len(f.block)
		send(f.shard, f.block)
	}
	w.full = nil
}

// Flush hands over all the blocks, which are the caller's to keep, with each shard's rows in order.
func (w *Writer) Flush(send func(shard int, block []byte)) {
	w.FlushFull(send)
	for shard, block := range w.open {
		if len(block) > 0 {
			w.open[shard] = block[:0]
			send(shard, bytes.Clone(block))
		}
	}
	w.size = 0
}

type sender struct {
	*Writer
	in *Intake
}

// NewSender returns a Sender that sets late rows aside, and sends each other row to its key's shard
// with its Time, Key, Position and Values, in blocks of kind 0.
func NewSender(columns *Columns, keys []function.Expr, shards, blockBytes int) operator.Sender {
	return &sender{NewWriter(columns, 0, shards, blockBytes), NewIntake(columns, keys)}
}

// Add implements operator.Sender.
func (s *sender) Add(rows operator.Rows, records *operator.Records, failed []operator.Failure) []operator.Failure {
	in := s.in
	in.Begin(rows, records, failed)
	JudgeTimes(&in.Screen)
	in.EvalKeys(nil)
	for i := range rows.Rows {
		if !in.Out(i) {
			s.Writer.Add(&Row{Time: in.Time(i), Key: in.Key(i), Position: in.Position(i), Values: in.Values(i)})
		}
	}
	return in.End()
}
