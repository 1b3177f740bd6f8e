// Package table draws rows for a terminal, as Spark's console does.
package table

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

const (
	minWidth = 3
	ellipsis = "..."
)

// Table gathers cells, row after row, and draws them in a frame.
type Table struct {
	truncate int
	// widths has an entry for each column.
	widths []int
	// text has the cells as they are shown, the header's first.
	text  []byte
	cells []cell
}

type cell struct{ bytes, width int32 }

// New returns a table with no rows. If truncate is above 0, cells align right and those of the rows
// are cut to that many characters. Otherwise they align left and stay whole.
func New(header []string, truncate int) *Table {
	t := &Table{widths: make([]int, len(header))}
	for _, name := range header {
		t.Add([]byte(name))
	}
	t.truncate = truncate
	return t
}

// Add adds the next cell. A row ends with its last column's.
func (t *Table) Add(text []byte) {
	width := len(text)
	if slices.ContainsFunc(text, isNotPlain) || t.truncate > 0 && width > t.truncate {
		shown := shorten(Escape(string(text)), t.truncate)
		text, width = []byte(shown), Width(shown)
	}
	column := len(t.cells) % len(t.widths)
	t.widths[column] = max(t.widths[column], minWidth, width)
	t.text, t.cells = append(t.text, text...), append(t.cells, cell{int32(len(text)), int32(width)})
}

// isNotPlain is false of the bytes that are shown as they are, one cell wide.
func isNotPlain(c byte) bool { return c < ' ' || c > '~' }

// Rows counts the rows below the header.
func (t *Table) Rows() int { return len(t.cells)/len(t.widths) - 1 }

// Append adds the drawing to dst.
func (t *Table) Append(dst []byte) []byte {
	rule := []byte{'+'}
	for _, width := range t.widths {
		rule = append(append(rule, strings.Repeat("-", width)...), '+')
	}
	rule = append(rule, '\n')
	spaces := strings.Repeat(" ", slices.Max(t.widths))

	dst = append(slices.Grow(dst, (t.Rows()+4)*len(rule)), rule...)
	text := t.text
	for line := range t.Rows() + 1 {
		for column, c := range t.cells[line*len(t.widths):][:len(t.widths)] {
			padding := spaces[:t.widths[column]-int(c.width)]
			if dst = append(dst, '|'); t.truncate > 0 {
				dst = append(append(dst, padding...), text[:c.bytes]...)
			} else {
				dst = append(append(dst, text[:c.bytes]...), padding...)
			}
			text = text[c.bytes:]
		}
		if dst = append(dst, "|\n"...); line == 0 {
			dst = append(dst, rule...)
		}
	}
	return append(dst, rule...)
}

// Write draws a table of whole cells. Each row must be as long as the header.
func Write(w io.Writer, header []string, rows [][]string) error {
	t := New(header, 0)
	for i, row := range rows {
		if len(row) != len(header) {
			return fmt.Errorf("row %d of a table has %d cells, but its header has %d", i+1, len(row), len(header))
		}
		for _, text := range row {
			t.Add([]byte(text))
		}
	}
	_, err := w.Write(t.Append(nil))
	return err
}

func shorten(text string, most int) string {
	switch {
	case most <= 0 || utf8.RuneCountInString(text) <= most:
		return text
	case most <= len(ellipsis):
		return fmt.Sprintf("%.*s", most, text)
	default:
		return fmt.Sprintf("%.*s", most-len(ellipsis), text) + ellipsis
	}
}

// anyLocale counts characters of ambiguous width as narrow, whatever the environment says.
var anyLocale = &runewidth.Condition{StrictEmojiNeutral: true}

// Width returns how many cells of a terminal escaped text fills. A full-width character fills two.
func Width(text string) int { return anyLocale.StringWidth(text) }

// Escape spells out, as Go does, whatever could move a terminal's cursor or reorder its line:
// control characters, direction marks, line separators and bytes that are not UTF-8.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, disrupts) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == '\x7f' { // in the spelling that JSON has too
			char = `\u007f`
		} else if disrupts(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

func disrupts(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
