// Package assemble turns a pipeline file into what the engine runs: it makes the formats and
// connectors, and builds the plan. Each mistake is reported at its place in the file.
package assemble

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/native"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/hooks"
	"github.com/weirstream/weir/stream/internal/plan"
)

// Options is what a pipeline is assembled from, besides its file.
type Options struct {
	Sources      []connectors.SourceType
	Tables       []connectors.TableType
	Sinks        []connectors.SinkType
	Formats      []formats.Type
	Functions    []*native.Definition
	NewStatement connectors.NewStatement
	Logger       *slog.Logger
	Stdout       io.Writer
	// Connect allows asking a registry or a database for a schema. Nothing else ever connects.
	Connect bool
}

// Assembly is a pipeline with its connectors.
type Assembly struct {
	// Engine lacks its log and disk. It has no plan and no sinks if Unknown lists anything.
	Engine engine.Config
	// Sinks are the file's, and then the default one for rejects if it has none.
	Sinks []*config.Sink
	// Tables are in the order of the pipeline's.
	Tables []Table
	Hooks  *hooks.Set
	// Unknown names the sources and tables whose schema only a connection can tell.
	Unknown []string

	pipeline *config.Pipeline
	options  Options
	open     []connectors.Connector

	functions map[string]*native.Definition
}

// Build assembles a pipeline. The caller closes it.
func Build(ctx context.Context, p *config.Pipeline, o Options) (*Assembly, error) {
	a := &Assembly{pipeline: p, options: o, Engine: engine.Config{
		Name: p.Name, Shards: p.State.Shards, StateMemory: int64(p.State.Memory), Interval: p.Batch.Interval,
		Settings: p.Settings, StrictQueries: map[string]bool{}, Logger: o.Logger, Outages: engine.NewOutages(o.Logger),
	}}
	if p.Rejects.Max < 1 {
		a.Engine.RejectLimit = engine.RejectLimit{Max: float64(p.Rejects.Max), Over: p.Rejects.Over}
	}
	if err := a.build(ctx); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close closes every connector. By then each has made durable all that it ever will.
func (a *Assembly) Close() {
	for _, t := range a.Tables {
		if t.Rows != nil {
			t.Rows.Close()
		}
	}
	for _, connector := range a.open {
		if err := connector.Close(); err != nil {
			a.options.Logger.Debug("cannot close a connector", "error", err)
		}
	}
	if a.open = nil; a.Hooks != nil {
		a.Hooks.Close()
	}
}

func (a *Assembly) build(ctx context.Context) (err error) {
	p := a.pipeline
	if a.Engine.JSON, err = a.json(); err != nil {
		return err
	}
	if err := a.addHooks(); err != nil {
		return err
	}
	if err := a.register(); err != nil {
		return err
	}
	spec := plan.Spec{Location: p.Location, Functions: a.functions, Secrets: p.Node.Secrets()}
	for _, source := range p.Sources {
		described, err := a.addSource(ctx, source)
		if err != nil {
			return err
		}
		spec.Sources = append(spec.Sources, described)
	}
	if err := a.Hooks.CheckNames(); err != nil {
		return err
	}
	for _, table := range p.Tables {
		described, err := a.addTable(ctx, table)
		if err != nil {
			return err
		}
		spec.Tables = append(spec.Tables, described)
	}
	for _, query := range p.Queries {
		process, err := a.process(query)
		if err != nil {
			return err
		}
		spec.Queries = append(spec.Queries, plan.QuerySpec{
			Name: query.Name, SQL: query.SQL, Mode: query.Mode, DedupeKey: query.Dedupe.Key, DedupeWithin: query.Dedupe.Within, TTL: query.TTL,
			Process: process,
		})
		a.Engine.StrictQueries[query.Name] = query.Fail
	}
	a.Sinks = withRejects(p)
	types := make([]connectors.SinkType, len(a.Sinks))
	for i, sink := range a.Sinks {
		if types[i], err = lookUp(sink.Node, "sink", sink.Type, a.options.Sinks, sinkName); err != nil {
			return err
		}
		spec.Sinks = append(spec.Sinks, plan.SinkSpec{Name: sink.Name, From: sink.From, Messages: types[i].Messages})
	}
	if len(a.Unknown) > 0 {
		return a.checkAroundUnknown(spec, types)
	}
	if a.Engine.Plan, err = plan.Build(spec); err != nil {
		return a.locate(err)
	}
	if err := a.Engine.Plan.CheckNames(); err != nil {
		return a.locate(err)
	}
	a.Engine.PlanID = planID(spec) + a.functionsID()
	for i, sink := range a.Sinks {
		if err := a.addSink(sink, types[i], a.Engine.Plan.Sinks[i]); err != nil {
			return err
		}
	}
	return nil
}

// locate moves a planner's error to its place in the file.
func (a *Assembly) locate(err error) error {
	var mistake *plan.Error
	if !errors.As(err, &mistake) {
		return a.pipeline.Node.Wrap(err)
	}
	return a.pipeline.Locate(mistake.Section, mistake.Name, mistake.Key, mistake.Err)
}

// planID hashes all that replicas must agree on to share work.
func planID(spec plan.Spec) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "zone %q\n", spec.Location)
	for _, s := range spec.Sources {
		fmt.Fprintf(hash, "source %q %q %q %q %t\n", s.Name, s.Schema, s.KeySchema, s.EventTime, s.Tombstones)
	}
	for _, t := range spec.Tables {
		fmt.Fprintf(hash, "table %q %q %t\n", t.Name, t.Schema, t.RejectMisses)
	}
	for _, q := range spec.Queries {
		fmt.Fprintf(hash, "query %q %q %q %q %d %d\n", q.Name, q.Mode, q.SQL, q.DedupeKey, q.DedupeWithin, q.TTL)
	}
	for _, s := range spec.Sinks {
		fmt.Fprintf(hash, "sink %q %q\n", s.Name, s.From)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// env is the surroundings of the connector that outages know as what.
func (a *Assembly) env(what string) connectors.Env {
	p := a.pipeline
	return connectors.Env{
		Pipeline: p.Name, Kafka: p.Node.Get("kafka").Options(), KafkaLog: p.KafkaLog(), Location: p.Location,
		Logger: a.options.Logger, Stdout: a.options.Stdout,
		Outage: func(err error) { a.Engine.Outages.Report(what, err) },
	}
}

func sourceName(t connectors.SourceType) string { return t.Name }
func sinkName(t connectors.SinkType) string     { return t.Name }
func formatName(t formats.Type) string          { return t.Name }

// lookUp finds the source, sink or format that a node's `type` names.
func lookUp[T any](node *options.Node, what, name string, types []T, nameOf func(T) string) (T, error) {
	var names []string
	for _, t := range types {
		if nameOf(t) == name {
			return t, nil
		}
		names = append(names, nameOf(t))
	}
	var none T
	if name == "" {
		return none, node.Errorf("", `the key "type" is missing; %s`, options.Suggest("", names))
	}
	return none, node.Errorf("type", "this version of weir has no %s called %q; %s", what, name, options.Suggest(name, names))
}
