package pubsublite

import (
	"context"
	"path"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/locallog"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
)

var localLogs = locallog.Service{
	Name: "pubsublite", Noun: "subscription",
	Defaults: locallog.Topic{Partitions: 1, Size: minSize, PublishMiB: minMiB, SubscribeMiB: minMiB},
}

// standIn is the service under --local. It keeps resources by their full names.
type standIn struct{ env *connector.Env }

func (standIn) Close() error { return nil }

func (s standIn) openLog(ctx context.Context, subscription, topic name, config *SourceConfig) (connector.Log, error) {
	source := locallog.Source{Subscription: subscription.String(), Start: config.Start, Decoding: config.Decoding}
	if topic.id != "" {
		source.Topic = topic.String()
	}
	return localLogs.OpenLog(ctx, s.env, source)
}

func (s standIn) newPublisher(topic name) (message.Publisher, connector.Destination) {
	p, destination := localLogs.NewPublisher(s.env, locallog.Sink{Topic: topic.String(), Route: newRouter().route, Refuse: refuse})
	return localPublisher{p}, destination
}

// localPublisher stores messages as the service would deliver them.
type localPublisher struct{ locallog.Publisher }

func (p localPublisher) Publish(ctx context.Context, messages []record.Message) error {
	for i := range messages {
		message.Normalize(&messages[i])
	}
	return p.Publisher.Publish(ctx, messages)
}

func (s standIn) show(ctx context.Context, subscription name, limit int, emit func(*record.Batch) error) error {
	return localLogs.Show(ctx, s.env, subscription.String(), limit, emit)
}

func (s standIn) createTopic(ctx context.Context, topic name, settings connector.Settings) error {
	return localLogs.CreateTopic(ctx, s.env, topic.String(), settings)
}

func (s standIn) createSubscription(ctx context.Context, subscription, topic name, start connector.Start) error {
	return localLogs.CreateSubscription(ctx, s.env, subscription.String(), connector.Settings{Topic: topic.String(), Start: start})
}

func (s standIn) delete(ctx context.Context, n name) error {
	if n.collection == topics {
		return localLogs.DeleteTopic(ctx, s.env, n.String())
	}
	return localLogs.DeleteSubscription(ctx, s.env, n.String())
}

func (s standIn) listTopics(ctx context.Context, where place) (map[string]connector.Settings, error) {
	everywhere, err := localLogs.Topics(ctx, s.env)
	here := map[string]connector.Settings{}
	for _, t := range everywhere {
		if id, ok := strings.CutPrefix(t.Name, name{where, topics, ""}.String()); ok {
			here[id] = connector.Settings{
				Partitions: t.Partitions, Size: t.Size, Retention: t.Retention,
				PublishMiB: t.PublishMiB, SubscribeMiB: t.SubscribeMiB, Reservation: t.Reservation,
			}
		}
	}
	return here, err
}

func (s standIn) listSubscriptions(ctx context.Context, where place) (here [][]string, err error) {
	everywhere, err := localLogs.Subscriptions(ctx, s.env)
	for _, row := range everywhere.Rows {
		if id, ok := strings.CutPrefix(row[0], name{where, subscriptions, ""}.String()); ok {
			row[0], row[1] = id, path.Base(row[1])
			here = append(here, row)
		}
	}
	return here, err
}
