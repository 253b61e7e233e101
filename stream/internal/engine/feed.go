package engine

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/plan"
)

// feed gives rows to an operator's sender.
func (w *worker) feed(f *plan.Feed, rows operator.Rows, p *pass) {
	if p.records == nil {
		w.feedEmitted(f, rows, p)
		return
	}
	info, drained := p.info, w.s.operators[f.Operator.Index].Drained
	info.Input = f.Input
	// What a drain closed stays closed, wherever the partition's own watermark is.
	if len(info.Watermarks) > 0 && info.Watermarks[0] < drained {
		w.floored = w.floored[:0]
		for _, watermark := range info.Watermarks {
			w.floored = append(w.floored, max(watermark, drained))
		}
		info.Watermarks = w.floored
	}
	failed := w.senders[f.Operator.Index].Add(rows, &info, nil)
	if !slices.ContainsFunc(failed, func(bad operator.Failure) bool { return p.crowded("query "+f.Operator.Query, bad.Err) }) {
		p.rejectAll(failed, f.Operator.Query)
	}
}

// feedEmitted gives an operator the rows of another, each as if it were a record. The watermark
// waits for them, so only a drain can make one late.
func (w *worker) feedEmitted(f *plan.Feed, rows operator.Rows, p *pass) {
	op := f.Operator
	info := operator.Records{Input: f.Input, Now: p.info.Now}
	if f.Time != nil {
		if rows, info.Times = w.timed(f, rows, p); rows.Rows == 0 {
			return
		}
		w.floored = w.floored[:0]
		for range rows.Rows {
			w.floored = append(w.floored, w.s.operators[op.Index].Drained)
		}
		info.Watermarks = w.floored
	}
	w.hashes, w.numbers = w.hashes[:0], w.numbers[:0]
	for row := range rows.Rows {
		w.packed = w.packed[:0]
		for _, v := range rows.Columns {
			if v != nil {
				w.packed = packed.AppendValue(w.packed, v, row)
			}
		}
		w.hashes, w.numbers = append(w.hashes, int64(xxh3.Hash(w.packed)>>1)), append(w.numbers, int32(row))
	}
	info.Offsets = w.hashes

	sender := w.senders[op.Index]
	before := sender.Size()
	failed := sender.Add(operator.Rows{Batch: rows.Batch, Origins: w.numbers}, &info, nil)
	p.out.bytes += sender.Size() - before
	p.rejectAll(byOrigin(failed, rows.Origins), op.Query)
}

// byOrigin turns failures of rows into those of their origins. An origin that was copied for each of
// its sliding windows is late only if every copy is.
func byOrigin(failed []operator.Failure, origins []int32) []operator.Failure {
	if len(failed) == 0 {
		return nil
	}
	counted := map[int32]int{}
	for _, origin := range origins {
		counted[origin]++
	}
	for i := range failed {
		failed[i].Origin = origins[failed[i].Origin]
		counted[failed[i].Origin]--
	}
	return slices.DeleteFunc(failed, func(f operator.Failure) bool { return f.Late && counted[f.Origin] > 0 })
}

// timed returns the rows that have an event time, with those times, and sets the others aside.
func (w *worker) timed(f *plan.Feed, rows operator.Rows, p *pass) (operator.Rows, []int64) {
	if w.clocks[f] == nil {
		w.clocks[f] = function.NewEvaluator(f.Time)
	}
	times, _ := w.clocks[f].Eval(rows.Batch, p.info.Now) // a row that fails is NULL
	var missing []formats.Failure
	for row := range rows.Rows {
		if times.IsNull(row) {
			missing = append(missing, formats.Failure{Row: row})
			p.reject(rows.Origins[row], cause{reason: reasonNoTime, err: errNoTime, query: f.Operator.Query})
		}
	}
	if len(missing) == 0 {
		return rows, times.Int64s()
	}
	others := rowsWithout(rows.Rows, missing)
	return operator.Rows{Batch: copyRows(rows.Batch, others), Origins: pick(rows.Origins, others)}, pick(times.Int64s(), others)
}

// copyRows copies some rows of a batch whose unused columns may be nil.
func copyRows(from *column.Batch, rows []int32) *column.Batch {
	to := &column.Batch{Schema: from.Schema, Columns: make([]*column.Vector, len(from.Columns)), Rows: len(rows)}
	for i, v := range from.Columns {
		if v != nil {
			to.Columns[i] = column.NewVector(v.Type())
			to.Columns[i].AppendRows(v, rows)
		}
	}
	return to
}
