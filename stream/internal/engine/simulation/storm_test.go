package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/plan"
)

var (
	seedCount = flag.Uint64("seeds", 500, "how many seeds to run")
	firstSeed = flag.Uint64("seed", 1, "the first seed; with -seeds 1 its trace is printed")
)

// storm is one seed's run: input arrives while faults strike, and then one replica drains.
type storm struct {
	*world
	// clocked tells that some watermarks depend on the clock.
	clocked bool
	initial int // how many partitions there were at the start
}

func runStorm(seed uint64, tracing bool) *world {
	s := &storm{world: newWorld(seed)}
	s.tracing = tracing
	s.choosePipeline()
	s.play(s.script)
	return s.world
}

func (s *storm) choosePipeline() {
	r := &s.scheduler
	s.slide = oneOf(r, 400*time.Millisecond, time.Second)
	s.size = s.slide * oneOf[time.Duration](r, 2, 2, 4, 5) / 2
	s.policy.Delay, s.policy.MaxAhead = oneOf(r, 0, 500*time.Millisecond), 2*time.Second
	if s.clocked = s.chance(0.3); s.clocked {
		s.policy.Idle, s.policy.ByBatch, s.policy.QuietAdvance = 600*time.Millisecond, s.chance(0.3), s.chance(0.5)
	}
	s.shards, s.home, s.interval = 1+s.rng.IntN(3), s.chance(0.85), oneOf(r, 150*time.Millisecond, 500*time.Millisecond)
	s.input = oneOf(r, logInput, logInput, logInput, queueInput, shardedInput, fileInput)
	s.home = s.home && s.input == logInput
	if s.chance(0.7) {
		s.limits = engine.Limits{
			BatchRows: oneOf(r, 1, 3, 100), CommitBytes: oneOf(r, 300, 300, 8000, 1<<20, 1<<20), QueueBytes: oneOf(r, 500, 1<<20),
			OutboxBytes: oneOf(r, 1000, 1<<20), Files: oneOf(r, 2, 100), EarlyOffsets: oneOf(r, 1, 100),
			LogSlack: oneOf[int64](r, 0, 30_000), SweepBytes: oneOf(r, 1, 1<<20),
		}
		s.limits.RefusedRows = s.limits.EarlyOffsets
	}
	s.limitMemory(oneOf[int64](r, 0, 1, 20_000))
	kinds := []sinkKind{topicSink, filesSink, tableSink, queueSink}
	s.addTarget(plan.RejectsName, oneOf(r, kinds...))
	s.addTarget(windowsQuery, oneOf(r, kinds...))
	for range 1 + s.rng.IntN(3) {
		from, kind := oneOf(r, windowsQuery, totalsQuery, partsQuery, partsQuery, stampedQuery), oneOf(r, kinds...)
		if !slices.ContainsFunc(s.targets, func(t *target) bool { return t.from == from && t.kind == kind }) {
			s.addTarget(from, kind)
		}
	}
	if s.chance(0.7) {
		s.addTarget(oneOf(r, trials...).Name, oneOf(r, kinds...))
	}
	for _, t := range s.targets {
		t.picky, t.fileRows, t.rollAfter = s.chance(0.5), oneOf(r, 3, 20, 1000), oneOf(r, time.Second, time.Hour)
		t.byRoll, t.buffer = s.chance(0.4), oneOf(r, 0, 0, time.Second)
	}
	s.weather = weather{
		crash: oneOf(r, 0, 0.005, 0.015), freeze: oneOf(r, 0, 0.005, 0.015), refuse: oneOf(r, 0, 0.02),
		lostReply: oneOf(r, 0, 0.02, 0.05), lag: oneOf(r, 0, 0.3, 0.8),
	}
	if s.initial = 1 + s.rng.IntN(3); s.input == queueInput {
		s.initial = 1
	}
	for len(s.partitions) < s.initial {
		s.addPartition()
	}
	for range 1 + s.rng.IntN(3) {
		s.addMachine().standby = s.chance(0.1)
	}
}

