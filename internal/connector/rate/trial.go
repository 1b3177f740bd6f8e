package rate

import (
	"context"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

// Peek implements [connector.Peeker]. The rows start at 0, and bear the times at which they would be due.
func (c *Config) Peek(_ context.Context, _ *connector.Env, limit int, emit func(*record.Batch) error) error {
	r := &reader{pace: c.RowsPerSecond, end: int64(limit), start: time.Now(), batch: record.NewBatch(schema)}
	r.batch.Layout = &record.Layout{Format: "json"}
	if c.Rows != nil {
		r.end = min(r.end, *c.Rows)
	}
	for r.next < r.end {
		now := time.Now()
		if r.pace > 0 {
			now = r.due(r.end)
		}
		r.fill(now)
		if err := emit(r.batch); err != nil {
			return err
		}
	}
	return nil
}
