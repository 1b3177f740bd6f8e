package logtest

import (
	"errors"
	"maps"
	"time"

	"go.uber.org/goleak"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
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
	w.equal("from 5", r.data(0), "5 6 7 8 9")
	w.equal("the partition", r.partitions()[0], connector.Partition{End: 10, Cursor: record.None})

	// What resume says goes before the cursor, either way.
	w.equal("from 8, behind the cursor", w.follow(log, true, from(8)).finish().data(0), "8 9")
	w.must(log.SetCursors(w.ctx, connector.Offsets{0: 2}))
	w.equal("from 9, ahead of the cursor", w.follow(log, true, from(9)).finish().data(0), "9")
	w.equal("from the end", w.follow(log, true, from(10)).finish().data(0), "")
}

func testResumeError(w *world) {
	r := w.follow(w.filled(1), false, func(connector.Partition) (int64, error) { return 0, errPlanted })
	r.failsWith(r.keep, errPlanted)
	w.equal("messages", len(r.messages), 0)
}

func testEmitError(w *world) {
	log := w.filled(3)
	w.follow(log, false, fromCursor).failsWith(func(*record.Batch) error { return errPlanted }, errPlanted)
	w.equal("the next reader's", w.follow(log, true, fromCursor).finish().data(0), "0 1 2")
}

func testDrain(w *world) {
	w.createTopic(2)
	log := w.open(connector.Start{})
	w.equal("an empty log's", len(w.follow(log, true, fromCursor).finish().messages), 0)

	w.publish(w.numbered(1, 2, 0, 3)...)
	r := w.follow(log, true, fromCursor)
	w.publish(w.numbered(1, 2, 3, 2)...)
	w.equal("what was waiting", r.finish().data(1), "0 1 2")
	w.equal("what came later", w.follow(log, true, fromCursor).finish().data(1), "3 4")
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
	w.equal("the even share's", []string{even.data(0), even.data(1), even.data(2)}, []string{"0", "", "20 21 22"})
	w.equal("the odd share's", []string{odd.data(0), odd.data(1), odd.data(2)}, []string{"", "10 11", ""})
	cursors, err := log.Cursors(w.ctx)
	w.must(err)
	w.equal("cursors", cursors, connector.Offsets{0: 1, 1: 2, 2: 3})
}

func testFollow(w *world) {
	w.createTopic(2)
	r := w.follow(w.open(connector.Start{}), false, fromCursor)
	r.hold(2)
	w.equal("offsets before any message", r.reader.Offsets(), connector.Offsets{0: 0, 1: 0})
	for n := range 3 {
		w.publish(w.numbered(n%2, 2, n, 1)...)
		r.until(n + 1)
	}
	w.equal("messages", []string{r.data(0), r.data(1)}, []string{"0 2", "1"})
	w.equal("offsets", r.reader.Offsets(), connector.Offsets{0: 2, 1: 1})
}

// divided fills two partitions, and returns a time that has 3 and 1 of their messages before it, and 2 and 0 after.
func (w *world) divided() time.Time {
	w.Helper()
	w.createTopic(2)
	w.publish(append(w.numbered(0, 2, 0, 3), w.numbered(1, 2, 0, 1)...)...)
	// Some services keep whole milliseconds.
	between := time.Now().Truncate(time.Millisecond).Add(2 * time.Millisecond)
	w.eventually("the clock pass a millisecond", func() bool { return time.Now().After(between) })
	w.publish(w.numbered(0, 2, 3, 2)...)
	return between
}

func testLocate(w *world) {
	between := w.divided()
	log := w.open(connector.Start{})
	w.equal("the beginning", w.locate(log, connector.Start{}), connector.Offsets{0: 0, 1: 0})
	w.equal("the end", w.locate(log, connector.Start{End: true}), connector.Offsets{0: 5, 1: 1})
	w.equal("a time between", w.locate(log, connector.Start{Time: between}), connector.Offsets{0: 3, 1: 1})
	w.equal("long ago", w.locate(log, connector.Start{Time: time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC)}), connector.Offsets{0: 0, 1: 0})
	w.equal("far ahead", w.locate(log, connector.Start{Time: time.Date(2500, 1, 1, 0, 0, 0, 0, time.UTC)}), connector.Offsets{0: 5, 1: 1})

	// A message's own time leads to it, or to an earlier one of the same time.
	for _, m := range w.follow(log, true, fromCursor).finish().messages {
		if m.Partition == 0 && m.Offset == 3 {
			w.equal("a message's time", w.locate(log, connector.Start{Time: m.PublishTime})[0], m.Offset)
		}
	}
}

