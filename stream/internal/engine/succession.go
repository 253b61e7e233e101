package engine

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
)

// A partition of a Succession ends in four steps, each committed before the next:
//
//  1. Its checkpoint says Ended, once its rows are written. Its children start reading, from its watermark.
//  2. It promises lastPromise, once every shard waits for its children in its place.
//  3. The coordinator marks its entry Ended, once the shards have that and its files are published. Nobody runs it any more.
//  4. The coordinator forgets it, once the source no longer lists it.

// lastPromise is the watermark of a task that will send nothing more.
const lastPromise = math.MaxInt64

// parentsOf returns the keys of the tasks that must end before the partition is read.
func (src *source) parentsOf(p connectors.Partition) (keys []string) {
	if succession := src.settings.Succession; succession != nil {
		for _, parent := range succession.Parents(p) {
			keys = append(keys, state.TaskEntry{Source: src.Name, Partition: parent}.Key())
		}
	}
	return keys
}

func (s *session) hasEnded(key string) bool {
	cp := s.view.Tasks[key]
	return cp != nil && cp.Ended
}

// needsNoInput reports whether the task has ended, and no sink will have it read anything again.
func (s *session) needsNoInput(key string) bool {
	return s.hasEnded(key) && lowestCursor(s.view.Tasks[key]) >= s.view.Tasks[key].Position.Offset
}

// end notes that the reader has given all of the partition.
func (s *session) end(t *task) {
	t.readToEnd, t.stop, t.idle, s.urgent = true, t.position.Offset, false, true
	// Should this session be lost, the next must read on until it is told of the end too, or it would not start the children.
	if s.cfg.Until.alone() {
		s.stops[t.key] = connectors.OpenEnd
	}
}

// followParents keeps a waiting task's watermark at the lowest of its parents', and ends the wait when they have ended.
func (s *session) followParents(t *task) {
	lowest, waiting := int64(lastPromise), false
	for _, key := range t.entry.After {
		cp := s.view.Tasks[key]
		at := slices.IndexFunc(t.source.all, func(k knownTask) bool { return k.key == key })
		if at >= 0 && !s.hasEnded(key) {
			waiting = true
			// A run that reads once may stop short of the parent's end.
			if parent := t.source.tasks[t.source.all[at].id()]; parent != nil && parent.started && !parent.readToEnd && parent.next.Offset >= parent.stop {
				t.stop = t.position.Offset
			}
		}
		if cp != nil {
			lowest = min(lowest, cp.Watermark)
		} else if at >= 0 {
			lowest = state.NoWatermark
		}
	}
	if lowest != lastPromise {
		t.watermark = max(t.watermark, lowest)
	}
	if t.waiting = waiting; !waiting && t.position == t.entry.Start {
		t.activeAt = s.now.UTC()
	}
}

// tendSuccession takes the tasks that have been read to their end through the steps above.
func (s *session) tendSuccession() error {
	for _, t := range s.tasks {
		// Files need not be waited for: their rows have no order.
		if t.readToEnd && !t.ended && !slices.ContainsFunc(t.lanes, func(l *lane) bool { return l != nil && l.sink.staged == nil && l.cursor() != nil }) {
			t.ended, s.urgent = true, true
		}
		if t.ended && !t.relieved && t.source.stateful && s.hasEnded(t.key) && s.succeededBy(t) {
			t.relieved, s.urgent = true, true
		}
	}
	if s.coordinating() && s.pipeline != nil {
		for _, src := range s.sources {
			if src.settings.Succession != nil {
				s.retireTasks(src)
			}
		}
	}
	return nil
}

// succeededBy reports whether the task has children, and every shard waits for them.
func (s *session) succeededBy(t *task) (found bool) {
	for _, entry := range s.pipeline.Tasks {
		if slices.Contains(entry.After, t.key) {
			if found = true; !entry.Ended && !s.everyShardHas(entry.Key(), state.NoWatermark) {
				return false
			}
		}
	}
	return found
}

// everyShardHas reports whether all shards have committed a watermark for the task that is at least so high.
func (s *session) everyShardHas(key string, least int64) bool {
	for number := range s.pipeline.Shards {
		cp := s.view.Shards[number]
		if cp == nil {
			return false
		}
		if watermark, ok := cp.Watermarks[key]; !ok || watermark < least {
			return false
		}
	}
	return true
}

// noteExpired counts the listings in a row that lack a partition which had ended before they began.
func (s *session) noteExpired(src *source, before *state.Pipeline) {
	for _, entry := range before.Tasks {
		if entry.Source != src.Name || !entry.Ended {
			continue
		}
		if s.absences[entry.Key()]++; src.lists(entry.Partition) || !s.coordinating() {
			delete(s.absences, entry.Key())
		}
	}
}

func (s *session) retireTasks(src *source) {
	for i, entry := range s.latest().Tasks {
		if entry.Source != src.Name {
			continue
		}
		switch key := entry.Key(); {
		case entry.Ended && s.absences[key] >= maxAbsences:
			delete(s.absences, key)
			s.amend(func(p *state.Pipeline) { p.Tasks = slices.Delete(p.Tasks, i, i+1) })
			s.forgotten, src.unentered = append(s.forgotten, key), true
			return
		case !entry.Ended && s.hasEnded(key) && len(s.view.Tasks[key].Sinks) == 0 && (!src.stateful || s.everyShardHas(key, lastPromise)):
			s.amend(func(p *state.Pipeline) { p.Tasks[i].Ended = true })
		}
	}
}

// dropRetired stops running the tasks whose entries say that they have ended.
func (s *session) dropRetired(src *source) error {
	for _, t := range slices.Clone(s.tasks) {
		if t.source != src || slices.ContainsFunc(src.all, func(k knownTask) bool { return k.key == t.key }) {
			continue
		}
		if !t.ended || slices.ContainsFunc(t.lanes, func(l *lane) bool { return l != nil && (l.busy || !l.flushed()) }) {
			return fmt.Errorf("another replica has finished with %s: %w", t.entry.Partition, state.ErrFenced)
		}
		s.stopReading(t)
		t.closeLanes()
		t.holding.outlets = slices.DeleteFunc(t.holding.outlets, func(o *outlet) bool { return o == &t.outlet })
		s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
		delete(src.tasks, t.entry.id())
	}
	return nil
}

// forgetRetired drops a shard's watermarks of the tasks that nobody runs any more.
func (s *session) forgetRetired(sh *shard) {
	maps.DeleteFunc(sh.watermarks, func(key string, watermark int64) bool {
		return watermark == lastPromise && !strings.HasPrefix(key, promisePrefix) &&
			!slices.ContainsFunc(s.pipeline.Tasks, func(e state.TaskEntry) bool { return !e.Ended && e.Key() == key })
	})
}
