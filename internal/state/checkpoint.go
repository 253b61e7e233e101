package state

import (
	"fmt"
	"math"
	"time"

	"github.com/weirstream/weir/connectors"
)

// NoWatermark is the watermark before any row.
const NoWatermark int64 = math.MinInt64

// Pipeline is the checkpoint of what all tasks share. The owner of shard 0 writes it.
// Times in checkpoints that are integers count microseconds since the Unix epoch.
type Pipeline struct {
	// Incarnation tells this pipeline's data from that of one before a reset.
	Incarnation string `json:"incarnation"`
	Revision    int64  `json:"revision"`
	Shards      int    `json:"shards"`
	// Rescaled names the last rescale. The shards' state logs have blocks from before it that do not count.
	Rescaled string `json:"rescaled,omitempty"`
	// Retired has the shard numbers past the last whose logs a rescale has left to be cut, with the end of each one's shuffle.
	Retired map[int]int64 `json:"retired,omitempty"`
	// Sources lists the sources whose first partitions have been found. Later ones are read from their start.
	Sources []string `json:"sources,omitempty"`
	// Tasks lists every source task, in order of discovery.
	Tasks []TaskEntry `json:"tasks,omitempty"`
	// Operators has the stateful operators, by id.
	Operators map[string]OperatorEntry `json:"operators,omitempty"`
	// Slots counts the operator slots ever given out.
	Slots uint32 `json:"slots"`
	// Replayed has, for each part of the rejects' store, how far it has been replayed.
	Replayed map[string]int64 `json:"replayed,omitempty"`
	// Created is when this incarnation began. Rejects from before then are another's.
	Created time.Time `json:"created,omitzero"`
	Design  *Design   `json:"design,omitempty"`
}

// TaskEntry records a source task and where it starts, before anything is read.
type TaskEntry struct {
	Source    string               `json:"source"`
	Partition connectors.Partition `json:"partition"`
	Start     connectors.Position  `json:"start"`
	// Shard keeps the task's outbox, and runs the task unless its partition is on the home cluster.
	Shard int `json:"shard"`
	// After has the keys of the tasks that must end before this one reads.
	After []string `json:"after,omitempty"`
	// Ended tells that the task has done all its work for good. It is kept while the source lists its partition.
	Ended bool `json:"ended,omitempty"`
}

// Key names the task's checkpoint.
func (t TaskEntry) Key() string {
	return fmt.Sprintf("%s%s/%d", TaskPrefix(t.Source), t.Partition.Topic, t.Partition.Number)
}

// TaskPrefix starts the keys of a source's tasks.
func TaskPrefix(source string) string { return "source/" + source + "/" }

// OperatorEntry records a stateful operator.
type OperatorEntry struct {
	Query string `json:"query"`
	// Slot marks the operator's blocks and state. It is never used again, so it is also its incarnation.
	Slot uint32 `json:"slot"`
	// Layout describes what its state means. An operator with another layout cannot take it over.
	// It and each part end in a digest of the whole where a secret was left out, and are compared by that.
	Layout string `json:"layout"`
	// Parts has the pieces of its state that may change under that layout, and Reads the operators that feed it.
	Parts []string `json:"parts,omitempty"`
	Reads []string `json:"reads,omitempty"`
	// Drained is the watermark that a drain forced on it, or NoWatermark.
	Drained int64 `json:"drained"`
}

// Progress is what the checkpoints of source tasks and shards have in common.
type Progress struct {
	// Incarnation changes when the task starts over or is moved by hand.
	Incarnation string `json:"incarnation"`
	// Epoch counts the task's owners.
	Epoch int64 `json:"epoch"`
	// Writer is the session that wrote the checkpoint, and Time when.
	Writer string    `json:"writer"`
	Time   time.Time `json:"time"`
	// Sinks has each sink that has not finished with all that the task has produced.
	Sinks map[string]SinkProgress `json:"sinks,omitempty"`
	// Uses has the writer's rates for each stream with a limit, in one of its checkpoints.
	Uses map[string]Use `json:"uses,omitempty"`
}

