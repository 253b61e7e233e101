package files

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
)

// walk reads a directory from a position: first again what its ledger lists, then what is new.
//
// Invariant: a file is in a token that was delivered before its first record is. Whatever position
// the engine keeps, its token therefore accounts for every offset below it.
type walk struct {
	*source
	ctx       context.Context
	reader    *reader
	ready     chan delivery
	partition connectors.Partition
	// next is the offset of the next record to deliver, and read the furthest position ever delivered.
	next   int64
	read   connectors.Position
	ledger *ledger
	// finished is an offset: Finish has been through every file that ends at or below it.
	finished int64
	// old has the versions of the files in the ledger's sketch, by name.
	old map[uint64]uint32

	// present has the files of the last whole listing, and those found since.
	present map[identity]blob.Object
	// glance is nil unless the directory is large.
	glance *glance
	// seen has, for each file that waits, when it was first listed as it is now.
	seen map[identity]time.Time
	// first holds the files that waited at the first listing, until the end of those has been marked.
	first    map[identity]string
	marked   bool
	estimate estimate
}

// estimate turns the bytes that wait into a number of records.
type estimate struct{ waitingBytes, waitingFiles, bytes, records int64 }

// report publishes how far the directory is thought to reach. It is exact when nothing waits.
func (w *walk) report() {
	const usualRecord = 100
	e := w.estimate
	perByte := float64(e.records+1) / float64(e.bytes+usualRecord)
	if w.ctx.Err() == nil {
		w.end.Store(max(w.next, w.read.Offset) + max(e.waitingFiles, int64(float64(e.waitingBytes)*perByte)))
	}
}

// run starts over from the last position after each error, so that a retry is the same as a restart.
func (w *walk) run() {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := w.resume()
		for err == nil {
			var wait time.Duration
			if wait, err = w.takeNew(); err == nil && !w.sleep(wait) {
				return
			}
		}
		if w.deliver(delivery{err: err}) != nil || errors.As(err, new(*connectors.LostInputError)) || errors.Is(err, connectors.ErrPermanent) || !w.sleep(pause) {
			return
		}
	}
}

// emit delivers a chunk, which may be nil, and moves on by so many offsets.
func (w *walk) emit(b *buffer, offsets int64, atEnd bool) error {
	d := delivery{buffer: b}
	if b != nil {
		d.chunk = connectors.Chunk{Records: b.records, File: &b.FileChunk}
	}
	w.next += offsets
	d.chunk.Partition, d.chunk.Next, d.chunk.AtEnd = w.partition, connectors.Position{Offset: w.next, Token: w.read.Token}, atEnd
	w.read.Offset = max(w.read.Offset, w.next)
	w.report()
	return w.deliver(d)
}

// announce delivers the ledger as it stands.
func (w *walk) announce() error {
	w.read.Token = w.ledger.token()
	return w.emit(nil, 0, false)
}

func index(listed []blob.Object) map[identity]blob.Object {
	present := make(map[identity]blob.Object, len(listed))
	for _, o := range listed {
		present[identify(o)] = o
	}
	return present
}

// resume reads again what the ledger lists from the next offset on, and finishes its open file.
func (w *walk) resume() (err error) {
	if w.ledger, err = parseLedger(w.read); err != nil {
		return err
	}
	listed, err := w.list(w.ctx)
	if err != nil {
		return err
	}
	w.present, w.old, w.glance = index(listed), nil, nil
	if err := w.recall(); err != nil {
		return err
	}
	w.weigh(listed, w.account())
	if err := w.emit(nil, 0, false); err != nil {
		return err
	}
	var again []*loading
	base := int64(0)
	for i, e := range w.ledger.entries {
		if open := w.ledger.open != "" && i == len(w.ledger.entries)-1; open || base+e.span > w.next {
			again = append(again, &loading{Object: w.present[e.identity], entry: e, base: base, entered: true, done: !open})
		}
		base += e.span
	}
	return w.loadAll(len(again), func(i int) *loading { return again[i] })
}

