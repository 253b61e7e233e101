package operator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// aggregateKeyed is one shard's state. It is divided by the keys' hashes into buckets, each small
// enough to be worked on in memory. A small state has one.
type aggregateKeyed struct {
	workspace
	// buckets is in order of the hashes, and owners has the index of the one for each finest range.
	buckets []*bucket
	owners  []uint16
	// turn is the bucket whose round is under way or comes next.
	turn int

	// arriving and unsorted have the section that is being dealt out to the buckets.
	arriving section
	unsorted *groupTable
	// arrived counts the bytes merged since the last Save.
	arrived int64
}

// NewKeyed implements Stateful.
func (a *Aggregate) NewKeyed() Keyed {
	k := &aggregateKeyed{workspace: newWorkspace(a), unsorted: a.newTable()}
	k.buckets = []*bucket{k.newBucket(bucketID{})}
	return k
}

// Merge implements Keyed.
func (k *aggregateKeyed) Merge(block []byte) error {
	k.arrived += int64(len(block))
	if err := k.merge(block); err != nil {
		return fmt.Errorf("merge a block of partial aggregates: %w", err)
	}
	return nil
}

func (k *aggregateKeyed) merge(block []byte) error {
	if len(k.buckets) == 1 {
		return k.buckets[0].merge(block, false)
	}
	var overtaken error
	err := k.op.sections(block, &k.arriving, func() error {
		if !k.op.validSpan(k.arriving.span) {
			return packed.ErrCorrupt
		}
		if err := k.arriving.unpack(k.unsorted); err != nil {
			return err
		}
		overtaken = cmp.Or(overtaken, k.deal(k.arriving.span, &k.arriving.keys, k.unsorted, block[0]&settledFlag))
		return nil
	})
	if err != nil {
		return err
	}
	if k.op.spec.Mode == Complete && block[0]&settledFlag == 0 {
		for _, b := range k.buckets {
			b.wanted, b.dirty = true, true
		}
	}
	return overtaken
}

// deal merges groups, given by their keys and a table of their states, into their buckets.
func (k *aggregateKeyed) deal(s span, keys *packed.Keys, t *groupTable, flags byte) (fault error) {
	k.scatter(s, keys, t, flags, len(k.buckets), k.bucketOf, func(to int, block []byte) {
		if k.buckets[to].shelve(s, block) {
			return
		}
		if err := k.buckets[to].merge(block, false); err != nil {
			fault = err
		}
	})
	return fault
}

// Emit implements Keyed.
func (k *aggregateKeyed) Emit(watermark int64, out func(*column.Batch, []Failure) bool) (more bool) {
	emit := k.emitRounds
	if k.loaded = 0; k.op.spec.Mode == Append {
		emit = k.emitWindows
	}
	done := emit(watermark, out)
	if k.err != nil {
		return false
	}
	k.emitter.Flush(out)
	return !done && k.Due(watermark)
}

// emitWindows finishes each window in every bucket before it begins the next, and reports whether all are out.
func (k *aggregateKeyed) emitWindows(watermark int64, out func(*column.Batch, []Failure) bool) bool {
	for {
		through, due := watermark, false
		for _, b := range k.buckets {
			if b.row > 0 {
				through, due = min(through, b.end), true
			} else if end, ok := k.op.nextWindow(b.panes, b.closed); ok && end <= through {
				through, due = end, true
			}
		}
		if !due {
			return true
		}
		for i, b := range k.buckets {
			if b.due(through) && !k.visit(i, through, out) {
				return false
			}
		}
	}
}

// emitRounds gives the buckets a round each in turn, so that a busy one cannot starve the others.
func (k *aggregateKeyed) emitRounds(watermark int64, out func(*column.Batch, []Failure) bool) bool {
	for idle, goOn := 0, true; goOn; {
		k.turn %= len(k.buckets)
		b := k.buckets[k.turn]
		if b.due(watermark) {
			idle, goOn = 0, k.visit(k.turn, watermark, out)
		} else if idle++; idle == len(k.buckets) {
			return true
		}
		if !b.inRound {
			k.turn++
		}
	}
	return false
}

// visit lets a bucket emit, and reports whether to go on. Rows that a later step drops cost the
// caller nothing, so reading the shelf has a limit of its own, which keeps commits coming.
func (k *aggregateKeyed) visit(i int, watermark int64, out func(*column.Batch, []Failure) bool) bool {
	const piecesPerEmit = 16
	before := k.loaded
	goOn := k.buckets[i].emit(watermark, out)
	if k.loaded > before {
		k.shed(i)
	}
	return goOn && k.loaded < piecesPerEmit*k.piece
}

// Due implements Keyed.
func (k *aggregateKeyed) Due(watermark int64) bool {
	return slices.ContainsFunc(k.buckets, func(b *bucket) bool { return b.due(watermark) })
}

// Save implements Keyed. It deletes first, because a pane may have been dropped and made again.
func (k *aggregateKeyed) Save(j Journal) {
	k.tidy()
	if k.err != nil {
		return
	}
	for _, key := range k.dropped {
		j.Delete(key)
	}
	k.dropped = nil
	empty := true
	for _, b := range k.buckets {
		if empty = empty && len(b.panes) == 0; b.dirty {
			b.save(j)
			b.measure()
			b.dirty = false
		}
	}
	k.returnChunks()
	if k.shed(len(k.buckets) - 1); empty {
		k.dropScratch()
	}
}

// Open implements Keyed.
func (k *aggregateKeyed) Open() (first, last int64, ok bool) {
	for _, b := range k.buckets {
		from, to, open := b.open()
		switch {
		case open && ok:
			first, last = min(first, from), max(last, to)
		case open:
			first, last, ok = from, to, true
		}
	}
	return first, last, ok
}

// Dump implements Keyed.
func (k *aggregateKeyed) Dump(out func(*column.Batch, []Failure)) {
	e, room := emitter{op: k.op}, k.op.newTable()
	give := Always(out)
	for i, b := range k.buckets {
		b.dump(&e, room, give)
		k.shed(i)
	}
	e.Flush(give)
}

// Split implements Keyed.
func (k *aggregateKeyed) Split(shards int, send func(shard int, block []byte)) {
	shardOf := func(key []byte) int { return packed.KeyGroup(key) * shards / KeyGroups }
	for i, b := range k.buckets {
		for _, p := range b.panes {
			t := k.tableOf(p)
			k.scatter(b.stillOpen(p.span), t.keys.Keys(), t, settledFlag, shards, shardOf, func(shard int, block []byte) {
				send(shard, slices.Clone(block))
			})
		}
		k.shed(i)
	}
}

// Memory implements Keyed.
func (k *aggregateKeyed) Memory() int64 {
	const paneBytes = 512
	size := k.scratchMemory() + k.unsorted.memory()
	for _, b := range k.buckets {
		b.measure()
		size += b.hot + b.buffered + paneBytes*int64(len(b.panes)+len(b.held))
	}
	return size
}
