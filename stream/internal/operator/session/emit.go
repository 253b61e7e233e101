package session

import (
	"cmp"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/timers"
)

// stride is how many rows are added to a batch before it is measured, so that large results do not make it huge.
const stride = 128

// printer turns sessions into batches. Without one, emission only moves the state on.
type printer struct {
	operator.Output
	out     func(*column.Batch, []operator.Failure) bool
	touched byte
}

// print adds rows to the batch, gives it out if it is full or ends here, and reports whether to go on.
func (p *printer) print(t *table, ids []int32, ends bool) bool {
	if p == nil {
		return true
	}
	columns := p.Columns
	if t.op.ttl == 0 {
		for _, id := range ids {
			columns[0].AppendInt64(t.sessions[id].start)
			columns[1].AppendInt64(t.sessions[id].end)
		}
		columns = columns[2:]
	}
	// The keys are found and touched first, so that their cache misses overlap.
	var keys [stride][]byte
	for i, id := range ids {
		keys[i] = t.keys.Key(t.sessions[id].key)
	}
	var touched byte
	for _, key := range keys[:len(ids)] {
		if len(key) > 0 {
			touched += key[0] + key[len(key)-1]
		}
	}
	p.touched = touched
	for _, c := range columns[:len(t.op.keyTypes)] {
		for i := range ids {
			keys[i] = packed.Unpack(c, keys[i])
		}
	}
	for i, state := range t.states {
		aggregate.Warm(state, ids)
		state.Results(columns[len(t.op.keyTypes)+i], ids, p.Fail)
	}
	p.Rows += len(ids)
	return !ends && p.Rows < t.op.emitRows && p.Size() < 4*t.op.blockBytes || p.Flush(p.out)
}

// Due implements operator.Keyed.
func (s *state) Due(watermark int64) bool {
	return len(s.queue) > 0 || s.wanted || s.timers.Due(watermark)
}

// emit takes up to limit sessions off the queue, and returns how many. A group with a time to live
// is emitted before it is forgotten.
func (s *state) emit(watermark int64, limit int, p *printer) (taken int) {
	if s.op.spec.Mode == operator.Append {
		s.close(watermark)
	}
	s.nextRound()
	for goOn := true; goOn && len(s.queue) > 0 && taken < limit; s.nextRound() {
		n := min(len(s.queue), limit-taken, stride, s.op.emitRows)
		s.touch(s.queue[:n])
		s.ids = s.ids[:0]
		for _, id := range s.queue[:n] {
			if s.sessions[id].inQueue = false; s.shows(id) {
				s.ids = append(s.ids, id)
			}
		}
		// A batch ends with its round, so that none has a group twice.
		goOn = p.print(&s.table, s.ids, n == len(s.queue))
		for _, id := range s.queue[:n] {
			if done := &s.sessions[id]; done.lapsed && !done.gone {
				if s.remove(id); s.op.spec.Mode == operator.Append {
					s.closed = max(s.closed, done.end)
				}
			}
		}
		s.queue, taken = s.queue[n:], taken+n
	}
	if len(s.queue) == 0 {
		s.queue = nil
	}
	// A block that is held may yet stretch a session that the watermark has passed.
	if s.op.ttl > 0 && len(s.held) == 0 {
		s.forget(watermark)
	}
	return taken
}

// nextRound queues every row for complete mode, if a round is owed and none is under way.
func (s *state) nextRound() {
	if len(s.queue) > 0 {
		return
	}
	s.release()
	if s.wanted {
		s.queue, s.wanted = s.list(s.shows), false
		for _, id := range s.queue {
			s.sessions[id].inQueue = true
		}
	}
}

func (s *state) release() {
	for _, block := range s.held {
		r := packed.NewReader(block)
		mustRead(s.merge(arrived, &r))
	}
	s.held = nil
}

// passed returns the sessions that end below the watermark, each once in its life, with their ends.
func (s *state) passed(watermark int64) []timers.Timer {
	s.due = s.timers.Take(watermark, s.due[:0])
	for i, t := range s.due {
		s.due[i].At = s.sessions[t.ID].end
	}
	passed := s.due[:0]
	for _, t := range s.due {
		switch {
		case s.sessions[t.ID].gone:
		case t.At < watermark:
			passed = append(passed, t)
		default:
			s.timers.Add(t)
		}
	}
	return passed
}

// close queues the sessions that the watermark has passed, in order of their ends.
func (s *state) close(watermark int64) {
	passed := s.passed(watermark)
	slices.SortFunc(passed, func(a, b timers.Timer) int {
		if a.At != b.At {
			return cmp.Compare(a.At, b.At)
		}
		return int(a.ID - b.ID)
	})
	for _, t := range passed {
		s.sessions[t.ID].lapsed = true
		s.enqueue(t.ID)
	}
}

func (s *state) forget(watermark int64) {
	passed := s.passed(watermark)
	for i, t := range passed {
		if i%stride == 0 {
			var touched int32
			for _, next := range passed[i:min(i+stride, len(passed))] {
				touched += s.fingers[s.sessions[next.ID].key]
			}
			s.touched = int64(touched)
		}
		if old := &s.sessions[t.ID]; old.inQueue && old.later < 0 {
			old.lapsed = true
		} else {
			s.remove(t.ID)
		}
	}
}
