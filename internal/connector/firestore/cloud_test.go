package firestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/grpc/codes"

	"github.com/kakehi/kakehi/internal/cloudtest/firestoretest"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

func manyRides(count int) (rows []string) {
	for id := range count {
		rows = append(rows, ride(id, 1, ""))
	}
	return rows
}

func TestGooglesClientReadsNativeTypes(t *testing.T) {
	w := cloudWorld(t)
	schema := append(columns("id STRING, s STRING, b BYTES, i INT64, f FLOAT64, n NUMERIC, big BIGNUMERIC, ok BOOL, at TIMESTAMP, day DATE, "+
		"clock TIME, civil DATETIME, point GEOGRAPHY, line GEOGRAPHY, j JSON, span INTERVAL, none INT64, tags []STRING"),
		record.Field{Name: "range", Type: record.Range, RangeElement: record.RangeElement{Type: record.Date}},
		record.Field{Name: "items", Type: record.Record, Mode: record.Repeated, Fields: columns("price NUMERIC")})
	w.open(Config{Collection: "rides", ID: "id"}, schema).write(`{"id":"a","s":"筧","b":"AP8=","i":-9223372036854775808,"f":2,
		"n":"12345678901234567890.123456789","big":"-0.5","ok":true,"at":"1969-12-31T23:59:59.000001Z","day":"2018/8/1","clock":"10:00:00.5",
		"civil":"2018-08-01 10:00:00","point":"POINT(139.77 -35.68)","line":"LINESTRING(0 0, 1 1)","j":{"a":[1,1.0,"x",null]},
		"span":"1-2 3 4:5:6","tags":["x"],"range":"[2020-01-01, UNBOUNDED)","items":[{"price":1.5}]}`)

	got := verify.Must(w.client().Doc("rides/a").Get(t.Context())).Data()
	point, _ := got["point"].(*latlng.LatLng)
	got["point"] = []float64{point.GetLongitude(), point.GetLatitude()}
	equal(t, got, map[string]any{
		"s": "筧", "b": []byte{0, 255}, "i": int64(-1 << 63), "f": 2.0, "n": "12345678901234567890.123456789", "big": "-0.5", "ok": true,
		"at": time.Unix(-1, 1000), "day": "2018-08-01", "clock": "10:00:00.5", "civil": "2018-08-01T10:00:00",
		"point": []float64{139.77, -35.68}, "line": "LINESTRING(0 0, 1 1)", "j": map[string]any{"a": []any{int64(1), 1.0, "x", nil}},
		"span": "1-2 3 4:5:6", "none": nil, "tags": []any{"x"}, "range": map[string]any{"start": "2020-01-01", "end": nil},
		"items": []any{map[string]any{"price": "1.5"}},
	})
	mentions(t, w.show("rides", 0), `"at":"1969-12-31T23:59:59.000001Z","b":"AP8="`, `"point":"POINT(139.77 -35.68)"`)
}

// A row must give the same document wherever it lies among batches and flushes, and the server must take all that a part does.
func TestRandomRowsSurviveBatching(t *testing.T) {
	w, random := cloudWorld(t), rand.New(rand.NewPCG(1, 2))
	for round := range 20 {
		fields := recordtest.Schema(random)
		if round == 0 {
			fields = recordtest.AllTypes()
		}
		schema := slices.Concat(fields, columns("id INT64"))
		together, alone := fmt.Sprint("together", round), fmt.Sprint("alone", round)
		single := w.open(Config{Collection: alone, ID: "id"}, schema)
		stage := verify.Must(w.open(Config{Collection: together, ID: "id"}, schema).Stage(t.Context(), ""))
		part := stage.NewPart()
		for i := range 8 {
			batch := recordtest.Batch(random, fields, 1+random.IntN(5))
			ids := record.Column{Type: record.Int64}
			for row := range batch.Len() {
				ids.Ints = append(ids.Ints, int64(10*i+row))
			}
			batch.Schema, batch.Columns = schema, append(batch.Columns, ids)
			equal(t, single.commit(batch).Refused, nil)
			if verify.Must(part.Write(batch)); i%2 == 1 {
				w.ok(part.Flush())
			}
		}
		verify.Must(stage.Close())
		equal(t, w.show(together, 0), w.show(alone, 0))
	}
	equal(t, w.server.Counts().Writes > 500, true)
}

