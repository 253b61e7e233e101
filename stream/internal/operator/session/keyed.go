package session

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/steplog"
)

// keyed is one shard's state, and the log of the steps that made it.
type keyed struct {
	*state
	log     *steplog.Log
	printer printer
}

// NewKeyed implements operator.Stateful.
func (o *Operator) NewKeyed() operator.Keyed {
	return &keyed{state: o.newState(), log: steplog.New(o.blockBytes)}
}

// expires reports whether the watermark ends sessions and makes rows late.
func (o *Operator) expires() bool { return o.ttl > 0 || o.spec.Mode == operator.Append }

// mustRead is for blocks that were read before, or have just been written.
func mustRead(err error) {
	if err != nil {
		panic(fmt.Sprintf("session: cannot read a block that is known to be sound: %v", err))
	}
}

// take takes one step.
func (s *state) take(step []byte) error {
	kind, r, err := steplog.Open(step)
	switch {
	case err != nil:
		return err
	case kind > emitted:
		return packed.ErrCorrupt
	case kind == emitted:
		watermark, taken := r.Varint(), int(r.Uvarint())
		if r.Close() != nil || s.emit(watermark, taken, nil) != taken {
			return packed.ErrCorrupt
		}
		return nil
	case kind == arrived && s.op.spec.Mode == operator.Complete && len(s.queue) > 0:
		block := bytes.Clone(r.Rest())
		if err := s.op.newState().merge(kind, &r); err != nil {
			return err
		}
		s.held = append(s.held, block)
		return nil
	}
	return s.merge(kind, &r)
}

// Load implements operator.Keyed.
func (k *keyed) Load(key, value []byte) error {
	err := k.log.Load(key, value, func(step []byte) error {
		err := k.take(step)
		if k.block.edited {
			k.log.NoteEdit()
		}
		if k.log.Note(k.live); errors.Is(err, operator.ErrOvertaken) {
			return nil
		}
		return err
	}, k.rebuild)
	if err != nil {
		return fmt.Errorf("load a stored entry of groups: %w", err)
	}
	return nil
}

// Merge implements operator.Keyed.
func (k *keyed) Merge(block []byte) error {
	err := k.take(block)
	if err == nil || errors.Is(err, operator.ErrOvertaken) {
		k.log.Add(block)
		k.log.Note(k.live)
	}
	if err != nil {
		return fmt.Errorf("merge a block of groups: %w", err)
	}
	return nil
}

// Emit implements operator.Keyed.
func (k *keyed) Emit(watermark int64, out func(*column.Batch, []operator.Failure) bool) (more bool) {
	if !k.Due(watermark) {
		return false
	}
	if k.printer.Batch == nil {
		k.printer.Batch = column.NewBatch(k.op.schema)
	}
	k.printer.out = out
	taken := k.emit(watermark, math.MaxInt, &k.printer)
	k.printer.out = nil
	k.log.AddEmission(emitted, watermark, taken)
	return k.Due(watermark)
}

// Save implements operator.Keyed.
func (k *keyed) Save(j operator.Journal) { k.log.Store(j, k.live, k.rebuild) }

// rebuild is a steplog.Rebuild.
func (k *keyed) rebuild(add func(step []byte)) {
	steps := k.snapshot()
	if k.live*8 < cap(k.sessions) {
		k.state, k.printer = k.op.newState(), printer{}
	}
	k.reset()
	for i, step := range steps {
		mustRead(k.take(step))
		add(step)
		steps[i] = nil
	}
	k.log.Note(k.live)
}

// snapshot returns steps that lead from nothing to a state that behaves as this one does.
func (s *state) snapshot() (steps [][]byte) {
	add := func(block []byte) { steps = append(steps, block) }
	s.write(queued, slices.DeleteFunc(slices.Clone(s.queue), func(id int32) bool { return s.sessions[id].gone }), add)
	s.write(settled, s.list(func(id int32) bool { return !s.sessions[id].inQueue }), add)
	if s.wanted && s.live > 0 {
		add(emptyBlock())
	}
	for _, block := range s.held {
		add(append([]byte{steplog.Format, arrived}, block...))
	}
	return steps
}

// Open implements operator.Keyed. The first watermark may be too low, if its session has since grown.
func (k *keyed) Open() (first, last int64, ok bool) {
	if k.op.spec.Mode != operator.Append || k.live == 0 {
		return 0, 0, false
	}
	if len(k.queue) > 0 {
		first = k.sessions[k.queue[0]].end
	} else {
		first, _ = k.timers.First()
	}
	return first + 1, k.lastEnd + 1, true
}

// Dump implements operator.Keyed.
func (k *keyed) Dump(out func(*column.Batch, []operator.Failure)) {
	s := k.state
	if len(s.held) > 0 {
		s = k.op.newState()
		for _, step := range k.snapshot() {
			mustRead(s.take(step))
		}
		s.release()
	}
	p := printer{Output: operator.Output{Batch: column.NewBatch(k.op.schema)}}
	p.out = operator.Always(out)
	for ids := range slices.Chunk(s.list(s.shows), stride) {
		p.print(&s.table, ids, false)
	}
	p.Flush(p.out)
}

// Split implements operator.Keyed.
func (k *keyed) Split(shards int, send func(shard int, block []byte)) {
	k.distribute(settled, k.list(func(int32) bool { return true }), make([][]int32, shards), send)
}

// Memory implements operator.Keyed.
func (k *keyed) Memory() int64 { return int64(k.memory() + k.log.Memory()) }
