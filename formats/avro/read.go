package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/quota"
	"github.com/weirstream/weir/internal/value"
)

// maxEmptyItems bounds the items of a record's arrays that take no bytes, and so could be claimed without end.
const maxEmptyItems = 1 << 16

var (
	errShort  = errors.New("the record ends too soon, or was written with another schema")
	errNumber = errors.New("a number is malformed or too large for its type")
	errLength = errors.New("a length is negative or goes past the end of the record")
	errEmpty  = fmt.Errorf("the record's arrays claim more than the limit of %d empty items", maxEmptyItems)
)

// input runs nodes over bytes. Its methods take a position and return the next, or -1 with err set.
type input struct {
	zone       *time.Location
	err        error
	emptyItems int64
	values     quota.Values
	text       []byte
	keys       coerce.Keys
}

func (in *input) fail(err error) int {
	in.err = err
	return -1
}

func (in *input) long(b []byte, i int) (int64, int) {
	var u uint64
	if len(b)-i >= 8 {
		// A number of up to eight bytes: cut the word after its last, and close the gaps between the groups of seven bits.
		w := binary.LittleEndian.Uint64(b[i:])
		if last := ^w & highBits; last != 0 {
			u = w & (last ^ (last - 1))
			u = u&0x007f007f007f007f | u&0x7f007f007f007f00>>1
			u = u&0x00003fff00003fff | u&0x3fff00003fff0000>>2
			u = u&0x000000000fffffff | u&0x0fffffff00000000>>4
			return int64(u>>1) ^ -int64(u&1), i + bits.TrailingZeros64(last)/8 + 1
		}
	}
	for shift := uint(0); i < len(b); shift += 7 {
		c := b[i]
		i++
		u |= uint64(c&0x7f) << (shift & 63)
		if shift == 63 && c > 1 {
			return 0, in.fail(errNumber)
		} else if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), i
		}
	}
	return 0, in.fail(errShort)
}

const highBits = 0x8080808080808080

// ascii reports whether b[from:to] is plain ASCII. It reads whole words, and says no where b is too short for that.
func ascii(b []byte, from, to int) bool {
	if to < 8 {
		return false
	}
	var seen uint64
	for ; to-from > 8; from += 8 {
		seen |= binary.LittleEndian.Uint64(b[from:])
	}
	return (seen|binary.LittleEndian.Uint64(b[to-8:])>>uint(64-8*(to-from)))&highBits == 0
}

func (in *input) take(b []byte, i, size int) ([]byte, int) {
	if size > len(b)-i {
		return nil, in.fail(errShort)
	}
	return b[i : i+size], i + size
}

func (in *input) bytes(b []byte, i int) ([]byte, int) {
	size, i := in.long(b, i)
	if i < 0 {
		return nil, i
	} else if uint64(size) > uint64(len(b)-i) {
		return nil, in.fail(errLength)
	}
	return b[i : i+int(size)], i + int(size)
}

// choice reads the index of a union's branch or an enum's symbol.
func (in *input) choice(b []byte, i, count int) (int, int) {
	x, i := in.long(b, i)
	if i >= 0 && uint64(x) >= uint64(count) {
		return 0, in.fail(fmt.Errorf("the record picks option %d of a union or enum that has %d", x, count))
	}
	return int(x), i
}

// row reads a whole message, whose node has no vector of its own.
func (in *input) row(n *node, b []byte, i int) int {
	if n.op == opUnion {
		var branch int
		if branch, i = in.choice(b, i, len(n.parts)); i < 0 {
			return i
		}
		n = &n.parts[branch]
	}
	return in.record(n, b, i)
}

// record reads the usual fields in line, where they are well formed. value gives the same for them, and takes all the rest.
func (in *input) record(n *node, b []byte, i int) int {
	for p := range n.parts {
		part := &n.parts[p]
		f, at := part, i
		if f.op == opUnion && at < len(b) && b[at]&0x81 == 0 && int(b[at]>>1) < len(f.parts) {
			f, at = &f.parts[b[at]>>1], at+1
		}
		switch f.op {
		case opString:
			if at < len(b) && b[at]&0x81 == 0 {
				if end := at + 1 + int(b[at]>>1); end <= len(b) && ascii(b, at+1, end) {
					f.vector.AppendBytes(b[at+1 : end])
					i = end
					continue
				}
			}
		case opDouble:
			if at+8 <= len(b) {
				f.vector.AppendFloat64(math.Float64frombits(binary.LittleEndian.Uint64(b[at:])))
				i = at + 8
				continue
			}
		case opLong, opInt, opMillis:
			if x, end := in.long(b, at); end >= 0 && (f.op == opLong || x == int64(int32(x)) || f.op == opMillis && x>>52 == 0) {
				if f.op == opMillis {
					x *= 1000
				}
				f.vector.AppendInt64(x)
				i = end
				continue
			}
		}
		if i = in.value(f, b, at); i < 0 {
			return in.fail(coerce.Within(part.name, in.err))
		}
	}
	for _, f := range n.fills {
		if f.initial == nil {
			f.vector.AppendNull()
		} else {
			f.vector.AppendRow(f.initial, 0)
		}
	}
	return i
}

