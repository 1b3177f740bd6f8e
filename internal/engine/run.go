package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/state"
	"github.com/kakehi/kakehi/internal/status"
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
