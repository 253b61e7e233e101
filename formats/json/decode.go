package json

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/quota"
	"github.com/weirstream/weir/internal/value"
)

// node reads the values of one column, or of one part of a nested column.
type node struct {
	kind     column.Kind
	exact    bool // the value in this row came under the field's own spelling
	vector   *column.Vector
	logical  *logical // how Debezium encoded the value, or nil
	misfit   *misfit  // why the value in this row does not fit; a repeat of its name may yet replace it
	children []*node  // a struct's used fields, an array's element, or a map's key and value
	index    int      // among its parent's fields
	depth    int      // the arrays and objects around it
	field    column.Field
	names    names        // of a struct
	width    quota.Values // of an array's element or a map's entry
	// cells has a block's values for each used field of a struct, by the field's slot, which counts from 1.
	cells [][blockRows]cell
	slot  int
}

// compile returns the node for a field. used flags a struct's fields, and nil means all.
func compile(field column.Field, used []bool, depth int, encoded *logical) (*node, error) {
	n := &node{kind: field.Type.Kind(), field: field, depth: depth, width: quota.Width(field.Type)}
	parts := field.Type.Fields()
	switch {
	case n.kind == column.DayTime || n.kind == column.YearMonth:
		return nil, fmt.Errorf("field %s: JSON has no form for an %s; read it as STRING", field.Name, field.Type)
	case n.kind == column.Map && parts[0].Type.Kind().Nested():
		return nil, fmt.Errorf("field %s: the names of a JSON object cannot be read as %s; make the map's keys STRING", field.Name, parts[0].Type)
	case n.kind.Nested() && depth >= formats.MaxDepth:
		return nil, fmt.Errorf("field %s: the schema nests more than %d deep", field.Name, formats.MaxDepth)
	}
	if encoded.appliesTo(n.kind) {
		n.logical = encoded
	}
	byIndex := make([]*node, len(parts))
	for i, part := range parts {
		if used != nil && !used[i] {
			continue
		}
		child, err := compile(part, nil, depth+1, encoded.part(n.kind, part.Name))
		if err != nil {
			return nil, err
		}
		child.index, byIndex[i], n.children = i, child, append(n.children, child)
		child.slot = len(n.children)
	}
	if n.kind == column.Struct {
		n.names.init(parts, byIndex)
	}
	return n, nil
}

// bindRow points the nodes of a row at the vectors to fill.
func (n *node) bindRow(out *column.Batch) {
	for _, c := range n.children {
		c.bind(out.Columns[c.index])
	}
}

func (n *node) bind(v *column.Vector) {
	n.vector = v
	for _, c := range n.children {
		c.bind(v.Child(c.index))
	}
}

// decoder holds what the nodes share. Nothing that one record leaves in it changes what the next gives.
type decoder struct {
	unit     value.Unit
	zone     *time.Location
	block    *block // nil if every record goes through the loop in object
	row      *node
	envelope *envelope // nil for bare rows
	// misfit is set when a scan fails on a value that is JSON but does not fit its column.
	misfit *misfit
	// values counts those of the record, or of the block, whose records are read singly if it has too many.
	values quota.Values
	// Scratch space: the padded record, an unescaped string, converted bytes, a map's keys.
	padded, unescaped, converted []byte
	hashes                       []uint64
}

