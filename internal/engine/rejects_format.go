package engine

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
)

// rejectsVersion is that of [storedReject].
const rejectsVersion = 1

// formatRow is the format of a row that had no bytes of its own, and is given by its columns as JSON.
const formatRow = "row"

// storedReject is one line of a rejects file.
type storedReject struct {
	Version int `json:"version"`
	// Text is Bytes in UTF-8, for a person to read and to mend. It is nil for binary data.
	Text   *string `json:"text,omitzero"`
	Column string  `json:"column,omitempty"`
	Reason string  `json:"reason"`
	// Sink is the kind of the sink that refused the row, if one did.
	Sink string     `json:"sink,omitempty"`
	Meta storedMeta `json:"meta"`
	// MissingFrom lists the destinations that lack the row, by their keys in the state.
	MissingFrom []string `json:"missing_from"`
	Pipeline    string   `json:"pipeline"`
	Commit      string   `json:"commit"`
	storedLog
	storedLayout
	Header []byte `json:"header,omitempty"`
	// Bytes is the row as it stood in its file, or the message's data.
	Bytes []byte `json:"bytes"`
	// TextSum is the checksum that Text was stored with.
	TextSum *uint32 `json:"text_crc32,omitempty"`
}

// storedLog names a row's log as the state does.
type storedLog struct {
	Log            string `json:"log,omitempty"`
	LogIncarnation string `json:"log_incarnation,omitempty"`
}

// storedLayout is what it takes, with the header, to read a row again.
type storedLayout struct {
	Format   string `json:"format,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	// Declared is the pipeline's encoding, if a byte-order mark or transcoding made the row's another.
	Declared  string `json:"declared_encoding,omitempty"`
	Delimiter string `json:"delimiter,omitempty"`
	Width     int    `json:"width,omitzero"`
}

// storedMeta is a row's origin, under the names that expressions use.
type storedMeta struct {
	ID       string    `json:"id"`
	File     string    `json:"file,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
	Line     int64     `json:"line,omitzero"`

	Subscription string    `json:"subscription,omitempty"`
	Partition    *int64    `json:"partition,omitempty"`
	Offset       *int64    `json:"offset,omitempty"`
	Key          []byte    `json:"key,omitzero"`
	PublishTime  time.Time `json:"publish_timestamp,omitzero"`
	// EventTime is text, since its year may be the very fault.
	EventTime  string            `json:"event_timestamp,omitempty"`
	Attributes []storedAttribute `json:"attributes,omitempty"`
}

type storedAttribute struct {
	Key string `json:"key"`
	// KeyBytes stands for a key that is not UTF-8.
	KeyBytes []byte   `json:"key_bytes,omitempty"`
	Values   [][]byte `json:"values"`
}

