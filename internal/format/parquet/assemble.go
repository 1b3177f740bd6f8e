package parquet

import (
	"errors"
	"fmt"

	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
)

var errLevels = damaged("its columns disagree on the shape of a row")

// valueError is a value that its field cannot hold.
type valueError struct {
	path string
	err  error
}

func (e *valueError) Error() string { return e.err.Error() }

// under places a value's error beneath name, and lets any other pass.
func under(name string, err error) error {
	if bad, ok := errors.AsType[*valueError](err); ok {
		bad.path = joinPath(name, bad.path)
	}
	return err
}

// assembler builds rows from the entries that the chunk readers hold.
type assembler struct {
	chunks          []chunkReader
	marks           []cursor
	ends            []int // for each leaf, the entry after the rows being taken
	offsets         []uint32
	defs, otherDefs []uint8
	text            []byte
	showing         bool // values are appended as JSON, and none is refused
}

// appendRows adds n rows to the empty batch. The first has the given origin.
func (a *assembler) appendRows(batch *record.Batch, p *plan, n int, origin record.Origin) error {
	a.mark()
	clean := a.appendColumns(batch, p.bindings, n)
	if !clean {
		batch.Reset()
		a.rewind()
	}
	for range n {
		if clean {
			batch.EndRow(origin)
		} else if err := a.appendRow(batch, p, origin); err != nil {
			return err
		}
		origin.Offset++
		origin.Line++
	}
	return nil
}

func (a *assembler) mark() {
	a.marks = a.marks[:0]
	for i := range a.chunks {
		a.marks = append(a.marks, a.chunks[i].at)
	}
}

func (a *assembler) rewind() {
	for i, at := range a.marks {
		a.chunks[i].at = at
	}
}

// appendRow takes one row, as a good or a bad one.
func (a *assembler) appendRow(batch *record.Batch, p *plan, origin record.Origin) error {
	a.mark()
	err := a.appendFields(p.bindings, batch.Columns, 0)
	bad, isBad := errors.AsType[*valueError](err)
	if !isBad {
		batch.EndRow(origin)
		return err
	}
	a.rewind()
	row := record.NewColumn(&p.shown)
	a.showing = true
	err = a.appendFields(p.bindings, row.Fields, 0)
	if a.showing = false; err != nil {
		return err
	}
	origin.Raw = jsonl.ShapeOf(p.shown.Fields).AppendRow(nil, row.Fields, 0)
	batch.Reject(record.BadRow{Origin: origin, Column: bad.path, Reason: bad.Error()})
	return nil
}

// appendFields takes one record, whose first entry in each leaf has the repetition level rep.
func (a *assembler) appendFields(bindings []binding, columns []record.Column, rep uint8) error {
	for i := range bindings {
		if err := a.appendField(&bindings[i], &columns[i], rep); err != nil {
			return under(bindings[i].field.Name, err)
		}
	}
	return nil
}

func (a *assembler) appendField(b *binding, col *record.Column, rep uint8) error {
	if b.list == nil {
		return a.appendValue(b, col, rep)
	}
	lead := &a.chunks[b.first]
	if _, def := lead.peek(); def <= b.list.def { // empty, or NULL, which is stored as empty
		col.EndList()
		return a.skip(b, b.list, rep, def)
	}
	for i := 0; ; i++ {
		if err := a.appendValue(b, col.Elements, rep); err != nil {
			return under(fmt.Sprintf("[%d]", i), err)
		}
		if rep, _ = lead.peek(); rep != b.node.rep {
			col.EndList()
			return nil
		}
	}
}

func (a *assembler) appendValue(b *binding, col *record.Column, rep uint8) error {
	lead := &a.chunks[b.first]
	if _, def := lead.peek(); def < b.node.def {
		if b.field.Mode != record.Nullable && !a.showing {
			return &valueError{err: nullError(b.field.Mode)}
		}
		col.AppendNull()
		return a.skip(b, b.node, rep, def)
	}
	if b.fields != nil {
		if err := a.appendFields(b.fields, col.Fields, rep); err != nil || col.Type != record.Range {
			return err
		}
		return checkRange(col, col.Len()-1)
	}
	if !lead.take(rep, b.node.def) {
		return errLevels
	}
	at := lead.at.value
	lead.at.value++
	if a.showing {
		col.AppendBytes(b.converter.json(&lead.values, at))
		return nil
	}
	if err := b.converter.append(col, &lead.values, at, at+1, &a.text); err != nil {
		return &valueError{err: err}
	}
	return nil
}

// skip moves past the one entry that an absent or empty n leaves in each leaf.
func (a *assembler) skip(b *binding, n *node, rep, def uint8) error {
	for i := b.first; i < b.end; i++ {
		if def < n.floor() || !a.chunks[i].take(rep, def) {
			return errLevels
		}
	}
	return nil
}

// checkRange tests a row of a RANGE column.
func checkRange(col *record.Column, row int) error {
	start, end := &col.Fields[0], &col.Fields[1]
	if !start.IsNull(row) && !end.IsNull(row) && start.Ints[row] >= end.Ints[row] {
		return &valueError{err: errors.New("a RANGE must start before it ends; correct it, or read it as a RECORD")}
	}
	return nil
}
