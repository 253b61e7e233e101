// Package lookup keeps the rows of look-up tables in memory, for queries to join with.
//
// A load builds a new set of rows with all its indexes, beside the one in use, and then swaps it in.
// A search therefore sees one whole version of a table, and takes no lock unless it has to fetch.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/sleep"
)

const (
	// A load that failed is tried again after a pause that doubles between these.
	firstPause, longestPause = 250 * time.Millisecond, 10 * time.Second
	// stopGrace lets the last micro-batch of a run that is told to stop still fetch its rows.
	stopGrace = 2 * time.Second
)

// Spec is what a table is made from.
type Spec struct {
	Name   string
	Schema column.Schema
	// One of From and Topic is set.
	From  connectors.Table
	Topic *Topic
	// Refresh is the time from the end of one load to the start of the next, or 0 for never.
	Refresh time.Duration
	// Memory bounds the bytes of one version of the rows, with its indexes.
	Memory int
	// Fetch is nil unless keys that are not found are asked of From.
	Fetch *Fetch
	// Dimension is nil unless joins add the members that they do not find.
	Dimension *Dimension
	// Report is told of each failure, and with nil of each success.
	Report func(what string, err error)
	Logger *slog.Logger
}

// Table is an operator.Table.
type Table struct {
	spec   Spec
	ctx    context.Context
	cancel func()
	// indexed has the columns of each index. It is fixed once the table has started.
	indexed [][]int
	cache   *cache
	// dimension, if it is set, has the rows, and current only their number at the last load.
	dimension *dimension

	start   sync.Once
	started atomic.Bool
	// joined tells that a query has asked for an index.
	joined  bool
	running sync.WaitGroup
	// current is nil until a load has succeeded, and failure is then why the last one did not.
	current atomic.Pointer[rowSet]
	failure atomic.Pointer[error]
	// tried is closed after the first load, and settled when one has succeeded or none ever will.
	tried, settled chan struct{}
}

// New returns a table that works until shortly after ctx ends. It connects to nothing. The caller closes it.
func New(ctx context.Context, spec Spec) *Table {
	t := &Table{spec: spec, tried: make(chan struct{}), settled: make(chan struct{})}
	own, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	t.ctx, t.cancel = own, func() {
		forget()
		cancel()
	}
	if spec.Fetch != nil {
		t.indexed, t.cache = [][]int{spec.Fetch.Key}, &cache{table: t, Fetch: *spec.Fetch, now: time.Now}
	}
	if spec.Dimension != nil {
		t.dimension = newDimension(t)
	}
	return t
}

// Close stops the loading, and waits for it.
func (t *Table) Close() {
	t.cancel()
	t.running.Wait()
}

func (t *Table) what() string { return "table " + t.spec.Name }

// Start begins to load and refresh the table in the background, unless it has begun.
func (t *Table) Start() {
	t.start.Do(func() {
		t.started.Store(true)
		t.running.Go(t.keep)
	})
}

// Await starts the table, and waits through any outage until it has its rows.
// If ctx ends first, the error says what was in the way.
func (t *Table) Await(ctx context.Context) error {
	t.Start()
	select {
	case <-t.settled:
	case <-ctx.Done():
	}
	_, err := t.loaded()
	return err
}

// ready starts the table if need be, and waits for its first load alone.
func (t *Table) ready() (*rowSet, error) {
	if t.current.Load() == nil {
		t.Start()
		<-t.tried
	}
	return t.loaded()
}

func (t *Table) loaded() (*rowSet, error) {
	if rows := t.current.Load(); rows != nil {
		return rows, nil
	}
	if err := t.failure.Load(); err != nil {
		return nil, fmt.Errorf("%s cannot be loaded: %w", t.what(), *err)
	}
	return nil, fmt.Errorf("%s is still being loaded", t.what())
}

// keep loads the table until that works, and then again at each interval.
func (t *Table) keep() {
	tried, settled := sync.OnceFunc(func() { close(t.tried) }), sync.OnceFunc(func() { close(t.settled) })
	defer tried()
	defer settled()
	var loadedAt time.Time
	for pause := firstPause; ; {
		began, old := time.Now(), t.current.Load()
		err := t.Load(t.ctx)
		wait := t.spec.Refresh
		switch {
		case t.ctx.Err() != nil:
			return
		case err == nil:
			t.spec.Report(t.what(), nil)
			t.logLoad(old, time.Since(began))
			if loadedAt, pause = began, firstPause; wait == 0 {
				return
			}
			settled()
		case old == nil:
			if t.failure.Store(&err); errors.Is(err, connectors.ErrPermanent) {
				return
			}
			t.spec.Report(t.what(), fmt.Errorf("no row is joined until it is loaded: %w", err))
			wait, pause = pause, min(2*pause, longestPause)
		default:
			t.spec.Report(t.what(), fmt.Errorf("it cannot be refreshed, so it keeps the %d rows that it had at %s: %w",
				old.rows.Rows, loadedAt.UTC().Format(time.RFC3339), err))
			// A table that is too large would only be read to the limit again.
			if !errors.Is(err, connectors.ErrPermanent) {
				wait, pause = min(wait, pause), min(2*pause, max(longestPause, wait/10))
			}
		}
		tried()
		if !sleep.For(t.ctx, wait) {
			return
		}
	}
}

func (t *Table) logLoad(old *rowSet, took time.Duration) {
	rows, level := t.current.Load(), slog.LevelDebug
	size, fetched := rows.size(), t.cache != nil && t.cache.Only
	if t.dimension != nil {
		size, fetched = t.dimension.cache.size(), !t.dimension.Preload
	}
	if old == nil && !fetched {
		level = slog.LevelInfo
	}
	t.spec.Logger.Log(t.ctx, level, "loaded "+t.what(), "rows", rows.rows.Rows, "bytes", size, "took", took.Round(time.Millisecond))
}

// Load reads the table now. Only a table that is never refreshed may be loaded from outside, after Await.
func (t *Table) Load(ctx context.Context) (err error) {
	rows := t.newRows()
	switch {
	case t.spec.Topic != nil:
		rows, err = t.spec.Topic.load(ctx, t.current.Load(), rows)
	case t.dimension != nil:
		rows.rows.Rows, err = t.dimension.load(ctx)
	case t.cache != nil && t.cache.Only:
	default:
		err = t.spec.From.Read(ctx, t.spec.Schema, nil, rows.add)
	}
	if err == nil {
		t.current.Store(rows)
	}
	return err
}

func (t *Table) newRows() *rowSet { return newRowSet(t.spec.Schema, t.indexed, t.spec.Memory) }

// indexOn returns the number of the index on the columns, which it adds if that is still possible.
func (t *Table) indexOn(columns []int) (int, error) {
	if i := slices.IndexFunc(t.indexed, func(other []int) bool { return slices.Equal(other, columns) }); i >= 0 {
		return i, nil
	}
	if t.started.Load() {
		return 0, fmt.Errorf("%s is in use, and can take no further index", t.what())
	}
	t.indexed = append(t.indexed, slices.Clone(columns))
	return len(t.indexed) - 1, nil
}
