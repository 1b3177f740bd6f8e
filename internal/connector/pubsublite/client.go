package pubsublite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"time"

	pb "cloud.google.com/go/pubsublite/apiv1/pubsublitepb"
	"google.golang.org/api/option"
	transport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
)

// These are variables so that tests can shorten them.
var (
	// patience is how long a call or a stream may stay silent before it is given up and made again.
	patience = 30 * time.Second
	// recountPeriod is how often a publisher looks for new partitions.
	recountPeriod = time.Minute
)

const (
	// A connection carries 100 streams, and a partition that is read takes two.
	connections = 8
	// streamWindow bounds what gRPC buffers for each partition. At 30 ms a round trip, it still carries a partition's 32 MiB/s.
	streamWindow = 1 << 20
)

// client is the service in one region.
type client struct {
	io.Closer
	env        *connector.Env
	caller     retry.Caller
	admin      pb.AdminServiceClient
	stats      pb.TopicStatsServiceClient
	cursor     pb.CursorServiceClient
	assigner   pb.PartitionAssignmentServiceClient
	subscriber pb.SubscriberServiceClient
	publisher  pb.PublisherServiceClient
}

func dial(ctx context.Context, env *connector.Env, region string) (*client, error) {
	dialOptions := []grpc.DialOption{
		gcp.Reconnect(5 * time.Second),
		// Google's client pings once a minute, so the service is known to allow that.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute, Timeout: 20 * time.Second, PermitWithoutStream: true}),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(16 * streamWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}
	options := []option.ClientOption{option.WithGRPCConnectionPool(connections), option.WithTelemetryDisabled()}
	if emulator := os.Getenv("PUBSUBLITE_EMULATOR_HOST"); emulator != "" {
		options = append(options, option.WithEndpoint(emulator), option.WithoutAuthentication())
		dialOptions = append(dialOptions, grpc.WithTransportCredentials(insecure.NewCredentials()))
	} else {
		options = append(options, option.WithEndpoint(region+"-pubsublite.googleapis.com:443"), option.WithScopes(gcp.Scope))
	}
	for _, dialOption := range dialOptions {
		options = append(options, option.WithGRPCDialOption(dialOption))
	}
	// The credentials are refreshed with this context, perhaps after the caller's has ended.
	pool, err := transport.DialPool(context.WithoutCancel(ctx), options...)
	if err != nil {
		return nil, gcp.ConnectError("Pub/Sub Lite", err)
	}
	return &client{
		Closer: pool, env: env,
		admin:      pb.NewAdminServiceClient(pool),
		stats:      pb.NewTopicStatsServiceClient(pool),
		cursor:     pb.NewCursorServiceClient(pool),
		assigner:   pb.NewPartitionAssignmentServiceClient(pool),
		subscriber: pb.NewSubscriberServiceClient(pool),
		publisher:  pb.NewPublisherServiceClient(pool),
	}, nil
}

type method[Request, Reply any] func(context.Context, Request, ...grpc.CallOption) (Reply, error)

// call repeats a request about a resource through an outage. Field is the request's field that names it, or its parent.
func call[Request, Reply any](ctx context.Context, c *client, about name, field string, send method[Request, Reply], request Request) (reply Reply, err error) {
	resource := about.String()
	if about.id == "" {
		resource = about.parent()
	}
	ctx = gcp.Routed(ctx, url.Values{field: {resource}})
	err = c.env.Retry.Do(ctx, "calling Pub/Sub Lite", func() (err error) {
		timed, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if reply, err = send(timed, request); ctx.Err() != nil {
			return ctx.Err()
		}
		return c.caller.Judge(explain(err, about))
	})
	return reply, err
}

// once makes send harmless to repeat: after a try whose reply may have been lost, the code done means success.
func once[Request, Reply any](send method[Request, Reply], done codes.Code) method[Request, Reply] {
	tries := 0
	return func(ctx context.Context, request Request, options ...grpc.CallOption) (Reply, error) {
		reply, err := send(ctx, request, options...)
		if tries++; tries > 1 && status.Code(err) == done {
			err = nil
		}
		return reply, err
	}
}

// persist runs session again each time that it fails in passing: at once if it had got somewhere, and otherwise as an outage.
func (c *client) persist(ctx context.Context, what string, session func() (progressed bool, err error)) error {
	for {
		again := false
		err := c.env.Retry.Do(ctx, what, func() error {
			progressed, err := session()
			if progressed {
				_ = c.caller.Judge(nil) // the credentials were good
			}
			err = c.caller.Judge(err)
			if again = progressed && retry.Transient(err); again {
				return nil
			}
			return err
		})
		if !again {
			return err
		}
	}
}

// serviceError is a status in the user's terms.
type serviceError struct{ cause, worded error }

func (e serviceError) Error() string { return e.worded.Error() }
func (e serviceError) Unwrap() error { return e.cause }

// explain words the service's error about a resource.
func explain(err error, about name) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Unavailable, "the service closed the stream")
	}
	reply := status.Convert(err)
	subject := fmt.Sprintf("%s %s", about.collection, about)
	if about.id == "" {
		subject = about.parent()
	}
	text := fmt.Sprintf("%s: %s (%s)", subject, reply.Message(), reply.Code())
	switch code := reply.Code(); {
	case code == codes.PermissionDenied:
		text += "; see that the Pub/Sub Lite API is enabled, and grant roles/pubsublite.publisher to write, " +
			".subscriber and .viewer to read, or .editor to create and delete"
	case code == codes.NotFound && about.id != "":
		return serviceError{err, about.missing()}
	}
	return serviceError{err, errors.New(text)}
}
