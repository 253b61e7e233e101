package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
)

// QueueSource presents a queue as a source of one partition, whose records a session gets from its inbox.
func QueueSource(q connectors.Queue) connectors.Source { return queueSource{q} }

type queueSource struct{ connectors.Queue }

func (q queueSource) Partitions(context.Context) ([]connectors.Partition, error) {
	return []connectors.Partition{{Topic: q.Describe().Name}}, nil
}

func (queueSource) Locate(_ context.Context, partitions []connectors.Partition, _ string) ([]connectors.Position, error) {
	return make([]connectors.Position, len(partitions)), nil
}

func (queueSource) Extents(_ context.Context, partitions []connectors.Partition) ([]connectors.Extent, error) {
	return slices.Repeat([]connectors.Extent{unmeasured}, len(partitions)), nil
}

func (queueSource) NewReader(connectors.Reading) (connectors.Reader, error) {
	return nil, errors.New("a queue gives each message once, so only `weir run` may read it")
}

func (q queueSource) Requirements() []connectors.Requirement {
	if p, ok := q.Queue.(connectors.Provisioner); ok {
		return p.Requirements()
	}
	return nil
}

func (q queueSource) Provision(ctx context.Context) error {
	if p, ok := q.Queue.(connectors.Provisioner); ok {
		return p.Provision(ctx)
	}
	return nil
}

var unmeasured = connectors.Extent{Stable: connectors.OpenEnd, End: connectors.OpenEnd}

// intake is the reader of a queue. It adds what arrives to the task's inbox, reads from there, and
// settles each envelope after the commit that has it. It receives only once the inbox is read to its end.
type intake struct {
	s     *session
	src   *source
	queue connectors.Queue

	task             *task
	next             int64
	assigned, paused bool

	receiver  connectors.Receiver
	unsettled []settlement
	opening   job
	closing   job
	// address is what a Forwarder was last told.
	address string
}

// settlement is what is owed to an envelope once a commit is through.
type settlement struct {
	commit int64
	settle func(repeat bool)
	repeat bool
}

func (s *session) newIntake(src *source) *intake {
	if f, ok := src.settings.Queue.(connectors.Forwarder); ok {
		f.SetReceiver("")
	}
	return &intake{s: s, src: src, queue: src.settings.Queue}
}

func (in *intake) Assign(p connectors.Partition, from, _ connectors.Position) {
	in.task, in.next, in.assigned, in.paused = in.src.tasks[idOf(p)], from.Offset, true, false
}

func (in *intake) Unassign(connectors.Partition)                 { in.assigned = false }
func (in *intake) SetPaused(_ connectors.Partition, paused bool) { in.paused = paused }

func (in *intake) Close() error {
	if in.receiver == nil {
		return nil
	}
	return in.receiver.Close()
}

func (in *intake) Poll() ([]connectors.Chunk, error) {
	if !in.assigned || in.paused {
		return nil, nil
	}
	t, chunk := in.task, connectors.Chunk{Partition: in.task.entry.Partition}
	var err error
	if in.next < t.inbox.end {
		if err := t.inbox.read(in.next, &chunk); err != nil {
			return nil, partOutage{in.src.what, err}
		}
	} else if err = in.receive(&chunk); len(chunk.Records) == 0 && !chunk.AtEnd {
		return nil, err
	}
	in.next = chunk.Next.Offset
	return []connectors.Chunk{chunk}, err
}

