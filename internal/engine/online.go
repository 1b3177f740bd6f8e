package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/iam"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/state"
	"github.com/kakehi/kakehi/internal/status"
)

// sampledFiles bounds the files whose first rows are read.
const sampledFiles = 16

// Component is a piece of a pipeline that reaches outside the process, and the access that it takes.
type Component struct {
	Name  string
	Needs []connector.Need
	// inspect checks what no need does. It may be nil.
	inspect func(context.Context, iam.Judge) []iam.Finding
}

// Keeping says where a run keeps what is not a sink's.
type Keeping struct {
	// Rejects is empty if the pipeline keeps none, and Jobs unless the run is a [Job].
	StateRoot, Rejects, Jobs string
}

// Components returns the source, each sink, and then whichever folders the run keeps. It touches nothing.
func Components(ctx context.Context, pipeline *spec.Pipeline, env *connector.Env, keeping Keeping) ([]Component, error) {
	flow, err := Check(pipeline)
	if err != nil {
		return nil, err
	}
	var errs []error
	needs := func(config any, schema record.Schema) (needs []connector.Need) {
		if guarded, is := config.(connector.Guarded); is {
			needs, err = guarded.Needs(ctx, env, schema, flow.feed)
			errs = append(errs, err)
		}
		return needs
	}
	s := &survey{pipeline: pipeline, env: env, flow: flow}
	components := []Component{{Name: "source " + pipeline.Source.Kind, Needs: needs(pipeline.Source.Config, nil), inspect: s.inspectSource}}
	keepsState := keeping.Rejects != "" || keeping.Jobs != "" || flow.feed == connector.FromLog || flow.feed == connector.FromWatch
	for i, sink := range pipeline.Sinks {
		var schema record.Schema
		if flow.Source != nil {
			schema = flow.SinkSteps[i].Schema()
		}
		components = append(components, Component{
			Name: fmt.Sprintf("sink %d, %s", i+1, sink.Kind), Needs: needs(sink.Config, schema),
			inspect: func(ctx context.Context, judge iam.Judge) []iam.Finding { return s.inspectSink(ctx, judge, i) },
		})
		stager, is := sink.Config.(connector.Stager)
		keepsState = keepsState || is && stager.Stages(flow.feed)
	}
	if keeping.Rejects != "" {
		components = append(components, Component{Name: "rejects", Needs: connector.WriteFolder(env, "keep bad rows", keeping.Rejects)})
	}
	if keepsState {
		components = append(components, Component{Name: "state", Needs: connector.WriteFolder(env, "keep the state", blob.Join(keeping.StateRoot, state.Slug(pipeline.Name)))})
	}
	if keeping.Jobs != "" {
		components = append(components, Component{Name: "jobs", Needs: connector.WriteFolder(env, "share a job's files", keeping.Jobs)})
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err // the rest would mostly repeat it
	}
	return components, nil
}

