package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/state"
)

// faultyLog is a session of the in-memory log that is as late and as unsure as the contract allows.
type faultyLog struct {
	state.Log
	p    *process
	wake func()
	// What has happened and is not told yet.
	changes  []state.Entry
	arrivals []state.Arrival
	// The session goes on believing its last assignment for a while after it is fenced.
	assignment state.Assignment
	deafUntil  time.Time
}

func (p *process) openLog(_ context.Context, s state.Session) (log state.Log, err error) {
	err = p.call("a join", func() error {
		log = &faultyLog{Log: p.world.cluster.Open(p.identity, s), p: p, wake: s.Wake}
		return nil
	})
	return log, err
}

func (l *faultyLog) late() bool {
	w := l.p.world
	late := w.stormy && w.chance(w.weather.lag)
	if late {
		w.after(w.upTo(200*time.Millisecond), l.wake)
	}
	return late
}

func (l *faultyLog) catchUp() { l.changes = append(l.changes, l.Log.Changes()...) }

func (l *faultyLog) Changes() []state.Entry {
	if w := l.p.world; !w.stormy || !w.chance(w.weather.lag) {
		l.catchUp()
	}
	changes := l.changes
	l.changes = nil
	return changes
}

func (l *faultyLog) Sync(context.Context) error {
	return l.p.call("a sync", func() error {
		l.catchUp()
		return nil
	})
}

func (l *faultyLog) Assignment() (state.Assignment, error) {
	a, err := l.Log.Assignment()
	if err == nil {
		l.assignment = a
		return a, nil
	}
	w := l.p.world
	if l.deafUntil.IsZero() {
		w.counts["evictions"]++
		l.deafUntil = w.now.Add(w.upTo(sessionTimeout))
	}
	if w.now.Before(l.deafUntil) {
		return l.assignment, nil
	}
	return a, err
}

func (l *faultyLog) Release(units []state.Unit) {
	l.p.world.counts["handovers"]++
	released := func(u state.Unit) bool { return slices.Contains(units, u) }
	l.assignment.Units = slices.DeleteFunc(slices.Clone(l.assignment.Units), released)
	l.assignment.Revoked = slices.DeleteFunc(slices.Clone(l.assignment.Revoked), released)
	l.arrivals = slices.DeleteFunc(l.arrivals, func(a state.Arrival) bool { return released(state.ShardUnit(a.Shard)) })
	l.Log.Release(units)
}

func (l *faultyLog) Adopt(ctx context.Context, units []state.Unit) (a state.Adoption, err error) {
	err = l.p.call("an adoption", func() (err error) {
		a, err = l.Log.Adopt(ctx, units)
		l.catchUp()
		return err
	})
	return a, err
}

func (l *faultyLog) Writers(ctx context.Context) (writers []string, err error) {
	err = l.p.call("a roll call", func() (err error) {
		writers, err = l.Log.Writers(ctx)
		l.catchUp()
		return err
	})
	return writers, err
}

func (l *faultyLog) Commit(ctx context.Context, c *state.Commit) (receipt state.Receipt, err error) {
	err = l.p.call("a commit", func() (err error) {
		if most := l.p.world.largestCommit; most > 0 && len(c.Messages) > most {
			l.p.world.counts["commits that were too large"]++
			return errOutage
		}
		if refuses := l.p.world.refusesCommit; refuses != nil && refuses(c) {
			return errOutage
		}
		if receipt, err = l.Log.Commit(ctx, c); err == nil {
			l.p.world.audit(l.p, c)
			l.catchUp()
		}
		return err
	})
	return receipt, err
}

func (l *faultyLog) Receive() ([]state.Arrival, error) {
	fresh, err := l.Log.Receive()
	for _, a := range fresh {
		for i, block := range a.Blocks {
			l.arrivals = append(l.arrivals, state.Arrival{Shard: a.Shard, Blocks: [][]byte{block}, Next: a.Next - int64(len(a.Blocks)-1-i)})
		}
	}
	n := 0
	for n < len(l.arrivals) && !l.late() {
		n++
	}
	arrived := l.arrivals[:n:n]
	l.arrivals = l.arrivals[n:]
	return arrived, err
}

func (l *faultyLog) Replay(ctx context.Context, shard int, from int64, fn func([]byte, state.Span) error) error {
	return l.p.call("a replay", func() error { return l.Log.Replay(ctx, shard, from, fn) })
}

func (l *faultyLog) Cut(ctx context.Context, shard int, stateStart, shuffleStart int64) error {
	return l.p.call("a cut", func() error { return l.Log.Cut(ctx, shard, stateStart, shuffleStart) })
}

// audit checks a commit against the one before it.
func (w *world) audit(p *process, c *state.Commit) {
	w.counts["commits"]++
	w.counts["shuffled blocks"] += len(c.Shuffle)
	w.mostMessages = max(w.mostMessages, len(c.Messages))
	w.trace("%s commits %v: %d messages, %d blocks shuffled", p.machine.name, c.Offsets, len(c.Messages), len(c.Shuffle))
	after := state.NewView()
	if err := after.Apply(c.Checkpoints); err != nil {
		w.fail("%v", err)
	}
	for _, e := range c.Checkpoints {
		if e.Value == nil {
			delete(w.committed.Tasks, e.Key)
		} else if e.Key == state.PipelineKey {
			w.committed.Pipeline = after.Pipeline
		}
	}
	for key, cp := range after.Tasks {
		if old := w.committed.Tasks[key]; old != nil && cp.Watermark < old.Watermark {
			w.fail("the watermark of %s went back from %d to %d", key, old.Watermark, cp.Watermark)
		}
		if slices.ContainsFunc(w.readers, func(r *reader) bool { return r.owner == p && r.midway(key, cp) }) {
			w.counts["commits in the middle of a read"]++
		}
		w.committed.Tasks[key], w.mostEarly = cp, max(w.mostEarly, len(cp.Early))
		w.measureRefused(cp.Progress)
	}
	for number, cp := range after.Shards {
		if old := w.committed.Shards[number]; old != nil {
			for key, watermark := range cp.Watermarks {
				if before, ok := old.Watermarks[key]; ok && watermark < before {
					w.fail("the watermark of %s in shard %d went back from %d to %d", key, number, before, watermark)
				}
			}
			if cp.State.LogAfter > old.State.LogAfter {
				w.counts["sweeps"]++
			}
		}
		w.committed.Shards[number] = cp
		w.measureRefused(cp.Progress)
	}
}

func (w *world) measureRefused(p state.Progress) {
	for _, sink := range p.Sinks {
		w.mostRefused = max(w.mostRefused, len(sink.Refused))
	}
}
