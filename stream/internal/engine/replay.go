package engine

import (
	"context"
	"slices"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/state"
)

// replayRejects feeds the next few rejects back in. How far that has come is committed with their
// effects, so each is replayed once.
func (s *session) replayRejects() {
	// A shard that holds a source has yet to give its new tasks a watermark to judge by.
	held := slices.ContainsFunc(s.shards, func(sh *shard) bool { return len(sh.held) > 0 })
	if s.replayedAll || held || !s.ownsAll() || !s.canStart(&s.replaying) {
		return
	}
	marks := s.pipeline.Replayed
	s.attempt(&s.replaying, "reading the rejects", func(ctx context.Context) (outcome, error) {
		rejects, next, err := s.cfg.Until.Replay(ctx, marks)
		return func() error {
			s.replayedAll = len(rejects) == 0
			for _, r := range rejects {
				if err := s.workers[0].inject(r); err != nil {
					return err
				}
			}
			if !s.replayedAll {
				s.amend(func(p *state.Pipeline) { p.Replayed = next })
			}
			return nil
		}, err
	})
}

// inject gives a reject to the query or sink that refused it, or to all if its source did.
func (w *worker) inject(r Reject) error {
	var way *route
	if r.Query != "" || r.Sink != "" {
		way = &route{query: r.Query, sinks: map[string]bool{r.Sink: true}}
	}
	if i := sourceIndex(w.s.cfg.Plan, r.Source); i >= 0 {
		src := w.s.sources[i]
		if t := w.s.replayingTask(src, r); t != nil && src.settings.Format != nil && src.Flow != nil && way.reaches(src.Flow) {
			p := w.newPass(&t.outlet)
			p.records, p.injected, p.route, p.info.Partition = []formats.Record{r.Record}, true, way, r.Partition
			failed, err := w.decode(p)
			if err != nil {
				return err
			}
			return w.dispatch(p, failed)
		}
	} else if k := w.s.sink(r.Sink); k != nil && r.Source == "" && !k.takesRejects {
		if rows := w.s.parseRow(r.Record, k.Schema); rows != nil {
			p := w.newPass(&w.s.shards[0].outlet)
			p.emitted, p.out.touched = rows, true
			if err := w.deliver(k, withoutFailed(rows, nil), p); err != nil {
				return err
			}
			return p.stop
		}
	}
	why := "nothing in the pipeline takes it"
	if i := sourceIndex(w.s.cfg.Plan, r.Source); i >= 0 && w.s.sources[i].settings.Format == nil {
		why = "it is a part of a file; put the mended rows in a new file"
	}
	w.s.cfg.Logger.Warn("this reject cannot be replayed, and stays among the rejects: "+why,
		"source", r.Source, "query", r.Query, "sink", r.Sink, "topic", r.Topic, "offset", r.Record.Offset)
	return nil
}

// replayingTask returns the task by whose watermark a reject is judged, or nil. That watermark must not
// be below the shards', or the row would open a window that has closed.
func (s *session) replayingTask(src *source, r Reject) *task {
	t := src.tasks[partitionID{r.Topic, r.Partition}]
	if (t == nil || t.ended) && src.settings.Succession != nil && len(src.all) > 0 {
		t = src.tasks[src.all[len(src.all)-1].id()]
	}
	if t == nil || t.ended {
		return t
	}
	// No task begins in a replay, so one that is new has yet to take up the shards' watermark.
	for _, sh := range s.shards {
		if acknowledged, ok := sh.watermarks[t.key]; ok {
			t.watermark = max(t.watermark, acknowledged)
		}
	}
	return t
}

// parseRow undoes rowSubject. It returns nil if the row no longer fits the schema.
func (s *session) parseRow(record formats.Record, schema column.Schema) *column.Batch {
	decoder, err := s.cfg.JSON.NewDecoder(schema, slices.Repeat([]bool{true}, len(schema)))
	if err != nil || record.Value == nil {
		return nil
	}
	rows := column.NewBatch(schema)
	if failed, err := decoder.Decode(s.ctx, []formats.Record{record}, rows); err != nil || len(failed) > 0 {
		return nil
	}
	return rows
}
