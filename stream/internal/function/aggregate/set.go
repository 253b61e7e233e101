package aggregate

import (
	"encoding/binary"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// set keeps each group's distinct arguments. The accumulators that embed it add their results.
type set struct {
	chains
	types     []column.Type
	skipNulls bool
	// counted keeps how often each element came, and ordered its least position.
	counted, ordered bool

	// table's keys are a group's number in four bytes, then the packed arguments.
	table     packed.Table
	counts    []int64
	positions []Position
	key       []byte
}

func (s *set) Reset() {
	s.chains.Reset()
	s.table.Reset()
	s.counts, s.positions = s.counts[:0], s.positions[:0]
}

func (s *set) value(e int32) []byte { return s.table.Key(e)[4:] }

func (s *set) startKey(g int32) { s.key = binary.LittleEndian.AppendUint32(s.key[:0], uint32(g)) }

// add puts s.key into group g.
func (s *set) add(g int32, count int64, position Position) {
	e := s.table.Intern(s.key)
	if int(e) == len(s.older) {
		s.link(g)
		if s.counted {
			s.counts = append(packed.Grow(s.counts, 1), 0)
		}
		if s.ordered {
			s.positions = append(packed.Grow(s.positions, 1), position)
		}
	}
	if s.counted {
		s.counts[e] += count
	}
	if s.ordered && position.Compare(s.positions[e]) < 0 {
		s.positions[e] = position
	}
}

func (s *set) Add(groups []int32, in Input) {
	for i, g := range groups {
		if g < 0 || s.skipNulls && in.anyNull(i) {
			continue
		}
		s.startKey(g)
		for _, v := range in.Args {
			s.key = packed.AppendKey(s.key, v, i)
		}
		var position Position
		if s.ordered {
			position = in.Positions[i]
		}
		s.add(g, 1, position)
	}
}

func (s *set) Encode(dst []byte, groups []int32) []byte {
	for _, g := range groups {
		dst = appendCount(dst, int64(s.of[g].size))
		for _, e := range s.elements(g) {
			dst = append(dst, s.value(e)...)
			if s.counted {
				dst = appendCount(dst, s.counts[e])
			}
			if s.ordered {
				dst = s.positions[e].Append(dst)
			}
		}
	}
	return dst
}

func (s *set) Merge(r *packed.Reader, groups []int32) {
	for _, g := range groups {
		for range r.Count() {
			s.startKey(g)
			s.key = append(s.key, r.Value(s.types...)...)
			var count int64
			var position Position
			if s.counted {
				count = readCount(r)
			}
			if s.ordered {
				position = ReadPosition(r)
			}
			if r.Failed() {
				return
			}
			s.add(g, count, position)
		}
	}
}

func (s *set) Size() int {
	return s.size() + s.table.Size() + 8*len(s.counts) + positionSize*len(s.positions)
}

// compare orders two elements by their first argument.
func (s *set) compare(a, b int32) int { return packed.Compare(s.types[0], s.value(a), s.value(b)) }

type distinctCount struct{ set }

func (d *distinctCount) Results(out *column.Vector, groups []int32, _ func(int, error)) {
	for _, g := range groups {
		out.AppendInt64(int64(d.of[g].size))
	}
}

func bindSet(b *binder) {
	b.Type, b.ownDistinct = column.ArrayOf(b.takeOrderable(0)), true
	types := b.types()
	b.create = func() Accumulator { return &sortedSet{set{types: types, skipNulls: true}} }
}

// sortedSet gives its elements as an array, least first.
type sortedSet struct{ set }

func (s *sortedSet) Results(out *column.Vector, groups []int32, _ func(int, error)) {
	for _, g := range groups {
		elements := s.elements(g)
		slices.SortFunc(elements, s.compare)
		for _, e := range elements {
			packed.Unpack(out.Child(0), s.value(e))
		}
		out.EndRow()
	}
}

func bindMode(b *binder) {
	b.Type = b.takeOrderable(0)
	b.flag(1) // asks for the least of equally frequent values, which is what it gets anyway
	types := b.types()
	b.create = func() Accumulator { return &mode{set{types: types, skipNulls: true, counted: true}} }
}

// mode gives the most frequent element, and the least of them in a tie.
type mode struct{ set }

func (m *mode) Results(out *column.Vector, groups []int32, _ func(int, error)) {
	for _, g := range groups {
		if m.of[g].size == 0 {
			out.AppendNull()
			continue
		}
		best := m.of[g].newest
		for _, e := range m.elements(g) {
			if m.counts[e] > m.counts[best] || m.counts[e] == m.counts[best] && m.compare(e, best) < 0 {
				best = e
			}
		}
		packed.Unpack(out, m.value(best))
	}
}

// distinct gives any function DISTINCT: it runs it over the set's elements when a result is wanted.
type distinct struct {
	set
	inner  Accumulator
	input  Input
	groups []int32
}

func distinctOf(create func() Accumulator, types []column.Type, ordered bool) func() Accumulator {
	return func() Accumulator {
		d := &distinct{set: set{types: types, ordered: ordered}, inner: create()}
		for _, t := range types {
			d.input.Args = append(d.input.Args, column.NewVector(t))
		}
		return d
	}
}

func (d *distinct) Results(out *column.Vector, groups []int32, fail func(int, error)) {
	only := []int32{0}
	for _, g := range groups {
		d.unpack(g)
		d.inner.Reset()
		d.inner.Grow(1)
		d.inner.Add(d.groups, d.input)
		d.inner.Results(out, only, fail)
	}
}

// unpack makes the elements of group g the input.
func (d *distinct) unpack(g int32) {
	d.groups, d.input.Positions = d.groups[:0], d.input.Positions[:0]
	for _, v := range d.input.Args {
		v.Reset()
	}
	for _, e := range d.elements(g) {
		data := d.value(e)
		for _, v := range d.input.Args {
			data = packed.Unpack(v, data)
		}
		if d.groups = append(d.groups, 0); d.ordered {
			d.input.Positions = append(d.input.Positions, d.positions[e])
		}
	}
}
