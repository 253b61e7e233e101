package engine

import (
	"context"
	"time"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/settings"
)

const (
	// longestSleep bounds the wait between steps, which keeps the status fresh.
	longestSleep = time.Second
	// firstSync bounds the wait for the checkpoints before joining. A dead replica's open
	// transaction may hold them up, and only a member can end that.
	firstSync   = time.Second
	confirmWait = 30 * time.Second
	leaveWait   = 3 * time.Second
)

// session is one membership of the group, with all that is not committed yet.
type session struct {
	*Replica
	ctx     context.Context // of the jobs; it ends with the session
	cancel  context.CancelFunc
	writer  string
	log     state.Log
	view    *state.View
	mailbox mailbox
	// troubles names the outages that the session's jobs have reported.
	troubles map[string]bool

	// Of the current step.
	now        time.Time
	wakeAt     time.Time
	progressed bool

	ownership
	readiness
	agreement
	committer
	ending
	fanOut
	metering
	sampling
	sources  []*source
	sinks    []*sink
	workers  []*worker
	tasks    []*task
	shards   []*shard
	statusAt time.Time
}

func (r *Replica) openSession(parent context.Context) (*session, error) {
	s := &session{Replica: r, writer: r.cfg.Runtime.NewID(), view: state.NewView(), troubles: map[string]bool{}}
	s.held, s.sent, s.tally = map[state.Unit]*holding{}, map[int]int64{}, newTally(r.cfg.Plan)
	s.warm = map[state.Unit]bool{}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(parent))
	// Only while nothing is held may an interrupt cut the session's calls short.
	keep := context.AfterFunc(parent, s.cancel)
	log, err := r.cfg.OpenLog(s.ctx, state.Session{Writer: s.writer, Plan: r.cfg.PlanID, Shards: r.cfg.Shards, Wake: r.signal})
	if !keep() && err == nil {
		_ = log.Close()
		err = parent.Err()
	}
	if err != nil {
		s.cancel()
		return nil, err
	}
	s.log = log
	r.totals.sessions++

	// Knowing the tasks before joining saves a rebalance. Adoption syncs in any case.
	ctx, cancel := context.WithTimeout(s.ctx, firstSync)
	s.synced = log.Sync(ctx) == nil
	cancel()

	for i := range r.cfg.Sinks {
		s.sinks = append(s.sinks, newSink(r.cfg.Plan, r.cfg.Plan.Sinks[i], r.cfg.Sinks[i], r.cfg.RejectLimit))
		s.sinks[i].completion = r.cfg.completionOf(i)
	}
	for i := range r.cfg.Sources {
		src, err := s.newSource(i)
		if err != nil {
			s.close(false)
			return nil, err
		}
		s.sources = append(s.sources, src)
	}
	for _, src := range s.sources {
		src.peers = s.peersOf(src)
	}
	return s, nil
}

// step does all that can be done without waiting.
func (s *session) step() error {
	defer s.diary.steps.since(time.Now())
	s.now = s.cfg.Runtime.Now()
	s.wakeAt, s.progressed = s.now.Add(longestSleep), false
	s.sampled = s.cfg.Logger.Enabled(s.ctx, settings.LevelData)
	for _, part := range [...]func() error{
		s.collect, s.absorb, s.followSettings, s.rebalance, s.watchSources, s.coordinate, s.populate, s.startTasks,
		s.tendQueues, s.receive, s.read, s.tendSuccession, s.finishFiles, s.limitSkew, s.completePeriods, s.wrapUp, s.tendSinks, s.commitIfDue, s.cutLogs,
	} {
		if err := part(); err != nil {
			return err
		}
	}
	if s.finished || s.due(s.statusAt) {
		s.statusAt = s.now.Add(longestSleep / 2)
		s.publish(s.phase(), s)
	}
	return nil
}

// close ends the jobs and drops whatever was not committed.
func (s *session) close(leave bool) {
	s.cancel()
	s.heedOversized()
	for {
		if _, running := s.mailbox.take(); running == 0 {
			break
		}
		s.cfg.Runtime.Wait(s.wake, longestSleep)
	}
	if leave {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), leaveWait)
		if err := s.log.Leave(ctx); err != nil {
			s.cfg.Logger.Warn("could not leave the group; its tasks move after the session timeout", "error", err)
		}
		cancel()
	}
	for _, src := range s.sources {
		_ = src.reader.Close()
	}
	for _, k := range s.sinks {
		if k.stager != nil {
			k.stager.Close()
		}
	}
	_ = s.log.Close()
	for what := range s.troubles {
		s.cfg.Outages.forget(what)
	}
}
