// Package testrun runs test files on the real engine, with the log, the sources, the sinks and
// the clock in memory.
package testrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/memlog"
	"github.com/weirstream/weir/stream/internal/plan"
)

// Result is the outcome of one test.
type Result struct {
	// Name is empty if the test has none. Where is its file and line.
	Name, Where string
	Steps       int
	// Failure describes the first step that went wrong. It is empty if the test passed.
	Failure string
}

// File runs the tests of a file. An error is a mistake in the file or in a pipeline.
// The real connectors are never made: they only tell which sources read files.
func File(ctx context.Context, path string, o assemble.Options) ([]Result, error) {
	documents, err := options.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, document := range documents {
		t, err := parseTest(document)
		if err != nil {
			return results, err
		}
		t.standIn(o.Sources)
		failure, err := t.run(ctx, o, false)
		if err == nil && failure == "" {
			if failure, err = t.run(ctx, o, true); failure != "" {
				failure += "\nThis happens only with a crash and a restore after every step."
			}
		}
		if err != nil {
			return results, err
		}
		results = append(results, Result{Name: t.name, Where: document.Where(), Steps: len(t.steps), Failure: failure})
	}
	return results, nil
}

// standIn replaces the pipeline's connectors, and gives each query and the rejects a sink.
func (t *test) standIn(types []connectors.SourceType) {
	p := t.pipeline
	for _, s := range p.Sources {
		files := slices.ContainsFunc(types, func(t connectors.SourceType) bool { return t.Name == s.Type && t.Files })
		if files && s.Watermark != nil {
			s.Watermark.Advance = cmp.Or(s.Watermark.Advance, "batch")
		}
		s.Type, s.Options = standIn, s.Options.Without("kafka")
		if assemble.FormatName(s.Format) == assemble.JSON {
			// A test has no registry, and its JSON is bare.
			s.Format = s.Format.Without("subject", "register", "framing")
		}
	}
	for _, table := range p.Tables {
		if table.Schema != nil {
			table.Schema, _ = config.WithKeyColumns(table.Schema, table.KeySchema)
		}
		table.Type, table.Format, table.KeyFormat, table.Refresh, table.Preload = standIn, nil, nil, 0, true
	}
	for _, name := range t.outputs() {
		endpoint := config.Endpoint{Node: p.Node.Empty(), Options: p.Node.Empty(), Name: sinkName(name), Type: standIn}
		p.Sinks = append(p.Sinks, &config.Sink{Endpoint: endpoint, From: name})
	}
}

// sinkName cannot clash with a name in a pipeline file.
func sinkName(query string) string { return "_" + query }

// trial is one run of a test.
type trial struct {
	now     time.Time
	sources map[string]*source
	tables  map[string]*table
	raw     rawValues
	cluster *memlog.Cluster
	disk    *memlog.Disk
	plan    *plan.Plan
	engine  *engine.Manual
	// seen counts each output's rows up to the last step.
	seen map[string]int
}

func (t *test) run(ctx context.Context, o assemble.Options, crashing bool) (failure string, err error) {
	r := &trial{
		now: time.Now(), sources: map[string]*source{}, tables: map[string]*table{}, raw: rawValues{},
		cluster: memlog.New(), disk: memlog.NewDisk(), seen: map[string]int{},
	}
	a, err := assemble.Build(ctx, t.pipeline, r.catalog(t, o))
	if err != nil {
		return "", err
	}
	defer a.Close()
	if err := a.LoadTables(ctx); err != nil {
		return "", err
	}
	cfg := a.Engine
	cfg.Disk = r.disk
	cfg.OpenLog = func(_ context.Context, s state.Session) (state.Log, error) { return r.cluster.Open(standIn, s), nil }
	r.plan, r.engine = cfg.Plan, engine.NewManual(cfg, func() time.Time { return r.now })
	defer r.engine.Crash()
	for i, s := range t.steps {
		if err := r.replaceTables(ctx, t, a, s); err != nil {
			return "", err
		}
		if err := r.play(ctx, s); err != nil {
			err = t.pipeline.Node.Secrets().Error(err)
			return fmt.Sprintf("%s: step %d: the pipeline stopped: %v", s.node.Where(), i+1, err), ctx.Err()
		}
		if failure, err := r.judge(i+1, s, t.outputs()); failure != "" || err != nil {
			return failure, err
		}
		if crashing {
			r.engine.Crash()
			r.disk.Wipe()
		}
	}
	return "", nil
}

