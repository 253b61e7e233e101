package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/memlog"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

// ErrNoCheckpoint means that the pipeline has never committed.
var ErrNoCheckpoint = errors.New("the pipeline has no checkpoint yet; it gets one when it first runs")

const (
	// lagWait bounds the wait for a source, without which a report is still worth having.
	lagWait = 5 * time.Second
	// dumpTries is how often a dump starts a shard again because its owner cut the log meanwhile.
	dumpTries = 5
)

func refresh(ctx context.Context, view *state.View, log state.Reader) error {
	if err := log.Sync(ctx); err != nil {
		return err
	}
	if err := view.Apply(log.Changes()); err != nil {
		return err
	}
	if view.Pipeline == nil {
		return ErrNoCheckpoint
	}
	return nil
}

// Inspect reports what the pipeline has committed, whether it runs or not.
func Inspect(ctx context.Context, cfg Config, log state.Reader) (Report, error) {
	view := state.NewView()
	if err := refresh(ctx, view, log); err != nil {
		return Report{}, err
	}
	p := view.Pipeline
	report := Report{Incarnation: p.Incarnation, Tasks: []TaskReport{}, Shards: []ShardReport{}}
	for i, src := range cfg.Plan.Sources {
		var partitions []connectors.Partition
		first := len(report.Tasks)
		for _, known := range tasksOf(p, src.Name) {
			partitions = append(partitions, known.Partition)
			report.Tasks = append(report.Tasks, reportTask(cfg.Plan, known.TaskEntry, checkpointOrStart(view, known, time.Time{})))
		}
		askCtx, cancel := context.WithTimeout(ctx, lagWait)
		if extents, err := cfg.Sources[i].Connector.Extents(askCtx, partitions); err == nil {
			for j, extent := range extents {
				report.Tasks[first+j].setLag(extent)
			}
		}
		cancel()
	}
	for number := range p.Shards {
		if cp := view.Shards[number]; cp != nil {
			report.Shards = append(report.Shards, reportShard(cfg.Plan, number, cp))
		}
	}
	return report, nil
}

func checkpointOrStart(view *state.View, known knownTask, now time.Time) *state.Task {
	if cp := view.Tasks[known.key]; cp != nil {
		return cp
	}
	return newTaskCheckpoint(view.Pipeline, known.TaskEntry, now)
}

// Dump gives out a query's open groups as its result would have them now, one shard after another.
func Dump(ctx context.Context, cfg Config, log state.Reader, query string, out func(*column.Batch) error) error {
	i := len(cfg.Plan.Operators) - 1 // of several, the last gives the result
	for i >= 0 && cfg.Plan.Operators[i].Query != query {
		i--
	}
	if i < 0 {
		return fmt.Errorf("query %s keeps no state", query)
	}
	op, view := cfg.Plan.Operators[i], state.NewView()
	if err := refresh(ctx, view, log); err != nil {
		return err
	}
	if err := cfg.checkOperators(view.Pipeline); err != nil {
		return err
	}
	runner := op.Flow.Step.NewRunner()
	warn := func(failed []operator.Failure) {
		if len(failed) > 0 && cfg.Logger != nil {
			cfg.Logger.Warn("some groups have no result as they stand", "groups", len(failed), "error", failed[0].Err)
		}
	}
	for number := range view.Pipeline.Shards {
		keyed, err := readShard(ctx, cfg.Plan, view, log, number)
		if err != nil {
			return err
		}
		if keyed == nil {
			continue
		}
		keyed[i].Dump(func(rows *column.Batch, failed []operator.Failure) {
			if err != nil {
				return
			}
			warn(failed)
			runner.RunInParts(withoutFailed(rows, failed), time.Now(), func(result operator.Rows, failed []operator.Failure) bool {
				if warn(failed); result.Rows > 0 {
					err = out(result.Batch)
				}
				return err == nil
			})
			if outage := runner.Err(); outage != nil {
				err = fmt.Errorf("query %s cannot be read: %w", query, outage)
			}
		})
		if err = errors.Join(err, spillFault(query, keyed[i])); err != nil {
			return err
		}
	}
	return nil
}

// readShard rebuilds a shard in memory. It returns nil for one that has never committed.
func readShard(ctx context.Context, graph *plan.Plan, view *state.View, log state.Reader, number int) ([]operator.Keyed, error) {
	for try := 1; view.Shards[number] != nil; try++ {
		operators := make([]state.OperatorEntry, len(graph.Operators))
		for i, op := range graph.Operators {
			operators[i] = view.Pipeline.Operators[op.ID]
		}
		r := &restored{checkpoint: view.Shards[number]}
		at := locate(view.Pipeline, number, memlog.NewDisk(), log)
		if err := r.load(ctx, at, graph, operators); !errors.Is(err, state.ErrCorrupt) || try == dumpTries {
			return r.keyed, err
		}
		if err := refresh(ctx, view, log); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
