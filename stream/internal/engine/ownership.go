package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/state"
)

// handoverWait is how long a revoked unit waits for its sinks. What they have not taken by then,
// the next owner gives them.
const handoverWait = 5 * time.Second

// ownership is the session's share of the group's units.
type ownership struct {
	held       map[state.Unit]*holding
	order      []state.Unit // of held, as assigned
	generation int64
	members    []state.Member
	// unpopulated tells that a held unit may lack its shard or tasks.
	unpopulated bool
	adopting    job
	restoring   job
	warming     job
}

// holding is one unit, from its assignment to its release.
type holding struct {
	unit    state.Unit
	adopted bool // no earlier owner can commit for it any more
	// foreign is its group offset, if something other than weir had set that.
	foreign *int64
	// shuffleEnd is, for a shard, past every block that earlier owners sent to it.
	shuffleEnd int64
	leavingAt  time.Time
	withdrawn  bool // its files are left for the next owner to publish
	released   bool // its last commit is under way
	outlets    []*outlet
	// abandon ends its restore, so that a replica which comes back with the shard on its disk need not wait for that.
	abandon context.CancelFunc
}

func (h *holding) leaving() bool { return !h.leavingAt.IsZero() }

// handingOver reports whether the unit takes no more work, because it is going to another replica.
// When the whole replica stops, its shards still finish what its tasks have read.
func (s *session) handingOver(h *holding) bool { return h.leaving() && !s.stopping() }

// rebalance follows the group's assignment.
func (s *session) rebalance() error {
	a, err := s.log.Assignment()
	if err != nil || a.Generation == 0 {
		return err
	}
	if !state.SameMembers(a.Members, s.members) {
		s.members = a.Members
		for _, k := range s.sinks {
			k.tidy = false
		}
	}
	if s.cfg.Until.alone() && len(a.Members) > 1 {
		return ErrNotAlone
	}
	s.generation = a.Generation
	for _, u := range slices.Concat(a.Units, a.Revoked) {
		if s.held[u] == nil {
			s.held[u], s.order = &holding{unit: u}, append(s.order, u)
		}
	}
	for _, u := range a.Revoked {
		s.beginLeaving(s.held[u])
	}
	s.adopt()
	s.prepare()
	s.keepWarm()
	return nil
}

func (s *session) beginLeaving(h *holding) {
	if h.leaving() {
		return
	}
	h.leavingAt, s.urgent = s.now, true
	if h.abandon != nil {
		h.abandon()
	}
	taken := s.taken
	for _, t := range s.tasks {
		if t.holding == h {
			s.stopReading(t)
		}
	}
	if s.taken < taken && !s.stopping() && !s.cfg.Until.alone() {
		s.resumeClipped()
	}
}

func (s *session) adopt() {
	var fresh []*holding
	var units []state.Unit
	for _, u := range s.order {
		// A shard cannot be restored while another job writes its local copy.
		if h := s.held[u]; !h.adopted && !h.leaving() && (!s.preparing.busy || u != s.prepared) {
			fresh, units = append(fresh, h), append(units, u)
		}
	}
	if len(units) == 0 || !s.canStart(&s.adopting) {
		return
	}
	s.attempt(&s.adopting, logName, func(ctx context.Context) (outcome, error) {
		adoption, err := s.log.Adopt(ctx, units)
		return func() error {
			for _, h := range fresh {
				h.adopted = true
			}
			for _, o := range adoption.Foreign {
				if i := slices.Index(units, o.Unit); i >= 0 {
					fresh[i].foreign = &o.Offset
				}
			}
			for shard, end := range adoption.ShuffleEnds {
				if h := s.held[state.ShardUnit(shard)]; h != nil {
					h.shuffleEnd = max(h.shuffleEnd, end)
				}
			}
			s.unpopulated, s.synced = true, true
			return nil
		}, err
	})
}

// working returns the unit's holding, if the session is to run what belongs to it.
func (s *session) working(u state.Unit) *holding {
	if h := s.held[u]; h != nil && h.adopted && !h.leaving() {
		return h
	}
	return nil
}

// populate makes the shards and tasks of the adopted units from their checkpoints.
func (s *session) populate() error {
	if !s.unpopulated || s.pipeline == nil || !s.sinksReady() {
		return nil
	}
	if s.workers == nil {
		if err := s.hireWorkers(); err != nil {
			return err
		}
	}
	// Tasks come second, so that they need not send their own shards anything through the shuffle.
	if s.unpopulated = !s.restoreShards(); s.unpopulated {
		return nil
	}
	for _, src := range s.sources {
		for _, known := range src.all {
			h := s.working(known.unit)
			if h == nil || src.tasks[known.id()] != nil {
				continue
			}
			// A commit for a partition that is gone would fail, and hide the reason.
			if !src.lists(known.Partition) && !s.needsNoInput(known.key) {
				s.unpopulated = true
				continue
			}
			if err := s.addTask(src, known, h); err != nil {
				return err
			}
		}
	}
	return nil
}

// settledIn reports whether everything that the session was given is running.
func (s *session) settledIn() bool {
	for _, h := range s.held {
		if !h.adopted && !h.leaving() {
			return false
		}
	}
	return s.generation != 0 && s.pipeline != nil && !s.unpopulated
}

// releasable lists the revoked units whose next commit can be their last.
func (s *session) releasable() ([]*holding, error) {
	var ready []*holding
	for _, u := range s.order {
		h := s.held[u]
		if !h.leaving() || h.released || s.stopping() || u.IsShard() && s.restoring.busy {
			continue
		}
		overdue, waiting := s.due(h.leavingAt.Add(handoverWait)), false
		for _, o := range h.outlets {
			// A file that is being finished would be finished again by the next owner, at the same time.
			waiting = waiting || !overdue && o.task != nil && o.task.unfinished() > 0 && o.task.finishing.job.busy
			waiting = waiting || o.task != nil && o.task.source.lingers()
			for _, l := range o.eachLane() {
				switch {
				case l.entangled() && overdue:
					return nil, fmt.Errorf("sink %s could not roll its files in time to hand %s over: %w", l.sink.Name, u, state.ErrFenced)
				case l.entangled(), !l.flushed() && !overdue && !h.withdrawn && !s.cfg.Outages.has(l.sink.what):
					waiting = true
				}
			}
		}
		if (!waiting || overdue) && !s.withdraw(h) {
			waiting = true
		}
		if !waiting {
			ready = append(ready, h)
		}
	}
	return ready, nil
}

// detach takes a unit's shard and tasks out of the session, once their last commit is built.
func (s *session) detach(h *holding) {
	h.released = true
	s.shards = slices.DeleteFunc(s.shards, func(sh *shard) bool { return sh.holding == h })
	s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool {
		if t.holding == h {
			delete(t.source.tasks, t.entry.id())
		}
		return t.holding == h
	})
	for _, o := range h.outlets {
		o.closeLanes()
	}
	if h.unit == state.ShardUnit(0) {
		s.draft, s.forgotten = nil, nil
	}
}

func (s *session) release(gone []*holding) {
	if len(gone) == 0 {
		return
	}
	units := make([]state.Unit, len(gone))
	for i, h := range gone {
		units[i] = h.unit
		delete(s.held, h.unit)
	}
	s.order = slices.DeleteFunc(s.order, func(u state.Unit) bool { return s.held[u] == nil })
	s.log.Release(units)
	s.progressed = true
	s.cfg.Logger.Info("handed over", "tasks", units)
}
