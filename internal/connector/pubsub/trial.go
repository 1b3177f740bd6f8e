package pubsub

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/local"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearse implements [connector.Rehearser].
func (c *SinkConfig) Rehearse(schema record.Schema, _ connector.Feed) (format.Part, error) {
	return message.Rehearsal(&c.Encoding, schema, new(publisher).Refuse)
}

// mostPeeked bounds the messages that a look keeps from the subscription's readers.
const mostPeeked = 1000

// Peek implements [connector.Peeker].
func (c *SourceConfig) Peek(ctx context.Context, env *connector.Env, limit int, emit func(*record.Batch) error) error {
	name, err := subscriptions.resolve(ctx, env, c.Subscription)
	if err != nil {
		return err
	}
	d := newDriver(env)
	defer d.close()
	if _, err := d.getSubscription(ctx, name); status.Code(err) == codes.NotFound && c.Topic != "" {
		return c.peekTopic(ctx, env, d, name, emit)
	}
	if emit, err = c.Decoded(emit); err != nil {
		return err
	}
	if env.LocalDir == "" {
		limit = min(limit, mostPeeked)
	}
	return show(ctx, env, name, limit, emit)
}

// peekTopic passes on what a new subscription would get, which under --local is all that the topic has kept.
func (c *SourceConfig) peekTopic(ctx context.Context, env *connector.Env, d driver, name string, emit func(*record.Batch) error) error {
	topic, err := topics.resolve(ctx, env, c.Topic)
	if err != nil {
		return err
	}
	store, isLocal := d.(*localDriver)
	if !isLocal {
		return fmt.Errorf("subscription %s does not exist yet, and a look creates none; run the pipeline, or: "+
			"kakehi subscription create pubsub %[1]s --topic %s --ordering", name, topic)
	}
	decoder, err := c.NewDecoder()
	if err != nil {
		return err
	}
	err = store.view(ctx, func(tx *local.Tx) error {
		t, err := get[localTopic](tx, topicKind, topic)
		for from := int64(0); err == nil; {
			var messages []record.Message
			if messages, err = tx.ReadLog(t.Log, from, deliveryBytes); len(messages) == 0 {
				break
			}
			from = messages[len(messages)-1].Offset + 1
			(&localSubscription{Log: t.Log}).identify(messages)
			unpack(messages, name)
			err = decoder.Decode(messages, emit)
		}
		return err
	})
	if status.Code(err) == codes.NotFound {
		return nil // the topic would appear on first use, empty
	}
	return err
}
