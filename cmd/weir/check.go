package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/cmd/weir/internal/show"
	"github.com/weirstream/weir/stream"
)

func (c *cli) checkCommand() *cobra.Command {
	var o stream.CheckOptions
	cmd := &cobra.Command{Use: "check FILE", Short: "Validate a pipeline, and print its plan, schemas and guarantees"}
	cmd.Flags().BoolVar(&o.Connect, "connect", false, "also try every connection, and each topic's newest records")
	cmd.Flags().StringVar(&o.Against, "against", "", "say what becomes of the state of an `OLD` version of the file, or of the live pipeline: live")
	asJSON := jsonFlag(cmd)
	return c.onPipeline(cmd, func(ctx context.Context, p *stream.Pipeline) error {
		if cmd.Flags().Changed("against") && o.Against == "" {
			return usagef("--against is empty; give the old pipeline file, or live")
		}
		d, err := p.Check(ctx, o)
		if err != nil {
			return err
		}
		if *asJSON {
			err = show.JSON(c.stdout, d)
		} else {
			err = printDescription(c.stdout, d)
		}
		if refused := refusedIn(d.Against); len(refused) > 0 {
			return usagef("the pipeline is valid, but would not start with the state of %s; refused: %s", o.Against, strings.Join(refused, ", "))
		}
		if failed := failedConnections(d); len(failed) > 0 {
			return fmt.Errorf("the pipeline is valid, but these do not work: %s", strings.Join(failed, ", "))
		}
		return err
	})
}

func failedConnections(d *stream.Description) (failed []string) {
	for _, connection := range d.Connections {
		if connection.Error != "" {
			failed = append(failed, connection.What)
		}
	}
	return failed
}

func printDescription(w io.Writer, d *stream.Description) error {
	var out strings.Builder
	entry := func(label, text string) { fmt.Fprintf(&out, "  %-10s %s\n", label, show.Text(text)) }
	fmt.Fprintf(&out, "pipeline %s\n", d.Name)
	entry("commits", d.Commits)
	for _, s := range d.Sources {
		fmt.Fprintf(&out, "\nsource %s (%s)\n", s.Name, s.Type)
		if len(s.Schema) > 0 || len(d.Unchecked) == 0 {
			entry("schema", schemaText(s.Schema))
		}
		if s.Watermark != "" {
			entry("watermark", s.Watermark)
		}
		if s.Guarantee != "" {
			entry("guarantee", s.Guarantee)
		}
	}
	for _, t := range d.Tables {
		fmt.Fprintf(&out, "\ntable %s (%s)\n", t.Name, t.Type)
		entry("schema", schemaText(t.Schema))
		entry("rows", t.Rows)
	}
	for _, q := range d.Queries {
		fmt.Fprintf(&out, "\nquery %s (%s)\n", q.Name, q.Mode)
		label := "plan"
		for _, step := range q.Steps {
			entry(label, step)
			label = ""
		}
		entry("result", schemaText(q.Schema))
		if q.Unused {
			entry("note", "no sink reads it, so it does not run")
		}
	}
	for _, s := range d.Sinks {
		if s.Name == s.From && strings.HasPrefix(s.Name, "_") {
			fmt.Fprintf(&out, "\nrejects (%s)\n", s.Type)
		} else {
			fmt.Fprintf(&out, "\nsink %s (%s), from %s\n", s.Name, s.Type, s.From)
		}
		entry("target", s.Target)
		entry("guarantee", s.Guarantee)
	}
	for _, h := range d.Hooks {
		if fmt.Fprintf(&out, "\n%s\n", h.Name); h.For != "" {
			entry("for", h.For)
		}
		entry("runs", h.Runs)
		entry("policy", h.Policy)
	}
	for _, unchecked := range d.Unchecked {
		fmt.Fprintf(&out, "\nNot checked: %s. Add --connect.\n", unchecked)
	}
	if len(d.Connections) > 0 {
		out.WriteString("\nconnections\n")
	}
	failedWith := map[string]string{}
	for _, connection := range d.Connections {
		switch first, repeated := failedWith[connection.Error]; {
		case connection.Error == "":
			entry("ok", connection.What)
		case repeated:
			entry("FAILED", connection.What+": as for "+first)
		default:
			failedWith[connection.Error] = connection.What
			entry("FAILED", connection.What+": "+connection.Error)
		}
	}
	printReview(&out, d.Against)
	_, err := io.WriteString(w, out.String())
	return err
}

func schemaText(columns []stream.Column) string {
	if len(columns) == 0 {
		return "none"
	}
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = column.Name + " " + column.Type
	}
	return strings.Join(parts, ", ")
}
