package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/state"
)

// plan says which inputs go to which targets.
type plan struct {
	// files lists the inputs that some target takes.
	files []*file
}

// file is an input, and for each target whether it takes it.
type file struct {
	connector.Input
	rank     int64
	takers   []bool
	checksum string
	// hasRows is set once a row of it, good or bad, has been read.
	hasRows atomic.Bool
}

func (f *file) taken() state.Taken {
	return state.Taken{Size: f.Size, Modified: f.Modified, Version: f.Version, Checksum: f.checksum, Name: f.Name}
}

// share implements [intake].
func (f *file) share(target int, batch *record.Batch) *record.Batch {
	if f.takers[target] {
		return batch
	}
	return nil
}

// wants implements [intake].
func (f *file) wants(target int, _ *record.Origin) bool { return f.takers[target] }

// source describes rows of the file that have this layout, and that follow rows of before, if it is not nil.
func (f *file) source(layout *record.Layout, before *record.Source) *record.Source {
	const membersPerFile = 1 << 24
	id := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d\x00%d", f.Key, layout.Member, f.Size, f.Modified.UnixNano()))
	source := &record.Source{
		File: place(f.Name, layout.Member), Modified: f.Modified, ID: hex.EncodeToString(id[:8]),
		Rank: f.rank * membersPerFile, Layout: layout,
	}
	if before != nil {
		if source.Rank = before.Rank; before.Layout.Member != layout.Member {
			source.Rank++
		}
	}
	return source
}

// fed returns the test of whether a target gets an output: if it takes a file, or is replaced even by none.
func (p *plan) fed(r *run) func(target int) bool {
	return func(target int) bool {
		return r.targets[target].Effect == connector.Replaces || slices.ContainsFunc(p.files, func(f *file) bool { return f.takers[target] })
	}
}

func (r *run) plan(ctx context.Context, source connector.Source, inputs []connector.Input) (*plan, error) {
	files := make([]*file, len(inputs))
	for i, input := range inputs {
		files[i] = &file{Input: input, rank: int64(i), takers: make([]bool, len(r.targets))}
		if err := r.checkNotOutput(&input); err != nil {
			return nil, err
		}
	}
	for i, t := range r.targets {
		if err := r.choose(ctx, source, files, i); err != nil {
			return nil, t.explain(err)
		}
	}
	return &plan{files: slices.DeleteFunc(files, func(f *file) bool { return !slices.Contains(f.takers, true) })}, nil
}

// checkNotOutput refuses an input that the pipeline itself writes, which each run would feed back.
func (r *run) checkNotOutput(input *connector.Input) error {
	folder := cmp.Or(input.Key[:strings.LastIndex(input.Key, "/")+1], "./")
	if input.Key != "" && (r.targetIndex(input.Key) >= 0 || r.targetIndex(folder) >= 0 || r.rejects != nil && r.rejects.key == folder) {
		return fault.Usage(fmt.Errorf("the input %s lies where this pipeline writes; write somewhere else", input.Name))
	}
	return nil
}

// sumFiles fills in the checksums of the files that need one.
func sumFiles(ctx context.Context, source connector.Source, files []*file, need func(*file) bool) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.checksum != "" || !need(f) })
	return connector.Each(ctx, files, func(ctx context.Context, _ int, f *file) (err error) {
		f.checksum, err = source.Checksum(ctx, f.Input)
		return err
	})
}

// identify returns, for each target, the ledger entries of the files that it took.
// A pipe is known only now, by what came out of it: a target that has had the same is withdrawn from the delivery.
func (r *run) identify(ctx context.Context, source connector.Source, p *plan, d *delivery) ([]state.Coverage, error) {
	covered := make([]state.Coverage, len(r.targets))
	for i, t := range r.targets {
		if err := sumFiles(ctx, source, p.files, func(f *file) bool { return f.takers[i] && r.takesOnce(t) }); err != nil {
			return nil, err
		}
		covered[i].Inputs = map[string]state.Taken{}
		for _, f := range p.files {
			key := f.Key
			if key == "" && r.takesOnce(t) {
				key = f.checksum
				taken, err := r.state.Files(ctx, r.ledger(t))
				if err != nil {
					return nil, err
				}
				if _, known := taken.Find(key); known {
					r.notePassed(t, []string{f.Name}, "the same bytes are already loaded; --again loads them again")
					d.withdraw(i)
				}
			}
			if f.takers[i] && key != "" {
				covered[i].Inputs[key] = f.taken()
			}
		}
	}
	return covered, nil
}
