package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/table"
)

func newTopic() *cobra.Command {
	var settings connector.Settings
	c := &resourceCommand{noun: "topic", of: func(kind connector.Kind) *connector.Resources { return kind.Topics }}
	create := c.newCreate(&settings, `  kakehi topic create pubsub rides --project p
  kakehi topic create pubsublite numbers --location us-central1-a --partitions 2 --size 30GiB
  kakehi topic create kafka numbers --brokers localhost:9092 --partitions 4 --retention 7d`)
	flags := create.Flags()
	flags.IntVar(&settings.Partitions, "partitions", 0, "how many partitions a log has")
	flags.IntVar(&settings.Replicas, "replicas", 0, "Kafka's replication factor")
	flags.Func("size", "the most `bytes` that each partition keeps, such as 30GiB", func(text string) error {
		size, err := humanize.ParseBytes(text)
		settings.Size = int64(min(size, 1<<62))
		return err
	})
	flags.IntVar(&settings.PublishMiB, "publish-mib", 0, "Pub/Sub Lite's publish throughput for each partition, in MiB a second")
	flags.IntVar(&settings.SubscribeMiB, "subscribe-mib", 0, "Pub/Sub Lite's subscribe throughput for each partition, in MiB a second")
	flags.StringVar(&settings.Reservation, "reservation", "", "Pub/Sub Lite's throughput reservation")
	return c.group(create)
}

func newSubscription() *cobra.Command {
	var settings connector.Settings
	c := &resourceCommand{noun: "subscription", of: func(kind connector.Kind) *connector.Resources { return kind.Subscriptions }}
	create := c.newCreate(&settings, `  kakehi subscription create pubsub rides-reader --topic rides --project p
  kakehi subscription create kafka my-group --topic numbers --brokers localhost:9092 --start end`)
	flags := create.Flags()
	flags.StringVar(&settings.Topic, "topic", "", "the topic to read")
	_ = create.MarkFlagRequired("topic")
	flags.BoolVar(&settings.Ordering, "ordering", false, "have Pub/Sub keep the order of each key")
	flags.DurationVar(&settings.AckDeadline, "ack-deadline", 0, "Pub/Sub's acknowledgement deadline")
	flags.Func("start", "the `place` in a log to start at: beginning, end or a time", func(text string) error {
		return settings.Start.UnmarshalText([]byte(text))
	})
	return c.group(create)
}

// resourceCommand is `topic` or `subscription`.
type resourceCommand struct {
	cloudFlags
	noun string
	of   func(connector.Kind) *connector.Resources
}

type resourceAction func(ctx context.Context, env *connector.Env, resources *connector.Resources, args []string) error

func (c *resourceCommand) group(create *cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: c.noun, Short: fmt.Sprintf("Create, list and delete %ss", c.noun), Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	group.AddCommand(create, c.newList(), c.newDelete())
	return group
}

// newAction returns a subcommand whose first argument is a kind.
func (c *resourceCommand) newAction(use, short, example string, action resourceAction) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Example: example, Args: cobra.ExactArgs(strings.Count(use, " ")),
		RunE: func(command *cobra.Command, args []string) error {
			kind, err := findKind(c.noun, args[0])
			if err != nil {
				return err
			}
			env, err := c.env(command, plainLog(command))
			if err != nil {
				return err
			}
			return action(command.Context(), env, c.of(kind), args[1:])
		},
	}
	c.add(command)
	c.addWhere(command)
	return command
}

func (c *resourceCommand) newCreate(settings *connector.Settings, example string) *cobra.Command {
	command := c.newAction("create KIND NAME", "Create a "+c.noun, example,
		func(ctx context.Context, env *connector.Env, resources *connector.Resources, args []string) error {
			return resources.Create(ctx, env, args[0], *settings)
		})
	command.Flags().Func("retention", "how `long` messages are kept, such as 12h or 7d", func(text string) (err error) {
		if days, dayErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); dayErr == nil && strings.HasSuffix(text, "d") {
			settings.Retention = time.Duration(days) * 24 * time.Hour
			return nil
		}
		settings.Retention, err = time.ParseDuration(text)
		return err
	})
	return command
}

func (c *resourceCommand) newDelete() *cobra.Command {
	return c.newAction("delete KIND NAME", "Delete a "+c.noun, fmt.Sprintf("  kakehi %s delete pubsub rides --local", c.noun),
		func(ctx context.Context, env *connector.Env, resources *connector.Resources, args []string) error {
			return resources.Delete(ctx, env, args[0])
		})
}

func (c *resourceCommand) newList() *cobra.Command {
	var asJSON bool
	command := c.newAction("list KIND", fmt.Sprintf("List %ss", c.noun), fmt.Sprintf("  kakehi %s list pubsub --local", c.noun),
		func(ctx context.Context, env *connector.Env, resources *connector.Resources, _ []string) error {
			listing, err := resources.List(ctx, env)
			if err != nil {
				return err
			}
			if !asJSON {
				return table.Write(env.Stdout, listing.Header, listing.Rows)
			}
			for _, row := range listing.Rows {
				object := map[string]string{}
				for i, name := range listing.Header {
					object[name] = row[i]
				}
				if err := printJSON(env.Stdout, object); err != nil {
					return err
				}
			}
			return nil
		})
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON Lines")
	return command
}
