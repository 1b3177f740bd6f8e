package value

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/kakehi/kakehi/internal/record"
)

// Plain is the fast path for a field's values as programs write them in text. It appends the values at the spans
// to col, up to the first that is one for [Parser.Append], and returns how many it took. It reads eight bytes
// at a time, past a value too, so that it has no branch on the number of digits.
type Plain func(col *record.Column, text []byte, spans []record.Span) (taken int)

// Plain returns the fast path for the parser's field, or nil if there is none.
func (p *Parser) Plain() Plain {
	var plain Plain
	switch p.typ {
	case record.Int64:
		plain = appendPlainInts
	case record.Float64:
		plain = p.appendPlainFloats
	case record.Numeric:
		plain = p.appendPlainNumerics
	case record.Bool:
		plain = appendPlainBools
	case record.Date:
		plain = appendPlainDates
	case record.Timestamp:
		plain = appendPlainTimestamps
	default:
		return nil
	}
	takes := func(null string) bool {
		return plain(&record.Column{}, []byte(null+padding), []record.Span{{End: uint32(len(null))}}) > 0
	}
	if p.pattern != nil || slices.ContainsFunc(p.nulls, takes) {
		return nil
	}
	return plain
}

// padding is as much as a fast path needs to see of what follows a value.
const padding = "                  "

// appendPlainInts takes up to eight digits.
func appendPlainInts(col *record.Column, text []byte, spans []record.Span) (taken int) {
	ints := col.Ints
	for _, s := range spans {
		at, size := int(s.Start), s.End-s.Start
		if at+8 > len(text) || size-1 >= 8 {
			break
		}
		word := digitValues(text[at:at+8]) << ((64 - 8*size) & 63)
		if notDigits(word) != 0 {
			break
		}
		ints = append(ints, int64(joinDigits(word)))
	}
	taken, col.Ints = len(ints)-len(col.Ints), ints
	return taken
}

// plainDecimal reads a number with up to so many digits on each side of the mark, at most eight, and returns it times 10^8.
func (p *Parser) plainDecimal(text []byte, s record.Span, mostWhole, mostDecimals int) (magnitude uint64, sign int64, ok bool) {
	if int(s.Start)+len(padding) > len(text) {
		return 0, 0, false
	}
	view := (*[len(padding)]byte)(text[s.Start:])
	first := 0
	if view[0] == '-' {
		first = 1
	}
	size, word := int(s.End-s.Start)-first, digitValues(view[first:])
	whole := min(size, bits.TrailingZeros64(notDigits(word))/8)
	decimals := max(0, size-whole-1)
	if whole <= 0 || whole > mostWhole || decimals > mostDecimals || whole < size && view[first+whole] != p.notation.mark {
		return 0, 0, false
	}
	fraction := digitValues(view[first+whole+1:]) & (1<<(8*uint(decimals)) - 1)
	return joinDigits(word<<((64-8*whole)&63))*1e8 + joinDigits(fraction), int64(1 - 2*first), notDigits(fraction) == 0
}

func (p *Parser) appendPlainFloats(col *record.Column, text []byte, spans []record.Span) int {
	for i, s := range spans {
		magnitude, sign, ok := p.plainDecimal(text, s, 7, 8)
		if !ok {
			return i
		}
		// Both operands are exact, so the quotient is rounded once, and correctly.
		col.Floats = append(col.Floats, float64(int64(magnitude))/float64(sign*1e8))
	}
	return len(spans)
}

func (p *Parser) appendPlainNumerics(col *record.Column, text []byte, spans []record.Span) int {
	for i, s := range spans {
		magnitude, sign, ok := p.plainDecimal(text, s, p.digits.whole, min(8, p.digits.scale))
		if !ok {
			return i
		}
		held := sign * int64(magnitude*powersOf10[record.NumericScale-8])
		col.Decimals = append(col.Decimals, record.Decimal{Hi: held >> 63, Lo: uint64(held)})
	}
	return len(spans)
}

// plainBools has false and true, each as a word.
var plainBools = [2]uint64{binary.LittleEndian.Uint64([]byte("false\x00\x00\x00")), binary.LittleEndian.Uint64([]byte("true\x00\x00\x00\x00"))}

// appendPlainBools takes true and false, which their lengths tell apart.
func appendPlainBools(col *record.Column, text []byte, spans []record.Span) int {
	for i, s := range spans {
		size := s.End - s.Start
		truth := uint32(len("false")) - size
		if truth > 1 || int(s.Start)+8 > len(text) || binary.LittleEndian.Uint64(text[s.Start:])&(1<<(8*size&63)-1) != plainBools[truth] {
			return i
		}
		col.Ints = append(col.Ints, int64(truth))
	}
	return len(spans)
}

// appendPlainDates takes 2018-08-01 and 2018/08/01.
func appendPlainDates(col *record.Column, text []byte, spans []record.Span) int {
	for i, s := range spans {
		date := s.Of(text)
		if len(date) != len("2018-08-01") || date[4] != '-' && date[4] != '/' {
			return i
		}
		century, ok1 := twoDigits(date[0], date[1])
		year, month, day, ok2 := threePairs(date[2:10], uint64(date[4]))
		if year += 100 * century; !ok1 || !ok2 || !isYearlyDay(year, month, day) {
			return i
		}
		col.Ints = append(col.Ints, daysTo(year, month, day))
	}
	return len(spans)
}

// appendPlainTimestamps takes the like of 2020-08-23T21:15:13.90025-04:00.
func appendPlainTimestamps(col *record.Column, text []byte, spans []record.Span) int {
	for i, s := range spans {
		micros, read := plainTimestamp(s.Of(text))
		if read == 0 || read < int(s.End-s.Start) {
			return i
		}
		col.Ints = append(col.Ints, micros)
	}
	return len(spans)
}

const eachByte = 0x0101010101010101

// digitValues returns the first eight bytes of text with each digit made its value. The first is the lowest.
func digitValues(text []byte) uint64 { return binary.LittleEndian.Uint64(text) ^ '0'*eachByte }

// notDigits sets the high bit of word's first byte that is over 9. It may set those of later bytes too.
func notDigits(word uint64) uint64 { return (word | (word + (0x80-10)*eachByte)) & (0x80 * eachByte) }

// joinDigits returns the number that eight digit values spell.
func joinDigits(word uint64) uint64 {
	pairs := (10*word + word>>8) & 0x00FF00FF00FF00FF
	fours := (100*pairs + pairs>>16) & 0x0000FFFF0000FFFF
	return (10_000*fours + fours>>32) & 0xFFFFFFFF
}
