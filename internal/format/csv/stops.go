package csv

import (
	"encoding/binary"
	"slices"
)

const (
	eachByte = 0x0101010101010101
	eachStop = 0x0001000100010001
)

// places has, for each set of eight marks, which of them are set: four places to a word, and their count.
var places = func() (table [1 << 8]struct {
	words [2]uint64
	count int
},
) {
	for marks := range table {
		for place, entry := uint64(0), &table[marks]; place < 8; place++ {
			if marks>>place&1 == 1 {
				entry.words[entry.count/4] |= place << (16 * (entry.count % 4))
				entry.count++
			}
		}
	}
	return table
}()

// findStops lists where data has the delimiter, a quote or a control character, and now and then the place after one.
// It reuses the memory of stops. Looking for each cell's end in turn would branch on its length, which cannot be foreseen.
func findStops(stops []uint16, data []byte, delimiter byte) []uint16 {
	stops = slices.Grow(stops[:0], len(data)+8)[:len(data)+8]
	delimiters, count, at := uint64(delimiter)*eachByte, 0, 0
	for base := uint64(0); at < len(data)-7; at, base = at+8, base+8*eachStop {
		entry := &places[markStops(binary.LittleEndian.Uint64(data[at:at+8]), delimiters)]
		putFour(stops[count:count+4], base+entry.words[0])
		if entry.count > 4 {
			putFour(stops[count+4:count+8], base+entry.words[1])
		}
		count += entry.count
	}
	for ; at < len(data); at++ {
		stops[count] = uint16(at)
		count += int(markStops(uint64(data[at]), delimiters) & 1)
	}
	return stops[:count]
}

// markStops has a bit for each byte of word. delimiters is one ASCII character eight times over.
func markStops(word, delimiters uint64) uint8 {
	const gatherHighBits = 0x0002040810204081
	// Subtracting sets the high bit of a byte that was less. Swapped with the space, the quote follows the control characters.
	less := ((word ^ delimiters) - eachByte) | ((word ^ (' '^'"')*eachByte) - (' '+1)*eachByte)
	return uint8(less &^ word & (0x80 * eachByte) * gatherHighBits >> 56)
}

func putFour(stops []uint16, four uint64) {
	stops[0], stops[1], stops[2], stops[3] = uint16(four), uint16(four>>16), uint16(four>>32), uint16(four>>48)
}
