package pubsublite_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	lite "cloud.google.com/go/pubsublite"

	"github.com/kakehi/kakehi/internal/cloudtest/litetest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/pubsublite"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestBadNames(t *testing.T) {
	for _, test := range []struct{ subscription, topic, location, key, want string }{
		{"reader", "", "", "location", "location is missing"},
		{"reader", "", "us-central1.example.com", "location", "is not a location"},
		{"reader", "", "US", "location", "is not a location"},
		{subscription, "", "asia-east1-a", "location", "the full name says us-central1-a"},
		{"projects/demo/subscriptions/reader", "", zone, "subscription", "projects/PROJECT/locations/LOCATION/subscriptions/ID"},
		{topic, "", zone, "subscription", "is not a subscription's name"},
		{"reader", "ab", zone, "topic", "is not a topic's id"},
		{subscription, "projects/demo/locations/us-central1/topics/numbers", "", "topic", "must be in one location"},
	} {
		err := (&pubsublite.SourceConfig{Subscription: test.subscription, Topic: test.topic, Location: test.location}).Validate()
		verify.Error(t, err, test.want)
		if at, ok := errors.AsType[*fault.KeyError](err); !ok || !slices.Equal(at.Path, []string{test.key}) {
			t.Errorf("%v is not placed at %s", err, test.key)
		}
	}
	verify.Error(t, (&pubsublite.SinkConfig{Topic: "numbers"}).Validate(), "location is missing")
}

func TestEverySpellingIsOneLog(t *testing.T) {
	w := newWorld(t, 1)
	numbered := "projects/" + litetest.ProjectNumber("demo") + "/locations/" + zone
	key := w.log().Identity().Key
	for _, config := range []pubsublite.SourceConfig{
		{Subscription: "reader", Location: zone},
		{Subscription: "reader", Topic: topic},
		{Subscription: subscription, Topic: "numbers", Location: zone},
		{Subscription: subscription, Topic: numbered + "/topics/numbers"},
		{Subscription: numbered + "/subscriptions/reader", Topic: topic},
	} {
		log, err := config.OpenLog(w.ctx, w.env)
		verify.NoError(w, err)
		verify.Equal(w, log.Identity().Key, key, "the key")
		verify.NoError(w, log.Close())
	}
	for _, other := range []string{"other", "projects/other/locations/" + zone + "/topics/numbers", "projects/1/locations/" + zone + "/topics/numbers"} {
		_, err := (&pubsublite.SourceConfig{Subscription: subscription, Topic: other}).OpenLog(w.ctx, w.env)
		verify.Error(t, err, "correct the topic")
	}
}

func TestTheServiceAndItsStandInAgree(t *testing.T) {
	w := newWorld(t, 1)
	admin, err := lite.NewAdminClient(w.ctx, "asia-east1", w.server.ClientOptions()...)
	verify.NoError(w, err)
	defer admin.Close()
	_, err = admin.CreateReservation(w.ctx, lite.ReservationConfig{Name: "projects/demo/locations/asia-east1/reservations/shared", ThroughputCapacity: 4})
	verify.NoError(w, err)

	for _, w.env = range []*connector.Env{newEnv(""), newEnv(t.TempDir())} {
		w.publish(w.sink(), record.Message{Key: []byte{}, Attributes: []record.Attribute{{Key: "b"}, {Key: "a"}}})
		verify.NoError(w, pubsublite.Kind.Subscriptions.Create(w.ctx, w.env, "shown", connector.Settings{Topic: "numbers"}))
		r := &reading{world: w}
		verify.NoError(w, pubsublite.Kind.Show(w.ctx, w.env, "shown", 0, r.keep))
		m := r.messages[0]
		verify.Equal(w, []any{m.Subscription, m.Key, m.Data, m.Attributes[0].Key}, []any{subscriptions + "shown", []byte(nil), []byte{}, "a"}, "a message")

		w.env.Where.Location = "asia-east1"
		for want, settings := range map[string]connector.Settings{
			"needs a reservation": {}, "30GiB": {Size: 1 << 30}, "4 to 16": {PublishMiB: 17}, "4 to 32": {SubscribeMiB: 3},
			"1 or more": {Partitions: -1}, "--replicas": {Replicas: 3}, "reservation's id": {Reservation: "a"},
		} {
			err := pubsublite.Kind.Topics.Create(w.ctx, w.env, "bad", settings)
			verify.Error(t, err, want)
			verify.Equal(w, fault.IsUsage(err), true, "a mistake of usage")
		}
		for _, id := range []string{"ddd", "ccc", "bbb", "aaa"} {
			verify.NoError(w, pubsublite.Kind.Topics.Create(w.ctx, w.env, id, connector.Settings{
				Partitions: 4, Size: 40 << 30, Retention: time.Hour, PublishMiB: 8, SubscribeMiB: 16, Reservation: "shared",
			}))

			verify.NoError(w, pubsublite.Kind.Subscriptions.Create(w.ctx, w.env, id, connector.Settings{Topic: id}))
		}
		listing, err := pubsublite.Kind.Topics.List(w.ctx, w.env)
		verify.NoError(w, err)
		verify.Equal(w, len(listing.Rows), 4, "the region's topics")
		verify.Equal(w, listing.Rows[0], []string{"aaa", "4", "40 GiB", "1h", "8", "16", "shared"}, "the first")
		listing, err = pubsublite.Kind.Subscriptions.List(w.ctx, w.env)
		verify.NoError(w, err)
		verify.Equal(w, len(listing.Rows), 16, "the region's partitions")
		verify.Equal(w, listing.Rows[15], []string{"ddd", "ddd", "3", "0", "0", "0"}, "the last")
	}
}
