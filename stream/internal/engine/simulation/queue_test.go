package simulation

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
)

const mostUnsettled = 6

// broker presents the first partition as a queue. Each receiver is given every message that is not
// settled, in order, so the engine's offsets are those of the events unless it loses or repeats one.
type broker struct{ p *process }

func (broker) Check(context.Context) error { return nil }
func (broker) Close() error                { return nil }

func (b broker) Describe() connectors.QueueDescription {
	return connectors.QueueDescription{Name: b.p.world.partitions[0].Topic, Unsettled: mostUnsettled, Remember: 200}
}

func (b broker) NewReceiver(_ string, wake func()) (connectors.Receiver, error) {
	r := &receiver{reader: &reader{world: b.p.world, wake: wake}}
	r.world.readers = append(r.world.readers, r.reader)
	return r, nil
}

type receiver struct {
	*reader
	given, unsettled int
}

func (r *receiver) Poll() (connectors.Arrivals, error) {
	w, arrivals := r.world, connectors.Arrivals{}
	events := w.partitions[0].events
	for ; r.given < len(events) && r.unsettled < mostUnsettled; r.given++ {
		e := events[r.given]
		if e.settled {
			continue
		}
		r.unsettled++
		arrivals.Envelopes = append(arrivals.Envelopes, connectors.Envelope{
			ID: strconv.Itoa(e.id), Records: []formats.Record{e.Record}, Settle: func(repeat bool) {
				if r.unsettled--; repeat {
					w.counts["redeliveries"]++
				}
				e.settled = e.settled || !w.stormy || !w.chance(0.1)
				r.wake()
			},
		})
	}
	arrivals.Empty, arrivals.Waiting = r.given == len(events), r.unsettled == mostUnsettled
	return arrivals, nil
}

func TestARescaleKeepsTheInbox(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.in.Home = queueInput, false
		out := s.addTarget(partsQuery, tableSink)
		s.send(s.in, 1, 2, 3)
		s.once()
		for _, e := range s.events {
			s.expect(fmt.Sprintf("event %d is settled", e.id), e.settled, true)
			e.settled = false
		}
		s.rescaleTo(3)
		s.send(s.in, 4)
		s.once()
		s.expect("rows", len(out.rows), 2*4)
		s.expect("redeliveries", s.counts["redeliveries"], 3)
	})
}

func TestAnInboxForgetsItsOldestIDs(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.in.Home, s.shards = queueInput, false, 1
		s.addTarget(partsQuery, topicSink)
		s.start(s.a, engine.Until{})
		s.sendMany(1500, ordinary)
		s.await("the queue to empty", func() bool { return !slices.ContainsFunc(s.events, func(e *event) bool { return !e.settled }) })
		s.expect("the state is a few blocks of ids", s.committed.Shards[0].State.Bytes < 3*256*17, true)
	})
}

func TestAnInboxThatASinkHoldsBackStopsReceiving(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.in.Home, s.limits.OutboxBytes = queueInput, false, 2000
		out := s.addTarget(partsQuery, tableSink)
		out.downUntil = s.now.Add(20 * time.Second)
		s.sendMany(200, ordinary)
		s.start(s.a, engine.Until{})
		s.sleep(19 * time.Second)
		s.expect("the last messages are left in the queue", s.events[50].settled, false)
		s.await("the rows", func() bool { return len(out.rows) == 320 })
	})
}

func TestASeekSaysWhichMessagesGoWithARenamedQueue(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.in.Home = queueInput, false
		s.addTarget(partsQuery, topicSink)
		s.send(s.in, 1, 2, 3, 4)
		s.ok(s.runToEnd(s.a, engine.Until{Once: true, MaxRows: 1}))
		s.in.Topic = "other"
		s.expectText(s.seek("available"), "in/0: 3 records that were received and not yet processed are deleted")
	})
}

func TestAQueueThatGetsItsNameBackStartsWithAnEmptyInbox(t *testing.T) {
	tell(t, func(s *story) {
		s.input, s.in.Home = queueInput, false
		out := s.addTarget(stampedQuery, topicSink)
		s.send(s.in, 1)
		s.once()
		s.send(s.in, 2, 3)
		s.ok(s.runToEnd(s.a, engine.Until{Once: true, MaxRows: 1}))
		s.in.Topic = "other"
		s.seek("available")

		// The task is entered again before the shard is restored.
		s.in.Topic = "in"
		s.a.disk.Wipe()
		s.adjust = func(cfg *engine.Config) {
			open := cfg.OpenLog
			cfg.OpenLog = func(ctx context.Context, session state.Session) (state.Log, error) {
				log, err := open(ctx, session)
				return slowReplay{log, s.world}, err
			}
		}
		s.send(s.in, 4)
		s.once()
		s.expect("rows", s.ids(out), "[1 2 4]")
	})
}
