package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir/cmd/weir/internal/show"
	"github.com/weirstream/weir/stream"
)

func (c *cli) setupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "setup FILE", Short: "Create, or only print, the topics, tables and permissions that a pipeline needs",
		Long: "Create the topics and tables that a pipeline needs, and print the permissions for an administrator to grant.",
	}
	onlyPrint := cmd.Flags().Bool("print", false, "print all of it, and create nothing")
	asJSON := jsonFlag(cmd)
	return c.onPipeline(cmd, func(ctx context.Context, p *stream.Pipeline) error {
		requirements, err := p.Requirements(ctx)
		if err == nil && !*onlyPrint {
			err = p.Setup(ctx)
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return show.JSON(c.stdout, requirements)
		}
		if len(requirements) == 0 {
			fmt.Fprintf(c.stdout, "# %s needs no topics, tables or permissions.\n", p.Name())
		}
		for _, group := range requirementGroups {
			heading := group.heading
			if !*onlyPrint {
				heading += group.afterSetup
			}
			heading = "# " + heading + "\n"
			for _, r := range requirements {
				if r.Kind == group.kind {
					fmt.Fprintf(c.stdout, "%s%s\n", heading, strings.TrimSpace(r.Text))
					heading = ""
				}
			}
		}
		return nil
	})
}

var requirementGroups = []struct{ kind, heading, afterSetup string }{
	{"topic", "Topics", ": these exist now"},
	{"ddl", "Tables", ": these exist now"},
	{"acl", "Kafka ACLs, if the cluster has an authorizer", ": not granted, ask an administrator"},
	{"iam", "IAM policies", ": not granted, ask an administrator"},
	{"grant", "Permissions on other services", ": not granted, ask an administrator"},
}
