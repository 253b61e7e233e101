package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/draft"
)

// DraftOptions says which topic Draft looks at.
type DraftOptions struct {
	// Kafka is the YAML of a pipeline's `kafka` mapping. It is copied into the draft, so its secrets should be variables.
	Kafka string
	Topic string
	// Format names the messages' format. If it is empty, it is detected.
	Format string

	_ growing
}

// Draft reads a topic's newest records, and returns the text of a commented pipeline file for it.
// It joins no group, and commits nothing.
func Draft(ctx context.Context, topic DraftOptions, o Options) (string, error) {
	if !kafka.ValidName(topic.Topic) {
		return "", invalidf("%.300q cannot be the name of a topic: %s", topic.Topic, kafka.NameRule)
	}
	var names []string
	for _, t := range o.Formats {
		names = append(names, t.Name)
	}
	if topic.Format != "" && !slices.Contains(names, topic.Format) {
		return "", invalidf("unknown format %q; %s", topic.Format, options.Suggest(topic.Format, names))
	}
	d := drafter{Draft: draft.Draft{Kafka: topic.Kafka, Topic: topic.Topic, Format: draft.Format{Name: assemble.JSON}}, options: o}
	err := d.work(ctx, topic.Format)
	// The file does not exist yet, so a position in it would not help.
	if mistake, ok := errors.AsType[*options.Error](err); ok {
		err = invalidf("%s", mistake.Message())
	}
	if d.pipeline != nil {
		d.pipeline.finish(&err)
	}
	if err != nil {
		return "", err
	}
	return d.Text(), nil
}

type drafter struct {
	draft.Draft
	options Options
	// pipeline is the draft as it was last read.
	pipeline *Pipeline
}

func (d *drafter) work(ctx context.Context, formatName string) error {
	if err := d.sample(ctx); err != nil {
		return err
	}
	spec := formats.Spec{Registry: d.pipeline.config.Kafka.Registry, Topic: d.Topic}
	detected, err := draft.Detect(ctx, d.Sample.Records, formatName, spec)
	if err == nil {
		d.Format = detected
		err = d.decode(ctx)
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", d.Topic, err)
	}
	if err := d.read(); err != nil {
		return err
	}
	return d.pipeline.load(d.pipeline.config.Node) // A draft that would not load is not given out.
}

// read parses the draft as it stands.
func (d *drafter) read() error {
	documents, err := options.Parse("pipeline.yaml", []byte(d.Text()))
	if err != nil {
		return err
	}
	root := documents[0]
	d.pipeline = &Pipeline{secrets: root.Secrets(), options: d.options.assembling(root.Secrets())}
	d.pipeline.config, err = config.Parse(root)
	return err
}

func (d *drafter) open() (connectors.Source, formats.Format, error) {
	if err := d.read(); err != nil {
		return nil, nil, err
	}
	return assemble.OpenSource(d.pipeline.config, d.pipeline.config.Sources[0], d.pipeline.options)
}

func (d *drafter) sample(ctx context.Context) error {
	source, _, err := d.open()
	if err != nil {
		return err
	}
	defer source.Close()
	d.Sample.Records, d.Sample.Partitions, err = newestRecords(ctx, source)
	if err == nil && len(d.Sample.Records) == 0 {
		return fmt.Errorf("topic %s holds no committed message with a value, so its format cannot be told; send it a few, and try again", d.Topic)
	}
	return err
}

// decode finds the columns, and reads the sample into them.
func (d *drafter) decode(ctx context.Context) error {
	format, schema, err := d.columns(ctx)
	if err == nil && d.Format.Unwrap(schema) {
		format, schema, err = d.columns(ctx)
	}
	if err != nil {
		return err
	}
	if schema, d.LeftOut = draft.Declarable(schema); len(schema) == 0 {
		return fmt.Errorf("none of its fields %.100q can be a column; try --format text", d.LeftOut)
	}
	if adder, ok := format.(formats.ColumnAdder); ok {
		schema = adder.AddColumns(schema)
	}
	messages, ok := format.(formats.MessageReader)
	if !ok {
		return invalidf("%s cannot be read a message at a time", format.Name())
	}
	decoder, err := messages.NewDecoder(schema, slices.Repeat([]bool{true}, len(schema)))
	if err != nil {
		return err
	}
	d.Sample.Rows = column.NewBatch(schema)
	if d.Sample.Failed, err = decoder.Decode(ctx, d.Sample.Records, d.Sample.Rows); err == nil && len(d.Sample.Failed) == len(d.Sample.Records) {
		return fmt.Errorf("none of its newest messages can be read as %s (%w); name another with --format", format.Name(), d.Sample.Failed[0].Err)
	}
	return err
}

func (d *drafter) columns(ctx context.Context) (formats.Format, column.Schema, error) {
	source, format, err := d.open()
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	if knows, ok := format.(formats.SchemaSource); ok && d.Format.Framed {
		schema, err := knows.Schema(ctx)
		if schema == nil && err == nil {
			err = fmt.Errorf("the Schema Registry has no subject %s-value, and does not say which one its messages are of", d.Topic)
		}
		return format, schema, err
	}
	schema, err := inferFromRecords(ctx, format, d.Sample.Records)
	if err != nil {
		err = fmt.Errorf("as %s: %w; name another format with --format", format.Name(), err)
	}
	return format, schema, err
}
