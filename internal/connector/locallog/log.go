package locallog

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/local"
	"github.com/kakehi/kakehi/internal/record"
)

// Source says what a log reads.
type Source struct {
	// With a Topic, whatever is missing is created. Without one, the subscription must exist.
	// Without a Subscription there are no cursors.
	Topic, Subscription string
	Start               connector.Start
	Decoding            message.Decoding
}

// OpenLog opens a log. One reader at a time holds all of a subscription's partitions, and others wait their turn.
func (s *Service) OpenLog(ctx context.Context, env *connector.Env, source Source) (connector.Log, error) {
	l := &log{store: s.open(env), env: env, source: source}
	err := l.update(ctx, func(t tx) (err error) {
		if source.Topic == "" {
			source.Topic, _, err = t.subscribedTopic(source.Subscription)
		} else if source.Subscription != "" {
			_, err = t.subscribe(source.Subscription, source.Topic)
		}
		if err != nil {
			return err
		}
		if l.topic, err = t.useTopic(source.Topic); err != nil {
			return err
		}
		return t.expire(l.topic)
	})
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.label = l.messageLabel(source.Subscription)
	return l, nil
}

// subscribedTopic returns a subscription's one topic, and its cursors there.
func (t tx) subscribedTopic(name string) (string, connector.Offsets, error) {
	sub, err := t.subscription(name)
	if err != nil {
		return "", nil, err
	}
	topic := sub.topics()[0]
	return topic, sub.Cursors[topic], nil
}

// Cursors returns a subscription's cursors by topic, or nil if there is no such subscription.
func (s *Service) Cursors(ctx context.Context, env *connector.Env, name string) (cursors map[string]connector.Offsets, err error) {
	opened := s.open(env)
	defer opened.db.Close()
	err = opened.view(ctx, func(t tx) error {
		sub, err := t.subscription(name)
		cursors = sub.Cursors
		return err
	})
	if errors.Is(err, local.ErrNotFound) {
		return nil, nil
	}
	return cursors, err
}

// Show does the work of [connector.Kind]'s Show for a subscription that reads one topic.
func (s *Service) Show(ctx context.Context, env *connector.Env, name string, limit int, emit func(*record.Batch) error) error {
	l := &log{store: s.open(env), env: env}
	defer l.Close()
	var cursors connector.Offsets
	err := l.view(ctx, func(t tx) (err error) {
		if l.source.Topic, cursors, err = t.subscribedTopic(name); err == nil {
			l.topic, err = t.topic(l.source.Topic)
		}
		return err
	})
	if err == local.ErrNotFound { //nolint:errorlint // only a store that is not there gives it bare
		return s.missing(err, s.Noun, "subscription", name)
	} else if err != nil {
		return err
	}
	l.label = l.messageLabel(name)
	return logs.Show(ctx, env, l, cursors, limit, emit)
}

type log struct {
	store
	env    *connector.Env
	source Source
	// topic is as it was when the log was opened.
	topic *Topic
	// label is the Subscription of each message, and names the log.
	label string
}

// messageLabel returns what tells where a message is from: a subscription, if that has just one topic.
func (l *log) messageLabel(subscription string) string {
	if l.service.ManyTopics {
		return l.topic.Name
	}
	return cmp.Or(subscription, l.topic.Name)
}

func (l *log) Identity() connector.LogIdentity {
	return connector.LogIdentity{
		Name: l.label, Key: "local:" + l.service.Name + ":" + l.label, Incarnation: l.topic.Incarnation, HasCursors: l.source.Subscription != "",
	}
}

func (l *log) Close() error { return l.db.Close() }

// current returns the topic as it is now.
func (l *log) current(t tx) (*Topic, error) {
	topic, err := t.topic(l.topic.Name)
	if errors.Is(err, local.ErrNotFound) || err == nil && topic.Incarnation != l.topic.Incarnation {
		return nil, fmt.Errorf("local topic %s was deleted while it was being read; run again to read a new one", l.topic.Name)
	}
	return topic, err
}

func (l *log) Locate(ctx context.Context, place connector.Start) (offsets connector.Offsets, err error) {
	err = l.view(ctx, func(t tx) error {
		topic, err := l.current(t)
		if err == nil {
			offsets, err = t.locate(topic, place)
		}
		return err
	})
	return offsets, err
}

func (l *log) Cursors(ctx context.Context) (cursors connector.Offsets, err error) {
	if l.source.Subscription == "" {
		return connector.Offsets{}, nil
	}
	err = l.view(ctx, func(t tx) error {
		sub, err := t.subscription(l.source.Subscription)
		cursors = sub.Cursors[l.topic.Name]
		return err
	})
	return cursors, err
}

func (l *log) SetCursors(ctx context.Context, cursors connector.Offsets) error {
	if l.source.Subscription == "" {
		return nil
	}
	return l.service.whileUnread(l.env, l.source.Subscription, l.topic.Name, func() error { return l.storeCursors(ctx, cursors) })
}

func (l *log) storeCursors(ctx context.Context, cursors connector.Offsets) error {
	return l.update(ctx, func(t tx) error {
		if _, err := l.current(t); err != nil {
			return err
		}
		return t.setCursors(l.source.Subscription, l.topic.Name, cursors)
	})
}
