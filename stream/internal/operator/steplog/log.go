package steplog

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
)

// The kinds of entry. Those of changes are in the even segments, and those of snapshots in the odd ones.
const (
	changes byte = iota
	snapshot
	// start has the number of the first segment that counts. It is stored only while earlier ones are.
	start
)

const (
	startKey = "\x00"
	keyBytes = 12
	// A Save stores this many entries of a snapshot, or as much as it does of changes if that is more.
	entriesPerSave = 8
	deletesPerSave = 1 << 14
)

// Rebuild takes a snapshot of the owner's state, makes the state anew from it, and gives add its steps.
type Rebuild func(add func(step []byte))

// segment is the stored entries of one snapshot, or of the changes after it, from first up to next.
type segment struct {
	number      uint64
	first, next uint32
}

func (s *segment) key(index uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(make([]byte, 0, keyBytes), s.number), index)
}

// Log is one shard's entries.
type Log struct {
	entryBytes int
	// segments has those that are stored, in order. The ones below base wait to be deleted.
	segments []segment
	base     uint64
	// marked is what the entry of kind start says, or 0 if there is none.
	marked uint64
	// current is the segment that changes go to, and pending has its entries that are not yet saved.
	current uint64
	pending [][]byte
	// drafting tells that the snapshot before current is not whole. It lacks draft, after drafted entries.
	drafting bool
	draft    [][]byte
	drafted  uint32
	// weights has the cost of the last snapshot and of the changes since, in bytes.
	weights [2]int
	// peak is the most items that the state has had since the last snapshot.
	peak int
	// edited tells that a step since that snapshot has other parts than the query.
	edited bool
}

// New returns an empty log that aims for entries of this size.
func New(entryBytes int) *Log { return &Log{entryBytes: entryBytes} }

// Add adds a copy of a step.
func (l *Log) Add(step []byte) { l.pending = l.pack(l.pending, changes, step) }

// AddEmission adds a step of this kind that says how many items an emission took at a watermark.
func (l *Log) AddEmission(kind byte, watermark int64, taken int) {
	l.Add(binary.AppendUvarint(binary.AppendVarint([]byte{Format, kind}, watermark), uint64(taken)))
}

func (l *Log) pack(entries [][]byte, kind byte, step []byte) [][]byte {
	if n := len(entries); n == 0 || len(entries[n-1])+len(step) > l.entryBytes {
		entries = append(entries, append(make([]byte, 0, len(step)+64), Format, kind))
	}
	last := &entries[len(entries)-1]
	*last = packed.AppendBytes(*last, step)
	return entries
}

// weigh counts an entry as more than its bytes, so that tiny commits do not leave a great many.
func (l *Log) weigh(entries ...[]byte) (weight int) {
	for _, entry := range entries {
		weight += len(entry) + l.entryBytes/256
	}
	return weight
}

// segment returns the one with this number, which it adds if that is above all the others.
func (l *Log) segment(number uint64) *segment {
	for i := len(l.segments) - 1; i >= 0; i-- {
		if l.segments[i].number == number {
			return &l.segments[i]
		}
	}
	l.segments = append(l.segments, segment{number: number})
	return &l.segments[len(l.segments)-1]
}

