package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/runner/prism"
)

const hasPrism = runtime.GOOS == "linux"

func needPrism(t *testing.T) {
	if !hasPrism {
		t.Skip("the built-in Prism needs Linux")
	}
}

func newPrismDesk(t *testing.T) *desk {
	needPrism(t)
	return newDesk(t)
}

// onPrism adds the flags for workers in the submitter's process, and onPrismWorkers those for a process of their own.
func onPrism(words ...string) []string { return append(words, "--runner", "prism") }

func onPrismWorkers(words ...string) []string {
	return append(words, "--runner", "PrismRunner", "--environment-type", "process")
}

func (d *desk) jobFiles(name string) []string {
	paths, err := filepath.Glob(filepath.Join(d.path(".kakehi/jobs/*"), name))
	d.must(err)
	return paths
}

func (d *desk) wantNoJobLeft() {
	d.t.Helper()
	equal(d.t, d.jobFiles(""), nil)
}

// report returns what a run told people, without its log and its timings.
func (p *process) report() string {
	return regexp.MustCompile(`(?m)^time=.*\n| in [0-9.]+ s.*`).ReplaceAllString(p.stderr.String(), "")
}

// wakeWorkers continues the processes that p started.
func (p *process) wakeWorkers() {
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		if status, _ := os.ReadFile(path); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", p.command.Process.Pid)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			if worker, err := os.FindProcess(pid); err == nil {
				_ = worker.Signal(syscall.SIGCONT)
			}
		}
	}
}

func TestPrismLoadsTheFirstExample(t *testing.T) {
	d := newPrismDesk(t)
	d.copyExamples()
	d.useLocal()
	words := []string{"run", "examples/csv-to-bigquery.yaml", "--json"}
	direct := d.run(words...)
	want := d.show("bigquery", "sample.sample")
	d.remove(".kakehi")

	run := d.run(onPrism(words...)...)
	equal(t, run.stdout.String(), direct.stdout.String())
	equal(t, run.report(), direct.report())
	equal(t, d.run(words...).counts().Read, 0)
	equal(t, d.show("bigquery", "sample.sample"), want)
	d.wantNoJobLeft()
}

func TestPrismStreamsTheSecondExample(t *testing.T) {
	d := newPrismDesk(t)
	d.copyExamples()
	d.useLocal()
	d.write("feed.yaml", strings.Replace(d.read("examples/taxi-feed.yaml"), "    rows_per_second: ${rows_per_second}", "    rows_per_second: 0\n    rows: 1200", 1))
	d.run("run", "feed.yaml")
	words := []string{"run", "examples/pubsub-to-firestore.yaml", "--drain", "--json"}
	d.must(os.CopyFS(d.path("before"), os.DirFS(d.path(".kakehi"))))
	d.run(words...)
	want := d.show("firestore", "rides")
	d.remove(".kakehi")
	d.must(os.Rename(d.path("before"), d.path(".kakehi")))

	equal(t, d.run(onPrism(append(words, "--splits", "3")...)...).counts().Read, 1200)
	equal(t, len(want), 500)
	equal(t, d.show("firestore", "rides"), want)
}

func TestPrismStreamsTheThirdExample(t *testing.T) {
	d := newPrismDesk(t)
	d.copyExamples()
	d.useCloud()
	d.useLite()
	d.run("topic", "create", "pubsublite", "numbers", "--location", liteZone)
	run := d.start(onPrism("run", "examples/rate-to-pubsublite.yaml", "examples/pubsublite-to-console.yaml")...)
	run.await("the second message", func() bool { return strings.Contains(run.stdout.String(), "{key1 -> [[6F 64 ") })
	printed := run.stop().wantSaid("rate-to-pubsublite: read ", "pubsublite-to-console: read ").stdout.String()
	if !regexp.MustCompile(`(?s)^-+\nBatch: 0\n.*\| +0\| +0\|\[65 78 61 .*\| +0\| +1\|\[65 78 61 `).MatchString(printed) {
		t.Errorf("the reader printed:\n%s", printed)
	}
	if said := run.stderr.String(); strings.Index(said, "submitted pipeline=pubsublite-to-console") > strings.Index(said, "submitted pipeline=rate-to-pubsublite") {
		t.Errorf("the topic was fed before its reader began:\n%s", said)
	}
	d.wantNoJobLeft()
}

