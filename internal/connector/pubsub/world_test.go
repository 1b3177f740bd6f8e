package pubsub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/pstest"

	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/cloudtest/pubsubtest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

const (
	topicName        = "projects/p/topics/events"
	subscriptionName = "projects/p/subscriptions/reader"
	patience         = 2 * time.Minute
)

// world is a place where topics live, with the topic events and its subscription reader once it is ready.
type world struct {
	testing.TB
	env    *connector.Env
	log    *cloudtest.Buffer
	server *pubsubtest.Server // nil unless the world is ours
	// pstest cannot seek back or bear volume, and gives out one message of a key at a time.
	pstest bool
	// passLeases lets the leases of a dead reader end, where that takes long.
	passLeases func()
}

func set[T any](t testing.TB, variable *T, value T) {
	was := *variable
	t.Cleanup(func() { *variable = was })
	*variable = value
}

func newWorld(t testing.TB, secondLasts time.Duration) *world {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	set(t, &second, secondLasts)
	w := &world{TB: t, log: &cloudtest.Buffer{}, passLeases: func() {}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.log)
		}
	})
	log := slog.New(slog.NewTextHandler(w.log, nil))
	w.env = &connector.Env{Log: log, Retry: retry.Policy{Log: log}, Project: func(context.Context) (string, error) { return "p", nil }}
	return w
}

func localWorld(t testing.TB) *world {
	w := newWorld(t, time.Second)
	w.env.LocalDir = t.TempDir()
	return w
}

func serverWorld(t testing.TB) *world {
	w := newWorld(t, 30*time.Millisecond)
	w.server = pubsubtest.New(t)
	w.passLeases = w.server.ExpireLeases
	return w
}

func pstestWorld(t testing.TB) *world {
	w := newWorld(t, 60*time.Millisecond)
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	t.Cleanup(func() { _ = server.Close() })
	t.Setenv(pubsubtest.EmulatorVariable, server.Addr)
	var ahead atomic.Int64
	server.SetTimeNowFunc(func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) })
	w.pstest, w.passLeases = true, func() { ahead.Store(int64(time.Minute)) }
	return w
}

func inWorldsWithFlowControl(t *testing.T, test func(w *world)) {
	t.Run("local", func(t *testing.T) { test(localWorld(t)) })
	t.Run("server", func(t *testing.T) { test(serverWorld(t)) })
}

func inEachWorld(t *testing.T, test func(w *world)) {
	inWorldsWithFlowControl(t, test)
	t.Run("pstest", func(t *testing.T) { test(pstestWorld(t)) })
}

func (w *world) logged(want string) {
	w.Helper()
	verify.Eventually(w, "the log to say "+want, func() bool { return strings.Contains(w.log.String(), want) })
}

