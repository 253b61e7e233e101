// Command weir runs, checks, tests and repairs streaming SQL pipelines.
// It holds flags and terminal output alone; the work is package stream's.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/connectors"
	allconnectors "github.com/weirstream/weir/connectors/all"
	allformats "github.com/weirstream/weir/formats/all"
	"github.com/weirstream/weir/stream"
)

// The exit statuses.
const (
	statusDone    = 0
	statusFailed  = 1
	statusUsage   = 2
	statusStopped = 3
)

func main() {
	limitMemory()
	c := &cli{stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(c.execute(untilSignal(), os.Args[1:]))
}

// signalEcho is how soon after the first signal another is taken for the same one.
const signalEcho = 200 * time.Millisecond

// untilSignal returns a context that the first signal ends. The second ends the process,
// which is as safe as any crash.
func untilSignal() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		stop()
		// timeout and make pass a signal on that the process group has had already.
		for first := time.Now(); time.Since(first) < signalEcho; {
			<-signals
		}
		fmt.Fprintln(os.Stderr, "weir: stopped at once; the next run resumes from the last commit")
		os.Exit(statusFailed)
	}()
	return ctx
}

// cli is one invocation.
type cli struct {
	stdout, stderr      io.Writer
	logLevel, logFormat string
	// logger is set once the command line has been accepted.
	logger *slog.Logger
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Streaming SQL over Kafka, exactly once, in one binary",
		Long: "weir runs streaming SQL over Kafka, exactly once, in one binary.\n\n" +
			"Start with `weir demo`, or `weir init` on a topic of yours.\n" +
			"Exit status: 0 done; 1 failed, and a restart may help;\n" +
			"2 bad usage or bad pipeline; 3 stopped, and a restart will not help.",
		Version: version(), SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: c.accept,
	}
	root.PersistentFlags().StringVar(&c.logLevel, "log-level", "", "data, debug, info, warn or error (default info for run)")
	root.PersistentFlags().StringVar(&c.logFormat, "log-format", "text", "text or json")
	root.AddCommand(
		c.demoCommand(),
		c.initCommand(),
		c.runCommand(),
		c.checkCommand(),
		c.testCommand(),
		c.peekCommand(),
		c.topCommand(),
		c.backfillCommand(),
		c.sqlCommand(),
		c.queryCommand(),
		c.schemaCommand(),
		c.jsonSchemaCommand(),
		c.checkpointCommand(),
		c.rejectsCommand(),
		c.seekCommand(),
		c.resetCommand(),
		c.rescaleCommand(),
		c.setupCommand(),
		c.settingsCommand(),
		c.versionCommand(),
	)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	return root
}

// usualLevels has the commands that log more or less than warnings. Tests and the demo make rejects on purpose.
var usualLevels = map[string]string{"run": "info", "backfill": "info", "rescale": "info", "test": "error", "demo": "error"}

// accept is the last check of the command line.
func (c *cli) accept(cmd *cobra.Command, _ []string) (err error) {
	if err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	if c.logLevel == "" {
		c.logLevel = cmp.Or(usualLevels[cmd.Name()], "warn")
	}
	c.logger, err = newLogger(c.stderr, c.logLevel, c.logFormat)
	return err
}

// execute runs a command line, and returns its exit status.
func (c *cli) execute(ctx context.Context, args []string) int {
	root := c.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return statusDone
	case c.logger == nil:
		fmt.Fprintf(c.stderr, "weir: %v\nSee `%s --help`.\n", err, cmd.CommandPath())
		return statusUsage
	case c.logFormat == "json":
		c.logger.Error("weir has stopped", "error", err.Error(), "exit_status", statusOf(err))
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(c.stderr, "weir: interrupted")
	default:
		fmt.Fprintf(c.stderr, "weir: %v\n", err)
	}
	return statusOf(err)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, stream.ErrInvalid), errors.As(err, new(usageError)):
		return statusUsage
	case errors.Is(err, connectors.ErrPermanent):
		return statusStopped
	}
	return statusFailed
}

// options is what this binary makes pipelines from.
func (c *cli) options() stream.Options {
	return stream.Options{
		Sources: allconnectors.Sources(), Tables: allconnectors.Tables(), Sinks: allconnectors.Sinks(),
		NewStatement: allconnectors.NewStatement(), Formats: allformats.Formats(), Logger: c.logger, Stdout: c.stdout,
	}
}

// onPipeline makes a command take one pipeline file, and run on it once it has loaded.
func (c *cli) onPipeline(cmd *cobra.Command, run func(context.Context, *stream.Pipeline) error) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give one pipeline file, as in `%s pipeline.yaml`", cmd.CommandPath())
		}
		return nil
	}
	cmd.ValidArgsFunction = yamlFiles
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pipeline, err := stream.Load(args[0], c.options())
		if err != nil {
			return err
		}
		return run(cmd.Context(), pipeline)
	}
	return cmd
}

func yamlFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }
