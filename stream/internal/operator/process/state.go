package process

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirstream/weir/internal/native"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
	"github.com/weirstream/weir/stream/internal/operator/steplog"
	"github.com/weirstream/weir/stream/internal/operator/timers"
	"github.com/weirstream/weir/window"
)

// The kinds of step.
const (
	arrived byte = iota // a block of rows
	changed             // a block of keys, each as it now stands
	handled             // a watermark, and how many rows the function was given at it
)

// never is the time of a timer that is not there.
const never = math.MaxInt64

// entry is what is known of one key. It is empty while the state is zero and no timer is set.
type entry struct {
	// data has the packed state, and from split on the timers.
	data  []byte
	split int32
	dirty bool
	// alarm is the time of the key's one alarm that counts. It is never after the first timer.
	alarm int64
}

func (e *entry) firstTimer() int64 {
	if len(e.data) == int(e.split) {
		return never
	}
	at, _ := binary.Varint(e.data[e.split:])
	return at
}

func appendTimers(dst []byte, all []native.Timer) []byte {
	for _, t := range all {
		dst = append(binary.AppendUvarint(binary.AppendVarint(dst, t.At), uint64(len(t.Name))), t.Name...)
	}
	return dst
}

// readTimers appends the timers in data, and reports whether they are sound.
func readTimers(all []native.Timer, data []byte) ([]native.Timer, bool) {
	r, previous := packed.NewReader(data), int64(-rowblock.MaxTime)
	for len(r.Rest()) > 0 {
		t := native.Timer{At: r.Varint(), Name: string(r.Bytes())}
		if t.At < previous || t.At > rowblock.MaxTime {
			r.Fail()
		}
		all, previous = append(all, t), t.At
	}
	return all, r.Close() == nil
}

// state is one shard's rows and keys. It follows from the steps that were taken and from nothing else.
// What is handled or forgotten keeps its room until the next snapshot.
type state struct {
	op *Operator
	// rows has the rows as they are in a block. waiting has those of them that the watermark has yet to
	// pass, and queue the others that are not handled, in order.
	rows    packed.Keys
	waiting timers.Queue
	queue   []timers.Timer
	held    int
	// lastTime is the greatest time of a row so far, and closed that of the last one handled.
	lastTime, closed int64

	names   packed.Table
	entries []entry
	// live counts the entries that are not empty, and bytes the room of all.
	live, bytes int
	// alarms is a heap, since a call can set a timer that is due before the next row. Each has its key's number
	// in At. One whose timer was moved on stays until it comes first, which spares most rows a change of the heap.
	alarms rowblock.Timers
}

func (o *Operator) newState() *state {
	return &state{op: o, lastTime: window.None, closed: window.None}
}

// take takes one step.
func (s *state) take(step []byte) error {
	kind, r, err := steplog.Open(step)
	switch {
	case err != nil:
		return err
	case kind == arrived:
		return s.hold(step)
	case kind == changed:
		return s.remember(step)
	}
	s.release(r.Varint())
	n := r.Uvarint()
	if kind != handled || r.Close() != nil || n > uint64(len(s.queue)) {
		return packed.ErrCorrupt
	}
	s.drop(int(n))
	return nil
}

func (s *state) hold(block []byte) error {
	rows, err := s.op.rows.Rows(block)
	var row rowblock.Row
	for len(rows) > 0 && err == nil {
		rest := row.Read(rows)
		if !s.isKey(row.Key) {
			return packed.ErrCorrupt
		}
		if row.Time <= s.closed {
			return operator.ErrOvertaken
		}
		s.waiting.Add(timers.Timer{At: row.Time, ID: int32(s.rows.Len())})
		s.rows.Add(rows[:len(rows)-len(rest)])
		rows, s.held, s.lastTime = rest, s.held+1, max(s.lastTime, row.Time)
	}
	return err
}

func (s *state) isKey(key []byte) bool {
	r := packed.NewReader(key)
	r.Value(s.op.keyTypes...)
	return r.Close() == nil
}

func (s *state) remember(block []byte) error {
	rows, err := s.op.keys.Rows(block)
	var row rowblock.Row
	var all []native.Timer
	for len(rows) > 0 && err == nil {
		rows = row.Read(rows)
		var sound bool
		if all, sound = readTimers(all[:0], row.Position); !sound || !s.isKey(row.Key) {
			return packed.ErrCorrupt
		}
		s.put(row.Key, row.Values, row.Position)
	}
	return err
}

