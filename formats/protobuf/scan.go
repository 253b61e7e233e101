package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/quota"
)

var (
	errMalformed = errors.New("not a Protobuf message: it is cut short, or a tag, number or length is malformed")
	errWireType  = errors.New("its wire type does not match the schema; the message was written with another")
)

// varint returns the number at i and the position after it, or -1.
func varint(b []byte, i int) (uint64, int) {
	var u uint64
	for shift := uint(0); i < len(b) && (shift < 63 || b[i] <= 1); shift += 7 {
		c := b[i]
		i++
		if u |= uint64(c&0x7f) << (shift & 63); c < 0x80 {
			return u, i
		}
	}
	return 0, -1
}

// field is one value off the wire.
type field struct {
	number protowire.Number
	wire   protowire.Type
	bits   uint64
	data   []byte // of a length-delimited value or a group
}

// read takes the field at i. It returns the position after it.
func (f *field) read(b []byte, i, depth int) (int, error) {
	tag, i := varint(b, i)
	if i < 0 || tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber) {
		return 0, errMalformed
	}
	f.number, f.wire = protowire.Number(tag>>3), protowire.Type(tag&7)
	if f.wire == protowire.StartGroupType {
		return f.readGroup(b, i, depth)
	} else if i = f.readValue(b, i); i < 0 {
		return 0, errMalformed
	}
	return i, nil
}

func (f *field) readValue(b []byte, i int) int {
	switch {
	case f.wire == protowire.VarintType:
		f.bits, i = varint(b, i)
		return i
	case f.wire == protowire.Fixed64Type && len(b)-i >= 8:
		f.bits = binary.LittleEndian.Uint64(b[i:])
		return i + 8
	case f.wire == protowire.Fixed32Type && len(b)-i >= 4:
		f.bits = uint64(binary.LittleEndian.Uint32(b[i:]))
		return i + 4
	case f.wire == protowire.BytesType:
		if size, i := varint(b, i); i >= 0 && size <= uint64(len(b)-i) {
			f.data = b[i : i+int(size)]
			return i + int(size)
		}
	}
	return -1
}

func (f *field) readGroup(b []byte, start, depth int) (_ int, err error) {
	if depth >= formats.MaxDepth {
		return 0, errDeep
	}
	var inner field
	for i := start; ; {
		if tag, end := varint(b, i); end >= 0 && tag == protowire.EncodeTag(f.number, protowire.EndGroupType) {
			f.data = b[start:i]
			return end, nil
		}
		if i, err = inner.read(b, i, depth+1); err != nil {
			return 0, err
		}
	}
}

// scan takes in one piece of a message. The usual fields, which are well-formed scalars with a tag
// of one byte, are read in line. The general path gives the same for them, and takes all the rest.
func (r *reader) scan(m *message, b []byte) (err error) {
	for i := 0; i < len(b); {
		if tag := b[i]; int(tag>>3) < min(len(m.byNumber), 16) && i+1 < len(b) {
			if n := m.byNumber[tag>>3]; n != nil && n.shape == scalarShape && n.wire == protowire.Type(tag&7) && n.oneof == nil {
				switch size := int(b[i+1]); {
				case n.wire == protowire.BytesType && size < 0x80 && i+2+size <= len(b):
					n.data, n.set, i = b[i+2:i+2+size], true, i+2+size
					continue
				case n.wire == protowire.Fixed64Type && i+9 <= len(b):
					n.bits, n.set, i = binary.LittleEndian.Uint64(b[i+1:]), true, i+9
					continue
				case n.wire == protowire.VarintType:
					if n.bits, i = varint(b, i+1); i < 0 {
						return errMalformed
					}
					n.set = true
					continue
				}
			}
		}
		var f field
		if i, err = f.read(b, i, 0); err != nil {
			return err
		}
		if n := m.find(f.number); n != nil {
			if err := r.take(n, &f); err != nil {
				return coerce.Within(n.name, err)
			}
		}
	}
	return nil
}

func (r *reader) take(n *node, f *field) error {
	if f.wire != n.wire {
		if n.shape == listShape && f.wire == protowire.BytesType && n.wire != protowire.StartGroupType {
			return r.unpack(n, f.data)
		}
		return errWireType
	}
	if n.oneof != nil {
		if last := *n.oneof; last != nil && last != n && last.set {
			last.forget()
			if last.shape == messageShape {
				last.vector.Truncate(last.vector.Len())
			}
		}
		*n.oneof = n
	}
	switch n.shape {
	case scalarShape:
		n.bits, n.data = f.bits, f.data
	case listShape:
		if !r.values.Add(n.width) {
			return quota.Err
		} else if err := r.take(n.element, f); err != nil {
			return err
		} else if n.vector.Type().Kind() == column.Map {
			n.element.set = false
			return r.finish(&n.element.message)
		}
		return r.finishNode(n.element)
	case messageShape, knownShape:
		if n.known == jsonValue && n.shape == knownShape {
			// Two encodings of a message, one after the other, are its merged encoding.
			if !n.set {
				n.data = n.data[:0]
			}
			n.data = append(n.data, f.data...)
		} else if err := r.scan(&n.message, f.data); err != nil {
			return err
		}
	}
	n.set = true
	return nil
}

func (r *reader) unpack(list *node, b []byte) error {
	element := list.element
	f := field{wire: element.wire}
	for i := 0; i < len(b); {
		if i = f.readValue(b, i); i < 0 {
			return errMalformed
		} else if !r.values.Add(list.width) {
			return quota.Err
		}
		element.bits, element.set = f.bits, true
		if err := r.finishNode(element); err != nil {
			return err
		}
	}
	return nil
}

// forget drops what has been scanned and not finished, apart from rows in vectors.
func (n *node) forget() {
	n.set = false
	n.message.forget()
	if n.element != nil {
		n.element.forget()
	}
}

func (m *message) forget() {
	for _, n := range m.fields {
		n.forget()
	}
}

// checkDepth refuses a Struct, Value or ListValue that nests too deep, before a library recurses
// into it. Its types alternate: role is 'v' for a Value, 's' a Struct, 'e' its entry and 'l' a list.
func checkDepth(b []byte, role byte, depth int) (err error) {
	if depth > formats.MaxDepth {
		return errDeep
	}
	for i := 0; i < len(b) && err == nil; {
		var f field
		switch i, err = f.read(b, i, 0); {
		case err != nil || f.wire != protowire.BytesType:
		case role == 'v' && f.number == 5:
			err = checkDepth(f.data, 's', depth+1)
		case role == 'v' && f.number == 6:
			err = checkDepth(f.data, 'l', depth+1)
		case role == 's' && f.number == 1:
			err = checkDepth(f.data, 'e', depth)
		case role == 'e' && f.number == 2, role == 'l' && f.number == 1:
			err = checkDepth(f.data, 'v', depth)
		}
	}
	return err
}

var errTooLarge = fmt.Errorf("the record is larger than the limit of %d MiB", formats.MaxRecordBytes>>20)
