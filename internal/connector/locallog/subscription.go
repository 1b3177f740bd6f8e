package locallog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/local"
)

// subscription is a subscription or a group, as it is stored.
type subscription struct {
	// Cursors has an entry, if only an empty one, for each topic that is read.
	Cursors map[string]connector.Offsets `json:"cursors"`
}

func (s *subscription) topics() []string { return slices.Sorted(maps.Keys(s.Cursors)) }

// CreateSubscription makes a subscription to settings.Topic, with its cursors at settings.Start.
// It fails if there is one already.
func (s *Service) CreateSubscription(ctx context.Context, env *connector.Env, name string, settings connector.Settings) error {
	return s.update(ctx, env, func(t tx) error {
		if created, err := t.subscribe(name, settings.Topic); err != nil || !created {
			return cmp.Or(err, connector.TakenError("local "+s.Noun, name))
		}
		topic, err := t.useTopic(settings.Topic)
		if err != nil {
			return err
		}
		cursors, err := t.locate(topic, settings.Start)
		if err != nil {
			return err
		}
		return t.setCursors(name, topic.Name, cursors)
	})
}

// DeleteSubscription removes a subscription and its cursors.
func (s *Service) DeleteSubscription(ctx context.Context, env *connector.Env, name string) error {
	return s.update(ctx, env, func(t tx) error {
		sub, err := t.subscription(name)
		if err != nil {
			return err
		}
		for _, topic := range sub.topics() {
			if err := s.whileUnread(env, name, topic, func() error { return nil }); err != nil {
				return fmt.Errorf("local %s %s cannot be deleted: %w; stop it first", s.Noun, name, err)
			}
		}
		return t.Delete(t.subscriptionKind(), name)
	})
}

// Subscriptions lists the subscriptions, with each partition's lag.
func (s *Service) Subscriptions(ctx context.Context, env *connector.Env) (connector.Listing, error) {
	listing := logs.LagListing(s.Noun)
	opened := s.open(env)
	defer opened.db.Close()
	err := opened.view(ctx, func(t tx) error {
		return t.eachSubscription(func(name string, sub *subscription) error {
			for _, topicName := range sub.topics() {
				topic, err := t.topic(topicName)
				if err != nil {
					return err
				}
				first, firstErr := t.locate(topic, connector.Start{})
				end, endErr := t.locate(topic, connector.Start{End: true})
				if err := cmp.Or(firstErr, endErr); err != nil {
					return err
				}
				listing.Rows = append(listing.Rows, logs.LagRows(name, topicName, sub.Cursors[topicName], first, end)...)
			}
			return nil
		})
	})
	if errors.Is(err, local.ErrNotFound) {
		err = nil
	}
	return listing, err
}

func (t tx) subscription(name string) (*subscription, error) {
	sub := &subscription{Cursors: map[string]connector.Offsets{}}
	return sub, t.service.missing(t.Get(t.subscriptionKind(), name, sub), t.service.Noun, "subscription", name)
}

func (t tx) eachSubscription(visit func(name string, sub *subscription) error) error {
	names, err := t.ResourceNames(t.subscriptionKind(), "")
	for i := 0; i < len(names) && err == nil; i++ {
		var sub *subscription
		if sub, err = t.subscription(names[i]); err == nil {
			err = visit(names[i], sub)
		}
	}
	return err
}

// subscribe makes sure that the subscription exists and reads the topic.
func (t tx) subscribe(name, topic string) (created bool, err error) {
	sub, err := t.subscription(name)
	if err != nil && !errors.Is(err, local.ErrNotFound) {
		return false, err
	}
	if _, reads := sub.Cursors[topic]; reads {
		return false, nil
	}
	if len(sub.Cursors) > 0 && !t.service.ManyTopics {
		return false, fmt.Errorf("local %w", connector.OtherTopicError(name, sub.topics()[0], topic))
	}
	sub.Cursors[topic] = connector.Offsets{}
	return true, t.Put(t.subscriptionKind(), name, sub)
}

func (t tx) unsubscribeAll(topic string) error {
	return t.eachSubscription(func(name string, sub *subscription) error {
		if delete(sub.Cursors, topic); len(sub.Cursors) == 0 {
			return t.Delete(t.subscriptionKind(), name)
		}
		return t.Put(t.subscriptionKind(), name, sub)
	})
}

func (t tx) setCursors(name, topic string, cursors connector.Offsets) error {
	sub, err := t.subscription(name)
	if err != nil {
		return err
	}
	if sub.Cursors[topic] == nil {
		return t.service.missing(local.ErrNotFound, "topic", "topic", topic)
	}
	maps.Copy(sub.Cursors[topic], cursors)
	return t.Put(t.subscriptionKind(), name, sub)
}

// readerLock returns the lock that a subscription's one active reader of a topic holds. It ends with its process.
func (s *Service) readerLock(env *connector.Env, name, topic string) (*flock.Flock, error) {
	dir := filepath.Join(env.LocalDir, "readers")
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", s.Name, name, topic))
	return flock.New(filepath.Join(dir, fmt.Sprintf("%x", id[:16]))), os.MkdirAll(dir, 0o700)
}

// whileUnread calls change, or returns [connector.ErrBusy] if the service would refuse it.
func (s *Service) whileUnread(env *connector.Env, name, topic string, change func() error) error {
	if !s.BusyWhileRead {
		return change()
	}
	lock, err := s.readerLock(env, name, topic)
	if err != nil {
		return err
	}
	if free, err := lock.TryLock(); !free {
		return cmp.Or(err, connector.ErrBusy)
	}
	return errors.Join(change(), lock.Unlock())
}
