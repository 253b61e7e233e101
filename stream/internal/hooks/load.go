package hooks

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/options"
)

// marks is the directory, beside the files, of the empty files that each say that one has been loaded.
// It ends in the version of their names.
const marks = "_weir/loaded/1/"

// loader loads the files of one directory, in a pool of workers.
type loader struct {
	*owner
	loading
	store blob.Store
	// errors is nil unless the hook names a place.
	errors blob.Store
	// idle holds the numbers of the workers that are free.
	idle chan int
	// loaded and refused count the files that are done with.
	loaded, refused atomic.Int64
}

// place has the keys that say where a sink's or source's files are.
type place struct {
	URL    string       `yaml:"url" required:"true"`
	Stores blob.Options `yaml:",inline"`
}

func newLoader(o *owner, p place, node connectors.Options) (_ *loader, err error) {
	h := o.first(published)
	l := &loader{owner: o, loading: h.loading, idle: make(chan int, h.Workers)}
	for worker := range h.Workers {
		l.idle <- worker + 1
	}
	if l.store, err = blob.Open(blob.Resolve(p.URL, node), p.Stores); err != nil {
		return nil, node.Errorf("url", "%v", err)
	}
	if h.Errors == "" {
		return l, nil
	}
	if l.errors, err = blob.Open(blob.Resolve(h.Errors, h.node), p.Stores); err != nil {
		return nil, h.node.Errorf("errors", "%v", err)
	}
	if strings.HasPrefix(filepath.ToSlash(l.errors.String())+"/", filepath.ToSlash(l.store.String())+"/") {
		return nil, h.node.Errorf("errors", "a rejected file would still be among those of %s; choose a place outside its url", o)
	}
	return l, nil
}

func (l *loader) close() {
	if l.store.Close(); l.errors != nil {
		l.errors.Close()
	}
}

// load is loadUntil for a load that nothing but its timeout cuts short.
func (l *loader) load(ctx context.Context, name string, rows int64) error {
	return l.loadUntil(ctx, context.WithoutCancel(ctx), name, rows)
}

