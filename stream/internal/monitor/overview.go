// Package monitor sums up the statuses of a pipeline's replicas for `weir top` and the web page,
// and says in sentences what slows the pipeline. It reads no clock and asks nobody.
package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/stream/internal/engine"
)

// shownCommits and shownRejects bound the lists of an Overview.
const (
	shownCommits = 10
	shownRejects = 30
)

// Member is a replica with its status, or else with why there is none.
type Member struct {
	Name, Address string
	// Gone tells that it has left the group.
	Gone   bool
	Error  string
	Status *engine.Status
}

// Overview is a pipeline as all its replicas see it now.
type Overview struct {
	Pipeline string           `json:"pipeline"`
	Findings []engine.Finding `json:"findings"`
	// The Moment has the lag and the watermark's delay of the whole pipeline.
	engine.Moment
	RowsPerSecond float64 `json:"rows_per_second"`
	StateBytes    int64   `json:"state_bytes"`
	// Rejected counts the rejects since each replica started.
	Rejected int64     `json:"rejected"`
	Replicas []Replica `json:"replicas"`
	Units    []Unit    `json:"units"`
	Graph    []Node    `json:"graph"`
	// Commits and Rejects run from new to old, and History from old to new.
	Commits []Commit              `json:"commits"`
	Rejects []engine.RejectSample `json:"rejects"`
	History []engine.Moment       `json:"history"`
}

