package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/compress"
	"github.com/weirstream/weir/internal/stored"
)

const (
	noteVersion = 1
	// maxFailure bounds the text of a failure, which is kept in checkpoints.
	maxFailure = 1000
	// reasonEnding makes the name of the text that lies beside a file in errors.
	reasonEnding = ".error.txt"
)

// note is what Finish needs to know of a file. Times are in milliseconds.
type note struct {
	Version  int    `json:"v"`
	Name     string `json:"-"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	// RawName repeats a name that is not UTF-8, which the JSON of a checkpoint does not keep.
	RawName []byte `json:"raw_name,omitempty"`
	// End is the offset after it.
	End     int64             `json:"end"`
	Failure string            `json:"failure,omitempty"`
	Records int64             `json:"records,omitempty"`
	Started int64             `json:"started,omitempty"`
	Worker  int               `json:"worker,omitempty"`
	Header  map[string]string `json:"header,omitempty"`
}

func (f *loading) note() *note {
	n := &note{
		Version: noteVersion, Name: f.Name, Size: f.Size, Modified: f.Modified.UnixMilli(), End: f.base + f.entry.span,
		Started: f.started.UnixMilli(), Worker: f.worker, Header: f.header,
	}
	if !f.entry.is(hollow) {
		n.Records = f.entry.span
	}
	if f.failure != nil {
		n.Failure = fmt.Sprintf("%.*s", maxFailure, f.failure)
	}
	return n
}

// write returns a note's stored form, less what only hooks need if there are none.
func (s *source) write(n *note) string {
	if s.hooks == nil {
		n.Started, n.Worker, n.Header = 0, 0, nil
	}
	if !utf8.ValidString(n.Name) {
		n.RawName = []byte(n.Name)
	}
	text, _ := json.Marshal(n) // it has nothing that could fail
	return string(text)
}

func readNote(file connectors.EndedFile) (*note, error) {
	n := &note{Name: file.Name}
	err := json.Unmarshal([]byte(file.Note), n)
	if newer := stored.Check(n.Version, noteVersion); newer != nil {
		return nil, connectors.Permanent(fmt.Errorf("the checkpoint's note on the file %s cannot be read: %w", file.Name, newer))
	}
	if err != nil || n.Version != noteVersion {
		return nil, errLedger
	}
	if n.RawName != nil {
		n.Name = string(n.RawName)
	}
	return n, nil
}

func (n *note) object() blob.Object {
	return blob.Object{Name: n.Name, Size: n.Size, Modified: time.UnixMilli(n.Modified)}
}

func (s *source) event(n *note) connectors.FileEvent {
	e := connectors.FileEvent{Name: n.Name, Path: s.store.String() + "/" + n.Name, Started: time.UnixMilli(n.Started), Worker: n.Worker, Header: n.Header}
	if s.local {
		e.Path = filepath.Join(s.store.String(), filepath.FromSlash(n.Name))
	}
	return e
}

// Finish runs a file's last hooks and then moves it. All of that may be repeated, by any replica, however late.
func (s *source) Finish(ctx context.Context, _ connectors.Partition, file connectors.EndedFile) error {
	n, err := readNote(file)
	if err != nil {
		return err
	}
	// A move that is being retried need not repeat the hooks.
	if last := s.lastHooked.Load(); s.hooks != nil && (last == nil || last.End != n.End || last.object() != n.object()) {
		if err := s.runLastHooks(ctx, n, file.Rejects); err != nil {
			return err
		}
		s.lastHooked.Store(n)
	}
	to := s.archive
	if n.Failure != "" {
		to = s.errors
	}
	if to != nil {
		if err := s.move(ctx, n, to); err != nil {
			return fmt.Errorf("move %s to %s: %w", n.Name, to, err)
		}
	}
	s.lastFinished.Store(n)
	return nil
}

func (s *source) runLastHooks(ctx context.Context, n *note, rejects int64) error {
	e, outcome := s.event(n), connectors.FileSucceeded
	if e.Rows, e.Rejects, e.Error, e.Finished = max(0, n.Records-rejects), rejects, n.Failure, time.Now(); n.Failure != "" {
		outcome = connectors.FileFailed
	}
	if err := s.hooks.Run(ctx, outcome, e); err != nil {
		return err
	}
	return s.hooks.Run(ctx, connectors.FileFinished, e)
}

// move takes the file away, if it is still the one that was read. Another under its name is left for the walk.
func (s *source) move(ctx context.Context, n *note, to blob.Store) error {
	file := &content{ctx: ctx, store: s.store, Object: n.object()}
	for attempt := 0; ; attempt++ {
		if err := file.steady(); errors.Is(err, errUnsteady) {
			return nil
		} else if err != nil {
			return err
		}
		name := n.targetName(attempt)
		err := s.explain(ctx, n, to, name)
		if err == nil {
			err = blob.Move(ctx, s.store, n.Name, to, name)
		}
		switch {
		case errors.Is(err, fs.ErrExist) && ctx.Err() == nil:
			continue
		case errors.Is(err, fs.ErrNotExist) && errors.Is(file.steady(), errUnsteady): // another replica was faster
			return nil
		case err != nil:
			return err
		case n.Failure != "":
			s.logger.Warn("set a file aside", "source", s.name, "file", n.Name, "to", to.String()+"/"+name, "why", n.Failure)
		}
		// No store can move a file on a condition, so one that slipped in at the last moment goes back.
		if moved, err := to.Stat(ctx, name); err == nil && moved.Size != n.Size {
			return blob.Move(ctx, to, name, s.store, n.Name)
		}
		return nil
	}
}

// targetName is the file's own name at first. Then it has the file's time before its ending, and then a number too.
// It is cut to leave room for those, and for the name of the reason.
func (n *note) targetName(attempt int) string {
	const longestStem = 200
	dir, base := path.Split(n.Name)
	if attempt == 0 && (n.Failure == "" || len(base) <= longestStem) {
		return n.Name
	}
	plain := compress.TrimExtension(base)
	stem := strings.TrimSuffix(plain, path.Ext(plain))
	ending, mark := base[len(stem):], time.UnixMilli(n.Modified).UTC().Format(".20060102T150405Z")
	if attempt > 1 {
		mark += fmt.Sprint("-", attempt)
	}
	if len(base) > longestStem {
		stem, ending = strings.ToValidUTF8(base[:longestStem], ""), ""
	}
	return dir + stem + mark + ending
}

// explain claims a name for a file that failed, by putting the reason beside it. It fails with fs.ErrExist if the name is another's.
func (s *source) explain(ctx context.Context, n *note, to blob.Store, name string) error {
	if n.Failure == "" {
		return nil
	}
	reason := fmt.Appendf(nil, "file: %q\nsource: %s\nsize: %d\nmodified: %s\nerror: %s\n",
		n.Name, s.name, n.Size, time.UnixMilli(n.Modified).UTC().Format(time.RFC3339Nano), n.Failure)
	there, err := blob.ReadAll(ctx, to, name+reasonEnding, 0, int64(len(reason))+1)
	if err == nil && !bytes.Equal(there, reason) {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := to.Stat(ctx, name); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return to.PutIfAbsent(ctx, name+reasonEnding, reason)
}

// wasArchived tells a replica that has been taken over, and finds its file gone, that no input is lost.
func (w *walk) wasArchived(name string, id identity) bool {
	if w.archive == nil {
		return false
	}
	o, err := w.archive.Stat(w.ctx, name)
	return err == nil && (identify(o) == id || !w.local && o.Modified.After(w.ledger.started.Add(-time.Second)))
}

// openTarget opens archive or errors, and keeps the source from reading what it puts there.
func (s *source) openTarget(key, location string) (blob.Store, error) {
	if location == "" {
		return nil, nil
	}
	to, err := blob.Open(blob.Resolve(location, s.options), s.config.Stores)
	if err != nil {
		return nil, s.options.Errorf(key, "%v", err)
	}
	switch below, inside := strings.CutPrefix(resolved(to), resolved(s.store)); {
	case inside && below == "":
		return nil, s.options.Errorf(key, "%s is the directory that the source reads; give another, which may lie within it", key)
	case inside:
		s.except = append(s.except, below)
	}
	return to, nil
}

// resolved returns a store's place with a slash at its end, and with the links followed that lead to it.
func resolved(store blob.Store) string {
	place, below := store.String(), ""
	for dir := place; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir, below = filepath.Dir(dir), filepath.Join(filepath.Base(dir), below) {
		if target, err := filepath.EvalSymlinks(dir); err == nil {
			place = filepath.Join(target, below)
			break
		}
	}
	return strings.TrimSuffix(filepath.ToSlash(place), "/") + "/"
}
