package group

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/internal/state"
)

// With these, a test that waited for either timeout would run out of patience.
const longTimeouts = "session_timeout: 5m\ntransaction_timeout: 5m\n"

func TestContractCommitIsReadBack(t *testing.T) {
	t.Parallel()
	c, ctx := kafkatest.Any(t), kafkatest.Context(t)
	out := c.NewTopic("out", 1, kafka.Settings{"max.message.bytes": "3000000"})
	s := own(t, newReplica(c, "", ""))
	blocks := [][]byte{noise(10), noise(2_500_000), {}}
	var spans []state.Span
	for _, block := range blocks {
		commit := note(shard1, "one")
		commit.Mutations, commit.Shuffle = []state.Block{{Shard: 1, Data: block}}, []state.Block{{Shard: 1, Data: block}}
		spans = append(spans, s.must(commit).Mutations...)
	}
	last := note(shard1, "two")
	last.Messages = []formats.Message{{Topic: out, Value: noise(2_000_000)}}
	s.must(last)
	s.wantCheckpoint(shard1, "two")
	if got := c.Committed(out); len(got) != 1 || !bytes.Equal(got[0].Value, last.Messages[0].Value) {
		t.Fatalf("the large message did not arrive: %d records", len(got))
	}

	reader, err := OpenReader(ctx, s.config)
	check(t, err)
	defer reader.Close()
	check(t, reader.Sync(ctx))
	if got := reader.Changes(); len(got) != 1 || string(got[0].Value) != "two" {
		t.Fatalf("a reader sees %q", got)
	}
	if got, at := replay(t, reader, 1, 0); !slices.EqualFunc(got, blocks, bytes.Equal) || !slices.Equal(at, spans) {
		t.Fatalf("replayed %d blocks at %v, want them at %v", len(got), at, spans)
	}
	if _, at := replay(t, s, 1, spans[1].Next); !slices.Equal(at, spans[2:]) {
		t.Fatalf("the tail is at %v", at)
	}
	s.Follow(1, 0)
	if got := s.receive(s.adopt().ShuffleEnds[1]); !slices.EqualFunc(got, blocks, bytes.Equal) {
		t.Fatalf("received %d blocks, or others than were sent", len(got))
	}

	check(t, s.Cut(ctx, 1, spans[1].From, spans[2].From))
	if _, at := replay(t, s, 1, 0); !slices.Equal(at, spans[1:]) {
		t.Fatalf("after the cut the log has %v", at)
	}
	s.Follow(1, spans[1].From)
	until(t, "the gap in the shuffle", func() bool { _, err := s.Receive(); return errors.Is(err, state.ErrCorrupt) })
}

func TestContractUnitsMoveOnlyOnceReleased(t *testing.T) {
	t.Parallel()
	c, ctx := kafkatest.Any(t), kafkatest.Context(t)
	a := own(t, newReplica(c, "", longTimeouts))
	b := open(t, newReplica(c, "", longTimeouts))
	b.Offer(twoShards)
	kept := a.await(1)[0]
	b.await(0)
	moved := a.assignment().Revoked[0]
	a.must(note(moved, "last"))
	a.Release([]state.Unit{moved})
	if got := b.await(1); got[0] != moved || got[0] == kept {
		t.Fatalf("the newcomer has %v, and %v was released", got, moved)
	}
	b.adopt(moved)
	b.wantCheckpoint(moved, "last")
	a.must(note(kept, "still"))

	writers, err := b.Writers(ctx)
	check(t, err)
	b.wantCheckpoint(kept, "still")
	members, err := Members(ctx, a.config)
	check(t, err)
	if len(writers) != 2 || !state.SameMembers(members, b.assignment().Members) {
		t.Fatalf("writers %v, members %v", writers, members)
	}
	described, err := kadm.NewClient(c.Kgo()).DescribeGroups(ctx, c.Name)
	check(t, err)
	if got := described.AssignedPartitions(); len(got[a.config.ShuffleTopic()]) != 2 {
		t.Fatalf("ordinary tools see the assignment %v", got)
	}

	check(t, a.Leave(ctx))
	b.await(2)
	if err := a.try(note(kept, "gone")); !errors.Is(err, state.ErrFenced) {
		t.Fatalf("a commit after leaving gave %v", err)
	}
}

func TestContractCommitsOutlastRebalances(t *testing.T) {
	t.Parallel()
	c := kafkatest.Any(t)
	in := c.NewTopic("in", 1, nil)
	s := own(t, newReplica(c, "", ""))
	for i := range 20 {
		s.Offer(append([]state.Unit{{Topic: in}}[:i%2], twoShards...))
		s.must(note(shard0, string(rune('a'+i))))
	}
	check(t, s.Sync(kafkatest.Context(t)))
	s.wantCheckpoint(shard0, "t")
	if s.assignment().Generation < 2 {
		t.Fatal("no rebalance took place")
	}
}

