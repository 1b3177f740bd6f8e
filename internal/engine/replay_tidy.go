package engine

import (
	"bufio"
	"context"
	"slices"

	"github.com/kakehi/kakehi/internal/crash"
	"github.com/kakehi/kakehi/internal/state"
)

// tidy takes out of the files what no target lacks any more, and gives the rows that are still bad their new reasons.
func (r *replay) tidy(ctx context.Context) error {
	left := map[string]targetSet{}
	var stays []targetSet
	for _, file := range r.files {
		stays = stays[:0]
		kept, changed := false, false
		for at := file.first; at < file.end; at++ {
			line, stay := &r.lines[at], r.stay(at)
			if stays = append(stays, stay); line.row >= 0 {
				left[r.commits[line.commit]] |= stay
			}
			kept, changed = kept || !line.goes(stay), changed || r.changes(line, stay)
		}
		if !changed {
			continue
		}
		if err := r.replaceFile(ctx, file, stays, kept); err != nil {
			return err
		}
		crash.Point("tidied")
	}
	return r.forget(ctx, left)
}

// stay returns the targets that a line must still name. Of several lines for one row, the first and the one that is read stay.
func (r *replay) stay(at int) targetSet {
	line := &r.lines[at]
	if line.row < 0 {
		return 0
	}
	row := &r.rows[line.row]
	stay := line.named &^ row.settled
	if row.line == int32(at) {
		stay &^= line.retired &^ row.owed
	} else {
		stay &^= line.retired | line.owed&row.kept
	}
	row.kept |= stay & line.owed
	return stay
}

func (l *surveyedLine) goes(stay targetSet) bool { return l.row >= 0 && stay == 0 && !l.elsewhere }

func (r *replay) changes(line *surveyedLine, stay targetSet) bool {
	return line.goes(stay) || stay != line.named || r.newFault(line, stay) != nil
}

// newFault returns nil if the line's reason holds.
func (r *replay) newFault(line *surveyedLine, stay targetSet) *newFault {
	faults := r.faults[line.row]
	at := slices.IndexFunc(faults, func(fault newFault) bool { return fault.targets&stay != 0 })
	if at < 0 || textSum(faults[at].reason) == line.reasonSum {
		return nil
	}
	return &faults[at]
}

// replaceFile writes the lines that stay, or with none kept, removes the file. It spares one that someone has edited meanwhile.
func (r *replay) replaceFile(ctx context.Context, file surveyedFile, stays []targetSet, kept bool) error {
	blobs, staged := r.Env.Blobs, r.stageName(r.rejects.stagePrefix(), state.NewID(), 0)+".tmp"
	if kept {
		defer r.remove(ctx, []string{staged})
		if err := r.copyLines(ctx, file, stays, staged); err != nil {
			return err
		}
	}
	crash.Point("tidying")
	switch now, err := blobs.Stat(ctx, file.Path); {
	case err != nil:
		return err
	case now.Version != file.Version:
		return errChangedMeanwhile
	case kept:
		return blobs.Move(ctx, staged, file.Path)
	}
	return blobs.Remove(ctx, file.Path)
}

func (r *replay) copyLines(ctx context.Context, file surveyedFile, stays []targetSet, to string) error {
	created, err := r.Env.Blobs.Create(ctx, to)
	if err != nil {
		return err
	}
	defer created.Abort()
	out := bufio.NewWriterSize(created, 256<<10) // keeps the first error for Flush
	at := -1
	err = r.scan(ctx, file.Object, func(text []byte) error {
		if at++; at == len(stays) {
			return errChangedMeanwhile
		}
		switch line, stay := &r.lines[file.first+at], stays[at]; {
		case line.goes(stay):
		case r.changes(line, stay):
			s, err := parseReject(text)
			if err != nil {
				return err
			}
			r.restate(s, line, stay)
			return s.writeTo(out)
		default:
			_, _ = out.Write(text)
			_ = out.WriteByte('\n')
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return created.Close()
}

func (r *replay) restate(s *storedReject, line *surveyedLine, stay targetSet) {
	s.MissingFrom = slices.DeleteFunc(s.MissingFrom, func(key string) bool {
		i := r.targetIndex(key)
		return i >= 0 && !stay.has(i)
	})
	if fault := r.newFault(line, stay); fault != nil {
		s.Sink, s.Column, s.Reason = fault.sink, fault.column, fault.reason
	}
}
