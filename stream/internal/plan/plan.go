// Package plan turns a pipeline's sources, queries and sinks into a graph of operators.
// It resolves names and types, and refuses what cannot run, with a position in the SQL.
//
// A plan is immutable, and shared by every goroutine of a replica.
package plan

import (
	"strings"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/native"
	"github.com/weirstream/weir/internal/redact"
	"github.com/weirstream/weir/stream/internal/function"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/window"
)

// RejectsName is the name under which sinks and queries read the rejects.
const RejectsName = "_rejects"

// Spec is what a plan is built from. Each list is in the order of the pipeline file.
type Spec struct {
	Location *time.Location
	Sources  []SourceSpec
	Tables   []TableSpec
	Queries  []QuerySpec
	Sinks    []SinkSpec
	// Functions has the program's own, by name.
	Functions map[string]*native.Definition
	// Secrets are those of the pipeline file. It may be nil.
	Secrets *redact.Secrets
}

// SourceSpec describes a source.
type SourceSpec struct {
	Name   string
	Schema column.Schema
	// KeySchema has the columns of a key with a format of its own. They make _key a STRUCT.
	KeySchema column.Schema
	// Own has the columns that the source's type adds.
	Own column.Schema
	// EventTime is the watermark's `column`: a name, or an expression with AS. It is empty without a watermark.
	EventTime string
	Policy    window.Policy
	// Tombstones tells that tombstones are kept, so that message sinks must pass them on.
	Tombstones bool
}

// TableSpec describes a look-up.
type TableSpec struct {
	Name   string
	Schema column.Schema
	Rows   operator.Table
	// RejectMisses makes a reject of a row whose key the table lacks, in any kind of join but an anti join.
	RejectMisses bool
}

// QuerySpec describes a query.
type QuerySpec struct {
	Name string
	SQL  string
	Mode operator.Mode
	// DedupeKey names columns of the result. Of the rows that agree in them, one is kept for each DedupeWithin of event time.
	DedupeKey    []string
	DedupeWithin time.Duration
	// TTL is how long, in event time, a group with no window outlives its last row. With 0 it stays for good.
	TTL time.Duration
	// Process comes after the dedupe. It may be nil.
	Process *ProcessSpec
}

// SinkSpec describes a sink.
type SinkSpec struct {
	Name string
	From string
	// Messages asks that a source's _key, _headers and _timestamp come along, and _op for its tombstones.
	Messages bool
}

// Plan is a pipeline's graph. Rows enter at each Source's Flow, each Operator's Flow and Rejects.
type Plan struct {
	Location *time.Location
	Sources  []*Source
	// Operators are the stateful ones, each after those that it reads.
	Operators []*Operator
	// Rejects takes rows of RejectsSchema. Nothing stateful lies below it.
	Rejects *Flow
	Queries []*Query
	Sinks   []*Sink

	spec Spec
}

// The columns that every source has, by their index after the payload's columns.
const (
	MetaKey = iota
	MetaValue
	MetaHeaders
	MetaTopic
	MetaPartition
	MetaOffset
	MetaTimestamp
	MetaCount
)

// Source is where records become rows.
type Source struct {
	Name string
	// Schema has Payload columns, then the MetaCount of every source, the Own of its type, and the one that EventTime adds, if it does.
	Schema       column.Schema
	Payload, Own int
	// Used flags the columns that anything reads. The others are nil in every batch.
	Used []bool
	// EventTime gives each row's TIMESTAMP, or is nil. It never reads the column that it adds.
	EventTime function.Expr
	Policy    window.Policy
	Flow      *Flow
}

// Flow is a tree of stateless steps. The rows that come out of Step go to all three lists.
// A flow that leads to no sink is left out of the plan, and so is an operator.
type Flow struct {
	// Query is the query that Step belongs to, if any.
	Query string
	// Step is nil where rows pass unchanged.
	Step  *operator.Transform
	Sinks []*Sink
	Feeds []*Feed
	Next  []*Flow
}

