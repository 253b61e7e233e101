package engine

import (
	"cmp"
	"slices"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/stream/internal/settings"
)

// worker is the running form of the plan for one core. It serves any task or shard, one at a time,
// and touches nothing of the session's but that one's own fields.
type worker struct {
	s         *session
	index     int
	decodings []*decoding // by source
	runners   map[*plan.Flow]*operator.Runner
	senders   []operator.Sender // by operator
	clocks    map[*plan.Feed]*function.Evaluator

	offsets, watermarks, floored, hashes []int64
	numbers                              []int32
	packed                               []byte
	traceHeaders                         *column.Vector
}

func (s *session) hireWorkers() error {
	for i := range s.cfg.Workers {
		w := &worker{s: s, index: i, runners: map[*plan.Flow]*operator.Runner{}, clocks: map[*plan.Feed]*function.Evaluator{}}
		for _, src := range s.sources {
			d, err := newDecoding(src)
			if err != nil {
				return connectors.Permanent(err)
			}
			w.decodings = append(w.decodings, d)
		}
		for _, op := range s.cfg.Plan.Operators {
			w.senders = append(w.senders, op.Stateful.NewSender(s.pipeline.Shards))
		}
		s.workers = append(s.workers, w)
	}
	return nil
}

// pass is one batch on its way down a flow.
type pass struct {
	s   *session
	out *outlet
	// An origin is an index of records, or where there are none a row of emitted.
	records []formats.Record
	emitted *column.Batch
	info    operator.Records
	// The records are the chunk's from the index first on, unless they are injected. file is the chunk's.
	chunk *connectors.Chunk
	file  *connectors.FileChunk
	first int

	// again marks records that were processed before, and quiet that their rejects were too.
	again, quiet bool
	// injected marks rejects that are being replayed. They have no place in any lane.
	injected bool
	route    *route
	// surplus is the weight that the steps have added to the batch.
	surplus int64

	failed      []int32 // origins that count against the source's share of failures
	lastFailure cause
	// refused has what each query has set aside, as a record may reach one by several ways.
	refused map[queryOrigin]bool
	stop    error
}

func (w *worker) newPass(out *outlet) *pass {
	w.offsets = slices.Grow(w.offsets[:0], w.s.cfg.Limits.BatchRows)
	p := &pass{s: w.s, out: out, info: operator.Records{Now: w.s.now, Offsets: w.offsets}}
	if out.task != nil {
		p.info.Partition = out.task.entry.Partition.Number
	}
	return p
}

func (p *pass) topic() string {
	if p.file != nil {
		return p.file.Name
	}
	return p.out.task.entry.Partition.Topic
}

// shownOffset is the offset as users see it: in a file, the line.
func (p *pass) shownOffset(origin int) int64 {
	if p.file != nil {
		return p.file.Lines[p.first+origin]
	}
	return p.records[origin].Offset
}

// route narrows a pass to some sinks, and to a query with all that lies below it. Nil takes every way.
type route struct {
	sinks map[string]bool
	query string
}

func (r *route) reaches(f *plan.Flow) bool {
	return r == nil || r.query != "" && f.Query == r.query ||
		slices.ContainsFunc(f.Sinks, func(k *plan.Sink) bool { return r.sinks[k.Name] }) ||
		slices.ContainsFunc(f.Feeds, func(feed *plan.Feed) bool { return feed.Operator.Query == r.query }) ||
		slices.ContainsFunc(f.Next, r.reaches)
}

// run sends rows through a flow's step, and on to all that lies below it.
func (w *worker) run(f *plan.Flow, rows operator.Rows, p *pass, r *route) error {
	if f == nil || rows.Rows == 0 || !r.reaches(f) {
		return p.stop
	}
	if r != nil && r.query != "" && f.Query == r.query {
		r = nil
	}
	if f.Step == nil {
		return w.distribute(f, rows, p, r)
	}
	if w.runners[f] == nil {
		w.runners[f] = f.Step.NewRunner()
	}
	runner := w.runners[f]
	var err error
	given := weight(operator.Volume{Rows: rows.Rows, Bytes: rows.Size()})
	runner.RunInParts(rows, p.info.Now, func(rows operator.Rows, failed []operator.Failure) bool {
		made := weight(runner.Peak())
		p.surplus, given = p.surplus+max(0, made-given), max(0, given-made)
		if p.rejectAll(failed, f.Query); rows.Rows == 0 {
			return true
		}
		if w.s.sampled {
			w.s.sample("", "", "query "+f.Query, rows.Batch)
		}
		err = w.distribute(f, rows, p, r)
		return err == nil
	})
	if outage := runner.Err(); outage != nil {
		return partOutage{"query " + f.Query, outage}
	}
	return cmp.Or(err, p.stop)
}

