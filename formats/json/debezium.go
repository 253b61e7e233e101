package json

import (
	"bytes"
	"errors"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/debezium"
)

// maxSchemas bounds the embedded schemas that a decoder keeps compiled.
const maxSchemas = 64

// envelope takes rows out of Debezium's change events.
type envelope struct {
	row  column.Field
	used []bool
	op   int // the index of the column _op if it is used, else -1
	// bySchema has a node for each embedded schema, by its text. Events without one have the empty text.
	bySchema map[string]*node
}

func newEnvelope(schema column.Schema, used []bool) (e *envelope, err error) {
	e = &envelope{row: column.Field{Type: column.StructOf(schema...)}, bySchema: map[string]*node{}}
	if e.op, e.used, err = debezium.Split(schema, used); err == nil {
		_, err = e.nodeFor(nil)
	}
	return e, err
}

func (e *envelope) nodeFor(schema []byte) (*node, error) {
	if n := e.bySchema[string(schema)]; n != nil {
		return n, nil
	}
	encoded, err := parseRowSchema(schema)
	if err != nil {
		return nil, err
	}
	n, err := compile(e.row, e.used, 0, encoded)
	if err != nil {
		return nil, err
	}
	if len(e.bySchema) == maxSchemas {
		clear(e.bySchema)
	}
	e.bySchema[string(schema)] = n
	return n, nil
}

// change is what a change event says.
type change struct {
	op     string
	row    int    // the position of the row's object
	schema []byte // the embedded schema, or nil
}

// event holds the positions of a change event's members, 0 for those that are missing or null.
type event struct {
	payload, before, after, op int
	schema                     []byte
}

func (ev *event) read(t text, i, depth int) int {
	return t.members(i, func(name, at int) int {
		end := t.skip(at, depth)
		if end < 0 || t.null(at) {
			return end
		}
		switch view(t.slice(name, t.str(name))) {
		case `"schema"`:
			ev.schema = t.slice(at, end)
		case `"payload"`:
			ev.payload = at
		case `"before"`:
			ev.before = at
		case `"after"`:
			ev.after = at
		case `"op"`:
			ev.op = at
		}
		return end
	})
}

// readChange validates the object text[start:size] and opens it.
func readChange(t text, start, size int) (change, error) {
	var ev event
	if end := ev.read(t, start, 1); end < 0 || t.space(end) != size {
		return change{}, checkSyntax(t, start, size)
	}
	var c change
	if ev.op == 0 && ev.payload != 0 && t.at(ev.payload) == '{' {
		c.schema = ev.schema
		ev.read(t, ev.payload, 2)
	}
	if ev.op == 0 {
		return c, errors.New(`not a Debezium change event: it has no "op"; if the connector unwraps its events, remove the envelope setting`)
	}
	var err error
	c.op, c.row, err = debezium.Pick(bytes.Trim(t.slice(ev.op, t.skip(ev.op, 0)), `"`), rowAt(t, ev.before), rowAt(t, ev.after))
	return c, err
}

// rowAt returns the position of an event's member if that is an object, and else -1.
func rowAt(t text, at int) int {
	if at == 0 || t.at(at) != '{' {
		return -1
	}
	return at
}

func (e *envelope) decode(d *decoder, t text, start, size int, out *column.Batch) error {
	c, err := readChange(t, start, size)
	if err != nil {
		return err
	}
	row, err := e.nodeFor(c.schema)
	if err != nil {
		return err
	}
	row.bindRow(out)
	if d.object(row, t, c.row, out.Rows) < 0 {
		return d.misfit
	}
	if e.op >= 0 {
		out.Columns[e.op].AppendText(c.op)
	}
	return nil
}
