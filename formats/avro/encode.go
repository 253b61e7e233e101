package avro

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/debezium"
	"github.com/weirstream/weir/internal/registry"
)

type encoder struct {
	format  *format
	columns column.Schema
	schema  *document
	row     *writer
	stamp   *registry.Stamp // nil until the registry has given the schema an id
}

// newEncoder returns an encoder of bare records.
func (f *format) newEncoder(columns column.Schema) (e *encoder, err error) {
	if f.debezium() {
		return nil, debezium.ErrSink
	}
	e = &encoder{format: f, columns: columns, schema: f.given, stamp: &registry.Stamp{}}
	if e.schema == nil {
		name := "Value"
		if f.lone == "key" {
			name = "Key"
		}
		if e.schema, err = derive(columns, name); err != nil {
			return nil, err
		}
	}
	e.row, err = compileRow(e.schema.schema, columns, f.rules)
	return e, err
}

func (f *format) NewEncoder(columns column.Schema) (formats.Encoder, error) {
	e, err := f.newEncoder(columns)
	switch {
	case err != nil:
		return nil, err
	case f.registry != nil:
		e.stamp = nil
		return e, f.registry.NeedSubject()
	case f.Framing == singleObject:
		e.stamp.Prefix = singleObjectPrefix(e.schema.schema)
	}
	return e, nil
}

func (e *encoder) Prepare(ctx context.Context) ([]formats.Header, error) {
	if e.stamp == nil {
		client := e.format.registry
		published, err := client.PublishOrFollow(ctx, registry.Schema{Text: e.schema.text}, nil, e.follower())
		if err != nil {
			return nil, err
		}
		e.stamp = client.Stamp(published, nil)
	}
	return e.stamp.Headers, nil
}

// follower returns what makes the encoder write by a registered schema, or nil if it has a schema_file.
func (e *encoder) follower() func(*registry.Schema) error {
	if e.format.given != nil {
		return nil
	}
	return func(latest *registry.Schema) error {
		parsed, err := parse(latest.Text, latest.References...)
		if err == nil {
			e.row, err = compileRow(parsed.schema, e.columns, e.format.rules)
		}
		return err
	}
}

func (e *encoder) AppendRow(dst []byte, rows *column.Batch, row int) ([]byte, error) {
	if e.stamp == nil {
		return dst, errors.New("avro: AppendRow before Prepare has succeeded")
	}
	out, err := e.row.appendFields(append(dst, e.stamp.Prefix...), func(i int) *column.Vector { return rows.Columns[i] }, row)
	if err != nil {
		return dst, err
	} else if len(out)-len(dst) > formats.MaxRecordBytes {
		return dst, fmt.Errorf("as Avro, %w", errTooLarge)
	}
	return out, nil
}
