package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
)

var commitSteps = []string{"read", "staged", "claiming", "claimed", "recorded", "published", "rejects-published", "finished"}

func TestAppendKilledAtEachStep(t *testing.T) {
	inEveryPlace(t, func(t *testing.T, p place) {
		p.pipeline(p.sink("append"), "rejects: {path: bad/}")
		var want []string
		for i, step := range commitSteps {
			csv, rows := numbers(10*i, 10*i+10)
			p.write("in/"+step+".csv", csv+"oops\n")
			p.killAt(step, "run", "p.yaml")
			if i < 5 {
				p.wantRows(want)
			}
			p.run("run", "p.yaml")
			want = append(want, rows...)
			p.wantRows(want)
			equal(t, len(p.lines("bad/rejects-*")), i+1)
			p.wantNothingStaged()
		}
	})
}

func TestReplaceKilledAtEachStep(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("replace"))
		var old []string
		for i, step := range []string{"read", "staged", "claimed", "recorded", "published", "finished"} {
			rows := append(p.writeNumbers("in/a.csv", 10*i, 10*i+5), p.writeNumbers("in/b.csv", 10*i+5, 10*i+10)...)
			if p.killAt(step, "run", "p.yaml"); i < 4 {
				p.wantRows(old)
			} else {
				p.wantRows(rows)
			}
			p.run("run", "p.yaml")
			p.wantRows(rows)
			p.wantNothingStaged()
			old = rows
		}
	})
}

func TestKilledBetweenTwoSinks(t *testing.T) {
	inEveryPlace(t, func(t *testing.T, p place) {
		p.pipeline("file: {path: first/}\n  - " + p.sink("append"))
		rows := p.writeNumbers("in/a.csv", 0, 5)
		p.killAt("published", "run", "p.yaml")
		p.wantRows()
		p.remove("in")
		p.fail(1, "no file matches", "run", "p.yaml").wantSaid("an earlier run had recorded")
		p.wantRows(rows)
		equal(t, p.lines("first/part-*"), rows)
	})
}

func TestReplaceFromAThenBThenA(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("replace"))
		rows := map[string][]string{"a": p.writeNumbers("a.csv", 0, 3), "b": p.writeNumbers("b.csv", 3, 9)}
		for _, name := range []string{"a", "b", "a", "a"} {
			p.run("run", "p.yaml", "-p", "input="+name+".csv")
			p.wantRows(rows[name])
		}
	})
}

func TestEachFileOnceWhateverMatchedIt(t *testing.T) {
	inEveryPlace(t, func(t *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		p.run("run", "p.yaml")
		b := p.writeNumbers("in/b.csv", 3, 5)
		equal(t, p.run("run", "p.yaml", "--json").wantSaid("passed over 1 file", "in/a.csv").counts().Read, 2)
		p.must(os.Symlink("in", p.path("link")))
		p.writeNumbers("linked/_SUCCESS", 0, 0)
		p.must(os.Symlink("../in/b.csv", p.path("linked/a.csv")))
		for _, pattern := range []string{"in", "linked", "./in/../in/a.csv", p.path("in/b.csv"), "link/*.csv", "**/*.csv"} {
			p.run("run", "p.yaml", "-p", "input="+pattern).wantSaid("passed over")
		}
		p.wantRows(a, b)
		p.run("run", "p.yaml", "--again")
		p.wantRows(a, b, a, b)
	})
}

func TestDroppedDestinationIsANewOne(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		p.run("run", "p.yaml")
		p.drop()
		p.run("run", "p.yaml")
		p.wantRows(a)

		b := p.writeNumbers("in/b.csv", 3, 5)
		p.killAt("recorded", "run", "p.yaml")
		p.drop()
		p.run("run", "p.yaml")
		p.wantRows(a, b)
		p.wantNothingStaged()
	})
}

