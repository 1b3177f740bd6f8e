package firestoretest_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/firestore"
	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/kakehi/kakehi/internal/cloudtest/firestoretest"
	"github.com/kakehi/kakehi/internal/verify"
)

type fields = map[string]any

const database = "projects/p/databases/(default)"

func connect(t *testing.T, s *firestoretest.Server, database string) *firestore.Client {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	t.Setenv("FIRESTORE_EMULATOR_HOST", s.Addr)
	client := verify.Must(firestore.NewClientWithDatabase(t.Context(), "p", database))
	t.Cleanup(func() { client.Close() })
	return client
}

func connectBare(t *testing.T, s *firestoretest.Server) pb.FirestoreClient {
	conn := verify.Must(grpc.NewClient("passthrough:///"+s.Addr, grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { conn.Close() })
	return pb.NewFirestoreClient(conn)
}

func codeOf[T any](_ T, err error) codes.Code { return status.Code(err) }

func batch(ids ...string) *pb.BatchWriteRequest {
	request := &pb.BatchWriteRequest{Database: database}
	for _, id := range ids {
		request.Writes = append(request.Writes, &pb.Write{Operation: &pb.Write_Update{Update: &pb.Document{Name: database + "/documents/c/" + id}}})
	}
	return request
}

func TestPreconditionsAndUpdateTimes(t *testing.T) {
	ctx, doc := t.Context(), connect(t, firestoretest.New(t), "(default)").Doc("c/a")
	two := []firestore.Update{{Path: "n", Value: 2}}
	verify.Equal(t, codeOf(doc.Update(ctx, two)), codes.NotFound)
	first := verify.Must(doc.Create(ctx, fields{"n": 1})).UpdateTime
	verify.Equal(t, codeOf(doc.Create(ctx, fields{"n": 1})), codes.AlreadyExists)
	verify.Equal(t, verify.Must(doc.Set(ctx, fields{"n": 1})).UpdateTime, first)
	verify.Equal(t, verify.Must(doc.Update(ctx, two, firestore.LastUpdateTime(first))).UpdateTime.After(first), true)
	verify.Equal(t, codeOf(doc.Update(ctx, two, firestore.LastUpdateTime(first))), codes.FailedPrecondition)
	verify.Equal(t, verify.Must(doc.Get(ctx)).CreateTime, first)
	verify.Must(doc.Delete(ctx))
	verify.Equal(t, codeOf(doc.Get(ctx)), codes.NotFound)
}

func TestMasks(t *testing.T) {
	s := firestoretest.New(t)
	ctx, doc := t.Context(), connect(t, s, "(default)").Doc("c/a")
	verify.Must(doc.Set(ctx, fields{"keep": true, "gone": true, "m": fields{"x": "old", "y": "old"}, "at": time.Unix(1, 1999)}))
	verify.Must(doc.Set(ctx, fields{"m": fields{"x": "new"}, "a.`b": "odd", "gone": firestore.Delete}, firestore.MergeAll))
	verify.Equal(t, verify.Must(doc.Get(ctx)).Data(), fields{"keep": true, "m": fields{"x": "new", "y": "old"}, "a.`b": "odd", "at": time.Unix(1, 1000)})

	get := func(path string) (*pb.Document, error) {
		return connectBare(t, s).GetDocument(ctx, &pb.GetDocumentRequest{Name: doc.Path, Mask: &pb.DocumentMask{FieldPaths: []string{path}}})
	}
	got := verify.Must(get("m.y")).GetFields()
	verify.Equal(t, []int{len(got), len(got["m"].GetMapValue().GetFields())}, []int{1, 1})
	for _, path := range []string{"a b", "1a", "a.", "`a", "氏名"} {
		verify.Equal(t, codeOf(get(path)), codes.InvalidArgument)
	}
}

func TestLimits(t *testing.T) {
	client := connect(t, firestoretest.New(t), "(default)")
	nested := func(depth int) (v any) {
		for range depth {
			v = fields{"m": v}
		}
		return v
	}
	// Google's worked example takes 147 bytes.
	task := func(size int) fields {
		return fields{"type": "Personal", "done": false, "priority": 1, "description": "Learn Cloud Firestore" + strings.Repeat("!", size-147)}
	}
	for i, c := range []struct {
		path   string
		fields fields
		want   codes.Code
	}{
		{"users/jeff/tasks/my_task_id", task(1 << 20), codes.OK},
		{"users/jeff/tasks/my_task_id", task(1<<20 + 1), codes.InvalidArgument},
		{"c/a", fields{"s": strings.Repeat("x", 1<<20-88)}, codes.InvalidArgument},
		{"c/a", fields{"m": nested(20)}, codes.OK},
		{"c/a", fields{"m": nested(21)}, codes.InvalidArgument},
		{"c/a", fields{"a": [][]int{{1}}}, codes.InvalidArgument},
		{"c/a", fields{"__a__": 1}, codes.InvalidArgument},
		{"c/__a__", fields{}, codes.InvalidArgument},
		{"c/" + strings.Repeat("x", 1500), fields{}, codes.OK},
		{"c/" + strings.Repeat("x", 1501), fields{}, codes.InvalidArgument},
	} {
		if got := codeOf(client.Doc(c.path).Set(t.Context(), c.fields)); got != c.want {
			t.Errorf("case %d gave %v, not %v", i, got, c.want)
		}
	}
}

func TestCommitIsAtomicAndBatchWriteIsNot(t *testing.T) {
	s := firestoretest.New(t)
	ctx, client, request := t.Context(), connectBare(t, s), batch("a", "b")
	request.Writes[1].CurrentDocument = &pb.Precondition{ConditionType: &pb.Precondition_Exists{Exists: true}}
	verify.Equal(t, codeOf(client.Commit(ctx, &pb.CommitRequest{Database: database, Writes: request.GetWrites()})), codes.NotFound)
	verify.Equal(t, s.Counts().Writes, 0)
	statuses := verify.Must(client.BatchWrite(ctx, request)).GetStatus()
	verify.Equal(t, []codes.Code{codes.Code(statuses[0].GetCode()), codes.Code(statuses[1].GetCode())}, []codes.Code{codes.OK, codes.NotFound})
	verify.Equal(t, codeOf(client.BatchWrite(ctx, batch("x", "y", "x"))), codes.InvalidArgument)

	large := batch(strings.Split("abcdefghijk", "")...)
	for _, w := range large.GetWrites() {
		w.GetUpdate().Fields = map[string]*pb.Value{"b": {ValueType: &pb.Value_BytesValue{BytesValue: make([]byte, 1_000_000)}}}
	}
	verify.Equal(t, codeOf(client.BatchWrite(ctx, large)), codes.InvalidArgument)
	verify.Equal(t, s.Counts(), firestoretest.Counts{Writes: 1, WriteCalls: 4})
}

func TestListsAndQueries(t *testing.T) {
	s := firestoretest.New(t)
	ctx, client := t.Context(), connect(t, s, "(default)")
	var ids []string
	for i := range 400 {
		ids = append(ids, fmt.Sprintf("%03d", i))
	}
	verify.Must(connectBare(t, s).BatchWrite(ctx, batch(append(ids, "000/sub/x")...)))
	c := client.Collection("c")
	verify.Equal(t, len(verify.Must(c.DocumentRefs(ctx).GetAll())), 400)
	verify.Equal(t, len(verify.Must(c.Documents(ctx).GetAll())), 400)
	page := verify.Must(c.OrderBy(firestore.DocumentID, firestore.Asc).StartAfter("010").Limit(2).Documents(ctx).GetAll())
	verify.Equal(t, []string{page[0].Ref.ID, page[len(page)-1].Ref.ID}, []string{"011", "012"})
	verify.Equal(t, s.Counts().Reads, 802)
	verify.Equal(t, codeOf(c.Where("n", "==", 1).Documents(ctx).GetAll()), codes.Unimplemented)
}

func TestNamedDatabases(t *testing.T) {
	s := firestoretest.New(t)
	doc := connect(t, s, "named").Doc("c/a")
	verify.Equal(t, codeOf(doc.Set(t.Context(), fields{})), codes.NotFound)
	s.CreateDatabase("p", "named")
	verify.Must(doc.Set(t.Context(), fields{}))
	verify.Equal(t, codeOf(connect(t, s, "(default)").Doc("c/a").Get(t.Context())), codes.NotFound)
}

func TestFaults(t *testing.T) {
	s := firestoretest.New(t)
	ctx, client := t.Context(), connectBare(t, s)
	applied := make(chan string, 10)
	s.Observe(func(a firestoretest.Applied) { applied <- a.Name[len(a.Name)-1:] })
	refuse := s.Inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Code: codes.ResourceExhausted})
	lose := s.Inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Skip: 1, LoseReply: true})
	single := s.Inject(firestoretest.Fault{Op: firestoretest.Write, ID: "d", Times: -1, Code: codes.Aborted})

	verify.Equal(t, codeOf(client.BatchWrite(ctx, batch("a"))), codes.ResourceExhausted)
	verify.Equal(t, codeOf(client.BatchWrite(ctx, batch("b"))), codes.Unavailable)
	verify.Equal(t, codes.Code(verify.Must(client.BatchWrite(ctx, batch("c", "d"))).GetStatus()[1].GetCode()), codes.Aborted)
	s.Heal()
	verify.Must(client.BatchWrite(ctx, batch("d")))
	verify.Equal(t, []int{refuse.Fired(), lose.Fired(), single.Fired(), len(applied)}, []int{1, 1, 1, 3})
	verify.Equal(t, <-applied+<-applied+<-applied, "bcd")
}
