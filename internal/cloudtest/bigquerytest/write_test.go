package bigquerytest_test

import (
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"cloud.google.com/go/bigquery/storage/managedwriter/adapt"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kakehi/kakehi/internal/verify"
)

// writer is Google's managed stream on the table t, with Google's own descriptor and encoding.
type writer struct {
	fixture
	*managedwriter.ManagedStream
	message protoreflect.MessageDescriptor
}

func (f fixture) writer(typ managedwriter.StreamType, columns string) writer {
	f.Helper()
	client, err := managedwriter.NewClient(f.Context(), "p", option.WithEndpoint(strings.TrimPrefix(f.server.URL, "http://")),
		option.WithoutAuthentication(), option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())))
	verify.NoError(f, err)
	f.Cleanup(func() { _ = client.Close() })
	schema, err := adapt.BQSchemaToStorageTableSchema(f.schema(columns))
	verify.NoError(f, err)
	described, err := adapt.StorageSchemaToProto2Descriptor(schema, "Row")
	verify.NoError(f, err)
	w := writer{fixture: f, message: described.(protoreflect.MessageDescriptor)}
	descriptor, err := adapt.NormalizeDescriptor(w.message)
	verify.NoError(f, err)
	w.ManagedStream, err = client.NewManagedStream(f.Context(), managedwriter.WithDestinationTable("projects/p/datasets/d/tables/t"),
		managedwriter.WithType(typ), managedwriter.WithSchemaDescriptor(descriptor))
	verify.NoError(f, err)
	return w
}

// send appends rows in the text format, at an offset unless that is negative.
func (w writer) send(offset int64, rows ...string) ([]*pb.RowError, error) {
	w.Helper()
	var encoded [][]byte
	for _, row := range rows {
		message := dynamicpb.NewMessage(w.message)
		verify.NoError(w, prototext.Unmarshal([]byte(row), message))
		data, err := proto.Marshal(message)
		verify.NoError(w, err)
		encoded = append(encoded, data)
	}
	var options []managedwriter.AppendOption
	if offset >= 0 {
		options = append(options, managedwriter.WithOffset(offset))
	}
	result, err := w.AppendRows(w.Context(), encoded, options...)
	if err != nil {
		return nil, err
	}
	reply, err := result.FullResponse(w.Context())
	return reply.GetRowErrors(), err
}

func (w writer) gives(want codes.Code, offset int64, rows ...string) {
	w.Helper()
	if _, err := w.send(offset, rows...); status.Code(err) != want {
		w.Errorf("got %v, want %v", err, want)
	}
}

const (
	idColumn      = `{"name":"id","type":"INTEGER"}`
	changeColumns = `,{"name":"_CHANGE_TYPE","type":"STRING"},{"name":"_CHANGE_SEQUENCE_NUMBER","type":"STRING"}`
)

func setUpTable(t *testing.T, columns string) fixture {
	f := setUp(t)
	verify.NoError(f, f.create("t", bigquery.TableMetadata{Schema: f.schema(columns)}))
	return f
}

func TestOffsets(t *testing.T) {
	f := setUpTable(t, idColumn)
	w := f.writer(managedwriter.CommittedStream, idColumn)
	w.gives(codes.OK, 0, "id: 0", "id: 1")
	w.gives(codes.AlreadyExists, 1, "id: 9")
	w.gives(codes.OutOfRange, 3, "id: 9")
	w.gives(codes.OK, -1, "id: 2")
	rows, err := w.Finalize(f.Context())
	f.equal([]any{rows, err}, []any{3, nil})
	w.gives(codes.InvalidArgument, 3, "id: 9")

	w = f.writer(managedwriter.DefaultStream, idColumn)
	w.gives(codes.InvalidArgument, 0, "id: 9")
	w.gives(codes.OK, -1, "id: 3")
	f.equal(f.idsIn("t"), count(4))
}

func TestFlushIsInclusive(t *testing.T) {
	f := setUpTable(t, idColumn)
	w := f.writer(managedwriter.BufferedStream, idColumn)
	w.gives(codes.OK, 0, "id: 0", "id: 1", "id: 2", "id: 3")
	f.equal(f.idsIn("t"), count(0))
	for _, c := range []struct {
		offset, rows int64
		code         codes.Code
	}{{1, 2, codes.OK}, {1, 2, codes.AlreadyExists}, {4, 2, codes.OutOfRange}, {2, 3, codes.OK}} {
		_, err := w.FlushRows(f.Context(), c.offset)
		f.equal([]any{status.Code(err), f.idsIn("t")}, []any{c.code, count(c.rows)})
	}
	_, err := w.Finalize(f.Context())
	verify.NoError(f, err)
	f.equal(f.idsIn("t"), count(3))
}

