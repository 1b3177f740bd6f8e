package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/crash"
	"github.com/kakehi/kakehi/internal/state"
	"github.com/kakehi/kakehi/internal/status"
)

// staging is what names a state's staged files: its id, and where they lie if not beside a destination.
type staging struct{ ID, Prefix string }

// stagePrefix starts the name of every file that this state stages beside a destination, or with none, with the state.
func (r *run) stagePrefix(beside string) string {
	return cmp.Or(beside, r.staging.Prefix) + r.staging.ID + "-"
}

// stageName starts the names of one output's staged files.
func (r *run) stageName(beside, commit string, output int) string {
	if r.staging.ID == "" {
		return ""
	}
	return fmt.Sprintf("%s%s-%d", r.stagePrefix(beside), commit, output)
}

// recover follows the taking of the state. It finishes the commits that earlier runs recorded,
// and clears what they staged and did not record.
func (r *run) recover(ctx context.Context) error {
	r.staging = staging{ID: r.state.ID, Prefix: r.state.StagePrefix()}
	// What was seen before the state was ours may be out of date.
	if err := r.inspect(ctx); err != nil {
		return err
	}
	for _, commit := range slices.Clone(r.state.Pending) {
		r.followStaged(ctx, commit)
		err := r.finish(ctx, commit, func(target int, output *state.Output) {
			r.targets[target].recovered = &state.Ledger{Inputs: output.Inputs, Positions: output.Positions}
			if job := r.state.Job; job != nil && job.Commit == commit.ID { // it is in the job's counts
				return
			}
			r.summary.Sinks[target].Recovered += output.Staged.Rows
			r.summary.Notef("%s got the %s that an earlier run had recorded", output.Name, status.Plural(output.Staged.Rows, "row"))
		})
		if err != nil {
			return fmt.Errorf("finishing the commit of %s: %w", commit.Time.Format(time.RFC3339), err)
		}
		if err := r.inspect(ctx); err != nil {
			return err
		}
	}
	if r.state.Job != nil && r.flow.feed == connector.FromLoad { // its shares are staged, and not yet recorded
		return nil
	}
	return r.clearUnrecorded(ctx)
}

// finish publishes a recorded commit, as far as this run's destinations go, and saves what is left of it.
func (r *run) finish(ctx context.Context, commit *state.Commit, published func(target int, output *state.Output)) error {
	files := commit.StagedFiles()
	var left []state.Output
	var errs []error
	for _, output := range commit.Outputs {
		at := r.targetIndex(output.Destination)
		if at < 0 {
			r.summary.Notef("%s recorded for %s wait for the next run that writes there", status.Plural(output.Staged.Rows, "row"), output.Name)
			left = append(left, output)
			continue
		}
		t := r.targets[at]
		if t.Incarnation != output.Incarnation {
			r.summary.Notef("%s was deleted since an earlier run recorded rows for it, so they are dropped", output.Name)
			continue
		}
		switch err := t.sink.Publish(ctx, commit.ID, output.Staged); {
		case err == nil || errors.Is(err, connector.ErrDoubtful):
			errs = append(errs, t.explain(err))
			crash.Point("published")
			r.state.Enter(&output)
			commit.Begun = true
			published(at, &output)
		case errors.Is(err, connector.ErrUnpublished):
			r.state.GiveUp(&output)
			errs = append(errs, t.explain(fmt.Errorf("%w\nIts input counts as not loaded, so the next run reads it again", err)))
		default:
			errs = append(errs, t.explain(fmt.Errorf("%w\nThe commit is recorded, and the next run finishes it", err)))
			left = append(left, output)
		}
	}
	commit.Outputs = left
	errs = append(errs, r.finishRejects(ctx, commit))
	if len(left) == 0 && commit.Rejects == nil {
		r.state.Pending = slices.DeleteFunc(r.state.Pending, func(c *state.Commit) bool { return c == commit })
	}
	if job, err := r.state.Job, errors.Join(errs...); job != nil && job.Commit == commit.ID && err != nil {
		job.Error = err.Error()
	}
	if err := r.state.Save(ctx); err != nil {
		return errors.Join(append(errs, err)...)
	}
	crash.Point("finished")
	needed := commit.StagedFiles()
	r.remove(ctx, slices.DeleteFunc(files, func(file string) bool { return slices.Contains(needed, file) }))
	return errors.Join(errs...)
}

// finishRejects publishes a commit's rejects once some sink has the rows around them.
func (r *run) finishRejects(ctx context.Context, commit *state.Commit) error {
	switch {
	case commit.Rejects == nil:
		return nil
	case !commit.Begun:
		if len(commit.Outputs) == 0 {
			commit.Rejects = nil
		}
		return nil
	case r.rejects == nil || r.rejects.key != commit.Rejects.Destination:
		r.summary.Notef("recorded rejects wait for the next run that keeps them in %s", commit.Rejects.Name)
		return nil
	}
	err := r.rejects.publish(ctx, commit)
	if err == nil || errors.Is(err, connector.ErrUnpublished) {
		commit.Rejects = nil
	}
	return err
}

// stagingPlaces returns each beside that [run.stagePrefix] is called with.
func (r *run) stagingPlaces() []string {
	places := []string{""}
	for _, t := range r.targets {
		places = append(places, t.StagePrefix)
	}
	if r.rejects != nil {
		places = append(places, r.rejects.stagePrefix())
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// followStaged finds a commit's staged files on disk again, if their folder was moved or copied since it was recorded.
func (r *run) followStaged(ctx context.Context, commit *state.Commit) {
	for file := range commit.Files() {
		if blob.InBucket(file.Path) {
			continue
		}
		for _, beside := range r.stagingPlaces() {
			if folder, _ := filepath.Split(r.stagePrefix(beside)); !blob.InBucket(folder) {
				if object, err := r.Env.Blobs.Stat(ctx, folder+filepath.Base(file.Path)); err == nil {
					file.Path = object.Path
				}
			}
		}
	}
}

func (r *run) clearUnrecorded(ctx context.Context) error {
	var needed, unrecorded []string
	for _, commit := range r.state.Pending {
		needed = append(needed, commit.StagedFiles()...)
	}
	for _, beside := range r.stagingPlaces() {
		objects, err := r.Env.Blobs.List(ctx, r.stagePrefix(beside))
		if err != nil {
			return fmt.Errorf("looking for staged files: %w", err)
		}
		for _, object := range objects {
			if !slices.Contains(needed, object.Path) {
				unrecorded = append(unrecorded, object.Path)
			}
		}
	}
	if len(unrecorded) == 0 {
		return nil
	}
	// Only while the state is still ours can none of them be a later holder's.
	if err := r.state.CheckHeld(ctx); err != nil {
		return err
	}
	for _, path := range unrecorded {
		r.remove(ctx, []string{path})
	}
	return nil
}

// remove deletes staged files, even if the run is being stopped. What it cannot delete, the next run does.
func (r *run) remove(ctx context.Context, paths []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for _, path := range paths {
		if err := r.Env.Blobs.Remove(ctx, path); err != nil {
			r.Env.Log.Warn("could not remove a staged file", "error", err)
		}
	}
}
