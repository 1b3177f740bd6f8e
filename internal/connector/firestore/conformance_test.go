package firestore

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/kakehi/kakehi/internal/cloudtest/firestoretest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestAnOlderRowAfterARestartIsSuperseded(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		equal(w, w.open(rides, rideColumns).write(ride("a", 2, "new")).tally(), tally{Written: 1, Reads: 1, Writes: 1})
		equal(w, w.open(rides, rideColumns).write(ride("a", 1, "old")).tally(), tally{Superseded: 1, Reads: 1})
		w.holds(shownRide("a", 2, "new"))
	})
}

func TestAnEqualVersionOverwrites(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		s := w.open(rides, rideColumns)
		s.commit(batchOf(rideColumns, ride("a", 1, "first"), ride("b", 1, "first"), ride("c", 1, "first"), ride("a", 1, "last")),
			batchOf(rideColumns, ride("b", 1, "last"), ride("b", 0, "older")))
		w.open(rides, rideColumns).write(ride("c", 1, "last"))
		w.holds(shownRide("a", 1, "last"), shownRide("b", 1, "last"), shownRide("c", 1, "last"))
	})
}

func TestWithoutAVersionTheLastRowWinsAndNothingIsRead(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		s := w.open(Config{Collection: "rides", ID: "id", NewestBy: []string{"false"}}, rideColumns)
		s.write(ride("a", 9, ""))
		equal(w, s.write(ride("a", 5, ""), ride("a", 1, "")).tally(), tally{Written: 1, Superseded: 1, Writes: 1})
		w.holds(shownRide("a", 1, ""))
	})
}

func TestMemorySavesReadsButNeverDecides(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		ours, theirs := w.open(rides, rideColumns), w.open(rides, rideColumns)
		ours.write(ride("a", 1, ""))
		equal(w, ours.write(ride("a", 2, "")).tally(), tally{Written: 1, Writes: 1})
		theirs.write(ride("a", 9, "theirs"))
		equal(w, ours.write(ride("a", 3, "")).tally(), tally{Superseded: 1, Reads: 1})
		w.holds(shownRide("a", 9, "theirs"))

		w.open(Config{Collection: "rides", ID: "id"}, rideColumns).write(ride("a", 0, "turned back"))
		equal(w, ours.write(ride("a", 4, "ours")).tally(), tally{Written: 1, Reads: 1, Writes: 1})
		w.holds(shownRide("a", 4, "ours"))
	})
}

func TestNothingLeavesBeforeAFlush(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		s := w.open(rides, rideColumns)
		destination := verify.Must(s.Inspect(w.Context()))
		equal(w, destination.Name, "projects/p/databases/(default)/documents/rides")
		equal(w, destination.Effect == connector.Emits && destination.Ordered, true)

		stage := verify.Must(s.Stage(w.Context(), ""))
		part, unflushed := stage.NewPart(), stage.NewPart()
		verify.Must(unflushed.Write(batchOf(rideColumns, ride("b", 1, ""))))
		verify.Must(part.Write(batchOf(rideColumns, ride("a", 9, "dropped"))))
		equal(w, part.Size() > 0, true)
		part.Drop()
		equal(w, part.Size(), 0)
		verify.Must(part.Write(batchOf(rideColumns, ride("a", 1, "kept"))))
		w.ok(part.Flush())
		equal(w, verify.Must(stage.Close()).Rows, 1)
		w.holds(shownRide("a", 1, "kept"))
	})
}

func TestForbiddenIDsAreBadRows(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		rows := []string{`{"v":1}`}
		for _, id := range []string{"a/b", "a/b/c", ".", "..", "__x__", "", strings.Repeat("x", 1501), "__x", "...", "日本 %2F"} {
			rows = append(rows, ride(id, 1, ""))
		}
		c := w.open(rides, rideColumns).write(rows...)
		equal(w, c.tally(), tally{Written: 3, Bad: 8, Reads: 3, Writes: 3})
		for i, bad := range c.bad {
			equal(w, []string{bad.Column, string(bad.Raw)}, []string{"id", rows[i]})
		}
		w.holds(shownRide("...", 1, ""), shownRide("__x", 1, ""), shownRide("日本 %2F", 1, ""))
		equal(w, w.show("rides/a/b", 0), nil)
	})
}

