package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// converter appends a leaf's values to the column of a field, exactly or not at all.
type converter struct {
	*scalar
	to *record.Field
	// direct, if there is one, appends all of the values from start to end, or none.
	// What it leaves goes through text and the parser, which also words the errors.
	direct   func(col *record.Column, v *vector, start, end int) bool
	parser   *value.Parser
	decimal  *decimalType
	cutNanos bool // the field's format has %N, which asks for that
}

func newConverter(from *scalar, to *record.Field, o value.Options) (_ *converter, err error) {
	c := &converter{scalar: from, to: to, cutNanos: strings.Contains(to.Format, "%N")}
	spelling := *to
	// The text is ours, so a pattern does not apply, unless to an integer such as 20180801.
	if !from.isText() && from.kind != record.Int64 {
		spelling.Format = ""
	}
	if c.parser, err = value.NewParser(&spelling, o); err != nil {
		return nil, err
	}
	precision, scale := to.Digits()
	switch {
	case to.Type == record.Bytes:
		c.direct = c.appendArrays
	case len(o.Nulls)+len(to.Nulls) > 0:
	case to.Type == record.String && from.isText() && c.parser.Verbatim():
		c.direct = c.appendArrays
	case to.Type == record.Numeric && from.kind == record.Numeric && from.scale <= scale && precision > scale:
		c.decimal = newDecimalType(&record.Field{Type: record.Numeric, Precision: precision - scale + from.scale, Scale: from.scale})
		c.direct = c.appendDecimals
	case to.Type != from.kind:
	case to.Type == record.Float64:
		c.direct = c.appendFloats
	case from.physical == pq.Int96:
		c.direct = c.appendInt96
	case !isArray(from.physical) && from.kind != record.Numeric:
		c.direct = c.appendWords
	}
	return c, nil
}

// append adds the values from start to end. After an error, some of them may have been added.
func (c *converter) append(col *record.Column, v *vector, start, end int, scratch *[]byte) error {
	if c.direct != nil && c.direct(col, v, start, end) {
		return nil
	}
	for i := start; i < end; i++ {
		if c.direct != nil && c.direct(col, v, i, i+1) {
			continue
		}
		if c.to.Type == record.Bytes {
			return fmt.Errorf("%d bytes are more than the maxLength of %d; raise it", len(v.array(i)), c.to.MaxLength)
		}
		*scratch = c.appendText((*scratch)[:0], v, i)
		if err := c.parse(col, *scratch); err != nil {
			if dated := c.kind == record.Date || c.kind == record.DateTime || c.kind == record.Timestamp; dated && !inYears(c.instant(v, i)) {
				return fmt.Errorf("%s is outside the years 1 to 9999; read the column as STRING", fault.Quote(*scratch))
			}
			return err
		}
	}
	return nil
}

func inYears(t time.Time) bool { return t.Year() >= 1 && t.Year() <= 9999 }

func (c *converter) parse(col *record.Column, text []byte) error {
	if !utf8.Valid(text) {
		return fmt.Errorf("%s is not valid UTF-8; read the column as BYTES", fault.Quote(text))
	}
	parse := (*value.Parser).AppendNumber // our own spelling, whatever the input's decimal mark
	if c.isText() {
		parse = (*value.Parser).Append
	}
	if err := parse(c.parser, col, text); err != nil {
		return err
	}
	// Text has no exact binary value to keep, but an integer or a decimal must come back the same.
	const alwaysKept = 15 // digits
	if last := len(col.Floats) - 1; last >= 0 && len(text) > alwaysKept && !col.IsNull(last) &&
		(c.kind == record.Int64 || c.kind == record.Numeric) && !keeps(col.Floats[last], string(text)) {
		return errors.New(string(text) + " would be rounded as a FLOAT64; read the column as NUMERIC or BIGNUMERIC")
	}
	return nil
}

// keeps reports whether f is the decimal number, exactly or in its shortest spelling.
func keeps(f float64, number string) bool {
	want, ok := new(big.Rat).SetString(number)
	shortest, finite := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
	if !ok || !finite {
		return false
	}
	return want.Cmp(new(big.Rat).SetFloat64(f)) == 0 || !want.IsInt() && want.Cmp(shortest) == 0
}

func (c *converter) appendArrays(col *record.Column, v *vector, start, end int) bool {
	offsets := v.offsets[start : end+1]
	data := v.data[offsets[0]:offsets[len(offsets)-1]]
	if c.to.Type == record.String && !charset.ValidUTF8(data) {
		return false
	}
	for i, from := range offsets[:len(offsets)-1] {
		length := int(offsets[i+1] - from)
		// Values that are valid together are valid apart, unless one starts inside a character.
		if c.to.Type == record.String && length > 0 && !utf8.RuneStart(v.data[from]) || c.to.MaxLength > 0 && length > c.to.MaxLength {
			return false
		}
	}
	shift := uint32(len(col.Data)) - offsets[0]
	col.Data = append(col.Data, data...)
	for _, offset := range offsets[1:] {
		col.Offsets = append(col.Offsets, offset+shift)
	}
	return true
}

// appendWords takes booleans, integers, dates and times.
func (c *converter) appendWords(col *record.Column, v *vector, start, end int) bool {
	least, most := int64(math.MinInt64), int64(math.MaxInt64)
	switch {
	case c.unsigned:
		least = 0 // the upper half of the range looks negative, and goes through text
	case c.kind == record.Date:
		least, most = record.MinDate, record.MaxDate
	case c.kind == record.Time:
		least, most = 0, record.MicrosPerDay-1
	case c.unit != 0:
		least, most = record.MinMicros, record.MaxMicros
	}
	ints := col.Ints
	for _, word := range v.words[start:end] {
		switch c.unit {
		case time.Millisecond:
			word = min(max(word, math.MinInt64/1000), math.MaxInt64/1000) * 1000
		case time.Nanosecond:
			if word%1000 != 0 {
				return false
			}
			word /= 1000
		}
		if word < least || word > most {
			return false
		}
		ints = append(ints, word)
	}
	col.Ints = ints
	return true
}

func (c *converter) appendInt96(col *record.Column, v *vector, start, end int) bool {
	ints := col.Ints
	for i := start; i < end; i++ {
		t := c.instant(v, i)
		if t.Nanosecond()%1000 != 0 || !inYears(t) {
			return false
		}
		ints = append(ints, t.UnixMicro())
	}
	col.Ints = ints
	return true
}

func (c *converter) appendFloats(col *record.Column, v *vector, start, end int) bool {
	for i := start; i < end; i++ {
		col.Floats = append(col.Floats, c.float(v, i))
	}
	return true
}

func (c *converter) appendDecimals(col *record.Column, v *vector, start, end int) bool {
	decimals := col.Decimals
	for i := start; i < end; i++ {
		var stored record.Decimal
		if !isArray(c.physical) {
			stored = record.Decimal{Hi: v.words[i] >> 63, Lo: uint64(v.words[i])}
		} else {
			var wide [16]byte
			array := v.array(i)
			if len(array) == 0 || len(array) > len(wide) {
				return false
			}
			if array[0] >= 0x80 {
				fill(wide[:], 0xFF)
			}
			copy(wide[len(wide)-len(array):], array)
			stored = record.Decimal{Hi: int64(binary.BigEndian.Uint64(wide[:])), Lo: binary.BigEndian.Uint64(wide[8:])}
		}
		held, ok := c.decimal.load(stored)
		if !ok {
			return false
		}
		decimals = append(decimals, held)
	}
	col.Decimals = decimals
	return true
}
