// Package charset turns text in a declared encoding into UTF-8.
// golang.org/x/text does the decoding; this package makes an error of what it would replace with U+FFFD.
package charset

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/kakehi/kakehi/internal/fault"
)

// Encoding is a character encoding. It is safe for concurrent use.
type Encoding struct {
	name  string
	codec encoding.Encoding
	// source is set on the UTF-8 that [Encoding.Transcode] makes, and is what it was made from.
	source *Encoding
}

// UTF8 is the default encoding.
var UTF8 = &Encoding{name: "utf-8", codec: unicode.UTF8}

var (
	utf16LE = &Encoding{name: "utf-16le", codec: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE = &Encoding{name: "utf-16be", codec: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	utf32LE = &Encoding{name: "utf-32le", codec: utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}
	utf32BE = &Encoding{name: "utf-32be", codec: utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}

	// These two leave the byte order to a mark.
	utf16Marked = &Encoding{name: "utf-16", codec: unicode.UTF16(unicode.BigEndian, unicode.UseBOM)}
	utf32Marked = &Encoding{name: "utf-32", codec: utf32.UTF32(utf32.BigEndian, utf32.UseBOM)}
)

var withoutSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// byName holds each encoding under its own name without separators, and under common names that x/text lacks.
var byName = sync.OnceValue(func() map[string]*Encoding {
	names := map[string]*Encoding{}
	ascii, _ := ianaindex.IANA.Encoding("us-ascii")
	for _, codec := range slices.Concat(charmap.All, japanese.All, korean.All,
		simplifiedchinese.All, traditionalchinese.All, []encoding.Encoding{ascii}) {
		name, err := ianaindex.MIME.Name(codec)
		if err != nil {
			name, _ = htmlindex.Name(codec)
		}
		names[withoutSeparators.Replace(strings.ToLower(name))] = &Encoding{name: strings.ToLower(name), codec: codec}
	}
	for _, e := range []*Encoding{UTF8, utf16LE, utf16BE, utf16Marked, utf32LE, utf32BE, utf32Marked} {
		names[withoutSeparators.Replace(e.name)] = e
	}
	for alias, name := range map[string]string{
		"": "utf8", "utf8sig": "utf8", "utf8bom": "utf8", "cp65001": "utf8", "ascii": "usascii",
		"cp932": "shiftjis", "windows932": "shiftjis", "windows31j": "shiftjis", "cswindows31j": "shiftjis",
		"mskanji": "shiftjis", "cp949": "euckr", "cp950": "big5", "cp874": "windows874",
	} {
		names[alias] = names[name]
	}
	return names
})

// Lookup returns the encoding with an IANA or WHATWG name. Letter case, "-" and "_" make no difference.
// The empty name is UTF-8.
func Lookup(name string) (*Encoding, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	bare := withoutSeparators.Replace(name)
	if e := byName()[bare]; e != nil {
		return e, nil
	}
	spellings := []string{name, bare, strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(name, "-", "_")}
	// IANA goes first, since browsers take latin1 for windows-1252.
	for _, index := range []func(string) (encoding.Encoding, error){ianaindex.IANA.Encoding, htmlindex.Get} {
		for _, spelling := range spellings {
			codec, _ := index(spelling)
			for _, e := range byName() {
				if e.codec == codec {
					return e, nil
				}
			}
		}
	}
	common := []string{"utf-8", "shift_jis", "euc-jp", "iso-2022-jp", "utf-16le", "windows-1252", "gb18030", "big5", "euc-kr"}
	return nil, fmt.Errorf("unknown encoding %s; %s", fault.Quote(name), fault.Suggest(name, common))
}

// Name returns a name that [Lookup] knows the encoding by.
func (e *Encoding) Name() string { return e.name }

// IsUTF8 reports whether valid text needs no decoding.
func (e *Encoding) IsUTF8() bool { return e.codec == unicode.UTF8 }

// byteOrderMarks has the longer first, where one starts with another.
var byteOrderMarks = []struct {
	*Encoding
	mark string
}{{UTF8, "\xEF\xBB\xBF"}, {utf32LE, "\xFF\xFE\x00\x00"}, {utf32BE, "\x00\x00\xFE\xFF"}, {utf16LE, "\xFF\xFE"}, {utf16BE, "\xFE\xFF"}}

// ForFile returns the encoding of a file that is declared as e and starts with head, four bytes if it has them.
// A byte-order mark overrules e, and mark is its length.
func (e *Encoding) ForFile(head []byte) (actual *Encoding, mark int, err error) {
	for _, marked := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(marked.mark)) {
			return marked.Encoding, len(marked.mark), nil
		}
	}
	if len(head) > 0 && (e == utf16Marked || e == utf32Marked) {
		return nil, 0, fmt.Errorf("no byte-order mark gives the order of this %[1]s; set encoding to %[1]sle or %[1]sbe", e.name)
	}
	return e, 0, nil
}

// encode returns the bytes of r, or nil if the encoding lacks it.
func (e *Encoding) encode(r rune) []byte {
	encoded, err := e.codec.NewEncoder().Bytes([]byte(string(r)))
	if err != nil {
		return nil
	}
	return encoded
}

// ExtendsASCII reports whether ASCII text stands for itself. Line breaks and quotes are then never part of
// another character, so text can be split before it is decoded. For other bytes see [Encoding.SecondByte].
func (e *Encoding) ExtendsASCII() bool {
	if e.IsUTF8() {
		return true
	}
	ascii := make([]byte, utf8.RuneSelf)
	for i := range ascii {
		ascii[i] = byte(i)
	}
	decoded, err := e.codec.NewDecoder().Bytes(ascii)
	return err == nil && bytes.Equal(decoded, ascii)
}

// LeastSecondByte is the first ASCII punctuation mark that can be a second byte.
const LeastSecondByte = '@'

// SecondByte reports whether the ASCII punctuation mark at text[at] is really the second byte of a character,
// as the "|" in Shift_JIS ポ is. text starts with a whole character.
func (e *Encoding) SecondByte(text []byte, at int) bool {
	if text[at] < LeastSecondByte || text[at] == 0x7F {
		return false
	}
	// A byte that cannot lead a pair ends a character, so the bytes after the last such one pair up.
	start := at
	for start > 0 && e.leads(text[start-1]) {
		start--
	}
	return (at-start)%2 == 1
}

// leads reports whether b can start a pair whose second byte is in the range of ASCII punctuation.
func (e *Encoding) leads(b byte) bool {
	if b <= 0x80 || b == 0xFF {
		return false
	}
	switch e.codec {
	case japanese.ShiftJIS:
		return b <= 0x9F || 0xE0 <= b && b <= 0xFC
	case simplifiedchinese.GBK, simplifiedchinese.GB18030, traditionalchinese.Big5:
		return true
	default:
		return false
	}
}