func TestContractFrozenReplicaPublishesNothing(t *testing.T) {
	t.Parallel()
	for _, moment := range []string{"between commits", "before the end of one"} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			c, ctx := kafkatest.Any(t), kafkatest.Context(t)
			out := c.NewTopic("out", 1, nil)
			a := own(t, newReplica(c, "", "session_timeout: 1500ms\ntransaction_timeout: 5m"))
			a.must(note(shard0, "first", out))
			wake := func() error { return a.try(note(shard0, "zombie", out)) }
			if moment != "between commits" {
				a.begin(note(shard0, "zombie", out))
				wake = func() error { return a.producer.Commit(ctx) }
			}
			a.quit()

			b := own(t, newReplica(c, "", ""))
			b.wantCheckpoint(shard0, "first")
			if err := wake(); err == nil || moment == "between commits" && !errors.Is(err, state.ErrFenced) {
				t.Fatalf("the frozen replica's commit gave %v", err)
			}
			check(t, a.Close())
			b.must(note(shard0, "second", out))
			if writers, err := b.Writers(ctx); err != nil || !slices.Equal(writers, []string{b.self.Writer}) {
				t.Fatalf("writers: %v, %v", writers, err)
			}
			if got := c.Values(out); got != "first second" {
				t.Fatalf("the topic holds %q", got)
			}
		})
	}
}

func TestContractSurvivorAbortsWhatADropoutLeftOpen(t *testing.T) {
	t.Parallel()
	c := kafkatest.Any(t)
	a := own(t, newReplica(c, "", longTimeouts))
	b, kept, moved := a.share(newReplica(c, "", longTimeouts))
	b.begin(note(moved, "its first commit, which no offset names"))
	check(t, b.Leave(kafkatest.Context(t)))
	a.must(note(kept, "behind it"))
	a.await(2)
	a.adopt(moved)
	a.wantCheckpoint(moved, "")
}

func TestContractRestartTakesItsOwnPlace(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string]string{"by its directory": "", "by its instance id": "instance_id: pod-0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, dir := kafkatest.Any(t), t.TempDir()
			other := own(t, newReplica(c, "", longTimeouts))
			killed, _, unit := other.share(newReplica(c, dir, longTimeouts+lines))
			killed.must(note(unit, "committed"))
			killed.begin(note(unit, "torn"))
			killed.quit()
			if lines != "" {
				check(t, os.WriteFile(filepath.Join(dir, identityFile), []byte("damaged"), 0o600))
			}

			again := open(t, newReplica(c, dir, longTimeouts+lines))
			again.Offer(twoShards)
			if got := again.await(1); got[0] != unit || len(again.assignment().Members) != 2 {
				t.Fatalf("it came back to %v among %v", got, again.assignment().Members)
			}
			again.adopt(unit)
			again.wantCheckpoint(unit, "committed")
			again.must(note(unit, "resumed"))
			if err := killed.producer.Commit(kafkatest.Context(t)); err == nil {
				t.Fatal("the earlier process could still commit")
			}
		})
	}
}

func TestContractDuplicateInstanceIDStops(t *testing.T) {
	t.Parallel()
	c := kafkatest.Any(t)
	first := own(t, newReplica(c, "", "instance_id: twin"))
	own(t, newReplica(c, "", "instance_id: twin"))
	var err error
	until(t, "the first to notice", func() bool { _, err = first.Assignment(); return err != nil })
	if !errors.Is(err, state.ErrFenced) || !errors.Is(err, connectors.ErrPermanent) {
		t.Fatalf("got %v", err)
	}
	wantError(t, err, `instance_id "twin"`)
}

func TestContractRefusedMessageCommitsNothing(t *testing.T) {
	t.Parallel()
	c := kafkatest.Any(t)
	out := c.NewTopic("out", 1, kafka.Settings{"max.message.bytes": "2000"})
	replica := newReplica(c, "", longTimeouts)
	s := own(t, replica)
	commit := note(shard0, "lost", out)
	commit.Messages = append(commit.Messages, formats.Message{Topic: out, Value: noise(5000)})
	wantError(t, s.try(commit), out, "MESSAGE_TOO_LARGE")
	if _, err := s.Assignment(); err == nil {
		t.Fatal("the session goes on after a failed commit")
	}
	check(t, s.Close())
	s = own(t, replica)
	s.wantCheckpoint(shard0, "")
	s.must(note(shard0, "kept", out))
	if got := c.Values(out); got != "kept" {
		t.Fatalf("the topic holds %q", got)
	}
}