func TestStreamedValues(t *testing.T) {
	const columns = `{"name":"day","type":"DATE"},{"name":"at","type":"DATETIME"},{"name":"clock","type":"TIME"},{"name":"price","type":"NUMERIC"},
		{"name":"r","type":"RECORD","fields":[{"name":"ns","type":"INTEGER","mode":"REPEATED"}]}`
	f := setUpTable(t, columns)
	// 2020-01-02 03:04:05.000006 as Google's CivilTimeEncoder packs it, and -1.2 times 10^9 from its lowest byte.
	f.writer(managedwriter.DefaultStream, columns).gives(codes.OK, -1,
		`day: -1 at: 142149549321879558 clock: 13158580230 price: "\x00\x74\x79\xb8" r {ns: [1, -2]}`)
	f.equal(f.rows("t"), "[[1969-12-31 2020-01-02T03:04:05.000006000 03:04:05.000006000 -6/5 [[1 -2]]]]")
}

func TestBadRequestsAddNothing(t *testing.T) {
	const columns = idColumn + `,{"name":"note","type":"STRING"}`
	f := setUpTable(t, `{"name":"id","type":"INTEGER","mode":"REQUIRED"},{"name":"note","type":"STRING"}`)
	bad, err := f.writer(managedwriter.DefaultStream, columns).send(-1, "id: 1", `note: "no id"`)
	if status.Code(err) != codes.InvalidArgument || len(bad) != 1 || bad[0].GetIndex() != 1 {
		t.Errorf("got %v, %v", bad, err)
	}
	for _, unfit := range []string{idColumn + `,{"name":"extra","type":"INTEGER"}`, `{"name":"id","type":"FLOAT"}`, `{"name":"note","type":"STRING"}`} {
		f.writer(managedwriter.DefaultStream, unfit).gives(codes.InvalidArgument, -1, "")
	}
	f.writer(managedwriter.DefaultStream, idColumn+changeColumns).gives(codes.InvalidArgument, -1, `id: 1 _CHANGE_TYPE: "UPSERT"`)
	f.writer(managedwriter.DefaultStream, columns).gives(codes.InvalidArgument, -1, `id: 1 note: "`+strings.Repeat("x", 20_000_000)+`"`)
	f.equal(f.idsIn("t"), count(0))
}

func TestChangeDataCapture(t *testing.T) {
	const columns = idColumn + `,{"name":"note","type":"STRING"}`
	f := setUp(t)
	verify.NoError(f, f.create("t", bigquery.TableMetadata{
		Schema: f.schema(columns), TableConstraints: &bigquery.TableConstraints{PrimaryKey: &bigquery.PrimaryKey{Columns: []string{"id"}}},
	}))

	change := func(typ, id, sequence, note string) string {
		return "id: " + id + ` note: "` + note + `" _CHANGE_TYPE: "` + typ + `" _CHANGE_SEQUENCE_NUMBER: "` + sequence + `"`
	}
	w := f.writer(managedwriter.DefaultStream, columns+changeColumns)
	w.gives(codes.OK, -1,
		change("UPSERT", "0", "1", "deleted"), change("UPSERT", "1", "FFF/ABC", "greater"), change("UPSERT", "1", "FFF/B", "less"),
		change("UPSERT", "2", "7b", "first"), change("DELETE", "0", "3", ""), change("UPSERT", "0", "2", "late"), change("UPSERT", "2", "07B", "tie"))
	for _, sequence := range []string{"", "G", "1/2/3/4/5", "10000000000000000"} {
		w.gives(codes.InvalidArgument, -1, change("UPSERT", "3", sequence, ""))
	}
	f.writer(managedwriter.CommittedStream, columns+changeColumns).gives(codes.InvalidArgument, -1, change("UPSERT", "3", "1", ""))
	f.equal(f.rows("t"), "[[2 tie] [1 greater]]")
	_, err := f.query("MERGE d.t T USING d.t S ON FALSE WHEN NOT MATCHED BY SOURCE THEN DELETE")
	f.refused(err, "invalid", "UPSERT streams")
}

func TestMergeOfEachGroupsFirstRow(t *testing.T) {
	for order, left := range map[string]string{"`at`": "[1 2 3]", "`at` DESC": "[1 2 4]", "id IS NULL, id ASC": "[2 3 4]"} {
		f := setUpMerge(t)
		_, err := f.query("MERGE d.t T USING (SELECT * FROM d.t WHERE TRUE QUALIFY ROW_NUMBER() OVER (PARTITION BY id > 0 ORDER BY " + order +
			") = 1) S ON S.id = T.id WHEN MATCHED THEN DELETE")
		verify.NoError(f, err)
		f.equal(f.idsIn("t"), left)
	}
}
