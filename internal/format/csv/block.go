package csv

import (
	"slices"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format/textio"
)

// A block is a run of ordinary rows that is split in one loop and converted a column at a time.
// It is small enough to stay in the processor's nearest cache, unless that leaves it too few rows.
const (
	usualBlockBytes = 8 << 10
	leastBlockRows  = 32
	// Where odd rows keep cutting blocks short, little is searched in vain.
	leastBlockBytes = 512
	// A stop's place fits in 16 bits.
	mostBlockBytes = 1 << 16
	// Rows whose cells are this long on average are read sooner singly.
	longCellBytes = 512
)

// grid holds the cells of some rows, column after column.
type grid struct {
	cells []cell
	// Each column has room for height rows.
	rows, height int
}

func (g *grid) column(i int) []cell { return g.cells[i*g.height:][:g.rows] }

// readBlocks is the quick way to read the rows that start before end. It stops at a row that is out of the ordinary.
func (r *rowReader) readBlocks(end int64) error {
	rowBytes := r.scanner.next
	for reach := max(leastBlockBytes, 4*rowBytes); rowBytes < longCellBytes*r.table.width && r.window.Offset() < end; {
		data, _ := r.window.Bytes()
		data = data[:min(len(data), reach, mostBlockBytes)]
		size, lines := r.split(data, int(min(end-r.window.Offset(), mostBlockBytes)))
		rows := r.block.rows
		if rows == 0 {
			break
		}
		r.appendRows(data, size, &r.block)
		r.window.Advance(size)
		r.lines += lines
		if err := r.out.Added(rows, size); err != nil {
			return err
		}
		rowBytes = size / rows
		reach = min(4*size, max(usualBlockBytes, leastBlockRows*rowBytes))
	}
	return nil
}

// split fills the block with the rows that start before limit, and adds their origins to the batch.
// It stops short of a row that is misshapen or not all there, and returns the bytes and lines that it took.
func (r *rowReader) split(data []byte, limit int) (size int, lines int64) {
	s, block, width := &r.scanner, &r.block, r.table.width
	r.stops = findStops(r.stops, data, s.delimiter)
	block.height = min(len(r.stops)/width, r.out.Room())
	block.cells = slices.Grow(block.cells[:0], block.height*width)[:block.height*width]
	r.places = slices.Grow(r.places[:0], block.height)[:block.height]
	block.rows = s.splitRows(data, r.stops, block.cells, r.places)

	origins, offset := slices.Grow(r.out.Batch.Origins, block.rows), r.window.Offset()
	added := origins[len(origins):][:block.rows]
	for row, place := range r.places[:block.rows] {
		if place.start >= limit {
			block.rows = row
			break
		}
		origin := &added[row]
		origin.Offset, origin.Line = offset+int64(place.start), r.lines+int64(place.linesBefore)+1
		origin.Raw, origin.Message = data[place.start:place.end:place.end], nil
	}
	if block.rows > 0 {
		last := &r.places[block.rows-1]
		size = last.end + textio.Ending(data, last.end, false)
		lines = int64(last.linesBefore) + countBreaks(data[last.start:size])
	}
	r.out.Batch.Origins = origins[:len(origins)+block.rows]
	return size, lines
}

// rowPlace says where in a block a row starts, and where its line ending does.
type rowPlace struct{ start, end, linesBefore int }

// splitRows fills a grid's cells, and a place for each row of its height, for as long as the rows are well formed
// and of its width. It passes over empty rows.
func (s *scanner) splitRows(data []byte, stops []uint16, cells []cell, places []rowPlace) (rows int) {
	s.breaks, s.escaped = 0, false
	height, place := len(places), rowPlace{}
	var start, filled uint32
	for i, slot := 0, 0; i < len(stops) && uint(slot) < uint(len(cells)); i++ {
		at := uint32(stops[i])
		c, stop := cell{Start: start, End: at}, data[at]
		if stop == '"' && at == start {
			if i = s.closingQuote(data, stops, i) + 1; i == 0 {
				break
			}
			at = uint32(stops[i])
			c, stop = cell{Start: start + 1, End: at - 1}, data[at]
		}
		switch stop {
		case s.delimiter:
			if stop < charset.LeastSecondByte || !s.enc.SecondByte(data[start:], int(at-start)) {
				cells[slot], filled = c, filled|(c.End-c.Start)
				start, slot = at+1, slot+height
			}
		case '\n', '\r':
			ending := textio.Ending(data, int(at), false)
			empty, short := filled|(c.End-c.Start) == 0, slot+height < len(cells)
			if ending == 0 || short && !empty {
				return rows
			}
			if !empty {
				cells[slot], place.end = c, int(at)
				places[rows] = place
				if rows++; rows == height {
					return rows
				}
			}
			s.breaks++
			start, filled, slot, i = at+uint32(ending), 0, rows, i+ending-1
			place.start, place.linesBefore = int(start), s.breaks
		}
	}
	return rows
}

// closingQuote returns which of the stops closes the quote at stops[open], or -1 unless a delimiter or a line break follows that.
func (s *scanner) closingQuote(data []byte, stops []uint16, open int) int {
	for i := open + 1; i+1 < len(stops); i++ {
		switch at := int(stops[i]); {
		case data[at] != '"':
			if startsBreak(data, at) {
				s.breaks++
			}
		case data[at+1] == '"':
			s.escaped = true
			i++
		case s.endsCell(data[at+1]):
			return i
		default:
			return -1
		}
	}
	return -1
}
