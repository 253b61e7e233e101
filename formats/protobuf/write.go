package protobuf

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/validtext"
)

// writer encodes a column, or a part of one, as one field.
type writer struct {
	name   string
	index  int // of its vector among those of the message around it
	number protowire.Number
	kind   protoreflect.Kind
	wire   protowire.Type
	// implicit tells that the field has no presence, so that a zero is left out.
	implicit, required, list, packed bool
	rivals                           []int // the vectors of the earlier members of its oneof
	fields                           []*writer
	known                            known
	descriptor                       protoreflect.MessageDescriptor
	symbols                          map[string]int32
	stage                            *coerce.Stage
}

// compileFields returns a writer for each column, in the order of the field numbers.
func compileFields(m protoreflect.MessageDescriptor, columns column.Schema, rules coerce.Rules) ([]*writer, error) {
	var fields []*writer
	taken, oneofs := map[protowire.Number]bool{}, map[protoreflect.OneofDescriptor][]int{}
	for i, c := range columns {
		f := fieldNamed(m, c.Name)
		if f == nil || taken[f.Number()] {
			return nil, fmt.Errorf("column %s has no field of its own in %s; drop it from the query, or add it to the schema", c.Name, m.FullName())
		}
		w, err := compileField(f, c.Type, rules)
		if err != nil {
			return nil, coerce.Within(c.Name, err)
		}
		if oneof := f.ContainingOneof(); oneof != nil {
			w.rivals, oneofs[oneof] = oneofs[oneof], append(slices.Clip(oneofs[oneof]), i)
		}
		w.name, w.index, taken[f.Number()], fields = c.Name, i, true, append(fields, w)
	}
	for i := range m.RequiredNumbers().Len() {
		if number := m.RequiredNumbers().Get(i); !taken[number] {
			return nil, fmt.Errorf("%s is required, and there is no such column; add it to the query", m.Fields().ByNumber(number).FullName())
		}
	}
	slices.SortFunc(fields, func(a, b *writer) int { return cmp.Compare(a.number, b.number) })
	return fields, nil
}

func compileField(f protoreflect.FieldDescriptor, t column.Type, rules coerce.Rules) (w *writer, err error) {
	switch {
	case f.IsMap() && t.Kind() == column.Map:
		t = column.StructOf(t.Fields()...)
	case f.IsList() && t.Kind() == column.Array:
		t = t.Fields()[0].Type
	case f.IsMap() || f.IsList():
		return nil, fmt.Errorf("%s cannot be written as this map or repeated field", t)
	}
	kind, own := kindFor(f, t)
	w = &writer{
		number: f.Number(), kind: kind, wire: wireType(kind), descriptor: f.Message(), list: f.IsList() || f.IsMap(), packed: f.IsPacked(),
		implicit: !f.HasPresence() && !f.IsList() && !f.ContainingMessage().IsMapEntry(),
		required: f.Cardinality() == protoreflect.Required || f.ContainingMessage().IsMapEntry(),
	}
	if f.Enum() != nil {
		w.symbols = map[string]int32{}
		for i := range f.Enum().Values().Len() {
			symbol := f.Enum().Values().Get(i)
			w.symbols[string(symbol.Name())] = int32(symbol.Number())
		}
	}
	if w.descriptor != nil && t.Kind() == column.Struct {
		w.fields, err = compileFields(w.descriptor, t.Fields(), rules)
		return w, err
	} else if w.descriptor != nil {
		if w.known = knownOf(w.descriptor); w.known == ordinary {
			return nil, fmt.Errorf("%s cannot be written as message %s", t, w.descriptor.FullName())
		} else if w.known == wrapper {
			w.fields = make([]*writer, 1)
			w.fields[0], err = compileField(w.descriptor.Fields().ByNumber(1), t, rules)
			return w, err
		}
	}
	w.stage, err = rules.Writing(t, own)
	return w, err
}

var (
	errNull  = errors.New("it is NULL, which a required field, a list and a map cannot hold")
	errOneof = errors.New("more than one member of its oneof is set")
)

func isNull(v *column.Vector, row int) bool { return v.IsNull(row) || v.Type().Kind() == column.Null }

func appendFields(dst []byte, fields []*writer, vector func(int) *column.Vector, row int) (_ []byte, err error) {
	for _, w := range fields {
		v := vector(w.index)
		if isNull(v, row) && !w.required {
			continue
		}
		for _, rival := range w.rivals {
			if !isNull(vector(rival), row) {
				return dst, coerce.Within(w.name, errOneof)
			}
		}
		if w.list {
			dst, err = w.appendList(dst, v, row)
		} else {
			dst, err = w.appendTagged(dst, v, row)
		}
		if err != nil {
			return dst, coerce.Within(w.name, err)
		}
	}
	return dst, nil
}

func (w *writer) appendList(dst []byte, v *column.Vector, row int) (_ []byte, err error) {
	from, to := v.Span(row)
	if w.packed && to > from {
		dst = append(protowire.AppendTag(dst, w.number, protowire.BytesType), 0)
	}
	start := len(dst)
	for i := from; i < to && err == nil; i++ {
		switch {
		case w.packed:
			dst, err = w.appendValue(dst, v.Child(0), i)
		case v.Type().Kind() == column.Map:
			dst = append(protowire.AppendTag(dst, w.number, protowire.BytesType), 0)
			entry := len(dst)
			dst, err = appendFields(dst, w.fields, v.Child, i)
			dst = putLength(dst, entry)
		default:
			dst, err = w.appendTagged(dst, v.Child(0), i)
		}
	}
	if w.packed && to > from {
		dst = putLength(dst, start)
	}
	return dst, err
}

// putLength writes the length of dst[start:] in the byte left before it, and makes room if it needs more.
func putLength(dst []byte, start int) []byte {
	var length [binary.MaxVarintLen64]byte
	size := binary.PutUvarint(length[:], uint64(len(dst)-start))
	if size > 1 {
		dst = append(dst, length[1:size]...)
		copy(dst[start+size-1:], dst[start:])
	}
	copy(dst[start-1:], length[:size])
	return dst
}

func (w *writer) appendTagged(dst []byte, v *column.Vector, row int) ([]byte, error) {
	tagged := protowire.AppendTag(dst, w.number, w.wire)
	out, err := w.appendValue(tagged, v, row)
	// Whatever its kind, a zero is written as zero bytes alone.
	if w.implicit && !slices.ContainsFunc(out[len(tagged):], func(c byte) bool { return c != 0 }) {
		return out[:len(dst)], err
	}
	return out, err
}

func (w *writer) appendValue(dst []byte, v *column.Vector, row int) (_ []byte, err error) {
	if isNull(v, row) {
		return dst, errNull
	} else if w.stage != nil {
		if v, err = w.stage.Take(v, row); err != nil {
			return dst, err
		}
		row = 0
	}
	switch w.kind {
	case protoreflect.GroupKind:
		dst, err = w.appendMessage(dst, v, row)
		return protowire.AppendTag(dst, w.number, protowire.EndGroupType), err
	case protoreflect.MessageKind:
		start := len(dst) + 1
		dst, err = w.appendMessage(append(dst, 0), v, row)
		return putLength(dst, start), err
	case protoreflect.StringKind, protoreflect.BytesKind:
		if w.kind == protoreflect.StringKind && !utf8.Valid(v.Bytes(row)) {
			return dst, validtext.Err
		}
		return protowire.AppendBytes(dst, v.Bytes(row)), nil
	}
	bits, err := w.bits(v, row)
	switch w.wire {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(bits)), err
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits), err
	}
	return protowire.AppendVarint(dst, bits), err
}
