package engine

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
)

// The headers of W3C Trace Context.
const (
	traceParent = "traceparent"
	traceState  = "tracestate"
)

// mostLinks bounds how many of its records' traces a micro-batch's span links to.
const mostLinks = 16

// batchTrace is what the trace of one micro-batch will say. The spans are made afterwards, so nothing is done for each row.
type batchTrace struct {
	firstRead, lastRead time.Time
	busy                time.Duration
	links               []trace.Link
}

// traceRead notes a round, and the trace of the first record that it took of each chunk.
func (s *session) traceRead(readings []*reading) {
	b, began := &s.batchTrace, s.now
	if b.lastRead.After(began) { // an earlier round of this step
		began = b.lastRead
	}
	if b.lastRead = s.cfg.Runtime.Now(); b.firstRead.IsZero() {
		b.firstRead = s.now
	}
	b.busy += b.lastRead.Sub(began)
	for _, r := range readings {
		for _, c := range r.task.chunks {
			taken := c.Records[recordAt(c.Records, r.from):recordAt(c.Records, r.task.next.Offset)]
			if len(taken) == 0 || len(b.links) == mostLinks || len(taken[0].Headers) == 0 {
				continue
			}
			carrier := propagation.MapCarrier{}
			for _, h := range taken[0].Headers {
				if h.Key == traceParent || h.Key == traceState {
					carrier[h.Key] = string(h.Value)
				}
			}
			if link := trace.LinkFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier)); link.SpanContext.IsValid() {
				b.links = append(b.links, link)
			}
		}
	}
}

// traceCommit returns what records the trace of a commit's micro-batch, once its outcome is known.
func (s *session) traceCommit(c *draftCommit) func(err error) {
	tracer, b := s.cfg.Tracer, s.batchTrace
	if s.batchTrace = (batchTrace{}); tracer == nil {
		return func(error) {}
	}
	ended, built := s.now, s.cfg.Runtime.Now()
	if b.firstRead.IsZero() {
		b.firstRead = ended
	}
	whole := []attribute.KeyValue{
		attribute.String("messaging.operation.name", "process"), attribute.String("messaging.operation.type", "process"),
		attribute.Int64("messaging.batch.message_count", s.tally.records()), attribute.String("weir.pipeline", s.cfg.Name),
		attribute.String("weir.writer", s.writer), attribute.Int64("weir.commit.number", s.built),
	}
	written := []attribute.KeyValue{
		attribute.Int("weir.commit.messages", len(c.Messages)), attribute.Int("weir.commit.checkpoints", len(c.Checkpoints)),
		attribute.Int("weir.commit.state_blocks", len(c.Mutations)), attribute.Int("weir.commit.shuffle_blocks", len(c.Shuffle)),
	}
	return func(err error) {
		now := s.cfg.Runtime.Now()
		ctx, root := tracer.Start(context.Background(), "process "+s.cfg.Name, trace.WithSpanKind(trace.SpanKindConsumer),
			trace.WithTimestamp(b.firstRead), trace.WithAttributes(whole...), trace.WithLinks(b.links...))
		part := func(name string, from, to time.Time, attributes ...attribute.KeyValue) {
			_, span := tracer.Start(ctx, name, trace.WithTimestamp(from), trace.WithAttributes(attributes...))
			span.End(trace.WithTimestamp(to))
		}
		if !b.lastRead.IsZero() {
			part("read", b.firstRead, b.lastRead, attribute.Float64("weir.read.busy_seconds", b.busy.Seconds()))
		}
		part("emit", ended, built)
		if part("commit", built, now, written...); err != nil {
			root.SetStatus(codes.Error, "the commit failed; the replica's log says why") // the error's text may hold a secret
		}
		root.End(trace.WithTimestamp(now))
	}
}

// withTraceHeaders adds the last column of a sink that is Traced.
func (p *pass) withTraceHeaders(w *worker, k *sink, rows operator.Rows) operator.Rows {
	last := len(k.Schema) - 1
	if len(rows.Columns) > last {
		return rows
	}
	if w.traceHeaders == nil {
		w.traceHeaders = column.NewVector(k.Schema[last].Type)
	}
	v := w.traceHeaders
	v.Reset()
	var kept []formats.Header
	for _, origin := range rows.Origins {
		kept = kept[:0]
		for i := 0; p.records != nil && i < len(p.records[origin].Headers); i++ {
			if h := p.records[origin].Headers[i]; h.Key == traceParent || h.Key == traceState {
				kept = append(kept, h)
			}
		}
		appendHeaders(v, kept)
	}
	return operator.Rows{Batch: &column.Batch{Schema: k.Schema, Columns: append(rows.Columns[:last:last], v), Rows: rows.Rows}, Origins: rows.Origins}
}
