package charset

import (
	"encoding/binary"
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/japanese"

	"github.com/kakehi/kakehi/internal/record"
)

// The user-defined characters: perLead after each of ten lead bytes.
const (
	firstUserDefined = 0xE000
	perLead          = 188
)

// userDefined maps the pairs F040 to F9FC onto the Private Use Area, as Windows does.
func userDefined(pair []byte) (rune, bool) {
	if len(pair) != 2 || pair[0] < 0xF0 || pair[0] > 0xF9 || pair[1] < 0x40 || pair[1] == 0x7F || pair[1] > 0xFC {
		return 0, false
	}
	cell := rune(pair[1]) - 0x40
	if pair[1] > 0x7F {
		cell--
	}
	return firstUserDefined + rune(pair[0]-0xF0)*perLead + cell, true
}

// userDefinedPair is the inverse of [userDefined].
func userDefinedPair(r rune) ([2]byte, bool) {
	n := r - firstUserDefined
	second := byte(0x40 + n%perLead)
	if second >= 0x7F {
		second++
	}
	return [2]byte{byte(0xF0 + n/perLead), second}, 0 <= n && n < 10*perLead
}

// cp932Table remembers what x/text makes of each character, since working that out would be most of the cost
// of reading Japanese text. An entry holds up to three bytes of UTF-8 with their count in the top byte,
// or 0 if there is no such character.
type cp932Table struct {
	singles [1 << 8]uint32
	pairs   [1 << 16]uint32
}

var cp932 = sync.OnceValue(func() *cp932Table {
	table := new(cp932Table)
	d := Decoder{enc: &Encoding{codec: japanese.ShiftJIS}, inner: japanese.ShiftJIS.NewDecoder()}
	var text [utf8.UTFMax]byte
	learn := func(entry *uint32, char []byte) bool {
		written, _, ok := d.step(text[:], char, true)
		if ok {
			text[3] = byte(written)
			*entry = binary.LittleEndian.Uint32(text[:])
		}
		return ok
	}
	char := make([]byte, 2)
	for first := range 256 {
		if char[0] = byte(first); learn(&table.singles[first], char[:1]) {
			continue
		}
		for second := range 256 {
			char[1] = byte(second)
			learn(&table.pairs[first<<8|second], char)
		}
	}
	return table
})

// appendEach is [Decoder.AppendEach].
func (t *cp932Table) appendEach(col *record.Column, text []byte, spans []record.Span) int {
	// A byte becomes three at most, and each entry is stored whole, count included.
	end, size := len(col.Data), 0
	for _, span := range spans {
		size += int(span.End - span.Start)
	}
	dst := slices.Grow(col.Data, 3*size+1)
	dst = dst[:cap(dst)]
	taken := 0
each:
	for ; taken < len(spans); taken++ {
		src, i := spans[taken].Of(text), 0
		if len(src) >= 8 && binary.BigEndian.Uint64(src)&firstBits == firstBits {
			i = t.putFours(dst[end:], src)
			end += i / 2 * 3
		}
		for ; uint(i) < uint(len(src)); i++ {
			first := src[i]
			entry := t.singles[first]
			if entry == 0 {
				if i++; uint(i) >= uint(len(src)) {
					break each
				}
				if entry = t.pairs[uint16(first)<<8|uint16(src[i])]; entry == 0 {
					break each
				}
			}
			binary.LittleEndian.PutUint32(dst[end:end+4:end+4], entry)
			end += int(entry >> 24)
		}
		col.Offsets = append(col.Offsets, uint32(end))
	}
	col.Data = dst[:col.Offsets[len(col.Offsets)-1]]
	return taken
}

// firstBits are set in four pairs, since the first byte of a pair is never ASCII.
const firstBits = 0x8000_8000_8000_8000

// putFours decodes the kanji and kana that src starts with, four at a time, and returns how much it read.
func (t *cp932Table) putFours(dst, src []byte) (read int) {
	for ; read < len(src)-7 && len(dst) > 12; read, dst = read+8, dst[12:] {
		four := binary.BigEndian.Uint64(src[read : read+8])
		a, b, c, d := t.pairs[four>>48], t.pairs[uint16(four>>32)], t.pairs[uint16(four>>16)], t.pairs[uint16(four)]
		if (a&b&c&d)>>24 != 3 {
			break
		}
		const text = 1<<24 - 1
		binary.LittleEndian.PutUint64(dst, uint64(a&text)|uint64(b&text)<<24|uint64(c)<<48)
		binary.LittleEndian.PutUint32(dst[8:], c>>16&0xFF|d<<8)
	}
	return read
}
