package engine

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/reuse"
	"github.com/weirstream/weir/internal/state"
)

const cutEvery = 10 * time.Second

// committer numbers a session's commits. One is in flight at a time, and meanwhile the next
// micro-batch is read.
type committer struct {
	built, committed int64
	batchEnds        time.Time
	// firstBatchEnds outlasts the commit that records a task's new owner, which comes before its rows.
	firstBatchEnds time.Time
	// urgent asks for a commit before the micro-batch's time is up.
	urgent bool
	// clean tells that the last step found nothing to commit, and eager that the end of the run waits for that.
	clean, eager bool
	committing   job
	cutting      job
	// sent has, for each shard, the position after the last bundle that went through the shuffle.
	sent map[int]int64
	// room is the memory of the last commit's messages, for the next.
	room []formats.Message
	// tally counts the work of the commit in flight.
	tally      tally
	batchTrace batchTrace
	scaling
}

// draftCommit is a commit being built, with what must follow it.
type draftCommit struct {
	state.Commit
	units   map[state.Unit]bool
	sealed  []*state.Sealed
	cuts    map[*shard]cutPoint
	leaving []*holding
}

// storedBytes measures the pipeline's committed state, on all replicas.
func (s *session) storedBytes() (size int64) {
	for _, cp := range s.view.Shards {
		size += cp.State.Bytes
	}
	return size
}

// uncommittedBytes measures the micro-batch against Limits.CommitBytes. While the senders hold more
// than stays in state, as in a backlog whose windows close as fast as they open, a longer batch would
// fold nothing and only take memory, so theirs count fourfold.
func (s *session) uncommittedBytes() (size int) {
	for _, w := range s.workers {
		for _, sender := range w.senders {
			size += sender.Size()
		}
	}
	if size >= s.cfg.Limits.CommitBytes/4 && int64(size) > s.storedBytes() {
		size *= 4
	}
	for _, t := range s.tasks {
		size += t.bytes
	}
	for _, sh := range s.shards {
		size += sh.bytes + sh.mergedBytes
	}
	return size
}

func (s *session) commitIfDue() error {
	if err := s.followRescale(); err != nil {
		return err
	}
	wasClean := s.clean && !s.progressed
	s.clean = false
	if s.committing.busy {
		return nil
	}
	leaving, err := s.releasable()
	if err != nil {
		return err
	}
	if !s.urgent && len(leaving) == 0 && !s.due(s.batchEnds) && s.uncommittedBytes() < s.cfg.Limits.CommitBytes {
		return nil
	}
	s.urgent, s.batchEnds, s.lastBatchEnded = false, s.now.Add(s.cfg.Interval), s.stopping()
	if s.firstBatchEnds.After(s.now) {
		s.batchEnds = minTime(s.batchEnds, s.firstBatchEnds)
	}
	s.due(s.batchEnds)
	c := &draftCommit{units: map[state.Unit]bool{}, cuts: map[*shard]cutPoint{}, leaving: leaving}
	c.Messages, s.room = s.room, nil
	if s.workers != nil {
		if err := s.endBatch(c); err != nil {
			return err
		}
	}
	if err := s.addCheckpoints(c); err != nil {
		return err
	}
	for _, h := range leaving {
		s.detach(h)
	}
	if len(c.Checkpoints) == 0 {
		s.clean = true
		if s.eager && !wasClean {
			s.signal()
		}
		s.release(leaving)
		return nil
	}
	s.addOffsets(c)
	s.send(c)
	return nil
}

