package engine

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/wire"
)

// bundle is what one commit sends to one shard. The watermarks count only after the rest.
type bundle struct {
	blocks     []operatorBlock
	forwards   []forward
	watermarks []promise
}

type operatorBlock struct {
	slot uint32
	data []byte
}

// promise says that a task, or a shard of an operator, has sent all of its rows for the windows that end by the watermark.
type promise struct {
	task      string
	watermark int64
}

// The parts of a stored bundle, which follow the pipeline's incarnation in any number.
const (
	partBlock     = 1
	partRows      = 2
	partWatermark = 3
)

func (b *bundle) empty() bool { return len(b.blocks)+len(b.forwards)+len(b.watermarks) == 0 }

func (b *bundle) encode(incarnation string) ([]byte, error) {
	out := wire.AppendBytes(nil, incarnation)
	for _, block := range b.blocks {
		out = wire.AppendBytes(binary.AppendUvarint(append(out, partBlock), uint64(block.slot)), block.data)
	}
	for _, f := range b.forwards {
		rows, err := f.rows.AppendBinary(nil)
		if err != nil {
			return nil, fmt.Errorf("rows for sink %s: %w", f.sink, err)
		}
		out = wire.AppendBytes(wire.AppendBytes(append(out, partRows), f.sink), rows)
	}
	for _, p := range b.watermarks {
		out = binary.AppendVarint(wire.AppendBytes(append(out, partWatermark), p.task), p.watermark)
	}
	return state.Frame(out), nil
}

// decodeBundle returns an empty bundle for one from before a reset.
func decodeBundle(data []byte, incarnation string) (*bundle, error) {
	content, err := state.Unframe(data)
	if err != nil {
		return nil, err
	}
	b, r := &bundle{}, wire.NewReader(content)
	if string(r.Bytes()) != incarnation {
		return b, nil
	}
	for r.More() {
		switch part := r.Uvarint(); part {
		case partBlock:
			b.blocks = append(b.blocks, operatorBlock{uint32(r.Uvarint()), r.Bytes()})
		case partRows:
			f := forward{string(r.Bytes()), &column.Batch{}}
			if err := f.rows.UnmarshalBinary(r.Bytes()); err != nil {
				return nil, fmt.Errorf("%w: %w", state.ErrCorrupt, err)
			}
			b.forwards = append(b.forwards, f)
		case partWatermark:
			b.watermarks = append(b.watermarks, promise{string(r.Bytes()), r.Varint()})
		default:
			return nil, fmt.Errorf("%w: this weir knows no part of kind %d", state.ErrCorrupt, part)
		}
	}
	if r.Failed() {
		return nil, fmt.Errorf("%w: it is cut short", state.ErrCorrupt)
	}
	return b, nil
}

// gatherTasks moves the tasks' rows for outboxes, and their watermarks, into the shards' bundles.
func (s *session) gatherTasks(bundles []bundle) error {
	var promises []promise
	for _, t := range s.tasks {
		if err := s.workers[0].flushRejects(&t.outlet); err != nil {
			return err
		}
		home := &bundles[t.entry.Shard]
		home.forwards, t.forwards = append(home.forwards, t.forwards...), nil
		watermark := t.watermark
		if t.relieved {
			watermark = lastPromise
		}
		if t.source.stateful && watermark > t.promised {
			promises = append(promises, promise{t.key, watermark})
			t.promised, t.touched = watermark, true
		}
	}
	for shard := range bundles {
		bundles[shard].watermarks = slices.Clip(promises)
	}
	return nil
}

// gatherSenders moves what the senders hold, and the watermarks of the stage before, into the shards' bundles.
func (s *session) gatherSenders(bundles []bundle) {
	flushed := make([][]bundle, len(s.workers))
	_ = s.parallel(len(s.workers), func(_ *worker, i int) error {
		flushed[i] = make([]bundle, len(bundles))
		for op, sender := range s.workers[i].senders {
			sender.Flush(func(shard int, block []byte) {
				flushed[i][shard].blocks = append(flushed[i][shard].blocks, operatorBlock{s.operators[op].Slot, block})
			})
		}
		return nil
	})
	var promises []promise
	for _, sh := range s.shards {
		// Those of the last stage are from the commit before, and may be all that this one has.
		sh.touched = sh.touched || len(sh.promises) > 0
		promises, sh.promises = append(promises, sh.promises...), nil
	}
	for shard := range bundles {
		b := &bundles[shard]
		for _, part := range flushed {
			b.blocks = append(b.blocks, part[shard].blocks...)
		}
		b.watermarks = append(b.watermarks, promises...)
	}
}

// direct reports whether a bundle may be handed to the shard in memory. It may not overtake one
// that is still in the shuffle, from this session or from an earlier owner of its tasks: a
// watermark would then arrive before the rows that it vouches for.
func (s *session) direct(sh *shard) bool {
	return !s.handingOver(sh.holding) && sh.shuffle >= max(sh.holding.shuffleEnd, s.sent[sh.number])
}

// receive merges what other replicas have sent.
func (s *session) receive() error {
	if len(s.shards) == 0 || s.uncommittedBytes() >= s.cfg.Limits.CommitBytes {
		return nil
	}
	arrivals, err := s.log.Receive()
	if err != nil || len(arrivals) == 0 {
		return err
	}
	s.progressed = true
	err = s.parallel(len(s.shards), func(_ *worker, i int) error {
		sh := s.shards[i]
		for _, a := range arrivals {
			// What a shard on its way out does not take, its next owner does.
			if a.Shard != sh.number || sh.holding.leaving() {
				continue
			}
			for _, data := range a.Blocks {
				b, err := decodeBundle(data, s.pipeline.Incarnation)
				if err == nil {
					err = s.accept(sh, b)
				}
				if err != nil {
					return fmt.Errorf("a block in the shuffle of shard %d: %w", sh.number, err)
				}
			}
			sh.shuffle = max(sh.shuffle, a.Next)
		}
		return nil
	})
	for _, sh := range s.shards {
		s.endHolds(sh)
	}
	return err
}

func (s *session) accept(sh *shard, b *bundle) error {
	defer sh.effort.since(time.Now())
	for _, block := range b.blocks {
		// A slot that no operator has is that of a query which was reset.
		if i := slotIndex(s.operators, block.slot); i >= 0 {
			if err := sh.keyed[i].Merge(block.data); err != nil {
				return fmt.Errorf("%w: query %s: %w", state.ErrCorrupt, s.operators[i].Query, err)
			}
			sh.merged[i], sh.touched = true, true
			sh.mergedBytes += len(block.data)
			sh.effort.inputBytes += int64(len(block.data))
		}
	}
	for _, f := range b.forwards {
		k := s.sink(f.sink)
		if k == nil || sh.lanes[k.Index] == nil {
			s.cfg.Logger.Warn("this sink is gone from the pipeline, and will not get the rows that were on their way", "sink", f.sink)
			continue
		}
		sh.effort.rows += int64(f.rows.Rows)
		rows, err := conform(f.rows, k)
		if err == nil {
			err = s.putInOutbox(sh.lanes[k.Index], rows)
		}
		if err != nil {
			return err
		}
	}
	for _, p := range b.watermarks {
		if known, ok := sh.watermarks[p.task]; (!ok || p.watermark > known) && !sh.dropped(p.task) {
			sh.watermarks[p.task] = p.watermark
		}
	}
	return nil
}
