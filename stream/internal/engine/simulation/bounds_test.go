package simulation

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/engine"
)

func TestMaxRowsReadsExactlyThatMany(t *testing.T) {
	tell(t, func(s *story) {
		out := s.addTarget(stampedQuery, filesSink)
		s.sendMany(30, ordinary)
		s.ok(s.runToEnd(s.a, engine.Until{MaxRows: 7}))
		s.expect("rows", len(s.held(out)), 7)
		s.ok(s.runToEnd(s.a, engine.Until{Once: true, MaxRows: 20}))
		s.expect("rows", len(s.held(out)), 27)
		s.ok(s.runToEnd(s.a, engine.Until{MaxRuntime: 3 * time.Second}))
		s.verify(func(int) bool { return true })
	})
}

func TestOnceRefusesCompany(t *testing.T) {
	tell(t, func(s *story) {
		s.start(s.addMachine(), engine.Until{})
		s.sleep(time.Second)
		if err := s.runToEnd(s.a, engine.Until{Once: true}); !errors.Is(err, engine.ErrNotAlone) {
			s.fail("got %v", err)
		}
	})
}

func TestAFileStaysOpenAcrossCommitsAndRollsWhenQuiet(t *testing.T) {
	tell(t, func(s *story) {
		out := s.addTarget(partsQuery, filesSink)
		out.rollAfter = 10 * time.Second
		s.start(s.a, engine.Until{})
		for range 4 {
			s.sendMany(1, ordinary)
			s.sleep(2 * time.Second)
		}
		s.expect("files before the time", len(out.visible), 0)
		s.sleep(3 * time.Second)
		s.expect("files", len(out.visible), 1)
		s.expect("rows", len(out.rows), 8)
	})
}

func TestASinkThatIsDownPausesTheSources(t *testing.T) {
	for _, kind := range []sinkKind{filesSink, tableSink} {
		tell(t, func(s *story) {
			s.addTarget(partsQuery, kind).downUntil = s.now.Add(20 * time.Second)
			s.limits.QueueBytes = 2000
			s.sendMany(500, ordinary)
			p := s.start(s.a, engine.Until{})
			s.sleep(15 * time.Second)
			if status := p.replica.Status(); status.Sources[0].Records > 100 || status.Paused == "" || len(status.Outages) == 0 {
				s.fail("while the sink is down: %+v", status)
			}
			s.await("the backlog", s.caughtUp)
			p.ctx.ended = true
			s.await("the stop", func() bool { return p.dead })
			s.verify(func(int) bool { return true })
		})
	}
}

func TestAHugeEmissionTakesSeveralCommits(t *testing.T) {
	tell(t, func(s *story) {
		s.addTarget(windowsQuery, topicSink)
		s.size, s.slide, s.limits.CommitBytes = 20*time.Second, time.Millisecond, 100_000
		s.send(s.in, 0)
		p := s.start(s.a, engine.Until{Drain: true})
		for len(s.cluster.Messages(s.targets[1].name)) == 0 {
			s.sleep(time.Millisecond)
		}
		p.die()
		s.drain()
		if got := len(s.cluster.Messages(s.targets[1].name)); got != 20_000 || s.mostMessages > 5000 {
			s.fail("%d windows, %d of them in one commit", got, s.mostMessages)
		}
	})
}

func TestLogsAndOutboxesStayBounded(t *testing.T) {
	tell(t, func(s *story) {
		s.addTarget(windowsQuery, filesSink)
		s.limits.LogSlack, s.limits.OutboxBytes = 50_000, 2000
		s.start(s.a, engine.Until{})
		s.start(s.addMachine(), engine.Until{})
		for i := range 1200 {
			s.send(s.in, float64(i)/5)
			s.sleep(200 * time.Millisecond)
			states, shuffles := s.cluster.Retained()
			if states > 250 || shuffles > 150 {
				s.fail("after %d records the logs hold %d blocks and the shuffle %d", i, states, shuffles)
			}
			for number, cp := range s.committed.Shards {
				if cp.State.Bytes > 5000 {
					s.fail("after %d records shard %d holds %d bytes", i, number, cp.State.Bytes)
				}
			}
		}
	})
}

