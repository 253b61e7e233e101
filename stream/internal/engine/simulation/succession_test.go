package simulation

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
)

func (s source) Parents(p connectors.Partition) (parents []connectors.Partition) {
	for _, parent := range s.p.world.partitions[p.Number].parents {
		parents = append(parents, parent.Partition)
	}
	return parents
}

func (w *world) openPartitions() []*partition {
	return slices.DeleteFunc(slices.Clone(w.partitions), func(p *partition) bool { return p.closed })
}

// reshard closes the parents, and opens so many partitions in their place.
func (w *world) reshard(children int, parents ...*partition) {
	w.counts["reshards"]++
	for _, parent := range parents {
		parent.closed = true
	}
	for range children {
		w.addPartition().parents = parents
	}
	for _, r := range w.readers {
		r.wake()
	}
}

func (p *partition) follows(other *partition) bool {
	return slices.ContainsFunc(p.parents, func(parent *partition) bool { return parent == other || parent.follows(other) })
}

// checkSuccession makes sure that no row of a partition came after one of its descendants'.
func (m *model) checkSuccession(t *target) {
	var seen []*partition
	for _, r := range m.held(t) {
		p := m.partitions[m.events[r.ID-1].partition]
		if slices.ContainsFunc(seen, func(earlier *partition) bool { return earlier.follows(p) }) {
			m.fail("%s got event %d after one of a partition that follows its own", t.name, r.ID)
		}
		if !slices.Contains(seen, p) {
			seen = append(seen, p)
		}
	}
}

func TestAnEndedPartitionStopsHoldingTheWatermarkAndIsForgotten(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.home, s.in.Home = shardedInput, false, false
		windows := s.addTarget(windowsQuery, tableSink)
		s.start(s.a, engine.Until{})
		s.send(s.in, 0.5)
		s.await("the input", s.caughtUp)
		s.reshard(2, s.in)
		s.send(s.partitions[1], 5.5)
		s.await("the input", s.caughtUp)
		s.expect("windows that closed while a child has no row", len(windows.rows), 0)
		s.send(s.partitions[2], 3.5)
		s.await("the first window", func() bool { return len(windows.rows) == 1 })
		s.await("the parent to retire", func() bool { return s.committed.Pipeline.Tasks[0].Ended })

		s.in.expired = true
		s.await("the parent to be forgotten", func() bool { return len(s.committed.Pipeline.Tasks) == 2 })
		s.sleep(time.Second)
		s.expect("checkpoints", len(s.committed.Tasks), 2)
		s.expect("watermarks", len(s.committed.Shards[1].Watermarks), 2)
	})
}

func TestABoundedRunGoesOnToTheChildrenAfterTheCommitOfAnEndFails(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.home, s.in.Home = shardedInput, false, false
		out := s.addTarget(windowsQuery, topicSink)
		s.send(s.in, 0.1)
		s.once()
		s.reshard(1, s.in)
		s.send(s.partitions[1], 0.2)
		s.refusesCommit = func(c *state.Commit) bool {
			view := state.NewView()
			s.ok(view.Apply(c.Checkpoints))
			if cp := view.Tasks["source/e/in/0"]; cp != nil && cp.Ended {
				s.refusesCommit = nil
			}
			return s.refusesCommit == nil
		}
		s.drain()
		s.expect("a commit failed", s.refusesCommit == nil, true)
		s.expect("windows", s.windows(out), "[0:2]")
	})
}

func TestAClosedPartitionThatExpiresUnreadIsLostInput(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.home, s.in.Home = shardedInput, false, false
		s.addTarget(partsQuery, tableSink)
		s.once()
		s.send(s.in, 1)
		s.reshard(1, s.in)
		s.in.expired = true
		s.stopsWith("lost input in in/0", "seek")
	})
}

func TestAReplayedRejectOfAnEndedPartitionIsLateForClosedWindows(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.home, s.in.Home = shardedInput, false, false
		out := s.addTarget(windowsQuery, topicSink)
		s.send(s.in, 0.1, 5.1, 0.2)
		s.reshard(1, s.in)
		p := s.start(s.a, engine.Until{})
		s.await("the parent to retire", func() bool { return len(s.held(s.rejects)) == 1 && s.committed.Pipeline.Tasks[0].Ended })
		p.die()

		// The replay is the first run to see this child, and does not read it.
		s.reshard(1, s.partitions[1])
		late := engine.Reject{Source: "e", Topic: "in", Query: windowsQuery, Record: s.events[2].Record}
		s.ok(s.runToEnd(s.a, engine.Until{Replay: func(_ context.Context, marks map[string]int64) ([]engine.Reject, map[string]int64, error) {
			return []engine.Reject{late}[marks["all"]:], map[string]int64{"all": 1}, nil
		}}))
		s.expect("windows", s.windows(out), "[0:1]")
		s.expect("rejects", s.reasons(), "[late late]")
	})
}
