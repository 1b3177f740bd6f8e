package firestore

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// version is the newest_by columns. It turns their values, in a row or in a stored document,
// into a key whose bytes sort as the values do. With no columns all keys are equal, so the later row wins.
type version []versionColumn

type versionColumn struct {
	// at is the column's position among the fields.
	at    int
	field record.Field
	// parser is set for a type that is stored as text, but does not sort as that text.
	parser *value.Parser
}

func newVersionColumn(f *record.Field, at int) (c versionColumn, err error) {
	c = versionColumn{at: at, field: record.Field{Name: f.Name, Type: f.Type, Mode: record.Required}}
	ordered := f.Mode != record.Repeated
	switch f.Type {
	case record.Numeric, record.BigNumeric, record.Date, record.Time, record.DateTime:
		c.parser, err = value.NewParser(&c.field, value.Options{})
	case record.Geography, record.JSON, record.Interval, record.Range, record.Record:
		ordered = false
	default:
	}
	if !ordered {
		return c, fmt.Errorf("column %s is %s, which has no order; name a number, a time or a text", fault.Quote(f.Name), connector.TypeName(f))
	}
	return c, err
}

func (v version) names() []string {
	names := make([]string, len(v))
	for i := range v {
		names[i] = v[i].field.Name
	}
	return names
}

func (v version) appendRow(key []byte, columns []record.Column, row int) ([]byte, *unfit) {
	for i := range v {
		col := &columns[v[i].at]
		switch {
		case col.IsNull(row):
			return key, &unfit{v[i].field.Name, connector.NullNewestBy}
		case col.Type == record.Float64 && math.IsNaN(col.Floats[row]):
			return key, &unfit{v[i].field.Name, "NaN is neither newer nor older than anything; give every row a number for newest_by"}
		}
		key = appendKey(key, col, row)
	}
	return key, nil
}

// ofDocument ends the key at a field that is absent or null, which is then older than any value.
func (v version) ofDocument(fields map[string]*pb.Value) (key []byte, bad *unfit) {
	for i := range v {
		c := &v[i]
		stored := fields[c.field.Name]
		if _, null := stored.GetValueType().(*pb.Value_NullValue); null || stored == nil {
			break
		}
		col := record.NewColumn(&c.field)
		if !c.appendStored(&col, stored) {
			return nil, &unfit{c.field.Name, fmt.Sprintf("the stored document has %s here, which cannot be compared with this %s; correct or remove that field, or change newest_by",
				fault.Quote(new(jsonWriter).append(nil, stored)), c.field.Type)}
		}
		key = appendKey(key, &col, 0)
	}
	return key, nil
}

// appendStored adds a document's value to col, and reports whether the column's type holds it exactly.
func (c *versionColumn) appendStored(col *record.Column, stored *pb.Value) bool {
	switch v := stored.GetValueType().(type) {
	case *pb.Value_IntegerValue:
		return c.appendWhole(col, v.IntegerValue)
	case *pb.Value_DoubleValue:
		if f := v.DoubleValue; math.IsNaN(f) {
			return false
		} else if f == math.Trunc(f) && -0x1p63 <= f && f < 0x1p63 {
			return c.appendWhole(col, int64(f))
		}
	case *pb.Value_StringValue:
		if c.parser != nil {
			return c.parser.Append(col, []byte(v.StringValue)) == nil
		}
	case *pb.Value_ReferenceValue:
		return false
	}
	if typeOf(stored) != col.Type {
		return false
	}
	appendScalar(col, stored)
	return true
}

// appendWhole takes a whole number for any type of number that holds it exactly.
// Other writers mix them: JavaScript stores 2.0 as an integer, and a large integer as a double.
func (c *versionColumn) appendWhole(col *record.Column, n int64) bool {
	switch col.Type {
	case record.Float64:
		f := float64(n)
		col.Floats = append(col.Floats, f)
		return f < 0x1p63 && int64(f) == n
	case record.Numeric, record.BigNumeric:
		return c.parser.Append(col, strconv.AppendInt(nil, n, 10)) == nil
	default:
		col.Ints = append(col.Ints, n)
		return col.Type == record.Int64
	}
}

// appendKey is [record.Column.AppendKey] for a FLOAT64 too, whose two zeros get one key.
func appendKey(key []byte, col *record.Column, row int) []byte {
	if col.Type != record.Float64 {
		return col.AppendKey(key, row)
	}
	size := math.Float64bits(math.Abs(col.Floats[row]))
	if col.Floats[row] < 0 {
		size = -size
	}
	return binary.BigEndian.AppendUint64(key, size^1<<63)
}
