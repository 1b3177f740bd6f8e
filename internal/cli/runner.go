package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/runner"
	"github.com/kakehi/kakehi/internal/runner/submit"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/status"
	"github.com/kakehi/kakehi/internal/table"
)

func program() runner.Program { return runner.Program{Kinds: kinds, Project: credentialsProject} }

// work runs this process as a runner's worker, and returns its exit status.
func work(args []string) int {
	if err := runner.Work(args, program()); err != nil {
		printError(os.Stderr, fmt.Errorf("worker: %w", err))
		return exitFailed
	}
	return exitDone
}

// host checks all that a run on the runner is given, touching nothing. The host is nil for a run in this process.
func (c *runCommand) host(command *cobra.Command, pipelines []*spec.Pipeline, log *slog.Logger) (*runner.Host, []runner.Task, error) {
	o := c.options
	o.Place = c.place(command)
	options, err := c.runner.resolve(command)
	if err != nil || options.Runner == runner.Direct {
		return nil, nil, err
	}
	if command.Flags().Changed("http") {
		return nil, nil, fault.Usage(errors.New("--http shows a run in this process; leave it out, and watch the job in the runner's own console"))
	}
	if err := errors.Join(o.check(pipelines), runner.CheckOptions(options, o.Local)); err != nil {
		return nil, nil, err
	}
	tasks := make([]runner.Task, len(pipelines))
	for i, pipeline := range pipelines {
		if tasks[i], err = c.task(command, options, pipeline, log); err != nil {
			return nil, nil, err
		}
	}
	host := &runner.Host{Program: program(), Options: options, GivenProject: o.givenProject(), Stderr: table.Guard(command.ErrOrStderr())}
	return host, tasks, host.Check(tasks)
}

// task says where a pipeline keeps things on the runner, and how it is run there. It touches nothing.
func (c *runCommand) task(command *cobra.Command, o *submit.Options, pipeline *spec.Pipeline, log *slog.Logger) (runner.Task, error) {
	place, folders := c.place(command), runner.FoldersOf(o, c.local, c.state, pipeline)
	place.State = folders.State
	env, stateRoot, err := place.pipelineEnv(command.Context(), pipeline, log.With("pipeline", pipeline.Name))
	options := engine.Options{Env: env, StateRoot: stateRoot, Again: c.options.Again, Duration: c.options.Duration, Drain: c.options.Drain}
	return runner.Task{Pipeline: pipeline, Folders: folders, Options: options}, err
}

// runOnRunner runs the pipelines where --runner says. A job that is detached has no summary, and its id is printed.
func (c *runCommand) runOnRunner(command *cobra.Command, pipelines []*spec.Pipeline, display *status.Display) (summaries []*status.Summary, err error) {
	host, tasks, err := c.host(command, pipelines, display.Log)
	if err != nil {
		return nil, err
	}
	if host == nil {
		return Run(command.Context(), pipelines, c.options, display)
	}
	results, err := host.Run(command.Context(), tasks)
	for _, result := range results {
		switch {
		case result.Detached == nil:
			summaries = append(summaries, result.Summary)
		case c.json:
			err = cmp.Or(err, printJSON(command.OutOrStdout(), result.Detached))
		default:
			printLines(command.OutOrStdout(), []string{result.Detached.Job})
		}
	}
	return summaries, err
}
