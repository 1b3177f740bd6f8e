package pubsublite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
)

// The service's bounds for a partition. A new topic gets the least, which costs least.
const (
	minSize                                = 30 << 30
	minMiB, maxPublishMiB, maxSubscribeMiB = 4, 16, 32
)

// at completes a place from the command's flags, and calls do with its service.
func at(ctx context.Context, env *connector.Env, where *place, do func(service) error) error {
	if err := where.locate(env.Where.Location, "--location"); err != nil {
		return fault.Usage(err)
	}
	s, err := connect(ctx, env, where)
	if err != nil {
		return err
	}
	return errors.Join(do(s), s.Close())
}

// manage calls do with the full name of a command's argument.
func (c collection) manage(ctx context.Context, env *connector.Env, text string, do func(service, name) error) error {
	n, err := c.parse(text)
	if err != nil {
		return fault.Usage(err)
	}
	return at(ctx, env, &n.place, func(s service) error { return do(s, n) })
}

func show(ctx context.Context, env *connector.Env, text string, limit int, emit func(*record.Batch) error) error {
	return subscriptions.manage(ctx, env, text, func(s service, n name) error { return s.show(ctx, n, limit, emit) })
}

func (c collection) delete(ctx context.Context, env *connector.Env, text string) error {
	return c.manage(ctx, env, text, func(s service, n name) error { return s.delete(ctx, n) })
}

func createTopic(ctx context.Context, env *connector.Env, text string, settings connector.Settings) error {
	err := settings.Only("a Pub/Sub Lite topic", "partitions", "size", "retention", "publish-mib", "subscribe-mib", "reservation")
	if err != nil {
		return err
	}
	return topics.manage(ctx, env, text, func(s service, topic name) error {
		if err := completeSettings(&settings, topic.place); err != nil {
			return fault.Usage(err)
		}
		return s.createTopic(ctx, topic, settings)
	})
}

func completeSettings(s *connector.Settings, where place) error {
	s.Partitions, s.Size = cmp.Or(s.Partitions, 1), cmp.Or(s.Size, minSize)
	s.PublishMiB, s.SubscribeMiB = cmp.Or(s.PublishMiB, minMiB), cmp.Or(s.SubscribeMiB, minMiB)
	switch {
	case s.Partitions < 1:
		return errors.New("--partitions is negative; give 1 or more")
	case s.Retention < 0:
		return errors.New("--retention is negative; give a time such as 7d")
	case s.Size < minSize:
		return fmt.Errorf("--size is %s; give 30GiB or more", logs.SizeText(s.Size))
	case s.PublishMiB < minMiB || s.PublishMiB > maxPublishMiB:
		return fmt.Errorf("--publish-mib is %d; give %d to %d", s.PublishMiB, minMiB, maxPublishMiB)
	case s.SubscribeMiB < minMiB || s.SubscribeMiB > maxSubscribeMiB:
		return fmt.Errorf("--subscribe-mib is %d; give %d to %d", s.SubscribeMiB, minMiB, maxSubscribeMiB)
	case s.Reservation == "" && where.location == where.region():
		return fmt.Errorf("a topic in the region %s needs a reservation; give --reservation, or a zone as its location", where.location)
	case s.Reservation == "":
		return nil
	}
	reservation, err := reservations.parse(s.Reservation)
	reservation.place = cmp.Or(reservation.place, place{where.project, where.region()})
	s.Reservation = reservation.String()
	return err
}

func createSubscription(ctx context.Context, env *connector.Env, text string, settings connector.Settings) error {
	if err := settings.Only("a Pub/Sub Lite subscription", "topic", "start"); err != nil {
		return err
	}
	subscription, topic, err := parsePair(text, settings.Topic)
	if err != nil {
		return fault.Usage(err)
	}
	return at(ctx, env, &subscription.place, func(s service) error {
		topic.place = cmp.Or(topic.place, subscription.place)
		return s.createSubscription(ctx, subscription, topic, settings.Start)
	})
}

func listTopics(ctx context.Context, env *connector.Env) (connector.Listing, error) {
	listing := connector.Listing{Header: []string{"topic", "partitions", "size", "retention", "publish_mib", "subscribe_mib", "reservation"}}
	var where place
	err := at(ctx, env, &where, func(s service) error {
		all, err := s.listTopics(ctx, where)
		for _, id := range slices.Sorted(maps.Keys(all)) {
			t := all[id]
			listing.Rows = append(listing.Rows, []string{
				id, strconv.Itoa(t.Partitions), logs.SizeText(t.Size), logs.RetentionText(t.Retention),
				strconv.Itoa(t.PublishMiB), strconv.Itoa(t.SubscribeMiB), t.Reservation[strings.LastIndexByte(t.Reservation, '/')+1:],
			})
		}
		return err
	})
	return listing, err
}

func listSubscriptions(ctx context.Context, env *connector.Env) (connector.Listing, error) {
	listing := logs.LagListing("subscription")
	var where place
	err := at(ctx, env, &where, func(s service) (err error) {
		listing.Rows, err = s.listSubscriptions(ctx, where)
		return err
	})
	slices.SortStableFunc(listing.Rows, func(a, b []string) int { return cmp.Compare(a[0], b[0]) })
	return listing, err
}
