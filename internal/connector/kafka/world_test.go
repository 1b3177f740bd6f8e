package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/cloudtest/kafkatest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestMain(m *testing.M) {
	os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(os.TempDir(), "no", "credentials.json"))
	os.Exit(m.Run())
}

// beforeKafka4 makes a cluster that has only the classic group protocol.
var beforeKafka4 = kfake.MaxVersions(kversion.V3_7_0())

// world is a cluster, and the names of a topic and a group in it.
type world struct {
	testing.TB
	// server is nil for a real cluster.
	server       *kafkatest.Server
	ctx          context.Context
	env          *connector.Env
	logged       *cloudtest.Buffer
	to           Connection
	topic, group string
}

func newWorld(t testing.TB, brokers string) *world {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	id := time.Now().UnixNano()
	w := &world{TB: t, ctx: ctx, logged: &cloudtest.Buffer{}, topic: fmt.Sprint("topic-", id), group: fmt.Sprint("group-", id)}
	w.to.Brokers = strings.Split(brokers, ",")
	log := slog.New(slog.NewTextHandler(w.logged, nil))
	w.env = &connector.Env{Log: log, Retry: retry.Policy{Log: log}, Where: connector.Where{Brokers: w.to.Brokers}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.logged)
		}
	})
	return w
}

func fakeWorld(t testing.TB, options ...kfake.Opt) *world {
	server := kafkatest.New(t, options...)
	w := newWorld(t, server.Brokers())
	w.server = server
	return w
}

func (w *world) must(err error) {
	w.Helper()
	verify.NoError(w, err)
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (w *world) failsWith(err error, words ...string) {
	w.Helper()
	verify.Error(w, err, words...)
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	verify.Eventually(w, what, holds)
}

// client is another program's.
func (w *world) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.to.Brokers...), kgo.DefaultProduceTopic(w.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))...)
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

func (w *world) createTopic(partitions int, configs ...string) {
	w.Helper()
	settings := map[string]*string{}
	for i := 0; i < len(configs); i += 2 {
		settings[configs[i]] = &configs[i+1]
	}
	_, err := kadm.NewClient(w.client()).CreateTopic(w.ctx, int32(partitions), 1, settings, w.topic)
	w.must(err)
	w.eventually("the topic", func() bool {
		return Kind.Show(w.ctx, w.env, w.topic, 1, func(*record.Batch) error { return nil }) == nil
	})
}

// produce writes values to a partition as another program would.
func (w *world) produce(client *kgo.Client, partition int32, values ...string) {
	w.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	w.must(client.ProduceSync(w.ctx, records...).FirstErr())
}

func (w *world) sink() *SinkConfig { return &SinkConfig{Connection: w.to, Topic: w.topic} }

func (w *world) source() *SourceConfig {
	return &SourceConfig{Connection: w.to, Topic: w.topic, Group: w.group}
}

// write sends messages in one commit.
func (w *world) write(config *SinkConfig, messages ...record.Message) ([]record.BadRow, error) {
	sink, err := config.Open(w.ctx, w.env, record.MessageSchema, connector.FromLog)
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	return w.commit(sink, messages...)
}

func (w *world) commit(sink connector.Sink, messages ...record.Message) (refused []record.BadRow, err error) {
	stage, err := sink.Stage(w.ctx, "")
	if err != nil {
		return nil, err
	}
	part := stage.NewPart()
	decoder, _ := new(message.Decoding).NewDecoder()
	err = decoder.Decode(messages, func(batch *record.Batch) error {
		bad, err := part.Write(batch)
		refused = append(refused, bad...)
		return errors.Join(err, part.Flush())
	})
	if err == nil {
		_, err = stage.Close()
	}
	return refused, err
}

// follower reads a log from its cursors, as the engine does with no state.
type follower struct {
	*world
	log      connector.Log
	reader   connector.LogReader
	messages []record.Message
	passed   int
	close    func()
}

func (w *world) follow(config *SourceConfig, drain bool) *follower {
	w.Helper()
	f := &follower{world: w}
	var err error
	f.log, err = config.OpenLog(w.ctx, w.env)
	w.must(err)
	f.reader, err = f.log.Follow(w.ctx, connector.StreamOptions{Drain: drain}, func(p connector.Partition) (int64, error) {
		return max(p.Cursor, p.Start), nil
	})
	w.must(err)
	f.close = sync.OnceFunc(func() { w.must(errors.Join(f.reader.Close(), f.log.Close())) })
	w.Cleanup(f.close)
	return f
}

func (f *follower) keep(batch *record.Batch) error {
	f.passed += batch.Passed
	for i := range batch.Origins {
		f.messages = append(f.messages, *batch.Origins[i].Message.Clone())
	}
	return nil
}

func (f *follower) read() error {
	window, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
	defer cancel()
	return f.reader.Read(window, f.keep)
}

// trigger reads and mirrors once.
func (f *follower) trigger() error {
	f.Helper()
	f.must(f.ctx.Err())
	err := f.read()
	if err == nil || errors.Is(err, io.EOF) {
		_, mirrorErr := f.reader.Mirror(f.ctx, f.reader.Offsets())
		f.must(mirrorErr)
	}
	return err
}

func (f *follower) until(done func() bool) {
	f.Helper()
	for !done() {
		f.must(f.trigger())
	}
}

// end reads until Read returns an error.
func (f *follower) end() (err error) {
	f.Helper()
	for err == nil {
		err = f.trigger()
	}
	return err
}

func (w *world) drain(config *SourceConfig) *follower {
	w.Helper()
	f := w.follow(config, true)
	w.equal("the end of the drain", f.end(), io.EOF)
	f.close()
	return f
}

func (f *follower) data() (texts []string) {
	for _, m := range f.messages {
		texts = append(texts, string(m.Data))
	}
	return texts
}

func (w *world) cursors() connector.Offsets {
	w.Helper()
	var cursors map[string]connector.Offsets
	w.must(withAdmin(w.env, func(a admin) (err error) {
		cursors, err = a.cursors(w.ctx, w.group)
		return err
	}))
	return cursors[w.topic]
}
