package engine

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirstream/weir/stream/internal/eventtime"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/window"
)

// firstYearEnd is the end of 1970. Event times before it are most likely in the wrong unit.
const firstYearEnd = 365 * 24 * int64(time.Hour/time.Microsecond)

var errNoTime = errors.New("the row has no event time")

// judgeTimes finds each row's event time and the watermark that it meets, moves the task's
// watermark, and drops the rows that have no time or one too far ahead.
func (d *decoding) judgeTimes(w *worker, p *pass) {
	times, failed := d.eventTime.Eval(d.rows, p.info.Now)
	if added := d.source.Payload + plan.MetaCount + d.source.Own; added < len(d.rows.Columns) && d.rows.Columns[added] != nil {
		d.rows.Columns[added].AppendRange(times, 0, d.rows.Rows)
	}
	for _, f := range failed {
		if p.crowded(d.source.what, f.Err) {
			return
		}
		if !d.dropped[f.Row] {
			d.dropped[f.Row] = true
			p.reject(int32(f.Row), cause{reason: reasonEval, err: fmt.Errorf("the event time: %w", f.Err)})
		}
	}

	t, policy := p.out.task, d.source.Policy
	now, watermark, reached := p.info.Now.UnixMicro(), t.watermark, t.reached
	if p.again {
		now = math.MaxInt64 / 2 // what the clock decided the first time is in t.early
	}
	moves := !p.again && !p.injected
	w.watermarks = zeroed(w.watermarks, d.rows.Rows)
	p.info.Times, p.info.Watermarks = times.Int64s(), w.watermarks
	plain, delay := !slices.Contains(times.Nulls(), true) && !p.again, policy.Delay.Microseconds()
	for i, at := range p.info.Times {
		p.info.Watermarks[i] = watermark
		// Most rows are neither ahead of their arrival nor the latest so far.
		if d.dropped[i] || plain && at <= reached+delay && at <= now && at <= p.records[i].Timestamp {
			continue
		}
		brings, verdict := eventtime.Judge(policy, at, p.records[i].Timestamp, now)
		if times.IsNull(i) || verdict != eventtime.Accepted || p.again && t.wasEarly(p.records[i].Offset) {
			d.dropped[i] = true
			d.rejectTime(p, i, times.IsNull(i), verdict)
		} else if moves && brings > reached {
			if reached = brings; !policy.ByBatch {
				watermark = max(watermark, reached)
			}
		}
	}
	t.watermark, t.reached = watermark, reached
}

// errTooManyEarly stops a task's reading before a batch, which is read again later.
var errTooManyEarly = errors.New("the checkpoint cannot list more early offsets")

// tooManyEarly reports whether the task must take no new record until its sinks have passed some that were early.
func (s *session) tooManyEarly(t *task) bool {
	return len(t.early) > 4*s.cfg.Limits.EarlyOffsets && t.next.Offset >= t.position.Offset &&
		slices.ContainsFunc(t.lanes, func(l *lane) bool { return l != nil && l.cursor() != nil })
}

func (t *task) wasEarly(offset int64) bool {
	_, found := slices.BinarySearch(t.early, offset)
	return found
}

func (d *decoding) rejectTime(p *pass, i int, missing bool, verdict eventtime.Verdict) {
	if missing {
		p.reject(int32(i), cause{reason: reasonNoTime, err: errNoTime})
		return
	}
	if t := p.out.task; verdict == eventtime.AheadOfClock && !p.again && !p.injected {
		t.early = append(t.early, p.records[i].Offset)
	}
	p.reject(int32(i), cause{reason: reasonFuture, err: fmt.Errorf(
		"the event time %s is more than max_ahead (%s) past the row's arrival; check the producer's clock and timestamp_unit",
		formatTime(p.info.Times[i]), d.source.Policy.MaxAhead)})
}

func formatTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

// closeBatch moves the watermarks that wait for the end of a micro-batch, and those of idle tasks.
func (s *session) closeBatch() {
	for _, t := range s.tasks {
		if !t.started || t.source.EventTime == nil {
			continue
		}
		if t.source.settings.Format != nil { // else it moves at the end of each file
			t.watermark = max(t.watermark, t.reached)
		}
		t.idle = s.isIdle(t)
		if at := t.reached + t.source.Policy.Delay.Microseconds(); at > 0 && at < firstYearEnd && s.first("1970 "+t.source.Name) {
			s.cfg.Logger.Warn("event times fall in 1970; set a coarser unit, such as timestamp_unit: s for seconds or ms for milliseconds",
				"source", t.source.Name, "time", formatTime(at))
		}
	}
	for _, src := range s.sources {
		if src.EventTime != nil && src.Policy.Idle != window.Never {
			s.raiseIdle(src)
		}
	}
}

// isIdle needs the source's own word, asked recently and after the silence was long enough, that
// nothing lies beyond the task's position. So neither a backlog nor an outage looks idle.
func (s *session) isIdle(t *task) bool {
	idle := t.source.Policy.Idle
	return idle != window.Never && !t.holding.leaving() && !t.waiting && !t.readToEnd && len(t.chunks) == 0 &&
		t.next.Offset >= max(t.position.Offset, t.extent.End) && !t.measuredAt.IsZero() && t.measuredAt.Sub(t.activeAt) >= idle && s.now.Sub(t.measuredAt) <= 3*extentsEvery
}

func (s *session) raiseIdle(src *source) {
	follow, quiet := eventtime.Follow(src.Policy, s.partitionsOf(src), s.now)
	// Following the clock is worth a commit only when it closes a window.
	for _, op := range s.cfg.Plan.Operators {
		lag, reads := op.Behind(src.Source)
		if end, open := s.nextClose(op); open && reads && quiet >= end+lag {
			follow = max(follow, quiet)
		}
	}
	if s.completesMore(src, follow, quiet) {
		follow = quiet
	}
	for _, t := range src.tasks {
		if t.started && t.idle {
			t.watermark = max(t.watermark, follow)
		}
	}
}

// partitionsOf describes each of src.all, from memory or else from its owner's last checkpoint.
func (s *session) partitionsOf(src *source) []eventtime.Partition {
	partitions := make([]eventtime.Partition, len(src.all))
	for i, known := range src.all {
		if t := src.tasks[known.id()]; t != nil {
			partitions[i] = eventtime.Partition{Watermark: t.watermark, Reached: t.reached, ActiveAt: t.activeAt, Idle: t.idle && t.started}
		} else if cp := s.view.Tasks[known.key]; cp != nil {
			partitions[i] = eventtime.Partition{Watermark: cp.Watermark, Reached: cp.Reached, ActiveAt: cp.ActiveAt, Idle: cp.Idle}
		} else {
			partitions[i] = eventtime.Partition{Watermark: window.None, Reached: window.None}
		}
		partitions[i].Idle = partitions[i].Idle || s.hasEnded(known.key) // its children speak for it
	}
	return partitions
}

// nextClose returns the end of the operator's first open window, on any replica.
func (s *session) nextClose(op *plan.Operator) (end int64, open bool) {
	for _, cp := range s.view.Shards {
		if first, ok := cp.Open[op.ID]; ok && (!open || first < end) {
			end, open = first, true
		}
	}
	return end, open
}
