// Package protobuf reads and writes Protocol Buffers: bare messages, messages framed for a
// Schema Registry, and files of messages that each follow their length.
//
// Its decoder is compiled from a message's descriptor and the columns in use, and goes from
// bytes straight to columns.
package protobuf

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/registry"
	"github.com/weirstream/weir/internal/value"
)

// Type returns the format `protobuf`.
func Type() formats.Type {
	return formats.Type{Name: "protobuf", Extensions: []string{".pb"}, New: newFormat}
}

type settings struct {
	// SchemaFile is a .proto file, or under any other ending a descriptor set.
	SchemaFile string `yaml:"schema_file"`
	// ImportPaths are searched for imports, before the directory of SchemaFile.
	ImportPaths []string `yaml:"import_paths"`
	// Message names the type, in full or by its last parts.
	Message  string `yaml:"message"`
	Subject  string `yaml:"subject"`
	Register *bool  `yaml:"register"`
	Framing  string `yaml:"framing"`
	// TimestampUnit is the unit of a plain integer in a TIMESTAMP column.
	TimestampUnit value.Unit `yaml:"timestamp_unit"`
}

type format struct {
	settings
	rules    coerce.Rules
	key      bool
	given    protoreflect.MessageDescriptor // from SchemaFile, or nil
	registry *registry.Client               // nil if messages are not framed for one
	checkers sync.Pool                      // of *encoder
}

var errNoSchema = errors.New("a Protobuf message cannot be read without its schema; set schema_file in the format, or for a topic add registry to the kafka block")

func newFormat(spec formats.Spec) (_ formats.Format, err error) {
	f := &format{key: spec.Key}
	if spec.Options != nil {
		if err := spec.Options.Decode(&f.settings); err != nil {
			return nil, err
		}
	}
	if f.SchemaFile != "" {
		files, err := f.load(spec.Options)
		if err != nil {
			return nil, spec.Options.Errorf("schema_file", "%v", err)
		}
		if f.given, err = choose(files, f.Message, true); err != nil {
			return nil, spec.Options.Errorf("message", "%v", err)
		}
	}
	f.rules = coerce.Rules{Unit: f.TimestampUnit, Zone: spec.Location}
	keys := registry.Keys{Subject: f.Subject, Framing: f.Framing, Register: f.Register}
	if f.registry, err = keys.Connect(spec, registry.Protobuf, "none"); err != nil {
		return nil, err
	}
	return f, nil
}

func (*format) Name() string { return "protobuf" }

func (f *format) Remote() bool {
	return f.given == nil && f.registry != nil && f.registry.Subject != ""
}

func (f *format) Schema(ctx context.Context) (column.Schema, error) {
	if f.given != nil {
		return columnsOf(f.given)
	} else if !f.Remote() {
		return nil, nil
	}
	return f.registry.Columns(ctx, func(latest *registry.Schema) (column.Schema, error) {
		message, err := f.messageOf(latest)
		if err != nil {
			return nil, err
		}
		return columnsOf(message)
	})
}

// messageOf returns the type that the settings pick from a registered schema: by default its first.
func (f *format) messageOf(schema *registry.Schema) (protoreflect.MessageDescriptor, error) {
	file, err := compileRegistered(schema)
	if err != nil {
		return nil, err
	}
	return choose([]protoreflect.FileDescriptor{file}, f.Message, false)
}
