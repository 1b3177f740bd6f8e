package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/state"
	"github.com/kakehi/kakehi/internal/status"
)

// replay runs stored rejects again, in three passes over their files:
//
//  1. The survey finds which rows each target is owed.
//  2. One commit delivers them. With each target's output it records a receipt, which lists the rows that are settled.
//  3. The tidying takes those rows out of the files. It may be cut short or repeated, since the receipts decide.
type replay struct {
	*run
	// feed is the pipeline's own.
	feed connector.Feed
	stock
	texts rowTexts
	// faults has the new reasons of the first rows that are still bad.
	faults map[int32][]newFault
}

// targetSet has a bit for each target.
type targetSet uint32

func only(target int) targetSet { return 1 << target }

func (s targetSet) has(target int) bool { return s&only(target) != 0 }

// Replay gives each sink of a pipeline that passed [Check] the stored rejects that it lacks.
// With Options.Again it does so even where the state cannot tell. The summary is valid even with an error.
func Replay(ctx context.Context, pipeline *spec.Pipeline, options Options) (*status.Summary, error) {
	options.complete(pipeline)
	options.Env.Retry.Patience = options.Patience
	r := &replay{
		run:  &run{Options: options, pipeline: adding(pipeline), summary: newSummary(pipeline)},
		feed: feedOf(pipeline.Source.Config), faults: map[int32][]newFault{},
	}
	start := time.Now()
	err := r.do(ctx)
	if r.close(); err != nil && ctx.Err() != nil {
		err = stoppedError(ctx)
	}
	if r.summary.Elapsed = time.Since(start); err != nil {
		r.summary.Error = err.Error()
	}
	return r.summary, err
}

// adding returns the pipeline with sinks that remove no rows.
func adding(pipeline *spec.Pipeline) *spec.Pipeline {
	changed := *pipeline
	changed.Sinks = slices.Clone(pipeline.Sinks)
	for i := range changed.Sinks {
		config := changed.Sinks[i].Config
		if adder, can := config.(connector.Adder); can {
			config = adder.Adding()
		}
		changed.Sinks[i].Config = onceSink{config}
	}
	return &changed
}

// onceSink stages a queue's rows as it would a log's, since a replay records what it has read.
type onceSink struct{ connector.SinkConfig }

func (s onceSink) Open(ctx context.Context, env *connector.Env, schema record.Schema, feed connector.Feed) (connector.Sink, error) {
	if feed == connector.FromQueue {
		feed = connector.FromLog
	}
	return s.SinkConfig.Open(ctx, env, schema, feed)
}

func (r *replay) do(ctx context.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	if err := r.surveyAll(ctx); err != nil {
		return err
	}
	// From here on there is no position and no file is taken, so as with a queue, the marks are left alone.
	r.flow.feed = connector.FromQueue
	if err := r.deliver(ctx); err != nil {
		return err
	}
	if err := r.tidy(ctx); err != nil {
		return fmt.Errorf("tidying %s: %w; the rows have arrived, and the next replay finishes this", r.rejects.name, err)
	}
	return r.tell()
}

func (r *replay) open(ctx context.Context) error {
	switch most := bits.OnesCount32(uint32(^targetSet(0))); {
	case r.pipeline.Rejects == nil:
		return r.pipeline.Locate(errors.New("the pipeline keeps no rejects, so there are none to replay; add `rejects: {path: rejects/}`"))
	case len(r.pipeline.Sinks) > most:
		return r.pipeline.Locate(fmt.Errorf("a replay serves %d sinks at most; leave some out, and replay for those afterwards", most), "sinks")
	}
	schema, err := r.schema(ctx)
	if err != nil {
		return err
	}
	if err := r.openOutputs(ctx, schema); err != nil {
		return err
	}
	if err := r.takeState(ctx); err != nil {
		return err
	}
	if err := r.recover(ctx); err != nil {
		return err
	}
	for _, t := range r.targets {
		if r.checkMarks(t) != nil {
			return t.explain(fmt.Errorf("it was not last loaded under the state %s, so it is not known which rows it lacks; "+
				"point --state or --temp_location at the one that was used, or add the rows regardless with --again", r.state.Path()))
		}
	}
	return nil
}

func (r *replay) schema(ctx context.Context) (record.Schema, error) {
	if schema := r.pipeline.Source.Config.Columns(); schema != nil {
		return schema, nil
	}
	source, err := r.openFiles(ctx)
	if err != nil {
		return nil, err
	}
	inputs, err := source.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w, and only a file can tell the columns; give the source a schema", err)
	}
	return source.Schema(ctx, inputs)
}

func (r *replay) takeState(ctx context.Context) (err error) {
	blobs, name := r.Env.Blobs, r.pipeline.Name
	switch r.feed {
	case connector.FromLoad:
		r.state, err = state.Open(ctx, blobs, r.StateRoot, name, r.Env.Log)
	case connector.FromQueue:
		r.state, err = state.OpenReplay(ctx, blobs, r.StateRoot, name, r.Env.Log)
	default:
		if r.state, err = state.OpenIdle(ctx, blobs, r.StateRoot, name); r.state == nil && err == nil {
			err = fmt.Errorf("%s is running, and holds the state that a replay needs; stop it, replay, and start it again", name)
		}
	}
	return err
}

