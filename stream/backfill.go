package stream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/backfill"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/group"
	"github.com/weirstream/weir/stream/internal/plan"
)

// BackfillOptions says what a backfill writes. The same options name the same backfill.
type BackfillOptions struct {
	// From and To bound the range. A time without a zone is in the pipeline's.
	From, To string
	// Sinks chooses among the pipeline's. Empty means all, but for those of the rejects.
	Sinks []string
	// StateDir takes the place of the file's state.dir, beside which the backfill keeps its own. It is no part of the name.
	StateDir string
}

// Backfill computes a range of the past for a pipeline's sinks. It is a pipeline of its own, with its own
// name, commits, cursors and rejects, so the live one may be running.
type Backfill struct {
	// variant is the live pipeline under another name, with the chosen sinks.
	variant  *Pipeline
	from, to time.Time

	_ growing
}

// BackfillPlan is what a backfill will do, in words.
type BackfillPlan struct {
	Name string `json:"name"`
	// Commits says where its commits go, and Resumes that some are there.
	Commits string   `json:"commits"`
	Resumes bool     `json:"resumes"`
	Reads   []string `json:"reads"`
	Writes  []string `json:"writes"`
}

// Backfill returns a backfill of the pipeline. It connects to nothing.
func (p *Pipeline) Backfill(o BackfillOptions) (b *Backfill, err error) {
	defer p.finish(&err)
	b = &Backfill{}
	if b.from, err = p.parseTime("--from", o.From); err != nil {
		return nil, err
	}
	if b.to, err = p.parseTime("--to", o.To); err != nil {
		return nil, err
	}
	if !b.from.Before(b.to) {
		return nil, invalidf("--from must be before --to")
	}
	var names []string
	for _, sink := range p.config.Sinks {
		if sink.From != plan.RejectsName {
			names = append(names, sink.Name)
		}
	}
	for _, name := range o.Sinks {
		if err := has("sink to backfill", name, names); err != nil {
			return nil, err
		}
	}
	if len(o.Sinks) > 0 {
		names = o.Sinks
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	suffix := fmt.Sprintf("-backfill-%.4x", sha256.Sum256(fmt.Appendf(nil, "%d %d %q", b.from.UnixMicro(), b.to.UnixMicro(), names)))
	b.variant = &Pipeline{path: p.path, secrets: p.secrets, options: p.options}
	b.variant.options.Logger = slog.New(pointing{p.options.Logger.Handler(), "this command with --rejects"})
	live := *p.config
	live.State.Dir = filepath.Clean(cmp.Or(o.StateDir, live.State.Dir))
	if err := b.variant.rename(&live, suffix, names); err != nil {
		return nil, invalidError{err}
	}
	return b, nil
}

// rename makes p the live pipeline with only some of its sinks, and a suffix on all that names its commits and cursors.
func (p *Pipeline) rename(live *config.Pipeline, suffix string, sinks []string) (err error) {
	variant := *live
	variant.Name, variant.Sinks = live.Name+suffix, nil
	variant.Node = live.Node.With("kafka", renameKafka(live.Node.Get("kafka"), suffix))
	if live.Kafka != nil {
		cluster := *live.Kafka
		cluster.Group, cluster.Internal.Prefix, cluster.InstanceID = cluster.Group+suffix, cluster.Internal.Prefix+suffix, ""
		variant.Kafka = &cluster
	}
	if variant.State.Dir += suffix; live.State.Checkpoints != "" {
		variant.State.Checkpoints = strings.TrimSuffix(live.State.Checkpoints, "/") + "/" + suffix[1:]
	}
	for _, sink := range live.Sinks {
		if slices.Contains(sinks, sink.Name) {
			chosen := *sink
			chosen.Options = sink.Options.With("kafka", renameKafka(sink.Options.Get("kafka"), suffix))
			variant.Sinks = append(variant.Sinks, &chosen)
		}
	}
	for _, source := range live.Sources {
		pattern, err := regexp.Compile("^(?:" + source.Setting("pattern") + ")$")
		if c := variant.Kafka; err == nil && c != nil && slices.ContainsFunc(
			[]string{c.CheckpointTopic(), c.StateTopic(), c.ShuffleTopic(), c.CursorTopic(), c.RejectsTopic()}, pattern.MatchString) {
			return source.Node.Errorf("pattern", "this also matches the backfill's own topics, %s-*, which the live pipeline would then read; narrow it first", c.Internal.Prefix)
		}
	}
	p.config = &variant
	p.log, err = logOf(p.config)
	return err
}

// renameKafka adds the suffix to the names that a kafka block sets. The others follow the pipeline's name.
func renameKafka(block *options.Node, suffix string) *options.Node {
	if block == nil {
		return nil
	}
	extend := func(node *options.Node, key string) *options.Node {
		if node == nil || node.Get(key) == nil {
			return node
		}
		text, _ := node.Get(key).Text()
		return node.WithText(key, text+suffix)
	}
	return extend(block, "group").With("internal", extend(block.Get("internal"), "prefix")).Without("instance_id")
}

// Plan says what Run will read and write, and changes nothing. It refuses a range that cannot be whole.
func (b *Backfill) Plan(ctx context.Context) (_ *BackfillPlan, err error) {
	defer b.variant.finish(&err)
	a, _, described, err := b.prepare(ctx)
	if err == nil {
		a.Close()
	}
	return described, err
}

// Run writes the range and returns. After a crash it goes on where it was, and once it has finished it writes no row again.
func (b *Backfill) Run(ctx context.Context) (err error) {
	p := b.variant
	defer p.finish(&err)
	a, cfg, _, err := b.prepare(ctx)
	if err != nil {
		return err
	}
	defer a.Close()
	if err := p.runOnDisk(ctx, a, cfg, p.config.State.Dir); err != nil {
		return readvise(err, "This backfill cannot go on. With --forget it starts over, and writes again what it has written.")
	}
	return os.RemoveAll(p.config.State.Dir)
}

// Status describes the run, as Pipeline.Status does.
func (b *Backfill) Status() Status { return b.variant.Status() }

// Rejects writes the backfill's own rejects, as Pipeline.Rejects does.
func (b *Backfill) Rejects(ctx context.Context, w io.Writer) error { return b.variant.Rejects(ctx, w) }

// Forget deletes the backfill's commits, so that it can be run again from its start. What it wrote stays.
func (b *Backfill) Forget(ctx context.Context) error {
	if _, err := b.variant.Reset(ctx, ResetOptions{Apply: true}); err != nil {
		return err
	}
	return os.RemoveAll(b.variant.config.State.Dir)
}

func (b *Backfill) prepare(ctx context.Context) (_ *assemble.Assembly, cfg engine.Config, _ *BackfillPlan, err error) {
	p := b.variant
	if err := p.readSettings(); err != nil {
		return nil, cfg, nil, err
	}
	a, err := p.assemble(ctx, true)
	if err != nil {
		return nil, cfg, nil, err
	}
	cfg = p.writing(a, group.Options{StateDir: p.config.State.Dir})
	cfg.Until.Drain = true
	for i := range cfg.Sinks {
		cfg.Sinks[i].Completer = nil // its watermark says nothing of the live pipeline's rows
	}
	described, err := b.narrow(ctx, &cfg)
	if err != nil {
		a.Close()
		return nil, cfg, nil, err
	}
	return a, cfg, described, nil
}

// narrow fits the engine's plan and sources to the range.
func (b *Backfill) narrow(ctx context.Context, cfg *engine.Config) (*BackfillPlan, error) {
	p := b.variant
	scope, err := backfill.Narrow(cfg.Plan, b.from, b.to)
	if err != nil {
		return nil, invalidError{err}
	}
	stored, err := p.committed(ctx)
	if err != nil {
		return nil, err
	}
	described := &BackfillPlan{Name: p.Name(), Commits: p.secrets.Text(p.log.String()), Resumes: stored != nil}
	for i, input := range scope.Inputs {
		source := cfg.Sources[i].Connector.(engine.Described)
		if input.Needed && cfg.Sources[i].Queue != nil {
			return nil, errQueue(cfg.Plan.Sources[i].Name)
		}
		if cfg.Sources[i].Queue, cfg.Sources[i].Finisher = nil, nil; !input.Needed {
			source.Source = unread{source.Source}
		} else {
			past := newPastSource(source.Source, cfg.Plan.Sources[i], input, cfg.Sources[i].Format == nil, p.Status)
			if err := past.check(ctx, stored == nil || !slices.Contains(stored.Sources, past.Name)); err != nil {
				return nil, fmt.Errorf("source %s: %w", past.Name, err)
			}
			source.Source, described.Reads = past, append(described.Reads, past.describe())
		}
		cfg.Sources[i].Connector = source
	}
	if stored != nil && !engine.Began(*cfg, stored) {
		return nil, invalidf("this backfill was begun with another version of the pipeline file; go on with that one, " +
			"or run it with --forget first, after which it writes the whole range again")
	}
	for i, sink := range p.config.Sinks {
		promise := cfg.Sinks[i].Connector.Describe()
		repeats := "; a row that the live pipeline has written is then there twice"
		if (sink.Type == "sql" || sink.Type == "snowflake" || sink.Type == "hbase") && !promise.AppendOnly {
			repeats = "; a row that is there already is replaced by its key"
		}
		described.Writes = append(described.Writes, p.secrets.Text(
			fmt.Sprintf("sink %s (%s): %s%s", sink.Name, promise.Target, strings.Join(scope.Rows[sink.Name], ", and "), repeats)))
	}
	return described, nil
}
