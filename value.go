package kakehi

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/civil"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// Value is the Go types that a step reads and sets columns as.
//
//	string, []byte                          STRING, BYTES
//	int64, float64, bool                    INT64, FLOAT64, BOOL
//	*big.Rat                                NUMERIC, or a column that is BIGNUMERIC already
//	time.Time                               TIMESTAMP
//	civil.Date, civil.Time, civil.DateTime  DATE, TIME, DATETIME
//	[]string, []int64, []float64            REPEATED STRING, INT64, FLOAT64
//	json.RawMessage                         JSON; it reads any other column too, as the file sink writes it
//
// Setting a nil *big.Rat or an empty json.RawMessage sets NULL.
type Value interface {
	string | []byte | int64 | float64 | bool | *big.Rat | time.Time | civil.Date | civil.Time | civil.DateTime |
		[]string | []int64 | []float64 | json.RawMessage
}

// codec moves values of T out of columns and into them.
type codec[T any] struct {
	typ      record.Type
	mode     record.Mode
	readsAny bool
	read     func(*record.Field, *record.Column, int) T
	// write appends one value. On an error it may have appended a part.
	write func(target, *record.Column, T) error
}

func (c codec[T]) field(name string) *record.Field {
	return &record.Field{Name: name, Type: c.typ, Mode: c.mode}
}

func (c codec[T]) fits(f *record.Field) bool {
	return (f.Type == c.typ || f.Type == record.BigNumeric && c.typ == record.Numeric) && (f.Mode == record.Repeated) == (c.mode == record.Repeated)
}

func codecOf[T Value]() codec[T] {
	at := slices.IndexFunc(codecs, func(c any) bool { _, is := c.(codec[T]); return is })
	return codecs[at].(codec[T])
}

// codecs has an entry for each type of [Value].
var codecs = []any{
	stringCodec, intCodec, floatCodec, listOf(stringCodec), listOf(intCodec), listOf(floatCodec),
	codec[[]byte]{typ: record.Bytes, read: readBytes, write: target.appendBytes},
	codec[*big.Rat]{typ: record.Numeric, read: readRat, write: target.appendRat},
	codec[json.RawMessage]{typ: record.JSON, readsAny: true, read: readJSON, write: target.appendJSON},
	heldAsInt(record.Bool, func(n int64) bool { return n != 0 }, fromBool),
	heldAsInt(record.Timestamp, utc, fromTimestamp),
	heldAsInt(record.DateTime, func(micros int64) civil.DateTime { return civil.DateTimeOf(utc(micros)) }, fromDateTime),
	heldAsInt(record.Time, func(micros int64) civil.Time { return civil.TimeOf(utc(micros)) }, fromTime),
	heldAsInt(record.Date, func(days int64) civil.Date { return epoch.AddDays(int(days)) }, fromDate),
}

var (
	intCodec    = heldAsInt(record.Int64, func(n int64) int64 { return n }, func(n int64) (int64, error) { return n, nil })
	stringCodec = codec[string]{
		typ:   record.String,
		read:  func(_ *record.Field, col *record.Column, row int) string { return string(col.Bytes(row)) },
		write: target.appendString,
	}
	floatCodec = codec[float64]{
		typ:  record.Float64,
		read: func(_ *record.Field, col *record.Column, row int) float64 { return col.Floats[row] },
		write: func(_ target, col *record.Column, v float64) error {
			col.Floats = append(col.Floats, v)
			return nil
		},
	}
)

func heldAsInt[T any](typ record.Type, to func(int64) T, from func(T) (int64, error)) codec[T] {
	return codec[T]{
		typ:  typ,
		read: func(_ *record.Field, col *record.Column, row int) T { return to(col.Ints[row]) },
		write: func(_ target, col *record.Column, v T) error {
			n, err := from(v)
			if err != nil {
				return fmt.Errorf("%v %w", v, err)
			}
			col.Ints = append(col.Ints, n)
			return nil
		},
	}
}

