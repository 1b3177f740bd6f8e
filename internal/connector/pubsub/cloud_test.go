package pubsub

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/kakehi/kakehi/internal/cloudtest/pubsubtest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

// inject adds a fault that must have fired by the end of the test.
func (w *world) inject(f pubsubtest.Fault) {
	injected := w.server.Inject(f)
	w.Cleanup(func() {
		if injected.Fired() == 0 {
			w.Errorf("%+v never fired", f)
		}
	})
}

func (w *world) subscribeWith(config *pb.Subscription) *world {
	config.Name, config.Topic = subscriptionName, topicName
	verify.NoError(w, w.server.CreateSubscription(config))
	return w
}

func TestLeasesOutlastASlowSink(t *testing.T) {
	w := serverWorld(t).ready()
	w.server.SetSecond(second)
	texts := numbered(0, 3000, 0) // more ids than one request takes
	w.publish(texts...)
	w.inject(pubsubtest.Fault{Op: "ModifyAckDeadline", Code: codes.Unavailable})
	q := w.open(false)
	w.sameSet(w.take(q, len(texts)), texts)
	verify.Eventually(w, "more than a lease to pass", func() bool { return w.stats().Extended >= 5*len(texts) })
	verify.NoError(w, q.Ack(w.Context()))
	verify.NoError(w, q.Close())
	if s := w.stats(); s.Delivered != len(texts) || s.Backlog != 0 {
		t.Errorf("stats are %+v", s)
	}
	w.logged("extending the leases of messages failed")
}

func TestASilentConnectionIsOpenedAgain(t *testing.T) {
	w := serverWorld(t).ready()
	w.publish("before")
	q := w.open(false)
	w.take(q, 1)
	if w.server.Freeze() == 0 {
		t.Fatal("no connection froze")
	}
	w.server.SetSecond(second)
	w.publish("during")
	w.equal(w.take(q, 1), []string{"during"})
	w.logged("will be tried again")
	verify.NoError(w, q.Ack(w.Context()))
	verify.NoError(w, q.Close())
	w.equal(w.show(0), nil)
}

func TestDrainLosesNothingToABadStream(t *testing.T) {
	for name, f := range map[string]pubsubtest.Fault{
		"refused":    {Op: "StreamingPull", Code: codes.Unavailable, Times: 2},
		"slow start": {Op: "StreamingPull", Delay: 6 * 30 * time.Millisecond},
		"broken":     {Op: pubsubtest.Deliver, Skip: 1, Code: codes.Unavailable},
		"silent":     {Op: pubsubtest.Deliver, Skip: 1, Silence: true},
		"repeating":  {Op: pubsubtest.Deliver, Times: -1, Repeat: true, Reorder: true},
		"late token": {Op: "StreamingPull", Code: codes.Unauthenticated, Times: 2},
		"lost acks":  {Op: "Acknowledge", Times: 2, Code: codes.Internal},
	} {
		t.Run(name, func(t *testing.T) {
			w := serverWorld(t).ready()
			w.server.SetSecond(second)
			texts := numbered(0, 2500, 5)
			w.publish(texts...)
			w.inject(f)
			w.sameByKey(firsts(w.drain()), texts)
			if s := w.stats(); s.Backlog != 0 {
				t.Errorf("stats are %+v", s)
			}
		})
	}
}

func TestDrainOutlastsTheLeasesOfAKilledRun(t *testing.T) {
	w := serverWorld(t).ready()
	set(t, &emulated, func() bool { return false })
	w.server.SetSecond(second)
	w.publish("held")
	dead := newDriver(w.env)
	s, err := dead.subscribe(w.Context(), subscriptionName, false)
	verify.NoError(w, err)
	verify.Eventually(w, "a message", func() bool {
		d, err := s.receive(w.Context())
		verify.NoError(w, err)
		return len(d.messages) > 0
	})

	verify.NoError(w, dead.close())
	verify.Eventually(w, "the server to notice", func() bool { return w.stats().OpenStreams == 0 })
	w.publish("later")
	w.sameSet(w.drain(), []string{"held", "later"})
}