func (f *format) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	d := &decoder{unit: f.TimestampUnit, zone: f.zone}
	var err error
	if f.debezium() {
		d.envelope, err = newEnvelope(schema, used)
	} else {
		d.row, err = compile(column.Field{Type: column.StructOf(schema...)}, used, 0, nil)
		if hasVectors {
			d.block = new(block)
		}
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// keptScratch is the most scratch space that outlives a call; one huge record must not hold memory for good.
const keptScratch = 1 << 20

func (d *decoder) Decode(_ context.Context, records []formats.Record, out *column.Batch) ([]formats.Failure, error) {
	if d.row != nil {
		d.row.bindRow(out)
	}
	var failures []formats.Failure
	for i := 0; i < len(records); i++ {
		if d.block != nil {
			if count := d.decodeBlock(records[i:], out); count > 0 {
				i += count - 1
				continue
			}
		}
		if records[i].Value == nil {
			out.AppendNull()
		} else if err := d.decode(records[i].Value, out); err != nil {
			out.Truncate(out.Rows)
			out.AppendNull()
			failures = append(failures, formats.Failure{Row: i, Err: err})
		} else {
			out.Rows++
		}
	}
	if len(d.padded) > keptScratch {
		d.padded, d.unescaped, d.converted, d.hashes = nil, nil, nil, nil
	}
	return failures, nil
}

var errTooLarge = fmt.Errorf("the record is larger than the limit of %d MiB", formats.MaxRecordBytes>>20)

// load copies a record to where it can be scanned, which costs less than checking bounds would.
func (d *decoder) load(record []byte) text {
	if need := len(record) + padding; need > len(d.padded) {
		d.padded = make([]byte, need+min(need, keptScratch/2))
	}
	return terminate(d.padded, copy(d.padded, record))
}

func (d *decoder) decode(record []byte, out *column.Batch) error {
	if len(record) > formats.MaxRecordBytes {
		return errTooLarge
	}
	t, start := d.load(record), 0
	if t.at(0) != '{' {
		start = t.space(len(record) - len(bytes.TrimPrefix(record, []byte("\ufeff"))))
		if t.at(start) != '{' {
			return d.explain(t, start, len(record))
		}
	}
	d.misfit, d.values = nil, 0
	if d.envelope != nil {
		return d.envelope.decode(d, t, start, len(record), out)
	}
	if end := d.object(d.row, t, start, out.Rows); end < 0 || t.space(end) != len(record) {
		return d.explain(t, start, len(record))
	}
	return nil
}

// progress is how far an object has got with its row.
type progress struct {
	object      *node
	row, filled int
	misfits     bool
}

// object reads the object at i into the given row of the node's fields.
// Its loop is where decoding spends its time, so the commonest steps are spelled out in it.
func (d *decoder) object(n *node, t text, i, row int) int {
	at := progress{object: n, row: row}
	if i = t.space(i + 1); t.at(i) == '}' {
		return d.complete(&at, i+1)
	}
	for last := &n.names.first; ; i = t.space(i + 1) {
		member := last.next
		if member.matches(t, i) {
			i += member.size
		} else if member = n.names.recent[glance(t, i)]; member.matches(t, i) {
			i, last.next = i+member.size, member
		} else if member, i = n.names.find(d, t, i, last); i < 0 {
			return i
		}
		last, i = member, t.space(i)

		start := i
		switch f, c := member.field, t.at(i); {
		case f != nil && (f.open(member, &at) || f.reopen(member, row)):
			if i = d.value(f, t, i); i < 0 && d.misfit != nil {
				i = d.postpone(f, t, start, &at)
			}
		case c == '"':
			if i = t.plain(i+1) + 1; t.at(i-1) != '"' {
				i = t.str(start)
			}
		case isDigit(c):
			if i = t.digits(i); t.at(i) == '.' && isDigit(t.at(i+1)) {
				i = t.digits(i + 2)
			}
			if t.at(i)|0x20 == 'e' || t.word(start)&0xf0ff == '0'|'0'<<8 { // an exponent, or a zero before a digit
				i = t.number(start)
			}
		default:
			i = t.skip(i, n.depth+1)
		}
		if i < 0 {
			return i
		}
		if t.at(i) != ',' {
			if i = t.space(i); t.at(i) != ',' {
				break
			}
		}
	}
	if i = t.closing(i, '}'); i < 0 || at.filled == len(n.children) && !at.misfits {
		return i
	}
	return d.complete(&at, i)
}

// open readies the field for the value of a member, unless the row has one already.
func (n *node) open(member *name, at *progress) bool {
	if n.vector.Len() != at.row {
		return false
	}
	n.exact = member.exact
	at.filled++
	return true
}

// reopen drops the value that a row already has for this field, unless that one came
// under the field's own spelling and the new one does not.
func (n *node) reopen(member *name, row int) bool {
	if n.exact && !member.exact {
		return false
	}
	n.vector.Truncate(row)
	n.exact, n.misfit = member.exact, nil
	return true
}

// postpone holds a misfit back until the end of its object, and steps over the value.
func (d *decoder) postpone(n *node, t text, i int, at *progress) int {
	if !at.misfits {
		for _, f := range at.object.children {
			f.misfit = nil // from an earlier object
		}
	}
	n.misfit, d.misfit, at.misfits = d.misfit, nil, true
	n.vector.Truncate(at.row)
	n.vector.AppendNull()
	return t.skip(i, n.depth)
}

// complete makes an object's missing fields NULL, and fails if a misfit still stands.
func (d *decoder) complete(at *progress, end int) int {
	for _, f := range at.object.children {
		if f.vector.Len() == at.row {
			f.vector.AppendNull()
		} else if at.misfits && f.misfit != nil {
			d.misfit = f.misfit.within("." + f.field.Name)
			return ^end
		}
	}
	return end
}