func TestLostStateStops(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		p.run("run", "p.yaml")
		p.remove(".kakehi/state")
		for range 2 {
			p.fail(1, "--again", "run", "p.yaml").wantSaid("`state`")
		}
		p.wantRows(a)
		p.run("run", "p.yaml", "--again")
		p.run("run", "p.yaml").wantSaid("passed over")
		p.wantRows(a, a)
	})
}

func TestOlderCopyOfTheStateStops(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		p.run("run", "p.yaml")
		p.must(os.CopyFS(p.path("backup"), os.DirFS(p.path(".kakehi/state"))))
		b := p.writeNumbers("in/b.csv", 3, 6)
		p.run("run", "p.yaml")
		p.fail(1, "a newer copy of the state", "run", "p.yaml", "--state", "backup")
		p.wantRows(a, b)
	})
}

func TestMovesLoadNothingTwice(t *testing.T) {
	d := newDesk(t)
	move := func(from, to string) { d.must(os.Rename(d.path(from), d.path(to))) }
	d.pipeline("file: {path: out/}")
	rows := d.writeNumbers("in/a.csv", 0, 3)
	d.run("run", "p.yaml")
	move("in/a.csv", "in/done.csv")
	d.run("run", "p.yaml").wantSaid("passed over")
	move("out", "moved")
	d.pipeline("file: {path: moved/}")
	d.run("run", "p.yaml").wantSaid("passed over")
	move(".kakehi/state", "state")
	d.run("run", "p.yaml", "--state", "state").wantSaid("passed over")
	equal(t, d.lines("moved/part-*"), rows)

	// The same bytes in a new file are new rows.
	d.remove("in")
	d.writeNumbers("in/b.csv", 0, 3)
	d.run("run", "p.yaml", "--state", "state")
	equal(t, d.lines("moved/part-*"), append(rows, rows...))

	d.remove("moved/.kakehi.json")
	d.fail(1, "restore .kakehi.json", "run", "p.yaml", "--state", "state")
}

func TestInterruptedAgainIsSafeToRepeat(t *testing.T) {
	d := newDesk(t)
	d.pipeline("file: {path: out/}")
	rows := d.writeNumbers("in/a.csv", 0, 3)
	d.run("run", "p.yaml")
	d.killAt("recorded", "run", "p.yaml", "--again")
	equal(t, d.run("run", "p.yaml", "--again", "--json").counts().Sinks[0].Recovered, 3)
	equal(t, d.lines("out/part-*"), append(rows, rows...))
}

func TestChangedInputStops(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		p.run("run", "p.yaml")
		p.writeNumbers("in/a.csv", 0, 3)
		p.run("run", "p.yaml").wantSaid("already loaded")

		// The same size and the same date, as after cp -p.
		before, err := os.Stat(p.path("in/a.csv"))
		p.must(err)
		changed := p.writeNumbers("in/a.csv", 3, 6)
		p.must(os.Chtimes(p.path("in/a.csv"), before.ModTime(), before.ModTime()))
		p.fail(1, "in/a.csv has changed", "run", "p.yaml").wantSaid("on_change")
		p.run("run", "p.yaml", "-p", "on_change=skip").wantSaid("in/a.csv")
		p.wantRows(a)
		p.run("run", "p.yaml", "-p", "on_change=load")
		p.run("run", "p.yaml")
		p.wantRows(a, changed)
	})
}

func TestRenamedPipelineStops(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		p.run("run", "p.yaml")
		p.write("renamed.yaml", p.read("p.yaml"))
		for range 2 {
			p.fail(1, "`name: p`", "run", "renamed.yaml")
		}
		p.write("renamed.yaml", "name: p\n"+p.read("p.yaml"))
		p.run("run", "renamed.yaml").wantSaid("passed over")
		p.wantRows(a)

		b := p.writeNumbers("b.csv", 3, 5)
		p.write("other.yaml", "name: 別の\n"+p.read("p.yaml"))
		p.run("run", "other.yaml", "-p", "input=b.csv")
		p.run("run", "p.yaml").wantSaid("passed over")
		p.wantRows(a, b)
	})
}

