// Package engine runs a pipeline: it reads, steps, stages, records, publishes and acknowledges.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/status"
)

// Options are what a run takes besides the pipeline file.
type Options struct {
	// Env is the run's own, and the run sets its retry policy.
	Env *connector.Env
	// StateRoot is the folder that holds the state of every pipeline.
	StateRoot string
	// Again takes the input as new, whatever a sink already has.
	Again    bool
	Progress *status.Progress

	// Stop, once done, gives a load up. A stream commits what it has read, and ends.
	Stop context.Context
	// Duration ends a stream after this long, and Drain once it has read what was waiting.
	Duration time.Duration
	Drain    bool
	// Ready is called when the source is open and nothing is read yet. It may wait for other pipelines.
	Ready func()

	// These shape the work, never its result. Zero means the default.
	Workers int
	// RangeSize is how much of a file a worker reads at a time, and HoldSize how much output it may gather.
	RangeSize int64
	HoldSize  int
	// Patience is how long a load bears an outage, and a stream once it is told to stop.
	Patience time.Duration

	// role is nil but in a job.
	role *role
}

// complete fills in the defaults, and sets the env's retry policy.
func (o *Options) complete(pipeline *spec.Pipeline) {
	o.RangeSize = cmp.Or(o.RangeSize, defaultRangeSize)
	o.HoldSize = cmp.Or(o.HoldSize, defaultHoldSize)
	o.Patience = cmp.Or(o.Patience, defaultPatience)
	o.Progress = cmp.Or(o.Progress, &status.Progress{})
	if o.Ready == nil {
		o.Ready = func() {}
	}
	if o.Env.Retry = (retry.Policy{Log: o.Env.Log}); o.Progress.Meter != nil {
		o.Env.Retry.Observer = o.Progress.Meter
	}
	if feedOf(pipeline.Source.Config) == connector.FromLoad {
		o.Env.Retry.Patience = o.Patience
	}
}

const (
	defaultRangeSize = 8 << 20
	defaultHoldSize  = 16 << 20
	defaultTrigger   = time.Second
	defaultPatience  = 10 * time.Minute
)

// Run runs a pipeline that passed [Check]. The summary is valid even with an error.
func Run(ctx context.Context, pipeline *spec.Pipeline, options Options) (*status.Summary, error) {
	options.complete(pipeline)
	feed := feedOf(pipeline.Source.Config)
	if feed != connector.FromLoad && options.Duration > 0 {
		var cancel context.CancelFunc
		options.Stop, cancel = context.WithTimeoutCause(options.Stop, options.Duration, errors.New("--duration is over"))
		defer cancel()
	}

	summary := newSummary(pipeline)
	start := time.Now()
	var err error
	if feed == connector.FromLoad {
		err = attempt(ctx, pipeline, &options, summary)
	} else {
		// After an outage that a connector could not ride out, a stream does what a new process would.
		waits := options.Env.Retry.Do(options.Stop, "the pipeline", func() error {
			err = attempt(ctx, pipeline, &options, summary)
			return err
		})
		err = cmp.Or(err, waits)
	}
	summary.Elapsed = time.Since(start)
	if err != nil {
		summary.Error = err.Error()
	}
	return summary, err
}

// attempt opens the pipeline, runs it and closes it.
func attempt(ctx context.Context, pipeline *spec.Pipeline, options *Options, summary *status.Summary) (err error) {
	// Until a stream has begun it has nothing to finish, so a stop cuts it short like a load.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	keepGoing := context.AfterFunc(options.Stop, func() {
		if options.role == nil { // a job's split must still tell what it committed before
			cancel(context.Cause(options.Stop))
		}
	})
	defer keepGoing()
	defer context.AfterFunc(options.Stop, func() {
		time.AfterFunc(options.Patience, func() { cancel(fmt.Errorf("its last commit was not done after %s", options.Patience)) })
	})()

	r := &run{Options: *options, pipeline: pipeline, summary: summary}
	r.begin = func() {
		if r.Ready(); r.flow.feed != connector.FromLoad {
			keepGoing()
		}
	}
	defer r.close()
	switch source := pipeline.Source.Config.(type) {
	case connector.QueueConfig:
		err = r.readQueue(ctx, source)
	case connector.LogConfig:
		err = r.readLog(ctx, source)
	case connector.FilesConfig:
		err = r.readFiles(ctx, source)
	}
	// Once something is delivered, another attempt carries on from it.
	options.Again = r.Again
	if err != nil && ctx.Err() != nil {
		return stoppedError(ctx)
	}
	return r.unlessStale(ctx, err)
}

func stoppedError(ctx context.Context) error {
	return fmt.Errorf("stopped (%s); running again is safe", context.Cause(ctx).Error())
}

func newSummary(pipeline *spec.Pipeline) *status.Summary {
	return &status.Summary{Name: pipeline.Name, Counts: newCounts(pipeline)}
}

func newCounts(pipeline *spec.Pipeline) status.Counts {
	kinds := make([]string, len(pipeline.Sinks))
	for i, sink := range pipeline.Sinks {
		kinds[i] = sink.Kind
	}
	return status.NewCounts(kinds)
}
