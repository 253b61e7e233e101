package stream

import (
	"slices"
	"time"

	"github.com/weirstream/weir/state"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/monitor"
)

// Status is a replica's account of itself. Counts cover what this process has committed.
// The route /v1/status has these fields and more.
type Status struct {
	Pipeline string `json:"pipeline"`
	// Phase is "starting", "running", "standby", "recovering", "stopping" or "stopped".
	Phase string `json:"phase"`
	// Ready tells that the replica has joined, and restored the tasks that it was first given.
	Ready   bool           `json:"ready"`
	Members []state.Member `json:"members,omitempty"`
	// Findings say what holds a window open or slows the pipeline, the gravest first.
	Findings []Finding `json:"findings,omitempty"`
	Outages  []Outage  `json:"outages,omitempty"`

	Commits    int64     `json:"commits"`
	LastCommit time.Time `json:"last_commit,omitzero"`
	// Rejects counts by reason.
	Rejects map[string]int64 `json:"rejects"`

	Sources []SourceStatus `json:"sources"`
	Queries []QueryStatus  `json:"queries"`
	Sinks   []SinkStatus   `json:"sinks"`
	// Tasks and Shards are those that this replica owns.
	Tasks  []TaskReport  `json:"tasks"`
	Shards []ShardReport `json:"shards"`
}

// The parts of a Status.
type (
	// Outage is a fault that is being retried.
	Outage = engine.Outage
	// SourceStatus counts what a source has read.
	SourceStatus = engine.SourceStatus
	// QueryStatus tells of a stateful query's memory and its first open window.
	QueryStatus = engine.QueryStatus
	// SinkStatus counts what a sink has written, and what waits for it.
	SinkStatus = engine.SinkStatus
)

// Status describes the replica that is running, or that ran last. It may be called from any goroutine.
func (p *Pipeline) Status() Status {
	s := p.status()
	return Status{
		Pipeline: s.Pipeline, Phase: s.Phase, Ready: s.Ready, Members: s.Members, Findings: s.Findings, Outages: s.Outages,
		Commits: s.Commits, LastCommit: s.LastCommit, Rejects: s.Rejects,
		Sources: s.Sources, Queries: s.Queries, Sinks: s.Sinks, Tasks: s.Tasks, Shards: s.Shards,
	}
}

// status is all that /v1/status serves, without secrets.
func (p *Pipeline) status() engine.Status {
	replica := p.replica.Load()
	if replica == nil {
		return engine.Status{Pipeline: p.Name(), Phase: "starting"}
	}
	status := replica.Status()
	status.Paused, status.Outages = p.secrets.Text(status.Paused), slices.Clone(status.Outages)
	for i, outage := range status.Outages {
		status.Outages[i].Error = p.secrets.Text(outage.Error)
	}
	for i, bad := range status.BadSettings {
		status.BadSettings[i].Error = p.secrets.Text(bad.Error)
	}
	status.Graph = slices.Clone(status.Graph)
	for i, node := range status.Graph {
		status.Graph[i].Steps = p.hideEach(node.Steps)
	}
	return monitor.Complete(status, p.secrets.Text)
}
