package group

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/stored"
)

// Adopt implements state.Log.
func (l *log) Adopt(ctx context.Context, units []state.Unit) (state.Adoption, error) {
	offsets, err := l.stableOffsets(ctx, units)
	if err != nil {
		return state.Adoption{}, err
	}
	adoption := state.Adoption{ShuffleEnds: map[int]int64{}}
	for _, unit := range units {
		place := placeOf(l.config, unit)
		at, set := offsets[place]
		if version, marked := strings.CutPrefix(at.Metadata, "weir/"); marked {
			if err := stored.CheckText(version, 1); err != nil {
				return state.Adoption{}, fmt.Errorf("%w: the offset of group %s in %s: %w", state.ErrCorrupt, l.config.Group, place, err)
			}
		}
		if _, ours := committer(at.Metadata); set && !ours {
			adoption.Foreign = append(adoption.Foreign, state.Offset{Unit: unit, Offset: at.Offset})
		}
	}
	shards := l.places(sortedUnits(append(l.held(), units...)).filter(state.Unit.IsShard))
	ends, err := l.control.Offsets(ctx, kafka.End, shards...)
	if err != nil {
		return state.Adoption{}, err
	}
	for i, place := range shards {
		adoption.ShuffleEnds[int(place.Partition)] = ends[i]
	}
	return adoption, l.Sync(ctx)
}

func (l *log) places(units []state.Unit) []kafka.Place {
	places := make([]kafka.Place, len(units))
	for i, unit := range units {
		places[i] = placeOf(l.config, unit)
	}
	return places
}

// stableOffsets returns the units' group offsets once no transaction holds one. It aborts
// the transactions of their last committers, where those have left the group.
func (l *log) stableOffsets(ctx context.Context, units []state.Unit) (map[kafka.Place]kafka.GroupOffset, error) {
	if len(units) == 0 {
		return nil, nil
	}
	places := l.places(units)
	last, err := l.control.GroupOffsets(ctx, l.config.Group, false, places...)
	if err != nil {
		return nil, err
	}
	if err := abortCommitters(ctx, l.control, last, l.inRoster); err != nil {
		return nil, err
	}
	start := time.Now()
	for try := 0; ; try++ {
		offsets, err := l.control.GroupOffsets(ctx, l.config.Group, true, places...)
		if !errors.Is(err, kerr.UnstableOffsetCommit) {
			return offsets, err
		}
		if time.Since(start) > l.config.StallTimeout() {
			return nil, fmt.Errorf("the offsets of group %s are held by a transaction that stays open: `kafka-transactions.sh list` can name it", l.config.Group)
		}
		if !sleep.For(ctx, kafka.Backoff(min(try, 3))) {
			return nil, ctx.Err()
		}
	}
}

func abortCommitters(ctx context.Context, client *kafka.Client, offsets map[kafka.Place]kafka.GroupOffset, alive func(id string) bool) error {
	seen := map[string]bool{}
	for _, at := range offsets {
		if id, ours := committer(at.Metadata); ours && !seen[id] && !alive(id) {
			seen[id] = true
			if err := client.Abort(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// abortLater ends the open transaction of a replica that has dropped out, since it holds up every reader.
func (l *log) abortLater(id string) {
	l.running.Go(func() {
		if err := l.control.Abort(l.ctx, id); err != nil && l.ctx.Err() == nil {
			l.replica.options.Logger.Warn("cannot abort the transaction of a replica that left, so readers wait for its timeout", "transactional_id", id, "error", err)
		}
	})
}
