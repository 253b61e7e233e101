// Package fixed reads and writes records whose fields have fixed widths, counted in characters.
//
// Fields are padded with spaces, and one that is blank is NULL. A nested value is JSON text in one field.
package fixed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/cell"
	"github.com/weirstream/weir/internal/compress"
	"github.com/weirstream/weir/internal/feed"
	"github.com/weirstream/weir/internal/validtext"
)

// Type returns the format `fixed`.
func Type() formats.Type {
	return formats.Type{Name: "fixed", Extensions: []string{".fwf"}, New: newFormat}
}

type settings struct {
	cell.Settings `yaml:",inline"`
	feed.Framing  `yaml:",inline"`
	Widths        []int `yaml:"widths"`
	Header        bool  `yaml:"header"`
	SkipRows      int   `yaml:"skip_rows"`
}

type format struct {
	settings
	style cell.Style
}

const maxWidth = 1 << 20

func newFormat(spec formats.Spec) (_ formats.Format, err error) {
	f := new(format)
	if f.style, err = cell.Configure(spec, &f.settings, &f.Settings); err != nil {
		return nil, err
	}
	switch {
	case len(f.Widths) == 0:
		return nil, errors.New("the format fixed needs the width of each field, as in {type: fixed, widths: [8, 20, 10]}")
	case slices.Min(f.Widths) < 1 || slices.Max(f.Widths) > maxWidth:
		return nil, spec.Options.Errorf("widths", "each width must be from 1 to %d", maxWidth)
	case f.SkipRows < 0:
		return nil, spec.Options.Errorf("skip_rows", "skip_rows must not be negative")
	}
	return f, f.Check(spec.Options, true)
}

func (*format) Name() string { return "fixed" }

func (f *format) check(schema column.Schema) error {
	if len(schema) != len(f.Widths) {
		return fmt.Errorf("there are %d columns and %d widths; give one width for each column", len(schema), len(f.Widths))
	}
	return nil
}

type encoder struct {
	cell.NoHeaders
	f        *format
	printers []*cell.Printer
	scratch  []byte
}

func (f *format) NewEncoder(schema column.Schema) (formats.Encoder, error) {
	e := &encoder{f: f}
	for _, field := range schema {
		p, err := cell.NewPrinter(field.Type, f.style)
		if err != nil {
			return nil, err
		}
		e.printers = append(e.printers, p)
	}
	return e, f.check(schema)
}

func (e *encoder) AppendRow(dst []byte, rows *column.Batch, row int) (_ []byte, err error) {
	for i, v := range rows.Columns {
		kind := v.Type().Kind()
		if kind == column.Null || v.IsNull(row) {
			e.scratch = append(e.scratch[:0], e.f.NullValue...)
		} else {
			e.scratch = e.printers[i].Append(e.scratch[:0], v, row)
		}
		if dst, err = appendField(dst, e.scratch, e.f.Widths[i], kind.Numeric()); err != nil {
			return dst, fmt.Errorf("column %s: %w", rows.Schema[i].Name, err)
		}
	}
	return dst, nil
}

// appendField pads text to its width. It never cuts a value short.
func appendField(dst, text []byte, width int, right bool) ([]byte, error) {
	room := width - utf8.RuneCount(text)
	switch {
	case room < 0:
		return dst, fmt.Errorf("%.80q is wider than its field of %d; raise that in `widths`", text, width)
	case bytes.ContainsAny(text, "\r\n"):
		return dst, fmt.Errorf("%.80q has a line break, which a fixed-width record cannot hold", text)
	case !right:
		dst, text = append(dst, text...), nil
	}
	for range room {
		dst = append(dst, ' ')
	}
	return append(dst, text...), nil
}

func (f *format) CheckRows(rows *column.Batch) []formats.Failure {
	return validtext.Check(rows, cell.CheckRows(f.NewEncoder, rows))
}

func (f *format) Extension() string { return ".fwf" + f.Compression.Extension() }

func (f *format) NewFile(w io.Writer, schema column.Schema) (formats.FileEncoder, error) {
	rows, err := f.NewEncoder(schema)
	if err != nil {
		return nil, err
	}
	var header []byte
	if f.Header {
		for i, field := range schema {
			if header, err = appendField(header, []byte(field.Name), f.Widths[i], false); err != nil {
				return nil, fmt.Errorf("the header: %w", err)
			}
		}
		header = append(header, '\n')
	}
	return compress.NewFile(w, f.Compression, compress.Layout{Header: string(header), Rows: rows, Ending: "\n"}), nil
}