// Test says whether the component is ready for a run. It creates, consumes and changes nothing, and takes no lock.
func (c *Component) Test(ctx context.Context, judge iam.Judge) []iam.Finding {
	var inspected []iam.Finding
	tested, errs := make([][]iam.Finding, len(c.Needs)), make([]error, len(c.Needs))
	var all sync.WaitGroup
	if c.inspect != nil {
		all.Go(func() { inspected = c.inspect(ctx, judge) })
	}
	for i, need := range c.Needs {
		all.Go(func() { tested[i], errs[i] = judge.Test(ctx, need) })
	}
	all.Wait()

	// What keeps a component from being inspected makes its needs' tests fail too, in other words.
	failed := slices.ContainsFunc(inspected, func(f iam.Finding) bool { return f.Level == iam.Fault })
	findings := inspected
	for i, more := range tested {
		if errs[i] != nil && !failed {
			more = append(more, judge.Failure(errs[i]))
		}
		for _, finding := range more {
			if !slices.Contains(findings, finding) && (!failed || finding.Level != iam.OK) {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// survey is what the components of one pipeline share.
type survey struct {
	pipeline *spec.Pipeline
	env      *connector.Env
	flow     *Flow

	// The rest is set by list.
	listed sync.Once
	source connector.Source
	inputs []connector.Input
	err    error
	// learned is the flow for the columns of the first file, where the pipeline leaves them to it.
	learned *Flow
}

func (s *survey) list(ctx context.Context, config connector.FilesConfig) {
	s.listed.Do(func() {
		if s.source, s.err = config.OpenFiles(ctx, s.env); s.err != nil {
			return
		}
		if s.inputs, s.err = s.source.List(ctx); s.err != nil || s.flow.Source != nil {
			return
		}
		pipeline, schema, err := learnSchema(ctx, s.pipeline, s.source, s.inputs)
		if s.err = err; err == nil {
			s.learned, s.err = newFlow(pipeline, schema)
		}
	})
}

func (s *survey) inspectSource(ctx context.Context, judge iam.Judge) []iam.Finding {
	config, hasFiles := s.pipeline.Source.Config.(connector.FilesConfig)
	if !hasFiles {
		return nil
	}
	s.list(ctx, config)
	switch noInput := errors.Is(s.err, connector.ErrNoInput); {
	case noInput && (config.Watches() || s.pipeline.Expect.AllowsEmpty()):
		return []iam.Finding{iam.Findf(iam.Unchecked, "the input's columns: %v yet", s.err)}
	case noInput:
		return []iam.Finding{iam.Findf(iam.Fault, "%v; %s", s.err, noInputRemedy)}
	case s.err != nil:
		return []iam.Finding{judge.Failure(s.err)}
	case s.inputs[0].Size < 0:
		return []iam.Finding{iam.Findf(iam.Unchecked, "the input's columns: %s can be read only once", s.inputs[0].Name)}
	}

	// The sample is spread evenly, from the first file to the last.
	sample := make([][]iam.Finding, min(len(s.inputs), sampledFiles))
	var all sync.WaitGroup
	for i := range sample {
		all.Go(func() { sample[i] = s.inspectFile(ctx, judge, s.inputs[i*(len(s.inputs)-1)/max(len(sample)-1, 1)]) })
	}
	all.Wait()
	findings := slices.Concat(sample...)
	if len(findings) == 0 {
		findings = append(findings, iam.Findf(iam.OK, "the first rows of %s fit the schema", status.Plural(int64(len(sample)), "file")))
	}
	if rest := len(s.inputs) - len(sample); rest > 0 {
		findings = append(findings, iam.Findf(iam.Unchecked, "the columns of %s", status.Plural(int64(rest), "more file")))
	}
	return findings
}

var errFirstBatch = errors.New("the first batch is read")

// inspectFile reads a file's header and its first batch of rows.
func (s *survey) inspectFile(ctx context.Context, judge iam.Judge, input connector.Input) (findings []iam.Finding) {
	_, err := s.source.Read(ctx, connector.Split{Input: input, Range: format.Whole}, func(batch *record.Batch) error {
		if len(batch.Bad) == 0 {
			return errFirstBatch
		}
		level, then := iam.Fault, "mend it, or add `rejects: {path: rejects/}`"
		if s.pipeline.Rejects != nil {
			level, then = iam.Note, "a run keeps it with the rejects"
		}
		bad := &batch.Bad[0]
		findings = append(findings, iam.Findf(level, "%s:%d: %s; %s", place(input.Name, batch.Layout.Member), bad.Line, bad.Describe(), then))
		return errFirstBatch
	})
	if err != nil && !errors.Is(err, errFirstBatch) {
		findings = append(findings, judge.Failure(placeError(input.Name, 0, err)))
	}
	return findings
}

func (s *survey) inspectSink(ctx context.Context, judge iam.Judge, i int) []iam.Finding {
	flow := s.flow
	if config, hasFiles := s.pipeline.Source.Config.(connector.FilesConfig); hasFiles && flow.Source == nil {
		if s.list(ctx, config); s.err != nil {
			return []iam.Finding{iam.Findf(iam.Unchecked, "whether the rows fit: their columns are not known")}
		}
		flow = s.learned
	}
	sink, err := s.pipeline.Sinks[i].Config.Open(ctx, s.env, flow.SinkSteps[i].Schema(), flow.feed)
	if err != nil {
		return []iam.Finding{judge.Failure(err)}
	}
	defer sink.Close()
	destination, err := sink.Inspect(ctx)
	switch {
	case err != nil:
		return []iam.Finding{judge.Failure(err)}
	case destination.Effect == connector.Fills && destination.HasRows:
		return []iam.Finding{iam.Findf(iam.Note, "%s has rows, and write is if_empty, so a run with a new file fails", destination.Name)}
	case destination.Effect == connector.Emits: // it has no columns of its own, and its needs say the rest
		return nil
	}
	return []iam.Finding{iam.Findf(iam.OK, "the rows fit %s", destination.Name)}
}
