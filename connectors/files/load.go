package files

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/storage"
)

var (
	errChanged = errors.New("a file of this name was read before, so this one is not; " +
		"give it a new name, or set on_change: read on the source to read such files whole")
	errRefusedBefore = errors.New("the file was refused as a whole")
)

// shortenEvery is how many files are loaded between two looks at the ledger's length.
const shortenEvery = 128

// loading is one file being read. Its Object is empty if the ledger has it and the directory does not.
type loading struct {
	blob.Object
	entry entry
	// base is the offset of its first record.
	base int64
	// entered tells that the ledger has it, and done that it has its span too.
	entered, done bool
	// failure is why it fails as a whole.
	failure error
	// job is nil if its content is not needed.
	job     *job
	worker  int
	header  map[string]string
	started time.Time
	// weighed is how many of its bytes the estimate has been told of.
	weighed  int64
	lastLine int64
}

// loadAll delivers n files in order. Meanwhile those that are next are inspected and begun.
func (w *walk) loadAll(n int, file func(int) *loading) error {
	var ahead []*loading
	defer func() {
		for _, f := range ahead {
			f.stop()
		}
	}()
	for i := range n {
		for at := i + len(ahead); at < min(n, i+w.config.Parallelism); at++ {
			f := file(at)
			if f.worker, f.started = at%w.config.Parallelism+1, time.Now(); f.Name != "" && f.failure == nil && !f.entry.is(refused|hollow) {
				f.job = w.startJob(f)
			}
			ahead = append(ahead, f)
		}
		f := ahead[0]
		if !f.entered && i%shortenEvery == 0 {
			w.learnFinished()
			w.shorten()
		}
		if err := w.load(f); err != nil {
			return err
		}
		f.stop()
		ahead = ahead[1:]
	}
	return nil
}

func (f *loading) stop() {
	if f.job != nil {
		f.job.cancel()
	}
}

func (w *walk) load(f *loading) error {
	switch {
	case !f.entered:
		return w.admit(f)
	case f.entry.is(hollow), f.entry.is(refused) && f.Name == "":
		return w.emit(nil, 1, false)
	case f.entry.is(refused):
		f.failure = errRefusedBefore
		return w.finish(f, w.refusal(f, w.newBuffer(f)))
	}
	if f.started = w.ledger.started; f.Name == "" {
		return w.missing(f)
	}
	return w.stream(f)
}

// admit loads a new file, unless its inspection or a hook speaks against that.
func (w *walk) admit(f *loading) error {
	if f.base = w.next; f.job != nil {
		<-f.job.inspected
		f.header, f.failure = f.job.header, f.job.verdict
	}
	switch err := f.failure; {
	case w.ctx.Err() != nil:
		return w.ctx.Err()
	case errors.Is(err, errUnsteady), errors.Is(err, fs.ErrNotExist):
		w.logger.Warn("a file changed or was taken away before it could be read; it is read once it has settled", "source", w.name, "file", f.Name)
		w.weighOut(f)
		return nil
	case err != nil && !errors.Is(err, formats.ErrBrokenFile) && !errors.Is(err, errChanged):
		return fmt.Errorf("read %s in %s: %w", f.Name, w.store, err)
	}
	if w.hooks != nil {
		err := w.hooks.Run(w.ctx, connectors.FileStarted, w.event(f.note()))
		if err != nil && !errors.Is(err, connectors.ErrFileRefused) {
			return err
		} else if f.failure == nil {
			f.failure = err
		}
	}
	switch {
	case f.failure == nil:
		return w.stream(f)
	case w.errors != nil:
		return w.finish(f, w.newBuffer(f))
	}
	f.entry.fate = refused
	return w.finish(f, w.refusal(f, w.newBuffer(f)))
}

// refusal adds to a chunk the reject that stands for a whole file, or for the rest of one.
func (*walk) refusal(f *loading, b *buffer) *buffer {
	b.Failed = append(b.Failed, formats.Failure{Row: len(b.records), Err: fmt.Errorf("%s: %w", f.Name, f.failure)})
	b.Rows.AppendNull()
	b.add(nil, f.lastLine+1)
	return b
}

