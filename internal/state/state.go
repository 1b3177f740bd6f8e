// Package state keeps what a pipeline has loaded and what it is about to publish, on disk or in Cloud Storage.
//
// A pipeline's folder holds state.json, the lock that gives it one writer, history/ for files that were
// loaded long ago, staged/ for output in waiting, and seek.json, by which another process asks the writer
// to move. The splits of a job have a record and a lock each, in folders beneath.
package state

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/kakehi/kakehi/internal/blob"
)

// State is a pipeline's record, held for writing. One goroutine uses it at a time.
type State struct {
	Record

	blobs *blob.Store
	// home is the folder, but for a split, whose home is that of the whole state.
	folder, home string
	version      string
	release      func()
	// pace is nil on disk.
	pace *rate.Limiter
	// pages has, by id, those that were read or written, and savedPages those that the stored record names.
	pages      map[string][]digest
	savedPages map[string]bool
}

// Open waits until no other process holds the pipeline's state under root, and takes it.
// Whoever held it before can no longer save.
func Open(ctx context.Context, blobs *blob.Store, root, pipeline string, log *slog.Logger) (*State, error) {
	return OpenFor(ctx, blobs, root, pipeline, "", log)
}

// OpenFor is [Open] for the first step of a job. If the state is that job's already, it stays so.
func OpenFor(ctx context.Context, blobs *blob.Store, root, pipeline, job string, log *slog.Logger) (*State, error) {
	folder, err := folderOf(blobs, root, pipeline)
	if err != nil {
		return nil, err
	}
	return takeWhole(ctx, blobs, folder, pipeline, job, tellOfWait(log, folder))
}

func tellOfWait(log *slog.Logger, folder string) func() {
	return sync.OnceFunc(func() { log.Info("waiting for another run to let go of the state", "state", folder) })
}

// OpenIdle takes the pipeline's state if no one holds it, and otherwise returns nil.
func OpenIdle(ctx context.Context, blobs *blob.Store, root, pipeline string) (*State, error) {
	folder, err := folderOf(blobs, root, pipeline)
	if err != nil {
		return nil, err
	}
	s, err := takeWhole(ctx, blobs, folder, pipeline, "", nil)
	if errors.Is(err, errHeld) {
		err = nil
	}
	return s, err
}

// OpenAny takes the first of a pipeline's states that no one holds. It is for processes that
// compete for one subscription: each has commits of its own, and none has a position.
func OpenAny(ctx context.Context, blobs *blob.Store, root, pipeline string) (*State, error) {
	first, err := folderOf(blobs, root, pipeline)
	if err != nil {
		return nil, err
	}
	s, err := takeWhole(ctx, blobs, first, pipeline, "", nil)
	for n := 2; errors.Is(err, errHeld) || errors.Is(err, errSplitHeld); n++ {
		s, err = take(ctx, blobs, blob.Join(first, "process-"+strconv.Itoa(n)), pipeline, nil)
	}
	return s, err
}

