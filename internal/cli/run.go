package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/status"
)

// RunOptions are what a run takes besides its pipelines, from the command line or from a program.
type RunOptions struct {
	Place
	Again, Drain bool
	Duration     time.Duration

	http httpFlags
}

type runCommand struct {
	pipelineFlags
	options RunOptions
	runner  runnerFlags
	json    bool
}

func newRun() *cobra.Command {
	var c runCommand
	command := &cobra.Command{
		Use:   "run FILE...",
		Short: "Run pipelines, side by side",
		Long: `Run pipelines, side by side. If one fails, the others are stopped.

A first interrupt lets a stream commit what it has read; a second stops it at once.`,
		Example: `  kakehi run examples/csv-to-bigquery.yaml --local
  kakehi run examples/csv-to-bigquery.yaml -p input='gs://b/in/*.csv' --project p
  kakehi run examples/taxi-feed.yaml examples/pubsub-to-firestore.yaml --local --duration 60s
  kakehi run examples/csv-to-bigquery.yaml -p input=gs://b/in.csv --project p \
    --runner DataflowRunner --region asia-northeast1 --temp_location gs://b/tmp/`,
		Args: cobra.MinimumNArgs(1),
		RunE: c.run,
	}
	c.add(command)
	command.Flags().BoolVar(&c.json, "json", false, "end standard output with each pipeline's counts, as a line of JSON")
	return command
}

// add adds the flags that say what to run, and where.
func (c *runCommand) add(command *cobra.Command) {
	c.pipelineFlags.add(command)
	c.options.http.add(command)
	c.runner.add(command)
	flags := command.Flags()
	flags.BoolVar(&c.options.Again, "again", false, "load every file, even those that a sink already has")
	flags.DurationVar(&c.options.Duration, "duration", 0, "stop a stream after this long, such as 60s")
	flags.BoolVar(&c.options.Drain, "drain", false, "take what a stream has waiting, then stop")
}

func (c *runCommand) run(command *cobra.Command, paths []string) error {
	pipelines, err := c.load(paths)
	if err != nil {
		return err
	}
	c.options.Place = c.place(command)
	if !slices.ContainsFunc(pipelines, engine.Streams) {
		tuneCollector()
	}
	// Bars and rows cannot share a screen.
	printsRows := slices.ContainsFunc(pipelines, writesStdout) && status.IsTerminal(command.OutOrStdout())
	display := status.NewDisplay(command.ErrOrStderr(), !printsRows)
	release := context.AfterFunc(command.Context(), func() { display.Log.Info("stopping; an interrupt now stops at once") })
	summaries, err := c.runOnRunner(command, pipelines, display)
	release()
	display.Close()

	for _, summary := range summaries {
		err = errors.Join(err, printSummary(command, summary, c.json))
	}
	return err
}

func (o RunOptions) check(pipelines []*spec.Pipeline) error {
	if o.Duration < 0 {
		return fault.Usage(errors.New("--duration is negative; give one such as 60s"))
	}
	var errs []error
	for i, pipeline := range pipelines {
		_, err := engine.Check(pipeline)
		if slices.ContainsFunc(pipelines[:i], func(other *spec.Pipeline) bool { return other.Name == pipeline.Name }) {
			err = pipeline.Locate(fmt.Errorf("an earlier pipeline is named %q too; give each its own `name`", pipeline.Name), "name")
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func writesStdout(pipeline *spec.Pipeline) bool {
	return slices.ContainsFunc(pipeline.Sinks, func(sink spec.Sink) bool {
		printer, can := sink.Config.(connector.Printer)
		return can && printer.WritesStdout()
	})
}

// Run checks pipelines and runs them side by side, changing nothing process-wide. Once ctx is done,
// a load gives up and a stream commits what it has read. There is a summary for each, unless none began.
func Run(ctx context.Context, pipelines []*spec.Pipeline, o RunOptions, display *status.Display) ([]*status.Summary, error) {
	if err := o.check(pipelines); err != nil {
		return nil, err
	}
	stop, stopAll := context.WithCancelCause(ctx)
	defer stopAll(nil)
	options := make([]engine.Options, len(pipelines))
	for i, pipeline := range pipelines {
		env, stateRoot, err := o.pipelineEnv(ctx, pipeline, display.Log.With("pipeline", pipeline.Name))
		if err != nil {
			return nil, err
		}
		options[i] = engine.Options{
			Env: env, StateRoot: stateRoot, Again: o.Again, Progress: &status.Progress{}, Stop: stop, Duration: o.Duration, Drain: o.Drain,
		}
	}
	stopServing, err := o.http.serve(pipelines, options, display.Log)
	if err != nil {
		return nil, err
	}
	defer stopServing()

	summaries, errs := make([]*status.Summary, len(pipelines)), make([]error, len(pipelines))
	// No pipeline reads before all are open, so that a subscription exists before its topic is fed.
	var opening, running sync.WaitGroup
	opening.Add(len(pipelines))
	for i, pipeline := range pipelines {
		running.Go(func() {
			opened := sync.OnceFunc(opening.Done)
			defer opened()
			options[i].Ready = func() {
				opened()
				opening.Wait()
				options[i].Progress.Meter.Begin()
			}
			defer display.Watch(pipeline.Name, options[i].Progress)()
			summaries[i], errs[i] = engine.Run(context.WithoutCancel(stop), pipeline, options[i])
			options[i].Progress.Meter.End(errs[i])
			if errs[i] != nil && len(pipelines) > 1 {
				stopAll(fmt.Errorf("%s failed", pipeline.Name))
				errs[i] = fmt.Errorf("%s: %w", pipeline.Name, errs[i])
			}
		})
	}
	running.Wait()
	return summaries, errors.Join(errs...)
}
