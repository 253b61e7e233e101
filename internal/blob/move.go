package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// moveArea is where a large copy is staged.
const moveArea = "_weir/moving"

// renamer is a store that can move a file without copying it.
type renamer interface {
	// rename never overwrites. It returns errors.ErrUnsupported if it cannot reach into the other store.
	rename(ctx context.Context, name string, to Store, toName string) error
}

// Move moves a file, within a store or to another, by a rename where it can. It never overwrites: it fails
// with fs.ErrExist if toName has other content. It may be repeated after a crash, so it only deletes
// name if both hold the same bytes. Without name it fails with fs.ErrNotExist, since toName may then be any file.
func Move(ctx context.Context, from Store, name string, to Store, toName string) error {
	if identity(from, name) == identity(to, toName) {
		return fmt.Errorf("cannot move %s in %s onto itself: %w", name, from, fs.ErrExist)
	}
	source, err := from.Stat(ctx, name)
	if err != nil {
		return err
	}
	err = errors.ErrUnsupported
	if r, ok := from.(renamer); ok {
		err = r.rename(ctx, name, to, toName)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = copyFile(ctx, from, source, to, toName)
	} else if err == nil {
		return nil
	}
	// The source goes only once the target is seen to hold its bytes, whoever put them there.
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = compare(ctx, from, source, to, toName)
	}
	if err != nil {
		return err
	}
	// Copying and comparing take long, and a file that has taken the name meanwhile is in no other place.
	now, err := from.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !now.Same(source) {
		return nil
	} else if err != nil {
		return err
	}
	return from.Delete(ctx, name)
}

// identity is the same for two ways of naming one file.
func identity(store Store, name string) string {
	if l, ok := store.(*local); ok {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(l.path(name))); err == nil {
			return filepath.Join(dir, path.Base(name))
		}
	}
	return path.Join(store.String(), name)
}

func copyFile(ctx context.Context, from Store, source Object, to Store, toName string) error {
	draft := Draft{Area: moveArea, Name: toName}
	if source.Size > partSize {
		if err := to.Discard(ctx, draft); err != nil { // what a crash left
			return err
		}
	}
	if _, err := to.Stat(ctx, toName); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if source.Size <= partSize {
		data, err := ReadAll(ctx, from, source.Name, 0, ToEnd)
		if err != nil {
			return err
		}
		return to.PutIfAbsent(ctx, toName, data)
	}
	upload := to.Stage(draft)
	defer upload.Close()
	// A range at a time, so that no download waits for an upload until its connection is taken for dead.
	for at := int64(0); at < source.Size; at += partSize {
		data, err := ReadAll(ctx, from, source.Name, at, min(partSize, source.Size-at))
		if err != nil {
			return err
		}
		if _, err := upload.Write(ctx, data); err != nil {
			return err
		}
	}
	token, err := upload.Finish(ctx)
	if err != nil {
		return err
	}
	return to.Publish(ctx, draft, source.Size, token)
}

// compare returns fs.ErrExist if the two files differ.
func compare(ctx context.Context, from Store, source Object, to Store, toName string) error {
	target, err := to.Stat(ctx, toName)
	if err != nil {
		return err
	}
	if !target.Dir && target.Size == source.Size {
		ours, err := digest(ctx, from, source.Name)
		if err != nil {
			return err
		}
		if theirs, err := digest(ctx, to, toName); err != nil || bytes.Equal(ours, theirs) {
			return err
		}
	}
	return fmt.Errorf("%s in %s: %w", toName, to, fs.ErrExist)
}

func digest(ctx context.Context, store Store, name string) ([]byte, error) {
	r, err := store.Read(ctx, name, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, r); err != nil {
		return nil, fmt.Errorf("read %s in %s: %w", name, store, err)
	}
	return sum.Sum(nil), nil
}

func (l *local) rename(_ context.Context, name string, to Store, toName string) error {
	other, ok := to.(*local)
	if !ok {
		return errors.ErrUnsupported
	}
	source, target := l.path(name), other.path(toName)
	// A relative link would point elsewhere from its new place.
	if info, err := os.Lstat(source); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return errors.ErrUnsupported
	}
	if err := makeDirs(filepath.Dir(target)); err != nil {
		return err
	}
	if err := renameNoReplace(source, target); errors.Is(err, syscall.EXDEV) {
		return errors.ErrUnsupported
	} else if err != nil {
		return err
	}
	return errors.Join(syncDir(filepath.Dir(target)), syncDir(filepath.Dir(source)))
}
