package logs

import (
	"context"
	"errors"
	"io"
	"maps"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

var errEnough = errors.New("the limit is reached")

// Show does the work of [connector.Kind]'s Show: it passes on the messages from each cursor, or from the
// oldest where there is none. The log must have no format, and following it must disturb no other reader.
func Show(ctx context.Context, env *connector.Env, log connector.Log, cursors connector.Offsets, limit int, emit func(*record.Batch) error) error {
	reader, err := log.Follow(ctx, connector.StreamOptions{Drain: true}, func(p connector.Partition) (int64, error) {
		return min(max(cursors[p.ID], p.First), p.End), nil
	})
	if err != nil {
		return err
	}
	shown := 0
	for err == nil {
		err = reader.Read(ctx, func(batch *record.Batch) error {
			for _, bad := range batch.Bad {
				env.Log.Warn("a message is left out", "at", bad.Message.Identity(), "reason", bad.Describe())
			}
			if limit > 0 {
				batch.Truncate(min(batch.Len(), limit-shown))
			}
			shown += batch.Len()
			if err := emit(batch); err != nil || limit == 0 || shown < limit {
				return err
			}
			return errEnough
		})
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			_, err = reader.Mirror(ctx, nil)
		}
	}
	if err == io.EOF || errors.Is(err, errEnough) { //nolint:errorlint // a wrapped EOF is a lost connection
		if err = nil; shown == 0 {
			err = emit(record.NewBatch(record.MessageSchema))
		}
	}
	return errors.Join(err, reader.Close())
}

// Peek is [Show] for a source, which begins at its start where there is no cursor.
func Peek(ctx context.Context, env *connector.Env, log connector.Log, cursors connector.Offsets, start connector.Start,
	limit int, emit func(*record.Batch) error,
) error {
	starts, err := Starts(ctx, log, start, connector.Share{})
	if err != nil {
		return err
	}
	from := connector.Offsets{}
	maps.Copy(from, starts)
	maps.Copy(from, cursors)
	return Show(ctx, env, log, from, limit, emit)
}
