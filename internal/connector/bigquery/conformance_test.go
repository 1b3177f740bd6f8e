package bigquery

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

// TestConformance holds the local driver and the real client to the same behaviour.
func TestConformance(t *testing.T) {
	worlds := map[string]func(testing.TB) *world{"local": localWorld, "upload": uploadWorld, "bucket": bucketWorld}
	for name, scenario := range map[string]func(*world){
		"every type comes back":                    everyTypeComesBack,
		"a new table is as declared":               newTableIsAsDeclared,
		"each commit appends once":                 eachCommitAppendsOnce,
		"two sinks share a commit":                 twoSinksShareACommit,
		"replace keeps all but the rows":           replaceKeepsAllButTheRows,
		"an unpublished replace changes nothing":   unpublishedReplaceChangesNothing,
		"if_empty fills once":                      ifEmptyFillsOnce,
		"partitions are replaced":                  partitionsAreReplaced,
		"only written rows replace a partition":    onlyWrittenRowsReplaceAPartition,
		"a merge can be repeated at every call":    mergeCanBeRepeatedAtEveryCall,
		"an expired staging table is filled again": expiredStagingTableIsFilledAgain,
		"partitions are limited":                   partitionsAreLimited,
		"japanese names load":                      japaneseNamesLoad,
		"a table's own order and limits hold":      tablesOwnOrderAndLimitsHold,
		"all differences are reported":             allDifferencesAreReported,
		"unfit destinations are refused":           unfitDestinationsAreRefused,
		"claims touch one label":                   claimsTouchOneLabel,
		"one of two racing claims wins":            oneOfTwoRacingClaimsWins,
		"a lost or damaged file is given up":       lostOrDamagedFileIsGivenUp,
		"a changed table fails the job":            changedTableFailsTheJob,
		"show pages and limits":                    showPagesAndLimits,
	} {
		for worldName, newWorld := range worlds {
			t.Run(name+"/"+worldName, func(t *testing.T) {
				t.Parallel()
				scenario(newWorld(t))
			})
		}
	}
}

func loadable(schema record.Schema) (kept record.Schema) {
	for _, f := range schema {
		if f.Fields = loadable(f.Fields); f.Type != record.Range && f.Type != record.Interval && (f.Type != record.Record || f.Fields != nil) {
			kept = append(kept, f)
		}
	}
	return kept
}

func everyTypeComesBack(w *world) {
	schema := append(loadable(recordtest.AllTypes()), record.Field{Name: "partition_day", Type: record.Date})
	batch := recordtest.Batch(rand.New(rand.NewPCG(1, 2)), schema, 100)
	for _, write := range []WriteMode{Append, ReplacePartitions} {
		w.must(w.stageBatch(w.sink(Config{Write: write, PartitionBy: by("partition_day")}, schema), batch).publish(w.Context()))
		if diff := cmp.Diff(recordtest.Rows(batch), w.rows(tableT, 0)); diff != "" {
			w.Fatalf("%s:\n%s", write, diff)
		}
	}
}

func newTableIsAsDeclared(w *world) {
	schema := slices.Clone(members)
	schema[0].Description, schema[1].Format = "Who.", "%Y-%m-%d"
	s := w.sink(Config{Location: "asia-northeast1", PartitionBy: by("month(DAY)"), ClusterBy: []string{"ID"}}, schema)
	before, err := s.Inspect(w.Context())
	w.must(err)
	if _, exists, err := w.datasetLocation(w.Context(), tableT); err != nil || exists || before.Incarnation != "" || before.Name != "project.d.t" {
		w.Fatalf("Inspect gave %+v; the dataset exists: %v, %v", before, exists, err)
	}
	incarnation, err := s.Claim(w.Context(), connector.Mark{Pipeline: "p", State: "s1"})
	w.must(err)
	schema[1].Format = ""
	want := tableSpec{Schema: schema, Partitioning: by("month(day)"), Clustering: []string{"id"}, Labels: map[string]string{"kakehi-p": "s1"}}
	if t := w.tableT(); !cmp.Equal(want, t.tableSpec) || t.location != "asia-northeast1" {
		w.Fatalf("the table is in %s:\n%s", t.location, cmp.Diff(want, t.tableSpec))
	}
	w.load(s, "1,2024-01-01")
	after, err := s.Inspect(w.Context())
	w.must(err)
	before.Incarnation, before.HasRows, before.Marks = incarnation, true, map[string]string{"p": "s1"}
	if diff := cmp.Diff(before, after); diff != "" || incarnation == "" {
		w.Fatalf("incarnation %q\n%s", incarnation, diff)
	}
}

