package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logs"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
)

// admin is what the commands without a pipeline file need of a cluster, or of the local store.
type admin interface {
	createTopic(ctx context.Context, name string, settings connector.Settings) error
	deleteTopic(ctx context.Context, name string) error
	// topicRows returns the rows of [listTopics].
	topicRows(ctx context.Context) ([][]string, error)
	createGroup(ctx context.Context, name string, settings connector.Settings) error
	deleteGroup(ctx context.Context, name string) error
	listGroups(ctx context.Context) (connector.Listing, error)
	cursors(ctx context.Context, group string) (map[string]connector.Offsets, error)
	// peek lends a topic's log, with no group and no format. It returns [errNoTopic] if there is none.
	peek(ctx context.Context, topic string, use func(connector.Log) error) error
}

// withAdmin calls use with the cluster that the command's flags name.
func withAdmin(env *connector.Env, use func(admin) error) error {
	if env.LocalDir != "" {
		return use(localAdmin{env})
	}
	if len(env.Where.Brokers) == 0 {
		return fault.Usage(errors.New("no Kafka cluster is named; give --brokers host:port, or --local"))
	}
	to := Connection{Brokers: env.Where.Brokers}
	if env.Where.AuthFile != "" {
		if err := spec.LoadSecrets(env.Where.AuthFile, "auth", &to.Auth); err != nil {
			return err
		}
	}
	if err := to.Validate(); err != nil {
		return fault.Usage(err)
	}
	cluster, err := connect(env, &to)
	if err != nil {
		return err
	}
	defer cluster.close()
	return use(cluster)
}

func createTopic(ctx context.Context, env *connector.Env, name string, settings connector.Settings) error {
	if err := errors.Join(checkTopic(name), settings.Only("a Kafka topic", "partitions", "replicas", "retention", "size")); err != nil {
		return fault.Usage(err)
	}
	if settings.Partitions < 0 || settings.Partitions > math.MaxInt32 || settings.Replicas < 0 || settings.Replicas > math.MaxInt16 {
		return fault.Usage(errors.New("--partitions or --replicas is out of range; give a count from 1, or leave it to the cluster"))
	}
	return withAdmin(env, func(a admin) error { return a.createTopic(ctx, name, settings) })
}

func deleteTopic(ctx context.Context, env *connector.Env, name string) error {
	return withAdmin(env, func(a admin) error { return a.deleteTopic(ctx, name) })
}

func listTopics(ctx context.Context, env *connector.Env) (connector.Listing, error) {
	listing := connector.Listing{Header: []string{"topic", "partitions", "replicas", "size", "retention"}}
	err := withAdmin(env, func(a admin) (err error) {
		listing.Rows, err = a.topicRows(ctx)
		return err
	})
	return listing, err
}

func createGroup(ctx context.Context, env *connector.Env, name string, settings connector.Settings) error {
	if settings.Topic == "" {
		return fault.Usage(errors.New("a group needs a topic to read; give --topic"))
	}
	if err := errors.Join(checkTopic(settings.Topic), settings.Only("a Kafka group", "topic", "start")); err != nil {
		return fault.Usage(err)
	}
	return withAdmin(env, func(a admin) error { return a.createGroup(ctx, name, settings) })
}

func deleteGroup(ctx context.Context, env *connector.Env, name string) error {
	return withAdmin(env, func(a admin) error { return a.deleteGroup(ctx, name) })
}

func listGroups(ctx context.Context, env *connector.Env) (listing connector.Listing, err error) {
	err = withAdmin(env, func(a admin) (err error) {
		listing, err = a.listGroups(ctx)
		return err
	})
	return listing, err
}

// show passes on what the group of that name has yet to read, or else all of the topic of that name. It joins no group.
func show(ctx context.Context, env *connector.Env, name string, limit int, emit func(*record.Batch) error) error {
	return withAdmin(env, func(a admin) error {
		byTopic, groupErr := a.cursors(ctx, name)
		if groupErr != nil && !isAny(groupErr, kerr.GroupAuthorizationFailed) {
			return groupErr
		}
		if len(byTopic) == 0 {
			if err := checkTopic(name); err != nil {
				return cmp.Or(groupErr, fmt.Errorf("there is no such group, and %w", err))
			}
			byTopic = map[string]connector.Offsets{name: nil}
		}
		shown := 0
		count := func(batch *record.Batch) error {
			shown += batch.Len()
			return emit(batch)
		}
		for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
			err := a.peek(ctx, topic, func(log connector.Log) error {
				return logs.Show(ctx, env, log, byTopic[topic], max(0, limit-shown), count)
			})
			if errors.Is(err, errNoTopic) && topic == name {
				return cmp.Or(groupErr, fmt.Errorf("there is no group or topic %s; `kakehi subscription list kafka` and `kakehi topic list kafka` show those that exist", name))
			}
			if err != nil || limit > 0 && shown >= limit {
				return err
			}
		}
		return nil
	})
}
