package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/state"
)

func (r *run) readLog(ctx context.Context, config connector.LogConfig) error {
	log, err := config.OpenLog(ctx, r.Env)
	if err != nil {
		return r.explainSource(err)
	}
	defer log.Close()
	if err := r.openStream(ctx); err != nil {
		return err
	}
	if err := r.checkShare(log.Identity()); err != nil {
		return err
	}
	for {
		if err := r.follow(ctx, log); !errors.Is(err, connector.ErrMoved) {
			return err
		}
	}
}

// follow reads the log from the checkpoints, until its end or until the position is moved.
func (r *run) follow(ctx context.Context, log connector.Log) error {
	points := r.loadCheckpoints(log.Identity())
	if err := r.applySeek(ctx, log, points); err != nil {
		return err
	}
	behind, stopWatching := watchBacklog(ctx, log, r.Progress.Meter)
	defer stopWatching()
	reader, err := log.Follow(ctx, connector.StreamOptions{Drain: r.Drain, Share: r.share()}, behind.noting(points.resume))
	if err != nil {
		return r.explainSource(err)
	}
	err = r.stream(ctx, &logTap{LogReader: reader, run: r, log: log, points: points, behind: behind})
	if (err == nil || errors.Is(err, connector.ErrMoved)) && points.changed() {
		// With the last mirror saved, any other cursor is known for a seek.
		err = cmp.Or(r.saveCheckpoints(ctx, points), err)
	}
	return errors.Join(err, reader.Close())
}

// applySeek carries out what `kakehi seek` asked for. The cursors go first: until the save, the seek is still waiting.
func (r *run) applySeek(ctx context.Context, log connector.Log, points *checkpoints) error {
	seek, err := r.state.WaitingSeek(ctx, points.log)
	if err != nil || seek == nil {
		return err
	}
	if err := log.SetCursors(ctx, points.move(seek.Move)); errors.Is(err, connector.ErrBusy) {
		return retry.Again(fmt.Errorf("a seek in %s must wait until its other readers stop: %w", points.log.Name, err))
	} else if err != nil {
		return err
	}
	r.Env.Log.Info("moved as `kakehi seek` asked", "log", points.log.Name)
	r.state.Seek = seek.ID
	return r.saveCheckpoints(ctx, points)
}

func (r *run) saveCheckpoints(ctx context.Context, points *checkpoints) error {
	for i, coverage := range points.coverage() {
		t := r.targets[i]
		r.state.Enter(&state.Output{Destination: t.Key, Incarnation: t.Incarnation, Coverage: coverage})
	}
	r.Again = false
	return r.state.Save(ctx)
}

// logTap keeps the position in the state, and mirrors it to the service.
type logTap struct {
	connector.LogReader
	run    *run
	log    connector.Log
	points *checkpoints
	behind *backlog
	// read is how far the latest trigger came, and moved says that this is further than the one before.
	read  connector.Offsets
	moved bool
	// lookedAt is when a seek was last looked for.
	lookedAt time.Time
}

const (
	// idleLook is how often an idle log is asked for its cursors, which counts against a quota.
	idleLook = 2 * time.Second
	// mirrorPatience is how long a run that is stopping waits for the service. The checkpoint is safe without it.
	mirrorPatience = 5 * time.Second
)

// Read saves where the log was begun before it passes a row on, or a first trigger that failed would skip its rows.
func (l *logTap) Read(window context.Context, emit func(*record.Batch) error) error {
	return l.LogReader.Read(window, func(batch *record.Batch) error {
		if l.points.unsavedStart.Swap(false) {
			if err := l.run.saveCheckpoints(context.WithoutCancel(window), l.points); err != nil {
				return outputError{err}
			}
		}
		return emit(batch)
	})
}

func (l *logTap) wants(target int, origin *record.Origin) bool {
	return origin.Message.Offset >= l.points.at(target, origin.Message.Partition)
}

func (l *logTap) share(target int, batch *record.Batch) *record.Batch {
	if !l.points.uneven.Load() {
		return batch
	}
	return batch.Pick(func(row int) bool { return l.wants(target, &batch.Origins[row]) })
}

func (l *logTap) coverage() []state.Coverage {
	read := maps.Clone(l.Offsets())
	l.read, l.moved = read, !maps.Equal(read, l.read)
	if l.points.advance(l.read); !l.points.changed() {
		return make([]state.Coverage, len(l.run.targets))
	}
	return l.points.coverage()
}

func (l *logTap) acknowledge(ctx context.Context) error {
	if l.behind.commit(l.read); len(l.read) > 0 {
		l.run.Again = false
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer context.AfterFunc(l.run.Stop, func() { time.AfterFunc(mirrorPatience, giveUp) })()
	if err := l.mirror(ctx); err == nil || ctx.Err() == nil {
		return err
	}
	l.run.Env.Log.Warn("the service does not answer, so its cursor may be behind the checkpoint until the next run", "log", l.points.log.Name)
	return nil
}

// mirror looks for a seek first, so as not to write over it.
func (l *logTap) mirror(ctx context.Context) error {
	var offsets connector.Offsets
	if l.moved || time.Since(l.lookedAt) >= idleLook {
		if err := l.lookForSeek(ctx); err != nil {
			return err
		}
		// A run that was stalled would turn its successor's cursors back, which would pass for a seek.
		if err := l.run.state.CheckHeld(ctx); err != nil {
			return err
		}
		offsets = l.read
	}
	mirrored, err := l.Mirror(ctx, offsets)
	l.points.confirm(mirrored)
	return err
}

func (l *logTap) lookForSeek(ctx context.Context) error {
	l.lookedAt = time.Now()
	seek, err := l.run.state.WaitingSeek(ctx, l.points.log)
	if err != nil {
		return err
	}
	cursors, err := l.log.Cursors(ctx)
	if err == nil && (seek != nil || l.points.movedAway(l.read, cursors)) {
		return connector.ErrMoved
	}
	return err
}
