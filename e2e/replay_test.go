package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
)

const keepBad = "rejects: {path: bad/}"

// loadKeepingBad writes p.yaml and in/a.csv, and runs them.
func (d *desk) loadKeepingBad(sink, csv string) {
	d.t.Helper()
	d.pipeline(sink, keepBad)
	d.write("in/a.csv", csv)
	d.run("run", "p.yaml")
}

// newReplayDesk has loaded the text into out/.
func newReplayDesk(t *testing.T, csv string) *desk {
	d := newDesk(t)
	d.loadKeepingBad("file: {path: out/}", csv)
	return d
}

// edit replaces text in the files that match, and fails unless one of them holds it.
func (d *desk) edit(pattern, old, with string) {
	d.t.Helper()
	names, err := fs.Glob(os.DirFS(d.dir), pattern)
	d.must(err)
	found := false
	for _, name := range names {
		if content := d.read(name); strings.Contains(content, old) {
			found = true
			d.write(name, strings.ReplaceAll(content, old, with))
		}
	}
	if !found {
		d.t.Fatalf("%s does not hold %s", pattern, old)
	}
}

// mendRow edits the text of a stored row, as a user would.
func (d *desk) mendRow(old, with string) {
	d.t.Helper()
	d.edit("bad/rejects-*", fmt.Sprintf(`"text":%q`, old), fmt.Sprintf(`"text":%q`, with))
}

// mendPipeline lets p.yaml take "oops" for NULL.
func (d *desk) mendPipeline() { d.edit("p.yaml", "type: INT64}]", "type: INT64, nulls: [oops]}]") }

func (d *desk) wantRejects(n int) {
	d.t.Helper()
	equal(d.t, len(d.lines("bad/rejects-*")), n)
}

// replay returns how many rows each sink was written.
func (d *desk) replay(flags ...string) (written []int64) {
	d.t.Helper()
	for _, sink := range d.run(append([]string{"replay", "p.yaml", "--json"}, flags...)...).counts().Sinks {
		written = append(written, sink.Written)
	}
	return written
}

func rowsOf(values ...any) (rows []string) {
	for _, n := range values {
		rows = append(rows, fmt.Sprintf(`{"n":%v}`, n))
	}
	return rows
}

func TestReplayKilledAtEachStep(t *testing.T) {
	inEveryPlace(t, func(t *testing.T, p place) {
		steps := []string{"read", "staged", "claimed", "recorded", "published", "finished", "tidying", "tidied"}
		p.loadKeepingBad(p.sink("append"), "n\n-1\n"+strings.Join(steps, "\n")+"\nnever\n")
		want := rowsOf(-1)
		for i, step := range steps {
			p.mendRow(step, fmt.Sprint(i))
			if p.killAt(step, "replay", "p.yaml"); i%2 == 1 {
				p.run("run", "p.yaml") // which finishes what is recorded
			}
			p.run("replay", "p.yaml").wantSaid("still bad: in/a.csv:")
			want = append(want, rowsOf(i)...)
			p.wantRejects(len(steps) - i)
		}
		equal(t, p.replay(), []int64{0})
		p.wantRows(want)
		p.wantNothingStaged()
	})
}

func TestRowRejectedTwiceArrivesOnce(t *testing.T) {
	d := newReplayDesk(t, "n\nx\noops\n")
	d.mendRow("x", "1") // in the older copy alone
	d.run("run", "p.yaml", "--again")
	equal(t, d.replay(), []int64{1})
	d.wantRejects(1)

	// This reading rejects x once more, and brings the other row by itself.
	d.mendPipeline()
	d.must(os.Rename(d.path("in/a.csv"), d.path("in/b.csv")))
	d.run("run", "p.yaml", "--again")
	d.must(os.Rename(d.path("in/b.csv"), d.path("in/a.csv")))
	d.run("replay", "p.yaml").wantSaid("retired 1 reject whose input")
	equal(t, d.lines("out/part-*"), rowsOf(1, "null"))

	d.run("run", "p.yaml", "--again")
	d.mendRow("x", "1")
	d.run("replay", "p.yaml").wantSaid("an earlier replay had settled")
	equal(t, d.lines("out/part-*"), rowsOf(1, "null", "null"))
	d.wantRejects(0)
}

