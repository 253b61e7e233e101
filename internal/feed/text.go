package feed

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/lines"
)

// Format is a format whose files can be cut into blocks.
type Format interface {
	HeaderFields() []string
	// OpenText reads a file up to its first row.
	OpenText(ctx context.Context, file formats.File, schema column.Schema) (*Text, error)
}

// RowReader appends the values of the next record to the vectors, and does not count the row.
type RowReader func(out *column.Batch) (lines.Record, error)

// Text is a file of lines that is being read.
type Text struct {
	In *lines.Reader
	*Frame
	// Rows returns a reader of the frame's Rest from in, which is In or a block of it. With nil for used,
	// that only finds the records. Rows and its readers may run beside Cut and one another.
	Rows func(in *lines.Reader, used []bool) (RowReader, error)
	// Span, unless it is nil, measures the record at the start of In, whose first line has a Quote.
	Span  func() (size int, err error)
	Quote byte
}

// End checks the footer, once Cut has given io.EOF and all blocks together had so many records.
func (t *Text) End(records int64) error { return t.end(t.In, records) }

// Close closes the file.
func (t *Text) Close() error { return t.In.Close() }

// OpenFile is formats.FileReader's for a Format.
func OpenFile(ctx context.Context, format Format, file formats.File, schema column.Schema, used []bool) (formats.FileDecoder, error) {
	t, err := format.OpenText(ctx, file, schema)
	if err != nil {
		return nil, err
	}
	read, err := t.Rows(t.In, t.Used(used))
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return &fileDecoder{FileDecoder: lines.NewFileDecoder(t, read), text: t}, nil
}

type fileDecoder struct {
	formats.FileDecoder
	text    *Text
	records int64
}

func (d *fileDecoder) Next(out *column.Batch, limit int) ([]formats.Record, []formats.Failure, error) {
	view := d.text.View(out)
	records, failed, err := d.FileDecoder.Next(view, limit)
	d.text.Fill(out, view)
	if d.records += int64(len(records)); errors.Is(err, io.EOF) {
		if broken := d.text.End(d.records); broken != nil {
			err = broken
		}
	}
	return records, failed, err
}

// A block ends once it has reached blockBytes or its lines. It grows by about stepBytes at a time.
const (
	blockBytes = 384 << 10
	// fewLines is the limit below which it grows a record at a time.
	fewLines  = 1000
	stepBytes = 8 << 10
)

// Block is a run of whole records.
type Block struct {
	Data []byte
	// Line is the number of its first line, and Lines no less than the number of its records.
	Line, Lines int64
	// Open tells that its last line has no ending.
	Open bool
	// tooLarge tells that Data is only the start of one record.
	tooLarge bool
}

// Cut copies the next block, of about so many lines at most, into buf's memory. After the last it returns io.EOF.
func (t *Text) Cut(buf []byte, most int) (Block, error) {
	b := Block{Data: buf[:0], Line: t.In.Line}
	for len(b.Data) < blockBytes && t.In.Line-b.Line < int64(most) {
		size, err := t.step(most < fewLines)
		if err != nil && len(b.Data) > 0 {
			break // it comes again
		} else if errors.Is(err, lines.ErrTooLarge) {
			r, err := t.In.Next()
			return Block{Data: append(b.Data, r.Data...), Line: b.Line, Lines: 1, tooLarge: true}, err
		} else if err != nil {
			return b, err
		}
		b.Data = append(b.Data, t.In.Window()[:size]...)
		t.In.Consume(size)
	}
	if b.Lines, b.Open = t.In.Line-b.Line, b.Data[len(b.Data)-1] != t.In.Ending; b.Open {
		b.Lines++
	}
	return b, nil
}

// step measures some whole records at the start of the window. Lines without quotes need no closer look.
func (t *Text) step(single bool) (int, error) {
	line, size, err := t.In.Peek()
	if err != nil {
		return 0, err
	}
	if t.Span != nil && bytes.IndexByte(line, t.Quote) >= 0 {
		return t.Span()
	} else if single {
		return size, nil
	}
	plain := t.In.Window()
	if plain = plain[:min(len(plain), stepBytes)]; t.Span != nil {
		if quote := bytes.IndexByte(plain, t.Quote); quote >= 0 {
			plain = plain[:quote]
		}
	}
	return max(size, bytes.LastIndexByte(plain, t.In.Ending)+1), nil
}

// BlockDecoder decodes blocks of one file, in any order. It belongs to one goroutine at a time.
type BlockDecoder struct {
	text *Text
	in   *lines.Reader
	read RowReader
}

// NewBlockDecoder returns a decoder of the used columns. With nil for those it can only Count.
func (t *Text) NewBlockDecoder(used []bool) (_ *BlockDecoder, err error) {
	d := &BlockDecoder{text: t, in: &lines.Reader{Ending: t.In.Ending}}
	d.read, err = t.Rows(d.in, t.Used(used))
	return d, err
}

// Count returns the number of a block's records.
func (d *BlockDecoder) Count(b Block) (records int64) {
	if b.tooLarge {
		return 1
	}
	for d.in.Reset(b.Data, b.Line); ; records++ {
		if _, err := d.read(nil); err != nil {
			return records
		}
	}
}

// Decode appends a row to out for each record, and hands the record to take. Its Data lies in the block.
func (d *BlockDecoder) Decode(b Block, out *column.Batch, take func(lines.Record)) error {
	view := d.text.View(out)
	defer d.text.Fill(out, view)
	if b.tooLarge {
		view.AppendNull()
		take(lines.Record{Data: b.Data, Line: b.Line, Bad: lines.ErrTooLarge})
		return nil
	}
	for d.in.Reset(b.Data, b.Line); ; {
		r, err := d.read(view)
		switch {
		case err == nil && r.Bad == nil:
			view.Rows++
		case err == nil:
			view.Truncate(view.Rows)
			view.AppendNull()
		case errors.Is(err, io.EOF):
			return nil
		default:
			view.Truncate(view.Rows)
			return err
		}
		take(r)
	}
}
