package engine

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/status"
)

// backlog measures how far a log's end lies beyond what is committed. A nil one does nothing.
type backlog struct {
	mu sync.Mutex
	// committed has the partitions that this process reads, and begun those that it was given since the last commit.
	committed, begun connector.Offsets
}

// watchBacklog keeps the meter told until stop is called. It asks the service nothing if there is no meter.
func watchBacklog(ctx context.Context, log connector.Log, meter *status.Meter) (_ *backlog, stop func()) {
	if meter == nil {
		return nil, func() {}
	}
	b := &backlog{committed: connector.Offsets{}, begun: connector.Offsets{}}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		defer meter.SetBacklog(nil)
		for period := time.Second; ; {
			if retry.Sleep(ctx, period) != nil {
				return
			}
			// While the service does not answer, the latest figure says nothing.
			stale := time.AfterFunc(5*time.Second, func() { meter.SetBacklog(nil) })
			ends, err := log.Locate(ctx, connector.Start{End: true})
			if stale.Stop(); fault.IsUsage(err) { // it has no end
				return
			}
			if err != nil {
				meter.SetBacklog(nil)
				period = slowestLook
				continue
			}
			meter.SetBacklog(b.behind(ends))
			// Asking may take a call for each partition, which counts against a quota.
			period = min(idleLook+time.Duration(len(ends))*time.Second/4, slowestLook)
		}
	})
	return b, func() {
		cancel()
		running.Wait()
	}
}

const slowestLook = 30 * time.Second

// behind returns nil until some partition is held.
func (b *backlog) behind(ends connector.Offsets) *int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.committed) == 0 {
		return nil
	}
	var messages int64
	for partition, at := range b.committed {
		messages += max(ends[partition]-at, 0)
	}
	return &messages
}

// noting returns a resume that also notes where each partition is begun.
func (b *backlog) noting(resume func(connector.Partition) (int64, error)) func(connector.Partition) (int64, error) {
	return func(p connector.Partition) (int64, error) {
		at, err := resume(p)
		if b != nil && err == nil {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.committed[p.ID], b.begun[p.ID] = at, at
		}
		return at, err
	}
}

// commit notes how far the partitions that are still held are committed.
func (b *backlog) commit(offsets connector.Offsets) {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.committed, b.begun = b.begun, connector.Offsets{}
		maps.Copy(b.committed, offsets)
	}
}
