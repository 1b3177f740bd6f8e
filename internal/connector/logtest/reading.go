package logtest

import (
	"errors"
	"maps"
	"time"

	"go.uber.org/goleak"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

var errPlanted = errors.New("planted")

// filled returns a log of one partition, with messages numbered from 0.
func (w *world) filled(count int) connector.Log {
	w.Helper()
	w.createTopic(1)
	w.publish(w.numbered(0, 1, 0, count)...)
	return w.open(connector.Start{})
}

func (r *reading) failsWith(emit func(*record.Batch) error, want error) {
	r.Helper()
	if err := r.run(emit, never); !errors.Is(err, want) {
		r.Fatalf("reading ended with %v, want %v", err, want)
	}
	r.close()
}

func testResume(w *world) {
	log := w.filled(10)
	r := w.follow(log, true, from(5)).finish()
	verify.Equal(w, r.data(0), "5 6 7 8 9", "from 5")
	verify.Equal(w, r.partitions()[0], connector.Partition{End: 10, Cursor: record.None}, "the partition")

	// What resume says goes before the cursor, either way.
	verify.Equal(w, w.follow(log, true, from(8)).finish().data(0), "8 9", "from 8, behind the cursor")
	verify.NoError(w, log.SetCursors(w.ctx, connector.Offsets{0: 2}))
	verify.Equal(w, w.follow(log, true, from(9)).finish().data(0), "9", "from 9, ahead of the cursor")
	verify.Equal(w, w.follow(log, true, from(10)).finish().data(0), "", "from the end")
}

func testResumeError(w *world) {
	r := w.follow(w.filled(1), false, func(connector.Partition) (int64, error) { return 0, errPlanted })
	r.failsWith(r.keep, errPlanted)
	verify.Equal(w, len(r.messages), 0, "messages")
}

func testEmitError(w *world) {
	log := w.filled(3)
	w.follow(log, false, fromCursor).failsWith(func(*record.Batch) error { return errPlanted }, errPlanted)
	verify.Equal(w, w.follow(log, true, fromCursor).finish().data(0), "0 1 2", "the next reader's")
}

func testDrain(w *world) {
	w.createTopic(2)
	log := w.open(connector.Start{})
	verify.Equal(w, len(w.follow(log, true, fromCursor).finish().messages), 0, "an empty log's")

	w.publish(w.numbered(1, 2, 0, 3)...)
	r := w.follow(log, true, fromCursor)
	w.publish(w.numbered(1, 2, 3, 2)...)
	verify.Equal(w, r.finish().data(1), "0 1 2", "what was waiting")
	verify.Equal(w, w.follow(log, true, fromCursor).finish().data(1), "3 4", "what came later")
}

func testShares(w *world) {
	w.createTopic(3)
	for partition := range 3 {
		w.publish(w.numbered(partition, 3, 10*partition, partition+1)...)
	}
	log := w.open(connector.Start{})
	follow := func(index int, drain bool) *reading {
		return w.followWith(log, connector.StreamOptions{Drain: drain, Share: connector.Share{Index: index, Of: 2}}, fromCursor)
	}
	odd := follow(1, false)
	odd.until(2)
	even := follow(0, true).finish()
	verify.Equal(w, []string{even.data(0), even.data(1), even.data(2)}, []string{"0", "", "20 21 22"}, "the even share's")
	verify.Equal(w, []string{odd.data(0), odd.data(1), odd.data(2)}, []string{"", "10 11", ""}, "the odd share's")
	cursors, err := log.Cursors(w.ctx)
	verify.NoError(w, err)
	verify.Equal(w, cursors, connector.Offsets{0: 1, 1: 2, 2: 3}, "cursors")
}

func testFollow(w *world) {
	w.createTopic(2)
	r := w.follow(w.open(connector.Start{}), false, fromCursor)
	r.hold(2)
	verify.Equal(w, r.reader.Offsets(), connector.Offsets{0: 0, 1: 0}, "offsets before any message")
	for n := range 3 {
		w.publish(w.numbered(n%2, 2, n, 1)...)
		r.until(n + 1)
	}
	verify.Equal(w, []string{r.data(0), r.data(1)}, []string{"0 2", "1"}, "messages")
	verify.Equal(w, r.reader.Offsets(), connector.Offsets{0: 2, 1: 1}, "offsets")
}

// divided fills two partitions, and returns a time that has 3 and 1 of their messages before it, and 2 and 0 after.
func (w *world) divided() time.Time {
	w.Helper()
	w.createTopic(2)
	w.publish(append(w.numbered(0, 2, 0, 3), w.numbered(1, 2, 0, 1)...)...)
	// Some services keep whole milliseconds.
	between := time.Now().Truncate(time.Millisecond).Add(2 * time.Millisecond)
	verify.Eventually(w, "the clock pass a millisecond", func() bool { return time.Now().After(between) })
	w.publish(w.numbered(0, 2, 3, 2)...)
	return between
}

func testLocate(w *world) {
	between := w.divided()
	log := w.open(connector.Start{})
	verify.Equal(w, w.locate(log, connector.Start{}), connector.Offsets{0: 0, 1: 0}, "the beginning")
	verify.Equal(w, w.locate(log, connector.Start{End: true}), connector.Offsets{0: 5, 1: 1}, "the end")
	verify.Equal(w, w.locate(log, connector.Start{Time: between}), connector.Offsets{0: 3, 1: 1}, "a time between")
	verify.Equal(w, w.locate(log, connector.Start{Time: time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC)}), connector.Offsets{0: 0, 1: 0}, "long ago")
	verify.Equal(w, w.locate(log, connector.Start{Time: time.Date(2500, 1, 1, 0, 0, 0, 0, time.UTC)}), connector.Offsets{0: 5, 1: 1}, "far ahead")

	// A message's own time leads to it, or to an earlier one of the same time.
	for _, m := range w.follow(log, true, fromCursor).finish().messages {
		if m.Partition == 0 && m.Offset == 3 {
			verify.Equal(w, w.locate(log, connector.Start{Time: m.PublishTime})[0], m.Offset, "a message's time")
		}
	}
}

