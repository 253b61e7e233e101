package stream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/memlog"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

const (
	// peekSink and peekRejects cannot clash with a name in a pipeline file.
	peekSink, peekRejects = "_peek", "_peek_rejects"
	peekInterval          = 250 * time.Millisecond
	// openEvery is the time between two looks at the open windows.
	openEvery = time.Second
	// maxShown bounds how many open rows are remembered, so as not to be shown again unchanged.
	maxShown = 100_000
)

// PeekOptions says what Peek shows, and for how long.
type PeekOptions struct {
	// Query names a query or a source.
	Query string
	// From is earliest, latest or a time. Empty is latest.
	From string
	// Limit is the most rows to show, or 0 for any number.
	Limit int
	// Duration is the longest time to read for. It must be above 0, since the commits pile up in memory.
	Duration time.Duration

	_ growing
}

// PeekSummary counts what a peek read and showed.
type PeekSummary struct {
	Records, Rejects int64
	// Rows includes the Open ones.
	Rows, Open int

	_ growing
}

// Peek writes a query's results from live input as JSON lines. A row of a window that is still open comes
// whenever it has changed, with "_open":true. Peek keeps its state in memory, joins no group and writes to no sink.
func (p *Pipeline) Peek(ctx context.Context, o PeekOptions, w io.Writer) (summary PeekSummary, err error) {
	defer p.finish(&err)
	if o.From, err = p.checkPeek(o); err != nil {
		return summary, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	view := &peekView{out: w, limit: o.Limit, stop: stop, shown: map[string]int{}}
	a, err := p.assemblePeek(ctx, o.Query, view)
	if err != nil {
		return summary, err
	}
	defer a.Close()
	cfg, cluster := p.described(a), memlog.New()
	cfg.Disk, cfg.Shards, cfg.Interval, view.json = memlog.NewDisk(), 1, peekInterval, cfg.JSON
	cfg.OpenLog = func(_ context.Context, s state.Session) (state.Log, error) { return cluster.Open(peekSink, s), nil }
	p.watchColumns(&cfg)
	for i, src := range cfg.Plan.Sources {
		connector := &cfg.Sources[i].Connector
		if needed := feedsAnything(src.Flow); needed && cfg.Sources[i].Queue != nil {
			return summary, errQueue(src.Name)
		} else if cfg.Sources[i].Queue, cfg.Sources[i].Finisher = nil, nil; !needed {
			*connector = unread{*connector}
		} else if err := (*connector).Check(ctx); err != nil {
			return summary, fmt.Errorf("source %s: %w", src.Name, err)
		}
		*connector = startingAt{*connector, o.From}
	}
	cfg.Until.MaxRuntime = o.Duration
	if ready, err := awaitTables(ctx, a, cfg.Until); !ready {
		return summary, err
	}
	replica := engine.New(cfg)
	err = view.run(ctx, replica, cfg, cluster)
	if err == nil && ctx.Err() == nil && cfg.Plan.Sinks[0].Mode == operator.Append && len(cfg.Plan.Operators) > 0 {
		err = view.drain(ctx, cfg)
	}
	if ctx.Err() != nil {
		err = view.err
	}
	summary = view.summary
	for _, source := range replica.Status().Sources {
		summary.Records += source.Records
	}
	for _, count := range replica.Status().Rejects {
		summary.Rejects += count
	}
	return summary, readvise(err, "Peek again.")
}

// checkPeek returns where to start, as a source takes it.
func (p *Pipeline) checkPeek(o PeekOptions) (from string, err error) {
	var names []string
	for _, query := range p.config.Queries {
		names = append(names, query.Name)
	}
	for _, source := range p.config.Sources {
		names = append(names, source.Name)
	}
	if err := has("query or source", o.Query, names); err != nil {
		return "", err
	}
	if o.Limit < 0 || o.Duration <= 0 {
		return "", invalidf("--limit cannot be negative, and --duration must be above zero")
	}
	if from = cmp.Or(o.From, "latest"); from == "latest" || from == "earliest" {
		return from, nil
	}
	at, err := p.parseTime("--from takes earliest, latest or a time", from)
	return at.Format(time.RFC3339Nano), err
}

// assemblePeek assembles the pipeline with the view in place of all its sinks.
func (p *Pipeline) assemblePeek(ctx context.Context, query string, view *peekView) (*assemble.Assembly, error) {
	variant, none := *p.config, p.config.Node.Empty()
	variant.Sinks = []*config.Sink{
		{Endpoint: config.Endpoint{Node: none, Options: none, Name: peekSink, Type: peekSink}, From: query},
		{Endpoint: config.Endpoint{Node: none, Options: none, Name: peekRejects, Type: peekSink}, From: plan.RejectsName},
	}
	o := p.options
	o.Connect, o.Logger = true, slog.New(pointing{Handler: o.Logger.Handler()})
	o.Sinks = []connectors.SinkType{{Name: peekSink, New: func(spec connectors.SinkSpec) (connectors.Sink, error) {
		if spec.Name == peekRejects {
			return viewSink{}, nil
		}
		return viewSink{view}, nil
	}}}
	return assemble.Build(ctx, &variant, o)
}

// peekView prints rows up to the limit.
type peekView struct {
	out   io.Writer
	json  formats.MessageWriter
	limit int
	stop  func()

	mu sync.Mutex
	// draining tells that the rows which reach the sink are of windows that were forced to close.
	draining bool
	// shown counts the open rows of this look, and before those of the last.
	shown, before map[string]int
	summary       PeekSummary
	err           error
}

// run runs the replica, and shows the open windows beside it.
func (v *peekView) run(ctx context.Context, replica *engine.Replica, cfg engine.Config, cluster *memlog.Cluster) error {
	done := make(chan error, 1)
	go func() { done <- replica.Run(ctx) }()
	for tick := time.Tick(openEvery); ; {
		select {
		case err := <-done:
			return err
		case <-tick:
		}
		if cfg.Plan.Sinks[0].Mode != operator.Append { // the other modes show every change anyway
			continue
		}
		v.lookAgain()
		err := engine.OpenRows(ctx, cfg, cluster.Reader(), peekSink, func(rows *column.Batch) error { return v.show(ctx, rows, true) })
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrNoCheckpoint) {
			cfg.Logger.Warn("cannot show the open windows", "error", err)
		}
	}
}