func TestReplayOutlastsAChangedFile(t *testing.T) {
	d := newDesk(t)
	d.pipeline("file: {path: out/}", keepBad)
	for _, content := range []string{"n\noops\n", "n\n1\noops\n"} {
		d.write("in/daily.csv", content)
		d.run("run", "p.yaml", "-p", "on_change=load")
	}
	d.mendPipeline()
	equal(t, d.replay(), []int64{2})
}

func TestReplayWithALostState(t *testing.T) {
	d := newReplayDesk(t, "n\n1\noops\n")
	d.remove(".kakehi")
	d.mendPipeline()
	d.fail(1, "not known which rows it lacks", "replay", "p.yaml")
	equal(t, d.replay("--again"), []int64{1})
	// The new state still knows nothing of the files.
	d.fail(1, "another state", "run", "p.yaml")
	equal(t, d.lines("out/part-*"), rowsOf(1, "null"))
}

func TestReplayLeavesWhatIsNotItsOwn(t *testing.T) {
	d := newDesk(t)
	d.pipeline("file: {path: other/}", keepBad)
	d.write("other.yaml", d.read("p.yaml"))
	d.pipeline("file: {path: out/}")
	d.fail(2, "keeps no rejects", "replay", "p.yaml")
	d.pipeline("file: {path: out/}", keepBad)
	d.run("replay", "p.yaml").wantSaid("holds no rejects")
	d.write("in/a.csv", "n\noops\n")
	d.run("run", "p.yaml", "other.yaml")
	d.mendPipeline()

	for _, damage := range [][3]string{
		{`"version":1`, `"version":2`, ":1: it was written by a newer Kakehi"},
		{`"text":"oops"`, `"text":"o"ps"`, ":1: it is not a reject"},
		{`"text":"oops"`, "\"text\":\"\x82\xa0\"", ":1: it is not UTF-8"},
	} {
		d.edit("bad/*", damage[0], damage[1])
		d.fail(1, damage[2], "replay", "p.yaml")
		d.edit("bad/*", damage[1], damage[0])
	}
	d.run("replay", "p.yaml").wantSaid(`"other" are left alone`)
	equal(t, d.lines("out/part-*"), rowsOf("null"))
	d.wantRejects(1)
}

func TestReplayForgetsOldReceipts(t *testing.T) {
	d := newReplayDesk(t, "n\n1\noops\n")
	d.mendPipeline()
	d.replay()
	d.edit(".kakehi/state/p/state.json", `"receipts":{"2`, `"receipts":{"1`)
	d.edit(".kakehi/state/p/state.json", `"rejected":{"2`, `"rejected":{"1`)
	d.replay()
	equal(t, d.lines(".kakehi/state/p/receipts/*"), nil)
	for _, key := range []string{`"receipts"`, `"rejected"`} {
		equal(t, strings.Contains(d.read(".kakehi/state/p/state.json"), key), false)
	}
}

func TestReplayOfARemoteRun(t *testing.T) {
	d := newDesk(t)
	c := d.useCloud()
	d.pipeline(tableSink("append"), "rejects: {path: gs://b/tmp/bad/}")
	d.write("in/a.csv", "n\n1\noops\n")
	d.run("run", "p.yaml", "--state", "gs://b/tmp/kakehi/state/")
	d.pipeline(tableSink("append"), keepBad)
	d.mendPipeline()
	equal(t, d.replay("--temp-location", "gs://b/tmp/"), []int64{1})
	equal(t, c.lines(d, "tmp/bad/"), nil)
}
