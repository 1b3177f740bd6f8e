package firestore

import (
	"encoding/binary"
	"math"

	"github.com/kakehi/kakehi/internal/record"
)

// One of these starts each packed value.
const (
	packedNull = iota
	packedValue
)

// pack appends a row's values much as they lie in memory. That is far cheaper than encoding a document,
// and most rows are superseded before they become one.
func pack(dst []byte, columns []record.Column, row int) []byte {
	for i := range columns {
		switch col := &columns[i]; {
		case col.IsNull(row):
			dst = append(dst, packedNull)
		case row < len(col.Ints):
			dst = binary.NativeEndian.AppendUint64(append(dst, packedValue), uint64(col.Ints[row]))
		case row < len(col.Floats):
			dst = binary.NativeEndian.AppendUint64(append(dst, packedValue), math.Float64bits(col.Floats[row]))
		default:
			dst = packLarger(append(dst, packedValue), col, row)
		}
	}
	return dst
}

// packLarger appends a value that is not NULL, and takes more than a word.
func packLarger(dst []byte, col *record.Column, row int) []byte {
	switch {
	case col.Elements != nil:
		first, end := col.Span(row)
		dst = binary.NativeEndian.AppendUint32(dst, uint32(end-first))
		elements := []record.Column{*col.Elements}
		for element := first; element < end; element++ {
			dst = pack(dst, elements, element)
		}
		return dst
	case col.Offsets != nil:
		data := col.Bytes(row)
		return append(binary.NativeEndian.AppendUint32(dst, uint32(len(data))), data...)
	case col.Fields != nil:
		return pack(dst, col.Fields, row)
	default:
		d := col.Decimals[row]
		return binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(dst, uint64(d.Hi)), d.Lo)
	}
}

// unpack adds the row that packed starts with to columns of the same fields, and returns what follows it.
func unpack(columns []record.Column, packed []byte) []byte {
	for i := range columns {
		packed = unpackValue(&columns[i], packed)
	}
	return packed
}

func unpackValue(col *record.Column, packed []byte) []byte {
	switch kind, packed := packed[0], packed[1:]; {
	case kind == packedNull:
		col.AppendNull()
		return packed
	case col.Elements != nil:
		count, rest := binary.NativeEndian.Uint32(packed), packed[4:]
		for range count {
			rest = unpackValue(col.Elements, rest)
		}
		col.EndList()
		return rest
	case col.Offsets != nil:
		end := 4 + binary.NativeEndian.Uint32(packed)
		col.AppendBytes(packed[4:end])
		return packed[end:]
	case col.Fields != nil:
		return unpack(col.Fields, packed)
	case col.Type == record.Float64:
		col.Floats = append(col.Floats, math.Float64frombits(binary.NativeEndian.Uint64(packed)))
		return packed[8:]
	case col.Type == record.Numeric:
		col.Decimals = append(col.Decimals, record.Decimal{Hi: int64(binary.NativeEndian.Uint64(packed)), Lo: binary.NativeEndian.Uint64(packed[8:])})
		return packed[16:]
	default:
		col.Ints = append(col.Ints, int64(binary.NativeEndian.Uint64(packed)))
		return packed[8:]
	}
}
