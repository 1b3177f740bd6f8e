package local

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

func sizeOf(t *testing.T, dir, name string) int64 {
	t.Helper()
	info, err := os.Stat(filepath.Join(dir, name))
	verify.NoError(t, err)
	return info.Size()
}

func TestATrimmedLogKeepsTheFilesFlat(t *testing.T) {
	dir := t.TempDir()
	s, other := newStore(t, dir), newStore(t, dir)
	messages := []record.Message{{Data: make([]byte, 256<<10)}}
	for i := range int64(64) {
		verify.NoError(t, s.Update(t.Context(), func(tx *Tx) error {
			verify.NoError(t, tx.AppendToLog("log", messages, time.Now()))
			return tx.TrimLog("log", i, 0)
		}))

		verify.NoError(t, other.View(t.Context(), func(tx *Tx) error {
			_, err := tx.ReadLog("log", i, 1)
			return err
		}))

	}
	if db, wal := sizeOf(t, dir, "local.db"), sizeOf(t, dir, "local.db-wal"); db > 1<<20 || wal > 6<<20 {
		t.Errorf("16 MiB passed through, and left %d bytes and a WAL of %d", db, wal)
	}
}

func TestAStoreThatIsMostlyFreeShrinks(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, dir)
	verify.NoError(t, s.Update(t.Context(), increment))
	verify.NoError(t, s.Update(t.Context(), func(tx *Tx) error { return tx.AddChunk("t", Chunk{Data: make([]byte, 9<<20)}) }))
	verify.NoError(t, s.Update(t.Context(), func(tx *Tx) error { return tx.DeleteChunks("t") }))
	verify.NoError(t, s.Close())
	if size := sizeOf(t, dir, "local.db"); size > 1<<20 || count(t, newStore(t, dir)) != 1 {
		t.Errorf("the store has %d bytes, or has lost its counter", size)
	}
}
