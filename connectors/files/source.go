package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/feed"
	"github.com/weirstream/weir/internal/rolling"
)

// SourceType returns the source `type: files`. It reads each file of a directory once, oldest first.
func SourceType() connectors.SourceType {
	return connectors.SourceType{Name: "files", Files: true, New: newSource}
}

type sourceConfig struct {
	URL     string       `yaml:"url" required:"true"`
	Stores  blob.Options `yaml:",inline"`
	Glob    string       `yaml:"glob"`
	Pattern string       `yaml:"pattern"`
	Start   string       `yaml:"start"`
	// Every is the time between listings, and Settle how long a file must have gone unchanged.
	Every       time.Duration  `yaml:"every"`
	Settle      *time.Duration `yaml:"settle"`
	OnChange    string         `yaml:"on_change"`
	OnMissing   string         `yaml:"on_missing"`
	Archive     string         `yaml:"archive"`
	Errors      string         `yaml:"errors"`
	Parallelism int            `yaml:"parallelism"`
}

const maxParallelism = 256

func (c *sourceConfig) check(options connectors.Options) error {
	_, badGlob := path.Match(c.Glob, "")
	_, badStart := startTime(c.Start)
	switch {
	case badGlob != nil || c.Glob == "" || strings.HasPrefix(c.Glob, "/") || strings.ContainsAny(c.Glob, "{}"):
		return options.Errorf("glob", `glob must be a pattern below url, such as "*.csv" or "**/sales-*.csv", made with *, ?, [a-z] and **`)
	case strings.Contains(c.URL, "*"):
		return options.Errorf("url", "url is the directory alone; put the pattern in glob")
	case badStart != nil:
		return options.Errorf("start", "%v", badStart)
	case c.Every <= 0:
		return options.Errorf("every", "every must be above zero")
	case c.OnChange != "reject" && c.OnChange != "read":
		return options.Errorf("on_change", "on_change must be reject or read")
	case c.OnMissing != "fail" && c.OnMissing != "reject":
		return options.Errorf("on_missing", "on_missing must be fail or reject")
	case c.Parallelism < 1 || c.Parallelism > maxParallelism:
		return options.Errorf("parallelism", "parallelism must be from 1 to %d; leave it out to use every core", maxParallelism)
	case c.Settle != nil && *c.Settle < 0:
		return options.Errorf("settle", "settle must not be negative")
	}
	return nil
}

// startTime returns the time before which files are passed over.
func startTime(where string) (time.Time, error) {
	switch where {
	case "earliest":
		return time.Time{}, nil
	case "latest":
		return time.Unix(1<<40, 0), nil
	}
	at, err := time.Parse(time.RFC3339Nano, where)
	if err != nil {
		return at, errors.New("a directory is read from earliest, latest or a time such as 2026-01-01T00:00:00Z")
	}
	return at, nil
}

type source struct {
	name    string
	config  sourceConfig
	options connectors.Options
	store   blob.Store
	selection
	local bool
	// archive and errors are where files go once they are done with, or nil.
	archive, errors blob.Store
	hooks           connectors.Hooks
	settings        func() connectors.Settings
	maxRejects      float64
	location        *time.Location
	format          formats.FileReader
	logger          *slog.Logger
	// placed tells that the source has been asked to find or read from a position, and not only to report.
	placed atomic.Bool
	// end is the reader's estimate of the offset after the last file listed.
	end atomic.Int64
	// lastHooked and lastFinished are the files whose hooks ran last, and that was finished last.
	lastHooked, lastFinished atomic.Pointer[note]
}

func newSource(spec connectors.SourceSpec) (connectors.Source, error) {
	s := &source{
		name: spec.Name, options: spec.Options, logger: cmp.Or(spec.Logger, slog.New(slog.DiscardHandler)),
		hooks: spec.Hooks, settings: spec.Settings, maxRejects: spec.MaxRejects, location: spec.Location,
		config: sourceConfig{Start: "earliest", Every: time.Second, OnChange: "reject", OnMissing: "fail", Parallelism: min(runtime.GOMAXPROCS(0), maxParallelism)},
	}
	s.end.Store(connectors.OpenEnd)
	err := spec.Options.Decode(&s.config)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.compilePattern(), s.config.check(spec.Options), s.checkGroups(spec.Schema)); err != nil {
		return nil, err
	}
	if s.store, err = blob.Open(blob.Resolve(s.config.URL, spec.Options), s.config.Stores); err != nil {
		return nil, spec.Options.Errorf("url", "%v", err)
	}
	s.local = !strings.Contains(s.store.String(), "://")
	if s.archive, err = s.openTarget("archive", s.config.Archive); err != nil {
		return nil, err
	}
	if s.errors, err = s.openTarget("errors", s.config.Errors); err != nil {
		return nil, err
	}
	if s.config.Settle == nil {
		// An object appears whole, and a local file grows.
		if s.config.Settle = new(time.Second); blob.AppearsWhole(s.store) {
			*s.config.Settle = 0
		}
	}
	if !s.local && (s.archive != nil || s.errors != nil) {
		// Its time in seconds must tell a file that was read from one that took its place, or that one would be moved.
		*s.config.Settle = max(*s.config.Settle, time.Second)
	}
	var ok bool
	if s.format, ok = spec.Format.(formats.FileReader); !ok {
		return nil, spec.Options.Errorf("format", "%s cannot be read from files", spec.Format.Name())
	}
	if s.hooks != nil {
		var header []string
		if text, ok := s.format.(feed.Format); ok {
			header = text.HeaderFields()
		}
		s.hooks.Declare(header)
	}
	return s, nil
}

