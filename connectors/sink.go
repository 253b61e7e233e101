package connectors

import (
	"context"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
)

// SinkType is a kind of sink as the pipeline file names it.
type SinkType struct {
	Name string
	// Messages tells that the sink uses the columns _key, _headers, _timestamp and _op,
	// which it is given even when its rows come straight from a source.
	Messages bool
	// DefaultFormat is used when `format` is left out. If it is empty, the sink takes no format.
	DefaultFormat string
	// New checks the settings against the schema. It connects to nothing.
	New func(SinkSpec) (Sink, error)
}

// SinkSpec is what a sink is made from.
type SinkSpec struct {
	Env
	Name string
	// Options holds the sink's keys, less those that every sink has.
	Options Options
	Schema  column.Schema
	Format  formats.Format
	// KeyFormat is nil unless the sink has `key_format`.
	KeyFormat formats.Format
	// Clocks lists the columns that follow event time.
	Clocks []Clock
}

// Sink takes rows. It is also one of CommitSink, StagedSink, CursorSink and AppendSink,
// which says how its rows become durable.
type Sink interface {
	Connector
	Describe() Description
}

// Description is what `weir check` says of a sink.
type Description struct {
	// Target names the topic, directory or table, without secrets.
	Target string
	// Guarantee is a short phrase that starts with "exactly once" or "at least once".
	Guarantee string
	// AppendOnly tells that a later row cannot replace an earlier one.
	AppendOnly bool
	// Buffer is how long rows should gather before a CursorSink or AppendSink is given them.
	Buffer time.Duration

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// CommitSink is a topic on the home cluster: its messages travel in the commit itself.
type CommitSink interface {
	Sink
	// NewEncoder makes sure that the topic exists, and learns its limits.
	NewEncoder(ctx context.Context) (MessageEncoder, error)
}

// MessageEncoder belongs to one goroutine.
type MessageEncoder interface {
	// Encode appends a message for each row, in memory that it never touches again. It leaves
	// out and reports every row that the topic would refuse. An error is an outage.
	Encode(ctx context.Context, dst []formats.Message, rows *column.Batch) ([]formats.Message, []formats.Failure, error)
}

// StagedSink writes files out of sight, and publishes them once a commit has named them.
type StagedSink interface {
	Sink
	// RollAfter is how long a file may stay open after its first row.
	RollAfter() time.Duration
	// CheckRows lists the rows that no file can hold. They are not written.
	CheckRows(rows *column.Batch) []formats.Failure
	// NewStager returns a stager whose files are marked as the writer's, and whose names hold
	// the incarnation. Both are short and alphanumeric, and no two stagers share a writer.
	NewStager(incarnation, writer string) Stager
	// Publish makes a finished file visible, whole. It may be repeated, by any replica,
	// and is called for several files at once.
	Publish(ctx context.Context, file StagedFile) error
	// Staged lists every file, finished or not, that this sink of this pipeline has staged
	// and neither published nor discarded. It sets only Writer and Name.
	Staged(ctx context.Context) ([]StagedFile, error)
	// Discard removes what is staged of a file. It never harms one that was published.
	Discard(ctx context.Context, file StagedFile) error
}

// RollPublisher is a StagedSink whose files become visible by a commit of its own, as a table's do.
// The engine calls PublishRoll in place of Publish, and calls CheckRows only after Check has succeeded.
type RollPublisher interface {
	// PublishRoll makes the files visible together, unless the target has a Number for the Series
	// that is as high. It may be repeated, also by a replica that was fenced long ago.
	PublishRoll(ctx context.Context, roll Roll) error
}

// Roll is files that were finished together.
type Roll struct {
	// Series names a task and its incarnation, in at most 450 bytes. Its rolls are published in rising order of Number.
	Series string
	Number int64
	Files  []StagedFile
}

// Stager holds a sink's open files. It serves one call at a time. It sits out outages by
// itself, until ctx ends; after an error its files are lost, and their rows are read again.
type Stager interface {
	// Write adds the rows [from, to), or stops sooner where a file reaches its size or row limit
	// or the open files outgrow their memory. It returns the first row that it left, having taken
	// at least one, and whether the files should now be rolled.
	Write(ctx context.Context, rows *column.Batch, from, to int) (next int, full bool, err error)
	// Roll finishes every open file durably, still out of sight.
	Roll(ctx context.Context) ([]StagedFile, error)
	// Close frees memory and handles. What is staged stays, for Discard.
	Close()
}

// StagedFile is a file that is not visible yet. It is kept in checkpoints.
type StagedFile struct {
	Writer string `json:"writer"`
	// Name is the path that it will have below the sink's URL.
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	// Token is whatever else Publish needs.
	Token string `json:"token,omitempty"`
	// Series and Roll are set by the engine, for a RollPublisher.
	Series string `json:"series,omitempty"`
	Roll   int64  `json:"roll,omitempty"`
}

// CursorSink stores, in the same transaction as its rows, how far it has come in each task.
// It serves one call of Claim or Write at a time.
type CursorSink interface {
	Sink
	// Claim fences every earlier owner of the task, settles any write of unknown outcome, and
	// returns the stored cursor, or NoCursor. If a higher epoch has claimed it, it returns ErrFenced.
	// After any error from Write, the engine claims again, with the same epoch.
	Claim(ctx context.Context, task Claim) (cursor int64, err error)
	// Write stores the rows and moves the cursors. Each delivery is all or nothing, and fails with
	// ErrFenced unless its claim and its From are still those stored. If the target refuses some
	// rows for their content, Write stores nothing and lists them; the engine sets them aside and
	// offers the others again.
	Write(ctx context.Context, deliveries []Delivery) ([]Refusal, error)
}

// NoCursor is the cursor of a task that has written nothing.
const NoCursor int64 = -1

// Claim is one ownership of a task.
type Claim struct {
	// Task is stable across restarts and replicas, and at most 400 bytes long.
	Task string
	// Incarnation changes when the task starts over. A cursor stored under another is void.
	Incarnation string
	// Epoch rises with each new owner within an incarnation.
	Epoch int64
}

// Delivery is one task's next rows, in order.
type Delivery struct {
	Claim    Claim
	From, To int64
	Rows     []*column.Batch
}

// Refusal names a row of a Write, by its indexes, and says why it cannot be stored.
type Refusal struct {
	Delivery, Batch, Row int
	Err                  error
}

// AppendSink has no transactions: after a crash it may be sent the same rows again.
// It serves one call of Send at a time.
type AppendSink interface {
	Sink
	// Send returns once the rows are durable, but for those that it refuses for their content.
	Send(ctx context.Context, rows *column.Batch, ids RowIDs) ([]formats.Failure, error)
}

// RowIDs gives each row of a batch an id that is the same whenever the row is sent.
type RowIDs func(row int) string
