package e2e

import (
	"testing"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
)

func TestReplayAddsToWhatIsReplaced(t *testing.T) {
	d := newDesk(t)
	d.useLocal()
	d.pipeline(tableSink("replace"), keepBad)
	for _, content := range []string{"n\n1\nx\n", "n\n2\ny\n"} {
		d.write("in/a.csv", content)
		d.run("run", "p.yaml")
	}
	d.mendRow("x", "10")
	d.mendRow("y", "20")
	d.run("replay", "p.yaml").wantSaid("retired 1 reject")
	equal(t, d.tableRows(), rowsOf(2, 20))

	// The next load takes the replayed row away, so it is owed again.
	d.run("run", "p.yaml")
	d.mendRow("y", "20")
	d.replay()
	equal(t, d.tableRows(), rowsOf(2, 20))

	d.pipeline("file: {path: out.jsonl}", keepBad)
	d.run("run", "p.yaml")
	d.mendRow("y", "20")
	d.fail(1, "a single file can only be replaced", "replay", "p.yaml")
	equal(t, d.lines("out.jsonl"), rowsOf(2))
	d.wantRejects(1)
}

func TestReplaySparesReplacedPartitions(t *testing.T) {
	d := newDesk(t)
	d.useLocal()
	d.loadKeepingBad(`bigquery: {table: d.t, write: replace_partitions, partition_by: "range(n, 0, 100, 10)"}`, "n\n1\n11\nx\ny\nz\n")
	d.write("in/b.csv", "n\n12\n")
	d.run("run", "p.yaml", "-p", "input=in/b.csv")
	mend := func() {
		d.mendRow("x", "2")
		d.mendRow("y", "13")
		d.mendRow("z", "25")
	}
	mend()
	equal(t, d.run("replay", "p.yaml", "--json").counts().Sinks[0].Superseded, 1)
	equal(t, sorted(d.tableRows()), sorted(rowsOf(1, 2, 12, 25)))

	// Loading a.csv again takes 2 away, and leaves 25.
	d.run("run", "p.yaml", "-p", "input=in/a.csv")
	mend()
	d.replay()
	equal(t, sorted(d.tableRows()), sorted(rowsOf(1, 2, 11, 13, 25)))
}

func TestReplayKeepsTheNewest(t *testing.T) {
	d := newDesk(t)
	d.useLocal()
	d.write("p.yaml", `source: {file: {path: a.csv, schema: [{name: id, type: STRING}, {name: v, type: INT64}]}}
sinks: [{firestore: {collection: c, id: id, newest_by: v}}, {bigquery: {table: d.t, write: upsert, key: id, newest_by: v}}]
`+keepBad)
	d.write("a.csv", "id,v\na,5\nb,5\na,x\nb,y\n")
	d.run("run", "p.yaml")
	d.mendRow("a,x", "a,4")
	d.mendRow("b,y", "b,6")
	d.replay()
	equal(t, d.show("firestore", "c"), []string{`{"_id":"a","v":5}`, `{"_id":"b","v":6}`})
	equal(t, sorted(d.tableRows()), []string{`{"id":"a","v":5}`, `{"id":"b","v":6}`})
	d.wantRejects(0)
}

func TestReplayIntoADroppedDestination(t *testing.T) {
	inEveryPlace(t, func(t *testing.T, p place) {
		p.loadKeepingBad(p.sink("append"), "n\n1\noops\n")
		p.drop()
		p.mendPipeline()
		p.fail(1, "made anew", "replay", "p.yaml")
		p.wantRejects(1)
		p.run("run", "p.yaml")
		equal(t, p.replay(), []int64{0})
		p.wantRows(rowsOf(1, "null"))
		p.wantRejects(0)
	})
}

func TestReplayWhereOneSinkFails(t *testing.T) {
	d := newDesk(t)
	c := d.useCloud()
	d.pipeline(tableSink("append")+"\n  - file: {path: out/}", keepBad)
	d.write("in/a.csv", "n\n1\noops\nx\n")
	c.bigquery.Inject(bigquerytest.Fault{Op: "jobs.insert", JobError: "invalid"})
	d.fail(1, "counts as not loaded", "run", "p.yaml")
	d.mendPipeline()
	d.fail(1, "no record of", "replay", "p.yaml")
	equal(t, d.tableRows(), nil)
	d.run("run", "p.yaml")

	d.mendRow("x", "2")
	c.bigquery.Inject(bigquerytest.Fault{Op: "jobs.insert", JobError: "invalid"})
	d.fail(1, "failed", "replay", "p.yaml")
	equal(t, d.replay(), []int64{1, 0})
	equal(t, sorted(d.tableRows()), sorted(rowsOf(1, "null", 2)))
	equal(t, d.lines("out/part-*"), rowsOf(1, "null", 2))
	d.wantRejects(0)
}
