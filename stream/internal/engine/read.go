package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
)

// readCalm is how long a reader must go without an error for its outage to be over.
const readCalm = 30 * time.Second

// decodeOutage is a decoder's error. It leaves no trace of the records, so they can be read again.
type decodeOutage struct{ error }

// pause says why the sources must not be read now, if anything does.
func (s *session) pause() string {
	for _, k := range s.sinks {
		if k.committed != nil && !k.meter.allows(0, 0) {
			s.holdBack(k.meter)
			return fmt.Sprintf("sink %s is at its hard limit", k.Name)
		}
		if k.meter.holding() && s.pressed(k) || k.metersInCommit() && s.backedUp {
			return fmt.Sprintf("sink %s is at its hard limit", k.Name)
		}
		if s.pressed(k) {
			return fmt.Sprintf("sink %s is behind", k.Name)
		}
	}
	for _, sh := range s.shards {
		if sh.more {
			return "windows are being emitted"
		}
	}
	for shard, cp := range s.view.Shards {
		if cp.Pressed && s.shard(shard) == nil {
			return "another replica is behind with its output"
		}
	}
	// The files of a task that is reading again wait for that very reading.
	if slices.ContainsFunc(s.tasks, func(t *task) bool { return t.unfinished() > s.cfg.Limits.Files && t.next.Offset >= t.position.Offset }) {
		return "files are waiting to be finished"
	}
	if s.uncommittedBytes() >= s.cfg.Limits.CommitBytes {
		return "a commit is under way"
	}
	return ""
}

// read takes what the sources have, and runs it through the plan on all workers. What the budget
// leaves of it stays with the tasks for a later step.
func (s *session) read() error {
	for _, t := range s.tasks {
		if t.extent.End == connectors.OpenEnd {
			t.measuredAt = time.Time{} // no lag is known yet
		}
	}
	if len(s.tasks) == 0 || s.stopping() || s.pause() != "" {
		return nil
	}
	if s.cfg.Until.Replay != nil {
		s.replayRejects()
		return nil
	}
	give := func(t *task, c connectors.Chunk) {
		if len(t.chunks) == 0 {
			s.unfinishedReads = append(s.unfinishedReads, t)
		}
		t.chunks = append(t.chunks, s.clip(t, c))
	}
	for _, src := range s.sources {
		if slices.ContainsFunc(s.unfinishedReads, func(t *task) bool { return t.source == src }) {
			continue
		}
		if err := s.poll(src, give); err != nil {
			return err
		}
	}
	for len(s.unfinishedReads) > 0 {
		if err := s.readRound(); err != nil || len(s.unfinishedReads) == 0 || s.pause() != "" {
			return err
		}
	}
	return nil
}

// readRound processes the tasks' chunks, until they end or the round is spent.
func (s *session) readRound() (err error) {
	busy := s.unfinishedReads
	s.unfinishedReads, s.progressed = nil, true
	s.surplus.Store(0)
	readings := s.processAll(busy)
	if s.sizePortions(); s.cfg.Tracer != nil {
		s.traceRead(readings)
	}
	var served []*task
	for _, r := range readings {
		t, outage := r.task, r.err
		waits := errors.Is(outage, errTooManyEarly)
		switch {
		case errors.Is(outage, errRoundSpent):
			if t.chunks, outage = slices.Delete(t.chunks, 0, r.chunksDone), nil; r.served {
				served = append(served, t)
			} else {
				s.unfinishedReads = append(s.unfinishedReads, t)
			}
		case outage != nil && !waits && (!errors.As(outage, &decodeOutage{}) || fatal(outage)):
			return outage
		case outage != nil:
			s.stopReading(t)
		default:
			if last := &t.chunks[len(t.chunks)-1]; last.Ended && t.next.Offset >= max(last.Next.Offset, t.position.Offset) {
				s.end(t)
			}
			if s.dropChunks(t); t.next.Offset >= t.stop {
				s.stopReading(t)
			}
		}
		if what := "decoding of " + t.source.what; outage != nil && !waits {
			err = errors.Join(err, s.retryLater(&t.decoding, what, outage))
		} else if r.served {
			s.succeeded(&t.decoding, what)
		}
		if err == nil {
			err = s.review(&t.outlet)
		}
	}
	s.unfinishedReads = append(s.unfinishedReads, served...)
	return err
}

