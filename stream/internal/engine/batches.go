package engine

import (
	"cmp"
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

// reading is one task's batches of a step. Any worker may decode the next, and they take turns for the rest.
type reading struct {
	task    *task
	batches []batch

	mu          sync.Mutex
	turned      sync.Cond
	taken, done int
	// err, once set, makes the later batches void.
	err error
}

func (s *session) newReading(t *task) *reading {
	r := &reading{task: t}
	r.turned.L = &r.mu
	next := t.next.Offset
	for i := 0; i < len(t.chunks) && next < t.stop; i++ {
		c := &t.chunks[i]
		for from := recordAt(c.Records, next); ; {
			b := batch{chunk: c, from: from, to: min(from+s.cfg.Limits.BatchRows, len(c.Records))}
			if b.again = from < b.to && c.Records[from].Offset < t.position.Offset; b.again {
				b.to = min(b.to, recordAt(c.Records, t.position.Offset))
			}
			if r.batches, from = append(r.batches, b), b.to; from == len(c.Records) {
				break
			}
		}
		next = max(next, c.Next.Offset)
	}
	return r
}

// processAll runs the tasks' chunks through the plan, and returns each task's error. A worker starts
// on a task of its own. When none is left it helps with another's, so one partition can keep every core busy.
func (s *session) processAll(tasks []*task) []error {
	readings, batches := make([]*reading, len(tasks)), 0
	for i, t := range tasks {
		readings[i] = s.newReading(t)
		batches += len(readings[i].batches)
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
	errs := make([]error, len(tasks))
	for i, r := range readings {
		errs[i] = r.err
	}
	return errs
}

// work takes the reading's batches until none is left.
func (w *worker) work(r *reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.taken < len(r.batches) && r.err == nil {
		turn := r.taken
		r.taken++
		r.mu.Unlock()
		b, p := r.batches[turn], w.newPass(&r.task.outlet)
		p.records, p.again, p.chunk, p.file, p.first = b.chunk.Records[b.from:b.to], b.again, b.chunk, b.chunk.File, b.from
		var failed []formats.Failure
		var err error
		began := time.Now()
		if len(p.records) > 0 {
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
	t.effort.rows += int64(len(p.records))
	fresh := b.chunk.Next.Offset > t.position.Offset
	if len(p.records) > 0 {
		if b.again {
			p.route, p.quiet = t.behind(), t.firstPlan == w.s.cfg.PlanID
		}
		if err := w.dispatch(p, failed); err != nil {
			return err
		}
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
