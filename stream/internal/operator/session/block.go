package session

import (
	"encoding/binary"
	"math"

	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/steplog"
)

// The kinds of step. All but the last are blocks of sessions.
const (
	arrived byte = iota // from a Sender
	settled             // from a snapshot
	queued              // from a snapshot, and next to be emitted
	emitted             // a watermark, and how much of the queue went out at it
)

// lastTime is the latest end of a session, which leaves a watermark that is past it.
const lastTime = math.MaxInt64 - 1

// session is some of a key's rows, with no gap between them. Its number is its group in the calls' states.
type session struct {
	start, end int64
	key        int32

	// A Sender leaves the rest alone. earlier and later link a key's sessions in order, with -1 at both ends.
	earlier, later int32
	// weight counts the sessions that were merged into this one, as far as it can.
	weight uint8
	// gone marks one that was let go of or merged into another, and lapsed one that goes once it is emitted.
	gone, inQueue, lapsed bool
}

// table has sessions with their keys and states.
type table struct {
	op       *Operator
	keys     packed.Table
	sessions []session
	states   []aggregate.Accumulator
}

func (o *Operator) newTable() table {
	t := table{op: o}
	for _, c := range o.spec.Calls {
		t.states = append(t.states, c.Call.NewAccumulator())
	}
	return t
}

func (t *table) add(s session) int32 {
	t.sessions = append(packed.Grow(t.sessions, 1), s)
	return int32(len(t.sessions) - 1)
}

func (t *table) growStates() {
	for _, state := range t.states {
		state.Grow(len(t.sessions))
	}
}

func (t *table) reset() {
	t.keys.Reset()
	t.sessions = t.sessions[:0]
	for _, state := range t.states {
		state.Reset()
	}
}

func (t *table) stateSize() (size int) {
	for _, state := range t.states {
		size += state.Size()
	}
	return size
}

// emptyBlock has no sessions. In complete mode it still asks for a round.
func emptyBlock() []byte { return []byte{steplog.Format, arrived, 0, 0} }

// write gives the sessions, in order, as blocks of a kind.
func (t *table) write(kind byte, ids []int32, done func(block []byte)) {
	steplog.Cut(ids, t.op.blockBytes, func(b []byte, ids []int32) []byte {
		b = binary.AppendUvarint(append(b, steplog.Format, kind), uint64(len(ids)))
		var previous int64
		for _, id := range ids {
			s := &t.sessions[id]
			b = binary.AppendVarint(append(b, t.keys.Key(s.key)...), s.start-previous)
			b, previous = binary.AppendUvarint(b, uint64(s.end-s.start)), s.start
		}
		return packed.AppendColumns(b, t.op.tags, func(b []byte, i int) []byte { return t.states[i].Encode(b, ids) })
	}, done)
}

// distribute gives the sessions, in order, as blocks for the shards that own their keys.
func (t *table) distribute(kind byte, ids []int32, byShard [][]int32, send func(shard int, block []byte)) {
	for shard := range byShard {
		byShard[shard] = byShard[shard][:0]
	}
	for _, id := range ids {
		shard := packed.KeyGroup(t.keys.Key(t.sessions[id].key)) * len(byShard) / operator.KeyGroups
		byShard[shard] = append(byShard[shard], id)
	}
	for shard, ids := range byShard {
		t.write(kind, ids, func(block []byte) { send(shard, block) })
	}
}

// block is a block that has been read, but for its states.
type block struct {
	keys         packed.Keys
	starts, ends []int64
	states       [][]byte
	// edited tells that it has a state for a call that the query no longer has.
	edited bool
}

func (b *block) read(o *Operator, r *packed.Reader) error {
	b.keys.Reset()
	b.starts, b.ends = b.starts[:0], b.ends[:0]
	var start int64
	for range r.Count() {
		b.keys.Add(r.Value(o.keyTypes...))
		start += r.Varint()
		end := start + int64(r.Uvarint())
		if r.Failed() || end < start || end > lastTime {
			return packed.ErrCorrupt
		}
		b.starts, b.ends = append(b.starts, start), append(b.ends, end)
	}
	b.states, b.edited = r.Columns(b.states, o.tags)
	return r.Close()
}
