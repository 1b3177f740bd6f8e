package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// loadPlan says what a job's load reads, for whom, and in which shares.
type loadPlan struct {
	// Inputs has every listed file, and Files those that some target takes.
	Inputs []connector.Input
	Files  []plannedFile
	// Shares is empty if the last step reads the files by itself.
	Shares []share
	// Incarnations has those of the targets that the files were chosen for.
	Incarnations []string
	Staging      staging
}

type plannedFile struct {
	// Rank is the file's place in the inputs.
	Rank   int64
	Takers []bool
}

// share is one range of a large file, or some whole files. It names them by their places in the plan.
type share struct {
	First, Count int
	Span         format.Range
}

func (j *Job) listInputs(ctx context.Context) ([]connector.Input, error) {
	r := j.newRun(ctx, role{})
	source, err := r.openFiles(ctx)
	if err != nil {
		return nil, err
	}
	inputs, err := r.list(ctx, source)
	if len(inputs) > 0 && inputs[0].Size < 0 {
		return nil, fault.Usage(fmt.Errorf("%s is a pipe, which workers cannot read; name a file, or leave out --runner", inputs[0].Name))
	}
	return inputs, err
}

// openInputs returns the source, and the schema of the inputs: nil if there are none to tell it.
func (r *run) openInputs(ctx context.Context, inputs []connector.Input) (connector.Source, record.Schema, error) {
	source, err := r.openFiles(ctx)
	if err != nil {
		return nil, nil, err
	}
	schema, err := r.learnSchema(ctx, source, inputs)
	return source, schema, err
}

func (j *Job) beginLoad(ctx context.Context, r *run, whole *jobPlan) error {
	load := &loadPlan{}
	whole.Load, whole.Splits = load, 1
	if err := j.files().load(ctx, inputsFile, &load.Inputs); err != nil {
		return err
	}
	source, schema, err := r.openInputs(ctx, load.Inputs)
	if err != nil || schema == nil {
		return err
	}
	if err := r.open(ctx, schema); err != nil {
		return err
	}
	p, err := r.plan(ctx, source, load.Inputs)
	if err != nil {
		return err
	}
	if err := r.expectFiles(ctx, p); err != nil {
		return err
	}
	for _, f := range p.files {
		load.Files = append(load.Files, plannedFile{Rank: f.rank, Takers: f.takers})
	}
	for _, t := range r.targets {
		load.Incarnations = append(load.Incarnations, t.Incarnation)
	}
	if load.Staging = r.staging; r.joins() {
		load.Shares = cutShares(p.files, j.SplitSize, r.flow.readsLine())
		whole.Splits = max(len(load.Shares), 1)
	}
	return r.handOver(ctx, 0)
}

// joins reports whether every target can take rows from many workers.
func (r *run) joins() bool {
	return !slices.ContainsFunc(r.targets, func(t *target) bool {
		_, can := t.sink.(connector.Joiner)
		return !can
	})
}

// cutShares cuts the files into shares of about size bytes, or for 0 of a size that suits them.
// With keepWhole it cuts no file: a step reads a row's line, which only the file's start can tell.
func cutShares(files []*file, size int64, keepWhole bool) []share {
	const (
		wanted, least, most = 32, 16 << 20, 512 << 20
		// limit is by size and by count each, which keeps the staged files within the 10,000 of one BigQuery job.
		limit = 1000
	)
	var total, largest int64
	for _, f := range files {
		total, largest = total+f.Size, max(largest, f.Size)
	}
	size = max(cmp.Or(size, min(max(total/wanted, least), most)), total/limit)
	if keepWhole {
		size = max(size, largest)
	}
	var shares []share
	next := 0
	for t := range tasks(files, size, max(remoteTaskFiles, len(files)/limit)) {
		if t.span.Start == 0 {
			next += len(t.files)
		}
		shares = append(shares, share{First: next - len(t.files), Count: len(t.files), Span: t.span})
	}
	return shares
}

func (l *loadPlan) plan() *plan {
	p := &plan{}
	for _, f := range l.Files {
		p.files = append(p.files, &file{Input: l.Inputs[f.Rank], rank: f.Rank, takers: f.Takers})
	}
	return p
}

// finishLoad is a load's last step. It holds the state, so of two at once only one decides.
func (j *Job) finishLoad(ctx context.Context, r *run, load *loadPlan) error {
	opening, opened, release := whileOpening(ctx, r.Options)
	defer release()
	source, schema, err := r.openInputs(opening, load.Inputs)
	if err == nil && schema != nil {
		err = r.open(opening, schema)
	}
	if opened(); err != nil && opening.Err() != nil {
		err = stoppedError(opening)
	}
	if r.state == nil {
		return err
	}
	job := r.state.Job
	switch err = cmp.Or(err, r.discountUnpublished()); {
	case err != nil:
	case job.Error != "":
		err = errors.New(job.Error)
	case job.Commit != "":
		r.summary.Files = len(load.Files)
	case len(load.Files) > 0 || len(load.Inputs) == 0:
		if err = j.deliverShares(r.Stop, r, source, load); err != nil && r.Stop.Err() != nil {
			err = stoppedError(r.Stop)
		}
	}
	if ctx.Err() != nil || j.yields() {
		return err
	}
	// Once this is saved, no other try can want the shares' files.
	if err != nil {
		job.Error, job.Counts = err.Error(), r.summary.Clone()
		if r.state.Save(ctx) != nil {
			return err
		}
	}
	if err := r.clearUnrecorded(ctx); err != nil {
		r.Env.Log.Warn("staged files are left for the next run to remove", "error", err)
	}
	return err
}

// discountUnpublished takes out of the summary the rows that an earlier try recorded and this one could not publish.
// If opening did not fail at that, their destination is gone.
func (r *run) discountUnpublished() (err error) {
	for i, t := range r.targets {
		if slices.Contains(r.role.unpublished, t.Key) && t.recovered == nil {
			r.summary.Sinks[i].Written, err = 0, t.explain(errDeleted)
		}
	}
	return err
}

func (j *Job) deliverShares(ctx context.Context, r *run, source connector.Source, load *loadPlan) error {
	for i, t := range r.targets {
		if was := load.Incarnations[i]; was != "" && was != t.Incarnation {
			return t.explain(errDeleted)
		}
	}
	p := load.plan()
	if len(load.Shares) == 0 {
		return r.deliverFiles(ctx, source, p, r.readAll)
	}
	results, err := loadResults[shareResult](ctx, j.files(), len(load.Shares))
	if err != nil {
		return err
	}
	return r.deliverFiles(ctx, source, p, func(ctx context.Context, source connector.Source, p *plan, d *delivery) error {
		return d.adoptAll(ctx, source, p, load.Shares, results)
	})
}
