package csv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
)

const quoteRemedy = `close it, and write a quote inside a quoted cell as ""`

// rowReader turns the rows of one range into values.
type rowReader struct {
	window  *textio.Window
	table   *table
	fields  []field
	out     *textio.Output
	scanner scanner
	charset *charset.Decoder
	decoded []byte
	// lines counts those that the range has passed.
	lines int64

	stops  []uint16
	places []rowPlace
	block  grid
	// The rest is about the rows being converted. unchanged says that they need no decoding.
	unchanged, faulty bool
	faults            []rowFault
	sound             *record.Batch
}

// start turns the reader to the rows of another file.
func (r *rowReader) start(t *table, enc *charset.Encoding) {
	if r.scanner.enc != enc {
		r.charset = enc.NewDecoder()
	}
	r.table, r.scanner.delimiter, r.scanner.enc = t, t.delimiter, enc
}

// readUntil reads the rows that start before end, but for the file's last few.
// It returns where the next row starts, and the lines up to there.
func (r *rowReader) readUntil(end int64, footerRows int) (next, lines int64, err error) {
	held := footer{reader: r, rows: make([]heldRow, footerRows+1)}
	var origin record.Origin
	for more, blank := true, false; more && r.window.Offset() < end; {
		if footerRows == 0 && !blank { // a run of empty rows makes no block
			if err := r.readBlocks(end); err != nil {
				return 0, 0, err
			}
			if r.window.Offset() >= end {
				break
			}
		}
		more, err = r.next(&origin)
		switch blank = !more || r.blank(origin.Raw); {
		case blank:
		case footerRows > 0:
			err = held.push(&origin)
		default:
			err = r.add(&origin)
		}
		if err != nil {
			return 0, 0, err
		}
	}
	if next, err = r.window.Boundary(); err != nil {
		return 0, 0, err
	}
	lines = r.lines
	return next, lines, held.settle()
}

// next scans and passes a row, or reports that the file has no more.
func (r *rowReader) next(origin *record.Origin) (bool, error) {
	s := &r.scanner
	for {
		data, atEOF := r.window.Bytes()
		switch whole := s.scan(data, atEOF); {
		case atEOF && len(data) == 0:
			return false, nil
		case whole && s.size > record.MaxRowBytes:
			return false, textio.AtLine(r.lines+1, textio.ErrLongRow)
		case whole:
			origin.Offset, origin.Line, origin.Raw = r.window.Offset(), r.lines+1, data[:s.size:s.size]
			r.window.Advance(s.next)
			r.lines += int64(1 + s.breaks)
			return true, nil
		case atEOF:
			return false, r.unclosed(data, "is never closed")
		}
		if err := r.window.Fill(); errors.Is(err, textio.ErrLongRow) && s.openQuote >= 0 && s.openQuote < len(data)/2 {
			return false, r.unclosed(data, fmt.Sprintf("is still open at the row limit of %d MiB", record.MaxRowBytes>>20))
		} else if err != nil {
			return false, textio.AtLine(r.lines+1, err)
		}
	}
}

// blank reports whether the row last scanned is empty, or is a line of white space where several cells should be.
func (r *rowReader) blank(row []byte) bool {
	if s := &r.scanner; s.empty || s.count > 1 || r.table.width == 1 {
		return s.empty
	}
	text, err := r.decode(row)
	return err == nil && len(bytes.TrimSpace(text)) == 0
}

func (r *rowReader) unclosed(row []byte, how string) error {
	return &format.LineError{
		Line: r.lines + 1 + countBreaks(row[:r.scanner.openQuote]),
		Err:  fmt.Errorf("the quote that opens cell %d %s; %s", r.scanner.count, how, quoteRemedy),
	}
}

// add puts the row last scanned into the batch, as a row or as a bad row.
func (r *rowReader) add(origin *record.Origin) error {
	r.append(origin.Raw, origin)
	return r.out.Added(1, len(origin.Raw))
}

func (r *rowReader) append(row []byte, origin *record.Origin) {
	s, batch := &r.scanner, r.out.Batch
	if s.malformed > 0 || s.count != r.table.width {
		batch.Reject(record.BadRow{Origin: *origin, Reason: r.misshapen(row).Error()})
		return
	}
	batch.EndRow(*origin)
	r.appendRows(row, len(row), &grid{cells: s.cells, rows: 1, height: 1})
}

func (r *rowReader) misshapen(row []byte) error {
	s := &r.scanner
	if _, err := r.decode(row); err != nil {
		return err // the likelier cause
	}
	if s.malformed > 0 {
		return fmt.Errorf(`cell %d has text after its closing quote; quote the whole cell, and write a quote inside it as ""`, s.malformed)
	}
	remedy := "quote any cell that holds a line break, or set footer if the row closes the file"
	if s.count > r.table.width {
		remedy = fmt.Sprintf("quote any cell that holds %q", string(s.delimiter))
	}
	return fmt.Errorf("the row has %s where the file has %s; %s", plural(s.count, "cell"), plural(r.table.width, "column"), remedy)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
