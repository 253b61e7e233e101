package avro

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/quota"
	"github.com/weirstream/weir/internal/value"
)

// op is what a node does with the next value of the input.
type op uint8

const (
	opSkip op = iota
	opNull
	opRefuse // a branch of a union that the column cannot hold
	opLeaf   // any leaf; the next five are the usual ones, which need no conversion
	opLong
	opInt
	opDouble
	opString
	opMillis
	opUnion
	opRecord
	opArray
	opMap
)

// node reads one value of the writer's schema into a column, or a part of one.
type node struct {
	op      op
	vector  *column.Vector
	schema  *schema
	parts   []node // a record's fields, a union's branches, an array's item, or a map's key and value
	fills   []fill // a record's columns that the writer lacks
	index   int    // of its vector among those of the record around it
	name    string // of its field, for errors
	symbols []string
	stage   *coerce.Stage
	refusal error
	width   quota.Values // of an array's item or a map's entry
}

// fill gives a column its default, or NULL.
type fill struct {
	index   int
	vector  *column.Vector
	initial *column.Vector // one row, or nil for NULL
}

// resolver matches a writer's schema to columns. The reader's schema, which may be nil at any
// level, adds what columns cannot say: aliases, defaults and the order of a union's options.
type resolver struct {
	rules coerce.Rules
	count int
}

// row returns the node for a whole message. It is a record, or a union of records.
func (r *resolver) row(writer, reader *schema, columns column.Schema, used []bool, lone string) (node, error) {
	if !writer.isRow() {
		if len(columns) == 1 {
			lone = columns[0].Name
		} else if columns.Index(lone) < 0 {
			return node{}, fmt.Errorf("the message is one value of type %s, not a record; give the schema one column, or one named %s", writer, lone)
		}
		return r.record(wrap(lone, writer), wrap(lone, reader), columns, used, 0)
	}
	if reader != nil {
		reader = reader.sole()
	}
	if writer.kind == recordKind {
		return r.record(writer, reader, columns, used, 0)
	}
	n := node{op: opUnion, schema: writer}
	for _, branch := range writer.branches {
		part, err := r.record(branch, nil, columns, used, 0)
		if branch.kind == recordKind {
			part, err = r.record(branch, reader, columns, used, 0)
		}
		if err != nil {
			return n, err
		}
		n.parts = append(n.parts, part)
	}
	return n, nil
}

// wrap returns a record of one field, which has the same bytes as that field.
func wrap(name string, s *schema) *schema {
	if s == nil {
		return nil
	}
	return &schema{kind: recordKind, fields: []field{{name: name, schema: s}}}
}

func (r *resolver) value(writer, reader *schema, t column.Type, depth int) (node, error) {
	n := node{schema: writer}
	switch r.count++; {
	case r.count > 4*coerce.MaxFields:
		return n, errWide
	case depth > formats.MaxDepth:
		return n, errDeep
	case writer.kind == nullKind:
		n.op = opNull
		return n, nil
	case writer.kind == unionKind:
		return r.union(writer, reader, t, depth)
	case reader != nil && len(reader.options()) > 1 && hasMembers(t):
		return r.member(writer, reader, t, depth)
	case reader != nil:
		reader = reader.sole()
	}
	var items *schema
	if reader != nil {
		items = reader.items
	}
	switch parts := t.Fields(); {
	case writer.leaf():
		return r.leaf(writer, reader, t)
	case writer.kind == recordKind && t.Kind() == column.Struct:
		return r.record(writer, reader, parts, nil, depth+1)
	case writer.kind == arrayKind && t.Kind() == column.Array:
		item, err := r.value(writer.items, items, parts[0].Type, depth+1)
		n.op, n.parts, n.width = opArray, []node{item}, quota.Width(t)
		return n, err
	case writer.kind == mapKind && t.Kind() == column.Map:
		key, keyErr := r.leaf(&schema{kind: stringKind}, nil, parts[0].Type)
		item, err := r.value(writer.items, items, parts[1].Type, depth+1)
		n.op, n.parts, n.width = opMap, []node{key, item}, quota.Width(t)
		return n, errors.Join(keyErr, err)
	}
	return n, fmt.Errorf("an Avro %s cannot be read as %s", kindNames[writer.kind], t)
}

// union leaves a branch that does not fit to fail the messages that use it.
func (r *resolver) union(writer, reader *schema, t column.Type, depth int) (node, error) {
	if reader == nil && len(writer.options()) > 1 {
		reader = writer
	}
	n := node{op: opUnion, schema: writer}
	for _, branch := range writer.branches {
		part, err := r.value(branch, reader, t, depth)
		if errors.Is(err, errWide) {
			return n, err
		} else if err != nil {
			part = node{op: opRefuse, refusal: err}
		}
		n.parts = append(n.parts, part)
	}
	return n, nil
}

