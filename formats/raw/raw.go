// Package raw holds the formats that leave bytes as they are: `binary` and `text`.
//
// Each has one column, `value`. A message is one row. So is each line of a text file, and the whole of a binary one.
package raw

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/cell"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/compress"
	"github.com/weirstream/weir/internal/lines"
	"github.com/weirstream/weir/internal/storage"
	"github.com/weirstream/weir/internal/textfile"
	"github.com/weirstream/weir/internal/validtext"
)

// BinaryType returns the format `binary`.
func BinaryType() formats.Type {
	return formats.Type{Name: "binary", Extensions: []string{".bin"}, New: func(spec formats.Spec) (formats.Format, error) {
		return binary{single{"binary", column.Binary}}, decode(spec, new(struct{}))
	}}
}

// TextType returns the format `text`.
func TextType() formats.Type {
	return formats.Type{Name: "text", Extensions: []string{".txt", ".log"}, New: func(spec formats.Spec) (formats.Format, error) {
		f := &text{single: single{"text", column.String}}
		return f, decode(spec, &f.settings)
	}}
}

func decode(spec formats.Spec, into any) error {
	if spec.Options == nil {
		return nil
	}
	return spec.Options.Decode(into)
}

// single is what the two formats share.
type single struct {
	name string
	kind column.Kind
}

func (f single) Name() string { return f.name }
func (single) Remote() bool   { return false }

func (f single) Schema(context.Context) (column.Schema, error) {
	return column.Schema{{Name: "value", Type: f.kind.Type()}}, nil
}

func (f single) InferSchema(ctx context.Context, _ formats.File) (column.Schema, error) {
	return f.Schema(ctx)
}

func (f single) check(schema column.Schema) error {
	if len(schema) != 1 || schema[0].Type.Kind() != column.String && schema[0].Type.Kind() != column.Binary {
		return fmt.Errorf("the format %s holds one STRING or BINARY column, and this has %s", f.name, schema)
	}
	return nil
}

func appendValue(data []byte, out *column.Batch) error {
	switch v := out.Columns[0]; {
	case v == nil:
	case v.Type().Kind() == column.String && !utf8.Valid(data):
		return errors.New("the record is not valid UTF-8; read it with the format binary")
	default:
		v.AppendBytes(data)
	}
	return nil
}

func (f single) NewDecoder(schema column.Schema, _ []bool) (formats.Decoder, error) {
	return lines.Messages(appendValue), f.check(schema)
}

func (f single) NewEncoder(schema column.Schema) (formats.Encoder, error) {
	return encoder{}, f.check(schema)
}

type encoder struct {
	cell.NoHeaders
	oneLine bool
}

func (e encoder) AppendRow(dst []byte, rows *column.Batch, row int) ([]byte, error) {
	v := rows.Columns[0]
	switch {
	case v.IsNull(row):
		return dst, errors.New("the value is NULL, which this format cannot hold; filter such rows out, or use coalesce")
	case e.oneLine && bytes.ContainsAny(v.Bytes(row), "\r\n"):
		return dst, errors.New("the value has a line break, so it would be two rows of a text file; use json or csv")
	}
	return append(dst, v.Bytes(row)...), nil
}

type binary struct{ single }

func (f binary) OpenFile(_ context.Context, file formats.File, schema column.Schema, _ []bool) (formats.FileDecoder, error) {
	if err := f.check(schema); err != nil {
		return nil, err
	}
	content, err := storage.Open(file)
	if err != nil {
		return nil, err
	}
	done := false
	return lines.NewFileDecoder(content, func(out *column.Batch) (r lines.Record, err error) {
		if done {
			return r, io.EOF
		}
		done, r.Line = true, 1
		if r.Data, err = io.ReadAll(io.LimitReader(content, formats.MaxRecordBytes+1)); len(r.Data) > formats.MaxRecordBytes {
			r.Data, r.Bad = slices.Clone(r.Data[:1<<10]), lines.ErrTooLarge
		} else if err == nil {
			r.Bad = appendValue(r.Data, out)
		}
		return r, err
	}), nil
}

type text struct {
	single
	settings struct {
		Compression compress.Codec    `yaml:"compression"`
		Encoding    textfile.Encoding `yaml:"encoding"`
	}
}

func (f *text) OpenFile(_ context.Context, file formats.File, schema column.Schema, _ []bool) (formats.FileDecoder, error) {
	if err := f.check(schema); err != nil {
		return nil, err
	}
	in, err := lines.Open(file, f.settings.Encoding)
	if err != nil {
		return nil, err
	}
	return lines.NewFileDecoder(in, func(out *column.Batch) (lines.Record, error) {
		r, err := in.Next()
		if err == nil && r.Bad == nil && appendValue(r.Data, out) != nil {
			r.Bad = lines.ErrEncoding
		}
		return r, err
	}), nil
}

func (f *text) Extension() string { return ".txt" + f.settings.Compression.Extension() }

func (f *text) NewFile(w io.Writer, schema column.Schema) (formats.FileEncoder, error) {
	if err := f.check(schema); err != nil {
		return nil, err
	}
	return compress.NewFile(w, f.settings.Compression, compress.Layout{Rows: encoder{oneLine: true}, Ending: "\n"}), nil
}

func (*text) CheckRows(rows *column.Batch) []formats.Failure {
	return validtext.Check(rows, coerce.Misfits(encoder{oneLine: true}, rows))
}