// compilePattern sets the selection. Without a glob, a pattern looks below the directory itself only if it has a slash.
func (s *source) compilePattern() (err error) {
	c := &s.config
	if c.Glob == "" {
		if c.Glob = "**"; c.Pattern != "" && !strings.Contains(c.Pattern, "/") {
			c.Glob = "*"
		}
	}
	if s.setGlob(c.Glob, s.logger.With("source", s.name)); c.Pattern == "" {
		return nil
	}
	if _, err = regexp.Compile(c.Pattern); err == nil {
		s.pattern, err = regexp.Compile(`^(?s:` + c.Pattern + `)$`)
	}
	if err != nil {
		return s.options.Errorf("pattern", `pattern must be a regular expression, such as 'sales-(?P<region>\w+)\.csv'; one such as "*.csv" goes in glob (%v)`, err)
	}
	return nil
}

// stores returns the source's directory, and those that it moves files to.
func (s *source) stores() []blob.Store {
	return slices.DeleteFunc([]blob.Store{s.store, s.archive, s.errors}, func(store blob.Store) bool { return store == nil })
}

func (s *source) Check(ctx context.Context) error {
	err, stores := s.store.Check(ctx, false), s.stores()
	for i := 0; len(stores) > 1 && i < len(stores) && err == nil; i++ {
		err = stores[i].Check(ctx, true)
	}
	return err
}

func (*source) Provision(context.Context) error { return nil }

func (s *source) Close() error {
	for _, store := range s.stores() {
		store.Close()
	}
	return nil
}

func (s *source) Requirements() (all []connectors.Requirement) {
	stores := s.stores()
	for _, store := range stores {
		all = append(all, rolling.Requirements(store, len(stores) > 1)...)
	}
	return all
}

// Partitions names its one partition after the source, so that the directory may move with its files.
func (s *source) Partitions(context.Context) ([]connectors.Partition, error) {
	return []connectors.Partition{{Topic: s.name}}, nil
}

func (s *source) Locate(ctx context.Context, partitions []connectors.Partition, where string) ([]connectors.Position, error) {
	s.placed.Store(true)
	from, err := startTime(cmp.Or(where, s.config.Start))
	if err != nil {
		return nil, connectors.Permanent(err)
	}
	var listed []blob.Object
	if !from.IsZero() {
		if listed, err = s.list(ctx); err != nil {
			return nil, err
		}
	}
	passed := passOver(slices.DeleteFunc(listed, func(o blob.Object) bool { return !o.Modified.Before(from) }))
	return slices.Repeat([]connectors.Position{{Token: passed.token()}}, len(partitions)), nil
}

// Extents cannot count records that have not been read, and only a reader knows which files those are.
func (s *source) Extents(_ context.Context, partitions []connectors.Partition) ([]connectors.Extent, error) {
	if !s.placed.Load() {
		return nil, errors.New("the lag of a directory is known only to the replica that reads it")
	}
	return slices.Repeat([]connectors.Extent{{Stable: connectors.OpenEnd, End: s.end.Load()}}, len(partitions)), nil
}

// SampleSchema infers the columns from the newest file that has any.
func (s *source) SampleSchema(ctx context.Context) (schema column.Schema, err error) {
	listed, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range slices.Backward(listed) {
		if o.Size == 0 {
			continue
		}
		if schema, err = s.format.InferSchema(ctx, s.file(ctx, o)); err != nil {
			return nil, fmt.Errorf("%s: %w", o.Name, err)
		}
		for _, group := range s.groups() {
			if schema.Index(group) < 0 {
				schema = append(schema, column.Field{Name: group, Type: column.String.Type()})
			}
		}
		return schema, nil
	}
	return nil, fmt.Errorf("%s has no file that matches %q to take the columns from", s.store, cmp.Or(s.config.Pattern, s.config.Glob))
}