// distribute gives the result of a flow's step to its sinks, its operators and the flows below it.
func (w *worker) distribute(f *plan.Flow, rows operator.Rows, p *pass, r *route) error {
	w.s.diary.count(f, rows.Rows, p)
	for _, k := range f.Sinks {
		if r == nil || r.sinks[k.Name] {
			if err := w.deliver(w.s.sinks[k.Index], rows, p); err != nil {
				return err
			}
		}
	}
	for _, feed := range f.Feeds {
		if r == nil || r.query == feed.Operator.Query {
			w.feed(feed, rows, p)
		}
	}
	for _, next := range f.Next {
		if err := w.run(next, rows, p, r); err != nil {
			return err
		}
	}
	return p.stop
}

// deliver puts rows on their way to a sink.
func (w *worker) deliver(k *sink, rows operator.Rows, p *pass) error {
	out := p.out
	if w.s.sampled {
		w.s.sample(settings.Sink, k.Name, k.what, rows.Batch)
	}
	if k.Traced {
		rows = p.withTraceHeaders(w, k, rows)
	}
	if k.committed != nil {
		before, size := len(out.messages), 0
		messages, refused, err := k.encoders[w.index].Encode(w.s.ctx, out.messages, rows.Batch)
		if err != nil {
			return partOutage{k.what, err}
		}
		for _, m := range messages[before:] {
			size += len(m.Key) + len(m.Value)
		}
		out.bytes += size + (len(messages)-before)*messageOverhead
		k.meter.pass(len(messages)-before, size)
		out.messages = messages
		out.tally.sinks[k.Index].rows += int64(len(messages) - before)
		p.refuse(k, rows, refused)
		return nil
	}
	kept, origins := column.NewBatch(k.Schema), rows.Origins
	if refused := k.checkRows(rows.Batch); len(refused) == 0 {
		kept.AppendRange(rows.Batch, 0, rows.Rows)
		if k.staged != nil { // the other sinks count their rows as they write them
			p.refuse(k, rows, nil)
		}
	} else {
		others := rowsWithout(rows.Rows, refused)
		kept.AppendRows(rows.Batch, others)
		origins = pick(origins, others)
		p.refuse(k, rows, refused)
	}
	switch {
	case kept.Rows == 0:
	case out.shard != nil:
		return w.s.putInOutbox(out.lanes[k.Index], kept)
	case k.Source == nil || p.injected:
		out.forwards = append(out.forwards, forward{k.Name, kept})
		out.bytes += kept.Size()
	default:
		p.enqueue(out.lanes[k.Index], kept, origins)
	}
	return nil
}

// messageOverhead is about what a message takes in memory beside its bytes, here and in the client that sends it.
const messageOverhead = 448

func rowsWithout(n int, failed []formats.Failure) []int32 {
	rows := make([]int32, 0, n)
	for row := range n {
		if len(failed) > 0 && failed[0].Row == row {
			failed = failed[1:]
		} else {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func pick[T int32 | int64](values []T, indexes []int32) []T {
	picked := make([]T, len(indexes))
	for i, at := range indexes {
		picked[i] = values[at]
	}
	return picked
}

// enqueue gives a lane rows that its source partition can give again.
func (p *pass) enqueue(l *lane, rows *column.Batch, origins []int32) {
	t := p.out.task
	parcel := &parcel{rows: rows, offsets: make([]int64, len(origins)), token: t.next.Token}
	for i, origin := range origins {
		parcel.offsets[i] = p.records[origin].Offset
	}
	if parcel.from = parcel.rowAt(l.resume.Offset); parcel.from == rows.Rows {
		return
	}
	if l.sink.staged == nil {
		parcel.originals, parcel.topic = p.copyRecords(origins), p.topic()
	}
	l.push(parcel)
	if !p.again && l.sink.staged == nil {
		parcel.commit = p.s.built + 1
		t.bytes += parcel.size
	}
}

// copyRecords copies records out of the reader's memory, with their offsets as users see them.
func (p *pass) copyRecords(origins []int32) []formats.Record {
	records := make([]formats.Record, len(origins))
	for i, origin := range origins {
		records[i] = p.records[origin]
		records[i].Offset = p.shownOffset(int(origin))
	}
	return ownCopies(records)
}
