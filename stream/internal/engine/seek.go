package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
)

// The places to seek to that are the engine's own. A source finds the others.
const (
	// seekAvailable moves only what is lost, to the oldest record that is left.
	seekAvailable = "available"
	// seekGroup follows the group offsets that something else has set.
	seekGroup = "group"
	// seekCheckpoint stays, and sets the group offsets back.
	seekCheckpoint = "checkpoint"
)

// move is one task's part in a seek.
type move struct {
	known knownTask
	// now is the partition as the source lists it.
	now      connectors.Partition
	cp       state.Task
	earliest connectors.Position
	to       connectors.Position
	// jump words a move that its offsets do not describe.
	jump string
}

func (m *move) recreated() bool { return !sameTopic(m.known.Partition, m.now) }

// Seek moves a source's positions and keeps the state. It returns the changes in words, and
// with apply makes them. Tasks whose partitions are gone are dropped.
func Seek(ctx context.Context, cfg Config, source, to string, apply bool) ([]string, error) {
	i := sourceIndex(cfg.Plan, source)
	if i < 0 {
		return nil, fmt.Errorf("the pipeline has no source %s", source)
	}
	connector := cfg.Sources[i].Connector
	if cfg.Sources[i].Queue != nil && to != seekAvailable {
		return nil, fmt.Errorf("source %s gives each record once, so it has no place to seek to; --to %s only forgets what it no longer names", source, seekAvailable)
	}
	return edit(ctx, cfg, apply, func(e *editor) error {
		listed, err := connector.Partitions(ctx)
		if err != nil && !errors.Is(err, connectors.ErrPartial) {
			return err
		}
		var moves []*move
		var gone []knownTask
		// The seek may change any shard's checkpoint, and those of the tasks that run with it.
		var units []state.Unit
		for number := 1; number < e.view.Pipeline.Shards; number++ {
			units = append(units, state.ShardUnit(number))
		}
		if cfg.Sources[i].Succession != nil {
			if gone = bygone(e.view.Pipeline, source, listed); len(gone) > 0 && len(listed) > 0 {
				e.say("%s is not the stream that was read before; read it from its oldest record", listed[0].Topic)
			}
		}
		for _, known := range tasksOf(e.view.Pipeline, source) {
			if slices.ContainsFunc(gone, func(k knownTask) bool { return k.key == known.key }) {
				continue
			}
			at := slices.IndexFunc(listed, func(p connectors.Partition) bool { return idOf(p) == known.id() })
			if cp := e.view.Tasks[known.key]; at >= 0 && cp != nil && cp.Ended && sameTopic(known.Partition, listed[at]) {
				e.say("%s: has ended, and is not read again", known.Partition)
				continue
			}
			if at < 0 {
				gone = append(gone, known)
				continue
			}
			if moves = append(moves, &move{known: known, now: listed[at]}); !known.unit.IsShard() {
				units = append(units, known.unit)
			}
		}
		foreign, err := e.take(ctx, units)
		if err != nil {
			return err
		}
		for _, m := range moves {
			m.cp = *checkpointOrStart(e.view, m.known, e.cfg.Runtime.Now())
		}
		if uncounted := cfg.Sources[i].Uncounted; uncounted != nil {
			err = aimUncounted(ctx, connector, uncounted, moves, to)
		} else {
			err = aim(ctx, connector, moves, to, foreign)
		}
		if err != nil {
			return err
		}
		e.seek(moves, gone, to)
		return nil
	})
}

