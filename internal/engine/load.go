package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/crash"
	"github.com/kakehi/kakehi/internal/status"
)

func (r *run) readFiles(ctx context.Context, config connector.FilesConfig) error {
	source, err := r.openFiles(ctx)
	switch {
	case err != nil:
		return err
	case config.Watches():
		return r.watch(ctx, source, config.Columns())
	default:
		return r.load(ctx, source)
	}
}

func (r *run) openFiles(ctx context.Context) (connector.Source, error) {
	return r.pipeline.Source.Config.(connector.FilesConfig).OpenFiles(ctx, r.Env)
}

const noInputRemedy = "check the path, or if that is expected, add `expect: {min_rows: 0}`"

// list returns a load's inputs. With none it returns [connector.ErrNoInput], unless the pipeline expects that.
func (r *run) list(ctx context.Context, source connector.Source) ([]connector.Input, error) {
	inputs, err := source.List(ctx)
	switch {
	case !errors.Is(err, connector.ErrNoInput):
		return inputs, err
	case r.pipeline.Expect.AllowsEmpty():
		return nil, nil
	}
	return nil, fmt.Errorf("%w; %s", err, noInputRemedy)
}

// load reads the source's files into one commit.
func (r *run) load(ctx context.Context, source connector.Source) error {
	inputs, noInput := r.list(ctx, source)
	if noInput != nil && !errors.Is(noInput, connector.ErrNoInput) {
		return noInput
	}
	schema, err := r.learnSchema(ctx, source, inputs)
	if err != nil || schema == nil {
		return errors.Join(err, noInput)
	}
	// A recorded commit is finished even if its input is gone.
	if err := errors.Join(noInput, r.open(ctx, schema)); err != nil {
		return err
	}
	p, err := r.plan(ctx, source, inputs)
	if err != nil {
		return err
	}
	if err := r.expectFiles(ctx, p); err != nil {
		return err
	}
	if r.begin(); len(p.files) == 0 && len(inputs) > 0 {
		return nil
	}
	return r.deliverFiles(ctx, source, p, r.readAll)
}

// fillFunc gives a delivery its stages, and the rows of the plan's files.
type fillFunc func(context.Context, connector.Source, *plan, *delivery) error

func (r *run) readAll(ctx context.Context, source connector.Source, p *plan, d *delivery) error {
	if err := d.begin(ctx, p.fed(r)); err != nil {
		return err
	}
	r.announce(p.files)
	crash.Point("reading")
	_, err := r.read(ctx, source, r.tasksOf(p.files), position{}, d)
	return err
}

func (r *run) deliverFiles(ctx context.Context, source connector.Source, p *plan, fill fillFunc) (err error) {
	d := r.newDelivery()
	defer d.abort(ctx)
	defer func(files int) {
		if r.flow.feed != connector.FromWatch || !errors.Is(err, blob.ErrChanged) { // else this run reads the rows again
			d.report()
			return
		}
		r.summary.Files = files
		r.Progress.Meter.Settle(&r.summary.Counts)
	}(r.summary.Files)
	if err := fill(ctx, source, p, d); err != nil {
		return err
	}
	r.noteFiles(p.files)
	r.Progress.Publishing.Store(true)
	defer r.Progress.Publishing.Store(false)
	if err := r.expectRows(&d.counts); err != nil {
		return err
	}
	covered, err := r.identify(ctx, source, p, d)
	if err != nil {
		return err
	}
	return d.commit(ctx, covered, func() error {
		// The signal that stops us may have cut a pipe short too.
		if r.flow.feed == connector.FromLoad && r.Stop.Err() != nil {
			return context.Cause(r.Stop)
		}
		return r.rejects.check(d.counts.Bad(), d.counts.Read)
	})
}

func (r *run) noteFiles(files []*file) {
	r.summary.Files += len(files)
	var empty []string
	for _, f := range files {
		if !f.hasRows.Load() {
			empty = append(empty, f.Name)
		}
	}
	if len(empty) > 0 {
		r.summary.Notef("no rows in %s", status.Some(empty))
	}
}

func (r *run) expectFiles(ctx context.Context, p *plan) error {
	least := r.pipeline.Expect.NewFiles
	if least == nil {
		return nil
	}
	var found int64
	for _, t := range r.targets {
		if t.recovered != nil {
			found = max(found, int64(len(t.recovered.Inputs)))
		}
	}
	fresh, err := r.countNew(ctx, p.files)
	if err != nil {
		return err
	}
	if found += int64(fresh); found < *least {
		return fmt.Errorf("found %s, but expect.new_files is %d; nothing was loaded", status.Plural(found, "new file"), *least)
	}
	return nil
}

func (r *run) expectRows(counts *status.Counts) error {
	if err := r.rejects.check(counts.Bad(), counts.Read); err != nil {
		return err
	}
	good := counts.Read - counts.Rejected
	if least := r.pipeline.Expect.MinRows; least != nil && good < *least {
		return fmt.Errorf("the input brings %s, but expect.min_rows is %d", status.Plural(good, "row"), *least)
	}
	for i, t := range r.targets {
		if t.Effect == connector.Replaces && counts.Sinks[i].Written == 0 && !r.pipeline.Expect.AllowsEmpty() {
			return t.explain(errors.New("no rows came, and replacing would empty it; if that is meant, add `expect: {min_rows: 0}`"))
		}
	}
	return nil
}
