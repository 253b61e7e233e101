package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// lostAndFound is where fsck puts fragments. Every ext4 volume has one, which only root may read.
const lostAndFound = "lost+found"

// Search finds the input files among all that is in a store. It is safe for concurrent use.
type Search struct {
	// Glob is split at its slashes.
	Glob []string
	// Takes says whether a name is that of an input. It takes none that Glob does not match.
	Takes func(name string) bool
	// Shuns says whether Takes refuses all that is in a directory, whatever Glob is.
	Shuns func(dir string) bool
	// Logger is told of each special file that is passed over. It may be nil.
	Logger *slog.Logger

	mu sync.Mutex
	// special has the special files of the last listing.
	special map[string]bool
}

// Enters reports whether a directory, whose parent was entered, can hold an input.
func (s *Search) Enters(dir string) bool {
	if path.Base(dir) == lostAndFound && !slices.Contains(s.Glob, lostAndFound) {
		return false
	}
	return !s.Shuns(dir) && reaches(s.Glob, dir)
}

// reaches reports whether a glob matches any name below a directory.
func reaches(glob []string, dir string) bool {
	for i, part := range strings.Split(dir, "/") {
		if glob[i] == "**" {
			return true
		}
		if matches, _ := path.Match(glob[i], part); !matches || i == len(glob)-1 {
			return false
		}
	}
	return true
}

// List returns the inputs, and may return more. On a disk it opens only the directories that can hold one.
// What may be an input and cannot be looked at is an error, since a listing without it would say that it is gone.
func (s *Search) List(ctx context.Context, store Store) (listed []Object, err error) {
	if disk, ok := store.(*local); ok {
		listed, err = s.walk(ctx, disk, nil, "")
		slices.SortFunc(listed, byName)
	} else {
		listed, err = store.List(ctx, "", len(s.Glob) > 1 || s.Glob[0] == "**")
	}
	if err == nil && len(listed) == 0 {
		err = store.Check(ctx, false) // a directory that is missing must not pass for an empty one
	}
	return listed, err
}

func (s *Search) walk(ctx context.Context, disk *local, listed []Object, dir string) ([]Object, error) {
	const wayOut = "let this user read it, move it away, or set a glob that leaves it out"
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(disk.path(dir))
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist):
	case dir == "":
		return nil, fmt.Errorf("cannot list the directory %s (%w): let this user read it, or correct the url", disk, errors.Unwrap(err))
	default:
		return nil, fmt.Errorf("cannot list the directory %s, which may hold input (%w): %s", disk.path(dir), errors.Unwrap(err), wayOut)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			if !s.Enters(name) {
				continue
			}
			if listed, err = s.walk(ctx, disk, listed, name); err != nil {
				return nil, err
			}
		} else if object, err := disk.Stat(ctx, name); err == nil {
			listed = append(listed, object)
		} else if !leadsNowhere(err) && s.Takes(name) {
			return nil, fmt.Errorf("cannot look at the file %s (%w): %s", disk.path(name), errors.Unwrap(err), wayOut)
		}
	}
	return listed, nil
}

// leadsNowhere reports whether Stat failed for a file that has vanished, or for a link to none.
func leadsNowhere(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR)
}

// Inputs keeps the regular files of a listing that are taken.
func (s *Search) Inputs(listed []Object) []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.special
	s.special = map[string]bool{}
	return slices.DeleteFunc(listed, func(o Object) bool {
		if o.Dir || o.Modified.IsZero() || !s.Takes(o.Name) {
			return true
		}
		if o.Special {
			if s.special[o.Name] = true; !known[o.Name] && s.Logger != nil {
				s.Logger.Warn("passing over a pipe, socket or device; only regular files are read", "file", o.Name)
			}
		}
		return o.Special
	})
}
