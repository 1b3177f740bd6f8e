package pubsublite_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"
	"google.golang.org/grpc/codes"

	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/cloudtest/litetest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/connector/pubsublite"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestNothingIsLostOrRepeatedThroughFaults(t *testing.T) {
	pubsublite.Hurry(t)
	const count = 30_000
	w := newWorld(t, 3)
	for _, op := range []string{
		"GetTopicPartitions", "Publish", "Publish/reply", "GetSubscription", "AssignPartitions", "AssignPartitions/reply", "Subscribe",
		"Subscribe/reply", "ComputeHeadCursor", "ListPartitionCursors", "StreamingCommitCursor", "StreamingCommitCursor/reply",
	} {
		w.inject(litetest.Fault{Op: op, Code: codes.Unavailable}, litetest.Fault{Op: op, Skip: 1, Silence: true})
	}
	w.inject(
		litetest.Fault{Op: "Publish/reply", Skip: 12, Times: 3, Code: codes.Unknown},
		litetest.Fault{Op: "Subscribe/reply", Skip: 12, Times: 3, Code: codes.Canceled},
		litetest.Fault{Op: "Subscribe/reply", Skip: 20, Silence: true},
		litetest.Fault{Op: "Publish", Skip: 3, Code: codes.Unauthenticated},
		litetest.Fault{Op: "ComputeHeadCursor", Skip: 3, Code: codes.Unauthenticated},
	)
	sink, messages := w.sink(), keyed(count, 50)
	w.publish(sink, messages[:count/2]...)
	w.publish(sink, messages[count/2:]...)
	w.wantKeyed(w.drain(), count)
	verify.Equal(w, len(w.drain()), 0, "what is left")
}

func TestASilentConnectionIsOpenedAgainWhileABacklogGrows(t *testing.T) {
	pubsublite.Hurry(t)
	w := newWorld(t, 1)
	w.inject(litetest.Fault{Op: "Subscribe/reply", Skip: 1, Silence: true})
	r := w.follow(false)
	w.fill(0, 1)
	r.until(func() bool { return len(r.messages) == 1 })
	w.fill(0, 5)
	r.until(func() bool { return len(r.messages) == 6 })
	verify.Equal(w, w.server.Cursors(subscription), map[int64]int64{0: 6}, "the cursors")
}

func TestTokensAreGivenBack(t *testing.T) {
	w := newWorld(t, 1)
	const small, large = 70_000, 7
	messages := keyed(small, 1)
	for range large {
		messages = append(messages, record.Message{Data: bytes.Repeat([]byte{7}, 3<<20)})
	}
	w.publish(w.sink(), messages...)
	w.server.Append(topic, 0, &pb.PubSubMessage{Data: make([]byte, 10<<20)})
	verify.Equal(w, len(w.drain()), small+large+1, "messages")
}

func TestTheLargestMessageIsTaken(t *testing.T) {
	w := newWorld(t, 1)
	const framing = 5
	small, largest := record.Message{Data: []byte("a")}, record.Message{Data: make([]byte, 3584<<10-framing)}
	refused, err := commit(w.ctx, w.sink(), small, largest, record.Message{Data: append(largest.Data, 0)}, small)
	verify.NoError(w, err)
	verify.Equal(w, []int{refused, len(w.server.Messages(topic, 0))}, []int{1, 3}, "refused and stored")
}

func TestAPublisherFindsNewPartitions(t *testing.T) {
	pubsublite.Hurry(t)
	w := newWorld(t, 1)
	sink := w.sink()
	w.publish(sink, keyed(20, 20)...)
	w.server.Grow(topic, 3)
	w.publish(sink, keyed(20, 20)...)
	w.publish(sink, make([]record.Message, 6)...)
	keyless := map[int64]int{}
	for _, m := range w.drain() {
		if m.Key == nil {
			keyless[m.Partition]++
		} else if m.Partition > 0 || m.Offset >= 20 {
			verify.Equal(w, int(m.Partition), message.Route(m.Key, 3), "a key's partition")
		}
	}
	verify.Equal(w, keyless, map[int64]int{0: 2, 1: 2, 2: 2}, "messages with no key")
}

func TestASeekMadeWhileStopped(t *testing.T) {
	w := newWorld(t, 2)
	w.fill(0, 3)
	w.fill(1, 2)
	rewind := func() { w.server.StartSeek(subscription, pb.SeekSubscriptionRequest_TAIL) }
	verify.Equal(w, len(w.drain()), 5, "messages")

	rewind()
	verify.Equal(w, len(w.drain()), 5, "replayed")

	rewind()
	cursors, err := w.log().Cursors(w.ctx)
	verify.NoError(w, err)
	verify.Equal(w, cursors, connector.Offsets{0: 0, 1: 0}, "the cursors")

	rewind()
	verify.NoError(w, w.log().SetCursors(w.ctx, connector.Offsets{0: 2, 1: 2}))
	verify.Equal(w, len(w.drain()), 1, "after a later seek of ours")
}

