package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/plan"
)

// restoresAtOnce bounds the memory that rebuilding takes.
const restoresAtOnce = 4

// restored is a shard's state, read back.
type restored struct {
	holding    *holding
	wanted     context.Context // it ends when the shard is given up
	checkpoint *state.Shard
	store      *state.Store
	how        state.Restored
	keyed      []operator.Keyed
	outboxes   []state.Change
	inboxes    [][]byte // keys
	orphans    [][]byte // keys of operators that were reset
}

func (s *session) location(shard int) state.Location {
	return locate(s.pipeline, shard, s.cfg.Disk, s.log)
}

func locate(p *state.Pipeline, shard int, disk state.Disk, log state.Reader) state.Location {
	return state.Location{Disk: disk, Log: log, Incarnation: p.Incarnation + p.Rescaled, Shard: shard}
}

// restoreShards restores the adopted shards, and reports whether all are running.
func (s *session) restoreShards() bool {
	var wanted []*restored
	var locations []state.Location
	for number := range s.pipeline.Shards {
		if h := s.working(state.ShardUnit(number)); h != nil && s.shard(number) == nil {
			cp := s.view.Shards[number]
			if cp == nil {
				cp = &state.Shard{Progress: state.Progress{Incarnation: s.pipeline.Incarnation}}
			}
			wanted, locations = append(wanted, &restored{holding: h, checkpoint: cp}), append(locations, s.location(number))
		}
	}
	// The first shards start together. One that ran ahead of the others would send them its
	// promises through the shuffle, and the directory log has none.
	early := len(s.shards) == 0 && slices.ContainsFunc(s.order, func(u state.Unit) bool {
		return u.IsShard() && !s.held[u].adopted && !s.held[u].leaving()
	})
	if len(wanted) == 0 || early || s.warming.busy || !s.canStart(&s.restoring) {
		return len(wanted) == 0
	}
	operators := s.operators
	for _, r := range wanted {
		r.wanted, r.holding.abandon = context.WithCancel(s.ctx)
	}
	s.attempt(&s.restoring, "restoring state", func(context.Context) (outcome, error) {
		// A rescale that was killed leaves its spool.
		if err := dropSpool(s.cfg.Disk); err != nil {
			return nil, err
		}
		err := inTurns(len(wanted), min(s.cfg.Workers, restoresAtOnce), func(_, i int) error {
			r := wanted[i]
			if err := r.load(r.wanted, locations[i], s.cfg.Plan, operators); r.wanted.Err() == nil {
				return err
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return func() (err error) {
			for _, r := range wanted {
				if err == nil && r.wanted.Err() == nil {
					err = s.addShard(r)
				}
				r.holding.abandon()
			}
			s.shareMemory()
			return err
		}, nil
	})
	return false
}

// load restores the shard. If a value that it must read is damaged, a second try rebuilds the local copy.
func (r *restored) load(ctx context.Context, at state.Location, graph *plan.Plan, operators []state.OperatorEntry) (err error) {
	for range 2 {
		if r.store, r.how, err = state.Restore(ctx, at, r.checkpoint.State); err != nil {
			return err
		}
		if err = r.read(graph, operators); !errors.Is(err, state.ErrDamaged) {
			break
		}
	}
	return err
}

func (r *restored) read(graph *plan.Plan, operators []state.OperatorEntry) error {
	r.keyed, r.outboxes, r.inboxes, r.orphans = nil, nil, nil, nil
	for i, op := range graph.Operators {
		r.keyed = append(r.keyed, op.Stateful.NewKeyed())
		if spiller, ok := r.keyed[i].(operator.Spiller); ok {
			spiller.Attach(journal{r.store, operators[i].Slot})
		}
	}
	for key, size := range r.store.Keys() {
		if key[0] == outboxEntry {
			value, err := r.store.Get(key)
			if err != nil {
				return err
			}
			r.outboxes = append(r.outboxes, state.Change{Key: key, Value: value})
			continue
		}
		if key[0] == inboxEntry && len(key) > inboxKeyHead {
			r.inboxes = append(r.inboxes, key)
			continue
		}
		if key[0] != operatorEntry || len(key) < 5 {
			return fmt.Errorf("%w: this weir knows no entry of kind %q", state.ErrCorrupt, key[0])
		}
		if i := slotIndex(operators, binary.BigEndian.Uint32(key[1:])); i < 0 {
			r.orphans = append(r.orphans, key)
		} else if err := r.readEntry(r.keyed[i], key, size); err != nil {
			return stateFault(operators[i].Query, err)
		}
	}
	return nil
}

func (r *restored) readEntry(keyed operator.Keyed, key []byte, size int) error {
	if spiller, ok := keyed.(operator.Spiller); ok {
		return spiller.Index(key[5:], size)
	}
	value, err := r.store.Get(key)
	if err != nil {
		return err
	}
	return keyed.Load(key[5:], value)
}

func slotIndex(operators []state.OperatorEntry, slot uint32) int {
	return slices.IndexFunc(operators, func(e state.OperatorEntry) bool { return e.Slot == slot })
}

func (s *session) addShard(r *restored) error {
	cp, number := r.checkpoint, int(r.holding.unit.Partition)
	sh := &shard{
		number: number, store: r.store, keyed: r.keyed, merged: make([]bool, len(r.keyed)),
		shuffle: cp.Shuffle, watermarks: map[string]int64{}, promised: map[int]int64{}, outboxes: cp.Outboxes, cut: cutPoint{-1, -1},
		held: maps.Clone(cp.Held),
	}
	maps.Copy(sh.watermarks, cp.Watermarks)
	sh.outlet = newOutlet(s, r.holding, state.ShardKey(number), cp.Progress)
	sh.shard = sh
	s.openLanes(&sh.outlet, cp.Progress, func(*sink) bool { return true })
	for _, key := range r.orphans {
		sh.store.Delete(key)
	}
	s.dropOrphanInboxes(sh, r.inboxes)
	if err := s.restoreOutboxes(sh, cp, r.outboxes); err != nil {
		return err
	}
	s.admitTasks(sh)
	s.shards = append(s.shards, sh)
	s.log.Follow(number, sh.shuffle)

	logger := s.cfg.Logger.With("shard", number, "bytes", cp.State.Bytes, "replayed_blocks", r.how.Blocks)
	switch {
	case cp.State.Entries == 0:
		logger.Debug("resuming", "why", "it holds no state")
	case r.how.Rebuilt == "":
		logger.Info("resuming", "why", "the local copy is good")
	default:
		logger.Info("resuming", "why", "rebuilt from the log, as "+r.how.Rebuilt)
	}
	return nil
}
