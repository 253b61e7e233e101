package engine_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/memlog"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/stream/internal/sql"
	"github.com/weirstream/weir/window"
)

const (
	partitionCount = 6
	recordCount    = 6000 // in each; every hundredth is broken
)

// TestReplicasOnRealThreads is for the race detector. The simulation runs one thing at a time; here
// workers, jobs and readers of the status all run at once, while replicas come and go.
func TestReplicasOnRealThreads(t *testing.T) {
	comeAndGo(t, 1, func(*engine.Config) {})
}

// TestWorkersMeetASpentRound has the workers decode batches side by side, of which the budget then turns some away.
func TestWorkersMeetASpentRound(t *testing.T) {
	comeAndGo(t, 4, func(cfg *engine.Config) {
		cfg.Plan = planWith(t, "SELECT 1 AS n FROM e LATERAL VIEW explode(sequence(k, k + 3)) t AS part")
		cfg.Limits = engine.DefaultLimits()
		cfg.Limits.CommitBytes = 400_000
	})
}

// comeAndGo runs replicas in turn over a growing input, of whose records the query "each" makes so many copies.
func comeAndGo(t *testing.T, copies int64, adjust func(*engine.Config)) {
	cluster, input := memlog.New(), &numbers{}
	sinks := []*adder{{}, {}, {}}
	start := func(ctx context.Context, name string, until engine.Until) (wait func()) {
		cfg := configure(t, cluster, name, input, sinks, until)
		adjust(&cfg)
		replica := engine.New(cfg)
		done := make(chan error, 1)
		go func() { done <- replica.Run(ctx) }()
		return func() {
			for replica.Status().Phase != "stopped" {
				time.Sleep(time.Millisecond)
			}
			if err := <-done; err != nil {
				t.Errorf("replica %s: %v", name, err)
			}
		}
	}
	stopLast := func() {}
	for round := range 6 {
		ctx, cancel := context.WithCancel(t.Context())
		wait := start(ctx, fmt.Sprint(round), engine.Until{})
		for range 10 {
			input.end.Add(recordCount / 60)
			time.Sleep(5 * time.Millisecond)
		}
		if round == 3 {
			cluster.Evict("2")
		}
		stopLast()
		stopLast = func() { cancel(); wait() }
	}
	stopLast()
	start(t.Context(), "last", engine.Until{Drain: true})()

	const broken = partitionCount * recordCount / 100
	for i, want := range []int64{partitionCount*recordCount - broken, copies * (partitionCount*recordCount - broken), broken} {
		if got := sinks[i].sum; got != want {
			t.Errorf("sink %d adds up to %d, want %d", i, got, want)
		}
	}
}

