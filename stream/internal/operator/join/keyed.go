package join

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/stream/internal/operator"
	"github.com/weirstream/weir/stream/internal/operator/packed"
	"github.com/weirstream/weir/stream/internal/operator/rowblock"
)

var errMovedLate = errors.New("rows from another shard arrived while new ones were being joined")

// keyed is one shard's state.
//
// Runs meet the other side one at a time, each probing the other side's index and then joining its
// own. So every pair is seen once, by whichever of its rows comes second. Nothing expires while a run waits.
type keyed struct {
	op      *Operator
	sides   [2]*side
	results *results
	probing probing
}

// NewKeyed implements operator.Stateful.
func (o *Operator) NewKeyed() operator.Keyed {
	k := &keyed{op: o, sides: [2]*side{o.newSide(0), o.newSide(1)}}
	k.results = o.newResults(k.sides)
	return k
}

// NewHalting is NewKeyed for state that is dropped once halted reports true. Emit then ends soon,
// even where no pair meets the condition, and so nothing comes out for a long time.
func (o *Operator) NewHalting(halted func() bool) operator.Keyed {
	k := o.NewKeyed().(*keyed)
	k.results.halted = halted
	return k
}

// Load implements operator.Keyed.
func (k *keyed) Load(key, value []byte) error {
	err := packed.ErrCorrupt
	if len(key) > 0 && key[0] < 2*keysPerSide {
		err = k.sides[key[0]/keysPerSide].load(key, value)
	}
	if err != nil {
		return fmt.Errorf("load entry %x of a join: %w", key, err)
	}
	return nil
}

// Merge implements operator.Keyed.
func (k *keyed) Merge(block []byte) error {
	if err := k.merge(block); err != nil {
		return fmt.Errorf("merge a block of rows to join: %w", err)
	}
	return nil
}

func (k *keyed) merge(block []byte) error {
	kind, err := rowblock.Kind(block)
	if err != nil {
		return err
	}
	s := k.sides[kind&1]
	if kind&^1 == kindLone && s.outer {
		return s.lone.Push(block)
	}
	rows, err := s.columns.Rows(block)
	switch {
	case err != nil:
		return err
	case kind&^1 == kindNew:
		if s.arrivals.Add(rows) < s.closed {
			return operator.ErrOvertaken
		}
	case kind&^1 != kindMoved:
		return packed.ErrCorrupt
	case k.sides[0].waiting() || k.sides[1].waiting():
		return errMovedLate
	default:
		var moved rowblock.Arrivals
		moved.Add(rows)
		s.seal(&moved)
		s.indexWaiting()
	}
	return nil
}

// Emit implements operator.Keyed.
func (k *keyed) Emit(watermark int64, out func(*column.Batch, []operator.Failure) bool) bool {
	r := k.results
	r.begin(out)
	for _, s := range k.sides {
		s.seal(&s.arrivals)
	}
	// A run that was paused goes on first, since the index that it probes must not change meanwhile.
	order := [2]int{0, 1}
	if k.sides[1].paused {
		order = [2]int{1, 0}
	}
	for _, input := range order {
		for !r.stopped && k.sides[input].waiting() {
			k.probeRun(input)
		}
	}
	r.judge() // before any row is taken for unmatched
	var row rowblock.Row
	for input, s := range k.sides {
		for !r.stopped && !s.lone.Empty() {
			s.lone.Pop(&row)
			r.alone(input, row.Values)
		}
		if !r.stopped {
			s.expire(watermark, func(values []byte) bool { return r.alone(input, values) })
		}
	}
	r.end()
	return k.Due(watermark)
}

// Due implements operator.Keyed.
func (k *keyed) Due(watermark int64) bool {
	for _, s := range k.sides {
		if s.arrivals.Len() > 0 || s.waiting() || !s.lone.Empty() || s.expiring(watermark) {
			return true
		}
	}
	return false
}

// Save implements operator.Keyed.
func (k *keyed) Save(j operator.Journal) {
	for _, s := range k.sides {
		s.save(j)
	}
}

// Open implements operator.Keyed. Only rows that would come out unmatched are open.
func (k *keyed) Open() (first, last int64, ok bool) {
	var edges []int64
	for _, s := range k.sides {
		s.seal(&s.arrivals)
		if from, open := s.edge(&s.firstOpen, 1); open {
			to, _ := s.edge(&s.lastOpen, -1)
			edges = append(edges, from, to)
		}
	}
	if len(edges) == 0 {
		return 0, 0, false
	}
	return slices.Min(edges), slices.Max(edges), true
}

// Dump implements operator.Keyed. It gives the rows that will come out unmatched unless a match arrives.
func (k *keyed) Dump(out func(*column.Batch, []operator.Failure)) {
	r := k.results
	r.begin(operator.Always(out))
	for input, s := range k.sides {
		for i := 0; s.outer && i < len(s.runs); i++ {
			s.eachLive(&s.runs[i], func(row *rowblock.Row) {
				if row.Flags&flagSettled == 0 {
					r.alone(input, row.Values)
				}
			})
		}
	}
	r.end()
}

// Memory implements operator.Keyed.
func (k *keyed) Memory() int64 { return int64(k.sides[0].memory() + k.sides[1].memory()) }

// Split implements operator.Keyed.
func (k *keyed) Split(shards int, send func(shard int, block []byte)) {
	for input, s := range k.sides {
		w := rowblock.NewWriter(s.columns, byte(kindMoved+input), shards, s.sizes.Block)
		for i := range s.runs {
			s.eachLive(&s.runs[i], w.Add)
			w.FlushFull(send)
		}
		w.Flush(send)
	}
}