// stream delivers a file's records from the next offset on. It holds each chunk back until it has the
// next, so that the last records and the file's count arrive together and the file may then be removed.
func (w *walk) stream(f *loading) error {
	j, count, skip := f.job, int64(0), w.next-f.base
	var held *buffer
	j.grant(w.config.Parallelism)
	for p := range j.parts {
		if <-p.done; p.err != nil {
			return fmt.Errorf("read %s in %s: %w", f.Name, w.store, p.err)
		}
		j.grant(1)
		w.weighPart(f, p.bytes, p.records)
		b, before := p.buffer, count
		if count += p.records; b != nil && p.records > 0 {
			f.lastLine = b.Lines[len(b.Lines)-1]
		}
		if count <= skip || p.records == 0 {
			w.reader.recycle(b)
			continue
		} else if before < skip {
			b.drop(int(skip-before), w.reader.newBatch())
		}
		if held != nil {
			if err := w.send(f, held); err != nil {
				return err
			}
		}
		held = b
	}
	if f.header = j.header; held == nil {
		held = w.newBuffer(f)
	}
	return w.conclude(f, held, count, j.err)
}

// weighPart moves bytes of a file from those that wait to those that were read.
func (w *walk) weighPart(f *loading, bytes, records int64) {
	if e := &w.estimate; !f.done {
		bytes = min(bytes, f.Size-f.weighed)
		f.weighed, e.waitingBytes, e.bytes, e.records = f.weighed+bytes, e.waitingBytes-bytes, e.bytes+bytes, e.records+records
	}
}

func (w *walk) weighOut(f *loading) {
	w.weighPart(f, f.Size, 0)
	w.estimate.waitingFiles = max(0, w.estimate.waitingFiles-1)
}

// conclude ends a file that gave count records and then err.
func (w *walk) conclude(f *loading, held *buffer, count int64, err error) error {
	switch {
	case w.ctx.Err() != nil:
		return w.ctx.Err()
	case errors.Is(err, formats.ErrBrokenFile):
		if f.failure, count = err, count+1; f.base+count > w.next {
			held = w.refusal(f, held)
		}
	case storage.Failed(err):
		return fmt.Errorf("read %s in %s: %w", f.Name, w.store, err)
	}
	if f.done && count != f.entry.span || f.base+count < w.next {
		return &connectors.LostInputError{Partition: w.partition, Cause: fmt.Sprintf(
			"the file %s no longer gives the records that it gave; undo the change to it or to the source's format", f.Name)}
	}
	return w.finish(f, held)
}

// send delivers a chunk, after a token that has its file.
func (w *walk) send(f *loading, b *buffer) error {
	if err := w.enter(f); err != nil {
		return err
	}
	return w.emit(w.numbered(f, b), int64(len(b.records)), false)
}

func (w *walk) enter(f *loading) error {
	if f.entered {
		return nil
	}
	f.entered, f.entry.fate = true, f.entry.fate|loaded
	w.ledger.entries, w.ledger.open, w.ledger.started = append(w.ledger.entries, f.entry), f.Name, f.started
	return w.announce()
}

func (w *walk) numbered(f *loading, b *buffer) *buffer {
	modified := f.Modified.UnixMicro()
	for i := range b.records {
		b.records[i].Offset, b.records[i].Timestamp = w.next+int64(i), modified
	}
	return b
}

// finish delivers a file's last chunk, with a token that has its span.
func (w *walk) finish(f *loading, b *buffer) error {
	offsets := int64(len(b.records))
	if offsets == 0 {
		if offsets = 1; w.next == f.base {
			f.entry.fate = hollow
		} else {
			offsets = 0
		}
	}
	if f.entry.is(hollow|refused) && !f.entered {
		w.ledger.entries = append(w.ledger.entries, f.entry) // one offset has no middle to resume in
	} else if err := w.enter(f); err != nil {
		return err
	}
	if !f.done {
		f.entry.span = w.next + offsets - f.base
		if f.failure == nil && w.archive != nil {
			f.entry.fate |= toArchive
		} else if f.failure != nil && w.errors != nil {
			f.entry.fate |= toErrors
		}
		w.ledger.entries[len(w.ledger.entries)-1], w.ledger.open = f.entry, ""
		w.read.Token = w.ledger.token()
		w.weighOut(f)
	}
	b.Last, b.Broken, b.Note = true, f.failure != nil, w.write(f.note())
	return w.emit(w.numbered(f, b), offsets, false)
}