func testStart(w *world) {
	between := w.divided()
	drain := func(start connector.Start) []string {
		r := w.follow(w.open(start), true, fromCursor).finish()
		return []string{r.data(0), r.data(1)}
	}
	w.equal("from a time", drain(connector.Start{Time: between}), []string{"3 4", ""})
	w.subscription += "-late"
	w.equal("from the end", drain(connector.Start{End: true}), []string{"", ""})
	w.publish(w.numbered(1, 2, 1, 1)...)
	w.equal("from the end, once there are cursors", drain(connector.Start{End: true}), []string{"", "1"})
}

func testMirror(w *world) {
	log := w.filled(4)
	r := w.follow(log, false, from(1))
	for w.must(r.read(r.keep)); len(r.messages) == 0; w.must(r.read(r.keep)) {
		_, err := r.reader.Mirror(w.ctx, maps.Clone(r.reader.Offsets()))
		w.must(err)
	}
	r.close()
	if cursor := w.cursors(log)[0]; cursor > 1 {
		w.Fatalf("the cursor went to %d, past messages that were read and not mirrored", cursor)
	}

	r = w.follow(log, false, from(1))
	r.until(3)
	stored, err := r.reader.Mirror(w.ctx, connector.Offsets{0: 4, 7: 1})
	w.must(err)
	w.equal("what the mirror stored", stored, connector.Offsets{0: 4})
	w.equal("the cursors", w.cursors(log), connector.Offsets{0: 4})
	r.close()
	w.equal("the next reader's cursor", w.follow(log, true, fromCursor).finish().partitions()[0].Cursor, int64(4))
}

func testSetCursors(w *world) {
	log, outside := w.filled(6), w.open(connector.Start{})
	w.equal("the identity of a log opened twice", outside.Identity(), log.Identity())
	w.must(outside.SetCursors(w.ctx, connector.Offsets{0: 4}))
	r := w.follow(log, false, fromCursor)
	r.until(2)
	w.equal("from the cursor", r.data(0), "4 5")

	err := outside.SetCursors(w.ctx, connector.Offsets{0: 1})
	if w.BusyWhileRead {
		w.equal("busy while it is read", errors.Is(err, connector.ErrBusy), true)
		w.equal("the cursors", w.cursors(log), connector.Offsets{0: 6})
		r.close()
		err = outside.SetCursors(w.ctx, connector.Offsets{0: 1})
	}
	w.must(err)
	r.close()
	w.equal("the cursors", w.cursors(log), connector.Offsets{0: 1})
	w.equal("from the moved cursor", w.follow(log, true, fromCursor).finish().data(0), "1 2 3 4 5")
}

func testRewind(w *world) {
	if w.Rewind == nil {
		w.Skip("the service tells no reader of a seek")
	}
	log := w.filled(3)
	r := w.follow(log, false, fromCursor)
	r.until(3)
	w.must(w.Rewind(w.topic, w.subscription))
	r.failsWith(r.keep, connector.ErrMoved)
	w.equal("before the move was reported", r.data(0), "0 1 2")
	w.equal("after it", w.follow(log, true, fromCursor).finish().data(0), "0 1 2")
}

// A new partition is read from its beginning even under `start: end`, or its first messages would be lost.
func testAddedPartitions(w *world) {
	if w.AddPartitions == nil {
		w.Skip("a topic cannot grow")
	}
	w.createTopic(1)
	log := w.open(connector.Start{End: true})
	add := func(total int) {
		w.must(w.AddPartitions(w.topic, total))
		w.eventually("the new partition", func() bool { return len(w.locate(log, connector.Start{})) == total })
		w.publish(w.numbered(total-1, total, 0, 2)...)
	}
	r := w.follow(log, false, fromCursor)
	r.hold(1)
	add(2)
	r.until(2)
	w.equal("one added while running", r.data(1), "0 1")
	r.close()
	add(3)
	w.equal("one added while stopped", w.follow(log, true, fromCursor).finish().data(2), "0 1")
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
	w.equal("messages past the gap", r.data(0), "")

	w.equal("the beginning", w.locate(log, connector.Start{}), connector.Offsets{0: 4})
	r = w.follow(log, true, func(p connector.Partition) (int64, error) { return p.First, nil }).finish()
	w.equal("what is kept", r.data(0), "4 5")
	w.equal("the start", r.partitions()[0].Start, int64(4))
}

func testLeaks(w *world) {
	w.createTopic(2)
	use := func() {
		w.publish(w.numbered(0, 2, 0, 3)...)
		log, err := w.Source(w.topic, w.subscription, connector.Start{}).OpenLog(w.ctx, w.Env)
		w.must(err)
		r := w.follow(log, false, fromCursor)
		r.until(3)
		r.close()
		w.must(log.Close())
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
