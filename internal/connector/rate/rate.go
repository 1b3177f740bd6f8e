// Package rate is a source of numbered rows at a steady pace, like Spark's.
package rate

import (
	"context"
	"errors"
	"io"
	"math"
	"sort"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
)

// Kind registers the rate source.
var Kind = connector.Kind{Name: "rate", Source: func() connector.SourceConfig { return &Config{RowsPerSecond: 1} }}

// Config is the rate source's part of the pipeline file.
type Config struct {
	RowsPerSecond float64 `json:"rows_per_second" doc:"The pace; 0 for as fast as the sinks allow."`
	Rows          *int64  `json:"rows" doc:"End once there have been this many rows, over all runs."`
}

// Validate checks the numbers.
func (c *Config) Validate() error {
	switch {
	case !(c.RowsPerSecond >= 0) || math.IsInf(c.RowsPerSecond, 0):
		return fault.Keyf("rows_per_second", "rows_per_second is not a pace; give a positive number, or 0 for no pacing")
	case c.Rows != nil && *c.Rows < 0:
		return fault.Keyf("rows", "rows is negative; give 0 or more")
	}
	return nil
}

var schema = record.Schema{
	{Name: "timestamp", Type: record.Timestamp, Mode: record.Required},
	{Name: "value", Type: record.Int64, Mode: record.Required},
}

// Columns implements [connector.SourceConfig].
func (*Config) Columns() record.Schema { return schema }

// Ends implements [connector.Finite].
func (c *Config) Ends() bool { return c.Rows != nil }

// OpenLog implements [connector.LogConfig].
func (c *Config) OpenLog(context.Context, *connector.Env) (connector.Log, error) { return log{c}, nil }

// log has one partition, whose offsets are the values, and no cursor.
type log struct{ config *Config }

func (log) Identity() connector.LogIdentity { return connector.LogIdentity{Name: "rate", Key: "rate"} }

func (log) Locate(_ context.Context, place connector.Start) (connector.Offsets, error) {
	if place != (connector.Start{}) {
		return nil, fault.Usage(errors.New("rate can only be moved to its beginning"))
	}
	return connector.Offsets{0: 0}, nil
}

func (log) Cursors(context.Context) (connector.Offsets, error) { return connector.Offsets{}, nil }

func (log) SetCursors(context.Context, connector.Offsets) error { return nil }

func (log) Close() error { return nil }

func (l log) Follow(_ context.Context, options connector.StreamOptions, resume func(connector.Partition) (int64, error)) (connector.LogReader, error) {
	first, err := resume(connector.Partition{End: math.MaxInt64, Cursor: record.None})
	if err != nil {
		return nil, err
	}
	r := &reader{pace: l.config.RowsPerSecond, first: first, next: first, end: math.MaxInt64, batch: record.NewBatch(schema)}
	r.batch.Layout = &record.Layout{Format: "json"}
	for i := range r.origins {
		r.origins[i].Message = &r.messages[i]
	}
	if l.config.Rows != nil {
		r.end = *l.config.Rows
	} else if options.Drain {
		r.end = first // nothing is ever waiting
	}
	return r, nil
}

const (
	batchRows = 2048
	// leastWait keeps a fast pace from waking for every row.
	leastWait = 5 * time.Millisecond
)

type reader struct {
	pace float64
	// first is due at start.
	first, next, end int64
	start            time.Time
	batch            *record.Batch
	// The batch's rows lie in these.
	times, values [batchRows]int64
	origins       [batchRows]record.Origin
	messages      [batchRows]record.Message
}

func (r *reader) Read(window context.Context, emit func(*record.Batch) error) error {
	if r.start.IsZero() {
		r.start = time.Now()
	}
	for r.next < r.end {
		if window.Err() != nil {
			return nil //nolint:nilerr // the end of the window is no error
		}
		if r.fill(time.Now()); r.batch.Len() > 0 {
			if err := emit(r.batch); err != nil {
				return err
			}
		}
		if r.batch.Len() < batchRows && r.next < r.end {
			_ = retry.Sleep(window, max(leastWait, time.Until(r.due(r.next))))
		}
	}
	return io.EOF
}

func (r *reader) due(value int64) time.Time {
	return r.start.Add(time.Duration(min(float64(value-r.first)/r.pace*float64(time.Second), 1<<62)))
}

// fill puts the rows that are due in the batch.
func (r *reader) fill(now time.Time) {
	count := int(min(batchRows, r.end-r.next))
	if r.pace > 0 {
		count = sort.Search(count, func(i int) bool { return r.due(r.next + int64(i)).After(now) })
	}
	times, values, origins, micros := r.times[:count], r.values[:count], r.origins[:count], now.UnixMicro()
	for i := range count {
		value := r.next + int64(i)
		if r.pace > 0 {
			micros = r.due(value).UnixMicro()
		}
		times[i], values[i], origins[i].Offset, r.messages[i].Offset = micros, value, value, value
	}
	r.batch.Columns[0].Ints, r.batch.Columns[1].Ints, r.batch.Origins = times, values, origins
	r.next += int64(count)
}

func (r *reader) Offsets() connector.Offsets { return connector.Offsets{0: r.next} }

func (*reader) Mirror(context.Context, connector.Offsets) (connector.Offsets, error) { return nil, nil }

func (*reader) Close() error { return nil }
