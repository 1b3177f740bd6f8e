package csv

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// stride is how many bytes have their stops in one word, a bit for each.
const stride = 64

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// findStops lists where data has the delimiter, a quote, or a control character up to CR. It reuses the memory of stops.
// Looking for the end of each cell in turn would branch on its length, which the processor cannot foresee.
func findStops(stops []uint16, data []byte, delimiter byte) []uint16 {
	stops = slices.Grow(stops[:0], len(data)+stride)[:len(data)+stride]
	delimiters, count := uint64(delimiter)*eachByte, 0
	for at := 0; at < len(data); at += stride {
		var marks uint64
		if rest := data[at:]; len(rest) >= stride {
			marks = markStops((*[stride]byte)(rest), delimiters)
		} else {
			var last [stride]byte
			copy(last[:], rest)
			marks = markStops(&last, delimiters) & (1<<len(rest) - 1)
		}
		// They are put down four at a time, whether or not there are so many.
		out := stops[count:]
		for count += bits.OnesCount64(marks); marks != 0; out = out[4:] {
			four := (*[4]uint16)(out)
			four[0], marks = takeStop(at, marks)
			four[1], marks = takeStop(at, marks)
			four[2], marks = takeStop(at, marks)
			four[3], marks = takeStop(at, marks)
		}
	}
	return stops[:count]
}

func takeStop(at int, marks uint64) (stop uint16, rest uint64) {
	return uint16(at + bits.TrailingZeros64(marks)), marks & (marks - 1)
}

// markStops sets the bit of each byte that is a stop.
func markStops(data *[stride]byte, delimiters uint64) uint64 {
	return stopsIn(data[:8], delimiters) | stopsIn(data[8:16], delimiters)<<8 |
		stopsIn(data[16:24], delimiters)<<16 | stopsIn(data[24:32], delimiters)<<24 |
		stopsIn(data[32:40], delimiters)<<32 | stopsIn(data[40:48], delimiters)<<40 |
		stopsIn(data[48:56], delimiters)<<48 | stopsIn(data[56:], delimiters)<<56
}

// stopsIn is markStops for eight bytes.
func stopsIn(eight []byte, delimiters uint64) uint64 {
	const lowBits, gatherHighBits = 0x7F * eachByte, 0x0002040810204081
	word := binary.LittleEndian.Uint64(eight)
	// Each sum carries into the high bit of a byte unless that is the stop in question.
	low := word & lowBits
	others := (low ^ delimiters + lowBits) & (low ^ '"'*eachByte + lowBits) & (low + (0x7F-'\r')*eachByte)
	return ^(others | word) & highBits * gatherHighBits >> 56
}
