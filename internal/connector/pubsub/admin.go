package pubsub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/fault"
)

// The service's bounds and defaults.
const (
	day              = 24 * time.Hour
	minRetention     = 10 * time.Minute
	maxRetention     = 31 * day
	defaultRetention = 7 * day
	minAckDeadline   = 10 * time.Second
	maxAckDeadline   = 600 * time.Second
)

func checkRetention(retention time.Duration) error {
	if retention != 0 && (retention < minRetention || retention > maxRetention) {
		return fault.Usage(fmt.Errorf("--retention %s is out of range; give 10 minutes to 31 days", retention))
	}
	return nil
}

func createTopic(ctx context.Context, env *connector.Env, name string, settings connector.Settings) error {
	if err := cmp.Or(settings.Only("a Pub/Sub topic", "retention"), checkRetention(settings.Retention)); err != nil {
		return err
	}
	return topics.manage(ctx, env, name, func(d driver, name string) error {
		return topics.explain(d.createTopic(ctx, topic{Name: name, Retention: settings.Retention}), name, editorRole)
	})
}

func createSubscription(ctx context.Context, env *connector.Env, name string, settings connector.Settings) error {
	s := subscription{
		Ordering:    settings.Ordering,
		AckDeadline: cmp.Or(settings.AckDeadline, minAckDeadline),
		Retention:   cmp.Or(settings.Retention, defaultRetention),
		KeepsAcked:  settings.Retention != 0,
	}
	switch {
	case settings.Topic == "":
		return fault.Usage(errors.New("a subscription needs a topic; give --topic"))
	case s.AckDeadline < minAckDeadline || s.AckDeadline > maxAckDeadline || s.AckDeadline%time.Second != 0:
		return fault.Usage(fmt.Errorf("an acknowledgement deadline of %s is out of range; give 10 to 600 whole seconds", s.AckDeadline))
	}
	if err := cmp.Or(settings.Only("a Pub/Sub subscription", "topic", "retention", "ordering", "ack-deadline"), checkRetention(s.Retention)); err != nil {
		return err
	}
	return subscriptions.manage(ctx, env, name, func(d driver, name string) (err error) {
		s.Name = name
		if s.Topic, err = topics.resolve(ctx, env, settings.Topic); err != nil {
			return err
		}
		return explainCreation(d.createSubscription(ctx, s), s)
	})
}

func explainCreation(err error, s subscription) error {
	if status.Code(err) == codes.NotFound {
		return topics.explain(err, s.Topic, "")
	}
	return subscriptions.explain(err, s.Name, editorRole+" on its project and "+subscriberRole+" on "+s.Topic)
}

func deleteTopic(ctx context.Context, env *connector.Env, name string) error {
	return topics.manage(ctx, env, name, func(d driver, name string) error {
		return topics.explainDeletion(d.deleteTopic(ctx, name), name)
	})
}

func deleteSubscription(ctx context.Context, env *connector.Env, name string) error {
	return subscriptions.manage(ctx, env, name, func(d driver, name string) error {
		return subscriptions.explainDeletion(d.deleteSubscription(ctx, name), name)
	})
}

func (c collection) explainDeletion(err error, name string) error {
	if status.Code(err) == codes.NotFound {
		return connector.NothingToDeleteError(string(c), name, "pubsub")
	}
	return c.explain(err, name, editorRole)
}

// manage calls do with a driver and the full name.
func (c collection) manage(ctx context.Context, env *connector.Env, name string, do func(d driver, name string) error) error {
	name, err := c.resolve(ctx, env, name)
	if err != nil {
		return err
	}
	d := newDriver(env)
	return errors.Join(do(d, name), d.close())
}

func listTopics(ctx context.Context, env *connector.Env) (connector.Listing, error) {
	return list(ctx, env, topics, driver.listTopics, []string{"name", "retention"}, func(t topic) []string {
		return []string{t.Name, durationText(t.Retention)}
	})
}

func listSubscriptions(ctx context.Context, env *connector.Env) (connector.Listing, error) {
	header := []string{"name", "topic", "ordering", "ack_deadline", "retention"}
	return list(ctx, env, subscriptions, driver.listSubscriptions, header, func(s subscription) []string {
		return []string{s.Name, s.Topic, strconv.FormatBool(s.Ordering), durationText(s.AckDeadline), durationText(s.Retention)}
	})
}

func list[T any](ctx context.Context, env *connector.Env, c collection,
	fetch func(driver, context.Context, string) ([]T, error), header []string, row func(T) []string,
) (connector.Listing, error) {
	listing := connector.Listing{Header: header}
	project, err := env.Project(ctx)
	if err != nil {
		return listing, err
	}
	d := newDriver(env)
	defer d.close()
	resources, err := fetch(d, ctx, project)
	if status.Code(err) == codes.NotFound {
		return listing, fmt.Errorf("project %s does not exist; correct --project", project)
	}
	for _, resource := range resources {
		listing.Rows = append(listing.Rows, row(resource))
	}
	return listing, c.explain(err, "list of "+project, viewerRole)
}

// durationText gives "168h" for "168h0m0s", and nothing for 0.
func durationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return logs.RetentionText(d)
}
