package litetest_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"cloud.google.com/go/pubsub" //nolint:staticcheck // pscompat is built on it
	"cloud.google.com/go/pubsublite"
	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"
	"cloud.google.com/go/pubsublite/pscompat"
	"google.golang.org/api/iterator"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/cloudtest/litetest"
	"github.com/kakehi/kakehi/internal/verify"
)

const (
	zone         = "projects/demo/locations/us-central1-a"
	topic        = zone + "/topics/numbers"
	subscription = zone + "/subscriptions/reader"
)

func TestMain(m *testing.M) {
	os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "missing.json")
	os.Exit(m.Run())
}

func wantCode(t *testing.T, what string, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("%s: got %v, want %s", what, err, want)
	}
}

func start(t *testing.T, partitions int) *litetest.Server {
	t.Parallel()
	s := litetest.New(t)
	s.CreateTopic(topic, partitions)
	s.CreateSubscription(subscription, topic)
	return s
}

func newAdmin(t *testing.T, s *litetest.Server) *pubsublite.AdminClient {
	admin, err := pubsublite.NewAdminClient(t.Context(), "us-central1", s.ClientOptions()...)
	verify.NoError(t, err)
	t.Cleanup(func() { admin.Close() })
	return admin
}

func fill(s *litetest.Server, partition int64, count int) {
	for i := range count {
		s.Append(topic, partition, &pb.PubSubMessage{Data: []byte(strconv.Itoa(i))})
	}
}

// receive runs Google's subscriber, which acknowledges everything, until the test ends.
func receive(t *testing.T, s *litetest.Server) <-chan *pubsub.Message {
	client, err := pscompat.NewSubscriberClient(context.Background(), subscription, s.ClientOptions()...)
	verify.NoError(t, err)
	messages, ended := make(chan *pubsub.Message, 10_000), make(chan error)
	go func() {
		ended <- client.Receive(t.Context(), func(_ context.Context, m *pubsub.Message) {
			messages <- m
			m.Ack()
		})
	}()
	t.Cleanup(func() { verify.NoError(t, <-ended) })
	return messages
}

func next(t *testing.T, messages <-chan *pubsub.Message) *pubsub.Message {
	t.Helper()
	select {
	case m := <-messages:
		return m
	case <-time.After(30 * time.Second):
		t.Fatal("no message came")
		return nil
	}
}

func wantIDs(t *testing.T, messages <-chan *pubsub.Message, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if got := next(t, messages).ID; got != id {
			t.Fatalf("got message %s, want %s", got, id)
		}
	}
}

func TestGooglesClientsCarryEachMessageOnceThroughFaults(t *testing.T) {
	const count, keys = 6000, 20
	s := start(t, 4)
	faults := []*cloudtest.Injected{
		s.Inject(litetest.Fault{Op: "Publish/reply", Skip: 3, Times: 4, Code: codes.Unavailable}),
		s.Inject(litetest.Fault{Op: "Subscribe/reply", Skip: 1, Times: 2, Code: codes.Unavailable}),
		s.Inject(litetest.Fault{Op: "StreamingCommitCursor/reply", Code: codes.Unavailable}),
		s.Inject(litetest.Fault{Op: "AssignPartitions", Code: codes.Unavailable}),
	}
	publisher, err := pscompat.NewPublisherClient(t.Context(), topic, s.ClientOptions()...)
	verify.NoError(t, err)
	for i := range count {
		publisher.Publish(t.Context(), &pubsub.Message{OrderingKey: strconv.Itoa(i % keys), Data: []byte(strconv.Itoa(i / keys))})
	}
	publisher.Stop()
	verify.NoError(t, publisher.Error())

	heads, stored := map[int64]int64{}, 0
	for partition := range int64(4) {
		heads[partition] = int64(len(s.Messages(topic, partition)))
		stored += int(heads[partition])
	}
	if stored != count {
		t.Fatalf("%d messages are stored, want %d", stored, count)
	}
	messages, seen := receive(t, s), map[string]int{}
	for range count {
		m := next(t, messages)
		if string(m.Data) != strconv.Itoa(seen[m.OrderingKey]) {
			t.Fatalf("key %s: got %s, want %d", m.OrderingKey, m.Data, seen[m.OrderingKey])
		}
		seen[m.OrderingKey]++
	}
	verify.Eventually(t, "the cursors at the heads", func() bool { return maps.Equal(s.Cursors(subscription), heads) })
	for i, fault := range faults {
		if fault.Fired() == 0 {
			t.Errorf("fault %d never fired", i)
		}
	}
}

