package file

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

// countRows reads all that path matches.
func countRows(t *testing.T, path, formatName string) (rows int, err error) {
	t.Helper()
	config := SourceConfig{Path: path, Format: formatName, Schema: record.Schema{{Name: "n", Type: record.Int64}}}
	source, err := config.OpenFiles(t.Context(), &connector.Env{Blobs: blob.NewStore("")})
	verify.NoError(t, err)
	inputs, err := source.List(t.Context())
	for i := 0; i < len(inputs) && err == nil; i++ {
		_, err = source.Read(t.Context(), connector.Split{Input: inputs[i], Range: format.Whole}, func(batch *record.Batch) error {
			rows += batch.Len()
			return nil
		})
	}
	return rows, err
}

func TestManifestIsNotARow(t *testing.T) {
	files := fstest.MapFS{"a.csv": {Data: []byte("n\n1\n2\n")}, "manifest.json": {Data: []byte(`{"rows":2}`)}}
	folder, archive := t.TempDir(), filepath.Join(t.TempDir(), "a.zip")
	verify.NoError(t, os.CopyFS(folder, files))
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	verify.NoError(t, w.AddFS(files))
	verify.NoError(t, w.Close())
	verify.NoError(t, os.WriteFile(archive, packed.Bytes(), 0o600))

	for _, path := range []string{folder, archive} {
		if rows, err := countRows(t, path, ""); err == nil || !strings.Contains(err.Error(), "manifest.json lies beside") {
			t.Errorf("%s: got %d rows and %v, want the manifest to be named", path, rows, err)
		}
	}
	for path, formatName := range map[string]string{filepath.Join(folder, "*.csv"): "", archive: formatCSV} {
		if rows, err := countRows(t, path, formatName); rows != 2 || err != nil {
			t.Errorf("%s: got %d rows and %v, want 2", path, rows, err)
		}
	}
}

func TestSmallGzipCutAnywhereFails(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte("n\n1\n2\n"))
	verify.NoError(t, w.Close())
	path := filepath.Join(t.TempDir(), "a.csv.gz")
	for size := range packed.Len() + 1 {
		verify.NoError(t, os.WriteFile(path, packed.Bytes()[:size], 0o600))
		if rows, err := countRows(t, path, ""); (err == nil) != (size == packed.Len()) || err == nil && rows != 2 {
			t.Errorf("%d of %d bytes: got %d rows and %v", size, packed.Len(), rows, err)
		}
	}
}

func TestFolderNameStatesTheFormat(t *testing.T) {
	for path, want := range map[string]string{"out/": formatJSON, "out.parquet/": formatParquet, "gs://b/out.PARQUET/": formatParquet} {
		if got := (&SinkConfig{Path: path}).format(); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
