package group

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
)

// followWait is how long a fetch of checkpoints waits. A commit ends the wait at once.
const followWait = 2 * time.Second

// reader follows the checkpoint topic, and replays state logs.
type reader struct {
	// client never has a fetch that waits long.
	client *kafka.Client
	place  kafka.Place
	wake   func()

	mu      sync.Mutex
	changed kafka.Signal
	// next is the offset below which every committed checkpoint has been taken in.
	next    int64
	pending map[string][]byte
	// ahead has the offset of each own checkpoint that was taken in before the follower came to it.
	ahead map[string]int64
	// fault is how the follower's last fetch went, and faults counts those that failed.
	fault  error
	faults int
}

func newReader(client *kafka.Client, wake func()) *reader {
	place := kafka.Place{Topic: client.Config().CheckpointTopic()}
	return &reader{client: client, place: place, wake: wake, pending: map[string][]byte{}, ahead: map[string]int64{}}
}

// follow reads checkpoints through a client of its own, until ctx ends.
func (r *reader) follow(ctx context.Context, client *kafka.Client) {
	scanner := client.NewScanner(r.place, 0)
	for ctx.Err() == nil {
		news := false
		err := scanner.Step(ctx, followWait, func(records []formats.Record) error {
			news = r.take(records) || news
			return nil
		})
		r.mu.Lock()
		if r.next, r.fault = max(r.next, scanner.Next()), err; err != nil {
			r.faults++
		}
		r.changed.Notify()
		r.mu.Unlock()
		if news {
			r.wake()
		}
		if err != nil {
			sleep.For(ctx, 200*time.Millisecond)
		}
	}
}

func (r *reader) take(records []formats.Record) (news bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		if record.Offset < r.next {
			continue
		}
		r.next = record.Offset + 1
		own, isAhead := r.ahead[string(record.Key)]
		if record.Offset >= own {
			delete(r.ahead, string(record.Key))
		}
		if !isAhead || record.Offset > own {
			r.pending[string(record.Key)], news = bytes.Clone(record.Value), true
		}
	}
	return news
}

// takeOwn covers a checkpoint that this session has just committed at an offset.
func (r *reader) takeOwn(entry state.Entry, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset >= r.next {
		r.pending[entry.Key], r.ahead[entry.Key] = bytes.Clone(entry.Value), offset
	}
}

// Changes implements state.Reader.
func (r *reader) Changes() []state.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) == 0 {
		return nil
	}
	entries := make([]state.Entry, 0, len(r.pending))
	for _, key := range slices.Sorted(maps.Keys(r.pending)) {
		entries = append(entries, state.Entry{Key: key, Value: r.pending[key]})
	}
	clear(r.pending)
	return entries
}

// Sync implements state.Reader.
func (r *reader) Sync(ctx context.Context) error {
	end, err := r.client.Offsets(ctx, kafka.End, r.place)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for faults := r.faults; r.next < end[0] || kafka.IsGap(r.fault); {
		if r.faults > faults && r.fault != nil {
			return r.fault
		}
		before, failed := r.next, r.faults
		patience, cancel := context.WithTimeout(ctx, r.client.Config().StallTimeout())
		err := r.changed.Await(patience, &r.mu, func() bool { return r.next > before || r.faults > failed })
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return kafka.Stalled(r.place, before)
		}
	}
	return nil
}

// Replay implements state.Reader.
func (r *reader) Replay(ctx context.Context, shard int, from int64, fn func(data []byte, at state.Span) error) error {
	blocks := assembler{place: kafka.Place{Topic: r.client.Config().StateTopic(), Partition: int32(shard)}}
	scanner := r.client.NewScanner(blocks.place, from)
	err := scanner.CatchUp(ctx, func(records []formats.Record) error {
		// The owner may cut the log under another reader, and with it the rest of a block.
		for writer, block := range blocks.open {
			if block.from < scanner.Cut() {
				delete(blocks.open, writer)
			}
		}
		for i := range records {
			block, err := blocks.add(&records[i])
			if block != nil {
				err = fn(block.data, state.Span{From: block.from, Next: records[i].Offset + 1})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if kafka.IsGap(err) {
		return fmt.Errorf("%w: %w", state.ErrCorrupt, err)
	}
	return err
}

// observer is a reader outside the group.
type observer struct {
	*reader
	follower *kafka.Client
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// OpenReader reads the log without joining or creating anything. A pipeline that never ran has an empty one.
func OpenReader(ctx context.Context, config *kafka.Config) (state.Reader, error) {
	client, err := config.NewClient()
	if err != nil {
		return nil, err
	}
	o := &observer{reader: newReader(client, func() {})}
	if _, err = client.Topic(ctx, config.CheckpointTopic()); ignoreMissing(err) == nil {
		o.follower, err = config.NewClient()
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	ctx, o.stop = context.WithCancel(context.WithoutCancel(ctx))
	o.running.Go(func() { o.follow(ctx, o.follower) })
	return o, nil
}

func (o *observer) Sync(ctx context.Context) error { return ignoreMissing(o.reader.Sync(ctx)) }

func (o *observer) Replay(ctx context.Context, shard int, from int64, fn func([]byte, state.Span) error) error {
	return ignoreMissing(o.reader.Replay(ctx, shard, from, fn))
}

func (o *observer) Close() error {
	o.stop()
	o.running.Wait()
	o.follower.Close()
	o.client.Close()
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, kafka.ErrNoTopic) {
		return nil
	}
	return err
}
