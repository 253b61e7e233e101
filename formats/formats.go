// Package formats is the contract between weir and the ways rows are written as bytes.
//
// A format is a package that exports a Type. What it can do is told by the
// interfaces that its Format implements. A Format is safe for concurrent use;
// each decoder and encoder that it makes belongs to one goroutine.
package formats

import (
	"context"
	"io"
	"time"

	"github.com/weirstream/weir/formats/column"
)

// Type is a format as the pipeline file names it.
type Type struct {
	Name string
	// Extensions lists the endings of this format's files, dot included.
	Extensions []string
	// New checks the settings, every key of the `format` mapping but `type`. It connects to nothing.
	New func(Spec) (Format, error)
}

// Spec is what a format is made from.
type Spec struct {
	Options Options
	// Location is the pipeline's time zone, for times written without one.
	Location *time.Location
	// Registry is the `kafka.registry` mapping in force, or nil.
	Registry Options
	// Topic is the topic read or written, if there is exactly one.
	Topic string
	// Key tells that the format is for message keys.
	Key bool

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// Format is a format with its settings. It implements at least one of
// MessageReader, MessageWriter, FileReader and FileWriter.
type Format interface {
	Name() string
}

// Header is one header of a message. A nil Value is NULL.
type Header struct {
	Key   string
	Value []byte
}

// Record is one message as a source read it. A nil Key or Value is NULL.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Offset     int64
	// Timestamp is in microseconds since the Unix epoch.
	Timestamp int64
}

// Message is a record on its way to a topic. A zero Timestamp means the time of sending.
type Message struct {
	Topic      string
	Key, Value []byte
	Headers    []Header
	Timestamp  int64
}

// Failure says why one row of a batch cannot be used. Lists of them are in row order.
type Failure struct {
	Row int
	Err error
}

// MessageReader is a format that decodes one row from each message.
type MessageReader interface {
	// NewDecoder returns a decoder of the schema's fields that are flagged as used.
	NewDecoder(schema column.Schema, used []bool) (Decoder, error)
}

// Decoder turns messages into columns.
type Decoder interface {
	// Decode appends exactly one row for each record to out, which has a vector for each used
	// field and nil for the others. A record with a nil Value gives a row of NULLs. So does one
	// that cannot be decoded, which is also reported, by its index in records.
	// An error is an outage: the same records will be offered again.
	Decode(ctx context.Context, records []Record, out *column.Batch) ([]Failure, error)
}

// SchemaSource is a format that knows its columns, from a file or a registry,
// so that the pipeline need not give them.
type SchemaSource interface {
	// Schema returns the columns, or nil if the settings do not determine them.
	Schema(ctx context.Context) (column.Schema, error)
	// Remote reports whether Schema connects to anything.
	Remote() bool
}

// ColumnAdder is a format that yields columns beyond the declared ones, as a change envelope yields `_op`.
type ColumnAdder interface {
	// AddColumns returns the schema followed by those of the format's own columns that it lacks.
	// Decoders are made for the result.
	AddColumns(declared column.Schema) column.Schema
}

// MessageInferrer is a format whose messages, put one to a line, are not a file that it could infer their schema from.
type MessageInferrer interface {
	// InferFromMessages works out the columns from the values of some messages.
	InferFromMessages(ctx context.Context, messages [][]byte) (column.Schema, error)
}

// MessageWriter is a format that encodes each row as one message.
type MessageWriter interface {
	// NewEncoder refuses a schema that the format cannot hold. It connects to nothing.
	NewEncoder(schema column.Schema) (Encoder, error)
}

// Encoder turns rows into messages.
type Encoder interface {
	// Prepare is called before the rows of each batch. It returns the headers that every message
	// must carry. An error is an outage.
	Prepare(ctx context.Context) ([]Header, error)
	// AppendRow appends the encoding of one row to dst. An error refuses that row alone.
	AppendRow(dst []byte, rows *column.Batch, row int) ([]byte, error)
}

// FileWriter is a format that writes whole files.
type FileWriter interface {
	// Extension is what the files' names end in, such as ".parquet" or ".jsonl.gz".
	Extension() string
	// NewFile starts a file on w. It refuses a schema that the format cannot hold.
	NewFile(w io.Writer, schema column.Schema) (FileEncoder, error)
}

// RowChecker is a FileWriter that cannot hold every value of the types it accepts.
type RowChecker interface {
	// CheckRows lists the rows that a FileEncoder must not be given.
	CheckRows(rows *column.Batch) []Failure
}

// FileEncoder writes one file. After an error the file is useless.
type FileEncoder interface {
	// Write adds the rows [from, to) and keeps no reference to them.
	Write(rows *column.Batch, from, to int) error
	// Size estimates the length of the file, were it closed now.
	Size() int64
	// Memory returns the bytes held that have not reached the writer.
	Memory() int64
	// Close finishes the file. It does not close the writer.
	Close() error
}

// File is a file to be read. Compression around a text file has been taken off already.
type File struct {
	Name string
	// Open returns the content from its start.
	Open func() (io.ReadCloser, error)
	// At and Size give random access to the stored bytes.
	At   io.ReaderAt
	Size int64
}

// FileReader is a format that reads whole files.
type FileReader interface {
	// InferSchema works out the columns from the file itself.
	InferSchema(ctx context.Context, file File) (column.Schema, error)
	// OpenFile returns a decoder of the schema's fields that are flagged as used.
	OpenFile(ctx context.Context, file File, schema column.Schema, used []bool) (FileDecoder, error)
}

// FileDecoder reads one file from its start. Reading it again gives the same records.
type FileDecoder interface {
	// Next appends up to limit rows to out, as a Decoder does, and returns each one's record:
	// Value is its original bytes, valid until the next call, and Offset its line or row number
	// from 1. After the last it returns io.EOF and no records. An error that wraps ErrBrokenFile
	// means that the rest cannot be read; any other comes from the file's storage.
	Next(out *column.Batch, limit int) ([]Record, []Failure, error)
	Close() error
}
