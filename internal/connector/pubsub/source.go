package pubsub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
)

// OpenQueue implements [connector.QueueConfig].
func (c *SourceConfig) OpenQueue(ctx context.Context, env *connector.Env, options connector.StreamOptions) (connector.Queue, error) {
	decoder, err := c.NewDecoder()
	if err != nil {
		return nil, err
	}
	d := newDriver(env)
	s, err := c.find(ctx, env, d)
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	subscriber, err := d.subscribe(ctx, s.Name, options.Drain)
	if err != nil {
		return nil, errors.Join(subscriptions.explain(err, s.Name, subscriberRole), d.close())
	}
	q := &queue{subscription: s, driver: d, subscriber: subscriber, decoder: decoder, log: env.Log}
	q.start(ctx)
	return q, nil
}

// ReadyQueue implements [connector.QueueConfig].
func (c *SourceConfig) ReadyQueue(ctx context.Context, env *connector.Env) error {
	d := newDriver(env)
	_, err := c.find(ctx, env, d)
	return errors.Join(err, d.close())
}

// find returns the subscription, which it creates if it is missing and the topic is given.
func (c *SourceConfig) find(ctx context.Context, env *connector.Env, d driver) (subscription, error) {
	// Without ordering, the service would not keep the order of each key.
	want := subscription{Ordering: true, AckDeadline: minAckDeadline, Retention: defaultRetention}
	var err error
	if want.Name, err = subscriptions.resolve(ctx, env, c.Subscription); err != nil {
		return want, err
	}
	if c.Topic != "" {
		if want.Topic, err = topics.resolve(ctx, env, c.Topic); err != nil {
			return want, err
		}
	}
	got, err := d.getSubscription(ctx, want.Name)
	if status.Code(err) == codes.NotFound && want.Topic != "" {
		if err := d.createSubscription(ctx, want); err == nil {
			env.Log.Info("created the subscription", "subscription", want.Name, "topic", want.Topic)
		} else if status.Code(err) != codes.AlreadyExists { // another process may come first
			return want, explainCreation(err, want)
		}
		got, err = d.getSubscription(ctx, want.Name)
	}
	switch {
	case status.Code(err) == codes.PermissionDenied: // the subscriber's role may not look at a subscription
		if want.Topic != "" {
			env.Log.Warn("the subscription's topic cannot be checked without "+viewerRole, "subscription", want.Name)
		}
		want.KeepsAcked = true // for all that is known
		return want, nil
	case err != nil:
		return want, subscriptions.explain(err, want.Name, subscriberRole)
	case want.Topic != "" && got.Topic == deletedTopic:
		return want, fmt.Errorf("subscription %s has outlived its topic, and gets nothing from %s; delete it so that it is created anew, or remove topic to read what it still holds",
			want.Name, want.Topic)
	case want.Topic != "" && !sameTopic(got.Topic, want.Topic):
		return want, connector.OtherTopicError(want.Name, got.Topic, want.Topic)
	default:
		return got, nil
	}
}

// SeekQueue implements [connector.QueueConfig].
func (c *SourceConfig) SeekQueue(ctx context.Context, env *connector.Env, to connector.Start) error {
	d := newDriver(env)
	defer d.close()
	s, err := c.find(ctx, env, d)
	if err != nil {
		return err
	}
	const remedy = "retain them from now on with: gcloud pubsub subscriptions update --retain-acked-messages"
	switch {
	case to.End:
		to.Time = time.Now()
	case to.Time.IsZero() && !s.KeepsAcked:
		return fmt.Errorf("subscription %s and its topic retain no acknowledged messages, so there are none to go back to; %s %[1]s", s.Name, remedy)
	case to.Time.IsZero():
		to.Time = time.Unix(0, 0)
	case !s.KeepsAcked:
		env.Log.Warn("acknowledged messages are not retained, and will not come again; "+remedy, "subscription", s.Name)
	}
	return subscriptions.explain(d.seek(ctx, s.Name, to.Time), s.Name, subscriberRole)
}

func show(ctx context.Context, env *connector.Env, name string, limit int, emit func(*record.Batch) error) error {
	decoder, err := new(message.Decoding).NewDecoder()
	if err != nil {
		return err
	}
	if name, err = subscriptions.resolve(ctx, env, name); err != nil {
		return err
	}
	d := newDriver(env)
	defer d.close()
	s, err := d.getSubscription(ctx, name)
	if err != nil {
		return subscriptions.explain(err, name, viewerRole)
	}
	if s.DeadLetters {
		return fmt.Errorf("subscription %s has a dead-letter policy, which would count each look as a failed delivery; show another subscription of %s", name, s.Topic)
	}
	shown := 0
	var emitErr error
	err = d.peek(ctx, name, limit, func(messages []record.Message) error {
		if limit > 0 {
			messages = messages[:min(len(messages), limit-shown)]
		}
		shown += len(messages)
		unpack(messages, name)
		emitErr = decoder.Decode(messages, emit)
		return emitErr
	})
	switch {
	case emitErr != nil:
		return emitErr
	case err == nil && shown == 0:
		return emit(record.NewBatch(record.MessageSchema))
	default:
		return subscriptions.explain(err, name, subscriberRole)
	}
}
