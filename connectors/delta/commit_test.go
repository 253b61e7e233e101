package delta_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/connectors/connectortest"
	"github.com/weirstream/weir/connectors/delta"
	"github.com/weirstream/weir/internal/storetest"
)

func TestConformance(t *testing.T) {
	for name, maker := range map[string]storetest.Maker{"disk": storetest.Disk, "S3": storetest.FakeS3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			connectortest.TestSink(t, func(t *testing.T) connectortest.Sink {
				tb := newTable(t, maker)
				h := connectortest.Sink{Read: tb.rows, Refused: strings.Repeat("x", 300)}
				mapping := tb.S3
				if server := regexp.MustCompile(`127[\d.:]+`).FindString(mapping); server != "" {
					proxy := connectortest.NewProxy(t)
					proxy.Forward(server)
					h.Proxy, mapping = proxy, strings.Replace(mapping, server, proxy.Address(), 1)
				}
				h.New = func() (connectors.Sink, error) {
					return delta.SinkType().New(specOf(fmt.Sprintf("{url: %q, s3: %s, partition_by: [v]}", tb.URL, mapping), connectortest.SinkSpec("{}").Schema))
				}
				return h
			})
		})
	}
}

func TestARollIsOneCommit(t *testing.T) {
	tb := newTable(t, storetest.Disk)
	s := tb.sink(plainColumns, "partition_by: [V]")
	must(t, s.Check(t.Context()))
	same(t, "files after Check", tb.Names(t, ""), []string{})
	s.add(7, `{"id":1,"v":"a b/ü%"}`, `{"id":2}`, `{"id":3,"v":"__HIVE_DEFAULT_PARTITION__"}`)
	same(t, "versions", len(tb.commits()), 2)
	contains(t, tb.last(), `{"txn":{"appId":"weir/p/out/task","version":7,"lastUpdated":253402300799000}}`,
		`"path":"v=a%2520b%252F%25C3%25BC%2525/part-`, `{"v":"a b/ü%"}`, `{"v":null}`, `{"v":"__HIVE_DEFAULT_PARTITION__"}`)
	tb.expect(1, 2, 3)
	same(t, "left in _weir", tb.Names(t, "_weir"), []string{})
}

// during runs a function once, just before the sink's first request that matches.
func (tb *table) during(match func(*http.Request) bool, meanwhile func()) {
	var done atomic.Bool
	tb.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if match(r) && done.CompareAndSwap(false, true) {
			meanwhile()
		}
		server.ServeHTTP(w, r)
	})
	tb.t.Cleanup(func() { same(tb.t, "the request came", done.Load(), true) })
}

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".json")
}

// interrupt has a roll fail at its commit, which leaves its files placed, as a crash would.
func (tb *table) interrupt(s *sink, roll connectors.Roll) {
	tb.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isCommit(r) {
			storetest.Refuse(w, r, http.StatusForbidden, "ExpiredToken")
		} else {
			server.ServeHTTP(w, r)
		}
	})
	if err := s.try(roll); err == nil || errors.Is(err, connectors.ErrPermanent) {
		tb.t.Fatalf("with an expired credential: %v", err)
	}
	tb.Intercept(nil)
}

func started(t *testing.T) (*table, *sink) {
	tb := newTable(t, storetest.FakeS3)
	s := tb.sink(plainColumns, "")
	s.add(1)
	return tb, s
}

func TestLostReplyToACommit(t *testing.T) {
	tb, s := started(t)
	lost := tb.LoseReply(isCommit)
	s.add(2)
	same(t, "lost, versions", []any{lost.Load(), len(tb.commits())}, []any{true, 3})
	tb.expect(1, 2)
}

func TestLosingTheRace(t *testing.T) {
	t.Run("to the same roll", func(t *testing.T) {
		tb, s := started(t)
		roll := s.stage(2)
		tb.during(isCommit, func() { must(t, tb.sink(plainColumns, "").try(roll)) })
		must(t, s.try(roll))
		tb.expect(1, 2)
	})
	t.Run("to a new column", func(t *testing.T) {
		tb, _ := started(t)
		s := tb.sink(plainColumns+", ours INT", "")
		tb.during(isCommit, func() { tb.commit(metaData(plainFields+`,{"name":"theirs","type":"date","nullable":true}`, "", "")) })
		s.add(2)
		contains(t, tb.last(), `\"theirs\"`, `\"ours\"`)
		tb.expect(1, 2)
	})
	for want, change := range map[string]string{
		"rowTracking":              withFeatures("rowTracking"),
		"STRING in the table":      metaData(strings.Replace(plainFields, "long", "string", 1), "", ""),
		"partitioned by v":         metaData(plainFields, `"v"`, ""),
		"column v is NOT NULL":     metaData(idField+","+strings.Replace(vField, "true", "false", 1), "", ""),
		"the constraint plausible": metaData(plainFields, "", `"delta.constraints.plausible":"id > 0"`),
	} {
		t.Run("to "+want, func(t *testing.T) {
			tb, s := started(t)
			roll := s.stage(2, `{"id":2}`)
			tb.during(isCommit, func() { tb.commit(change) })
			refused(t, s.try(roll), want)
			tb.expect(1)
			tb.commit(oldProtocol, metaData(plainFields, "", ""))
			must(t, s.try(roll))
			tb.expect(1, 2)
		})
	}
}