// poll gives the source's tasks what has arrived for them, as far as the limits allow.
func (s *session) poll(src *source, give func(*task, connectors.Chunk)) error {
	throttled := s.throttled(src)
	if src.heldBytes < mostHeld {
		chunks, err := src.reader.Poll()
		if err := s.noteRead(src, len(chunks) > 0, err); err != nil {
			return err
		}
		for _, c := range chunks {
			switch t := src.tasks[idOf(c.Partition)]; {
			case t == nil || !t.reading:
			case throttled:
				t.hold(c)
			default:
				t.count(c.Records)
				give(t, c)
			}
		}
	}
	if throttled {
		s.letThrough(src, give)
	}
	return nil
}

func (s *session) noteRead(src *source, arrived bool, err error) error {
	what := "reading of " + src.what
	switch {
	case errors.As(err, &partOutage{}):
		return err
	case err != nil:
		src.readFailedAt = s.now
		return s.retryLater(&job{}, what, s.lostInput(src, err))
	case !src.readFailedAt.IsZero() && (arrived || s.now.Sub(src.readFailedAt) > readCalm):
		src.readFailedAt = time.Time{}
		s.cfg.Outages.Report(what, nil)
	}
	return nil
}

// clip cuts a chunk short at the task's end, or where the run has read as many rows as it may.
func (s *session) clip(t *task, c connectors.Chunk) connectors.Chunk {
	keep := len(c.Records)
	if t.stop != math.MaxInt64 {
		keep = recordAt(c.Records, t.stop)
	}
	if limit := s.cfg.Until.MaxRows; limit > 0 {
		old := min(keep, recordAt(c.Records, t.position.Offset))
		keep = old + int(min(int64(keep-old), max(0, limit-s.rowsTaken())))
		s.taken += int64(keep - old)
	}
	if keep < len(c.Records) {
		t.stop = min(t.stop, c.Records[keep].Offset)
		c = cutChunk(c, keep)
	} else if c.AtEnd && !c.Ended && s.cfg.Until.alone() {
		t.stop, s.stops[t.key] = min(t.stop, c.Next.Offset), c.Next.Offset
	}
	return c
}

// dropChunks lets go of the task's chunks, and takes the records that were not processed off the count of those read.
func (s *session) dropChunks(t *task) {
	for i := 0; s.cfg.Until.MaxRows > 0 && i < len(t.chunks); i++ {
		records := t.chunks[i].Records
		s.taken -= int64(len(records) - recordAt(records, t.position.Offset))
	}
	t.chunks = slices.Delete(t.chunks, 0, len(t.chunks))
	s.unfinishedReads = slices.DeleteFunc(s.unfinishedReads, func(other *task) bool { return other == t })
}

// resumeClipped lets the tasks that stopped at the run's limit on rows read on, after another task has given some back.
// Their readers have gone past the cut, so they start again.
func (s *session) resumeClipped() {
	for _, t := range s.tasks {
		if t.stop != math.MaxInt64 && !t.readToEnd {
			s.stopReading(t)
			t.stop = math.MaxInt64
		}
	}
}

// cutChunk returns the chunk less its records from an index on.
func cutChunk(c connectors.Chunk, keep int) connectors.Chunk {
	// The token of the chunk's end is of no use in its middle; the worker supplies an earlier one.
	c.Records, c.Next, c.AtEnd, c.Ended = c.Records[:keep], connectors.Position{Offset: c.Records[keep].Offset}, false, false
	if c.File != nil {
		file := *c.File
		file.Last, c.File = false, &file
	}
	return c
}

// recordAt returns the index of the first record at or after an offset.
func recordAt(records []formats.Record, offset int64) int {
	return sort.Search(len(records), func(i int) bool { return records[i].Offset >= offset })
}

// advance moves the task past what it has read. A position with no token keeps the last one.
func (t *task) advance(to connectors.Position) {
	if to.Offset < t.next.Offset {
		return
	}
	if to.Token == "" {
		to.Token = t.next.Token
	}
	if t.next = to; to.Offset >= t.position.Offset {
		t.position = to
	}
}

// behind returns the route to the sinks that need the records which are read again.
func (t *task) behind() *route {
	r := &route{sinks: map[string]bool{}}
	for _, l := range t.eachLane() {
		r.sinks[l.sink.Name] = l.resume.Offset < t.position.Offset
	}
	return r
}
