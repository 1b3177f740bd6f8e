package value

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// foldRoom is the size of the stack buffers that text is folded into. Longer text goes to the heap.
const foldRoom = 96

// mayBePadded reports whether valid UTF-8, which is not empty, starts or ends with anything but visible ASCII or a common kanji.
func mayBePadded(text []byte) bool {
	visible := func(c byte) bool { return c-'!' <= '~'-'!' }
	leadsKanji := func(c byte) bool { return c-0xE4 <= 0xE9-0xE4 }
	last := len(text) - 1
	return !visible(text[0]) && !leadsKanji(text[0]) || !visible(text[last]) && (last < 2 || !leadsKanji(text[last-2]))
}

func trim(text []byte) []byte {
	return bytes.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}

// fold appends text with ASCII in place of full-width forms and of other spaces, minus signs and apostrophes.
func fold(dst, text []byte) []byte {
	for len(text) > 0 {
		if ' ' <= text[0] && text[0] < utf8.RuneSelf {
			dst, text = append(dst, text[0]), text[1:]
			continue
		}
		r, size := utf8.DecodeRune(text)
		switch {
		case '！' <= r && r <= '～':
			r -= '！' - '!'
		case r == '−' || r == '‐' || r == '‑' || r == '–':
			r = '-'
		case r == '’':
			r = '\''
		case unicode.IsSpace(r):
			r = ' '
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

// cursor is a position in the text of one value. A method that reports false has not moved it.
type cursor struct {
	text []byte
	at   int
}

func (c *cursor) done() bool { return c.at >= len(c.text) }

// peek returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.at < len(c.text) {
		return c.text[c.at]
	}
	return 0
}

func (c *cursor) takeByte(b byte) bool {
	if c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

// take passes over s if that comes next.
func (c *cursor) take(s string) bool {
	if end := c.at + len(s); end <= len(c.text) && string(c.text[c.at:end]) == s {
		c.at = end
		return true
	}
	return false
}

func (c *cursor) takeAny(choices ...string) bool {
	next := c.peek()
	for _, s := range choices {
		if s[0] == next && c.take(s) {
			return true
		}
	}
	return false
}

// takeWord passes over a lower-case word in any letter case, unless a letter follows it.
func (c *cursor) takeWord(word string) bool {
	end := c.at + len(word)
	if end > len(c.text) || end < len(c.text) && isLetter(c.text[end]) {
		return false
	}
	for i := range len(word) {
		if b := c.text[c.at+i]; b != word[i] && (!isLetter(b) || b|0x20 != word[i]) {
			return false
		}
	}
	c.at = end
	return true
}

func (c *cursor) skipSpaces() {
	for c.at < len(c.text) && c.text[c.at] == ' ' {
		c.at++
	}
}

// number reads up to most digits, and returns their value and how many there were.
func (c *cursor) number(most int) (n, count int) {
	at := c.at
	for end := min(len(c.text), at+most); at < end && isDigit(c.text[at]); at++ {
		n = n*10 + int(c.text[at]-'0')
	}
	count, c.at = at-c.at, at
	return n, count
}

// digits reads a run of digits of any length.
func (c *cursor) digits() []byte {
	rest, count := c.text[c.at:], 0
	for count < len(rest) && isDigit(rest[count]) {
		count++
	}
	c.at += count
	return rest[:count]
}

// sign reads an optional sign, and returns 1 or -1.
func (c *cursor) sign() int64 {
	if c.takeByte('-') {
		return -1
	}
	c.takeByte('+')
	return 1
}

func isDigit(b byte) bool  { return b-'0' <= 9 }
func isLetter(b byte) bool { return b|0x20-'a' <= 'z'-'a' }
