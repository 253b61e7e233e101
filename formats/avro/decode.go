package avro

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/debezium"
	"github.com/weirstream/weir/internal/registry"
)

// plan reads the messages of one writer's schema.
type plan struct {
	row      node
	envelope *envelope // nil for bare rows
	bound    int       // the last call of its decoder in which it was bound
}

// decoder holds what the plans share. Nothing that one record leaves in it changes what the next gives.
type decoder struct {
	input
	format  *format
	columns column.Schema
	used    []bool
	calls   int
	// A message's plan comes from the registry, else by its single-object prefix, else it is bare.
	framed   *registry.Plans[*plan]
	byPrefix map[[singleObjectSize]byte]*plan
	bare     *plan
}

func (f *format) newDecoder(columns column.Schema, used []bool) *decoder {
	return &decoder{input: input{zone: f.rules.Zone}, format: f, columns: columns, used: slices.Clone(used)}
}

func (f *format) NewDecoder(columns column.Schema, used []bool) (formats.Decoder, error) {
	d := f.newDecoder(columns, used)
	if _, _, err := debezium.Split(columns, used); err != nil && f.debezium() {
		return nil, err
	}
	if f.registry != nil {
		d.framed = registry.NewPlans(f.registry, f.given == nil, d.compileFetched)
	} else if f.given == nil {
		return nil, errors.New("an Avro message cannot be read without its schema; set schema_file in the format, or add registry to the kafka block")
	}
	if f.given == nil {
		return d, nil
	}
	own, err := d.compileWhole(f.given.schema)
	if err != nil {
		return nil, err
	}
	if f.Framing != singleObject {
		d.bare = own
	}
	d.byPrefix = map[[singleObjectSize]byte]*plan{[singleObjectSize]byte(singleObjectPrefix(f.given.schema)): own}
	for i, writer := range f.writers {
		if d.byPrefix[[singleObjectSize]byte(singleObjectPrefix(writer))], err = d.compileWhole(writer); err != nil {
			return nil, fmt.Errorf("%s: %w", f.WriterSchemas[i], err)
		}
	}
	return d, nil
}

// compileWhole is compile for a schema that is known beforehand, where a field that can never fit is a mistake.
func (d *decoder) compileWhole(writer *schema) (*plan, error) {
	p, err := d.compile(writer, nil)
	if err == nil {
		err = p.row.misfit()
	}
	return p, err
}

func (d *decoder) compileFetched(writer, latest *registry.Schema, _ []int64) (*plan, error) {
	written, err := parse(writer.Text, writer.References...)
	if err != nil {
		return nil, err
	}
	var reader *schema
	if latest != nil {
		// A latest version that cannot be parsed gives no defaults, and is no fault of this message.
		if parsed, err := parse(latest.Text, latest.References...); err == nil {
			reader = parsed.schema
		}
	}
	return d.compile(written.schema, reader)
}

func (d *decoder) compile(writer, reader *schema) (p *plan, err error) {
	if d.format.given != nil {
		reader = d.format.given.schema
	}
	r := &resolver{rules: d.format.rules}
	if d.format.debezium() {
		return d.compileEnvelope(r, writer, reader)
	}
	p = &plan{}
	p.row, err = r.row(writer, reader, d.columns, d.used, d.format.lone)
	return p, err
}

func (d *decoder) Decode(ctx context.Context, records []formats.Record, out *column.Batch) ([]formats.Failure, error) {
	var failures []formats.Failure
	start := out.Rows
	d.calls++
	for i := range records {
		r := &records[i]
		if r.Value == nil {
			out.AppendNull()
			continue
		}
		p, payload, err := d.planFor(ctx, r)
		if err == nil {
			err = d.decode(p, payload, out)
		} else if d.framed != nil && !registry.IsReject(err) {
			out.Truncate(start)
			return nil, err
		}
		if err != nil {
			out.Truncate(out.Rows)
			out.AppendNull()
			failures = append(failures, formats.Failure{Row: i, Err: d.explain(r.Value, err)})
		}
	}
	return failures, nil
}

func (d *decoder) planFor(ctx context.Context, r *formats.Record) (*plan, []byte, error) {
	if d.framed != nil {
		return d.framed.For(ctx, r)
	}
	marked := len(r.Value) >= singleObjectSize && r.Value[0] == 0xc3 && r.Value[1] == 0x01
	if marked {
		if p := d.byPrefix[[singleObjectSize]byte(r.Value)]; p != nil {
			return p, r.Value[singleObjectSize:], nil
		}
	}
	switch {
	case d.bare != nil:
		return d.bare, r.Value, nil
	case marked:
		return nil, nil, fmt.Errorf("no known schema has the message's fingerprint %x; add its file to writer_schemas", r.Value[2:singleObjectSize])
	}
	return nil, nil, errors.New("the message does not start with the single-object marker C3 01")
}

var errTooLarge = fmt.Errorf("the record is larger than the limit of %d MiB", formats.MaxRecordBytes>>20)

func (d *decoder) decode(p *plan, b []byte, out *column.Batch) error {
	if len(b) > formats.MaxRecordBytes {
		return errTooLarge
	}
	if p.bound != d.calls {
		p.bound = d.calls
		p.row.bindFields(func(i int) *column.Vector { return out.Columns[i] })
	}
	var end int
	if d.emptyItems, d.values = 0, 0; p.envelope != nil {
		end = p.envelope.read(&d.input, &p.row, b, out)
	} else {
		end = d.row(&p.row, b, 0)
	}
	if end < 0 {
		return d.err
	} else if end < len(b) {
		return fmt.Errorf("%d bytes follow the end of the record; it was written with another schema", len(b)-end)
	}
	out.Rows++
	return nil
}

// explain adds the likely cause where a framed message was read as a bare one.
func (d *decoder) explain(message []byte, err error) error {
	switch {
	case d.framed != nil || d.bare == nil || d.byPrefix == nil || len(message) < 5:
	case message[0] == 0 && message[1] == 0:
		return fmt.Errorf("%w (it starts as those framed for a Schema Registry do; add registry to the kafka block)", err)
	case message[0] == 0xc3 && message[1] == 0x01:
		return fmt.Errorf("%w (it starts as a single-object message does; add its schema's file to writer_schemas)", err)
	}
	return err
}
