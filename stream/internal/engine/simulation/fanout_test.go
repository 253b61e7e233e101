package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

// A budget of fanOutBudget bytes has room for about 200 messages.
const fanOutBudget, fanOutMessages = 100_000, 300

func always(int) bool { return true }

// edit replaces a part of the queries' text.
func (s *story) edit(before, after string) {
	s.rewrite = func(spec *plan.Spec) {
		for i := range spec.Queries {
			spec.Queries[i].SQL = strings.Replace(spec.Queries[i].SQL, before, after, 1)
		}
	}
}

// fanOut has partsQuery make 20 rows of each event from an id on, and lets a poll give a whole backlog.
func (s *story) fanOut(from int) {
	s.edit("array(0, 1)", fmt.Sprintf("sequence(0, if(id < %d, 0, 19))", from))
	s.parts = func(id int) int {
		if id < from {
			return 1
		}
		return 20
	}
	s.limits.CommitBytes, s.limits.BatchRows, s.longestRead = fanOutBudget, 128, 1<<20
}

func TestABacklogThatFansOutKeepsToTheBudgetThroughCrashes(t *testing.T) {
	for _, input := range []inputKind{logInput, queueInput, shardedInput, fileInput} {
		tell(t, func(s *story) {
			s.input, s.home = input, input == logInput
			s.in.Home = s.home
			s.fanOut(0)
			out := s.addTarget(partsQuery, topicSink)
			s.addTarget(partsQuery, filesSink)
			s.addTarget(partsQuery, tableSink)
			s.sendMany(300, ordinary)
			for _, rows := range []int{500, 2000} {
				p := s.start(s.a, engine.Until{})
				for deadline := s.now.Add(time.Minute); len(s.cluster.Messages(out.name)) < rows && s.now.Before(deadline); {
					s.sleep(time.Millisecond)
				}
				p.die()
			}
			s.drain()
			if s.verify(always); s.mostMessages > fanOutMessages {
				s.fail("input %d: a commit had %d messages", input, s.mostMessages)
			}
		})
	}
}

func TestRecordsThatALimitHeldBackMayWaitForTheBudgetToo(t *testing.T) {
	for _, input := range []inputKind{logInput, queueInput, shardedInput, fileInput} {
		tell(t, func(s *story) {
			s.input, s.home = input, input == logInput
			s.in.Home = s.home
			s.fanOut(0)
			s.addTarget(partsQuery, topicSink)
			s.addTarget(partsQuery, filesSink)
			set := s.liveSettings(t.TempDir())
			set("e", "limits: {rows: {hard: 50}}")
			s.sendMany(160, ordinary)
			p := s.start(s.a, engine.Until{})
			s.sleep(1500 * time.Millisecond)
			p.die()
			p = s.start(s.a, engine.Until{Drain: true})
			s.sleep(time.Second)
			set("e", "")
			s.await("the drain", func() bool { return p.dead })
			s.ok(p.err)
			if s.verify(always); s.mostMessages > fanOutMessages {
				s.fail("input %d: a commit had %d messages", input, s.mostMessages)
			}
		})
	}
}

func TestMaxRowsCountsWhatTheBudgetLeftForLater(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(0)
		out := s.addTarget(partsQuery, topicSink)
		s.sendMany(200, ordinary)
		s.ok(s.runToEnd(s.a, engine.Until{MaxRows: 100}))
		s.expect("rows", len(s.held(out)), 80*20)
		s.once()
		if s.verify(always); s.mostMessages > fanOutMessages {
			s.fail("a commit had %d messages", s.mostMessages)
		}
	})
}

func TestMaxRowsIsReachedThoughWhatWasLeftForLaterIsHandedOver(t *testing.T) {
	for first := range 2 {
		tell(t, func(s *story) {
			s.fanOut(0)
			s.limits.QueueBytes = 500
			out := s.addTarget(partsQuery, tableSink)
			for len(s.partitions) < 4 {
				s.addPartition()
			}
			p := s.start(s.a, engine.Until{MaxRows: 100})
			s.sleep(2 * time.Second)
			out.downUntil = s.now.Add(10 * time.Second)
			// The run's rows all come from the first partition that has any, and wait for the sink.
			for i := range 150 * (4 - first) {
				s.send(s.partitions[first+i/150], 0)
			}
			s.sleep(2 * time.Second)
			s.limits = engine.DefaultLimits()
			other := s.start(s.addMachine(), engine.Until{})
			s.await("the run to end", func() bool { return p.dead })
			s.ok(p.err)
			s.await("the rest", s.caughtUp)
			other.ctx.ended = true
			s.await("a stop", func() bool { return other.dead })
			s.drain()
			s.verify(always)
		})
	}
}

// unknownSchema is a format whose decoders have an outage at each record that has a key.
type unknownSchema struct{ formats.MessageReader }

type unknownSchemaDecoder struct{ formats.Decoder }

func (f unknownSchema) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	d, err := f.MessageReader.NewDecoder(schema, used)
	return unknownSchemaDecoder{d}, err
}

func (d unknownSchemaDecoder) Decode(ctx context.Context, records []formats.Record, out *column.Batch) ([]formats.Failure, error) {
	if slices.ContainsFunc(records, func(r formats.Record) bool { return r.Key != nil }) {
		return nil, errOutage
	}
	return d.Decoder.Decode(ctx, records, out)
}

