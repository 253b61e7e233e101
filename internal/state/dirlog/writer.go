package dirlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
)

// trimSlack is how many needless segments gather before the session deletes them unasked.
const trimSlack = 16

// writer is a session that has claimed the log. Locks are taken in the order appending or trimming, then mu.
type writer struct {
	reader
	session state.Session
	// claimed is the number of the session's first segment.
	claimed int64

	// appending is held while a segment is written or looked for, so that our own is never taken for a successor's.
	appending sync.Mutex
	trimming  sync.Mutex
	// deleted is the floor below which this session has deleted everything.
	deleted int64

	stop    context.CancelFunc
	stopped chan struct{}

	// These, and reader.current, are guarded by mu.
	floor      int64
	assignment state.Assignment
	// failure ends the session.
	failure error
}

// claim follows the newest segment with one of its own.
func claim(ctx context.Context, dir directory, session state.Session, every time.Duration) (*writer, error) {
	for {
		s, err := dir.newest(ctx)
		if err != nil {
			return nil, err
		}
		ours, err := dir.append(ctx, &index{Number: s.number + 1, Writer: session.Writer, Name: session.Name, Address: session.Address, Shards: s.shards}, nil, s.checkpoints)
		if err != nil {
			return nil, err
		}
		s.number++
		m, err := dir.marks(ctx)
		if err != nil {
			return nil, err
		}
		if !ours || m.floor > s.number {
			// A session that commits back to back would win every race, so ask it to stop.
			if err := dir.mark(ctx, claimMark, s.number); err != nil {
				return nil, err
			}
			continue
		}
		if m.floor == 0 { // with a floor from the start, a directory that was emptied shows
			if err := dir.mark(ctx, floorMark, 1); err != nil {
				return nil, err
			}
		}
		w := &writer{reader: reader{dir: dir, current: s}, session: session, claimed: s.number, floor: max(m.floor, 1), stopped: make(chan struct{})}
		ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
		go w.watch(ctx, every)
		return w, nil
	}
}

type takenOver struct{ dir directory }

func (e takenOver) Error() string {
	return fmt.Sprintf("another process has taken over the checkpoint directory %s; only one can run with it at a time, and the newest wins", e.dir)
}

func (takenOver) Unwrap() []error { return []error{state.ErrFenced, connectors.ErrPermanent} }

// fail ends the session, and returns the first reason that it had.
func (w *writer) fail(err error) error {
	w.mu.Lock()
	if w.failure == nil {
		w.failure = err
	}
	err = w.failure
	w.mu.Unlock()
	w.wake()
	return err
}

func (w *writer) wake() {
	if w.session.Wake != nil {
		w.session.Wake()
	}
}

func (w *writer) live() (snapshot, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current, w.failure
}

func (w *writer) Commit(ctx context.Context, c *state.Commit) (state.Receipt, error) {
	if len(c.Shuffle) > 0 || len(c.Messages) > 0 {
		return state.Receipt{}, connectors.Permanent(errors.New("the directory log carries neither a shuffle nor messages"))
	}
	n, err := w.commit(ctx, c, false)
	if err != nil {
		return state.Receipt{}, err
	}
	w.wake()
	return state.Receipt{Mutations: slices.Repeat([]state.Span{{From: n, Next: n + 1}}, len(c.Mutations))}, nil
}

func (w *writer) commit(ctx context.Context, c *state.Commit, final bool) (int64, error) {
	w.appending.Lock()
	defer w.appending.Unlock()
	s, err := w.live()
	if err != nil {
		return 0, err
	}
	n := s.number + 1
	checkpoints := make(map[string][]byte, len(s.checkpoints))
	maps.Copy(checkpoints, s.checkpoints)
	for _, entry := range c.Checkpoints {
		if entry.Value == nil {
			delete(checkpoints, entry.Key)
		} else {
			checkpoints[entry.Key] = slices.Clone(entry.Value)
		}
	}
	x := &index{Number: n, Writer: w.session.Writer, Name: w.session.Name, Address: w.session.Address, Final: final, Shards: extended(s.shards, c.Mutations, n)}
	ours, err := w.dir.append(ctx, x, c.Mutations, checkpoints)
	if err != nil {
		return 0, w.fail(err)
	} else if !ours {
		return 0, w.fail(takenOver{w.dir})
	}
	m, err := w.checkFloor(ctx, n)
	if err != nil {
		return 0, w.fail(err)
	}
	w.mu.Lock()
	// The extents are taken afresh, since a cut may have come meanwhile.
	w.current = snapshot{number: n, checkpoints: checkpoints, shards: extended(w.current.shards, c.Mutations, n)}
	w.mu.Unlock()
	if m.claim > w.claimed {
		_ = w.fail(takenOver{w.dir}) // this commit counts, and is the last
	}
	return n, nil
}

