package firestore

import (
	"fmt"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"

	"github.com/kakehi/kakehi/internal/record"
)

// Sizes are counted as in https://cloud.google.com/firestore/docs/storage-size.
const (
	maxDocumentSize = 1 << 20
	maxValueBytes   = maxDocumentSize - 89
	// mapOverhead is added for a document, and for each map in it.
	mapOverhead = 32
)

// surelyFits reports, without a look at any row, that none of those in the columns is too large.
func surelyFits(fields record.Schema, columns []record.Column) bool {
	return maxDocumentName+mapOverhead+mostSize(fields, columns, 1) <= maxValueBytes
}

// mostSize bounds the size of one row that has up to count values of each field. None is JSON.
func mostSize(fields record.Schema, columns []record.Column, count int) int {
	const mostPerValue = 80 // beyond its Data; that is the text of a BIGNUMERIC
	size := 0
	for i := range fields {
		col, values := &columns[i], count
		if col.Elements != nil {
			col, values = col.Elements, col.Elements.Len()
		}
		size += count*(len(fields[i].Name)+1) + values*mostPerValue + len(col.Data) + mostSize(children(&fields[i]), col.Fields, values)
	}
	return size
}

// checkSize refuses encoded fields that make too large a document, and blames the largest.
func checkSize(encoded []byte, nameSize int) *unfit {
	const mostGrowth = mapOverhead / 4 // an empty map in an array takes four bytes on the wire
	if nameSize+mapOverhead+mostGrowth*len(encoded) <= maxValueBytes {
		return nil
	}
	fields, err := decodeFields(encoded)
	if err != nil {
		return &unfit{reason: err.Error()}
	}
	size, largest, largestSize := nameSize+mapOverhead, "", -1
	for name, v := range fields {
		if n := len(v.GetStringValue()) + len(v.GetBytesValue()); n > maxValueBytes {
			return &unfit{name, fmt.Sprintf("the value has %d bytes, and Firestore allows %d; shorten it, or drop the column", n, maxValueBytes)}
		}
		n := valueSize(v)
		size += len(name) + 1 + n
		if n > largestSize || n == largestSize && name < largest {
			largest, largestSize = name, n
		}
	}
	if size <= maxDocumentSize {
		return nil
	}
	return &unfit{largest, fmt.Sprintf("the document would take %d bytes, %d of them for this field, and Firestore allows %d; shorten it, or drop the column",
		size, largestSize, maxDocumentSize)}
}

func valueSize(v *pb.Value) int {
	size := 0
	switch v := v.GetValueType().(type) {
	case *pb.Value_NullValue, *pb.Value_BooleanValue:
		size = 1
	case *pb.Value_StringValue:
		size = len(v.StringValue) + 1
	case *pb.Value_BytesValue:
		size = len(v.BytesValue)
	case *pb.Value_GeoPointValue:
		size = 16
	case *pb.Value_ArrayValue:
		for _, element := range v.ArrayValue.GetValues() {
			size += valueSize(element)
		}
	case *pb.Value_MapValue:
		size = mapOverhead
		for name, field := range v.MapValue.GetFields() {
			size += len(name) + 1 + valueSize(field)
		}
	default: // a number or a timestamp: no row holds a reference
		size = 8
	}
	return size
}
