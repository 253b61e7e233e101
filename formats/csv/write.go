package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/cell"
	"github.com/weirstream/weir/internal/compress"
	"github.com/weirstream/weir/internal/validtext"
)

type encoder struct {
	cell.NoHeaders
	f         *format
	delimiter byte
	printers  []*cell.Printer
	// marked is the column that gets empty quotes in a row of NULLs, lest that be taken for a blank line.
	marked  int
	scratch []byte
}

func (f *format) newEncoder(schema column.Schema) (*encoder, error) {
	e := &encoder{f: f, delimiter: cmp.Or(f.delimiter, ',')}
	for _, field := range schema {
		p, err := cell.NewPrinter(field.Type, f.style)
		if err != nil {
			return nil, err
		}
		e.printers = append(e.printers, p)
	}
	e.marked = max(0, slices.IndexFunc(schema, func(f column.Field) bool {
		return f.Type.Kind() != column.String && f.Type.Kind() != column.Binary
	}))
	return e, nil
}

func (f *format) NewEncoder(schema column.Schema) (formats.Encoder, error) {
	return f.newEncoder(schema)
}

func isNull(v *column.Vector, row int) bool { return v.Type().Kind() == column.Null || v.IsNull(row) }

func (e *encoder) AppendRow(dst []byte, rows *column.Batch, row int) (_ []byte, err error) {
	blank := e.f.NullValue == "" && e.f.quote != noQuote && !slices.ContainsFunc(rows.Columns, func(v *column.Vector) bool { return !isNull(v, row) })
	for i, p := range e.printers {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		switch v := rows.Columns[i]; {
		case blank && i == e.marked:
			dst = append(dst, e.f.quote, e.f.quote)
		case isNull(v, row):
			dst = append(dst, e.f.NullValue...)
		default:
			e.scratch = p.Append(e.scratch[:0], v, row)
			if dst, err = e.appendCell(dst, v.Type().Kind() == column.String || v.Type().Kind() == column.Binary); err != nil {
				return dst, fmt.Errorf("column %s: %w", rows.Schema[i].Name, err)
			}
		}
	}
	return dst, nil
}

// isFormula reports whether a spreadsheet would work out the text in place of showing it.
func isFormula(text []byte) bool {
	trimmed := cell.Trim(text)
	return len(trimmed) > 0 && (strings.IndexByte("=+-@", trimmed[0]) >= 0 || text[0] == '\t' || text[0] == '\r')
}

// appendCell writes the scratch as one cell. Only text can be a formula; -5 is a number.
func (e *encoder) appendCell(dst []byte, isText bool) ([]byte, error) {
	if isText && e.f.EscapeFormulas && isFormula(e.scratch) {
		e.scratch = slices.Insert(e.scratch, 0, '\'')
	}
	text, quote := e.scratch, e.f.quote
	breaks := bytes.IndexByte(text, e.delimiter) >= 0 || bytes.ContainsAny(text, "\r\n")
	switch {
	case quote == noQuote && breaks:
		return dst, fmt.Errorf("%.80q has a delimiter or a line break, and the format has quote: none", text)
	case quote == noQuote:
		return append(dst, text...), nil
	// A spreadsheet may split at another delimiter than ours, and find a formula after it.
	case breaks, bytes.IndexByte(text, quote) >= 0, string(text) == e.f.NullValue,
		isText && (len(text) == 0 || len(cell.Trim(text)) < len(text) || bytes.ContainsAny(text, ",;\t|")):
	default:
		return append(dst, text...), nil
	}
	dst = append(dst, quote)
	for _, c := range text {
		if dst = append(dst, c); c == quote {
			dst = append(dst, c)
		}
	}
	return append(dst, quote), nil
}

func (f *format) CheckRows(rows *column.Batch) []formats.Failure {
	if f.quote != noQuote {
		return validtext.Check(rows, nil)
	}
	return validtext.Check(rows, cell.CheckRows(f.NewEncoder, rows))
}

func (f *format) Extension() string {
	if f.delimiter == '\t' {
		return ".tsv" + f.Compression.Extension()
	}
	return ".csv" + f.Compression.Extension()
}

func (f *format) NewFile(w io.Writer, schema column.Schema) (formats.FileEncoder, error) {
	e, err := f.newEncoder(schema)
	if err != nil {
		return nil, err
	}
	layout := compress.Layout{Rows: e, Ending: "\n"}
	if f.CRLF {
		layout.Ending = "\r\n"
	}
	if f.hasHeader() {
		var header []byte
		for _, field := range schema {
			e.scratch = append(e.scratch[:0], field.Name...)
			if header, err = e.appendCell(header, true); err != nil {
				return nil, fmt.Errorf("the header: %w", err)
			}
			header = append(header, e.delimiter)
		}
		layout.Header = strings.TrimSuffix(string(header), string(e.delimiter)) + layout.Ending
	}
	return compress.NewFile(w, f.Compression, layout), nil
}