func testStart(w *world) {
	between := w.divided()
	drain := func(start connector.Start) []string {
		r := w.follow(w.open(start), true, fromCursor).finish()
		return []string{r.data(0), r.data(1)}
	}
	verify.Equal(w, drain(connector.Start{Time: between}), []string{"3 4", ""}, "from a time")
	w.subscription += "-late"
	verify.Equal(w, drain(connector.Start{End: true}), []string{"", ""}, "from the end")
	w.publish(w.numbered(1, 2, 1, 1)...)
	verify.Equal(w, drain(connector.Start{End: true}), []string{"", "1"}, "from the end, once there are cursors")
}

func testMirror(w *world) {
	log := w.filled(4)
	r := w.follow(log, false, from(1))
	for verify.NoError(w, r.read(r.keep)); len(r.messages) == 0; verify.NoError(w, r.read(r.keep)) {
		_, err := r.reader.Mirror(w.ctx, maps.Clone(r.reader.Offsets()))
		verify.NoError(w, err)
	}
	r.close()
	if cursor := w.cursors(log)[0]; cursor > 1 {
		w.Fatalf("the cursor went to %d, past messages that were read and not mirrored", cursor)
	}

	r = w.follow(log, false, from(1))
	r.until(3)
	stored, err := r.reader.Mirror(w.ctx, connector.Offsets{0: 4, 7: 1})
	verify.NoError(w, err)
	verify.Equal(w, stored, connector.Offsets{0: 4}, "what the mirror stored")
	verify.Equal(w, w.cursors(log), connector.Offsets{0: 4}, "the cursors")
	r.close()
	verify.Equal(w, w.follow(log, true, fromCursor).finish().partitions()[0].Cursor, int64(4), "the next reader's cursor")
}