func TestALateTokenIsWaitedFor(t *testing.T) {
	w := cloudWorld(t)
	sink := w.open(rides, rideColumns)
	sink.write(ride("a", 1, ""))
	w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Times: 2, Code: codes.Unauthenticated})
	sink.write(ride("a", 2, ""))
	w.holds(shownRide("a", 2, ""))
}

func TestAThousandUpdatesToOneIDTakeOneWrite(t *testing.T) {
	w := cloudWorld(t)
	w.inject(firestoretest.Fault{Op: firestoretest.Write, Times: 2, Code: codes.Aborted})
	var rows []string
	for _, v := range rand.New(rand.NewPCG(1, 1)).Perm(1000) {
		rows = append(rows, ride("a", v, ""))
	}
	equal(t, w.open(rides, rideColumns).write(rows...).tally(), tally{Written: 1, Superseded: 999, Reads: 3, Writes: 1})
	equal(t, w.server.Counts(), firestoretest.Counts{Reads: 3, Writes: 1, WriteCalls: 3})
	w.holds(shownRide("a", 999, ""))
}

func TestOneFailedWriteAmongThousands(t *testing.T) {
	w := cloudWorld(t)
	w.inject(firestoretest.Fault{Op: firestoretest.Write, ID: "1234", Code: codes.Unavailable})
	w.inject(firestoretest.Fault{Op: firestoretest.Write, ID: "2345", Code: codes.InvalidArgument})
	c := w.open(rides, rideColumns).write(manyRides(3000)...)
	equal(t, c.tally(), tally{Written: 2999, Refused: 1, Reads: 3001, Writes: 2999})
	equal(t, string(c.Refused[0].Raw), ride(2345, 1, ""))
	equal(t, w.server.Counts(), firestoretest.Counts{Reads: 3001, Writes: 2999, WriteCalls: 31})
}

func TestTheRowsBehindARefusedRequestAreFound(t *testing.T) {
	w := cloudWorld(t)
	w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, ID: "17", Times: -1, Code: codes.InvalidArgument})
	w.inject(firestoretest.Fault{Op: firestoretest.BatchGetDocuments, ID: "150", Times: -1, Code: codes.InvalidArgument})
	s := w.open(rides, rideColumns)
	s.write(ride(3, 2, ""), ride(20, 2, ""))
	c := s.write(manyRides(200)...)
	equal(t, []int{c.tally().Written, c.tally().Superseded, len(c.Refused)}, []int{196, 2, 2})
	equal(t, []int64{c.Refused[0].Offset, c.Refused[1].Offset}, []int64{17, 150})
	equal(t, len(w.show("rides", 0)), 198)
}

func TestALostReplyIsCountedOnceAndLogged(t *testing.T) {
	w := cloudWorld(t)
	var log bytes.Buffer
	w.env.Retry.Log = slog.New(slog.NewTextHandler(&log, nil))
	w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, LoseReply: true})
	equal(t, w.open(rides, rideColumns).write(ride("a", 1, ""), ride("a", 2, "")).tally(), tally{Written: 1, Superseded: 1, Reads: 2, Writes: 1})
	w.holds(shownRide("a", 2, ""))
	mentions(t, &log, "writing to Firestore failed")
}

