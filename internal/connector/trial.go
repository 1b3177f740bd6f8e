package connector

import (
	"context"

	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearser is a [SinkConfig] that can tell without its service which rows it would refuse.
type Rehearser interface {
	// Rehearse returns a part that refuses what a new destination would. It is never flushed.
	Rehearse(schema record.Schema, feed Feed) (format.Part, error)
}

// Peeker is the [SourceConfig] of a stream that can be looked at without consuming or creating anything.
type Peeker interface {
	// Peek passes on about limit waiting messages at most, as [Reader] would, and returns when there are no more.
	Peek(ctx context.Context, env *Env, limit int, emit func(*record.Batch) error) error
}

// Sampler is a [FilesConfig] that can read other input by its rules.
type Sampler interface {
	// At returns the config with another path.
	At(path string) FilesConfig
	// ReadText reads UTF-8 text as it would a file of this name, or with none, a file at its path.
	ReadText(name string, text []byte, emit func(*record.Batch) error) error
}