func eachCommitAppendsOnce(w *world) {
	s := w.sink(Config{}, members)
	c := w.stage(s, "1,2024-01-01", "2,")
	var racers errgroup.Group
	for range 3 {
		racers.Go(func() error { return c.publish(w.Context()) })
	}
	w.must(racers.Wait())
	w.load(s)
	w.load(s, "3,")
	w.must(w.blobs.Remove(w.Context(), c.Files[0].Path))
	w.must(c.publish(w.Context()))
	w.wantRows("1,2024-01-01", "2,", "3,")
}

func twoSinksShareACommit(w *world) {
	// The second output is published by a sink whose pipeline has since been edited.
	s, edited := w.sink(Config{}, members), w.sink(Config{Table: "project.d.other", Write: Replace}, members[:1])
	w.must(s.Publish(w.Context(), "same", w.stage(s, "1,").Staged))
	w.must(edited.Publish(w.Context(), "same", w.stage(s, "2,").Staged))
	w.wantRows("1,", "2,")
}

func replaceKeepsAllButTheRows(w *world) {
	spec := tableSpec{Schema: slices.Clone(members), Partitioning: by("day"), Labels: map[string]string{"team": "sales"}}
	spec.Schema[0].Description = "Who."
	spec.Schema[1].PolicyTags.Names = []string{"projects/project/locations/us/taxonomies/1/policyTags/2"}
	w.givenTable("US", spec)
	s := w.sink(Config{Write: Replace}, members)
	first := w.stage(s, "1,2024-01-01")
	w.must(first.publish(w.Context()))
	w.load(s, "2,2024-01-02")
	w.must(first.publish(w.Context()))
	w.wantRows("2,2024-01-02")
	w.load(s)
	w.wantRows()
	if diff := cmp.Diff(spec, w.tableT().tableSpec); diff != "" {
		w.Fatal(diff)
	}
}

func unpublishedReplaceChangesNothing(w *world) {
	s := w.sink(Config{Write: Replace}, members)
	w.load(s, "1,")
	stage := w.begin(s)
	for _, row := range []string{"2,", "3,"} {
		part := stage.NewPart()
		_, err := part.Write(w.batch(members, row))
		w.must(errors.Join(err, part.Flush()))
	}
	w.wantRows("1,")
	stage.Abort()
	w.wantRows("1,")
}

func ifEmptyFillsOnce(w *world) {
	s := w.sink(Config{Write: IfEmpty}, members)
	first, second := w.stage(s, "1,"), w.stage(s, "2,")
	w.must(first.publish(w.Context()))
	w.wantOutcome(second.publish(w.Context()), true, "project.d.t")
	w.must(first.publish(w.Context()))
	w.wantRows("1,")
}

