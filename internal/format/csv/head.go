package csv

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
)

const (
	// headStep is how much of the head is looked at first, and the longest that a quoted cell may be there.
	headStep = 16 << 10
	// maxHeadBytes bounds what comes before the first row of data.
	maxHeadBytes = record.MaxRowBytes / 2
)

// sepLine is the first line by which a file tells Excel its delimiter.
var sepLine = regexp.MustCompile(`^(?i)"?sep=([^\r\n])"?[,;\t|]*(?:[\r\n]|$)`)

// table is what the head of a file says about its rows. It does not change.
type table struct {
	delimiter byte
	width     int
	// columns has the index of each field's cell, and unused those of the other cells.
	columns, unused []int
	// header has the cells of the header's rows, not decoded.
	header [][]string
	// headLines counts the lines before the data.
	headLines int64
	layout    record.Layout
}

// head reads what comes before the data. Its offsets count from the first byte that the window has not passed.
type head struct {
	*decoder
	fields     []field
	window     *textio.Window
	scanner    scanner
	charset    *charset.Decoder
	delimiters []byte
	lines      int64 // those passed
	work       int   // bytes scanned, or their equal
	tooWide    int   // the cells of the widest row past maxCells
	// err is the first failure to read, after which the file seems to end.
	err error
}

// readHead moves the window from the start of a file to the start of its data.
func (d *decoder) readHead(w *textio.Window, fields []field) (*table, error) {
	// Files that are loaded together mostly start alike, and matching the names is much of the work on a small one.
	if t := d.lastTable.Load(); t != nil && t.layout.Encoding == w.Encoding.Name() {
		if start, _, err := w.Peek(len(t.layout.Header)); err != nil || bytes.Equal(start, t.layout.Header) {
			w.Advance(len(start))
			return t, err
		}
	}
	h := &head{
		decoder: d, fields: fields, window: w, delimiters: []byte(",;\t|"),
		scanner: scanner{enc: w.Encoding}, charset: w.Encoding.NewDecoder(),
	}
	t, err := h.read()
	if h.err != nil {
		return nil, h.err
	}
	if err != nil {
		return nil, err
	}
	t.headLines, t.layout.Width = h.lines, t.width
	t.layout.Format, t.layout.Encoding, t.layout.Delimiter = "csv", w.Encoding.Name(), string(t.delimiter)
	// Nothing that follows can change what such a head says.
	if d.byName && t.headLines == 1 && bytes.HasSuffix(t.layout.Header, []byte("\n")) {
		d.lastTable.Store(t)
	}
	return t, nil
}

func (h *head) read() (*table, error) {
	start, _ := h.peek(0, headStep)
	if err := otherFormat(start); err != nil {
		return nil, err
	}
	skip := h.options.Skip
	if sep := sepLine.FindSubmatch(start); sep != nil && canDelimit(rune(sep[1][0])) {
		h.delimiters, skip = []byte{sep[1][0]}, max(skip, 1)
	}
	if given := h.options.delimiter(); given != 0 {
		h.delimiters = []byte{given}
	}
	for ; skip > 0 && !h.endsAt(0); skip-- {
		size := h.lineSize(0)
		if size == 0 {
			return nil, fmt.Errorf("line %d is too long to skip; check the file's format and encoding", h.lines+1)
		}
		for _, delimiter := range h.delimiters {
			if _, ok := h.row(0, delimiter); ok {
				size = max(size, h.scanner.next)
			}
		}
		h.pass(size)
	}
	for !h.endsAt(0) && h.emptyAt(0) {
		h.pass(h.scanner.next)
	}
	switch {
	case h.endsAt(0):
		return &table{delimiter: h.delimiters[0]}, nil
	case h.byName:
		return h.findHeader()
	default:
		return h.byPosition()
	}
}

// peek returns size bytes from at, or fewer and true if the file ends first.
func (h *head) peek(at, size int) (data []byte, atEOF bool) {
	if h.err == nil {
		data, atEOF, h.err = h.window.Peek(at + size)
	}
	if h.err != nil {
		return nil, true
	}
	return data[at:], atEOF
}

func (h *head) endsAt(at int) bool {
	data, _ := h.peek(at, 1)
	return len(data) == 0
}

// pass moves the window on by whole lines.
func (h *head) pass(size int) {
	data, _ := h.peek(0, size)
	h.lines += countBreaks(data)
	if len(data) > 0 && data[len(data)-1] != '\n' && data[len(data)-1] != '\r' {
		h.lines++
	}
	h.window.Advance(len(data))
}

// lineAt returns the number of the line that starts at at.
func (h *head) lineAt(at int) int64 {
	data, _ := h.peek(0, at)
	return h.lines + countBreaks(data) + 1
}

// lineSize measures a line with its ending, whatever quotes it holds. It is 0 for one that is too long.
func (h *head) lineSize(at int) int {
	for size := headStep; at+size <= maxHeadBytes; size *= 2 {
		data, atEOF := h.peek(at, size)
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 && textio.Ending(data, end, atEOF) > 0 {
			return end + textio.Ending(data, end, atEOF)
		}
		if atEOF {
			return len(data)
		}
	}
	return 0
}

// row scans the row at at, and returns its bytes if it is well formed.
func (h *head) row(at int, delimiter byte) ([]byte, bool) {
	s := &h.scanner
	s.delimiter = delimiter
	for size := headStep; at+size <= maxHeadBytes; size *= 2 {
		data, atEOF := h.peek(at, size)
		if s.scan(data, atEOF) {
			if h.work += s.next; s.count > maxCells {
				h.tooWide = max(h.tooWide, s.count)
			}
			return data[:s.next], len(data) > 0 && s.malformed == 0 && s.count <= maxCells
		}
		h.work += len(data)
		if atEOF || s.openQuote >= 0 && len(data)-s.openQuote > headStep {
			break
		}
	}
	return nil, false
}

// emptyAt reports whether the row is empty under some delimiter. If so, the scanner has just read it.
func (h *head) emptyAt(at int) bool {
	return slices.ContainsFunc(h.delimiters, func(delimiter byte) bool {
		_, ok := h.row(at, delimiter)
		return ok && h.scanner.empty
	})
}

// newTable describes rows of width cells, of which the fields take those in columns.
// A column with no label is known by its position.
func newTable(delimiter byte, width int, columns []int, label func(column int) string) *table {
	t := &table{delimiter: delimiter, width: width, columns: columns}
	used := make([]bool, width)
	for _, column := range columns {
		used[column] = true
	}
	for column := range width {
		if used[column] {
			continue
		}
		name := strings.TrimSpace(label(column))
		if name == "" {
			name = fmt.Sprintf("column %d", column+1)
		}
		t.unused, t.layout.Unused = append(t.unused, column), append(t.layout.Unused, name)
	}
	return t
}
