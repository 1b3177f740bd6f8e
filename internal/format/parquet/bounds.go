package parquet

import (
	"bytes"
	"encoding/binary"
	"math"

	pq "github.com/parquet-go/parquet-go/format"
)

// maxBoundBytes keeps long values out of the footer. A chunk whose least or greatest is longer states neither.
const maxBoundBytes = 512

// bounds tracks the least and greatest value of a column chunk.
type bounds struct {
	set                bool
	minInt, maxInt     int64
	minFloat, maxFloat float64
	minArray, maxArray []byte
	minHead, maxHead   head // as rank gives them
}

func (b *bounds) reset() { *b = bounds{minArray: b.minArray[:0], maxArray: b.maxArray[:0]} }

func (b *bounds) addInts(values []int64) {
	if !b.set {
		b.set, b.minInt, b.maxInt = true, values[0], values[0]
	}
	least, greatest := b.minInt, b.maxInt
	for _, v := range values {
		least, greatest = min(least, v), max(greatest, v)
	}
	b.minInt, b.maxInt = least, greatest
}

// addFloats takes the values as their bits.
func (b *bounds) addFloats(words []int64) {
	if !b.set {
		b.set, b.minFloat, b.maxFloat = true, math.Inf(1), math.Inf(-1)
	}
	for _, word := range words {
		if v := math.Float64frombits(uint64(word)); !(b.minFloat <= v && v <= b.maxFloat) {
			b.minFloat, b.maxFloat = min(b.minFloat, v), max(b.maxFloat, v) // a NaN sticks
		}
	}
}

// addArrays takes the byte arrays in data, which is padded.
func (b *bounds) addArrays(data []byte, offsets []uint32, signed bool) {
	for i, end := range offsets[1:] {
		array := data[offsets[i]:end]
		if len(array) >= 8 && !signed {
			if first := binary.BigEndian.Uint64(array); b.minHead.hi < first && first < b.maxHead.hi {
				continue
			}
		}
		// Their heads show most to be within the bounds.
		if h := rank(headOf(array), signed); !b.minHead.less(h) || !h.less(b.maxHead) {
			b.addArray(array, h, signed)
		}
	}
}

func (b *bounds) addArray(array []byte, ranked head, signed bool) {
	array = array[:min(len(array), maxBoundBytes+1)] // enough to order it, and to tell that it is too long
	if !b.set || less(array, b.minArray, signed) {
		b.minArray, b.minHead = append(b.minArray[:0], array...), ranked
	}
	if !b.set || less(b.maxArray, array, signed) {
		b.maxArray, b.maxHead = append(b.maxArray[:0], array...), ranked
	}
	b.set = true
}

// rank makes heads order as their arrays do.
func rank(h head, signed bool) head {
	if signed {
		h.hi ^= 1 << 63
	}
	return h
}

// less orders by unsigned bytes, or as two's complement numbers of one length if signed.
func less(a, b []byte, signed bool) bool {
	if signed && a[0] != b[0] {
		return int8(a[0]) < int8(b[0])
	}
	return bytes.Compare(a, b) < 0
}

// encode returns the bounds as the footer holds them, or nil if there are none to give.
func (b *bounds) encode(l *leaf) (least, greatest []byte) {
	word := func(bits uint64) []byte { return binary.LittleEndian.AppendUint64(nil, bits)[:l.width] }
	switch {
	case !b.set:
		return nil, nil
	case l.physical == pq.Double:
		// Readers disagree on where NaN sorts, and would skip it by bounds that leave it out.
		if math.IsNaN(b.minFloat) {
			return nil, nil
		}
		low, high := b.minFloat, b.maxFloat
		if low == 0 { // the format asks for the zero on the outside
			low = math.Copysign(0, -1)
		}
		if high == 0 {
			high = 0
		}
		return word(math.Float64bits(low)), word(math.Float64bits(high))
	case !isArray(l.physical):
		return word(uint64(b.minInt)), word(uint64(b.maxInt))
	case max(len(b.minArray), len(b.maxArray)) > maxBoundBytes:
		return nil, nil
	default:
		return append([]byte{}, b.minArray...), append([]byte{}, b.maxArray...)
	}
}

// isArray reports whether values of the type are handled as bytes, and not as 64-bit words.
func isArray(physical pq.Type) bool {
	return physical == pq.ByteArray || physical == pq.FixedLenByteArray || physical == pq.Int96
}
