// Package json reads and writes rows as JSON objects: one to a message, or one to a line of a file.
//
// Its decoder is compiled from a schema and goes from bytes straight to columns. It holds its
// input to RFC 8259, in the fields that it skips too.
package json

import (
	"io"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/compress"
	"github.com/weirstream/weir/internal/debezium"
	"github.com/weirstream/weir/internal/textfile"
	"github.com/weirstream/weir/internal/value"
)

// Type returns the format `json`.
func Type() formats.Type {
	return formats.Type{Name: "json", Extensions: []string{".jsonl", ".json", ".ndjson"}, New: newFormat}
}

type settings struct {
	// TimestampUnit is the unit of a number in a TIMESTAMP column.
	TimestampUnit value.Unit `yaml:"timestamp_unit"`
	// Envelope is "debezium" if each record is a change event around a row.
	Envelope string `yaml:"envelope"`
	// Compression applies to the files written.
	Compression compress.Codec `yaml:"compression"`
	// Encoding applies to the files read.
	Encoding textfile.Encoding `yaml:"encoding"`
	// Subject, Register and Framing concern the Schema Registry.
	Subject  string `yaml:"subject"`
	Register *bool  `yaml:"register"`
	Framing  string `yaml:"framing"`
}

type format struct {
	settings
	zone *time.Location
}

func newFormat(spec formats.Spec) (formats.Format, error) {
	f := &format{zone: spec.Location}
	if spec.Options == nil {
		return f.withRegistry(spec)
	}
	if err := spec.Options.Decode(&f.settings); err != nil {
		return nil, err
	}
	if f.Envelope != "" && !f.debezium() {
		return nil, spec.Options.Errorf("envelope", "unknown envelope %q; the only one is debezium", f.Envelope)
	}
	return f.withRegistry(spec)
}

func (f *format) debezium() bool { return f.Envelope == "debezium" }

func (*format) Name() string { return "json" }

func (f *format) AddColumns(declared column.Schema) column.Schema {
	if !f.debezium() {
		return declared
	}
	return debezium.AddColumns(declared)
}

func (f *format) NewEncoder(schema column.Schema) (formats.Encoder, error) {
	if f.debezium() {
		return nil, debezium.ErrSink
	}
	return encoder{compileMembers(schema)}, nil
}

func (f *format) Extension() string { return ".jsonl" + f.Compression.Extension() }

func (f *format) NewFile(w io.Writer, schema column.Schema) (formats.FileEncoder, error) {
	rows, err := f.NewEncoder(schema)
	if err != nil {
		return nil, err
	}
	return compress.NewFile(w, f.Compression, compress.Layout{Rows: rows, Ending: "\n"}), nil
}
