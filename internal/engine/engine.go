// Package engine runs a pipeline: it reads, steps, stages, records, publishes and acknowledges.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/state"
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

// run is a pipeline with its source, sinks and state open.
type run struct {
	Options
	pipeline *spec.Pipeline
	flow     *Flow
	summary  *status.Summary
	targets  []*target
	// rejects is nil if a bad row stops the run.
	rejects *rejectsFolder
	// state is nil if there is nothing to remember.
	state   *state.State
	staging staging
	// begin is called before the first row is read.
	begin func()
}

func (r *run) explainSource(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.pipeline.Source.Kind, err)
}

// target is a sink, and what it writes to as last inspected.
type target struct {
	connector.Destination
	kind    string
	sink    connector.Sink
	claimed bool
	// recovered is the input of the earlier run's commit that this one finished, or nil.
	recovered *state.Ledger
}

func (t *target) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", t.kind, t.Name, err)
}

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

// open readies the sinks, the rejects and the state, and finishes what an earlier run left.
func (r *run) open(ctx context.Context, schema record.Schema) (err error) {
	if err := r.openOutputs(ctx, schema); err != nil {
		return err
	}
	switch {
	case r.role != nil:
		err = r.takeForJob(ctx)
	case r.rejects == nil && !slices.ContainsFunc(r.targets, r.remembers):
		return nil
	case r.flow.feed == connector.FromQueue:
		r.state, err = state.OpenAny(ctx, r.Env.Blobs, r.StateRoot, r.pipeline.Name)
	default:
		r.state, err = state.Open(ctx, r.Env.Blobs, r.StateRoot, r.pipeline.Name, r.Env.Log)
	}
	if err != nil {
		return err
	}
	if err := r.recover(ctx); err != nil {
		return err
	}
	for _, t := range r.targets {
		r.state.Use(t.Key, r.marks(t) || r.flow.feed == connector.FromLoad || r.flow.feed == connector.FromQueue)
	}
	return r.checkAllMarks()
}

func (r *run) openOutputs(ctx context.Context, schema record.Schema) (err error) {
	if r.flow, err = newFlow(r.pipeline, schema); err != nil {
		return err
	}
	if err := r.openTargets(ctx); err != nil {
		return err
	}
	r.rejects, err = r.openRejects()
	return err
}

// remembers reports whether the target's commits are recorded: if they are staged, or hold a place in the source.
func (r *run) remembers(t *target) bool {
	return t.Effect != connector.Emits || r.flow.feed == connector.FromLog || r.flow.feed == connector.FromWatch
}

func (r *run) openTargets(ctx context.Context) error {
	for i, config := range r.pipeline.Sinks {
		sink, err := config.Config.Open(ctx, r.Env, r.flow.SinkSteps[i].Schema(), r.flow.feed)
		if err != nil {
			return fmt.Errorf("%s: %w", config.Kind, err)
		}
		r.targets = append(r.targets, &target{kind: config.Kind, sink: sink})
	}
	if err := r.inspect(ctx); err != nil {
		return err
	}
	r.summary.Destinations = nil
	for i, t := range r.targets {
		if r.targetIndex(t.Key) != i {
			if t.Effect != connector.Emits {
				return locateSink(r.pipeline, i, fmt.Errorf("an earlier sink writes to %s too; remove one of them", t.Name))
			}
			t.Key += fmt.Sprintf(" #%d", i)
		}
		r.summary.Destinations = append(r.summary.Destinations, t.Name)
	}
	// A sink that emits has no later moment to be claimed at, and its ledger goes by what the claim tells.
	for _, t := range r.targets {
		if t.Effect == connector.Emits {
			if err := r.claim(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) inspect(ctx context.Context) error {
	for _, t := range r.targets {
		if t.Effect == connector.Emits { // nothing that it said can have changed
			continue
		}
		destination, err := t.sink.Inspect(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", t.kind, err)
		}
		t.Destination = destination
	}
	return nil
}

// targetIndex returns the place of the first target with this key, or -1.
func (r *run) targetIndex(key string) int {
	return slices.IndexFunc(r.targets, func(t *target) bool { return t.Key == key })
}

func (r *run) close() {
	for _, t := range r.targets {
		_ = t.sink.Close()
	}
	if r.state != nil {
		r.state.Close()
	}
}