// loadUntil runs the hooks of one file, and then deletes it or sets it aside. A file that is gone has been loaded.
// An error wraps ErrPermanent if a hook stops the pipeline, and is otherwise an outage.
// Once ctx has ended no load begins and no hook is tried again. A load that has begun runs on until work ends.
func (l *loader) loadUntil(ctx, work context.Context, name string, rows int64) error {
	e := &event{owner: l.owner, work: work, FileEvent: connectors.FileEvent{Name: name, Path: l.path(name), Rows: rows}}
	select {
	case e.Worker = <-l.idle:
		defer func() { l.idle <- e.Worker }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	file, err := l.store.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	e.Started, e.open = time.Now(), func() (*os.File, error) { return l.open(work, name) }

	// The mark keeps a fault in what follows a load from repeating the load.
	mark := fmt.Sprintf("%s%.16x", marks, sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d%s", l.owner, name, file.Size, file.Modified.UnixNano(), file.Tag)))
	if _, err = l.store.Stat(ctx, mark); errors.Is(err, fs.ErrNotExist) {
		if err = l.fire(ctx, e, loadStarted, published); err != nil {
			return l.fail(ctx, e, err)
		}
		err = l.store.Put(work, mark, nil)
	}
	if err != nil {
		return err
	}
	e.Finished = time.Now()
	if err := l.fire(ctx, e, loadSucceeded, loadFinished); err != nil {
		if _, gone := l.store.Stat(work, name); errors.Is(gone, fs.ErrNotExist) { // a hook has taken it, so no retry comes to the mark
			return errors.Join(err, l.store.Delete(work, mark))
		}
		return err
	}
	l.set.options.Logger.Info("loaded", l.kind, l.name, "file", name, "took", e.Finished.Sub(e.Started).Round(time.Millisecond))
	if err := l.clear(work, file, mark); err != nil {
		return err
	}
	l.loaded.Add(1)
	return nil
}

// clear removes a loaded file and its mark. A sink never uses a name again, so its mark goes last and no crash here repeats the load.
// A source's goes first: left behind, it would have the next file of that name, size and time deleted unloaded.
func (l *loader) clear(ctx context.Context, file blob.Object, mark string) error {
	if l.kind == "sink" {
		if err := l.remove(ctx, file); err != nil {
			return err
		}
		return l.store.Delete(ctx, mark)
	}
	if err := l.store.Delete(ctx, mark); err != nil {
		return err
	}
	err := l.remove(ctx, file)
	if err == nil {
		return nil
	}
	// A file that stays must not be loaded again at each retry.
	if _, gone := l.store.Stat(ctx, file.Name); !errors.Is(gone, fs.ErrNotExist) {
		err = errors.Join(err, l.store.Put(ctx, mark, nil))
	}
	return err
}

func (l *loader) fire(ctx context.Context, e *event, moments ...connectors.Moment) error {
	for _, e.when = range moments {
		if err := l.set.run(ctx, l.hooks, e); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes a loaded file, unless it is to be kept or another has taken its name meanwhile.
func (l *loader) remove(ctx context.Context, loaded blob.Object) error {
	if !l.Delete {
		return nil
	}
	now, err := l.store.Stat(ctx, loaded.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case l.kind == "source" && !now.Same(loaded):
		l.set.options.Logger.Warn("a file changed while it was loaded, and is loaded again; raise settle, or write it under a hidden name and rename it",
			l.kind, l.name, "file", loaded.Name)
		return nil
	}
	return l.store.Delete(ctx, loaded.Name)
}

// fail runs the hooks of a load that has failed, and sets its file aside if the policy rejects it.
func (l *loader) fail(ctx context.Context, e *event, cause error) error {
	failed, ok := errors.AsType[failure](cause)
	if !ok {
		return cause
	}
	e.Finished, e.Error = time.Now(), failed.text
	err := l.fire(ctx, e, loadFailed, loadFinished)
	if !errors.Is(cause, connectors.ErrFileRefused) {
		return errors.Join(cause, err)
	} else if err != nil {
		return err
	}
	to, err := l.setAside(ctx, e.Name, failed.text)
	if err == nil {
		l.refused.Add(1)
		l.set.options.Logger.Warn("set a file aside", l.kind, l.name, "file", e.Name, "to", l.errors.String()+"/"+to, "error", failed.text)
	}
	return err
}

// setAside moves a file to the first name that is free, after a note of why.
func (l *loader) setAside(ctx context.Context, name, why string) (string, error) {
	const noteEnding, longestStem = ".error.txt", 200
	dir, base := path.Split(name)
	extension := path.Ext(base)
	stem := strings.TrimSuffix(base, extension)
	if len(base) > longestStem {
		stem, extension = strings.ToValidUTF8(base[:longestStem], ""), ""
	}
	for n, to := 2, dir+stem+extension; ; n, to = n+1, fmt.Sprintf("%s%s.%d%s", dir, stem, n, extension) {
		if _, err := l.errors.Stat(ctx, to); err == nil {
			continue
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err := l.errors.PutIfAbsent(ctx, to+noteEnding, []byte(why+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		if err := blob.Move(ctx, l.store, name, l.errors, to); errors.Is(err, fs.ErrNotExist) {
			return to, nil // the hook has taken it
		} else if !errors.Is(err, fs.ErrExist) {
			return to, err
		}
	}
}

func (l *loader) local() bool { return !strings.Contains(l.store.String(), "://") }

func (l *loader) path(name string) string {
	if l.local() {
		return filepath.Join(l.store.String(), filepath.FromSlash(name))
	}
	return strings.TrimSuffix(l.store.String(), "/") + "/" + name
}

// open returns a file and never a pipe, whose early end a command could not tell from the file's own.
func (l *loader) open(ctx context.Context, name string) (*os.File, error) {
	if l.local() {
		file, err := blob.OpenRegular(l.path(name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			err = connectors.Permanent(err)
		}
		return file, err
	}
	content, err := l.store.Read(ctx, name, 0, blob.ToEnd)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	file, err := os.CreateTemp("", "weir-load-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // it lives for as long as it is open
	if _, err = io.Copy(file, content); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// loadedSink loads each file that it publishes. The engine repeats Publish until a commit records it, and so the load.
type loadedSink struct {
	connectors.StagedSink
	connectors.Provisioner
	loader *loader
}

// Sink returns the sink as it is, or if a hook loads its files, one that does so. Node has its keys.
func (s *Set) Sink(name string, node *options.Node, sink connectors.Sink) (connectors.Sink, error) {
	o := s.owner("sink", name)
	if o == nil || o.first(published) == nil {
		return sink, nil
	}
	staged, isStaged := sink.(connectors.StagedSink)
	provisioner, provides := sink.(connectors.Provisioner)
	if !isStaged || !provides {
		return nil, o.first(published).node.Errorf("sink", "%s publishes no files", o)
	}
	var p place
	if _, err := node.Split(&p); err != nil {
		return nil, err
	}
	l, err := newLoader(o, p, node)
	if err != nil {
		return nil, errors.Join(err, sink.Close())
	}
	return &loadedSink{staged, provisioner, l}, nil
}

func (s *loadedSink) Publish(ctx context.Context, file connectors.StagedFile) error {
	return s.PublishGracefully(ctx, ctx, file)
}

// PublishGracefully is what the engine calls, so that a handover waits for a load and does not cut it short.
func (s *loadedSink) PublishGracefully(ctx, work context.Context, file connectors.StagedFile) error {
	if err := s.StagedSink.Publish(ctx, file); err != nil {
		return err
	}
	return s.loader.loadUntil(ctx, work, file.Name, file.Rows)
}

func (s *loadedSink) Describe() connectors.Description {
	d := s.StagedSink.Describe()
	d.Guarantee = "at least once: each row is in exactly one file, whose load is repeated after a crash"
	return d
}

func (s *loadedSink) Close() error {
	s.loader.close()
	return s.StagedSink.Close()
}
