package value

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/kakehi/kakehi/internal/record"
)

// AppendText appends the canonical text of a value that is not NULL, a RECORD or a list.
// A [Parser] with no options reads it back the same, but for empty BYTES, whose empty text is NULL.
func AppendText(dst []byte, col *record.Column, row int) []byte {
	switch col.Type {
	case record.Int64:
		if n := col.Ints[row]; n >= 0 {
			return appendWhole(dst, uint64(n))
		}
		return strconv.AppendInt(dst, col.Ints[row], 10)
	case record.Float64:
		return appendFloatText(dst, col.Floats[row])
	case record.Numeric:
		return appendNumericText(dst, col.Decimals[row])
	case record.BigNumeric:
		return appendDecimalText(dst, uint256FromBytes(col.Bytes(row)), record.BigNumericScale)
	case record.Bool:
		return strconv.AppendBool(dst, col.Ints[row] != 0)
	case record.Bytes:
		return base64.StdEncoding.AppendEncode(dst, col.Bytes(row))
	case record.Date:
		return appendDate(dst, col.Ints[row])
	case record.Time:
		return appendTime(dst, uint64(col.Ints[row]))
	case record.DateTime:
		return appendDateTime(dst, col.Ints[row])
	case record.Timestamp:
		return append(appendDateTime(dst, col.Ints[row]), 'Z')
	case record.Range:
		dst = appendBound(append(dst, '['), &col.Fields[0], row)
		return append(appendBound(append(dst, ", "...), &col.Fields[1], row), ')')
	default:
		return append(dst, col.Bytes(row)...)
	}
}

func appendBound(dst []byte, col *record.Column, row int) []byte {
	if col.IsNull(row) {
		return append(dst, unbounded...)
	}
	return AppendText(dst, col, row)
}

// appendFloatText writes the fewest digits that read back the same, with an exponent where JavaScript has one.
func appendFloatText(dst []byte, f float64) []byte {
	size := math.Abs(f)
	// No two numbers of 15 digits read back the same, so one that gives f has the fewest.
	if millionths := uint64(min(size, 1e9)*1e6 + 0.5); millionths > 0 && millionths < 1e15 && float64(millionths)/1e6 == size {
		if f < 0 {
			dst = append(dst, '-')
		}
		return appendFraction(appendWhole(dst, millionths/1e6), millionths%1e6*1000)
	}
	switch {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e21 || size != 0 && size < 1e-6:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}

func appendNumericText(dst []byte, d record.Decimal) []byte {
	const one = 1_000_000_000
	if d.Hi < 0 {
		dst, d = append(dst, '-'), d.Neg()
	}
	if d.Hi != 0 {
		return appendDecimalText(dst, uint256{d.Lo, uint64(d.Hi)}, record.NumericScale)
	}
	return appendFraction(appendWhole(dst, d.Lo/one), d.Lo%one)
}

// appendDecimalText writes a two's complement integer divided by 10^scale.
func appendDecimalText(dst []byte, u uint256, scale int) []byte {
	if !u.less(&bigNumericLimit) {
		dst = append(dst, '-')
		u.negate()
	}
	var buf [5 * maxPlainDigits]byte
	start, point := len(buf), len(buf)-scale
	for ; start >= point || u != (uint256{}); start -= maxPlainDigits {
		putDigits(buf[start-maxPlainDigits:start], u.divide(powersOf10[maxPlainDigits]))
	}
	dst = append(append(dst, bytes.TrimLeft(buf[start:point-1], "0")...), buf[point-1])
	if decimals := bytes.TrimRight(buf[point:], "0"); len(decimals) > 0 {
		dst = append(append(dst, '.'), decimals...)
	}
	return dst
}

// putDigits fills dst with the last digits of n.
func putDigits(dst []byte, n uint64) {
	for i := len(dst) - 1; i >= 0; i-- {
		dst[i], n = '0'+byte(n%10), n/10
	}
}

// splitDigits is the inverse of [joinDigits].
func splitDigits(n uint64) uint64 {
	fours := n/10_000 | n%10_000<<32
	hundreds := fours * 5243 >> 19 & 0x7F_0000007F
	pairs := hundreds | (fours-100*hundreds)<<16
	tens := pairs * 103 >> 10 & 0x000F_000F_000F_000F
	return tens | (pairs-10*tens)<<8
}

// appendWhole is [strconv.AppendUint], with no loop for up to eight digits.
func appendWhole(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return strconv.AppendUint(dst, n, 10)
	}
	digits := splitDigits(n)
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	return binary.LittleEndian.AppendUint64(dst, (digits+'0'*eachByte)>>(8*zeros))[:len(dst)+8-zeros]
}

// appendFraction appends a point and nine decimals, less the closing zeros. It appends nothing for 0.
func appendFraction(dst []byte, billionths uint64) []byte {
	if billionths == 0 {
		return dst
	}
	rest := splitDigits(billionths % 1e8)
	dst = binary.LittleEndian.AppendUint64(append(dst, '.', '0'+byte(billionths/1e8)), rest+'0'*eachByte)
	return dst[:len(dst)-bits.LeadingZeros64(rest)/8]
}

func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	return appendThreePairs(appendTwoDigits(dst, uint64(year)/100), uint64(year)%100, uint64(month), uint64(day), '-')
}

func appendTime(dst []byte, micros uint64) []byte {
	seconds := micros / microsPerSecond
	dst = appendThreePairs(dst, seconds/3600, seconds/60%60, seconds%60, ':')
	return appendFraction(dst, micros%microsPerSecond*1000)
}

func appendDateTime(dst []byte, micros int64) []byte {
	sinceYear1 := uint64(micros - record.MinMicros)
	dst = appendDate(dst, int64(sinceYear1/record.MicrosPerDay)+record.MinDate)
	return appendTime(append(dst, 'T'), sinceYear1%record.MicrosPerDay)
}

// appendThreePairs is the inverse of [threePairs].
func appendThreePairs(dst []byte, a, b, c, separator uint64) []byte {
	const firsts, separators = 1 | 1<<24 | 1<<48, 1<<16 | 1<<40
	pairs := a | b<<24 | c<<48
	tens := pairs * 103 >> 10 & (0xF * firsts) // a tenth of each
	return binary.LittleEndian.AppendUint64(dst, tens|(pairs-10*tens)<<8|'0'*(eachByte-separators)|separator*separators)
}

func appendTwoDigits(dst []byte, n uint64) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }
