package bigquery

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestTableNames(t *testing.T) {
	for text, want := range map[string]tableName{
		"d.t":                  {"", "d", "t"},
		"my-project.d.00_お客様":  {"my-project", "d", "00_お客様"},
		"my-project:D_1.t 1":   {"my-project", "D_1", "t 1"},
		"example.com:mine.d.t": {"example.com:mine", "d", "t"},
		"example.com:mine:d.t": {"example.com:mine", "d", "t"},
	} {
		if got, err := parseTableName(text); err != nil || got != want {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"t": "names no dataset", "a-b.t": "not a dataset's", ".t": "not a dataset's", "d.": "not a table's", "d.t$20240101": "not a table's",
		"d.t`": "not a table's", "a.b.c.d": "not a project's", ".d.t": "not a project's", "d." + strings.Repeat("t", 1025): "1024 bytes",
	} {
		_, err := parseTableName(text)
		verify.Error(t, err, want)
	}
}

func TestModesTakeBeamsSpellings(t *testing.T) {
	var write WriteMode
	for text, want := range map[string]WriteMode{"WRITE_APPEND": Append, "WRITE_TRUNCATE": Replace, "WRITE_EMPTY": IfEmpty, "Replace": Replace} {
		if err := write.UnmarshalText([]byte(text)); err != nil || write != want {
			t.Errorf("%s: got %s, %v", text, write, err)
		}
	}
	verify.Error(t, write.UnmarshalText([]byte("apend")), `did you mean "append"`)
	var create CreateMode
	if err := create.UnmarshalText([]byte("CREATE_NEVER")); err != nil || create != CreateNever {
		t.Errorf("got %s, %v", create, err)
	}
}

func TestPartitionSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"売上 日": "day(売上 日)", "MONTH( d )": "month(d)", "DATE(ts)": "day(ts)", "TIMESTAMP_TRUNC(ts, HOUR)": "hour(ts)",
		"range(id,-5,100,10)": "range(id, -5, 100, 10)",
	} {
		if got := by(text).String(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"week(d)": "month(column)", "day()": "cannot partition", "month(d, 1)": "cannot partition", "range(id)": "cannot partition",
		"range(id, 0, x, 1)": "not an integer", "range(id, 5, 5, 1)": "above its start", "range(id, 0, 5, 0)": "above 0",
	} {
		verify.Error(t, new(Partitioning).UnmarshalText([]byte(text)), want)
	}
}

func TestWidestRangeDoesNotOverflow(t *testing.T) {
	p := Partitioning{Unit: unitRange, Start: math.MinInt64, End: math.MaxInt64, Width: 1 << 62}
	if got, own := p.spanOf(record.Int64, math.MaxInt64-1); !own || got != (span{1 << 62, math.MaxInt64 - 1}) {
		t.Errorf("got %v, %v", got, own)
	}
}

func TestCheckNamesTheKeyAtFault(t *testing.T) {
	schema := record.Schema{members[0], members[1], {Name: "score", Type: record.Float64}, {Name: "days", Type: record.Date, Mode: record.Repeated}}
	for _, c := range []struct {
		config       Config
		path, phrase string
	}{
		{Config{Table: "t"}, "table", "no dataset"},
		{Config{Location: "asia northeast1"}, "location", "not a location"},
		{Config{PartitionBy: by("dya")}, "partition_by", `did you mean "day"`},
		{Config{PartitionBy: by("hour(day)")}, "partition_by", "the column is DATE"},
		{Config{PartitionBy: by("days")}, "partition_by", "REPEATED DATE"},
		{Config{PartitionBy: by("range(day, 0, 9, 1)")}, "partition_by", "INT64"},
		{Config{ClusterBy: []string{"id", "score"}}, "cluster_by.1", "FLOAT64"},
		{Config{ClusterBy: []string{"id", "ID"}}, "cluster_by.1", "twice"},
		{Config{ClusterBy: []string{"a", "b", "c", "d", "e"}}, "cluster_by", "4 columns"},
		{Config{Write: Upsert}, "write", "add key"},
		{Config{Write: Append, Key: []string{"id"}}, "key", "no effect"},
		{Config{Write: Append, NewestBy: []string{"id"}}, "newest_by", "no effect"},
		{Config{Write: Upsert, Key: make([]string, 17)}, "key", "16 columns"},
		{Config{Write: Upsert, Key: []string{"id", "score"}}, "key.1", "FLOAT64"},
		{Config{Write: Upsert, Key: []string{"id"}, NewestBy: []string{"ID"}}, "newest_by", "in the key"},
		{Config{Write: Upsert, Key: []string{"id"}, NewestBy: []string{"dya"}}, "newest_by.0", `did you mean "day"`},
	} {
		c.config.Table = cmp.Or(c.config.Table, "d.t")
		err := cmp.Or(c.config.Validate(), c.config.Check(schema, connector.FromLoad))
		verify.Error(t, err, c.phrase)
		if key, ok := errors.AsType[*fault.KeyError](err); !ok || strings.Join(key.Path, ".") != c.path {
			t.Errorf("%v is not under %s", err, c.path)
		}
	}
}

func TestCheckRefusesColumnsThatCannotBeLoaded(t *testing.T) {
	for want, f := range map[string]record.Field{
		`cannot hold "（"`:                {Name: "金額（円）", Type: record.Int64},
		`cannot hold "."`:                {Name: "a.b", Type: record.Int64},
		`cannot start with "_partition"`: {Name: "_partitiontime", Type: record.Int64},
		"300 characters":                 {Name: strings.Repeat("あ", 301), Type: record.Int64},
		"does not load INTERVAL":         {Name: "wait", Type: record.Interval},
	} {
		verify.Error(t, new(Config).Check(record.Schema{{Name: "r", Type: record.Record, Fields: record.Schema{f}}}, connector.FromLoad), want, `"r.`)
	}
}

func TestOnlyAppendAndUpsertTakeCommitAfterCommit(t *testing.T) {
	for write := range effects {
		if err := (&Config{Write: write}).Check(members, connector.FromWatch); (err == nil) != (write == Append || write == Upsert) {
			t.Errorf("%s: %v", write, err)
		}
	}
}

func TestStreamedUpsertNeedsAnOrderThatBigQueryKnows(t *testing.T) {
	for want, newestBy := range map[string][]string{"or to false": nil, "the column is STRING": {"note"}, "4 columns at most": {"a", "b", "c", "d", "e"}} {
		c := Config{Write: Upsert, Key: []string{"id"}, NewestBy: newestBy}
		verify.Error(t, c.Check(versioned, connector.FromQueue), want)
		if err := c.Check(versioned, connector.FromWatch); err != nil && len(newestBy) < 2 {
			t.Errorf("%v: %v", newestBy, err)
		}
	}
}

func TestNewerCommitIsRefused(t *testing.T) {
	w := localWorld(t)
	staged := connector.Staged{Files: []connector.StagedFile{{}}, Detail: []byte(`{"version": 2}`)}
	w.wantOutcome(w.sink(Config{}, members).Publish(t.Context(), "c", staged), false, "this release cannot read")
}

func TestLocalDriverInventsNoDefault(t *testing.T) {
	w := localWorld(t)
	w.givenTable("US", tableSpec{Schema: record.Schema{members[0], {Name: "day", Type: record.Date, Default: "CURRENT_DATE()"}}})
	w.wantOutcome(w.stage(w.sink(Config{}, members[:1]), "1").publish(t.Context()), true, `default value of column "day"`)
}
