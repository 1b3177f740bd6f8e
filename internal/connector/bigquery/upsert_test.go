package bigquery

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/google/go-cmp/cmp"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

var (
	versioned = record.Schema{{Name: "id", Type: record.Int64}, {Name: "version", Type: record.Int64}, {Name: "note", Type: record.String}}
	byVersion = Config{Write: Upsert, Key: []string{"id"}, NewestBy: []string{"version"}}
)

// wantSet compares a table with rows of comma-separated values, in any order.
func (w *world) wantSet(name tableName, schema record.Schema, rows ...string) {
	w.Helper()
	got, want := w.rows(name, 0), recordtest.Rows(w.batch(schema, rows...))
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("the rows of %s differ (-want +got):\n%s", name, diff)
	}
}

// eachUpsert runs a scenario as a load and as a stream, each on a table of its own.
func (w *world) eachUpsert(c Config, schema record.Schema, scenario func(*sink)) {
	for _, feed := range []connector.Feed{connector.FromWatch, connector.FromLog} {
		c.Table = fmt.Sprint("project.d.t", feed)
		s := w.stream(feed, c, schema)
		if want := map[bool]connector.Effect{true: connector.Emits, false: connector.Overwrites}[feed.Streams()]; s.effect() != want {
			w.Errorf("the effect is %v", s.effect())
		}
		scenario(s)
	}
}

