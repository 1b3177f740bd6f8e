package e2e

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestReplayAfterMendingThePipeline(t *testing.T) {
	d := newDesk(t)
	d.write("p.yaml", `source: {file: {path: in/a.csv, schema: [{name: n, type: INT64}]}}
sinks:
  - file: {path: all/}
  - file: {path: some/}
    steps: [{set: {rest: 7 % n, id: meta.id, file: meta.file, line: meta.line, modified: meta.modified}}]
`+keepBad)
	d.write("in/a.csv", "title\nn;unread\n1;\n0;\noops;\n")
	d.run("run", "p.yaml")
	equal(t, d.replay(), []int64{0, 0})
	d.wantRejects(2)

	d.mendPipeline()
	d.edit("p.yaml", "7 % n", "1")
	equal(t, d.replay(), []int64{1, 2})
	equal(t, d.replay(), []int64{0, 0})
	d.wantRejects(0)
	equal(t, d.lines("all/part-*"), rowsOf(1, 0, "null"))

	// meta reads as it would have on the first run.
	replayed := d.lines("some/part-*")[1:]
	d.remove("some")
	d.run("run", "p.yaml")
	equal(t, replayed, d.lines("some/part-*")[1:])
}

func TestReplayOfShiftJIS(t *testing.T) {
	d := newDesk(t)
	d.write("p.yaml", `source: {file: {path: a.csv, encoding: shift_jis, schema: [{name: name, from: 名, type: STRING}, {name: n, type: INT64}]}}
sinks: [{file: {path: out/}}]
`+keepBad)
	d.write("a.csv", "\x96\xbc,n\r\n\x8d\x5c,oops\r\n\x8d\x5c\x81,2\r\n\x8d\x5c,x\r\n\x8d\x5c,y\r\n")
	d.run("run", "p.yaml")
	d.mendRow("構,x", "𠮷,3")
	d.mendRow("構,y", "")
	d.mendRow("構�,2", "構�,22")
	d.mendPipeline()
	run := d.run("replay", "p.yaml", "--json").wantSaid("a.csv:3: its text still holds")
	equal(t, run.counts().Filtered, 1)
	equal(t, strings.Contains(decodeAll[storedReject](t, d.lines("bad/*"))[0].Reason, "still holds"), true)

	for _, mend := range [][3]string{{"構�,22", `"a,4`, "never closed"}, {`"a,4`, "a,4\nb,5", "more than one row"}, {"a,4\nb,5", "機構,4", "1 written"}} {
		d.mendRow(mend[0], mend[1])
		d.run("replay", "p.yaml").wantSaid(mend[2])
	}
	equal(t, d.lines("out/part-*"), []string{`{"name":"構","n":null}`, `{"name":"𠮷","n":3}`, `{"name":"機構","n":4}`})
}

func TestReplayReadsEachLayoutAgain(t *testing.T) {
	const schema = "schema: [{name: s, type: STRING}, {name: n, type: INT64}]"
	for name, c := range map[string]struct{ keys, input, old, with, want string }{
		"no header":    {"header: false, footer: 1", "a\t1\t-\nb\toops\t-\nend\n", "", "", `{"s":"b","n":null}`},
		"UTF-16":       {"encoding: utf-16le", "s\x00,\x00n\x00\n\x00\x42\x30,\x00o\x00o\x00p\x00s\x00", "", "", `{"s":"あ","n":null}`},
		"JSON":         {"format: json", `{"s":"a","n":"oops"}`, "", "", `{"s":"a","n":null}`},
		"new encoding": {"encoding: utf-8", "s,n\n\x82\xa0,1\n", "utf-8", "sjis", `{"s":"あ","n":1}`},
		// The mark overrules the encoding now as it did then.
		"marked": {"encoding: sjis", "\ufeffs,n\n\x82\xa0,1\n", "", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.write("p.yaml", "source: {file: {path: a.txt, "+c.keys+", "+schema+"}}\nsinks: [{file: {path: out/}}]\n"+keepBad)
			d.write("a.txt", c.input)
			d.run("run", "p.yaml")
			before := len(d.lines("out/part-*"))
			d.mendPipeline()
			d.edit("p.yaml", c.old, c.with)
			d.replay()
			equal(t, strings.Join(d.lines("out/part-*")[before:], "\n"), c.want)
		})
	}
}

