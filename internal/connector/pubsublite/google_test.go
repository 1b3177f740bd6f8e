package pubsublite_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/pubsub" //nolint:staticcheck // pscompat is built on it
	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"
	"cloud.google.com/go/pubsublite/pscompat"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

// randomMessages returns the same messages in our form and in Google's. Each has a key of its own.
func randomMessages(count int) (ours []record.Message, theirs map[string]*pb.PubSubMessage) {
	random := rand.New(rand.NewPCG(1, 2))
	someBytes := func() []byte {
		b := make([]byte, random.IntN(1<<random.IntN(10)))
		for i := range b {
			b[i] = byte(random.Uint32())
		}
		return b
	}
	theirs = map[string]*pb.PubSubMessage{}
	for i := range count {
		m := record.Message{Key: fmt.Append(someBytes(), " ", i), Data: someBytes()}
		their := &pb.PubSubMessage{Key: m.Key, Data: m.Data, Attributes: map[string]*pb.AttributeValues{}}
		if i%4 > 0 {
			m.EventTime = time.UnixMicro(random.Int64N(1<<55) - 1<<54).UTC()
			their.EventTime = timestamppb.New(m.EventTime)
		}
		for _, key := range []string{"", "a", "b", "属性"} {
			if values := make([][]byte, random.IntN(4)); random.IntN(2) == 0 {
				for j := range values {
					values[j] = someBytes()
				}
				m.Attributes = append(m.Attributes, record.Attribute{Key: key, Values: values})
				their.Attributes[key] = &pb.AttributeValues{Values: values}
			}
		}
		ours, theirs[string(m.Key)] = append(ours, m), their
	}
	return ours, theirs
}

func content(m record.Message) string {
	return fmt.Sprintf("%q %v %q", m.Data, m.EventTime, m.Attributes)
}

func TestGooglesClientAgreesOnEveryMessageAndItsPartition(t *testing.T) {
	const count = 500
	w := newWorld(t, 7)
	ours, theirs := randomMessages(count)

	settings := pscompat.DefaultPublishSettings
	settings.MessageTransformer = func(from *pubsub.Message, to *pb.PubSubMessage) error {
		proto.Merge(to, theirs[from.OrderingKey])
		return nil
	}
	publisher, err := pscompat.NewPublisherClientWithSettings(w.ctx, topic, settings, w.server.ClientOptions()...)
	verify.NoError(w, err)
	for _, m := range ours {
		publisher.Publish(w.ctx, &pubsub.Message{OrderingKey: string(m.Key)})
	}
	publisher.Stop()
	verify.NoError(w, publisher.Error())

	read := map[string]record.Message{}
	for _, m := range w.drain() {
		read[string(m.Key)] = m
	}
	verify.Equal(w, len(read), count, "messages that we read")
	for _, want := range ours {
		got := read[string(want.Key)]
		verify.Equal(w, content(got), content(want), "a message that we read")
	}

	// Google's subscriber goes on from the cursors that we mirrored, so it gets only these.
	w.publish(w.sink(), ours...)
	receiving := pscompat.DefaultReceiveSettings
	receiving.MessageTransformer = func(from *pb.SequencedMessage, to *pubsub.Message) error {
		if to.OrderingKey = string(from.Message.Key); !proto.Equal(from.Message, theirs[to.OrderingKey]) {
			return fmt.Errorf("got %v, want %v", from.Message, theirs[to.OrderingKey])
		}
		return nil
	}
	subscriber, err := pscompat.NewSubscriberClientWithSettings(w.ctx, subscription, receiving, w.server.ClientOptions()...)
	verify.NoError(w, err)
	ctx, stop := context.WithCancel(w.ctx)
	defer stop()
	var mu sync.Mutex
	received := map[string]bool{}
	verify.NoError(w, subscriber.Receive(ctx, func(_ context.Context, m *pubsub.Message) {
		mu.Lock()
		defer mu.Unlock()
		m.Ack()
		before := read[m.OrderingKey]
		if at, err := pscompat.ParseMessageMetadata(m.ID); err != nil || int64(at.Partition) != before.Partition || at.Offset <= before.Offset {
			t.Errorf("we published at %s the key that Google's client published at %s", m.ID, before.Identity())
		}
		if received[m.OrderingKey] = true; len(received) == count {
			stop()
		}
	}))

	verify.Equal(w, len(received), count, "messages that Google's client read")
}
