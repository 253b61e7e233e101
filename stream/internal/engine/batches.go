package engine

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/state"
)

// batch is some records of a chunk. It never mixes records that are read again with new ones.
type batch struct {
	chunk    *connectors.Chunk
	from, to int
	again    bool
}

// errRoundSpent stops a task before a batch, which waits for the next round.
var errRoundSpent = errors.New("the round has made all that it may")

// reading is one task's batches of a round. Any worker may decode the next, and they take turns for the rest.
type reading struct {
	task *task

	mu     sync.Mutex
	turned sync.Cond
	// The next batch has up to rows records of the chunk at that index, from the offset next on.
	chunk, rows int
	next        int64
	// from and position are the task's next and position when the round began.
	from, position int64
	taken, done    int
	// chunksDone counts the chunks that are processed to their end, and served tells that any batch is.
	chunksDone int
	served     bool
	// err, once set, makes the later batches void.
	err error
}

func (s *session) newReading(t *task) *reading {
	r := &reading{task: t, rows: s.batchRows(t), next: t.next.Offset, from: t.next.Offset, position: t.position.Offset}
	r.turned.L = &r.mu
	return r
}

func (r *reading) more() bool {
	return r.err == nil && r.chunk < len(r.task.chunks) && r.next < r.task.stop
}

// cut takes the next batch.
func (r *reading) cut() batch {
	c := &r.task.chunks[r.chunk]
	from := recordAt(c.Records, r.next)
	b := batch{chunk: c, from: from, to: min(from+r.rows, len(c.Records))}
	if b.again = from < b.to && c.Records[from].Offset < r.position; b.again {
		b.to = min(b.to, recordAt(c.Records, r.position))
	}
	if b.to < len(c.Records) {
		r.next = c.Records[b.to-1].Offset + 1
	} else {
		r.chunk, r.next = r.chunk+1, max(r.next, c.Next.Offset)
	}
	r.taken++
	return b
}

// processAll runs the tasks' chunks through the plan, and returns how far each came. A worker starts
// on a task of its own. When none is left it helps with another's, so one partition can keep every core busy.
func (s *session) processAll(tasks []*task) []*reading {
	readings, batches := make([]*reading, len(tasks)), 0
	for i, t := range tasks {
		readings[i] = s.newReading(t)
		for j := range t.chunks {
			batches += 1 + max(0, len(t.chunks[j].Records)-1)/readings[i].rows
		}
	}
	_ = s.parallel(max(len(tasks), min(len(tasks)+len(s.workers)-1, batches)), func(w *worker, i int) error {
		if i < len(tasks) {
			w.work(readings[i])
			return nil
		}
		for _, r := range readings {
			w.work(r)
		}
		return nil
	})
	return readings
}

// work takes the reading's batches until none is left.
func (w *worker) work(r *reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.more() {
		turn := r.taken
		b := r.cut()
		r.mu.Unlock()
		p := w.newPass(&r.task.outlet)
		p.records, p.again, p.chunk, p.file, p.first = b.chunk.Records[b.from:b.to], b.again, b.chunk, b.chunk.File, b.from
		var failed []formats.Failure
		var err error
		began := time.Now()
		switch {
		case len(p.records) == 0:
		case w.s.roundSpent():
			err = errRoundSpent
		default:
			failed, err = w.decode(p)
		}
		decoding := time.Since(began)
		for r.mu.Lock(); r.done < turn; {
			r.turned.Wait()
		}
		if r.err == nil && err == nil {
			r.mu.Unlock()
			r.task.effort.busy += decoding
			err = w.finish(b, p, failed)
			r.mu.Lock()
			r.rows, r.served = w.s.batchRows(r.task), r.served || err == nil
			if err == nil && b.to == len(b.chunk.Records) {
				r.chunksDone++
			}
		}
		r.err = cmp.Or(r.err, err)
		r.done++
		r.turned.Broadcast()
	}
}

// finish does what must be done in the order of the records, and moves the task past them.
func (w *worker) finish(b batch, p *pass, failed []formats.Failure) error {
	t := p.out.task
	defer t.effort.since(time.Now())
	if len(p.records) > 0 && w.s.tooManyEarly(t) {
		return errTooManyEarly
	}
	// It may have been cut before the batch ahead of it showed how much the records make.
	if len(p.records) > 0 && w.s.roundSpent() || len(p.records) > batchGrowth*w.s.batchRows(t) {
		return errRoundSpent
	}
	t.effort.rows += int64(len(p.records))
	fresh := b.chunk.Next.Offset > t.position.Offset
	if len(p.records) > 0 {
		if b.again {
			p.route, p.quiet = t.behind(), t.firstPlan == w.s.cfg.PlanID
		}
		if err := w.dispatch(p, failed); err != nil {
			return err
		}
		w.s.weigh(t, p)
		t.advance(connectors.Position{Offset: p.records[len(p.records)-1].Offset + 1})
	}
	if b.to == len(b.chunk.Records) {
		if t.advance(b.chunk.Next); p.file != nil && p.file.Last {
			t.watermark = max(t.watermark, t.reached)
			if fresh {
				t.countFile(p.file)
			}
			if f := t.finishing; f != nil && fresh {
				f.files = append(f.files, &endedFile{EndedFile: state.EndedFile{Name: p.file.Name, Note: p.file.Note, End: b.chunk.Next.Offset}, commit: w.s.built + 1})
			}
		}
	}
	return nil
}