func listOf[T any](element codec[T]) codec[[]T] {
	return codec[[]T]{
		typ: element.typ, mode: record.Repeated,
		read: func(f *record.Field, col *record.Column, row int) []T {
			start, end := col.Span(row)
			list := make([]T, end-start)
			for i := range list {
				list[i] = element.read(f, col.Elements, start+i)
			}
			return list
		},
		write: func(t target, col *record.Column, list []T) error {
			for i, v := range list {
				if err := element.write(t, col.Elements, v); err != nil {
					return fmt.Errorf("element %d: %w", i, err)
				}
			}
			col.EndList()
			return nil
		},
	}
}

func readBytes(_ *record.Field, col *record.Column, row int) []byte {
	return slices.Clone(col.Bytes(row))
}

func readJSON(f *record.Field, col *record.Column, row int) json.RawMessage {
	return jsonl.ShapeOf(f.Children()).AppendValue(nil, col, row)
}

func readRat(_ *record.Field, col *record.Column, row int) *big.Rat {
	v, _ := new(big.Rat).SetString(string(value.AppendText(nil, col, row)))
	return v
}

// target is a column that a step sets. Its parser holds values to the limits that a source would.
type target struct {
	field  *record.Field
	parser *value.Parser
}

func (t target) appendNull(col *record.Column) error {
	if t.field.Mode == record.Repeated {
		col.EndList()
		return nil
	}
	return value.AppendNull(col, t.field.Mode)
}

func (t target) appendString(col *record.Column, v string) error { return t.appendText(col, []byte(v)) }

func (t target) appendJSON(col *record.Column, v json.RawMessage) error { return t.appendText(col, v) }

func (t target) appendText(col *record.Column, text []byte) error {
	if err := checkRoom(col, text); err != nil {
		return err
	}
	if !utf8.Valid(text) {
		return fmt.Errorf("%s is not UTF-8; cut text between characters, or set a BYTES column", fault.Quote(text))
	}
	return t.parser.Append(col, text)
}

func (t target) appendBytes(col *record.Column, v []byte) error {
	if most := t.field.MaxLength; most > 0 && len(v) > most {
		return fmt.Errorf("the value has %d bytes, but maxLength is %d; shorten it, or raise maxLength", len(v), most)
	}
	if err := checkRoom(col, v); err != nil {
		return err
	}
	col.AppendBytes(v)
	return nil
}

// checkRoom keeps a value within a row's limit, and a column within the reach of its offsets.
func checkRoom(col *record.Column, v []byte) error {
	const mostInBatch = 16 * record.MaxRowBytes
	if len(v) > record.MaxRowBytes || len(col.Data)+len(v) > mostInBatch {
		return fmt.Errorf("a value may have %d MiB, and a column %d MiB in one batch of rows; make its values smaller", record.MaxRowBytes>>20, mostInBatch>>20)
	}
	return nil
}

func (t target) appendRat(col *record.Column, v *big.Rat) error {
	if v == nil {
		return t.appendNull(col)
	}
	decimals, exact := v.FloatPrec()
	if !exact {
		return fmt.Errorf("the decimals of %s never end; round it in the step", fault.Quote(v.String()))
	}
	return t.parser.AppendNumber(col, []byte(v.FloatString(decimals)))
}

func fromBool(v bool) (int64, error) {
	if v {
		return 1, nil
	}
	return 0, nil
}

var (
	epoch = civil.Date{Year: 1970, Month: time.January, Day: 1}

	errNoSuchTime = errors.New("is not a date or time of the years 1 to 9999; correct it, or set NULL")
	errTooFine    = errors.New("is finer than a microsecond; truncate it in the step")
)

func utc(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

func fromTimestamp(v time.Time) (int64, error) {
	switch year := v.UTC().Year(); {
	case year < 1 || year > 9999:
		return 0, errNoSuchTime
	case v.Nanosecond()%1000 != 0:
		return 0, errTooFine
	}
	return v.UnixMicro(), nil
}

func fromDateTime(v civil.DateTime) (int64, error) {
	if !v.IsValid() {
		return 0, errNoSuchTime
	}
	return fromTimestamp(v.In(time.UTC))
}

func fromTime(v civil.Time) (int64, error) { return fromDateTime(civil.DateTime{Date: epoch, Time: v}) }

func fromDate(v civil.Date) (int64, error) {
	micros, err := fromDateTime(civil.DateTime{Date: v})
	return micros / record.MicrosPerDay, err
}
