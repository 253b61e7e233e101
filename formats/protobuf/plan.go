package protobuf

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/quota"
)

// A message is read in two steps. Scanning its bytes leaves the last value of each scalar in its
// node, and appends the elements of lists. Finishing it then gives each column its one row. So
// fields may come in any order, twice or in pieces, as the wire format allows.

// shape is what a node gathers while its message is scanned.
type shape uint8

const (
	scalarShape  shape = iota
	messageShape       // a STRUCT, or one entry of a MAP
	knownShape         // a message that becomes one value
	listShape
	ignoredShape // a member of a oneof that no column wants; it still unsets the others
)

// node reads one field into a column, or a part of one.
type node struct {
	shape shape
	kind  protoreflect.Kind
	wire  protowire.Type
	// set tells that the field has been seen in the message being scanned. Finishing clears it.
	set bool
	// plain tells that the value needs no conversion and no check beyond its kind's.
	plain bool
	bits  uint64
	data  []byte

	vector       *column.Vector
	index        int // of its vector among those of the message around it
	name         string
	nullable     bool // absent means NULL, and not the default
	required     bool
	defaultBits  uint64
	defaultBytes []byte
	oneof        **node // the member of its oneof that was seen last; nil outside one
	symbols      map[int32]string
	stage        *coerce.Stage
	known        known
	descriptor   protoreflect.MessageDescriptor
	element      *node        // of a list or map
	width        quota.Values // of that element
	message
}

// message is the fields of one message that matter.
type message struct {
	fields   []*node // those with a column
	byNumber []*node // for low numbers
	rare     map[protowire.Number]*node
	missing  []missing
}

// missing is a column that the message has no field for.
type missing struct {
	index  int
	vector *column.Vector
}

func (m *message) add(number protowire.Number, n *node) {
	if number >= 512 {
		if m.rare == nil {
			m.rare = map[protowire.Number]*node{}
		}
		m.rare[number] = n
		return
	}
	m.byNumber = append(m.byNumber, make([]*node, max(0, int(number)+1-len(m.byNumber)))...)
	m.byNumber[number] = n
}

func (m *message) find(number protowire.Number) *node {
	if int(number) < len(m.byNumber) {
		return m.byNumber[number]
	}
	return m.rare[number]
}

// planner matches a writer's message to columns. The reader's, which may be nil at any level,
// gives each column its field number, so that a renamed field is still found.
type planner struct{ rules coerce.Rules }

func (p planner) message(writer, reader protoreflect.MessageDescriptor, columns column.Schema, used []bool, depth int) (m message, err error) {
	if depth > formats.MaxDepth {
		return m, errDeep
	} else if reader != nil && reader.Name() != writer.Name() && !writer.IsMapEntry() {
		reader = nil
	}
	for i, c := range columns {
		if used != nil && !used[i] {
			continue
		}
		written, wanted := match(writer, reader, c.Name)
		if written == nil || m.find(written.Number()) != nil || string(written.Name()) != c.Name && owned(columns, written, reader) {
			m.missing = append(m.missing, missing{index: i})
			continue
		}
		n, err := p.field(written, wanted, c.Type, depth)
		if err != nil {
			return m, coerce.Within(c.Name, err)
		}
		n.index, n.name, m.fields = i, c.Name, append(m.fields, n)
		m.add(written.Number(), n)
	}
	m.linkOneofs(writer)
	return m, nil
}

// match returns the field to read for a column, and the reader's own. A field that the writer lacks
// is read as the reader declares it, which gives its default.
func match(writer, reader protoreflect.MessageDescriptor, name string) (written, wanted protoreflect.FieldDescriptor) {
	if wanted = fieldNamed(reader, name); wanted == nil {
		return fieldNamed(writer, name), nil
	}
	if written = writer.Fields().ByNumber(wanted.Number()); written == nil {
		if written = fieldNamed(writer, name); written == nil {
			written = wanted
		}
	}
	return written, wanted
}

// owned reports whether a field belongs to the column of its exact name.
func owned(columns column.Schema, f protoreflect.FieldDescriptor, reader protoreflect.MessageDescriptor) bool {
	i, wanted := columns.Index(string(f.Name())), fieldNamed(reader, string(f.Name()))
	return i >= 0 && columns[i].Name == string(f.Name()) && (wanted == nil || wanted.Number() == f.Number())
}

func (m *message) linkOneofs(writer protoreflect.MessageDescriptor) {
	for i := range writer.Oneofs().Len() {
		members, last := writer.Oneofs().Get(i).Fields(), new(*node)
		for j := 0; j < members.Len() && members.Len() > 1; j++ {
			f := members.Get(j)
			if m.find(f.Number()) == nil {
				m.add(f.Number(), &node{shape: ignoredShape, wire: wireType(f.Kind()), name: string(f.Name())})
			}
			m.find(f.Number()).oneof = last
		}
	}
}