func TestABadRowNamesItsFieldAndDisplacesNothing(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"m":`, depth) + "1" + strings.Repeat("}", depth) }
	cases := []struct{ fields, column, reason string }{
		{`"v":2,"data":{"grid":[1,[2]]}`, "data.grid[1]", "array lies directly inside an array"},
		{`"v":2,"list":[{},[1]]`, "list[1]", "array lies directly inside an array"},
		{`"v":2,"data":` + nested(21), "data" + strings.Repeat(".m", 20), "more than 20 deep"},
		{`"v":2,"list":[` + nested(20) + `]`, "list[0]" + strings.Repeat(".m", 19), "more than 20 deep"},
		{`"v":2,"data":{"a":{"__name__":1}}`, "data.a", `"__name__"`},
		{`"v":2,"data":{"":1}`, "data", "empty field name"},
		{`"v":2,"data":{"` + strings.Repeat("k", 1496) + `":1}`, "data", "1501 bytes"},
		{`"v":2,"data":{"a":1,"b":{"a":1},"\u0061":2}`, "data", `"a" comes twice`},
		{`"v":2,"data":[12345678901234567891]`, "data[0]", "12345678901234567891"},
		{`"v":2,"data":1e-400`, "data", "1e-400"},
		{`"v":2,"data":1e400`, "data", "1e400"},
		{`"v":2,"data":"` + strings.Repeat("x", maxValueBytes+1) + `"`, "data", "1048488 bytes"},
		{`"v":2,"data":[` + strings.Repeat("0,", 1<<17) + `0]`, "data", "document would take"},
		{`"v":"NaN"`, "v", "NaN"},
		{`"v":null`, "v", "NULL"},
	}
	good := `{"n":[0.10000000000000001,-0,1e22,9007199254740993],"ok":[{"a":[true,null,"\"é"]}],"z":` + nested(19) + `}`
	inBothWorlds(t, func(w *world) {
		rows := []string{`{"id":"a","v":1,"data":` + good + `}`}
		for _, c := range cases {
			rows = append(rows, `{"id":"a",`+c.fields+`}`)
		}
		got := w.open(rides, columns("id STRING, v FLOAT64, data JSON, list []JSON")).write(rows...)
		equal(w, got.tally(), tally{Written: 1, Bad: len(cases), Reads: 1, Writes: 1})
		for i, bad := range got.bad {
			equal(w, bad.Column, cases[i].column)
			mentions(w, bad.Reason, cases[i].reason)
		}
		shown := strings.NewReplacer("0.10000000000000001", "0.1", "1e22", "1e+22").Replace(good)
		w.holds(`{"_id":"a","data":` + shown + `,"list":[],"v":1}`)
	})
}

func TestRecordsThatNestTooDeepAreBadRows(t *testing.T) {
	field := record.Field{Name: "n", Type: record.Int64}
	for range 11 {
		field = record.Field{Name: "r", Type: record.Record, Mode: record.Repeated, Fields: record.Schema{field}}
	}
	row := func(depth int) string {
		return `{"id":"a","v":1,` + strings.Repeat(`"r":[{`, depth) + strings.Repeat("}]", depth) + "}"
	}
	inBothWorlds(t, func(w *world) {
		c := w.open(rides, append(columns("id STRING, v INT64"), field)).write(row(9), row(10))
		equal(w, c.tally(), tally{Written: 1, Bad: 1, Reads: 1, Writes: 1})
	})
}

func TestLargeDocumentsAreSplitOverRequests(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		var rows []string
		for i := range 20 {
			rows = append(rows, ride(i, 1, strings.Repeat("x", 900<<10)))
		}
		c := w.open(rides, rideColumns).write(append(rows, ride("over", 1, strings.Repeat("x", 1<<20)))...)
		equal(w, c.tally(), tally{Written: 20, Bad: 1, Reads: 20, Writes: 20})
		equal(w, []any{c.bad[0].Column, c.bad[0].Offset}, []any{"note", int64(20)})
		equal(w, len(w.show("rides", 0)), 20)
	})
}

func TestTheSizeLimitIsExact(t *testing.T) {
	// Google's worked example takes 147 bytes.
	task := func(size int) string {
		return `{"id":"my_task_id","type":"Personal","done":false,"priority":1,"description":"Learn Cloud Firestore` + strings.Repeat("!", size-147) + `"}`
	}
	inBothWorlds(t, func(w *world) {
		s := w.open(Config{Collection: "users/jeff/tasks", ID: "id"}, columns("id STRING, type STRING, done BOOL, priority INT64, description STRING"))
		c := s.write(task(1<<20), task(1<<20+1))
		equal(w, c.tally(), tally{Written: 1, Bad: 1, Writes: 1})
		mentions(w, c.bad[0].Describe(), "description", "1048577 bytes")
	})
}

func TestMergeKeepsTheFieldsOfOthers(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		w.open(Config{Collection: "rides", ID: "id"}, columns("id INT64, driver STRING, a.`b STRING")).write("{\"id\":7,\"driver\":\"Aoi\",\"a.`b\":\"old\"}")
		merging := Config{Collection: "rides", ID: "ID", NewestBy: []string{"世代"}, Merge: true}
		schema := columns("世代 INT64, id INT64, a.`b STRING")
		w.open(merging, schema).write(`{"id":7,"世代":2}`)
		equal(w, w.open(merging, schema).write(`{"id":7,"世代":1}`).Superseded, 1)
		w.open(Config{Collection: "rides", ID: "id", Merge: true}, columns("id INT64")).write(`{"id":7}`, `{"id":-8}`)
		w.holds("{\"_id\":\"-8\",\"a.`b\":null,\"driver\":null,\"世代\":null}", "{\"_id\":\"7\",\"a.`b\":null,\"driver\":\"Aoi\",\"世代\":2}")

		w.open(rides, rideColumns).write(ride(7, 1, "replaced"), ride(-8, 1, "replaced"))
		w.holds(shownRide(-8, 1, "replaced"), shownRide(7, 1, "replaced"))
	})
}

func TestARefusalOwnsItsOrigin(t *testing.T) {
	half := strings.Repeat("x", 600<<10)
	inBothWorlds(t, func(w *world) {
		w.open(Config{Collection: "rides", ID: "id"}, columns("id STRING, theirs STRING")).write(`{"id":"a","theirs":"` + half + `"}`)
		merging := rides
		merging.Merge = true
		s, row := w.open(merging, rideColumns), ride("a", 1, half)
		origin := func() record.Origin {
			raw := []byte(row)
			return record.Origin{Offset: 5, Raw: raw, Message: &record.Message{
				ID: "m", Key: []byte("key"), Data: raw, Attributes: []record.Attribute{{Key: "k", Values: [][]byte{[]byte("value")}}},
			}}
		}
		// Later flushes use the part's memory again.
		for _, flushes := range []int{0, 3} {
			stage := verify.Must(s.Stage(w.Context(), ""))
			part, batch := stage.NewPart(), batchOf(rideColumns, row)
			batch.Origins[0] = origin()
			verify.Must(part.Write(batchOf(rideColumns, ride("b", 1, ""))))
			verify.Must(part.Write(batch))
			m := batch.Origins[0].Message
			clear(m.Data)
			clear(m.Key)
			clear(m.Attributes[0].Values[0])
			*m = record.Message{}
			for range flushes + 1 {
				w.ok(part.Flush())
				verify.Must(part.Write(batchOf(rideColumns, ride("b", 1, half))))
			}
			staged := verify.Must(stage.Close())
			s.write(ride("c", 1, half))

			equal(w, len(staged.Refused), 1)
			equal(w, reflect.DeepEqual(staged.Refused[0].Origin, origin()), true)
			equal(w, staged.Refused[0].Source == batch.Source, true)
			mentions(w, staged.Refused[0].Reason, "Firestore refused", "1048576")
		}
	})
}

func TestVersionsOfEveryTypeCompareExactly(t *testing.T) {
	ascending := map[string][]string{
		"INT64":      {"-9223372036854775808", "-1", "9007199254740992", "9007199254740993"},
		"FLOAT64":    {`"-Infinity"`, "-2.5", "-1e-300", "0", "0.1", "0.10000000000000002", `"Infinity"`},
		"NUMERIC":    {`"-10"`, `"-9.5"`, `"9"`, `"10"`, `"99999999999999999999.000000001"`, `"99999999999999999999.000000002"`},
		"BIGNUMERIC": {`"-10"`, `"-9"`, `"0.00000000000000000000000000000000000001"`, `"9"`, `"10"`},
		"BOOL":       {"false", "true"},
		"STRING":     {`""`, `"\u0000"`, `"a"`, `"a\u0000"`, `"a\u0001"`, `"ab"`, `"～"`, `"😀"`},
		"BYTES":      {`"AA=="`, `"AAA="`, `"/w=="`},
		"TIMESTAMP":  {`"0001-01-01T00:00:00Z"`, `"1969-12-31T23:59:59.999999Z"`, `"2020-01-01T09:00:00+09:00"`, `"2020-01-01T00:00:00.000001Z"`},
		"DATE":       {`"0001-01-01"`, `"1969-12-31"`, `"2020-10-01"`, `"9999-12-31"`},
		"TIME":       {`"09:59:59"`, `"10:00:00"`, `"10:00:00.000001"`, `"10:00:00.5"`},
		"DATETIME":   {`"0001-01-01T00:00:00"`, `"2020-01-01T10:00:00"`, `"2020-01-01T10:00:00.5"`},
	}
	inBothWorlds(t, func(w *world) {
		for typeName, values := range ascending {
			config := Config{Collection: typeName, ID: "id", NewestBy: []string{"v", "tie"}}
			schema := columns("id STRING, tie INT64, v " + typeName)
			// Each pair of values has a document. The second column runs against the first.
			var first, second, want []string
			for i := range values {
				for j := range values {
					first = append(first, fmt.Sprintf(`{"id":"%d%d","tie":%d,"v":%s}`, i, j, -10*i, values[i]))
					second = append(second, fmt.Sprintf(`{"id":"%d%d","tie":%d,"v":%s}`, i, j, -10*j-1, values[j]))
					want = append(want, fmt.Sprintf(`"tie":%d,`, min(-10*i, -10*j-min(1, max(0, j-i)))))
				}
			}
			w.open(config, schema).write(first...)
			equal(w, w.open(config, schema).write(second...).tally().Written, len(values)*(len(values)-1)/2)
			config.Collection += "-at-once"
			w.open(config, schema).write(slices.Concat(first, second)...)
			for i, doc := range slices.Concat(w.show(typeName, 0), w.show(config.Collection, 0)) {
				mentions(w, typeName+doc, want[i%len(want)])
			}
		}
	})
}

func TestStoredVersionsOfOtherTypes(t *testing.T) {
	written, superseded, refused := tally{Written: 1, Reads: 1, Writes: 1}, tally{Superseded: 1, Reads: 1}, tally{Refused: 1, Reads: 1}
	inBothWorlds(t, func(w *world) {
		other := w.open(Config{Collection: "rides", ID: "id"}, columns("id INT64, v JSON"))
		for i, c := range []struct {
			stored, typeName, row string
			want                  tally
		}{
			{"null", "INT64", "-5", written},
			{"7.0", "INT64", "7", written},
			{"7.0", "INT64", "6", superseded},
			{"7", "FLOAT64", "6.5", superseded},
			{"7", "FLOAT64", "7.5", written},
			{"0", "FLOAT64", "-0.0", written},
			{"10", "NUMERIC", "9.5", superseded},
			{`"9.50"`, "NUMERIC", "9.5", written},
			{"7.5", "INT64", "9", refused},
			{"9007199254740993", "FLOAT64", "9007199254740992", refused},
			{`"soon"`, "INT64", "9", refused},
			{`"soon"`, "DATE", `"2020-01-01"`, refused},
			{`{"n":1}`, "STRING", `"a"`, refused},
			{"7", "TIMESTAMP", `"2020-01-01T00:00:00Z"`, refused},
		} {
			other.write(fmt.Sprintf(`{"id":%d,"v":%s}`, i, c.stored))
			got := w.open(rides, columns("id INT64, v "+c.typeName)).write(fmt.Sprintf(`{"id":%d,"v":%s}`, i, c.row))
			if got.tally() != c.want {
				w.Errorf("%+v gave %+v", c, got.tally())
			}
			for _, refusal := range got.Refused {
				mentions(w, refusal.Describe(), `column "v"`, c.typeName, "newest_by")
			}
		}
	})
}

func TestNames(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		if w.server != nil {
			w.server.CreateDatabase("q", "taxis")
			w.server.CreateDatabase("p", "taxis")
		}
		for i, c := range []struct{ collection, database, full string }{
			{"/cities/東京/rides/", "", "projects/p/databases/(default)/documents/cities/東京/rides"},
			{"rides", "taxis", "projects/p/databases/taxis/documents/rides"},
			{"rides", "projects/q/databases/taxis", "projects/q/databases/taxis/documents/rides"},
			{"projects/q/databases/taxis/documents/cabs", "taxis", "projects/q/databases/taxis/documents/cabs"},
		} {
			w.open(Config{Collection: c.collection, Database: c.database, ID: "id"}, rideColumns).write(ride("a", i, ""))
			equal(w, w.show(c.full, 0), []string{shownRide("a", i, "")})
		}
		w.holds()
	})
}