func TestASeekWaitsForSubscribersAndResetsThem(t *testing.T) {
	s := start(t, 1)
	admin := newAdmin(t, s)
	fill(s, 0, 2)
	s.Append(topic, 0, &pb.PubSubMessage{EventTime: timestamppb.New(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))})
	superseded, err := admin.SeekSubscription(t.Context(), subscription, pubsublite.End)
	verify.NoError(t, err)
	offline, err := admin.SeekSubscription(t.Context(), subscription, pubsublite.EventTime(time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)))
	verify.NoError(t, err)
	_, err = superseded.Wait(t.Context())
	wantCode(t, "a superseded seek", err, codes.Aborted)
	if offline.Done() || len(s.Cursors(subscription)) != 0 {
		t.Error("the seek took effect with no subscriber")
	}
	messages := receive(t, s)
	wantIDs(t, messages, "0:2")
	_, err = offline.Wait(t.Context())
	verify.NoError(t, err)

	s.Trim(topic, 0, 1)
	online, err := admin.SeekSubscription(t.Context(), subscription, pubsublite.Beginning)
	verify.NoError(t, err)
	wantIDs(t, messages, "0:1", "0:2")
	_, err = online.Wait(t.Context())
	verify.NoError(t, err)
	if about, err := online.Metadata(); err != nil || about.Verb != "seek" || about.EndTime.IsZero() {
		t.Errorf("metadata = %+v, %v", about, err)
	}
}

func TestSubscribersShareThePartitionsAndGetNewOnes(t *testing.T) {
	s := start(t, 1)
	assignments := s.Inject(litetest.Fault{Op: "AssignPartitions/reply", Times: -1})
	first := receive(t, s)
	fill(s, 0, 1)
	wantIDs(t, first, "0:0")
	second := receive(t, s)
	verify.Eventually(t, "the second subscriber join", func() bool { return assignments.Fired() == 2 })
	_, err := newAdmin(t, s).UpdateTopic(t.Context(), pubsublite.TopicConfigToUpdate{Name: topic, PartitionCount: 3})
	verify.NoError(t, err)
	fill(s, 1, 1)
	fill(s, 2, 1)
	wantIDs(t, second, "1:0")
	wantIDs(t, first, "2:0")
}

func TestAdminClient(t *testing.T) {
	s := start(t, 2)
	admin, ctx := newAdmin(t, s), t.Context()
	const region = "projects/demo/locations/us-central1"
	good := pubsublite.TopicConfig{
		Name: zone + "/topics/other", PartitionCount: 1, PublishCapacityMiBPerSec: 4, SubscribeCapacityMiBPerSec: 8,
		PerPartitionBytes: 30 << 30, RetentionDuration: time.Hour,
	}
	for what, spoil := range map[string]func(*pubsublite.TopicConfig){
		"no partitions":               func(c *pubsublite.TopicConfig) { c.PartitionCount = 0 },
		"too little storage":          func(c *pubsublite.TopicConfig) { c.PerPartitionBytes-- },
		"too much throughput":         func(c *pubsublite.TopicConfig) { c.PublishCapacityMiBPerSec = 17 },
		"a reserved id":               func(c *pubsublite.TopicConfig) { c.Name = zone + "/topics/google" },
		"a region and no reservation": func(c *pubsublite.TopicConfig) { c.Name = region + "/topics/other" },
	} {
		bad := good
		spoil(&bad)
		_, err := admin.CreateTopic(ctx, bad)
		wantCode(t, what, err, codes.InvalidArgument)
	}
	want := []string{}
	for i := range 4 {
		good.Name = fmt.Sprintf("%s/topics/more%d", zone, i)
		created, err := admin.CreateTopic(ctx, good)
		verify.NoError(t, err)
		want = append(want, created.Name)
	}
	_, err := admin.CreateTopic(ctx, good)
	wantCode(t, "a second topic of one name", err, codes.AlreadyExists)
	_, err = admin.CreateReservation(ctx, pubsublite.ReservationConfig{Name: region + "/reservations/shared", ThroughputCapacity: 4})
	verify.NoError(t, err)
	good.Name, good.ThroughputReservation = region+"/topics/regional", region+"/reservations/shared"
	_, err = admin.CreateTopic(ctx, good)
	verify.NoError(t, err)

	var got []string
	for topics := admin.Topics(ctx, zone); ; {
		config, err := topics.Next()
		if err == iterator.Done { //nolint:errorlint // as the client documents
			break
		}
		verify.NoError(t, err)
		got = append(got, config.Name)
	}
	if want = append(want, "projects/"+litetest.ProjectNumber("demo")+"/locations/us-central1-a/topics/numbers"); !slices.Equal(got, want) {
		t.Errorf("topics = %q, want %q", got, want)
	}

	fill(s, 1, 3)
	late := pubsublite.SubscriptionConfig{Name: zone + "/subscriptions/late", Topic: topic, DeliveryRequirement: pubsublite.DeliverImmediately}
	_, err = admin.CreateSubscription(ctx, late)
	verify.NoError(t, err)
	if cursors := s.Cursors(late.Name); cursors[1] != 3 {
		t.Errorf("a subscription that skips the backlog has the cursors %v", cursors)
	}
	verify.NoError(t, admin.DeleteSubscription(ctx, late.Name))
	_, err = admin.Subscription(ctx, late.Name)
	wantCode(t, "a deleted subscription", err, codes.NotFound)
	verify.NoError(t, admin.DeleteTopic(ctx, topic))
	_, err = admin.TopicPartitionCount(ctx, topic)
	wantCode(t, "a deleted topic", err, codes.NotFound)
}

