package bigquery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/local"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

// TestStreamConformance holds the local driver and the real client to the same streams and upserts.
func TestStreamConformance(t *testing.T) {
	for name, scenario := range map[string]func(*world){
		"every type is streamed":                      everyTypeIsStreamed,
		"a queue's rows show as they are flushed":     queuesRowsShowAsTheyAreFlushed,
		"a log's rows show once, when published":      logsRowsShowOnceWhenPublished,
		"unrecorded rows are never flushed":           unrecordedRowsAreNeverFlushed,
		"loads and streams publish each other's":      loadsAndStreamsPublishEachOthers,
		"lost replies lose nothing":                   lostRepliesLoseNothing,
		"expired streams are replaced":                expiredStreamsAreReplaced,
		"a deleted table stops the stream":            deletedTableStopsTheStream,
		"a stream keeps the table's limits":           streamKeepsTheTablesLimits,
		"refused rows leave their neighbours":         refusedRowsLeaveTheirNeighbours,
		"requests stay under the limit":               requestsStayUnderTheLimit,
		"a table is shown while it is streamed to":    tableIsShownWhileItIsStreamedTo,
		"streamed partitions are replaced":            streamedPartitionsAreReplaced,
		"loads and streams upsert alike":              loadsAndStreamsUpsertAlike,
		"the last row wins with no newest_by":         lastRowWinsWithNoNewestBy,
		"a null key or version is a bad row":          nullKeyOrVersionIsABadRow,
		"a load's later file and row win a tie":       loadsLaterFileAndRowWinATie,
		"a merge keeps what it does not name":         mergeKeepsWhatItDoesNotName,
		"an upsert load is repeated at every call":    upsertLoadIsRepeatedAtEveryCall,
		"a refused upsert supersedes none":            refusedUpsertSupersedesNone,
		"streamed upserts keep a table to themselves": streamedUpsertsKeepATableToThemselves,
	} {
		for worldName, newWorld := range map[string]func(testing.TB) *world{"local": localWorld, "cloud": uploadWorld} {
			t.Run(name+"/"+worldName, func(t *testing.T) {
				t.Parallel()
				scenario(newWorld(t))
			})
		}
	}
}

var streamFeeds = []connector.Feed{connector.FromQueue, connector.FromLog}

// stream opens a sink and claims its table.
func (w *world) stream(feed connector.Feed, c Config, schema record.Schema) *sink {
	w.Helper()
	s := w.sinkFor(feed, c, schema)
	_, err := s.Claim(w.Context(), connector.Mark{})
	w.must(err)
	return s
}

// deliver commits a batch as the engine would.
func (w *world) deliver(s *sink, batch *record.Batch) *commit {
	w.Helper()
	c := w.stageBatch(s, batch)
	if s.effect() != connector.Emits && c.Rows > 0 {
		w.must(c.publish(w.Context()))
	}
	return c
}

func (w *world) trigger(s *sink, rows ...string) *commit {
	w.Helper()
	return w.deliver(s, w.batch(s.schema, rows...))
}

func (w *world) flush(stage connector.Stage, batch *record.Batch) error {
	part := stage.NewPart()
	_, err := part.Write(batch)
	return errors.Join(err, part.Flush())
}

func everyTypeIsStreamed(w *world) {
	nested := record.Schema{{Name: "氏名", Type: record.String}, {Name: "Record0", Type: record.Bytes, Mode: record.Repeated}}
	schema := slices.Concat(record.Schema{
		{Name: "明細", Type: record.Record, Mode: record.Repeated, Fields: nested}, {Name: "record0", Type: record.Bool}, {Name: "it's 1", Type: record.Int64},
	}, recordtest.AllTypes())
	batch := recordtest.Batch(rand.New(rand.NewPCG(1, 2)), schema, 200)
	for _, feed := range streamFeeds {
		s := w.stream(feed, Config{Table: fmt.Sprint("project.d.表 ", feed)}, schema)
		c := w.deliver(s, batch)
		if diff := cmp.Diff(recordtest.Rows(batch), w.rows(s.name, 0)); diff != "" {
			w.Fatalf("refused %+v and %+v\n%s", c.refused, c.Refused, diff)
		}
	}
}