func (w *world) equal(got, want []string) {
	w.Helper()
	if !slices.Equal(got, want) {
		w.Fatalf("got %d: %.300s\nwant %d: %.300s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func (w *world) sameSet(got, want []string) {
	w.Helper()
	w.equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (w *world) ready() *world {
	w.Helper()
	verify.NoError(w, Kind.Topics.Create(w.Context(), w.env, "events", connector.Settings{}))
	verify.NoError(w, Kind.Subscriptions.Create(w.Context(), w.env, "reader", connector.Settings{Topic: "events", Ordering: true, Retention: time.Hour}))
	return w
}

func (w *world) stats() pubsubtest.Stats { return w.server.Stats(subscriptionName) }

// write sends messages through the sink, and returns why it refused some.
func (w *world) write(messages ...record.Message) (reasons []string, err error) {
	sink, err := (&SinkConfig{Topic: "events"}).Open(w.Context(), w.env, record.MessageSchema, connector.FromLog)
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	if _, err := sink.Inspect(w.Context()); err != nil {
		return nil, err
	}
	stage, err := sink.Stage(w.Context(), "")
	decoder, err2 := new(message.Decoding).NewDecoder()
	if err := errors.Join(err, err2); err != nil {
		return nil, err
	}
	part := stage.NewPart()
	err = decoder.Decode(messages, func(batch *record.Batch) error {
		refused, err := part.Write(batch)
		for _, bad := range refused {
			reasons = append(reasons, bad.Reason)
		}
		return err
	})
	if err := errors.Join(err, part.Flush()); err != nil {
		return nil, err
	}
	staged, err := stage.Close()
	if err == nil && int(staged.Rows) != len(messages)-len(reasons) {
		err = fmt.Errorf("%d rows were counted", staged.Rows)
	}
	return reasons, err
}

// publish sends each text, with what stands before a slash as its key.
func (w *world) publish(texts ...string) {
	w.Helper()
	messages := make([]record.Message, len(texts))
	for i, text := range texts {
		if messages[i].Data = []byte(text); strings.Contains(text, "/") {
			messages[i].Key = []byte(keyOf(text))
		}
	}
	reasons, err := w.write(messages...)
	verify.NoError(w, err)
	w.equal(reasons, nil)
}

func keyOf(text string) string {
	key, _, _ := strings.Cut(text, "/")
	return key
}

// numbered returns texts for publish, spread over so many keys, or with none.
func numbered(from, to, keys int) (texts []string) {
	for i := from; i < to; i++ {
		if keys == 0 {
			texts = append(texts, strconv.Itoa(i))
		} else {
			texts = append(texts, fmt.Sprintf("k%d/%d", i%keys, i))
		}
	}
	return texts
}

// sameByKey checks that each key has the same texts in the same order.
func (w *world) sameByKey(got, want []string) {
	w.Helper()
	byKey := func(a, b string) int { return strings.Compare(keyOf(a), keyOf(b)) }
	w.equal(slices.SortedStableFunc(slices.Values(got), byKey), slices.SortedStableFunc(slices.Values(want), byKey))
}

func firsts(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		again := seen[text]
		seen[text] = true
		return again
	})
}

func (w *world) open(drain bool) connector.Queue {
	w.Helper()
	return w.openWith(&SourceConfig{Subscription: "reader"}, drain)
}

func (w *world) openWith(config *SourceConfig, drain bool) connector.Queue {
	w.Helper()
	q, err := config.OpenQueue(w.Context(), w.env, connector.StreamOptions{Drain: drain})
	verify.NoError(w, err)
	w.Cleanup(func() { _ = q.Close() })
	return q
}

func collect(texts *[]string) func(*record.Batch) error {
	return func(batch *record.Batch) error {
		for _, origin := range batch.Origins {
			*texts = append(*texts, string(origin.Raw))
		}
		return nil
	}
}

// trigger reads for a short while.
func trigger(q connector.Queue, emit func(*record.Batch) error) error {
	window, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	return q.Read(window, emit)
}

// take reads at least count messages, and acknowledges none.
func (w *world) take(q connector.Queue, count int) (texts []string) {
	w.Helper()
	verify.Eventually(w, fmt.Sprint(count, " messages"), func() bool {
		verify.NoError(w, trigger(q, collect(&texts)))
		return len(texts) >= count
	})

	return texts
}

// finish reads and acknowledges a draining queue to its end, and closes it.
func (w *world) finish(q connector.Queue, emit func(*record.Batch) error) {
	w.Helper()
	verify.Eventually(w, "the drain to end", func() bool {
		err := trigger(q, emit)
		if !errors.Is(err, io.EOF) {
			verify.NoError(w, err)
		}
		verify.NoError(w, q.Ack(w.Context()))
		return err != nil
	})

	verify.NoError(w, q.Close())
}

func (w *world) drain() (texts []string) {
	w.Helper()
	w.finish(w.open(true), collect(&texts))
	return texts
}

func (w *world) show(limit int) (texts []string) {
	w.Helper()
	batches := 0
	verify.NoError(w, Kind.Show(w.Context(), w.env, "reader", limit, func(batch *record.Batch) error {
		batches++
		return collect(&texts)(batch)
	}))

	if batches == 0 {
		w.Fatal("show gave no batch")
	}
	return texts
}

func (w *world) seek(to connector.Start) error {
	return (&SourceConfig{Subscription: "reader"}).SeekQueue(w.Context(), w.env, to)
}
