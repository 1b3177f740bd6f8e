package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestReplayBesideARunningQueue(t *testing.T) {
	onEveryQueue(t, func(t *testing.T, q queue) {
		q.reader(ridesSink+"\n  - file: {path: out/}", keepBad)
		q.publish(event(1, 5))
		q.run("run", "p.yaml", "--drain")
		q.publish(`{"ride":"r1","point":"x"}`)
		q.killAt("rejects-published", "run", "p.yaml", "--drain")
		q.edit("bad/*", `\"x\"}"`, `4}"`)
		equal(t, q.replay(), []int64{0, 1})

		q.expireLeases()
		run := q.start("run", "p.yaml")
		run.awaitSaid("1 bad row kept")
		q.edit("bad/*", `\"x\"}"`, `4}"`)
		q.run("replay", "p.yaml").wantSaid("an earlier replay had settled")
		run.stop()
		equal(t, q.show("firestore", "rides"), []string{document(1, 5)})
		equal(t, strings.Count(strings.Join(q.lines("out/part-*"), ""), event(1, 4)), 1)
		q.wantRejects(0)
	})
}

func TestReplayOfALog(t *testing.T) {
	for _, local := range []bool{true, false} {
		t.Run(fmt.Sprint("local ", local), func(t *testing.T) {
			l := newLogDesk(t, "pubsublite", local)
			l.publishUpTo(4)
			l.write("p.yaml", l.source(numberKeys)+"steps: [{filter: '7 % (n - 1) + 7 % (n - 2) < 99'}]\nsinks: [{"+tableSink("append")+"}]\n"+keepBad)
			run := l.start("run", "p.yaml")
			run.awaitSaid("kept in")
			l.fail(1, "p is running", "replay", "p.yaml")
			run.stop()
			l.run("run", "p.yaml", "--drain")

			l.edit("p.yaml", "7 % (n - 1) + ", "")
			l.killAt("published", "replay", "p.yaml")
			l.replay()
			equal(t, sorted(l.tableRows()), rowsOf(0, 1, 3))

			// After a seek, the stream brings the other row by itself.
			l.edit("p.yaml", "7 % (n - 2) < 99", "n == 2")
			l.run("seek", "p.yaml", "--to", "beginning")
			l.run("run", "p.yaml", "--drain")
			l.run("replay", "p.yaml").wantSaid("retired 1 reject")
			equal(t, sorted(l.tableRows()), rowsOf(0, 1, 2, 3))
		})
	}
}

func TestReplayOfRate(t *testing.T) {
	d := newDesk(t)
	d.write("p.yaml", "source: {rate: {rows_per_second: 0, rows: 2}}\nsteps: [{set: {n: 7 % value + meta.offset}}, {select: [n]}]\n"+
		"sinks: [{file: {path: out/}}]\n"+keepBad)
	d.run("run", "p.yaml")
	d.edit("p.yaml", "7 % value", "value + 10")
	d.replay()
	equal(t, d.lines("out/part-*"), rowsOf(1, 10))
}

func TestReplayedMessageReadsAsItDid(t *testing.T) {
	q := newQueue(t, true)
	q.write("feed.yaml", `source: {rate: {rows: 1}}
steps: [{set: {key: '"k"', data: '"7"', attributes: '{"z": ["1"], "a": ["2"]}'}}, {rename: {timestamp: event_timestamp}}, {drop: [value]}]
sinks: [{pubsub: {topic: rides}}]`)
	q.run("run", "feed.yaml")
	q.write("p.yaml", `source: {pubsub: {subscription: reader}}
steps: [{set: {id: meta.id, at: meta.publish_timestamp, text: string(meta.data)}}]
sinks:
  - bigquery: {table: d.first}
  - bigquery: {table: d.t}
    steps: &bad [{filter: 1 % (int(text) - 7) < 9}]
  - bigquery: {table: d.upserts, write: upsert, key: id, newest_by: at}
    steps: *bad
`+keepBad)
	q.run("run", "p.yaml", "--drain")
	q.wantRejects(2)
	q.edit("p.yaml", "- 7", "- 6")
	q.killAt("published", "replay", "p.yaml")
	q.replay()
	want := q.show("bigquery", "d.first")
	equal(t, len(want), 1)
	equal(t, q.tableRows(), want)
	equal(t, q.show("bigquery", "d.upserts"), want)
	q.wantRejects(0)
}
