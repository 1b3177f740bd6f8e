package pubsubtest_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kakehi/kakehi/internal/cloudtest/pubsubtest"
	"github.com/kakehi/kakehi/internal/verify"
)

const (
	topic        = "projects/p/topics/events"
	subscription = "projects/p/subscriptions/reader"
)

type fixture struct {
	*testing.T
	server *pubsubtest.Server
	client *pubsub.Client
}

func setUp(t *testing.T, config *pb.Subscription) *fixture {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	f := &fixture{T: t, server: pubsubtest.New(t)}
	f.server.SetSecond(100 * time.Millisecond)
	var err error
	f.client, err = pubsub.NewClient(t.Context(), "p")
	verify.NoError(f, err)
	t.Cleanup(func() { _ = f.client.Close() })
	config.Name, config.Topic = subscription, topic
	if policy := config.GetDeadLetterPolicy(); policy != nil {
		verify.NoError(f, f.server.CreateSubscription(&pb.Subscription{Name: subscription + "-dead", Topic: policy.GetDeadLetterTopic()}))
	}
	verify.NoError(f, f.server.CreateSubscription(config))
	return f
}

func (f *fixture) publish(key string, data ...string) {
	for _, text := range data {
		verify.NoError(f, f.server.Publish(topic, &pb.PubsubMessage{OrderingKey: key, Data: []byte(text)}))
	}
}

// pull checks the data of what comes, and returns the ack ids.
func (f *fixture) pull(most int32, want ...string) (ids []string) {
	f.Helper()
	reply, err := f.client.SubscriptionAdminClient.Pull(f.Context(), &pb.PullRequest{Subscription: subscription, MaxMessages: most})
	verify.NoError(f, err)
	var got []string
	for _, r := range reply.GetReceivedMessages() {
		got, ids = append(got, string(r.GetMessage().GetData())), append(ids, r.GetAckId())
	}
	if !slices.Equal(got, want) {
		f.Fatalf("pulled %q, want %q", got, want)
	}
	return ids
}

func (f *fixture) ack(ids ...string) error {
	return f.client.SubscriptionAdminClient.Acknowledge(f.Context(), &pb.AcknowledgeRequest{Subscription: subscription, AckIds: ids})
}

func (f *fixture) nack(ids ...string) {
	verify.NoError(f, f.client.SubscriptionAdminClient.ModifyAckDeadline(f.Context(), &pb.ModifyAckDeadlineRequest{Subscription: subscription, AckIds: ids}))
}

func (f *fixture) seek(to time.Time) {
	_, err := f.client.SubscriptionAdminClient.Seek(f.Context(), &pb.SeekRequest{Subscription: subscription, Target: &pb.SeekRequest_Time{Time: timestamppb.New(to)}})
	verify.NoError(f, err)
}

func (f *fixture) await(holds func(pubsubtest.Stats) bool) {
	f.Helper()
	for end := time.Now().Add(20 * time.Second); !holds(f.server.Stats(subscription)); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			f.Fatalf("stuck at %+v", f.server.Stats(subscription))
		}
	}
}

func TestGooglesPublisherAndSubscriber(t *testing.T) {
	const count, keys, outstanding = 3000, 7, 500
	f := setUp(t, &pb.Subscription{EnableMessageOrdering: true})
	f.server.SetSecond(time.Second)
	publisher := f.client.Publisher(topic)
	publisher.EnableMessageOrdering = true
	for i := range count {
		publisher.Publish(t.Context(), &pubsub.Message{OrderingKey: strconv.Itoa(i % keys), Data: []byte(strconv.Itoa(i / keys))})
	}
	publisher.Stop()
	reordered := f.server.Inject(pubsubtest.Fault{Op: pubsubtest.Deliver, Times: -1, Reorder: true})

	ctx, cancel := context.WithCancel(t.Context())
	var mu sync.Mutex
	next, seen := map[string]int{}, 0
	subscriber := f.client.Subscriber(subscription)
	subscriber.ReceiveSettings.MaxOutstandingMessages = outstanding
	verify.NoError(f, subscriber.Receive(ctx, func(_ context.Context, m *pubsub.Message) {
		mu.Lock()
		defer mu.Unlock()
		if want := strconv.Itoa(next[m.OrderingKey]); string(m.Data) != want {
			t.Errorf("key %s gave %s, want %s", m.OrderingKey, m.Data, want)
		}
		m.Ack()
		if next[m.OrderingKey]++; seen == count-1 {
			cancel()
		}
		seen++
	}))

	cancel()
	if stats := f.server.Stats(subscription); stats.Backlog != 0 || stats.MostOutstanding != outstanding || reordered.Fired() == 0 {
		t.Errorf("stats are %+v after %d reorderings", stats, reordered.Fired())
	}
}

