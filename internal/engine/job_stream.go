package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/state"
)

// beginStream does once what the splits must not each do: it marks the destinations,
// carries out --again and a seek, and settles where a log starts.
func (j *Job) beginStream(ctx context.Context, r *run, plan *jobPlan) (err error) {
	plan.Splits = max(j.Splits, 1)
	switch source := j.Pipeline.Source.Config.(type) {
	case connector.QueueConfig:
		err = r.readyQueue(ctx, source)
	case connector.LogConfig:
		var partitions int
		partitions, err = r.readyLog(ctx, source)
		plan.Splits = max(min(plan.Splits, partitions), 1)
	default:
		plan.Splits, err = 1, r.open(ctx, source.Columns())
	}
	switch {
	case errors.Is(err, errHandedOver):
		plan.Splits = max(r.state.Job.Splits, 1)
		return nil
	case err != nil:
		return err
	case plan.Splits == 1:
		return r.handOver(ctx, 0)
	}
	return r.handOver(ctx, plan.Splits)
}

func (r *run) readyQueue(ctx context.Context, config connector.QueueConfig) error {
	if err := r.openStream(ctx); err != nil {
		return err
	}
	return r.explainSource(config.ReadyQueue(ctx, r.Env))
}

func (r *run) readyLog(ctx context.Context, config connector.LogConfig) (partitions int, err error) {
	log, err := config.OpenLog(ctx, r.Env)
	if err != nil {
		return 0, r.explainSource(err)
	}
	defer log.Close()
	if err := r.openStream(ctx); err != nil {
		return 0, err
	}
	points := r.loadCheckpoints(log.Identity())
	if err := r.applySeek(ctx, log, points); err != nil {
		return 0, err
	}
	if starter, is := config.(connector.Starter); is {
		if err := points.settleStart(ctx, log, starter.StartsAt()); err != nil {
			return 0, r.explainSource(err)
		}
	}
	if err := r.saveCheckpoints(ctx, points); err != nil {
		return 0, err
	}
	firsts, err := log.Locate(ctx, connector.Start{})
	return len(firsts), err
}

// settleStart gives a position to each partition that would be read from the config's start.
// Otherwise the log's end would be wherever it is when a split gets its turn, or its second try.
func (c *checkpoints) settleStart(ctx context.Context, log connector.Log, start connector.Start) error {
	starts, err := logs.Starts(ctx, log, start, connector.Share{})
	if err != nil || len(starts) == 0 {
		return err
	}
	cursors, err := log.Cursors(ctx)
	if err != nil {
		return err
	}
	known := c.least()
	maps.DeleteFunc(starts, func(partition, _ int64) bool {
		_, hasCursor := cursors[partition]
		_, hasPosition := known[partition]
		return hasCursor || hasPosition || c.partitions > 0 && partition >= c.partitions
	})
	c.move(state.Move{Offsets: starts})
	return nil
}

func (j *Job) workOnStream(ctx, stop context.Context, plan *jobPlan, split int) error {
	files := j.files()
	if done, err := files.has(ctx, resultFile(split)); err != nil {
		return err
	} else if done {
		return j.endStream(ctx, plan)
	}
	options := j.options(stop, role{result: resultFile(split), share: connector.Share{Index: split, Of: plan.Splits}})
	options.Again = options.Again && !Streams(j.Pipeline) // a watch has it until its first commit
	if options.Duration > 0 {
		// It counts from the split's first start, since a runner with few slots takes the splits in turns.
		started := time.Now()
		if err := files.store(ctx, startFile(split), started); err != nil {
			return err
		}
		if err := files.load(ctx, startFile(split), &started); err != nil {
			return err
		}
		options.Duration = max(options.Duration-time.Since(started), 1)
	}
	opening, opened, release := whileOpening(ctx, options)
	defer release()
	options.Ready = opened
	summary, err := Run(opening, j.Pipeline, options)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case j.yields() || errors.Is(err, ErrYielded):
		return ErrYielded
	}
	if err := files.store(ctx, resultFile(split), &report{Summary: summary, Failure: failureOf(err)}); err != nil {
		return err
	}
	return j.endStream(ctx, plan)
}

// endStream ends the job if every split has ended, and stops the others if one has failed.
// The failure is stored before that, or a second try would find itself stopped and end well.
func (j *Job) endStream(ctx context.Context, plan *jobPlan) error {
	results, err := loadResults[report](ctx, j.files(), plan.Splits)
	if err != nil {
		return err
	}
	var reports []report
	for _, result := range results {
		if result != nil {
			reports = append(reports, *result)
		}
	}
	switch {
	case len(reports) == plan.Splits:
		return j.end(ctx, plan, reports...)
	case slices.ContainsFunc(reports, func(r report) bool { return r.Failure != nil }):
		return StopJob(ctx, j.Options.Env.Blobs, j.Folder)
	}
	return nil
}
