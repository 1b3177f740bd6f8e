package pubsub

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/gcp"
)

// collection is a sort of resource, in the singular.
type collection string

const (
	topics        collection = "topic"
	subscriptions collection = "subscription"
)

var fullPattern = regexp.MustCompile(`^projects/` + gcp.ProjectPattern + `/(\w+)s/([^/]*)$`)

// check takes an id or a full name.
func (c collection) check(name string) error {
	id := name
	if strings.Contains(name, "/") {
		parts := fullPattern.FindStringSubmatch(name)
		if parts == nil || parts[1] != string(c) {
			return fmt.Errorf("%s is not a %s's name; write its id, or projects/PROJECT/%[2]ss/ID", fault.Quote(name), c)
		}
		id = parts[2]
	}
	return gcp.CheckID(string(c), id)
}

// resolve returns the full name.
func (c collection) resolve(ctx context.Context, env *connector.Env, name string) (string, error) {
	if err := c.check(name); err != nil || strings.Contains(name, "/") {
		return name, fault.Usage(err)
	}
	project, err := env.Project(ctx)
	if err != nil {
		return "", err
	}
	name = c.prefix(project) + name
	return name, fault.Usage(c.check(name))
}

func (c collection) prefix(project string) string {
	return "projects/" + project + "/" + string(c) + "s/"
}

// The roles that errors suggest.
const (
	publisherRole  = "roles/pubsub.publisher"
	subscriberRole = "roles/pubsub.subscriber"
	viewerRole     = "roles/pubsub.viewer"
	editorRole     = "roles/pubsub.editor"
)

// explain words a driver's error about the named resource. Role is what the call takes.
func (c collection) explain(err error, name, role string) error {
	switch code := status.Code(err); {
	case err == nil:
		return nil
	case code == codes.NotFound:
		return connector.MissingError("pubsub", string(c), name)
	case code == codes.AlreadyExists:
		return connector.TakenError(string(c), name)
	case code == codes.PermissionDenied:
		return fmt.Errorf("%s %s: %w; grant %s, and see that the Pub/Sub API is enabled", c, name, err, role)
	default:
		return fmt.Errorf("%s %s: %w", c, name, err)
	}
}

var byNumberPattern = regexp.MustCompile(`^projects/\d+/`)

// sameTopic compares two full names. A project's number cannot be matched with its id, so it is taken on trust.
func sameTopic(a, b string) bool {
	if byNumberPattern.MatchString(a) != byNumberPattern.MatchString(b) {
		return path.Base(a) == path.Base(b)
	}
	return a == b
}
