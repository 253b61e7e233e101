package dirlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/stored"
)

const (
	logDir, marksDir               = "log", "marks"
	floorMark, claimMark, pingMark = "floor", "claim", "ping"

	// headBytes is the first read of a segment, which is all of a small one.
	headBytes = 64 << 10
	// parallelism is how many segments are read or deleted at a time.
	parallelism = 8
	// putAttempts is how often a segment is offered before its outcome is left unknown.
	putAttempts = 3
)

// directory knows the log's files, and holds no state.
type directory struct{ blob.Store }

func segmentName(n int64) string           { return fmt.Sprintf("%s/%020d.segment", logDir, n) }
func markName(kind string, n int64) string { return fmt.Sprintf("%s/%s-%020d", marksDir, kind, n) }

// parseName returns the kind of a mark, or "" for a segment, and its number: 0 for any other file.
func parseName(name string) (kind string, n int64) {
	digits := strings.TrimSuffix(path.Base(name), ".segment")
	if before, after, ok := strings.Cut(digits, "-"); ok {
		kind, digits = before, after
	}
	if n, _ = strconv.ParseInt(digits, 10, 64); name != segmentName(n) && name != markName(kind, n) {
		return "", 0
	}
	return kind, n
}

// marks is one look at the marks.
type marks struct {
	floor, claim int64
	pings        []string
}

func (d directory) marks(ctx context.Context) (m marks, err error) {
	objects, err := d.List(ctx, marksDir, false)
	for _, object := range objects {
		switch kind, n := parseName(object.Name); kind {
		case floorMark:
			m.floor = max(m.floor, n)
		case claimMark:
			m.claim = max(m.claim, n)
		case pingMark:
			m.pings = append(m.pings, object.Name)
		}
	}
	return m, err
}

func (d directory) mark(ctx context.Context, kind string, n int64) error {
	if err := d.PutIfAbsent(ctx, markName(kind, n), nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (d directory) newestNumber(ctx context.Context) (newest int64, err error) {
	objects, err := d.List(ctx, logDir, false)
	for _, object := range objects {
		_, n := parseName(object.Name)
		newest = max(newest, n)
	}
	return newest, err
}

// head is the start of a segment.
type head struct {
	index index
	data  []byte
	body  int64
}

func (d directory) readHead(ctx context.Context, n int64) (h head, err error) {
	if h.data, err = blob.ReadAll(ctx, d, segmentName(n), 0, headBytes); err != nil {
		return h, err
	}
	if h.body, err = bodyOffset(h.data); err != nil {
		return h, err
	}
	if h.body > int64(len(h.data)) {
		if h.data, err = blob.ReadAll(ctx, d, segmentName(n), 0, h.body); err != nil {
			return h, err
		}
	}
	h.index, err = decodeIndex(h.data, h.body, n)
	return h, err
}

func (d directory) readPart(ctx context.Context, h head, p part) (data []byte, err error) {
	from := h.body + p.Offset
	if p.Offset < 0 || p.Length < 0 || from < 0 || p.Length > math.MaxInt64-from {
		return nil, damage("has a malformed index")
	}
	if to := from + p.Length; to <= int64(len(h.data)) {
		data = h.data[from:to:to]
	} else if data, err = blob.ReadAll(ctx, d, segmentName(h.index.Number), from, p.Length); err != nil {
		return nil, err
	}
	return data, p.verify(data)
}

// judge returns the error for a segment that counts, and so must be there and be sound.
func (d directory) judge(n int64, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = damage("is missing")
	}
	if errors.Is(err, stored.ErrNewer) {
		return fmt.Errorf("%w: %s/%s: %w", state.ErrCorrupt, d, segmentName(n), err)
	}
	if isDamage(err) {
		return fmt.Errorf("%w: %s/%s %w; restore the directory from a copy, or start over with `weir reset`", state.ErrCorrupt, d, segmentName(n), err)
	}
	return err
}

// snapshot is the log as of one segment. The zero value is an empty log. Its maps never change.
type snapshot struct {
	number      int64
	shards      map[int]extent
	checkpoints map[string][]byte
}

func (d directory) readSnapshot(ctx context.Context, n int64) (snapshot, error) {
	h, err := d.readHead(ctx, n)
	if err != nil {
		return snapshot{}, err
	}
	data, err := d.readPart(ctx, h, h.index.Checkpoints)
	if err != nil {
		return snapshot{}, err
	}
	checkpoints, err := decodeCheckpoints(data)
	return snapshot{number: n, shards: h.index.Shards, checkpoints: checkpoints}, err
}

// newest reads the newest segment, again if a cut overtakes it.
func (d directory) newest(ctx context.Context) (snapshot, error) {
	for floor := int64(0); ; {
		n, err := d.newestNumber(ctx)
		if err != nil {
			return snapshot{}, err
		}
		var s snapshot
		if n > 0 {
			if s, err = d.readSnapshot(ctx, n); err != nil && !isDamage(err) && !errors.Is(err, fs.ErrNotExist) {
				return snapshot{}, err
			}
		}
		m, marksErr := d.marks(ctx)
		switch {
		case marksErr != nil:
			return snapshot{}, marksErr
		case m.floor <= n:
			return s, d.judge(n, err)
		case m.floor == floor: // it stood there before the listing, so its segment had to be in it
			return snapshot{}, d.judge(floor, fs.ErrNotExist)
		}
		floor = m.floor
	}
}

// append creates a segment, and reports whether the one that then has its number is this writer's.
// The caller must still read the floor.
func (d directory) append(ctx context.Context, x *index, blocks []state.Block, checkpoints map[string][]byte) (ours bool, err error) {
	data := encodeSegment(x, blocks, checkpoints)
	for attempt := 1; ; attempt++ {
		started := time.Now()
		if err = d.PutIfAbsent(ctx, segmentName(x.Number), data); err == nil {
			return true, nil
		} else if errors.Is(err, fs.ErrExist) {
			break
		}
		// A slow failure is an outage, which the caller should show rather than wait out here.
		if attempt == putAttempts || time.Since(started) > time.Second || !sleep.For(ctx, time.Duration(attempt)*20*time.Millisecond) {
			return false, err
		}
	}
	h, err := d.readHead(ctx, x.Number)
	if errors.Is(err, fs.ErrNotExist) || isDamage(err) {
		return false, nil
	}
	return err == nil && h.index.Writer == x.Writer, err
}

// deleteBelow removes the segments and marks below a floor that has been marked.
func (d directory) deleteBelow(ctx context.Context, floor int64) error {
	for _, dir := range []string{logDir, marksDir} {
		objects, err := d.List(ctx, dir, false)
		if err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelism)
		for _, object := range objects {
			_, n := parseName(object.Name)
			abandoned := strings.HasPrefix(path.Base(object.Name), blob.TempPrefix) &&
				!object.Modified.IsZero() && time.Since(object.Modified) > time.Minute
			if n > 0 && n < floor || abandoned {
				group.Go(func() error { return d.Delete(ctx, object.Name) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}