func TestReplicasRaceToCreateAndAppend(t *testing.T) {
	tb := newTable(t, storetest.Disk)
	var writers sync.WaitGroup
	for w := range 4 {
		s := tb.sink(plainColumns, "")
		writers.Go(func() {
			for n := range 8 {
				roll := s.stage(int64(w*8 + n))
				roll.Series = fmt.Sprint(w)
				if err := s.try(roll); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	same(t, "rows, versions", []int{len(tb.rows()), len(tb.commits())}, []int{32, 33})
}

func TestVacuumAtEachStep(t *testing.T) {
	tb, s := started(t)
	roll := s.stage(2)
	for range 2 {
		tb.vacuum()
		tb.interrupt(s, roll)
	}
	tb.vacuum()
	tb.during(isCommit, tb.vacuum)
	must(t, tb.sink(plainColumns, "").try(roll))
	tb.expect(1, 2)
	same(t, "left in _weir", tb.Names(t, "_weir"), []string{})
}

func TestAFencedReplicaWakesAfterCompaction(t *testing.T) {
	tb, old := started(t)
	roll := old.stage(2)
	tb.during(isCommit, func() {
		next := tb.sink(plainColumns, "")
		must(t, next.try(roll))
		next.add(3)
		name := roll.Files[0].Name
		tb.put("compacted.parquet", string(tb.Content(t, name)))
		tb.commit(fmt.Sprintf(`{"remove":{"path":%q}}`, name), `{"add":{"path":"compacted.parquet"}}`)
		tb.vacuum()
	})
	must(t, old.try(roll))
	must(t, old.try(roll))
	tb.expect(1, 2, 3)
	same(t, "all files", len(tb.Names(t, "")), len(tb.commits())+3)
}

func TestDroppedTable(t *testing.T) {
	recreate := func(tb *table, versions int) {
		tb.drop()
		for range versions {
			tb.commit(oldProtocol, metaData(plainFields, "", ""))
		}
	}
	for versions := range 4 {
		t.Run(fmt.Sprint("made again with ", versions), func(t *testing.T) {
			tb, s := started(t)
			committed := s.add(2)
			recreate(tb, versions)
			must(t, s.try(committed))
			s.add(3)
			tb.expect(3)
			same(t, "the first version", tb.commits()[0], commitName(0))
		})
	}
	t.Run("during the commit", func(t *testing.T) {
		tb, s := started(t)
		s.add(2)
		s.add(3)
		tb.during(isCommit, func() { recreate(tb, 1) })
		s.add(4)
		s.add(5)
		tb.expect(5)
		same(t, "versions", tb.commits(), []string{commitName(0), commitName(1), commitName(2)})
	})
}

func TestALostFileStopsThePipelineUntilItIsGivenUp(t *testing.T) {
	tb := newTable(t, storetest.Disk)
	s := tb.sink(plainColumns, "")
	s.add(1)
	roll := s.stage(2)
	tb.remove(func(name string) bool { return strings.HasPrefix(name, "_weir") })
	held := "_weir/held/p/out/" + roll.Files[0].Name
	refused(t, s.try(roll), held+" an empty file")
	tb.put(held)
	must(t, s.try(roll))
	must(t, s.try(roll))
	s.add(3)
	tb.expect(1, 3)
}

func TestALostFileOfTheFirstRollIsNotTakenForADrop(t *testing.T) {
	tb := newTable(t, storetest.Disk)
	s := tb.sink(plainColumns, "")
	must(t, s.Check(t.Context()))
	roll := s.stage(1)
	tb.remove(func(name string) bool { return strings.HasPrefix(name, "_weir") })
	held := "_weir/held/p/out/" + roll.Files[0].Name
	refused(t, tb.sink(plainColumns, "").try(roll), held+" an empty file")
	tb.put(held)
	must(t, s.try(roll))
	s.add(2)
	tb.expect(2)
}

func TestHeldFilesCountAsStaged(t *testing.T) {
	tb, s := started(t)
	roll := s.stage(2)
	tb.interrupt(s, roll)
	staged, err := s.Staged(t.Context())
	must(t, err)
	same(t, "staged", staged, []connectors.StagedFile{{Writer: roll.Files[0].Writer, Name: roll.Files[0].Name}})
	must(t, s.Discard(t.Context(), staged[0]))
	same(t, "left in _weir", tb.Names(t, "_weir"), []string{})
}

func TestInCommitTimestampsRise(t *testing.T) {
	tb := newTable(t, storetest.Disk)
	tb.commit(`{"commitInfo":{"inCommitTimestamp":9000000000000,"operationParameters":{"a":[1]}}}`,
		withFeatures("inCommitTimestamp"), metaData(plainFields, "", `"delta.enableInCommitTimestamps":"true"`))
	for n := range int64(2) {
		tb.sink(plainColumns, "").add(n + 1)
		same(t, "the start of the commit", tb.last()[:48], fmt.Sprint(`{"commitInfo":{"inCommitTimestamp":`, 9000000000001+n))
	}
}
