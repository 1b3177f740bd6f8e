package csv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
)

// maxCells is the most columns that a file may have, named by the schema or not.
const maxCells = 1 << 16

// cell is a span of the bytes that were scanned, without the quotes around it.
type cell = record.Span

func isQuoted(data []byte, c cell) bool { return c.Start > 0 && data[c.Start-1] == '"' }

// scanner splits one row at a time into cells. It copies and changes nothing.
type scanner struct {
	delimiter byte
	enc       *charset.Encoding

	// The rest describes the row last scanned.
	cells     []cell // no more than maxCells
	count     int    // of cells
	size      int    // without the line ending
	next      int    // with it
	breaks    int    // line breaks inside quotes
	empty     bool   // every cell is
	escaped   bool   // some cell holds doubled quotes
	malformed int    // the first cell, from 1, with text after its closing quote
	// openQuote is the index of a quote that the data does not close, or -1.
	openQuote int

	unescaped []byte
}

// scan reads the row at the start of data, and reports whether all of it is there.
func (s *scanner) scan(data []byte, atEOF bool) bool {
	s.count, s.breaks, s.malformed, s.openQuote = 0, 0, 0, -1
	s.cells, s.empty, s.escaped = s.cells[:0], true, false
	for at := 0; ; at++ {
		if s.count++; s.count <= maxCells {
			s.cells = append(s.cells, cell{})
		}
		c := &s.cells[len(s.cells)-1]
		if at < len(data) && data[at] == '"' {
			if at = s.scanQuoted(data, at, c); at < 0 {
				return false
			}
		} else {
			c.Start = uint32(at)
			at = s.cellEnd(data, at)
			c.End = uint32(at)
		}
		s.empty = s.empty && c.Start == c.End && s.malformed == 0
		if at < len(data) && data[at] == s.delimiter {
			continue
		}
		if s.size, s.next = at, at; at == len(data) {
			return atEOF
		}
		s.next += textio.Ending(data, at, atEOF)
		return s.next > at
	}
}

// scanQuoted reads into c the cell whose quote opens at data[open]. It returns where that ends, or -1 if it stays open.
func (s *scanner) scanQuoted(data []byte, open int, c *cell) (end int) {
	c.Start = uint32(open + 1)
	for at := open + 1; ; at++ {
		quote := bytes.IndexByte(data[at:], '"')
		if quote < 0 {
			s.openQuote = open
			return -1
		}
		if at += quote + 1; at < len(data) && data[at] == '"' {
			s.escaped = true
			continue
		}
		c.End = uint32(at - 1)
		if s.breaks += int(countBreaks(c.Of(data))); at == len(data) || s.endsCell(data[at]) {
			return at
		}
		s.malformed = cmp.Or(s.malformed, s.count)
		return s.cellEnd(data, at)
	}
}

func (s *scanner) endsCell(c byte) bool { return c == s.delimiter || c == '\n' || c == '\r' }

// cellEnd returns the index of the delimiter or line break that ends unquoted text, or else the length of data.
func (s *scanner) cellEnd(data []byte, start int) int {
	delimiters := uint64(s.delimiter) * eachByte
	for at := start; at < len(data); at++ {
		for marks := uint8(0); marks == 0 && at+8 < len(data); at += bits.TrailingZeros8(marks) {
			marks = markStops(binary.LittleEndian.Uint64(data[at:]), delimiters)
		}
		if s.endsCell(data[at]) && !s.enc.SecondByte(data[start:], at-start) {
			return at
		}
	}
	return len(data)
}

// content returns a cell of data with each doubled quote made single. It lasts until the next call.
func (s *scanner) content(data []byte, c cell) []byte {
	if s.escaped {
		return s.unescape(data, c)
	}
	return data[c.Start:c.End]
}

func (s *scanner) unescape(data []byte, c cell) []byte {
	text := c.Of(data)
	if !isQuoted(data, c) {
		return text
	}
	s.unescaped = s.unescaped[:0]
	for {
		quote := bytes.IndexByte(text, '"')
		if quote < 0 {
			s.unescaped = append(s.unescaped, text...)
			return s.unescaped
		}
		s.unescaped, text = append(s.unescaped, text[:quote+1]...), text[quote+2:]
	}
}

// startsBreak reports whether a line break starts at data[at], which is not the first byte.
func startsBreak(data []byte, at int) bool {
	return data[at] == '\r' || data[at] == '\n' && data[at-1] != '\r'
}

// countBreaks counts the LFs, CRLFs and lone CRs in data.
func countBreaks(data []byte) int64 {
	breaks := bytes.Count(data, []byte("\n"))
	if returns := bytes.Count(data, []byte("\r")); returns > 0 {
		breaks += returns - bytes.Count(data, []byte("\r\n"))
	}
	return int64(breaks)
}