func (p planner) field(f, wanted protoreflect.FieldDescriptor, t column.Type, depth int) (n *node, err error) {
	switch {
	case f.IsMap() && t.Kind() == column.Map:
		n = &node{shape: listShape, wire: protowire.BytesType, width: quota.Width(t)}
		n.element, err = p.value(f, wanted, column.StructOf(t.Fields()...), depth)
		for i := 0; err == nil && i < len(n.element.fields); i++ {
			n.element.fields[i].nullable = false
		}
	case f.IsList() && t.Kind() == column.Array:
		n = &node{shape: listShape, wire: wireType(f.Kind()), width: quota.Width(t)}
		n.element, err = p.value(f, wanted, t.Fields()[0].Type, depth+1)
	case f.IsMap():
		err = fmt.Errorf("a map cannot be read as %s", t)
	case f.IsList():
		err = fmt.Errorf("a repeated field cannot be read as %s", t)
	default:
		if n, err = p.value(f, wanted, t, depth); err == nil {
			n.nullable, n.required = f.HasPresence() && !f.HasDefault(), f.Cardinality() == protoreflect.Required
			n.nullable = n.nullable || f.ContainingOneof() != nil
		}
	}
	return n, err
}

// value returns the node for one value of a field.
func (p planner) value(f, wanted protoreflect.FieldDescriptor, t column.Type, depth int) (n *node, err error) {
	kind, own := kindFor(f, t)
	n = &node{kind: kind, wire: wireType(kind), descriptor: f.Message()}
	if n.descriptor == nil {
		n.describeScalar(f)
		n.stage, err = p.rules.Reading(own, t)
		n.plain = n.stage == nil
		return n, err
	}
	if n.known = knownOf(n.descriptor); t.Kind() == column.Struct {
		var reader protoreflect.MessageDescriptor
		if wanted != nil {
			reader = wanted.Message()
		}
		n.shape = messageShape
		n.message, err = p.message(n.descriptor, reader, t.Fields(), nil, depth+1)
		return n, err
	} else if n.known == ordinary {
		return nil, fmt.Errorf("message %s cannot be read as %s", n.descriptor.FullName(), t)
	}
	n.shape = knownShape
	for i := range len(knownTypes[n.descriptor.FullName()].kinds) {
		if part := n.descriptor.Fields().ByNumber(protowire.Number(i + 1)); part != nil {
			n.fields = append(n.fields, &node{kind: part.Kind(), wire: wireType(part.Kind()), name: string(part.Name())})
			n.add(part.Number(), n.fields[i])
		}
	}
	n.stage, err = p.rules.Reading(own, t)
	return n, err
}

// describeScalar notes an enum's names, and the default as the wire would carry it.
func (n *node) describeScalar(f protoreflect.FieldDescriptor) {
	if f.Enum() != nil {
		values := f.Enum().Values()
		n.symbols = map[int32]string{}
		for i := values.Len() - 1; i >= 0; i-- {
			n.symbols[int32(values.Get(i).Number())] = string(values.Get(i).Name())
		}
	}
	if f.IsList() {
		return
	}
	switch v := f.Default().Interface().(type) {
	case bool:
		n.defaultBits = protowire.EncodeBool(v)
	case int32, int64:
		if n.defaultBits = uint64(f.Default().Int()); n.kind == protoreflect.Sint32Kind || n.kind == protoreflect.Sint64Kind {
			n.defaultBits = protowire.EncodeZigZag(f.Default().Int())
		}
	case uint32, uint64:
		n.defaultBits = f.Default().Uint()
	case protoreflect.EnumNumber:
		n.defaultBits = uint64(v)
	case float32:
		n.defaultBits = uint64(math.Float32bits(v))
	case float64:
		n.defaultBits = math.Float64bits(v)
	case string:
		n.defaultBytes = []byte(v)
	case []byte:
		n.defaultBytes = v
	}
}

// bind points the nodes at the vectors to fill.
func (m *message) bind(vector func(int) *column.Vector) {
	for _, n := range m.fields {
		n.bind(vector(n.index))
	}
	for i := range m.missing {
		m.missing[i].vector = vector(m.missing[i].index)
	}
}

func (n *node) bind(v *column.Vector) {
	switch n.vector = v; {
	case n.shape == messageShape:
		n.message.bind(v.Child)
	case n.shape == listShape && v.Type().Kind() == column.Map:
		n.element.bind(v)
	case n.shape == listShape:
		n.element.bind(v.Child(0))
	}
}
