package pubsublite

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

// newNeed declares access on the project: Lite's topics and subscriptions have no policies of their own.
func newNeed(purpose string, where place, role string, permissions ...string) connector.Need {
	need := connector.Need{
		Purpose: purpose, APIs: []string{"pubsublite.googleapis.com"}, On: connector.ProjectResource(where.project), Role: "roles/pubsublite." + role,
	}
	for _, permission := range permissions {
		need.Permissions = append(need.Permissions, "pubsublite."+permission)
	}
	return need
}

// Needs implements [connector.Guarded].
func (c *SourceConfig) Needs(ctx context.Context, env *connector.Env, _ record.Schema, _ connector.Feed) ([]connector.Need, error) {
	subscription, topic, err := c.names()
	if err == nil {
		err = subscription.complete(ctx, env)
	}
	if err != nil {
		return nil, err
	}
	topic.place = cmp.Or(topic.place, subscription.place)
	look := newNeed("look up subscription "+subscription.id, subscription.place, "viewer", "subscriptions.get")
	look.Test = func(ctx context.Context) (connector.Verdict, error) {
		exists, err := findSubscription(ctx, env, subscription, topic)
		switch {
		case exists || err != nil:
			return connector.Verdict{Untested: look.Permissions}, err
		case topic.id == "":
			return connector.Verdict{}, subscription.missing()
		}
		create := newNeed("create the subscription", subscription.place, "editor", "subscriptions.create", "subscriptions.get", "topics.subscribe")
		return connector.Verdict{Missing: "subscription " + subscription.String(), Instead: []connector.Need{create}}, findTopic(ctx, env, topic)
	}
	if topic.id != "" {
		command := func(verb string, flags ...string) []string {
			return append([]string{"gcloud", "pubsub", "lite-subscriptions", verb, subscription.id, "--project=" + subscription.project, "--location=" + subscription.location}, flags...)
		}
		look.Setup = &connector.Setup{
			Find:   command("describe"),
			Create: command("create", "--topic="+topic.id, "--delivery-requirement=deliver-after-stored", "--starting-offset=beginning"),
		}
	}
	return []connector.Need{look, newNeed("read messages", subscription.place, "subscriber",
		"subscriptions.subscribe", "subscriptions.getCursor", "subscriptions.setCursor",
		"topics.getPartitions", "topics.computeHeadCursor", "topics.computeTimeCursor")}, nil
}

// Needs implements [connector.Guarded].
func (c *SinkConfig) Needs(ctx context.Context, env *connector.Env, _ record.Schema, _ connector.Feed) ([]connector.Need, error) {
	topic, err := c.name()
	if err == nil {
		err = topic.complete(ctx, env)
	}
	if err != nil {
		return nil, err
	}
	need := newNeed("publish to topic "+topic.id, topic.place, "publisher", "topics.publish", "topics.getPartitions")
	need.Test = func(ctx context.Context) (connector.Verdict, error) {
		return connector.Verdict{Untested: need.Permissions}, findTopic(ctx, env, topic)
	}
	return []connector.Need{need}, nil
}

// findTopic fails if there is no such topic. A local one appears on first use.
func findTopic(ctx context.Context, env *connector.Env, topic name) error {
	if env.LocalDir != "" {
		return nil
	}
	c, err := dial(ctx, env, topic.region())
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.countPartitions(ctx, topic)
	return err
}

// findSubscription fails if the subscription exists and cannot be read as a source of that topic, which may have no id.
func findSubscription(ctx context.Context, env *connector.Env, subscription, topic name) (exists bool, err error) {
	if env.LocalDir != "" {
		cursors, err := localLogs.Cursors(ctx, env, subscription.String())
		for read := range cursors {
			if its, _ := topics.parse(read); topic.id != "" && its != topic {
				return true, otherTopic(subscription, its, topic)
			}
		}
		return cursors != nil, err
	}
	c, err := dial(ctx, env, subscription.region())
	if err != nil {
		return false, err
	}
	defer c.Close()
	switch log, err := c.findLog(ctx, subscription, name{}, &SourceConfig{}); { // with no topic, it creates nothing
	case status.Code(err) == codes.NotFound:
		return false, nil
	case err == nil && topic.id != "" && !mayBeSame(topic, log.topic, subscription):
		return true, otherTopic(subscription, log.topic, topic)
	default:
		return true, err
	}
}