func TestAMirrorDoesNotUndoASeek(t *testing.T) {
	w := newWorld(t, 1)
	w.fill(0, 3)
	log := w.log()
	reader, err := log.Follow(w.ctx, connector.StreamOptions{}, func(connector.Partition) (int64, error) { return 0, nil })
	verify.NoError(w, err)
	r := &reading{world: w, LogReader: reader, close: func() { verify.NoError(w, reader.Close()) }}
	for len(r.messages) < 3 {
		verify.NoError(w, r.read())
	}
	w.server.StartSeek(subscription, pb.SeekSubscriptionRequest_TAIL)
	_, err = log.Cursors(w.ctx)
	verify.NoError(w, err)
	_, err = r.Mirror(w.ctx, r.Offsets())
	verify.NoError(w, err)
	verify.Equal(w, r.end(), connector.ErrMoved, "the end")
	verify.Equal(w, len(w.drain()), 3, "replayed")
}

func TestADrainNoticesThatEverythingHasExpired(t *testing.T) {
	pubsublite.Hurry(t)
	w := newWorld(t, 1)
	w.fill(0, 3)
	w.inject(litetest.Fault{Op: "Subscribe", Skip: 1, Before: func() { w.server.Trim(topic, 0, 3) }})
	verify.Equal(w, w.follow(true).end(), connector.ErrMoved, "the end")
}

func TestAPartitionIsHandedOverOnceItsRowsAreMirrored(t *testing.T) {
	w := newWorld(t, 2)
	w.fill(1, 3)
	first := w.follow(false)
	for len(first.messages) < 3 {
		verify.NoError(w, first.read())
	}
	second := w.follow(false)
	verify.NoError(w, first.Read(w.ctx, first.keep)) // only the hand-over ends it
	verify.NoError(w, second.trigger())
	verify.Equal(w, len(second.Offsets()), 0, "the second reader's partitions before the mirror")

	w.fill(1, 2)
	_, err := first.Mirror(w.ctx, first.Offsets())
	verify.NoError(w, err)
	second.until(func() bool { return len(second.messages) == 2 })
	verify.Equal(w, second.messages[0].Identity(), "1:3", "where the second began")
	verify.Equal(w, first.Offsets(), connector.Offsets{0: 0}, "what the first keeps")

	second.close()
	w.fill(1, 1)
	first.until(func() bool { return len(first.messages) == 4 })
	verify.Equal(w, first.messages[3].Identity(), "1:5", "where the first went on")
}

func TestRowsOfAPartitionThatDidNotWaitGoToTheNextReader(t *testing.T) {
	w := newWorld(t, 1)
	w.fill(0, 3)
	first := w.follow(false)
	for len(first.messages) < 3 {
		verify.NoError(w, first.read())
	}
	// The first reader's stream breaks at the next assignment, and it comes back after the second has joined.
	rejoin := make(chan struct{})
	w.inject(
		litetest.Fault{Op: "AssignPartitions/reply", Code: codes.Unavailable},
		litetest.Fault{Op: "AssignPartitions", Before: func() { rejoin <- struct{}{}; <-rejoin }},
	)
	w.server.Grow(topic, 2)
	<-rejoin
	second := w.follow(false)
	second.until(func() bool { return len(second.messages) == 3 })
	close(rejoin)
	verify.Equal(w, first.Read(w.ctx, first.keep), connector.ErrMoved, "the first reader's end")
}

func TestADrainWaitsForWhatAnotherReaderHolds(t *testing.T) {
	w := newWorld(t, 1)
	other := w.follow(false)
	other.until(func() bool { return len(other.Offsets()) == 1 })
	w.fill(0, 3)
	joined := w.server.Inject(litetest.Fault{Op: "AssignPartitions/reply"})
	drain := w.follow(true)
	drain.until(func() bool { return joined.Fired() > 0 })
	verify.NoError(w, drain.trigger())
	other.until(func() bool { return len(other.messages) == 3 })
	verify.Equal(w, drain.end(), io.EOF, "the end")
	verify.Equal(w, len(drain.messages), 0, "messages of its own")
}

func TestAStreamSpendsNoAdministrativeQuota(t *testing.T) {
	w := newWorld(t, 2)
	r := w.follow(false)
	r.until(func() bool { return len(r.Offsets()) == 2 })
	var counters []*cloudtest.Injected
	for _, op := range []string{"CommitCursor", "ComputeHeadCursor", "ComputeTimeCursor", "GetTopicPartitions", "ListPartitionCursors"} {
		counters = append(counters, w.server.Inject(litetest.Fault{Op: op, Times: -1}))
	}
	for n := range 5 {
		w.fill(int64(n%2), 1)
		r.until(func() bool { return len(r.messages) > n })
	}
	for _, counter := range counters {
		verify.Equal(w, counter.Fired(), 0, "calls")
	}
}

