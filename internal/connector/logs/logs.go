// Package logs holds what the services with partitions and offsets do alike.
package logs

import (
	"context"
	"maps"
	"slices"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

// NewPartition describes a partition for resume. Starts is what [Starts] returned.
func NewPartition(id, first, end int64, cursors, starts connector.Offsets) connector.Partition {
	partition := connector.Partition{ID: id, First: first, End: end, Cursor: record.None, Start: max(starts[id], first)}
	if cursor, set := cursors[id]; set {
		partition.Cursor = cursor
	}
	return partition
}

// Starts returns what a config's start means in each partition, for a reader that begins now.
// A partition that it leaves out starts at its oldest message.
//
// It leaves out partitions that were added since the log was last read, as their first messages are new too.
func Starts(ctx context.Context, log connector.Log, start connector.Start, share connector.Share) (connector.Offsets, error) {
	if !start.End && start.Time.IsZero() {
		return nil, nil
	}
	starts, err := log.Locate(ctx, start)
	if err != nil || !start.End {
		return starts, err
	}
	cursors, err := log.Cursors(ctx)
	if cursors = Within(share, cursors); len(cursors) > 0 { // another share's may be ahead only by having started sooner
		last := slices.Max(slices.Collect(maps.Keys(cursors)))
		maps.DeleteFunc(starts, func(partition, _ int64) bool { return partition > last })
	}
	return starts, err
}

// Within returns the entries of a share's own partitions. It returns nil for nil.
func Within[V any](share connector.Share, byPartition map[int64]V) map[int64]V {
	own := maps.Clone(byPartition)
	maps.DeleteFunc(own, func(partition int64, _ V) bool { return !share.Has(partition) })
	return own
}
