package aggregate

import (
	"slices"
	"strconv"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

func bindList(b *binder) {
	t := b.take(0)
	b.Type, b.ordered = column.ArrayOf(t), true
	b.create = func() Accumulator { return &list{element: t} }
}

func bindJoin(b *binder) {
	t := column.String.Type()
	if b.kind(0) == column.Binary {
		t = column.Binary.Type()
	}
	b.Type, b.ordered = b.takeAs(0, t), true
	var separator []byte
	if len(b.given) > 1 {
		v, ok := function.AsConstant(b.coerce(1, t))
		if !ok {
			b.fail("the delimiter must be a constant, and is %s", b.given[1])
		} else if !v.IsNull(0) {
			separator = v.Bytes(0)
		}
	}
	b.settings = []string{strconv.QuoteToASCII(string(separator))}
	b.create = func() Accumulator { return &list{element: t, join: true, separator: separator} }
}

// chain is a group's elements: how many, and the number of the newest.
type chain struct{ size, newest int32 }

// chains ties elements, which are numbered from 0 across all groups, to their groups.
type chains struct {
	states[chain]
	// older has for each element the one that came before it in its group.
	older   []int32
	members []int32
}

func (c *chains) Reset() { c.of, c.older = c.of[:0], c.older[:0] }

// link gives the next element to group g.
func (c *chains) link(g int32) {
	c.older = append(packed.Grow(c.older, 1), c.of[g].newest)
	c.of[g] = chain{size: c.of[g].size + 1, newest: int32(len(c.older) - 1)}
}

// elements lists those of group g as they came. The list is valid until the next call.
func (c *chains) elements(g int32) []int32 {
	size, e := int(c.of[g].size), c.of[g].newest
	c.members = slices.Grow(c.members[:0], size)[:size]
	for i := size - 1; i >= 0; i-- {
		c.members[i], e = e, c.older[e]
	}
	return c.members
}

func (c *chains) size() int { return 8*len(c.of) + 4*len(c.older) }

const positionSize = 24

// list keeps every value that is not NULL, and gives them in order of position as an array, or joined.
type list struct {
	chains
	element   column.Type
	join      bool
	separator []byte

	values    packed.Keys
	positions []Position
	scratch   []byte
}

func (l *list) Reset() {
	l.chains.Reset()
	l.values.Reset()
	l.positions = l.positions[:0]
}

func (l *list) add(g int32, value []byte, position Position) {
	l.link(g)
	l.values.Add(value)
	l.positions = append(packed.Grow(l.positions, 1), position)
}

func (l *list) Add(groups []int32, in Input) {
	for i, g := range groups {
		if g >= 0 && !in.anyNull(i) {
			l.scratch = packed.AppendValue(l.scratch[:0], in.Args[0], i)
			l.add(g, l.scratch, in.Positions[i])
		}
	}
}

func (l *list) Encode(dst []byte, groups []int32) []byte {
	for _, g := range groups {
		dst = appendCount(dst, int64(l.of[g].size))
		for _, e := range l.elements(g) {
			dst = l.positions[e].Append(append(dst, l.values.At(int(e))...))
		}
	}
	return dst
}

func (l *list) Merge(r *packed.Reader, groups []int32) {
	for _, g := range groups {
		for range r.Count() {
			value, position := r.Value(l.element), ReadPosition(r)
			if r.Failed() {
				return
			}
			l.add(g, value, position)
		}
	}
}

func (l *list) Results(out *column.Vector, groups []int32, _ func(int, error)) {
	for _, g := range groups {
		elements := l.elements(g)
		slices.SortStableFunc(elements, func(a, b int32) int { return l.positions[a].Compare(l.positions[b]) })
		switch {
		case !l.join:
			for _, e := range elements {
				packed.Unpack(out.Child(0), l.values.At(int(e)))
			}
			out.EndRow()
		case len(elements) == 0:
			out.AppendNull()
		default:
			out.AppendBytes(l.joined(elements))
		}
	}
}

func (l *list) joined(elements []int32) []byte {
	l.scratch = l.scratch[:0]
	for _, e := range elements {
		r := packed.NewReader(l.values.At(int(e)))
		r.Uvarint()
		l.scratch = append(append(l.scratch, l.separator...), r.Rest()...)
	}
	return l.scratch[len(l.separator):]
}

func (l *list) Size() int { return l.size() + l.values.Size() + positionSize*len(l.positions) }
