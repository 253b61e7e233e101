// Package rolling writes a sink's rows to rolled files, in partition directories of a blob store.
//
// Each file is written out of sight, in its writer's area below _weir/staged, and is published
// once a commit has named it. A file is therefore either absent or whole, and never changes.
// A connector embeds a Sink, and adds Describe and whatever its target needs beyond the files.
package rolling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/column"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/coerce"
	"github.com/weirstream/weir/internal/stored"
)

// Config has the keys that say how rows are split into files. Embed it inline, set to Defaults.
type Config struct {
	PartitionBy []string `yaml:"partition_by"`
	Rollover    Rollover `yaml:"rollover"`
	// Memory bounds what all open files hold together.
	Memory formats.Bytes `yaml:"memory"`

	// Portable escapes every byte of a directory's name that a URL would, so that all readers spell its URL alike.
	Portable bool
	// Hold publishes a file under its Held name, still out of sight. It counts as staged until it is released.
	Hold bool
	// Complete makes the sink mark its periods. A connector that offers it has the key.
	Complete *Completion
}

// Rollover is the `rollover` mapping.
type Rollover struct {
	Size formats.Bytes `yaml:"size"`
	Time time.Duration `yaml:"time"`
	Rows *int64        `yaml:"rows"`
}

// Defaults returns the settings of a sink that gives none.
func Defaults() Config {
	return Config{Rollover: Rollover{Size: 128 << 20, Time: 10 * time.Minute}, Memory: 192 << 20}
}

func (c *Config) check(options connectors.Options) error {
	switch r := c.Rollover; {
	case r.Size <= 0 || r.Size > blob.MaxUpload:
		return options.Errorf("rollover.size", "rollover.size must be above zero and at most %dGiB", blob.MaxUpload>>30)
	case r.Time <= 0:
		return options.Errorf("rollover.time", "rollover.time must be above zero")
	case r.Rows != nil && *r.Rows <= 0:
		return options.Errorf("rollover.rows", "rollover.rows must be above zero; leave it out for no limit")
	case c.Memory < 1<<20:
		return options.Errorf("memory", "memory must be at least 1MiB")
	}
	return nil
}

// Sink is a connectors.StagedSink and Provisioner, but for Describe.
type Sink struct {
	config Config
	store  blob.Store
	format formats.FileWriter
	layout *layout
	// periods is nil without Complete.
	periods *periods
	// staging holds one area for each writer.
	staging string
	// holding starts the name of a held file. It is empty without Hold.
	holding string
	logger  *slog.Logger
	outage  func(error)
	live    func() connectors.Settings
}

// New returns a sink of the spec's rows and format, which closes the store when it is closed.
// Timestamps name directories in spec.Location. It connects to nothing.
func New(spec connectors.SinkSpec, store blob.Store, config Config) (*Sink, error) {
	s := &Sink{
		config: config, store: store,
		staging: "_weir/staged/" + Segment(spec.Pipeline) + "/" + Segment(spec.Name),
		logger:  cmp.Or(spec.Logger, slog.New(slog.DiscardHandler)).With("sink", spec.Name),
		outage:  spec.Outage,
		live:    spec.Settings,
	}
	if config.Hold {
		s.holding = "_weir/held/" + Segment(spec.Pipeline) + "/" + Segment(spec.Name) + "/"
	}
	err := config.check(spec.Options)
	if err != nil {
		return nil, err
	}
	if s.layout, err = newLayout(spec.Schema, config, spec.Location); err != nil {
		return nil, spec.Options.Errorf("partition_by", "%v", err)
	}
	if config.Complete != nil {
		if s.periods, err = s.layout.dividePeriods(spec, config.Complete); err != nil {
			return nil, err
		}
	}
	s.layout.escapeDot = s.store.CheckName("x.") != nil
	var ok bool
	if s.format, ok = spec.Format.(formats.FileWriter); !ok {
		return nil, spec.Options.Errorf("format", "%s cannot be written as files; use parquet or json", spec.Format.Name())
	}
	trial, err := s.format.NewFile(io.Discard, s.layout.schema)
	if err == nil {
		err = trial.Close()
	}
	if err != nil {
		return nil, spec.Options.Errorf("format", "%v", err)
	}
	if err := s.checkDirectory(nil); err != nil {
		return nil, spec.Options.Errorf("url", "no file fits below this URL: %v", err)
	}
	return s, nil
}

// Segment escapes a name so that it is one directory.
func Segment(name string) string {
	return strings.ReplaceAll(string(appendEscaped(nil, []byte(cmp.Or(name, "_")), false)), ".", "%2E")
}

// maxID is the room that a path keeps for an incarnation, and for a writer.
const maxID = 40

func (s *Sink) fileName(at time.Time, incarnation, writer string, number int) string {
	at = at.UTC()
	return fmt.Sprintf("part-%s%03dZ-%s-%s-%06d%s",
		at.Format("20060102T150405"), at.Nanosecond()/1e6, incarnation, writer, number, s.format.Extension())
}

func (s *Sink) draft(writer, name string) blob.Draft {
	return blob.Draft{Area: s.staging + "/" + writer, Name: s.Held(name)}
}

