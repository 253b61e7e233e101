// Package operator holds the steps that a plan is made of: stateless transforms, and stateful
// operators in two halves, one beside the source task and one in the shard that owns a key.
//
// Nothing here touches a clock, disk or socket, and the same calls always give the same bytes.
// A description of an operator is immutable; each running half belongs to one goroutine at a time.
package operator

import (
	"errors"
	"time"

	"github.com/weirstream/weir/formats/column"
)

// KeyGroups is the number of groups that keys hash into. Shard s of n holds the groups g with
// g*n/KeyGroups == s. It is a stored format.
const KeyGroups = 4096

// ErrOvertaken tells that a block had rows for a window that was already closed, which means that a
// watermark overtook them.
var ErrOvertaken = errors.New("rows arrived for a window that was already closed")

// Rows is a batch whose rows remember where they came from.
type Rows struct {
	*column.Batch
	// Origins has, for each row, the index of the record or emitted row that it came from. It never falls.
	Origins []int32
}

// Failure names an origin that an operator set aside.
type Failure struct {
	Origin int32
	// Late tells that the row came too late, which Err may explain; otherwise it failed to evaluate.
	Late bool
	Err  error
}

// Records describes the records that some rows came from. Its slices are indexed by origin.
type Records struct {
	// Input is the operator's input that the rows arrive at: 0, or 1 for the right side of a join.
	Input int
	// Partition and Offsets break ties between equal times. Rows that another operator emitted have
	// a hash of their content for an offset, so that equal rows have equal ones.
	Partition int32
	Offsets   []int64
	// Times has the event times, and Watermarks the partition's watermark as each record arrived.
	// Both are nil for a source with no watermark.
	Times, Watermarks []int64
	// Now is the time of the micro-batch.
	Now time.Time
}

// Mode says when a stateful query emits.
type Mode uint8

// The output modes.
const (
	Append Mode = iota
	Update
	Complete
)

func (m Mode) String() string { return [...]string{"append", "update", "complete"}[m] }

// Stateful describes an operator that keeps state by key.
type Stateful interface {
	// Layout is readable text that changes exactly when stored blocks would change their meaning.
	Layout() string
	// Parts names, in sorted order, the pieces of its state that may come and go under one layout, such as
	// aggregate calls or the columns of stored rows. Where a stored block lacks one, it has no rows or is NULL.
	Parts() []string
	// Schema is that of the rows that it emits.
	Schema() column.Schema
	NewSender(shards int) Sender
	NewKeyed() Keyed
}

// Sender is the half of an operator that runs beside a source task. It gathers one micro-batch.
type Sender interface {
	// Add takes in rows, keeps no reference to them, and appends those that it set aside to failed.
	// Such a row has no effect at all.
	Add(rows Rows, records *Records, failed []Failure) []Failure
	// Size returns about how many bytes Flush would give.
	Size() int
	// Flush hands over what was gathered, as blocks that are the caller's to keep, and starts afresh.
	Flush(send func(shard int, block []byte))
}

// Keyed is the half of an operator that holds one shard's state. Each micro-batch calls
// Merge any number of times, then Emit, then Save. An error means that a block is corrupt.
type Keyed interface {
	// Load restores one entry that Save put. Entries come in key order, before any other call.
	Load(key, value []byte) error
	// Merge takes in a block from a Sender, and may keep it.
	Merge(block []byte) error
	// Emit gives out what is due at the watermark, which never falls, in batches that are valid during
	// the call. Failures list that batch's rows whose aggregates have no value, such as a sum that
	// overflowed. Once out returns false it stops, and reports whether more is due: that comes with a
	// later Emit, also after a restore, and no row comes twice.
	Emit(watermark int64, out func(rows *column.Batch, failed []Failure) bool) (more bool)
	// Due reports whether Emit at this watermark has anything to give out or let go of.
	Due(watermark int64) bool
	// Save writes what has changed since the last Save.
	Save(Journal)
	// Open returns the ends of the first and last windows that the watermark has yet to close.
	Open() (first, last int64, ok bool)
	// Dump gives out every open group as it stands, and changes nothing.
	Dump(out func(rows *column.Batch, failed []Failure))
	// Memory returns about how many bytes the state takes in memory.
	Memory() int64
	// Split gives out all of the state, while nothing is due, as blocks for that many shards. New
	// Keyed halves that merge the blocks of every old shard go on as the old ones would have.
	Split(shards int, send func(shard int, block []byte))
}

// MaxPiece is the most stored bytes that a Spiller works on at a time, unless one group is larger.
const MaxPiece = 4 << 20

// Spiller is a Keyed that can leave its state in its stored entries, and read them when it needs them.
// Unless it is attached, it keeps everything in memory like any other.
type Spiller interface {
	// Attach comes before any other call.
	Attach(Shelf)
	// Index takes the place of Load, and is told only the size of the value.
	Index(key []byte, size int) error
	// Limit sets about how much memory it may keep between calls, and how many stored bytes it is to
	// work on at a time. Emit may then report more without out having returned false.
	Limit(memory, piece int64)
	// Err returns the first failure to read an entry back. Nothing that it gave out or saved in that call counts.
	Err() error
}

// Shelf reads the entries that a Journal was given, from the moment that it was.
type Shelf interface {
	// Get returns a value that the caller must not change.
	Get(key []byte) ([]byte, error)
}

// Journal records changes to a shard's stored entries. An entry should be a block of many
// groups, around 256 KiB. The journal keeps the slices that it is given.
type Journal interface {
	Put(key, value []byte)
	Delete(key []byte)
}
