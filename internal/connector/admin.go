package connector

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kakehi/kakehi/internal/fault"
)

// Resources manages a service's topics or its subscriptions.
type Resources struct {
	// Create refuses settings that the service has no use for.
	Create func(ctx context.Context, env *Env, name string, settings Settings) error
	Delete func(ctx context.Context, env *Env, name string) error
	List   func(ctx context.Context, env *Env) (Listing, error)
}

// Settings are the flags of `topic create` and `subscription create`. Zero means not given.
type Settings struct {
	// Topic is what a subscription reads.
	Topic     string
	Retention time.Duration

	// Ordering and AckDeadline are for a Pub/Sub subscription.
	Ordering    bool
	AckDeadline time.Duration

	// The rest are for logs. Size and throughput are those of each partition.
	Start                    Start
	Partitions, Replicas     int
	Size                     int64
	PublishMiB, SubscribeMiB int
	Reservation              string
}

// Only refuses any setting but those named, which are spelled as their flags are without the dashes.
// What names the thing being created, such as "a Kafka topic".
func (s Settings) Only(what string, flags ...string) error {
	for _, setting := range []struct {
		flag  string
		given bool
	}{
		{"topic", s.Topic != ""}, {"retention", s.Retention != 0}, {"ordering", s.Ordering}, {"ack-deadline", s.AckDeadline != 0},
		{"start", s.Start != Start{}}, {"partitions", s.Partitions != 0}, {"replicas", s.Replicas != 0}, {"size", s.Size != 0},
		{"publish-mib", s.PublishMiB != 0}, {"subscribe-mib", s.SubscribeMiB != 0}, {"reservation", s.Reservation != ""},
	} {
		if setting.given && !slices.Contains(flags, setting.flag) {
			return fault.Usage(fmt.Errorf("%s has no use for --%s; leave it out", what, setting.flag))
		}
	}
	return nil
}

// Listing is a small table of text.
type Listing struct {
	Header []string
	Rows   [][]string
}

// Where holds the flags that say where a command without a pipeline file finds a service.
type Where struct {
	Location string
	Brokers  []string
	// AuthFile is the path of a YAML file with the keys of a kafka connector's auth.
	AuthFile string
}

// MissingError says that a run needs a topic or a subscription, as noun says, which the service of this kind lacks.
func MissingError(kind, noun, name string) error {
	if noun == "topic" {
		return fmt.Errorf("topic %s does not exist; create it with: kakehi topic create %s %[1]s", name, kind)
	}
	return fmt.Errorf("subscription %s does not exist; give the source a topic, or create it with: kakehi subscription create %s %[1]s --topic TOPIC", name, kind)
}

// NothingToDeleteError is Delete's error for a wrong name. ListArgs are those of the command that lists the right ones.
func NothingToDeleteError(noun, name, listArgs string) error {
	return fmt.Errorf("%s %s does not exist; see those that do with: kakehi %[1]s list %[3]s", noun, name, listArgs)
}

// TakenError is Create's error for a name that is in use.
func TakenError(noun, name string) error {
	return fmt.Errorf("%s %s already exists; choose another name, or delete it first", noun, name)
}

// OtherTopicError says that a source's subscription does not read the topic that the source names.
func OtherTopicError(subscription, its, wanted string) error {
	return fmt.Errorf("subscription %s reads topic %s, not %s; correct the topic, or choose another subscription", subscription, its, wanted)
}