func partitionsAreReplaced(w *world) {
	for i, c := range []struct {
		typ              record.Type
		by               string
		kept, gone, with []string
	}{
		{record.Date, "k", []string{"2024-01-01", "2024-01-04", ""}, []string{"2024-01-02", "2024-01-05"}, []string{"2024-01-02", "2024-01-03", "2024-01-05"}},
		{record.Date, "k", []string{"2024-01-01"}, []string{""}, []string{""}},
		{record.Date, "k", []string{"1950-01-02"}, []string{"1950-01-01"}, []string{"1950-01-01"}},
		{record.Date, "month(k)", []string{"2024-01-31", "2024-03-01"}, []string{"2024-02-01", "2024-02-29", ""}, []string{"2024-02-10", ""}},
		{record.DateTime, "year(k)", []string{"0002-01-01 00:00:00"}, []string{"0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"},
			[]string{"0001-06-01 00:00:00", "9999-01-01 00:00:00"}},
		{record.Timestamp, "k", []string{"2024-01-02T08:59:59+09:00"}, []string{"2024-01-02T23:59:59.999999Z"}, []string{"2024-01-02T09:00:00+09:00"}},
		{record.Timestamp, "hour(k)", []string{"1969-12-31T22:59:59Z", "1970-01-01T00:00:00Z"}, []string{"1969-12-31T23:00:00Z"}, []string{"1969-12-31T23:30:00Z"}},
		{record.Int64, "range(k, -10, 25, 10)", []string{"-11", "0", "25"}, []string{"-10", "-1", "24", "99"}, []string{"-5", "20", "99"}},
	} {
		schema := record.Schema{{Name: "age", Type: record.String}, {Name: "k", Type: c.typ}}
		rows := func(age string, keys []string) (rows []string) {
			for _, key := range keys {
				rows = append(rows, age+","+key)
			}
			return rows
		}
		s := w.sink(Config{Table: fmt.Sprintf("project.d.表 %d", i), Write: ReplacePartitions, PartitionBy: by(c.by)}, schema)
		w.load(s, rows("old", slices.Concat(c.gone, c.kept))...)
		w.load(s, rows("new", c.with)...)
		w.load(s)
		want := recordtest.Rows(w.batch(schema, slices.Concat(rows("old", c.kept), rows("new", c.with))...))
		if diff := cmp.Diff(want, w.rows(s.name, 0)); diff != "" {
			w.Errorf("%s by %s:\n%s", c.typ, c.by, diff)
		}
	}
}

func onlyWrittenRowsReplaceAPartition(w *world) {
	w.givenTable("US", tableSpec{Schema: members, Partitioning: by("day")})
	lax := record.Schema{{Name: "id", Type: record.Int64}, members[1]}
	s := w.sink(Config{Write: ReplacePartitions}, lax)
	w.load(s, "1,2024-01-01", "2,2024-01-02", "3,2024-01-03", "4,2024-01-04")
	stage := w.begin(s)
	part := stage.NewPart()
	_, err := part.Write(w.batch(lax, "5,2024-01-01"))
	w.must(err)
	part.Drop()
	_, err = part.Write(w.batch(lax, "6,2024-01-02", ",2024-01-03", "7,2024-01-04", ",2024-01-01"))
	w.must(errors.Join(err, part.Flush()))
	w.must(w.finish(s, stage).publish(w.Context()))
	w.wantRows("1,2024-01-01", "3,2024-01-03", "6,2024-01-02", "7,2024-01-04")
}

var errDied = errors.New("the process died")

// dying is a driver whose process dies once it has made some changes. It remembers the staging table.
type dying struct {
	driver
	changes int
	staging tableName
	spec    tableSpec
}

func (d *dying) after(err error) error {
	if d.changes--; d.changes == 0 {
		return errDied
	}
	return err
}

func (d *dying) createTable(ctx context.Context, name tableName, spec tableSpec) error {
	d.staging, d.spec = name, spec
	return d.after(d.driver.createTable(ctx, name, spec))
}

func (d *dying) startLoad(ctx context.Context, ref jobRef, l load) error {
	return d.after(d.driver.startLoad(ctx, ref, l))
}

func (d *dying) startMerge(ctx context.Context, ref jobRef, m merge) error {
	return d.after(d.driver.startMerge(ctx, ref, m))
}

func (w *world) publishAndDie(c *commit, changes int) *dying {
	w.Helper()
	d := &dying{driver: w.driver, changes: changes}
	w.driver = d
	w.wantOutcome(c.publish(w.Context()), false, errDied.Error())
	w.driver = d.driver
	return d
}

