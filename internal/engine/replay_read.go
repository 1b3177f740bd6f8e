package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
)

// rereader turns lines into batches for a lane. It is the lane's [intake].
type rereader struct {
	*replay
	lane *lane
	// config is nil for a source whose rows have no bytes.
	config connector.RowReader
	batch  *record.Batch

	// held are lines of one source and layout, and first is the first line that had those.
	held      []heldLine
	heldBytes int
	first     *storedReject
	source    *record.Source
	// parse is nil if parseErr says why no such row can be read.
	parse    connector.RowParser
	parseErr error
}

type heldLine struct {
	*storedReject
	offset int64
}

// readOwed passes the lane one line for each row that is due.
func (r *replay) readOwed(ctx context.Context, lane *lane) error {
	reader := &rereader{replay: r, lane: lane, batch: record.NewBatch(r.flow.Source), source: &record.Source{}}
	reader.config, _ = r.pipeline.Source.Config.(connector.RowReader)
	for _, file := range r.files {
		at := file.first - 1
		err := r.scan(ctx, file.Object, func(text []byte) error {
			if at++; at == file.end {
				return errChangedMeanwhile
			}
			if row := r.lines[at].row; row < 0 || r.rows[row].line != int32(at) || r.rows[row].due() == 0 {
				return nil
			}
			s, err := parseReject(text)
			if err != nil || r.place(&s.Meta) != r.lines[at].row {
				return errChangedMeanwhile
			}
			return reader.hold(s, int64(at), len(text))
		})
		if err != nil {
			return err
		}
	}
	return cmp.Or(reader.emit(), lane.flush(0))
}

var errChangedMeanwhile = errors.New("the file changed during the replay; replay again")

func (r *rereader) hold(s *storedReject, offset int64, size int) error {
	const mostLines, mostBytes = 4096, 4 << 20
	var id string
	if s.Meta.File != "" {
		id, offset, _ = s.Meta.place()
	}
	sameLayout := r.first != nil && s.storedLayout == r.first.storedLayout && bytes.Equal(s.Header, r.first.Header)
	sameSource := sameLayout && id == r.source.ID && s.Meta.File == r.source.File
	if !sameSource || len(r.held) == mostLines || r.heldBytes > mostBytes {
		if err := r.emit(); err != nil {
			return outputError{err}
		}
	}
	layout := r.source.Layout
	if !sameLayout {
		layout = &record.Layout{Format: s.Format, Delimiter: s.Delimiter, Width: s.Width}
		r.first = s
		r.parse, r.parseErr = r.newParser(s, layout)
	}
	if !sameSource {
		rank := r.source.Rank
		if id != r.source.ID {
			rank++
		}
		r.source = &record.Source{File: s.Meta.File, Modified: s.Meta.Modified, ID: id, Rank: rank, Layout: layout}
	}
	r.held, r.heldBytes = append(r.held, heldLine{s, offset}), r.heldBytes+size
	return nil
}

func (r *rereader) newParser(s *storedReject, layout *record.Layout) (_ connector.RowParser, err error) {
	switch {
	case s.Format == formatRow:
		parser, err := jsonl.NewOwnParser(r.batch.Schema)
		return parser.Parse, err
	case r.config == nil:
		return nil, fmt.Errorf("a %s source cannot read it; restore the source that it came from", r.pipeline.Source.Kind)
	case s.Header != nil:
		if layout.Header, err = r.decode(s, s.Header); err != nil {
			return nil, err
		}
	}
	return r.config.NewRowParser(r.batch.Schema, layout)
}

