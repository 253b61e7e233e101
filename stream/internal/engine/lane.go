package engine

import (
	"slices"
	"sort"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
)

// lane carries one task's or shard's rows to one sink. Each row has an offset in a log that can be
// read again: the source partition, or the shard's outbox. The cursor is the first that is not durable.
type lane struct {
	sink  *sink
	owner *outlet
	// resume is where the lane stood when it was adopted. Rows below it are durable.
	resume *connectors.Position
	queue  []*parcel
	// busy tells that a job holds the front of the queue.
	busy bool

	// For a sink that stages files.
	unrolled *connectors.Position // the first row in the open files
	files    []pendingFile
	rolls    int64

	// For a sink with its own cursor.
	claimed bool
	stored  int64
	refused []state.RowID
	// refusedIn is the commit that makes rejects of them. Were their neighbours written before
	// that, a crash would leave the cursor past rows that are nowhere.
	refusedIn int64
	// Below the offset waryUntil the sink has refused more rows than a checkpoint should list.
	waryUntil int64

	// For a shard.
	outbox outbox
}

// parcel is rows for one sink, which no longer change. The rows of one offset are in one parcel.
type parcel struct {
	rows    *column.Batch
	offsets []int64
	token   string
	from    int // the rows before it are done with
	size    int
	// commit is the one that makes the rows certain.
	commit int64
	// originals has each row's record, if it has one and the sink may yet refuse the row.
	originals []formats.Record
	topic     string
	// counted tells that its rows are in the sink's share of failures already.
	counted bool
	// admitted tells that the sink's limit has let it through.
	admitted bool
}

func (p *parcel) at(row int) *connectors.Position {
	return &connectors.Position{Offset: p.offsets[row], Token: p.token}
}

// rowAt returns the first row whose offset is not below the given one.
func (p *parcel) rowAt(offset int64) int {
	return sort.Search(len(p.offsets), func(i int) bool { return p.offsets[i] >= offset })
}

func (p *parcel) id(row int) state.RowID {
	return state.RowID{Offset: p.offsets[row], Rank: row - p.rowAt(p.offsets[row])}
}

// pendingFile is a finished file, which may be published once its commit is.
type pendingFile struct {
	connectors.StagedFile
	commit int64
}

func (l *lane) push(p *parcel) {
	p.size = p.rows.Size() + 8*len(p.offsets)
	for _, r := range p.originals {
		p.size += len(r.Key) + len(r.Value)
	}
	l.queue = append(l.queue, p)
	l.sink.queued.Add(int64(p.size))
}

func (l *lane) pop(n int) {
	for _, p := range l.queue[:n] {
		l.sink.queued.Add(-int64(p.size))
	}
	l.queue = slices.Delete(l.queue, 0, n)
}

// cursor returns the first row that may not be durable in the sink, or nil if all are.
func (l *lane) cursor() *connectors.Position {
	t := l.owner.task
	switch {
	case l.unrolled != nil:
		return l.unrolled
	case len(l.queue) > 0:
		return l.queue[0].at(l.queue[0].from)
	case t == nil || max(t.next.Offset, l.resume.Offset) >= t.position.Offset:
		return nil
	case t.next.Offset > l.resume.Offset:
		next := t.next
		return &next
	}
	return l.resume
}

func (l *lane) progress() state.SinkProgress {
	p := state.SinkProgress{Cursor: l.cursor()}
	l.refused = slices.DeleteFunc(l.refused, func(id state.RowID) bool { return p.Cursor == nil || id.Offset < p.Cursor.Offset })
	if len(l.refused) > 0 {
		p.Refused = slices.Clone(l.refused)
	}
	for _, f := range l.files {
		p.Files = append(p.Files, f.StagedFile)
	}
	return p
}

// flushed reports whether all that the lane was given is visible in the sink.
func (l *lane) flushed() bool { return len(l.queue) == 0 && l.unrolled == nil && len(l.files) == 0 }

// entangled reports whether the sink's open files hold rows of this lane. Those files cannot be
// committed without it.
func (l *lane) entangled() bool { return l.sink.staged != nil && (l.unrolled != nil || l.busy) }
