package console

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// appendCell writes a value as Spark shows it. Timestamps are at UTC.
func appendCell(dst []byte, field *record.Field, column *record.Column, row int) []byte {
	switch {
	case column.IsNull(row):
		return append(dst, "NULL"...)
	case column.Elements != nil:
		return appendList(dst, field, column, row)
	}
	switch column.Type {
	case record.Record:
		return appendJoined(dst, "{", "}", len(field.Fields), func(dst []byte, i int) []byte {
			return appendCell(dst, &field.Fields[i], &column.Fields[i], row)
		})
	case record.Bytes:
		return fmt.Appendf(dst, "[% X]", column.Bytes(row))
	case record.Timestamp, record.DateTime:
		text := value.AppendText(dst, column, row)
		text[len(dst)+len(time.DateOnly)] = ' '
		return bytes.TrimSuffix(text, []byte("Z"))
	case record.Float64:
		if f := column.Floats[row]; !math.IsNaN(f) && !math.IsInf(f, 0) {
			return appendJavaDouble(dst, column, row)
		}
	default:
	}
	return value.AppendText(dst, column, row)
}

func appendList(dst []byte, field *record.Field, column *record.Column, row int) []byte {
	start, end := column.Span(row)
	if !reflect.DeepEqual(field.Fields, record.AttributesField.Fields) {
		return appendJoined(dst, "[", "]", end-start, func(dst []byte, i int) []byte {
			return appendCell(dst, field, column.Elements, start+i)
		})
	}
	return appendJoined(dst, "{", "}", end-start, func(dst []byte, i int) []byte {
		dst = append(appendCell(dst, &field.Fields[0], &column.Elements.Fields[0], start+i), " -> "...)
		return appendCell(dst, &field.Fields[1], &column.Elements.Fields[1], start+i)
	})
}

func appendJoined(dst []byte, opening, closing string, n int, item func(dst []byte, i int) []byte) []byte {
	dst = append(dst, opening...)
	for i := range n {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = item(dst, i)
	}
	return append(dst, closing...)
}

// appendJavaDouble writes a finite number as Java does: always with a point, and outside 10^-3 to 10^7 with an exponent.
func appendJavaDouble(dst []byte, column *record.Column, row int) []byte {
	f, start, exponent := column.Floats[row], len(dst), ""
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		digits, signed, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
		power, _ := strconv.Atoi(signed)
		dst, exponent = append(dst, digits...), "E"+strconv.Itoa(power)
	} else {
		dst = value.AppendText(dst, column, row)
	}
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return append(dst, exponent...)
}
