package over

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function/aggregate"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
	"github.com/weirstream/weir/stream/internal/operator/timers"
)

// stride is how many rows go through one function before the next. A batch is measured after each stride.
const stride = 128

var errRowNumber = errors.New("row_number() overflows INT; use count(*) over a frame of ROWS, which is a BIGINT")

// printer gathers the rows to emit. Without one, emission only moves the state on.
type printer struct {
	operator.Output
	out  func(*column.Batch, []operator.Failure) bool
	fail func(row int, err error)
}

func (o *Operator) newPrinter() *printer {
	p := &printer{Output: operator.Output{Batch: &column.Batch{Schema: o.schema, Columns: o.kept.Vectors()}}}
	for _, f := range o.schema[len(o.spec.Schema):] {
		p.Columns = append(p.Columns, column.NewVector(f.Type))
	}
	p.fail = p.Fail
	return p
}

// pending is a row on its way through the functions.
type pending struct {
	time, number int64
	// input is for the function in hand, and values has what follows it.
	input, values []byte
}

// Due implements operator.Keyed.
func (s *state) Due(watermark int64) bool {
	return len(s.queue) > 0 || s.waiting.Due(watermark) || s.expiry.Due(watermark)
}

// emit gives out up to limit of the rows that the watermark has passed, and returns how many.
func (s *state) emit(watermark int64, limit int, p *printer) (taken int) {
	before := len(s.queue)
	s.queue = s.waiting.Take(watermark, s.queue)
	slices.SortFunc(s.queue[before:], s.compare)
	whole := s.queue
	for goOn := true; goOn && len(s.queue) > 0 && taken < limit; {
		n := min(len(s.queue), limit-taken, stride, s.op.sizes.Batch)
		s.advance(n, p)
		taken += n
		if p != nil && (len(s.queue) == 0 || s.op.sizes.Full(p.Rows, p.Size())) {
			goOn = p.Flush(p.out)
		}
	}
	if len(s.queue) == 0 {
		s.queue = whole[:0]
	} else {
		watermark = min(watermark, s.queue[0].At)
	}
	s.forget(watermark)
	return taken
}

func (s *state) compare(a, b timers.Timer) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return cmp.Or(s.position(a).Compare(s.position(b)), int(a.ID-b.ID))
}

func (s *state) position(t timers.Timer) aggregate.Position {
	var row rowblock.Row
	row.Read(s.rows.At(int(t.ID)))
	r := packed.NewReader(row.Position)
	return aggregate.ReadPosition(&r)
}

// advance takes the first n rows off the queue and through the functions.
func (s *state) advance(n int, p *printer) {
	// RANGE frames take in all rows of one time before the first of them goes out. They have the rows
	// before "folded" already. The chunk has the n rows, and then the last one's peers if those are new.
	folded, end := min(len(s.begun), n), n
	for folded < n && end < len(s.queue) && s.queue[end].At == s.queue[n-1].At {
		end++
	}
	s.read(s.queue[:end], folded)
	s.findRuns(s.chunk[folded:])
	runs, rows := s.begun[:end], s.chunk[:n]
	for i := range rows {
		r := &s.runs[runs[i]]
		r.emitted++
		rows[i].number = r.emitted
	}
	for f, h := range s.histories {
		var out *column.Vector
		var fail func(int, error)
		if p != nil {
			out, fail = p.Columns[len(s.op.spec.Schema)+f], p.fail
		}
		switch function := &s.op.spec.Functions[f]; {
		case h != nil:
			s.apply(h, function.Kind == Aggregate && function.Frame.Range, folded, n, out, fail)
		case p != nil:
			number(rows, out, fail)
		}
	}
	if p != nil {
		for i := range rows {
			s.op.kept.Unpack(p.Columns, rows[i].values)
		}
		p.Rows += n
	}
	s.closed, s.held = rows[n-1].time, s.held-n
	if s.queue = s.queue[n:]; len(s.begun) == n {
		s.begun = s.begun[:0]
	} else {
		s.begun = s.begun[n:]
	}
}

// read makes these rows the chunk, and lists the keys of those from a place on.
func (s *state) read(rows []timers.Timer, from int) {
	s.chunk = s.chunk[:0]
	s.names.Reset()
	// The rows are found and touched first, so that their cache misses overlap.
	for _, t := range rows {
		s.chunk = append(s.chunk, pending{time: t.At, values: s.rows.At(int(t.ID))})
	}
	var touched byte
	for i := range s.chunk {
		data := s.chunk[i].values
		touched += data[0] + data[len(data)-1]
	}
	s.touched = int64(touched)
	var row rowblock.Row
	for i := range s.chunk {
		row.Read(s.chunk[i].values)
		if s.chunk[i].values = row.Values; i >= from {
			s.names.Add(row.Key)
		}
	}
}

// findRuns appends the run of each row, whose keys are in s.names, to s.begun.
func (s *state) findRuns(rows []pending) {
	s.intern()
	var touched int64
	for _, key := range s.ids {
		touched += int64(s.current[key])
	}
	for _, key := range s.ids {
		if id := s.current[key]; id >= 0 {
			touched += s.runs[id].last
		}
	}
	s.touched = touched
	for i, key := range s.ids {
		id, time := s.current[key], rows[i].time
		if id < 0 || s.op.spec.TTL > 0 && time > plus(s.runs[id].last, s.op.spec.TTL) {
			id = s.start(key, time)
		}
		s.runs[id].last, s.begun = time, append(s.begun, id)
	}
	for h := range s.eachHistory {
		h.grow(len(s.runs))
	}
}

// apply gives one function the first n rows of the chunk. If it sees peers, it has those before "folded" already.
func (s *state) apply(h history, peers bool, folded, n int, out *column.Vector, fail func(int, error)) {
	rows, runs := s.chunk, s.begun
	h.warm(runs[:n])
	for i := range rows {
		rows[i].input, rows[i].values = cutBinary(rows[i].values)
	}
	for i := range n {
		row := &rows[i]
		if !peers {
			h.add(runs[i], row.time, row.input)
		}
		for ; peers && folded < len(rows) && rows[folded].time <= row.time; folded++ {
			h.add(runs[folded], rows[folded].time, rows[folded].input)
		}
		h.result(runs[i], row.time, row.input, out, fail)
	}
}

func number(rows []pending, out *column.Vector, fail func(int, error)) {
	for i := range rows {
		if n := rows[i].number; n <= math.MaxInt32 {
			out.AppendInt64(n)
		} else {
			fail(out.Len(), errRowNumber)
			out.AppendNull()
		}
	}
}

// forget drops the runs that no row from this time on can continue.
func (s *state) forget(time int64) {
	s.due = s.expiry.Take(time, s.due[:0])
	for i, t := range s.due {
		s.due[i].At = plus(s.runs[t.ID].last, s.op.spec.TTL)
	}
	for _, t := range s.due {
		if t.At >= time {
			s.expiry.Add(t)
		} else if key := s.runs[t.ID].key; s.current[key] == t.ID {
			s.current[key] = -1
			s.liveRuns--
		}
	}
}
