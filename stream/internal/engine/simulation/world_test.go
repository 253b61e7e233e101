package simulation

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/json"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/memlog"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
	"github.com/weirstream/weir/stream/internal/settings"
	"github.com/weirstream/weir/stream/internal/sql"
	"github.com/weirstream/weir/window"
)

var jsonFormat = func() engine.RowFormat {
	f, err := json.Type().New(formats.Spec{Location: time.UTC})
	if err != nil {
		panic(err)
	}
	return f.(engine.RowFormat)
}()

// world is everything outside the replicas.
type world struct {
	scheduler
	pipeline
	cluster    *memlog.Cluster
	committed  *state.View
	machines   []*machine
	partitions []*partition
	events     []*event
	readers    []*reader
	heldUntil  map[int32]time.Time // fetches of these partitions are held up

	// longestRead is the most records of a partition that one poll gives.
	longestRead int
	// largestCommit, if set, is the most messages that the log takes in one commit.
	largestCommit int
	// refusesCommit, if set, chooses commits to fail.
	refusesCommit func(*state.Commit) bool

	// topicMissing makes the source say that something which it names does not exist.
	topicMissing bool

	stormy  bool
	weather weather
	// expectErrors lets a process end with an error, for the script to look at.
	expectErrors bool

	failure      string
	tracing      bool
	traced       []string
	logged       []string
	counts       map[string]int
	mostMessages int
	// The longest lists in any checkpoint.
	mostRefused, mostEarly int
}

// weather has the chance of each fault at each opportunity.
type weather struct{ crash, freeze, refuse, lostReply, lag float64 }

// pipeline is what the replicas run.
type pipeline struct {
	size, slide time.Duration
	policy      window.Policy
	targets     []*target
	shards      int
	input       inputKind
	home        bool
	interval    time.Duration
	limits      engine.Limits
	settings    *settings.Directory
	// parts says how many rows partsQuery makes of an event, and rewrite changes the pipeline before it is planned.
	parts   func(id int) int
	rewrite func(*plan.Spec)
	// adjust changes each process's configuration.
	adjust func(*engine.Config)

	shape string
	graph *plan.Plan
}

func newWorld(seed uint64) *world {
	return &world{
		scheduler: scheduler{rng: rand.New(rand.NewPCG(seed, 1)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)},
		pipeline: pipeline{
			size: time.Second, slide: time.Second, shards: 2, home: true, interval: 200 * time.Millisecond, limits: engine.DefaultLimits(),
			policy: window.Policy{Idle: window.Never, MaxAhead: time.Hour}, parts: func(int) int { return 2 },
		},
		cluster: memlog.New(), committed: state.NewView(), heldUntil: map[int32]time.Time{}, counts: map[string]int{}, longestRead: 12,
	}
}

func (w *world) addMachine() *machine {
	name := string(rune('a' + len(w.machines)))
	w.machines = append(w.machines, &machine{name: name, identity: name, disk: memlog.NewDisk()})
	return w.machines[len(w.machines)-1]
}

func (w *world) addPartition() *partition {
	p := &partition{Partition: connectors.Partition{Topic: "in", Number: int32(len(w.partitions)), ID: "first", Home: w.home}}
	w.partitions = append(w.partitions, p)
	return p
}

func (w *world) addTarget(from string, kind sinkKind) *target {
	t := &target{
		name: fmt.Sprintf("%s_%s", from, kind), from: from, kind: kind, fileRows: 1000, rollAfter: time.Hour,
		visible: map[string]bool{}, cursors: map[string]*cursor{}, rolls: map[string]int64{},
	}
	w.targets = append(w.targets, t)
	return t
}

// The queries: one for each way that rows take to a sink.
const (
	windowsQuery = "windows" // from state, when the watermark says so
	totalsQuery  = "totals"  // from state, in order by key
	partsQuery   = "parts"   // from the source, several rows to a record, and some fail
	stampedQuery = "stamped" // from the source, but not to be had again
)

// plan returns the pipeline's plan, which it builds again only if the test has changed the pipeline.
func (w *world) plan() *plan.Plan {
	if shape := fmt.Sprint(w.size, w.slide, w.policy, len(w.targets)); shape != w.shape {
		w.shape, w.graph = shape, w.buildPlan()
	}
	return w.graph
}

