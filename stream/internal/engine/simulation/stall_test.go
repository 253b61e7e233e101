package simulation

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
)

const flowing = math.MaxInt

// stalledShuffle gives out only as many bundles as are allowed.
type stalledShuffle struct {
	state.Log
	allowed *int
	waiting []state.Arrival
}

func (l *stalledShuffle) Receive() ([]state.Arrival, error) {
	fresh, err := l.Log.Receive()
	l.waiting = append(l.waiting, fresh...)
	n := min(len(l.waiting), *l.allowed)
	arrived := l.waiting[:n:n]
	l.waiting, *l.allowed = l.waiting[n:], *l.allowed-n
	return arrived, err
}

// meterShuffle returns how many more bundles the replicas may receive, for the story to set.
func (s *story) meterShuffle() (allowed *int) {
	allowed, before := new(flowing), s.adjust
	s.adjust = func(cfg *engine.Config) {
		if before != nil {
			before(cfg)
		}
		open := cfg.OpenLog
		cfg.OpenLog = func(ctx context.Context, session state.Session) (state.Log, error) {
			log, err := open(ctx, session)
			return &stalledShuffle{Log: log, allowed: allowed}, err
		}
	}
	return allowed
}

// startTwo runs two replicas until they have shared out the work.
func (s *story) startTwo() {
	for _, m := range []*machine{s.a, s.addMachine()} {
		s.start(m, engine.Until{})
		s.sleep(2 * time.Second)
	}
}

func (s *story) killAll() {
	for _, m := range s.machines {
		m.process.die()
	}
	s.sleep(2 * sessionTimeout)
}

func TestAMarkerFollowsOnceAStalledShuffleMoves(t *testing.T) {
	tell(t, func(s *story) {
		s.shards = 1
		out := s.addTarget(windowsQuery, filesSink)
		out.rollAfter = 10 * time.Second
		all, allowed := s.markPeriods(time.Second), s.meterShuffle()
		s.startTwo()
		*allowed = 0
		s.send(s.in, 0.5, 2.5)
		s.sleep(time.Second)
		s.killAll()

		// The shard gets the bundle that closes the window, and not yet its own replica's after it.
		s.start(s.a, engine.Until{})
		for _, n := range []int{1, flowing} {
			s.sleep(3 * time.Second)
			*allowed = n
		}
		s.await("the marker", func() bool { return s.reached(all, out) == 2 })
	})
}
