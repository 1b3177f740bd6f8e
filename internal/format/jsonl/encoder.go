package jsonl

import (
	"io"
	"math"

	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/value/jsonscan"
)

// NewEncoder returns an encoder that writes each row as one line, with every column in the schema's order.
func NewEncoder(w io.Writer, schema record.Schema) (format.Encoder, error) {
	shape := ShapeOf(schema)
	return format.NewRowEncoder(w, func() format.RowFunc {
		return func(text []byte, batch *record.Batch, row int) ([]byte, *record.BadRow) {
			return append(shape.AppendRow(text, batch.Columns, row), '\n'), nil
		}
	}), nil
}

// Shape is the fields of an object, made ready for writing. That of a value with no fields is empty.
type Shape []member

type member struct {
	// lead is what stands before the value.
	lead  []byte
	shape Shape
}

// ShapeOf takes a schema, or a field's children.
func ShapeOf(fields record.Schema) Shape {
	shape := make(Shape, len(fields))
	for i := range fields {
		lead := append(appendString([]byte(",")[:min(i, 1)], []byte(fields[i].Name)), ':')
		shape[i] = member{lead, ShapeOf(fields[i].Children())}
	}
	return shape
}

// AppendRow appends a row of the columns as an object.
func (s Shape) AppendRow(dst []byte, columns []record.Column, row int) []byte {
	dst = append(dst, '{')
	for i := range s {
		dst = s[i].shape.AppendValue(append(dst, s[i].lead...), &columns[i], row)
	}
	return append(dst, '}')
}

// AppendValue appends one value of a column: NULL, lists and records too.
func (s Shape) AppendValue(dst []byte, col *record.Column, row int) []byte {
	if col.IsNull(row) {
		return append(dst, "null"...)
	}
	if col.Elements != nil {
		dst = append(dst, '[')
		start, end := col.Span(row)
		for at := start; at < end; at++ {
			if at > start {
				dst = append(dst, ',')
			}
			dst = s.AppendValue(dst, col.Elements, at)
		}
		return append(dst, ']')
	}
	switch col.Type {
	case record.String, record.Geography:
		return appendString(dst, col.Bytes(row))
	case record.Int64, record.Bool, record.JSON:
		return value.AppendText(dst, col, row)
	case record.Float64:
		if math.Abs(col.Floats[row]) <= math.MaxFloat64 { // JSON has no number for NaN or infinity
			return value.AppendText(dst, col, row)
		}
	case record.Record, record.Range:
		return s.AppendRow(dst, col.Fields, row)
	default:
	}
	return append(value.AppendText(append(dst, '"'), col, row), '"')
}

// appendString escapes only what JSON demands.
func appendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		plain := jsonscan.PlainLen(text)
		if dst = append(dst, text[:plain]...); plain == len(text) {
			return append(dst, '"')
		}
		switch c := text[plain]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		}
		text = text[plain+1:]
	}
}
