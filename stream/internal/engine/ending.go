package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/plan"
)

// stopWait is how long a replica that was told to stop waits for its sinks. It is under the
// 30 seconds that process managers commonly allow.
const stopWait = 20 * time.Second

// ending takes a session to the end of its run.
type ending struct {
	// interrupted tells that the run was told to stop.
	interrupted bool
	// taken counts the records that are read and not yet committed, if the run has a limit on them.
	taken int64
	// stopAt is when the session stopped reading and began to flush, and hurriedAt when it lost its patience.
	stopAt, hurriedAt time.Time
	// brokenOff tells that a run which has an end was interrupted before it.
	brokenOff bool
	// lastBatchEnded tells that all which was read has gone to the sinks' lanes, so that files can be rolled.
	lastBatchEnded bool
	finished       bool
	// drainedAll tells that a drain has read everything, and closed every window.
	drainedAll bool

	replaying   job
	replayedAll bool
}

func (s *session) stopping() bool { return !s.stopAt.IsZero() }

func (s *session) rowsTaken() int64 { return s.totals.records() + s.taken }

// wrapUp decides when to stop, and when the stop is complete.
func (s *session) wrapUp() error {
	until := s.cfg.Until
	if s.hurriedAt.IsZero() && (s.interrupted || until.MaxRuntime > 0 && s.due(s.began.Add(until.MaxRuntime))) {
		s.hurriedAt = s.now
	}
	if !s.stopping() && (!s.hurriedAt.IsZero() || s.reachedEnd()) {
		s.stopAt, s.brokenOff = s.now, s.interrupted && until.alone()
		s.progressed = s.progressed || s.drainedAll // the last periods' barriers begin in the next step
	}
	if !s.stopping() {
		return nil
	}
	for _, u := range s.order {
		if s.lastBatchEnded {
			s.beginLeaving(s.held[u])
		}
	}
	s.urgent, s.eager = true, true
	unflushed := slices.IndexFunc(s.sinks, func(k *sink) bool {
		return slices.ContainsFunc(k.lanes, func(l *lane) bool { return !l.flushed() })
	})
	tidying := slices.ContainsFunc(s.sinks, func(k *sink) bool {
		if k.tidying.failures > 0 {
			return s.hurriedAt.IsZero()
		}
		return k.staged != nil && s.generation != 0 && (k.tidying.busy || !k.tidy)
	})
	finishing := slices.ContainsFunc(s.tasks, func(t *task) bool {
		// A file that a sink has yet to read again must wait for the next run.
		return t.unfinished() > 0 && t.finishing.files[0].End <= t.next.Offset && (s.hurriedAt.IsZero() || t.finishing.job.failures == 0)
	})
	switch {
	case slices.ContainsFunc(s.sources, (*source).lingers): // leaving the group would hand its task over
	case unflushed < 0 && !finishing && !tidying && !s.completing() && s.clean && !s.progressed:
		s.finished = true
	case s.hurriedAt.IsZero() || !s.due(s.hurriedAt.Add(stopWait)):
	case unflushed >= 0 && until.bounded():
		return fmt.Errorf("%s did not take its rows in time: %w", s.sinks[unflushed].what, errUnfinished)
	default:
		s.cfg.Logger.Warn("stopping before everything is flushed; nothing is lost, and the next run goes on from the last commit")
		s.finished = true
	}
	s.finished = s.finished && s.stopLingeringReaders()
	if s.finished && until.bounded() && !s.interrupted && !s.ready {
		return fmt.Errorf("the time was up before anything could be read: %w", errUnfinished)
	}
	if s.finished && s.brokenOff {
		return errUnfinished
	}
	s.progressed = s.progressed || s.finished
	return nil
}

// stopLingeringReaders stops those that are still reading, and reports whether all have ended.
func (s *session) stopLingeringReaders() bool {
	for _, t := range s.tasks {
		if _, may := t.source.reader.(lingeringReader); may {
			s.beginLeaving(t.holding)
		}
	}
	return !slices.ContainsFunc(s.sources, (*source).lingers)
}

// reachedEnd reports whether a bounded run has read all that it is to, and given out what follows from that.
func (s *session) reachedEnd() bool {
	until := s.cfg.Until
	limited := until.MaxRows > 0 && s.rowsTaken() >= until.MaxRows && len(s.unfinishedReads) == 0
	if !limited && (!until.alone() || !s.readAll()) {
		return false
	}
	for _, t := range s.tasks {
		t.stop = min(t.stop, t.position.Offset)
	}
	if !s.quiescent() {
		s.urgent, s.eager = true, true
		return false
	}
	cutShort := slices.ContainsFunc(s.tasks, func(t *task) bool { return !t.readToEnd && t.position.Offset < s.stops[t.key] })
	if until.Drain && !cutShort && !s.readAll() {
		return false // a task that has yet to begin may have rows for the open windows
	}
	s.drainedAll = until.Drain && !cutShort && s.drain()
	return !until.Drain || cutShort || s.drainedAll
}

// readAll reports whether the session runs the whole pipeline, and every task has reached its end.
func (s *session) readAll() bool {
	if !s.ownsAll() {
		return false
	}
	if s.cfg.Until.Replay != nil {
		return s.replayedAll
	}
	return !slices.ContainsFunc(s.tasks, func(t *task) bool { return !t.started || t.next.Offset < t.stop })
}

func (s *session) ownsAll() bool {
	if !s.settledIn() || len(s.shards) < s.pipeline.Shards || s.latest().Revision != s.pipeline.Revision {
		return false
	}
	return !slices.ContainsFunc(s.sources, func(src *source) bool {
		return src.listedBy == nil || src.unentered || len(src.tasks) < len(src.all)
	})
}

// quiescent reports whether all that was read is committed, and the shards have nothing more to give.
func (s *session) quiescent() bool {
	if !s.clean || s.progressed {
		return false
	}
	for _, sh := range s.shards {
		if s.anyDue(sh) || s.cfg.Until.alone() && !s.direct(sh) {
			return false
		}
	}
	return true
}

// drain raises each operator's watermark to the end of its last open window, and reports whether
// none was open. Only a session that runs the whole pipeline may do so.
func (s *session) drain() bool {
	// A stage waits for those before it, whose rows would otherwise be late.
	return !slices.ContainsFunc(s.stages, func(stage []*plan.Operator) bool { return !s.drainStage(stage) })
}

func (s *session) drainStage(stage []*plan.Operator) bool {
	drained := true
	for _, op := range stage {
		i := op.Index
		end := s.operators[i].Drained
		for _, sh := range s.shards {
			if _, last, open := sh.keyed[i].Open(); open {
				end = max(end, last)
			}
		}
		if end > s.operators[i].Drained {
			drained = false
			s.amend(func(p *state.Pipeline) {
				entry := p.Operators[op.ID]
				entry.Drained = end
				p.Operators[op.ID] = entry
			})
		}
	}
	return drained
}