func (in *intake) receive(chunk *connectors.Chunk) (err error) {
	s, t := in.s, in.task
	if s.inboxFull(t) {
		t.extent = unmeasured
		return nil
	}
	if in.receiver == nil {
		if in.closing.busy || !s.due(in.opening.next) {
			return nil
		}
		if in.receiver, err = in.queue.NewReceiver(t.inbox.token, s.signal); err != nil {
			in.receiver = nil
			in.opening.fail(s.now)
			return err
		}
	}
	arrivals, err := in.receiver.Poll()
	for _, e := range arrivals.Envelopes {
		repeat := e.ID != "" && !t.inbox.ids.add(e.ID)
		if e.Settle != nil {
			in.unsettled = append(in.unsettled, settlement{s.built + 1, e.Settle, repeat})
		} else if repeat {
			t.inbox.ids.renew(e.ID)
		}
		if e.Token != "" {
			t.inbox.setToken(e.Token)
		}
		for i := 0; !repeat && i < len(e.Records); i++ {
			if e.Unusable != nil {
				chunk.Unusable = append(chunk.Unusable, formats.Failure{Row: len(chunk.Records), Err: e.Unusable})
			}
			chunk.Records = append(chunk.Records, e.Records[i])
		}
	}
	t.inbox.add(chunk)
	t.touched = t.touched || len(arrivals.Envelopes) > 0
	s.urgent = s.urgent || arrivals.Waiting && len(in.unsettled) > 0 && in.unsettled[len(in.unsettled)-1].commit > s.built
	if t.extent = unmeasured; arrivals.Empty && err == nil {
		t.extent.End, t.measuredAt, chunk.AtEnd = t.inbox.end, s.now, s.cfg.Until.alone()
	}
	return err
}

// inboxFull reports whether a sink that is behind has made the task's inbox keep all that it may.
func (s *session) inboxFull(t *task) bool {
	return t.inbox != nil && t.inbox.bytes > s.cfg.Limits.OutboxBytes
}

// tendQueues settles what is committed, and closes the receivers of the tasks that have gone.
func (s *session) tendQueues() error {
	for _, src := range s.sources {
		in, ok := src.reader.(*intake)
		if !ok {
			continue
		}
		done := 0
		for ; done < len(in.unsettled) && in.unsettled[done].commit <= s.committed; done++ {
			in.unsettled[done].settle(in.unsettled[done].repeat)
		}
		in.unsettled = slices.Delete(in.unsettled, 0, done)
		if receiver := in.receiver; receiver != nil && in.task.holding.released && len(in.unsettled) == 0 {
			in.receiver = nil
			s.start(&in.closing, func(context.Context) outcome {
				_ = receiver.Close() // what it cannot give back, the queue takes back when the connection ends
				return func() error { return nil }
			})
		}
		in.pointAtReceiver()
	}
	return nil
}

func (in *intake) pointAtReceiver() {
	forwarder, ok := in.queue.(connectors.Forwarder)
	if !ok || len(in.src.all) == 0 {
		return
	}
	if cp := in.s.view.Tasks[in.src.all[0].key]; cp != nil && cp.Address != in.address {
		in.address = cp.Address
		forwarder.SetReceiver(in.address)
	}
}

// openInbox gives a queue's task its part of its shard's state.
func (s *session) openInbox(t *task) (err error) {
	sh, queue := s.shard(t.entry.Shard), t.source.settings.Queue.Describe()
	if t.inbox, err = loadInbox(sh, t.key, t.position.Offset); err != nil {
		return fmt.Errorf("the inbox of %s: %w", t.source.what, err)
	}
	// An earlier owner's last settlements may have been lost, and the queue may give those again much later.
	t.inbox.ids.hold(2*queue.Unsettled, s.now)
	t.inbox.ids.limit = max(queue.Remember, 2*queue.Unsettled)
	t.extent, t.backlog = unmeasured, connectors.OpenEnd
	if _, ok := t.source.settings.Queue.(connectors.Forwarder); ok {
		t.address = queue.Address
	}
	if _, set := s.stops[t.key]; !set && s.cfg.Until.alone() {
		s.stops[t.key] = connectors.OpenEnd
	}
	return nil
}

// dropOrphanInboxes deletes the inboxes of tasks that a seek has dropped. It goes by their checkpoints,
// which are committed with every inbox, since a new task may have been entered under the same key.
func (s *session) dropOrphanInboxes(sh *shard, keys [][]byte) {
	for _, key := range keys {
		if s.view.Tasks[inboxOwner(key)] == nil {
			sh.store.Delete(key)
		}
	}
}