func queuesRowsShowAsTheyAreFlushed(w *world) {
	s := w.stream(connector.FromQueue, Config{}, members)
	stage := w.begin(s)
	part := stage.NewPart()
	_, err := part.Write(w.batch(members, "1,"))
	w.must(err)
	part.Drop()
	_, err = part.Write(w.batch(members, "2,2024-01-01"))
	w.must(err)
	w.wantRows()
	w.must(part.Flush())
	w.wantRows("2,2024-01-01")
	if d, err := s.Inspect(w.Context()); err != nil || d.Effect != connector.Emits || !d.HasRows || d.Pace != 0 {
		w.Errorf("got %+v, %v", d, err)
	}
}

// watched is a driver that counts new streams, and can lose the reply to every other append and flush.
type watched struct {
	driver
	streams, calls int
	lossy          bool
}

func (w *world) watch(lossy bool) *watched {
	d := &watched{driver: w.driver, lossy: lossy}
	w.driver = d
	return d
}

func (d *watched) reply(err error) error {
	if d.calls++; d.lossy && d.calls%2 == 1 {
		return &streamError{code: codes.Unavailable, message: "the reply was lost"}
	}
	return err
}

func (d *watched) createStream(ctx context.Context, name tableName) (string, error) {
	d.streams++
	return d.driver.createStream(ctx, name)
}

func (d *watched) appendRows(ctx context.Context, a appendRequest) ([]rowError, error) {
	bad, err := d.driver.appendRows(ctx, a)
	return bad, d.reply(err)
}

func (d *watched) flushStream(ctx context.Context, stream string, offset int64) error {
	return d.reply(d.driver.flushStream(ctx, stream, offset))
}

func logsRowsShowOnceWhenPublished(w *world) {
	d := w.watch(false)
	s := w.stream(connector.FromLog, Config{}, members)
	first := w.trigger(s, "1,")
	stage := w.begin(s)
	w.must(errors.Join(w.flush(stage, w.batch(members, "2,")), w.flush(stage, w.batch(members, "3,", "4,"))))
	second := w.finish(s, stage)
	w.must(first.publish(w.Context()))
	w.wantRows("1,")
	next := w.newProcess().stream(connector.FromLog, Config{}, members)
	for _, publisher := range []*sink{next, next, s} {
		w.must(publisher.Publish(w.Context(), "c", second.Staged))
		w.wantRows("1,", "2,", "3,", "4,")
	}
	w.trigger(s, "5,")
	if d.streams != 1 || second.Rows != 3 || s.effect() != connector.Appends {
		w.Errorf("made %d streams, and staged %d rows", d.streams, second.Rows)
	}
}

func unrecordedRowsAreNeverFlushed(w *world) {
	s := w.stream(connector.FromLog, Config{}, members)
	first := w.trigger(s, "1,")
	aborted := w.begin(s)
	w.must(w.flush(aborted, w.batch(members, "-1,")))
	aborted.Abort()
	w.must(first.publish(w.Context())) // a repeat must not free the stream
	w.trigger(s, "2,")
	w.stage(s, "-2,")
	w.trigger(s, "3,")
	w.stage(s, "-3,")
	next := w.newProcess()
	next.trigger(next.stream(connector.FromLog, Config{}, members), "4,")
	w.wantRows("1,", "2,", "3,", "4,")
}

func loadsAndStreamsPublishEachOthers(w *world) {
	loader, streamer := w.sink(Config{}, members), w.stream(connector.FromLog, Config{}, members)
	w.must(streamer.Publish(w.Context(), "a", w.stage(loader, "1,").Staged))
	w.must(w.newProcess().sink(Config{Write: Replace}, members).Publish(w.Context(), "b", w.stage(streamer, "2,").Staged))
	w.wantRows("1,", "2,")
}

func lostRepliesLoseNothing(w *world) {
	w.watch(true)
	s := w.stream(connector.FromLog, Config{}, members)
	w.trigger(s, "1,", "2,")
	w.trigger(s, "3,")
	w.wantRows("1,", "2,", "3,")
	w.trigger(w.stream(connector.FromQueue, Config{}, members), "4,")
	w.wantRows("1,", "2,", "3,", "4,", "4,")
}

func (w *world) expireStreams() {
	if w.server != nil {
		w.server.ExpireStreams()
		return
	}
	w.must(w.driver.(*localDriver).store.Update(w.Context(), func(tx *local.Tx) error {
		return removeStreams(tx, tableT, time.Now().Add(time.Hour))
	}))
}