var storedOptions = json.JoinOptions(json.FormatNilSliceAsNull(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.EscapeForJS(true))

// writeTo writes the line.
func (s *storedReject) writeTo(out *bufio.Writer) error {
	return cmp.Or(json.MarshalWrite(out, s, storedOptions), out.WriteByte('\n'))
}

func textSum(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

func (f *rejectsFile) stored(r *reject) storedReject {
	layout := r.source.Layout
	stored := storedReject{
		Version: rejectsVersion, Pipeline: f.folder.run.pipeline.Name, Commit: f.commit, MissingFrom: r.missingFrom,
		Column: r.Column, Reason: r.Reason, Sink: r.sinkKind(), Meta: r.meta(), Header: layout.Header, Bytes: r.Raw, storedLog: f.folder.log,
		storedLayout: storedLayout{Format: layout.Format, Encoding: layout.Encoding, Delimiter: layout.Delimiter, Width: layout.Width},
	}
	if r.rendered {
		stored.Format = formatRow
	}
	if layout.Encoding != "" && layout.Encoding != f.folder.encoding {
		stored.Declared = f.folder.encoding
	}
	if stored.Bytes == nil && r.Message != nil {
		stored.Bytes = r.Message.Data
	}
	if stored.Bytes != nil && (stored.Format != "" || utf8.Valid(stored.Bytes)) {
		text := f.texts.show(layout.Encoding, stored.Bytes)
		stored.Text, stored.TextSum = &text, new(textSum(text))
	}
	return stored
}

func (r *reject) meta() storedMeta {
	m := r.Message
	if m == nil {
		return storedMeta{ID: r.id, File: r.source.File, Modified: r.source.Modified, Line: r.source.LinesBefore + r.Line}
	}
	meta := storedMeta{ID: r.id, Subscription: m.Subscription, Key: m.Key, PublishTime: m.PublishTime.UTC()}
	if m.Offset >= 0 {
		meta.Partition, meta.Offset = &m.Partition, &m.Offset
	}
	if !m.EventTime.IsZero() {
		meta.EventTime = m.EventTime.UTC().Format(time.RFC3339Nano)
	}
	for _, attribute := range m.Attributes {
		stored := storedAttribute{Key: attribute.Key, Values: attribute.Values}
		if !utf8.ValidString(attribute.Key) {
			stored.KeyBytes = []byte(attribute.Key)
		}
		meta.Attributes = append(meta.Attributes, stored)
	}
	return meta
}

// message returns the message that the row came from, without its data, even with an error. It is nil for a row of a file.
func (s *storedMeta) message() (m *record.Message, err error) {
	if s.File != "" {
		return nil, nil
	}
	m = &record.Message{ID: s.ID, Subscription: s.Subscription, Partition: record.None, Offset: record.None, Key: s.Key, PublishTime: s.PublishTime}
	if s.Partition != nil && s.Offset != nil {
		m.Partition, m.Offset = *s.Partition, *s.Offset
	}
	for _, attribute := range s.Attributes {
		m.Attributes = append(m.Attributes, record.Attribute{Key: cmp.Or(string(attribute.KeyBytes), attribute.Key), Values: attribute.Values})
	}
	if s.EventTime != "" && m.EventTime.UnmarshalText([]byte(s.EventTime)) != nil {
		err = errors.New("meta.event_timestamp is no time from the year 1 to 9999; correct it, or remove it")
	}
	return m, err
}

// render stands in for the bytes of a row of the batch that had none of its own, such as one of Parquet.
func (r *reject) render(batch *record.Batch) {
	if r.Raw != nil || batch.Layout.Format != "json" {
		return
	}
	row, found := slices.BinarySearchFunc(batch.Origins, r.Offset, func(o record.Origin, offset int64) int { return cmp.Compare(o.Offset, offset) })
	if found {
		r.Raw, r.rendered = jsonl.ShapeOf(batch.Schema).AppendRow(nil, batch.Columns, row), true
	}
}

// parseReject returns what it could read, even with an error.
func parseReject(text []byte) (*storedReject, error) {
	var s storedReject
	err := json.Unmarshal(text, &s, jsontext.AllowDuplicateNames(true))
	switch {
	case s.Version > rejectsVersion:
		return &s, fmt.Errorf("it was written by a newer Kakehi (format %d; this one reads up to %d); upgrade Kakehi", s.Version, rejectsVersion)
	case err != nil && !utf8.Valid(text):
		return &s, errors.New("it is not UTF-8; save the file as UTF-8")
	case err != nil:
		return &s, fmt.Errorf("it is not a reject (%w); each is one JSON object on one line, with a quote in its text written as \\\"", err)
	case s.Version < 1 || s.Meta.ID == "" || s.Pipeline == "" || s.Commit == "" || s.MissingFrom == nil:
		return &s, errors.New("it lacks version, pipeline, commit, meta.id or missing_from; restore it, and change only its text")
	}
	if _, _, ok := s.Meta.place(); !ok && s.Meta.File != "" {
		return &s, errors.New("its meta.id is not that of a file's row; restore it, and change only its text")
	}
	return &s, nil
}

func (s *storedReject) textMended() bool {
	return s.Text != nil && (s.TextSum == nil || *s.TextSum != textSum(*s.Text))
}

func (s *storedReject) bytesMended(texts *rowTexts) bool {
	return s.Text != nil && *s.Text != texts.show(s.Encoding, s.Bytes)
}

// place takes apart the id of a file's row, as [record.Source.RowID] makes it.
func (s *storedMeta) place() (source string, offset int64, ok bool) {
	source, digits, _ := strings.Cut(s.ID, "-")
	offset, err := strconv.ParseInt(digits, 10, 64)
	return source, offset, err == nil && strconv.FormatInt(offset, 10) == digits
}
