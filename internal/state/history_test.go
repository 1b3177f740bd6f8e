package state

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/verify"
)

// keeper holds the state of the pipeline p, on disk.
type keeper struct {
	*State
	t    *testing.T
	root string
}

func newKeeper(t *testing.T) *keeper {
	k := &keeper{t: t, root: t.TempDir()}
	k.reopen()
	t.Cleanup(func() { k.Close() })
	return k
}

func (k *keeper) reopen() {
	k.t.Helper()
	if k.State != nil {
		k.Close()
	}
	var err error
	k.State, err = Open(k.t.Context(), blob.NewStore(""), k.root, "p", slog.New(slog.DiscardHandler))
	verify.NoError(k.t, err)
}

// take commits the files from and up to to, each as large as its number, to the destination t.
func (k *keeper) take(from, to int, output Output) {
	k.t.Helper()
	output.Destination, output.Inputs = "t", map[string]Taken{}
	for n := from; n < to; n++ {
		output.Inputs[strconv.Itoa(n)] = Taken{Size: int64(n), Modified: time.Unix(1, 0), Version: output.Commit, Commit: output.Commit}
	}
	k.Enter(&output)
	verify.NoError(k.t, k.Save(k.t.Context()))
}

func (k *keeper) files() *Files {
	k.t.Helper()
	files, err := k.Files(k.t.Context(), k.Ledgers["t"])
	verify.NoError(k.t, err)
	return &files
}

// usage counts the files whose names start with prefix, and their bytes.
func (k *keeper) usage(prefix string) (files, size int) {
	verify.NoError(k.t, filepath.Walk(k.root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && strings.HasPrefix(info.Name(), prefix) {
			files, size = files+1, size+int(info.Size())
		}
		return err
	}))

	return files, size
}

func TestTheRecordStaysSmallAndForgetsNoFile(t *testing.T) {
	const commits, each = 100, 50
	k := newKeeper(t)
	for i := range commits {
		k.take(i*each, (i+1)*each, Output{Commit: "first"})
		_, record := k.usage("state.json")
		if pages, size := k.usage("files-"); record > 16<<10 || pages > 6 || size > (i+1)*each*len(digest{}) {
			t.Fatalf("after commit %d the record has %d bytes, and %d pages have %d", i, record, pages, size)
		}
		if i%7 == 0 {
			k.reopen()
		}
	}
	for _, again := range []int{200, commits * each} { // first in a page of their own, then merged with the old
		k.take(0, again, Output{Commit: "second"})
		k.reopen()
		files := k.files()
		for n := range commits*each + 100 {
			was, known := files.Find(strconv.Itoa(n))
			if known != (n < commits*each) || known && (was.Likeness().Size != int64(n) || was.HasVersion("second") != (n < again)) {
				t.Fatalf("file %d: known %t, as %+v", n, known, was)
			}
		}
		moved, listed := LikenessOf(7, time.Unix(1, 0)), LikenessOf(8, time.Unix(1, 0))
		if absent := files.Absent([]string{"8"}, map[Likeness]bool{moved: true, listed: true}); len(absent) != 1 || len(absent[moved]) != 1 {
			t.Fatalf("got %v, want file 7 once", absent)
		}
	}
	k.take(0, 1, Output{Replaces: true})
	if pages, _ := k.usage("files-"); pages != 0 {
		t.Errorf("%d pages outlive their ledger", pages)
	}
}

func TestAFileWhoseRejectsWaitKeepsItsName(t *testing.T) {
	k := newKeeper(t)
	k.take(0, 1, Output{Commit: "bad", Rejects: true})
	k.take(1, 500, Output{Commit: "good"})
	if inputs := k.Ledgers["t"].Inputs; len(inputs) != 1 || inputs["0"].Commit != "bad" {
		t.Errorf("the record spells out %v", inputs)
	}
}

