package engine

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/window"
)

func (s *session) phase() string {
	// A replica of a new version holds nothing until the old ones stop, and they are not stopped until it is ready.
	waiting := s.generation != 0 && s.bound != nil && len(s.held) == 0
	s.ready = s.ready || s.settledIn() || waiting
	switch {
	case s.stopping():
		return "stopping"
	case !s.settledIn() && len(s.tasks)+len(s.shards) == 0:
		return "starting"
	case len(s.held) == 0:
		return "standby"
	}
	return "running"
}

// publish replaces the replica's status. Between sessions s is nil.
func (r *Replica) publish(phase string, s *session) {
	t := &r.totals
	status := &Status{
		Pipeline: r.cfg.Name, Phase: phase, Ready: r.ready && phase != "stopped",
		Sessions: t.sessions, Commits: t.commits, CommitSeconds: t.commitTime.Seconds(), LastCommit: t.lastCommit,
		StateLogBytes: t.logBytes, ShuffleBytes: t.shuffleBytes, CheckpointBytes: t.checkpointBytes, Rejects: map[string]int64{},
		Tasks: []TaskReport{}, Shards: []ShardReport{},
	}
	for why, n := range t.rejects {
		status.Rejects[reason(why).String()] = n
	}
	for i, src := range r.cfg.Plan.Sources {
		c := t.sources[i]
		if bulk := r.cfg.Sources[i].FileCounter; bulk != nil {
			c.files, c.brokenFiles = bulk.CountFiles()
		}
		status.Sources = append(status.Sources, SourceStatus{Name: src.Name, Records: c.records, Bytes: c.bytes, Tombstones: c.tombstones, Files: c.files, BrokenFiles: c.brokenFiles})
	}
	for _, op := range r.cfg.Plan.Operators {
		if queryIndex(status.Queries, op) < 0 {
			status.Queries = append(status.Queries, QueryStatus{Name: op.Query})
		}
	}
	for i, k := range r.cfg.Plan.Sinks {
		status.Sinks = append(status.Sinks, SinkStatus{Name: k.Name, Rows: t.sinks[i].rows, Files: t.sinks[i].files})
	}
	if s != nil {
		s.describe(status)
	} else if last := r.status.Load(); phase == "stopped" {
		// Whoever ran the replica wants to know which windows it left open.
		status.Queries = last.Queries
	}
	r.describeActivity(status, s)
	r.committedState.Store(holdingsOf(s))
	r.status.Store(status)
}

func (s *session) describe(status *Status) {
	status.Writer, status.Members, status.Paused = s.writer, s.members, s.pause()
	status.Limits = s.describeLimits()
	for _, t := range s.tasks {
		if cp := s.view.Tasks[t.key]; cp != nil {
			report := reportTask(s.cfg.Plan, t.entry.TaskEntry, cp)
			if !t.measuredAt.IsZero() {
				report.setLag(t.extent)
			}
			status.Tasks = append(status.Tasks, report)
		}
	}
	for _, sh := range s.shards {
		if cp := s.view.Shards[sh.number]; cp != nil {
			status.Shards = append(status.Shards, reportShard(s.cfg.Plan, sh.number, cp))
		}
		for i, keyed := range sh.keyed {
			status.Queries[queryIndex(status.Queries, s.cfg.Plan.Operators[i])].MemoryBytes += keyed.Memory()
		}
	}
	s.shareMemory()
	for i, k := range s.sinks {
		status.Sinks[i].OpenRows, status.Sinks[i].QueuedBytes = k.openRows, k.queued.Load()
		for _, l := range k.lanes {
			status.Sinks[i].OutboxBytes += int64(l.outbox.bytes)
		}
	}
	for i, src := range s.sources {
		status.Sources[i].Ahead = src.ahead
		if src.EventTime != nil && len(src.all) > 0 {
			s.describeWatermark(src, &status.Sources[i], status.Queries)
		}
	}
}