func TestTooManyFailuresStopThePipeline(t *testing.T) {
	tell(t, func(s *story) {
		s.addTarget(stampedQuery, topicSink)
		s.adjust = func(cfg *engine.Config) { cfg.RejectLimit = engine.RejectLimit{Max: 0.5, Over: 20} }
		for range 3 {
			s.sendMany(10, garbled)
			s.sendMany(10, ordinary)
		}
		s.once()
		s.sendMany(11, garbled)
		s.stopsWith("source e: more than 50% of the last 20 records failed", "could not be decoded", "max: never")
		s.adjust = nil
		s.drain()
		s.verify(func(int) bool { return true })
	})
}

func TestOnErrorFailStopsAtTheFirst(t *testing.T) {
	for owner, strict := range map[string]func(*engine.Config){
		"source e":         func(cfg *engine.Config) { cfg.Sources[0].Strict = true },
		"query parts":      func(cfg *engine.Config) { cfg.StrictQueries = map[string]bool{partsQuery: true} },
		"sink parts_table": func(cfg *engine.Config) { cfg.Sinks[1].Strict = true },
	} {
		tell(t, func(s *story) {
			s.addTarget(partsQuery, tableSink).picky = true
			s.sendMany(1, garbled)
			s.sendMany(2, ordinary)
			s.produce(s.in, &event{at: s.epoch.UnixMicro(), Record: s.events[0].Record})
			s.adjust = strict
			s.stopsWith(owner+" has on_error: fail", "in/0 at offset")
			s.adjust = nil
			s.drain()
			s.verify(func(int) bool { return true })
		})
	}
}

// flakyFormat's decoders fail until a time, as they do while a registry is down.
type flakyFormat struct {
	formats.MessageReader
	down func() bool
}

type flakyDecoder struct {
	formats.Decoder
	down func() bool
}

func (f flakyFormat) NewDecoder(schema column.Schema, used []bool) (formats.Decoder, error) {
	d, err := f.MessageReader.NewDecoder(schema, used)
	return flakyDecoder{d, f.down}, err
}

func (d flakyDecoder) Decode(ctx context.Context, records []formats.Record, into *column.Batch) ([]formats.Failure, error) {
	if d.down() {
		return nil, errOutage
	}
	return d.Decoder.Decode(ctx, records, into)
}

func TestMaxRowsCountsNoRecordThatAnOutageKeptFromBeingDecoded(t *testing.T) {
	tell(t, func(s *story) {
		out, until := s.addTarget(stampedQuery, topicSink), s.now.Add(2*time.Second)
		s.adjust = func(cfg *engine.Config) {
			cfg.Sources[0].Format = flakyFormat{jsonFormat, func() bool { return s.now.Before(until) }}
		}
		s.sendMany(30, ordinary)
		s.ok(s.runToEnd(s.a, engine.Until{Once: true, MaxRows: 7}))
		s.expect("rows", s.ids(out), "[1 2 3 4 5 6 7]")
	})
}

func TestADrainThatMaxRowsCutsShortClosesNothingBeforeAllPartitionsAreKnown(t *testing.T) {
	tell(t, func(s *story) {
		out := s.addTarget(windowsQuery, topicSink)
		s.once()
		s.send(s.in, 0.1)
		s.send(s.addPartition(), 0.2)
		s.adjust = func(cfg *engine.Config) {
			cfg.Sources[0].Connector = slowToLocate{cfg.Sources[0].Connector, func() { s.sleep(3 * time.Second) }}
		}
		s.ok(s.runToEnd(s.a, engine.Until{Drain: true, MaxRows: 1}))
		s.expect("windows", s.windows(out), "[]")
	})
}