func TestTwoRunsAtOnce(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		first := p.start("KAKEHI_PAUSE_AT=staged", "run", "p.yaml")
		first.awaitSaid("crash point")
		second := p.start("run", "p.yaml")
		second.awaitSaid("waiting for another run")
		first.resume().wantExit(0)
		second.wantExit(0).wantSaid("passed over")
		p.wantRows(a)
	})
}

func TestTwoStatesAtOnce(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		a := p.writeNumbers("in/a.csv", 0, 3)
		first := p.start("KAKEHI_PAUSE_AT=staged", "run", "p.yaml", "--state", "one")
		first.awaitSaid("crash point")
		p.run("run", "p.yaml", "--state", "two")
		first.resume().wantExit(1)
		p.wantRows(a)
		p.wantNothingStaged()
	})
}

// resume wakes a process that is pausing itself, and waits for its end.
func (p *process) resume() *process {
	p.await("the end", func() bool {
		p.signal(syscall.SIGCONT)
		return !p.running()
	})
	return p
}

func TestMovedFolderKeepsItsState(t *testing.T) {
	d := newDesk(t)
	d.useCloud()
	d.pipeline(tableSink("append"))
	rows := d.writeNumbers("in/a.csv", 0, 3)
	d.run("run", "p.yaml")
	moved := filepath.Join(t.TempDir(), "moved")
	d.must(os.Rename(d.dir, moved))
	d.dir = moved
	d.run("run", "p.yaml").wantSaid("passed over")
	equal(t, d.tableRows(), rows)
}

func TestTrialsDoNotCount(t *testing.T) {
	d := newDesk(t)
	d.useCloud()
	rows := d.writeNumbers("in/a.csv", 0, 3)
	d.pipeline("bigquery: {table: d.other}")
	d.run("run", "p.yaml")
	d.pipeline(tableSink("append"))
	d.killAt("recorded", "run", "p.yaml", "--local")
	d.run("run", "p.yaml").wantSaid("wait for the next run")
	d.run("run", "p.yaml", "--local")
	equal(t, d.tableRows(), rows)
	d.useLocal()
	equal(t, d.tableRows(), rows)
}

func TestLostStagedOutputIsAnError(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		if strings.Contains(p.sink("append"), "gs://") {
			p.pipeline(fileSink("")("append"))
			p.rows = func() []string { return p.lines("out/part-*") }
		} else {
			p.pipeline(p.sink("append"))
		}
		a := p.writeNumbers("in/a.csv", 0, 3)
		p.killAt("recorded", "run", "p.yaml")
		p.remove(".kakehi/state/p/staged")
		hidden, err := filepath.Glob(p.path("out/.kakehi-*"))
		p.must(err)
		for _, name := range hidden {
			p.must(os.Remove(name))
		}
		p.fail(1, "counts as not loaded", "run", "p.yaml")
		p.run("run", "p.yaml")
		p.wantRows(a)
	})
}

func TestOneSinkFailsForGood(t *testing.T) {
	d := newDesk(t)
	c := d.useCloud()
	d.pipeline(tableSink("append") + "\n  - file: {path: out/}")
	rows := d.writeNumbers("in/a.csv", 0, 3)
	failed := c.bigquery.Inject(bigquerytest.Fault{Op: "jobs.insert", JobError: "invalid"})
	d.fail(1, "counts as not loaded", "run", "p.yaml")
	equal(t, failed.Fired(), 1)
	equal(t, d.lines("out/part-*"), rows)

	counts := d.run("run", "p.yaml", "--json").counts()
	equal(t, []int64{counts.Sinks[0].Written, counts.Sinks[1].Written}, []int64{3, 0})
	equal(t, d.lines("out/part-*"), rows)
	equal(t, d.tableRows(), rows)
}