// member reads a value into the field that stands for its option of the reader's union.
func (r *resolver) member(writer, reader *schema, t column.Type, depth int) (node, error) {
	options := reader.options()
	for _, matches := range []func(*schema) bool{
		func(o *schema) bool { return o.kind == writer.kind && o.name == writer.name },
		func(o *schema) bool { return o.kind == writer.kind && shortName(o.name) == shortName(writer.name) },
		func(o *schema) bool { return promotes(writer.kind, o.kind) },
	} {
		if i := slices.IndexFunc(options, matches); i >= 0 {
			return r.record(wrap(memberName(i), writer), wrap(memberName(i), options[i]), t.Fields(), nil, depth+1)
		}
	}
	return node{}, fmt.Errorf("type %s is no option of the union that the columns were made from; restart to take up a newer schema", writer)
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func promotes(from, to kind) bool {
	return from >= intKind && from < to && to <= doubleKind || from == stringKind && to == bytesKind || from == bytesKind && to == stringKind
}

func (r *resolver) leaf(writer, reader *schema, t column.Type) (node, error) {
	if reader != nil && writer.meaning == plain && reader.meaning != plain && reader.leaf() && writer.size == reader.size &&
		(writer.kind == reader.kind || writer.kind == intKind && reader.kind == longKind) {
		// The writer's bytes have no meaning of their own, so they take the reader's.
		writer = &schema{kind: writer.kind, size: writer.size, logical: reader.logical}
	}
	writer = writer.asNumber(t.Kind())
	n := node{op: opLeaf, schema: writer, symbols: writer.symbols}
	if writer.kind == enumKind && reader != nil && reader.fallback != "" {
		n.symbols = slices.Clone(n.symbols)
		for i, symbol := range n.symbols {
			if !slices.Contains(reader.symbols, symbol) {
				n.symbols[i] = reader.fallback
			}
		}
	}
	var err error
	if writer.kind == stringKind && t.Kind() == column.Binary {
		n.schema = &schema{kind: bytesKind}
	} else if n.stage, err = r.rules.Reading(writer.leafType(), t); n.stage == nil {
		n.op = directOp(writer)
	}
	return n, err
}

func directOp(s *schema) op {
	switch {
	case s.meaning == instant && s.unit == value.Millis:
		return opMillis
	case s.kind == longKind && (s.meaning == plain || s.meaning == instant && s.unit == value.Micros):
		return opLong
	case s.kind == intKind && (s.meaning == plain || s.meaning == date):
		return opInt
	case s.kind == doubleKind:
		return opDouble
	case s.kind == stringKind:
		return opString
	}
	return opLeaf
}

func (r *resolver) record(writer, reader *schema, columns column.Schema, used []bool, depth int) (node, error) {
	n := node{op: opRecord, schema: writer, parts: make([]node, len(writer.fields))}
	position := make(map[*field]int, len(writer.fields))
	for i := range writer.fields {
		f := &writer.fields[i]
		n.parts[i], position[f] = node{op: opSkip, schema: f.schema, name: f.name}, i
	}
	r.count += len(writer.fields)
	for i, c := range columns {
		if used != nil && !used[i] {
			continue
		}
		wanted := reader.field(c.Name)
		written := writtenField(writer, wanted, c.Name)
		// A field goes to one column: that of its exact name, if there is one.
		if written == nil || n.parts[position[written]].op != opSkip || written.name != c.Name && slices.ContainsFunc(columns, named(written.name)) {
			initial, err := r.initial(wanted, c.Type, depth)
			if err != nil {
				return n, coerce.Within(c.Name, err)
			}
			n.fills = append(n.fills, fill{index: i, initial: initial})
			continue
		}
		var hint *schema
		if wanted != nil {
			hint = wanted.schema
		}
		part, err := r.value(written.schema, hint, c.Type, depth)
		if err != nil {
			return n, coerce.Within(c.Name, err)
		}
		part.index, part.name = i, written.name
		n.parts[position[written]] = part
	}
	return n, nil
}

func named(name string) func(column.Field) bool {
	return func(f column.Field) bool { return f.Name == name }
}

// writtenField finds a column in the writer's record: by name, by the reader's aliases, or by the
// writer's own, which serve when a field is renamed under a running pipeline.
func writtenField(writer *schema, wanted *field, name string) *field {
	found := writer.field(name)
	for i := 0; found == nil && wanted != nil && i < len(wanted.aliases); i++ {
		found = writer.field(wanted.aliases[i])
	}
	for i := 0; found == nil && i < len(writer.fields); i++ {
		if slices.Contains(writer.fields[i].aliases, name) {
			found = &writer.fields[i]
		}
	}
	return found
}

// initial returns a field's default as one row, or nil for NULL.
func (r *resolver) initial(f *field, t column.Type, depth int) (*column.Vector, error) {
	if f == nil || f.initial == nil {
		return nil, nil
	}
	encoded, err := f.encodedDefault()
	if err != nil {
		return nil, err
	}
	n, err := r.value(f.schema, nil, t, depth)
	if err != nil {
		return nil, err
	}
	v, in := column.NewVector(t), input{zone: r.rules.Zone}
	n.bind(v)
	in.value(&n, encoded, 0)
	return v, in.err
}

// bind points a node and its parts at the vectors to fill.
func (n *node) bind(v *column.Vector) {
	n.vector = v
	if n.op == opRecord {
		n.bindFields(v.Child)
		return
	}
	for i := range n.parts {
		if n.op == opUnion {
			n.parts[i].bind(v)
		} else {
			n.parts[i].bind(v.Child(i))
		}
	}
}

// bindFields binds a record, or each record of a union, whose fields are columns.
func (n *node) bindFields(vector func(int) *column.Vector) {
	for i := range n.parts {
		switch part := &n.parts[i]; {
		case n.op == opUnion:
			part.bindFields(vector)
		case part.op != opSkip:
			part.bind(vector(part.index))
		}
	}
	for i := range n.fills {
		n.fills[i].vector = vector(n.fills[i].index)
	}
}

// misfit returns the error of the first field in which no value but null would fit its column.
func (n *node) misfit() error {
	var first error
	for i := range n.parts {
		part := &n.parts[i]
		err := coerce.Within(part.name, part.misfit())
		if err == nil && n.op == opUnion && part.op != opNull {
			return nil
		} else if first == nil {
			first = err
		}
	}
	if first == nil {
		return n.refusal
	}
	return first
}
