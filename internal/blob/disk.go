package blob

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// disk serves paths on disk, or with a bucketRoot, gs:// paths as folders beneath it.
type disk struct{ bucketRoot string }

// locate returns the disk path for path.
func (d disk) locate(path string) (string, error) {
	if d.bucketRoot == "" {
		return path, nil
	}
	bucket, name, err := splitBucket(path)
	if err != nil {
		return "", err
	}
	if bucket == "." || !filepath.IsLocal(bucket) || !filepath.IsLocal("./"+name) {
		return "", fmt.Errorf("%s leads out of its bucket; remove the dots", path)
	}
	return filepath.Join(d.bucketRoot, bucket) + string(filepath.Separator) + filepath.FromSlash(name), nil
}

// spell is the inverse of locate.
func (d disk) spell(file string) string {
	if d.bucketRoot == "" {
		return file
	}
	return scheme + filepath.ToSlash(strings.TrimPrefix(file, d.bucketRoot+string(filepath.Separator)))
}

func (d disk) resolve(path string) (string, error) {
	file, err := d.locate(path)
	if err != nil {
		return "", err
	}
	if file, err = filepath.Abs(file); err != nil {
		return "", err
	}
	for missing := ""; ; file, missing = filepath.Dir(file), filepath.Join(filepath.Base(file), missing) {
		resolved, err := filepath.EvalSymlinks(file)
		if errors.Is(err, syscall.ENOTDIR) {
			return "", fmt.Errorf("%s leads through a file as if it were a folder; check the path", path)
		}
		if !errors.Is(err, fs.ErrNotExist) || file == filepath.Dir(file) {
			return filepath.Join(resolved, missing), err
		}
	}
}

func (d disk) stat(_ context.Context, path string) (Object, error) {
	file, err := d.locate(path)
	if err != nil {
		return Object{}, err
	}
	return d.describe(file)
}

func (d disk) describe(file string) (Object, error) {
	info, err := os.Lstat(file)
	direct := err == nil && info.Mode().IsRegular()
	if err == nil && !direct {
		info, err = os.Stat(file)
	}
	switch {
	case err != nil:
		return Object{}, err
	case info.IsDir():
		return Object{}, fmt.Errorf("%s %w", d.spell(file), ErrFolder)
	case !info.Mode().IsRegular():
		return Object{Path: d.spell(file), Size: -1}, nil
	}
	return Object{Path: d.spell(file), Size: info.Size(), Modified: info.ModTime().UTC(), Version: fileVersion(info), Direct: direct}, nil
}

// fileVersion counts the time of the last change too, which tools that preserve a file's dates cannot set back.
func fileVersion(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x", info.Size(), info.ModTime().UnixNano(), changeTime(info))
}

func (d disk) list(_ context.Context, prefix string) ([]Object, error) {
	start, err := d.locate(prefix)
	if err != nil {
		return nil, err
	}
	folder, stem := filepath.Split(start)
	entries, err := os.ReadDir(filepath.Clean(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && strings.HasPrefix(entry.Name(), stem) {
			files = append(files, folder+entry.Name())
		}
	}
	return d.describeAll(files)
}

func (d disk) glob(_ context.Context, pattern string) ([]Object, error) {
	pattern, err := d.locate(pattern)
	if err != nil {
		return nil, err
	}
	object, err := d.describe(pattern)
	if err == nil {
		return []Object{object}, nil
	}
	folder, wildcards := pattern, "*"
	if !errors.Is(err, ErrFolder) {
		folder, wildcards = doublestar.SplitPattern(filepath.ToSlash(pattern))
	}
	names, err := doublestar.Glob(os.DirFS(folder), wildcards,
		doublestar.WithFilesOnly(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", d.spell(pattern), err)
	}
	for i, name := range names {
		names[i] = filepath.Join(folder, name)
	}
	return d.describeAll(names)
}

func (d disk) describeAll(files []string) ([]Object, error) {
	objects := make([]Object, 0, len(files))
	for _, file := range files {
		object, err := d.describe(file)
		if err == nil {
			objects = append(objects, object)
		} else if _, gone := os.Lstat(file); gone == nil { // else it was renamed since it was listed
			return nil, err
		}
	}
	return objects, nil
}

func (d disk) open(_ context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	name, err := d.locate(object.Path)
	if err != nil {
		return nil, err
	}
	flags := os.O_RDONLY
	if object.Size >= 0 {
		flags |= syscall.O_NONBLOCK // which means nothing to a regular file, but spares the calls that set and unset it
	}
	file, err := os.OpenFile(name, flags, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrChanged
	} else if err != nil {
		return nil, err
	}
	if object.Size < 0 {
		return file, nil
	}
	if length < 0 {
		length = object.Size - offset
	}
	return &pinnedFile{file: file, section: io.NewSectionReader(file, offset, length), version: object.Version}, nil
}

// pinnedFile returns only bytes that were read while the file was at its version.
type pinnedFile struct {
	file    *os.File
	section io.Reader
	version string
}

func (f *pinnedFile) Read(p []byte) (int, error) {
	n, readErr := f.section.Read(p)
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	if fileVersion(info) != f.version {
		return 0, ErrChanged
	}
	return n, readErr
}

func (f *pinnedFile) Close() error { return f.file.Close() }

func (d disk) checksum(ctx context.Context, object Object) (uint32, error) {
	file, err := d.open(ctx, object, 0, -1)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	_, err = io.CopyBuffer(sum, file, make([]byte, min(object.Size+1, 256<<10)))
	return sum.Sum32(), err
}
