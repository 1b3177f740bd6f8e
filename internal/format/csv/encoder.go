package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// WriteOptions are the keys of a CSV file to be written. The zero value is the default.
type WriteOptions struct {
	Encoding  string `json:"encoding" doc:"For CSV: utf-8 by default, utf-8-bom for Excel, shift_jis and so on. A character that it lacks makes a bad row."`
	Delimiter string `json:"delimiter" doc:"For CSV: the character between cells, or tab. By default a comma, or a tab for .tsv."`
	Formulas  string `json:"formulas" enum:"escape,keep" doc:"For CSV: escape, the default, puts ' before a cell that a spreadsheet would run; keep leaves it, for a file that no one opens."`
}

// Validate checks the keys.
func (o *WriteOptions) Validate() error {
	if _, _, err := charset.ForWriting(o.Encoding); err != nil {
		return fault.Under("encoding", err)
	}
	return (&Options{Delimiter: o.Delimiter}).Validate()
}

// NewEncoder begins a file on w with its header. Rows end in CRLF, NULL is an empty cell, and a RECORD or a list is JSON.
func NewEncoder(w io.Writer, schema record.Schema, o WriteOptions) (format.Encoder, error) {
	encoding, mark, err := charset.ForWriting(o.Encoding)
	if err != nil {
		return nil, err
	}
	delimiter := cmp.Or((&Options{Delimiter: o.Delimiter}).delimiter(), ',')
	newWriter := func(schema record.Schema) *rowWriter {
		r := &rowWriter{schema: schema, delimiter: delimiter, escapes: o.Formulas != "keep"}
		// A spreadsheet splits at the separator of its own locale.
		for _, c := range []byte{delimiter, '"', '\r', '\n', ',', ';', '\t'} {
			r.quoted[c] = 1
		}
		for _, f := range schema {
			r.bare, r.shapes = append(r.bare, isBare(&f, delimiter)), append(r.shapes, jsonl.ShapeOf(f.Children()))
		}
		if !encoding.IsUTF8() {
			r.encoder = encoding.NewEncoder()
		}
		return r
	}
	names := namesOf(schema)
	header, bad := newWriter(names.Schema).appendRow(mark, names, 0)
	if bad != nil {
		return nil, fault.Under("encoding", fmt.Errorf("the name of %s", bad.Describe()))
	}
	_, err = w.Write(header)
	return format.NewRowEncoder(w, func() format.RowFunc { return newWriter(schema).appendRow }), err
}

// namesOf returns the header as a batch of one row.
func namesOf(schema record.Schema) *record.Batch {
	texts := make(record.Schema, len(schema))
	for i := range schema {
		texts[i] = record.Field{Name: schema[i].Name, Type: record.String}
	}
	names := record.NewBatch(texts)
	for i := range schema {
		names.Columns[i].AppendBytes([]byte(schema[i].Name))
	}
	return names
}

// isBare reports whether no value of the field needs quotes or, -Infinity aside, looks like a formula.
func isBare(f *record.Field, delimiter byte) bool {
	switch f.Type {
	case record.Int64, record.Float64, record.Numeric, record.BigNumeric, record.Bool, record.Date, record.Time, record.DateTime, record.Timestamp:
		return f.Mode != record.Repeated && !strings.ContainsRune("+-.:", rune(delimiter))
	default:
		return false
	}
}

type rowWriter struct {
	schema    record.Schema
	delimiter byte
	escapes   bool
	// quoted is 1 for each byte that calls for quotes. bare and shapes have an entry for each column.
	quoted [256]uint8
	bare   []bool
	shapes []jsonl.Shape
	// encoder is nil for UTF-8.
	encoder    *charset.Encoder
	cell, line []byte
}

// appendText appends a cell as it would stand with no quotes.
func (w *rowWriter) appendText(dst []byte, batch *record.Batch, column, row int) []byte {
	switch col := &batch.Columns[column]; {
	case col.IsNull(row):
		return dst
	case col.Elements != nil || col.Type == record.Record:
		return w.shapes[column].AppendValue(dst, col, row)
	default:
		return value.AppendText(dst, col, row)
	}
}

func (w *rowWriter) appendRow(dst []byte, batch *record.Batch, row int) ([]byte, *record.BadRow) {
	line := dst
	if w.encoder != nil {
		line = w.line[:0]
	}
	for column, bare := range w.bare {
		if column > 0 {
			line = append(line, w.delimiter)
		}
		switch col := &batch.Columns[column]; {
		case col.IsNull(row):
			if len(w.bare) == 1 { // most readers pass over an empty line
				line = append(line, `""`...)
			}
		case bare && (col.Type != record.Float64 || !math.IsInf(col.Floats[row], -1)):
			line = value.AppendText(line, col, row)
		default:
			line = w.protect(w.appendText(line, batch, column, row), len(line))
		}
	}
	if line = append(line, "\r\n"...); w.encoder == nil {
		return line, nil
	}
	w.line = line
	dst, err := w.encoder.Append(dst, line)
	if err == nil {
		return dst, nil
	}
	bad := &record.BadRow{Reason: err.Error()}
	for column := 0; bad.Column == "" && column < len(w.schema); column++ {
		w.cell = w.appendText(w.cell[:0], batch, column, row)
		if _, err := w.encoder.Append(nil, w.cell); err != nil {
			bad.Column, bad.Reason = w.schema[column].Name, fmt.Sprintf("%s: %s", fault.Quote(w.cell), err)
		}
	}
	return nil, bad
}

// protect quotes the cell at line[start:] if it needs that, and keeps it from being run as a formula.
func (w *rowWriter) protect(line []byte, start int) []byte {
	cell := line[start:]
	formula := w.escapes && isFormula(cell)
	if !formula && len(cell) > 0 && !w.needsQuotes(cell) {
		return line
	}
	w.cell = append(w.cell[:0], cell...)
	if line = append(line[:start], '"'); formula {
		line = append(line, '\'')
	}
	for text := range bytes.SplitAfterSeq(w.cell, []byte(`"`)) {
		line = append(append(line, text...), '"') // which doubles a quote, or closes the cell
	}
	return line
}

func (w *rowWriter) needsQuotes(cell []byte) bool {
	var found uint8
	q := &w.quoted
	for ; len(cell) >= 8; cell = cell[8:] {
		found |= q[cell[0]] | q[cell[1]] | q[cell[2]] | q[cell[3]] | q[cell[4]] | q[cell[5]] | q[cell[6]] | q[cell[7]]
	}
	for _, c := range cell {
		found |= q[c]
	}
	return found != 0
}

var scientific = regexp.MustCompile(`^-\d*\.?\d+[eE][-+]?\d+$`)

// isFormula goes by OWASP's list of what starts one. Japanese Excel takes the full-width signs too.
// A negative number is none, and nor is the lone "-" that means no value.
func isFormula(cell []byte) bool {
	switch first, _ := utf8.DecodeRune(cell); first {
	case ' ':
		return isFormula(bytes.TrimLeft(cell, " "))
	case '-':
		between := bytes.Trim(cell[1:], "0123456789") // spares most numbers the pattern
		return len(between) > 0 && string(between) != "." && !scientific.Match(cell)
	case '=', '+', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠':
		return true
	default:
		return false
	}
}
