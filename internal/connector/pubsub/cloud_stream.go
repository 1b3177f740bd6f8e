package pubsub

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"

	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
)

// silenceSeconds is how long a stream may say nothing, although it is pinged.
const silenceSeconds = 20

var (
	errSilent = retry.Again(errors.New("the connection went silent"))
	errClosed = retry.Again(errors.New("the service closed the stream"))
)

// stream is one StreamingPull call.
type stream struct {
	clients *clients
	call    pb.Subscriber_StreamingPullClient
	opened  time.Time
	// answered says that a response has come.
	answered bool

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
}

// openStream begins a call that is wound down when ctx is done: the responses on their way can still be read.
func openStream(ctx context.Context, c *clients, first *pb.StreamingPullRequest, pingEvery time.Duration) (*stream, error) {
	s := &stream{clients: c, opened: time.Now()}
	routed := gcp.Routed(context.WithoutCancel(ctx), url.Values{"subscription": {first.Subscription}})
	s.ctx, s.cancel = context.WithCancelCause(routed)
	s.watchdog = time.AfterFunc(silenceSeconds*second, func() { s.cancel(errSilent) })
	stopWaiting := afterGrace(ctx, 2*second, s.close)
	context.AfterFunc(s.ctx, func() { stopWaiting() })

	codec := grpc.ForceCodecV2(deliveryCodec{encoding.GetCodecV2(proto.Name)})
	var err error
	if s.call, err = c.subscriptions.StreamingPull(s.ctx, gax.WithGRPCOptions(codec)); err != nil {
		return nil, s.fail(err)
	}
	go s.send(ctx, first, pingEvery)
	return s, nil
}

// send opens the conversation and then pings: under protocol version 1 the service answers an empty request.
func (s *stream) send(ctx context.Context, first *pb.StreamingPullRequest, pingEvery time.Duration) {
	ticker := time.NewTicker(pingEvery)
	defer ticker.Stop()
	// Why a send fails, recv tells.
	for request := first; s.call.Send(request) == nil; request = new(pb.StreamingPullRequest) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			_ = s.call.CloseSend()
			return
		case <-s.ctx.Done():
			return
		}
	}
}

// recv waits for a response. After an error the stream is closed.
func (s *stream) recv() (*delivery, error) {
	s.watchdog.Reset(silenceSeconds * second)
	d := &delivery{}
	if err := s.call.RecvMsg(d); err != nil {
		return nil, s.fail(err)
	}
	s.watchdog.Stop()
	s.answered = true
	return d, nil
}

func (s *stream) fail(err error) error {
	s.close()
	switch {
	case errors.Is(context.Cause(s.ctx), errSilent):
		return errSilent
	case errors.Is(err, io.EOF):
		return errClosed
	default:
		return err
	}
}

func (s *stream) close() {
	s.watchdog.Stop()
	s.cancel(nil)
}
