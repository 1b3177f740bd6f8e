package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
)

// The search for a header ends at the first of these.
const (
	searchLines = 1000
	searchBytes = 1 << 20
	searchWork  = 32 << 20
	workPerCell = 64
)

// header is a run of rows that may be the file's header.
type header struct {
	start, end int
	topEnd     int // where its first row ends
	delimiter  byte
	width      int
	// raw has the cells of each row as they stand. text has them decoded, and blank up to width.
	raw, text [][]string
	badBytes  error

	// columns has the index of each field's cell, and missing the indexes of the fields that have none.
	columns, missing []int
	// namedToBottom says that some field's names reach the last row, which is then surely no row of data.
	namedToBottom bool
	// conflict says why a header with nothing missing cannot be used.
	conflict error
}

// findHeader passes everything up to the end of the first header that holds the schema's names.
// It tries each line, not each row, since a title may hold a stray quote.
func (h *head) findHeader() (*table, error) {
	var nearest *header
	h.work = 0
	for at, tried := 0, 0; tried < searchLines && at < searchBytes && h.work < searchWork && !h.endsAt(at); tried++ {
		found := h.bestHeader(at)
		if found != nil && len(found.missing) == 0 {
			return h.chooseHeader(found)
		}
		nearest = nearer(nearest, found)
		size := h.lineSize(at)
		if size == 0 {
			break
		}
		at += size
	}
	return nil, h.notFound(nearest)
}

// bestHeader reads a header at at under each delimiter, and returns the nearest to the schema, if any.
func (h *head) bestHeader(at int) (best *header) {
	if h.emptyAt(at) {
		return nil
	}
	for _, delimiter := range h.delimiters {
		if found := h.headerAt(at, delimiter); found != nil {
			h.match(found)
			best = nearer(best, found)
		}
	}
	return best
}

// nearer returns the header with fewer names missing, else the wider, else the first. Either may be nil.
func nearer(first, second *header) *header {
	if first == nil || second != nil && cmp.Or(len(second.missing)-len(first.missing), first.width-second.width) < 0 {
		return second
	}
	return first
}

// chooseHeader settles where a header of several rows starts. Blank or repeated cells can let the names fit
// a little too high up, so the runs of rows that overlap the first fit are tried too.
func (h *head) chooseHeader(first *header) (*table, error) {
	var chosen *header
	for found := first; found != nil; found = h.bestHeader(h.pastBlankLines(found.topEnd)) {
		if len(found.missing) == 0 {
			h.refuseData(found)
		}
		if len(found.missing) == 0 && found.conflict == nil {
			if chosen != nil {
				return nil, fmt.Errorf("the header could start at line %d or at line %d; set skip to the number of rows above it",
					h.lineAt(chosen.start), h.lineAt(found.start))
			}
			chosen = found
		}
		if found.topEnd >= first.end {
			break
		}
	}
	return h.accept(cmp.Or(chosen, first))
}

func (h *head) pastBlankLines(at int) int {
	for {
		if row, ok := h.row(at, h.delimiters[0]); !ok || len(bytes.Trim(row, "\r\n")) > 0 {
			return at
		}
		at += h.scanner.next
	}
}

// headerAt reads header_rows rows, or returns nil if they are not there or not well formed.
func (h *head) headerAt(at int, delimiter byte) *header {
	found := &header{start: at, end: at, delimiter: delimiter}
	for range h.options.HeaderRows {
		found.end = h.pastBlankLines(found.end)
		row, ok := h.row(found.end, delimiter)
		if !ok {
			return nil
		}
		s := &h.scanner
		raw, text := make([]string, s.count), make([]string, s.count)
		for i := range s.cells {
			content := s.content(row, s.cells[i])
			decoded, err := h.charset.Append(nil, content)
			raw[i], text[i], found.badBytes = string(content), string(decoded), cmp.Or(found.badBytes, err)
		}
		found.raw, found.text = append(found.raw, raw), append(found.text, text)
		found.end += len(row)
		found.topEnd, found.width = cmp.Or(found.topEnd, found.end), max(found.width, s.count)
		h.work += workPerCell * s.count
	}
	for i, row := range found.text {
		found.text[i] = append(row, make([]string, found.width-len(row))...)
	}
	return found
}

// refuseData sets a conflict if the header's last row, which the schema does not name, reads as data.
func (h *head) refuseData(found *header) {
	if found.namedToBottom || found.conflict != nil {
		return
	}
	last, values := found.text[len(found.text)-1], 0
	for i, column := range found.columns {
		if h.schema[i].Type == record.String || h.schema[i].Type == record.Bytes || last[column] == "" {
			continue
		}
		scratch := record.NewColumn(&h.schema[i])
		if h.fields[i].parser.Append(&scratch, []byte(last[column])) != nil {
			return
		}
		if !scratch.IsNull(0) {
			values++
		}
	}
	switch {
	case values == 0:
	case h.options.HeaderRows == 1:
		found.conflict = fmt.Errorf("its cells read as data, such as %s; set header: false", fault.Quote(strings.Join(last, string(found.delimiter))))
	default:
		found.conflict = fmt.Errorf("its last row reads as data: %s; lower header_rows, which does not count titles",
			fault.Quote(strings.Join(last, string(found.delimiter))))
	}
}

// accept passes the header, unless it has a fault.
func (h *head) accept(found *header) (*table, error) {
	if err := cmp.Or(found.badBytes, found.conflict); err != nil {
		return nil, fmt.Errorf("the header at line %d: %w", h.lineAt(found.start), err)
	}
	t := newTable(found.delimiter, found.width, found.columns, found.label)
	raw, _ := h.peek(found.start, found.end-found.start)
	t.header, t.layout.Header = found.raw, bytes.Clone(raw)
	h.pass(found.end)
	return t, nil
}

// label joins a column's header cells.
func (found *header) label(column int) string {
	return strings.Join(slices.DeleteFunc(cellsAt(found.text, column), isBlank), " / ")
}

func cellsAt(rows [][]string, column int) []string {
	cells := make([]string, len(rows))
	for i, row := range rows {
		cells[i] = row[column]
	}
	return cells
}

func isBlank(name string) bool { return strings.TrimSpace(name) == "" }