func testSetCursors(w *world) {
	log, outside := w.filled(6), w.open(connector.Start{})
	verify.Equal(w, outside.Identity(), log.Identity(), "the identity of a log opened twice")
	verify.NoError(w, outside.SetCursors(w.ctx, connector.Offsets{0: 4}))
	r := w.follow(log, false, fromCursor)
	r.until(2)
	verify.Equal(w, r.data(0), "4 5", "from the cursor")

	err := outside.SetCursors(w.ctx, connector.Offsets{0: 1})
	if w.BusyWhileRead {
		verify.Equal(w, errors.Is(err, connector.ErrBusy), true, "busy while it is read")
		verify.Equal(w, w.cursors(log), connector.Offsets{0: 6}, "the cursors")
		r.close()
		err = outside.SetCursors(w.ctx, connector.Offsets{0: 1})
	}
	verify.NoError(w, err)
	r.close()
	verify.Equal(w, w.cursors(log), connector.Offsets{0: 1}, "the cursors")
	verify.Equal(w, w.follow(log, true, fromCursor).finish().data(0), "1 2 3 4 5", "from the moved cursor")
}

func testRewind(w *world) {
	if w.Rewind == nil {
		w.Skip("the service tells no reader of a seek")
	}
	log := w.filled(3)
	r := w.follow(log, false, fromCursor)
	r.until(3)
	verify.NoError(w, w.Rewind(w.topic, w.subscription))
	r.failsWith(r.keep, connector.ErrMoved)
	verify.Equal(w, r.data(0), "0 1 2", "before the move was reported")
	verify.Equal(w, w.follow(log, true, fromCursor).finish().data(0), "0 1 2", "after it")
}

// A new partition is read from its beginning even under `start: end`, or its first messages would be lost.
func testAddedPartitions(w *world) {
	if w.AddPartitions == nil {
		w.Skip("a topic cannot grow")
	}
	w.createTopic(1)
	log := w.open(connector.Start{End: true})
	add := func(total int) {
		verify.NoError(w, w.AddPartitions(w.topic, total))
		verify.Eventually(w, "the new partition", func() bool { return len(w.locate(log, connector.Start{})) == total })
		w.publish(w.numbered(total-1, total, 0, 2)...)
	}
	r := w.follow(log, false, fromCursor)
	r.hold(1)
	add(2)
	r.until(2)
	verify.Equal(w, r.data(1), "0 1", "one added while running")
	r.close()
	add(3)
	verify.Equal(w, w.follow(log, true, fromCursor).finish().data(2), "0 1", "one added while stopped")
}

func testRetention(w *world) {
	if w.Trim == nil {
		w.Skip("a topic cannot be trimmed at will")
	}
	log := w.filled(4)
	w.publish(w.numbered(0, 1, 4, 2)...)
	// Trimming from inside resume leaves the reader no time to fetch ahead.
	r := w.follow(log, false, func(connector.Partition) (int64, error) { return 1, w.Trim(w.topic, 0, 4) })
	r.failsWith(r.keep, connector.ErrMoved)
	verify.Equal(w, r.data(0), "", "messages past the gap")

	verify.Equal(w, w.locate(log, connector.Start{}), connector.Offsets{0: 4}, "the beginning")
	r = w.follow(log, true, func(p connector.Partition) (int64, error) { return p.First, nil }).finish()
	verify.Equal(w, r.data(0), "4 5", "what is kept")
	verify.Equal(w, r.partitions()[0].Start, int64(4), "the start")
}

func testLeaks(w *world) {
	w.createTopic(2)
	use := func() {
		w.publish(w.numbered(0, 2, 0, 3)...)
		log, err := w.Source(w.topic, w.subscription, connector.Start{}).OpenLog(w.ctx, w.Env)
		verify.NoError(w, err)
		r := w.follow(log, false, fromCursor)
		r.until(3)
		r.close()
		verify.NoError(w, log.Close())
		w.show(0)
		w.list(w.Kind.Subscriptions, w.subscription)
	}
	use() // what a test server or a library starts once is no leak
	before := goleak.IgnoreCurrent()
	use()
	// A server in this process may take its time over a client that has gone.
	for err := goleak.Find(before); err != nil; err = goleak.Find(before) {
		if w.ctx.Err() != nil {
			w.Fatal(err)
		}
	}
}
