package firestore

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	client "cloud.google.com/go/firestore"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kakehi/kakehi/internal/cloudtest/firestoretest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

// world is a Firestore to write to: the local store, or a test server behind Google's client.
type world struct {
	*testing.T
	env *connector.Env
	// server is nil under --local.
	server *firestoretest.Server
}

func newWorld(t *testing.T) *world {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	return &world{T: t, env: &connector.Env{
		Log: slog.New(slog.DiscardHandler), Project: func(context.Context) (string, error) { return "p", nil },
	}}
}

func localWorld(t *testing.T) *world {
	w := newWorld(t)
	w.env.LocalDir = filepath.Join(t.TempDir(), "local")
	return w
}

func cloudWorld(t *testing.T) *world {
	w := newWorld(t)
	w.server = firestoretest.New(t)
	t.Setenv("FIRESTORE_EMULATOR_HOST", w.server.Addr)
	return w
}

func inBothWorlds(t *testing.T, test func(*world)) {
	t.Run("local", func(t *testing.T) { test(localWorld(t)) })
	t.Run("cloud", func(t *testing.T) { test(cloudWorld(t)) })
}

// client is Google's high-level client, as another program would use it.
func (w *world) client() *client.Client {
	c := verify.Must(client.NewClient(w.Context(), "p"))
	w.Cleanup(func() { c.Close() })
	return c
}

// inject adds a fault that must fire.
func (w *world) inject(f firestoretest.Fault) {
	injected := w.server.Inject(f)
	w.Cleanup(func() {
		if injected.Fired() == 0 {
			w.Errorf("the fault %+v never fired", f)
		}
	})
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

func mentions(t testing.TB, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if text := fmt.Sprint(got); !strings.Contains(text, word) {
			t.Errorf("%.500q lacks %q", text, word)
		}
	}
}

// columns reads a schema such as "id STRING, tags []STRING".
func columns(text string) (schema record.Schema) {
	for column := range strings.SplitSeq(text, ", ") {
		name, typeName, _ := strings.Cut(column, " ")
		f := record.Field{Name: name}
		if element, repeated := strings.CutPrefix(typeName, "[]"); repeated {
			f.Mode, typeName = record.Repeated, element
		}
		if err := f.Type.UnmarshalText([]byte(typeName)); err != nil {
			panic(err)
		}
		schema = append(schema, f)
	}
	return schema
}

var (
	rideColumns = columns("id STRING, v INT64, note STRING")
	rides       = Config{Collection: "rides", ID: "id", NewestBy: []string{"v"}}
)

func ride(id any, v int, note string) string {
	return fmt.Sprintf(`{"id":"%v","v":%d,"note":%q}`, id, v, note)
}

func shownRide(id any, v int, note string) string {
	return fmt.Sprintf(`{"_id":"%v","note":%q,"v":%d}`, id, note, v)
}

// batchOf reads rows of JSON, whose offsets count from 0.
func batchOf(schema record.Schema, rows ...string) *record.Batch {
	whole := &record.Field{Name: "row", Type: record.Record, Fields: schema}
	parser, col := verify.Must(jsonl.NewCellParser(whole, value.Options{})), record.NewColumn(whole)
	batch := &record.Batch{Schema: schema, Columns: col.Fields, Source: &record.Source{File: "in.jsonl"}}
	for i, row := range rows {
		if err := parser.Append(&col, []byte(row)); err != nil {
			panic(err)
		}
		batch.EndRow(record.Origin{Offset: int64(i), Line: int64(i + 1), Raw: []byte(row)})
	}
	return batch
}

type openSink struct {
	connector.Sink
	w      *world
	schema record.Schema
}

func (w *world) open(c Config, schema record.Schema) openSink {
	w.Helper()
	w.ok(c.Validate())
	w.ok(c.Check(schema, connector.FromLoad))
	s := verify.Must(c.Open(w.Context(), w.env, schema, connector.FromLoad))
	w.Cleanup(func() { w.ok(s.Close()) })
	return openSink{s, w, schema}
}

// tally is a commit's counts.
type tally struct{ Written, Superseded, Bad, Refused, Reads, Writes int }

type commit struct {
	connector.Staged
	bad []record.BadRow
}

func (c commit) tally() tally {
	return tally{
		Written: int(c.Rows-c.Superseded) - len(c.Refused), Superseded: int(c.Superseded), Bad: len(c.bad), Refused: len(c.Refused),
		Reads: int(c.BilledReads), Writes: int(c.BilledWrites),
	}
}

// try commits the batches, with a flush after each.
func (s openSink) try(ctx context.Context, batches ...*record.Batch) (c commit, err error) {
	stage := verify.Must(s.Stage(ctx, ""))
	defer stage.Abort()
	part := stage.NewPart()
	for _, batch := range batches {
		c.bad = append(c.bad, verify.Must(part.Write(batch))...)
		if err := part.Flush(); err != nil {
			return c, err
		}
	}
	c.Staged, err = stage.Close()
	return c, err
}

func (s openSink) commit(batches ...*record.Batch) commit {
	s.w.Helper()
	c, err := s.try(s.w.Context(), batches...)
	s.w.ok(err)
	return c
}

func (s openSink) write(rows ...string) commit {
	s.w.Helper()
	return s.commit(batchOf(s.schema, rows...))
}

// show returns a collection as JSON Lines.
func (w *world) show(name string, limit int) []string {
	w.Helper()
	var out bytes.Buffer
	var schema record.Schema
	w.ok(Kind.Show(w.Context(), w.env, name, limit, func(batch *record.Batch) error {
		if schema == nil {
			schema = batch.Schema
		}
		part := verify.Must(jsonl.NewEncoder(&out, schema)).NewPart()
		verify.Must(part.Write(batch))
		return part.Flush()
	}))
	if schema == nil {
		w.Fatal("no batch was emitted")
	}
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
}

func (w *world) holds(want ...string) {
	w.Helper()
	equal(w, w.show("rides", 0), want)
}
