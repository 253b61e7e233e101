package operator

import (
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/window"
)

// windowView is the rows of one window.
type windowView struct {
	end   int64
	table *groupTable
	// only lists the groups to emit, or is nil for all.
	only []int32
}

func (v windowView) len() int {
	if v.only != nil {
		return len(v.only)
	}
	return v.table.keys.Len()
}

// emit gives out the windows that end by the watermark, or one round, and reports whether to go on.
// The last rows may stay in the emitter.
func (b *bucket) emit(watermark int64, out func(*column.Batch, []Failure) bool) bool {
	b.dirty = true
	for roundEnded := false; !roundEnded && b.advance(watermark); {
		b.row += b.emitter.add(b.view, b.row)
		if b.row >= b.view.len() {
			b.finishWindow(watermark)
		}
		// A batch ends with its round, so that none has a group twice.
		roundEnded = b.op.spec.Mode != Append && !b.inRound
		if (b.emitter.full() || roundEnded) && !b.emitter.Flush(out) {
			return false
		}
	}
	return b.err == nil
}

// advance makes b.view the window to emit from, and reports false if none is due.
func (b *bucket) advance(watermark int64) bool {
	switch {
	case b.row > 0:
	case b.op.spec.Mode == Append:
		end, ok := b.op.nextWindow(b.panes, b.closed)
		if !ok || end > watermark {
			return false
		}
		b.end, b.closed = end, end
	case !b.advanceRound(watermark):
		return false
	}
	if b.viewer != b {
		b.view, b.viewer = b.viewOf(b.end), b
	}
	return b.err == nil
}

func (b *bucket) advanceRound(watermark int64) bool {
	for b.inRound || b.wanted {
		if !b.inRound {
			b.release()
			b.inRound, b.wanted = true, false
		}
		if end, ok := b.op.nextWindow(b.roundPanes(), b.end); ok {
			b.end = end
			return true
		}
		b.finishRound(watermark)
	}
	b.closeThrough(watermark)
	return false
}

func (b *bucket) roundPanes() paneList {
	if b.op.spec.Mode == Complete {
		return b.panes
	}
	if b.round == nil {
		for _, p := range b.panes {
			if len(p.changed) > 0 {
				b.round = append(b.round, p)
			}
		}
	}
	return b.round
}

func (b *bucket) finishWindow(watermark int64) {
	b.row, b.view, b.viewer = 0, windowView{}, nil
	if b.op.spec.Mode == Append {
		b.evict()
	} else if _, ok := b.op.nextWindow(b.roundPanes(), b.end); !ok {
		b.finishRound(watermark)
	}
}

func (b *bucket) finishRound(watermark int64) {
	for _, p := range b.round {
		p.changed = p.changed[:0]
		b.touch(p)
	}
	b.inRound, b.end, b.round = false, window.None, nil
	// Windows close here too, or a shard that never caught up would never let go of any.
	if first, ok := b.op.nextWindow(b.held, window.None); ok {
		watermark = min(watermark, first-1)
	}
	b.closeThrough(watermark)
	b.release()
}

// closeThrough closes the windows that end by t, without a word.
func (b *bucket) closeThrough(t int64) {
	if end, ok := b.op.nextWindow(b.panes, b.closed); b.op.closes && ok && end <= t {
		b.closed = min(t, b.panes[len(b.panes)-1].last)
		b.evict()
	}
}

func (b *bucket) viewOf(end int64) windowView {
	c := &b.combiner
	parts := c.parts(b.panes, end)
	if b.op.spec.Mode != Update {
		return c.whole(end, parts, c.window)
	}
	c.window.reset()
	for _, p := range b.op.near(b.roundPanes(), end) {
		if p.first > end {
			continue
		}
		if t := b.tableOf(p); len(parts) == 1 && parts[0] == t {
			b.emitter.changed = p.changedGroups(b.emitter.changed)
			return windowView{end: end, table: t, only: b.emitter.changed}
		}
		c.from = p.changedGroups(c.from)
		for _, id := range c.from {
			c.window.keys.Intern(p.table.keys.Key(id))
		}
	}
	c.window.grow()
	c.fill(c.window, parts)
	return windowView{end: end, table: c.window}
}

// whole returns a view of every group in the parts, which it merges in room if there are several.
func (c *combiner) whole(end int64, parts []*groupTable, room *groupTable) windowView {
	if len(parts) == 1 {
		return windowView{end: end, table: parts[0]}
	}
	c.combine(room, parts)
	return windowView{end: end, table: room}
}

func (b *bucket) dump(e *emitter, room *groupTable, give func(*column.Batch, []Failure) bool) {
	for end, ok := b.nextOpen(b.closed); ok; end, ok = b.nextOpen(end) {
		parts := b.combiner.appendParts(b.combiner.parts(b.panes, end), b.op.near(b.held, end), end, 0)
		view := b.combiner.whole(end, parts, room)
		for row := 0; row < view.len() && b.err == nil; {
			if row += e.add(view, row); e.full() {
				e.Flush(give)
			}
		}
	}
}

// emitter turns groups into batches of rows.
type emitter struct {
	Output
	op           *Aggregate
	ids, changed []int32
}

// add appends some rows of the view, starting at one of them, and returns how many.
func (e *emitter) add(v windowView, from int) int {
	// A batch is measured after each step, so that large results do not make it huge.
	const step = 128
	if e.Batch == nil {
		e.Batch = column.NewBatch(e.op.schema)
	}
	n := min(v.len()-from, step, e.op.emitRows-e.Rows)
	if n <= 0 {
		return 0
	}
	if e.ids = numbered(e.ids, from, from+n); v.only != nil {
		copy(e.ids, v.only[from:])
	}
	columns := e.Columns
	if w := e.op.spec.Window; w != nil {
		start := w.Assigner.Start(v.end)
		for range n {
			columns[0].AppendInt64(start)
			columns[1].AppendInt64(v.end)
		}
		columns = columns[2:]
	}
	keys, results := columns[:len(e.op.keyTypes)], columns[len(e.op.keyTypes):]
	for _, id := range e.ids {
		key := v.table.keys.Key(id)
		for _, c := range keys {
			key = packed.Unpack(c, key)
		}
	}
	fail := e.Fail
	for i, state := range v.table.states {
		state.Results(results[i], e.ids, fail)
	}
	e.Rows += n
	return n
}

func (e *emitter) full() bool {
	return e.Rows >= e.op.emitRows || e.Size() >= 4*e.op.blockBytes
}
