package engine

import (
	"time"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/settings"
)

// Status is a replica's account of itself. Counts cover what this process has committed.
type Status struct {
	Pipeline string `json:"pipeline"`
	// Phase is "starting", "running", "standby", "recovering", "stopping" or "stopped".
	Phase string `json:"phase"`
	// Ready tells that the replica has joined, and restored the tasks that it was first given.
	Ready   bool           `json:"ready"`
	Writer  string         `json:"writer,omitempty"`
	Members []state.Member `json:"members,omitempty"`
	// Findings say what holds a window open or slows the pipeline, the gravest first.
	Findings []Finding `json:"findings,omitempty"`
	// Paused says why the sources are not being read, if they are not.
	Paused  string   `json:"paused,omitempty"`
	Outages []Outage `json:"outages,omitempty"`
	// BadSettings lists the settings files that keep their last good values.
	BadSettings []settings.Problem `json:"bad_settings,omitempty"`
	Limits      []LimitStatus      `json:"limits,omitempty"`

	Sessions      int64     `json:"sessions"`
	Commits       int64     `json:"commits"`
	CommitSeconds float64   `json:"commit_seconds"`
	LastCommit    time.Time `json:"last_commit,omitzero"`
	// StateLogBytes, ShuffleBytes and CheckpointBytes count what the commits carried.
	StateLogBytes   int64 `json:"state_log_bytes"`
	ShuffleBytes    int64 `json:"shuffle_bytes"`
	CheckpointBytes int64 `json:"checkpoint_bytes"`
	// Rejects counts by reason.
	Rejects map[string]int64 `json:"rejects"`

	Sources []SourceStatus `json:"sources"`
	Queries []QueryStatus  `json:"queries"`
	Sinks   []SinkStatus   `json:"sinks"`
	// Tasks and Shards are those that this replica owns.
	Tasks  []TaskReport  `json:"tasks"`
	Shards []ShardReport `json:"shards"`
	Activity
}

// LimitStatus is the account of a source, topic or sink that has limits. The rates are of all replicas.
type LimitStatus struct {
	Stream         string `json:"stream"`
	RowsPerSecond  int64  `json:"rows_per_second"`
	BytesPerSecond int64  `json:"bytes_per_second"`
	SoftRows       int64  `json:"soft_rows,omitempty"`
	SoftBytes      int64  `json:"soft_bytes,omitempty"`
	HardRows       int64  `json:"hard_rows,omitempty"`
	HardBytes      int64  `json:"hard_bytes,omitempty"`
	// Held tells that the hard limit slows this replica now.
	Held            bool    `json:"held"`
	OverSoftSeconds float64 `json:"over_soft_seconds"`
	HeldSeconds     float64 `json:"held_seconds"`
}

// growing, as a struct's field, rules out == and unkeyed literals, so that the struct can later gain a list or a map.
type growing = [0]func()

// SourceStatus is the account of a source.
type SourceStatus struct {
	Name       string `json:"name"`
	Records    int64  `json:"records"`
	Bytes      int64  `json:"bytes"`
	Tombstones int64  `json:"tombstones"`
	// Files counts those that were read to their end, and BrokenFiles those of them that failed as a whole.
	Files       int64 `json:"files,omitempty"`
	BrokenFiles int64 `json:"broken_files,omitempty"`
	// Watermark is the lowest over all replicas, and HeldBy the partition that has it.
	Watermark *time.Time `json:"watermark"`
	HeldBy    string     `json:"held_by,omitempty"`
	// Ahead counts this replica's partitions that are paused until one with a backlog catches up in event time.
	Ahead int `json:"ahead,omitempty"`

	_ growing
}

// QueryStatus is the account of a stateful query.
type QueryStatus struct {
	Name string `json:"name"`
	// MemoryBytes measures its state in this replica's memory.
	MemoryBytes int64 `json:"memory_bytes"`
	// NextClose is the end of its first open window, and Waiting says in words what holds that open.
	NextClose *time.Time `json:"next_close"`
	Waiting   string     `json:"waiting,omitempty"`

	passed bool // the source that Waiting speaks of

	_ growing
}

// SinkStatus is the account of a sink.
type SinkStatus struct {
	Name string `json:"name"`
	// Rows and Files count what has become visible.
	Rows  int64 `json:"rows"`
	Files int64 `json:"files"`
	// OpenRows are in files that have not been rolled.
	OpenRows    int64 `json:"open_rows"`
	QueuedBytes int64 `json:"queued_bytes"`
	OutboxBytes int64 `json:"outbox_bytes"`

	_ growing
}

// Report is the committed state of a pipeline.
type Report struct {
	Incarnation string        `json:"incarnation"`
	Tasks       []TaskReport  `json:"tasks"`
	Shards      []ShardReport `json:"shards"`
}

// TaskReport is the committed state of a source partition.
type TaskReport struct {
	Source    string `json:"source"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Position  int64  `json:"position"`
	// Lag is nil if the source could not be asked.
	Lag       *int64     `json:"lag"`
	Watermark *time.Time `json:"watermark"`
	Idle      bool       `json:"idle"`
	ProgressReport
}

// ShardReport is the committed state of a shard.
type ShardReport struct {
	Shard int `json:"shard"`
	// Position is its place in the shuffle, and Watermark the lowest that it has been promised.
	Position   int64      `json:"position"`
	Watermark  *time.Time `json:"watermark"`
	StateBytes int64      `json:"state_bytes"`
	LogBytes   int64      `json:"log_bytes"`
	ProgressReport
}

// ProgressReport is what tasks and shards both report.
type ProgressReport struct {
	// Epoch counts the owners, of which Writer is the last.
	Epoch       int64        `json:"epoch"`
	Writer      string       `json:"writer"`
	CommittedAt time.Time    `json:"committed_at,omitzero"`
	Sinks       []SinkReport `json:"sinks"`
	// Work is set only in the Status of the owner.
	Work *Work `json:"work,omitempty"`
}

// SinkReport is a sink's place in a task's partition or a shard's outbox.
type SinkReport struct {
	Sink   string `json:"sink"`
	Cursor int64  `json:"cursor"`
	// Behind counts the offsets or rows between the cursor and the task's position.
	Behind      int64    `json:"behind"`
	Unpublished []string `json:"unpublished,omitempty"`
}