// extended returns the extents once segment n has the blocks.
func extended(shards map[int]extent, blocks []state.Block, n int64) map[int]extent {
	next := make(map[int]extent, len(shards))
	maps.Copy(next, shards)
	for _, block := range blocks {
		span, ok := next[block.Shard]
		if span.Last = n; !ok {
			span.First = n
		}
		next[block.Shard] = span
	}
	return next
}

// checkFloor reads the marks, and ends the session unless segment n counts.
func (w *writer) checkFloor(ctx context.Context, n int64) (marks, error) {
	w.mu.Lock()
	known := w.floor
	w.mu.Unlock()
	m, err := w.dir.marks(ctx)
	switch {
	case err != nil:
		return m, err
	case m.floor > n:
		return m, w.fail(takenOver{w.dir})
	case m.floor < known:
		return m, w.fail(fmt.Errorf("%w: files were deleted from %s while the pipeline ran; start over with `weir reset`", state.ErrCorrupt, w.dir))
	}
	return m, nil
}

// Sync makes sure that no one else has committed, since the session knows its own commits.
func (w *writer) Sync(ctx context.Context) error {
	w.appending.Lock()
	defer w.appending.Unlock()
	s, err := w.live()
	if err != nil {
		return err
	}
	if _, err := w.dir.Stat(ctx, segmentName(s.number+1)); err == nil {
		return w.fail(takenOver{w.dir})
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err = w.checkFloor(ctx, s.number)
	return err
}

func (w *writer) watch(ctx context.Context, every time.Duration) {
	defer close(w.stopped)
	var before int64
	// An error here is an outage, which the next commit will meet and report, or has ended the session.
	for sleep.For(ctx, every) {
		s, err := w.live()
		if err != nil {
			return
		}
		if s.number == before {
			_ = w.Sync(ctx)
		}
		before = s.number
		m, _ := w.dir.marks(ctx)
		for _, name := range m.pings {
			_ = w.dir.Delete(ctx, name)
		}
		_ = w.trim(ctx, trimSlack)
	}
}

// Cut narrows the shard's extent. Segments carry the extents, so a shard that this session
// has not cut keeps what it needed in the last one. A position past the shard's last block lets go
// of all that is committed at the moment of the call, so it must not race with the shard's commits.
func (w *writer) Cut(ctx context.Context, shard int, position, _ int64) error {
	w.mu.Lock()
	if span, ok := w.current.shards[shard]; ok && position > span.First {
		shards := maps.Clone(w.current.shards)
		if shards[shard] = (extent{First: position, Last: span.Last}); position > span.Last {
			delete(shards, shard)
		}
		w.current.shards = shards
	}
	w.mu.Unlock()
	return w.trim(ctx, 0)
}

// trim deletes the segments that no shard needs, if there are more than slack. The newest stays.
func (w *writer) trim(ctx context.Context, slack int64) error {
	w.trimming.Lock()
	defer w.trimming.Unlock()
	s, err := w.live()
	if err != nil {
		return err
	}
	floor := s.number
	for _, span := range s.shards {
		floor = min(floor, span.First)
	}
	if floor <= w.deleted+slack {
		return nil
	}
	if err := w.dir.mark(ctx, floorMark, floor); err != nil {
		return err
	}
	w.mu.Lock()
	w.floor = max(w.floor, floor)
	floor = w.floor
	w.mu.Unlock()
	if err := w.dir.deleteBelow(ctx, floor); err != nil {
		return err
	}
	w.deleted = floor
	return nil
}

func (w *writer) Replay(ctx context.Context, shard int, from int64, fn func([]byte, state.Span) error) error {
	w.mu.Lock()
	from = max(from, w.floor)
	w.mu.Unlock()
	return w.dir.replay(ctx, shard, from, fn, func() (snapshot, error) {
		err := w.Sync(ctx)
		return w.snapshot(), err
	})
}

// Leave notes that no one is there, which spares Destroy its wait.
func (w *writer) Leave(ctx context.Context) error {
	_, err := w.commit(ctx, &state.Commit{}, true)
	return err
}

func (w *writer) Close() error {
	w.stop()
	<-w.stopped
	w.mu.Lock()
	if w.failure == nil {
		w.failure = fmt.Errorf("the session on %s is closed", w.dir)
	}
	w.mu.Unlock()
	return w.reader.Close()
}