func TestShowTakesNoPartitionFromAReader(t *testing.T) {
	w := newWorld(t, 2)
	w.fill(0, 2)
	w.fill(1, 2)
	joins, r := w.server.Inject(litetest.Fault{Op: "AssignPartitions", Times: -1}), &reading{world: w}
	verify.NoError(w, pubsublite.Kind.Show(w.ctx, w.env, subscription, 0, r.keep))
	verify.Equal(w, []int{len(r.messages), joins.Fired(), len(w.server.Cursors(subscription))}, []int{4, 0, 0}, "messages, joins and cursors")
}

func TestLastingFailuresNameTheRemedy(t *testing.T) {
	w := newWorld(t, 1)
	w.inject(litetest.Fault{Op: "Publish", Code: codes.PermissionDenied}, litetest.Fault{Op: "Subscribe", Code: codes.PermissionDenied})
	_, err := commit(w.ctx, w.sink(), record.Message{})
	verify.Error(t, err, "roles/pubsublite.publisher")
	verify.Error(t, w.follow(false).end(), subscription)

	r := w.follow(false)
	r.until(func() bool { return len(r.Offsets()) == 1 })
	verify.NoError(w, pubsublite.Kind.Topics.Delete(w.ctx, w.env, topic))
	verify.Error(t, r.end(), "was deleted")
	_, err = w.sink().Inspect(w.ctx)
	verify.Error(t, err, "kakehi topic create pubsublite "+topic)
	listing, err := pubsublite.Kind.Subscriptions.List(w.ctx, w.env)
	verify.NoError(w, err)
	verify.Equal(w, listing.Rows[0][1], "numbers (deleted)", "its subscription's topic")

	_, err = (&pubsublite.SourceConfig{Subscription: subscriptions + "missing"}).OpenLog(w.ctx, w.env)
	verify.Error(t, err, "give the source a topic")
	_, err = (&pubsublite.SourceConfig{Subscription: subscriptions + "missing", Topic: "numbers"}).OpenLog(w.ctx, w.env)
	verify.Error(t, err, "topic "+topic+" does not exist")
}

func TestAnOutageEndsWithPatienceOrTheContext(t *testing.T) {
	w := newWorld(t, 1)
	ctx, cancel := context.WithCancel(w.ctx)
	w.inject(litetest.Fault{Op: "Publish", Skip: 1, Before: cancel}, litetest.Fault{Op: "Publish", Times: -1, Code: codes.Unavailable})
	if _, err := commit(ctx, w.sink(), record.Message{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled, a commit gave %v", err)
	}
	w.env = newEnv("")
	w.env.Retry.Patience = time.Millisecond
	if _, err := commit(w.ctx, w.sink(), record.Message{}); !retry.Transient(err) {
		t.Errorf("out of patience, a commit gave %v", err)
	}
}

func TestChangesSurviveALostReply(t *testing.T) {
	w := newWorld(t, 1)
	for _, method := range []string{"CreateTopic", "CreateSubscription", "DeleteSubscription", "DeleteTopic"} {
		w.inject(litetest.Fault{Op: method + "/reply", Code: codes.Unavailable})
	}
	verify.NoError(w, pubsublite.Kind.Topics.Create(w.ctx, w.env, "other", connector.Settings{}))
	verify.NoError(w, pubsublite.Kind.Subscriptions.Create(w.ctx, w.env, "other", connector.Settings{Topic: "other"}))
	verify.NoError(w, pubsublite.Kind.Subscriptions.Delete(w.ctx, w.env, "other"))
	verify.NoError(w, pubsublite.Kind.Topics.Delete(w.ctx, w.env, "other"))
}

// BenchmarkRoundTrip includes the server's work, in the same process.
func BenchmarkRoundTrip(b *testing.B) {
	w := newWorld(b, 4)
	messages := keyed(100_000, 1000)
	for i := range messages {
		messages[i].EventTime, messages[i].Attributes = time.Now(), []record.Attribute{{Key: "key1", Values: [][]byte{[]byte("even")}}}
	}
	sink, log := w.sink(), w.log()
	for b.Loop() {
		w.publish(sink, messages...)
		reader, err := log.Follow(w.ctx, connector.StreamOptions{Drain: true}, func(p connector.Partition) (int64, error) { return max(p.Cursor, 0), nil })
		verify.NoError(w, err)
		read := 0
		verify.Equal(w, reader.Read(w.ctx, func(batch *record.Batch) error { read += batch.Len(); return nil }), io.EOF, "the end")
		verify.Equal(w, read, len(messages), "messages")
		_, err = reader.Mirror(w.ctx, reader.Offsets())
		verify.NoError(w, errors.Join(err, reader.Close()))
	}
}
