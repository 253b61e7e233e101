package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/window"
)

// aggregateProgress is how far emission has come. It is stored.
//
// Update and complete mode emit in rounds: one pass over the changed groups, or over all. The panes
// stand still during a round, since what arrives is held apart, so a row's number in its window
// means the same after more merges and after a restore. Append mode needs no rounds, because nothing
// more arrives for a window that is closed.
type aggregateProgress struct {
	// closed is a time that every closed window ends by, and no open one.
	closed int64
	// end is the window that was begun last, and row how many of its rows are out, or 0 if they all are.
	end int64
	row int
	// inRound tells that a round has begun and not ended, and wanted that another must follow.
	inRound, wanted bool
}

var noProgress = aggregateProgress{closed: window.None, end: window.None}

// bucket has the groups of one range of hashes. It emits and saves them on its own.
type bucket struct {
	*workspace
	id          bucketID
	panes, held paneList
	aggregateProgress

	// saved is the progress as stored, and touched has the panes whose entries may be out of date.
	saved   aggregateProgress
	touched []*pane
	dirty   bool

	combiner combiner
	// round has the panes of the round. It is made again after a restore.
	round paneList

	// As last measured, hot is the memory of its tables, buffered that of what waits to be saved, and
	// bytes the size of its logs. floor is the size to which they were last compacted.
	hot, buffered, bytes, floor int64
}

func (w *workspace) newBucket(id bucketID) *bucket {
	return &bucket{workspace: w, id: id, aggregateProgress: noProgress, saved: noProgress, combiner: newCombiner(w)}
}

// merge takes in a block, which comes from a held pane if it is released.
func (b *bucket) merge(block []byte, released bool) error {
	var overtaken error
	sec, mode := &b.section, b.op.spec.Mode
	news := len(block) == 0 || block[0]&settledFlag == 0 || !b.idle()
	b.dirty = true
	err := b.op.sections(block, sec, func() error {
		if !b.op.validSpan(sec.span) {
			return packed.ErrCorrupt
		}
		if sec.first <= b.closed {
			if overtaken = ErrOvertaken; sec.last <= b.closed {
				return nil
			}
		}
		marks := mode == Update && news
		b.wanted = b.wanted || marks
		return b.take(sec, marks, released)
	})
	if err != nil {
		return err
	}
	b.wanted = b.wanted || mode == Complete && news
	return overtaken
}

// shelve is merge for a block of one span that was just written, where its pane is cold and it need not
// be read again. Otherwise it does nothing, and reports false.
func (b *bucket) shelve(s span, block []byte) bool {
	if b.shelf == nil || b.id.depth == 0 || s.first <= b.closed || b.op.spec.Mode != Append && (block[0]&settledFlag == 0 || !b.idle()) {
		return false
	}
	p := b.pane(s, false)
	if p.table != nil {
		return false
	}
	b.touch(p)
	b.combiner.forget(p)
	b.keep(p, block[1:], 0)
	b.dirty = true
	return true
}

// take adds a section to its pane, and with marks notes that its groups have changed.
func (b *bucket) take(sec *section, marks, released bool) error {
	s, held := b.stillOpen(sec.span), b.inRound
	// Marking needs the table. A cold pane is read once for a round, not for each block.
	if i, found := b.panes.search(s); marks && !released && found && b.panes[i].table == nil {
		held = true
	}
	p := b.pane(s, held)
	b.touch(p)
	b.combiner.forget(p)
	marks = marks && !held
	if marks || b.shelf == nil || p.log.bytes == 0 && b.id.depth == 0 && !held {
		b.tableOf(p)
	}
	if p.table != nil {
		if err := sec.mergeInto(p.table); err != nil {
			return err
		}
	}
	if b.keep(p, sec.bytes, sec.keys.Len()); marks {
		p.markChanged(sec.ids)
	}
	return nil
}

// stillOpen returns the windows of s that are not closed. There must be some.
func (b *bucket) stillOpen(s span) span {
	if s.first <= b.closed {
		s.first = b.op.spec.Window.Assigner.After(b.closed)
	}
	return s
}

// pane finds a pane, or makes a cold one.
func (b *bucket) pane(s span, held bool) *pane {
	list := &b.panes
	if held {
		list = &b.held
	}
	i, found := list.search(s)
	if !found {
		*list = slices.Insert(*list, i, &pane{span: s, home: b.id, held: held})
	}
	return (*list)[i]
}

func (b *bucket) allPanes(yield func(*pane) bool) {
	for _, l := range [...]paneList{b.panes, b.held} {
		for _, p := range l {
			if !yield(p) {
				return
			}
		}
	}
}

// evict lets go of the panes that have no window after b.closed.
func (b *bucket) evict() {
	n := b.panes.through(b.closed)
	for _, p := range b.panes[:n] {
		b.combiner.forget(p)
		b.drop(p)
	}
	clear(b.panes[:n])
	b.panes = b.panes[n:]
}

// release merges the held panes into the others.
func (b *bucket) release() {
	held := b.held
	b.held = nil
	for _, p := range held {
		b.snapshot(p, func(block []byte) {
			if err := b.merge(block, true); err != nil && !errors.Is(err, ErrOvertaken) {
				panic(fmt.Sprintf("operator: cannot read a block that was just written: %v", err))
			}
		})
		b.drop(p)
	}
}

// snapshot gives all of a pane's groups, in order, as blocks that are valid during the call.
func (b *bucket) snapshot(p *pane, done func(block []byte)) {
	t := b.tableOf(p)
	b.writer.flags, b.writer.done = 0, done
	b.writer.write(p.span, t.keys.Keys(), t, numbered(nil, 0, t.keys.Len()))
	b.writer.flush()
}

// idle reports whether no emission is unfinished or asked for. Then nothing refers to the groups' numbers.
func (b *bucket) idle() bool { return b.row == 0 && !b.inRound && !b.wanted }

func (b *bucket) due(watermark int64) bool {
	if !b.idle() {
		return true
	}
	end, ok := b.op.nextWindow(b.panes, b.closed)
	return b.op.closes && ok && end <= watermark
}

func (b *bucket) open() (first, last int64, ok bool) {
	if first, ok = b.nextOpen(b.closed); !ok || !b.op.closes {
		return 0, 0, false
	}
	last = first
	for _, l := range [...]paneList{b.panes, b.held} {
		if len(l) > 0 {
			last = max(last, l[len(l)-1].last)
		}
	}
	return first, last, true
}

// nextOpen returns the first end later than t of a window that has rows, held or not.
func (b *bucket) nextOpen(t int64) (int64, bool) {
	end, ok := b.op.nextWindow(b.panes, t)
	if other, found := b.op.nextWindow(b.held, t); found && (!ok || other < end) {
		return other, true
	}
	return end, ok
}

func (b *bucket) measure() {
	b.hot, b.buffered, b.bytes = b.combiner.runMemory(), 0, 0
	for p := range b.allPanes {
		if p.table != nil {
			b.hot += p.table.memory()
		}
		b.buffered += int64(8*(cap(p.changed)+cap(p.log.sizes)) + p.log.pendingBytes)
		b.bytes += int64(p.log.bytes)
	}
	b.floor = min(b.floor, b.bytes)
}
