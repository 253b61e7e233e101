package protobuf

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/compress"
	"github.com/weirstream/weir/internal/storage"
)

func (*format) Extension() string { return ".pb" }

func (f *format) NewFile(w io.Writer, columns column.Schema) (formats.FileEncoder, error) {
	e, err := f.newEncoder(columns)
	if err != nil {
		return nil, err
	}
	return compress.NewFile(w, compress.None, compress.Layout{Rows: delimited{e}}), nil
}

// delimited puts each message after its length, as Java's writeDelimitedTo does.
type delimited struct{ *encoder }

func (d delimited) AppendRow(dst []byte, rows *column.Batch, row int) ([]byte, error) {
	out, err := d.encoder.AppendRow(append(dst, 0), rows, row)
	if err != nil {
		return dst, err
	}
	return putLength(out, len(dst)+1), nil
}

// CheckRows lists the rows that the message cannot hold.
func (f *format) CheckRows(rows *column.Batch) []formats.Failure {
	e, err := f.checker(rows.Schema)
	if err != nil {
		return nil // NewFile reports it
	}
	defer f.checkers.Put(e)
	return coerce.Misfits(e, rows)
}

// checker reuses an encoder where it can, since deriving a message runs a compiler.
func (f *format) checker(columns column.Schema) (*encoder, error) {
	if e, ok := f.checkers.Get().(*encoder); ok && e.columns.Equal(columns) {
		return e, nil
	}
	return f.newEncoder(columns)
}

func (f *format) InferSchema(context.Context, formats.File) (column.Schema, error) {
	if f.given == nil {
		return nil, fmt.Errorf("%w: %w", formats.ErrBrokenFile, errNoSchema)
	}
	return columnsOf(f.given)
}

// batchBytes ends a call of Next early, so that long records do not add up.
const batchBytes = 16 << 20

type fileDecoder struct {
	io.Closer
	in      *bufio.Reader
	rows    *decoder
	number  int64
	err     error
	arena   bytes.Buffer
	limited io.LimitedReader
	records []formats.Record
}

func (f *format) OpenFile(_ context.Context, file formats.File, columns column.Schema, used []bool) (formats.FileDecoder, error) {
	if f.given == nil {
		return nil, fmt.Errorf("%w: %w", formats.ErrBrokenFile, errNoSchema)
	}
	rows, err := f.newDecoder(columns, used)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", formats.ErrBrokenFile, err)
	}
	content, err := storage.Open(file)
	if err != nil {
		return nil, err
	}
	return &fileDecoder{Closer: content, in: bufio.NewReaderSize(content, 64<<10), rows: rows}, nil
}

func (d *fileDecoder) Next(out *column.Batch, limit int) ([]formats.Record, []formats.Failure, error) {
	d.arena.Reset()
	d.records = d.records[:0]
	for len(d.records) < limit && d.arena.Len() < batchBytes && d.err == nil {
		d.err = d.readRecord()
	}
	if len(d.records) == 0 {
		return nil, nil, d.err
	}
	failures, err := d.rows.Decode(context.Background(), d.records, out)
	return d.records, failures, err
}

// readRecord lets the arena grow only as bytes arrive. Earlier values stay good if it moves.
func (d *fileDecoder) readRecord() error {
	start, err := d.in.Peek(10)
	if err != nil && (len(start) == 0 || !errors.Is(err, io.EOF)) {
		return err
	}
	d.number++
	size, n := protowire.ConsumeVarint(start)
	if n < 0 || size > formats.MaxRecordBytes {
		return fmt.Errorf("%w: the length of record %d is malformed, or above the limit of %d MiB; each message must follow its length as a varint",
			formats.ErrBrokenFile, d.number, formats.MaxRecordBytes>>20)
	}
	_, _ = d.in.Discard(n)
	from := d.arena.Len()
	d.limited = io.LimitedReader{R: d.in, N: int64(size)}
	if _, err := d.arena.ReadFrom(&d.limited); err != nil {
		return err
	} else if d.limited.N > 0 {
		return fmt.Errorf("%w: the file ends within record %d", formats.ErrBrokenFile, d.number)
	}
	d.records = append(d.records, formats.Record{Value: d.arena.Bytes()[from:d.arena.Len():d.arena.Len()], Offset: d.number})
	return nil
}
