// Package state is what a pipeline remembers: the checkpoints of its tasks, the log that
// commits them, and the local Badger copy of each shard's keyed state.
//
// The log is the truth. The local copy holds committed state only, and is safe to lose.
package state

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weirstream/weir/formats"
)

// Unit is what the group hands to one replica at a time: a partition on the home cluster, or,
// with no topic, a shard. Its group offset fences everything that runs with it.
type Unit struct {
	Topic     string
	Partition int32
}

// ShardUnit returns the unit of a shard.
func ShardUnit(shard int) Unit { return Unit{Partition: int32(shard)} }

// IsShard reports whether the unit is a shard.
func (u Unit) IsShard() bool { return u.Topic == "" }

func (u Unit) String() string {
	if u.IsShard() {
		return fmt.Sprintf("shard %d", u.Partition)
	}
	return fmt.Sprintf("%s/%d", u.Topic, u.Partition)
}

// Entry is the latest checkpoint under one key. A nil Value deletes the key.
type Entry struct {
	Key   string
	Value []byte
}

// Block is bytes of any length for one shard.
type Block struct {
	Shard int
	Data  []byte
}

// Offset is the group offset of a unit.
type Offset struct {
	Unit   Unit
	Offset int64
}

// Commit is everything that one micro-batch makes durable, all of it or none.
type Commit struct {
	// Checkpoints is never empty.
	Checkpoints []Entry
	// Mutations go to the state log, at most one block for each shard.
	Mutations []Block
	// Shuffle goes to shards that other replicas may own, in order.
	Shuffle []Block
	// Messages go to topics on the home cluster, in order.
	Messages []formats.Message
	// Offsets has every unit that the commit touches, moved or not.
	Offsets []Offset
}

// Span is where a block lies in its shard's log: reading at From gives it, and at Next what follows it.
type Span struct{ From, Next int64 }

// Receipt gives the place of each block of a commit, in the commit's order.
type Receipt struct {
	Mutations, Shuffle []Span
}

// Arrival is what a shard has received through the shuffle.
type Arrival struct {
	Shard  int
	Blocks [][]byte
	// Next is where to resume: after these blocks, and before any other.
	Next int64
}

// Member is a live session of the group.
type Member struct {
	Writer string `json:"writer"`
	// Name is what people call the replica, and Plan is its session's. Either may be empty.
	Name string `json:"name,omitempty"`
	Plan string `json:"plan_id,omitempty"`
	// Address is where its HTTP routes are served, if anywhere.
	Address string `json:"address,omitempty"`
	Standby bool   `json:"standby,omitempty"`

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// SameMembers reports whether two lists say the same of the same members, in the same order.
func SameMembers(a, b []Member) bool {
	return slices.EqualFunc(a, b, func(a, b Member) bool { return reflect.DeepEqual(a, b) })
}

// Assignment is a session's share of the work.
type Assignment struct {
	// Generation is 0 until the session has joined, and changes with each rebalance.
	Generation int64
	// Units are the session's own.
	Units []Unit
	// Revoked are its own still, and wanted elsewhere: it commits, and then releases them.
	Revoked []Unit
	Members []Member
}

// Adoption is what a new owner must know of its units besides their checkpoints.
type Adoption struct {
	// Foreign lists the group offsets that were last set by something other than weir.
	Foreign []Offset
	// ShuffleEnds has, for each adopted shard, a position past every block that an earlier owner
	// of any of the session's units can have sent to it. It has the same for the shards that the
	// session holds already. A log with no shuffle leaves it empty.
	ShuffleEnds map[int]int64
}

// Session is what a log is opened with.
type Session struct {
	// Writer is the session's id: short, alphanumeric and never used again.
	Writer string
	// Plan identifies the queries and sinks. Only members with the same one share work.
	Plan string
	// Name and Address are the replica's, for a log with no group to tell them to.
	Name, Address string
	// Shards is the number of shards, should the pipeline be new.
	Shards int
	// Wake must be called whenever Assignment, Changes or Receive has something new to return.
	Wake func()
}

// ErrFenced ends a session that may have lost its units.
var ErrFenced = errors.New("this replica has lost its tasks to another")

// ErrCorrupt marks stored data that is damaged, missing or of a newer format. A retry will not help.
var ErrCorrupt = errors.New("stored state cannot be read")

// Reader reads a log's committed content. It is safe for concurrent use.
type Reader interface {
	// Sync returns once Changes covers every commit that had written its checkpoints before the call.
	Sync(ctx context.Context) error
	// Changes returns, without waiting, the checkpoints that changed since the last call. A key never
	// goes back to an older value, and the session's own commit is covered once Commit has returned.
	Changes() []Entry
	// Replay calls fn with each committed block of the shard's state log, in order, from a position
	// to the end. Position 0 is the start. If the log was cut past the position, it starts at the cut.
	Replay(ctx context.Context, shard int, from int64, fn func(data []byte, at Span) error) error
	// Close ends the session and keeps its place in the group, for the next session of this replica.
	Close() error
}

// Log is one session of a replica: a member of the group, and a writer of commits. Opening it
// fences the replica's previous session. After an error from Assignment or Commit nothing is
// known any more: close it, open another and learn the outcome from the checkpoints.
type Log interface {
	Reader
	// Offer lists every unit of the pipeline. The first call joins the group.
	Offer(units []Unit)
	// Assignment returns the session's share, without waiting.
	Assignment() (Assignment, error)
	// Adopt waits until no earlier owner of the units can commit for them any more, and then syncs.
	Adopt(ctx context.Context, units []Unit) (Adoption, error)
	// Release gives up units, whose last commit has returned.
	Release(units []Unit)
	// Commit makes c durable, unless the session has lost any unit of c.Offsets. One runs at a time.
	Commit(ctx context.Context, c *Commit) (Receipt, error)
	// Follow starts receiving a shard's shuffle from a position, until the shard is released.
	Follow(shard int, from int64)
	// Receive returns, without waiting, the committed blocks that have arrived since the last call.
	Receive() ([]Arrival, error)
	// Cut lets go of a shard's state log and shuffle below two committed positions.
	Cut(ctx context.Context, shard int, state, shuffle int64) error
	// Writers returns the sessions that may still commit. Of those that existed before the call,
	// every other is fenced for good, and Changes covers all that it committed.
	Writers(ctx context.Context) ([]string, error)
	// Leave tells the group that the replica is going, so that its units move at once.
	Leave(ctx context.Context) error
}