func TestKilledWhileTheJobIsAccepted(t *testing.T) {
	d := newDesk(t)
	c := d.useCloud()
	d.pipeline(tableSink("append"))
	rows := d.writeNumbers("in/a.csv", 0, 3)
	started := make(chan *process, 1)
	c.bigquery.Inject(bigquerytest.Fault{Op: "jobs.insert", After: func() { (<-started).kill() }})
	p := d.start("run", "p.yaml")
	started <- p
	p.wantExit(-1)
	d.run("run", "p.yaml")
	equal(t, d.tableRows(), rows)
}

func TestBucketToTableWithStateInTheBucket(t *testing.T) {
	d := newDesk(t)
	c := d.useCloud()
	d.pipeline(tableSink("append"), "state: gs://b/state/", "rejects: {path: gs://b/bad/}")
	csv, rows := numbers(0, 3)
	c.storage.Put("b", "in/a.csv", []byte(csv+"oops\n"))
	args := []string{"run", "p.yaml", "-p", "input=gs://b/in/*.csv"}

	// The first run stalls past its lease, and wakes after a second has done the work.
	stalled := d.start(append([]string{"KAKEHI_PAUSE_AT=claimed"}, args...)...)
	stalled.awaitSaid("crash point")
	d.run(args...).wantSaid("waiting for another run")
	stalled.resume().wantExit(1).wantSaid("took over")

	d.remove(".kakehi")
	d.run(args...).wantSaid("passed over")
	equal(t, d.tableRows(), rows)
	equal(t, len(c.lines(d, "bad/")), 1)
	equal(t, c.lines(d, "state/p/staged/"), nil)
}

func TestFailedUploadPublishesNothing(t *testing.T) {
	d := newDesk(t)
	c := d.useCloud()
	d.pipeline(tableSink("append"), "state: gs://b/state/")
	rows := d.writeNumbers("in/a.csv", 0, 3)
	c.storage.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Query().Get("name"), ".avro") {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	d.fail(1, "staging gs://b/state/p/staged/", "run", "p.yaml")
	equal(t, d.tableRows(), nil)
	c.storage.Intercept(nil)
	d.run("run", "p.yaml")
	equal(t, d.tableRows(), rows)
}

func TestIfEmpty(t *testing.T) {
	d := newDesk(t)
	d.useLocal()
	d.pipeline(tableSink("if_empty"))
	rows := d.writeNumbers("in/a.csv", 0, 3)
	d.killAt("published", "run", "p.yaml")
	d.run("run", "p.yaml")
	d.writeNumbers("in/b.csv", 3, 5)
	d.fail(1, "if_empty", "run", "p.yaml")
	equal(t, d.tableRows(), rows)
}

func TestStandardInputIsKnownByItsBytes(t *testing.T) {
	inEveryPlace(t, func(_ *testing.T, p place) {
		p.pipeline(p.sink("append"))
		first, a := numbers(0, 3)
		second, b := numbers(3, 6)
		for _, csv := range []string{first, second, first} {
			p.startWithInput(csv, "run", "p.yaml", "-p", "input=-", "--json").wantExit(0).counts()
		}
		p.wantRows(a, b)
		p.wantNothingStaged()
	})
}

func TestDamagedStateIsNeverAFreshStart(t *testing.T) {
	d := newDesk(t)
	d.pipeline("file: {path: out/}")
	d.writeNumbers("in/a.csv", 0, 3)
	d.run("run", "p.yaml")
	const file = ".kakehi/state/p/state.json"
	whole := d.read(file)
	for _, damaged := range []string{"", "{}", whole[:len(whole)/2]} {
		d.write(file, damaged)
		d.fail(1, "state.json is damaged", "run", "p.yaml")
	}
	d.write(file, strings.Replace(whole, `"version":1`, `"version":99`, 1))
	d.fail(1, "newer Kakehi", "run", "p.yaml")
}
