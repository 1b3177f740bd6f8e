package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/status"
)

type previewCommand struct {
	pipelineFlags // all of them, so that a run's command line can be previewed as it is
	limit, scan   int
	json          bool
}

func newPreview() *cobra.Command {
	var c previewCommand
	command := &cobra.Command{
		Use:   "preview FILE",
		Short: "Show the first rows as each sink would get them, consuming and writing nothing",
		Long: `Show the first rows as each sink would get them, and the bad rows met on the way.

Nothing is consumed, created or written. Files are read from the first, whatever
the state says was loaded; a stream shows what waits at the service's cursor.`,
		Example: `  kakehi preview examples/csv-to-bigquery.yaml
  kakehi preview examples/taxi-feed.yaml --limit 3 --json
  kakehi preview examples/pubsub-to-firestore.yaml --local`,
		Args: cobra.ExactArgs(1),
		RunE: c.run,
	}
	c.add(command)
	flags := command.Flags()
	flags.IntVar(&c.limit, "limit", 20, "the most rows to show for each sink; 0 for all that --scan reaches")
	flags.IntVar(&c.scan, "scan", 20_000, "give up after reading about this many rows, or --limit if that is more")
	flags.BoolVar(&c.json, "json", false, "print JSON Lines, each with a row or a reject")
	return command
}

func (c *previewCommand) run(command *cobra.Command, paths []string) error {
	if c.limit < 0 || c.scan < 1 {
		return fault.Usage(errors.New("--limit is negative, or --scan is below 1; give a count"))
	}
	pipeline, err := c.loadChecked(paths[0])
	if err != nil {
		return err
	}
	env, err := c.env(command, plainLog(command))
	if err != nil {
		return err
	}
	preview, readErr := engine.NewPreview(command.Context(), pipeline, env, cmp.Or(c.limit, math.MaxInt), max(c.scan, c.limit))
	if preview == nil || readErr != nil && preview.Counts.Read == 0 {
		return readErr
	}
	if c.json {
		err = printPreviewJSON(env.Stdout, pipeline, preview.Trial)
	} else {
		err = printPreview(env.Stdout, pipeline, preview.Trial)
	}
	printLines(command.ErrOrStderr(), previewNotes(pipeline, preview))
	return errors.Join(readErr, err)
}

func sinkTitle(pipeline *spec.Pipeline, place int) string {
	return fmt.Sprintf("sink %d, %s", place, pipeline.Sinks[place-1].Kind)
}

func printPreview(out io.Writer, pipeline *spec.Pipeline, trial *engine.Trial) error {
	for i, rows := range trial.Rows {
		printLines(out, []string{sinkTitle(pipeline, i+1) + ":"})
		printer := &tablePrinter{out: out}
		if err := errors.Join(printer.print(rows), printer.end()); err != nil {
			return err
		}
	}
	if len(trial.Rejects) > 0 {
		printLines(out, []string{"bad rows:"})
	}
	for _, bad := range trial.Rejects {
		where := bad.Where
		if bad.Sink > 0 {
			where += ": " + sinkTitle(pipeline, bad.Sink)
		}
		row := record.BadRow{Column: bad.Column, Reason: bad.Reason}
		printLines(out, []string{"  " + where + ": " + row.Describe(), fmt.Sprintf("    %.200s", bad.Text)})
	}
	return nil
}

// previewLine is a line of preview --json. Sink counts from 1, and is left out for a row that is bad for all.
type previewLine struct {
	Sink   int             `json:"sink,omitempty"`
	Kind   string          `json:"kind,omitempty"`
	Row    json.RawMessage `json:"row,omitempty"`
	Reject *previewReject  `json:"reject,omitempty"`
}

type previewReject struct {
	Where  string `json:"where"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	Text   string `json:"text"`
}

func printPreviewJSON(out io.Writer, pipeline *spec.Pipeline, trial *engine.Trial) error {
	var lines []previewLine
	for i, rows := range trial.Rows {
		shape := jsonl.ShapeOf(rows.Schema)
		for row := range rows.Len() {
			lines = append(lines, previewLine{Sink: i + 1, Row: shape.AppendRow(nil, rows.Columns, row)})
		}
	}
	for _, bad := range trial.Rejects {
		lines = append(lines, previewLine{Sink: bad.Sink, Reject: &previewReject{bad.Where, bad.Column, bad.Reason, bad.Text}})
	}
	for _, line := range lines {
		if line.Sink > 0 {
			line.Kind = pipeline.Sinks[line.Sink-1].Kind
		}
		if err := printJSON(out, line); err != nil {
			return err
		}
	}
	return nil
}

func previewNotes(pipeline *spec.Pipeline, preview *engine.Preview) []string {
	counts := &preview.Counts
	head := fmt.Sprintf("%s: looked at %s", pipeline.Name, status.Plural(counts.Read, "row"))
	if counts.Filtered > 0 {
		head += ", " + humanize.Comma(counts.Filtered) + " filtered"
	}
	if counts.Bad() > 0 {
		head += ", " + humanize.Comma(counts.Bad()) + " bad"
	}
	notes := []string{head + "; nothing was written"}
	if preview.GaveUp {
		notes = append(notes, "  there may be more further on; --scan reads on")
	}
	if len(preview.Unused) > 0 {
		notes = append(notes, "  left out, as the pipeline does not read them: "+status.Some(preview.Unused))
	}
	if counts.Bad() > 0 && pipeline.Rejects == nil {
		notes = append(notes, "  a run would stop at the first bad row; to keep them aside, add `rejects: {path: rejects/}`")
	}
	return notes
}