func TestContractMovedOffsetsAreForeign(t *testing.T) {
	t.Parallel()
	c, ctx := kafkatest.Any(t), kafkatest.Context(t)
	in := c.NewTopic("in", 2, nil)
	units := []state.Unit{{Topic: in}, {Topic: in, Partition: 1}}
	s := open(t, newReplica(c, "", ""))
	s.Offer(units)
	s.adopt(s.await(2)...)
	s.must(note(units[0], "abc"))
	s.must(note(units[1], "abc"))
	check(t, s.Leave(ctx))

	var moved kadm.Offsets
	moved.AddOffset(in, 1, 40, -1)
	check(t, kadm.NewClient(c.Kgo()).CommitAllOffsets(ctx, c.Name, moved))
	s = open(t, newReplica(c, "", ""))
	s.Offer(units)
	if got := s.adopt(s.await(2)...).Foreign; !slices.Equal(got, []state.Offset{{Unit: units[1], Offset: 40}}) {
		t.Fatalf("foreign offsets: %v", got)
	}
}

func TestContractMoreShardsGrowTheTopics(t *testing.T) {
	t.Parallel()
	s := own(t, newReplica(kafkatest.Any(t), "", ""))
	commit := note(shard0, "two shards")
	commit.Mutations = []state.Block{{Shard: 0, Data: []byte("old")}}
	s.must(commit)
	commit.Mutations = []state.Block{{Shard: 3, Data: []byte("new")}}
	s.must(commit)
	if got, _ := replay(t, s, 3, 0); len(got) != 1 || string(got[0]) != "new" {
		t.Fatalf("shard 3 holds %q", got)
	}
}

func TestContractDestroy(t *testing.T) {
	t.Parallel()
	for _, lines := range []string{"internal: {create: true}", "internal: {create: false}"} {
		t.Run(lines, func(t *testing.T) {
			t.Parallel()
			c, ctx := kafkatest.Any(t), kafkatest.Context(t)
			config := c.Config(lines)
			check(t, Destroy(ctx, config))
			check(t, Provision(ctx, config, 2))
			check(t, Check(ctx, config, 2))
			s := own(t, newReplica(c, "", lines))
			commit := note(shard0, "old")
			commit.Mutations, commit.Shuffle = []state.Block{{Data: []byte("old")}}, []state.Block{{Data: []byte("old")}}
			s.must(commit)
			if err := Destroy(ctx, config); !errors.Is(err, ErrRunning) {
				t.Fatalf("with a member, Destroy gave %v", err)
			}
			check(t, s.Leave(ctx))
			check(t, s.Close())
			check(t, Destroy(ctx, config))

			offsets, err := c.Client.GroupOffsets(ctx, c.Name, false)
			check(t, err)
			s = own(t, newReplica(c, "", lines))
			s.wantCheckpoint(shard0, "")
			s.Follow(0, 0)
			blocks, _ := replay(t, s, 0, 0)
			if blocks = append(blocks, s.receive(s.adopt().ShuffleEnds[0])...); len(blocks)+len(offsets) > 0 {
				t.Fatalf("left over: %q, %v", blocks, offsets)
			}
		})
	}
}

func TestContractTopicsAreVerified(t *testing.T) {
	t.Parallel()
	c, ctx := kafkatest.Any(t), kafkatest.Context(t)
	reader, err := OpenReader(ctx, c.Config(""))
	check(t, err)
	defer reader.Close()
	check(t, reader.Sync(ctx))
	if blocks, _ := replay(t, reader, 0, 0); len(blocks)+len(reader.Changes()) > 0 {
		t.Fatal("a pipeline that never ran has a log")
	}
	check(t, Check(ctx, c.Config(""), 2))
	_, err = newReplica(c, "", "internal: {create: false}").Open(ctx, state.Session{Writer: "w", Shards: 2})
	wantError(t, err, c.Name+"-checkpoints does not exist", "weir setup")

	c.NewTopic("state", 2, kafka.Settings{"retention.ms": "3600000"})
	_, err = newReplica(c, "", "").Open(ctx, state.Session{Writer: "w", Shards: 2})
	if wantError(t, err, "retention.ms=3600000", "retention.ms=-1"); !errors.Is(err, connectors.ErrPermanent) {
		t.Fatal("a restart will not help")
	}
	wantError(t, Destroy(ctx, c.Config("")), "someone else's")
}