func TestShowPagesThroughDocumentsOfAnyShape(t *testing.T) {
	inBothWorlds(t, func(w *world) {
		config := Config{Collection: "rides", ID: "id"}
		var rows, want []string
		for i := range pageSize + 5 {
			rows = append(rows, fmt.Sprintf(`{"id":"%04d","v":%d}`, i, i))
			want = append(want, fmt.Sprintf(`{"_id":"%04d","__id":null,"v":%d}`, i, i))
		}
		slices.Reverse(rows)
		w.open(config, columns("id STRING, v INT64")).write(rows...)
		w.open(config, columns("id STRING, v TIMESTAMP, _id BYTES")).write(`{"id":"z","v":"2020-01-01T09:00:00+09:00","_id":"AQ=="}`)
		w.holds(append(want, `{"_id":"z","__id":"AQ==","v":"2020-01-01T00:00:00Z"}`)...)
		equal(w, w.show("rides", 2), []string{`{"_id":"0000","v":0}`, `{"_id":"0001","v":1}`})
		equal(w, len(w.show("rides", pageSize)), pageSize)
		equal(w, len(w.show("rides", pageSize+1)), pageSize+1)
	})
}

func TestAFullStageWritesBeforeItIsClosed(t *testing.T) {
	w := localWorld(t)
	s := verify.Must(w.open(rides, rideColumns).Stage(w.Context(), ""))
	part, note := s.NewPart(), strings.Repeat("x", 1<<10)
	const ids = 30
	for id := range ids {
		batch := batchOf(rideColumns, ride(id, 2, note), ride("busy", id%20, ""))
		batch.Origins[0].Raw = make([]byte, maxPendingBytes/(ids-10))
		verify.Must(part.Write(batch))
		w.ok(part.Flush())
	}
	if written := len(w.show("rides", 0)); written < ids/2 || written > ids {
		t.Errorf("%d documents were written before the close", written)
	}
	c := commit{Staged: verify.Must(s.Close())}.tally()
	equal(t, []int{c.Written, c.Superseded, c.Writes}, []int{ids + 1, ids - 1, ids + 1})
	equal(t, w.show("rides", 0)[ids], shownRide("busy", 19, ""))
}

