package bigquery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/google/go-cmp/cmp"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

var (
	storage *fakestorage.Server
	serial  atomic.Int64

	tableT  = tableName{Project: "project", Dataset: "d", Table: "t"}
	members = record.Schema{{Name: "id", Type: record.Int64, Mode: record.Required}, {Name: "day", Type: record.Date}}
)

func TestMain(m *testing.M) {
	var err error
	if storage, err = fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1"}); err != nil {
		panic(err)
	}
	defer storage.Stop()
	storage.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "bucket"})
	os.Setenv("STORAGE_EMULATOR_HOST", storage.URL())
	os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(os.TempDir(), "no-such-credentials.json"))
	m.Run()
}

// world is one place for tables, and one for staged files.
type world struct {
	testing.TB
	*service
	blobs  *blob.Store
	folder string
	server *bigquerytest.Server // nil for the local driver
	dir    string               // of the local store
}

func newWorld(t testing.TB, d driver, blobs *blob.Store, folder string) *world {
	w := &world{TB: t, blobs: blobs, folder: folder, service: &service{driver: d, log: slog.New(slog.DiscardHandler), pause: time.Millisecond}}
	w.policy.Patience = 30 * time.Second
	t.Cleanup(func() { w.must(d.close()) })
	return w
}

func localWorld(t testing.TB) *world {
	dir := t.TempDir()
	blobs := blob.NewStore(dir)
	w := newWorld(t, newLocalDriver(dir, blobs), blobs, "gs://bucket")
	w.dir = dir
	return w
}

func cloudWorld(t testing.TB, folder string) *world {
	server := bigquerytest.New(t, bigquerytest.Options{ReadObject: func(bucket, name string) ([]byte, error) {
		object, err := storage.GetObject(bucket, name)
		return object.Content, err
	}})
	blobs := blob.NewStore("")
	d, err := newCloudDriver(t.Context(), tableT.Project, emulator{rest: server.URL}, blobs, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, d, blobs, folder)
	w.server = server
	return w
}

func uploadWorld(t testing.TB) *world { return cloudWorld(t, t.TempDir()) }
func bucketWorld(t testing.TB) *world { return cloudWorld(t, "gs://bucket") }

// newProcess returns the same tables, reached through a driver of their own.
func (w *world) newProcess() *world {
	var d driver = newLocalDriver(w.dir, w.blobs)
	if w.server != nil {
		var err error
		d, err = newCloudDriver(w.Context(), tableT.Project, emulator{rest: w.server.URL}, w.blobs, w.log)
		w.must(err)
	}
	other := newWorld(w.TB, d, w.blobs, w.folder)
	other.server, other.dir = w.server, w.dir
	return other
}

func (w *world) must(err error) {
	w.Helper()
	verify.NoError(w.TB, err)
}

func (w *world) wantOutcome(err error, givenUp bool, phrases ...string) {
	w.Helper()
	verify.Error(w.TB, err, phrases...)
	if errors.Is(err, connector.ErrUnpublished) != givenUp {
		w.Fatalf("got error %v; want ErrUnpublished: %v", err, givenUp)
	}
}

func by(text string) (p Partitioning) {
	if err := p.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return p
}

// sink opens a sink on the table project.d.t, unless the config names another.
func (w *world) sink(c Config, schema record.Schema) *sink {
	w.Helper()
	return w.sinkFor(connector.FromLoad, c, schema)
}

func (w *world) sinkFor(feed connector.Feed, c Config, schema record.Schema) *sink {
	w.Helper()
	if c.Table == "" {
		c.Table = tableT.String()
	}
	if c.Write == "" {
		c.Write = Append
	}
	w.must(errors.Join(c.Validate(), c.Check(schema, feed)))
	name, err := parseTableName(c.Table)
	w.must(err)
	return &sink{service: w.service, config: &c, name: name, schema: schema, feed: feed, blobs: w.blobs}
}

// givenTable creates project.d.t as its owner would have.
func (w *world) givenTable(location string, spec tableSpec) {
	w.Helper()
	w.must(w.driver.createDataset(w.Context(), tableT, location))
	w.must(w.driver.createTable(w.Context(), tableT, spec))
}

func (w *world) tableT() *table {
	w.Helper()
	t, err := w.driver.table(w.Context(), tableT)
	w.must(err)
	return t
}

// batch reads rows of comma-separated values.
func (w *world) batch(schema record.Schema, rows ...string) *record.Batch {
	w.Helper()
	batch := record.NewBatch(schema)
	batch.Source = &record.Source{}
	for i, row := range rows {
		for at, text := range strings.Split(row, ",") {
			parser, err := value.NewParser(&schema[at], value.Options{})
			w.must(err)
			w.must(parser.Append(&batch.Columns[at], []byte(text)))
		}
		batch.EndRow(record.Origin{Offset: int64(i)})
	}
	return batch
}

func (w *world) begin(s connector.Sink) connector.Stage {
	w.Helper()
	stage, err := s.Stage(w.Context(), blob.Join(w.folder, fmt.Sprint("staged-", serial.Add(1))))
	w.must(err)
	w.Cleanup(stage.Abort)
	return stage
}

// commit is output that is ready to publish.
type commit struct {
	connector.Staged
	id      string
	refused []record.BadRow
	publish func(context.Context) error
}

func (w *world) finish(s connector.Sink, stage connector.Stage) *commit {
	w.Helper()
	staged, err := stage.Close()
	w.must(err)
	if len(staged.Files) > 0 { // a stream claims at its start
		_, err = s.Claim(w.Context(), connector.Mark{})
		w.must(err)
	}
	c := &commit{Staged: staged, id: fmt.Sprint("commit-", serial.Add(1))}
	c.publish = func(ctx context.Context) error { return s.Publish(ctx, c.id, c.Staged) }
	return c
}

func (w *world) stageBatch(s connector.Sink, batch *record.Batch) *commit {
	w.Helper()
	stage := w.begin(s)
	part := stage.NewPart()
	refused, err := part.Write(batch)
	w.must(errors.Join(err, part.Flush()))
	c := w.finish(s, stage)
	c.refused = refused
	return c
}

func (w *world) stage(s *sink, rows ...string) *commit {
	w.Helper()
	return w.stageBatch(s, w.batch(s.schema, rows...))
}

func (w *world) load(s *sink, rows ...string) {
	w.Helper()
	w.must(w.stage(s, rows...).publish(w.Context()))
}

func (w *world) rows(name tableName, limit int) (rows []string) {
	w.Helper()
	w.must(w.show(w.Context(), name, limit, func(batch *record.Batch) error {
		rows = append(rows, recordtest.Rows(batch)...)
		return nil
	}))
	return rows
}

// wantRows compares project.d.t with rows of comma-separated values.
func (w *world) wantRows(rows ...string) {
	w.Helper()
	if got, want := w.rows(tableT, 0), recordtest.Rows(w.batch(w.tableT().Schema, rows...)); !slices.Equal(got, want) {
		w.Fatalf("the table's rows differ (-want +got):\n%s", cmp.Diff(want, got))
	}
}