func mergeCanBeRepeatedAtEveryCall(w *world) {
	s := w.sink(Config{Write: ReplacePartitions, PartitionBy: by("day")}, members)
	w.load(s, "0,2024-01-01", "0,2024-01-02")
	for changes := 1; changes <= 3; changes++ {
		row := fmt.Sprint(changes, ",2024-01-02")
		c := w.stage(s, row)
		died := w.publishAndDie(c, changes)
		if died.spec.Expires <= time.Now().Unix() {
			w.Errorf("the staging table expires at %d", died.spec.Expires)
		}
		w.must(c.publish(w.Context()))
		w.load(w.sink(Config{}, members), "9,2024-01-02")
		w.must(c.publish(w.Context()))
		w.wantRows("0,2024-01-01", row, "9,2024-01-02")
		if _, err := w.driver.table(w.Context(), died.staging); !isNotFound(err) {
			w.Errorf("the staging table is left: %v", err)
		}
	}
}

func expiredStagingTableIsFilledAgain(w *world) {
	s := w.sink(Config{Write: ReplacePartitions, PartitionBy: by("day")}, members)
	w.load(s, "1,2024-01-01")
	c := w.stage(s, "2,2024-01-01")
	w.must(w.driver.deleteTable(w.Context(), w.publishAndDie(c, 2).staging))
	w.must(c.publish(w.Context()))
	w.wantRows("2,2024-01-01")
}

func partitionsAreLimited(w *world) {
	days := func(first, count int64) *record.Batch {
		batch := record.NewBatch(members[1:])
		for day := range count {
			batch.Columns[0].Ints = append(batch.Columns[0].Ints, first+day)
			batch.EndRow(record.Origin{Offset: day})
		}
		return batch
	}
	s := w.sink(Config{PartitionBy: by("day")}, members[1:])
	part := w.begin(s).NewPart()
	_, err := part.Write(days(0, 4001))
	verify.Error(w.TB, errors.Join(err, part.Flush()), "more than 4000 partitions of day(day)")

	// The days before 1960 count as one.
	w.must(w.stageBatch(s, days(firstPartitionedDay-5000, 5000+3999)).publish(w.Context()))
	w.must(w.stageBatch(s, days(10_000, 4000)).publish(w.Context()))
	w.must(w.stageBatch(s, days(20_000, 2000)).publish(w.Context()))
	w.wantOutcome(w.stageBatch(s, days(30_000, 1)).publish(w.Context()), true, "partitions")
}

func japaneseNamesLoad(w *world) {
	schema := record.Schema{{Name: "氏名", Type: record.String, Mode: record.Required}, {Name: "デビュー日", Type: record.Date}, {Name: "it's 1", Type: record.Int64}}
	sink := func(write WriteMode) *sink {
		return w.sink(Config{Write: write, PartitionBy: by("デビュー日")}, schema)
	}
	w.load(sink(IfEmpty), "髙橋,2024-01-01,1")
	w.load(sink(Append), "佐藤,2024-01-02,2")
	w.wantOutcome(w.stage(sink(IfEmpty), "田中,,").publish(w.Context()), true, "if_empty")
	w.load(sink(ReplacePartitions), "鈴木,2024-01-01,3")
	w.wantRows("佐藤,2024-01-02,2", "鈴木,2024-01-01,3")
	w.load(sink(Replace), "伊藤,,")
	w.wantRows("伊藤,,")
	if got := w.tableT().Schema.Names(); !slices.Equal(got, schema.Names()) {
		w.Errorf("the columns are %q", got)
	}

	nested := record.Schema{{Name: "items", Type: record.Record, Mode: record.Repeated, Fields: schema}}
	s, batch := w.sink(Config{Table: "project.d.nested"}, nested), recordtest.Batch(rand.New(rand.NewPCG(1, 2)), nested, 10)
	w.must(w.stageBatch(s, batch).publish(w.Context()))
	if diff := cmp.Diff(recordtest.Rows(batch), w.rows(s.name, 0)); diff != "" {
		w.Error(diff)
	}
}

