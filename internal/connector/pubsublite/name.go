package pubsublite

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/gcp"
)

// collection is a sort of resource, in the singular.
type collection string

const (
	topics        collection = "topic"
	subscriptions collection = "subscription"
	reservations  collection = "reservation"
)

// place is a project, by id or number, and a zone or region.
type place struct{ project, location string }

// name is a resource's name. The place of a short one is empty until it is completed.
type name struct {
	place
	collection collection
	id         string
}

var (
	locationPattern = regexp.MustCompile(`^(` + gcp.RegionPattern + `)(-[a-z])?$`)
	fullPattern     = regexp.MustCompile(`^projects/(` + gcp.ProjectPattern + `)/locations/([^/]+)/(\w+)s/([^/]*)$`)
)

func (p place) parent() string { return "projects/" + p.project + "/locations/" + p.location }
func (p place) region() string { return locationPattern.ReplaceAllString(p.location, "$1") }
func (n name) String() string  { return n.parent() + "/" + string(n.collection) + "s/" + n.id }

// parse takes an id or a full name.
func (c collection) parse(text string) (name, error) {
	n := name{collection: c, id: text}
	if strings.Contains(text, "/") {
		parts := fullPattern.FindStringSubmatch(text)
		if parts == nil || parts[3] != string(c) {
			return n, fmt.Errorf("%s is not a %s's name; write its id, or projects/PROJECT/locations/LOCATION/%[2]ss/ID", fault.Quote(text), c)
		}
		n.project, n.location, n.id = parts[1], parts[2], parts[4]
		if err := checkLocation(n.location); err != nil {
			return n, err
		}
	}
	return n, gcp.CheckID(string(c), n.id)
}

func checkLocation(location string) error {
	if !locationPattern.MatchString(location) {
		return fmt.Errorf("%s is not a location; write a zone such as us-central1-a, or a region such as us-central1", fault.Quote(location))
	}
	return nil
}

// locate settles the location, from a full name or as given. Key is how the user gives one.
func (p *place) locate(given, key string) error {
	p.location = cmp.Or(p.location, given)
	switch {
	case p.location == "":
		return fmt.Errorf("%s is missing; give the topic's zone or region, such as us-central1-a", key)
	case given != "" && given != p.location:
		return fmt.Errorf("%s is %s, but the full name says %s; remove one", key, fault.Quote(given), p.location)
	}
	return checkLocation(p.location)
}

// complete settles the project.
func (p *place) complete(ctx context.Context, env *connector.Env) (err error) {
	if p.project == "" {
		p.project, err = env.Project(ctx)
	}
	return err
}

// parsePair parses a subscription and its topic. A full name lends its place to a short one, since the service keeps them together.
func parsePair(subscriptionText, topicText string) (subscription, topic name, err error) {
	if subscription, err = subscriptions.parse(subscriptionText); err != nil {
		return name{}, name{}, fault.Under("subscription", err)
	}
	if topic, err = topics.parse(topicText); err != nil {
		return name{}, name{}, fault.Under("topic", err)
	}
	subscription.place, topic.place = cmp.Or(subscription.place, topic.place), cmp.Or(topic.place, subscription.place)
	if subscription.location != topic.location {
		err = fault.Keyf("topic", "the topic is in %s and the subscription in %s; they must be in one location", topic.location, subscription.location)
	}
	return subscription, topic, err
}

func (n name) missing() error {
	return connector.MissingError("pubsublite", string(n.collection), n.String())
}

func (n name) taken() error { return connector.TakenError(string(n.collection), n.String()) }

func otherTopic(subscription, its, wanted name) error {
	return connector.OtherTopicError(subscription.String(), its.String(), wanted.String())
}
