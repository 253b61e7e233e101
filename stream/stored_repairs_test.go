package stream_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream"
)

// The topic "in" takes the place of "old". Its first rows are for windows that have closed, which only the floor tells.
func droppedStory(f *fixture, crash func()) {
	home := f.startCluster("home")
	f.check(home.fake.CreateTopic("old", 2, map[string]string{"retention.ms": "-1"}))
	f.putMessages("later/messages.txt", 2)
	late := fixtureEvents(0)
	f.putLines("later/messages.txt", append([]string{"0" + late[0], "1" + late[1]}, f.lines("later/messages.txt")...)...)

	f.sendEventsTo("old", 0)
	f.run(onceOnly)
	if crash == nil {
		f.sendEventsTo("old", 1)
		f.run(onceOnly)
	} else {
		f.keepLocalCopy()
		a, b := f.load(), f.load()
		stopA, stopB := f.start(a, ""), f.start(b, f.path("local-b"))
		f.settle(a, b)
		unblock := home.blockShuffle()
		f.settle(a, b)
		f.sendEventsTo("old", 1)
		f.settle(a, b)
		stopA()
		stopB()
		unblock()
	}
	_, err := kadm.NewClient(home.client).DeleteTopic(f.Context(), "old")
	f.check(err)
	f.check(home.fake.CreateTopic("in", 2, map[string]string{"retention.ms": "-1"}))
	_, err = f.load().Seek(f.Context(), stream.SeekOptions{Source: "e", To: "available", Apply: true})
	if f.check(err); crash != nil {
		crash()
	}
}

// A hold matters only if a shard is slow to merge, so the result of a resume need not show that it was lost.
func TestAStoredHoldIsRead(t *testing.T) {
	t.Parallel()
	everyFixture(t, "dropped", "held", func(f *fixture) {
		f.startClusters()
		list, err := f.load().Checkpoints(f.Context())
		f.check(err)
		if !slices.ContainsFunc(list, func(c stream.Checkpoint) bool {
			var shard state.Shard
			return strings.HasPrefix(c.Key, "shard/") && json.Unmarshal(c.Content, &shard) == nil && shard.Held["e"] > shard.Shuffle
		}) {
			f.Errorf("no shard holds the source: %s", f.marshal(list))
		}
	})
}

func TestASeekWarnsOfTheUnreadRecordsInAStoredCheckpoint(t *testing.T) {
	t.Parallel()
	f := latestFixture(t, "queues")
	f.startServers()
	f.run(onceOnly) // so that nobody waits to learn whether it still runs
	f.forgeCheckpoints(func(key, text string) string {
		if strings.HasPrefix(key, "source/mq/") {
			return `{"unread":7,` + text[1:]
		}
		return text
	})
	f.editPipeline("topic: orders", "topic: others")
	changes, err := f.load().Seek(f.Context(), stream.SeekOptions{Source: "mq", To: "available"})
	f.check(err)
	wantMatch(t, strings.Join(changes, "\n"), "7 records that were received and not yet processed are deleted")
}

// The log and the local copy have three new shards, to which no checkpoint refers.
func rescalingStory(f *fixture, crash func()) {
	f.check(f.startCluster("home").fake.CreateTopic("in", 2, map[string]string{"retention.ms": "-1"}))
	f.putMessages("later/messages.txt", 1)
	if f.sendEvents(0); crash == nil {
		return
	}
	f.run(onceOnly)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	f.log.watch = func(line string) {
		if strings.Contains(line, "msg=written") && strings.Contains(line, "shard=2") {
			cancel()
		}
	}
	if _, err := f.load().Rescale(ctx, stream.RescaleOptions{Shards: 4, Apply: true}); !errors.Is(err, context.Canceled) {
		f.Fatalf("the rescale was not cut short: %v\n%s", err, &f.log)
	}
	f.keepLocalCopy()
	crash()
}

func TestAStoredRescaleThatWasCutShortDoesNoHarm(t *testing.T) {
	t.Parallel()
	// A rebuild meets the rescale's blocks only once others have come after them.
	everyFixture(t, "rescaling", "to a later rebuild", func(f *fixture) {
		f.startClusters()
		f.send("in", "later/messages.txt")
		f.run(onceOnly)
		f.check(os.RemoveAll(f.path("local")))
		f.run(stream.RunOptions{Drain: true})
		f.expectResults()
	})
	everyFixture(t, "rescaling", "to another rescale", func(f *fixture) {
		f.startClusters()
		_, err := f.load().Rescale(f.Context(), stream.RescaleOptions{Shards: 3, Apply: true})
		f.check(err)
		f.editPipeline("shards: 2", "shards: 3")
		f.finish()
		f.expectResults()
	})
}

func (f *fixture) editPipeline(old, now string) {
	f.putLines("p.yaml", strings.Replace(strings.Join(f.lines("p.yaml"), "\n"), old, now, 1))
}
