package connector

import (
	"context"
	"errors"
	"time"

	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// SourceConfig is a source's part of the pipeline file. It is also a [FilesConfig], a [QueueConfig] or a [LogConfig].
type SourceConfig interface {
	// Columns returns the schema of the rows, or nil if only the input can tell. It touches nothing.
	Columns() record.Schema
}

// FilesConfig configures a source of files.
type FilesConfig interface {
	SourceConfig
	// OpenFiles returns the source. It changes nothing.
	OpenFiles(ctx context.Context, env *Env) (Source, error)
	// Watches says that the source goes on to take new files as they come.
	Watches() bool
}

// Source is a set of inputs that a load reads once. It is safe for concurrent use.
type Source interface {
	// List returns the inputs as they are now, in the order of their rows. With none, it returns [ErrNoInput].
	List(ctx context.Context) ([]Input, error)
	// Schema returns the schema of the rows that the listed inputs hold.
	Schema(ctx context.Context, inputs []Input) (record.Schema, error)
	// Narrow makes the rows have only these columns of a schema that the inputs told. It comes before any Read.
	Narrow(columns record.Schema)
	// Read passes a split's rows to emit, as [format.Decoder] does. It fails if the input has changed since List.
	Read(ctx context.Context, split Split, emit func(*record.Batch) error) (format.Extent, error)
	// Checksum identifies an input's contents. For a pipe it is known once the pipe is read.
	Checksum(ctx context.Context, input Input) (string, error)
	// Settled returns those of the listed inputs that no one is still writing. It judges by the lists before, too.
	Settled(inputs []Input) []Input
	// OnChange says what to do with an input that has changed since a sink took it.
	OnChange() OnChange
}

// ErrNoInput is returned by a source that finds nothing to read.
var ErrNoInput = errors.New("no file matches")

// MemberError is a fault in one file of an archive.
type MemberError struct {
	Member string
	Err    error
}

func (e *MemberError) Error() string { return e.Member + ": " + e.Err.Error() }
func (e *MemberError) Unwrap() error { return e.Err }

// Input is one file, pinned to the version that was listed.
type Input struct {
	// Name is the file as the user spelled it.
	Name string `json:"name"`
	// Key is the same for every spelling of one file. It is empty for a pipe, which is known by its contents alone.
	Key string `json:"key,omitempty"`
	// Size is -1 for a pipe.
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
	// Version changes whenever the contents may have.
	Version string `json:"version,omitempty"`
	// Seekable says that the input can be read in ranges.
	Seekable bool `json:"seekable,omitempty"`
	// Transcoded says that the input arrives unpacked, and so longer than Size.
	Transcoded bool `json:"transcoded,omitempty"`
}

// Split is a piece of reading that any worker, in any process, can do.
type Split struct {
	Input Input        `json:"input"`
	Range format.Range `json:"range"`
}

// OnChange is what becomes of an input that has changed since an appending sink took it.
type OnChange string

// The choices.
const (
	StopOnChange OnChange = "stop"
	LoadOnChange OnChange = "load"
	SkipOnChange OnChange = "skip"
)
