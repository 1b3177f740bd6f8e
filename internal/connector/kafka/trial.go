package kafka

import (
	"context"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/locallog"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearse implements [connector.Rehearser].
func (c *SinkConfig) Rehearse(schema record.Schema, _ connector.Feed) (format.Part, error) {
	limits := rules{maxBytes: defaultMaxBytes, remedy: "shorten it, unless the topic takes more than Kafka's default"}
	return message.Rehearsal(&c.Encoding, schema, limits.Refuse)
}

// Peek implements [connector.Peeker]. It joins no group.
func (c *SourceConfig) Peek(ctx context.Context, env *connector.Env, limit int, emit func(*record.Batch) error) error {
	emit, err := c.Decoded(emit)
	if err != nil {
		return err
	}
	if env.LocalDir != "" {
		return localService.Peek(ctx, env, locallog.Source{Topic: c.Topic, Subscription: c.Group, Start: c.Start}, limit, emit)
	}
	cluster, err := connect(env, &c.Connection)
	if err != nil {
		return err
	}
	defer cluster.close()
	var byTopic map[string]connector.Offsets
	if c.Group != "" {
		if byTopic, err = cluster.cursors(ctx, c.Group); err != nil {
			return err
		}
	}
	return cluster.peek(ctx, c.Topic, func(log connector.Log) error {
		return logs.Peek(ctx, env, log, byTopic[c.Topic], c.Start, limit, emit)
	})
}
