// Package blob gives files on disk and objects in Cloud Storage one small interface.
//
// A path is a disk path or gs://bucket/name. Under --local, buckets are folders.
package blob

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const scheme = "gs://"

var (
	// ErrChanged is returned by a read of an object that is no longer the version that was listed.
	ErrChanged = errors.New("it changed while it was being read; run again once it is complete")
	// ErrFolder is returned where a file was expected.
	ErrFolder = errors.New("is a folder")
	// ErrConflict is returned by [Store.Swap] when someone else wrote first.
	ErrConflict = errors.New("another process changed it")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Object is one version of a file.
type Object struct {
	Path string
	// Size is -1 for a pipe or a device.
	Size     int64
	Modified time.Time
	// Version changes whenever the contents may have.
	Version string
	// Transcoded says that Cloud Storage holds the object gzipped, and serves it only whole and unpacked.
	Transcoded bool
	// Direct says that it lies on disk, and that its own name is no link.
	Direct bool
}

// backend is where paths lead. A missing file is [fs.ErrNotExist] in each method but remove.
type backend interface {
	stat(ctx context.Context, path string) (Object, error)
	list(ctx context.Context, prefix string) ([]Object, error)
	glob(ctx context.Context, pattern string) ([]Object, error)
	open(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error)
	checksum(ctx context.Context, object Object) (uint32, error)
	create(ctx context.Context, path string) (upload, error)
	move(ctx context.Context, from, to string) error
	remove(ctx context.Context, path string) error
	load(ctx context.Context, path string) (data []byte, version string, err error)
	swap(ctx context.Context, path string, data []byte, version string) (string, error)
}

// Store reaches every path. It is safe for concurrent use.
type Store struct {
	disk    disk
	buckets backend
}

// NewStore returns a store whose buckets are folders under localDir, or if that is empty, those of Cloud Storage.
// It connects when a bucket is first used.
func NewStore(localDir string) *Store {
	if localDir != "" {
		return &Store{buckets: disk{bucketRoot: filepath.Join(localDir, "gs")}}
	}
	return &Store{buckets: newCloud()}
}

func (s *Store) backend(path string) backend {
	if InBucket(path) {
		return s.buckets
	}
	return s.disk
}

// InBucket reports whether path starts with gs://.
func InBucket(path string) bool { return strings.HasPrefix(path, scheme) }

// Join returns the path of name within folder.
func Join(folder, name string) string {
	if InBucket(folder) {
		return strings.TrimSuffix(folder, "/") + "/" + name
	}
	return filepath.Join(folder, name)
}

// Remote reports whether path leads to Cloud Storage.
func (s *Store) Remote(path string) bool {
	_, onDisk := s.backend(path).(disk)
	return !onDisk
}

// Resolve returns the one spelling of path that holds in any working directory, with or without --local:
// a gs:// path if it is remote, else an absolute disk path with no links. The file need not exist.
func (s *Store) Resolve(path string) (string, error) {
	if d, onDisk := s.backend(path).(disk); onDisk {
		return d.resolve(path)
	}
	return path, nil
}

// Stat describes the file at path. A folder is an error.
func (s *Store) Stat(ctx context.Context, path string) (Object, error) {
	return s.backend(path).stat(ctx, path)
}

// List returns the files of one folder whose paths start with prefix.
func (s *Store) List(ctx context.Context, prefix string) ([]Object, error) {
	return s.backend(prefix).list(ctx, prefix)
}

// Glob returns, in order, the file of exactly this name, or the files in the folder of this name, or the
// files that match it as a pattern with *, **, ?, [a-z] and {a,b}. No wildcard matches a leading dot.
func (s *Store) Glob(ctx context.Context, pattern string) ([]Object, error) {
	objects, err := s.backend(pattern).glob(ctx, pattern)
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Path, b.Path) })
	return objects, err
}

// Open reads length bytes of that version of the object from offset, or with a length of -1 all the rest.
func (s *Store) Open(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	return s.backend(object.Path).open(ctx, object, offset, length)
}

// OpenWhole reads the file at path as it is now.
func (s *Store) OpenWhole(ctx context.Context, path string) (io.ReadCloser, error) {
	object, err := s.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	return s.Open(ctx, object, 0, -1)
}

// CRC32C returns the checksum of that version of the object.
func (s *Store) CRC32C(ctx context.Context, object Object) (uint32, error) {
	return s.backend(object.Path).checksum(ctx, object)
}

// Move durably gives a file another name in the same folder. Readers of that name see the old file or the new one.
func (s *Store) Move(ctx context.Context, from, to string) error {
	return s.backend(from).move(ctx, from, to)
}

// Remove deletes the file if it exists.
func (s *Store) Remove(ctx context.Context, path string) error {
	return s.backend(path).remove(ctx, path)
}

// Load returns a small file's contents, and the version to give [Store.Swap].
func (s *Store) Load(ctx context.Context, path string) (data []byte, version string, err error) {
	return s.backend(path).load(ctx, path)
}

// Swap durably replaces a small file if it is still at version, or for "" still absent, and returns the new version.
// Each write to a path must differ from the others: that is how one whose reply was lost is recognised.
func (s *Store) Swap(ctx context.Context, path string, data []byte, version string) (string, error) {
	return s.backend(path).swap(ctx, path, data, version)
}

func splitBucket(path string) (bucket, name string, err error) {
	bucket, name, _ = strings.Cut(strings.TrimPrefix(path, scheme), "/")
	if bucket == "" {
		return "", "", fmt.Errorf("%s names no bucket; write gs://bucket/name", path)
	}
	return bucket, name, nil
}
