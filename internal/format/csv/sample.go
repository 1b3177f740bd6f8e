package csv

import (
	"bytes"
	"slices"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
)

// Row is a row of a file whose layout is not known yet. Each counts as one for [Options.Skip].
type Row struct {
	// Cells is nil for a blank line.
	Cells []string
	// Line is where the row starts, from 1.
	Line int64
	// Malformed marks a line with a stray quote. Its one cell is the whole line.
	Malformed bool
}

// Split returns the first rows of UTF-8 text, at most limit of them.
func Split(text []byte, delimiter byte, limit int) []Row {
	var rows []Row
	s := scanner{delimiter: delimiter, enc: charset.UTF8}
	for line := int64(1); len(text) > 0 && len(rows) < limit; {
		row, size := Row{Line: line}, len(text)
		switch whole := s.scan(text, true); {
		case !whole || s.malformed > 0:
			if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
				size = end + textio.Ending(text, end, true)
			}
			row.Cells, row.Malformed = []string{string(bytes.TrimSpace(text[:size]))}, true
		case s.size == 0:
			size = s.next
		default:
			size, row.Cells = s.next, make([]string, len(s.cells))
			for i := range s.cells {
				row.Cells[i] = string(s.content(text, s.cells[i]))
			}
		}
		rows, line, text = append(rows, row), line+countBreaks(text[:size]), text[size:]
	}
	return rows
}

// StatedDelimiter returns the delimiter in Excel's sep= line, or 0 if the file does not start with one.
func StatedDelimiter(start []byte) byte {
	if sep := sepLine.FindSubmatch(start); sep != nil && canDelimit(rune(sep[1][0])) {
		return sep[1][0]
	}
	return 0
}

// CheckSignature returns an error if a file starts as a workbook, an archive or another binary format does.
func CheckSignature(start []byte) error { return otherFormat(start) }

// Heading is one column of a header.
type Heading struct {
	// Cells are its cells from the top, merged ones filled in and blank ones left out.
	Cells []string
	// From finds this column and no other: by names if some do, else by position.
	From record.From
}

// Headings describes the columns of a header, whose rows are all of one width.
func Headings(header [][]string) []Heading {
	index, headings := indexNames(header), make([]Heading, len(header[0]))
	var merged []string
	for column := range headings {
		own := cellsAt(header, column)
		for i := range own {
			if isBlank(own[i]) {
				own[i] = ""
			}
		}
		merged = unmerge(own, merged)
		h := &headings[column]
		h.Cells, h.From.Position = slices.DeleteFunc(slices.Clone(merged), isBlank), column+1
		if len(h.Cells) == 0 {
			continue
		}
		for _, names := range [][]string{h.Cells, own} {
			if fits, _ := index.find(foldAll(names)); len(fits) == 1 && fits[0] == column {
				h.From = record.From{Names: names}
				break
			}
		}
	}
	return headings
}
