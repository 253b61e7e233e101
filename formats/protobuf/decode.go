package protobuf

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/registry"
)

// plan reads the messages of one type.
type plan struct {
	message
	bound int // the last call of its decoder in which it was bound
}

// decoder holds what the plans share. Nothing that one record leaves in it changes what the next gives.
type decoder struct {
	reader
	format  *format
	columns column.Schema
	used    []bool
	calls   int
	// A message's plan comes from the registry, or else it is bare.
	framed *registry.Plans[*plan]
	bare   *plan
}

func (f *format) NewDecoder(columns column.Schema, used []bool) (formats.Decoder, error) {
	d, err := f.newDecoder(columns, used)
	if err != nil {
		return nil, err
	} else if f.registry != nil {
		d.framed = registry.NewPlans(f.registry, f.given == nil, d.compileFetched)
	} else if d.bare == nil {
		return nil, errNoSchema
	}
	return d, nil
}

func (f *format) newDecoder(columns column.Schema, used []bool) (d *decoder, err error) {
	d = &decoder{format: f, columns: columns, used: slices.Clone(used)}
	if f.given != nil {
		d.bare, err = d.compile(f.given, nil)
	}
	return d, err
}

func (d *decoder) compile(writer, reader protoreflect.MessageDescriptor) (*plan, error) {
	m, err := planner{d.format.rules}.message(writer, reader, d.columns, d.used, 0)
	return &plan{message: m}, err
}

func (d *decoder) compileFetched(schema, latest *registry.Schema, path []int64) (*plan, error) {
	file, err := compileRegistered(schema)
	if err != nil {
		return nil, err
	}
	writer, err := messageAt(file, path)
	if err != nil {
		return nil, err
	}
	reader := d.format.given
	if latest != nil {
		// A latest version that cannot be compiled gives no field numbers, and is no fault of this message.
		reader, _ = d.format.messageOf(latest)
	}
	p, err := d.compile(writer, reader)
	if err == nil && reader != nil && reader.Name() != writer.Name() && !d.sharesAField(writer) {
		return nil, fmt.Errorf("the message is a %s, which has none of the source's columns; set message in the format", writer.FullName())
	}
	return p, err
}

func (d *decoder) sharesAField(m protoreflect.MessageDescriptor) bool {
	return slices.ContainsFunc(d.columns, func(c column.Field) bool { return fieldNamed(m, c.Name) != nil })
}

func (d *decoder) Decode(ctx context.Context, records []formats.Record, out *column.Batch) ([]formats.Failure, error) {
	var failures []formats.Failure
	start := out.Rows
	d.calls++
	for i := range records {
		p, payload := d.bare, records[i].Value
		if payload == nil {
			out.AppendNull()
			continue
		}
		var err error
		if d.framed != nil {
			if p, payload, err = d.framed.For(ctx, &records[i]); err != nil && !registry.IsReject(err) {
				out.Truncate(start)
				return nil, err
			}
		}
		if err == nil {
			err = d.decode(p, payload, out)
		}
		if err != nil {
			out.Truncate(out.Rows)
			out.AppendNull()
			failures = append(failures, formats.Failure{Row: i, Err: err})
		}
	}
	return failures, nil
}

func (d *decoder) decode(p *plan, b []byte, out *column.Batch) error {
	if len(b) > formats.MaxRecordBytes {
		return errTooLarge
	}
	if p.bound != d.calls {
		p.bound = d.calls
		p.bind(func(i int) *column.Vector { return out.Columns[i] })
	}
	d.values = 0
	err := d.scan(&p.message, b)
	if err == nil {
		err = d.finish(&p.message)
	}
	if err == nil {
		out.Rows++
		return nil
	}
	if p.forget(); d.framed == nil && len(b) > 5 && b[0] == 0 {
		return fmt.Errorf("%w (it starts as those framed for a Schema Registry do; add registry to the kafka block)", err)
	}
	return err
}
