package locallog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/local"
)

// maxPartitions bounds the work of a reader, which looks at every partition each time.
const maxPartitions = 1000

// Topic is a topic's definition, as it is stored. It never changes.
type Topic struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	// Retention and Size, in bytes, bound each partition. Zero is no bound.
	Retention time.Duration `json:"retention,omitempty"`
	Size      int64         `json:"size,omitempty"`
	// These are only kept, for listings.
	PublishMiB   int    `json:"publish_mib,omitempty"`
	SubscribeMiB int    `json:"subscribe_mib,omitempty"`
	Reservation  string `json:"reservation,omitempty"`
	// Incarnation is set when the topic is created.
	Incarnation string `json:"incarnation"`
}

// log names a partition in the store.
func (t *Topic) log(partition int64) string {
	return fmt.Sprintf("log %s %d", t.Incarnation, partition)
}

// CreateTopic makes a topic, and fails if there is one of that name.
func (s *Service) CreateTopic(ctx context.Context, env *connector.Env, name string, settings connector.Settings) error {
	return s.update(ctx, env, func(t tx) error {
		if _, err := t.topic(name); !errors.Is(err, local.ErrNotFound) {
			return cmp.Or(err, connector.TakenError("local topic", name))
		}
		_, err := t.createTopic(name, settings)
		return err
	})
}

// DeleteTopic removes a topic with its messages and cursors, and the subscriptions that read nothing else.
func (s *Service) DeleteTopic(ctx context.Context, env *connector.Env, name string) error {
	return s.update(ctx, env, func(t tx) error {
		topic, err := t.topic(name)
		if err != nil {
			return err
		}
		for partition := range int64(topic.Partitions) {
			if err := t.DeleteLog(topic.log(partition)); err != nil {
				return err
			}
		}
		if err := t.unsubscribeAll(name); err != nil {
			return err
		}
		return t.Delete(t.topicKind(), name)
	})
}

// Topics returns the topics in the order of their names.
func (s *Service) Topics(ctx context.Context, env *connector.Env) (topics []Topic, err error) {
	opened := s.open(env)
	defer opened.db.Close()
	err = opened.view(ctx, func(t tx) error {
		names, err := t.ResourceNames(t.topicKind(), "")
		topics = make([]Topic, len(names))
		for i := 0; i < len(names) && err == nil; i++ {
			err = t.Get(t.topicKind(), names[i], &topics[i])
		}
		return err
	})
	if errors.Is(err, local.ErrNotFound) {
		return nil, nil
	}
	return topics, err
}

// missing words the error of a look-up, and keeps [local.ErrNotFound] in it.
func (s *Service) missing(err error, noun, command, name string) error {
	if errors.Is(err, local.ErrNotFound) {
		return fmt.Errorf("local %s %s was %w; `kakehi %s list %s --local` shows those that exist", noun, name, err, command, s.Name)
	}
	return err
}

func (t tx) topic(name string) (*Topic, error) {
	var topic Topic
	return &topic, t.service.missing(t.Get(t.topicKind(), name, &topic), "topic", "topic", name)
}

func (t tx) createTopic(name string, settings connector.Settings) (*Topic, error) {
	defaults := &t.service.Defaults
	topic := &Topic{
		Name: name, Incarnation: rand.Text(), Reservation: settings.Reservation,
		Partitions:   cmp.Or(settings.Partitions, defaults.Partitions),
		Retention:    cmp.Or(settings.Retention, defaults.Retention),
		Size:         cmp.Or(settings.Size, defaults.Size),
		PublishMiB:   cmp.Or(settings.PublishMiB, defaults.PublishMiB),
		SubscribeMiB: cmp.Or(settings.SubscribeMiB, defaults.SubscribeMiB),
	}
	if topic.Partitions < 1 || topic.Partitions > maxPartitions {
		return topic, fault.Usage(fmt.Errorf("a local topic cannot have %d partitions; give 1 to %d", topic.Partitions, maxPartitions))
	}
	return topic, t.Put(t.topicKind(), name, topic)
}

// useTopic returns a topic, which appears if it is missing.
func (t tx) useTopic(name string) (*Topic, error) {
	topic, err := t.topic(name)
	if errors.Is(err, local.ErrNotFound) {
		return t.createTopic(name, connector.Settings{})
	}
	return topic, err
}

// expire applies the topic's retention and size. With no server to do it, everyone who writes or opens the topic does.
func (t tx) expire(topic *Topic) error {
	for partition := range int64(topic.Partitions) {
		log := topic.log(partition)
		if topic.Retention > 0 {
			kept, err := t.LogOffsetAt(log, time.Now().Add(-topic.Retention))
			if err == nil {
				err = t.TrimLog(log, kept, 0)
			}
			if err != nil {
				return err
			}
		}
		if topic.Size > 0 {
			if err := t.TrimLog(log, math.MaxInt64, topic.Size); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t tx) locate(topic *Topic, place connector.Start) (connector.Offsets, error) {
	offsets := make(connector.Offsets, topic.Partitions)
	for partition := range int64(topic.Partitions) {
		extent, err := t.LogExtent(topic.log(partition))
		switch {
		case err != nil:
		case place.End:
			offsets[partition] = extent.End
		case place.Time.IsZero():
			offsets[partition] = extent.First
		default:
			offsets[partition], err = t.LogOffsetAt(topic.log(partition), place.Time)
		}
		if err != nil {
			return nil, err
		}
	}
	return offsets, nil
}