func loadsAndStreamsUpsertAlike(w *world) {
	schema := record.Schema{
		{Name: "店舗A", Type: record.String}, {Name: "T", Type: record.Int64}, {Name: "版", Type: record.Int64},
		{Name: "at", Type: record.Timestamp}, {Name: "S", Type: record.Int64},
	}
	numbers := []int64{math.MinInt64, -256, -1, 0, 9, 10, 16, math.MaxInt64}
	times := []string{"0001-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "1970-01-01T00:00:00Z", "9999-12-31T23:59:59Z"}
	config := Config{Write: Upsert, Key: []string{"店舗a", "t"}, NewestBy: []string{"版", "AT"}}
	w.eachUpsert(config, schema, func(s *sink) {
		random := rand.New(rand.NewPCG(3, 4))
		newest, versions := map[string]string{}, map[string]int{}
		for commit := range 5 {
			var rows []string
			keys := map[string]bool{}
			for i := range 150 {
				key := fmt.Sprint([]string{"", "a", "a\x00", "筧"}[random.IntN(4)], ",", random.IntN(20)-10)
				version := random.IntN(len(numbers) * len(times))
				row := fmt.Sprintf("%s,%d,%s,%d", key, numbers[version/len(times)], times[version%len(times)], commit*1000+i)
				if rows, keys[key] = append(rows, row), true; version >= versions[key] {
					newest[key], versions[key] = row, version
				}
			}
			if c := w.trigger(s, rows...); s.feed.Streams() && c.Superseded != int64(len(rows)-len(keys)) {
				w.Errorf("%d of %d rows with %d keys were superseded", c.Superseded, len(rows), len(keys))
			}
			w.wantSet(s.name, schema, slices.Collect(maps.Values(newest))...)
			s = w.newProcess().stream(s.feed, *s.config, schema)
		}
	})
}

func lastRowWinsWithNoNewestBy(w *world) {
	w.eachUpsert(Config{Write: Upsert, Key: []string{"id"}, NewestBy: []string{"false"}}, versioned, func(s *sink) {
		w.trigger(s, "1,9,a", "2,9,b", "2,,c")
		w.trigger(s, "1,0,d")
		w.wantSet(s.name, versioned, "1,0,d", "2,,c")
	})
}

func nullKeyOrVersionIsABadRow(w *world) {
	w.eachUpsert(byVersion, versioned, func(s *sink) {
		c := w.trigger(s, "1,1,a", ",2,b", "1,,c", "2,1,d")
		if len(c.refused) != 2 || c.Rows != 2 || c.refused[0].Offset != 1 {
			w.Fatalf("staged %d rows, and refused %+v", c.Rows, c.refused)
		}
		verify.Error(w.TB, errors.New(c.refused[0].Describe()+c.refused[1].Describe()), `"id": NULL matches no row`, `"version": NULL is neither`)
		w.wantSet(s.name, versioned, "1,1,a", "2,1,d")
	})
}

func loadsLaterFileAndRowWinATie(w *world) {
	s := w.sink(byVersion, versioned)
	stage := w.begin(s)
	for _, part := range []struct {
		rank, offset int64
		row          string
	}{{1, 5, "1,1,early"}, {1, 9, "1,1,late"}, {0, 99, "1,1,earlier file"}, {1, 7, "1,1,middle"}, {2, 0, "1,0,old"}} {
		batch := w.batch(versioned, part.row)
		batch.Source.Rank, batch.Origins[0].Offset = part.rank, part.offset
		w.must(w.flush(stage, batch))
	}
	w.must(w.finish(s, stage).publish(w.Context()))
	w.wantRows("1,1,late")
}

func mergeKeepsWhatItDoesNotName(w *world) {
	ours := record.Schema{versioned[0], {Name: "version", Type: record.Numeric}, members[1]}
	theirs := slices.Concat(versioned[2:], ours)
	w.load(w.sink(Config{PartitionBy: by("day")}, theirs),
		"a,1,,2024-01-01", "b,2,-1.5,2024-01-01", "twin,2,3,2024-01-01", "twin,2,-2,2024-01-01", "no key,,0,2024-01-01", "c,3,0,2024-01-01")
	w.load(w.sink(byVersion, ours), "1,-9,2024-02-02", "2,-1.25,2024-01-01", "4,0,2024-01-01")
	rest := []string{"b,2,-1.25,2024-01-01", "twin,2,3,2024-01-01", "twin,2,-1.25,2024-01-01", "no key,,0,2024-01-01", "c,3,0,2024-01-01"}
	got := w.rows(tableT, 0)
	if want := recordtest.Rows(w.batch(theirs, append([]string{"a,1,-9,2024-02-02"}, rest...)...)); len(got) != 7 || !slices.Equal(got[:6], want) {
		w.Fatal(cmp.Diff(want, got))
	}
	// The first row has moved to another partition.
	w.load(w.sink(Config{Write: ReplacePartitions}, theirs), "d,5,0,2024-02-02")
	if after := w.rows(tableT, 0); !slices.Equal(after[:6], got[1:]) {
		w.Error(cmp.Diff(got[1:], after))
	}
}

func upsertLoadIsRepeatedAtEveryCall(w *world) {
	s := w.sink(byVersion, versioned)
	for changes := 1; changes <= 3; changes++ {
		c := w.stage(s, fmt.Sprint("1,", changes, ",first"))
		died := w.publishAndDie(c, changes)
		w.must(w.newProcess().sinkFor(connector.FromQueue, Config{}, members).Publish(w.Context(), c.id, c.Staged))
		w.wantRows(fmt.Sprint("1,", changes, ",first"))
		w.load(s, fmt.Sprint("1,", changes, ",second"))
		w.must(c.publish(w.Context()))
		w.wantRows(fmt.Sprint("1,", changes, ",second"))
		if _, err := w.driver.table(w.Context(), died.staging); !isNotFound(err) || died.spec.Expires == 0 {
			w.Errorf("the staging table is left, or would not expire: %v", err)
		}
	}
}

func refusedUpsertSupersedesNone(w *world) {
	w.givenTable("US", tableSpec{Schema: record.Schema{versioned[0], versioned[1], notes[1]}, PrimaryKey: []string{"id"}})
	w.driver = lax{w.driver}
	c := w.trigger(w.stream(connector.FromQueue, byVersion, versioned), "1,2,b", "1,1,a", "1,3,bad", "2,1,c", "2,2,d")
	w.wantSet(tableT, versioned, "1,2,b", "2,2,d")
	if len(c.Refused) != 1 || c.Superseded != 1 || c.Rows != 3 {
		w.Errorf("got %+v", c.Staged)
	}
}

func streamedUpsertsKeepATableToThemselves(w *world) {
	refused := func(feed connector.Feed, c Config, phrase string) {
		w.Helper()
		s := w.sinkFor(feed, c, versioned)
		_, err := s.Inspect(w.Context())
		verify.Error(w.TB, err, phrase)
		_, err = s.Claim(w.Context(), connector.Mark{})
		verify.Error(w.TB, err, phrase)
	}
	other := byVersion
	other.Table = "project.d.other"
	recorded, loader := w.sink(byVersion, versioned), w.stream(connector.FromQueue, Config{Table: other.Table}, versioned)
	refused(connector.FromQueue, other, "primary key of table project.d.other is not declared")
	w.trigger(loader, "1,1,a")
	refused(connector.FromQueue, other, "holds rows that were not streamed as upserts")

	w.must(w.driver.createTable(w.Context(), tableT, tableSpec{Schema: versioned, PrimaryKey: []string{"id"}}))
	merge := w.stage(recorded, "1,2,b")
	w.trigger(w.stream(connector.FromQueue, byVersion, versioned), "1,1,a")
	w.wantOutcome(merge.publish(w.Context()), true, "UPSERT streams", "another table")
	refused(connector.FromLoad, byVersion, "bars a MERGE")
	refused(connector.FromLog, Config{}, "takes streamed upserts")
	refused(connector.FromLog, Config{Write: Upsert, Key: []string{"id"}, NewestBy: []string{"false"}}, "another newest_by")
	refused(connector.FromLog, Config{Write: Upsert, Key: []string{"id", "note"}, NewestBy: []string{"version"}}, "is id, and key is id, note")
	w.wantRows("1,1,a")
}
