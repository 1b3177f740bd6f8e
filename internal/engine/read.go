package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// task is what a worker reads between two flushes: one range of a large file, or some whole files.
type task struct {
	files []*file
	span  format.Range
	bytes int64
	// turn yields where the task before ended, once its rows are flushed. next is the turn of the task after.
	turn <-chan position
	next chan<- position
}

// position is a place in a file: an offset, and the lines before it.
type position struct{ offset, lines int64 }

// The most files in a task. Small remote ones are best fetched side by side, and others gathered into large parts.
const (
	remoteTaskFiles = 64
	localTaskFiles  = 1024
)

// tasksOf cuts files into the tasks of this run's workers.
func (r *run) tasksOf(files []*file) iter.Seq[task] {
	if len(files) > 0 && r.Env.Blobs.Remote(files[0].Name) {
		return tasks(files, r.RangeSize, remoteTaskFiles)
	}
	return tasks(files, r.RangeSize, localTaskFiles)
}

// ranges cuts a span of one file into tasks of size bytes.
func ranges(file []*file, span format.Range, size int64) iter.Seq[task] {
	return func(yield func(task) bool) {
		for start := span.Start; start < span.End; start += size {
			end := min(start+size, span.End)
			if !yield(task{files: file, span: format.Range{Start: start, End: end, Exact: start == 0}, bytes: end - start}) {
				return
			}
		}
	}
}

// tasks cuts the files into tasks of about size bytes.
func tasks(files []*file, size int64, mostFiles int) iter.Seq[task] {
	return func(yield func(task) bool) {
		for len(files) > 0 {
			if f := files[0]; f.Seekable && f.Size > size {
				for t := range ranges(files[:1], format.Range{End: f.Size}, size) {
					if !yield(t) {
						return
					}
				}
				files = files[1:]
				continue
			}
			n, bytes := 1, files[0].Size
			for ; n < min(len(files), mostFiles) && bytes+files[n].Size <= size; n++ {
				bytes += files[n].Size
			}
			if !yield(task{files: files[:n], span: format.Whole, bytes: max(bytes, 0)}) {
				return
			}
			files = files[n:]
		}
	}
}