func (in *input) value(n *node, b []byte, i int) int {
	switch n.op {
	case opSkip:
		return in.skip(n.schema, b, i, 0)
	case opNull:
		n.vector.AppendNull()
		return i
	case opRefuse:
		return in.fail(n.refusal)
	case opUnion:
		branch, i := in.choice(b, i, len(n.parts))
		if i < 0 {
			return i
		}
		return in.value(&n.parts[branch], b, i)
	case opRecord:
		if i = in.record(n, b, i); i >= 0 {
			n.vector.EndRow()
		}
		return i
	case opArray, opMap:
		return in.collection(n, b, i)
	}
	if n.stage == nil {
		return in.leaf(n, n.vector, b, i)
	}
	if i = in.leaf(n, n.stage.Slot(), b, i); i >= 0 {
		if err := n.stage.Flush(n.vector); err != nil {
			return in.fail(err)
		}
	}
	return i
}

// block reads how many items of an array or map come next. None ends it.
func (in *input) block(s *schema, b []byte, i int) (count int64, next int) {
	if count, i = in.long(b, i); count < 0 {
		count = -count
		_, i = in.long(b, i)
	}
	switch {
	case i < 0:
		return 0, i
	case count >= 0 && s.kind == arrayKind && s.items.empty:
		if count > maxEmptyItems-in.emptyItems {
			return 0, in.fail(errEmpty)
		}
		in.emptyItems += count
	case uint64(count) > uint64(len(b)-i):
		return 0, in.fail(errLength)
	}
	return count, i
}

func (in *input) collection(n *node, b []byte, i int) int {
	count, i := in.block(n.schema, b, i)
	for ; count > 0; count, i = in.block(n.schema, b, i) {
		if !in.values.Add(quota.Values(count) * n.width) {
			return in.fail(quota.Err)
		}
		for range count {
			for p := range n.parts {
				if i = in.value(&n.parts[p], b, i); i < 0 {
					return i
				}
			}
		}
	}
	if n.op == opMap {
		in.keys.EndMap(n.vector)
	} else {
		n.vector.EndRow()
	}
	return i
}

// skip steps over a value that no column wants.
func (in *input) skip(s *schema, b []byte, i, depth int) int {
	if s.empty {
		return i
	} else if depth > formats.MaxDepth {
		return in.fail(errDeep)
	}
	switch s.kind {
	case intKind, longKind, enumKind:
		_, i = in.long(b, i)
	case stringKind, bytesKind:
		_, i = in.bytes(b, i)
	case unionKind:
		var branch int
		if branch, i = in.choice(b, i, len(s.branches)); i >= 0 {
			i = in.skip(s.branches[branch], b, i, depth)
		}
	case recordKind:
		for f := 0; f < len(s.fields) && i >= 0; f++ {
			i = in.skip(s.fields[f].schema, b, i, depth+1)
		}
	case arrayKind, mapKind:
		i = in.skipItems(s, b, i, depth)
	default:
		_, i = in.take(b, i, s.width())
	}
	return i
}

func (in *input) skipItems(s *schema, b []byte, i, depth int) int {
	count, i := in.block(s, b, i)
	for ; count > 0; count, i = in.block(s, b, i) {
		for range count {
			if s.kind == mapKind {
				if _, i = in.bytes(b, i); i < 0 {
					return i
				}
			}
			if i = in.skip(s.items, b, i, depth+1); i < 0 {
				return i
			}
		}
	}
	return i
}

// width returns the size of a boolean, float, double or fixed.
func (s *schema) width() int {
	switch s.kind {
	case booleanKind:
		return 1
	case floatKind:
		return 4
	case doubleKind:
		return 8
	}
	return s.size
}

var errTime = fmt.Errorf("the time is %w", value.ErrRange)
