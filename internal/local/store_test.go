package local

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kakehi/kakehi/internal/verify"
)

func newStore(t *testing.T, dir string) *Store {
	s := NewStore(dir)
	t.Cleanup(func() { verify.NoError(t, s.Close()) })
	return s
}

func increment(tx *Tx) error {
	var n int
	if err := tx.Get(Table, "counter", &n); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return tx.Put(Table, "counter", n+1)
}

func count(t *testing.T, s *Store) (n int) {
	t.Helper()
	verify.NoError(t, s.View(t.Context(), func(tx *Tx) error { return tx.Get(Table, "counter", &n) }))
	return n
}

func TestProcessesShareANewStore(t *testing.T) {
	const processes, updates, variable = 4, 10, "KAKEHI_TEST_STORE"
	if dir := os.Getenv(variable); dir != "" {
		s := newStore(t, dir)
		for range updates {
			verify.NoError(t, s.Update(t.Context(), increment))
		}
		return
	}
	dir := filepath.Join(t.TempDir(), "a b#%20")
	var group errgroup.Group
	for range processes {
		group.Go(func() error {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), variable+"="+dir)
			output, err := child.CombinedOutput()
			if err != nil {
				t.Logf("%s", output)
			}
			return err
		})
	}
	verify.NoError(t, group.Wait())
	if got := count(t, newStore(t, dir)); got != processes*updates {
		t.Errorf("counted %d updates, want %d", got, processes*updates)
	}
}

func TestAWriterHoldsUpWritersAlone(t *testing.T) {
	dir := t.TempDir()
	first, second := newStore(t, dir), newStore(t, dir)
	verify.NoError(t, first.Update(t.Context(), increment))
	givenUp := errors.New("given up")
	err := first.Update(t.Context(), func(tx *Tx) error {
		verify.NoError(t, increment(tx))
		if got := count(t, second); got != 1 {
			t.Errorf("a reader sees %d, want 1", got)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if err := second.Update(ctx, increment); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second writer got %v, want to wait until its deadline", err)
		}
		return givenUp
	})
	if got := count(t, first); !errors.Is(err, givenUp) || got != 1 {
		t.Errorf("a failed update returned %v and left %d", err, got)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "local")
	err := newStore(t, dir).View(t.Context(), func(*Tx) error { return nil })
	if _, statErr := os.Stat(dir); !errors.Is(err, ErrNotFound) || !errors.Is(statErr, fs.ErrNotExist) {
		t.Errorf("got %v, and for the folder %v", err, statErr)
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := filepath.Join(t.TempDir(), "local")
	verify.NoError(t, newStore(t, dir).Update(t.Context(), increment))
	for _, name := range []string{".", "local.db", "local.db-wal", "local.db-shm"} {
		info, err := os.Stat(filepath.Join(dir, name))
		verify.NoError(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestFormatVersions(t *testing.T) {
	dir, released := t.TempDir(), migrations
	verify.NoError(t, newStore(t, dir).Update(t.Context(), increment))

	migrations = slices.Concat(released, []string{"UPDATE resources SET definition = '7';"})
	got := count(t, newStore(t, dir))
	migrations = released
	if got != 7 {
		t.Errorf("after a migration the counter is %d, want 7", got)
	}
	if err := newStore(t, dir).Update(t.Context(), increment); err == nil || !strings.Contains(err.Error(), "upgrade Kakehi") {
		t.Errorf("a newer store gives %v", err)
	}
}

func TestChunksKeepTheirOrder(t *testing.T) {
	verify.NoError(t, newStore(t, t.TempDir()).Update(t.Context(), func(tx *Tx) error {
		list := func(low, high int64) (data string) {
			c, err := tx.NextChunk("t", 0, low, high)
			for ; err == nil; c, err = tx.NextChunk("t", c.ID, low, high) {
				data += string(c.Data)
			}
			return data
		}
		for i, data := range []string{"a", "b", "c", "d"} {
			verify.NoError(t, tx.AddChunk("t", Chunk{Low: int64(10 * i), High: int64(10*i + 9), Data: []byte(data)}))
		}
		verify.NoError(t, errors.Join(tx.AddChunk("other", Chunk{Data: []byte("x")}), tx.SetChunk(Chunk{ID: 1, Data: []byte("A")}), tx.DeleteChunk(3)))
		if all, some := list(math.MinInt64, math.MaxInt64), list(19, 30); all != "Abd" || some != "bd" {
			t.Errorf("got %q and %q", all, some)
		}
		return nil
	}))

}
