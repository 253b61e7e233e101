package blob

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// TempPrefix starts the name of a file that PutIfAbsent left behind in a crash. Deleting one is safe.
const TempPrefix = ".weir-tmp-"

const maxLocalPath = 4095

// local is a directory of this machine.
type local struct{ root string }

func (l *local) String() string   { return l.root }
func (*local) Policy(bool) string { return "" }
func (*local) Close()             {}

// path cleans the name as if it were absolute, so that no name leads out of the root.
func (l *local) path(name string) string {
	return filepath.Join(l.root, filepath.FromSlash(path.Clean("/"+name)))
}

func (l *local) CheckName(name string) error {
	return checkLength(filepath.ToSlash(l.root)+"/"+name, maxLocalPath)
}

func (l *local) Check(_ context.Context, write bool) error {
	dir := l.root
	info, err := os.Stat(dir)
	for write && errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot use the directory %s (%w): create it, or correct the path, which is relative to the pipeline file", l.root, errors.Unwrap(err))
	case err != nil:
		return fmt.Errorf("cannot use the directory %s: %w", l.root, err)
	case !info.IsDir():
		return fmt.Errorf("%s is a file, not a directory", dir)
	case !write:
		return nil
	}
	probe, err := os.CreateTemp(dir, TempPrefix)
	if err != nil {
		return fmt.Errorf("cannot write in the directory %s (%w): let this user write there, or choose another", dir, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func (l *local) List(ctx context.Context, dir string, deep bool) ([]Object, error) {
	objects, err := l.list(ctx, nil, dir, "", deep)
	slices.SortFunc(objects, byName)
	return objects, err
}

func (l *local) ListAfter(ctx context.Context, dir, after string) ([]Object, error) {
	return l.list(ctx, nil, dir, after, false)
}

func byName(a, b Object) int { return strings.Compare(a.Name, b.Name) }

func (l *local) list(ctx context.Context, objects []Object, dir, after string, deep bool) ([]Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(l.path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if name <= after {
			continue
		}
		if deep && entry.IsDir() {
			if objects, err = l.list(ctx, objects, name, after, deep); err != nil {
				return nil, err
			}
			continue
		}
		// An entry that has vanished meanwhile stays in: were it dropped, a listing could show
		// neither a file nor the one that was created before its deletion.
		object, err := l.Stat(ctx, name)
		if err != nil {
			object = Object{Name: name, Dir: entry.IsDir()}
		}
		if !deep || !object.Dir {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func (l *local) Stat(_ context.Context, name string) (Object, error) {
	info, err := os.Stat(l.path(name))
	if err != nil {
		return Object{}, err
	}
	return Object{Name: name, Size: info.Size(), Modified: info.ModTime(), Dir: info.IsDir(), Special: isSpecial(info)}, nil
}

func isSpecial(info fs.FileInfo) bool {
	return info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) != 0
}

// OpenRegular is os.Open that refuses a special file. It does not wait for a pipe's writer, should one have taken a listed file's name.
func OpenRegular(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && isSpecial(info) {
		err = &fs.PathError{Op: "open", Path: name, Err: ErrSpecial}
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (l *local) Read(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	file, err := OpenRegular(l.path(name))
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, sectionLength(offset, length)), file}, nil
}

func sectionLength(offset, length int64) int64 {
	if length == ToEnd {
		return 1<<63 - 1 - offset
	}
	return length
}

func (l *local) PutIfAbsent(_ context.Context, name string, data []byte) error {
	return l.put(name, data, renameNoReplace)
}

func (l *local) Put(_ context.Context, name string, data []byte) error {
	return l.put(name, data, os.Rename)
}

func (l *local) put(name string, data []byte, rename func(from, to string) error) error {
	final := l.path(name)
	dir := filepath.Dir(final)
	temp := filepath.Join(dir, TempPrefix+rand.Text())
	file, err := create(temp)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = rename(temp, final)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	return syncDir(dir)
}

func (l *local) Delete(_ context.Context, name string) error {
	if err := os.Remove(l.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// create makes a new file, and the directories above it. Those may be pruned as fast as they
// are made, until the file is in them.
func create(name string) (file *os.File, err error) {
	for range 100 {
		file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err := makeDirs(filepath.Dir(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return file, err
}

// makeDirs is os.MkdirAll that survives a power cut.
func makeDirs(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeDirs(parent); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	// Some network file systems cannot sync a directory, and need not.
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// linkAndRemove is a rename that never overwrites, in two steps.
func linkAndRemove(from, to string) error {
	if err := os.Link(from, to); err != nil {
		return err
	}
	if err := syncDir(filepath.Dir(to)); err != nil {
		return err
	}
	if err := os.Remove(from); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