func dial(t *testing.T, s *litetest.Server) (context.Context, *grpc.ClientConn) {
	conn, err := grpc.NewClient(s.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	verify.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return metadata.AppendToOutgoingContext(t.Context(), "x-goog-request-params", "partition=0&topic="+topic+"&subscription="+subscription), conn
}

func TestTokensAndSeeksWithinAStream(t *testing.T) {
	s := start(t, 1)
	fill(s, 0, 10)
	ctx, conn := dial(t, s)
	stream, err := pb.NewSubscriberServiceClient(conn).Subscribe(ctx)
	verify.NoError(t, err)
	ask := func(request *pb.SubscribeRequest) (*pb.SubscribeResponse, error) {
		verify.NoError(t, stream.Send(request))
		return stream.Recv()
	}
	grant := func(messages, bytes int64, want ...int64) {
		t.Helper()
		reply, err := ask(&pb.SubscribeRequest{Request: &pb.SubscribeRequest_FlowControl{FlowControl: &pb.FlowControlRequest{AllowedMessages: messages, AllowedBytes: bytes}}})
		verify.NoError(t, err)
		var got []int64
		for _, m := range reply.GetMessages().GetMessages() {
			got = append(got, m.Cursor.Offset)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got offsets %v, want %v", got, want)
		}
	}
	seek := func(offset int64) error {
		_, err := ask(&pb.SubscribeRequest{Request: &pb.SubscribeRequest_Seek{Seek: &pb.SeekRequest{Target: &pb.SeekRequest_Cursor{Cursor: &pb.Cursor{Offset: offset}}}}})
		return err
	}
	_, err = ask(&pb.SubscribeRequest{Request: &pb.SubscribeRequest_Initial{Initial: &pb.InitialSubscribeRequest{Subscription: subscription}}})
	verify.NoError(t, err)
	grant(2, 3*256, 0, 1)
	grant(5, 255, 2)
	verify.NoError(t, seek(7))
	grant(1, 10*256, 7)
	wantCode(t, "a seek past the head", seek(11), codes.OutOfRange)
}

func TestPublishRefusals(t *testing.T) {
	ctx, conn := dial(t, start(t, 1))
	for what, request := range map[string]*pb.MessagePublishRequest{
		"no messages":           {},
		"too many":              {Messages: slices.Repeat([]*pb.PubSubMessage{{}}, 1001)},
		"too large":             {Messages: []*pb.PubSubMessage{{Data: make([]byte, 3584<<10)}}},
		"a gap in the sequence": {Messages: []*pb.PubSubMessage{{}}, FirstSequenceNumber: 1},
	} {
		stream, err := pb.NewPublisherServiceClient(conn).Publish(ctx)
		verify.NoError(t, err)
		verify.NoError(t, stream.Send(&pb.PublishRequest{RequestType: &pb.PublishRequest_InitialRequest{InitialRequest: &pb.InitialPublishRequest{Topic: topic, ClientId: make([]byte, 16)}}}))
		_, err = stream.Recv()
		verify.NoError(t, err)
		verify.NoError(t, stream.Send(&pb.PublishRequest{RequestType: &pb.PublishRequest_MessagePublishRequest{MessagePublishRequest: request}}))
		_, err = stream.Recv()
		wantCode(t, what, err, codes.InvalidArgument)
	}
}

func TestStats(t *testing.T) {
	s := start(t, 1)
	fill(s, 0, 10)
	s.Trim(topic, 0, 4)
	ctx, conn := dial(t, s)
	stats := pb.NewTopicStatsServiceClient(conn)
	head, err := stats.ComputeHeadCursor(ctx, &pb.ComputeHeadCursorRequest{Topic: topic})
	verify.NoError(t, err)
	kept, err := stats.ComputeMessageStats(ctx, &pb.ComputeMessageStatsRequest{Topic: topic, EndCursor: &pb.Cursor{Offset: 99}})
	verify.NoError(t, err)
	if head.HeadCursor.Offset != 10 || kept.MessageCount != 6 || kept.MessageBytes != 6*256 {
		t.Errorf("head %v, stats %v", head, kept)
	}
	at := func(when time.Time) *pb.Cursor {
		target := &pb.TimeTarget{Time: &pb.TimeTarget_PublishTime{PublishTime: timestamppb.New(when)}}
		reply, err := stats.ComputeTimeCursor(ctx, &pb.ComputeTimeCursorRequest{Topic: topic, Target: target})
		verify.NoError(t, err)
		return reply.Cursor
	}
	if past, future := at(kept.MinimumPublishTime.AsTime()), at(time.Now().Add(time.Hour)); past.GetOffset() != 4 || future != nil {
		t.Errorf("the oldest time is at %v, and the future at %v", past, future)
	}
}