// writeQuotedLines writes a pipeline, and a file whose cells hold lines that look like rows.
func (d *desk) writeQuotedLines(last string) {
	var text strings.Builder
	text.WriteString("n,text\n")
	for n := range 600 {
		fmt.Fprintf(&text, "%d,\"%s\"\n", n, strings.Repeat("7,x\n", n%40))
	}
	d.write("in.csv", text.String()+last)
	d.write("p.yaml", "source: {file: {path: in.csv, schema: [{name: n, type: INT64}, {name: text, type: STRING}]}}\nsinks: [{file: {path: out/}}]\n")
}

func TestPrismSplitsQuotedNewlines(t *testing.T) {
	d := newPrismDesk(t)
	d.writeQuotedLines("")
	d.run("run", "p.yaml")
	want := sorted(d.lines("out/part-*"))
	d.remove("out")

	d.run(onPrism("run", "p.yaml", "--split_size", "8KiB")...)
	equal(t, sorted(d.lines("out/part-*")), want)
	if parts, _ := filepath.Glob(d.path("out/part-*")); len(parts) < 2 {
		t.Errorf("the file was not shared out: %v", parts)
	}
	d.wantNothingStaged()
}

func TestPrismFailsAsOneProcessDoes(t *testing.T) {
	d := newPrismDesk(t)
	d.writeQuotedLines("many,x\n")
	failure := func(p *process) string {
		_, text, _ := strings.Cut(p.wantSaid("kakehi: ").stderr.String(), "kakehi: ")
		return text
	}
	direct := d.fail(1, `"many"`, "run", "p.yaml")
	equal(t, failure(d.fail(1, `"many"`, onPrism("run", "p.yaml", "--split-size", "8KiB")...)), failure(direct))
	equal(t, d.lines("out/part-*"), nil)
	d.wantNothingStaged()

	d.remove("in.csv")
	direct, run := d.start("run", "p.yaml", "--json").wantExit(1), d.start(onPrism("run", "p.yaml", "--json")...).wantExit(1)
	equal(t, run.stdout.String()+run.report(), direct.stdout.String()+direct.report())
	d.wantNoJobLeft()
}

func TestPrismEndsAnEndlessStreamAtABadRow(t *testing.T) {
	d := newPrismDesk(t)
	d.write("p.yaml", "source: {rate: {rows_per_second: 100}}\nsteps: [{set: {n: 'div(1, value - 3)'}}]\nsinks: [{file: {path: out/}}]\n")
	d.fail(1, "zero", onPrism("run", "p.yaml", "--splits", "2")...)
	d.wantNoJobLeft()
}

func TestPrismCancelledLoadPublishesNothing(t *testing.T) {
	d := newPrismDesk(t)
	d.writeQuotedLines("")
	run := d.start(onPrismWorkers("KAKEHI_PAUSE_AT=shared:2", "run", "p.yaml", "--split_size", "8KiB")...)
	t.Cleanup(run.wakeWorkers)
	run.awaitSaid("crash point")
	bundle, err := os.Stat(d.jobFiles("bundle")[0])
	d.must(err)
	equal(t, bundle.Mode().Perm(), 0o600)

	run.signal(syscall.SIGINT)
	run.await("the job to be stopped", func() bool { return len(d.jobFiles("*stop")) > 0 })
	run.await("the end", func() bool {
		run.wakeWorkers()
		return !run.running()
	})
	run.wantExit(1).wantSaid("running again is safe")
	equal(t, d.lines("out/part-*"), nil)
	d.wantNothingStaged()
	d.wantNoJobLeft()
}

