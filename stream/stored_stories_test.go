package stream_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/weirstream/weir/stream"
)

// crashWhenSettled runs a replica until it can do no more, calls crash, and lets it finish after unblock.
func (f *fixture) crashWhenSettled(crash, unblock func()) {
	p := f.load()
	defer f.start(p, "")()
	f.settle(p)
	crash()
	unblock()
}

func spilledStory(f *fixture, crash func()) {
	f.putEvents("later/in", 3)
	for part := range 2 {
		if f.putEvents("in", part); crash != nil {
			f.run(onceOnly)
		}
	}
	if f.putEvents("in", 2); crash != nil {
		f.keepLocalCopy()
		f.crashWhenSettled(crash, func() {})
	}
}

// Part 1 brings a new partition for Hive, whose file is published and not registered.
func storesStory(f *fixture, crash func()) {
	f.putEvents("later/in", 2)
	f.putEvents("in", 0)
	f.run(onceOnly)
	if f.putEvents("in", 1); crash == nil {
		return
	}
	f.keepLocalCopy()
	block := func(blocked bool) {
		f.s3.blocked.Store(blocked)
		f.azure.blocked.Store(blocked)
		f.metastore.blocked.Store(blocked)
	}
	block(true)
	f.crashWhenSettled(crash, func() { block(false) })
}

// The broker got the acknowledgements of three messages, which only the inbox has now. It sends two more again.
func queuesStory(f *fixture, crash func()) {
	messages := []string{`{"n":1}`, `{"n":2,"object":true}`, `{"n":3}`, `{"n":4}`, `{"n":5}`, `{"n":6}`}
	f.putLines("later/kinesis.txt", fixtureEvents(3)...)
	f.kinesis.take(fixtureEvents(0)...)
	f.run(onceOnly)
	f.keepLocalCopy()
	f.kinesis.take(fixtureEvents(1)...)
	f.kinesis.take("split")
	f.kinesis.take(fixtureEvents(2)...)
	if crash == nil {
		f.broker.hold(messages)
		return
	}
	f.broker.hold(messages[:5])
	p := f.load()
	defer f.start(p, "")()
	f.settle(p)
	f.broker.hold(messages[3:])
	crash()
}

func filesStory(f *fixture, crash func()) {
	f.putLines("later/drops/c.jsonl", `{"n":5}`)
	f.putLines("later/heap/z.jsonl", `{"n":2}`)
	f.putLines("later/heap/0000-among-the-old.jsonl", `{"n":3}`)
	f.putLines("drops/a.jsonl", `{"n":1}`, `{"n":2}`)
	f.putLines("heap/0.jsonl", `{"n":1}`)
	f.run(onceOnly)
	f.keepLocalCopy()
	for i := range 2001 {
		f.putLines(fmt.Sprintf("heap/%04d.jsonl", i), `{"n":0}`)
	}
	_, err := f.load().Seek(f.Context(), stream.SeekOptions{Source: "heap", To: "latest", Apply: true})
	f.check(err)
	if f.putLines("drops/b.jsonl", `{"n":3}`, `{"n":"a reject"}`, `{"n":4}`); crash != nil {
		f.put("blocked", []byte(obstacle), fixtureArrival)
		f.crashWhenSettled(crash, func() { f.check(os.Remove(f.path("blocked"))) })
	}
}

// Rows with a key that the table lacks are rejects. Those of key b are replayed before the crash, and the others after it.
func repairsStory(f *fixture, crash func()) {
	known := []string{`{"k":"a"}`, `{"k":"b"}`, `{"k":"c"}`, `{"k":"d"}`, `{"k":"e"}`}
	f.check(f.startCluster("home").fake.CreateTopic("in", 2, map[string]string{"retention.ms": "-1"}))
	f.putMessages("later/messages.txt", 2)
	f.putLines("later/known.jsonl", known...)
	if f.sendEvents(0); crash == nil {
		f.sendEvents(1)
		return
	}
	pipeline := strings.Join(f.lines("p.yaml"), "\n")
	f.putLines("p.yaml", strings.NewReplacer("shards: 2", "shards: 3", `'1 hour'), k`, `'1 hour'), k HAVING max(n) > 0`).Replace(pipeline))
	f.putLines("known.jsonl", known[:1]...)
	f.run(onceOnly)
	f.putLines("known.jsonl", known[:2]...)
	f.check(f.load().Replay(f.Context(), stream.ReplayOptions{}))
	f.putLines("p.yaml", pipeline)
	f.sendEvents(1)
	f.run(onceOnly)
	_, err := f.load().Rescale(f.Context(), stream.RescaleOptions{Shards: 2, Apply: true})
	f.check(err)
	f.keepLocalCopy()
	crash()
}

// backfill returns the one whose range is in range.txt, or nil.
func (f *fixture) backfill() *stream.Backfill {
	bounds := f.lines("range.txt")
	if bounds == nil {
		return nil
	}
	b, err := f.load().Backfill(stream.BackfillOptions{From: bounds[0], To: bounds[1]})
	f.check(err)
	return b
}

func backfillStory(f *fixture, crash func()) {
	f.putLines("range.txt", "2025-01-01T00:02:00Z", "2025-01-01T00:16:00Z")
	for part := range 3 {
		f.putEvents("in", part)
	}
	if crash == nil {
		return
	}
	f.s3.blocked.Store(true)
	ctx, cancel := context.WithTimeout(f.Context(), fixturePatience)
	defer cancel()
	b, done := f.backfill(), make(chan error, 1)
	go func() { done <- b.Run(ctx) }()
	f.await("the backfill to run", func() bool { return b.Status().Commits > 0 })
	f.settle(b)
	crash()
	f.s3.blocked.Store(false)
	f.check(<-done)
}

func secretsStory(f *fixture, crash func()) {
	f.put("salt", []byte("pepper-4711"), fixtureArrival)
	f.put("key", []byte("a secret of 24 bytes, so"), fixtureArrival)
	f.putEvents("later/in", 2)
	if f.putEvents("in", 0); crash != nil {
		f.run(onceOnly)
		f.keepLocalCopy()
	}
	if f.putEvents("in", 1); crash != nil {
		f.crashWhenSettled(crash, func() {})
	}
}

// Kinesis takes rows of part 1 from both sinks, and its replies are lost. So the next run sends them again.
func repeatsStory(f *fixture, crash func()) {
	f.putEvents("later/in", 2)
	f.putEvents("in", 0)
	f.run(onceOnly)
	if f.putEvents("in", 1); crash == nil {
		return
	}
	f.keepLocalCopy()
	confirmed := len(f.kinesis.received())
	f.kinesis.blocked.Store(true)
	f.crashWhenSettled(func() {
		f.await("a row from each sink", func() bool {
			rows := strings.Join(f.kinesis.received()[confirmed:], "")
			return strings.Contains(rows, `"copy"`) && strings.Contains(rows, `"total"`)
		})
		crash()
	}, func() { f.kinesis.blocked.Store(false) })
}
