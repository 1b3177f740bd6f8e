package locallog

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
)

const (
	// pollPeriod is how often a waiting reader looks for messages.
	pollPeriod = 25 * time.Millisecond
	// fetchBytes is about how much of a partition is read before the next has its turn.
	fetchBytes = 64 << 10
)

type reader struct {
	log *log
	// ctx outlasts each window, so that the end of one interrupts no query.
	ctx     context.Context
	decoder *message.Decoder
	resume  func(connector.Partition) (int64, error)
	// lock is nil without a subscription.
	lock    *flock.Flock
	standby bool

	share connector.Share
	// begun says that the offsets are set, which waits for the lock.
	begun  bool
	starts connector.Offsets
	// ends is nil unless the reader drains.
	ends    connector.Offsets
	offsets connector.Offsets
	// turn is the partition to look at first.
	turn int64
}

func (l *log) Follow(ctx context.Context, options connector.StreamOptions, resume func(connector.Partition) (int64, error)) (connector.LogReader, error) {
	r := &reader{log: l, ctx: ctx, resume: resume, share: options.Share, offsets: connector.Offsets{}}
	var err error
	if r.decoder, err = l.source.Decoding.NewDecoder(); err != nil {
		return nil, err
	}
	if r.starts, err = logs.Starts(ctx, l, l.source.Start, r.share); err != nil {
		return nil, err
	}
	if options.Drain {
		if r.ends, err = l.Locate(ctx, connector.Start{End: true}); err != nil {
			return nil, err
		}
	}
	if l.source.Subscription != "" {
		if r.lock, err = l.service.readerLock(l.env, l.source.Subscription, l.topic.Name); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *reader) Read(window context.Context, emit func(*record.Batch) error) error {
	for {
		messages, err := r.fetch()
		if err != nil {
			return err
		}
		if len(messages) > 0 {
			if err := r.decoder.Decode(messages, emit); err != nil {
				return err
			}
			last := &messages[len(messages)-1]
			r.offsets[last.Partition] = last.Offset + 1
			if window.Err() == nil {
				continue
			}
		}
		if retry.Sleep(window, pollPeriod) != nil {
			return nil //nolint:nilerr // the end of the context is no failure
		}
	}
}

// fetch returns the next messages of one partition, none if there are none yet, or io.EOF at the end of a drain.
func (r *reader) fetch() (messages []record.Message, err error) {
	if r.lock != nil {
		if held, err := r.tryLock(); err != nil {
			return nil, err
		} else if !held {
			return nil, r.standBy()
		}
	}
	if !r.begun {
		if err := r.begin(); err != nil {
			return nil, err
		}
	}
	err = r.log.view(r.ctx, func(t tx) error {
		topic, err := r.log.current(t)
		for i := 0; err == nil && i < topic.Partitions && len(messages) == 0; i++ {
			if r.share.Has(r.turn) {
				messages, err = r.fetchPartition(t, r.turn)
			}
			r.turn = (r.turn + 1) % int64(topic.Partitions)
		}
		return err
	})
	if err == nil && len(messages) == 0 && r.ends != nil {
		return nil, io.EOF
	}
	return messages, err
}

// tryLock lets the shares of one job read side by side, and shuts out any other reader.
func (r *reader) tryLock() (bool, error) {
	if r.share.Partial() {
		return r.lock.TryRLock()
	}
	return r.lock.TryLock()
}

// standBy lets a drain end once the active reader has taken what was waiting.
func (r *reader) standBy() error {
	if !r.standby {
		r.standby = true
		r.log.env.Log.Info("another reader is active, so this one waits its turn", r.log.service.Noun, r.log.source.Subscription)
	}
	if r.ends == nil {
		return nil
	}
	cursors, err := r.log.Cursors(r.ctx)
	if err != nil {
		return err
	}
	for partition, end := range r.ends {
		if cursors[partition] < end {
			return nil
		}
	}
	return io.EOF
}

// begin finds where to read each partition from. The ends come last, so that no cursor is past one.
func (r *reader) begin() error {
	first, firstErr := r.log.Locate(r.ctx, connector.Start{})
	cursors, cursorsErr := r.log.Cursors(r.ctx)
	end, endErr := r.log.Locate(r.ctx, connector.Start{End: true})
	if err := cmp.Or(firstErr, cursorsErr, endErr); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(logs.Within(r.share, first))) {
		offset, err := r.resume(logs.NewPartition(id, first[id], end[id], cursors, r.starts))
		if err != nil {
			return err
		}
		r.offsets[id] = offset
	}
	r.begun = true
	return nil
}

func (r *reader) fetchPartition(t tx, partition int64) ([]record.Message, error) {
	log, from := r.log.topic.log(partition), r.offsets[partition]
	extent, err := t.LogExtent(log)
	if r.ends != nil {
		extent.End = r.ends[partition]
	}
	switch {
	case err != nil || from >= extent.End:
		return nil, err
	case from < extent.First:
		return nil, connector.ErrMoved
	}
	messages, err := t.ReadLog(log, from, fetchBytes)
	messages = messages[:min(int64(len(messages)), extent.End-from)]
	for i := range messages {
		messages[i].Subscription, messages[i].Partition = r.log.label, partition
	}
	return messages, err
}

func (r *reader) Offsets() connector.Offsets { return maps.Clone(r.offsets) }

func (r *reader) Mirror(ctx context.Context, offsets connector.Offsets) (connector.Offsets, error) {
	if r.lock == nil {
		return nil, nil
	}
	cursors, err := r.log.Cursors(ctx)
	if err != nil {
		return nil, err
	}
	held, changed := connector.Offsets{}, false
	for partition, offset := range offsets {
		if _, ours := r.offsets[partition]; ours {
			cursor, set := cursors[partition]
			held[partition], changed = offset, changed || !set || cursor != offset
		}
	}
	if changed {
		if err := r.log.storeCursors(ctx, held); err != nil {
			return nil, err
		}
	}
	return held, nil
}

func (r *reader) Close() error {
	if r.lock == nil {
		return nil
	}
	return r.lock.Unlock()
}