// emit writes the held lines, in the order that their rows had.
func (r *rereader) emit() error {
	if len(r.held) == 0 {
		return nil
	}
	// A file's bad rows are stored by who refused them, and so are a log's.
	slices.SortStableFunc(r.held, func(a, b heldLine) int {
		if x, y := a.Meta, b.Meta; x.Offset != nil && y.Offset != nil {
			return cmp.Or(strings.Compare(a.Commit, b.Commit), cmp.Compare(*x.Offset, *y.Offset))
		}
		return cmp.Or(a.Meta.PublishTime.Compare(b.Meta.PublishTime), cmp.Compare(a.offset, b.offset))
	})
	r.batch.Reset()
	r.batch.Layout, r.batch.Source = r.source.Layout, r.source
	for i, line := range r.held {
		origin := record.Origin{Offset: line.offset, Line: line.Meta.Line, Raw: line.Bytes}
		if line.Meta.File == "" {
			origin.Offset = int64(i)
		}
		text, err := r.restore(line.storedReject, &origin)
		if err != nil {
			r.batch.Reject(record.BadRow{Origin: origin, Reason: err.Error()})
			continue
		}
		r.parse(r.batch, text, origin)
	}
	clear(r.held)
	r.held, r.heldBytes = r.held[:0], 0
	if err := r.lane.write(r.batch, r); err != nil || !r.lane.full() {
		return err
	}
	return r.lane.flush(0)
}

// restore returns a line's row in UTF-8, and gives the origin its message.
func (r *rereader) restore(s *storedReject, origin *record.Origin) (text []byte, err error) {
	mended := s.textMended()
	if text = s.Bytes; mended {
		text = []byte(*s.Text)
	}
	if origin.Message, err = s.Meta.message(); origin.Message != nil && s.Format != formatRow {
		origin.Message.Data = text
	}
	switch {
	case err != nil || r.parseErr != nil:
		return nil, cmp.Or(err, r.parseErr)
	case (origin.Message != nil) != r.feed.Streams():
		return nil, fmt.Errorf("it did not come from a %s source; restore the one that it came from", r.pipeline.Source.Kind)
	case text == nil && s.Encoding == "":
		return nil, errors.New("its values were not kept, as the service refused it too late; add them as text, or load its input again")
	case mended && bytes.ContainsRune(text, utf8.RuneError):
		if _, err := r.texts.decode(s.Encoding, s.Bytes); err != nil {
			return nil, errors.New("its text still holds \uFFFD, which stands for bytes that could not be read; put the right characters there")
		}
	case !mended && (r.config == nil || r.config.TextEncoding() != ""):
		if text, err = r.decode(s, text); err != nil {
			return nil, err
		}
	}
	if s.Encoding == "" {
		err = checkKeys(r.batch.Schema, text, s.Format != formatRow)
	}
	return text, err
}

// decode reads bytes in the encoding that they were read in, or if they are not valid there, in the pipeline's new one.
func (r *rereader) decode(s *storedReject, raw []byte) ([]byte, error) {
	text, err := r.texts.decode(s.Encoding, raw)
	if now := r.rejects.encoding; err != nil && s.Declared == "" && now != "" {
		return r.texts.decode(now, raw)
	}
	return text, err
}

// checkKeys refuses a row of Parquet that lacks a column. It was stored with those of the schema then, and the rest would read as NULL.
func checkKeys(fields record.Schema, object []byte, byInputNames bool) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil {
		var list []json.RawMessage
		if json.Unmarshal(object, &list) == nil && len(list) > 0 {
			return checkKeys(fields, list[0], byInputNames)
		}
		return nil // it is NULL, or the parser says what is wrong
	}
	for i := range fields {
		name := fields[i].Name
		if byInputNames {
			name = fields[i].InputNames()[0]
		}
		value := member(members, name)
		if value == nil {
			return fmt.Errorf("it was stored without %s, which the schema did not read then; add that to its text, or load its file again", fault.Quote(name))
		}
		if fields[i].Type != record.Record {
			continue
		}
		if err := checkKeys(fields[i].Fields, value, byInputNames); err != nil {
			return err
		}
	}
	return nil
}

func member(members map[string]json.RawMessage, name string) json.RawMessage {
	if value, found := members[name]; found {
		return value
	}
	for key, value := range members {
		if record.FoldName(key) == record.FoldName(name) {
			return value
		}
	}
	return nil
}

func (r *rereader) wants(target int, origin *record.Origin) bool {
	return r.rows[r.rowOf(r.source, origin)].due().has(target)
}

func (r *rereader) share(target int, batch *record.Batch) *record.Batch {
	share := batch.Pick(func(row int) bool { return r.wants(target, &batch.Origins[row]) })
	if share.Len() == 0 {
		return nil
	}
	return share
}
