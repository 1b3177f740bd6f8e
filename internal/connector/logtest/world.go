package logtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

// patience ends a case that waits for something that never comes.
const patience = time.Minute

// world is one case's topic and subscription.
type world struct {
	*testing.T
	*Harness
	ctx                 context.Context
	topic, subscription string
	// readers counts those that are open.
	readers int
}

func newWorld(t *testing.T, h *Harness) *world {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	id := strings.ToLower(rand.Text()[:10])
	return &world{T: t, Harness: h, ctx: ctx, topic: "topic-" + id, subscription: "reader-" + id}
}

func (w *world) createTopic(partitions int) {
	w.Helper()
	verify.NoError(w, w.Kind.Topics.Create(w.ctx, w.Env, w.topic, connector.Settings{Partitions: partitions}))
}

// numbered returns messages whose data counts up from first. Each has a key that leads to the partition.
func (w *world) numbered(partition, of, first, count int) []record.Message {
	key := []byte("k")
	for n := 0; w.Route(key, of) != partition; n++ {
		key = strconv.AppendInt(key[:1], int64(n), 10)
	}
	messages := make([]record.Message, count)
	for i := range messages {
		messages[i] = record.Message{Key: key, Data: []byte(strconv.Itoa(first + i))}
	}
	return messages
}

// publish writes the messages in one commit.
func (w *world) publish(messages ...record.Message) {
	w.Helper()
	verify.Equal(w, len(w.offer(messages)), 0, "refused rows")
}

func (w *world) offer(messages []record.Message) (refused []record.BadRow) {
	w.Helper()
	config := w.Sink(w.topic)
	verify.NoError(w, config.Check(record.MessageSchema, connector.FromLog))
	sink, err := config.Open(w.ctx, w.Env, record.MessageSchema, connector.FromLog)
	verify.NoError(w, err)
	defer func() { verify.NoError(w, sink.Close()) }()
	destination, err := sink.Inspect(w.ctx)
	verify.NoError(w, err)
	verify.Equal(w, destination.Effect, connector.Emits, "the sink's effect")
	stage, err := sink.Stage(w.ctx, "")
	verify.NoError(w, err)
	part := stage.NewPart()
	decoder, err := new(message.Decoding).NewDecoder()
	verify.NoError(w, err)
	verify.NoError(w, decoder.Decode(messages, func(batch *record.Batch) error {
		bad, err := part.Write(batch)
		refused = append(refused, bad...)
		return err
	}))

	verify.NoError(w, part.Flush())
	staged, err := stage.Close()
	verify.NoError(w, err)
	verify.Equal(w, staged.Rows, int64(len(messages)-len(refused)), "rows written")
	return refused
}

func (w *world) open(start connector.Start) connector.Log {
	w.Helper()
	log, err := w.Source(w.topic, w.subscription, start).OpenLog(w.ctx, w.Env)
	verify.NoError(w, err)
	w.Cleanup(func() { verify.NoError(w, log.Close()) })
	return log
}

func (w *world) locate(log connector.Log, place connector.Start) connector.Offsets {
	w.Helper()
	offsets, err := log.Locate(w.ctx, place)
	verify.NoError(w, err)
	return offsets
}

func (w *world) cursors(log connector.Log) connector.Offsets {
	w.Helper()
	cursors, err := log.Cursors(w.ctx)
	verify.NoError(w, err)
	return cursors
}

// reading drives a reader as the engine does, and keeps what it gave.
type reading struct {
	*world
	reader   connector.LogReader
	messages []record.Message
	close    func()

	mu    sync.Mutex
	given map[int64]connector.Partition
}

// fromCursor is where a pipeline with no state resumes.
func fromCursor(p connector.Partition) (int64, error) {
	if p.Cursor == record.None {
		return p.Start, nil
	}
	return p.Cursor, nil
}

func from(offset int64) func(connector.Partition) (int64, error) {
	return func(connector.Partition) (int64, error) { return offset, nil }
}

func (w *world) follow(log connector.Log, drain bool, resume func(connector.Partition) (int64, error)) *reading {
	w.Helper()
	return w.followWith(log, connector.StreamOptions{Drain: drain}, resume)
}

func (w *world) followWith(log connector.Log, options connector.StreamOptions, resume func(connector.Partition) (int64, error)) *reading {
	w.Helper()
	// A drain leaves alone the partitions that a closed reader still seems to have.
	for w.Readers != nil && w.Readers(w.subscription) > w.readers {
		verify.NoError(w, retry.Sleep(w.ctx, time.Millisecond))
	}
	w.readers++
	r := &reading{world: w, given: map[int64]connector.Partition{}}
	var err error
	r.reader, err = log.Follow(w.ctx, options, func(p connector.Partition) (int64, error) {
		r.mu.Lock()
		r.given[p.ID] = p
		r.mu.Unlock()
		return resume(p)
	})
	verify.NoError(w, err)
	r.close = sync.OnceFunc(func() {
		w.readers--
		verify.NoError(w, r.reader.Close())
	})
	w.Cleanup(r.close)
	return r
}

// partitions returns what resume was last told of each partition.
func (r *reading) partitions() map[int64]connector.Partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.given)
}

// read is one trigger's Read.
func (r *reading) read(emit func(*record.Batch) error) error {
	r.Helper()
	verify.NoError(r, r.ctx.Err())
	window, cancel := context.WithTimeout(r.ctx, 30*time.Millisecond)
	defer cancel()
	return r.reader.Read(window, emit)
}

func (r *reading) keep(batch *record.Batch) error {
	verify.Equal(r, batch.Schema, record.MessageSchema, "the batch's schema")
	verify.Equal(r, len(batch.Bad), 0, "bad rows")
	for i := range batch.Origins {
		r.messages = append(r.messages, *batch.Origins[i].Message.Clone())
	}
	return nil
}

// run reads and mirrors, until done or until Read returns an error. It mirrors at the stream's end too.
func (r *reading) run(emit func(*record.Batch) error, done func() bool) error {
	r.Helper()
	for !done() {
		ended := r.read(emit)
		if ended != nil && !errors.Is(ended, io.EOF) {
			return ended
		}
		if _, err := r.reader.Mirror(r.ctx, maps.Clone(r.reader.Offsets())); err != nil || ended != nil {
			return cmp.Or(err, ended)
		}
	}
	return nil
}

func never() bool { return false }

// until reads on until count messages have come in all.
func (r *reading) until(count int) {
	r.Helper()
	verify.NoError(r, r.run(r.keep, func() bool { return len(r.messages) >= count }))
}

// hold reads on until the reader has been given count partitions.
func (r *reading) hold(count int) {
	r.Helper()
	verify.NoError(r, r.run(r.keep, func() bool { return len(r.reader.Offsets()) >= count }))
}

// finish reads to the end of a drain, and closes the reader.
func (r *reading) finish() *reading {
	r.Helper()
	verify.Equal(r, r.run(r.keep, never), io.EOF, "the end of a drain")
	r.close()
	return r
}

// data joins the data that came from a partition.
func (r *reading) data(partition int64) string {
	var texts []string
	for _, m := range r.messages {
		if m.Partition == partition {
			texts = append(texts, string(m.Data))
		}
	}
	return strings.Join(texts, " ")
}
