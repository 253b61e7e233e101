package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/engine"
)

// event is one record of the input, and what the model needs to know of it.
type event struct {
	formats.Record
	partition int
	id        int
	key       string
	at        int64 // the event time
	divisor   int
	kind      eventKind
	// settled tells that a queue will not give it again.
	settled bool
}

type eventKind int

const (
	ordinary eventKind = iota
	garbled
	tombstone
	timeless
)

// partition holds the events that have been produced so far.
type partition struct {
	connectors.Partition
	events     []*event
	start, end int64

	parents         []*partition
	closed, expired bool
}

// inputKind is the contract that the partitions are read by.
type inputKind int

const (
	logInput inputKind = iota
	queueInput
	shardedInput
	fileInput
)

func (w *world) source(p *process) engine.Source {
	src := engine.Source{Connector: source{p}, Format: jsonFormat}
	switch w.input {
	case queueInput:
		src.Queue, src.Connector = broker{p}, engine.QueueSource(broker{p})
	case shardedInput:
		src.Succession = source{p}
	case fileInput:
		src.Finisher = source{p}
	}
	return src
}

// produce appends an event, sometimes after a gap such as a transaction's marker leaves.
func (w *world) produce(p *partition, e *event) {
	if w.input == logInput && w.chance(0.1) {
		p.end++
	}
	w.events = append(w.events, e)
	e.id, e.partition, e.Offset = len(w.events), int(p.Number), p.end
	switch e.kind {
	case ordinary:
		e.Value = fmt.Appendf(nil, `{"id":%d,"k":%q,"d":%d,"ts":%q}`, e.id, e.key, e.divisor, time.UnixMicro(e.at).UTC().Format(time.RFC3339Nano))
	case garbled:
		e.Value = fmt.Appendf(nil, `{"id":%d,"k":`, e.id)
	case timeless:
		e.Value = fmt.Appendf(nil, `{"id":%d}`, e.id)
	}
	p.events, p.end = append(p.events, e), p.end+1
	if w.input == logInput && w.chance(0.1) {
		p.end++
	}
	for _, r := range w.readers {
		r.wake()
	}
}

type source struct{ p *process }

func (source) Check(context.Context) error { return nil }
func (source) Close() error                { return nil }

func (s source) Partitions(context.Context) (list []connectors.Partition, err error) {
	err = s.p.call("a listing", func() error {
		for _, p := range s.p.world.partitions {
			if !p.expired {
				list = append(list, p.Partition)
			}
		}
		if s.p.world.topicMissing {
			return connectors.ErrPartial
		}
		return nil
	})
	return list, err
}

func (s source) Locate(_ context.Context, list []connectors.Partition, where string) (positions []connectors.Position, err error) {
	err = s.p.call("a look-up", func() error {
		for _, p := range list {
			at := s.p.world.partitions[p.Number].start
			if where == "latest" {
				at = s.p.world.partitions[p.Number].end
			}
			positions = append(positions, connectors.Position{Offset: at})
		}
		return nil
	})
	return positions, err
}

func (s source) Extents(_ context.Context, list []connectors.Partition) (extents []connectors.Extent, err error) {
	err = s.p.call("a measuring", func() error {
		for _, p := range list {
			if int(p.Number) >= len(s.p.world.partitions) {
				return errOutage
			}
			end := s.p.world.partitions[p.Number].end
			if extents = append(extents, connectors.Extent{Stable: end, End: end}); s.p.world.input == shardedInput {
				extents[len(extents)-1].Stable = connectors.OpenEnd
			}
		}
		return nil
	})
	return extents, err
}

func (s source) NewReader(reading connectors.Reading) (connectors.Reader, error) {
	r := &reader{world: s.p.world, owner: s.p, wake: reading.Wake, schema: reading.Schema, next: map[int32]int64{}, paused: map[int32]bool{}, atEnd: map[int32]bool{}}
	r.world.readers = append(r.world.readers, r)
	return r, nil
}

type reader struct {
	world  *world
	owner  *process
	wake   func()
	schema column.Schema
	next   map[int32]int64
	paused map[int32]bool
	atEnd  map[int32]bool
	// lent has the chunks of the last Poll, whose memory is the reader's.
	lent []connectors.Chunk
}

// takeBack spoils what was lent, as a reader does that uses its memory again.
func (r *reader) takeBack() {
	for _, c := range r.lent {
		for _, record := range c.Records {
			clear(record.Value)
		}
		if clear(c.Records); c.File != nil {
			clear(c.File.Lines)
			clear(c.File.Failed)
			c.File.Rows.Reset()
			*c.File = connectors.FileChunk{}
		}
	}
	r.lent = nil
}

// midway reports whether the checkpoint lies among the records that the reader last gave its task.
func (r *reader) midway(key string, cp *state.Task) bool {
	return slices.ContainsFunc(r.lent, func(c connectors.Chunk) bool {
		_, assigned := r.next[c.Partition.Number]
		return assigned && len(c.Records) > 0 && key == state.TaskEntry{Source: "e", Partition: c.Partition}.Key() &&
			c.Records[0].Offset < cp.Position.Offset && cp.Position.Offset <= c.Records[len(c.Records)-1].Offset
	})
}

func (r *reader) Assign(p connectors.Partition, from, read connectors.Position) {
	r.atEnd[p.Number] = r.world.input != shardedInput
	if r.next[p.Number] = from.Offset; from.Offset < read.Offset {
		r.world.counts["rewinds"]++
	}
}

func (r *reader) Unassign(p connectors.Partition) {
	delete(r.next, p.Number)
	delete(r.paused, p.Number)
}

func (r *reader) SetPaused(p connectors.Partition, paused bool) {
	if r.paused[p.Number] = paused; paused {
		r.world.counts["pauses for skew"]++
	} else {
		r.wake()
	}
}

func (r *reader) Close() error {
	r.takeBack()
	r.world.readers = slices.DeleteFunc(r.world.readers, func(o *reader) bool { return o == r })
	return nil
}

func (r *reader) Poll() (chunks []connectors.Chunk, err error) {
	w := r.world
	r.takeBack()
	for _, p := range w.partitions {
		next, assigned := r.next[p.Number]
		if assigned && next < p.start {
			return nil, &connectors.LostInputError{Partition: p.Partition, Cause: fmt.Sprintf("offsets %d to %d are gone", next, p.start-1)}
		}
		if !assigned || next >= p.end && !p.closed && r.atEnd[p.Number] || r.paused[p.Number] {
			continue
		}
		if w.now.Before(w.heldUntil[p.Number]) {
			continue
		}
		c := connectors.Chunk{Partition: p.Partition, Next: connectors.Position{Offset: p.end}}
		limit := 1 + w.rng.IntN(w.longestRead)
		for _, e := range p.events {
			if e.Offset < next {
				continue
			}
			if len(c.Records) == limit {
				c.Next.Offset = e.Offset
				break
			}
			record := e.Record
			record.Value = slices.Clone(record.Value)
			c.Records = append(c.Records, record)
		}
		if w.input == fileInput && len(c.Records) > 0 {
			r.asFile(p, &c)
		}
		r.atEnd[p.Number] = c.Next.Offset == p.end
		c.AtEnd, c.Ended = r.atEnd[p.Number] && w.input == shardedInput, r.atEnd[p.Number] && p.closed
		chunks, r.next[p.Number] = append(chunks, c), c.Next.Offset
	}
	r.lent = slices.Clone(chunks)
	return chunks, nil
}
