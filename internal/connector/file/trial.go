package file

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearse implements [connector.Rehearser].
func (c *SinkConfig) Rehearse(schema record.Schema, _ connector.Feed) (format.Part, error) {
	encoder, err := c.newEncoder(io.Discard, schema)
	if err != nil {
		return nil, err
	}
	return encoder.NewPart(), nil
}

// At implements [connector.Sampler].
func (c *SourceConfig) At(path string) connector.FilesConfig {
	moved := *c
	moved.Path, moved.Watch = path, false
	return &moved
}

// ReadText implements [connector.Sampler].
func (c *SourceConfig) ReadText(name string, text []byte, emit func(*record.Batch) error) error {
	if name = c.formatOf(cmp.Or(name, c.Path)); name == formatParquet {
		return errors.New("the source reads Parquet, which is not text; give a file, or rows")
	}
	decoder, err := c.newDecoder(name, c.Columns(), charset.UTF8)
	if err == nil {
		_, err = decoder.Decode(stream{bytes.NewReader(text)}, format.Whole, emit)
	}
	return err
}
