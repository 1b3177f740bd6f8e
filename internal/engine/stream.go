package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/crash"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/state"
)

// tap is an open stream, with its own way of keeping the position.
type tap interface {
	connector.Reader
	intake
	// coverage returns for each target what it will have once the rows read so far are committed.
	coverage() []state.Coverage
	// acknowledge tells the source that they are.
	acknowledge(ctx context.Context) error
}

// openStream readies the sinks of a stream.
func (r *run) openStream(ctx context.Context) error {
	if err := r.open(ctx, r.pipeline.Source.Config.Columns()); err != nil {
		return err
	}
	for _, t := range r.targets {
		if err := r.claim(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// stream commits what the tap gives, a trigger at a time, until it ends or the run is stopped.
func (r *run) stream(ctx context.Context, source tap) error {
	r.begin()
	s := &streamer{run: r, source: source, runners: r.flow.newRunners()}
	period := cmp.Or(r.pipeline.Trigger, defaultTrigger)
	for deadline := time.Now(); r.Stop.Err() == nil; {
		// A slow commit must not leave the next trigger too short to take what has piled up.
		for time.Until(deadline) < period/10 {
			deadline = deadline.Add(period)
		}
		if ended, err := s.trigger(ctx, deadline); ended || err != nil {
			return err
		}
	}
	return nil
}

type streamer struct {
	run     *run
	source  tap
	runners *runners
	recent  recentRows
}

// firstWait is how long after the run's first row its trigger ends at the latest, so that output, or a fault, shows at once.
const firstWait = 100 * time.Millisecond

// trigger reads until the deadline, commits, and acknowledges last.
func (s *streamer) trigger(ctx context.Context, deadline time.Time) (ended bool, err error) {
	d := s.run.newDelivery()
	defer d.abort(ctx)
	if ended, err = s.read(ctx, d, deadline); err == nil {
		known := d.counts.Bad()
		err = d.commit(ctx, s.source.coverage(), func() error {
			s.recent.add(0, d.counts.Bad()-known)
			return s.run.rejects.check(s.recent.bad, s.recent.among(ended))
		})
	}
	if !errors.Is(err, connector.ErrMoved) && !retry.Transient(err) { // else this run reads the rows again
		d.report()
	} else {
		s.run.Progress.Meter.Settle(&s.run.summary.Counts)
	}
	if err != nil {
		return false, err
	}
	if d.counts.Read > 0 {
		crash.Point("committed")
		defer crash.Point("acknowledged")
	}
	return ended, s.source.acknowledge(ctx)
}

func (s *streamer) read(ctx context.Context, d *delivery, deadline time.Time) (ended bool, err error) {
	window, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(s.run.Stop, cancel)()

	var l *lane
	var origin *record.Source
	err = s.source.Read(window, func(batch *record.Batch) error {
		if l == nil {
			if err := d.begin(ctx, func(int) bool { return true }); err != nil {
				return outputError{err}
			}
			if l = d.newLane(s.runners); s.run.summary.Read == 0 && !s.run.Drain {
				time.AfterFunc(firstWait, cancel)
			}
		}
		if origin == nil || origin.Layout != batch.Layout {
			origin = &record.Source{Layout: batch.Layout}
		}
		batch.Source = origin
		if err := s.write(l, batch); err != nil {
			return outputError{err}
		}
		return nil
	})
	if output, ok := errors.AsType[outputError](err); ok {
		return false, output.error
	}
	if ended = err == io.EOF; err != nil && !ended { //nolint:errorlint // a wrapped EOF is a lost connection
		return false, s.run.explainSource(err)
	}
	if l == nil {
		return ended, ctx.Err()
	}
	crash.Point("flushing")
	err = l.flush(0)
	crash.Point("committing")
	return ended, err
}

func (s *streamer) write(l *lane, batch *record.Batch) error {
	read, bad := l.counts.Read, l.counts.Bad()
	if err := l.write(batch, s.source); err != nil {
		return err
	}
	l.measureMessages(batch)
	s.recent.add(l.counts.Read-read, l.counts.Bad()-bad)
	// A long trigger is judged as it goes, or a run of bad rows could pass out of sight before its end.
	tooMany := s.recent.bad > 0 && s.run.rejects.max.Exceeded(s.recent.bad, recentSpan)
	if !tooMany && !l.full() {
		return nil
	}
	if err := l.flush(0); err != nil || !tooMany {
		return err
	}
	return s.run.rejects.check(s.recent.bad, s.recent.among(false))
}

// recentSpan is how many rows a stream's rejects.max looks back over.
const recentSpan = 10_000

// recentRows counts the bad rows among the latest, to the nearest batch.
type recentRows struct {
	read, bad int64
	// batches has those with bad rows that are still in the span, oldest first.
	batches []struct{ end, bad int64 }
}

// among returns how many rows the bad ones are a share of. A few among the first rows say little about
// those to come, and would stop the stream at each restart, so they are set against a whole span.
func (w *recentRows) among(ended bool) int64 {
	const few = 10
	if w.bad < few && !ended {
		return recentSpan
	}
	return min(w.read, recentSpan)
}

func (w *recentRows) add(read, bad int64) {
	w.read += read
	if bad > 0 {
		w.bad += bad
		w.batches = append(w.batches, struct{ end, bad int64 }{w.read, bad})
	}
	for len(w.batches) > 0 && w.batches[0].end <= w.read-recentSpan {
		w.bad -= w.batches[0].bad
		w.batches = w.batches[1:]
	}
}
