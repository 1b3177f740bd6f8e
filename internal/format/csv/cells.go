package csv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kakehi/kakehi/internal/record"
)

// rowFault is the first thing found wrong with a row. The column is empty if no one is at fault.
type rowFault struct {
	column string
	err    error
}

// appendRows adds the values of rows of the right shape to the batch, a column at a time, or lists them as bad.
// They fill size bytes of data, and the batch has their origins already.
func (r *rowReader) appendRows(data []byte, size int, g *grid) {
	batch := r.out.Batch
	r.unchanged, r.faulty = r.charset.Unchanged(data[:size]), false
	r.faults = append(r.faults[:0], make([]rowFault, g.rows)...)
	r.checkHeaders(data, g)
	r.checkUnused(data, g)
	for i, column := range r.table.columns {
		f, col, cells := &r.fields[i], &batch.Columns[i], g.column(column)
		for row := 0; row < len(cells); row++ {
			if row += r.appendPlain(col, f, data, cells[row:]); row == len(cells) {
				break
			}
			// A bad row's place is held until it is taken out.
			if r.faults[row].err != nil || f.emptyIsNull && cells[row].Start == cells[row].End {
				col.AppendNull()
			} else if err := r.appendParsed(col, f, data, cells[row]); err != nil {
				r.fault(row, batch.Schema[i].Name, err)
				col.Truncate(batch.Len() - g.rows + row)
				col.AppendNull()
			}
		}
	}
	if r.faulty {
		r.rejectFaulty()
	}
}

func (r *rowReader) fault(row int, column string, err error) {
	if r.faults[row].err == nil {
		r.faults[row], r.faulty = rowFault{column, err}, true
	}
}

// rejectFaulty moves those of the batch's last rows that have a fault to its bad ones.
func (r *rowReader) rejectFaulty() {
	batch := r.out.Batch
	if r.sound == nil {
		r.sound = record.NewBatch(batch.Schema)
	}
	before, rows := batch.Len()-len(r.faults), make([]int, 0, len(r.faults))
	for i, f := range r.faults {
		if f.err == nil {
			rows = append(rows, before+i)
		} else {
			batch.Bad = append(batch.Bad, record.BadRow{Origin: batch.Origins[before+i], Column: f.column, Reason: f.err.Error()})
		}
	}
	r.sound.Reset()
	r.sound.AppendRows(batch, rows)
	for i := range rows {
		rows[i] = i
	}
	batch.Truncate(before)
	batch.AppendRows(r.sound, rows)
}

// appendPlain adds the cells up to the first that needs the field's parser, and counts them.
func (r *rowReader) appendPlain(col *record.Column, f *field, data []byte, cells []cell) int {
	if f.plain != nil {
		return f.plain(col, data, cells)
	}
	if f.text == nil {
		return 0
	}
	texts, offsets, verbatim := col.Data, col.Offsets, f.text.Verbatim()
	if verbatim && !r.unchanged && !r.scanner.escaped {
		return r.charset.AppendEach(col, data, cells)
	}
	for _, c := range cells {
		var longer []byte
		var err error
		if text := r.scanner.content(data, c); r.unchanged {
			longer = append(texts, text...) //nolint:gocritic // texts stays as it is if the cell is not kept
		} else if longer, err = r.charset.Append(texts, text); err != nil {
			break
		}
		if !verbatim && !f.text.Keeps(longer[len(texts):]) {
			break
		}
		texts, offsets = longer, append(offsets, uint32(len(longer)))
	}
	taken := len(offsets) - len(col.Offsets)
	col.Data, col.Offsets = texts, offsets
	return taken
}

func (r *rowReader) appendParsed(col *record.Column, f *field, data []byte, c cell) (err error) {
	text := r.scanner.content(data, c)
	if !r.unchanged {
		if text, err = r.decode(text); err != nil {
			return err
		}
	}
	return f.parser.Append(col, text)
}

var errRepeatsHeader = errors.New("the row repeats the header; remove it, or keep joined files apart and match them with a pattern")

// checkHeaders finds the rows that repeat one of the header's.
func (r *rowReader) checkHeaders(data []byte, g *grid) {
	last := r.table.width - 1
	for _, header := range r.table.header {
		if len(header) != r.table.width {
			continue
		}
		// The last cell's first byte rules most rows out, unless a byte-order mark may come before it.
		name, sure := header[last], last > 0 && header[last] != ""
		for row, c := range g.column(last) {
			if (!sure || int(c.Start) < len(data) && data[c.Start] == name[0]) && r.repeats(data, g, row, header) {
				r.fault(row, "", errRepeatsHeader)
			}
		}
	}
}

// repeats reports whether a row has the same cells as a header row. Where files were joined,
// the first may follow a byte-order mark.
func (r *rowReader) repeats(data []byte, g *grid, row int, header []string) bool {
	for at := len(header) - 1; at > 0; at-- {
		if string(r.scanner.content(data, g.column(at)[row])) != header[at] {
			return false
		}
	}
	first, marked := bytes.CutPrefix(r.scanner.content(data, g.cells[row]), []byte("\uFEFF"))
	if marked {
		first = bytes.Trim(first, `"`)
	}
	return string(first) == header[0]
}

// checkUnused finds the rows with bad bytes in a cell that no field takes.
func (r *rowReader) checkUnused(data []byte, g *grid) {
	if r.unchanged {
		return
	}
	for _, column := range r.table.unused {
		for row, c := range g.column(column) {
			if _, err := r.decode(c.Of(data)); err != nil {
				r.fault(row, "", fmt.Errorf("cell %d: %w", column+1, err))
			}
		}
	}
}

// decode returns text as UTF-8, which lasts until the next call.
func (r *rowReader) decode(text []byte) (_ []byte, err error) {
	r.decoded, err = r.charset.Append(r.decoded[:0], text)
	return r.decoded, err
}
