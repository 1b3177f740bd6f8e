package value

import (
	"encoding/binary"
	"slices"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value/jsonscan"
)

// PlainJSON is the fast path for a field's values as programs write them in JSON. It appends the value that text
// starts with to col, finding its end as it converts it, and returns its size. It returns 0 for all that is unusual
// or wrong, which is for [jsonscan] and the [Parser].
type PlainJSON func(col *record.Column, text []byte) (size int)

// PlainJSON returns the fast path for the parser's field, or nil if there is none.
func (p *Parser) PlainJSON() PlainJSON {
	var plain PlainJSON
	switch {
	case p.Verbatim():
		plain = appendJSONString
	case p.typ == record.Int64:
		plain = appendJSONInt
	case p.typ == record.Float64:
		plain = appendJSONFloat
	case p.typ == record.Bool:
		plain = appendJSONBool
	case p.typ == record.Timestamp:
		plain = appendJSONTimestamp
	default:
		return nil
	}
	takes := func(null string) bool {
		return plain(&record.Column{}, []byte(null))+plain(&record.Column{}, []byte(`"`+null+`"`)) > 0
	}
	if p.mode == record.Repeated || p.pattern != nil || slices.ContainsFunc(p.nulls, takes) {
		return nil
	}
	return plain
}

func appendJSONBool(col *record.Column, text []byte) int {
	for truth, word := range [2]string{"false", "true"} {
		if len(text) >= len(word) && string(text[:len(word)]) == word {
			col.Ints = append(col.Ints, int64(truth))
			return len(word)
		}
	}
	return 0
}

// appendJSONString takes a string with no escapes.
func appendJSONString(col *record.Column, text []byte) int {
	if byteAt(text, 0) != '"' {
		return 0
	}
	end := 1 + jsonscan.PlainLen(text[1:])
	if byteAt(text, end) != '"' {
		return 0
	}
	col.AppendBytes(text[1:end])
	return end + 1
}

// appendJSONInt takes up to 18 digits.
func appendJSONInt(col *record.Column, text []byte) int {
	sign, first := leadingSign(text)
	digits, end := scanDigits(0, text, first)
	if next := byteAt(text, end); !isWholePart(text, first, end) || end-first > 18 || next == '.' || next|0x20 == 'e' {
		return 0
	}
	col.Ints = append(col.Ints, sign*int64(digits))
	return end
}

// appendJSONFloat takes up to 15 digits, with no exponent.
func appendJSONFloat(col *record.Column, text []byte) int {
	sign, first := leadingSign(text)
	digits, point := scanDigits(0, text, first)
	end, decimals := point, 0
	if byteAt(text, point) == '.' {
		digits, end = scanDigits(digits, text, point+1)
		if decimals = end - point - 1; decimals == 0 {
			return 0
		}
	}
	if !isWholePart(text, first, point) || point-first+decimals > 15 || byteAt(text, end)|0x20 == 'e' {
		return 0
	}
	// Both operands are exact, so the quotient is rounded once, and correctly.
	col.Floats = append(col.Floats, float64(int64(digits))/float64(sign*int64(powersOf10[decimals])))
	return end
}

func leadingSign(text []byte) (sign int64, size int) {
	if byteAt(text, 0) == '-' {
		return -1, 1
	}
	return 1, 0
}

// isWholePart reports whether a run of digits is not empty, and has no leading zero.
func isWholePart(text []byte, first, end int) bool {
	return end == first+1 || end > first && text[first] != '0'
}

// appendJSONTimestamp takes the like of "2020-08-23T21:15:13.90025-04:00".
func appendJSONTimestamp(col *record.Column, text []byte) int {
	if byteAt(text, 0) != '"' {
		return 0
	}
	micros, size := plainTimestamp(text[1:])
	if size == 0 || byteAt(text, 1+size) != '"' {
		return 0
	}
	col.Ints = append(col.Ints, micros)
	return size + len(`""`)
}

// plainTimestamp reads the timestamp, with its offset, that text starts with. The size is 0 if there is none.
func plainTimestamp(text []byte) (micros int64, size int) {
	const clockEnd = len("2020-08-23T21:15:13")
	if len(text) <= clockEnd || text[10] != 'T' && text[10] != ' ' {
		return 0, 0
	}
	century, ok1 := twoDigits(text[0], text[1])
	year, month, day, ok2 := threePairs(text[2:10], '-')
	hour, minute, second, ok3 := threePairs(text[11:clockEnd], ':')
	if year += 100 * century; !ok1 || !ok2 || !ok3 || !isYearlyDay(year, month, day) || hour > 23 || minute > 59 || second > 59 {
		return 0, 0
	}
	micros, end := daysTo(year, month, day)*record.MicrosPerDay+int64(hour*3600+minute*60+second)*microsPerSecond, clockEnd
	if text[end] == '.' {
		fraction, after := scanDigits(0, text, end+1)
		decimals := after - end - 1
		if decimals == 0 || decimals > 6 {
			return 0, 0
		}
		micros, end = micros+int64(fraction*powersOf10[6-decimals]), after
	}
	offset, size := plainOffset(text[end:])
	if micros -= offset; size == 0 || micros < record.MinMicros || micros > record.MaxMicros {
		return 0, 0
	}
	return micros, end + size
}

// plainOffset reads the Z or -04:00 that text starts with. The size is 0 if there is none.
func plainOffset(text []byte) (micros int64, size int) {
	if byteAt(text, 0) == 'Z' {
		return 0, 1
	}
	if len(text) < len("-04:00") || text[0] != '+' && text[0] != '-' || text[3] != ':' {
		return 0, 0
	}
	sign, _ := leadingSign(text)
	hours, ok1 := twoDigits(text[1], text[2])
	minutes, ok2 := twoDigits(text[4], text[5])
	if !ok1 || !ok2 || hours > 14 || minutes > 59 {
		return 0, 0
	}
	return sign * int64(hours*60+minutes) * microsPerMinute, len("-04:00")
}

// threePairs reads eight bytes such as 21:15:13 at once.
func threePairs(text []byte, separator uint64) (a, b, c int, ok bool) {
	const separators = 1<<16 | 1<<40
	// This leaves each digit's value, and zero for each separator.
	word := binary.LittleEndian.Uint64(text) ^ ('0'*(eachByte-separators) | separator*separators)
	pairs := 10*word + word>>8
	return int(byte(pairs)), int(byte(pairs >> 24)), int(byte(pairs >> 48)), notDigits(word)|word&(0xff*separators) == 0
}

// scanDigits puts the digits at text[at] after those of n, and returns where they end. Too many overflow n.
func scanDigits(n uint64, text []byte, at int) (_ uint64, end int) {
	for ; uint(at) < uint(len(text)); at++ { // unsigned, which saves a bounds check
		digit := uint64(text[at]) - '0'
		if digit > 9 {
			break
		}
		n = 10*n + digit
	}
	return n, at
}

// byteAt returns 0 past the end.
func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}
