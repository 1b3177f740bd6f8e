package engine

import (
	"context"
	"errors"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/state"
)

func (r *run) readQueue(ctx context.Context, config connector.QueueConfig) error {
	if err := r.openStream(ctx); err != nil {
		return err
	}
	queue, err := config.OpenQueue(ctx, r.Env, connector.StreamOptions{Drain: r.Drain})
	if err != nil {
		return r.explainSource(err)
	}
	err = r.stream(ctx, &queueTap{Queue: queue, targets: len(r.targets)})
	return errors.Join(err, queue.Close())
}

// queueTap leaves the position to the service, so every target wants every row.
type queueTap struct {
	connector.Queue
	targets int
}

func (*queueTap) share(_ int, batch *record.Batch) *record.Batch { return batch }

func (*queueTap) wants(int, *record.Origin) bool { return true }

func (q *queueTap) coverage() []state.Coverage { return make([]state.Coverage, q.targets) }

func (q *queueTap) acknowledge(ctx context.Context) error { return q.Ack(ctx) }
