package stream

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/group"
	"github.com/weirstream/weir/stream/internal/memlog"
	"github.com/weirstream/weir/stream/internal/rejects"
)

// SeekOptions says what Seek moves, and where.
type SeekOptions struct {
	Source string
	// To is earliest, latest, an RFC 3339 time, offsets ("0=12,1=40" or "topic/0=12"), available,
	// group or checkpoint.
	To string
	// Apply makes the change. Without it, Seek only describes it.
	Apply bool

	_ growing
}

var seekPlace = regexp.MustCompile(`^(earliest|latest|available|group|checkpoint|[^=,]+=\d+(,[^=,]+=\d+)*)$`)

// Seek moves a stopped pipeline's position in a source, and keeps its state. It returns the changes in words.
func (p *Pipeline) Seek(ctx context.Context, o SeekOptions) (changes []string, err error) {
	defer p.finish(&err)
	var names []string
	for _, source := range p.config.Sources {
		names = append(names, source.Name)
	}
	if err := has("source", o.Source, names); err != nil {
		return nil, err
	}
	if _, notTime := time.Parse(time.RFC3339Nano, o.To); notTime != nil && !seekPlace.MatchString(o.To) {
		return nil, invalidf("cannot seek to %q: give earliest, latest, a time such as 2026-01-01T00:00:00Z, "+
			"offsets such as 0=12,1=40, available, group or checkpoint", o.To)
	}
	return p.repair(ctx, func(cfg engine.Config) ([]string, error) { return engine.Seek(ctx, cfg, o.Source, o.To, o.Apply) })
}

// ResetOptions says what Reset starts over.
type ResetOptions struct {
	// Query is the one query to lose its state. If it is empty, the whole pipeline starts over.
	Query string
	// Apply makes the change. Without it, Reset only describes it.
	Apply bool

	_ growing
}

// Reset makes a stopped pipeline, or one of its queries, start over. It returns the changes in words.
// What the sinks have written stays.
func (p *Pipeline) Reset(ctx context.Context, o ResetOptions) (changes []string, err error) {
	defer p.finish(&err)
	if o.Query != "" {
		// A query may have left the file and still have state, so the log is asked first.
		changes, err = p.repair(ctx, func(cfg engine.Config) ([]string, error) { return engine.ResetQuery(ctx, cfg, o.Query, o.Apply) })
		if unknown := p.hasQuery(o.Query); err != nil && unknown != nil {
			err = invalidf("%w (%w)", unknown, err)
		}
		return changes, err
	}
	// The checkpoints are not read: this is also the way out when they are damaged.
	if err := p.log.stopped(ctx); err != nil {
		return nil, err
	}
	changes = []string{
		p.secrets.Text(fmt.Sprintf("every position, watermark and open window is deleted from %s", p.log)),
		"each source is read again from its start setting",
		"what the sinks have written stays, rejects too, so rows that are read again are written again",
	}
	if o.Apply {
		err = p.log.destroy(ctx)
	}
	return changes, err
}

func (p *Pipeline) repair(ctx context.Context, change func(engine.Config) ([]string, error)) ([]string, error) {
	if err := p.log.stopped(ctx); err != nil {
		return nil, err
	}
	a, err := p.assemble(ctx, true)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	cfg := p.writing(a, group.Options{})
	cfg.Disk = memlog.NewDisk()
	return change(cfg)
}

// ReplayOptions says how rejects are replayed.
type ReplayOptions struct {
	// StateDir takes the place of the file's state.dir.
	StateDir string

	_ growing
}

// Replay feeds each reject that has not been replayed yet to the query or sink that refused it,
// exactly once. The pipeline must be stopped. One that fails again becomes a new reject.
func (p *Pipeline) Replay(ctx context.Context, o ReplayOptions) (err error) {
	defer p.finish(&err)
	if err := p.readSettings(); err != nil {
		return err
	}
	a, err := p.assemble(ctx, true)
	if err != nil {
		return err
	}
	defer a.Close()
	store, err := rejects.Open(a)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := p.log.stopped(ctx); err != nil {
		return err
	}
	stored, err := p.committed(ctx)
	if err != nil || stored == nil {
		return cmp.Or(err, fmt.Errorf("%w (looked in %s)", ErrNoCheckpoint, p.log))
	}
	old := 0
	defer func() {
		if old > 0 {
			p.options.Logger.Warn("passed over the rejects from before the pipeline was reset", "rejects", old, "before", stored.Created)
		}
	}()
	replica := group.Options{StateDir: cmp.Or(o.StateDir, p.config.State.Dir)}
	return p.run(ctx, a, replica, engine.Until{Replay: rejects.Reader(store, stored.Created, func() { old++ })})
}
