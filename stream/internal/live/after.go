package live

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/admin"
)

// watchPause is the time between two looks at the checkpoints.
const watchPause = 25 * time.Millisecond

// watch follows one pipeline's checkpoints.
type watch struct {
	*source
	log  state.Reader
	view *state.View
	// tasks has the offset that each must pass, by its key.
	tasks map[string]Offset
}

// awaitOffsets returns once the records of After have had their effect on every shard's committed state.
func (q *query) awaitOffsets(ctx context.Context) error {
	if len(q.After) == 0 {
		return nil
	}
	var watches []*watch
	for _, s := range q.sources {
		log, err := s.OpenLog(ctx)
		if err != nil {
			return err
		}
		defer log.Close()
		w := &watch{s, log, state.NewView(), map[string]Offset{}}
		if err := w.until(ctx, w.unlisted); err != nil {
			return err
		}
		watches = append(watches, w)
	}
	for _, o := range q.After {
		read := false
		for _, w := range watches {
			read = w.add(o) || read
		}
		if !read {
			return admin.Refuse(http.StatusBadRequest,
				"no pipeline of this query reads partition %d of %q; weir checkpoint show lists the partitions", o.Partition, o.Topic)
		}
	}
	for _, w := range watches {
		if err := w.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// unlisted names a source whose partitions are not yet known, as in a pipeline's first moments.
func (w *watch) unlisted() string {
	if w.view.Pipeline == nil {
		return "nothing is committed"
	}
	for _, name := range w.catalog.Sources {
		if !slices.Contains(w.view.Pipeline.Sources, name) {
			return "the partitions of source " + name + " are not listed"
		}
	}
	return ""
}

// add reports whether the pipeline reads the offset's partition.
func (w *watch) add(o Offset) (read bool) {
	for _, t := range w.view.Pipeline.Tasks {
		if t.Partition.Number == o.Partition && (t.Partition.Topic == o.Topic || t.Source == o.Topic) {
			if before, ok := w.tasks[t.Key()]; !ok || before.Offset < o.Offset {
				w.tasks[t.Key()] = o
			}
			read = true
		}
	}
	return read
}

// await waits for the tasks to commit the records. Their rows may then still lie in the shuffle, so it
// waits for each shard to merge all that has been sent to it, once for each stage that rows pass through.
func (w *watch) await(ctx context.Context) error {
	if len(w.tasks) == 0 {
		return nil
	}
	err := w.until(ctx, func() string {
		for key, o := range w.tasks {
			if cp := w.view.Tasks[key]; cp == nil || cp.Position.Offset <= o.Offset {
				return fmt.Sprintf("offset %d of %s/%d is not committed", o.Offset, o.Topic, o.Partition)
			}
		}
		return ""
	})
	for stage := 0; stage < w.catalog.Stages && w.ShuffleEnds != nil && err == nil; stage++ {
		var ends []int64
		if ends, err = w.ShuffleEnds(ctx, w.catalog.Shards); err != nil {
			return err
		}
		err = w.until(ctx, func() string {
			for shard, end := range ends {
				if cp := w.view.Shards[shard]; end > 0 && (cp == nil || cp.Shuffle < end) {
					return fmt.Sprintf("shard %d has not merged the rows that were sent to it", shard)
				}
			}
			return ""
		})
	}
	// The last look may have seen only some checkpoints of a commit.
	if err == nil {
		err = w.until(ctx, func() string { return "" })
	}
	for shard := range w.wanted {
		if cp := w.view.Shards[shard]; cp != nil {
			w.wanted[shard] = cp.State.Sequence
		}
	}
	return err
}

// until reads the checkpoints until lacking has nothing to say.
func (w *watch) until(ctx context.Context, lacking func() string) error {
	for lack := "the checkpoints could not be read"; ; {
		err := w.log.Sync(ctx)
		if err == nil {
			err = w.view.Apply(w.log.Changes())
		}
		if ctx.Err() != nil {
			return admin.Refuse(http.StatusGatewayTimeout, "%s: %s within admin.query.timeout", w.catalog.Pipeline, lack)
		}
		if err != nil {
			return err
		}
		if lack = lacking(); lack == "" {
			return nil
		}
		sleep.For(ctx, watchPause)
	}
}
