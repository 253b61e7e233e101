package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir/connectors"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/stream/internal/admin"
	"github.com/weirstream/weir/stream/internal/assemble"
	"github.com/weirstream/weir/stream/internal/engine"
	"github.com/weirstream/weir/stream/internal/group"
	"github.com/weirstream/weir/stream/internal/live"
)

// RunOptions says how a replica runs. With the zero value it runs until its context ends.
type RunOptions struct {
	// StateDir takes the place of the file's state.dir.
	StateDir string
	// Listen takes the place of admin.listen: HOST:PORT, HOST:FIRST-LAST, or "off".
	Listen string
	// Standby keeps a local copy of the state that other replicas own.
	Standby bool
	// QueryOnly takes live queries, and holds no tasks.
	QueryOnly bool
	// Once reads what the sources hold now, as the only replica. Open windows stay in state.
	Once bool
	// Drain is Once, and then closes every open window.
	Drain bool
	// MaxRows and MaxRuntime end the run sooner, unless they are 0.
	MaxRows    int64
	MaxRuntime time.Duration

	_ growing
}

func (o RunOptions) until() engine.Until {
	return engine.Until{Once: o.Once, Drain: o.Drain, MaxRows: o.MaxRows, MaxRuntime: o.MaxRuntime}
}

// Run runs one replica. When ctx ends it rolls its open files, commits, leaves the group and
// returns nil. It sits out outages, but with Once or Drain only briefly, or else for MaxRuntime.
// A Pipeline serves one call of Run or Replay at a time.
func (p *Pipeline) Run(ctx context.Context, o RunOptions) (err error) {
	defer p.finish(&err)
	if err := p.checkRun(o); err != nil {
		return err
	}
	if err := p.readSettings(); err != nil {
		return err
	}
	defer p.config.Settings.Watch(p.options.Logger)()
	listen, err := admin.ParseListen(cmp.Or(o.Listen, p.config.Admin.Listen, admin.DefaultListen), p.config.Admin.Token)
	if err != nil {
		return invalidError{err}
	}
	if o.QueryOnly && listen == nil {
		return invalidf("--query-only takes queries over HTTP, so it cannot go with listen: off")
	}
	p.replica.Store(nil)
	status, overview := p.status, p.serveOverview
	if o.QueryOnly {
		status = func() engine.Status { return engine.Status{Pipeline: p.Name(), Phase: "query-only", Ready: true} }
		overview = p.serveOthers
	}
	replica := group.Options{StateDir: cmp.Or(o.StateDir, p.config.State.Dir), Standby: o.Standby, Name: p.replicaName()}
	started := []any{"pipeline", p.Name(), "commits", p.log.String(), "state", replica.StateDir}
	if listen != nil {
		queries, err := p.coordinator(nil)
		if err != nil {
			return err
		}
		server, err := admin.Start(admin.Options{
			Pipeline: p.Name(), Listen: listen, Advertise: p.config.Admin.Advertise, Status: status, Logger: p.options.Logger,
			TLS: p.config.Admin.TLS, Roster: p.roster, Overview: overview, Routes: live.Routes(queries, p.owner),
		})
		if err != nil {
			return err
		}
		defer server.Close()
		defer p.watchMembers(ctx)()
		replica.Address, started = server.Advertised, append(started, "http", server.URL())
	}
	p.options.Logger.Info("starting", started...)
	if o.QueryOnly {
		p.takeQueries(ctx, o.MaxRuntime)
		return nil
	}
	if goOn, err := p.startup(ctx, o); !goOn {
		return err
	}
	a, err := p.awaitSchemas(ctx, o.until())
	if a == nil && err == nil && (o.Once || o.Drain) {
		err = fmt.Errorf("stopped before the work was done: %w", ctx.Err())
	}
	if a == nil {
		return err
	}
	defer a.Close()
	return p.run(ctx, a, replica, o.until())
}

func (p *Pipeline) checkRun(o RunOptions) error {
	switch {
	case o.MaxRows < 0 || o.MaxRuntime < 0:
		return invalidf("--max-rows and --max-runtime cannot be negative")
	case o.QueryOnly && (o.Once || o.Drain || o.Standby || o.MaxRows > 0):
		return invalidf("--query-only holds no tasks, so it cannot go with --once, --drain, --standby or --max-rows")
	case o.Standby && (o.Once || o.Drain):
		return invalidf("--once and --drain run as the only replica, so they cannot go with --standby")
	case o.Standby && !p.config.KafkaLog():
		return invalidf("--standby needs commits in Kafka; with state.checkpoints one replica runs at a time")
	case o.StateDir != "":
		if err := p.config.State.CheckDir(o.StateDir); err != nil {
			return invalidf("--state-dir %s: %w", o.StateDir, err)
		}
	}
	return nil
}

// awaitSchemas assembles the pipeline, and sits out a registry that is down. If ctx ends first, it returns nothing.
func (p *Pipeline) awaitSchemas(ctx context.Context, until engine.Until) (_ *assemble.Assembly, err error) {
	const what, pause = "reading a schema", 2 * time.Second
	outages, began, limit := engine.NewOutages(p.options.Logger), time.Now(), until.MaxRuntime
	limited, explain := outages.Limit(ctx, until, p.status)
	defer explain(&err)
	for {
		a, err := p.assemble(ctx, true)
		switch {
		case err == nil:
			outages.Report(what, nil)
			return a, nil
		case ctx.Err() != nil:
			return nil, nil
		case isMistake(err) || errors.Is(err, connectors.ErrPermanent) || limit > 0 && time.Since(began) > limit:
			return nil, err
		}
		outages.Report(what, err)
		select {
		case <-limited.Done():
			if ctx.Err() == nil {
				return nil, err
			}
		case <-time.After(pause):
		}
	}
}

func (p *Pipeline) run(ctx context.Context, a *assemble.Assembly, replica group.Options, until engine.Until) error {
	a.Hooks.Arm()
	cfg := p.writing(a, replica)
	cfg.Standby, cfg.Until = replica.Standby, until
	p.watchColumns(&cfg)
	export, err := p.export(ctx)
	if err != nil {
		return err
	}
	defer export.Close()
	cfg.Tracer = export.Tracer
	return p.runOnDisk(ctx, a, cfg, replica.StateDir)
}

func (p *Pipeline) runOnDisk(ctx context.Context, a *assemble.Assembly, cfg engine.Config, dir string) (err error) {
	if cfg.Disk, err = state.OpenBadger(dir); err != nil {
		return err
	}
	defer func() {
		if err := cfg.Disk.Close(); err != nil {
			cfg.Logger.Warn("cannot close the state directory; the next run rebuilds what it lacks", "error", err)
		}
	}()
	ctx, explain := cfg.Outages.Limit(ctx, cfg.Until, p.status)
	defer explain(&err)
	running := engine.New(cfg)
	p.replica.Store(running)
	defer p.owner.Serve(running)()
	a.AllowInserts()
	if ready, err := awaitTables(ctx, a, cfg.Until); !ready {
		return err
	}
	return running.Run(ctx)
}

// writing returns the engine's configuration with the log that it commits to.
func (p *Pipeline) writing(a *assemble.Assembly, replica group.Options) engine.Config {
	replica.Pipeline, replica.Logger = p.Name(), p.options.Logger
	cfg := p.described(a)
	cfg.OpenLog = p.log.opener(replica)
	return cfg
}
