package engine

import (
	"context"
	"math"
	"slices"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/window"
)

// A sink's periods are completed by a barrier, which goes by committed checkpoints alone, so that
// it holds whichever replica runs it, and a new owner just begins again:
//
//  1. The shards have promises that give a horizon. All rows below it are in a lane or an outbox.
//  2. After a Sync, it notes where each lane ends.
//  3. It waits until every cursor has passed those ends. All those rows are in files.
//  4. After a Sync, since the checkpoint of another lane may be the one that names a file, it notes the files.
//  5. It waits until no checkpoint names them, and tells the sink.

// maxBarriers bounds the barriers of one sink that wait together, as they do when periods are shorter than files.
const maxBarriers = 64

// completion is a session's side of a Completer.
type completion struct {
	completer connectors.Completer
	clock     *plan.Clock
	// begun is the boundary of the last barrier.
	begun    int64
	barriers []*barrier
	// rescaled is the rescale that the barriers' outboxes belong to.
	rescaled         string
	noting, settling job
}

type barrier struct {
	horizon int64
	// ends has, by checkpoint key, an offset that is past the rows below the horizon.
	ends map[string]int64
	// files is nil until the cursors have passed.
	files map[connectors.StagedFile]bool
}

// laneState is what a checkpoint says of one sink.
type laneState struct {
	state.SinkProgress
	key string
	// end is after the lane's last row. It is 0 where the checkpoint only names files.
	end int64
}

// clockOf returns the column by which the ith sink completes its periods, or nil.
func (cfg *Config) clockOf(i int) *plan.Clock {
	if completer := cfg.Sinks[i].Completer; completer != nil {
		column, ok := completer.CompleteBy()
		clocks := cfg.Plan.Sinks[i].Clocks
		if at := slices.IndexFunc(clocks, func(c plan.Clock) bool { return c.Column == column }); ok && at >= 0 {
			return &clocks[at]
		}
	}
	return nil
}

func (cfg *Config) completionOf(i int) *completion {
	if clock := cfg.clockOf(i); clock != nil {
		return &completion{completer: cfg.Sinks[i].Completer, clock: clock, begun: math.MinInt64}
	}
	return nil
}

// awaited reports whether a barrier needs the promises of a source or an operator, of which one is nil.
func (s *session) awaited(src *plan.Source, op *plan.Operator) bool {
	return slices.ContainsFunc(s.sinks, func(k *sink) bool {
		return k.completion != nil && slices.ContainsFunc(k.completion.clock.Upstream, func(up plan.Upstream) bool {
			return up.Source == src && up.Operator == op
		})
	})
}

// completesMore reports whether a period would be completed if a source's watermark rose from one time to another.
func (s *session) completesMore(src *source, from, to int64) bool {
	return to > from && from != window.None && slices.ContainsFunc(s.sinks, func(k *sink) bool {
		c := k.completion
		if c == nil {
			return false
		}
		boundary := func(watermark int64) int64 {
			return c.completer.Boundary(c.clock.Horizon(func(up plan.Upstream) int64 {
				if lag, reads := up.Behind(src.Source); reads {
					return watermark - lag
				}
				return lastPromise
			}))
		}
		return boundary(to) > boundary(from)
	})
}

// committedPromise returns the lowest watermark that any shard has committed for a source or an operator.
func (s *session) committedPromise(up plan.Upstream) int64 {
	lowest := int64(lastPromise)
	for number := range s.pipeline.Shards {
		cp := s.view.Shards[number]
		if cp == nil {
			return window.None
		}
		var keys []string
		if up.Operator != nil { // what a shard emits goes to its own outbox
			keys = append(keys, promiseKey(s.operators[up.Operator.Index].Slot, number))
		} else if _, held := cp.Held[up.Source.Name]; held {
			return window.None
		} else {
			for _, known := range s.sources[sourceIndex(s.cfg.Plan, up.Source.Name)].all {
				keys = append(keys, known.key)
			}
		}
		for _, key := range keys {
			promised, ok := cp.Watermarks[key]
			if !ok {
				return window.None
			}
			lowest = min(lowest, promised)
		}
	}
	if lowest == lastPromise {
		return window.None
	}
	return lowest
}

func (s *session) horizon(c *completion) int64 {
	if s.drainedAll {
		return connectors.Drained
	}
	return c.clock.Horizon(s.committedPromise)
}

