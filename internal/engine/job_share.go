package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/crash"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/status"
)

// shareResult is a share of a load, staged.
type shareResult struct {
	// Start is where the share took its first row to be, and End and Lines are as in a [format.Extent].
	Start, End, Lines int64
	Summary           *status.Summary
	// HasRows has an entry for each file, and Staged for each target.
	HasRows []bool
	Staged  []connector.Staged
	// Rejects has no path if there are none. Their lines count from the share's start, and FirstReason is the first one's.
	Rejects     connector.StagedFile
	FirstReason string
}

// workOnLoad stages a share. If it cannot, it leaves no result, and the last step reads the share again
// from its true start: only there is an error known to be real, to be the first, and on which line.
func (j *Job) workOnLoad(ctx context.Context, load *loadPlan, split int) error {
	if len(load.Shares) == 0 {
		return nil
	}
	files, doomed := j.files(), split
	done, err := files.has(ctx, resultFile(split))
	if err == nil {
		err = files.load(ctx, doomedFile, &doomed)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		if err = nil; !done && split <= doomed {
			err = j.stageShare(ctx, load, split)
		}
	}
	switch {
	case errors.Is(context.Cause(ctx), errStopped):
		return nil
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

func (j *Job) stageShare(ctx context.Context, load *loadPlan, split int) error {
	r, s := j.newRun(ctx, role{}), load.Shares[split]
	defer r.close()
	r.staging = load.Staging
	source, schema, err := r.openInputs(ctx, load.Inputs)
	if err == nil {
		err = r.openOutputs(ctx, schema)
	}
	var result *shareResult
	if err == nil {
		p, from := load.plan(), position{}
		if s.Span.Start > 0 {
			from.offset, _ = guessStart(ctx, source, p.files[s.First], s.Span.Start) // the reading meets the same error
		}
		result, err = r.stageShare(ctx, source, p, s, from)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		crash.Point("shared")
		return j.files().store(ctx, resultFile(split), result)
	case s.Span.Start == 0 && !retry.Transient(err): // it made no guess, so the shares after it are wasted work
		return j.files().store(ctx, doomedFile, split)
	case retry.Transient(err):
		return err
	}
	return nil
}

// stageShare reads a share from a position, into output of its own.
func (r *run) stageShare(ctx context.Context, source connector.Source, p *plan, s share, from position) (*shareResult, error) {
	own := *r
	own.summary = newSummary(r.pipeline)
	files := p.files[s.First : s.First+s.Count]
	work := r.tasksOf(files)
	if s.Span != format.Whole {
		work = ranges(files, s.Span, r.RangeSize)
	}
	d := own.newDelivery()
	defer d.abort(ctx)
	if err := d.begin(ctx, p.fed(r)); err != nil {
		return nil, err
	}
	end, err := own.read(ctx, source, work, from, d)
	if err != nil {
		return nil, err
	}
	result := &shareResult{Start: from.offset, End: end.offset, Lines: end.lines - from.lines, Summary: own.summary}
	if result.Staged, err = d.closeStages(); err != nil {
		return nil, err
	}
	if d.counts.Bad() > 0 {
		rejects, err := d.rejects.close()
		if err != nil {
			return nil, err
		}
		result.Rejects, result.FirstReason = rejects.Staged.Files[0], d.rejects.firstReason
	}
	for _, f := range files {
		result.HasRows = append(result.HasRows, f.hasRows.Load())
	}
	own.summary.Counts, d.staged = d.counts, nil
	return result, nil
}

// adoptAll makes the shares' output the delivery's. It stages anew each share that has none, or that guessed its start wrongly.
func (d *delivery) adoptAll(ctx context.Context, source connector.Source, p *plan, shares []share, results []*shareResult) (err error) {
	r := d.run
	joints := make([]joint, len(r.targets))
	for i, t := range r.targets {
		if joints[i].sink = t.sink.(connector.Joiner); p.fed(r)(i) {
			d.stages[i] = &joints[i]
		}
	}
	d.beginRejects(ctx)
	var at position
	for i, s := range shares {
		if s.Span.Start == 0 {
			at = position{}
		}
		result, linesBefore := results[i], at.lines
		if result == nil || result.Start != at.offset {
			if result, err = r.stageShare(ctx, source, p, s, at); err != nil {
				return err
			}
			linesBefore = 0 // it has counted them
		}
		at = position{offset: result.End, lines: at.lines + result.Lines}
		for target, staged := range result.Staged {
			joints[target].parts = append(joints[target].parts, staged)
		}
		for n, has := range result.HasRows {
			p.files[s.First+n].hasRows.CompareAndSwap(false, has)
		}
		d.counts.Take(&result.Summary.Counts)
		r.summary.Add(result.Summary)
		if result.Rejects.Path == "" {
			continue
		}
		if err := d.rejects.adopt(result.Rejects.Path, linesBefore, result.FirstReason); err != nil {
			return fmt.Errorf("rejects: %w", err)
		}
		if err := d.checkCount(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// joint is a stage whose parts were staged elsewhere. It takes no rows of its own.
type joint struct {
	connector.Stage
	sink  connector.Joiner
	parts []connector.Staged
}

func (j *joint) Close() (connector.Staged, error) {
	parts := slices.DeleteFunc(slices.Clone(j.parts), func(part connector.Staged) bool { return part.Rows == 0 })
	if len(parts) == 0 {
		parts = j.parts[:1]
	}
	return j.sink.Join(parts)
}

func (*joint) Abort() {}

// adopt copies in the rejects that a share staged, now that their lines and their commit are known.
func (f *rejectsFile) adopt(path string, linesBefore int64, firstReason string) error {
	file, err := f.folder.run.Env.Blobs.OpenWhole(f.ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var stored storedReject
		if err := decoder.Decode(&stored); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		stored.Commit, stored.Meta.Line = f.commit, stored.Meta.Line+linesBefore
		if f.rows == 0 {
			f.folder.example = fmt.Sprintf("%s:%d: %s", stored.Meta.File, stored.Meta.Line, firstReason)
		}
		if err := f.add(&stored); err != nil {
			return err
		}
	}
}
