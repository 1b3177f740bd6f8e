package csv

import (
	"bytes"
	"slices"
)

const (
	guessBytes = 64 << 10
	// After guessRows good rows, a line is taken to have started a row, whatever quote follows.
	guessRows = 8
)

// guessStart moves from the start of a line to what is most likely the start of a row, and returns its offset.
// A wrong guess costs time and nothing else: the range is read again.
func (r *rowReader) guessStart() (int64, error) {
	data, atEOF, err := r.window.Peek(guessBytes)
	if err != nil {
		return r.window.Offset(), err
	}
	// The line either starts a row or continues a quoted cell. Try the second by putting the quote back.
	inside := slices.Concat([]byte(`"`), data)
	if r.scanner.scan(inside, atEOF) && r.scanner.malformed == 0 && r.scanner.count <= r.table.width {
		if rest := r.scanner.next - 1; !r.startsWithRows(data, atEOF, rest) {
			r.window.Advance(rest)
		}
	}
	return r.window.Boundary()
}

// startsWithRows reports whether the first size bytes of data read as rows with nothing odd about them.
func (r *rowReader) startsWithRows(data []byte, atEOF bool, size int) bool {
	s := &r.scanner
	for at, rows := 0, 0; at < size && rows < guessRows; at += s.next {
		row := data[at:]
		if !s.scan(row, atEOF) || s.malformed > 0 {
			return false
		}
		if s.empty {
			continue
		}
		strayQuote := func(c cell) bool { return !isQuoted(row, c) && bytes.IndexByte(c.Of(row), '"') >= 0 }
		if s.count != r.table.width || slices.ContainsFunc(s.cells, strayQuote) {
			return false
		}
		rows++
	}
	return true
}
