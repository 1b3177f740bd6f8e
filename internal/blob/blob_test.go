package blob_test

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/cloudtest/gcstest"
	"github.com/kakehi/kakehi/internal/retry"
	"github.com/kakehi/kakehi/internal/verify"
)

func cloudStore(t *testing.T) (*blob.Store, *gcstest.Server) {
	server := gcstest.New(t, "b")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
	return blob.NewStore(""), server
}

// conform runs a test on a folder, a --local bucket and the real client.
func conform(t *testing.T, test func(t *testing.T, store *blob.Store, root string)) {
	t.Run("disk", func(t *testing.T) { test(t, blob.NewStore(""), t.TempDir()+"/") })
	t.Run("local", func(t *testing.T) { test(t, blob.NewStore(t.TempDir()), "gs://b/") })
	t.Run("cloud", func(t *testing.T) {
		store, _ := cloudStore(t)
		test(t, store, "gs://b/")
	})
}

func put(t *testing.T, store *blob.Store, path, text string) {
	w := verify.Must(store.Create(t.Context(), path))
	verify.Must(w.Write([]byte(text)))
	verify.Must(0, w.Close())
}

func read(t *testing.T, store *blob.Store, object blob.Object, offset, length int64) (string, error) {
	r, err := store.Open(t.Context(), object, offset, length)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestReadsArePinned(t *testing.T) {
	conform(t, func(t *testing.T, store *blob.Store, root string) {
		put(t, store, root+"a", "0123456789")
		object := verify.Must(store.Stat(t.Context(), root+"a"))
		if got := verify.Must(read(t, store, object, 2, 3)) + verify.Must(read(t, store, object, 8, -1)); got != "23489" {
			t.Errorf("read %q", got)
		}
		if verify.Must(store.CRC32C(t.Context(), object)) != crc32.Checksum([]byte("0123456789"), crc32.MakeTable(crc32.Castagnoli)) {
			t.Error("the checksum is wrong")
		}
		put(t, store, root+"a", "other bytes")
		if _, err := read(t, store, object, 0, -1); !errors.Is(err, blob.ErrChanged) {
			t.Errorf("reading a replaced file: %v", err)
		}
	})
}

func TestGlob(t *testing.T) {
	conform(t, func(t *testing.T, store *blob.Store, root string) {
		for _, name := range []string{"in/b.csv", "in/a.csv", "in/a[1].csv", "in/.hidden.csv", "in/x/c.csv", "in/d.txt", "inn.csv"} {
			put(t, store, root+name, "x")
		}
		for pattern, want := range map[string]string{
			"in/*.csv": "in/a.csv in/a[1].csv in/b.csv", "in/a[1].csv": "in/a[1].csv", "in/{b,d}.*": "in/b.csv in/d.txt",
			"**/c.csv": "in/x/c.csv", "in/x": "in/x/c.csv", "in/x/": "in/x/c.csv", "": "inn.csv", "in/.*": "in/.hidden.csv",
			"none/*": "", "none.csv": "",
		} {
			var got []string
			for _, object := range verify.Must(store.Glob(t.Context(), root+pattern)) {
				got = append(got, strings.TrimPrefix(object.Path, root))
			}
			if !slices.Equal(got, strings.Fields(want)) {
				t.Errorf("%s matches %q, want %q", pattern, got, want)
			}
		}
	})
}

func TestMoveAndAbort(t *testing.T) {
	conform(t, func(t *testing.T, store *blob.Store, root string) {
		w := verify.Must(store.Create(t.Context(), root+"f/aborted"))
		verify.Must(w.Write([]byte("x")))
		w.Abort()
		put(t, store, root+"f/old", "old")
		put(t, store, root+"f/.new", "new!")
		verify.Must(0, store.Move(t.Context(), root+"f/.new", root+"f/old"))
		if left := verify.Must(store.List(t.Context(), root+"f/")); len(left) != 1 || left[0].Size != 4 {
			t.Errorf("the folder holds %+v", left)
		}
		if err := store.Move(t.Context(), root+"f/.new", root+"f/old"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("moving again: %v", err)
		}
		verify.Must(0, store.Remove(t.Context(), root+"f/never"))
	})
}

func TestSwap(t *testing.T) {
	conform(t, func(t *testing.T, store *blob.Store, root string) {
		first := verify.Must(store.Swap(t.Context(), root+"s", []byte("1"), ""))
		second := verify.Must(store.Swap(t.Context(), root+"s", []byte("2"), first))
		for _, stale := range []string{"", first} {
			if _, err := store.Swap(t.Context(), root+"s", []byte("3"), stale); !errors.Is(err, blob.ErrConflict) {
				t.Errorf("a swap from %q: %v", stale, err)
			}
		}
		if data, version, err := store.Load(t.Context(), root+"s"); string(data) != "2" || version != second {
			t.Errorf("loaded %q at %s, %v", data, version, err)
		}
	})
}

func TestSwapWhoseReplyIsLost(t *testing.T) {
	store, server := cloudStore(t)
	var lost atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPost || lost.Swap(true) {
			next.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	version := verify.Must(store.Swap(t.Context(), "gs://b/s", []byte("1"), ""))
	if verify.Must(store.Swap(t.Context(), "gs://b/s", []byte("2"), version)); !lost.Load() {
		t.Error("no reply was lost")
	}
}

func TestLocalBucketsHaveWalls(t *testing.T) {
	store := blob.NewStore(t.TempDir())
	for _, path := range []string{"gs://b/../x", "gs://../x", "gs://b/a/../../x", "gs:///x"} {
		if _, err := store.Create(t.Context(), path); err == nil {
			t.Errorf("%s was created", path)
		}
	}
}

// once has f handle the first request with that method, and fails the test if none comes.
func once(t *testing.T, server *gcstest.Server, method string, f http.HandlerFunc) {
	var done atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == method && !done.Swap(true) {
			f(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	t.Cleanup(func() {
		if !done.Load() {
			t.Errorf("no %s came", method)
		}
	})
}

func TestAFileThatIsReplacedWhileItsReadIsCutOff(t *testing.T) {
	store, server := cloudStore(t)
	cutOff := func(next string) blob.Object {
		object := verify.Must(store.Stat(t.Context(), "gs://b/s"))
		once(t, server, http.MethodGet, func(w http.ResponseWriter, _ *http.Request) {
			server.Put("b", "s", []byte(next))
			w.Header().Set("X-Goog-Generation", object.Version)
			w.Header().Set("Content-Length", "3")
		})
		return object
	}
	put(t, store, "gs://b/s", "one")
	if _, err := read(t, store, cutOff("two"), 0, -1); !errors.Is(err, blob.ErrChanged) {
		t.Errorf("read: %v", err)
	}
	cutOff("six")
	if data, _, err := store.Load(t.Context(), "gs://b/s"); string(data) != "six" {
		t.Errorf("loaded %q, %v", data, err)
	}
}

func TestALateTokenAndALostUploadMayPass(t *testing.T) {
	store, server := cloudStore(t)
	once(t, server, http.MethodPost, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	version := verify.Must(store.Swap(t.Context(), "gs://b/s", []byte("1"), ""))
	once(t, server, http.MethodPost, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	if _, err := store.Swap(t.Context(), "gs://b/s", []byte("2"), version); !retry.Transient(err) {
		t.Errorf("%v would not be tried again", err)
	}
}
