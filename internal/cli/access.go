package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/iam"
	"github.com/kakehi/kakehi/internal/runner"
	"github.com/kakehi/kakehi/internal/runner/submit"
	"github.com/kakehi/kakehi/internal/spec"
)

// access is what one pipeline's run needs, and who needs it.
type access struct {
	env *connector.Env
	// worker is all of it, unless the workers have an account of their own.
	worker []engine.Component
	// submitter is nil unless they have.
	submitter *engine.Component
}

// accessOf declares what a run with these flags needs, given the workers' account if that is known. It touches nothing.
func (c *runCommand) accessOf(command *cobra.Command, pipeline *spec.Pipeline, account iam.Member) (*access, error) {
	o, err := c.runner.resolve(command)
	if err != nil {
		return nil, err
	}
	task, err := c.task(command, o, pipeline, plainLog(command))
	if err != nil {
		return nil, err
	}
	ctx, env, folders := command.Context(), task.Options.Env, task.Folders
	a := &access{env: env}
	a.worker, err = engine.Components(ctx, pipeline, env, engine.Keeping{StateRoot: task.Options.StateRoot, Rejects: folders.Rejects, Jobs: folders.Jobs})
	if err != nil || !runner.OnService(o) && (runner.WorksHere(o) || !blob.InBucket(folders.Jobs)) {
		return a, err
	}

	a.submitter = &engine.Component{Name: "submitter"}
	if (&engine.Job{Pipeline: pipeline}).Loads() {
		a.submitter.Needs = slices.Clone(a.worker[0].Needs)
	}
	a.submitter.Needs = append(a.submitter.Needs, connector.WriteFolder(env, "start and follow jobs", folders.Jobs)...)
	if runner.OnService(o) {
		err = a.addService(ctx, o, account)
	}
	return a, err
}

func (a *access) addService(ctx context.Context, o *submit.Options, account iam.Member) error {
	project, err := a.env.Project(ctx)
	if err != nil {
		return err
	}
	worker, submitter := iam.Dataproc(project, o.Region, o.Cluster)
	if o.Runner == runner.Dataflow {
		worker, submitter = iam.Dataflow(project, account)
		worker = append(worker, connector.WriteFolder(a.env, "keep Dataflow's own files", o.TempLocation)...)
	}
	staging := blob.Join(o.Staging(), "")
	worker = append(worker, connector.ReadObjects(a.env, "fetch the program", connector.OnPrefix, staging))
	a.worker = append(a.worker, engine.Component{Name: o.Runner, Needs: worker})
	a.submitter.Needs = slices.Concat(a.submitter.Needs, connector.WriteFolder(a.env, "stage the program", staging), submitter)
	return nil
}
