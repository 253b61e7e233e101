package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/cmd/weir/internal/show"
	"github.com/weirstream/weir/cmd/weir/internal/top"
	"github.com/weirstream/weir/stream"
)

const fastestRefresh = 100 * time.Millisecond

func (c *cli) topCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "top FILE", Short: "Show every task and shard live, and what slows the pipeline",
		Long: "Show every task and shard of every replica, and say what slows the pipeline.\n" +
			"In a terminal the table is live. Otherwise, and with --once or --json, it is printed once.",
	}
	asJSON := jsonFlag(cmd)
	once := cmd.Flags().Bool("once", false, "print one table, even in a terminal")
	every := cmd.Flags().Duration("interval", time.Second, "the time between refreshes")
	by := cmd.Flags().String("sort", "name", "name, replica, rows, lag, watermark, delay, state, busy or skew")
	return c.onPipeline(cmd, func(ctx context.Context, p *stream.Pipeline) error {
		order, err := top.ParseOrder(*by)
		if err != nil {
			return usageError{err}
		}
		if *every < fastestRefresh {
			return usagef("--interval must be at least %s", fastestRefresh)
		}
		overview, err := p.Overview(ctx)
		if err != nil {
			return err
		}
		out := show.Terminal(c.stdout)
		switch {
		case *asJSON:
			overview.Units = order.Sort(overview.Units)
			return show.JSON(c.stdout, overview)
		case *once || out == nil:
			return top.Print(c.stdout, overview, order)
		}
		return top.Run(ctx, top.Options{First: overview, Fetch: p.Overview, Every: *every, Order: order, Out: out})
	})
}
