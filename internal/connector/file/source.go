package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/parquet"
	"github.com/kakehi/kakehi/internal/record"
)

type source struct {
	config   *SourceConfig
	env      *connector.Env
	encoding *charset.Encoding
	schema   record.Schema
	// decoders has one for each format, made when first needed.
	decoders map[string]func() (format.Decoder, error)
	// piped sums what was read of the pipe, if the input is one.
	piped hash.Hash
	// sightings has, by key, the watched files of the last list.
	sightings map[string]sighting
}

func newSource(config *SourceConfig, env *connector.Env, encoding *charset.Encoding) *source {
	s := &source{
		config: config, env: env, encoding: encoding, schema: config.Columns(),
		decoders: map[string]func() (format.Decoder, error){}, piped: sha256.New(),
	}
	for _, name := range []string{formatCSV, formatJSON, formatParquet, formatLines} {
		s.decoders[name] = sync.OnceValues(func() (format.Decoder, error) { return config.newDecoder(name, s.schema, encoding) })
	}
	return s
}

func (s *source) OnChange() connector.OnChange { return s.config.OnChange }

func (s *source) List(ctx context.Context) ([]connector.Input, error) {
	if s.config.Path == standardStream {
		return []connector.Input{pipeInput(standardStream)}, nil
	}
	objects, err := s.env.Blobs.Glob(ctx, s.config.Path)
	if err != nil {
		return nil, err
	}
	if len(objects) == 1 && objects[0].Size < 0 && !s.config.Watch {
		return []connector.Input{pipeInput(objects[0].Path)}, nil
	}
	var inputs []connector.Input
	var names []string
	seen, keys := map[string]bool{}, keyFinder{env: s.env}
	for _, object := range objects {
		if object.Size < 0 {
			return nil, fmt.Errorf("%s is a pipe or a device, which can only be read by itself; narrow the pattern", object.Path)
		}
		if s.config.Watch && isTemporary(object.Path) {
			continue
		}
		key, err := keys.of(&object)
		if err != nil {
			return nil, err
		}
		// Links can lead to one file twice. Spark and Hadoop close a folder with _SUCCESS.
		if seen[key] || filepath.Base(object.Path) == "_SUCCESS" {
			continue
		}
		seen[key], names = true, append(names, object.Path)
		inputs = append(inputs, connector.Input{
			Name: object.Path, Key: key, Size: object.Size, Modified: object.Modified, Version: object.Version,
			Transcoded: object.Transcoded,
			Seekable:   !object.Transcoded && extension(object.Path) != ".gz" && extension(object.Path) != ".zip",
		})
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%w %s", connector.ErrNoInput, s.config.Path)
	}
	if s.config.Format == "" {
		err = checkCompanions(names, "narrow the pattern")
	}
	return inputs, err
}

// keyFinder follows the links that lead to a folder once, for all of a run of its files.
type keyFinder struct {
	env *connector.Env
	// folder is that of the last file, and prefix what its key had before its name.
	folder, prefix string
	known          bool
}

func (k *keyFinder) of(object *blob.Object) (string, error) {
	folder, name := filepath.Split(object.Path)
	if object.Direct && k.known && folder == k.folder {
		return k.prefix + name, nil
	}
	key, err := k.env.Key(object.Path)
	if object.Direct {
		k.folder = folder
		k.prefix, k.known = strings.CutSuffix(key, name)
	}
	return key, err
}

func pipeInput(name string) connector.Input {
	return connector.Input{Name: name, Size: -1, Modified: time.Now().UTC()}
}

func objectOf(input *connector.Input) blob.Object {
	return blob.Object{Path: input.Name, Size: input.Size, Version: input.Version}
}

func (s *source) Schema(ctx context.Context, inputs []connector.Input) (record.Schema, error) {
	if s.schema != nil || len(inputs) == 0 {
		return s.schema, nil
	}
	if inputs[0].Size < 0 {
		return nil, errors.New("a pipe can be read only once, so Parquet from one needs a schema; add it")
	}
	found := errors.New("found")
	err := s.unpack(ctx, &inputs[0], func(m member) (err error) {
		if s.schema, err = parquet.ReadSchema(m.file); err != nil {
			return err
		}
		return found
	})
	if !errors.Is(err, found) {
		return nil, fmt.Errorf("%s: %w", inputs[0].Name, err)
	}
	return s.schema, nil
}

func (s *source) Narrow(columns record.Schema) { s.schema = columns }

func (s *source) Read(ctx context.Context, split connector.Split, emit func(*record.Batch) error) (extent format.Extent, err error) {
	err = s.unpack(ctx, &split.Input, func(m member) error {
		decoder, err := s.decoders[m.format]()
		if err != nil {
			return err
		}
		extent, err = decoder.Decode(m.file, split.Range, m.label(emit))
		return err
	})
	return extent, err
}

func (s *source) Checksum(ctx context.Context, input connector.Input) (string, error) {
	if input.Size < 0 {
		return fmt.Sprintf("sha256:%x", s.piped.Sum(nil)), nil
	}
	sum, err := s.env.Blobs.CRC32C(ctx, objectOf(&input))
	if err != nil {
		return "", fmt.Errorf("%s: %w", input.Name, err)
	}
	return fmt.Sprintf("crc32c:%08x", sum), nil
}
