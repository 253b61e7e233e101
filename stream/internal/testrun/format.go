package testrun

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/assemble"
)

// rawValues holds the first byte of each value or key that a test gave as raw text.
type rawValues map[*byte]bool

func (r rawValues) add(value []byte) {
	if len(value) > 0 {
		r[&value[0]] = true
	}
}

func (r rawValues) has(value []byte) bool { return len(value) == 0 || r[&value[0]] }

// withFields returns the formats with each but JSON made to take a test's rows of fields too.
// One that cannot work without a connection then still serves a test that sends no raw text.
func withFields(types []formats.Type, raw rawValues) []formats.Type {
	i := slices.IndexFunc(types, func(t formats.Type) bool { return t.Name == assemble.JSON })
	if i < 0 {
		return types
	}
	wrapped := slices.Clone(types)
	for j, t := range types {
		if j == i {
			continue
		}
		wrapped[j].New = func(spec formats.Spec) (formats.Format, error) {
			fields, err := types[i].New(formats.Spec{Location: spec.Location})
			f := &mixedFormat{name: t.Name, raw: raw}
			f.fields, _ = fields.(formats.MessageReader)
			f.own, f.unusable = t.New(spec)
			return f, err
		}
	}
	return wrapped
}

// mixedFormat decodes raw text by a source's own format, and fields as JSON.
type mixedFormat struct {
	name     string
	raw      rawValues
	fields   formats.MessageReader
	own      formats.Format
	unusable error
}

func (f *mixedFormat) Name() string { return f.name }
func (f *mixedFormat) Remote() bool { return false }

func (f *mixedFormat) Schema(ctx context.Context) (column.Schema, error) {
	if knows, ok := f.own.(formats.SchemaSource); ok && f.unusable == nil && !knows.Remote() {
		return knows.Schema(ctx)
	}
	return nil, fmt.Errorf("a test connects to nothing, so this %s source needs a schema", f.name)
}

func (f *mixedFormat) AddColumns(declared column.Schema) column.Schema {
	if adder, ok := f.own.(formats.ColumnAdder); ok && f.unusable == nil {
		return adder.AddColumns(declared)
	}
	return declared
}

func (f *mixedFormat) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	fields, err := f.fields.NewDecoder(schema, used)
	d := &mixedDecoder{raw: f.raw, fields: fields, unusable: f.unusable}
	if messages, ok := f.own.(formats.MessageReader); ok && d.unusable == nil {
		d.own, d.unusable = messages.NewDecoder(schema, used)
	} else if d.unusable == nil {
		d.unusable = fmt.Errorf("%s has no form as a message", f.name)
	}
	return d, err
}

type mixedDecoder struct {
	raw         rawValues
	fields, own formats.Decoder
	unusable    error
}

func (d *mixedDecoder) Decode(ctx context.Context, records []formats.Record, out *column.Batch) ([]formats.Failure, error) {
	var failures []formats.Failure
	for i, record := range records {
		decoder := d.fields
		if record.Value != nil && d.raw.has(record.Value) {
			if decoder = d.own; d.unusable != nil {
				out.AppendNull()
				failures = append(failures, formats.Failure{Row: i, Err: fmt.Errorf("a test cannot read raw text here: %w", d.unusable)})
				continue
			}
		}
		failed, err := decoder.Decode(ctx, records[i:i+1], out)
		if err != nil {
			return nil, err
		}
		for _, f := range failed {
			failures = append(failures, formats.Failure{Row: i, Err: f.Err})
		}
	}
	return failures, nil
}
