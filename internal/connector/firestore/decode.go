package firestore

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
)

var errDamagedDocument = errors.New("a stored document is damaged; remove the store, and run the pipeline again")

// nextField takes apart the field that encoded fields start with. The size is 0 if it is damaged.
func nextField(encoded []byte) (name, value []byte, size int) {
	entry, size := untag(encoded)
	name, nameSize := untag(entry)
	value, valueSize := untag(entry[nameSize:])
	if valueSize == 0 {
		return nil, nil, 0
	}
	return name, value, size
}

// untag returns the bytes that follow a tag of one byte and their length. The size of all that is 0 if they are cut short.
func untag(encoded []byte) (inside []byte, size int) {
	if len(encoded) == 0 {
		return nil, 0
	}
	inside, size = protowire.ConsumeBytes(encoded[1:])
	return inside, max(0, 1+size)
}

// eachField passes the name and the encoded value of each field to visit, which is far quicker than building their map.
func eachField(encoded []byte, visit func(name, value []byte) error) error {
	for len(encoded) > 0 {
		name, value, size := nextField(encoded)
		if size == 0 || visit(name, value) != nil {
			return errDamagedDocument
		}
		encoded = encoded[size:]
	}
	return nil
}

// typeOf returns the type of column that holds a value, or 0 for null.
func typeOf(v *pb.Value) record.Type {
	switch v.GetValueType().(type) {
	case *pb.Value_BooleanValue:
		return record.Bool
	case *pb.Value_IntegerValue:
		return record.Int64
	case *pb.Value_DoubleValue:
		return record.Float64
	case *pb.Value_TimestampValue:
		return record.Timestamp
	case *pb.Value_StringValue, *pb.Value_ReferenceValue:
		return record.String
	case *pb.Value_BytesValue:
		return record.Bytes
	case *pb.Value_GeoPointValue:
		return record.Geography
	case *pb.Value_ArrayValue, *pb.Value_MapValue:
		return record.JSON
	default:
		return 0
	}
}

// appendScalar adds a value to a column of its own type, which is not JSON.
func appendScalar(col *record.Column, v *pb.Value) {
	switch v := v.GetValueType().(type) {
	case *pb.Value_BooleanValue:
		col.Ints = append(col.Ints, boolInt(v.BooleanValue))
	case *pb.Value_IntegerValue:
		col.Ints = append(col.Ints, v.IntegerValue)
	case *pb.Value_DoubleValue:
		col.Floats = append(col.Floats, v.DoubleValue)
	case *pb.Value_TimestampValue:
		col.Ints = append(col.Ints, v.TimestampValue.AsTime().UnixMicro())
	case *pb.Value_StringValue:
		col.AppendBytes([]byte(v.StringValue))
	case *pb.Value_ReferenceValue:
		col.AppendBytes([]byte(v.ReferenceValue))
	case *pb.Value_BytesValue:
		col.AppendBytes(v.BytesValue)
	case *pb.Value_GeoPointValue:
		col.Data = strconv.AppendFloat(append(col.Data, "POINT("...), v.GeoPointValue.GetLongitude(), 'f', -1, 64)
		col.Data = strconv.AppendFloat(append(col.Data, ' '), v.GeoPointValue.GetLatitude(), 'f', -1, 64)
		col.AppendBytes([]byte(")"))
	}
}

// jsonWriter writes values as JSON, each scalar just as it would be from a column of its type.
type jsonWriter struct {
	scratch [record.Record]record.Column
}

// appendTo adds a value to a column of its own type or of JSON.
func (w *jsonWriter) appendTo(col *record.Column, v *pb.Value) {
	switch {
	case typeOf(v) == 0:
		col.AppendNull()
	case col.Type == record.JSON:
		col.Data = w.append(col.Data, v)
		col.EndBytes()
	default:
		appendScalar(col, v)
	}
}

func (w *jsonWriter) append(dst []byte, v *pb.Value) []byte {
	switch t := typeOf(v); {
	case t == 0:
		return append(dst, "null"...)
	case t != record.JSON:
		f, col := record.Field{Type: t}, &w.scratch[t]
		if col.Type == 0 {
			*col = record.NewColumn(&f)
		}
		col.Truncate(0)
		appendScalar(col, v)
		return jsonl.Shape{}.AppendValue(dst, col, 0)
	case v.GetArrayValue() != nil:
		dst = append(dst, '[')
		for i, element := range v.GetArrayValue().GetValues() {
			dst = w.append(appendComma(dst, i), element)
		}
		return append(dst, ']')
	default:
		dst = append(dst, '{')
		fields := v.GetMapValue().GetFields()
		for i, name := range slices.Sorted(maps.Keys(fields)) {
			dst = w.append(appendComma(dst, i), &pb.Value{ValueType: &pb.Value_StringValue{StringValue: name}})
			dst = w.append(append(dst, ':'), fields[name])
		}
		return append(dst, '}')
	}
}

func appendComma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}

func boolInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// decodeFields reads what an [encoder] wrote.
func decodeFields(encoded []byte) (map[string]*pb.Value, error) {
	var doc pb.Document
	err := proto.Unmarshal(encoded, &doc)
	return doc.GetFields(), err
}
