package parquet

import (
	"bytes"
	"math"
	"slices"

	"github.com/kakehi/kakehi/internal/record"
)

// appendColumns is the quick way to take n rows: a column at a time. It gives up at the first fault.
func (a *assembler) appendColumns(batch *record.Batch, bindings []binding, n int) bool {
	a.ends = a.ends[:0]
	for i := range a.chunks {
		a.ends = append(a.ends, a.chunks[i].rowsEnd(n))
	}
	for i := range bindings {
		if col := &batch.Columns[i]; !a.appendColumn(&bindings[i], col, scope{}) || col.Len() != n {
			return false
		}
	}
	return true
}

// rowsEnd returns the entry that follows the next n rows.
func (c *chunkReader) rowsEnd(n int) int {
	if c.leaf.rep == 0 {
		return c.at.entry + n
	}
	for i, rep := range c.reps[c.at.entry:] {
		if rep == 0 {
			if n--; n < 0 {
				return c.at.entry + i
			}
		}
	}
	return len(c.reps)
}

// scope says which entries start a row of a column: those with at most this repetition level,
// and at least this definition level. They are the elements of the nearest list, or else the batch's rows.
type scope struct{ rep, def uint8 }

// levelsOf returns a leaf's levels for the rows being taken. It has no repetition levels outside a list.
func (a *assembler) levelsOf(leaf int) levels {
	c, end := &a.chunks[leaf], a.ends[leaf]
	if c.leaf.rep == 0 {
		return levels{defs: c.defs[c.at.entry:end]}
	}
	return levels{reps: c.reps[c.at.entry:end], defs: c.defs[c.at.entry:end]}
}

// appendDefs appends the definition level of each row in the scope, or most if that is less.
func (l levels) appendDefs(dst []uint8, s scope, most uint8) []uint8 {
	for i, def := range l.defs {
		if def >= s.def && (l.reps == nil || l.reps[i] <= s.rep) {
			dst = append(dst, min(def, most))
		}
	}
	return dst
}

func (a *assembler) appendColumn(b *binding, col *record.Column, s scope) bool {
	if b.list != nil {
		inside := scope{rep: b.node.rep, def: b.list.def + 1}
		if !a.appendOffsets(b, col, s, inside) {
			return false
		}
		return a.appendValues(b, col.Elements, inside) && col.Elements.Len() == int(col.Offsets[len(col.Offsets)-1])
	}
	return a.appendValues(b, col, s)
}

// appendOffsets gives a list its rows, if all its leaves agree on them.
func (a *assembler) appendOffsets(b *binding, col *record.Column, outside, inside scope) bool {
	for leaf := b.first; leaf < b.end; leaf++ {
		l, offsets, count := a.levelsOf(leaf), a.offsets[:0], uint32(0)
		for i, rep := range l.reps {
			if rep <= outside.rep && l.defs[i] >= outside.def {
				offsets = append(offsets, count)
			}
			if rep <= inside.rep && l.defs[i] >= inside.def {
				count++
			}
			if rep >= inside.rep && (i == 0 || min(l.defs[i-1], l.defs[i]) < inside.def || rep > a.chunks[leaf].leaf.rep) {
				return false // it continues a list that is not there
			}
		}
		offsets = append(offsets, count)
		if a.offsets = offsets; leaf == b.first {
			col.Offsets = append(col.Offsets[:0], a.offsets...)
		} else if !slices.Equal(col.Offsets, a.offsets) {
			return false
		}
	}
	return true
}

// appendValues fills a column that is no list.
func (a *assembler) appendValues(b *binding, col *record.Column, s scope) bool {
	lead := a.levelsOf(b.first)
	defs := lead.defs
	switch {
	case b.fields != nil:
		a.defs = lead.appendDefs(a.defs[:0], s, b.node.def)
		defs = a.defs
	case lead.reps != nil:
		a.defs = lead.appendDefs(a.defs[:0], s, math.MaxUint8)
		defs = a.defs
	}
	// Only the field's own NULL can be wrong: where its record is NULL, so is it.
	if b.field.Mode != record.Nullable && b.node.optional && bytes.IndexByte(defs, b.node.floor()) >= 0 {
		return false
	}
	if b.fields == nil {
		return a.appendLeaf(b, col, defs)
	}
	for leaf := b.first + 1; leaf < b.end; leaf++ {
		if a.otherDefs = a.levelsOf(leaf).appendDefs(a.otherDefs[:0], s, b.node.def); !bytes.Equal(defs, a.otherDefs) {
			return false
		}
	}
	rows := len(defs)
	for row, def := range defs {
		if def < b.node.def {
			col.MarkNull(row)
		}
	}
	for i := range b.fields {
		if !a.appendColumn(&b.fields[i], &col.Fields[i], s) || col.Fields[i].Len() != rows {
			return false
		}
	}
	for row := 0; col.Type == record.Range && row < rows; row++ {
		if checkRange(col, row) != nil {
			return false
		}
	}
	return true
}

// appendLeaf converts the runs of values between NULLs.
func (a *assembler) appendLeaf(b *binding, col *record.Column, defs []uint8) bool {
	c, present := &a.chunks[b.first], b.node.def
	hasNulls := bytes.Count(defs, []byte{present}) < len(defs)
	for len(defs) > 0 {
		run := len(defs)
		if hasNulls {
			for run = 0; run < len(defs) && defs[run] == present; {
				run++
			}
		}
		if defs[0] < present {
			col.AppendNull()
		} else if run == 0 || b.converter.append(col, &c.values, c.at.value, c.at.value+run, &a.text) != nil {
			return false
		}
		c.at.value, defs = c.at.value+run, defs[max(run, 1):]
	}
	c.at.entry = a.ends[b.first]
	return true
}
