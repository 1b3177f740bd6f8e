package pubsublite

import (
	"context"
	"path"

	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/gcp"
)

func (c *client) createTopic(ctx context.Context, topic name, s connector.Settings) error {
	capacity := &pb.Topic_PartitionConfig_Capacity{PublishMibPerSec: int32(s.PublishMiB), SubscribeMibPerSec: int32(s.SubscribeMiB)}
	config := &pb.Topic{
		PartitionConfig: &pb.Topic_PartitionConfig{Count: int64(s.Partitions), Dimension: &pb.Topic_PartitionConfig_Capacity_{Capacity: capacity}},
		RetentionConfig: &pb.Topic_RetentionConfig{PerPartitionBytes: s.Size},
	}
	if s.Retention > 0 {
		config.RetentionConfig.Period = durationpb.New(s.Retention)
	}
	if s.Reservation != "" {
		config.ReservationConfig = &pb.Topic_ReservationConfig{ThroughputReservation: s.Reservation}
	}
	request := &pb.CreateTopicRequest{Parent: topic.parent(), TopicId: topic.id, Topic: config}
	_, err := call(ctx, c, name{place: topic.place}, "parent", once(c.admin.CreateTopic, codes.AlreadyExists), request)
	if status.Code(err) == codes.AlreadyExists {
		return serviceError{err, topic.taken()}
	}
	return err
}

func (c *client) createSubscription(ctx context.Context, subscription, topic name, start connector.Start) error {
	cursors, err := c.locate(ctx, topic, start)
	if err != nil {
		return err
	}
	if err := c.addSubscription(ctx, subscription, topic); err != nil {
		return err
	}
	return c.commitCursors(ctx, subscription, cursors)
}

// addSubscription makes a subscription with no cursors.
func (c *client) addSubscription(ctx context.Context, subscription, topic name) error {
	request := &pb.CreateSubscriptionRequest{Parent: subscription.parent(), SubscriptionId: subscription.id, Subscription: &pb.Subscription{
		Topic: topic.String(),
		// A message that is delivered before it is stored may be lost, and its offset given to another.
		DeliveryConfig: &pb.Subscription_DeliveryConfig{DeliveryRequirement: pb.Subscription_DeliveryConfig_DELIVER_AFTER_STORED},
	}}
	_, err := call(ctx, c, name{place: subscription.place}, "parent", once(c.admin.CreateSubscription, codes.AlreadyExists), request)
	switch status.Code(err) {
	case codes.AlreadyExists:
		return serviceError{err, subscription.taken()}
	case codes.NotFound:
		return serviceError{err, topic.missing()}
	default:
		return err
	}
}

func (c *client) delete(ctx context.Context, n name) (err error) {
	if n.collection == topics {
		_, err = call(ctx, c, n, "name", once(c.admin.DeleteTopic, codes.NotFound), &pb.DeleteTopicRequest{Name: n.String()})
	} else {
		_, err = call(ctx, c, n, "name", once(c.admin.DeleteSubscription, codes.NotFound), &pb.DeleteSubscriptionRequest{Name: n.String()})
	}
	if status.Code(err) == codes.NotFound {
		return connector.NothingToDeleteError(string(n.collection), n.String(), "pubsublite --location "+n.location)
	}
	return err
}

func (c *client) listTopics(ctx context.Context, where place) (map[string]connector.Settings, error) {
	all := map[string]connector.Settings{}
	for request := (&pb.ListTopicsRequest{Parent: where.parent()}); ; {
		reply, err := call(ctx, c, name{place: where}, "parent", c.admin.ListTopics, request)
		for _, t := range reply.GetTopics() {
			all[path.Base(t.Name)] = connector.Settings{
				Partitions:   int(t.PartitionConfig.GetCount()),
				PublishMiB:   int(t.PartitionConfig.GetCapacity().GetPublishMibPerSec()),
				SubscribeMiB: int(t.PartitionConfig.GetCapacity().GetSubscribeMibPerSec()),
				Size:         t.RetentionConfig.GetPerPartitionBytes(),
				Retention:    t.RetentionConfig.GetPeriod().AsDuration(),
				Reservation:  t.ReservationConfig.GetThroughputReservation(),
			}
		}
		if request.PageToken = reply.GetNextPageToken(); request.PageToken == "" {
			return all, err
		}
	}
}

func (c *client) listSubscriptions(ctx context.Context, where place) (rows [][]string, err error) {
	kept := map[name]map[int64]span{}
	for request := (&pb.ListSubscriptionsRequest{Parent: where.parent()}); ; {
		reply, err := call(ctx, c, name{place: where}, "parent", c.admin.ListSubscriptions, request)
		for _, s := range reply.GetSubscriptions() {
			lag, err := c.lagRows(ctx, name{where, subscriptions, path.Base(s.Name)}, name{where, topics, path.Base(s.Topic)}, kept)
			if err != nil {
				return nil, err
			}
			rows = append(rows, lag...)
		}
		if request.PageToken = reply.GetNextPageToken(); request.PageToken == "" {
			return rows, err
		}
	}
}

// lagRows asks after each topic once, since the quota for it is small.
func (c *client) lagRows(ctx context.Context, subscription, topic name, kept map[name]map[int64]span) (_ [][]string, err error) {
	if kept[topic] == nil && gcp.CheckID(string(topics), topic.id) == nil {
		if kept[topic], err = c.allKept(ctx, topic); err != nil && status.Code(err) != codes.NotFound {
			return nil, err
		}
	}
	if kept[topic] == nil {
		return [][]string{{subscription.id, topic.id + " (deleted)", "", "", "", ""}}, nil
	}
	first, end := connector.Offsets{}, connector.Offsets{}
	for partition, s := range kept[topic] {
		first[partition], end[partition] = s.first, s.end
	}
	cursors, err := c.listCursors(ctx, subscription)
	return logs.LagRows(subscription.id, topic.id, cursors, first, end), err
}
