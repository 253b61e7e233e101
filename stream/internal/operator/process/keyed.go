package process

import (
	"bytes"
	"fmt"
	"math"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
	"github.com/weirstream/weir/stream/internal/operator/steplog"
)

// keyed is one shard's state, and the log of the steps that made it.
type keyed struct {
	*state
	log     *steplog.Log
	runner  *runner
	changes *rowblock.Writer
}

// NewKeyed implements operator.Stateful.
func (o *Operator) NewKeyed() operator.Keyed {
	return &keyed{state: o.newState(), log: steplog.New(o.sizes.Block)}
}

func (k *keyed) items() int { return k.held + k.live }

// Load implements operator.Keyed.
func (k *keyed) Load(key, value []byte) error {
	err := k.log.Load(key, value, func(step []byte) error {
		if err := k.take(step); err != nil {
			return err
		}
		k.log.Note(k.items())
		if step[1] == arrived && !bytes.HasPrefix(step, k.op.rows.Begin(nil, arrived)) {
			k.log.NoteEdit()
		}
		return nil
	}, k.rebuild)
	if err != nil {
		return fmt.Errorf("load a stored entry of function %s: %w", k.op.spec.Name, err)
	}
	return nil
}

// Merge implements operator.Keyed.
func (k *keyed) Merge(block []byte) error {
	if err := k.take(block); err != nil {
		return fmt.Errorf("merge a block of rows for function %s: %w", k.op.spec.Name, err)
	}
	k.log.Add(block)
	k.log.Note(k.items())
	return nil
}

// Emit implements operator.Keyed.
func (k *keyed) Emit(watermark int64, out func(*column.Batch, []operator.Failure) bool) (more bool) {
	if !k.Due(watermark) {
		return false
	}
	if k.runner == nil {
		k.runner, k.changes = k.op.newRunner(), rowblock.NewWriter(k.op.keys, changed, 1, k.op.sizes.Block)
	}
	rows := k.runner.run(k.state, watermark, out)
	k.log.AddEmission(handled, watermark, rows)
	for _, id := range k.runner.dirty {
		k.writeKey(k.changes, id)
	}
	k.changes.Flush(func(_ int, block []byte) { k.log.Add(block) })
	k.log.Note(k.items())
	return k.Due(watermark)
}

// Save implements operator.Keyed.
func (k *keyed) Save(j operator.Journal) { k.log.Store(j, k.items(), k.rebuild) }

// rebuild is a steplog.Rebuild.
func (k *keyed) rebuild(add func(step []byte)) {
	k.state = k.clone(add)
	k.log.Note(k.items())
}

// clone makes a new state from a snapshot, and shows add its steps.
func (s *state) clone(add func(step []byte)) *state {
	next := s.op.newState()
	s.snapshot(1, func(_ int, block []byte) {
		if err := next.take(block); err != nil {
			panic(fmt.Sprintf("process: cannot read a block that was just written: %v", err))
		}
		add(block)
	})
	return next
}

// Open implements operator.Keyed. Only rows count, so a drain goes as far as the last of them and leaves
// later timers set: they may set others without end, and the end of a run is no reason for an alarm.
func (k *keyed) Open() (first, last int64, ok bool) {
	if first, ok = k.waiting.First(); len(k.queue) > 0 {
		first, ok = k.queue[0].At, true
	}
	if !ok {
		return 0, 0, false
	}
	return first + 1, k.lastTime + 1, true
}

// Dump implements operator.Keyed. It gives what the held rows and the timers emit if no more rows come.
func (k *keyed) Dump(out func(*column.Batch, []operator.Failure)) {
	s, r := k.clone(func([]byte) {}), k.op.newRunner()
	for s.Due(math.MaxInt64) {
		r.run(s, math.MaxInt64, operator.Always(out))
	}
}

// Split implements operator.Keyed.
func (k *keyed) Split(shards int, send func(shard int, block []byte)) { k.snapshot(shards, send) }

// Memory implements operator.Keyed.
func (k *keyed) Memory() int64 { return int64(k.memory() + k.log.Memory()) }
