package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/storage"
)

var errEncrypted = errors.New("it is encrypted, which weir does not read")

// storedFile is a file with its footer read.
type storedFile struct {
	at      io.ReaderAt
	size    int64
	outage  error // the storage's failure, if that is what lies behind an error
	groups  []format.RowGroup
	root    *node
	columns int
}

func (f *storedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.at.ReadAt(p, offset)
	if n == len(p) {
		return n, nil
	}
	if storage.Failed(err) {
		f.outage = storage.Failure(err)
	}
	return n, err
}

// blame tells a failure of the storage from one of the content.
func (f *storedFile) blame(err error) error {
	if f.outage != nil {
		return f.outage
	}
	return fmt.Errorf("%w: %s", formats.ErrBrokenFile, err.Error())
}

func openFile(file formats.File) (*storedFile, error) {
	f := &storedFile{at: file.At, size: file.Size}
	if err := f.readFooter(); err != nil {
		return nil, f.blame(err)
	}
	return f, nil
}

func (f *storedFile) readFooter() error {
	var tail [8]byte
	if f.at == nil || f.size < int64(len(magic)+len(tail)) {
		return errors.New("it is too short to be a Parquet file")
	}
	if _, err := f.ReadAt(tail[:], f.size-8); err != nil {
		return err
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(tail[4:]) == "PARE":
		return errEncrypted
	case string(tail[4:]) != magic:
		return errors.New("it does not end as a Parquet file does; it is cut short, still being written, or in another format")
	case size > f.size-12:
		return errShort
	case size > maxFooterBytes:
		return fmt.Errorf("its footer is larger than the limit of %d MiB; write it with fewer row groups", maxFooterBytes>>20)
	}
	footer := make([]byte, size)
	if _, err := f.ReadAt(footer, f.size-8-size); err != nil {
		return err
	}
	var meta format.FileMetaData
	if _, err := unmarshal(footer, &meta); err != nil {
		return err
	}
	parser := treeParser{rest: meta.Schema}
	root, err := parser.parse(0)
	if err != nil {
		return err
	}
	root.SchemaElement = &format.SchemaElement{} // whatever it claims, the root is a struct
	f.root, f.columns, f.groups = root.content(0, 0), parser.columns, meta.RowGroups
	return nil
}

func (*fileFormat) InferSchema(_ context.Context, file formats.File) (column.Schema, error) {
	f, err := openFile(file)
	if err != nil {
		return nil, err
	}
	return inferred(f.root.typ).Fields(), nil
}

// reader puts the rows of a file together from its leaves.
type reader struct {
	file    *storedFile
	zone    *time.Location
	fields  []*assembler // for each of the schema; nil where unused
	cursors []*cursor

	groupRows, row int64 // left in the open row group; read from the file
	records        []formats.Record
	rowBytes       int
	misfit         error // why the row being read is a failure
	err            error
}

func (f *fileFormat) OpenFile(_ context.Context, file formats.File, schema column.Schema, used []bool) (formats.FileDecoder, error) {
	stored, err := openFile(file)
	if err != nil {
		return nil, err
	}
	has := stored.root.typ.Fields()
	if len(schema) > 0 && !slices.ContainsFunc(schema, func(f column.Field) bool { return has.Index(f.Name) >= 0 }) {
		return nil, stored.blame(fmt.Errorf("it has none of the schema's columns; its own are %v", has.Names()))
	}
	r := &reader{file: stored, zone: f.zone, fields: make([]*assembler, len(schema))}
	for i, field := range schema {
		if used[i] {
			if r.fields[i], err = r.match(stored.root.child(field.Name), field.Type, field.Name); err != nil {
				return nil, stored.blame(err)
			}
		}
	}
	return r, nil
}

func (r *reader) Next(out *column.Batch, limit int) ([]formats.Record, []formats.Failure, error) {
	r.records = r.records[:0]
	var failures []formats.Failure
	for size := 0; len(r.records) < limit && size < formats.MaxRecordBytes && r.err == nil; size += r.rowBytes {
		if r.groupRows == 0 {
			r.rowBytes, r.err = 0, r.nextGroup()
			continue
		}
		r.rowBytes, r.misfit = 0, nil
		for i, a := range r.fields {
			if a != nil {
				r.read(a, out.Columns[i])
			}
		}
		switch {
		case r.err != nil:
			out.Truncate(out.Rows)
			continue
		case r.misfit != nil:
			out.Truncate(out.Rows)
			out.AppendNull()
			failures = append(failures, formats.Failure{Row: len(r.records), Err: r.misfit})
		default:
			out.Rows++
		}
		r.row, r.groupRows = r.row+1, r.groupRows-1
		// A row has no bytes of its own, and a nil value would be a tombstone.
		r.records = append(r.records, formats.Record{Value: []byte{}, Offset: r.row})
	}
	if len(r.records) == 0 {
		return nil, nil, r.err
	}
	return r.records, failures, nil
}

func (r *reader) nextGroup() error {
	for _, c := range r.cursors {
		if c.more() {
			return r.file.blame(fmt.Errorf("column %s has more values than its row group has rows", c.leaf.name))
		}
	}
	if len(r.file.groups) == 0 {
		return io.EOF
	}
	group := &r.file.groups[0]
	r.file.groups, r.groupRows = r.file.groups[1:], group.NumRows
	if group.NumRows < 0 || len(group.Columns) != r.file.columns {
		return r.file.blame(errShort)
	}
	for _, c := range r.cursors {
		if err := c.open(r.file, &group.Columns[c.leaf.column]); err != nil {
			return r.file.blame(fmt.Errorf("column %s: %w", c.leaf.name, err))
		}
	}
	return nil
}

func (*reader) Close() error { return nil }
