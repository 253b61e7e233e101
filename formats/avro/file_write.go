package avro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/linkedin/goavro/v2"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/validtext"
)

const (
	// blockSize is how many bytes of records are gathered before they are compressed and passed on.
	blockSize = 128 << 10
	syncSize  = 16
)

// deflaters are shared, so that an open file holds none.
var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression) // only a bad level is an error
	return w
}}

// fileEncoder has goavro start the file, and adds blocks of records that are encoded already.
// goavro would take each record only as a map.
type fileEncoder struct {
	rows            *encoder
	out             io.Writer
	sync            []byte
	header          []byte // until it is written
	pending, packed []byte
	count           int64 // of the records in pending
	taken, written  int64 // bytes before and after compression
}

func (*format) Extension() string { return ".avro" }

func (f *format) NewFile(w io.Writer, columns column.Schema) (formats.FileEncoder, error) {
	rows, err := f.newEncoder(columns)
	if err != nil {
		return nil, err
	}
	var header bytes.Buffer
	config := goavro.OCFConfig{W: &header, Schema: rows.schema.text, CompressionName: f.Compression}
	if f.Compression == "none" {
		config.CompressionName = goavro.CompressionNullLabel
	}
	if _, err := goavro.NewOCFWriter(config); err != nil {
		return nil, fmt.Errorf("start an Avro file: %w", err)
	}
	return &fileEncoder{rows: rows, out: w, header: header.Bytes(), sync: header.Bytes()[header.Len()-syncSize:]}, nil
}

// CheckRows lists the rows that the schema does not allow, or that are too large to be read back.
func (f *format) CheckRows(rows *column.Batch) []formats.Failure {
	if f.given == nil && rows.Size() < formats.MaxRecordBytes/4 && !mayRefuse(rows.Schema) {
		return validtext.Check(rows, nil)
	}
	e, err := f.newEncoder(rows.Schema)
	if err != nil {
		return nil // NewFile reports it
	}
	return coerce.Misfits(e, rows)
}

// mayRefuse reports whether a derived schema has a map with keys that might not be text.
func mayRefuse(fields column.Schema) bool {
	for _, f := range fields {
		if parts := f.Type.Fields(); f.Type.Kind() == column.Map && parts[0].Type.Kind() == column.Binary || mayRefuse(parts) {
			return true
		}
	}
	return false
}

func (e *fileEncoder) Write(rows *column.Batch, from, to int) (err error) {
	for row := from; row < to && err == nil; row++ {
		if e.pending, err = e.rows.AppendRow(e.pending, rows, row); err != nil {
			return err
		}
		if e.count++; len(e.pending) >= blockSize || e.count == maxEmptyItems {
			err = e.flush()
		}
	}
	return err
}

func (e *fileEncoder) flush() error {
	var counts []byte
	var block []byte
	if e.count > 0 {
		block = e.compress()
		counts = binary.AppendVarint(binary.AppendVarint(nil, e.count), int64(len(block)))
		block = append(block, e.sync...)
	}
	for _, part := range [][]byte{e.header, counts, block} {
		if _, err := e.out.Write(part); err != nil {
			return err
		}
		e.written += int64(len(part))
	}
	e.taken += int64(len(e.pending))
	e.header, e.pending, e.count = nil, e.pending[:0], 0
	return nil
}

func (e *fileEncoder) compress() []byte {
	switch e.rows.format.Compression {
	case "snappy":
		e.packed = snappy.Encode(e.packed[:cap(e.packed)], e.pending)
		e.packed = binary.BigEndian.AppendUint32(e.packed, crc32.ChecksumIEEE(e.pending))
	case "deflate":
		out, w := bytes.NewBuffer(e.packed[:0]), deflaters.Get().(*flate.Writer)
		defer deflaters.Put(w)
		w.Reset(out)
		_, _ = w.Write(e.pending) // a Buffer does not fail
		_ = w.Close()
		e.packed = out.Bytes()
	default:
		return e.pending
	}
	return e.packed
}

// Size takes what is pending to shrink as the blocks before it did.
func (e *fileEncoder) Size() int64 {
	if e.taken == 0 {
		return e.written + int64(len(e.header)+len(e.pending))
	}
	return e.written + int64(float64(len(e.pending))*float64(e.written)/float64(e.taken))
}

func (e *fileEncoder) Memory() int64 { return int64(len(e.header) + cap(e.pending) + cap(e.packed)) }

func (e *fileEncoder) Close() error { return e.flush() }
