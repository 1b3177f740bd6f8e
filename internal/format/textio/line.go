package textio

import (
	"bytes"

	"github.com/kakehi/kakehi/internal/record"
)

// Ending returns the length of the LF, CRLF or lone CR at data[at], or 0 if it takes more data to tell.
func Ending(data []byte, at int, atEOF bool) int {
	switch {
	case data[at] == '\n':
		return 1
	case at+1 < len(data) && data[at+1] == '\n':
		return 2
	case at+1 < len(data) || atEOF:
		return 1
	default:
		return 0
	}
}

// Line passes the next line, and returns it without its ending. At the end of the file ok is false.
func (w *Window) Line() (line []byte, ok bool, err error) {
	for {
		data, atEOF := w.Bytes()
		end, ending := w.lineEnd(data), 0
		if end < len(data) {
			ending = Ending(data, end, atEOF)
		}
		if end > record.MaxRowBytes {
			return nil, false, ErrLongRow
		}
		if ending > 0 || atEOF {
			w.Advance(end + ending)
			return data[:end:end], len(data) > 0, nil
		}
		if err := w.Fill(); err != nil {
			return nil, false, err
		}
	}
}

// lineEnd returns the index of the first CR or LF in the unread data, or else its length.
// Most files have no CR, so the search for one is not repeated for each line.
func (w *Window) lineEnd(data []byte) int {
	clean := int(min(max(0, w.noCRBefore-w.Offset()), int64(len(data))))
	if cr := bytes.IndexByte(data[clean:], '\r'); cr >= 0 {
		data = data[:clean+cr]
	}
	w.noCRBefore = w.Offset() + int64(len(data))
	if lf := bytes.IndexByte(data, '\n'); lf >= 0 {
		return lf
	}
	return len(data)
}