// missing handles a file that is needed again, and is gone or no longer the same.
func (w *walk) missing(f *loading) error {
	what := "the file " + w.ledger.open + " was removed or changed before all of it had been read"
	if f.done {
		what = fmt.Sprintf("a file was removed or changed before its rows (offsets %d to %d) were in every sink", w.next, f.base+f.entry.span-1)
	}
	if w.config.OnMissing == "fail" {
		if !f.done && w.wasArchived(w.ledger.open, f.entry.identity) {
			return fmt.Errorf("%s is in %s already, so another replica must have taken over; if none has, move it back", w.ledger.open, w.archive)
		}
		return &connectors.LostInputError{Partition: w.partition, Cause: fmt.Sprintf(
			"in %s, %s. Put it back as it was, its modification time too, or set on_missing: reject on the source to go on without it (for a directory, that key takes the place of a seek)", w.store, what)}
	}
	w.logger.Warn("going on without lost input, as on_missing says", "source", w.name, "cause", what)
	if f.done {
		return w.emit(nil, f.base+f.entry.span-w.next, false)
	}
	w.next, f.Object, f.failure = w.read.Offset, blob.Object{Name: w.ledger.open, Modified: time.Now()}, errors.New(what)
	return w.finish(f, w.refusal(f, w.newBuffer(f)))
}

// weigh returns the files that are not in the ledger, and notes how much waits.
func (w *walk) weigh(listed []blob.Object, a account) (fresh []blob.Object) {
	w.estimate.waitingBytes, w.estimate.waitingFiles = 0, 0
	for _, o := range listed {
		isNew := !a.has(identify(o))
		if isNew {
			fresh = append(fresh, o)
		} else if w.glance != nil {
			w.glance.known[o.Name] = true
		}
		if o.Size > 0 && (isNew || o.Name == w.ledger.open) {
			w.estimate.waitingBytes, w.estimate.waitingFiles = w.estimate.waitingBytes+o.Size, w.estimate.waitingFiles+1
		}
	}
	w.report()
	return fresh
}

// look lists the directory, or glances at it if it is large and was listed lately.
func (w *walk) look() ([]blob.Object, error) {
	began := time.Now()
	if w.glance != nil && w.marked && began.Before(w.glance.until) {
		found, err := w.glance.look(w.ctx)
		for _, o := range found {
			w.present[identify(o)] = o
		}
		return found, err
	}
	listed, err := w.search.List(w.ctx, w.store)
	if err != nil {
		return nil, err
	}
	if w.glance = nil; len(listed) >= largeListing {
		w.glance = &glance{source: w.source, known: map[string]bool{}, dirs: map[string]*glanced{}}
	}
	listed = w.keep(listed)
	if w.present = index(listed); w.glance != nil {
		for _, o := range listed {
			w.glance.last = max(w.glance.last, o.Name)
		}
		w.glance.until = time.Now().Add(listingRest * time.Since(began))
	}
	if w.dropRemoved() {
		w.shorten()
		err = w.announce()
	}
	return listed, err
}

// takeNew reads each new file that has settled. It returns when to look again.
func (w *walk) takeNew() (wait time.Duration, err error) {
	now := time.Now()
	w.learnFinished() // before the listing, which must not show a file that is known to have moved
	listed, err := w.look()
	if err != nil {
		return 0, err
	}
	a, seen := w.account(), map[identity]time.Time{}
	fresh := w.weigh(listed, a)
	if w.first == nil {
		w.first = map[identity]string{}
		for _, o := range fresh {
			w.first[identify(o)] = o.Name
		}
	}
	wait, owed, settled := w.config.Every, false, fresh[:0]
	for _, o := range fresh {
		id := identify(o)
		if seen[id] = now; !w.seen[id].IsZero() {
			seen[id] = w.seen[id]
		}
		// The time since it was first seen covers a writer whose clock is ahead.
		switch left := *w.config.Settle - max(now.Sub(o.Modified), now.Sub(seen[id])); {
		case o.Size == 0 && w.archive == nil && w.errors == nil: // it may be yet to be written, and has nothing to read
		case left > 0:
			wait, owed = min(wait, left), owed || w.first[id] != ""
		default:
			settled = append(settled, o)
			delete(w.first, id)
		}
	}
	w.seen = seen
	err = w.loadAll(len(settled), func(i int) *loading {
		f := &loading{Object: settled[i], entry: entry{identity: identify(settled[i])}}
		if a.hasName(f.entry.identity) && w.config.OnChange == "reject" {
			f.failure = errChanged
		}
		return f
	})
	if err != nil || owed || w.marked {
		return wait, err
	}
	for id, name := range w.first {
		if _, waits := seen[id]; !waits {
			w.logger.Warn("a file is still being written, or was taken away; it is read once it has settled", "source", w.name, "file", name)
		}
	}
	w.first, w.marked = map[identity]string{}, true
	return wait, w.emit(nil, 0, true)
}