func TestWaitingForARoundEndsNoOutageOfTheDecoder(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(0)
		s.adjust = func(cfg *engine.Config) { cfg.Sources[0].Format = unknownSchema{jsonFormat} }
		s.addTarget(partsQuery, topicSink)
		s.send(s.addPartition(), 0)
		s.events[0].Key = []byte("new")
		s.longestRead = 40
		s.sendMany(2000, ordinary)
		s.start(s.a, engine.Until{})
		s.sleep(3 * time.Second)
		log := strings.Join(s.logged, "\n")
		s.expectText(log, "decoding of source e failed")
		s.expect("recoveries", strings.Count(log, "decoding of source e works again"), 0)
	})
}

// slowClock moves by a millisecond each time that it is read.
type slowClock struct {
	engine.Runtime
	ahead time.Duration
}

func (c *slowClock) Now() time.Time {
	c.ahead += time.Millisecond
	return c.Runtime.Now().Add(c.ahead)
}

func TestATraceCountsNoRoundTwice(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(0)
		spans := tracetest.NewSpanRecorder()
		s.adjust = func(cfg *engine.Config) {
			cfg.Tracer, cfg.Runtime = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer(""), &slowClock{Runtime: cfg.Runtime}
		}
		s.addTarget(partsQuery, topicSink)
		s.sendMany(100, ordinary)
		for _, e := range s.events {
			e.Headers = []formats.Header{{Key: "traceparent", Value: fmt.Appendf(nil, "00-%032x-%016x-01", e.id, e.id)}}
		}
		s.once()
		linked := map[string]bool{}
		for _, span := range spans.Ended() {
			for _, link := range span.Links() {
				id := link.SpanContext.TraceID().String()
				s.expect("a second link to "+id, linked[id], false)
				linked[id] = true
			}
			for _, a := range span.Attributes() {
				if took := span.EndTime().Sub(span.StartTime()); a.Key == "weir.read.busy_seconds" && a.Value.AsFloat64() > took.Seconds() {
					s.fail("a read of %s was busy for %g s", took, a.Value.AsFloat64())
				}
			}
		}
		s.expect("several records are linked", len(linked) > 1, true)
	})
}

func TestPartitionsTakeTurnsAtTheBudget(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(0)
		s.addTarget(partsQuery, topicSink)
		s.addPartition()
		s.addPartition()
		for i := range 600 {
			s.send(s.partitions[i%3], 0)
		}
		position := func(p *partition) int64 {
			if cp := s.committed.Tasks[state.TaskEntry{Source: "e", Partition: p.Partition}.Key()]; cp != nil {
				return cp.Position.Offset
			}
			return 0
		}
		s.start(s.a, engine.Until{})
		for deadline := s.now.Add(time.Minute); s.now.Before(deadline) && !slices.ContainsFunc(s.partitions, func(p *partition) bool { return position(p) > 100 }); {
			s.sleep(time.Millisecond)
		}
		for _, p := range s.partitions {
			if at := position(p); at < 50 || at > 150 {
				s.fail("%s is at %d when the first has passed 100", p.Partition, at)
			}
		}
	})
}

func TestASuddenFanOutCannotFailACommitForEver(t *testing.T) {
	tell(t, func(s *story) {
		s.fanOut(100)
		s.largestCommit = 2 * fanOutMessages
		s.addTarget(partsQuery, topicSink)
		s.sendMany(300, ordinary)
		s.drain()
		if s.verify(always); s.counts["commits that were too large"] == 0 {
			s.fail("no commit was too large")
		}
	})
}

func TestNoRowIsRejectedForTheSizeOfItsBatch(t *testing.T) {
	// It is 600. It claims 60 MB for each row, and takes none of that.
	costly := "size(transform(sequence(id, id + 599), x -> if(x < 0, '" + strings.Repeat("x", 100_000) + "', '')))"
	for _, c := range []struct{ query, before, after string }{
		{partsQuery, "id % 5 <> 0", "id % 5 <> 0 AND " + costly + " = 600"},
		{partsQuery, "id % 5 <> 0", "id % 5 <> 0 AND try_add(" + costly + ", 1) = 601"},
		{totalsQuery, "count(*)", "count(" + costly + ")"},
	} {
		tell(t, func(s *story) {
			s.edit(c.before, c.after)
			s.longestRead = 1 << 20
			s.addTarget(c.query, topicSink)
			s.sendMany(100, ordinary)
			s.drain()
			s.expect("rejects of "+c.after[:min(30, len(c.after))], len(s.reasons()), 0)
			s.verify(always)
		})
	}
}

// downTable is a look-up that never answers.
type downTable struct{}

func (d downTable) Index([]int) (operator.Index, error)               { return d, nil }
func (downTable) Find(_, _ *column.Batch, _ []int32) ([]int32, error) { return nil, errOutage }

func TestADumpFailsWhileALookUpIsDown(t *testing.T) {
	tell(t, func(s *story) {
		s.rewrite = func(spec *plan.Spec) {
			spec.Tables = []plan.TableSpec{{Name: "names", Schema: column.Schema{{Name: "k", Type: column.String.Type()}}, Rows: downTable{}}}
			spec.Queries[0].SQL = "SELECT w.* FROM (" + spec.Queries[0].SQL + ") w JOIN names ON names.k = w.k"
		}
		s.addTarget(windowsQuery, topicSink)
		s.send(s.in, 0.1)
		s.once()
		ctx, cfg := s.tool()
		if err := engine.Dump(ctx, cfg, s.cluster.Reader(), windowsQuery, func(*column.Batch) error { return nil }); !errors.Is(err, errOutage) {
			s.fail("got %v, want the look-up's outage", err)
		}
	})
}