func planWith(t *testing.T, each string) *plan.Plan {
	schema, err := sql.ParseSchema("k INT, ts TIMESTAMP")
	if err != nil {
		t.Fatal(err)
	}
	graph, err := plan.Build(plan.Spec{
		Location: time.UTC,
		Sources:  []plan.SourceSpec{{Name: "e", Schema: schema, EventTime: "ts", Policy: window.Policy{Idle: window.Never, MaxAhead: window.Never}}},
		Queries: []plan.QuerySpec{
			{Name: "windows", SQL: "SELECT count(*) AS n FROM e GROUP BY window(ts, '100 seconds'), k"},
			{Name: "each", SQL: each},
			{Name: "bad", SQL: "SELECT 1 AS n FROM _rejects"},
		},
		Sinks: []plan.SinkSpec{{Name: "a", From: "windows"}, {Name: "b", From: "each"}, {Name: "c", From: "bad"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func configure(t *testing.T, cluster *memlog.Cluster, name string, input *numbers, sinks []*adder, until engine.Until) engine.Config {
	format, err := json.Type().New(formats.Spec{Location: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	return engine.Config{
		Plan: planWith(t, "SELECT 1 AS n FROM e"), JSON: format.(engine.RowFormat), Shards: 4, Interval: 5 * time.Millisecond, Workers: 4, Until: until,
		Sources: []engine.Source{{Connector: input, Format: format.(engine.RowFormat)}},
		Sinks:   []engine.Sink{{Connector: cursorAdder{sinks[0]}}, {Connector: stagedAdder{sinks[1]}}, {Connector: cursorAdder{sinks[2]}}},
		Disk:    memlog.NewDisk(),
		OpenLog: func(_ context.Context, s state.Session) (state.Log, error) { return cluster.Open(name, s), nil },
	}
}

type reachable struct{}

func (reachable) Check(context.Context) error { return nil }
func (reachable) Close() error                { return nil }

// numbers is a source whose partitions all hold the same records, up to end.
type numbers struct {
	reachable
	end atomic.Int64
}

func (*numbers) Partitions(context.Context) (list []connectors.Partition, _ error) {
	for i := range int32(partitionCount) {
		list = append(list, connectors.Partition{Topic: "in", Number: i, Home: true})
	}
	return list, nil
}

func (*numbers) Locate(_ context.Context, list []connectors.Partition, _ string) ([]connectors.Position, error) {
	return make([]connectors.Position, len(list)), nil
}

func (n *numbers) Extents(_ context.Context, list []connectors.Partition) (extents []connectors.Extent, _ error) {
	for range list {
		extents = append(extents, connectors.Extent{Stable: n.end.Load(), End: n.end.Load()})
	}
	return extents, nil
}

func (n *numbers) NewReader(connectors.Reading) (connectors.Reader, error) {
	return &numberReader{numbers: n, next: map[connectors.Partition]int64{}}, nil
}

type numberReader struct {
	*numbers
	next map[connectors.Partition]int64
}

func (r *numberReader) Assign(p connectors.Partition, from, _ connectors.Position) {
	r.next[p] = from.Offset
}
func (r *numberReader) Unassign(p connectors.Partition)      { delete(r.next, p) }
func (r *numberReader) SetPaused(connectors.Partition, bool) {}

func (r *numberReader) Poll() (chunks []connectors.Chunk, _ error) {
	for p, next := range r.next {
		c := connectors.Chunk{Partition: p, Next: connectors.Position{Offset: r.end.Load()}}
		for ; next < c.Next.Offset; next++ {
			value := fmt.Appendf(nil, `{"k":%d,"ts":%q}`, next%17, time.Unix(1e9+next, 0).UTC().Format(time.RFC3339))
			if next%100 == 0 {
				value = value[:5]
			}
			c.Records = append(c.Records, formats.Record{Value: value, Offset: next})
		}
		if r.next[p] = next; len(c.Records) > 0 {
			chunks = append(chunks, c)
		}
	}
	return chunks, nil
}

// adder is a sink that sums its rows' first column.
type adder struct {
	reachable
	mu  sync.Mutex
	sum int64
	// done has each task's cursor, or each published file's name.
	done map[string]int64
}

func (*adder) Describe() connectors.Description { return connectors.Description{} }

// add counts an amount if what is stored under the key is still from.
func (a *adder) add(key string, from, to, amount int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done == nil {
		a.done = map[string]int64{}
	}
	if a.done[key] != from {
		return false
	}
	a.done[key], a.sum = to, a.sum+amount
	return true
}

func total(rows *column.Batch, from, to int) (sum int64) {
	for _, n := range rows.Columns[0].Int64s()[from:to] {
		sum += n
	}
	return sum
}

type cursorAdder struct{ *adder }

func (a cursorAdder) Claim(_ context.Context, c connectors.Claim) (int64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.done[c.Task], nil
}

func (a cursorAdder) Write(_ context.Context, deliveries []connectors.Delivery) ([]connectors.Refusal, error) {
	for _, d := range deliveries {
		var amount int64
		for _, rows := range d.Rows {
			amount += total(rows, 0, rows.Rows)
		}
		if !a.add(d.Claim.Task, d.From, d.To, amount) {
			return nil, connectors.ErrFenced
		}
	}
	return nil, nil
}

type stagedAdder struct{ *adder }

func (stagedAdder) RollAfter() time.Duration                                { return 20 * time.Millisecond }
func (stagedAdder) CheckRows(*column.Batch) []formats.Failure               { return nil }
func (stagedAdder) Staged(context.Context) ([]connectors.StagedFile, error) { return nil, nil }
func (stagedAdder) Discard(context.Context, connectors.StagedFile) error    { return nil }
func (stagedAdder) NewStager(_, writer string) connectors.Stager            { return &sumStager{writer: writer} }

func (a stagedAdder) Publish(_ context.Context, file connectors.StagedFile) error {
	a.add(file.Name, 0, 1, file.Bytes)
	return nil
}

// sumStager's files are their sums, which travel as their sizes.
type sumStager struct {
	writer     string
	files, sum int64
}

func (s *sumStager) Write(_ context.Context, rows *column.Batch, from, to int) (int, bool, error) {
	s.sum += total(rows, from, to)
	return to, false, nil
}

func (s *sumStager) Roll(context.Context) ([]connectors.StagedFile, error) {
	file := connectors.StagedFile{Name: fmt.Sprint(s.writer, s.files), Bytes: s.sum}
	s.files, s.sum = s.files+1, 0
	return []connectors.StagedFile{file}, nil
}

func (*sumStager) Close() {}
