package hooks

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/sleep"
)

// watcher is a bulk source's reader.
type watcher struct {
	*bulk
	wake    func()
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	chunks []connectors.Chunk
	err    error
	// watching counts the watches that have not returned.
	watching int
	assigned bool
}

func (b *bulk) NewReader(r connectors.Reading) (connectors.Reader, error) {
	return &watcher{bulk: b, wake: r.Wake, cancel: func() {}}, nil
}

func (w *watcher) Assign(p connectors.Partition, from, _ connectors.Position) {
	w.Unassign(p)
	ctx, cancel := context.WithCancel(context.Background())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel, w.assigned = cancel, true
	w.watching++
	w.running.Go(func() {
		defer w.returned()
		end := []connectors.Chunk{{Partition: p, Next: from, AtEnd: true}}
		if !w.loader.set.armed.Load() {
			w.report(ctx, end, nil)
			return
		}
		w.turn.Lock()
		defer w.turn.Unlock()
		w.watch(ctx, end)
	})
}

func (w *watcher) returned() {
	w.mu.Lock()
	w.watching--
	w.mu.Unlock()
	w.wake()
}

// Lingers has the engine keep the source from other replicas until the loads have ended that began before Unassign.
func (w *watcher) Lingers() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.assigned && w.watching > 0
}

// watch loads files until ctx ends. It reports the end once those of its first listing are done with.
func (w *watcher) watch(ctx context.Context, end []connectors.Chunk) {
	var awaited map[string]bool
	seen := map[string]sighting{}
	for {
		listed, err := w.list(ctx)
		if err == nil {
			if awaited == nil {
				awaited = map[string]bool{}
				for _, o := range listed {
					awaited[o.Name] = true
				}
			}
			var ready []string
			ready, seen = w.settled(listed, seen)
			err = w.loadAll(ctx, ready)
			if err == nil {
				for _, name := range ready {
					delete(awaited, name)
				}
			}
			for name := range awaited {
				if _, there := seen[name]; !there {
					delete(awaited, name)
				}
			}
		}
		if err == nil && len(awaited) == 0 {
			w.report(ctx, end, nil)
			end = nil
		} else if w.report(ctx, nil, err); errors.Is(err, connectors.ErrPermanent) {
			return
		}
		pause := w.Every
		if len(seen) > 0 && err == nil {
			pause = min(pause, max(*w.Settle, 100*time.Millisecond))
		}
		if !sleep.For(ctx, pause) {
			return
		}
	}
}

// sighting is a file as it has been since a time.
type sighting struct {
	blob.Object
	since time.Time
}

// settled returns the files that have been seen unchanged for long enough. Their own times are
// not trusted for that, since a copy may carry the original's.
func (w *watcher) settled(listed []blob.Object, before map[string]sighting) (ready []string, seen map[string]sighting) {
	now, seen := time.Now(), make(map[string]sighting, len(listed))
	for _, o := range listed {
		s, known := before[o.Name]
		if !known || s.Size != o.Size || !s.Modified.Equal(o.Modified) {
			s = sighting{o, now}
		}
		if seen[o.Name] = s; now.Sub(s.since) >= *w.Settle {
			ready = append(ready, o.Name)
		}
	}
	return ready, seen
}

// loadAll starts no more loads after an error, and lets those finish that have begun.
func (w *watcher) loadAll(ctx context.Context, names []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(w.loader.Workers)
	for _, name := range names {
		group.Go(func() error { return w.loader.load(ctx, name, 0) })
	}
	return group.Wait()
}

func (w *watcher) report(ctx context.Context, chunks []connectors.Chunk, err error) {
	w.mu.Lock()
	news := ctx.Err() == nil && (chunks != nil || err != nil || w.err != nil)
	if news {
		w.chunks, w.err = append(w.chunks, chunks...), err
	}
	if w.mu.Unlock(); news {
		w.wake()
	}
}

func (w *watcher) Poll() ([]connectors.Chunk, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	chunks := w.chunks
	w.chunks = nil
	return chunks, w.err
}

func (*watcher) SetPaused(connectors.Partition, bool) {}

func (w *watcher) Unassign(connectors.Partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel()
	w.chunks, w.err, w.assigned = nil, nil, false
}

// Close waits for the loads that have begun, so that a stop repeats none.
func (w *watcher) Close() error {
	w.cancel()
	w.running.Wait()
	return nil
}
