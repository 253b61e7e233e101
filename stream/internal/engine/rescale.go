package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/state"
)

// errUnsettled tells that the last run left work in its shards.
var errUnsettled = errors.New("the shards have unfinished work")

// Rescale gives a stopped pipeline another number of shards, and keeps its state. It returns the
// changes in words, and with apply makes them.
//
// The new shards are written to the state logs under a new name, which the old ones' readers skip,
// and one last commit replaces the checkpoints. Until then the pipeline is as it was.
func Rescale(ctx context.Context, cfg Config, shards int, apply bool) ([]string, error) {
	var tasks []state.TaskEntry
	try := func() ([]string, error) {
		return edit(ctx, cfg, apply, func(e *editor) error {
			r := &rescaler{editor: e, old: e.view.Pipeline, shards: shards, inboxes: map[string][]byte{}}
			if tasks = r.old.Tasks; shards == r.old.Shards {
				return nil
			}
			if err := e.cfg.checkOperators(r.old); err != nil {
				return err
			}
			if r.describe(); !apply {
				return nil
			}
			return r.run(ctx)
		})
	}
	changes, err := try()
	if !errors.Is(err, errUnsettled) {
		return changes, err
	}
	if err := settle(ctx, cfg, tasks); err != nil {
		return nil, fmt.Errorf("finish what the last run left in its shards: %w", err)
	}
	if changes, err = try(); errors.Is(err, errUnsettled) {
		return nil, fmt.Errorf("%w again; make sure that no replica starts, and try once more", err)
	}
	return changes, err
}

// settle runs the pipeline without reading on, until the shuffle and the outboxes are empty and nothing is due.
func settle(ctx context.Context, cfg Config, tasks []state.TaskEntry) error {
	cfg.Until = Until{Once: true}
	r := New(cfg)
	r.cfg.Logger.Info("finishing what the last run left in its shards")
	for _, entry := range tasks {
		r.stops[entry.Key()] = math.MinInt64
	}
	return r.Run(ctx)
}

// rescaler is one try at a rescale.
type rescaler struct {
	*editor
	old    *state.Pipeline
	shards int
	// operators has the entry of each of the plan's, or a slot of 0 for one that has never run.
	operators []state.OperatorEntry
	// announced is the Pipeline checkpoint while the new shards are written, and next the one after.
	announced, next *state.Pipeline
	spool           spool
	// inboxes has the entries of every queue's inbox, by key.
	inboxes map[string][]byte
}

func (r *rescaler) describe() {
	var size int64
	for _, cp := range r.view.Shards {
		size += cp.State.Bytes
	}
	r.say("deliver the rows that the last run left on their way, if any, without reading on")
	r.say("move %.1f MiB of state from %d shards to %d; positions, watermarks and open windows stay", float64(size)/(1<<20), r.old.Shards, r.shards)
	if r.cfg.Shards != r.shards {
		r.say("leave the pipeline file as it is: set state.shards to %d there", r.shards)
	}
}

func (r *rescaler) run(ctx context.Context) error {
	for _, op := range r.cfg.Plan.Operators {
		r.operators = append(r.operators, r.old.Operators[op.ID])
	}
	if err := r.takeAll(ctx); err != nil {
		return err
	}
	if err := r.checkSettled(ctx); err != nil {
		return err
	}
	r.announced = revise(*r.old, func(p *state.Pipeline) { p.Retired = r.retired(r.old.Shards) })
	r.next = revise(*r.announced, func(p *state.Pipeline) {
		p.Shards, p.Rescaled, p.Retired = r.shards, r.cfg.Runtime.NewID(), r.retired(r.shards)
		for i := range p.Tasks {
			p.Tasks[i].Shard = i % r.shards
		}
	})
	checkpoints, err := r.moveState(ctx)
	if err != nil {
		return err
	}
	r.commit.Checkpoints = []state.Entry{state.Encode(state.PipelineKey, r.next)}
	for number := range max(r.shards, r.old.Shards) {
		entry := state.Entry{Key: state.ShardKey(number)}
		if number < r.shards {
			entry = state.Encode(entry.Key, checkpoints[number])
		}
		if r.commit.Checkpoints = append(r.commit.Checkpoints, entry); number > 0 { // the editor adds shard 0
			r.commit.Offsets = append(r.commit.Offsets, r.offsetOf(number))
		}
	}
	return r.checkAlone()
}