func TestAWriterThatComesBetweenTheReadAndTheWriteWins(t *testing.T) {
	w := cloudWorld(t)
	ours, theirs := w.open(rides, rideColumns), w.open(rides, rideColumns)
	theirs.write(ride("changed", 1, ""), ride("older", 1, ""))
	w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Before: func() {
		theirs.write(ride("changed", 9, "theirs"), ride("created", 9, "theirs"), ride("older", 2, "theirs"))
	}})
	c := ours.write(ride("changed", 5, "ours"), ride("created", 5, "ours"), ride("older", 5, "ours"))
	equal(t, c.tally(), tally{Written: 1, Superseded: 2, Reads: 6, Writes: 1})
	w.holds(shownRide("changed", 9, "theirs"), shownRide("created", 9, "theirs"), shownRide("older", 5, "ours"))
}

func TestADeletedDocumentIsWrittenAgain(t *testing.T) {
	w := cloudWorld(t)
	s, c := w.open(rides, rideColumns), w.client()
	s.write(ride("a", 5, ""), ride("b", 5, ""))
	verify.Must(c.Doc("rides/a").Delete(t.Context()))
	verify.Must(c.Doc("rides/b").Delete(t.Context()))
	s.write(ride("a", 1, ""), ride("b", 9, ""))
	w.holds(shownRide("a", 1, ""), shownRide("b", 9, ""))
}

func TestInspectNamesWhatIsMissingAndChangesNothing(t *testing.T) {
	w := cloudWorld(t)
	inspect := func(c Config) error {
		_, err := w.open(c, rideColumns).Inspect(t.Context())
		equal(t, err != nil && retry.Transient(err), false)
		return err
	}
	mentions(t, inspect(Config{Collection: "rides", ID: "id", Database: "taxis"}), "projects/p/databases/taxis", "databases create")
	for _, op := range []firestoretest.Op{firestoretest.BatchGetDocuments, firestoretest.BatchWrite, firestoretest.Write} {
		w.inject(firestoretest.Fault{Op: op, Code: codes.PermissionDenied})
		mentions(t, inspect(rides), "documents/rides", "roles/datastore.user")
	}
	w.inject(firestoretest.Fault{Op: firestoretest.BatchGetDocuments, Code: codes.Unavailable})
	w.ok(inspect(rides))
	equal(t, w.server.Counts().Writes, 0)
}

func TestAWriteThatCannotSucceedFailsTheCommit(t *testing.T) {
	w := cloudWorld(t)
	w.env.Retry.Patience = time.Millisecond
	s := w.open(rides, rideColumns)
	for code, words := range map[codes.Code]string{
		codes.PermissionDenied: "roles/datastore.user", codes.Unavailable: "Unavailable", codes.FailedPrecondition: `"a" keeps failing its precondition, most likely as another writer changes it: an injected fault`,
	} {
		w.inject(firestoretest.Fault{Op: firestoretest.Write, Times: -1, Code: code})
		_, err := s.try(t.Context(), batchOf(rideColumns, ride("a", 1, "")))
		mentions(t, err, "documents/rides", words)
		w.server.Heal()
	}
}

func TestACancelledCommitFails(t *testing.T) {
	w := cloudWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Times: -1, Code: codes.Unavailable, Before: cancel})
	_, err := w.open(rides, rideColumns).try(ctx, batchOf(rideColumns, manyRides(500)...))
	equal(t, errors.Is(err, context.Canceled), true)
}

func TestTheCloudIsPacedAndTheLocalStoreIsNot(t *testing.T) {
	slow := Config{Collection: "rides", ID: "id", MaxWritesPerSecond: 5}
	equal(t, localWorld(t).open(slow, rideColumns).write(manyRides(5000)...).BilledWrites, 5000)

	w := cloudWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Skip: 4, After: cancel})
	_, err := w.open(slow, rideColumns).try(ctx, batchOf(rideColumns, manyRides(5000)...))
	equal(t, errors.Is(err, context.Canceled) && w.server.Counts().Writes < 100, true)
}

func TestShowGoesOnAfterABrokenPage(t *testing.T) {
	w := cloudWorld(t)
	w.open(rides, rideColumns).write(manyRides(10)...)
	want := w.show("rides", 8)
	w.inject(firestoretest.Fault{Op: firestoretest.RunQuery, LoseReply: true})
	equal(t, w.show("rides", 8), want)
}