func expiredStreamsAreReplaced(w *world) {
	s := w.stream(connector.FromLog, Config{}, members)
	w.trigger(s, "1,")
	w.expireStreams()
	w.trigger(s, "2,")

	stage := w.begin(s)
	w.must(w.flush(stage, w.batch(members, "-1,")))
	w.expireStreams()
	err := w.flush(stage, w.batch(members, "-2,"))
	if _, closeErr := stage.Close(); !retry.Transient(err) || closeErr == nil {
		w.Errorf("a trigger whose first rows are lost gave %v, and then %v", err, closeErr)
	}

	c := w.stage(s, "-3,")
	w.expireStreams()
	w.wantOutcome(c.publish(w.Context()), true, "has expired", "repeated rows")
	w.trigger(s, "3,")
	w.wantRows("1,", "2,", "3,")
}

func deletedTableStopsTheStream(w *world) {
	for _, feed := range streamFeeds {
		s := w.stream(feed, Config{}, members)
		w.trigger(s, "1,")
		w.must(w.driver.deleteTable(w.Context(), tableT))
		if feed == connector.FromLog { // the position belongs to the old table, so a new one does not help
			w.must(w.driver.createTable(w.Context(), tableT, tableSpec{Schema: members}))
		}
		err := w.flush(w.begin(s), w.batch(members, "2,"))
		if verify.Error(w.TB, err, "deleted during the run"); retry.Transient(err) {
			w.Errorf("%v would be tried again", err)
		}
	}
}

func streamKeepsTheTablesLimits(w *world) {
	w.givenTable("US", tableSpec{Schema: record.Schema{
		{Name: "Price", Type: record.Numeric, Precision: 5, Scale: 2, Mode: record.Required}, {Name: "extra", Type: record.Date},
		{Name: "name", Type: record.String, MaxLength: 2}, {Name: "DAY", Type: record.DateTime},
	}})
	schema := record.Schema{{Name: "day", Type: record.DateTime}, {Name: "price", Type: record.Numeric}, {Name: "name", Type: record.String}}
	batch := w.batch(schema, ",-999.99,髙橋", ",2.345,", ",1000,", ",,", ",0,abc", "2024-01-01 00:00:00,0,", "2024-01-01 00:00:00,0.5,")
	batch.Columns[0].Ints[5] = math.MaxInt64
	var columns []string
	for _, bad := range w.deliver(w.stream(connector.FromLog, Config{}, schema), batch).refused {
		columns = append(columns, fmt.Sprint(bad.Offset, bad.Column))
	}
	w.wantRows("-999.99,,髙橋,", "0.5,,,2024-01-01 00:00:00")
	if got := strings.Join(columns, " "); got != "1Price 2Price 3Price 4name 5DAY" {
		w.Errorf("refused %s", got)
	}
}

// lax is a driver that hides a table's limits on lengths, so that only the service finds a row bad.
type lax struct{ driver }

func (d lax) table(ctx context.Context, name tableName) (*table, error) {
	t, err := d.driver.table(ctx, name)
	for i := 0; err == nil && i < len(t.Schema); i++ {
		t.Schema[i].MaxLength = 0
	}
	return t, err
}

var notes = record.Schema{members[0], {Name: "note", Type: record.String, MaxLength: 2}}

func refusedRowsLeaveTheirNeighbours(w *world) {
	w.givenTable("US", tableSpec{Schema: notes})
	w.driver = lax{w.driver}
	var rows, good []string
	for id := range 300 {
		if rows = append(rows, fmt.Sprint(id, ",bad")); id%2 == 1 {
			rows[id] = fmt.Sprint(id, ",ok")
			good = append(good, rows[id])
		}
	}
	schema := record.Schema{notes[0], {Name: "note", Type: record.String}}
	for _, feed := range streamFeeds {
		s, batch := w.stream(feed, Config{}, schema), w.batch(schema, rows...)
		data, tag := []byte("data"), []byte("tag")
		batch.Origins[298] = record.Origin{Offset: 298, Raw: data, Message: &record.Message{Data: data, Attributes: []record.Attribute{{Key: "k", Values: [][]byte{tag}}}}}
		want := batch.Origins[298]
		want.Raw, want.Message = bytes.Clone(data), want.Message.Clone()

		stage := w.begin(s)
		part := stage.NewPart()
		_, err := part.Write(batch)
		clear(data)
		clear(tag)
		w.must(errors.Join(err, part.Flush()))
		c := w.finish(s, stage)
		if feed == connector.FromLog {
			w.must(c.publish(w.Context()))
		}
		if none := w.trigger(s, "0,bad"); none.Rows != 0 || len(none.Refused) != 1 || c.Rows != 150 || len(c.Refused) != 150 {
			w.Fatalf("staged %d rows and refused %d, and then %+v", c.Rows, len(c.Refused), none.Staged)
		}
		if last := c.Refused[149]; !cmp.Equal(want, last.Origin) || last.Source != batch.Source || !strings.Contains(last.Reason, "note") {
			w.Errorf("refused %+v:\n%s", last, cmp.Diff(want, last.Origin))
		}
	}
	w.wantRows(slices.Concat(good, good)...)
}

