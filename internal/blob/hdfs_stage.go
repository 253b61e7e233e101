package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/weirstream/weir/internal/sleep"
)

const (
	// closePatience is how long the name node is given to hear from the data nodes that a file is complete.
	closePatience = 30 * time.Second
	// recoveryPatience is the same after a failure. The recovery goes on, and the caller gets to show an outage.
	recoveryPatience = 6 * time.Second
)

var errUnconfirmed = errors.New("the data nodes have not confirmed its last block")

// hdfsUpload appends to the draft's trace, which Publish renames. The file is closed after each part, so it
// holds no thread of a data node while rows gather, and a part that fails is taken up where it broke off.
type hdfsUpload struct {
	partBuffer
	store *cluster
	draft Draft
	// sent is the length of the parts before the buffer.
	sent int64
	// unsure is set while the file may be open, or hold some of the buffer.
	unsure bool
}

func (h *cluster) Stage(draft Draft) Upload { return &hdfsUpload{store: h, draft: draft} }

func (u *hdfsUpload) Write(ctx context.Context, p []byte) (int, error) {
	return u.fill(ctx, p, u.sendPart)
}

func (u *hdfsUpload) Finish(ctx context.Context) (string, error) { return "", u.sendPart(ctx) }

func (u *hdfsUpload) sendPart(ctx context.Context) error {
	trace := u.store.path(u.draft.Trace())
	err := u.store.do(ctx, "write", u.draft.Trace(), func(s *session) error {
		if u.sent > 0 {
			return u.extend(ctx, s, trace)
		}
		if u.unsure {
			if err := s.client.Remove(trace); err != nil && !isMissing(err) {
				return err
			}
		}
		u.unsure = true
		file, err := s.create(trace)
		if err != nil {
			return err
		}
		return writeAndClose(ctx, file, u.buffer)
	})
	if errors.Is(err, fs.ErrNotExist) && u.sent > 0 {
		return fmt.Errorf("%w: %w", ErrLost, err)
	} else if err != nil {
		return err
	}
	u.sent += int64(len(u.buffer))
	u.buffer, u.unsure = u.buffer[:0], false
	return nil
}

func (u *hdfsUpload) extend(ctx context.Context, s *session, trace string) error {
	if u.unsure {
		// Asking again too soon would start the recovery over.
		if err := untilClosed(ctx, time.Second, recoveryPatience, func() (bool, error) { return s.client.RecoverLease(trace) }); err != nil {
			return err
		}
	}
	info, err := s.client.Stat(trace)
	if err != nil {
		return err
	}
	arrived := info.Size() - u.sent
	if arrived < 0 || arrived > int64(len(u.buffer)) || arrived > 0 && !u.unsure {
		return fmt.Errorf("%w: %s has %d bytes, and %d were written", ErrLost, trace, info.Size(), u.sent)
	} else if arrived == int64(len(u.buffer)) {
		return nil
	}
	u.unsure = true
	file, err := s.client.Append(trace)
	if err != nil {
		return err
	}
	return writeAndClose(ctx, file, u.buffer[arrived:])
}

// create makes a new file, and the directories above it. Those may be pruned as fast as they
// are made, until the file is in them.
func (s *session) create(file string) (w *hdfs.FileWriter, err error) {
	defaults, err := s.client.ServerDefaults()
	if err != nil {
		return nil, err
	}
	for range 100 {
		if w, err = s.client.CreateFile(file, defaults.Replication, defaults.BlockSize, 0o666&^s.umask); !isMissing(err) {
			break
		}
		if err := s.client.MkdirAll(path.Dir(file), 0o777&^s.umask); err != nil {
			return nil, err
		}
	}
	return w, err
}

// writeAndClose returns once the data nodes have the bytes on their disks.
func writeAndClose(ctx context.Context, file *hdfs.FileWriter, data []byte) error {
	if len(data) > 0 {
		if _, err := file.Write(data); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return untilClosed(ctx, 2*time.Millisecond, closePatience, func() (bool, error) {
		if err := file.Close(); !hdfs.IsErrReplicating(err) {
			return true, err
		}
		return false, nil
	})
}

func untilClosed(ctx context.Context, wait, patience time.Duration, closed func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; wait *= 2 {
		if done, err := closed(); done || err != nil {
			return err
		} else if time.Now().Add(wait).After(deadline) {
			return errUnconfirmed
		}
		if !sleep.For(ctx, wait) {
			return ctx.Err()
		}
	}
}

// moveTo renames without overwriting, and makes the directory that it needs.
func (s *session) moveTo(from, to string) error {
	if err := s.client.MkdirAll(path.Dir(to), 0o777&^s.umask); err != nil {
		return err
	}
	return s.rename(from, to, false)
}

func (h *cluster) Publish(ctx context.Context, draft Draft, size int64, _ string) error {
	staged, final := h.path(draft.Trace()), h.path(draft.Name)
	return h.do(ctx, "publish", draft.Name, func(s *session) error {
		// A rename finds nothing if another replica was faster, or if a reader has removed the empty directory.
		for range 10 {
			info, err := s.client.Stat(staged)
			switch {
			case isMissing(err):
				h.prune(s, draft)
				if _, err = s.client.Stat(final); isMissing(err) {
					return ErrGone
				}
				return err
			case err != nil:
				return err
			case info.Size() != size:
				if _, err := s.client.Stat(final); err == nil { // someone has stood in for it, as the error advises
					return s.client.Remove(staged)
				}
				return fmt.Errorf("%w: %s has %d bytes of %d", ErrLost, staged, info.Size(), size)
			}
			if err := s.moveTo(staged, final); !isMissing(err) {
				h.prune(s, draft)
				return err
			}
		}
		return errors.New("its directory is removed as fast as it is made")
	})
}

func (h *cluster) Discard(ctx context.Context, draft Draft) error {
	return h.do(ctx, "delete", draft.Trace(), func(s *session) error {
		if err := s.client.Remove(h.path(draft.Trace())); err != nil && !isMissing(err) {
			return err
		}
		h.prune(s, draft)
		return nil
	})
}

// prune removes the empty directories above a draft's trace.
func (h *cluster) prune(s *session, draft Draft) {
	for dir := path.Dir(h.path(draft.Trace())); len(dir) > len(h.root); dir = path.Dir(dir) {
		if err := s.client.Remove(dir); err != nil && !isMissing(err) {
			return // it is in use
		}
	}
}