func TestRacingSinksEndAtTheGreatestVersions(t *testing.T) {
	const ids, versions, perCommit, perFlush = 40, 30, 150, 20
	inBothWorlds(t, func(w *world) {
		turnedBack, stored := 0, map[string]int64{}
		if w.server != nil {
			w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Times: 3, Every: 5, LoseReply: true, Code: codes.DeadlineExceeded})
			w.inject(firestoretest.Fault{Op: firestoretest.BatchWrite, Times: 2, Every: 7, Code: codes.ResourceExhausted})
			w.inject(firestoretest.Fault{Op: firestoretest.BatchGetDocuments, Times: 3, Every: 4, LoseReply: true})
			w.inject(firestoretest.Fault{Op: firestoretest.Write, Times: 3, Every: 37, Code: codes.Aborted})
			w.inject(firestoretest.Fault{Op: firestoretest.Write, Times: 3, Every: 41, Code: codes.Unknown, LoseReply: true})
			w.server.Observe(func(a firestoretest.Applied) {
				v := a.Document.GetFields()["v"].GetIntegerValue()
				if v < stored[a.Name] {
					turnedBack++
				}
				stored[a.Name] = v
			})
		}
		// Versions rise, but each comes once or twice, late by a random amount, at either sink.
		random := rand.New(rand.NewPCG(3, 7))
		type arrival struct {
			at  float64
			row string
		}
		var feeds [2][]arrival
		var want []string
		for id := range ids {
			for v := range versions {
				for range 1 + random.IntN(2) {
					to := random.IntN(2)
					feeds[to] = append(feeds[to], arrival{float64(v) + 8*random.ExpFloat64(), ride(100+id, v, fmt.Sprint(id, v))})
				}
			}
			want = append(want, shownRide(100+id, versions-1, fmt.Sprint(id, versions-1)))
		}
		var racers sync.WaitGroup
		var writes [2]int
		for i, feed := range feeds {
			s := w.open(rides, rideColumns)
			slices.SortStableFunc(feed, func(a, b arrival) int { return int(1e6*a.at) - int(1e6*b.at) })
			racers.Go(func() {
				for arrivals := range slices.Chunk(feed, perCommit) {
					var rows []string
					for _, a := range arrivals {
						rows = append(rows, a.row)
					}
					var batches []*record.Batch
					for some := range slices.Chunk(rows, perFlush) {
						batches = append(batches, batchOf(rideColumns, some...))
					}
					c, err := s.try(w.Context(), batches...)
					if got := c.tally(); err != nil || got.Written != got.Writes || got.Written+got.Superseded != len(rows) {
						w.Errorf("%d rows gave %+v, %v", len(rows), got, err)
					}
					writes[i] += c.tally().Writes
				}
			})
		}
		racers.Wait()
		w.holds(want...)
		equal(w, turnedBack, 0)
		equal(w, min(writes[0], writes[1]) > 0, true)
	})
}