func (w *world) buildPlan() *plan.Plan {
	schema, err := sql.ParseSchema("id INT, k STRING, d INT, ts TIMESTAMP")
	if err != nil {
		panic(err)
	}
	spec := plan.Spec{
		Location: time.UTC,
		Sources:  []plan.SourceSpec{{Name: "e", Schema: schema, EventTime: "ts", Policy: w.policy}},
		Queries: slices.DeleteFunc([]plan.QuerySpec{
			{Name: windowsQuery, SQL: fmt.Sprintf(`SELECT window.start AS start, k, count(*) AS n, collect_list(id) AS ids, sum(id) AS pick
				FROM e WHERE id %% 7 <> 0 GROUP BY window(ts, '%d milliseconds', '%d milliseconds'), k`, w.size.Milliseconds(), w.slide.Milliseconds())},
			{Name: totalsQuery, Mode: operator.Update, SQL: `SELECT k, count(*) AS n FROM e GROUP BY k`},
			{Name: partsQuery, SQL: `SELECT id, part, id + part AS pick, 100 div d AS share FROM e LATERAL VIEW explode(array(0, 1)) t AS part WHERE id % 5 <> 0`},
			{Name: stampedQuery, SQL: `SELECT id, id AS pick, current_timestamp() AS seen, ts FROM e`},
		}, func(q plan.QuerySpec) bool { return !w.runs(q.Name) }),
	}
	for _, q := range trials {
		if w.runs(q.Name) {
			spec.Queries = append(spec.Queries, q.QuerySpec)
		}
	}
	for _, t := range w.targets {
		spec.Sinks = append(spec.Sinks, plan.SinkSpec{Name: t.name, From: t.from})
	}
	if w.rewrite != nil {
		w.rewrite(&spec)
	}
	graph, err := plan.Build(spec)
	if err != nil {
		panic(err)
	}
	return graph
}

func (w *world) runs(query string) bool {
	return slices.ContainsFunc(w.targets, func(t *target) bool { return t.from == query })
}

func (w *world) config(p *process, until engine.Until) engine.Config {
	cfg := engine.Config{
		Name: "sim", File: "sim.yaml", Plan: w.plan(), PlanID: "sim", JSON: jsonFormat,
		Sources: []engine.Source{w.source(p)},
		OpenLog: p.openLog, Disk: faultyDisk{p.machine.disk, p}, Standby: p.machine.standby,
		Shards: w.shards, Interval: w.interval, Until: until, Settings: w.settings,
		Logger: slog.New(logWatch{p: p}), Runtime: p, Workers: 1, Limits: w.limits,
	}
	for _, t := range w.targets {
		cfg.Sinks = append(cfg.Sinks, engine.Sink{Connector: t.connect(p)})
	}
	cfg.Limits.Publications = 1 // more would take goroutines that the scheduler does not know
	if w.adjust != nil {
		w.adjust(&cfg)
	}
	return cfg
}

func (w *world) trace(format string, args ...any) {
	if w.tracing {
		w.traced = append(w.traced, w.now.Format("04:05.000 ")+fmt.Sprintf(format, args...))
	}
}

// fail ends the run. The first failure is the one that counts.
func (w *world) fail(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
	}
}

// play runs a script, which may sleep, to its end or to the first failure.
func (w *world) play(script func()) {
	defer func() {
		if cause := recover(); cause != nil {
			w.fail("panic: %v", cause)
		}
	}()
	over := false
	w.spawn(nil, func() {
		script()
		over = true
	})
	w.run(func() bool { return over || w.failure != "" })
}

// await sleeps until something is so, and fails the run if that takes a minute.
func (w *world) await(what string, so func() bool) {
	for deadline := w.now.Add(time.Minute); !so(); w.sleep(100 * time.Millisecond) {
		if w.now.After(deadline) {
			for _, m := range w.machines {
				if m.process != nil && !m.process.dead && m.process.replica != nil {
					w.trace("%s says %+v", m.name, m.process.replica.Status())
				}
			}
			w.fail("waited a minute for %s", what)
		}
	}
}

// runToEnd runs a process that ends by itself, and returns its error.
func (w *world) runToEnd(m *machine, until engine.Until) error {
	p := w.start(m, until)
	w.await(m.name+" to end", func() bool { return p.dead })
	return p.err
}

func (w *world) caughtUp() bool {
	return !slices.ContainsFunc(w.partitions, func(p *partition) bool {
		cp := w.committed.Tasks[state.TaskEntry{Source: "e", Partition: p.Partition}.Key()]
		return !p.expired && cp == nil || cp != nil && cp.Position.Offset < p.end
	})
}