// takeWhole is [take], and ends any job but this one that has the state.
func takeWhole(ctx context.Context, blobs *blob.Store, folder, pipeline, job string, waiting func()) (*State, error) {
	// A damaged seek is left for the stream to report, since a new one must be able to replace it.
	if _, _, err := loadSeek(ctx, blobs, folder); err != nil {
		return nil, err
	}
	s, err := take(ctx, blobs, folder, pipeline, waiting)
	if err != nil || s.Job != nil && s.Job.ID == job {
		return s, err
	}
	if err := s.reclaim(ctx, waiting); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// take opens the state in a folder. If it is held, take calls waiting and waits, or with none returns [errHeld].
func take(ctx context.Context, blobs *blob.Store, folder, pipeline string, waiting func()) (_ *State, err error) {
	s := &State{blobs: blobs, folder: folder, home: folder}
	if blobs.Remote(folder) {
		s.pace = rate.NewLimiter(1, 4) // one object takes about a write a second
		s.release, err = lease(ctx, blobs, blob.Join(folder, "lock"), leaseTerm, waiting)
	} else {
		s.release, err = lockFile(ctx, blob.Join(folder, "lock"), waiting)
	}
	if err != nil {
		return nil, fmt.Errorf("taking the state: %w", err)
	}
	err = s.load(ctx, pipeline)
	// A new state must keep its id. A lease can run out under a live holder, whom this write shuts out.
	if err == nil && (s.version == "" || blobs.Remote(folder)) {
		err = s.Save(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func folderOf(blobs *blob.Store, root, pipeline string) (string, error) {
	return blobs.Resolve(blob.Join(root, Slug(pipeline)))
}

// Path is where the record lies.
func (s *State) Path() string { return blob.Join(s.folder, "state.json") }

// StagePrefix starts the names of the staged files that lie with the state.
func (s *State) StagePrefix() string { return blob.Join(blob.Join(s.home, "staged"), "kakehi-") }

func (s *State) load(ctx context.Context, pipeline string) error {
	data, version, err := s.blobs.Load(ctx, s.Path())
	if errors.Is(err, fs.ErrNotExist) {
		s.Record = Record{Pipeline: pipeline, ID: NewID(), Ledgers: map[string]*Ledger{}, Marks: map[string][]string{}}
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the state: %w", err)
	}
	s.version = version
	return s.decode(data)
}

func (s *State) decode(data []byte) error {
	err := json.Unmarshal(data, &s.Record)
	if s.Version > formatVersion {
		return newerError(s.Path(), s.Version)
	}
	if err == nil {
		err = s.validate()
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w); restore it, or delete it to forget what was loaded", s.Path(), err)
	}
	s.savedPages = s.pageIDs()
	return nil
}

func newerError(path string, version int) error {
	return fmt.Errorf("%s was written by a newer Kakehi (format %d; this one reads up to %d); upgrade Kakehi", path, version, formatVersion)
}

func (s *State) validate() error {
	whole := s.Version >= 1 && s.ID != "" && s.Ledgers != nil && s.Marks != nil && (s.Job == nil || s.Job.ID != "")
	for _, ledger := range s.Ledgers {
		whole = whole && ledger != nil && ledger.Inputs != nil
	}
	for _, commit := range s.Pending {
		whole = whole && commit != nil && commit.ID != ""
	}
	if !whole {
		return errors.New("parts of it are missing")
	}
	return nil
}

// Save stores the record in one compare-and-swap. After an error it may or may not be stored.
func (s *State) Save(ctx context.Context) error {
	if s.pace != nil {
		if err := s.pace.Wait(ctx); err != nil {
			return err
		}
	}
	stale, err := s.compact(ctx)
	if err != nil {
		return fmt.Errorf("saving the state: %w", err)
	}
	s.Version, s.Revision = formatVersion, NewID()
	data, err := json.Marshal(&s.Record)
	if err != nil {
		return err
	}
	version, err := s.blobs.Swap(ctx, s.Path(), append(data, '\n'), s.version)
	if errors.Is(err, blob.ErrConflict) {
		return fmt.Errorf("another run took over the state while this one was stalled, and carries on in its place: %w", err)
	}
	if err != nil {
		return fmt.Errorf("saving the state: %w", err)
	}
	s.version, s.savedPages = version, s.pageIDs()
	for _, path := range stale {
		_ = s.blobs.Remove(ctx, path) // else the next new page does it
	}
	return nil
}

// CheckHeld returns [ErrTakenOver] if someone else has written the record since this holder did.
// That takes a lease that ran out: a lock on disk lasts as long as its holder.
func (s *State) CheckHeld(ctx context.Context) error {
	if !s.blobs.Remote(s.folder) {
		return nil
	}
	stored, err := s.blobs.Stat(ctx, s.Path())
	if err == nil && stored.Version != s.version {
		return ErrTakenOver
	}
	return err
}

// Close lets go of the state.
func (s *State) Close() { s.release() }

// NewID returns 80 random bits as lower-case letters and digits.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

var (
	plainName = regexp.MustCompile(`^[a-z0-9_-]{1,48}$`)
	notPlain  = regexp.MustCompile(`[^a-z0-9_-]+`)
)

// Slug returns a form of a pipeline's name that is fit for a file name or a label, and is its alone.
func Slug(pipeline string) string {
	if plainName.MatchString(pipeline) {
		return pipeline
	}
	stem := notPlain.ReplaceAllString(strings.ToLower(pipeline), "_")
	sum := sha256.Sum256([]byte(pipeline))
	return fmt.Sprintf("%.35s-%x", stem, sum[:6])
}
