package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/cmd/weir/internal/show"
	"github.com/weirstream/weir/stream"
)

func (c *cli) runCommand() *cobra.Command {
	var o stream.RunOptions
	cmd := &cobra.Command{
		Use: "run FILE", Short: "Run one replica of a pipeline",
		Long: "Run one replica of a pipeline. Start more, anywhere, to share the work.\n\n" +
			"SIGTERM or Ctrl-C rolls the open files, commits and leaves the group. A second signal exits at once.",
		Example: "  weir run speeding.yaml\n  weir run speeding.yaml --once",
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Once, "once", false, "read what the sources hold now, roll files and exit; open windows stay in state")
	flags.BoolVar(&o.Drain, "drain", false, "as --once, then close every open window")
	flags.Int64Var(&o.MaxRows, "max-rows", 0, "stop after reading `N` records")
	flags.DurationVar(&o.MaxRuntime, "max-runtime", 0, "stop after this long, as in 90s or 10m; with --once, also wait this long for what is down")
	flags.BoolVar(&o.Standby, "standby", false, "keep a local copy of the other replicas' state, to take over sooner")
	flags.BoolVar(&o.QueryOnly, "query-only", false, "hold no tasks, and only take live queries over HTTP")
	flags.StringVar(&o.StateDir, "state-dir", "", "this replica's `DIR` of state (default state.dir)")
	flags.StringVar(&o.Listen, "listen", "", "serve HTTP on `ADDR`, or off (default admin.listen, else 127.0.0.1:4780 or the next free port)")
	var bar *progress
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if terminal := show.Terminal(c.stderr); terminal != nil && (o.Once || o.Drain) && c.logFormat == "text" {
			bar = &progress{terminal: terminal}
			if c.stderr = (above{bar, terminal}); show.Terminal(c.stdout) != nil {
				c.stdout = above{bar, c.stdout}
			}
			c.logger, err = newLogger(c.stderr, c.logLevel, c.logFormat)
		}
		return err
	}
	return c.onPipeline(cmd, func(ctx context.Context, p *stream.Pipeline) error {
		began := time.Now()
		defer context.AfterFunc(ctx, func() { c.logger.Info("stopping: rolling files and committing; signal again to exit at once") })()
		stop := bar.follow(p.Status, o.MaxRows)
		err := p.Run(ctx, o)
		if stop(); err != nil || o.QueryOnly {
			return err
		}
		return c.summarize(p.Status(), time.Since(began), "weir rejects")
	})
}

// summarize says on standard error what a run has done. printer is what prints its rejects.
func (c *cli) summarize(s stream.Status, took time.Duration, printer string) error {
	took = took.Round(time.Millisecond)
	var records, files, broken, rows, rejected int64
	var lines [][]string
	for _, source := range s.Sources {
		records, files, broken = records+source.Records, files+source.Files, broken+source.BrokenFiles
		text := fmt.Sprintf("read %s (%s)", show.Count(source.Records, "record"), show.Bytes(source.Bytes))
		switch {
		case source.Records > 0 && source.Files > 0:
			text += " from " + show.Count(source.Files, "file")
		case source.Files > 0:
			text = "took " + show.Count(source.Files, "file")
		case source.Records == 0:
			text = "had nothing new"
		}
		if source.BrokenFiles > 0 {
			text += ", of which " + show.Number(source.BrokenFiles) + " failed"
		}
		if source.Tombstones > 0 {
			text += ", among them " + show.Count(source.Tombstones, "tombstone")
		}
		lines = append(lines, []string{"  source " + source.Name, text})
	}
	for _, query := range s.Queries {
		if query.NextClose != nil {
			lines = append(lines, []string{"  query " + query.Name,
				"has open windows, the first until " + show.Time(query.NextClose) + "; more input or --drain closes them"})
		}
	}
	for _, sink := range s.Sinks {
		if strings.HasPrefix(sink.Name, "_") {
			continue
		}
		rows += sink.Rows
		text := "wrote " + show.Count(sink.Rows, "row")
		if sink.Files > 0 {
			text += " in " + show.Count(sink.Files, "file")
		}
		lines = append(lines, []string{"  sink " + sink.Name, text})
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(s.Rejects)) {
		if count := s.Rejects[reason]; count > 0 {
			rejected, reasons = rejected+count, append(reasons, show.Number(count)+" "+reason)
		}
	}
	if rejected > 0 {
		lines = append(lines, []string{"  rejects", strings.Join(reasons, ", ") + "; " + printer + " prints them"})
	} else if files > 0 {
		lines = append(lines, []string{"  rejects", "0"})
	}
	if c.logFormat == "json" {
		c.logger.Info("done", "pipeline", s.Pipeline, "took", took, "files", files, "failed_files", broken, "records", records, "rows", rows, "rejects", rejected)
		return nil
	}
	fmt.Fprintf(c.stderr, "%s ran for %s\n", s.Pipeline, took)
	return show.Table(c.stderr, lines)
}