func (r *trial) catalog(t *test, o assemble.Options) assemble.Options {
	for _, s := range t.pipeline.Sources {
		r.sources[s.Name] = &source{topic: cmp.Or(s.Setting("topic"), s.Name), records: make([][]formats.Record, t.partitions[s.Name])}
	}
	// A source under test may name no type, so each has the columns of every type.
	var own column.Schema
	for _, real := range o.Sources {
		for _, f := range real.Columns {
			if own.Index(f.Name) < 0 {
				own = append(own, f)
			}
		}
	}
	o.Sources = []connectors.SourceType{{
		Name: standIn, Columns: own, New: func(spec connectors.SourceSpec) (connectors.Source, error) { return r.sources[spec.Name], nil },
	}}
	o.Sinks = []connectors.SinkType{{
		Name: standIn, DefaultFormat: assemble.JSON, New: func(spec connectors.SinkSpec) (connectors.Sink, error) { return sink{spec: spec}, nil },
	}}
	o.Tables = []connectors.TableType{r.tableType(t, o.Formats)}
	o.Formats, o.Connect = withFields(o.Formats, r.raw), true // no stand-in connects to anything
	return o
}

// play sends, waits and drains. The engine starts or restores first, so that what is sent is one micro-batch.
func (r *trial) play(ctx context.Context, s step) error {
	if err := r.engine.Settle(ctx); err != nil {
		return err
	}
	for _, in := range s.send {
		records, record := &r.sources[in.source].records[in.partition], in.record
		if record.Offset = int64(len(*records)); !in.timed {
			record.Timestamp = r.now.UnixMicro()
		}
		if in.raw {
			r.raw.add(record.Value)
		}
		if in.rawKey {
			r.raw.add(record.Key)
		}
		*records = append(*records, record)
	}
	err := r.engine.Settle(ctx)
	if err == nil && s.wait > 0 {
		r.now = r.now.Add(s.wait)
		err = r.engine.Settle(ctx)
	}
	if err == nil && s.drain {
		err = r.engine.Drain(ctx)
	}
	return err
}

// judge compares what came out of a step with what it expects.
func (r *trial) judge(number int, s step, outputs []string) (string, error) {
	came := map[string][][]byte{}
	for _, name := range outputs {
		for _, message := range r.cluster.Messages(sinkName(name))[r.seen[name]:] {
			came[name] = append(came[name], message.Value)
		}
		r.seen[name] += len(came[name])
	}
	var failures []string
	for _, e := range s.expect {
		want, wantErr := parseRows(e.rows)
		got, gotErr := parseRows(came[e.query])
		if err := cmp.Or(wantErr, gotErr); err != nil {
			return "", err
		}
		c := comparison{schema: r.plan.Sinks[slices.Index(outputs, e.query)].Schema, partial: e.query == plan.RejectsName}
		if difference := c.difference(want, got); difference != "" {
			failures = append(failures, fmt.Sprintf("%s: step %d, rows of %s: %s", e.node.Where(), number, e.query, difference))
		}
	}
	// A row that was set aside is the usual reason why another is missing.
	expectsRejects := slices.ContainsFunc(s.expect, func(e expectation) bool { return e.query == plan.RejectsName })
	if rejects := came[plan.RejectsName]; len(failures) > 0 && len(rejects) > 0 && !expectsRejects {
		failures = append(failures, fmt.Sprintf("The step also had %d in %s, the first: %s", len(rejects), plan.RejectsName, rejects[0]))
	}
	return strings.Join(failures, "\n"), nil
}
