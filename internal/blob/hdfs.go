package blob

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/weirstream/weir/internal/storage"
)

const maxHDFSPath = 8000

// cluster is a directory in HDFS.
type cluster struct {
	// authority is the URL's: a name node, a name service, or nothing.
	authority string
	root      string
	options   HDFSOptions
	// stall is how long a connection may carry no byte before its call fails.
	stall time.Duration

	mu sync.Mutex
	// idle has the session that was used last at its end.
	idle []*session
	// first is the name node that a new session tries first.
	first string
}

func (h *cluster) String() string { return "hdfs://" + h.authority + strings.TrimSuffix(h.root, "/") }

// path cleans the name as if it were absolute, so that no name leads out of the root.
func (h *cluster) path(name string) string { return path.Join(h.root, path.Clean("/"+name)) }

func (h *cluster) CheckName(name string) error {
	whole := h.root + "/" + name
	if strings.Contains(whole, ":") {
		return fmt.Errorf("the path %.80q has a colon, which HDFS does not allow", whole)
	}
	return checkLength(whole, maxHDFSPath)
}

func (h *cluster) Check(ctx context.Context, write bool) error {
	verb := "list"
	if write {
		verb = "write in"
	}
	return h.do(ctx, verb, "", func(s *session) error {
		dir := h.root
		info, err := s.client.Stat(dir)
		for write && isMissing(err) && dir != "/" {
			dir = path.Dir(dir)
			info, err = s.client.Stat(dir)
		}
		switch {
		case err != nil:
			return err
		case !info.IsDir():
			return fmt.Errorf("%s is a file, not a directory", dir)
		case write:
			return s.checkAccess(dir)
		}
		_, _, err = s.listing(dir, nil)
		return err
	})
}

func (h *cluster) List(ctx context.Context, dir string, deep bool) ([]Object, error) {
	return h.list(ctx, dir, "", deep)
}

func (h *cluster) ListAfter(ctx context.Context, dir, after string) ([]Object, error) {
	objects, err := h.list(ctx, dir, after, false)
	return above(objects, after), err
}

func (h *cluster) list(ctx context.Context, dir, after string, deep bool) (objects []Object, err error) {
	var start []byte
	if path.Dir(after) == path.Clean(dir) && after != "" {
		start = []byte(path.Base(after))
	}
	err = h.do(ctx, "list", dir, func(s *session) (err error) {
		objects, err = h.walk(s, nil, dir, start, deep)
		return err
	})
	slices.SortFunc(objects, byName)
	return objects, err
}

func (h *cluster) walk(s *session, objects []Object, dir string, after []byte, deep bool) ([]Object, error) {
	for {
		entries, more, err := s.listing(h.path(dir), after)
		if isMissing(err) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if after = entry.GetPath(); len(after) == 0 {
				return nil, fmt.Errorf("%s is a file, not a directory", h.path(dir))
			}
			object := objectOf(path.Join(dir, string(after)), entry)
			if deep && object.Dir {
				if objects, err = h.walk(s, objects, object.Name, nil, deep); err != nil {
					return nil, err
				}
			} else if !arriving(entry) {
				objects = append(objects, object)
			}
		}
		if !more || len(entries) == 0 {
			return objects, nil
		}
	}
}

// arriving reports whether another program has not finished a file. Its size and time stand still meanwhile,
// so no reader could tell. Weir's own unfinished files are listed, so that those of a crash are found.
func arriving(entry *hdfs.FileStatus) bool {
	name := string(entry.GetPath())
	ours := strings.HasPrefix(name, TempPrefix) || strings.HasSuffix(name, draftSuffix)
	return !ours && entry.GetLocations().GetUnderConstruction()
}

func objectOf(name string, status *hdfs.FileStatus) Object {
	const isDir = 1
	return Object{Name: name, Size: int64(status.GetLength()), Modified: time.UnixMilli(int64(status.GetModificationTime())), Dir: status.GetFileType() == isDir}
}

func statusIn(info fs.FileInfo) *hdfs.FileStatus {
	status, _ := info.Sys().(*hdfs.FileStatus)
	return status
}

func (h *cluster) Stat(ctx context.Context, name string) (object Object, err error) {
	err = h.do(ctx, "read", name, func(s *session) error {
		info, err := s.client.Stat(h.path(name))
		if err == nil {
			object = objectOf(name, statusIn(info))
		}
		return err
	})
	return object, err
}

