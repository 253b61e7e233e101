package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/weirstream/weir/internal/blob"
)

const (
	// largeListing is the number of files from which a directory is not listed whole at each poll.
	largeListing = 2000
	// listingRest is how many times as long as it took a whole listing is put off.
	listingRest = 30
	// coarsestClock is the longest that a file system gives one modification time to different changes.
	coarsestClock = 2 * time.Second
)

// glance finds most new files of a large directory at a small part of the cost of listing it. The next
// whole listing finds the rest: on a disk those that took an old file's name, elsewhere those that sort before the last.
type glance struct {
	*source
	// until is when the next whole listing is due.
	until time.Time
	// last is the greatest name that was listed, and known has those of the files that were taken by then.
	last  string
	known map[string]bool
	dirs  map[string]*glanced
}

// glanced is a local directory as it was last read.
type glanced struct {
	modified time.Time
	// racy tells that it may have changed again within the same tick of the clock.
	racy           bool
	files, subdirs []string
}

func (g *glance) look(ctx context.Context) (found []blob.Object, err error) {
	if g.local {
		found, err = g.scan(ctx, nil, "")
	} else if dir := path.Dir(g.last); dir == "." {
		found, err = g.store.ListAfter(ctx, "", g.last)
	} else {
		found, err = g.store.ListAfter(ctx, dir, g.last)
	}
	return g.keep(found), err
}

// scan reads a directory's names only if it has changed, and asks for the size and time of the unknown ones alone.
func (g *glance) scan(ctx context.Context, found []blob.Object, dir string) ([]blob.Object, error) {
	d, err := g.read(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != "" {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	for _, name := range d.files {
		if o, err := g.store.Stat(ctx, name); err == nil {
			found = append(found, o)
		}
	}
	for i := 0; i < len(d.subdirs) && err == nil; i++ {
		found, err = g.scan(ctx, found, d.subdirs[i])
	}
	return found, err
}

func (g *glance) read(dir string) (*glanced, error) {
	file, err := os.Open(filepath.Join(g.store.String(), filepath.FromSlash(dir)))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if d := g.dirs[dir]; d != nil && !d.racy && d.modified.Equal(info.ModTime()) {
		return d, nil
	}
	d := &glanced{modified: info.ModTime(), racy: time.Since(info.ModTime()).Abs() < coarsestClock}
	entries, err := file.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		switch name := path.Join(dir, e.Name()); {
		case e.IsDir() && g.search.Enters(name):
			d.subdirs = append(d.subdirs, name)
		case !g.known[name] && g.takes(name):
			d.files = append(d.files, name)
		}
	}
	g.dirs[dir] = d
	return d, nil
}
