package simulation

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/stream/internal/engine"
)

func TestATopicThatReplacesAnotherIsLateForItsClosedWindows(t *testing.T) {
	for name, between := range map[string]func(*story){
		"at once":             func(*story) {},
		"after a second seek": func(s *story) { s.seek("available") },
		"after a rescale":     func(s *story) { s.rescaleTo(3) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				out := s.addTarget(windowsQuery, topicSink)
				s.send(s.in, 0.1, 5.1)
				s.once()
				s.in.Topic, s.in.events, s.in.end = "other", nil, 0
				s.seek("available")
				between(s)
				s.send(s.in, 0.2, 5.2)
				s.drain()
				s.expect("windows", s.windows(out), "[0:1 5:2]")
				s.expect("rejects", s.reasons(), "[late]")

				ctx, cfg := s.tool()
				report, err := engine.Inspect(ctx, cfg, s.cluster.Reader())
				s.ok(err)
				s.expect("the shard's watermark", report.Shards[0].Watermark.Sub(s.epoch), "5.2s")
			})
		})
	}
}

func TestASeekSaysWhichRowsGoWithAPartition(t *testing.T) {
	tell(t, func(s *story) {
		s.addTarget(partsQuery, filesSink)
		s.send(s.addPartition(), 0.1)
		p := s.start(s.a, engine.Until{})
		s.await("the input", s.caughtUp)
		p.die()
		s.sleep(2 * sessionTimeout)
		s.partitions = s.partitions[:1]
		s.expectText(s.seek("available"), "in/1: sink parts_files may never get the rows")
	})
}

// slowToLocate lets something happen while a seek asks the source.
type slowToLocate struct {
	connectors.Source
	meanwhile func()
}

func (s slowToLocate) Locate(ctx context.Context, list []connectors.Partition, where string) ([]connectors.Position, error) {
	s.meanwhile()
	return s.Source.Locate(ctx, list, where)
}

func TestAReplicaThatStartsDuringASeekWaitsForIt(t *testing.T) {
	tell(t, func(s *story) {
		s.home, s.in.Home = false, false
		out := s.addTarget(partsQuery, topicSink)
		second := s.addPartition()
		s.once()
		s.send(second, 0.1, 0.2)

		ctx, cfg := s.tool()
		cfg.Sources[0].Connector = slowToLocate{cfg.Sources[0].Connector, func() {
			if s.a.process.dead {
				s.start(s.a, engine.Until{})
				s.sleep(3 * time.Second)
			}
		}}
		_, err := engine.Seek(ctx, cfg, "e", "checkpoint", true)
		s.ok(err)
		s.sleep(3 * time.Second)
		s.a.process.die()
		s.once()
		s.expect("rows", s.ids(out), "[1 1 2 2]")
	})
}

func TestRowsOfADroppedPartitionThatAreInTheShuffleJoinTheirWindows(t *testing.T) {
	const keys = 8
	for name, between := range map[string]func(*story){
		"at once":                  func(*story) {},
		"after a second seek":      func(s *story) { s.partitions = s.partitions[:1]; s.seek("available") },
		"after a rescale":          func(s *story) { s.rescaleTo(3) },
		"with the partition again": func(s *story) { s.addPartition() },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				out, allowed := s.addTarget(windowsQuery, topicSink), s.meterShuffle()
				second, third := s.addPartition(), s.addPartition()
				s.startTwo()
				s.sendKeys(s.in, keys, 0.1)
				s.send(s.in, 5.1)
				s.send(second, 5.2)
				s.sleep(time.Second)
				*allowed = 0
				s.sendKeys(third, keys, 0.2)
				s.sleep(time.Second)
				s.killAll()

				s.partitions = s.partitions[:2]
				s.seek("available")
				s.after(3*time.Second, func() { *allowed = flowing })
				between(s)
				s.drain()
				var groups []string
				counted := 0
				for _, r := range s.held(out) {
					groups, counted = append(groups, fmt.Sprint(r.Start, r.K)), counted+r.N
				}
				s.expect("groups, each once", len(groups), len(slices.Compact(slices.Sorted(slices.Values(groups)))))
				s.expect("rows", counted, len(s.events)-len(s.events)/7)
				for number, cp := range s.committed.Shards {
					_, known := cp.Watermarks["source/e/in/2"]
					s.expect(fmt.Sprint("shard ", number, " waits for in/2"), known, len(s.partitions) == 3)
				}
			})
		})
	}
}

func TestASeekBackKeepsAnEarlyRecordBeforeItOutOfTheFiles(t *testing.T) {
	tell(t, func(s *story) {
		out := s.addTarget(partsQuery, filesSink)
		s.send(s.in, 0)
		early := &event{key: "k", divisor: 1, at: s.now.Add(24 * time.Hour).UnixMicro()}
		early.Timestamp = early.at
		s.produce(s.in, early)
		s.send(s.in, 0)
		s.start(s.a, engine.Until{})
		s.await("the input", s.caughtUp)
		s.killAll()
		s.seek(fmt.Sprintf("0=%d", s.events[2].Offset))
		s.once()
		s.expect("rejects", s.reasons(), "[future]")
		s.expect("rows", s.ids(out), "[1 1 3 3]")
	})
}
