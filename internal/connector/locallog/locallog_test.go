package locallog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

// The connectors run the conformance suite on this package. These tests are for what only a local log does.

type world struct {
	*testing.T
	*Service
	env *connector.Env
}

func newWorld(t *testing.T) world {
	service := &Service{Name: "test", Noun: "subscription", Defaults: Topic{Partitions: 1}}
	return world{t, service, &connector.Env{LocalDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}}
}

func (w world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w world) publish(count, size int) {
	w.Helper()
	publisher, _ := w.NewPublisher(w.env, Sink{Topic: "topic", Route: func([]byte, int) int { return Anywhere }})
	messages := make([]record.Message, count)
	for i := range messages {
		messages[i].Data = make([]byte, size)
	}
	verify.NoError(w.T, errors.Join(publisher.Publish(w.Context(), messages), publisher.Flush(w.Context()), publisher.Close()))
}

func (w world) open() connector.Log {
	w.Helper()
	log, err := w.OpenLog(w.Context(), w.env, Source{Topic: "topic", Subscription: "reader"})
	verify.NoError(w.T, err)
	w.Cleanup(func() { log.Close() })
	return log
}

func (w world) first() connector.Offsets {
	w.Helper()
	first, err := w.open().Locate(w.Context(), connector.Start{})
	verify.NoError(w.T, err)
	return first
}

// follow returns a reader, and a function that counts the rows of one Read.
func (w world) follow(drain bool) (connector.LogReader, func() (int, error)) {
	w.Helper()
	reader, err := w.open().Follow(w.Context(), connector.StreamOptions{Drain: drain}, func(p connector.Partition) (int64, error) {
		return max(p.Cursor, p.Start), nil
	})
	verify.NoError(w.T, err)
	w.Cleanup(func() { reader.Close() })
	return reader, func() (rows int, err error) {
		over, cancel := context.WithCancel(w.Context())
		cancel()
		err = reader.Read(over, func(batch *record.Batch) error {
			rows += batch.Len()
			return nil
		})
		return rows, err
	}
}

func TestSizeTrimsEachPartition(t *testing.T) {
	w := newWorld(t)
	verify.NoError(w.T, w.CreateTopic(t.Context(), w.env, "topic", connector.Settings{Partitions: 2, Size: 2500}))
	for range 5 {
		w.publish(2, 1000)
	}
	w.equal("the oldest offsets", w.first(), connector.Offsets{0: 3, 1: 3})
}

func TestAReaderNoticesATrimThatPassesIt(t *testing.T) {
	w := newWorld(t)
	verify.NoError(w.T, w.CreateTopic(t.Context(), w.env, "topic", connector.Settings{Size: 2500}))
	_, read := w.follow(false)
	_, err := read()
	verify.NoError(w.T, err)
	for range 5 {
		w.publish(1, 1000)
	}
	rows, err := read()
	w.equal("the read", []any{rows, err}, []any{0, connector.ErrMoved})
}

func TestRetentionTrimsWithNoWriter(t *testing.T) {
	w := newWorld(t)
	verify.NoError(w.T, w.CreateTopic(t.Context(), w.env, "topic", connector.Settings{Retention: 20 * time.Millisecond}))
	w.publish(3, 1)
	verify.Eventually(t, "the trim", func() bool { return w.first()[0] == 3 })
}

func TestReadersTakeTurns(t *testing.T) {
	w := newWorld(t)
	w.publish(3, 1)
	active, readActive := w.follow(false)
	_, readStandby := w.follow(false)
	_, readDrain := w.follow(true)
	expect := func(what string, read func() (int, error), rows int, want error) {
		t.Helper()
		got, err := read()
		w.equal(what, []any{got, err}, []any{rows, want})
	}
	expect("the first reader", readActive, 3, nil)
	expect("the second", readStandby, 0, nil)
	expect("a drain, before the rows are committed", readDrain, 0, nil)
	_, err := active.Mirror(t.Context(), active.Offsets())
	verify.NoError(w.T, err)
	expect("a drain, after", readDrain, 0, io.EOF)

	w.publish(2, 1)
	verify.NoError(w.T, active.Close())
	expect("the second, once the first has gone", readStandby, 2, nil)
}

func TestASubscriptionHasOneTopic(t *testing.T) {
	w := newWorld(t)
	identity := w.open().Identity()
	for word, source := range map[string]Source{
		"reads topic topic, not other":       {Topic: "other", Subscription: "reader"},
		"subscription missing was not found": {Subscription: "missing"},
	} {
		_, err := w.OpenLog(t.Context(), w.env, source)
		verify.Error(t, err, word)
	}
	log, err := w.OpenLog(t.Context(), w.env, Source{Subscription: "reader"})
	verify.NoError(w.T, err)
	defer log.Close()
	w.equal("the log found by its subscription alone", log.Identity(), identity)
}

func TestADeletedTopicStopsItsReader(t *testing.T) {
	w := newWorld(t)
	_, read := w.follow(false)
	verify.NoError(w.T, w.DeleteTopic(t.Context(), w.env, "topic"))
	w.publish(1, 1)
	_, err := read()
	verify.Error(t, err, "was deleted")
}

func TestLookingCreatesNothing(t *testing.T) {
	w := newWorld(t)
	_, topicsErr := w.Topics(t.Context(), w.env)
	_, subscriptionsErr := w.Subscriptions(t.Context(), w.env)
	verify.NoError(w.T, errors.Join(topicsErr, subscriptionsErr))
	verify.Error(t, w.Show(t.Context(), w.env, "missing", 0, nil), "missing")
	files, err := os.ReadDir(w.env.LocalDir)
	verify.NoError(w.T, err)
	w.equal("files", files, "[]")
}