// Feed leads a flow's rows into an operator.
type Feed struct {
	Operator *Operator
	// Input is 0, or 1 for the right side of a join.
	Input int
	// Time gives the event time of rows that come from another operator, if they have one.
	// Rows that come from a source have their record's.
	Time function.Expr
}

// Upstream is a source or an operator whose rows reach an operator through stateless steps alone.
type Upstream struct {
	// One of the two is set.
	Source   *Source
	Operator *Operator
	// Lag is how far, in microseconds, the event time of a row that Operator has yet to emit may lie
	// below the watermark at which nothing is due in it.
	Lag int64
}

// Operator is a stateful step.
type Operator struct {
	// Index is its place in Plan.Operators.
	Index int
	// ID is stable across edits of the pipeline: the name of its query, and more for all but that query's first operator.
	ID    string
	Query string
	// Upstream is where the rows of all its inputs come from. Its watermark is the lowest of theirs.
	Upstream []Upstream
	Stateful operator.Stateful
	// Flow takes the rows that it emits. If it is its query's last operator, Flow.Step gives the query's result.
	Flow *Flow

	// origins lists, for each input, the sources and operators that its rows come from. The rows of an
	// operator come with their time and its lag, since with others they could lie below the stored watermark.
	origins []string
}

// Layout describes what the operator's stored state means, and what it was made from.
func (op *Operator) Layout() string {
	return op.Stateful.Layout() + " from " + strings.Join(op.origins, " with ")
}

// Behind returns how far the operator's watermark trails that of a source, if its rows come from there.
func (op *Operator) Behind(src *Source) (lag int64, reads bool) {
	for _, up := range op.Upstream {
		if up.Operator == nil {
			reads = reads || up.Source == src
		} else if more, ok := up.Operator.Behind(src); ok {
			lag, reads = max(lag, more+up.Lag), true
		}
	}
	return lag, reads
}

// Query describes a query's result.
type Query struct {
	Name   string
	Mode   operator.Mode
	Schema column.Schema
	// Steps says in a line each what the query does, for `weir check`.
	Steps []string
	// Reads names the sources, tables and queries in its SQL. Results are the flows that give its rows, if it runs by itself.
	Reads   []string
	Results []*Flow
	// Unused tells that no sink reads it, so that it does not run.
	Unused bool
}

// Sink is where rows leave.
type Sink struct {
	// Index is its place in Plan.Sinks.
	Index  int
	Name   string
	From   string
	Schema column.Schema
	// Mode is that of the stateful query above it, or Append.
	Mode operator.Mode
	// Source is set if each row is a pure function of one record of that source, so that reading
	// the record again gives the row again. Rows for any other sink wait in an outbox.
	Source *Source
	// Clocks lists the columns that follow event time.
	Clocks []Clock
	// Traced tells that the last column of Schema is not in the flow's rows. It is _headers, for the trace context of each row's record.
	Traced bool
}

// HeadersType is the type of _headers.
func HeadersType() column.Type {
	return column.ArrayOf(column.StructOf(
		column.Field{Name: "key", Type: column.String.Type()},
		column.Field{Name: "value", Type: column.Binary.Type()},
	))
}

// RejectsSchema returns the columns of _rejects.
func RejectsSchema() column.Schema {
	text, binary, timestamp := column.String.Type(), column.Binary.Type(), column.Timestamp.Type()
	return column.Schema{
		{Name: "reason", Type: text}, {Name: "error", Type: text},
		{Name: "source", Type: text}, {Name: "query", Type: text}, {Name: "sink", Type: text},
		{Name: "topic", Type: text}, {Name: "partition", Type: column.Int.Type()}, {Name: "offset", Type: column.BigInt.Type()},
		{Name: "timestamp", Type: timestamp}, {Name: "key", Type: binary}, {Name: "value", Type: binary},
		{Name: "headers", Type: HeadersType()}, {Name: "rejected_at", Type: timestamp},
	}
}