// checkDirectory refuses a directory whose files' paths could be too long, whoever writes them.
func (s *Sink) checkDirectory(dir []byte) error {
	id := strings.Repeat("x", maxID)
	return s.store.CheckName(s.draft(id, string(dir)+s.fileName(time.Time{}, id, id, 1e9)).Trace())
}

// Store returns where the files go.
func (s *Sink) Store() blob.Store { return s.store }

// FileSchema returns the columns that are stored in the files: all but those of partition_by.
func (s *Sink) FileSchema() column.Schema { return s.layout.schema }

// Check tries the permission to write.
func (s *Sink) Check(ctx context.Context) error { return s.store.Check(ctx, true) }

// RollAfter returns rollover.time.
func (s *Sink) RollAfter() time.Duration {
	return cmp.Or(s.live().RolloverTime, s.config.Rollover.Time)
}

// Provision does nothing: directories appear with their files.
func (*Sink) Provision(context.Context) error { return nil }

// Close closes the store.
func (s *Sink) Close() error {
	s.store.Close()
	return nil
}

// Requirements returns the store's policy, if it needs one.
func (s *Sink) Requirements() []connectors.Requirement { return Requirements(s.store, true) }

// Requirements returns the policy that reading or also writing a store needs, if it needs one.
func Requirements(store blob.Store, write bool) []connectors.Requirement {
	if policy := store.Policy(write); policy != "" {
		return []connectors.Requirement{{Kind: "iam", Text: policy}}
	}
	return nil
}

// CheckRows lists the rows whose directory is too long, or that the format cannot hold.
func (s *Sink) CheckRows(rows *column.Batch) []formats.Failure {
	failures := s.checkPaths(rows)
	if checker, ok := s.format.(formats.RowChecker); ok {
		return coerce.OnePerRow(append(failures, checker.CheckRows(s.layout.content(rows))...))
	}
	return failures
}

func (s *Sink) checkPaths(rows *column.Batch) (failures []formats.Failure) {
	if len(s.layout.keys) == 0 {
		return nil
	}
	// If the longest directory that the batch could have is fine, no row need be looked at.
	if longest := s.layout.longestDirectory(rows); s.checkDirectory(longest) == nil {
		return nil
	}
	var dir []byte
	verdicts := map[string]error{}
	for row := range rows.Rows {
		dir = s.layout.appendDirectory(dir[:0], rows, row)
		err, known := verdicts[string(dir)]
		if !known {
			if err = s.checkDirectory(dir); err != nil {
				err = fmt.Errorf("a partition_by value is too long for a directory: %w", err)
			}
			verdicts[string(dir)] = err
		}
		if err != nil {
			failures = append(failures, formats.Failure{Row: row, Err: err})
		}
	}
	return failures
}

// Reveal is Publish with the errors of blob.Store.Publish, for a sink that has its own answer to them.
func (s *Sink) Reveal(ctx context.Context, file connectors.StagedFile) error {
	// Whatever the store, a token that is not empty starts with its version.
	if err := stored.CheckText(file.Token, 1); err != nil {
		return connectors.Permanent(fmt.Errorf("cannot publish %s/%s: %w", s.store, file.Name, err))
	}
	return s.store.Publish(ctx, s.draft(file.Writer, file.Name), file.Bytes, file.Token)
}

// Publish makes a file visible. One that is nowhere counts as published, and taken by a reader.
func (s *Sink) Publish(ctx context.Context, file connectors.StagedFile) error {
	err := s.Reveal(ctx, file)
	where := s.store.String() + "/" + file.Name
	switch {
	case err == nil:
		s.warnIfLate(ctx, file)
	case errors.Is(err, blob.ErrGone):
		s.logger.Warn("a committed file is neither staged nor in its place; taking it as published and moved by a reader", "file", where, "rows", file.Rows)
		return nil
	case errors.Is(err, blob.ErrExpired), errors.Is(err, blob.ErrLost):
		return connectors.Permanent(fmt.Errorf("cannot publish %s: %w. Its %d rows are missing unless a reader has taken the file. "+
			"To go on, put a file under that name and start again; `weir seek` can then read the rows anew", where, err, file.Rows))
	case errors.Is(err, fs.ErrExist):
		return connectors.Permanent(fmt.Errorf("cannot publish %s: another file has that name, and weir never overwrites; move it away and start again", where))
	}
	return err
}

// Staged lists the files of every writer that are neither published nor discarded.
func (s *Sink) Staged(ctx context.Context) ([]connectors.StagedFile, error) {
	drafts, err := blob.Drafts(ctx, s.store, s.staging)
	var staged []connectors.StagedFile
	for _, draft := range drafts {
		staged = append(staged, connectors.StagedFile{Writer: path.Base(draft.Area), Name: strings.TrimPrefix(draft.Name, s.holding)})
	}
	if err != nil || !s.config.Hold {
		return staged, err
	}
	return s.appendHeld(ctx, staged)
}

// Discard removes what is staged of a file.
func (s *Sink) Discard(ctx context.Context, file connectors.StagedFile) error {
	if err := s.store.Discard(ctx, s.draft(file.Writer, file.Name)); err != nil || !s.config.Hold {
		return err
	}
	return s.Release(ctx, file)
}
