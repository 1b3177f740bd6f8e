package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/crash"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/state"
	"github.com/kakehi/kakehi/internal/status"
)

// reject is a bad row with its circumstances.
type reject struct {
	record.BadRow
	source *record.Source
	id     string
	// refuser is nil if the row was bad for every sink.
	refuser *target
	// missingFrom has the keys of the destinations that would have got the row.
	missingFrom []string
	// rendered says that Raw was made from the row's columns.
	rendered bool
}

func (f *Flow) newReject(row record.BadRow, source *record.Source, refuser *target) reject {
	row.Reason = f.redact(row.Reason)
	r := reject{BadRow: row, source: source, id: source.RowID(&row.Origin), refuser: refuser}
	if r.Raw = slices.Clone(row.Raw); row.Message != nil {
		r.Message = row.Message.Clone()
	}
	if refuser != nil {
		r.missingFrom = []string{refuser.Key}
	}
	return r
}

// where gives the row's file and line, or its message.
func (r *reject) where() string {
	if r.Message != nil {
		return strings.TrimSpace(r.Message.Subscription + " message " + r.id)
	}
	return fmt.Sprintf("%s:%d", r.source.File, r.source.LinesBefore+r.Line)
}

// badRowError stops a run that has no rejects, or whose step failed. Its line is read late, once its range is confirmed.
type badRowError struct{ reject }

func (e *badRowError) Error() string {
	if e.Fatal {
		return e.where() + ": " + e.describe()
	}
	return e.where() + ": " + e.describe() + "\nTo keep bad rows aside and go on with the rest, add `rejects: {path: rejects/}`"
}

// size is about how much memory the reject takes, with the garbage that came of finding it.
func (r *reject) size() int { return 4 * (300 + len(r.Raw) + len(r.Reason)) }

// sinkKind returns that of the refuser, or "".
func (r *reject) sinkKind() string {
	if r.refuser == nil {
		return ""
	}
	return r.refuser.kind
}

func (r *reject) describe() string {
	if r.refuser != nil {
		return r.refuser.explain(errors.New(r.Describe())).Error()
	}
	return r.Describe()
}

// A commit's rejects are published under its id, between these.
const (
	rejectsPrefix = "rejects-"
	rejectsSuffix = ".jsonl"
)

// rejectsFolder is where a pipeline keeps its bad rows.
type rejectsFolder struct {
	run             *run
	name, path, key string
	max             spec.Limit
	// example describes the first bad row of the latest commit that had one.
	example string
	// encoding is the one that the source declares, if it reads text, and log the one that it reads, if any.
	encoding string
	log      storedLog
}

func (r *run) openRejects() (folder *rejectsFolder, err error) {
	config := r.pipeline.Rejects
	if config == nil {
		return nil, nil
	}
	folder = &rejectsFolder{run: r, name: config.Path, max: config.Max}
	if source, can := r.pipeline.Source.Config.(connector.RowReader); can && source.TextEncoding() != "" {
		declared, err := charset.Lookup(source.TextEncoding())
		if err != nil {
			return nil, err
		}
		folder.encoding = declared.Name()
	}
	if folder.path, err = r.Env.Blobs.Resolve(config.Path); err != nil {
		return nil, err
	}
	if folder.key, err = r.Env.Key(config.Path); err != nil {
		return nil, err
	}
	folder.key = strings.TrimSuffix(folder.key, "/") + "/"
	if r.targetIndex(folder.key) >= 0 {
		return nil, r.pipeline.Locate(errors.New("a sink writes to this folder; give the rejects one of their own"), "rejects", "path")
	}
	return folder, nil
}

func (f *rejectsFolder) stagePrefix() string { return blob.Join(f.path, connector.HiddenPrefix) }

// check fails if there are more bad rows among those read than the pipeline bears. Without rejects there can be none.
func (f *rejectsFolder) check(bad, read int64) error {
	if f == nil || !f.max.Exceeded(bad, read) {
		return nil
	}
	return fmt.Errorf("%s among %s, and rejects.max is %s; mend the input or the pipeline, or raise max\nSuch as %s",
		status.Plural(bad, "bad row"), status.Plural(read, "row"), f.max, f.example)
}

// publish makes a commit's rejects visible.
func (f *rejectsFolder) publish(ctx context.Context, commit *state.Commit) error {
	name, staged := rejectsPrefix+commit.ID+rejectsSuffix, commit.Rejects.Staged
	err := connector.PublishFile(ctx, f.run.Env.Blobs, staged.Files[0], blob.Join(f.path, name))
	if errors.Is(err, connector.ErrUnpublished) {
		// Since a crash it may have been mended, or beside a queue, replayed. A queue gives the rows again in any case.
		if _, missing := f.run.Env.Blobs.Stat(ctx, blob.Join(f.path, name)); missing == nil || f.run.flow.feed == connector.FromQueue {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("rejects: %w", err)
	}
	crash.Point("rejects-published")
	if kept := status.Plural(staged.Rows, "bad row") + " kept in " + f.name + name; f.run.flow.feed == connector.FromLoad {
		f.run.summary.Notef("%s", kept)
		if f.example != "" {
			f.run.summary.Notef("the first: %s", f.example)
		}
	} else {
		f.run.Env.Log.Warn(kept, "first", f.example)
		f.run.summary.Notef("bad rows are kept in %s", f.name)
	}
	return nil
}

// rejectsFile is one commit's rejects. It is created with its first row.
type rejectsFile struct {
	ctx          context.Context
	folder       *rejectsFolder
	commit, path string
	file         *blob.Writer
	buffer       *bufio.Writer
	rows         int64
	firstReason  string
	texts        rowTexts
}

func (f *rejectsFolder) newFile(ctx context.Context, commit, prefix string) *rejectsFile {
	return &rejectsFile{ctx: ctx, folder: f, commit: commit, path: prefix + ".tmp"}
}

func (f *rejectsFile) write(bad []reject) error {
	if f.rows == 0 {
		f.firstReason = bad[0].describe()
		f.folder.example = bad[0].where() + ": " + f.firstReason
	}
	for i := range bad {
		stored := f.stored(&bad[i])
		if err := f.add(&stored); err != nil {
			return err
		}
	}
	return nil
}

func (f *rejectsFile) add(stored *storedReject) (err error) {
	if f.file == nil {
		if f.file, err = f.folder.run.Env.Blobs.Create(f.ctx, f.path); err != nil {
			return err
		}
		f.buffer = bufio.NewWriterSize(f.file, 256<<10)
	}
	f.rows++
	return stored.writeTo(f.buffer)
}

func (f *rejectsFile) close() (*state.Output, error) {
	err := f.buffer.Flush()
	if err == nil {
		err = f.file.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("rejects: %w", err)
	}
	file := connector.StagedFile{Path: f.path, Size: f.file.Size(), CRC32C: f.file.CRC32C()}
	return &state.Output{
		Destination: f.folder.key, Name: f.folder.name,
		Staged: connector.Staged{Files: []connector.StagedFile{file}, Rows: f.rows},
	}, nil
}

func (f *rejectsFile) abort() {
	if f.file != nil {
		f.file.Abort()
	}
}
