package pubsublite_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"

	"github.com/kakehi/kakehi/internal/cloudtest/litetest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/connector/pubsublite"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

const (
	topic        = topics + "numbers"
	subscription = subscriptions + "reader"
)

// world is a server with one topic and one subscription.
type world struct {
	testing.TB
	server *litetest.Server
	ctx    context.Context
	env    *connector.Env
}

func newWorld(t testing.TB, partitions int) *world {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	w := &world{TB: t, server: newServer(t), ctx: ctx, env: newEnv("")}
	t.Cleanup(cancel)
	w.server.CreateTopic(topic, partitions)
	w.server.CreateSubscription(subscription, topic)
	return w
}

// inject adds faults that must have fired by the test's end.
func (w *world) inject(faults ...litetest.Fault) {
	for _, fault := range faults {
		injected := w.server.Inject(fault)
		w.Cleanup(func() {
			if injected.Fired() == 0 {
				w.Errorf("the fault at %s never fired", fault.Op)
			}
		})
	}
}

func (w *world) fill(partition int64, count int) {
	for i := range count {
		w.server.Append(topic, partition, &pb.PubSubMessage{Data: []byte(strconv.Itoa(i))})
	}
}

// keyed returns messages in which each key's data counts up from 0.
func keyed(count, keys int) []record.Message {
	messages := make([]record.Message, count)
	for i := range messages {
		messages[i] = record.Message{Key: []byte(strconv.Itoa(i % keys)), Data: []byte(strconv.Itoa(i / keys))}
	}
	return messages
}

func (w *world) wantKeyed(messages []record.Message, count int) {
	w.Helper()
	verify.Equal(w, len(messages), count, "messages")
	seen := map[string]int{}
	for _, m := range messages {
		if string(m.Data) != strconv.Itoa(seen[string(m.Key)]) {
			w.Fatalf("key %s has %s at %s, want %d", m.Key, m.Data, m.Identity(), seen[string(m.Key)])
		}
		seen[string(m.Key)]++
	}
}

func (w *world) sink() connector.Sink {
	sink, err := (&pubsublite.SinkConfig{Topic: topic}).Open(w.ctx, w.env, record.MessageSchema, connector.FromLog)
	verify.NoError(w, err)
	w.Cleanup(func() { verify.NoError(w, sink.Close()) })
	return sink
}

// commit is one trigger of a sink. It counts the rows that were refused.
func commit(ctx context.Context, sink connector.Sink, messages ...record.Message) (refused int, err error) {
	stage, _ := sink.Stage(ctx, "")
	part := stage.NewPart()
	decoder, _ := new(message.Decoding).NewDecoder()
	err = decoder.Decode(messages, func(batch *record.Batch) error {
		bad, err := part.Write(batch)
		refused += len(bad)
		return cmp.Or(err, part.Flush())
	})
	if err == nil {
		_, err = stage.Close()
	}
	return refused, err
}

func (w *world) publish(sink connector.Sink, messages ...record.Message) {
	w.Helper()
	refused, err := commit(w.ctx, sink, messages...)
	verify.NoError(w, err)
	verify.Equal(w, refused, 0, "refused rows")
}

func (w *world) log() connector.Log {
	log, err := (&pubsublite.SourceConfig{Subscription: subscription}).OpenLog(w.ctx, w.env)
	verify.NoError(w, err)
	w.Cleanup(func() { verify.NoError(w, log.Close()) })
	return log
}

// reading is a reader that starts at the cursors.
type reading struct {
	*world
	connector.LogReader
	messages []record.Message
	close    func()
}

func (w *world) follow(drain bool) *reading {
	reader, err := w.log().Follow(w.ctx, connector.StreamOptions{Drain: drain}, func(p connector.Partition) (int64, error) {
		return max(p.Cursor, p.Start), nil
	})
	verify.NoError(w, err)
	r := &reading{world: w, LogReader: reader, close: sync.OnceFunc(func() { verify.NoError(w, reader.Close()) })}
	w.Cleanup(r.close)
	return r
}

func (r *reading) keep(batch *record.Batch) error {
	for i := range batch.Origins {
		r.messages = append(r.messages, *batch.Origins[i].Message.Clone())
	}
	return nil
}

func (r *reading) read() error {
	verify.NoError(r, r.ctx.Err())
	window, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
	defer cancel()
	return r.Read(window, r.keep)
}

func (r *reading) trigger() error {
	err := r.read()
	if err == nil || errors.Is(err, io.EOF) {
		_, mirrorErr := r.Mirror(r.ctx, r.Offsets())
		err = cmp.Or(mirrorErr, err)
	}
	return err
}

func (r *reading) until(done func() bool) {
	r.Helper()
	for !done() {
		verify.NoError(r, r.trigger())
	}
}

// end reads until there is an error, and returns it.
func (r *reading) end() (err error) {
	defer r.close()
	for err == nil {
		err = r.trigger()
	}
	return err
}

func (w *world) drain() []record.Message {
	w.Helper()
	r := w.follow(true)
	if err := r.end(); !errors.Is(err, io.EOF) {
		w.Fatal(err)
	}
	return r.messages
}
