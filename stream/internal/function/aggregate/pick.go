package aggregate

import (
	"bytes"
	"unsafe"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// pickOrder is what a pick goes by.
type pickOrder uint8

const (
	byValue    pickOrder = iota
	byPosition           // the row's
	bySecond             // the second argument, and between equals the latest row, as in Spark
)

func bindEnd(last bool) func(*binder) {
	return func(b *binder) {
		t, skipNulls := b.take(0), b.flag(1)
		if skipNulls {
			b.settings = []string{"IGNORE NULLS"}
		}
		b.Type, b.ordered = t, true
		b.create = func() Accumulator { return &pick{value: t, by: byPosition, last: last, skipNulls: skipNulls} }
	}
}

func bindExtremeBy(last bool) func(*binder) {
	return func(b *binder) {
		t, order := b.take(0), b.takeOrderable(1)
		b.Type, b.ordered = t, true
		b.create = func() Accumulator { return &pick{value: t, order: order, by: bySecond, last: last, skipNulls: true} }
	}
}

// picked is a group's choice so far. Its bytes, none if there is no choice, are the packed second
// argument if there is one, then the packed value.
type picked struct {
	position       Position
	at, size, room int
}

// pick keeps one row's value for each group: the first, or the last, in some order.
type pick struct {
	states[picked]
	value, order column.Type
	by           pickOrder
	last         bool
	// skipNulls passes over the rows whose last argument is NULL.
	skipNulls bool
	// arena has the choices. One that outgrows its room moves to twice as much, which bounds the waste.
	arena, scratch []byte
}

func (p *pick) Reset() { p.of, p.arena = p.of[:0], p.arena[:0] }

func (p *pick) bytes(s *picked) []byte { return p.arena[s.at : s.at+s.size] }

func (p *pick) Add(groups []int32, in Input) {
	tested := Input{Args: in.Args[len(in.Args)-1:]}
	for i, g := range groups {
		if g < 0 || p.skipNulls && tested.anyNull(i) {
			continue
		}
		var position Position
		if p.by != byValue {
			position = in.Positions[i]
		}
		if p.by == byPosition && !p.beats(&p.of[g], nil, position) {
			continue
		}
		p.scratch = p.scratch[:0]
		if p.by == bySecond {
			p.scratch = packed.AppendValue(p.scratch, in.Args[1], i)
		}
		p.scratch = packed.AppendValue(p.scratch, in.Args[0], i)
		p.offer(&p.of[g], p.scratch, position)
	}
}

func (p *pick) beats(s *picked, data []byte, position Position) bool {
	if s.size == 0 {
		return true
	}
	var c int
	switch p.by {
	case byValue:
		// Values that differ only in the sign of a zero are equal, yet the choice must not depend on their order.
		if c = packed.Compare(p.value, data, p.bytes(s)); c == 0 {
			c = bytes.Compare(data, p.bytes(s))
		}
	case byPosition:
		c = position.Compare(s.position)
	case bySecond:
		if c = packed.Compare(p.order, data, p.bytes(s)); c == 0 {
			return position.Compare(s.position) >= 0
		}
	}
	if p.last {
		return c >= 0
	}
	return c < 0
}

func (p *pick) offer(s *picked, data []byte, position Position) {
	if !p.beats(s, data, position) {
		return
	}
	if len(data) > s.room {
		s.at, s.room = len(p.arena), max(len(data), 2*s.room)
		p.arena = packed.Grow(p.arena, s.room)[:s.at+s.room]
	}
	s.size, s.position = copy(p.arena[s.at:], data), position
}

func (p *pick) Encode(dst []byte, groups []int32) []byte {
	for _, g := range groups {
		s := &p.of[g]
		if s.size == 0 {
			dst = append(dst, 0)
			continue
		}
		dst = append(append(dst, 1), p.bytes(s)...)
		if p.by != byValue {
			dst = s.position.Append(dst)
		}
	}
	return dst
}

func (p *pick) Merge(r *packed.Reader, groups []int32) {
	types := []column.Type{p.order, p.value}
	if p.by != bySecond {
		types = types[1:]
	}
	for _, g := range groups {
		if r.Uvarint() == 0 {
			continue
		}
		data, position := r.Value(types...), Position{}
		if p.by != byValue {
			position = ReadPosition(r)
		}
		if r.Failed() {
			return
		}
		p.offer(&p.of[g], data, position)
	}
}

func (p *pick) Results(out *column.Vector, groups []int32, _ func(int, error)) {
	for _, g := range groups {
		if p.of[g].size == 0 {
			out.AppendNull()
			continue
		}
		r := packed.NewReader(p.bytes(&p.of[g]))
		if p.by == bySecond {
			r.Value(p.order)
		}
		packed.Unpack(out, r.Rest())
	}
}

func (p *pick) Size() int { return int(unsafe.Sizeof(picked{}))*len(p.of) + len(p.arena) }