func tablesOwnOrderAndLimitsHold(w *world) {
	spec := tableSpec{Schema: record.Schema{
		{Name: "Price", Type: record.Numeric, Precision: 5, Scale: 2, Mode: record.Required},
		{Name: "extra", Type: record.Date}, {Name: "ID", Type: record.Int64},
	}}
	w.givenTable("US", spec)
	c := w.stage(w.sink(Config{Create: CreateNever}, record.Schema{members[0], {Name: "price", Type: record.Numeric}}), "1,2.34", "2,2.345", "3,", "4,0")
	w.must(c.publish(w.Context()))
	w.wantRows("2.34,,1", "0,,4")
	if len(c.refused) != 2 || c.Rows != 2 || !cmp.Equal(spec, w.tableT().tableSpec) {
		w.Errorf("staged %d rows, refused %+v, and left the table %+v", c.Rows, c.refused, w.tableT())
	}
}

func allDifferencesAreReported(w *world) {
	address := func(zip record.Type) record.Field {
		return record.Field{Name: "address", Type: record.Record, Fields: record.Schema{{Name: "zip", Type: zip}}}
	}
	w.givenTable("US", tableSpec{Partitioning: by("month(day)"), Schema: record.Schema{
		{Name: "id", Type: record.Int64, Mode: record.Repeated}, members[1], address(record.Int64), {Name: "owner", Type: record.String, Mode: record.Required},
	}})
	ours := append(slices.Clone(members), address(record.String), record.Field{Name: "note", Type: record.String})
	_, err := w.sink(Config{PartitionBy: by("day"), ClusterBy: []string{"id"}}, ours).Inspect(w.Context())
	verify.Error(w.TB, err, `"id" is REPEATED INT64 in the table, and INT64 here`, `"address.zip" is INT64 in the table, and STRING here`,
		`"note" is not in the table`, `"owner" is REQUIRED in the table`, "partitioned by month(day), and partition_by is day(day)",
		"clustered by nothing, and cluster_by is id")
}

func unfitDestinationsAreRefused(w *world) {
	w.givenTable("asia-northeast1", tableSpec{Schema: members})
	for want, config := range map[string]Config{
		"project.d.new does not exist, and create is never": {Table: "project.d.new", Create: CreateNever},
		"is in asia-northeast1, not in EU":                  {Location: "EU"},
		"is in asia-northeast1, not in US":                  {Table: "project.d.new", Location: "US"},
		"project.d.t is partitioned by nothing":             {Write: ReplacePartitions},
		"set partition_by for a new table":                  {Table: "project.d.new", Write: ReplacePartitions},
	} {
		s := w.sink(config, members)
		_, err := s.Inspect(w.Context())
		verify.Error(w.TB, err, want)
		_, err = s.Claim(w.Context(), connector.Mark{})
		verify.Error(w.TB, err, want)
	}
}

func claimsTouchOneLabel(w *world) {
	w.givenTable("US", tableSpec{Schema: members, Labels: map[string]string{"team": "sales", "kakehi-other": "x"}})
	claim := func(state, was string) error {
		_, err := w.sink(Config{}, members).Claim(w.Context(), connector.Mark{Pipeline: "p", State: state, Was: was})
		return err
	}
	w.must(claim("s1", ""))
	etag := w.tableT().etag
	w.must(errors.Join(claim("s1", ""), claim("", "")))
	verify.Error(w.TB, claim("s2", ""), `claimed by another run`, `"s1"`)
	if w.tableT().etag != etag {
		w.Error("a claim that had nothing to do changed the table")
	}
	w.must(claim("s2", "s1"))
	if diff := cmp.Diff(map[string]string{"team": "sales", "kakehi-other": "x", "kakehi-p": "s2"}, w.tableT().Labels); diff != "" {
		w.Error(diff)
	}
}