func (v *peekView) lookAgain() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.before, v.shown = v.shown, map[string]int{}
}

// drain closes every window without reading more, which also shows what waits further up a chain of operators.
func (v *peekView) drain(ctx context.Context, cfg engine.Config) error {
	v.lookAgain()
	v.draining = true
	cfg.Sources, cfg.Until = slices.Clone(cfg.Sources), engine.Until{Drain: true, MaxRuntime: connectLimit}
	for i := range cfg.Sources {
		cfg.Sources[i].Connector = ended{cfg.Sources[i].Connector}
	}
	return engine.New(cfg).Run(ctx)
}

// ended is a source that has nothing more to read.
type ended struct{ connectors.Source }

func (ended) Extents(_ context.Context, partitions []connectors.Partition) ([]connectors.Extent, error) {
	return make([]connectors.Extent, len(partitions)), nil
}

func (v *peekView) show(ctx context.Context, rows *column.Batch, open bool) error {
	var lines bytes.Buffer
	if err := printRows(ctx, &lines, v.json, rows); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for line := range bytes.Lines(lines.Bytes()) {
		if v.err != nil || v.limit > 0 && v.summary.Rows == v.limit {
			break
		}
		if open || v.draining {
			if len(v.shown) < maxShown {
				v.shown[string(line)]++
			}
			if v.before[string(line)] > 0 {
				v.before[string(line)]--
				continue
			}
			v.summary.Open++
			line = slices.Concat(line[:len(line)-len("}\n")], []byte(`,"_open":true}`+"\n"))
		}
		_, v.err = v.out.Write(line)
		if v.summary.Rows++; v.err != nil || v.summary.Rows == v.limit {
			v.stop()
		}
	}
	return nil
}

// viewSink hands its rows to a view, or without one drops them.
type viewSink struct{ view *peekView }

func (viewSink) Check(context.Context) error      { return nil }
func (viewSink) Close() error                     { return nil }
func (viewSink) Describe() connectors.Description { return connectors.Description{} }

func (s viewSink) Send(ctx context.Context, rows *column.Batch, _ connectors.RowIDs) ([]formats.Failure, error) {
	if s.view == nil {
		return nil, nil
	}
	return nil, s.view.show(ctx, rows, false)
}
