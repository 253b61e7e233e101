package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/sleep"
)

const (
	// fetchBytes bounds one broker's response, and totalFetchBytes those of all brokers together.
	fetchBytes      = 4 << 20
	totalFetchBytes = 32 << 20
	// A fetch that waits cannot take up another partition, so it waits briefly while that is likely.
	idleWait  = 400 * time.Millisecond
	briefWait = 15 * time.Millisecond
)

// route finds a leader for each track that has none, and reports the faults that last.
func (t *Tail) route() {
	var reported error
	for tries := 0; ; tries++ {
		t.mu.Lock()
		var lost []*track
		var fault error
		err := t.changed.Await(t.ctx, &t.mu, func() bool {
			lost, fault = t.survey()
			return len(lost) > 0 || (fault == nil) != (reported == nil)
		})
		t.mu.Unlock()
		if err != nil {
			return
		}
		if (fault == nil) != (reported == nil) || fault != nil && fault.Error() != reported.Error() {
			reported = fault
			t.options.Outage(fault)
		}
		if !slices.ContainsFunc(lost, func(k *track) bool { return k.fault != nil }) {
			tries = 0
		} else if !sleep.For(t.ctx, Backoff(tries)) {
			return
		}
		t.findLeaders(lost)
	}
}

// survey returns the tracks without a leader, and the oldest fault that is worth reporting.
func (t *Tail) survey() (lost []*track, fault error) {
	oldest := time.Now()
	for _, k := range t.tracks {
		if k.gap != nil {
			continue
		}
		if !k.routed {
			lost = append(lost, k)
		}
		if k.fault != nil && k.faultAt.Before(oldest) && (time.Since(k.faultAt) >= t.options.Patience || deniedKind(k.fault) != "") {
			oldest, fault = k.faultAt, k.fault
		}
	}
	return lost, fault
}

func (t *Tail) findLeaders(lost []*track) {
	if len(lost) == 0 {
		return
	}
	names := make([]string, len(lost))
	for i, k := range lost {
		names[i] = k.Topic
	}
	topics, err := t.client.Topics(t.ctx, names...)
	byName := map[string]Topic{}
	for _, topic := range topics {
		byName[topic.Name] = topic
	}
	gaps := false
	t.mu.Lock()
	for _, k := range lost {
		failure := err
		if failure == nil {
			failure = k.route(byName[k.Topic])
		}
		if failure != nil {
			gaps = t.fail(k, failure) || gaps
		} else if broker := k.leader.broker; !t.brokers[broker] {
			t.brokers[broker] = true
			t.running.Go(func() { t.serve(broker) })
		}
	}
	t.changed.Notify()
	t.mu.Unlock()
	if gaps {
		t.options.Wake()
	}
}

// fail hands a track back to the router, or ends it and reports true. The lock is held.
func (t *Tail) fail(k *track, err error) bool {
	k.routed = false
	t.changed.Notify()
	if gap, ok := errors.AsType[*GapError](err); ok {
		k.gap = gap
		return true
	}
	if k.fault == nil {
		k.faultAt = time.Now()
	}
	k.fault = t.client.Explain(err, OnTopic(Read, k.Topic))
	return false
}

// serve fetches from one broker for as long as the tail lives.
func (t *Tail) serve(broker int32) {
	largest := 0 // of the latest batches, as they travel
	for {
		t.mu.Lock()
		var tracks []*track
		wait := idleWait
		err := t.changed.Await(t.ctx, &t.mu, func() bool {
			tracks, wait = t.ledBy(broker)
			return len(tracks) > 0
		})
		cursors := make([]cursor, len(tracks))
		for i, k := range tracks {
			cursors[i] = k.cursor
		}
		limit := min(max(totalFetchBytes/len(t.brokers), 1<<20), fetchBytes)
		if _, records := t.options.Limits(); records > 0 { // The protocol counts only bytes.
			limit = min(limit, min(records, limit)*t.recordSize)
		}
		t.mu.Unlock()
		if err != nil || t.ctx.Err() != nil {
			return
		}
		// A large share for each of many partitions would take a few of them far ahead of the rest in event time.
		each := min(limit, 1<<20, max(2*fetchBytes/len(cursors), largest+largest/4))
		ctx, cancel := context.WithTimeout(t.ctx, 3*RequestTimeout)
		got, err := t.client.fetch(ctx, cursors, limit, each, wait)
		cancel()
		failures := slices.Repeat([]error{err}, len(tracks))
		if err == nil {
			largest = max(largest-largest/8, largestBatch(got.answers))
			t.unpack(tracks, cursors, got.answers, failures)
			got.release()
		}
		t.settle(tracks, failures)
	}
}

// largestBatch returns the size of the largest batch that any partition's answer starts with.
func largestBatch(answers []*kmsg.FetchResponseTopicPartition) (size int) {
	for _, answer := range answers {
		if answer != nil && len(answer.RecordBatches) >= atLeaderEpoch {
			size = max(size, atLeaderEpoch+int(int32At(answer.RecordBatches, atLength)))
		}
	}
	return size
}

// ledBy returns the tracks to fetch from a broker, in turn, and how long the fetch may wait.
func (t *Tail) ledBy(broker int32) (tracks []*track, wait time.Duration) {
	wait = idleWait
	if time.Since(t.touched) < time.Second {
		wait = briefWait
	}
	for _, k := range t.tracks {
		switch {
		case !k.routed || k.leader.broker != broker:
		case k.paused:
			wait = min(wait, 4*briefWait)
		default:
			tracks = append(tracks, k)
		}
	}
	// Only the first partition with records is sure to get a batch that exceeds the limits.
	slices.SortFunc(tracks, func(a, b *track) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return tracks, wait
}

// unpack publishes a response, slab by slab as there is room, and notes each track's failure.
func (t *Tail) unpack(tracks []*track, cursors []cursor, answers []*kmsg.FetchResponseTopicPartition, failures []error) {
	var s *slab
	var runs []Run
	// A partition is owed a batch only if none before it got any.
	owed := true
	for i, k := range tracks {
		at := cursors[i].Position
		found, err := t.client.inspect(t.ctx, &cursors[i], answers[i])
		if err == nil && owed && found.epoch == at.Epoch && isHollow(answers[i], at.Offset) {
			err = withheld(&cursors[i], answers[i].LastStableOffset)
		}
		owed = owed && (answers[i] == nil || len(answers[i].RecordBatches) == 0)
		for err == nil && (found.more() || at != Position{found.next, found.epoch}) {
			if s == nil {
				if s, err = t.takeSlab(); err != nil {
					return
				}
			}
			run := Run{Place: k.Place, from: k}
			run.Records, err = found.fill(s)
			if run.Next = (Position{found.next, found.epoch}); run.Next != at {
				runs, at = append(runs, run), run.Next
			}
			if s.full() {
				t.publish(s, runs)
				s, runs = nil, nil
			}
		}
		failures[i] = err
	}
	if s != nil {
		t.publish(s, runs)
	}
}

// settle records how a fetch went for each track, after its records were published.
func (t *Tail) settle(tracks []*track, failures []error) {
	gaps := false
	t.mu.Lock()
	for i, k := range tracks {
		if failures[i] != nil {
			gaps = t.fail(k, failures[i]) || gaps
		} else if k.fault != nil {
			k.fault = nil
			t.changed.Notify()
		}
	}
	t.mu.Unlock()
	if gaps {
		t.options.Wake()
	}
}