// deliver commits the rows that are owed, and marks as settled those that are no longer bad.
func (r *replay) deliver(ctx context.Context) error {
	var fed targetSet
	for i := range r.rows {
		fed |= r.rows[i].due()
	}
	if fed == 0 {
		return nil
	}
	d := r.newDelivery()
	defer d.abort(ctx)
	defer d.report()
	if err := r.beginStages(ctx, d, fed); err != nil {
		return err
	}
	if err := r.readOwed(ctx, d.newLane(r.flow.newRunners())); err != nil {
		return err
	}
	covered := make([]state.Coverage, len(r.targets))
	err := d.commit(ctx, covered, func() (err error) {
		for i := 0; i < len(covered) && err == nil; i++ {
			covered[i].Receipt, err = r.writeReceipt(ctx, d.id, i)
		}
		return err
	})
	for i := range r.rows {
		r.rows[i].settled |= r.rows[i].due() &^ r.rows[i].failed
	}
	return err
}

func (r *replay) beginStages(ctx context.Context, d *delivery, fed targetSet) error {
	for i, t := range r.targets {
		if fed.has(i) && r.feed.Streams() {
			if err := r.claim(ctx, t); err != nil {
				return err
			}
		}
	}
	if err := d.begin(ctx, fed.has); err != nil {
		return err
	}
	d.rejects, d.divert = nil, r.stillBad
	for i := range r.targets {
		if err := r.sparePartitions(ctx, d, i); err != nil {
			return r.targets[i].explain(err)
		}
	}
	return nil
}

// newFault is why a row is still bad for some targets.
type newFault struct {
	targets              targetSet
	sink, column, reason string
}

// stillBad leaves rows where they are stored.
func (r *replay) stillBad(bad []reject) {
	const named, restated = 5, 10_000
	for i := range bad {
		row := &bad[i]
		at, fault := r.rowOf(row.source, &row.Origin), newFault{sink: row.sinkKind(), column: row.Column, reason: row.Reason}
		for _, key := range row.missingFrom {
			fault.targets |= only(r.targetIndex(key))
		}
		r.rows[at].failed |= fault.targets
		if len(r.faults) < named {
			r.summary.Notef("still bad: %s: %s", row.where(), row.describe())
		}
		if len(r.faults) < restated {
			r.faults[at] = append(r.faults[at], fault)
		}
	}
}

// tell notes what became of the rows that were not delivered, and fails if a target could take none of its own.
func (r *replay) tell() error {
	var bad int64
	for i := range r.rows {
		if r.rows[i].failed != 0 {
			bad++
		}
	}
	if bad > 0 {
		r.summary.Notef("%s left in %s; mend the pipeline, or the \"text\" of a line there, and replay again", status.Plural(bad, "bad row"), r.rejects.name)
	}
	if len(r.lines) == 0 {
		r.summary.Notef("%s holds no rejects of this pipeline", r.rejects.name)
	}
	for _, name := range r.otherPipelines {
		r.summary.Notef("the rejects of the pipeline %q are left alone", name)
	}
	for _, key := range r.otherDestinations {
		r.summary.Notef("rows that %s lacks are left alone, as no sink writes there now", key)
	}
	var errs []error
	for i, t := range r.targets {
		errs = append(errs, t.explain(r.tellOf(t, &r.tallies[i])))
	}
	return errors.Join(errs...)
}

func (r *replay) tellOf(t *target, tally *tally) (err error) {
	rejects := func(n int64) string { return status.Plural(n, "reject") }
	if n := tally[retired]; n > 0 {
		r.summary.Notef("%s: retired %s whose input has been replaced or read again", t.Name, rejects(n))
	}
	if n := tally[replayed]; n > 0 {
		r.summary.Notef("%s: retired %s that an earlier replay had settled", t.Name, rejects(n))
	}
	if n := tally[ahead]; n > 0 {
		r.summary.Notef("%s: left %s that the next run will read again", t.Name, rejects(n))
	}
	if n := tally[shut]; n > 0 {
		err = fmt.Errorf("a single file can only be replaced, so it cannot be given its %s; "+
			"mend the pipeline or the input and run again, or write to a folder", rejects(n))
	}
	if n := tally[unknown]; n > 0 {
		stranded := fmt.Sprintf("left %s that the state %s has no record of: the destination was made anew, or the state is another; "+
			"run the pipeline to fill it, give the --state or --temp_location that was used, or add them regardless with --again", rejects(n), r.state.Path())
		if r.debts(t) == nil {
			return cmp.Or(err, errors.New(stranded))
		}
		r.summary.Notef("%s: %s", t.Name, stranded)
	}
	return err
}

// debts returns the ledger of the target as it is now, or nil.
func (r *replay) debts(t *target) *state.Ledger { return r.state.Ledger(t.Key, t.Incarnation) }