func requestsStayUnderTheLimit(w *world) {
	schema := record.Schema{{Name: "text", Type: record.String}}
	s, batch := w.stream(connector.FromLog, Config{}, schema), record.NewBatch(schema)
	largest := s.writer.maxRowBytes - rowOverhead
	text := bytes.Repeat([]byte("x"), largest+1)
	for row, size := range []int{1 << 20, largest, largest + 1, 1} {
		batch.Columns[0].AppendBytes(text[:size])
		batch.EndRow(record.Origin{Offset: int64(row)})
	}
	c := w.deliver(s, batch)
	if c.Rows != 3 || len(c.refused) != 1 || c.refused[0].Offset != 2 || !strings.Contains(c.refused[0].Reason, "a stream takes") {
		w.Errorf("staged %d rows, and refused %+v", c.Rows, c.refused)
	}
}

func tableIsShownWhileItIsStreamedTo(w *world) {
	s := w.stream(connector.FromQueue, Config{}, members)
	w.trigger(s, "1,")
	w.trigger(s, "2,")
	shown := 0
	w.must(w.show(w.Context(), tableT, 0, func(batch *record.Batch) error {
		shown += batch.Len()
		w.trigger(s, "3,")
		return nil
	}))
	if shown != 2 {
		w.Errorf("showed %d rows", shown)
	}
}

func streamedPartitionsAreReplaced(w *world) {
	w.trigger(w.stream(connector.FromLog, Config{PartitionBy: by("day")}, members), "1,2024-01-01", "2,2024-01-02")
	w.load(w.sink(Config{Write: ReplacePartitions}, members), "3,2024-01-01")
	w.wantRows("2,2024-01-02", "3,2024-01-01")
}

func TestStreamingAllocatesNothingForARow(t *testing.T) {
	w := localWorld(t)
	schema := slices.DeleteFunc(recordtest.AllTypes(), func(f record.Field) bool { return f.Type == record.BigNumeric && f.Precision > 0 })
	config := Config{Write: Upsert, Key: []string{"string_required"}, NewestBy: []string{"int64_required"}}
	part := w.begin(w.stream(connector.FromQueue, config, schema)).NewPart().(*streamPart)
	batch := recordtest.Batch(rand.New(rand.NewPCG(1, 2)), schema, 200)
	for i := range batch.Origins {
		batch.Origins[i].Message = &record.Message{Data: []byte("data"), Attributes: []record.Attribute{{Key: "k", Values: [][]byte{{1}}}}}
	}
	allocations := testing.AllocsPerRun(20, func() {
		refused, err := part.Write(batch)
		if err != nil || len(refused) > 0 || len(part.held.newestOfEachKey()) == 0 {
			t.Fatal(refused, err)
		}
		part.held.reset()
	})
	if allocations > 0 {
		t.Errorf("%v allocations for a batch", allocations)
	}
}

// BenchmarkStream counts the test server's work with the client's.
func BenchmarkStream(b *testing.B) {
	schema := record.Schema{
		members[0], {Name: "version", Type: record.Int64, Mode: record.Required}, {Name: "note", Type: record.String},
		{Name: "at", Type: record.Timestamp}, {Name: "latitude", Type: record.Float64}, {Name: "longitude", Type: record.Float64},
	}
	batch := recordtest.Batch(rand.New(rand.NewPCG(1, 2)), schema, 50_000)
	for i := range batch.Len() {
		batch.Columns[0].Ints[i] = int64(i)
	}
	for name, c := range map[string]struct {
		feed   connector.Feed
		config Config
	}{
		"queue": {connector.FromQueue, Config{Write: Append}}, "log": {connector.FromLog, Config{Write: Append}},
		"upsert": {connector.FromQueue, Config{Write: Upsert, Key: []string{"id"}, NewestBy: []string{"version"}}},
	} {
		for worldName, newWorld := range map[string]func(testing.TB) *world{"local": localWorld, "cloud": uploadWorld} {
			b.Run(name+"/"+worldName, func(b *testing.B) {
				w := newWorld(b)
				s := w.stream(c.feed, c.config, schema)
				for b.Loop() {
					w.deliver(s, batch)
				}
				b.ReportMetric(float64(b.N*batch.Len())/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}
