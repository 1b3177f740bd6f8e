package pubsublite

import (
	"cmp"
	"context"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/locallog"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearse implements [connector.Rehearser].
func (c *SinkConfig) Rehearse(schema record.Schema, _ connector.Feed) (format.Part, error) {
	return message.Rehearsal(&c.Encoding, schema, refuse)
}

// Peek implements [connector.Peeker]. The service itself can be read only through a subscription that exists.
func (c *SourceConfig) Peek(ctx context.Context, env *connector.Env, limit int, emit func(*record.Batch) error) error {
	subscription, topic, err := c.names()
	if err != nil {
		return err
	}
	if emit, err = c.Decoded(emit); err != nil {
		return err
	}
	s, err := connect(ctx, env, &subscription.place)
	if err != nil {
		return err
	}
	defer s.Close()
	if env.LocalDir == "" {
		return s.show(ctx, subscription, limit, emit)
	}
	source := locallog.Source{Subscription: subscription.String(), Start: c.Start}
	if topic.place = cmp.Or(topic.place, subscription.place); topic.id != "" {
		source.Topic = topic.String()
	}
	return localLogs.Peek(ctx, env, source, limit, emit)
}
