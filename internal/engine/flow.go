package engine

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/step"
)

// Flow is the way of a pipeline's rows from its source through its steps.
type Flow struct {
	// Source is nil if only the input can tell, and the rest is then missing too.
	Source record.Schema
	Steps  *step.Chain
	// SinkSteps has an entry for each sink.
	SinkSteps []*step.Chain

	feed connector.Feed
	// redact hides the steps' secrets from a bad row's reason.
	redact func(string) string
}

// Check says whether the pipeline's parts fit together. It touches nothing.
func Check(pipeline *spec.Pipeline) (*Flow, error) {
	return newFlow(pipeline, pipeline.Source.Config.Columns())
}

func newFlow(pipeline *spec.Pipeline, schema record.Schema) (_ *Flow, err error) {
	f := &Flow{Source: schema, feed: feedOf(pipeline.Source.Config), redact: pipeline.StepRedactor()}
	switch {
	case f.feed != connector.FromLoad && pipeline.Expect != (spec.Expect{}):
		return nil, pipeline.Locate(errors.New("expect judges a load, and this source has no end; remove it"), "expect")
	case f.feed == connector.FromLoad && pipeline.Trigger != 0:
		return nil, pipeline.Locate(errors.New("files are loaded in one commit; remove trigger, or add `watch: true` to the source"), "trigger")
	case schema == nil:
		return f, nil
	}
	if f.Steps, err = step.Compile(pipeline.Steps, schema, pipeline.Params); err != nil {
		return nil, pipeline.Locate(err, "steps")
	}
	var errs []error
	for i, sink := range pipeline.Sinks {
		chain, err := step.Compile(sink.Steps, f.Steps.Schema(), pipeline.Params)
		if err != nil {
			errs = append(errs, pipeline.Locate(err, "sinks", strconv.Itoa(i), "steps"))
			continue
		}
		f.SinkSteps = append(f.SinkSteps, chain)
		errs = append(errs, locateSink(pipeline, i, sink.Config.Check(chain.Schema(), f.feed)))
	}
	return f, errors.Join(errs...)
}

// Streams reports whether the pipeline's rows are messages.
func Streams(pipeline *spec.Pipeline) bool { return feedOf(pipeline.Source.Config).Streams() }

func feedOf(source connector.SourceConfig) connector.Feed {
	switch source := source.(type) {
	case connector.QueueConfig:
		return connector.FromQueue
	case connector.LogConfig:
		return connector.FromLog
	case connector.FilesConfig:
		if source.Watches() {
			return connector.FromWatch
		}
	}
	return connector.FromLoad
}

func locateSink(pipeline *spec.Pipeline, i int, err error) error {
	return pipeline.Locate(err, "sinks", strconv.Itoa(i), pipeline.Sinks[i].Kind)
}

func (f *Flow) readsLine() bool {
	return f.Steps.ReadsLine() || slices.ContainsFunc(f.SinkSteps, (*step.Chain).ReadsLine)
}

// runners runs a flow's steps on one goroutine.
type runners struct {
	shared *step.Runner
	sinks  []*step.Runner
}

func (f *Flow) newRunners() *runners {
	r := &runners{shared: f.Steps.NewRunner()}
	for _, chain := range f.SinkSteps {
		r.sinks = append(r.sinks, chain.NewRunner())
	}
	return r
}

// learnSchema returns the schema of the inputs' rows, nil if there are none to tell it, and the pipeline for those rows.
// Columns that the pipeline neither declares nor keeps past its first step are not read, unless a reject may need them.
func learnSchema(ctx context.Context, pipeline *spec.Pipeline, source connector.Source, inputs []connector.Input) (*spec.Pipeline, record.Schema, error) {
	schema, err := source.Schema(ctx, inputs)
	if err != nil || pipeline.Source.Config.Columns() != nil || pipeline.Rejects != nil {
		return pipeline, schema, err
	}
	kept, steps := step.Hoist(pipeline.Steps, schema)
	if kept == nil {
		return pipeline, schema, nil
	}
	source.Narrow(kept)
	narrowed := *pipeline
	narrowed.Steps = steps
	return &narrowed, kept, nil
}

func (r *run) learnSchema(ctx context.Context, source connector.Source, inputs []connector.Input) (schema record.Schema, err error) {
	r.pipeline, schema, err = learnSchema(ctx, r.pipeline, source, inputs)
	return schema, err
}