func TestAStaleHolderRemovesNoPage(t *testing.T) {
	k := newKeeper(t)
	stale := *k.State
	k.reopen()
	k.take(0, 200, Output{})
	stale.Enter(&Output{Destination: "t", Coverage: Coverage{Inputs: map[string]Taken{}}})
	for n := range 200 {
		stale.Ledgers["t"].Inputs[fmt.Sprint("other", n)] = Taken{}
	}
	if stale.Save(t.Context()) == nil {
		t.Fatal("a stale holder saved")
	}
	k.reopen()
	k.files()
	k.take(200, 400, Output{})
	if pages, _ := k.usage("files-"); pages != 1 {
		t.Errorf("there are %d pages, want the stale holder's gone", pages)
	}
}

func TestADamagedPageIsNeverAFreshStart(t *testing.T) {
	k := newKeeper(t)
	k.take(0, 200, Output{})
	path := k.pagePath(k.Ledgers["t"].History[0].ID)
	for _, damage := range []func() error{func() error { return os.Truncate(path, 48) }, func() error { return os.Remove(path) }} {
		verify.NoError(k.t, damage())
		k.reopen()
		if _, err := k.Files(t.Context(), k.Ledgers["t"]); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want an error that names the page", err)
		}
	}
}

func TestDestinationsAreForgottenOnlyWhereThatIsSafe(t *testing.T) {
	r := Record{Ledgers: map[string]*Ledger{}, Marks: map[string][]string{}}
	use := func(name string, forgettable, rejects bool) {
		r.Use(name, forgettable)
		r.Marks[name] = []string{name}
		r.Enter(&Output{Destination: name, Commit: "c", Rejects: rejects})
	}
	use("topic", false, false)
	use("with rejects", true, true)
	use("pending", true, false)
	r.Pending = []*Commit{{Outputs: []Output{{Destination: "pending"}}}}
	for n := range MostDestinations + 100 {
		if use(strconv.Itoa(n), true, false); n == 500 {
			use("0", true, false)
		}
	}
	for name, want := range map[string]bool{"topic": true, "with rejects": true, "pending": true, "0": true, "100": false, "101": true} {
		if (r.Ledgers[name] != nil) != want || r.Recognise(name, name) != want {
			t.Errorf("%s: want it known: %t", name, want)
		}
	}
	if got := max(len(r.Ledgers), len(r.Marks), len(r.Used)); got != MostDestinations+3 {
		t.Errorf("%d destinations are kept", got)
	}
}

func TestReplacedPartitionsAreKeptWhileRejectsPrecedeThem(t *testing.T) {
	for _, rejects := range []bool{false, true} {
		r := Record{Ledgers: map[string]*Ledger{}}
		for n := range mostPartitions + 10 {
			commit := fmt.Sprintf("%05d", n)
			r.Enter(&Output{Commit: commit, Partitions: []string{commit}, Rejects: rejects && n == 5})
		}
		if got, want := len(r.Ledgers[""].Partitions), map[bool]int{false: 10, true: mostPartitions + 5}[rejects]; got != want {
			t.Errorf("with rejects %t: %d are kept, want %d", rejects, got, want)
		}
	}
}

func TestJobsAndProcessesUseTheirFoldersAgain(t *testing.T) {
	k := newKeeper(t)
	k.Enter(&Output{Destination: "t", Coverage: Coverage{Positions: map[string]Position{"log": {Offsets: connector.Offsets{0: 1, 1: 2}}}}})
	k.take(0, 200, Output{})
	var first string
	for round := range 5 {
		other, err := OpenAny(t.Context(), k.blobs, k.root, "p")
		verify.NoError(k.t, err)
		other.Close()
		verify.NoError(k.t, k.Hand(t.Context(), Job{ID: NewID(), Splits: 2}))
		k.reopen()
		if now := fmt.Sprint(k.usage("")); round == 1 {
			first = now
		} else if round > 1 && now != first {
			t.Fatalf("files and bytes went from %s to %s", first, now)
		}
	}
	if _, known := k.files().Find("7"); !known {
		t.Error("a job lost the files that were taken before it")
	}
}
