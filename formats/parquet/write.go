package parquet

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/validtext"
)

const (
	// maxGroupRows bounds a row group whatever its size, which also keeps dictionaries within the processor's caches.
	maxGroupRows = 1 << 19
	// strideRows and strideBytes bound the rows added between looks at the limits of pages and row groups.
	strideRows  = 512
	strideBytes = 1 << 20
	// createdBy has the form that Java readers must be able to parse before they trust the statistics of strings.
	createdBy = "weir version 1"
)

// fileWriter holds one row group, encoded and compressed, until it is full.
type fileWriter struct {
	*layout
	settings
	w         io.Writer
	written   int64
	groupRows int
	groups    []format.RowGroup
	// footerBase and footerPerGroup estimate the footer.
	footerBase, footerPerGroup int64
}

func (f *fileFormat) NewFile(w io.Writer, schema column.Schema) (formats.FileEncoder, error) {
	l, err := layOut(schema)
	if err != nil {
		return nil, err
	}
	file := &fileWriter{layout: l, settings: f.settings, w: w, footerBase: 40, footerPerGroup: 20}
	for _, e := range l.elements {
		file.footerBase += int64(16 + len(e.Name))
	}
	for _, c := range l.columns {
		file.footerPerGroup += 64
		for _, name := range c.names {
			file.footerPerGroup += int64(len(name))
		}
	}
	return file, nil
}

// CheckRows lists the rows with text that is not UTF-8, for which readers would refuse the file.
func (*fileFormat) CheckRows(rows *column.Batch) []formats.Failure { return validtext.Check(rows, nil) }

// scratches lends the buffers that a page passes through, so that an open file does not hold its own.
var scratches = sync.Pool{New: func() any { return new(scratch) }}

type scratch struct {
	codec               codec
	page, part, encoded []byte
	indexes             []int32
}

func (f *fileWriter) borrow() *scratch {
	s := scratches.Get().(*scratch)
	s.codec = f.Compression
	return s
}

func (f *fileWriter) Write(rows *column.Batch, from, to int) error {
	s := f.borrow()
	defer scratches.Put(s)
	stride := max(1, min(strideRows, strideBytes*rows.Rows/(rows.Size()+1)))
	for from < to {
		end := min(to, from+stride, from+maxGroupRows-f.groupRows)
		held := 0
		for _, c := range f.columns {
			if err := c.add(rows.Columns[c.steps[0].index], from, end, s); err != nil {
				return err
			}
			held += c.held()
		}
		f.groupRows, from = f.groupRows+end-from, end
		if f.groupRows == maxGroupRows || held >= int(f.RowGroupSize) {
			if err := f.endGroup(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *fileWriter) emit(parts ...[]byte) error {
	if f.written == 0 {
		parts = append([][]byte{[]byte(magic)}, parts...)
	}
	for _, part := range parts {
		n, err := f.w.Write(part)
		if f.written += int64(n); err != nil {
			return err
		}
	}
	return nil
}

func (f *fileWriter) endGroup(s *scratch) error {
	if err := f.emit(); err != nil {
		return err
	}
	group := format.RowGroup{NumRows: int64(f.groupRows), FileOffset: f.written, Ordinal: int16(len(f.groups))}
	for _, c := range f.columns {
		meta, pages, err := c.endChunk(f.written, s)
		if err != nil {
			return err
		}
		if err := f.emit(pages...); err != nil {
			return err
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
		group.TotalByteSize += meta.TotalUncompressedSize
		group.TotalCompressedSize += meta.TotalCompressedSize
	}
	f.groups, f.groupRows = append(f.groups, group), 0
	return nil
}

func (f *fileWriter) Size() int64 {
	size := f.written + f.footerBase + f.footerPerGroup*int64(len(f.groups)+min(f.groupRows, 1))
	for _, c := range f.columns {
		size += c.size()
	}
	return size
}

func (f *fileWriter) Memory() int64 {
	const chunkMetadata = 600
	held := chunkMetadata * len(f.columns) * (len(f.groups) + 1)
	for _, c := range f.columns {
		held += c.memory()
	}
	return int64(held)
}

func (f *fileWriter) Close() error {
	s := f.borrow()
	defer scratches.Put(s)
	if f.groupRows > 0 {
		if err := f.endGroup(s); err != nil {
			return err
		}
	}
	meta := format.FileMetaData{Version: 1, Schema: f.elements, RowGroups: f.groups, CreatedBy: createdBy}
	for _, group := range f.groups {
		meta.NumRows += group.NumRows
	}
	for range f.columns {
		meta.ColumnOrders = append(meta.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &meta)
	if err != nil {
		return err
	}
	return f.emit(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}
