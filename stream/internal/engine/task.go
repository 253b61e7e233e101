package engine

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/window"
)

// task reads one partition.
//
// Invariant: every lane's cursor <= position, and next <= position. The records from next up to
// position were processed before, and are read again only for the sinks whose cursors lie there.
type task struct {
	outlet
	source *source
	entry  knownTask

	position connectors.Position // after the last record processed
	next     connectors.Position // after the last record taken from the reader
	stop     int64               // where reading ends
	// firstPlan is the plan that processed the records below firstPlanEnd.
	firstPlan    string
	firstPlanEnd int64

	watermark int64
	promised  int64 // the last watermark sent to the shards
	reached   int64
	activeAt  time.Time
	idle      bool
	early     []int64

	started, reading bool
	// It is paused while it is ahead of a slower task, or has chunks held back for a limit.
	paused, ahead bool
	held          []heldChunk
	// backlog is how far the partition reached at the measuring before the last.
	backlog    int64
	decoding   job // paces the retries of a decoder's outage
	extent     connectors.Extent
	measuredAt time.Time
	// chunks are given to it and not yet processed. They may lie in the reader's memory, so that is not polled meanwhile.
	chunks []connectors.Chunk
	// fitting is how many records make a batch of the right weight, going by its last.
	fitting int

	// waiting tells that its parents have not ended. The others are the steps of its own end.
	waiting, readToEnd, ended, relieved bool
	// inbox and address are set for a queue, and finishing for a Finisher.
	inbox     *inbox
	address   string
	finishing *finishing

	last *state.Task // what the last commit said
}

func (s *session) addTask(src *source, entry knownTask, h *holding) error {
	cp, why := s.view.Tasks[entry.key], "its last checkpoint"
	if cp == nil {
		cp, why = newTaskCheckpoint(s.pipeline, entry.TaskEntry, s.now), "its start position; it has no checkpoint yet"
		// A sink may hold the cursor of an earlier partition of this name, which a seek dropped.
		cp.Incarnation = s.cfg.Runtime.NewID()
	} else if h.foreign != nil && !h.unit.IsShard() && *h.foreign != cp.Position.Offset {
		return s.movedOffset(src, entry, cp.Position.Offset, *h.foreign)
	}
	t := &task{
		source: src, entry: entry, position: cp.Position, next: cp.Position, stop: math.MaxInt64,
		firstPlan: cp.Plan, firstPlanEnd: cp.Position.Offset,
		watermark: cp.Watermark, promised: window.None, reached: cp.Reached, activeAt: cp.ActiveAt, idle: cp.Idle,
		early: slices.Clone(cp.Early), fitting: s.cfg.Limits.BatchRows / firstShare,
	}
	t.outlet = newOutlet(s, h, entry.key, cp.Progress)
	t.task = t
	s.openLanes(&t.outlet, cp.Progress, func(k *sink) bool { return k.Source == src.Source })
	for _, l := range t.eachLane() {
		if l.resume == nil {
			l.resume = &cp.Position
		} else if l.resume.Offset < t.next.Offset {
			t.next = *l.resume
			why = fmt.Sprintf("sink %s has not finished with the records from there to the checkpoint at %d", l.sink.Name, cp.Position.Offset)
		}
	}
	if t.waiting, t.ended = len(entry.After) > 0, cp.Ended; t.ended {
		s.end(t)
	}
	if src.settings.Finisher != nil {
		t.finishing = newFinishing(cp)
	}
	if src.settings.Queue != nil {
		if err := s.openInbox(t); err != nil {
			return err
		}
	}
	src.tasks[entry.id()], s.tasks = t, append(s.tasks, t)
	src.measuring.next = s.now
	s.cfg.Logger.Info("resuming", "source", src.Name, "partition", entry.Partition.String(), "offset", t.next.Offset, "why", why)
	return nil
}

func newTaskCheckpoint(p *state.Pipeline, entry state.TaskEntry, now time.Time) *state.Task {
	return &state.Task{
		Progress: state.Progress{Incarnation: p.Incarnation}, Position: entry.Start,
		Watermark: window.None, Reached: window.None, ActiveAt: now.UTC(),
	}
}