// Use is how many rows and bytes a second one replica takes of a stream.
type Use struct {
	Rows  int64 `json:"rows,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
	// Held tells that it would take more.
	Held bool `json:"held,omitempty"`
}

// SinkProgress is one sink's place in a source partition or an outbox.
type SinkProgress struct {
	// Cursor is where the rows start that may not be durable in the sink. Nil means there are none.
	Cursor *connectors.Position `json:"cursor,omitempty"`
	// Refused lists the rows past the cursor that have become rejects.
	Refused []RowID `json:"refused,omitempty"`
	// Files are committed, and may not be published yet.
	Files []connectors.StagedFile `json:"files,omitempty"`
}

// RowID names a row by the offset that it came from, and its rank among the rows from there.
type RowID struct {
	Offset int64 `json:"offset"`
	Rank   int   `json:"rank,omitempty"`
}

// Task is the checkpoint of one source partition.
type Task struct {
	Progress
	// Position is after the last record that has been processed.
	Position  connectors.Position `json:"position"`
	Watermark int64               `json:"watermark"`
	// Reached is the watermark that the task's own rows gave it, without what idleness added.
	Reached int64 `json:"reached"`
	// ActiveAt is when it last read a record, or began.
	ActiveAt time.Time `json:"active_at"`
	Idle     bool      `json:"idle,omitempty"`
	// Lagging tells that it has a backlog, so that tasks far ahead in event time should wait for it.
	Lagging bool `json:"lagging,omitempty"`
	// Early lists the offsets past the lowest cursor that were rejected for being ahead of the clock.
	// A later reading of them could not tell.
	Early []int64 `json:"early,omitempty"`
	// Plan identifies the plan that first read the records past the lowest cursor.
	Plan string `json:"plan,omitempty"`
	// Ended tells that its partition is closed and read to its end, and that its rows are written but for those in files.
	Ended bool `json:"ended,omitempty"`
	// Unread counts the records in a queue's inbox that lie past the position.
	Unread int64 `json:"unread,omitempty"`
	// Address is where a queue's receiver takes what other replicas pass on.
	Address string `json:"address,omitempty"`
	// Files have been read, and the source has not finished with them. Rejects counts by file until then.
	Files   []EndedFile      `json:"files,omitempty"`
	Rejects map[string]int64 `json:"rejects,omitempty"`
}

// EndedFile is a source's file whose records lie below the offset End.
type EndedFile struct {
	Name string `json:"name"`
	Note string `json:"note,omitempty"`
	End  int64  `json:"end"`
}

// Shard is the checkpoint of one range of key groups.
type Shard struct {
	Progress
	// Shuffle is the position after the last block that has been merged.
	Shuffle int64 `json:"shuffle"`
	// Watermarks has what each upstream task has promised, by the task's key, and each shard of an operator that
	// feeds another, as operator/SLOT/SHARD. Under floor/SOURCE is what a source had reached when a seek dropped its tasks.
	Watermarks map[string]int64 `json:"watermarks,omitempty"`
	// Held has each source of which a seek dropped tasks whose rows may be in the shuffle, with a position past those.
	Held map[string]int64 `json:"held,omitempty"`
	// Outboxes counts, for each sink, the rows ever put in its outbox.
	Outboxes map[string]int64 `json:"outboxes,omitempty"`
	// Open has, for each operator with open windows, when the first one ends.
	Open map[string]int64 `json:"open,omitempty"`
	// Pressed tells that an outbox is full or an emission unfinished, so that sources should pause.
	Pressed bool    `json:"pressed,omitempty"`
	State   Summary `json:"state"`
}

// Summary describes a shard's keyed state and its log, well enough to verify a copy.
type Summary struct {
	// Sequence counts the blocks ever logged.
	Sequence int64 `json:"sequence"`
	// Entries and Bytes measure the live state, and Digest sums its entries' hashes.
	Entries int    `json:"entries"`
	Bytes   int64  `json:"bytes"`
	Digest  uint64 `json:"digest,string"`
	// A rebuild reads the log from the position LogStart, where the block after LogAfter lies.
	LogStart int64 `json:"log_start"`
	LogAfter int64 `json:"log_after"`
	// LogBytes measures the log from there.
	LogBytes int64 `json:"log_bytes"`
}

// PipelineKey names the Pipeline checkpoint.
const PipelineKey = "pipeline"

// ShardKey names a shard's checkpoint.
func ShardKey(shard int) string { return fmt.Sprintf("shard/%d", shard) }
