// Package textio holds what the text formats share: a window that moves over a range of a file,
// the finding of line ends, and batches of bounded size.
package textio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"unicode/utf8"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

const (
	// HeadBytes is how much of its start a file is asked for, by a range that starts later.
	HeadBytes = 64 << 10

	bufferBytes = 256 << 10
	// mostBytes holds the longest row, its CRLF, and a byte to see past a lone CR.
	mostBytes = record.MaxRowBytes + 3
	// endMark is the Ctrl-Z that DOS programs put at the end of a file.
	endMark = 0x1A
)

// ErrLongRow is the fault of a row past [record.MaxRowBytes].
var ErrLongRow = fmt.Errorf("the row is longer than the limit of %d MiB; check the file's format and encoding", record.MaxRowBytes>>20)

var (
	buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}
	// longBuffers serve the ranges that meet a long row. Growing one for each would leave twice the row as garbage.
	longBuffers = sync.Pool{New: func() any { return new([mostBytes]byte) }}
)

// Window shows the unread part of a file, a buffer at a time, in an encoding that extends ASCII.
type Window struct {
	// Encoding is that of the bytes shown.
	Encoding *charset.Encoding
	// BeforeMove, if set, is called before bytes that were shown are overwritten.
	BeforeMove func() error

	file       format.File
	body       io.Closer
	src        io.Reader
	transcoded bool

	pooled *[bufferBytes]byte
	long   *[mostBytes]byte // nil until it is needed
	buf    []byte
	next   int   // of the first unread byte in buf
	base   int64 // the offset of buf in the file
	eof    bool
	marked bool // an endMark was taken off buf
	// noCRBefore is an offset up to which the unread bytes are known to hold no CR.
	noCRBefore int64
}

// Open returns a window on the start of the file, past any byte-order mark, for the reading of r.
// A file whose encoding does not extend ASCII is shown as UTF-8, and offsets count those bytes.
func Open(file format.File, enc *charset.Encoding, r format.Range) (*Window, error) {
	w := &Window{file: file, pooled: buffers.Get().(*[bufferBytes]byte)}
	if err := w.start(enc, r); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Window) start(declared *charset.Encoding, r format.Range) error {
	length := int64(HeadBytes)
	if r.Start == 0 {
		length = w.lengthFor(0, r.End)
	}
	if err := w.open(0, length); err != nil {
		return err
	}
	if err := w.read(utf8.UTFMax, HeadBytes/2); err != nil {
		return err
	}
	head := w.buf
	if w.marked { // in another encoding it may be half of a character
		head = head[:len(head)+1]
	}
	enc, mark, err := declared.ForFile(head)
	if err != nil {
		return err
	}
	w.Encoding, w.next = enc, mark
	if w.transcoded = !enc.ExtendsASCII(); w.transcoded {
		rest := io.Reader(bytes.NewReader(bytes.Clone(head[mark:])))
		if !w.eof {
			rest = io.MultiReader(rest, w.src)
		}
		w.src, w.Encoding = enc.Transcode(rest)
		w.buf, w.next, w.base, w.eof, w.marked = w.buf[:0], 0, int64(mark), false, false
	}
	if r.Start == 0 && !w.Encoding.IsUTF8() {
		return w.refuseUTF8()
	}
	return nil
}

// refuseUTF8 fails a file whose bad bytes are all good UTF-8. Rejecting just the rows that hold them
// would load the others garbled.
func (w *Window) refuseUTF8() error {
	head, whole, err := w.Peek(HeadBytes)
	if err != nil {
		return err
	}
	if !whole {
		head = head[:bytes.LastIndexAny(head, "\r\n")+1]
	}
	if !utf8.Valid(head) {
		return nil
	}
	if _, err := w.Encoding.NewDecoder().Append(nil, head); err != nil {
		return fmt.Errorf("the file is not valid %s, but it is valid UTF-8; set encoding to utf-8", w.Encoding.Name())
	}
	return nil
}

func (w *Window) open(offset, length int64) error {
	body, err := w.file.Open(offset, length)
	if err != nil {
		return err
	}
	if w.body != nil {
		w.body.Close()
	}
	w.body, w.src = body, body
	w.buf, w.next, w.base, w.eof, w.marked = w.pooled[:0], 0, offset, false, false
	w.noCRBefore = 0
	return nil
}

// lengthFor allows for the last read of a range, which runs on past its end.
func (w *Window) lengthFor(start, end int64) int64 {
	size := w.file.Size()
	if size < 0 {
		return math.MaxInt64
	}
	return min(size, max(start, min(end, size))+bufferBytes) - start
}

// Close releases the file and the buffer.
func (w *Window) Close() {
	if w.body != nil {
		w.body.Close()
	}
	buffers.Put(w.pooled)
	if w.long != nil {
		longBuffers.Put(w.long)
	}
}

// Bytes returns what has been read and not yet passed, and whether that is all the rest of the file.
func (w *Window) Bytes() (data []byte, atEOF bool) { return w.buf[w.next:], w.eof }

// Advance passes n bytes.
func (w *Window) Advance(n int) { w.next += n }

// Offset returns the place of the first byte not yet passed.
func (w *Window) Offset() int64 { return w.base + int64(w.next) }

// Peek is like Bytes, but returns exactly n bytes unless the file ends first. n is at most [record.MaxRowBytes].
func (w *Window) Peek(n int) (data []byte, atEOF bool, err error) {
	for len(w.buf)-w.next < n && !w.eof {
		if err := w.read(n, max(n, HeadBytes/2)); err != nil {
			return nil, false, err
		}
	}
	data, _ = w.Bytes()
	return data[:min(n, len(data))], len(data) < n, nil
}

// Fill shows more of a row that is not yet whole, or returns [ErrLongRow].
// It at least doubles what is shown, so that scanning the row afresh each time takes linear time.
func (w *Window) Fill() error {
	shown := len(w.buf) - w.next
	if shown >= mostBytes {
		return ErrLongRow
	}
	least := min(2*shown+1, mostBytes)
	return w.read(least, max(least, bufferBytes))
}

// read goes on until the window shows between least and most bytes, or the file ends.
func (w *Window) read(least, most int) error {
	if w.next+least > cap(w.buf) {
		if err := w.makeRoom(least); err != nil {
			return err
		}
	}
	for len(w.buf)-w.next < least && !w.eof {
		n, err := w.src.Read(w.buf[len(w.buf):min(cap(w.buf), w.next+most)])
		w.buf = w.buf[:len(w.buf)+n]
		if w.eof = errors.Is(err, io.EOF); err != nil && !w.eof {
			return err
		}
	}
	if last := len(w.buf) - 1; w.eof && last >= w.next && w.buf[last] == endMark {
		w.buf, w.marked = w.buf[:last], true
	}
	return nil
}

func (w *Window) makeRoom(size int) error {
	if w.BeforeMove != nil {
		if err := w.BeforeMove(); err != nil {
			return err
		}
	}
	room := w.buf[:0]
	switch {
	case size <= cap(room):
	case size <= 4*bufferBytes:
		room = make([]byte, 0, 2*size)
	default:
		if w.long == nil {
			w.long = longBuffers.Get().(*[mostBytes]byte)
		}
		room = w.long[:0]
	}
	w.base += int64(w.next)
	w.buf, w.next = append(room, w.buf[w.next:]...), 0
	return nil
}