func (s *session) committedLanes(k *sink) (lanes []laneState) {
	for _, src := range s.sources {
		for _, known := range src.all {
			if cp := s.view.Tasks[known.key]; cp != nil {
				lanes = append(lanes, laneState{SinkProgress: cp.Sinks[k.Name], key: known.key})
				if k.Source == src.Source {
					lanes[len(lanes)-1].end = cp.Position.Offset
				}
			}
		}
	}
	for number := range s.pipeline.Shards {
		if cp := s.view.Shards[number]; cp != nil {
			lanes = append(lanes, laneState{cp.Sinks[k.Name], state.ShardKey(number), cp.Outboxes[k.Name]})
		}
	}
	return lanes
}

// completePeriods moves the barriers on. The coordinator does that, and a replica that ends, for its last files.
func (s *session) completePeriods() error {
	if s.pipeline == nil || !s.coordinating() && !s.stopping() {
		return nil
	}
	for _, k := range s.sinks {
		c := k.completion
		if c == nil {
			continue
		}
		if c.rescaled != s.pipeline.Rescaled {
			c.rescaled, c.barriers, c.begun = s.pipeline.Rescaled, nil, math.MinInt64
		}
		s.beginBarrier(k, c)
		s.settleBarriers(k, c)
	}
	return nil
}

// completing reports whether the end of the run should wait for a marker.
func (s *session) completing() bool {
	return slices.ContainsFunc(s.sinks, func(k *sink) bool {
		c := k.completion
		if c != nil && c.noting.failures+c.settling.failures > 0 {
			return s.hurriedAt.IsZero()
		}
		return c != nil && (c.noting.busy || c.settling.busy)
	})
}

// afterSync calls then once the view has every commit that was made before now.
func (s *session) afterSync(j *job, then func()) {
	s.attempt(j, logName, func(ctx context.Context) (outcome, error) {
		return func() error {
			err := s.absorb()
			if err == nil {
				then()
			}
			return err
		}, s.log.Sync(ctx)
	})
}

func (s *session) beginBarrier(k *sink, c *completion) {
	if c.noting.busy || len(c.barriers) >= maxBarriers {
		return
	}
	horizon := s.horizon(c)
	if horizon == window.None || c.completer.Boundary(horizon) <= c.begun {
		c.noting.failures = 0 // there is nothing to try again
		return
	}
	if !s.canStart(&c.noting) {
		return
	}
	s.afterSync(&c.noting, func() {
		// The Sync may have brought a task that the horizon left out.
		b := &barrier{horizon: min(horizon, s.horizon(c)), ends: map[string]int64{}}
		if b.horizon == window.None || c.completer.Boundary(b.horizon) <= c.begun {
			return
		}
		for _, l := range s.committedLanes(k) {
			b.ends[l.key] = l.end
		}
		c.begun, c.barriers = c.completer.Boundary(b.horizon), append(c.barriers, b)
	})
}

func (s *session) settleBarriers(k *sink, c *completion) {
	if len(c.barriers) == 0 || !s.canStart(&c.settling) {
		return
	}
	lanes := s.committedLanes(k)
	passed := func(b *barrier) bool {
		return !slices.ContainsFunc(lanes, func(l laneState) bool { return l.Cursor != nil && l.Cursor.Offset < b.ends[l.key] })
	}
	// A later barrier that has come as far does the work of those before it.
	for len(c.barriers) > 1 && c.barriers[0].files == nil && passed(c.barriers[1]) {
		c.barriers = c.barriers[1:]
	}
	b := c.barriers[0]
	unpublished := func(l laneState) bool {
		return slices.ContainsFunc(l.Files, func(f connectors.StagedFile) bool { return b.files[f] })
	}
	switch incarnation := s.pipeline.Incarnation; {
	case b.files == nil && passed(b):
		s.afterSync(&c.settling, func() {
			b.files = map[connectors.StagedFile]bool{}
			for _, l := range s.committedLanes(k) {
				for _, f := range l.Files {
					b.files[f] = true
				}
			}
		})
	case b.files != nil && !slices.ContainsFunc(lanes, unpublished):
		s.attempt(&c.settling, "completion of "+k.what, func(ctx context.Context) (outcome, error) {
			return func() error {
				c.barriers = slices.DeleteFunc(c.barriers, func(other *barrier) bool { return other == b })
				return nil
			}, k.blame(c.completer.Complete(ctx, incarnation, b.horizon))
		})
	}
}