func (s *session) movedOffset(src *source, entry knownTask, position, moved int64) error {
	seek := func(to string) string { return s.cfg.command("seek", "--source", src.Name, "--to", to, "--yes") }
	return connectors.Permanent(fmt.Errorf(
		"source %s: something moved the group's offset of %s to %d, and the checkpoint is at %d\n"+
			"To go on from the checkpoint, losing and repeating nothing: %s\nTo go on from the moved offsets: %s",
		src.Name, entry.Partition, moved, position, seek(seekCheckpoint), seek(seekGroup)))
}

// firstBatch bounds the micro-batch in which a task starts, since its rows have waited for the rebalance already.
const firstBatch = 300 * time.Millisecond

// startTasks begins to read each task that has all it needs.
func (s *session) startTasks() error {
	if s.cfg.Until.Replay != nil {
		return nil
	}
	for _, t := range s.tasks {
		if t.reading || t.holding.leaving() || t.started && t.next.Offset >= t.stop || !s.due(t.decoding.next) || s.tooManyEarly(t) {
			continue
		}
		if !t.started && !s.begin(t) {
			continue
		}
		if stop := t.stop; t.waiting {
			if s.followParents(t); t.waiting && t.stop == stop {
				continue
			}
		}
		if t.next.Offset < t.stop {
			t.reading = true
			s.firstBatchEnds = s.now.Add(firstBatch)
			s.batchEnds = minTime(s.batchEnds, s.firstBatchEnds)
			t.source.reader.Assign(t.entry.Partition, t.next, t.position)
		}
		s.progressed = true
	}
	return nil
}

// begin reports whether the task may read. Every shard must have committed that it waits for
// the task, or a window could close without the task's rows. What the shards had closed before
// they knew of it, the task's rows are late for.
func (s *session) begin(t *task) bool {
	if t.started = t.ended; t.ended {
		return true
	}
	watermark := t.watermark
	for shard := 0; t.source.stateful && shard < s.pipeline.Shards; shard++ {
		cp := s.view.Shards[shard]
		if cp == nil {
			return false
		}
		acknowledged, ok := cp.Watermarks[t.key]
		if !ok {
			return false
		}
		watermark = max(watermark, acknowledged)
	}
	if s.cfg.Until.alone() {
		stop, ok := s.stops[t.key]
		if !ok {
			t.source.measuring.next = minTime(t.source.measuring.next, s.now.Add(maxBackoff/50))
			return false
		}
		t.stop = max(stop, t.position.Offset)
	}
	t.watermark, t.started = watermark, true
	return true
}

func minTime(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (s *session) stopReading(t *task) {
	s.dropChunks(t)
	if t.reading {
		t.reading, t.paused, t.ahead = false, false, false
		t.dropHeld(len(t.held))
		t.source.reader.Unassign(t.entry.Partition)
	}
}

// checkpoint describes the task as it stands, but for who commits it and when.
func (t *task) checkpoint(planID string) *state.Task {
	cp := &state.Task{
		Progress: t.progress(), Position: t.position,
		Watermark: t.watermark, Reached: t.reached, ActiveAt: t.activeAt, Idle: t.idle, Plan: planID,
		Lagging: t.source.stateful && t.lagging(), Ended: t.ended, Address: t.address,
	}
	if t.inbox != nil {
		cp.Unread = t.inbox.end - t.position.Offset
	}
	if t.finishing != nil {
		t.finishing.record(cp)
	}
	lowest := lowestCursor(cp)
	if lowest < t.firstPlanEnd {
		cp.Plan = t.firstPlan
	}
	if t.early = slices.DeleteFunc(t.early, func(offset int64) bool { return offset < lowest }); len(t.early) > 0 {
		cp.Early = slices.Clone(t.early)
	}
	return cp
}

// lowestCursor returns the offset that a new owner would read from.
func lowestCursor(cp *state.Task) int64 {
	lowest := cp.Position.Offset
	for _, p := range cp.Sinks {
		if p.Cursor != nil {
			lowest = min(lowest, p.Cursor.Offset)
		}
	}
	return lowest
}
