package bigquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	write "cloud.google.com/go/bigquery/storage/apiv1"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
)

const (
	// appendTimeout lets the largest request through a slow link.
	appendTimeout = 2 * time.Minute
	// maxUnmet is how often Google's own writer tries an append that fails a precondition.
	maxUnmet = 4
)

// appendConnection is one AppendRows call. It is kept between triggers, as BigQuery asks.
type appendConnection struct {
	call   storagepb.BigQueryWrite_AppendRowsClient
	cancel context.CancelFunc
	stream string
	layout *rowLayout
}

func (n tableName) resource() string {
	return "projects/" + n.Project + "/datasets/" + n.Dataset + "/tables/" + n.Table
}

// writeClient connects on first use, which a load never comes to.
func (d *cloudDriver) writeClient(ctx context.Context) (*write.BigQueryWriteClient, error) {
	if d.write != nil {
		return d.write, nil
	}
	how, err := gcp.GRPCOption(d.writeEmulator)
	if err != nil {
		return nil, err
	}
	client, err := write.NewBigQueryWriteClient(context.WithoutCancel(ctx), how)
	if err != nil {
		return nil, fmt.Errorf("connecting to BigQuery's Write API: %w", err)
	}
	*client.CallOptions = write.BigQueryWriteCallOptions{} // its own retries would hide an outage
	d.write = client
	return client, nil
}

// callWrite makes a request of the Write API, and turns a refusal into a [*streamError].
func (d *cloudDriver) callWrite(ctx context.Context, timeout time.Duration, request func(context.Context, *write.BigQueryWriteClient) error) error {
	client, err := d.writeClient(ctx)
	if err != nil {
		return err
	}
	err = d.callWithin(ctx, timeout, func(ctx context.Context) error { return request(ctx, client) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	reply, ok := status.FromError(err)
	if err == nil || !ok {
		return d.writeCaller.Judge(err)
	}
	e := &streamError{code: reply.Code(), message: reply.Message()}
	for _, detail := range reply.Details() {
		switch cause, _ := detail.(*storagepb.StorageError); cause.GetCode() {
		case storagepb.StorageError_STREAM_FINALIZED:
			e.code = codes.NotFound
		case storagepb.StorageError_SCHEMA_MISMATCH_EXTRA_FIELDS:
			e.extraColumns = true
		default:
		}
	}
	return d.writeCaller.Judge(e)
}

func (d *cloudDriver) createStream(ctx context.Context, name tableName) (stream string, err error) {
	err = d.callWrite(ctx, callTimeout, func(ctx context.Context, client *write.BigQueryWriteClient) error {
		created, err := client.CreateWriteStream(ctx, &storagepb.CreateWriteStreamRequest{
			Parent: name.resource(), WriteStream: &storagepb.WriteStream{Type: storagepb.WriteStream_BUFFERED},
		})
		stream = created.GetName()
		return err
	})
	return stream, err
}

func (d *cloudDriver) flushStream(ctx context.Context, stream string, offset int64) error {
	return d.callWrite(ctx, callTimeout, func(ctx context.Context, client *write.BigQueryWriteClient) error {
		_, err := client.FlushRows(ctx, &storagepb.FlushRowsRequest{WriteStream: stream, Offset: wrapperspb.Int64(offset)})
		return err
	})
}

func (d *cloudDriver) appendRows(ctx context.Context, a appendRequest) (bad []rowError, err error) {
	err = d.callWrite(ctx, appendTimeout, func(ctx context.Context, client *write.BigQueryWriteClient) error {
		reply, err := d.exchange(ctx, client, a)
		if err != nil {
			return err
		}
		for _, e := range reply.GetRowErrors() {
			if e.GetIndex() < 0 || e.GetIndex() >= int64(len(a.rows)) {
				return fmt.Errorf("BigQuery refused row %d of a request that has %d: %s", e.GetIndex(), len(a.rows), e.GetMessage())
			}
			bad = append(bad, rowError{index: int(e.GetIndex()), message: e.GetMessage()})
		}
		if len(bad) > 0 {
			return nil
		}
		return status.ErrorProto(reply.GetError())
	})
	if status.Code(err) != codes.FailedPrecondition {
		d.unmet = 0
	} else if d.unmet++; d.unmet < maxUnmet {
		err = retry.Again(err)
	}
	if err != nil {
		d.disconnect() // a late reply must not pass for the next request's
		return nil, err
	}
	return bad, nil
}

// exchange sends a request and waits for its reply. The first of a connection carries the descriptor.
func (d *cloudDriver) exchange(ctx context.Context, client *write.BigQueryWriteClient, a appendRequest) (reply *storagepb.AppendRowsResponse, err error) {
	data := &storagepb.AppendRowsRequest_ProtoData{Rows: &storagepb.ProtoRows{SerializedRows: a.rows}}
	request := &storagepb.AppendRowsRequest{WriteStream: a.stream, Rows: &storagepb.AppendRowsRequest_ProtoRows{ProtoRows: data}}
	if a.stream == "" {
		request.WriteStream = a.table.resource() + "/streams/_default"
	} else {
		request.Offset = wrapperspb.Int64(a.offset)
	}
	c := &d.connection
	var lasting context.Context
	if c.stream != request.WriteStream || c.layout != a.layout {
		d.disconnect()
		// The header takes the call to the table's region.
		lasting, c.cancel = context.WithCancel(gcp.Routed(context.WithoutCancel(ctx), url.Values{"write_stream": {request.WriteStream}}))
		c.stream, c.layout = request.WriteStream, a.layout
	}
	defer context.AfterFunc(ctx, c.cancel)()
	if c.call == nil {
		if c.call, err = client.AppendRows(lasting); err != nil {
			return nil, err
		}
		request.TraceId, data.WriterSchema = "kakehi", &storagepb.ProtoSchema{ProtoDescriptor: a.layout.descriptor}
	}
	// Send says only that the call has ended, and Recv says why.
	if err := c.call.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch reply, err = c.call.Recv(); {
	case errors.Is(err, io.EOF):
		return nil, status.Error(codes.Unavailable, "BigQuery closed the connection")
	case err != nil && ctx.Err() != nil:
		return nil, status.Error(codes.DeadlineExceeded, "BigQuery did not answer in time")
	}
	return reply, err
}

func (d *cloudDriver) disconnect() {
	if d.connection.cancel != nil {
		d.connection.cancel()
	}
	d.connection = appendConnection{}
}
