// Package stream runs weir pipelines. Load reads a pipeline file, and the Pipeline that it returns
// can be checked, run, inspected and repaired. Test runs test files.
//
// The package is handed its connectors and formats: connectors/all and formats/all list weir's own.
// No error, log record or status that it gives out holds a secret of the pipeline file.
package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/native"
	"github.com/weirstream/weir/internal/options"
	"github.com/weirstream/weir/internal/redact"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/admin"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/config"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/live"
	"github.com/weirstream/weir/udf"
)

// growing, as a struct's field, rules out == and unkeyed literals, so that the struct can later gain a list or a map.
type growing = [0]func()

// Options is what pipelines are made from.
type Options struct {
	Sources []connectors.SourceType
	Tables  []connectors.TableType
	Sinks   []connectors.SinkType
	// NewStatement makes the SQL of hooks. If it is nil, hooks can only be commands.
	NewStatement connectors.NewStatement
	// Formats must include json.
	Formats []formats.Type
	// Functions are the program's own, for its pipelines to call.
	Functions []udf.Function
	// Logger is silent if nil.
	Logger *slog.Logger
	// Stdout is where console sinks print. It is the process's standard output if nil.
	Stdout io.Writer
}

func (o Options) assembling(secrets *redact.Secrets) assemble.Options {
	a := assemble.Options{Sources: o.Sources, Tables: o.Tables, Sinks: o.Sinks, Formats: o.Formats, Stdout: o.Stdout, Logger: slog.New(slog.DiscardHandler)}
	if a.NewStatement = o.NewStatement; o.Logger != nil {
		a.Logger = slog.New(secrets.Handler(o.Logger.Handler()))
	}
	for _, f := range o.Functions {
		a.Functions = append(a.Functions, native.Handle(f).Definition())
	}
	if a.Stdout == nil {
		a.Stdout = os.Stdout
	}
	return a
}

// ErrInvalid marks a mistake in a file or in an argument. An error that matches neither it nor
// connectors.ErrPermanent may go away on another try.
var ErrInvalid = errors.New("invalid pipeline or argument")

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, ErrInvalid} }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// Pipeline is a pipeline file that is valid as far as can be told without a connection.
// Each method makes the connections that it needs, and closes them.
type Pipeline struct {
	path    string
	config  *config.Pipeline
	options assemble.Options
	secrets *redact.Secrets
	log     commitLog
	roster  *admin.Roster
	owner   *live.Owner
	// replica is that of the latest Run.
	replica atomic.Pointer[engine.Replica]
}

// Load reads and checks a pipeline file. It connects to nothing. Its errors match ErrInvalid.
func Load(path string, o Options) (*Pipeline, error) {
	root, err := config.Read(path)
	if err != nil {
		return nil, invalidError{err}
	}
	p := &Pipeline{path: path, secrets: root.Secrets(), options: o.assembling(root.Secrets())}
	if err := p.load(root); err != nil {
		return nil, invalidError{p.secrets.Error(err)}
	}
	return p, nil
}

func (p *Pipeline) load(root *options.Node) (err error) {
	if p.config, err = config.Parse(root); err != nil {
		return err
	}
	p.options.Logger = slog.New(p.config.Settings.Leveled(p.options.Logger.Handler()))
	if p.log, err = logOf(p.config); err != nil {
		return err
	}
	p.roster, p.owner = p.newRoster(), live.NewOwner(p.Name(), p.config.Admin.Query, p.secrets.Text)
	a, err := p.assemble(context.Background(), false)
	if err == nil {
		a.Close()
	}
	return err
}

// Name returns the pipeline's name.
func (p *Pipeline) Name() string { return p.config.Name }

func (p *Pipeline) assemble(ctx context.Context, connect bool) (*assemble.Assembly, error) {
	o := p.options
	o.Connect = connect
	a, err := assemble.Build(ctx, p.config, o)
	if err == nil {
		a.Engine.File = p.path
	}
	return a, err
}

// finish is deferred by every method: it classes the error, and hides its secrets.
func (p *Pipeline) finish(err *error) {
	switch {
	case isMistake(*err):
		*err = invalidError{*err}
	case errors.Is(*err, state.ErrCorrupt):
		*err = connectors.Permanent(*err)
	}
	*err = p.secrets.Error(*err)
}

// hideEach returns the texts without their secrets, and leaves the originals as they are.
func (p *Pipeline) hideEach(texts []string) (hidden []string) {
	for _, text := range texts {
		hidden = append(hidden, p.secrets.Text(text))
	}
	return hidden
}

func isMistake(err error) bool { return errors.As(err, new(*options.Error)) }