func TestPrismRunsJobsThatHaveAnEndSideBySide(t *testing.T) {
	d := newPrismDesk(t)
	d.useLocal()
	d.write("feed.yaml", "source: {rate: {rows: 500, rows_per_second: 0}}\nsteps: [{set: {n: value}}]\nsinks: [{pubsub: {topic: numbers, format: json}}]\n")
	d.write("p.yaml", "source: {pubsub: {topic: numbers, subscription: reader, format: json, schema: [{name: n, type: INT64}]}}\nsinks: [{file: {path: out/}}]\n")
	run := d.start(onPrism("run", "feed.yaml", "p.yaml", "--splits", "3", "--duration", "1h")...)
	run.await("every row", func() bool { return len(slices.Compact(sorted(d.lines("out/part-*")))) == 500 })
	run.stop()
	d.wantNoJobLeft()
}

func TestPrismWorkerKilledInALoad(t *testing.T) {
	d := newPrismDesk(t)
	d.pipeline(fileSink("")("append"))
	d.writeNumbers("in/a.csv", 0, 5000)
	for _, point := range []string{"shared:2", "recorded"} {
		d.fail(1, "crash point", onPrismWorkers("KAKEHI_KILL_AT="+point, "run", "p.yaml", "--split_size", "8KiB")...).wantSaid("running again is safe")
		equal(t, d.lines("out/part-*"), nil)
	}
	d.run(onPrismWorkers("run", "p.yaml", "--split_size", "8KiB")...)
	audit(t, "the folder", d.lines("out/part-*"), 5000)
	d.wantNothingStaged()
	d.wantNoJobLeft()
}

func TestPrismSharesALogExactlyOnce(t *testing.T) {
	needPrism(t)
	l := newLogDesk(t, "pubsublite", false)
	l.consumer("file: {path: out/}")
	l.publishUpTo(1000)
	equal(t, l.run(onPrism("run", "p.yaml", "--splits", "3", "--drain", "--json")...).counts().Read, 1000)
	l.publishUpTo(2000)
	l.fail(1, "crash point", onPrismWorkers("KAKEHI_KILL_AT=recorded", "run", "p.yaml", "--splits", "4")...)
	l.publishUpTo(3000)
	run := l.start(onPrismWorkers("run", "p.yaml", "--splits", "2")...)
	run.await("every row", func() bool { return len(l.lines("out/part-*")) >= 3000 })
	run.stop()
	l.publishUpTo(4000)
	equal(t, l.run("run", "p.yaml", "--drain", "--json").counts().Read, 1000)
	audit(t, "the folder", l.lines("out/part-*"), 4000)
	l.wantNothingStaged()
}

func TestPrismWorkersElsewhereUseTheTempLocation(t *testing.T) {
	d := newPrismDesk(t)
	c := d.useCloud()
	c.storage.Put("b", "in.csv", []byte("n\n1\nmany\n2\n"))
	d.write("schema.json", `[{"name": "n", "type": "INT64"}]`)
	d.write("p.yaml", "source: {file: {path: gs://b/in.csv, schema: schema.json}}\nsinks: [{file: {path: '-'}}, {file: {path: gs://b/out/}}]\nrejects: {path: bad/}\n")
	equal(t, d.run(onPrismWorkers("run", "p.yaml", "--temp_location", "gs://b/tmp")...).stdout.String(), "{\"n\":1}\n{\"n\":2}\n")
	equal(t, len(c.lines(d, "out/part-")), 2)
	equal(t, len(c.lines(d, "tmp/bad/")), 1)
	equal(t, c.lines(d, "tmp/kakehi/jobs/"), nil)
	if _, err := os.Stat(d.path(".kakehi")); err == nil || len(c.lines(d, "tmp/kakehi/state/")) == 0 {
		t.Error("the state is not under --temp_location")
	}
}

// tap returns an address that leads to another, and all that is sent there.
func (d *desk) tap(address string) (string, *cloudtest.Buffer) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	d.must(err)
	d.t.Cleanup(func() { _ = listener.Close() })
	var sent cloudtest.Buffer
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", address); err == nil {
				go func() { _, _ = io.Copy(near, far) }()
				_, _ = io.Copy(far, io.TeeReader(near, &sent))
				_ = far.Close()
			}
			_ = near.Close()
		}
	}()
	return listener.Addr().String(), &sent
}

