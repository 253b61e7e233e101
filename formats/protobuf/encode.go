package protobuf

import (
	"context"
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/registry"
)

type encoder struct {
	format  *format
	columns column.Schema
	message protoreflect.MessageDescriptor
	fields  []*writer
	stamp   *registry.Stamp // nil until the registry has given the schema an id
}

// newEncoder returns an encoder of bare messages.
func (f *format) newEncoder(columns column.Schema) (*encoder, error) {
	e, message := &encoder{format: f, columns: columns, stamp: &registry.Stamp{}}, f.given
	if message == nil {
		name := "Value"
		if f.key {
			name = "Key"
		}
		var err error
		if message, err = derive(columns, name); err != nil {
			return nil, err
		}
	}
	return e, e.follow(message)
}

func (e *encoder) follow(message protoreflect.MessageDescriptor) error {
	fields, err := compileFields(message, e.columns, e.format.rules)
	if err == nil {
		e.message, e.fields = message, fields
	}
	return err
}

func (f *format) NewEncoder(columns column.Schema) (formats.Encoder, error) {
	e, err := f.newEncoder(columns)
	if err != nil {
		return nil, err
	} else if f.registry != nil {
		e.stamp, err = nil, f.registry.NeedSubject()
	}
	return e, err
}

func (e *encoder) Prepare(ctx context.Context) ([]formats.Header, error) {
	if e.stamp == nil {
		schema, imports, err := registered(e.message.ParentFile())
		if err != nil {
			return nil, registry.Permanentf("describe the sink's schema: %w", err)
		}
		published, err := e.format.registry.PublishOrFollow(ctx, schema, imports, e.follower())
		if err != nil {
			return nil, err
		}
		e.stamp = e.format.registry.Stamp(published, pathOf(e.message))
	}
	return e.stamp.Headers, nil
}

// follower returns what makes the encoder write by a registered schema, or nil if it has a schema_file.
func (e *encoder) follower() func(*registry.Schema) error {
	if e.format.given != nil {
		return nil
	}
	return func(latest *registry.Schema) error {
		message, err := e.format.messageOf(latest)
		if err != nil {
			return err
		}
		return e.follow(message)
	}
}

func (e *encoder) AppendRow(dst []byte, rows *column.Batch, row int) ([]byte, error) {
	if e.stamp == nil {
		return dst, errors.New("protobuf: AppendRow before Prepare has succeeded")
	}
	out, err := appendFields(append(dst, e.stamp.Prefix...), e.fields, func(i int) *column.Vector { return rows.Columns[i] }, row)
	switch {
	case err != nil:
		return dst, err
	case len(out)-len(dst) > formats.MaxRecordBytes:
		return dst, errTooLarge
	case out == nil:
		return []byte{}, nil // a message with nothing set is empty, and no tombstone
	}
	return out, nil
}
