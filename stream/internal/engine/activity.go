package engine

import (
	"slices"
	"time"
)

const (
	// paceSpan is the least time over which a rate is measured.
	paceSpan = 10 * time.Second
	// The history has a point for each historyStep of the clock, so that those of several replicas can be added up.
	historyStep   = 10 * time.Second
	historyPoints = 90
	keptCommits   = 10
)

// Activity is what a replica has done of late. Unlike the counts of Status, its rows and rates include work that is not committed yet.
type Activity struct {
	// At is when the account was made.
	At              time.Time `json:"at,omitzero"`
	IntervalSeconds float64   `json:"interval_seconds"`
	Cores           int       `json:"cores"`
	// Busy is the share of the time in which the replica had work for its cores.
	Busy float64 `json:"busy"`
	// Restoring counts the shards whose state is being read back.
	Restoring int `json:"restoring,omitempty"`
	// CommittingSeconds is how long the commit in flight has taken so far.
	CommittingSeconds float64 `json:"committing_seconds,omitempty"`
	Graph             []Node  `json:"graph,omitempty"`
	// RecentCommits, RecentRejects and History run from old to new.
	RecentCommits []CommitReport `json:"recent_commits,omitempty"`
	RecentRejects []RejectSample `json:"recent_rejects,omitempty"`
	History       []Moment       `json:"history,omitempty"`
}

// Work is what a task or shard has done since this replica took it.
type Work struct {
	// Rows counts the records that a task has read, or the rows that a shard has given out.
	Rows          int64   `json:"rows"`
	RowsPerSecond float64 `json:"rows_per_second"`
	// InputBytesPerSecond measures what the tasks send to a shard.
	InputBytesPerSecond float64 `json:"input_bytes_per_second,omitempty"`
	// Busy is in cores, so it passes 1 where several work on one task.
	BusySeconds float64 `json:"busy_seconds"`
	Busy        float64 `json:"busy"`

	_ growing
}

// CommitReport describes one commit.
type CommitReport struct {
	At      time.Time `json:"at"`
	Seconds float64   `json:"seconds"`
	Records int64     `json:"records"`
	// Bytes measures its checkpoints, state and shuffle.
	Bytes int64 `json:"bytes"`

	_ growing
}

// Moment is a point of the history. A value is nil where it was not known.
type Moment struct {
	At  time.Time `json:"at"`
	Lag *int64    `json:"lag"`
	// DelaySeconds is how far the lowest watermark was behind the clock.
	DelaySeconds *float64 `json:"delay_seconds"`

	_ growing
}

// Finding says in a sentence what holds a window open or slows the pipeline.
type Finding struct {
	// Level is "problem", "warning" or "note".
	Level string `json:"level"`
	// Kind names the cause, and Subject what it affects.
	Kind    string `json:"kind"`
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text"`
	Remedy  string `json:"remedy,omitempty"`
	// Replicas names those that it holds for, unless it holds for all.
	Replicas []string `json:"replicas,omitempty"`
}

// diary is what a replica remembers for its Activity. Published statuses share its slices, so they are never changed in place.
type diary struct {
	traffic
	steps   effort
	commits []CommitReport
	history []Moment
	// flying is the last commit that was seen in flight, and flyingSince when it first was.
	flying      [2]int64
	flyingSince time.Time
}

// withLast returns a copy of the list with one more item, less the oldest beyond a number.
func withLast[T CommitReport | Moment](list []T, item T, most int) []T {
	return slices.Concat(list[max(0, len(list)+1-most):], []T{item})
}

func (s *session) noteCommit(c *draftCommit, began time.Time) {
	report := CommitReport{At: s.now.UTC(), Seconds: s.now.Sub(began).Seconds(), Records: s.tally.records()}
	for _, e := range c.Checkpoints {
		report.Bytes += int64(len(e.Value))
	}
	for _, b := range slices.Concat(c.Mutations, c.Shuffle) {
		report.Bytes += int64(len(b.Data))
	}
	s.diary.commits = withLast(s.diary.commits, report, keptCommits)
}

// describeActivity completes a status. Between sessions s is nil.
func (r *Replica) describeActivity(status *Status, s *session) {
	d, now := &r.diary, time.Now()
	if s != nil {
		now = s.now
	}
	// A shard works once in each interval.
	span := max(paceSpan, 3*r.cfg.Interval)
	status.Activity = Activity{
		At: now.UTC(), IntervalSeconds: r.cfg.Interval.Seconds(), Cores: r.cfg.Workers, Busy: min(1, d.steps.report(now, span).Busy),
		Graph: d.describeGraph(now, span), RecentCommits: d.commits, RecentRejects: r.totals.samples, History: d.history,
	}
	if s == nil {
		return
	}
	s.describeWork(status, span)
	if s.committing.busy {
		if commit := [2]int64{r.totals.sessions, s.built}; commit != d.flying {
			d.flying, d.flyingSince = commit, now
		}
		status.CommittingSeconds = now.Sub(d.flyingSince).Seconds()
	}
	if step := status.At.Truncate(historyStep); len(d.history) == 0 || step.After(d.history[len(d.history)-1].At) {
		moment := MomentOf(status)
		moment.At = step
		d.history = withLast(d.history, moment, historyPoints)
		status.History = d.history
	}
}

func (s *session) describeWork(status *Status, span time.Duration) {
	// The reports are in the order of the tasks and shards, less those with no checkpoint yet.
	tasks, shards := status.Tasks, status.Shards
	for _, t := range s.tasks {
		if work := t.effort.report(s.now, span); s.view.Tasks[t.key] != nil {
			tasks[0].Work, tasks = work, tasks[1:]
		}
	}
	for _, sh := range s.shards {
		if work := sh.effort.report(s.now, span); s.view.Shards[sh.number] != nil {
			shards[0].Work, shards = work, shards[1:]
		}
	}
	for u := range s.held {
		if s.restoring.busy && u.IsShard() && s.shard(int(u.Partition)) == nil {
			status.Restoring++
		}
	}
}

// MomentOf returns the lag of a replica's tasks, and the delay of the pipeline's lowest watermark.
func MomentOf(s *Status) Moment {
	m := Moment{At: s.At}
	var lag int64
	for _, t := range s.Tasks {
		if t.Lag != nil {
			lag, m.Lag = lag+*t.Lag, &lag
		}
	}
	for _, src := range s.Sources {
		if src.Watermark == nil {
			continue
		}
		if delay := max(0, s.At.Sub(*src.Watermark).Seconds()); m.DelaySeconds == nil || delay > *m.DelaySeconds {
			m.DelaySeconds = &delay
		}
	}
	return m
}