func TestDrainEndsWhereNoPingIsAnswered(t *testing.T) {
	w := serverWorld(t).ready()
	set(t, &second, 10*time.Millisecond)
	w.inject(pubsubtest.Fault{Op: "StreamingPull", Times: -1, Silence: true})
	w.equal(w.drain(), nil)
}

func TestDroppedConnections(t *testing.T) {
	w := serverWorld(t).ready()
	w.server.SetSecond(second)
	w.publish("a")
	q := w.open(false)
	w.take(q, 1)
	w.server.DropConnections()
	verify.NoError(w, q.Ack(w.Context()))
	verify.Eventually(w, "the acknowledgement and a new stream", func() bool { return w.stats().Backlog == 0 && w.stats().Streams > 1 })
	w.publish("b")
	w.equal(w.take(q, 1), []string{"b"})
}

func TestExactlyOnceSubscription(t *testing.T) {
	w := serverWorld(t).subscribeWith(&pb.Subscription{EnableExactlyOnceDelivery: true})
	set(t, &second, time.Second)
	texts := numbered(0, 1500, 0)
	w.publish(texts...)
	q := w.open(false)
	w.take(q, len(texts))
	w.server.ExpireLeases()
	w.take(q, len(texts))
	w.inject(pubsubtest.Fault{Op: "Acknowledge", Skip: 1, Times: 2, FailIDs: true})
	verify.NoError(w, q.Ack(w.Context()))
	verify.NoError(w, q.Close())
	if w.logged("messages=1500"); w.stats().Backlog != 0 {
		t.Errorf("stats are %+v", w.stats())
	}
}

func TestAckRequestsFit(t *testing.T) {
	ids := slices.Repeat([]string{strings.Repeat("i", 900)}, 2000)
	lists := ackRequests([]*delivery{{ackIDs: ids[:700]}, {ackIDs: ids[700:]}})
	for _, list := range lists {
		if size := proto.Size(&pb.AcknowledgeRequest{Subscription: subscriptionName, AckIds: list}); size > 512_000 {
			t.Errorf("a request has %d bytes", size)
		}
	}
	if got := slices.Concat(lists...); !slices.Equal(got, ids) {
		t.Errorf("%d ids are left", len(got))
	}
}

func TestCloseSaysWhenAcknowledgingFails(t *testing.T) {
	for _, code := range []codes.Code{codes.PermissionDenied, codes.Unavailable} {
		w := serverWorld(t).ready()
		w.publish("a")
		w.inject(pubsubtest.Fault{Op: "Acknowledge", Times: -1, Code: code})
		ctx, cancel := context.WithCancel(w.Context())
		q, err := (&SourceConfig{Subscription: "reader"}).OpenQueue(ctx, w.env, connector.StreamOptions{})
		verify.NoError(w, err)
		w.take(q, 1)
		verify.NoError(w, q.Ack(ctx))
		cancel()
		verify.Error(w, q.Close(), "not acknowledged, and may come again")
	}
}

func TestReadNamesWhatStopsIt(t *testing.T) {
	w := serverWorld(t).ready()
	read := func(q connector.Queue) error { return q.Read(w.Context(), collect(new([]string))) }
	w.inject(pubsubtest.Fault{Op: "StreamingPull", Code: codes.PermissionDenied})
	verify.Error(w, read(w.open(false)), "grant roles/pubsub.subscriber")
	q := w.open(false)
	verify.NoError(w, Kind.Subscriptions.Delete(w.Context(), w.env, "reader"))
	verify.Error(w, read(q), subscriptionName+" does not exist")
}

func TestTheNarrowRolesAreEnough(t *testing.T) {
	w := serverWorld(t).ready()
	w.inject(pubsubtest.Fault{Op: "GetTopic", Times: -1, Code: codes.PermissionDenied})
	w.inject(pubsubtest.Fault{Op: "GetSubscription", Times: -1, Code: codes.PermissionDenied})
	w.publish("a")
	verify.Error(w, Kind.Show(w.Context(), w.env, "reader", 0, nil), "grant roles/pubsub.viewer")
	w.equal(w.take(w.openWith(&SourceConfig{Subscription: "reader", Topic: "events"}, false), 1), []string{"a"})
	w.logged("cannot be checked")
}

