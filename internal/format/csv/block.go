package csv

import (
	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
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
	for reach := max(leastBlockBytes, 4*r.scanner.next); r.table.width > 0 && r.window.Offset() < end; {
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
		reach = min(4*size, max(usualBlockBytes, leastBlockRows*size/rows))
	}
	return nil
}

// split fills the block with the rows that start before limit, and adds their origins to the batch.
// It stops short of a row that is empty, misshapen or not all there, and returns the bytes and lines that it took.
func (r *rowReader) split(data []byte, limit int) (size int, lines int64) {
	s, block, width := &r.scanner, &r.block, r.table.width
	r.stops = findStops(r.stops, data, s.delimiter)
	block.rows, block.height = 0, min(len(r.stops)/width, r.out.Room())
	if need := block.height * width; need > len(block.cells) {
		block.cells = make([]cell, 2*need)
	}
	stops, origins, offset := r.stops, r.out.Batch.Origins, r.window.Offset()
	s.breaks, s.escaped = 0, false
	for size < limit && block.rows < block.height {
		passed := s.splitRow(data, size, stops, block.cells[block.rows:block.height*width], block.height)
		if passed == 0 {
			break
		}
		end := int(stops[passed-1])
		ending := textio.Ending(data, end, false)
		if ending == 0 {
			break
		}
		origins = append(origins, record.Origin{})
		origin := &origins[len(origins)-1]
		origin.Offset, origin.Line, origin.Raw = offset+int64(size), r.lines+lines+1, data[size:end:end]
		block.rows++
		size, lines, stops = end+ending, int64(block.rows+s.breaks), stops[passed+ending-1:]
	}
	r.out.Batch.Origins = origins
	return size, lines
}

// splitRow puts the row at data[start] in every step-th of cells, and returns how many stops it has, its line ending included.
// It returns 0 unless the row is well formed, has just that many cells, and is not empty.
func (s *scanner) splitRow(data []byte, start int, stops []uint16, cells []cell, step int) int {
	var filled uint32
	delimiter, slot := s.delimiter, 0
	for i := 0; i < len(stops) && slot < len(cells); i++ {
		at := int(stops[i])
		c, stop := cell{Start: uint32(start), End: uint32(at)}, data[at]
		if stop == '"' && at == start {
			if i = s.closingQuote(data, stops, i); i < 0 {
				return 0
			}
			at, i = int(stops[i+1]), i+1
			c, stop = cell{Start: c.Start + 1, End: uint32(at - 1)}, data[at]
		}
		switch {
		case stop == delimiter:
			if delimiter >= charset.LeastSecondByte && s.enc.SecondByte(data[start:], at-start) {
				continue
			}
			cells[slot], filled = c, filled|(c.End-c.Start)
			start, slot = at+1, slot+step
		case stop == '\n' || stop == '\r':
			if cells[slot] = c; slot+step < len(cells) || filled|(c.End-c.Start) == 0 {
				return 0
			}
			return i + 1
		}
	}
	return 0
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
