package over

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/steplog"
)

// keyed is one shard's state, and the log of the steps that made it.
type keyed struct {
	*state
	log     *steplog.Log
	printer *printer
}

// NewKeyed implements operator.Stateful.
func (o *Operator) NewKeyed() operator.Keyed {
	return &keyed{state: o.newState(), log: steplog.New(o.sizes.Block)}
}

func (k *keyed) items() int { return k.held + k.liveRuns }

// Load implements operator.Keyed.
func (k *keyed) Load(key, value []byte) error {
	err := k.log.Load(key, value, func(step []byte) error {
		if err := k.take(step); err != nil && !errors.Is(err, operator.ErrOvertaken) {
			return err
		}
		k.log.Note(k.items())
		columns := k.op.rows
		if step[1] == remembered {
			columns = k.op.runs
		}
		if step[1] != emitted && !bytes.HasPrefix(step, columns.Begin(nil, step[1])) {
			k.log.NoteEdit()
		}
		return nil
	}, k.rebuild)
	if err != nil {
		return fmt.Errorf("load a stored entry of rows for window functions: %w", err)
	}
	return nil
}

// Merge implements operator.Keyed.
func (k *keyed) Merge(block []byte) error {
	err := k.take(block)
	if err == nil || errors.Is(err, operator.ErrOvertaken) {
		k.log.Add(block)
		k.log.Note(k.items())
	}
	if err != nil {
		return fmt.Errorf("merge a block of rows for window functions: %w", err)
	}
	return nil
}

// Emit implements operator.Keyed.
func (k *keyed) Emit(watermark int64, out func(*column.Batch, []operator.Failure) bool) (more bool) {
	if !k.Due(watermark) {
		return false
	}
	if k.printer == nil {
		k.printer = k.op.newPrinter()
	}
	k.printer.out = out
	taken := k.emit(watermark, math.MaxInt, k.printer)
	k.printer.out = nil
	k.log.AddEmission(emitted, watermark, taken)
	return k.Due(watermark)
}

// Save implements operator.Keyed.
func (k *keyed) Save(j operator.Journal) { k.log.Store(j, k.items(), k.rebuild) }

// rebuild is a steplog.Rebuild.
func (k *keyed) rebuild(add func(step []byte)) {
	var steps [][]byte
	k.snapshot(1, func(_ int, block []byte) { steps = append(steps, block) })
	if k.liveRuns*8 < len(k.runs) || k.items() == 0 || k.rows.Memory() > 8*(k.log.Weight()+k.op.sizes.Block) {
		k.state, k.printer = k.op.newState(), nil
	}
	k.reset()
	for i, step := range steps {
		mustRead(k.take(step))
		add(step)
		steps[i] = nil
	}
	k.log.Note(k.items())
}

func mustRead(err error) {
	if err != nil {
		panic(fmt.Sprintf("over: cannot read a block that was just written: %v", err))
	}
}

// Open implements operator.Keyed.
func (k *keyed) Open() (first, last int64, ok bool) {
	if first, ok = k.waiting.First(); len(k.queue) > 0 {
		first, ok = k.queue[0].At, true
	}
	if !ok {
		return 0, 0, false
	}
	return first + 1, k.lastTime + 1, true
}

// Dump implements operator.Keyed. It gives the rows that are held, with the results that they get if no more come.
func (k *keyed) Dump(out func(*column.Batch, []operator.Failure)) {
	s, p := k.op.newState(), k.op.newPrinter()
	k.snapshot(1, func(_ int, block []byte) { mustRead(s.take(block)) })
	p.out = operator.Always(out)
	s.emit(math.MaxInt64, math.MaxInt, p)
}

// Split implements operator.Keyed.
func (k *keyed) Split(shards int, send func(shard int, block []byte)) { k.snapshot(shards, send) }

// Memory implements operator.Keyed.
func (k *keyed) Memory() int64 { return int64(k.memory() + k.log.Memory()) }
