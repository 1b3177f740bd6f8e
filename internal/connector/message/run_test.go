package message_test

import (
	"context"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

// owner keeps the messages that it is given, and refuses some.
type owner struct {
	message.Publisher
	got []*record.Message
}

func (*owner) Refuse(m *record.Message) string {
	if len(m.Data)%3 == 1 {
		return "no"
	}
	return ""
}

func (o *owner) Publish(_ context.Context, messages []record.Message) error {
	for i := range messages {
		o.got = append(o.got, &messages[i])
	}
	return nil
}

type borrower struct{ owner }

func (*borrower) BorrowsMessages() {}

func (b *borrower) Publish(_ context.Context, messages []record.Message) error {
	for i := range messages {
		b.got = append(b.got, messages[i].Clone())
	}
	return nil
}

func TestReusedMessagesKeepNothingOfEarlierOnes(t *testing.T) {
	publish := func(p message.Publisher) {
		sink, err := message.NewSink(&message.Encoding{}, record.MessageSchema, connector.Destination{}, p)
		verify.NoError(t, err)
		stage, err := sink.Stage(t.Context(), "")
		verify.NoError(t, err)
		part, random := stage.NewPart(), rand.New(rand.NewPCG(1, 2))
		for range 30 {
			_, err := part.Write(recordtest.Batch(random, record.MessageSchema, 1+random.IntN(20)))
			verify.NoError(t, err)
			verify.NoError(t, part.Flush())
		}
	}
	var owns owner
	var borrows borrower
	publish(&owns)
	publish(&borrows)
	if len(borrows.got) != len(owns.got) || len(owns.got) < 100 {
		t.Fatalf("got %d messages, want %d and many", len(borrows.got), len(owns.got))
	}
	for i, m := range owns.got {
		if !reflect.DeepEqual(borrows.got[i], m.Clone()) {
			t.Fatalf("message %d is %+v, want %+v", i, borrows.got[i], m)
		}
	}
}
