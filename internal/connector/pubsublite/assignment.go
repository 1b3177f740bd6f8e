package pubsublite

import (
	"context"
	"maps"
	"slices"
	"time"

	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"
	"github.com/google/uuid"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
)

// assignee runs a feed for each partition that the service assigns to a reader, and tells the reader by events.
type assignee struct {
	reader *reader
	resume func(connector.Partition) (int64, error)
	share  connector.Share
	starts connector.Offsets
	// stops ends each partition's feed, and waits for it.
	stops map[int64]func()
}

func (a *assignee) run(ctx context.Context) error {
	l, id := a.reader.log, uuid.New()
	if l.peeking {
		return a.take(ctx, slices.Collect(maps.Keys(a.reader.waiting)))
	}
	if a.share.Partial() {
		return a.takeShare(ctx)
	}
	initial := &pb.PartitionAssignmentRequest{Request: &pb.PartitionAssignmentRequest_Initial{
		Initial: &pb.InitialPartitionAssignmentRequest{Subscription: l.subscription.String(), ClientId: id[:]},
	}}
	return l.persist(ctx, "joining the readers of "+l.subscription.String(), func() (progressed bool, err error) {
		var assignment pb.PartitionAssignment
		s, err := openStream(ctx, l.subscription, l.assigner.AssignPartitions, initial, &assignment)
		if err != nil {
			return false, err
		}
		defer s.close()
		// What the first assignment of a stream lacks may have another reader already. Later ones wait for our word.
		for first := true; ; first = false {
			err := a.release(ctx, assignment.Partitions, first)
			if err == nil {
				err = s.send(&pb.PartitionAssignmentRequest{Request: &pb.PartitionAssignmentRequest_Ack{Ack: &pb.PartitionAssignmentAck{}}})
			}
			if err == nil {
				err = a.take(ctx, assignment.Partitions)
			}
			if err != nil {
				return false, err
			}
			// Assignments are rare: like Google's client, wait ten minutes for one.
			if err := s.receive(&assignment, 20*patience); err != nil {
				return true, err
			}
		}
	})
}

// takeShare reads fixed partitions without asking the service for any, and looks for new ones as often as Google's publisher does.
func (a *assignee) takeShare(ctx context.Context) error {
	for l := a.reader.log; ; {
		kept, err := l.allKept(ctx, l.topic)
		if err == nil {
			err = a.take(ctx, slices.Collect(maps.Keys(logs.Within(a.share, kept))))
		}
		if err != nil {
			return err
		}
		if retry.Sleep(ctx, 10*time.Minute) != nil {
			return nil //nolint:nilerr // the end of the context is no failure
		}
	}
}

// release gives up the partitions that are no longer assigned, and returns once the reader is done with them.
func (a *assignee) release(ctx context.Context, assigned []int64, late bool) error {
	released := &release{late: late, done: make(chan struct{})}
	maps.DeleteFunc(a.stops, func(partition int64, stop func()) bool {
		if slices.Contains(assigned, partition) {
			return false
		}
		stop()
		released.partitions = append(released.partitions, partition)
		return true
	})
	if released.partitions == nil {
		return nil
	}
	if err := a.reader.tell(ctx, event{released: released}); err != nil {
		return err
	}
	select {
	case <-released.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take starts a feed for each assigned partition that has none.
func (a *assignee) take(ctx context.Context, assigned []int64) error {
	added := slices.DeleteFunc(slices.Sorted(slices.Values(assigned)), func(partition int64) bool { return a.stops[partition] != nil })
	described, err := a.describe(ctx, added)
	if err != nil {
		return err
	}
	taken, starts := map[int64]*position{}, connector.Offsets{}
	for _, partition := range added {
		if starts[partition], err = a.resume(described[partition]); err != nil {
			return err
		}
		taken[partition] = &position{next: starts[partition], mirrored: described[partition].Cursor}
	}
	if err := a.reader.tell(ctx, event{taken: taken}); err != nil {
		return err
	}
	for partition, start := range starts {
		a.stops[partition] = a.startFeed(ctx, partition, start)
	}
	return nil
}

func (a *assignee) describe(ctx context.Context, partitions []int64) (map[int64]connector.Partition, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	l := a.reader.log
	if err := l.applySeek(ctx, partitions); err != nil {
		return nil, err
	}
	cursors, err := l.listCursors(ctx, l.subscription)
	if err != nil {
		return nil, err
	}
	return eachPartition(ctx, partitions, func(ctx context.Context, partition int64) (connector.Partition, error) {
		kept, err := l.kept(ctx, l.topic, partition)
		return logs.NewPartition(partition, kept.first, kept.end, cursors, a.starts), err
	})
}

func (a *assignee) startFeed(ctx context.Context, partition, start int64) (stop func()) {
	r, end := a.reader, int64(endless)
	if r.waiting != nil {
		end = r.waiting[partition].end
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	r.work.Go(func() {
		defer close(done)
		err := r.log.feed(ctx, partition, start, end, func(messages []record.Message, next int64) error {
			return r.tell(ctx, event{partition: partition, messages: messages, next: next})
		})
		if err != nil && ctx.Err() == nil {
			r.fail(err)
		}
	})
	return func() {
		cancel()
		<-done
	}
}