func TestPublishingNamesWhatStopsIt(t *testing.T) {
	w := serverWorld(t)
	_, err := w.write()
	verify.Error(w, err, "kakehi topic create pubsub "+topicName)
	w.ready().inject(pubsubtest.Fault{Op: "Publish", Code: codes.PermissionDenied})
	_, err = w.write(record.Message{Data: []byte("a")})
	verify.Error(w, err, "grant roles/pubsub.publisher")
}

func TestPublishingRidesOutAnOutageInOrder(t *testing.T) {
	w := serverWorld(t).ready()
	set(t, &second, 10*time.Millisecond)
	w.inject(pubsubtest.Fault{Op: "Publish", Skip: 1, Times: 3, Code: codes.Unavailable})
	w.inject(pubsubtest.Fault{Op: "Publish", Skip: 4, LoseReply: true})
	w.inject(pubsubtest.Fault{Op: "Publish", Skip: 5, Code: codes.Unauthenticated})
	w.inject(pubsubtest.Fault{Op: "Publish", Skip: 6, Delay: time.Hour})
	texts := slices.Concat(numbered(0, 9000, 3), numbered(0, 2500, 0))
	w.publish(texts...)
	var got []string
	for _, m := range w.server.Backlog(subscriptionName) {
		got = append(got, string(m.GetData()))
	}
	w.sameByKey(firsts(got), texts)
	w.logged("publishing to " + topicName + " failed")
}

func TestPublishingIsNotHeldToTheCallsOfOneConnection(t *testing.T) {
	w := serverWorld(t).ready()
	set(t, &second, time.Second)
	held := w.server.Inject(pubsubtest.Fault{Op: "Publish", Times: -1, Delay: time.Hour})
	messages := make([]record.Message, parallelRequests)
	for i := range messages {
		messages[i] = record.Message{Key: []byte(strconv.Itoa(i)), Data: []byte("a")}
	}
	d := newDriver(w.env)
	ctx, cancel := context.WithCancel(w.Context())
	var publishing sync.WaitGroup
	defer func() {
		cancel()
		publishing.Wait()
		verify.NoError(w, d.close())
	}()
	publishing.Go(func() { _ = d.publish(ctx, topicName, messages) })
	verify.Eventually(w, "every request at once", func() bool { return held.Fired() >= parallelRequests })
}

func TestShowSparesADeadLetterPolicy(t *testing.T) {
	w := serverWorld(t)
	verify.NoError(w, w.server.CreateTopic(topicName+"-dead"))
	w.subscribeWith(&pb.Subscription{DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: topicName + "-dead"}}).publish("a")
	if verify.Error(w, Kind.Show(w.Context(), w.env, "reader", 0, nil), "dead-letter policy"); w.stats().Delivered != 0 {
		t.Errorf("stats are %+v", w.stats())
	}
}

func TestSeekingBackNeedsRetention(t *testing.T) {
	w := serverWorld(t).subscribeWith(&pb.Subscription{})
	verify.Error(w, w.seek(connector.Start{}), "--retain-acked-messages")
	verify.NoError(w, w.seek(connector.Start{Time: time.Now().Add(-time.Hour)}))
	w.logged("will not come again")
}

func TestARegionChoosesTheEndpointUnlessThereIsAnEmulator(t *testing.T) {
	for emulator, want := range map[string]string{"": "us-east1-pubsub.googleapis.com:443", "127.0.0.1:1": ""} {
		t.Setenv(emulatorVariable, emulator)
		if got := newRegionalDriver(&connector.Env{}, "us-east1").(*cloudDriver).endpoint(); got != want {
			t.Errorf("with the emulator at %q, the endpoint is %q", emulator, got)
		}
	}
	if err := (&SinkConfig{Topic: "orders", Region: "example.com/"}).Validate(); err == nil {
		t.Error("a host passed for a region")
	}
}
