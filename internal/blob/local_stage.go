package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// localUpload writes the draft's trace itself, which Publish renames.
type localUpload struct {
	store *local
	path  string
	file  *os.File
}

func (l *local) Stage(draft Draft) Upload { return &localUpload{store: l, path: l.path(draft.Trace())} }

func (*localUpload) Memory() int64 { return 0 }

func (u *localUpload) Write(_ context.Context, p []byte) (n int, err error) {
	if u.file == nil {
		if u.file, err = create(u.path); err != nil {
			return 0, err
		}
	}
	return u.file.Write(p)
}

func (u *localUpload) Finish(ctx context.Context) (string, error) {
	if _, err := u.Write(ctx, nil); err != nil {
		return "", err
	}
	// A failed fsync drops the dirty pages, so a second one would succeed and prove nothing.
	err := u.file.Sync()
	if err == nil {
		_, err = os.Stat(u.path)
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrLost, err)
	}
	return "", u.store.syncAbove(u.path)
}

func (u *localUpload) Close() {
	if u.file != nil {
		_ = u.file.Close()
	}
}

// syncAbove syncs each directory from a file's up to the root. Whoever made one may have died before syncing it.
func (l *local) syncAbove(file string) error {
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		if err := syncDir(dir); err != nil || len(dir) <= len(l.root) {
			return err
		}
	}
}

func (l *local) Publish(ctx context.Context, draft Draft, size int64, _ string) error {
	err := l.moveIntoPlace(l.path(draft.Trace()), l.path(draft.Name), size)
	if err != nil {
		return err
	}
	// A reader may take the file, and its directory, at once.
	if err := l.syncAbove(l.path(draft.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return l.Discard(ctx, draft)
}

func (l *local) moveIntoPlace(staged, final string, size int64) error {
	info, err := os.Stat(staged)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err = os.Lstat(final); errors.Is(err, fs.ErrNotExist) {
			return ErrGone
		}
		return err
	} else if err != nil {
		return err
	}
	if info.Size() != size {
		if other, err := os.Stat(final); err == nil && !os.SameFile(info, other) {
			return nil // someone has stood in for it, as the error advises
		}
		return fmt.Errorf("%w: %s has %d bytes of %d", ErrLost, staged, info.Size(), size)
	}
	if err := makeDirs(filepath.Dir(final)); err != nil {
		return err
	}
	if err = renameNoReplace(staged, final); err != nil {
		// Another publisher may have been faster, or may have linked the file and died.
		if other, statErr := os.Stat(final); statErr == nil && os.SameFile(info, other) {
			return nil
		}
	}
	return err
}

func (l *local) Discard(ctx context.Context, draft Draft) error {
	if err := l.Delete(ctx, draft.Trace()); err != nil {
		return err
	}
	for dir := filepath.Dir(l.path(draft.Trace())); len(dir) > len(l.root); dir = filepath.Dir(dir) {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			break // it is in use
		}
	}
	return nil
}
