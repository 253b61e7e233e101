package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/cmd/weir/internal/show"
	"github.com/weirstream/weir/stream"
)

func (c *cli) backfillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backfill FILE --from T --to T", Short: "Compute whole windows of the past, beside the live pipeline",
		Long: "Write to the sinks the windows that end after --from and by --to, with state and commits of its own.\n" +
			"It says what it will write, and ends by itself. The same command resumes it, and writes no row twice.",
		Example: "  weir backfill speeding.yaml --from 2026-01-01 --to 2026-01-08 --sink lake",
	}
	from, to := requiredFlag(cmd, "from", "the `TIME` at which the range starts"), requiredFlag(cmd, "to", "the `TIME` at which it ends")
	sinks := cmd.Flags().StringSlice("sink", nil, "write only to the sink `NAME`; may be repeated")
	stateDir := cmd.Flags().String("state-dir", "", "keep the backfill's state beside this `DIR` (default state.dir)")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what would be read and written")
	rejects := cmd.Flags().Bool("rejects", false, "only print the records that this backfill set aside")
	forget := cmd.Flags().Bool("forget", false, "only delete this backfill's commits, so that it would write everything again")
	return c.onPipeline(cmd, func(ctx context.Context, p *stream.Pipeline) error {
		b, err := p.Backfill(stream.BackfillOptions{From: *from, To: *to, Sinks: *sinks, StateDir: *stateDir})
		switch {
		case err != nil:
			return err
		case *dryRun && *rejects || *forget && (*dryRun || *rejects):
			return usagef("give only one of --dry-run, --rejects and --forget")
		case *rejects:
			return b.Rejects(ctx, c.stdout)
		case *forget:
			if err := b.Forget(ctx); err != nil {
				return err
			}
			fmt.Fprintln(c.stdout, "This backfill's commits are deleted. What it wrote stays, and another run writes it again.")
			return nil
		}
		plan, err := b.Plan(ctx)
		if err != nil {
			return err
		}
		if *dryRun {
			printBackfill(c.stdout, plan)
			return nil
		}
		// Standard output belongs to the console sinks.
		if c.logFormat == "json" {
			c.logger.Info("starting", "backfill", plan)
		} else {
			printBackfill(c.stderr, plan)
		}
		began := time.Now()
		if err := b.Run(ctx); err != nil {
			return err
		}
		return c.summarize(b.Status(), time.Since(began), "--rejects")
	})
}

func printBackfill(w io.Writer, plan *stream.BackfillPlan) {
	entries := func(label string, texts ...string) {
		for _, text := range texts {
			fmt.Fprintf(w, "  %-8s %s\n", label, show.Text(text))
		}
	}
	fmt.Fprintln(w, plan.Name)
	entries("reads", plan.Reads...)
	entries("writes", plan.Writes...)
	entries("commits", plan.Commits)
	if plan.Resumes {
		entries("resumes", "it has run before, and writes only what it has not written yet")
	}
}
