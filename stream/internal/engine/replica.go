package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/stored"
	"github.com/weirstream/weir/stream/internal/plan"
)

// ErrNotAlone refuses work that needs the pipeline to itself.
var ErrNotAlone = errors.New("another replica of this pipeline is running; stop it first")

// Replica runs a pipeline's share of the work, one session after another.
type Replica struct {
	cfg    Config
	stages [][]*plan.Operator
	parts  [][]string // by operator
	wake   chan struct{}
	status atomic.Pointer[Status]

	committedState atomic.Pointer[Holdings]

	// The rest outlives sessions, and belongs to the goroutine that runs them.
	began    time.Time
	ready    bool
	totals   totals
	diary    diary
	stops    map[string]int64 // where a run that reads once ends, by task
	absences map[string]int   // how many listings in a row have lacked a task's partition
	logged   map[string]bool  // what is logged only once
	// ownInterval is the pipeline file's, where cfg has the one in force.
	ownInterval time.Duration
	limited     map[string]limitTimes
	// downParts have ended sessions, and count as down until rows are committed again.
	downParts []string
	// caution divides the size of batches, after sessions were lost with one that was too large.
	caution int
}

// New returns a replica that has connected to nothing.
func New(cfg Config) *Replica {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.Outages == nil {
		cfg.Outages = NewOutages(cfg.Logger)
	}
	if cfg.Runtime == nil {
		cfg.Runtime = realRuntime{}
	}
	if cfg.Workers == 0 {
		cfg.Workers = runtime.GOMAXPROCS(0)
	}
	// The garbage collector needs as much again, and buffers the rest.
	if room := debug.SetMemoryLimit(-1) / 3; cfg.StateMemory > room {
		cfg.Logger.Info("state.memory is lowered to a third of the process's memory limit", "bytes", room)
		cfg.StateMemory = room
	}
	if cfg.Limits == (Limits{}) {
		cfg.Limits = DefaultLimits()
	}
	r := &Replica{
		cfg: cfg, stages: stagesOf(cfg.Plan), wake: make(chan struct{}, 1), totals: totals{tally: newTally(cfg.Plan)},
		stops: map[string]int64{}, absences: map[string]int{}, logged: map[string]bool{}, caution: 1,
		ownInterval: cfg.Interval, limited: map[string]limitTimes{},
	}
	for _, op := range cfg.Plan.Operators {
		r.parts = append(r.parts, op.Stateful.Parts())
	}
	r.diary.traffic = newTraffic(cfg.Plan)
	r.publish("starting", nil)
	return r
}

// Status returns the replica's latest account of itself. Any goroutine may call it.
func (r *Replica) Status() Status {
	status := *r.status.Load()
	status.Outages, status.BadSettings = r.cfg.Outages.list(), r.cfg.Settings.Problems()
	return status
}

func (r *Replica) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// first reports whether this is the first time that the process meets the subject.
func (r *Replica) first(subject string) bool {
	seen := r.logged[subject]
	r.logged[subject] = true
	return !seen
}

// Run works until ctx ends or the configured end is reached. Then it rolls the open files,
// commits and leaves the group. It retries every fault but those that it returns, and an error
// that wraps connectors.ErrPermanent will come again after a restart.
func (r *Replica) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, r.signal)()
	rt := r.cfg.Runtime
	r.began = rt.Now()
	var retry job
	for {
		began := rt.Now()
		err := r.runSession(ctx)
		if err == nil || fatal(err) {
			r.publish("stopped", nil)
			return r.explain(err)
		}
		// A session commits as soon as it has tasks, so only its age shows that a fault has passed.
		if rt.Now().Sub(began) > maxBackoff {
			retry.failures = 0
		}
		if part, ok := errors.AsType[partOutage](err); ok {
			r.cfg.Outages.Report(part.what, part.err)
			r.downParts = append(slices.DeleteFunc(r.downParts, func(what string) bool { return what == part.what }), part.what)
		} else if errors.Is(err, state.ErrFenced) || errors.Is(err, connectors.ErrFenced) {
			r.cfg.Logger.Warn("dropping uncommitted work and joining again", "cause", err)
		} else {
			r.cfg.Outages.Report(logName, err)
		}
		r.publish("recovering", nil)
		for retry.fail(rt.Now()); rt.Now().Before(retry.next) && ctx.Err() == nil; {
			rt.Wait(r.wake, retry.next.Sub(rt.Now()))
		}
		if r.overtime(rt.Now()) || ctx.Err() != nil {
			r.publish("stopped", nil)
			if r.cfg.Until.bounded() {
				return fmt.Errorf("stopped before the work was done: %w", err)
			}
			return nil
		}
	}
}

func (r *Replica) overtime(now time.Time) bool {
	return r.cfg.Until.MaxRuntime > 0 && now.Sub(r.began) >= r.cfg.Until.MaxRuntime
}

func (r *Replica) runSession(ctx context.Context) error {
	s, err := r.openSession(ctx)
	if err != nil {
		return err
	}
	for err == nil && !s.finished {
		if s.interrupted = ctx.Err() != nil; s.interrupted && errors.Is(context.Cause(ctx), errUnfinished) {
			err = context.Cause(ctx) // It has given up on an outage, so there is no use in waiting for the sinks.
		} else if err = s.step(); err == nil && !s.progressed {
			r.cfg.Runtime.Wait(r.wake, s.wakeAt.Sub(s.now))
		}
	}
	err = s.confirm(err)
	s.close(err == nil || fatal(err) || s.interrupted)
	return err
}

// confirm keeps a session that has lost its tasks from raising a false alarm: to it, logs that have
// moved on look corrupt, and input that others have read looks lost.
func (s *session) confirm(err error) error {
	var lost *connectors.LostInputError
	if s.generation == 0 || !errors.Is(err, state.ErrCorrupt) && !errors.As(err, &lost) {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, confirmWait)
	defer cancel()
	if _, doubt := s.log.Writers(ctx); doubt != nil {
		return doubt
	}
	return err
}

// errUnfinished ends a bounded run that could not flush its sinks in time.
var errUnfinished = errors.New("stopped before the work was done; nothing is lost, and the next run goes on from here")

// fatal reports whether err ends the run, and not only the session.
func fatal(err error) bool {
	var lost *connectors.LostInputError
	return errors.Is(err, connectors.ErrPermanent) || errors.Is(err, state.ErrCorrupt) || errors.As(err, &lost) ||
		errors.Is(err, stored.ErrNewer) || errors.Is(err, ErrNotAlone) || errors.Is(err, errUnfinished)
}

// explain adds the way out to an error about damaged state.
func (r *Replica) explain(err error) error {
	switch {
	case errors.Is(err, stored.ErrNewer):
		return connectors.Permanent(err)
	case errors.Is(err, state.ErrCorrupt):
		return connectors.Permanent(fmt.Errorf("%w\nTo start the pipeline over: %s --yes", err, r.cfg.command("reset")))
	}
	return err
}
