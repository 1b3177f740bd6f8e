package firestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	api "cloud.google.com/go/firestore/apiv1"
	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
)

const callTimeout = time.Minute

// cloudDriver calls Firestore through Google's client.
type cloudDriver struct {
	client   *api.Client
	database string
	// prefix and an id make a document's name.
	prefix  string
	realm   string
	headers []string
	caller  retry.Caller
}

// newCloudDriver reaches the emulator if its address is given.
func newCloudDriver(ctx context.Context, name collection, emulator string) (driver, error) {
	d := &cloudDriver{database: name.databaseName(), prefix: name.String() + "/"}
	// Google's high-level client sends these, which route a call to its database.
	d.headers = []string{
		"google-cloud-resource-prefix", d.database,
		"x-goog-request-params", "project_id=" + url.QueryEscape(name.project) + "&database_id=" + url.QueryEscape(name.database),
	}
	if emulator != "" {
		// The emulator takes this fixed word to mean a server, to which security rules do not apply.
		d.realm, d.headers = "emulator:", append(d.headers, "authorization", "Bearer owner")
	}
	how, err := gcp.GRPCOption(emulator)
	if err != nil {
		return nil, err
	}
	// The client refreshes its credentials with this context, and may be used after the caller's has ended.
	if d.client, err = api.NewClient(context.WithoutCancel(ctx), how); err != nil {
		return nil, gcp.ConnectError("Firestore", err)
	}
	// The client's own retries would hide an outage, and pass the pacer by.
	*d.client.CallOptions = api.CallOptions{}
	return d, nil
}

// traits keeps well inside the limit of 10 MiB, and the one of 500 writes that BatchWrite may still have.
func (d *cloudDriver) traits() traits {
	return traits{realm: d.realm, requestWrites: 100, requestBytes: 2 << 20, requestsAtOnce: 32}
}

func (d *cloudDriver) close() error { return d.client.Close() }

func (d *cloudDriver) call(ctx context.Context, call func(context.Context) error) error {
	timed, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, d.headers...), callTimeout)
	defer cancel()
	err := call(timed)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return d.caller.Judge(err)
}

// probe tries a write that cannot be made, since it expects an update time from before there was Firestore.
func (d *cloudDriver) probe(ctx context.Context, reads bool) error {
	const id = "kakehi-probe"
	if reads {
		if err := d.read(ctx, []string{id}, []string{}, func(stored) {}); err != nil {
			return err
		}
	}
	longAgo := time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC)
	results, err := d.write(ctx, []write{{id: id, expected: longAgo.UnixMicro()}}, nil)
	if err != nil {
		return err
	}
	if s := results[0].status; s.Code() == codes.PermissionDenied || s.Code() == codes.Unauthenticated {
		return s.Err()
	}
	return nil
}

func (d *cloudDriver) read(ctx context.Context, ids, fields []string, found func(stored)) error {
	request := &pb.BatchGetDocumentsRequest{Database: d.database, Documents: make([]string, len(ids)), Mask: documentMask(fields)}
	for i, id := range ids {
		request.Documents[i] = d.prefix + id
	}
	return d.call(ctx, func(ctx context.Context) error {
		replies, err := d.client.BatchGetDocuments(ctx, request)
		if err != nil {
			return err
		}
		return receive(replies.Recv, func(reply *pb.BatchGetDocumentsResponse) error {
			if doc := reply.GetFound(); doc != nil {
				found(storedOf(doc))
			}
			return nil
		})
	})
}

func (d *cloudDriver) write(ctx context.Context, writes []write, mask []string) ([]result, error) {
	request := &pb.BatchWriteRequest{Database: d.database, Writes: make([]*pb.Write, len(writes))}
	updateMask := documentMask(mask)
	for i, w := range writes {
		doc := &pb.Document{Name: d.prefix + w.id}
		doc.ProtoReflect().SetUnknown(w.fields) // sent as they are, which on the wire is the same as Fields
		request.Writes[i] = &pb.Write{Operation: &pb.Write_Update{Update: doc}, UpdateMask: updateMask, CurrentDocument: precondition(w.expected)}
	}
	var reply *pb.BatchWriteResponse
	err := d.call(ctx, func(ctx context.Context) (err error) {
		reply, err = d.client.BatchWrite(ctx, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(reply.GetStatus()) != len(writes) || len(reply.GetWriteResults()) != len(writes) {
		return nil, fmt.Errorf("the reply to %d writes has %d statuses and %d results", len(writes), len(reply.GetStatus()), len(reply.GetWriteResults()))
	}
	results := make([]result, len(writes))
	for i, s := range reply.GetStatus() {
		results[i].updated = reply.GetWriteResults()[i].GetUpdateTime().AsTime().UnixMicro()
		if codes.Code(s.GetCode()) != codes.OK {
			results[i].status = status.FromProto(s)
		}
	}
	return results, nil
}

func (d *cloudDriver) list(ctx context.Context, after string, limit int, each func(id string, fields []byte) error) error {
	parent, id := path.Split(strings.TrimSuffix(d.prefix, "/"))
	query := &pb.StructuredQuery{
		From:    []*pb.StructuredQuery_CollectionSelector{{CollectionId: id}},
		OrderBy: []*pb.StructuredQuery_Order{{Field: &pb.StructuredQuery_FieldReference{FieldPath: "__name__"}, Direction: pb.StructuredQuery_ASCENDING}},
		Limit:   wrapperspb.Int32(int32(limit)),
	}
	if after != "" {
		query.StartAt = &pb.Cursor{Values: []*pb.Value{{ValueType: &pb.Value_ReferenceValue{ReferenceValue: d.prefix + after}}}}
	}
	request := &pb.RunQueryRequest{Parent: strings.TrimSuffix(parent, "/"), QueryType: &pb.RunQueryRequest_StructuredQuery{StructuredQuery: query}}
	return d.call(ctx, func(ctx context.Context) error {
		replies, err := d.client.RunQuery(ctx, request)
		if err != nil {
			return err
		}
		return receive(replies.Recv, func(reply *pb.RunQueryResponse) error {
			if reply.GetDocument() == nil {
				return nil
			}
			doc := storedOf(reply.GetDocument())
			fields, err := proto.Marshal(&pb.Document{Fields: doc.fields})
			if err != nil {
				return err
			}
			return each(doc.id, fields)
		})
	})
}

func receive[Reply any](next func() (Reply, error), each func(Reply) error) error {
	for {
		reply, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = each(reply)
		}
		if err != nil {
			return err
		}
	}
}

func storedOf(doc *pb.Document) stored {
	return stored{id: path.Base(doc.GetName()), fields: doc.GetFields(), updated: doc.GetUpdateTime().AsTime().UnixMicro()}
}

func documentMask(names []string) *pb.DocumentMask {
	if names == nil {
		return nil
	}
	mask := &pb.DocumentMask{FieldPaths: make([]string, len(names))}
	for i, name := range names {
		mask.FieldPaths[i] = fieldPath(name)
	}
	return mask
}

var mustNotExist = &pb.Precondition{ConditionType: &pb.Precondition_Exists{Exists: false}}

func precondition(expected int64) *pb.Precondition {
	switch expected {
	case anyState:
		return nil
	case absent:
		return mustNotExist
	default:
		return &pb.Precondition{ConditionType: &pb.Precondition_UpdateTime{UpdateTime: timestamppb.New(time.UnixMicro(expected))}}
	}
}

func (*cloudDriver) incarnation(context.Context) (string, error) { return "", nil }