// takeAll takes every unit, old and new, so that no replica that starts meanwhile can do anything.
func (r *rescaler) takeAll(ctx context.Context) error {
	units := unitsOf(r.old, r.cfg.Plan)
	for number := r.old.Shards; number < r.shards; number++ {
		units = append(units, state.ShardUnit(number))
	}
	_, err := r.take(ctx, units[1:])
	return err
}

func (r *rescaler) checkAlone() error {
	a, err := r.log.Assignment()
	if err == nil && len(a.Members) > 1 {
		return ErrNotAlone
	}
	return err
}

// checkSettled makes sure that no sink waits for a shard, and no bundle in the shuffle.
func (r *rescaler) checkSettled(ctx context.Context) error {
	unread := map[int]bool{}
	for number := range r.old.Shards {
		cp := r.view.Shards[number]
		if cp == nil || len(cp.Sinks) > 0 {
			return errUnsettled
		}
		// What lies between may be only the marks that end transactions.
		if cp.Shuffle < r.shuffleEnds[number] {
			unread[number] = true
			r.log.Follow(number, cp.Shuffle)
		}
	}
	for len(unread) > 0 {
		arrivals, err := r.log.Receive()
		if err = errors.Join(err, ctx.Err(), r.checkAlone()); err != nil {
			return err
		}
		for _, a := range arrivals {
			if len(a.Blocks) > 0 {
				return errUnsettled
			}
			if a.Next >= r.shuffleEnds[a.Shard] {
				delete(unread, a.Shard)
			}
		}
		if len(arrivals) == 0 {
			r.cfg.Runtime.Wait(r.wake, longestSleep)
		}
	}
	return nil
}

// retired lists the logs that may have blocks, and no shard if there are this many.
func (r *rescaler) retired(shards int) map[int]int64 {
	all := map[int]int64{}
	maps.Copy(all, r.old.Retired)
	for number := range max(r.shards, r.old.Shards) {
		all[number] = r.shuffleEnds[number]
	}
	maps.DeleteFunc(all, func(number int, _ int64) bool { return number < shards })
	return all
}

func (r *rescaler) offsetOf(number int) state.Offset {
	return state.Offset{Unit: state.ShardUnit(number), Offset: r.shuffleEnds[number]}
}

// newCheckpoint describes a new shard, but for its state. One that has an old one's number goes on
// counting its outboxes' rows, as the sinks' cursors do. Any other needs an incarnation that no cursor has.
func (r *rescaler) newCheckpoint(number int, watermarks map[string]int64) *state.Shard {
	cp := &state.Shard{Shuffle: r.shuffleEnds[number], Watermarks: watermarks, Open: map[string]int64{}}
	if old := r.view.Shards[number]; old != nil {
		cp.Progress, cp.Outboxes = old.Progress, old.Outboxes
	} else {
		cp.Incarnation = r.cfg.Runtime.NewID()
	}
	cp.Writer, cp.Time = r.writer, r.cfg.Runtime.Now().UTC()
	return cp
}

// newWatermarks returns what the new shards have been promised. With the shuffle empty, the old
// ones differ only over tasks that have not begun. Such a task begins at the highest that any shard
// has for it, and one that some shard has not heard of is admitted afresh.
func (r *rescaler) newWatermarks() map[string]int64 {
	all := map[string]int64{}
	maps.Copy(all, r.view.Shards[0].Watermarks)
	for _, cp := range r.view.Shards {
		for key, highest := range all {
			if watermark, ok := cp.Watermarks[key]; ok {
				all[key] = max(highest, watermark)
			} else {
				delete(all, key)
			}
		}
	}
	fresh := maps.Clone(all)
	maps.DeleteFunc(fresh, func(key string, _ int64) bool { return strings.HasPrefix(key, promisePrefix) })
	// A new shard of an operator has keys from any of the old, so it can promise only what they all have.
	for _, entry := range r.operators {
		var promises []int64
		for from := range r.old.Shards {
			if promised, ok := all[promiseKey(entry.Slot, from)]; ok {
				promises = append(promises, promised)
			}
		}
		for from := 0; len(promises) == r.old.Shards && from < r.shards; from++ {
			fresh[promiseKey(entry.Slot, from)] = slices.Min(promises)
		}
	}
	return fresh
}