// read passes every row of the tasks to the delivery, and returns where the last one ended. The first
// truly starts at from. Tasks are read side by side, and flushed in order.
func (r *run) read(ctx context.Context, source connector.Source, work iter.Seq[task], from position, d *delivery) (position, error) {
	commitCtx := ctx
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan task)
	ordered := slices.ContainsFunc(r.targets, func(t *target) bool { return t.Ordered })
	serve := func() error {
		var w *worker
		for t := range queue {
			if w == nil {
				w = &worker{commitCtx: commitCtx, source: source, lane: d.newLane(r.flow.newRunners()), ordered: ordered, needsLine: r.flow.readsLine()}
			}
			if err := w.do(ctx, t); err != nil {
				return err
			}
			r.Progress.Bytes.Add(t.bytes)
		}
		return nil
	}
	turn := make(chan position, 1)
	turn <- from
	group.Go(func() error {
		defer close(queue)
		workers := 0
		for t := range work {
			if workers < r.workersFor(t.files[0]) {
				workers++
				group.Go(serve)
			}
			next := make(chan position, 1)
			t.turn, t.next, turn = turn, next, next
			select {
			case queue <- t:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return position{}, err
	}
	return <-turn, nil
}

// workersFor gives each core a worker, and adds one to keep them busy if another may be waiting for the network.
func (r *run) workersFor(input *file) int {
	workers, remote := runtime.GOMAXPROCS(0), r.Env.Blobs.Remote
	if remote(input.Name) || slices.ContainsFunc(r.targets, func(t *target) bool { return t.StagePrefix == "" || remote(t.StagePrefix) }) {
		workers++
	}
	return cmp.Or(r.Workers, workers)
}

// worker reads tasks into its lane.
type worker struct {
	// commitCtx outlasts the reading.
	commitCtx context.Context
	source    connector.Source
	lane      *lane
	ordered   bool
	// needsLine says that a step reads a row's line, which is known only once the ranges before are read.
	needsLine bool

	task task
	// start is where the task truly starts. It is nil until the task's turn has come.
	start *position
}

var errWrongGuess = errors.New("the range did not start where it was guessed to")

// do reads a task, confirms its guess, and flushes it. Even an error waits for the task's turn:
// only then is it known to be real, to be the first, and on which line.
func (w *worker) do(ctx context.Context, t task) error {
	w.task, w.start = t, nil
	meter := w.lane.delivery.run.Progress.Meter
	if f := t.files[0]; t.span == format.Whole {
		meter.ReadFile(f.Name, max(f.Size, 0), 0, false)
	}
	if w.needsLine && !t.span.Exact {
		if err := w.awaitTurn(ctx); err != nil {
			return err
		}
		w.trustStart()
	}
	f, extent, err := w.readFiles(ctx)
	if err := w.awaitTurn(ctx); err != nil {
		return err
	}
	if errors.Is(err, errWrongGuess) || !w.task.span.Exact && extent.Start != w.start.offset {
		w.lane.drop()
		w.trustStart()
		f, extent, err = w.readFiles(ctx)
	}
	if bad, ok := errors.AsType[*badRowError](err); ok {
		bad.source.LinesBefore = w.start.lines
		return bad
	}
	if err != nil {
		return placeError(f.Name, w.start.lines, err)
	}
	if err := w.lane.flush(w.start.lines); err != nil {
		return err
	}
	measureTask(meter, &t)
	t.next <- position{offset: extent.End, lines: w.start.lines + extent.Lines}
	return nil
}

// trustStart makes the task start where the one before it ended.
func (w *worker) trustStart() { w.task.span.Start, w.task.span.Exact = w.start.offset, true }

// readFiles returns the last file that it came to, and that file's extent.
func (w *worker) readFiles(ctx context.Context) (f *file, extent format.Extent, err error) {
	for _, f = range w.task.files {
		var source *record.Source
		extent, err = w.source.Read(ctx, connector.Split{Input: f.Input, Range: w.task.span}, func(batch *record.Batch) error {
			if source == nil || source.Layout != batch.Layout {
				source = f.source(batch.Layout, source)
				if w.start != nil {
					source.LinesBefore = w.start.lines
				}
				// Rows in a later range show that the file can be entered anywhere. Those with bytes have byte offsets.
				if w.task.span.Start > 0 && batch.Len() > 0 && batch.Origins[0].Raw != nil {
					source.Reread = w.rereader(f.Input)
				}
			}
			if batch.Source = source; batch.Len()+len(batch.Bad) > 0 {
				f.hasRows.Store(true)
			}
			if err := w.lane.write(batch, f); err != nil || !w.lane.full() {
				return cmp.Or(err, ctx.Err())
			}
			return w.flushEarly(ctx, f)
		})
		if err != nil {
			break
		}
	}
	return f, extent, err
}

// rereader returns a [record.Source.Reread].
func (w *worker) rereader(input connector.Input) func(offset int64) ([]byte, error) {
	return func(offset int64) (raw []byte, err error) {
		row := connector.Split{Input: input, Range: format.Range{Start: offset, End: offset + 1, Exact: true}}
		_, err = w.source.Read(w.commitCtx, row, func(batch *record.Batch) error {
			if batch.Len() > 0 {
				raw = slices.Clone(batch.Origins[0].Raw)
			}
			return nil
		})
		return raw, err
	}
}

func (w *worker) awaitTurn(ctx context.Context) error {
	if w.start != nil {
		return nil
	}
	select {
	case start := <-w.task.turn:
		if w.task.span.Start == 0 {
			start = position{} // that was in another file
		}
		w.start = &start
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// flushEarly empties the lane in the middle of a task.
func (w *worker) flushEarly(ctx context.Context, f *file) error {
	if w.task.span.Start == 0 && !w.ordered {
		return w.lane.flush(0)
	}
	confirmed := w.start != nil || w.task.span.Exact
	if err := w.awaitTurn(ctx); err != nil {
		return err
	}
	if !confirmed {
		if guess, err := guessStart(ctx, w.source, f, w.task.span.Start); err != nil || guess != w.start.offset {
			return errWrongGuess
		}
	}
	return w.lane.flush(w.start.lines)
}

// guessStart returns where a range from offset takes its first row to be. A reading tells that only
// when it ends, but a range of one byte makes the same guess.
func guessStart(ctx context.Context, source connector.Source, f *file, offset int64) (int64, error) {
	probe := connector.Split{Input: f.Input, Range: format.Range{Start: offset, End: offset + 1}}
	extent, err := source.Read(ctx, probe, func(*record.Batch) error { return nil })
	return extent.Start, err
}

// placeError puts the file, and the member and line if they are known, before an error from reading.
func placeError(name string, linesBefore int64, err error) error {
	if output, ok := errors.AsType[outputError](err); ok {
		return output.error
	}
	if member, ok := errors.AsType[*connector.MemberError](err); ok {
		name, err = place(name, member.Member), member.Err
	}
	if line, ok := errors.AsType[*format.LineError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, linesBefore+line.Line, line.Err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// place names a file, or a member of an archive.
func place(name, member string) string {
	if member == "" {
		return name
	}
	return name + "/" + member
}
