package engine

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/state"
)

// stock is what a replay knows of the rejects' files: a few numbers for each line, and for each row.
type stock struct {
	files []surveyedFile
	lines []surveyedLine
	rows  []surveyedRow
	index map[rowKey]int32
	// commits lists the commits of the lines, once for each run of them.
	commits []string
	// tallies has an entry for each target.
	tallies                           []tally
	otherPipelines, otherDestinations []string
	// settledBefore gives the replay that settled a row for a partitioned target, before the row was rejected again.
	settledBefore map[rowTarget]string
	// taken has the files of each target's ledger.
	taken map[*state.Ledger]state.Files
	// reloaded caches [replay.wasReloaded] for one file.
	reloaded struct{ file, key string }
}

// surveyedFile has the lines from first up to end.
type surveyedFile struct {
	blob.Object
	first, end int
}

type surveyedLine struct {
	// row is -1 for a line of another pipeline.
	row, commit int32
	// Of the targets that it names, some are owed the row by it, and for some it is retired. It stays for the others.
	named, owed, retired targetSet
	// elsewhere says that it names a destination that is no target.
	elsewhere bool
	reasonSum uint32
}

// surveyedRow is a meta.id, which several lines may hold.
type surveyedRow struct {
	// line is the one that is read: the last that was mended, else the first that is owed, else -1.
	// commit is the latest of those that are owed.
	line, commit int32
	// mendSum is the checksum of the row as that line has it, if it was mended.
	mendSum uint32
	mended  bool
	// Settled targets have the row, or rightly do not. For those in kept, the tidying has kept a line.
	owed, settled, failed, kept targetSet
}

func (r *surveyedRow) due() targetSet { return r.owed &^ r.settled }

type rowTarget struct {
	row    int32
	target int
}

// rowKey stands for a row in memory and in receipts, so its making must not change.
type rowKey [16]byte

// keyOf tells apart messages of different topics that have the same id.
func keyOf(id, subscription string, published time.Time) rowKey {
	text := append(append(append(make([]byte, 0, 256), id...), 0), subscription...)
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(text, uint64(published.UnixMicro())))
	return rowKey(sum[:len(rowKey{})])
}

// rowOf returns the place of a row that was read from a line.
func (s *stock) rowOf(source *record.Source, origin *record.Origin) int32 {
	if m := origin.Message; m != nil {
		return s.index[keyOf(m.ID, m.Subscription, m.PublishTime)]
	}
	return s.index[keyOf(source.RowID(origin), "", time.Time{})]
}

func (r *replay) surveyAll(ctx context.Context) error {
	objects, err := r.Env.Blobs.List(ctx, blob.Join(r.rejects.path, rejectsPrefix))
	if err != nil {
		return fmt.Errorf("rejects: %w", err)
	}
	slices.SortFunc(objects, func(a, b blob.Object) int { return strings.Compare(a.Path, b.Path) })
	r.index, r.settledBefore, r.tallies = map[rowKey]int32{}, map[rowTarget]string{}, make([]tally, len(r.targets))
	r.taken = map[*state.Ledger]state.Files{}
	for _, t := range r.targets {
		if r.taken[r.debts(t)], err = r.state.Files(ctx, r.debts(t)); err != nil {
			return err
		}
	}
	for _, object := range objects {
		if !strings.HasSuffix(object.Path, rejectsSuffix) {
			continue
		}
		file := surveyedFile{Object: object, first: len(r.lines)}
		err := r.scan(ctx, object, func(text []byte) error { return r.surveyLine(text, file.first) })
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
		if file.end = len(r.lines); file.end > file.first {
			r.files = append(r.files, file)
		}
	}
	r.summary.Files = len(r.files)
	for i := range r.targets {
		if err := r.readReceipts(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

// scan passes on the lines of a file that are not blank. Its errors name the line, but for an [outputError].
func (r *replay) scan(ctx context.Context, object blob.Object, visit func(text []byte) error) error {
	body, err := r.Env.Blobs.Open(ctx, object, 0, -1)
	if err != nil {
		return fmt.Errorf("%s: %w", object.Path, err)
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	lines.Buffer(make([]byte, 0, 64<<10), 16*record.MaxRowBytes)
	for number := 1; lines.Scan(); number++ {
		if text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))); len(text) > 0 && ctx.Err() == nil {
			err = visit(text)
		}
		if output, ok := errors.AsType[outputError](err); ok {
			return output.error
		} else if err != nil {
			return fmt.Errorf("%s:%d: %w", object.Path, number, err)
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", object.Path, err)
	}
	return nil
}

// surveyLine returns [errEnough] if the file, whose lines start at first, is another pipeline's.
func (r *replay) surveyLine(text []byte, first int) error {
	s, err := parseReject(text)
	if s.Pipeline != "" && s.Pipeline != r.pipeline.Name {
		if r.otherPipelines = appendNew(r.otherPipelines, s.Pipeline); len(r.lines) == first {
			return errEnough
		}
		r.lines = append(r.lines, surveyedLine{row: -1})
		return nil
	} else if err != nil {
		return err
	}
	if len(r.commits) == 0 || r.commits[len(r.commits)-1] != s.Commit {
		r.commits = append(r.commits, s.Commit)
	}
	line := surveyedLine{row: r.place(&s.Meta), commit: int32(len(r.commits) - 1), reasonSum: textSum(s.Reason)}
	for _, key := range s.MissingFrom {
		i := r.targetIndex(key)
		if i < 0 {
			line.elsewhere, r.otherDestinations = true, appendNew(r.otherDestinations, key)
			continue
		}
		verdict := r.judge(r.targets[i], s)
		r.tallies[i][verdict]++
		if line.named |= only(i); verdict == owed {
			line.owed |= only(i)
		} else if verdict == retired {
			line.retired |= only(i)
		}
	}
	row := &r.rows[line.row]
	if s.textMended() || s.bytesMended(&r.texts) {
		sum := textSum(*s.Text + string(s.Bytes))
		if row.mended && row.mendSum != sum && r.commits[r.lines[row.line].commit] == s.Commit {
			return s.mendedTwice()
		}
		row.line, row.mended, row.mendSum = int32(len(r.lines)), true, sum
	} else if row.line < 0 && line.owed != 0 {
		row.line = int32(len(r.lines))
	}
	if line.owed != 0 && (row.owed == 0 || s.Commit > r.commits[row.commit]) {
		row.commit = line.commit
	}
	row.owed |= line.owed
	r.lines = append(r.lines, line)
	return nil
}

// mendedTwice is the error for a line that was copied to make two rows of one, or is one of those that several sinks refused.
func (s *storedReject) mendedTwice() error {
	remedy := "make them alike"
	if s.Meta.File != "" && s.Encoding != "" { // the id ends in a byte's offset, and no row starts at the next
		remedy += ", or if they are two rows, add 1 to the number that ends this one's meta.id"
	}
	return fmt.Errorf("an earlier line mends the same row in another way, and only one would arrive; %s", remedy)
}

func appendNew(names []string, name string) []string {
	const most = 20
	if len(names) == most || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// place returns that of a row, which it adds if it is new.
func (s *stock) place(meta *storedMeta) int32 {
	key := keyOf(meta.ID, "", time.Time{})
	if meta.File == "" {
		key = keyOf(meta.ID, meta.Subscription, meta.PublishTime)
	}
	at, known := s.index[key]
	if !known {
		at = int32(len(s.rows))
		s.index[key], s.rows = at, append(s.rows, surveyedRow{line: -1})
	}
	return at
}