// aim sets where each task is to go.
func aim(ctx context.Context, source connectors.Source, moves []*move, to string, foreign []state.Offset) error {
	partitions := make([]connectors.Partition, len(moves))
	for i, m := range moves {
		partitions[i] = m.now
	}
	earliest, err := source.Locate(ctx, partitions, "earliest")
	if err != nil {
		return err
	}
	extents, err := source.Extents(ctx, partitions)
	if err != nil {
		return err
	}
	for i, m := range moves {
		m.earliest, m.to = earliest[i], m.cp.Position
	}
	_, notTime := time.Parse(time.RFC3339Nano, to)
	switch {
	case to == "earliest" || to == "latest" || notTime == nil:
		found, err := source.Locate(ctx, partitions, to)
		for i := range found {
			moves[i].to = found[i]
		}
		return err
	case to == seekAvailable:
		for i, m := range moves {
			if m.recreated() || m.to.Offset < m.earliest.Offset {
				m.to = m.earliest
			} else if m.to.Offset > extents[i].End {
				m.to = connectors.Position{Offset: extents[i].End}
			}
		}
	case to == seekGroup:
		for _, m := range moves {
			if i := slices.IndexFunc(foreign, func(o state.Offset) bool { return o.Unit == m.known.unit }); i >= 0 && !m.known.unit.IsShard() {
				m.to = connectors.Position{Offset: foreign[i].Offset}
			}
		}
	case to != seekCheckpoint:
		if err := aimAtOffsets(moves, to); err != nil {
			return err
		}
	}
	for i, m := range moves {
		if m.to.Offset < m.earliest.Offset || m.to.Offset > extents[i].End || m.recreated() && to == seekCheckpoint {
			return fmt.Errorf("%s has no offset %d of the records that weir knew: it now holds %d to %d; seek to %s instead",
				m.now, m.to.Offset, m.earliest.Offset, extents[i].End, seekAvailable)
		}
	}
	return nil
}

func aimAtOffsets(moves []*move, list string) error {
	for item := range strings.SplitSeq(list, ",") {
		name, number, _ := strings.Cut(strings.TrimSpace(item), "=")
		offset, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return fmt.Errorf("cannot seek to %q: give earliest, latest, a time such as 2026-01-01T00:00:00Z, offsets such as 0=12,1=40, %s, %s or %s",
				list, seekAvailable, seekGroup, seekCheckpoint)
		}
		matches := slices.DeleteFunc(slices.Clone(moves), func(m *move) bool {
			return name != m.now.String() && name != strconv.Itoa(int(m.now.Number))
		})
		if len(matches) != 1 {
			return fmt.Errorf("%d partitions of the source match %q; name one as TOPIC/PARTITION", len(matches), name)
		}
		matches[0].to = connectors.Position{Offset: offset}
	}
	return nil
}

func (e *editor) seek(moves []*move, gone []knownTask, to string) {
	backwards := false
	for _, m := range moves {
		backwards = e.moveTask(m) && to != "latest" || backwards
		m.cp.Writer, m.cp.Time = e.writer, e.cfg.Runtime.Now().UTC()
		e.commit.Checkpoints = append(e.commit.Checkpoints, state.Encode(m.known.key, &m.cp))
		if !m.known.unit.IsShard() {
			e.commit.Offsets = append(e.commit.Offsets, state.Offset{Unit: m.known.unit, Offset: m.to.Offset})
		}
	}
	if backwards {
		e.say("records that are read again reach the sinks again; watermarks stay, so for windows that have closed they are late")
	}
	for number := 1; number < e.view.Pipeline.Shards; number++ { // the editor adds shard 0
		u := state.ShardUnit(number)
		e.commit.Offsets = append(e.commit.Offsets, state.Offset{Unit: u, Offset: shufflePosition(e.view, u)})
	}
	e.dropTasks(gone)
	e.amend(func(p *state.Pipeline) {
		p.Tasks = slices.DeleteFunc(p.Tasks, func(entry state.TaskEntry) bool {
			return slices.ContainsFunc(gone, func(k knownTask) bool { return k.key == entry.Key() })
		})
		for _, m := range moves {
			p.Tasks[slices.IndexFunc(p.Tasks, func(e state.TaskEntry) bool { return e.Key() == m.known.key })].Partition.ID = m.now.ID
		}
	})
}

