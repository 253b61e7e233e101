package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

type reason uint8

const (
	reasonDecode reason = iota
	reasonEval
	reasonSink
	reasonLate
	reasonFuture
	reasonNoTime
	reasonCount
)

func (r reason) String() string {
	return [...]string{"decode", "eval", "sink", "late", "future", "no_time"}[r]
}

// failure reports whether the reason counts for on_error and the limit on rejects.
func (r reason) failure() bool { return r <= reasonSink }

const (
	// maxErrorBytes bounds a reject's error text.
	maxErrorBytes = 2 << 10
	// excerptBytes is what is kept of a reject that is too large for the sink of rejects.
	excerptBytes = 32 << 10
)

// cause says why a row was set aside, and by what.
type cause struct {
	reason      reason
	err         error
	query, sink string
	// place is the partition and offset, in words.
	place string
}

// subject is the record behind a reject. Where there is no source, the Value is a row in JSON.
type subject struct {
	source, topic string
	partition     int32
	formats.Record
}

var errLate = errors.New("the watermark had passed the end of the row's window")

type queryOrigin struct {
	query  string
	origin int32
}

func (p *pass) rejectAll(failed []operator.Failure, query string) {
	for _, f := range failed {
		if p.refused[queryOrigin{query, f.Origin}] {
			continue
		}
		if p.refused == nil {
			p.refused = map[queryOrigin]bool{}
		}
		p.refused[queryOrigin{query, f.Origin}] = true
		c := cause{reason: reasonEval, err: f.Err, query: query}
		if f.Late {
			c.reason, c.err = reasonLate, cmp.Or(f.Err, errLate)
			if p.info.Times != nil {
				c.err = fmt.Errorf("%w: its event time is %s", c.err, formatTime(p.info.Times[f.Origin]))
			}
		}
		p.reject(f.Origin, c)
	}
}

// reject sets an origin aside.
func (p *pass) reject(origin int32, c cause) {
	if p.quiet {
		return
	}
	if p.records == nil {
		p.setAside(c, p.s.rowSubject(p.emitted, int(origin)))
		return
	}
	if c = p.setAside(c, p.subject(origin)); c.reason.failure() {
		p.failed, p.lastFailure = append(p.failed, origin), c
	}
}

func (p *pass) subject(origin int32) subject {
	what := subject{p.out.task.source.Name, p.topic(), p.info.Partition, p.records[origin]}
	what.Offset = p.shownOffset(int(origin))
	return what
}

// refuse sets aside the rows that a sink will not take.
func (p *pass) refuse(k *sink, rows operator.Rows, refused []formats.Failure) {
	if p.quiet {
		return
	}
	n := note{window: &k.recent, count: rows.Rows}
	for _, f := range refused {
		n.cause, n.failed = cause{reason: reasonSink, err: f.Err, sink: k.Name}, append(n.failed, int32(f.Row))
		if p.records != nil {
			what := p.subject(rows.Origins[f.Row])
			if hasSiblings(rows.Origins, f.Row) {
				what = p.s.oneRowOf(what, rows.Batch, f.Row)
			}
			n.cause = p.setAside(n.cause, what)
		} else if err := p.s.refuseRow(p.out, k, rows.Batch, f); p.stop == nil {
			p.stop = err
		}
	}
	p.out.notes = append(p.out.notes, n)
}

// hasSiblings reports whether the row's record gave other rows too.
func hasSiblings[T int32 | int64](origins []T, row int) bool {
	return row > 0 && origins[row-1] == origins[row] || row+1 < len(origins) && origins[row+1] == origins[row]
}

// oneRowOf describes one of a record's several rows by itself, so that replaying it does not repeat the others.
func (s *session) oneRowOf(record subject, rows *column.Batch, row int) subject {
	record.source, record.Value = "", s.rowSubject(rows, row).Value
	return record
}

func (p *pass) setAside(c cause, what subject) cause {
	c, err := p.s.setAside(p.out, c, what)
	if p.stop == nil {
		p.stop = err
	}
	return c
}

func (p *pass) failedOrigins() []int32 {
	slices.Sort(p.failed)
	return slices.Compact(p.failed)
}

// rowSubject describes a row that has no record.
func (s *session) rowSubject(rows *column.Batch, row int) subject {
	what := subject{Record: formats.Record{Timestamp: -1}}
	if slices.Contains(rows.Columns, nil) {
		all := rows
		rows = &column.Batch{Rows: all.Rows}
		for i, v := range all.Columns {
			if v != nil {
				rows.Schema, rows.Columns = append(rows.Schema, all.Schema[i]), append(rows.Columns, v)
			}
		}
	}
	if encoder, err := s.cfg.JSON.NewEncoder(rows.Schema); err == nil {
		what.Value, _ = encoder.AppendRow(nil, rows, row)
	}
	return what
}