// endBatch passes the micro-batch from the tasks to the shards, and lets those emit, stage by stage.
func (s *session) endBatch(c *draftCommit) error {
	s.closeBatch()
	bundles := make([]bundle, s.pipeline.Shards)
	if err := s.gatherTasks(bundles); err != nil {
		return err
	}
	pressed := slices.ContainsFunc(s.sinks, s.pressed) || s.overspent()
	for _, sh := range s.shards {
		sh.more = false
	}
	for _, stage := range s.stages {
		s.gatherSenders(bundles)
		err := s.parallel(len(s.shards), func(w *worker, i int) error {
			sh := s.shards[i]
			if s.direct(sh) {
				if err := s.accept(sh, &bundles[sh.number]); err != nil {
					return err
				}
				bundles[sh.number] = bundle{}
			}
			err := w.emit(sh, stage, s.cfg.Limits.CommitBytes/len(s.shards), pressed)
			for _, l := range sh.eachLane() {
				l.trimOutbox()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	s.urgent = slices.ContainsFunc(s.shards, func(sh *shard) bool { return sh.more })
	s.backedUp = s.overspent() && slices.ContainsFunc(s.shards, s.anyDue)
	for number := range bundles {
		if !bundles[number].empty() {
			data, err := bundles[number].encode(s.pipeline.Incarnation)
			if err != nil {
				return err
			}
			c.Shuffle = append(c.Shuffle, state.Block{Shard: number, Data: data})
		}
	}
	return nil
}

// addCheckpoints adds every task and shard that has changed, with its output.
func (s *session) addCheckpoints(c *draftCommit) error {
	if s.draftUnsent {
		s.draftUnsent, c.units[state.ShardUnit(0)] = false, true
		c.Checkpoints = append(c.Checkpoints, state.Encode(state.PipelineKey, s.draft))
		for _, key := range s.forgotten {
			c.Checkpoints = append(c.Checkpoints, state.Entry{Key: key})
		}
		s.forgotten = nil
	}
	for _, t := range s.tasks {
		cp := t.checkpoint(s.cfg.PlanID)
		if cp.Uses = s.usesFor(&t.outlet); t.touched || !reflect.DeepEqual(cp, t.last) {
			if t.last = cp; t.inbox != nil {
				t.inbox.save(min(lowestCursor(cp), t.next.Offset), s.now)
			}
			stamped := *cp
			if err := s.addOutput(c, &t.outlet, &stamped.Progress); err != nil {
				return err
			}
			c.Checkpoints = append(c.Checkpoints, state.Encode(t.key, &stamped))
		}
	}
	checkpoints, changed := make([]*state.Shard, len(s.shards)), make([]bool, len(s.shards))
	for i, sh := range s.shards {
		checkpoints[i] = s.checkpointOf(sh)
		changed[i] = sh.touched || sh.store.Changed() || !reflect.DeepEqual(checkpoints[i], sh.last)
	}
	busy := len(c.Checkpoints) > 0 || slices.Contains(changed, true)
	for i, sh := range s.shards {
		if busy {
			sh.store.Age(s.cfg.Limits.LogSlack)
		}
		changed[i] = changed[i] || sh.store.Sweeping()
	}
	if !slices.Contains(changed, true) {
		return nil
	}
	sealed := make([]*state.Sealed, len(s.shards))
	err := s.parallel(len(s.shards), func(_ *worker, i int) (err error) {
		sealed[i], err = s.shards[i].store.Seal(s.cfg.Limits.SweepBytes)
		return err
	})
	for i, sh := range s.shards {
		if err == nil && changed[i] {
			err = s.addShardCheckpoint(c, sh, checkpoints[i], sealed[i])
		}
	}
	return err
}

func (s *session) addShardCheckpoint(c *draftCommit, sh *shard, cp *state.Shard, block *state.Sealed) error {
	sh.last, sh.mergedBytes = cp, 0
	stamped := *cp
	stamped.State = sh.store.Summary()
	if block != nil {
		c.sealed, c.Mutations = append(c.sealed, block), append(c.Mutations, block.Block)
	}
	c.cuts[sh] = cutPoint{stamped.State.LogStart, stamped.Shuffle}
	err := s.addOutput(c, &sh.outlet, &stamped.Progress)
	c.Checkpoints = append(c.Checkpoints, state.Encode(sh.key, &stamped))
	return err
}

func (s *session) addOutput(c *draftCommit, out *outlet, p *state.Progress) error {
	p.Writer, p.Time = s.writer, s.now.UTC()
	c.units[out.holding.unit] = true
	if need := len(c.Messages) + len(out.messages); need > cap(c.Messages) {
		c.Messages = append(make([]formats.Message, 0, max(need, 2*cap(c.Messages))), c.Messages...)
	}
	c.Messages = append(c.Messages, out.messages...)
	clear(out.messages)
	out.messages, out.bytes, out.touched = out.messages[:0], 0, false
	s.tally.take(&out.tally)
	return s.review(out)
}

// addOffsets names every unit that the commit touches, which is what fences it.
func (s *session) addOffsets(c *draftCommit) {
	for _, u := range s.order {
		if !c.units[u] {
			continue
		}
		offset := int64(math.MaxInt64)
		for _, o := range s.held[u].outlets {
			if o.shard != nil {
				offset = o.shard.shuffle
			} else if !u.IsShard() {
				offset = min(offset, o.task.position.Offset)
			}
		}
		if offset == math.MaxInt64 { // the coordinator, before its shard is restored
			offset = shufflePosition(s.view, u)
		}
		c.Offsets = append(c.Offsets, state.Offset{Unit: u, Offset: offset})
	}
}

func shufflePosition(view *state.View, u state.Unit) int64 {
	if cp := view.Shards[int(u.Partition)]; cp != nil {
		return cp.Shuffle
	}
	return 0
}

// send commits, and only then writes the local copy.
func (s *session) send(c *draftCommit) {
	s.built++
	s.progressed = true
	began, traced := s.now, s.traceCommit(c)
	s.start(&s.committing, func(ctx context.Context) outcome {
		receipt, err := s.log.Commit(ctx, &c.Commit)
		if traced(err); err != nil {
			return func() error { return fmt.Errorf("commit: %w", err) }
		}
		err = state.Apply(s.cfg.Disk, c.sealed, receipt.Mutations)
		return func() error {
			s.count(c, began)
			if err != nil {
				return fmt.Errorf("write the local copy of the state: %w", err)
			}
			s.afterCommit(c, receipt)
			return nil
		}
	})
}

func (s *session) afterCommit(c *draftCommit, receipt state.Receipt) {
	s.committed++
	s.easeCaution()
	s.statusAt = s.now
	s.cfg.Outages.Report(logName, nil)
	for i, block := range c.sealed {
		block.Placed(receipt.Mutations[i])
	}
	for i, block := range c.Shuffle {
		s.sent[block.Shard] = receipt.Shuffle[i].Next
	}
	for sh, point := range c.cuts {
		sh.committed = point
	}
	s.room = reuse.Emptied(c.Messages)
	s.release(c.leaving)
}

func (s *session) count(c *draftCommit, began time.Time) {
	t := &s.totals
	if s.tally.records() > 0 || len(c.Messages) > 0 {
		for _, what := range s.downParts {
			s.cfg.Outages.Report(what, nil)
		}
		s.downParts = nil
	}
	s.taken -= min(s.taken, s.tally.records())
	s.noteCommit(c, began)
	t.take(&s.tally)
	t.commits++
	t.commitTime += s.now.Sub(began)
	t.lastCommit = s.now
	for _, e := range c.Checkpoints {
		t.checkpointBytes += int64(len(e.Value))
	}
	for _, b := range c.Mutations {
		t.logBytes += int64(len(b.Data))
	}
	for _, b := range c.Shuffle {
		t.shuffleBytes += int64(len(b.Data))
	}
}

// cutLogs lets go of what the shards' committed checkpoints no longer need.
func (s *session) cutLogs() error {
	var shards []*shard
	var points []cutPoint
	for _, sh := range s.shards {
		if sh.firstCommit <= s.committed && sh.committed != sh.cut {
			shards, points = append(shards, sh), append(points, sh.committed)
		}
	}
	if len(shards) == 0 || !s.canStart(&s.cutting) {
		return nil
	}
	s.cutting.next = s.now.Add(cutEvery)
	s.attempt(&s.cutting, "trimming the log", func(ctx context.Context) (outcome, error) {
		for i, sh := range shards {
			if err := s.log.Cut(ctx, sh.number, points[i].state, points[i].shuffle); err != nil {
				return nil, err
			}
		}
		return func() error {
			for i, sh := range shards {
				sh.cut = points[i]
			}
			return nil
		}, nil
	})
	return nil
}
