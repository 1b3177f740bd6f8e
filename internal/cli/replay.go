package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/runner"
	"github.com/kakehi/kakehi/internal/runner/submit"
)

type replayCommand struct {
	pipelineFlags
	tempLocation string
	again, json  bool
}

func newReplay() *cobra.Command {
	var c replayCommand
	command := &cobra.Command{
		Use:   "replay FILE",
		Short: "Run a pipeline's stored rejects again, each once for each sink that lacks it",
		Long: `Run a pipeline's stored rejects again, each once for each sink that lacks it.

First mend the pipeline, or the "text" of a row's line in the rejects folder.
Rows that arrive leave the folder, and those that are still bad stay there.
A replay only adds rows, whatever the sinks' write says, and is safe to repeat.`,
		Example: `  kakehi replay orders.yaml --local
  kakehi replay orders.yaml --project p --temp_location gs://b/tmp/`,
		Args: cobra.ExactArgs(1),
		RunE: c.run,
	}
	c.add(command)
	flags := command.Flags()
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "temp-location", "temp_location", 1))
	})
	flags.StringVar(&c.tempLocation, "temp_location", "", "that of the run on remote workers, which kept the state and the rejects in this `folder`")
	flags.BoolVar(&c.again, "again", false, "add the rows even where the state cannot tell that a sink lacks them")
	flags.BoolVar(&c.json, "json", false, "end standard output with the counts, as a line of JSON")
	return command
}

func (c *replayCommand) run(command *cobra.Command, paths []string) error {
	tuneCollector()
	pipeline, err := c.loadChecked(paths[0])
	if err != nil {
		return err
	}
	place := c.place(command)
	if blob.InBucket(c.tempLocation) && !c.local && pipeline.Rejects != nil { // else the workers shared this disk
		folders := runner.FoldersOf(&submit.Options{Runner: runner.Dataflow, TempLocation: c.tempLocation}, c.local, c.state, pipeline)
		place.State, pipeline.Rejects.Path = folders.State, folders.Rejects
	}
	env, stateRoot, err := place.pipelineEnv(command.Context(), pipeline, plainLog(command))
	if err != nil {
		return err
	}
	summary, err := engine.Replay(command.Context(), pipeline, engine.Options{Env: env, StateRoot: stateRoot, Again: c.again})
	return errors.Join(err, printSummary(command, summary, c.json))
}