// Replica is one replica in brief.
type Replica struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	// Phase is that of its status, or "gone" or "unreachable".
	Phase         string    `json:"phase"`
	Tasks         int       `json:"tasks"`
	Shards        int       `json:"shards"`
	RowsPerSecond float64   `json:"rows_per_second"`
	Busy          float64   `json:"busy"`
	Cores         int       `json:"cores"`
	LastCommit    time.Time `json:"last_commit,omitzero"`

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// Unit is a task or a shard.
type Unit struct {
	// Kind is "task" or "shard". Number is that of the partition or the shard.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Source string `json:"source,omitempty"`
	Topic  string `json:"topic,omitempty"`
	Number int    `json:"number"`
	// Replica names its owner.
	Replica string `json:"replica"`
	engine.Work
	Lag          *int64     `json:"lag"`
	Watermark    *time.Time `json:"watermark"`
	DelaySeconds *float64   `json:"delay_seconds"`
	Idle         bool       `json:"idle"`
	StateBytes   *int64     `json:"state_bytes"`
	// Skew is its load over the mean of its peers: the tasks of its source, or all shards. It is nil while they have none.
	Skew *float64 `json:"skew"`

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// load is what skew is measured in.
func (u *Unit) load() float64 {
	if u.Kind == "shard" {
		return u.InputBytesPerSecond
	}
	return u.RowsPerSecond
}

// Node is a node of the graph, with the counts of all replicas.
type Node struct {
	engine.Node
	// Level is that of the gravest finding about it, if there is one above a note.
	Level string `json:"level,omitempty"`
}

// Commit is a commit of one replica.
type Commit struct {
	Replica string `json:"replica"`
	engine.CommitReport

	_ [0]func() // rules out == and unkeyed literals, so that it can gain any field
}

// Summarize makes the overview.
func Summarize(pipeline string, members []Member) *Overview {
	o := &Overview{
		Pipeline: pipeline, Replicas: []Replica{}, Units: []Unit{}, Graph: []Node{},
		Commits: []Commit{}, Rejects: []engine.RejectSample{}, History: []engine.Moment{},
	}
	for _, m := range members {
		o.add(m)
	}
	slices.SortStableFunc(o.Units, func(a, b Unit) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
	for _, peers := range o.peerGroups() {
		measureSkew(peers)
	}
	slices.SortStableFunc(o.Commits, func(a, b Commit) int { return b.At.Compare(a.At) })
	slices.SortStableFunc(o.Rejects, func(a, b engine.RejectSample) int { return b.At.Compare(a.At) })
	slices.SortFunc(o.History, func(a, b engine.Moment) int { return a.At.Compare(b.At) })
	o.Commits, o.Rejects = o.Commits[:min(len(o.Commits), shownCommits)], o.Rejects[:min(len(o.Rejects), shownRejects)]

	o.Findings = diagnose(o, members)
	for i, n := range o.Graph {
		about := func(f engine.Finding) bool { return f.Level != note && concerns(f.Subject, n.Kind+" "+n.Name) }
		if at := slices.IndexFunc(o.Findings, about); at >= 0 {
			o.Graph[i].Level = o.Findings[at].Level
		}
	}
	return o
}

func (o *Overview) add(m Member) {
	r, s := Replica{Name: m.Name, Address: m.Address, Phase: "unreachable"}, m.Status
	if m.Gone {
		r.Phase = "gone"
	}
	if s == nil || m.Gone {
		o.Replicas = append(o.Replicas, r)
		return
	}
	r.Phase, r.Tasks, r.Shards, r.Busy, r.Cores, r.LastCommit = s.Phase, len(s.Tasks), len(s.Shards), s.Busy, s.Cores, s.LastCommit
	for _, t := range s.Tasks {
		u := newUnit(m, t.Work, t.Watermark)
		u.Kind, u.Source, u.Topic, u.Number, u.Lag, u.Idle = "task", t.Source, t.Topic, int(t.Partition), t.Lag, t.Idle
		if u.Name = fmt.Sprintf("%s/%d", t.Source, t.Partition); t.Topic != t.Source && t.Topic != "" {
			u.Name = fmt.Sprintf("%s:%s/%d", t.Source, t.Topic, t.Partition)
		}
		o.Units, r.RowsPerSecond = append(o.Units, u), r.RowsPerSecond+u.RowsPerSecond
	}
	for _, sh := range s.Shards {
		u := newUnit(m, sh.Work, sh.Watermark)
		u.Kind, u.Name, u.Number, u.StateBytes = "shard", fmt.Sprintf("shard %d", sh.Shard), sh.Shard, &sh.StateBytes
		o.Units, o.StateBytes = append(o.Units, u), o.StateBytes+sh.StateBytes
	}
	o.Replicas, o.RowsPerSecond = append(o.Replicas, r), o.RowsPerSecond+r.RowsPerSecond
	for _, n := range s.Rejects {
		o.Rejected += n
	}
	for _, c := range slices.Backward(s.RecentCommits) {
		o.Commits = append(o.Commits, Commit{Replica: m.Name, CommitReport: c})
	}
	for _, sample := range slices.Backward(s.RecentRejects) {
		o.Rejects = append(o.Rejects, sample)
	}
	for _, n := range s.Graph {
		o.addNode(n)
	}
	o.Moment = combine(o.Moment, engine.MomentOf(s))
	for _, point := range s.History {
		if i := slices.IndexFunc(o.History, func(known engine.Moment) bool { return known.At.Equal(point.At) }); i >= 0 {
			o.History[i] = combine(o.History[i], point)
		} else {
			o.History = append(o.History, point)
		}
	}
}

func newUnit(m Member, work *engine.Work, watermark *time.Time) Unit {
	u := Unit{Replica: m.Name, Watermark: watermark}
	if work != nil {
		u.Work = *work
	}
	if watermark != nil {
		u.DelaySeconds = new(max(0, m.Status.At.Sub(*watermark).Seconds()))
	}
	return u
}

func (o *Overview) addNode(n engine.Node) {
	i := slices.IndexFunc(o.Graph, func(known Node) bool { return known.Kind == n.Kind && known.Name == n.Name })
	if i < 0 {
		o.Graph = append(o.Graph, Node{Node: n})
		return
	}
	o.Graph[i].Rows += n.Rows
	o.Graph[i].RowsPerSecond += n.RowsPerSecond
}

// combine adds two replicas' lags, and takes the longer delay and the later time.
func combine(a, b engine.Moment) engine.Moment {
	if b.At.After(a.At) {
		a.At = b.At
	}
	if a.Lag != nil && b.Lag != nil {
		a.Lag = new(*a.Lag + *b.Lag)
	}
	if a.DelaySeconds != nil && b.DelaySeconds != nil {
		a.DelaySeconds = new(max(*a.DelaySeconds, *b.DelaySeconds))
	}
	a.Lag, a.DelaySeconds = cmp.Or(a.Lag, b.Lag), cmp.Or(a.DelaySeconds, b.DelaySeconds)
	return a
}

// peerGroups cuts the sorted units into the tasks of each source, and the shards.
func (o *Overview) peerGroups() (groups [][]Unit) {
	for from, to := 0, 1; from < len(o.Units); to++ {
		if to == len(o.Units) || o.Units[to].Source != o.Units[from].Source {
			groups, from = append(groups, o.Units[from:to]), to
		}
	}
	return groups
}

func measureSkew(peers []Unit) {
	var total float64
	for i := range peers {
		total += peers[i].load()
	}
	for i := 0; i < len(peers) && total > 0; i++ {
		peers[i].Skew = new(peers[i].load() * float64(len(peers)) / total)
	}
}
