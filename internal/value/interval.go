package value

import (
	"bytes"
	"errors"
	"strconv"
)

// BigQuery's limits on the three parts of an INTERVAL, in either direction.
const (
	maxIntervalMonths = 10_000 * 12
	maxIntervalDays   = 3_660_000
	maxIntervalMicros = 87_840_000 * microsPerHour
)

var (
	errNotInterval     = errors.New(`is not an interval like "1-2 3 4:5:6.5", "4:05:06" or "P1Y2M3DT4H5M6.5S"; write it so, or read the column as STRING`)
	errIntervalRange   = errors.New("is past the 10,000 years of an INTERVAL; correct it, or read the column as STRING")
	errIntervalPrecise = errors.New("is finer than the microseconds that an INTERVAL holds; shorten it, or read the column as STRING")
)

// interval has three parts, since neither a month nor a day has a fixed length.
type interval struct{ months, days, micros int64 }

// intervalReader keeps the first fault that it meets, so that a form reads as a list of its parts.
type intervalReader struct {
	cursor
	err error
}

// appendInterval appends the canonical form of an interval.
func appendInterval(dst, text []byte) ([]byte, error) {
	r := intervalReader{cursor: cursor{text: text}}
	var v interval
	switch {
	case bytes.IndexByte(text, 'P') >= 0:
		v = r.iso8601()
	case bytes.IndexByte(text, ' ') >= 0:
		v = r.canonical()
	default:
		v.micros = r.duration()
	}
	r.require(r.done(), errNotInterval)
	r.require(abs(v.months) <= maxIntervalMonths && abs(v.days) <= maxIntervalDays && abs(v.micros) <= maxIntervalMicros, errIntervalRange)
	if r.err != nil {
		return dst, r.err
	}

	dst = appendSigned(dst, v.months, 12)
	dst = strconv.AppendInt(append(dst, '-'), abs(v.months)%12, 10)
	dst = strconv.AppendInt(append(dst, ' '), v.days, 10)
	dst = appendSigned(append(dst, ' '), v.micros, microsPerHour)
	dst = strconv.AppendInt(append(dst, ':'), abs(v.micros)/microsPerMinute%60, 10)
	dst = strconv.AppendInt(append(dst, ':'), abs(v.micros)/microsPerSecond%60, 10)
	return appendFraction(dst, uint64(abs(v.micros)%microsPerSecond)*1000), nil
}

// appendSigned appends the whole units in n, with its sign even if there are none.
func appendSigned(dst []byte, n, unit int64) []byte {
	if n < 0 {
		dst = append(dst, '-')
	}
	return strconv.AppendInt(dst, abs(n)/unit, 10)
}

func abs(n int64) int64 { return max(n, -n) }

func (r *intervalReader) require(ok bool, otherwise error) {
	if !ok && r.err == nil {
		r.err = otherwise
	}
}

// amount reads a count of units. It is small enough that a few of them add up without overflow.
func (r *intervalReader) amount(digits []byte, unit int64) int64 {
	r.require(len(digits) > 0, errNotInterval)
	r.require(len(digits) < maxPlainDigits && int64(valueOf(digits)) <= maxIntervalMicros/unit, errIntervalRange)
	return int64(valueOf(digits)) * unit
}

// after reads a separator and then a count of units that is less than limit.
func (r *intervalReader) after(separator byte, unit, limit int64) int64 {
	r.require(r.takeByte(separator), errNotInterval)
	n := r.amount(r.digits(), unit)
	r.require(n < limit*unit, errNotInterval)
	return n
}

func (r *intervalReader) decimals() int64 {
	if !r.takeDecimalMark() {
		return 0
	}
	micros, exact := r.fraction()
	r.require(exact, errIntervalPrecise)
	return micros
}

// canonical reads [sign]Y-M [sign]D [sign]H:M:S[.F].
func (r *intervalReader) canonical() (v interval) {
	v.months = r.sign() * (r.amount(r.digits(), 12) + r.after('-', 1, 12))
	r.require(r.takeByte(' '), errNotInterval)
	v.days = r.sign() * r.amount(r.digits(), 1)
	r.require(r.takeByte(' '), errNotInterval)
	v.micros = r.duration()
	return v
}

func (r *intervalReader) duration() int64 {
	return r.sign() * (r.amount(r.digits(), microsPerHour) + r.after(':', microsPerMinute, 60) + r.after(':', microsPerSecond, 60) + r.decimals())
}

// iso8601 reads P1Y2M3W4DT5H6M7.8S. The whole and each part may have a sign.
func (r *intervalReader) iso8601() (v interval) {
	sign := r.sign()
	r.require(r.takeByte('P') && !r.done(), errNotInterval)
	v.months = sign * (r.designated('Y', 12) + r.designated('M', 1))
	v.days = sign * (r.designated('W', 7) + r.designated('D', 1))
	if r.takeByte('T') {
		r.require(!r.done(), errNotInterval)
		v.micros = sign * (r.designated('H', microsPerHour) + r.designated('M', microsPerMinute) + r.designated('S', microsPerSecond))
	}
	return v
}

// designated reads an amount if this letter follows it. Only seconds may have decimals.
func (r *intervalReader) designated(letter byte, unit int64) int64 {
	start := r.at
	sign, digits := r.sign(), r.digits()
	var decimals int64
	if letter == 'S' {
		decimals = r.decimals()
	}
	if !r.takeByte(letter) {
		r.at = start
		return 0
	}
	return sign * (r.amount(digits, unit) + decimals)
}
