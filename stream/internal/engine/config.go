// Package engine runs a plan as one replica: it reads micro-batches, commits each with
// everything that follows from it, and moves every sink's cursor over the result.
//
// A replica lives in sessions. A session owns some tasks and holds their uncommitted work in
// memory; when anything leaves a commit in doubt, the whole session is thrown away and the next
// one starts from the log. One goroutine runs a session, a step at a time. Whatever waits for a
// disk or a network is a job, which hands its result back to that goroutine. Time and jobs come
// from a Runtime, so a simulation can drive several replicas from one seed.
package engine

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/stream/internal/settings"
)

// Config is a pipeline, ready to run. The caller closes the connectors and the disk.
type Config struct {
	Name string
	// File is the pipeline file as the user named it, for the commands that errors suggest.
	File string
	Plan *plan.Plan
	// PlanID changes when the sources' schemas, the queries or the set of sinks do.
	PlanID string
	// Sources and Sinks are in the order of the plan's.
	Sources []Source
	Sinks   []Sink
	// StrictQueries names the queries with `on_error: fail`.
	StrictQueries map[string]bool
	RejectLimit   RejectLimit
	// JSON writes the rows that are rejected and have no record behind them, and reads them back.
	JSON RowFormat

	// OpenLog starts a session.
	OpenLog func(context.Context, state.Session) (state.Log, error)
	Disk    state.Disk
	// Shards is the number that a new pipeline gets.
	Shards int
	// StateMemory is how much state may stay in memory. 0 is no limit.
	StateMemory int64
	// Interval is the longest time between commits while rows arrive.
	Interval time.Duration
	// Settings are the live settings, or nil.
	Settings *settings.Directory
	// Standby keeps a local copy of the shards that other replicas own.
	Standby bool
	Until   Until

	Logger *slog.Logger
	// Tracer gets a trace of each micro-batch. It may be nil.
	Tracer trace.Tracer
	// Outages is where the engine and the connectors note what they are retrying. It may be nil.
	Outages *Outages
	// Runtime is the real one if nil, Workers one per core if 0, and Limits DefaultLimits if zero.
	Runtime Runtime
	Workers int
	Limits  Limits
}

// RowFormat is a format that can both write and read messages.
type RowFormat interface {
	formats.MessageReader
	formats.MessageWriter
}

// Source is a source with what decodes it.
type Source struct {
	Connector connectors.Source
	// Queue is set if Connector is a QueueSource, and the others if it meets their contracts.
	Queue       connectors.Queue
	Succession  connectors.Succession
	Uncounted   connectors.Uncounted
	FileCounter FileCounter
	Finisher    connectors.Finisher
	// Format is nil for a source that decodes its own files, and KeyFormat unless _key is a STRUCT.
	Format, KeyFormat formats.MessageReader
	KeepTombstones    bool
	// Strict is `on_error: fail`.
	Strict bool
}

// FileCounter is a source that hands its files to hooks, so that the engine sees none of them.
type FileCounter interface {
	CountFiles() (all, failed int64)
}

// Sink is a sink with its policy.
type Sink struct {
	Connector connectors.Sink
	// Completer is set if Connector meets that contract.
	Completer connectors.Completer
	// Strict is `on_error: fail`.
	Strict bool
}

// RejectLimit stops the pipeline when more than the share Max of a source's or a sink's last
// Over records have failed. If Over is 0 it never does.
type RejectLimit struct {
	Max  float64
	Over int
}

// Until says when a run ends by itself. The zero value never does.
type Until struct {
	// Once reads what the sources hold now, as the only replica.
	Once bool
	// Drain is Once, and then closes every open window.
	Drain      bool
	MaxRows    int64
	MaxRuntime time.Duration
	// Replay takes these rejects in place of the sources' records, as the only replica.
	Replay RejectReader
}

func (u Until) alone() bool   { return u.Once || u.Drain || u.Replay != nil }
func (u Until) bounded() bool { return u.alone() || u.MaxRows > 0 || u.MaxRuntime > 0 }

// RejectReader returns the next few rejects after the marks, and the marks after those. Marks are
// the reader's own, and are committed with the rejects' effects. It returns no rejects at the end,
// and leaves out those that were set aside after its first call.
type RejectReader func(ctx context.Context, marks map[string]int64) ([]Reject, map[string]int64, error)

// Reject is a row of _rejects, read back. Text that was NULL is empty.
type Reject struct {
	Source, Query, Sink string
	Topic               string
	Partition           int32
	Record              formats.Record
}

// Limits bounds what a replica holds. Tests shrink them to reach the bounds with little data.
type Limits struct {
	// BatchRows is the most records that are decoded at once.
	BatchRows int
	// CommitBytes is the budget of one commit. Reading and emitting stop once it is spent.
	CommitBytes int
	// QueueBytes is how much may wait in memory for one sink before the sources pause.
	QueueBytes int
	// OutboxBytes is how much of an outbox may lie in open files before they are rolled.
	OutboxBytes int
	// Files is how many of a sink's files may wait to be published, and of a source's to be finished.
	Files int
	// Publications is how many files are published at once.
	Publications int
	// EarlyOffsets is how many offsets a checkpoint may list as early before files are rolled. At four times
	// as many, the task waits for its sinks.
	EarlyOffsets int
	// RefusedRows is how many of a lane's rows a sink may refuse before it is given no more than that many at a time.
	RefusedRows int
	// LogSlack is how far a state log may outgrow twice its live state.
	LogSlack int64
	// SweepBytes is how much of a shard's live state one commit logs again.
	SweepBytes int
	// Skew is how far a task may run ahead of one with a backlog, in event time, once the state is larger than SkewBytes.
	Skew      time.Duration
	SkewBytes int64
}

// DefaultLimits returns the limits that a replica runs with.
func DefaultLimits() Limits {
	return Limits{
		BatchRows: 2048, CommitBytes: 16 << 20, QueueBytes: 32 << 20, OutboxBytes: 256 << 20,
		Files: 512, Publications: 16, EarlyOffsets: 4096, RefusedRows: 4096,
		LogSlack: 1 << 20, SweepBytes: 2 << 20, Skew: time.Minute, SkewBytes: 4 << 20,
	}
}