func TestDetachedJobKeepsItsSecrets(t *testing.T) {
	d := newPrismDesk(t)
	server, stop, err := prism.Start(t.Context(), os.Stderr)
	d.must(err)
	defer stop()
	endpoint, sent := d.tap(server)
	d.write("in.csv", "n\nhunter2\nswordfish\nopensesame\nkept\n")
	d.write("p.yaml", "params: {word: }\nsource: {file: {path: in.csv, nulls: ['${env:SECRET}', '${word}', opensesame], schema: [{name: n, type: STRING}]}}\n"+
		"sinks: [{file: {path: out/}}]\n")
	run := d.run(onPrismWorkers("SECRET=hunter2", "run", "p.yaml", "-p", "word=swordfish", "--endpoint", endpoint, "--detach", "--json", "--job-name", "My Job")...)
	ticket := decodeAll[struct{ Job, Folder string }](t, splitLines(run.stdout.String()))[0]
	if !regexp.MustCompile(`/my-job-\d{8}-\d{6}-\w+$`).MatchString(ticket.Folder) || ticket.Job == "" {
		t.Errorf("the job is %+v", ticket)
	}
	if regexp.MustCompile("hunter2|swordfish|opensesame").MatchString(sent.String()) || !strings.Contains(sent.String(), "beam:transform:impulse") {
		t.Errorf("the job server was sent %q", sent)
	}

	// The submitter has gone, so there is no process whose end would cut the wait short.
	bystander := &process{t: t, ended: make(chan struct{})}
	bystander.await("the bundle to be removed", func() bool { return len(d.jobFiles("bundle"))+len(d.jobFiles("work-*")) == 0 })
	equal(t, d.lines("out/part-*"), []string{`{"n":null}`, `{"n":null}`, `{"n":null}`, `{"n":"kept"}`})
}

func TestRunnersRefuseBeforeSubmission(t *testing.T) {
	d := newDesk(t)
	d.pipeline("file: {path: gs://b/out/}")
	d.write("stream.yaml", "source: {rate: {}}\nsinks: [{console: {}}]\n")
	const dataflow, spark = " --runner DataflowRunner --region us-central1 --temp_location gs://b/tmp/", " --runner SPARK --endpoint 127.0.0.1:1"
	for line, says := range map[string]string{
		"p.yaml --runner sprak":                                      `did you mean "spark"`,
		"p.yaml --job_name x":                                        "--job_name is of no use with --runner direct",
		"p.yaml --runner prism --driver_log_levels root=INFO":        "give --runner dataproc",
		"p.yaml --runner prism --splits 0":                           "give 1 to",
		"p.yaml --runner prism --detach":                             "LOOPBACK",
		"p.yaml --runner prism --http 0":                             "--http",
		"p.yaml --runner prism -p input=-":                           "standard input",
		"p.yaml --runner flink":                                      "--endpoint",
		"p.yaml --environment_type docker" + spark:                   "give --temp_location",
		"p.yaml" + dataflow:                                          "p.yaml:4:11: this path is on a disk that the workers cannot see",
		"p.yaml -p input=gs://b/in.csv --state elsewhere" + dataflow: "--state",
		"p.yaml --local" + dataflow:                                  "--local",
		"p.yaml stream.yaml --drain" + spark:                         "one after another",
		"stream.yaml" + spark:                                        "add --drain or --duration",
	} {
		d.fail(2, says, strings.Fields("check "+line)...)
	}
	d.fail(2, "add --drain or --duration", strings.Fields("run stream.yaml"+spark)...)
	d.run(strings.Fields("check stream.yaml --duration 1m" + spark)...)
	d.run(strings.Fields("check p.yaml -p input=gs://b/in.csv --labels a=b,c=d --no-use-public-ips" + dataflow)...)
	if _, err := os.Stat(d.path(".kakehi")); err == nil {
		t.Error("something was touched")
	}
}