// refuseRow sets aside a row with no record that a sink will not take. If the sink is one for
// rejects, the row can only come back to it, so that helps only where it can be made smaller.
func (s *session) refuseRow(out *outlet, k *sink, rows *column.Batch, f formats.Failure) error {
	c, what := cause{reason: reasonSink, err: f.Err, sink: k.Name}, s.rowSubject(rows, f.Row)
	if k.takesRejects {
		if len(what.Value) < 4*excerptBytes {
			return connectors.Permanent(fmt.Errorf("%s cannot take a reject, which must not be lost: %w", k.what, f.Err))
		}
		c.err = fmt.Errorf("a reject was refused, and only its first %d bytes are kept: %w", excerptBytes, f.Err)
		what.Value = what.Value[:excerptBytes]
	}
	_, err := s.setAside(out, c, what)
	return err
}

// setAside adds a row to the outlet's rejects. It returns an error if the pipeline must stop instead.
func (s *session) setAside(out *outlet, c cause, what subject) (cause, error) {
	if what.topic != "" {
		c.place = fmt.Sprintf("%s/%d at offset %d", what.topic, what.partition, what.Offset)
	}
	if owner := s.strictOwner(out, c); owner != "" {
		return c, connectors.Permanent(fmt.Errorf("%s has on_error: fail, and %s\nMend the cause, or take on_error out to set such rows aside", owner, c))
	}
	if out.rejects == nil {
		out.rejects = column.NewBatch(plan.RejectsSchema())
	}
	if out.tally.rejects[c.reason]++; out.tally.rejects[c.reason] == 1 {
		out.notes = append(out.notes, note{cause: c})
	}
	out.tally.sampleReject(c, what, s.now)
	if t := out.task; t != nil && t.finishing != nil && what.topic != "" && s.cfg.Until.Replay == nil {
		t.finishing.rejects[what.topic]++
	}
	before, stored := out.rejects.Size(), c
	if c.reason == reasonEval { // its error may quote a constant of the query
		stored.err = errors.New(s.cfg.Plan.Redact(c.err.Error()))
	}
	appendReject(out.rejects, stored, what, s.now.UnixMicro())
	out.bytes += out.rejects.Size() - before
	out.touched = true
	return c, nil
}

// strictOwner names the source, query or sink that allows no such failure, if there is one.
func (s *session) strictOwner(out *outlet, c cause) string {
	switch {
	case !c.reason.failure():
	case c.sink != "":
		if k := s.sink(c.sink); k.strict {
			return k.what
		}
	case c.query != "":
		if s.cfg.StrictQueries[c.query] {
			return "query " + c.query
		}
	case out.task != nil && out.task.source.settings.Strict:
		return out.task.source.what
	}
	return ""
}

func (c cause) String() string {
	verb := [...]string{"could not be decoded", "failed to evaluate", "was refused"}[min(c.reason, reasonSink)]
	if c.query != "" {
		verb += " in query " + c.query
	}
	if c.place == "" {
		return fmt.Sprintf("a row %s: %v", verb, c.err)
	}
	return fmt.Sprintf("the record of %s %s: %v", c.place, verb, c.err)
}

// appendReject adds a row in the order of plan.RejectsSchema. Its texts are made UTF-8, lest its own sink refuse it.
func appendReject(b *column.Batch, c cause, what subject, now int64) {
	message := c.err.Error()
	if len(message) > maxErrorBytes {
		message = string([]rune(message[:maxErrorBytes])) + "..."
	}
	for i, text := range []string{c.reason.String(), message, what.source, c.query, c.sink, what.topic} {
		if text == "" {
			b.Columns[i].AppendNull()
		} else {
			b.Columns[i].AppendText(strings.ToValidUTF8(text, "\uFFFD"))
		}
	}
	partition, offset, rest := b.Columns[6], b.Columns[7], b.Columns[8:]
	if what.topic == "" {
		partition.AppendNull()
		offset.AppendNull()
	} else {
		partition.AppendInt64(int64(what.partition))
		offset.AppendInt64(what.Offset)
	}
	appendTimestamp(rest[0], what.Timestamp)
	appendBinary(rest[1], what.Key)
	appendBinary(rest[2], what.Value)
	headers := slices.Clone(what.Headers)
	for i := range headers {
		headers[i].Key = strings.ToValidUTF8(headers[i].Key, "\uFFFD")
	}
	appendHeaders(rest[3], headers)
	rest[4].AppendInt64(now)
	b.Rows++
}

// flushRejects sends the outlet's rejects to their sinks. A sink's refusal of one makes another, smaller.
func (w *worker) flushRejects(out *outlet) error {
	for round := 0; out.rejects != nil; round++ {
		rows := out.rejects
		if round > 2 {
			return connectors.Permanent(fmt.Errorf("a query on %s fails on its own rejects, which must not be lost: %s",
				plan.RejectsName, rows.Columns[1].Text(0)))
		}
		out.rejects = nil
		if err := w.emitted(out, w.s.cfg.Plan.Rejects, "", rows, nil); err != nil {
			return err
		}
	}
	return nil
}
