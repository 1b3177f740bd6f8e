package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kakehi/kakehi/internal/blob"
)

// HiddenPrefix starts the names of staged files that lie in a user's folder.
const HiddenPrefix = ".kakehi-"

// PublishFile moves a staged file to target, in the same folder, unless that is already done.
func PublishFile(ctx context.Context, blobs *blob.Store, staged StagedFile, target string) error {
	return PublishFiles(ctx, blobs, []StagedFile{staged}, func(int) string { return target })
}

// PublishFiles is [PublishFile] for several. It moves none until it has found them all.
func PublishFiles(ctx context.Context, blobs *blob.Store, files []StagedFile, target func(index int) string) error {
	moved, faults := make([]bool, len(files)), make([]error, len(files))
	err := Each(ctx, files, func(ctx context.Context, i int, file StagedFile) (err error) {
		if moved[i], err = isPublished(ctx, blobs, file, target(i)); errors.Is(err, errLost) {
			faults[i], err = err, nil
		}
		return err
	})
	lost := cmp.Or(faults...)
	switch {
	case err != nil:
		return err
	case lost != nil && !slices.Contains(moved, true):
		return fmt.Errorf("%w: %w", ErrUnpublished, lost)
	}
	err = Each(ctx, files, func(ctx context.Context, i int, file StagedFile) error {
		if !moved[i] && faults[i] == nil {
			return blobs.Move(ctx, file.Path, target(i))
		}
		return nil
	})
	if err == nil && lost != nil {
		return fmt.Errorf("%w: %w; the commit's other parts are there, so remove them and run with --again", ErrDoubtful, lost)
	}
	return err
}

var errLost = errors.New("recorded output")

func isPublished(ctx context.Context, blobs *blob.Store, staged StagedFile, target string) (bool, error) {
	object, err := blobs.Stat(ctx, staged.Path)
	switch {
	case err == nil && object.Size != staged.Size:
		return false, fmt.Errorf("%w at %s is damaged", errLost, staged.Path)
	case !errors.Is(err, fs.ErrNotExist):
		return false, err
	}
	var sum uint32
	if object, err = blobs.Stat(ctx, target); err == nil {
		sum, err = blobs.CRC32C(ctx, object)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && (object.Size != staged.Size || sum != staged.CRC32C) {
		return false, fmt.Errorf("%w is neither staged at %s nor published at %s", errLost, staged.Path, target)
	}
	return err == nil, err
}