func TestALeaseEnds(t *testing.T) {
	f := setUp(t, &pb.Subscription{EnableExactlyOnceDelivery: true})
	f.server.SetSecond(time.Millisecond)
	f.publish("", "a")
	stale := f.pull(1, "a")
	f.await(func(s pubsubtest.Stats) bool { return s.Expired == 1 })
	f.server.SetSecond(time.Second)
	fresh := f.pull(1, "a")
	if err := f.ack(stale...); !strings.Contains(fmt.Sprint(status.Convert(err).Details()), "PERMANENT_FAILURE_INVALID_ACK_ID") {
		t.Errorf("a stale id gave %v", err)
	}
	verify.NoError(f, f.ack(fresh...))
	verify.NoError(f, f.ack(fresh...))
	f.await(func(s pubsubtest.Stats) bool { return s.Backlog == 0 && s.Acked == 1 })
}

func TestAKeyHasOneHolderAndComesAgainInOrder(t *testing.T) {
	f := setUp(t, &pb.Subscription{EnableMessageOrdering: true})
	f.publish("k", "1", "2", "3", "4")
	f.publish("other", "x")
	ids := f.pull(3, "1", "2", "3")
	f.pull(10, "x")
	verify.NoError(f, f.ack(ids[0], ids[2]))
	f.nack(ids[1])
	f.pull(10, "2", "3", "4")
}

func TestDeadLetters(t *testing.T) {
	f := setUp(t, &pb.Subscription{DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: topic + "-dead"}})
	f.publish("", "a")
	for range 5 {
		f.nack(f.pull(1, "a")...)
	}
	f.pull(1)
	if dead := f.server.Backlog(subscription + "-dead"); len(dead) != 1 || f.server.Stats(subscription).Backlog != 0 {
		t.Errorf("the dead letters are %v", dead)
	}
}

func TestSeekBringsBackOnlyWhatIsRetained(t *testing.T) {
	for retain, want := range map[bool][]string{true: {"a", "b"}, false: {"b"}} {
		f := setUp(t, &pb.Subscription{RetainAckedMessages: retain})
		f.publish("", "a", "b")
		verify.NoError(f, f.ack(f.pull(1, "a")...))
		f.seek(time.Unix(0, 0))
		f.pull(10, want...)
		f.seek(time.Now().Add(time.Second))
		f.pull(10)
	}
}

func TestRetentionEnds(t *testing.T) {
	f := setUp(t, &pb.Subscription{EnableMessageOrdering: true, MessageRetentionDuration: durationpb.New(10 * time.Minute)})
	f.publish("k", "a", "b")
	f.pull(1, "a")
	f.server.SetSecond(time.Microsecond)
	f.await(func(s pubsubtest.Stats) bool { return s.Backlog == 0 && s.Outstanding == 0 })
}

func TestLimits(t *testing.T) {
	f := setUp(t, &pb.Subscription{})
	x := []byte("x")
	for name, messages := range map[string][]*pb.PubsubMessage{
		"none":       nil,
		"many":       slices.Repeat([]*pb.PubsubMessage{{Data: x}}, 1001),
		"large":      {{Data: make([]byte, 10_000_000)}},
		"empty":      {{}},
		"mixed keys": {{Data: x, OrderingKey: "a"}, {Data: x, OrderingKey: "b"}},
		"long key":   {{Data: x, OrderingKey: strings.Repeat("k", 1025)}},
		"reserved":   {{Attributes: map[string]string{"google": "x"}}},
		"long value": {{Attributes: map[string]string{"a": strings.Repeat("v", 1025)}}},
	} {
		_, err := f.client.TopicAdminClient.Publish(t.Context(), &pb.PublishRequest{Topic: topic, Messages: messages})
		if code := status.Code(err); code != codes.InvalidArgument && code != codes.FailedPrecondition {
			t.Errorf("%s: got %v", name, err)
		}
	}
	f.publish("", "a")
	if err := f.ack(slices.Repeat(f.pull(10, "a"), 4000)...); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a large acknowledgement gave %v", err)
	}
}