// Load gives the steps of a stored entry to take, or calls rebuild where a snapshot was begun and is not whole.
func (l *Log) Load(key, value []byte, take func(step []byte) error, rebuild Rebuild) error {
	kind, r, err := Open(value)
	if err != nil {
		return err
	}
	if string(key) == startKey && kind == start {
		l.base = r.Uvarint()
		l.marked, l.current = l.base, l.base+l.base%2
		return r.Close()
	}
	if len(key) != keyBytes || kind != key[7]%2 {
		return packed.ErrCorrupt
	}
	number, index := binary.BigEndian.Uint64(key), binary.BigEndian.Uint32(key[8:])
	if len(l.segments) == 0 && l.marked == 0 {
		l.base, l.current = number, number+number%2
	}
	s := l.segment(number)
	if number < l.base && s.next == 0 {
		s.first, s.next = index, index
	}
	if index != s.next || number > l.current+1 {
		return fmt.Errorf("an entry before %d of segment %d is missing: %w", index, number, packed.ErrCorrupt)
	}
	s.next++
	switch {
	case number < l.base:
		return nil
	case number > l.base && kind == snapshot:
		if index == 0 {
			l.begin(rebuild)
		}
		// After an edit the snapshot has other bytes, and is written again.
		if index == l.drafted && len(l.draft) > 0 && bytes.Equal(l.draft[0], value) {
			l.popDraft()
		}
		return nil
	}
	l.weights[kind] += l.weigh(value)
	for len(r.Rest()) > 0 {
		if err := take(r.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// Note tells the log how many items, such as groups or rows, the state has.
func (l *Log) Note(items int) { l.peak = max(l.peak, items) }

// NoteEdit tells the log that a step which it loaded has other parts, such as calls or columns, than the query.
func (l *Log) NoteEdit() { l.edited = true }

// Store is a Replace if that is worth its cost for a state with this many items, and otherwise a Save. After
// an edit it begins a snapshot at once, so that a part which comes back later does not find some of its old state.
func (l *Log) Store(j operator.Journal, items int, rebuild Rebuild) {
	if l.edited || l.Wasteful(items) {
		l.Replace(j, rebuild)
	} else {
		l.Save(j)
	}
}

// Weight returns about how many bytes the last snapshot and the changes since take.
func (l *Log) Weight() int { return l.weights[changes] + l.weights[snapshot] }

// Wasteful reports whether a snapshot of a state with this many items is worth its cost, which is then
// in proportion to what has arrived or expired since the last one.
func (l *Log) Wasteful(items int) bool {
	if items == 0 {
		return l.Weight() > 0 || len(l.pending) > 0
	}
	if l.Weight() < l.entryBytes {
		return false
	}
	return l.weights[changes] > 2*l.weights[snapshot] || items*4 < l.peak && (l.peak-items)*4096 > l.weights[snapshot]
}

// Replace is a Save that begins a snapshot, in place of any that is not yet whole.
func (l *Log) Replace(j operator.Journal, rebuild Rebuild) {
	before, budget := l.current, l.budget()
	if l.begin(rebuild); l.weights[snapshot] > budget {
		l.saveChanges(j, before)
	}
	l.pending = nil
	l.saveDraft(j, budget)
	l.sweep(j)
}

// Save stores the steps that were added since the last time, and goes on with a snapshot.
func (l *Log) Save(j operator.Journal) {
	budget := l.budget()
	l.weights[changes] += l.weigh(l.pending...)
	l.saveChanges(j, l.current)
	if l.drafting {
		l.saveDraft(j, budget)
	}
	l.sweep(j)
}

func (l *Log) budget() int { return max(entriesPerSave*l.entryBytes, l.weigh(l.pending...)) }

func (l *Log) begin(rebuild Rebuild) {
	l.drafting, l.draft, l.drafted, l.peak, l.edited = true, nil, 0, 0, false
	rebuild(func(step []byte) { l.draft = l.pack(l.draft, snapshot, step) })
	l.current, l.weights = l.current+2, [2]int{snapshot: l.weigh(l.draft...)}
}

func (l *Log) popDraft() { l.draft[0], l.draft, l.drafted = nil, l.draft[1:], l.drafted+1 }

func (l *Log) saveChanges(j operator.Journal, number uint64) {
	for _, entry := range l.pending {
		s := l.segment(number)
		j.Put(s.key(s.next), entry)
		s.next++
	}
	l.pending = nil
}

// saveDraft stores an entry at least, which is how a restore learns of the snapshot.
func (l *Log) saveDraft(j operator.Journal, budget int) {
	s := l.segment(l.current - 1)
	for ; len(l.draft) > 0 && budget > 0; l.popDraft() {
		j.Put(s.key(l.drafted), l.draft[0])
		s.next, budget = max(s.next, l.drafted+1), budget-l.weigh(l.draft[0])
	}
	if len(l.draft) > 0 {
		return
	}
	for ; s.next > l.drafted; s.next-- { // These are from before an edit.
		j.Delete(s.key(s.next - 1))
	}
	l.base, l.drafting, l.draft = s.number, false, nil
}

// sweep deletes entries that a snapshot has replaced.
func (l *Log) sweep(j operator.Journal) {
	for room := deletesPerSave; len(l.segments) > 0 && l.segments[0].number < l.base; room-- {
		switch s := &l.segments[0]; {
		case s.first == s.next:
			l.segments = l.segments[1:]
		case room > 0:
			j.Delete(s.key(s.first))
			s.first++
		default:
			if l.marked != l.base {
				j.Put([]byte(startKey), binary.AppendUvarint([]byte{Format, start}, l.base))
			}
			l.marked = l.base
			return
		}
	}
	if l.marked != 0 {
		j.Delete([]byte(startKey))
		l.marked = 0
	}
}

// Memory returns the bytes of the entries that are not yet saved.
func (l *Log) Memory() (size int) {
	for _, entries := range [][][]byte{l.pending, l.draft} {
		for _, entry := range entries {
			size += cap(entry)
		}
	}
	return size
}
