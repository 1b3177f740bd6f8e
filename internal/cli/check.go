package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/step"
	"github.com/kakehi/kakehi/internal/table"
)

func newCheck() *cobra.Command {
	var flags runCommand // all of them, so that a run's command line can be checked as it is
	var online onlineFlags
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate pipeline files and print the schema after each step",
		Long: `Validate pipeline files and print the schema after each step, touching nothing.

With --online, also ask the services whether resources exist, schemas fit and your permissions
suffice, and report every fault. That creates, consumes and changes nothing, and takes no lock.`,
		Example: `  kakehi check examples/csv-to-bigquery.yaml
  kakehi check examples/csv-to-bigquery.yaml --online --project p`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			pipelines, err := flags.load(paths)
			if err != nil {
				return err
			}
			if _, _, err := flags.host(command, pipelines, plainLog(command)); err != nil {
				return err
			}
			for _, pipeline := range pipelines {
				if err := check(command.OutOrStdout(), pipeline); err != nil {
					return err
				}
			}
			if !online.on {
				return nil
			}
			return online.check(command, &flags, pipelines)
		},
	}
	flags.add(command)
	online.add(command)
	return command
}

func check(out io.Writer, pipeline *spec.Pipeline) error {
	flow, err := engine.Check(pipeline)
	if err != nil {
		return err
	}
	errs := []error{printSchema(out, "source "+pipeline.Source.Kind, flow.Source)}
	printSteps := func(owner string, chain *step.Chain) {
		for i, stage := range chain.Stages() {
			errs = append(errs, printSchema(out, fmt.Sprintf("%safter step %d, %s", owner, i+1, stage.Kind), stage.Schema))
		}
	}
	if flow.Source != nil {
		printSteps("", flow.Steps)
	}
	for i, chain := range flow.SinkSteps {
		printSteps(sinkTitle(pipeline, i+1)+", ", chain)
	}
	printLines(out, []string{pipeline.Path + " is valid"})
	return errors.Join(errs...)
}

func printSchema(out io.Writer, title string, schema record.Schema) error {
	if schema == nil {
		_, err := fmt.Fprintf(out, "%s: the columns are those of the first file\n", title)
		return err
	}
	fmt.Fprintf(out, "%s:\n", title)
	return table.Write(out, []string{"column", "type", "mode", "from"}, schemaRows("", schema))
}

func schemaRows(prefix string, schema record.Schema) [][]string {
	var rows [][]string
	for _, field := range schema {
		from := strings.Join(field.From.Names, " / ")
		if field.From.Position > 0 {
			from = "#" + strconv.Itoa(field.From.Position)
		}
		rows = append(rows, []string{prefix + field.Name, field.Type.String(), field.Mode.String(), from})
		rows = append(rows, schemaRows(prefix+field.Name+".", field.Fields)...)
	}
	return rows
}
