package avro

import (
	"errors"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/debezium"
)

var errNoEnvelope = errors.New("not a Debezium change event: it lacks before, after or op; if the connector unwraps its events, remove the envelope setting")

func (f *format) debezium() bool { return f.Envelope == "debezium" }

func (f *format) AddColumns(declared column.Schema) column.Schema {
	if !f.debezium() {
		return declared
	}
	return debezium.AddColumns(declared)
}

// changedRow returns the record that a change event holds before and after, or nil.
func changedRow(event *schema) *schema {
	if event == nil {
		return nil
	}
	before, after, op := event.sole().field("before"), event.sole().field("after"), event.sole().field("op")
	if before == nil || after == nil || op == nil || op.schema.sole().kind != stringKind ||
		!after.schema.isRow() || before.schema.sole() != after.schema.sole() {
		return nil
	}
	return after.schema.sole()
}

// envelope takes rows out of Debezium's change events.
type envelope struct {
	event *schema
	op    int // the index of the column _op if it is used, else -1
}

func (d *decoder) compileEnvelope(r *resolver, writer, reader *schema) (*plan, error) {
	row := changedRow(writer)
	if row == nil {
		return nil, errNoEnvelope
	}
	op, used, err := debezium.Split(d.columns, d.used)
	if err != nil {
		return nil, err
	}
	p := &plan{envelope: &envelope{event: writer, op: op}}
	p.row, err = r.record(row, changedRow(reader), d.columns, used, 0)
	return p, err
}

// present returns the position of the value at i past any union's index, or -1 if it is null or malformed.
func (in *input) present(s *schema, b []byte, i int) int {
	if s.kind != unionKind {
		return i
	}
	branch, i := in.choice(b, i, len(s.branches))
	if i < 0 || s.branches[branch].kind == nullKind {
		return -1
	}
	return i
}

// read goes over the event once to find its parts, since op comes last, and then reads the row that op picks.
func (e *envelope) read(in *input, row *node, b []byte, out *column.Batch) int {
	before, after, op, i := -1, -1, -1, in.present(e.event, b, 0)
	if i < 0 {
		return in.fail(errNoEnvelope)
	}
	event := e.event
	for _, branch := range event.branches {
		if branch.kind == recordKind {
			event = branch
		}
	}
	for f := range event.fields {
		switch field := &event.fields[f]; field.name {
		case "before":
			before = in.present(field.schema, b, i)
		case "after":
			after = in.present(field.schema, b, i)
		case "op":
			op = in.present(field.schema, b, i)
		}
		if i = in.skip(event.fields[f].schema, b, i, 0); i < 0 {
			return i
		}
	}
	if op < 0 {
		return in.fail(errNoEnvelope)
	}
	code, _ := in.bytes(b, op)
	name, at, err := debezium.Pick(code, before, after)
	if err != nil {
		return in.fail(err)
	}
	if in.emptyItems = 0; in.record(row, b, at) < 0 {
		return -1
	}
	if e.op >= 0 {
		out.Columns[e.op].AppendText(name)
	}
	return i
}