// moveTask changes the task's checkpoint, and reports whether it goes back over records that it has read.
func (e *editor) moveTask(m *move) (backwards bool) {
	from, to := m.cp.Position.Offset, m.to.Offset
	switch {
	case m.jump != "":
		e.say("%s: move from offset %d %s", m.now, from, m.jump)
	case m.recreated():
		e.say("%s: read the new topic of that name from offset %d; the old one was read up to %d", m.now, to, from)
	case to > from:
		e.say("%s: move from offset %d to %d; the records %d to %d are never read", m.now, from, to, from, to-1)
	case to < from:
		e.say("%s: move from offset %d back to %d", m.now, from, to)
	default:
		e.say("%s: stay at offset %d", m.now, to)
	}
	restarts := m.recreated() || to < from
	if restarts {
		// Sinks that store a cursor would skip the records below it. Another incarnation voids it.
		m.cp.Incarnation, m.cp.Ended = e.cfg.Runtime.NewID(), false
		// A sink that is behind still reads the records below the new position as it first did.
		m.cp.Early = slices.DeleteFunc(slices.Clone(m.cp.Early), func(offset int64) bool { return offset >= to || m.recreated() })
		if len(m.cp.Files) > 0 {
			e.say("%s: %d files that were read and not yet finished stay where they are, and their hooks do not run", m.now, len(m.cp.Files))
		}
		m.cp.Files, m.cp.Rejects = nil, nil
	}
	sinks := map[string]state.SinkProgress{}
	for _, name := range slices.Sorted(maps.Keys(m.cp.Sinks)) {
		p := m.cp.Sinks[name]
		switch {
		case p.Cursor == nil:
		case m.recreated() || to > from || m.earliest.Offset >= to:
			e.sayUnfinished(m.now, name, p.Cursor.Offset, from)
			p.Cursor = nil
		case p.Cursor.Offset >= to:
			p.Cursor = nil
		case p.Cursor.Offset < m.earliest.Offset:
			e.say("%s: sink %s may never get the rows of offsets %d to %d, which are gone", m.now, name, p.Cursor.Offset, m.earliest.Offset-1)
			p.Cursor = &m.earliest
		}
		if p.Cursor == nil {
			p.Refused = nil
		}
		sinks[name] = p
	}
	m.cp.Position, m.cp.Sinks = m.to, sinks
	return restarts && !m.recreated()
}

func (e *editor) sayUnfinished(p connectors.Partition, sink string, cursor, position int64) {
	e.say("%s: sink %s may never get the rows of offsets %d to %d, which it had not finished with", p, sink, cursor, position-1)
}

// dropTasks forgets a source's tasks whose partitions are gone, so that no shard waits for their watermarks.
func (e *editor) dropTasks(gone []knownTask) {
	for _, known := range gone {
		e.say("%s: no longer exists; stop waiting for it", known.Partition)
		cp := checkpointOrStart(e.view, known, time.Time{})
		for _, name := range slices.Sorted(maps.Keys(cp.Sinks)) {
			if cursor := cp.Sinks[name].Cursor; cursor != nil {
				e.sayUnfinished(known.Partition, name, cursor.Offset, cp.Position.Offset)
			}
		}
		if cp.Unread > 0 {
			e.say("%s: %d records that were received and not yet processed are deleted, and their sender will not give them again; "+
				"to keep them, name it in the pipeline again and run with --once before this seek", known.Partition, cp.Unread)
		}
		e.commit.Checkpoints = append(e.commit.Checkpoints, state.Entry{Key: known.key})
	}
	for number := 0; len(gone) > 0 && number < e.view.Pipeline.Shards; number++ {
		if e.view.Shards[number] == nil {
			continue
		}
		cp := *e.view.Shards[number]
		cp.Watermarks = maps.Clone(cp.Watermarks)
		// If these are the source's last tasks, nothing else tells the next ones which windows have closed.
		source := gone[0].Source
		_, held := cp.Held[source]
		if reached := lowestPromise(cp.Watermarks, tasksOf(e.view.Pipeline, source)); reached != state.NoWatermark && !held {
			cp.Watermarks[floorPrefix+source] = reached
		}
		if end := e.shuffleEnds[number]; cp.Shuffle < end {
			cp.Held = map[string]int64{}
			maps.Copy(cp.Held, e.view.Shards[number].Held)
			cp.Held[source] = end
		}
		for _, known := range gone {
			delete(cp.Watermarks, known.key)
		}
		if number == 0 {
			cp.Sinks = e.inheritFiles(cp.Sinks, gone)
		}
		e.commit.Checkpoints = append(e.commit.Checkpoints, state.Encode(state.ShardKey(number), &cp))
	}
}

// inheritFiles adds the files that the dropped tasks had yet to publish.
func (e *editor) inheritFiles(own map[string]state.SinkProgress, gone []knownTask) map[string]state.SinkProgress {
	all := map[string]state.SinkProgress{}
	maps.Copy(all, own)
	for _, known := range gone {
		for name, theirs := range checkpointOrStart(e.view, known, time.Time{}).Sinks {
			p := all[name]
			p.Files = slices.Concat(p.Files, theirs.Files)
			all[name] = p
		}
	}
	return all
}
