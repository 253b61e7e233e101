package fixed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/cell"
	"github.com/weirstream/weir/internal/feed"
	"github.com/weirstream/weir/internal/lines"
)

// split cuts a record into its trimmed fields. It may end early, as editors drop trailing spaces.
func split(cells [][]byte, record []byte, widths []int) ([][]byte, error) {
	if cells = cells[:0]; !utf8.Valid(record) {
		return cells, lines.ErrEncoding
	}
	for _, width := range widths {
		size := 0
		for ; width > 0 && size < len(record); width-- {
			for size++; size < len(record) && !utf8.RuneStart(record[size]); {
				size++
			}
		}
		cells, record = append(cells, cell.Trim(record[:size])), record[size:]
	}
	if len(cell.Trim(record)) > 0 {
		return cells, fmt.Errorf("%.40q follows the last field; check `widths`", record)
	}
	return cells, nil
}

// splitRecord is the feed.Splitter of a header or footer. Without widths, all after the prefix is one field.
func splitRecord(line []byte, r *feed.Record) ([][]byte, bool) {
	rest, ok := bytes.CutPrefix(line, []byte(r.Prefix))
	if r.Widths == nil {
		return [][]byte{cell.Trim(rest)}, ok
	}
	fields, err := split(nil, rest, r.Widths)
	if err != nil {
		fields = append(fields, rest) // one too many
	}
	return fields, ok
}

// parsers has the parser of each used column, and nil for the others.
type parsers []*cell.Parser

func (f *format) parsers(schema column.Schema, used []bool, survey *cell.Survey) (ps parsers, err error) {
	ps = make(parsers, len(schema))
	for i, field := range schema {
		if used[i] && err == nil {
			ps[i], err = cell.NewParser(field, f.style, survey.Of(i))
		}
	}
	return ps, errors.Join(err, f.check(schema))
}

func (ps parsers) fill(out *column.Batch, cells [][]byte) error {
	for i, p := range ps {
		if p != nil {
			if err := p.Append(out.Columns[i], cells[i], false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *format) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	return f.MessageDecoder(schema, used, f.newDecoder)
}

func (f *format) newDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	ps, err := f.parsers(schema, used, nil)
	var cells [][]byte
	return lines.Messages(func(data []byte, out *column.Batch) (err error) {
		if cells, err = split(cells, data, f.Widths); err != nil {
			return err
		}
		return ps.fill(out, cells)
	}), err
}

// table is a file being read.
type table struct {
	f      *format
	in     *lines.Reader
	frame  *feed.Frame
	header []string
	cells  [][]byte
}

func (f *format) open(file formats.File, schema column.Schema) (*table, error) {
	in, err := lines.Open(file, f.Encoding)
	if err != nil {
		return nil, err
	}
	t := &table{f: f, in: in, frame: f.NewFrame(schema, f.style, splitRecord), header: make([]string, len(f.Widths))}
	// An error stays with the reader, and comes again in place of the first record.
	for n := 0; n < f.SkipRows && err == nil; n++ {
		_, err = in.Next()
	}
	if err := t.frame.Begin(in); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	if f.Header {
		_, _ = t.next()
		for i, name := range t.cells {
			t.header[i] = string(name)
		}
	}
	return t, nil
}

// skim returns the next line that is not blank.
func (t *table) skim(*column.Batch) (lines.Record, error) {
	for {
		if r, err := t.in.Next(); err != nil || r.Bad != nil || len(bytes.Trim(r.Data, " \t\x1a")) > 0 {
			return r, err
		}
	}
}

// next splits the next record.
func (t *table) next() (lines.Record, error) {
	r, err := t.skim(nil)
	if err == nil && r.Bad == nil {
		t.cells, r.Bad = split(t.cells, r.Data, t.f.Widths)
	}
	return r, err
}

// NextCells implements cell.Table.
func (t *table) NextCells() ([][]byte, error) {
	r, err := t.next()
	for err == nil && r.Bad != nil {
		r, err = t.next()
	}
	return t.cells, err
}

func (f *format) census(ctx context.Context, file formats.File, limit int) (*table, *cell.Census, error) {
	t, err := f.open(file, nil)
	if err != nil {
		return nil, nil, err
	}
	defer t.in.Close()
	census, err := cell.TakeCensus(ctx, t, len(f.Widths), f.style, limit)
	return t, census, err
}

func (f *format) InferSchema(ctx context.Context, file formats.File) (schema column.Schema, err error) {
	t, census, err := f.census(ctx, file, 0)
	if err != nil {
		return nil, err
	}
	for i, name := range cell.Names(t.header) {
		schema = append(schema, column.Field{Name: name, Type: census.Type(i)})
	}
	return f.AddColumns(schema), nil
}

func (f *format) OpenFile(ctx context.Context, file formats.File, schema column.Schema, used []bool) (formats.FileDecoder, error) {
	return feed.OpenFile(ctx, f, file, schema, used)
}

// OpenText implements feed.Format.
func (f *format) OpenText(ctx context.Context, file formats.File, schema column.Schema) (*feed.Text, error) {
	t, err := f.open(file, schema)
	if err != nil {
		return nil, err
	}
	census := sync.OnceValues(func() (*cell.Census, error) {
		_, census, err := f.census(ctx, file, cell.SurveyBytes)
		return census, err
	})
	return &feed.Text{In: t.in, Frame: t.frame, Rows: func(in *lines.Reader, used []bool) (feed.RowReader, error) {
		own, survey := &table{f: f, in: in}, &cell.Survey{Take: census}
		if used == nil {
			return own.skim, nil
		}
		ps, err := f.parsers(t.frame.Rest, used, survey)
		return func(out *column.Batch) (lines.Record, error) {
			r, err := own.next()
			if err != nil || r.Bad != nil {
				return r, err
			}
			r.Bad = ps.fill(out, own.cells)
			return r, survey.Err
		}, err
	}}, nil
}
