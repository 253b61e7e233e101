package engine

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/window"
)

// A shard's entries start with their kind.
const (
	operatorEntry = 'k' // then the operator's slot, and its own key
	outboxEntry   = 'o' // then the sink's name, a zero byte and the first row's offset
	inboxEntry    = 'i' // see inboxKey
)

// shard holds one range of key groups for every operator, and an outbox for every sink.
type shard struct {
	outlet
	number int
	store  *state.Store
	keyed  []operator.Keyed // by operator
	merged []bool           // by operator: since its last Emit
	// mergedBytes measures what was merged since the last commit.
	mergedBytes int
	// more tells that an emission was cut short.
	more       bool
	shuffle    int64
	watermarks map[string]int64 // by upstream task
	// held keeps a source's watermark at its floor until the shuffle is merged up to a position.
	held map[string]int64
	// promised has, by operator, the last watermark that it gave the operators below. promises wait to be sent.
	promised map[int]int64
	promises []promise
	// outboxes counts the rows ever put in each outbox when the shard was restored. A sink that is
	// gone may come back, and its cursor with it.
	outboxes map[string]int64

	last      *state.Shard // what the last commit said, but for the state
	committed cutPoint     // the log below it is no longer needed
	cut       cutPoint
}

type cutPoint struct{ state, shuffle int64 }

func (s *session) shard(number int) *shard {
	if i := slices.IndexFunc(s.shards, func(sh *shard) bool { return sh.number == number }); i >= 0 {
		return s.shards[i]
	}
	return nil
}

// admitTasks makes the shard wait for every task of the pipeline. One that is new to it starts
// at the watermark that the shard has reached.
func (s *session) admitTasks(sh *shard) {
	s.forgetPromises(sh)
	s.forgetRetired(sh)
	for _, src := range s.sources {
		if !src.stateful || sh.holds(src.Name) {
			continue
		}
		reached := sh.watermark(src)
		if floor, ok := sh.watermarks[floorPrefix+src.Name]; ok {
			reached = max(reached, floor)
		}
		for _, known := range src.all {
			if _, ok := sh.watermarks[known.key]; !ok {
				sh.watermarks[known.key], s.urgent = reached, true
			}
		}
	}
}

// floorPrefix and a source's name are the key, among a shard's watermarks, of the one that the source
// had when a seek last dropped tasks of it. No new task starts below that.
const floorPrefix = "floor/"

// watermark returns the lowest that the source's tasks have promised.
func (sh *shard) watermark(src *source) int64 {
	if !sh.holds(src.Name) {
		return lowestPromise(sh.watermarks, src.all)
	}
	if floor, ok := sh.watermarks[floorPrefix+src.Name]; ok {
		return floor
	}
	return window.None
}

// holds reports whether bundles may yet come from tasks of the source that a seek dropped. Until they have,
// no window may close for their absence, and no task is admitted, since it could have the key of one of them.
func (sh *shard) holds(source string) bool {
	_, held := sh.held[source]
	return held
}

// dropped reports whether a promise is from such a task.
func (sh *shard) dropped(task string) bool {
	for source := range sh.held {
		if _, admitted := sh.watermarks[task]; !admitted && strings.HasPrefix(task, state.TaskPrefix(source)) {
			return true
		}
	}
	return false
}

// endHolds lets go of the sources whose dropped tasks have nothing left in the shuffle.
func (s *session) endHolds(sh *shard) {
	before := len(sh.held)
	if maps.DeleteFunc(sh.held, func(_ string, until int64) bool { return sh.shuffle >= until }); len(sh.held) < before {
		s.admitTasks(sh)
	}
}

func lowestPromise(watermarks map[string]int64, tasks []knownTask) int64 {
	lowest := int64(math.MaxInt64)
	for _, known := range tasks {
		if promised, ok := watermarks[known.key]; ok {
			lowest = min(lowest, promised)
		}
	}
	if lowest == math.MaxInt64 {
		return window.None
	}
	return lowest
}

// journal files an operator's entries under its slot.
type journal struct {
	store *state.Store
	slot  uint32
}

func (j journal) key(key []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{operatorEntry}, j.slot), key...)
}

func (j journal) Put(key, value []byte) { j.store.Put(j.key(key), value) }
func (j journal) Delete(key []byte)     { j.store.Delete(j.key(key)) }

// checkpointOf describes the shard as it stands, but for its state, and who commits it and when.
func (s *session) checkpointOf(sh *shard) *state.Shard {
	cp := &state.Shard{
		Progress: sh.progress(), Shuffle: sh.shuffle, Watermarks: maps.Clone(sh.watermarks), Held: maps.Clone(sh.held),
		Outboxes: map[string]int64{}, Open: map[string]int64{},
	}
	maps.Copy(cp.Outboxes, sh.outboxes)
	cp.Pressed, cp.Uses = sh.more, s.usesFor(&sh.outlet)
	for _, l := range sh.eachLane() {
		if l.outbox.next > 0 {
			cp.Outboxes[l.sink.Name] = l.outbox.next
		}
		cp.Pressed = cp.Pressed || len(l.queue) > 0 && s.pressed(l.sink)
	}
	for i, op := range s.cfg.Plan.Operators {
		if first, _, ok := sh.keyed[i].Open(); ok {
			cp.Open[op.ID] = first
		}
	}
	return cp
}