func TestReplayOfParquet(t *testing.T) {
	d := newDesk(t)
	d.write("make.yaml", "source: {file: {path: a.csv, schema: [{name: n, type: STRING}, {name: day, type: STRING}, {name: more, type: INT64}]}}\n"+
		"sinks: [{file: {path: a.parquet}}]")
	d.write("a.csv", "n,day,more\n0,01/02/2023,5\noops,03/04/2023,6\n")
	d.run("run", "make.yaml")
	d.write("p.yaml", `source: {file: {path: a.parquet, schema: [{name: at, from: day, type: DATE, format: "%d/%m/%Y"}, {name: n, type: INT64}]}}
steps: [{filter: 7 % n != 9}]
sinks: [{file: {path: out/}}]
`+keepBad)
	d.run("run", "p.yaml")
	d.mendPipeline()
	d.edit("p.yaml", "7 % n != 9", "true")
	d.edit("p.yaml", "[{name: at", "[{name: more, type: INT64}, {name: at")
	d.run("replay", "p.yaml").wantSaid(`stored without "more"`, "2 rejected")
	d.edit("p.yaml", "{name: more, type: INT64}, ", "")
	d.replay()
	equal(t, sorted(d.lines("out/part-*")), []string{`{"at":"2023-02-01","n":0}`, `{"at":"2023-04-03","n":null}`})
}

func TestParquetColumnsThatAFirstStepLeavesOutAreReadOnlyForRejects(t *testing.T) {
	for _, first := range []string{"drop: [more]", "select: [n]"} {
		t.Run(first[:4], func(t *testing.T) {
			d := newDesk(t)
			d.write("make.yaml", "source: {file: {path: a.csv, schema: [{name: more, type: STRING}, {name: n, type: INT64}]}}\nsinks: [{file: {path: a.parquet}}]")
			d.write("a.csv", "more,n\nx,0\ny,1\n")
			d.run("run", "make.yaml")
			source := "source: {file: {path: a.parquet}}\n"
			d.write("narrow.yaml", source+"steps: [{"+first+"}]\nsinks: [{file: {path: out.jsonl}}]")
			d.run("check", "narrow.yaml", "--online", "--local")
			d.run("preview", "narrow.yaml").wantSaid("does not read them: more")
			d.run("run", "narrow.yaml").wantSaid("does not read them: more")
			equal(t, d.lines("out.jsonl"), []string{`{"n":0}`, `{"n":1}`})

			d.write("p.yaml", source+"steps: [{"+first+"}, {filter: 7 % n != 9}]\nsinks: [{file: {path: out/}}]\n"+keepBad)
			d.run("run", "p.yaml")
			d.edit("p.yaml", "{"+first+"}, {filter: 7 % n != 9}", "")
			d.replay()
			equal(t, sorted(d.lines("out/part-*")), []string{`{"more":"x","n":0}`, `{"n":1}`})
		})
	}
}

func TestReplayOfALineThatWasPutBack(t *testing.T) {
	d := newReplayDesk(t, "n\nx\ny\n")
	d.mendRow("x", "1")
	d.mendRow("y", "2")
	name, lines := d.onlyRejectsFile(), d.lines("bad/rejects-*")
	for i := range lines {
		d.write(name, strings.Join(lines[:i+1], "\n"))
		equal(t, d.replay(), []int64{1})
	}
	equal(t, d.lines("out/part-*"), rowsOf(1, 2))
	d.wantRejects(0)
}

func TestReplayOfALineThatWasCopied(t *testing.T) {
	d := newReplayDesk(t, "n\n1x2\n")
	name, line := d.onlyRejectsFile(), d.lines("bad/rejects-*")[0]
	first, second := strings.Replace(line, "1x2", "1", 1), strings.Replace(line, "1x2", "2", 1)
	d.write(name, first+"\n"+second)
	d.fail(1, ":2: an earlier line mends the same row in another way", "replay", "p.yaml")
	d.write(name, first+"\n"+first+"\n"+strings.Replace(second, `-2","file"`, `-3","file"`, 1))
	d.replay()
	equal(t, d.lines("out/part-*"), rowsOf(1, 2))
}

func (d *desk) onlyRejectsFile() string {
	d.t.Helper()
	names, err := fs.Glob(os.DirFS(d.dir), "bad/rejects-*")
	d.must(err)
	equal(d.t, len(names), 1)
	return names[0]
}