// overtaken is a driver that lets a rival act between a look and the change that follows it.
type overtaken struct {
	driver
	rival func()
}

func (d overtaken) createDataset(ctx context.Context, name tableName, location string) error {
	d.rival()
	return d.driver.createDataset(ctx, name, location)
}

func (d overtaken) setLabel(ctx context.Context, name tableName, key, value, etag string) error {
	d.rival()
	return d.driver.setLabel(ctx, name, key, value, etag)
}

func oneOfTwoRacingClaimsWins(w *world) {
	for _, pipeline := range []string{"creates", "labels"} {
		slow := w.sink(Config{}, members)
		slow.service = &service{log: w.log, driver: overtaken{driver: w.driver, rival: func() {
			_, err := w.sink(Config{}, members).Claim(w.Context(), connector.Mark{Pipeline: pipeline, State: "quick"})
			w.must(err)
		}}}
		_, err := slow.Claim(w.Context(), connector.Mark{Pipeline: pipeline, State: "slow"})
		verify.Error(w.TB, err, "claimed by another run")
		if got := w.tableT().Labels[markPrefix+pipeline]; got != "quick" {
			w.Errorf("the label is %q", got)
		}
	}
}

func lostOrDamagedFileIsGivenUp(w *world) {
	for _, write := range []WriteMode{Replace, ReplacePartitions} {
		s := w.sink(Config{Write: write, PartitionBy: by("day")}, members)
		w.load(s, "1,")
		c, other := w.stage(s, "2,"), w.stage(s, "3,")
		w.must(w.blobs.Remove(w.Context(), c.Files[0].Path))
		w.wantOutcome(c.publish(w.Context()), true, "is gone")
		w.must(w.blobs.Move(w.Context(), other.Files[0].Path, c.Files[0].Path))
		w.wantOutcome(c.publish(w.Context()), true, "is damaged")
		w.wantRows("1,")
	}
}

func changedTableFailsTheJob(w *world) {
	s := w.sink(Config{}, members)
	first, second := w.stage(s, "1,"), w.stage(s, "2,")
	w.must(w.driver.deleteTable(w.Context(), tableT))
	w.wantOutcome(first.publish(w.Context()), true, "d.t")
	w.must(w.driver.createTable(w.Context(), tableT, tableSpec{Schema: record.Schema{members[0], {Name: "day", Type: record.String}}}))
	w.wantOutcome(second.publish(w.Context()), true, "failed", "day", "STRING")
	w.wantRows()
}

func showPagesAndLimits(w *world) {
	verify.Error(w.TB, w.show(w.Context(), tableT, 0, nil), "project.d.t does not exist")
	schema := record.Schema{members[0], {Name: "text", Type: record.String}}
	w.givenTable("US", tableSpec{Schema: schema})
	var columns []string
	w.must(w.show(w.Context(), tableT, 0, func(batch *record.Batch) error {
		columns = batch.Schema.Names()
		return nil
	}))
	if !slices.Equal(columns, schema.Names()) {
		w.Errorf("an empty table shows the columns %q", columns)
	}
	batch := record.NewBatch(schema)
	for id := range int64(maxPageRows + 10) {
		batch.Columns[0].Ints = append(batch.Columns[0].Ints, id)
		batch.Columns[1].AppendBytes([]byte(strings.Repeat("x", 30)))
		batch.EndRow(record.Origin{Offset: id})
	}
	w.must(w.stageBatch(w.sink(Config{}, schema), batch).publish(w.Context()))
	all := recordtest.Rows(batch)
	for limit, want := range map[int]int{0: len(all), 3: 3, maxPageRows + 1: maxPageRows + 1} {
		if got := w.rows(tableT, limit); !slices.Equal(got, all[:want]) {
			w.Errorf("limit %d shows %d rows, want the first %d", limit, len(got), want)
		}
	}
}
