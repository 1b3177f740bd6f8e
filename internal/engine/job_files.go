package engine

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/status"
)

// The files in a job's folder. Each is written once, by whoever comes first.
const (
	outcomeFile = "outcome"

	workPrefix = "work-"
	// inputsFile is there from the job's submission until it is cleared, for a stream too.
	inputsFile = workPrefix + "inputs"
	planFile   = workPrefix + "plan"
	stopFile   = workPrefix + "stop"
	// doomedFile has the number of a share that is sure to fail a load.
	doomedFile = workPrefix + "doomed"
)

func resultFile(split int) string { return fmt.Sprintf("%sresult-%d", workPrefix, split) }

func startFile(split int) string { return fmt.Sprintf("%sstart-%d", workPrefix, split) }

type jobFiles struct {
	blobs  *blob.Store
	folder string
}

// store leaves a file that exists as it is.
func (f jobFiles) store(ctx context.Context, name string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	if _, err := f.blobs.Swap(ctx, blob.Join(f.folder, name), data.Bytes(), ""); err != nil && !errors.Is(err, blob.ErrConflict) {
		return fmt.Errorf("writing to the job's folder: %w", err)
	}
	return nil
}

// load returns [fs.ErrNotExist] for a file that is not there.
func (f jobFiles) load(ctx context.Context, name string, into any) error {
	data, _, err := f.blobs.Load(ctx, blob.Join(f.folder, name))
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("reading the job's folder: %w", err)
	}
	return nil
}

func (f jobFiles) has(ctx context.Context, name string) (bool, error) {
	_, err := f.blobs.Stat(ctx, blob.Join(f.folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// awaits reports whether the job is still on, and lacks the file.
func (f jobFiles) awaits(ctx context.Context, name string) (bool, error) {
	if done, err := f.has(ctx, name); done || err != nil {
		return false, err
	}
	return f.has(ctx, inputsFile)
}

// loadResults returns those of the splits, with nil for each that has none.
func loadResults[T any](ctx context.Context, files jobFiles, splits int) ([]*T, error) {
	results := make([]*T, splits)
	return results, connector.Each(ctx, results, func(ctx context.Context, split int, _ *T) error {
		if err := files.load(ctx, resultFile(split), &results[split]); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

var errStopped = errors.New("the job was told to stop")

// watchStop calls cancel once the job is stopped: before it returns, if it already is. It gives up with ctx.
func (f jobFiles) watchStop(ctx context.Context, cancel context.CancelCauseFunc) {
	period := 100 * time.Millisecond
	if f.blobs.Remote(f.folder) {
		period = time.Second
	}
	look := func() {
		if stopped, _ := f.has(ctx, stopFile); stopped { // after a failure the next look will tell
			cancel(errStopped)
		}
	}
	look()
	go func() {
		for ticks := time.Tick(period); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				look()
			}
		}
	}()
}

// report is how a job, or one split of a stream, ended.
type report struct {
	Summary *status.Summary
	Failure *failure
}

// failure is an error as it passes between processes.
type failure struct {
	Text  string
	Usage bool
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{Text: err.Error(), Usage: fault.IsUsage(err)}
}

// Outcome is how a job ended, as [Run] would have returned it.
type Outcome struct {
	Summary *status.Summary
	Err     error
}

// JobOutcome returns nil until the job has ended.
func JobOutcome(ctx context.Context, blobs *blob.Store, folder string) (*Outcome, error) {
	var stored report
	if err := (jobFiles{blobs, folder}).load(ctx, outcomeFile, &stored); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	outcome := &Outcome{Summary: stored.Summary}
	if failure := stored.Failure; failure != nil {
		outcome.Summary.Error, outcome.Err = failure.Text, errors.New(failure.Text)
		if failure.Usage {
			outcome.Err = fault.Usage(outcome.Err)
		}
	}
	return outcome, nil
}

// JobBegun reports whether [Job.Begin] is done, or has failed.
func JobBegun(ctx context.Context, blobs *blob.Store, folder string) (bool, error) {
	files := jobFiles{blobs, folder}
	if planned, err := files.has(ctx, planFile); planned || err != nil {
		return planned, err
	}
	return files.has(ctx, outcomeFile)
}

// StopJob makes a stream commit what it has read and end. A load that is not yet recorded publishes nothing.
func StopJob(ctx context.Context, blobs *blob.Store, folder string) error {
	return jobFiles{blobs, folder}.store(ctx, stopFile, time.Now())
}

// ClearJob removes what the steps of an ended job shared. The outcome stays.
func ClearJob(ctx context.Context, blobs *blob.Store, folder string) error {
	// It goes first, or a late step could take a result that is gone for one that is awaited.
	if err := blobs.Remove(ctx, blob.Join(folder, inputsFile)); err != nil {
		return err
	}
	objects, err := blobs.List(ctx, blob.Join(folder, workPrefix))
	remove := func(_ context.Context, _ int, object blob.Object) error { return blobs.Remove(ctx, object.Path) } // one failure must not stop the rest
	return errors.Join(err, connector.Each(ctx, objects, remove))
}