func (s *session) describeWatermark(src *source, status *SourceStatus, queries []QueryStatus) {
	partitions := s.partitionsOf(src)
	slowest := 0
	for i, p := range partitions {
		if s.hasEnded(src.all[i].key) {
			continue
		}
		if low := partitions[slowest]; s.hasEnded(src.all[slowest].key) || p.Watermark < low.Watermark || p.Watermark == low.Watermark && low.Idle && !p.Idle {
			slowest = i
		}
	}
	p := partitions[slowest]
	status.Watermark, status.HeldBy = timeOf(p.Watermark), src.all[slowest].Partition.String()

	var why string
	switch {
	case p.Idle && src.Policy.QuietAdvance:
		why = "every partition is idle, and the watermark is following the clock"
	case p.Idle:
		why = fmt.Sprintf("every partition is idle, and %s holds the watermark until a later row comes; when_quiet: advance would let the clock move it", status.HeldBy)
	case p.Watermark == window.None:
		why = fmt.Sprintf("%s has given no event time yet", status.HeldBy)
	default:
		why = fmt.Sprintf("%s holds the watermark at %s", status.HeldBy, formatTime(p.Watermark))
	}
	if !p.Idle && src.Policy.Idle != window.Never {
		why += fmt.Sprintf("; it is passed over once it is read to its end and silent for %s", src.Policy.Idle)
	}
	for _, op := range s.cfg.Plan.Operators {
		end, open := s.nextClose(op)
		lag, reads := op.Behind(src.Source)
		// Of a query's several sources, one that has passed the end holds nothing open.
		if q := &queries[queryIndex(queries, op)]; open && reads && (q.Waiting == "" || p.Watermark < end+lag && q.passed) {
			q.NextClose, q.Waiting, q.passed = timeOf(end), why, p.Watermark >= end+lag
		}
	}
}

func queryIndex(queries []QueryStatus, op *plan.Operator) int {
	return slices.IndexFunc(queries, func(q QueryStatus) bool { return q.Name == op.Query })
}

// timeOf returns nil for a time that has no RFC 3339 form, such as that of no watermark.
func timeOf(micros int64) *time.Time {
	if t := time.UnixMicro(micros).UTC(); t.Year() >= 0 && t.Year() <= 9999 {
		return &t
	}
	return nil
}

func reportTask(graph *plan.Plan, entry state.TaskEntry, cp *state.Task) TaskReport {
	report := TaskReport{
		Source: entry.Source, Topic: entry.Partition.Topic, Partition: entry.Partition.Number,
		Position: cp.Position.Offset, Watermark: timeOf(cp.Watermark), Idle: cp.Idle, ProgressReport: reportProgress(cp.Progress),
	}
	for _, k := range graph.Sinks {
		if k.Source != nil && k.Source.Name == entry.Source {
			report.Sinks = append(report.Sinks, reportSink(k.Name, cp.Progress, cp.Position.Offset))
		}
	}
	return report
}

func (r *TaskReport) setLag(extent connectors.Extent) {
	if lag := max(0, extent.End-r.Position); extent.End != connectors.OpenEnd {
		r.Lag = &lag
	}
}

func reportShard(graph *plan.Plan, number int, cp *state.Shard) ShardReport {
	lowest := int64(math.MaxInt64)
	for key, watermark := range cp.Watermarks {
		if !strings.HasPrefix(key, promisePrefix) && !strings.HasPrefix(key, floorPrefix) {
			lowest = min(lowest, watermark)
		}
	}
	report := ShardReport{
		Shard: number, Position: cp.Shuffle, Watermark: timeOf(lowest),
		StateBytes: cp.State.Bytes, LogBytes: cp.State.LogBytes, ProgressReport: reportProgress(cp.Progress),
	}
	for _, k := range graph.Sinks {
		if end, used := cp.Outboxes[k.Name]; used {
			report.Sinks = append(report.Sinks, reportSink(k.Name, cp.Progress, end))
		}
	}
	return report
}

func reportProgress(p state.Progress) ProgressReport {
	return ProgressReport{Epoch: p.Epoch, Writer: p.Writer, CommittedAt: p.Time, Sinks: []SinkReport{}}
}

func reportSink(name string, p state.Progress, end int64) SinkReport {
	report := SinkReport{Sink: name, Cursor: end}
	if cursor := p.Sinks[name].Cursor; cursor != nil {
		report.Cursor, report.Behind = cursor.Offset, end-cursor.Offset
	}
	for _, f := range p.Sinks[name].Files {
		report.Unpublished = append(report.Unpublished, f.Name)
	}
	return report
}
