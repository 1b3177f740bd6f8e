package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/status"
)

// Job is a run whose steps hold the state one after another, on any machine. Any other run that takes the state ends it.
type Job struct {
	ID string `json:"id"`
	// Splits is how many records stand in for this one, each for its own partitions, or 0.
	Splits int `json:"splits,omitempty"`
	// Commit is the id of the latest commit, and Counts the sum of them all.
	Commit string        `json:"commit,omitempty"`
	Counts status.Counts `json:"counts"`
	// Error is why a load failed.
	Error string `json:"error,omitempty"`
}

var (
	// ErrTakenOver is returned by [Resume] and [State.CheckHeld].
	ErrTakenOver = errors.New("another run took over the state, and carries on in this one's place")

	errSplitHeld = errors.New("it is running as a job of several splits; stop that first")
)

// Resume is [Open] for a later step of a job. Of a stream in several splits it takes one split's record.
func Resume(ctx context.Context, blobs *blob.Store, root, pipeline, job string, share connector.Share, log *slog.Logger) (*State, error) {
	home, err := folderOf(blobs, root, pipeline)
	if err != nil {
		return nil, err
	}
	folder := home
	if share.Partial() {
		folder = splitFolder(home, share.Index)
	}
	s, err := take(ctx, blobs, folder, pipeline, tellOfWait(log, folder))
	if err != nil {
		return nil, err
	}
	if s.home = home; s.Job == nil || s.Job.ID != job {
		s.Close()
		return nil, ErrTakenOver
	}
	return s, nil
}

// Unpublished returns the destinations that still wait for the job's latest commit.
func (r *Record) Unpublished() (destinations []string) {
	for _, commit := range r.Pending {
		for _, output := range commit.Outputs {
			if commit.ID == r.Job.Commit {
				destinations = append(destinations, output.Destination)
			}
		}
	}
	return destinations
}

// takeSplit takes a split's record for the holder of the whole. One who has lost the whole must not write there:
// the split may have gone on since.
func (s *State) takeSplit(ctx context.Context, index int, waiting func()) (*State, error) {
	split, err := take(ctx, s.blobs, splitFolder(s.folder, index), s.Pipeline, waiting)
	if err != nil {
		return nil, err
	}
	if err := s.CheckHeld(ctx); err != nil {
		split.Close()
		return nil, err
	}
	return split, nil
}

func splitFolder(home string, index int) string { return blob.Join(home, "split-"+strconv.Itoa(index)) }

// Hand gives the state to a job. With Splits, each split gets a copy, which the next run to open the state gathers.
func (s *State) Hand(ctx context.Context, job Job) error {
	positions := map[string]*Ledger{} // splits read no files
	for destination, ledger := range s.Ledgers {
		positions[destination] = &Ledger{Incarnation: ledger.Incarnation, Inputs: map[string]Taken{}, Positions: ledger.Positions}
	}
	for index := range job.Splits {
		split, err := s.takeSplit(ctx, index, func() {})
		if err != nil {
			return err
		}
		// Under such an id a split clears only its own staged files, and the whole state clears those of all.
		split.Record = Record{
			Pipeline: s.Pipeline, ID: fmt.Sprintf("%s-s%d", s.ID, index), Ledgers: positions, Marks: s.Marks,
			Job: &Job{ID: job.ID, Counts: job.Counts},
		}
		err = split.Save(ctx)
		if split.Close(); err != nil {
			return err
		}
	}
	s.Job = &job
	return s.Save(ctx)
}

// reclaim ends the job that has the state, and takes back what its splits have recorded. It waits as [take] does.
func (s *State) reclaim(ctx context.Context, waiting func()) error {
	if s.Job == nil {
		return nil
	}
	var splits []*State
	for index := range s.Job.Splits {
		split, err := s.takeSplit(ctx, index, waiting)
		if errors.Is(err, errHeld) {
			return errSplitHeld
		} else if err != nil {
			return err
		}
		defer split.Close()
		splits = append(splits, split)
	}
	for index, split := range splits {
		split.Job = nil
		if err := split.Save(ctx); err != nil {
			return err
		}
		s.gather(&split.Record, connector.Share{Index: index, Of: len(splits)})
	}
	s.Job = nil
	return s.Save(ctx)
}

// gather takes over a split's positions in its own partitions, and its unfinished commits.
func (r *Record) gather(split *Record, share connector.Share) {
	narrow := func(output *Output) {
		output.Partial = true
		for _, position := range output.Positions {
			others := func(partition, _ int64) bool { return !share.Has(partition) }
			maps.DeleteFunc(position.Offsets, others)
			maps.DeleteFunc(position.Mirrored, others)
		}
	}
	for destination, ledger := range split.Ledgers {
		output := &Output{Destination: destination, Incarnation: ledger.Incarnation, Coverage: Coverage{Positions: ledger.Positions}}
		narrow(output)
		r.Enter(output)
	}
	for _, commit := range split.Pending {
		for i := range commit.Outputs {
			narrow(&commit.Outputs[i])
		}
		r.Pending = append(r.Pending, commit)
	}
}
