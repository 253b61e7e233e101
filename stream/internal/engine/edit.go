package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/state"
)

// editor changes the checkpoints of a stopped pipeline. It does so as the group's only member,
// so its commit is fenced like any other.
type editor struct {
	*Replica
	writer  string
	log     state.Log
	view    *state.View
	commit  state.Commit
	changes []string
	// shuffleEnds has that of every shard that it has taken.
	shuffleEnds map[int]int64
}

// edit returns what change says that it would do, and with apply also commits it.
func edit(ctx context.Context, cfg Config, apply bool, change func(*editor) error) (_ []string, err error) {
	e := &editor{Replica: New(cfg), view: state.NewView()}
	e.writer = e.cfg.Runtime.NewID()
	e.log, err = cfg.OpenLog(ctx, state.Session{Writer: e.writer, Plan: cfg.PlanID, Shards: cfg.Shards, Wake: e.signal})
	if err != nil {
		return nil, err
	}
	defer func() {
		leaveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveWait)
		defer cancel()
		_ = e.log.Leave(leaveCtx)
		err = errors.Join(err, e.log.Close())
	}()
	if _, err := e.take(ctx, nil); err != nil {
		return nil, err
	}
	if e.view.Pipeline == nil {
		return nil, ErrNoCheckpoint
	}
	if err := change(e); err != nil || !apply || len(e.commit.Checkpoints) == 0 {
		return e.changes, err
	}
	e.commit.Offsets = append(e.commit.Offsets, state.Offset{Unit: state.ShardUnit(0), Offset: shufflePosition(e.view, state.ShardUnit(0))})
	_, err = e.log.Commit(ctx, &e.commit)
	return e.changes, err
}

// take waits until the editor owns shard 0 and the given units. It returns the group offsets of
// theirs that weir did not set.
func (e *editor) take(ctx context.Context, units []state.Unit) ([]state.Offset, error) {
	units = append([]state.Unit{state.ShardUnit(0)}, units...)
	e.log.Offer(units)
	for {
		a, err := e.log.Assignment()
		switch {
		case err != nil || ctx.Err() != nil:
			return nil, errors.Join(err, ctx.Err())
		case len(a.Members) > 1:
			return nil, ErrNotAlone
		case !slices.ContainsFunc(units, func(u state.Unit) bool { return !slices.Contains(a.Units, u) }):
			adoption, err := e.log.Adopt(ctx, units)
			if err != nil {
				return nil, err
			}
			e.shuffleEnds = adoption.ShuffleEnds
			return adoption.Foreign, e.view.Apply(e.log.Changes())
		}
		e.cfg.Runtime.Wait(e.wake, 100*time.Millisecond)
	}
}

func (e *editor) say(format string, args ...any) {
	e.changes = append(e.changes, fmt.Sprintf(format, args...))
}

func (e *editor) amend(change func(*state.Pipeline)) {
	e.commit.Checkpoints = append(e.commit.Checkpoints, state.Encode(state.PipelineKey, revise(*e.view.Pipeline, change)))
}