func (s *storm) script() {
	s.stormy = true
	for range oneOf(&s.scheduler, 8, 12, 16, 40) {
		s.meddle()
		for range s.rng.IntN(6) {
			s.produceOne()
		}
		s.sleep(s.upTo(300 * time.Millisecond))
	}
	s.stormy = false
	if s.chance(0.3) {
		for _, m := range s.machines {
			if m.process == nil || m.process.dead || m.process.ctx.ended {
				s.await("a stop", func() bool { return m.process == nil || m.process.dead })
				s.start(m, engine.Until{})
			}
		}
		s.await("the replicas to catch up", s.caughtUp)
	}
	for _, m := range s.machines {
		if p := m.process; p != nil && !p.dead {
			if p.ctx.ended = true; s.chance(0.5) {
				p.die()
			}
			s.await("a polite stop", func() bool { return p.dead })
		}
	}
	s.sleep(2 * sessionTimeout)
	last := oneOf(&s.scheduler, s.machines...)
	s.tamper(last)
	_ = s.runToEnd(last, engine.Until{Drain: true})
	s.verify(func(partition int) bool { return !s.clocked && (partition < s.initial || s.input == shardedInput) })
}

// meddle does what operators and the world do between requests.
func (s *storm) meddle() {
	for _, m := range s.machines {
		switch p := m.process; {
		case p == nil || p.dead:
			if s.chance(0.6) {
				s.tamper(m)
				s.start(m, engine.Until{})
			}
		case s.chance(0.03):
			s.trace("%s is told to stop", m.name)
			s.counts["polite stops"]++
			p.ctx.ended = true
		}
	}
	switch {
	case s.chance(0.03):
		s.counts["sink outages"]++
		oneOf(&s.scheduler, s.targets...).downUntil = s.now.Add(s.upTo(8 * time.Second))
	case s.chance(0.02):
		s.heldUntil[oneOf(&s.scheduler, s.partitions...).Number] = s.now.Add(s.upTo(3 * time.Second))
	case s.input == shardedInput:
		if open := s.openPartitions(); len(open) > 1 && s.chance(0.08) {
			s.reshard(1, open[0], open[len(open)-1])
		} else if s.chance(0.08) {
			s.reshard(2, oneOf(&s.scheduler, open...))
		}
	case s.input != queueInput && s.chance(0.02):
		s.counts["new partitions"]++
		s.addPartition()
	}
}

func (s *storm) produceOne() {
	r := &s.scheduler
	e := &event{key: oneOf(r, "a", "b", "c", "d"), divisor: s.rng.IntN(12), at: s.now.Add(-s.upTo(1500 * time.Millisecond)).UnixMicro()}
	e.Timestamp = s.now.UnixMicro()
	switch {
	case s.chance(0.08):
		if e.kind = oneOf(r, garbled, tombstone, timeless); e.kind == tombstone && s.input == fileInput {
			e.kind = garbled
		}
	case s.chance(0.05):
		e.at = s.now.Add(s.upTo(2 * s.policy.MaxAhead)).UnixMicro()
	case s.clocked && s.chance(0.1):
		// A producer with a fast clock: whether this is too far ahead depends on when it is read.
		e.at = s.now.Add(s.policy.MaxAhead + s.upTo(time.Second)).UnixMicro()
		e.Timestamp = e.at
	}
	s.produce(oneOf(r, s.openPartitions()...), e)
}

func TestStorms(t *testing.T) {
	seeds := *seedCount
	if testing.Short() {
		seeds = min(seeds, 40)
	}
	// One fiber runs at a time, and what a seed allocates is soon garbage.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	counts := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+seeds; seed++ {
		w := runStorm(seed, seeds == 1)
		if seeds == 1 {
			t.Log("\n" + strings.Join(w.traced, "\n"))
		}
		if w.failure != "" {
			t.Fatalf("%s\nrepeat with: go test ./stream/internal/engine/simulation -run Storms -seeds 1 -seed %d", w.failure, seed)
		}
		for what, n := range w.counts {
			counts[what] += n
		}
	}
	var summary []string
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		summary = append(summary, fmt.Sprintf("%d %s", counts[what], what))
	}
	t.Logf("%d seeds: %s", seeds, strings.Join(summary, ", "))
	for _, what := range []string{"kills", "evictions", "handovers", "lost disks", "lost replies to a commit", "shuffled blocks", "sweeps", "rewinds", "discarded files", "pauses for skew",
		"redeliveries", "reshards", "finished files", "commits in the middle of a read"} {
		if seeds >= 40 && counts[what] == 0 {
			t.Errorf("no seed had %s", what)
		}
	}
}

func TestASeedRepeatsItself(t *testing.T) {
	for seed := range uint64(10) {
		first, second := runStorm(seed, true).traced, runStorm(seed, true).traced
		if len(first) == 0 || !slices.Equal(first, second) {
			t.Fatalf("seed %d ran two ways:\n%s\n\n%s", seed, strings.Join(first, "\n"), strings.Join(second, "\n"))
		}
	}
}
