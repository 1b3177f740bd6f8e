package connector

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each calls do for the items, as many at once as suits small requests to a bucket, until one fails.
func Each[T any](ctx context.Context, items []T, do func(ctx context.Context, index int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}