// hdfsReader holds a session until it is closed.
type hdfsReader struct {
	rest    io.LimitedReader
	file    *hdfs.FileReader
	explain func(error) error
	release func(error)
	failure error
}

func (h *cluster) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	r := &hdfsReader{}
	var err error
	r.release, err = h.hold(ctx, "read", name, func(s *session) (err error) {
		r.explain = func(err error) error {
			// The blocks of a file that is deleted meanwhile vanish from under its reader.
			if _, statErr := s.client.Stat(h.path(name)); isMissing(statErr) {
				err = statErr
			}
			return cmp.Or(ctx.Err(), h.explain(s, "read", name, err))
		}
		if r.file, err = s.open(h.path(name)); err != nil {
			return err
		}
		size := r.file.Stat().Size()
		start := min(offset, size)
		r.rest = io.LimitedReader{R: r.file, N: min(sectionLength(offset, length), size-start)}
		_, err = r.file.Seek(start, io.SeekStart)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// open returns a file whose size and blocks belong together. The library asks for them in two calls, and a Put may come between.
func (s *session) open(file string) (*hdfs.FileReader, error) {
	for {
		r, err := s.client.Open(file)
		if err != nil {
			return nil, err
		}
		if _, err := r.Read(nil); storage.Failed(err) {
			return nil, err
		}
		now, err := s.client.Stat(file)
		if err != nil || statusIn(now).GetFileId() == statusIn(r.Stat()).GetFileId() {
			return r, err
		}
	}
}

func (r *hdfsReader) Read(p []byte) (int, error) {
	if r.failure != nil {
		return 0, r.failure
	}
	n, err := r.rest.Read(p)
	if storage.Failed(err) || err != nil && r.rest.N > 0 { // an early io.EOF is a node that hung up
		r.failure = r.explain(err)
		return n, r.failure
	}
	return n, err
}

func (r *hdfsReader) Close() error {
	if r.release != nil {
		_ = r.file.Close() // it was only read
		r.release(r.failure)
		r.release, r.failure = nil, fs.ErrClosed
	}
	return nil
}

func (h *cluster) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return h.put(ctx, name, data, false)
}

func (h *cluster) Put(ctx context.Context, name string, data []byte) error {
	return h.put(ctx, name, data, true)
}

func (h *cluster) put(ctx context.Context, name string, data []byte, overwrite bool) error {
	final := h.path(name)
	temp := path.Join(path.Dir(final), TempPrefix+rand.Text())
	again := false
	return h.do(ctx, "write", name, func(s *session) error {
		if again {
			_ = s.client.Remove(temp) // what the first try left, if anything
		}
		again = true
		file, err := s.create(temp)
		if err == nil {
			err = writeAndClose(ctx, file, data)
		}
		if err == nil {
			err = s.rename(temp, final, overwrite)
		} else if errors.Is(err, fs.ErrExist) {
			err = errors.New("its temporary file is in the way")
		}
		if err != nil {
			_ = s.client.Remove(temp)
		}
		return err
	})
}

func (h *cluster) Delete(ctx context.Context, name string) error {
	return h.do(ctx, "delete", name, func(s *session) error {
		if err := s.client.Remove(h.path(name)); errors.Is(err, syscall.ENOTEMPTY) {
			return errors.New("it is a directory that is not empty") // ENOTEMPTY would pass for fs.ErrExist
		} else if !isMissing(err) {
			return err
		}
		return nil
	})
}

func (h *cluster) rename(ctx context.Context, name string, to Store, toName string) error {
	other, ok := to.(*cluster)
	if !ok || other.authority != h.authority || other.options.ConfigDir != h.options.ConfigDir || !slices.Equal(other.options.NameNodes, h.options.NameNodes) {
		return errors.ErrUnsupported
	}
	zones := false
	err := other.do(ctx, "move a file to", toName, func(s *session) error {
		err := s.moveTo(h.path(name), other.path(toName))
		if remote, ok := errors.AsType[hdfsRemote](err); ok && strings.Contains(remote.Message(), "encryption zone") {
			zones = true
			return nil
		}
		return err
	})
	if zones {
		return errors.ErrUnsupported
	}
	return err
}
