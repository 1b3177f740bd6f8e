package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
)

// Preview is a trial of a pipeline's first rows.
type Preview struct {
	*Trial
	// GaveUp says that the reading ended at its bound, before every sink had its rows.
	GaveUp bool
}

var errEnough = errors.New("enough was read")

// NewPreview reads a source until each sink has so many rows, or about scan rows are read. It consumes and creates nothing.
// With an error, the preview has the rows before it, or is nil.
func NewPreview(ctx context.Context, pipeline *spec.Pipeline, env *connector.Env, rows, scan int) (p *Preview, err error) {
	p = &Preview{}
	write := func(batch *record.Batch) error {
		if err := p.Write(batch); err != nil {
			return outputError{err}
		}
		if p.GaveUp = !p.full() && p.Counts.Read >= int64(scan); p.GaveUp || p.full() {
			return errEnough
		}
		return ctx.Err()
	}
	switch config := pipeline.Source.Config.(type) {
	case connector.FilesConfig:
		err = p.readFiles(ctx, pipeline, config, env, rows, write)
	case connector.Peeker:
		if p.Trial, err = NewTrial(pipeline, pipeline.Source.Config.Columns(), rows); err != nil {
			break
		}
		// A service waits for as many messages as it is asked for, and only steps are likely to leave some out.
		if len(pipeline.Steps) == 0 && !slices.ContainsFunc(pipeline.Sinks, func(sink spec.Sink) bool { return len(sink.Steps) > 0 }) {
			scan = min(scan, rows)
		}
		err = config.Peek(ctx, env, scan, func(batch *record.Batch) error {
			batch.Source = &record.Source{Layout: batch.Layout}
			return write(batch)
		})
	default:
		err = fmt.Errorf("a %s source cannot be read without consuming it", pipeline.Source.Kind)
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	if p.Trial == nil {
		return nil, err
	}
	return p, err
}

func (p *Preview) readFiles(ctx context.Context, pipeline *spec.Pipeline, config connector.FilesConfig, env *connector.Env,
	rows int, write func(*record.Batch) error,
) error {
	source, err := config.OpenFiles(ctx, env)
	if err != nil {
		return err
	}
	inputs, err := source.List(ctx)
	if err != nil {
		return err
	}
	pipeline, schema, err := learnSchema(ctx, pipeline, source, inputs)
	if err != nil {
		return err
	}
	if p.Trial, err = NewTrial(pipeline, schema, rows); err != nil {
		return err
	}
	for rank, input := range inputs {
		read := func(emit func(*record.Batch) error) error {
			_, err := source.Read(ctx, connector.Split{Input: input, Range: format.Whole}, emit)
			return err
		}
		if err := readInput(&file{Input: input, rank: int64(rank)}, read, write); err != nil {
			return err
		}
	}
	return nil
}
