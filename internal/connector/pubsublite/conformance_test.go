package pubsublite_test

import (
	"context"
	"log/slog"
	"os"
	"testing"

	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"

	"github.com/kakehi/kakehi/internal/cloudtest/litetest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logtest"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/connector/pubsublite"
)

const (
	zone          = "us-central1-a"
	parent        = "projects/demo/locations/" + zone
	topics        = parent + "/topics/"
	subscriptions = parent + "/subscriptions/"
)

func TestMain(m *testing.M) {
	os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "missing.json")
	os.Exit(m.Run())
}

func newEnv(localDir string) *connector.Env {
	return &connector.Env{
		LocalDir: localDir, Log: slog.New(slog.DiscardHandler), Where: connector.Where{Location: zone},
		Project: func(context.Context) (string, error) { return "demo", nil },
	}
}

func newServer(t testing.TB) *litetest.Server {
	server := litetest.New(t)
	t.Setenv("PUBSUBLITE_EMULATOR_HOST", server.Addr())
	return server
}

func newHarness(env *connector.Env) *logtest.Harness {
	return &logtest.Harness{
		Kind: pubsublite.Kind, Env: env, Route: message.Route, TooLarge: 3584 << 10, EmptyIsAbsent: true,
		Source: func(topic, subscription string, start connector.Start) connector.LogConfig {
			return &pubsublite.SourceConfig{Subscription: subscription, Topic: topic, Location: zone, Start: start}
		},
		Sink: func(topic string) connector.SinkConfig { return &pubsublite.SinkConfig{Topic: topic, Location: zone} },
	}
}

func TestConformanceOfTheService(t *testing.T) {
	server := newServer(t)
	logtest.Run(t, func(*testing.T) *logtest.Harness {
		h := newHarness(newEnv(""))
		h.AddPartitions = func(topic string, total int) error {
			server.Grow(topics+topic, total)
			return nil
		}
		h.Trim = func(topic string, partition, offset int64) error {
			server.Trim(topics+topic, partition, offset)
			return nil
		}
		h.Readers = func(subscription string) int { return server.Readers(subscriptions + subscription) }
		h.Rewind = func(_, subscription string) error {
			server.StartSeek(subscriptions+subscription, pb.SeekSubscriptionRequest_TAIL)
			return nil
		}
		return h
	})
}

func TestConformanceOfTheStandIn(t *testing.T) {
	logtest.Run(t, func(t *testing.T) *logtest.Harness { return newHarness(newEnv(t.TempDir())) })
}
