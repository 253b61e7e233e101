package stream

import (
	"cmp"
	"context"
	"errors"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/group"
	"github.com/weirstream/weir/stream/internal/operator"
)

// RescaleOptions says how many shards a pipeline is to have.
type RescaleOptions struct {
	Shards int
	// StateDir takes the place of the file's state.dir. The state passes through it.
	StateDir string
	// Apply makes the change. Without it, Rescale only describes it.
	Apply bool

	_ growing
}

// Rescale gives a stopped pipeline another number of shards, and keeps its state. It returns the
// changes in words. If it is cut short, the pipeline has either the old number or the new, and all its state.
func (p *Pipeline) Rescale(ctx context.Context, o RescaleOptions) (changes []string, err error) {
	defer p.finish(&err)
	if o.Shards < 1 || o.Shards > operator.KeyGroups {
		return nil, invalidf("there must be from 1 to %d shards", operator.KeyGroups)
	}
	return p.repair(ctx, func(cfg engine.Config) (_ []string, err error) {
		if o.Apply {
			dir := cmp.Or(o.StateDir, p.config.State.Dir)
			if cfg.Disk, err = state.OpenBadger(dir); err != nil {
				return nil, err
			}
			defer func() { err = errors.Join(err, cfg.Disk.Close()) }()
			// With the directory's identity, the next start ends a transaction that a kill left open.
			cfg.OpenLog = p.log.opener(group.Options{Pipeline: p.Name(), StateDir: dir, Logger: p.options.Logger})
		}
		return engine.Rescale(ctx, cfg, o.Shards, o.Apply)
	})
}
