package engine_test

import (
	"archive/zip"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/cloudtest/gcstest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/bigquery"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

const columns = "schema: [{name: n, type: INT64}, {name: text, type: STRING}]"

// numbered returns 30 lines, of which one is long and every seventh has no number.
func numbered(layout string) string {
	var text strings.Builder
	for n := range 30 {
		number, cell := fmt.Sprint(n), "a"
		if n%7 == 6 {
			number = "x"
		} else if n == 10 {
			cell = strings.Repeat("long", 100)
		}
		fmt.Fprintf(&text, layout+"\n", number, cell)
	}
	return text.String()
}

func TestEveryKindOfInputGivesInAJobWhatItGivesInOneProcess(t *testing.T) {
	s, csv := emptySite(t), numbered("%s,%s")
	s.write("plain.csv", "n,text\n"+csv)
	s.write("bare.csv", csv)
	s.write("footed.csv", "n,text\n"+csv+"total,30\n\n"+strings.Repeat("end", 40)+",\n")
	s.write("lines.jsonl", numbered(`{"n": "%s", "text": %q}`))
	s.write("empty-1.csv", "")
	s.write("empty-2.csv", "n,text\n")
	var packed, archive strings.Builder
	gz, members := gzip.NewWriter(&packed), zip.NewWriter(&archive)
	fmt.Fprint(gz, "n,text\n"+csv)
	for _, name := range []string{"a.csv", "b.csv"} {
		member, err := members.Create(name)
		verify.NoError(s, err)
		fmt.Fprint(member, "n,text\n"+csv)
	}
	verify.NoError(s, gz.Close())
	verify.NoError(s, members.Close())
	s.write("packed-1.csv.gz", packed.String())
	s.write("packed-2.zip", archive.String())
	s.pipeline = s.parse("source: {file: {path: 'DIR/plain.csv', schema: [{name: n, type: STRING}, {name: text, type: STRING}]}}\n" +
		"sinks: [{file: {path: 'DIR/table.parquet'}}]")
	_, err := engine.Run(t.Context(), s.pipeline, s.options())
	verify.NoError(s, err)

	for _, c := range []struct {
		source, extra string
		read          int64
	}{
		{"bare.csv', header: false", "", 30},
		{"footed.csv', footer: 2", "", 30},
		{"lines.jsonl'", "", 30},
		{"table.parquet'", "", 30},
		{"packed-*'", "", 90},
		{"plain.csv'", "steps: [{set: {line: meta.line}}]", 30},
		{"empty-*'", "", 0},
		{"none-*'", "expect: {min_rows: 0}", 0},
	} {
		var results [2][]any
		for i := range results {
			at := emptySite(t)
			at.pipeline = at.parse(fmt.Sprintf("source: {file: {path: '%s/%s, %s}}\n", s.dir, c.source, columns) + toFolder + withRejects + c.extra)
			outcome := &engine.Outcome{}
			if i == 0 {
				outcome.Summary, outcome.Err = engine.Run(t.Context(), at.pipeline, at.options())
			} else {
				outcome = at.complete(at.submit("job", 45))
			}
			verify.NoError(at, outcome.Err)
			verify.Equal(at, outcome.Summary.Read, c.read, c.source)
			rejects := readAll[map[string]any](at, "rejects/*")
			for _, reject := range rejects {
				delete(reject, "commit")
				delete(reject, "missing_from")
			}
			results[i] = []any{outcome.Summary.Counts, outcome.Summary.Files, readAll[row](at, "out/part-*"), rejects}
		}
		verify.Equal(s, results[1], results[0], c.source)
	}
}

func TestALoadThatHasLostAShareLoadsNothing(t *testing.T) {
	s := newSite(t, false, []byte("n,text\n1,a\n2,b\n3,c\n4,d\n"))
	job := s.stage("job")
	staged, _ := filepath.Glob(s.path("out/.kakehi-*"))
	verify.NoError(s, os.Remove(staged[1]))
	if outcome := s.finish(job); outcome.Err == nil || outcome.Summary.Sinks[0].Written > 0 || readAll[row](s, "out/part-*") != nil {
		t.Fatalf("the job ended with %+v", outcome.Summary)
	}
	verify.NoError(s, s.finish(s.stage("again")).Err)
	verify.Equal(s, len(readAll[row](s, "out/part-*")), 4, "rows")
}

// useStorage starts Cloud Storage with these buckets.
func useStorage(t *testing.T, buckets ...string) *gcstest.Server {
	server := gcstest.New(t, buckets...)
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "none.json"))
	return server
}

func TestEachWriteModeTakesSeveralShares(t *testing.T) {
	storage := useStorage(t, "b")
	t.Setenv("BIGQUERY_EMULATOR_HOST", bigquerytest.New(t, bigquerytest.Options{ReadObject: storage.Get}).URL)
	for i, c := range []struct{ mode, want string }{
		{"append", "1:a 1:c 1:old 2:b 2:d 9:old"},
		{"replace", "1:a 1:c 2:b 2:d"},
		{"replace_partitions, partition_by: 'range(n, 0, 10, 1)'", "1:a 1:c 2:b 2:d 9:old"},
		{"upsert, key: n, newest_by: false", "1:c 2:d 9:old"},
		{"if_empty", "1:old 9:old"},
	} {
		for j, staging := range []string{t.TempDir(), fmt.Sprint("gs://b/", i)} {
			s, table := emptySite(t), fmt.Sprintf("p.d.t%d_%d", i, j)
			s.shared = staging
			for n, rows := range []string{"1,old\n9,old\n", "1,a\n2,b\n1,c\n2,d\n"} {
				s.write(fmt.Sprint(n, ".csv"), "n,text\n"+rows)
				s.pipeline = s.parse(fmt.Sprintf("source: {file: {path: 'DIR/%d.csv', %s}}\nsinks: [{bigquery: {table: %s, write: %s}}]", n, columns, table, c.mode))
				outcome := s.complete(s.submit(fmt.Sprint("job", n), 5))
				verify.Equal(s, outcome.Err != nil, c.mode == "if_empty" && n == 1, fmt.Sprint(c.mode, ": ", outcome.Err))
			}
			verify.Equal(s, strings.Join(s.show(t.Context(), bigquery.Kind, table), " "), c.want, c.mode+" from "+staging)
		}
	}
}

func (s *site) show(ctx context.Context, kind connector.Kind, name string) (rows []string) {
	verify.NoError(s, kind.Show(ctx, s.options().Env, name, 0, func(batch *record.Batch) error {
		for row := range batch.Len() {
			rows = append(rows, fmt.Sprintf("%d:%s", batch.Columns[0].Ints[row], batch.Columns[1].Bytes(row)))
		}
		return nil
	}))

	slices.Sort(rows)
	return rows
}
