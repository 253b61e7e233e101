package operator

import (
	"encoding/binary"
	"slices"

	"github.com/weirstream/weir/internal/stored"
	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// aggregateFormat starts every block and entry of an Aggregate. docs/stored-state.md has their layouts.
const aggregateFormat = 1

// settledFlag is added to the format of a block whose groups are only moving, and are no news to a sink.
const settledFlag = 0x80

// span names the windows that some rows count in, by the ends of the first and the last. It is zero
// where there are no windows.
type span struct{ first, last int64 }

// groupTable has keys, and each call's state for each of them.
type groupTable struct {
	keys   packed.Table
	states []aggregate.Accumulator
}

func (a *Aggregate) newTable() *groupTable {
	t := &groupTable{}
	for _, c := range a.spec.Calls {
		t.states = append(t.states, c.Call.NewAccumulator())
	}
	return t
}

// intern appends to ids the group of each key, making those that are new.
func (t *groupTable) intern(keys *packed.Keys, ids []int32) []int32 {
	ids = t.keys.InternAll(keys, ids)
	t.grow()
	return ids
}

func (t *groupTable) grow() {
	for _, s := range t.states {
		s.Grow(t.keys.Len())
	}
}

func (t *groupTable) reset() {
	t.keys.Reset()
	for _, s := range t.states {
		s.Reset()
	}
}

func (t *groupTable) stateSize() int {
	size := 0
	for _, s := range t.states {
		size += s.Size()
	}
	return size
}

// memory allows for states being a third empty, as slices that double are on average.
func (t *groupTable) memory() int64 { return int64(t.keys.Memory() + t.stateSize()*3/2) }

// numbered returns ids filled with the numbers from one up to another.
func numbered(ids []int32, from, to int) []int32 {
	ids = slices.Grow(ids[:0], to-from)
	for i := from; i < to; i++ {
		ids = append(ids, int32(i))
	}
	return ids
}

// blockWriter packs groups into blocks of about the operator's blockBytes.
type blockWriter struct {
	op *Aggregate
	// trim is how many bytes at the end of each key are not part of it.
	trim int
	// flags is added to each block's format.
	flags byte
	// done takes each block, which is valid during the call.
	done func(block []byte)

	block      []byte
	groupBytes int
}

// write adds groups of one span, in order, given their keys and a table of their states.
func (w *blockWriter) write(s span, keys *packed.Keys, t *groupTable, ids []int32) {
	limit, most := w.op.blockBytes, len(ids)
	for len(ids) > 0 {
		if len(w.block) == 0 {
			w.block = append(w.block, aggregateFormat|w.flags)
		}
		start := len(w.block)
		n := min(most, (limit-start)/max(w.groupBytes, 16)+1)
		w.appendSection(s, keys, t, ids[:n])
		w.groupBytes = (len(w.block)-start)/n + 1
		if len(w.block) > limit*3/2 && n > 1 {
			w.block, most = w.block[:start], n/2
			continue
		}
		ids = ids[n:]
		if most = len(ids); len(w.block) >= limit*7/8 {
			w.flush()
		}
	}
}

func (w *blockWriter) flush() {
	if len(w.block) > 1 {
		w.done(w.block)
	}
	w.block = w.block[:0]
}

func (w *blockWriter) appendSection(s span, keys *packed.Keys, t *groupTable, ids []int32) {
	b := binary.AppendVarint(binary.AppendVarint(w.block, s.first), s.last-s.first)
	b = binary.AppendUvarint(b, uint64(len(ids)))
	for _, id := range ids {
		key := keys.At(int(id))
		b = packed.AppendBytes(b, key[:len(key)-w.trim])
	}
	w.block = packed.AppendColumns(b, w.op.tags, func(b []byte, i int) []byte { return t.states[i].Encode(b, ids) })
}

// section is the part of a block that has groups of one span.
type section struct {
	span
	// bytes is the whole section.
	bytes []byte
	keys  packed.Keys
	// states has each call's column, or nil where the section has none.
	states [][]byte
	ids    []int32
}

// sections calls visit once sec is each section of the block in turn.
func (a *Aggregate) sections(block []byte, sec *section, visit func() error) error {
	if err := checkAggregateFormat(block); err != nil {
		return err
	}
	return a.eachSection(block[1:], sec, visit)
}

func (a *Aggregate) eachSection(sections []byte, sec *section, visit func() error) error {
	for r := packed.NewReader(sections); len(r.Rest()) > 0; {
		if a.readSection(&r, sec); r.Failed() {
			return packed.ErrCorrupt
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

func checkAggregateFormat(data []byte) error {
	if len(data) == 0 || data[0]&^settledFlag == 0 {
		return packed.ErrCorrupt
	}
	return stored.Check(int(data[0]&^settledFlag), aggregateFormat)
}

func (a *Aggregate) readSection(r *packed.Reader, sec *section) {
	start := r.Rest()
	sec.first = r.Varint()
	sec.last = sec.first + r.Varint()
	sec.keys.Reset()
	for range r.Count() {
		key := r.Bytes()
		check := packed.NewReader(key)
		if check.Value(a.keyTypes...); check.Close() != nil {
			r.Fail()
			return
		}
		sec.keys.Add(key)
	}
	sec.states, _ = r.Columns(sec.states, a.tags)
	if sec.keys.Len() == 0 {
		r.Fail()
	}
	sec.bytes = start[:len(start)-len(r.Rest())]
}

// mergeInto folds the section into t, and leaves the groups that it touched in sec.ids.
func (sec *section) mergeInto(t *groupTable) error {
	sec.ids = t.intern(&sec.keys, sec.ids[:0])
	return sec.mergeStates(t)
}

// unpack gives t the section's states, numbered as its keys are, and no keys.
func (sec *section) unpack(t *groupTable) error {
	sec.ids = numbered(sec.ids, 0, sec.keys.Len())
	for _, state := range t.states {
		state.Reset()
		state.Grow(len(sec.ids))
	}
	return sec.mergeStates(t)
}

func (sec *section) mergeStates(t *groupTable) error {
	for i, state := range sec.states {
		if state == nil {
			continue
		}
		r := packed.NewReader(state)
		t.states[i].Merge(&r, sec.ids)
		if err := r.Close(); err != nil {
			return err
		}
	}
	return nil
}

// validSpan reports whether a Sender could have made s.
func (a *Aggregate) validSpan(s span) bool {
	if a.spec.Window == nil {
		return s == span{}
	}
	for _, end := range [...]int64{s.first, s.last} {
		if slice, ok := a.spec.Window.Assigner.Slice(end - 1); !ok || slice.First != end {
			return false
		}
	}
	return s.first == s.last || s.first < s.last && uint64(s.last-s.first) < uint64(a.size)
}