// release queues the rows that the watermark has passed.
func (s *state) release(watermark int64) {
	before := len(s.queue)
	s.queue = s.waiting.Take(watermark, s.queue)
	slices.SortFunc(s.queue[before:], func(a, b timers.Timer) int {
		if a.At != b.At {
			return cmp.Compare(a.At, b.At)
		}
		return cmp.Or(bytes.Compare(s.row(a).Position, s.row(b).Position), cmp.Compare(a.ID, b.ID))
	})
}

func (s *state) row(t timers.Timer) (row rowblock.Row) {
	row.Read(s.rows.At(int(t.ID)))
	return row
}

// drop takes the first n rows off the queue.
func (s *state) drop(n int) {
	if n > 0 {
		s.closed, s.queue, s.held = s.queue[n-1].At, s.queue[n:], s.held-n
	}
}

// get returns the packed state and timers of a key's number, which may be -1.
func (s *state) get(id int32) (value, set []byte) {
	if id < 0 || s.entries[id].data == nil {
		return s.op.zero, nil
	}
	e := &s.entries[id]
	return e.data[:e.split], e.data[e.split:]
}

// put replaces a key's state and timers with copies of these, and returns its number.
func (s *state) put(key, value, set []byte) int32 {
	id := s.names.Intern(key)
	if int(id) == len(s.entries) {
		s.entries = append(packed.Grow(s.entries, 1), entry{alarm: never})
	}
	e := &s.entries[id]
	if e.data != nil {
		s.live, s.bytes = s.live-1, s.bytes-cap(e.data)
	}
	if size := len(value) + len(set); len(set) == 0 && bytes.Equal(value, s.op.zero) {
		e.data, e.split = nil, 0
	} else {
		if size > cap(e.data) || size < cap(e.data)/4 {
			e.data = slices.Grow([]byte(nil), size)
		}
		e.data, e.split = append(append(e.data[:0], value...), set...), int32(len(value))
		s.live, s.bytes = s.live+1, s.bytes+cap(e.data)
	}
	s.arm(id)
	s.settle()
	return id
}

func (s *state) arm(id int32) {
	e := &s.entries[id]
	if at := e.firstTimer(); at < e.alarm {
		e.alarm = at
		s.alarms.Push(rowblock.Timer{Time: at, Ref: rowblock.Ref{At: uint32(id)}})
	}
}

// settle makes the first alarm that of the first timer.
func (s *state) settle() {
	for len(s.alarms) > 0 {
		first := s.alarms[0]
		e := &s.entries[first.At]
		if first.Time == e.alarm && e.alarm == e.firstTimer() {
			return
		}
		if s.alarms.Pop(); first.Time == e.alarm {
			e.alarm = never
			s.arm(int32(first.At))
		}
	}
}

func (s *state) firstTimer() int64 {
	if len(s.alarms) == 0 {
		return never
	}
	return s.alarms[0].Time
}

// Due implements operator.Keyed.
func (s *state) Due(watermark int64) bool {
	return len(s.queue) > 0 || s.waiting.Due(watermark) || s.firstTimer() < watermark
}

func (s *state) writeKey(w *rowblock.Writer, id int32) {
	value, set := s.get(id)
	w.Add(&rowblock.Row{Key: s.names.Key(id), Position: set, Values: value})
}

// snapshot gives blocks that lead from nothing to states that go on as this one would, for so many shards.
func (s *state) snapshot(shards int, send func(shard int, block []byte)) {
	w := rowblock.NewWriter(s.op.keys, changed, shards, s.op.sizes.Block)
	for id := range s.entries {
		if s.entries[id].data != nil {
			s.writeKey(w, int32(id))
			w.FlushFull(send)
		}
	}
	w.Flush(send)
	w = rowblock.NewWriter(s.op.rows, arrived, shards, s.op.sizes.Block)
	for _, t := range s.waiting.AppendAll(slices.Clone(s.queue)) {
		row := s.row(t)
		w.Add(&row)
		w.FlushFull(send)
	}
	w.Flush(send)
}

func (s *state) memory() int {
	return s.rows.Memory() + s.waiting.Memory() + 16*(cap(s.queue)+cap(s.alarms)) + s.names.Memory() + 40*cap(s.entries) + s.bytes
}
