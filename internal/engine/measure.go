package engine

import (
	"strconv"
	"time"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/status"
)

// measureMessages tells the meter of a batch that the lane has taken from a stream.
func (l *lane) measureMessages(batch *record.Batch) {
	meter := l.delivery.run.Progress.Meter
	if meter == nil {
		return
	}
	var bytes int64
	var oldest time.Time
	add := func(m *record.Message) {
		if bytes += int64(len(m.Data)); !m.PublishTime.IsZero() && (oldest.IsZero() || m.PublishTime.Before(oldest)) {
			oldest = m.PublishTime
		}
	}
	for i := range batch.Origins {
		m := batch.Origins[i].Message
		if m.Subscription == "" { // made-up rows have neither size nor age
			break
		}
		add(m)
	}
	for i := range batch.Bad {
		add(batch.Bad[i].Message)
	}
	meter.Received(bytes, oldest)
	meter.Hold(&l.delivery.counts, &l.counts)
}

// announce adds files to those that progress is shown through.
func (r *run) announce(files []*file) {
	var size int64
	for _, f := range files {
		size += max(f.Size, 0)
	}
	r.Progress.Total.Add(size)
	r.Progress.Meter.ExpectFiles(len(files), size)
}

// measureTask tells the meter of a task that is flushed.
func measureTask(meter *status.Meter, t *task) {
	for _, f := range t.files {
		size := max(f.Size, 0)
		meter.ReadFile(f.Name, size, min(size, t.bytes), t.span.End >= size)
	}
}

// measureRejects shows the meter the last of some bad rows.
func measureRejects(meter *status.Meter, bad []reject) {
	if meter == nil {
		return
	}
	for _, r := range bad[max(len(bad)-status.RecentBadRows, 0):] {
		meter.Reject(status.BadRow{
			Time: time.Now(), Where: r.where(), Sink: r.sinkKind(), Column: r.Column, Reason: r.Reason, Row: readable(r.Raw, r.source.Layout.Encoding),
		})
	}
}

// readable returns a row as text, or quoted with escapes if it is not in its encoding.
func readable(row []byte, encodingName string) string {
	if encoding, err := charset.Lookup(encodingName); err == nil {
		if text, err := encoding.NewDecoder().Append(nil, row); err == nil {
			return string(text)
		}
	}
	return strconv.Quote(string(row))
}
