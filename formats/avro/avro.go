// Package avro reads and writes Apache Avro: bare messages, single-object messages, messages
// framed for a Schema Registry, and container files.
//
// Its decoder is compiled from the writer's schema and the columns in use, and goes from bytes
// straight to columns.
package avro

import (
	"context"
	"os"
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/registry"
	"github.com/weirstream/weir/internal/value"
)

// Type returns the format `avro`.
func Type() formats.Type {
	return formats.Type{Name: "avro", Extensions: []string{".avro"}, New: newFormat}
}

// The framings that need no registry.
const (
	singleObject = "single_object"
	noFraming    = "none"
)

type settings struct {
	// SchemaFile holds the reader's schema, which is also the writer's where nothing else names one.
	SchemaFile string `yaml:"schema_file"`
	// WriterSchemas are the other schemas that single-object messages may have been written with.
	WriterSchemas []string `yaml:"writer_schemas"`
	Subject       string   `yaml:"subject"`
	Register      *bool    `yaml:"register"`
	Framing       string   `yaml:"framing"`
	// Envelope is "debezium" if each record is a change event around a row.
	Envelope string `yaml:"envelope"`
	// TimestampUnit is the unit of a plain long in a TIMESTAMP column.
	TimestampUnit value.Unit `yaml:"timestamp_unit"`
	// Compression applies to the files written.
	Compression string `yaml:"compression"`
}

type format struct {
	settings
	rules    coerce.Rules
	lone     string    // the column of a message that is no record
	given    *document // from SchemaFile, or nil
	writers  []*schema
	registry *registry.Client // nil if messages are not framed for one
}

func newFormat(spec formats.Spec) (formats.Format, error) {
	f := &format{settings: settings{Compression: "snappy"}, lone: "value"}
	if spec.Key {
		f.lone = "key"
	}
	var err error
	if spec.Options != nil {
		if err = f.configure(spec.Options); err != nil {
			return nil, err
		}
	}
	f.rules = coerce.Rules{Unit: f.TimestampUnit, Zone: spec.Location}
	keys := registry.Keys{Subject: f.Subject, Framing: f.Framing, Register: f.Register}
	if f.registry, err = keys.Connect(spec, registry.Avro, singleObject, noFraming); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *format) configure(options formats.Options) (err error) {
	if err := options.Decode(&f.settings); err != nil {
		return err
	}
	switch {
	case f.Envelope != "" && !f.debezium():
		return options.Errorf("envelope", "unknown envelope %q; the only one is debezium", f.Envelope)
	case !slices.Contains([]string{"snappy", "deflate", "none"}, f.Compression):
		return options.Errorf("compression", "the compression of Avro files is snappy, deflate or none")
	case f.SchemaFile == "" && (f.WriterSchemas != nil || f.Framing == singleObject):
		return options.Errorf("", "single-object messages need schema_file")
	case f.WriterSchemas != nil && f.Framing == "":
		f.Framing = singleObject
	}
	if f.SchemaFile != "" {
		if f.given, err = load(options, "schema_file", f.SchemaFile); err != nil {
			return err
		}
	}
	for _, path := range f.WriterSchemas {
		writer, err := load(options, "writer_schemas", path)
		if err != nil {
			return err
		}
		f.writers = append(f.writers, writer.schema)
	}
	return nil
}

func load(options formats.Options, key, path string) (*document, error) {
	text, err := os.ReadFile(options.Path(path))
	if err != nil {
		return nil, options.Errorf(key, "%v", err)
	}
	parsed, err := parse(string(text))
	if err != nil {
		return nil, options.Errorf(key, "%s is %v", path, err)
	}
	return parsed, nil
}

func (*format) Name() string { return "avro" }

func (f *format) Remote() bool {
	return f.given == nil && f.registry != nil && f.registry.Subject != ""
}

func (f *format) Schema(ctx context.Context) (column.Schema, error) {
	if f.given != nil {
		return f.columns(f.given.schema)
	} else if !f.Remote() {
		return nil, nil
	}
	return f.registry.Columns(ctx, func(latest *registry.Schema) (column.Schema, error) {
		parsed, err := parse(latest.Text, latest.References...)
		if err != nil {
			return nil, err
		}
		return f.columns(parsed.schema)
	})
}

func (f *format) columns(s *schema) (column.Schema, error) {
	if f.debezium() {
		if s = changedRow(s); s == nil {
			return nil, errNoEnvelope
		}
	}
	return columnsOf(s, f.lone)
}
