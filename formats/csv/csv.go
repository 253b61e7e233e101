// Package csv reads and writes delimited text: one record to a message, or a file of them under a header.
//
// Quoting is that of RFC 4180. A file's delimiter and header are found from its first lines.
// A nested value is JSON text in one cell.
package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/cell"
	"github.com/weirstream/weir/internal/feed"
	"github.com/weirstream/weir/internal/lines"
)

// Type returns the format `csv`.
func Type() formats.Type {
	return formats.Type{Name: "csv", Extensions: []string{".csv", ".tsv", ".tab", ".psv"}, New: newFormat}
}

type settings struct {
	cell.Settings `yaml:",inline"`
	feed.Framing  `yaml:",inline"`
	Delimiter     string `yaml:"delimiter"`
	Quote         string `yaml:"quote"`
	// Header is nil unless it was given, for only then is a first line that looks like data believed.
	Header *bool `yaml:"header"`
	// SkipRows is nil if the lines above the header are to be found.
	SkipRows       *int   `yaml:"skip_rows"`
	Comment        string `yaml:"comment"`
	Trim           *bool  `yaml:"trim"`
	AllowMissing   bool   `yaml:"allow_missing"`
	TotalRow       string `yaml:"total_row"`
	EscapeFormulas bool   `yaml:"escape_formulas"`
	CRLF           bool   `yaml:"crlf"`
}

type format struct {
	settings
	style cell.Style
	// delimiter is 0 if it is to be found. A quote of 0xff, which no text has, turns quoting off.
	delimiter, quote byte
}

const noQuote = 0xff

func newFormat(spec formats.Spec) (_ formats.Format, err error) {
	f := &format{settings: settings{Quote: `"`}, quote: noQuote}
	if f.style, err = cell.Configure(spec, &f.settings, &f.Settings); err != nil {
		return nil, err
	}
	if f.Delimiter == `\t` || f.Delimiter == "tab" {
		f.Delimiter = "\t"
	}
	switch {
	case len(f.Delimiter) > 1 || strings.ContainsAny(f.Delimiter, "\r\n\x00"):
		return nil, spec.Options.Errorf("delimiter", `delimiter must be one ASCII character, such as ";", or the word tab`)
	case len(f.Quote) > 1 && f.Quote != "none" || strings.ContainsAny(f.Quote, "\r\n ") || f.Quote == cmp.Or(f.Delimiter, ","):
		return nil, spec.Options.Errorf("quote", "quote must be one ASCII character that is not the delimiter, or the word none")
	case f.SkipRows != nil && *f.SkipRows < 0:
		return nil, spec.Options.Errorf("skip_rows", "skip_rows must not be negative")
	case f.TotalRow != "" && f.TotalRow != "skip" && f.TotalRow != "keep":
		return nil, spec.Options.Errorf("total_row", "total_row must be skip or keep")
	}
	if f.Delimiter != "" {
		f.delimiter = f.Delimiter[0]
	}
	if len(f.Quote) == 1 {
		f.quote = f.Quote[0]
	}
	return f, f.Check(spec.Options, false)
}

func (*format) Name() string { return "csv" }

func (f *format) hasHeader() bool { return f.Header == nil || *f.Header }

func (f *format) splitter(delimiter byte) splitter {
	return splitter{delimiter: delimiter, quote: f.quote, ending: '\n', trim: f.Trim != nil && *f.Trim, width: maxColumns}
}

func (f *format) styleWith(delimiter byte) cell.Style {
	style := f.style
	style.Continental = delimiter == ';'
	return style
}

// binding fills one column from one cell of each record.
type binding struct {
	column int
	cell   int // -1 if the file lacks the column
	parser *cell.Parser
}

// bind makes the bindings of the used columns. places has each column's cell, or is nil if they are in order.
func bind(schema column.Schema, used []bool, places []int, style cell.Style, survey *cell.Survey) (bindings []binding, err error) {
	for i, field := range schema {
		if !used[i] {
			continue
		}
		b := binding{column: i, cell: i}
		if places != nil {
			b.cell = places[i]
		}
		if b.parser, err = cell.NewParser(field, style, survey.Of(b.cell)); err != nil {
			return nil, err
		}
		bindings = append(bindings, b)
	}
	return bindings, nil
}

// plainRow returns what reads the usual record in one pass, or nil if the settings leave none usual.
func (s *splitter) plainRow(cells int, bindings []binding) *cell.Row {
	row := cell.NewRow(s.delimiter, cells)
	if s.trim || slices.ContainsFunc(bindings, func(b binding) bool { return !row.Bind(b.cell, b.column, b.parser) }) {
		return nil
	}
	return row
}

// isPlain reports whether a line is text without quotes.
func (s *splitter) isPlain(line []byte) bool {
	return bytes.IndexByte(line, s.quote) < 0 && utf8.Valid(line)
}

// fill appends the record that was split last.
func (s *splitter) fill(out *column.Batch, data []byte, bindings []binding) error {
	for i := range bindings {
		b := &bindings[i]
		v := out.Columns[b.column]
		if uint(b.cell) >= uint(len(s.spans)) {
			v.AppendNull()
			continue
		}
		span := s.spans[b.cell]
		text := data[span.from:span.to]
		if span.escaped || s.trim {
			text = s.text(data, span)
		}
		if err := b.parser.Append(v, text, span.quoted && !s.quotesAll); err != nil {
			return err
		}
	}
	return nil
}

func (f *format) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	return f.MessageDecoder(schema, used, f.newDecoder)
}

func (f *format) newDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	s := f.splitter(cmp.Or(f.delimiter, ','))
	bindings, err := bind(schema, used, nil, f.styleWith(s.delimiter), nil)
	row := s.plainRow(len(schema), bindings)
	return lines.Messages(func(data []byte, out *column.Batch) error {
		if row != nil && bytes.IndexByte(data, s.ending) < 0 && s.isPlain(data) && row.Append(out, data) {
			return nil
		}
		size, err := s.split(data, true)
		switch {
		case err != nil:
			return err
		case size < len(data) && len(cell.Trim(data[size:])) > 0:
			return errManyLines
		}
		if err := s.check(data, len(schema), len(schema), "the schema"); err != nil {
			return err
		}
		return s.fill(out, data, bindings)
	}), err
}
