package pubsublite

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
)

var errSilent = retry.Again(errors.New("the connection to Pub/Sub Lite has gone silent"))

// clientContext names the release of Google's client whose protocol this package speaks.
// The service fails an out-of-band seek unless it knows that every subscriber supports one.
var clientContext = sync.OnceValue(func() string {
	encoded, _ := proto.Marshal(&structpb.Struct{Fields: map[string]*structpb.Value{
		"language":      structpb.NewStringValue("GOLANG"),
		"major_version": structpb.NewNumberValue(1),
		"minor_version": structpb.NewNumberValue(10),
	}})
	return base64.StdEncoding.EncodeToString(encoded)
})

// stream is a two-way call on which no wait is endless. One goroutine uses it at a time.
type stream struct {
	grpc   grpc.ClientStream
	about  name
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// openStream starts a call with its initial request, and waits for the first response.
func openStream[S grpc.ClientStream](ctx context.Context, about name, start func(context.Context, ...grpc.CallOption) (S, error),
	initial, response proto.Message,
) (*stream, error) {
	s := &stream{about: about}
	s.ctx, s.cancel = context.WithCancelCause(metadata.AppendToOutgoingContext(ctx, "x-goog-pubsub-context", clientContext()))
	err := s.within(patience, func() (err error) {
		s.grpc, err = start(s.ctx)
		return err
	})
	if err == nil {
		err = s.exchange(initial, response)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// toPartition routes a stream to the server of one partition of a topic or subscription.
func toPartition(ctx context.Context, of name, partition int64) context.Context {
	return gcp.Routed(ctx, url.Values{string(of.collection): {of.String()}, "partition": {strconv.FormatInt(partition, 10)}})
}

func (s *stream) within(limit time.Duration, wait func() error) error {
	defer time.AfterFunc(limit, func() { s.cancel(errSilent) }).Stop()
	err := wait()
	if err != nil && s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return explain(err, s.about)
}

// send leaves it to the next receive to say why the service has ended the stream.
func (s *stream) send(request proto.Message) error {
	return s.within(patience, func() error {
		if err := s.grpc.SendMsg(request); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	})
}

func (s *stream) receive(response proto.Message, limit time.Duration) error {
	return s.within(limit, func() error { return s.grpc.RecvMsg(response) })
}

func (s *stream) exchange(request, response proto.Message) error {
	if err := s.send(request); err != nil {
		return err
	}
	return s.receive(response, patience)
}

// close may be called on nil.
func (s *stream) close() {
	if s != nil {
		s.cancel(context.Canceled)
	}
}

var errProtocol = errors.New("the reply from Pub/Sub Lite breaks its protocol; if PUBSUBLITE_EMULATOR_HOST is set, check what it points to")
