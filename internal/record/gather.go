package record

import "slices"

// Pick returns a new batch with the rows that keep accepts. It has no bad rows.
func (b *Batch) Pick(keep func(row int) bool) *Batch {
	var rows []int
	for row := range b.Len() {
		if keep(row) {
			rows = append(rows, row)
		}
	}
	picked := NewBatch(b.Schema)
	picked.Layout, picked.Source = b.Layout, b.Source
	picked.AppendRows(b, rows)
	return picked
}

// AppendRows adds a copy of some rows of src, another batch of the same schema.
func (b *Batch) AppendRows(src *Batch, rows []int) {
	for i := range b.Columns {
		b.Columns[i].AppendRows(&src.Columns[i], rows)
	}
	b.Origins = gather(b.Origins, src.Origins, rows)
}

// AppendRow adds a copy of one row of src.
func (b *Batch) AppendRow(src *Batch, row int) { b.AppendRows(src, []int{row}) }

// AppendRows adds a copy of some rows of src, another column of the same field.
func (c *Column) AppendRows(src *Column, rows []int) {
	if len(src.Nulls) > 0 && slices.ContainsFunc(rows, src.IsNull) { // else the marks would be padded and trimmed again for each call
		c.Nulls = pad(c.Nulls, c.Len(), false)
		for _, row := range rows {
			c.Nulls = append(c.Nulls, src.IsNull(row))
		}
		c.trimNulls()
	}
	switch {
	case c.Elements != nil:
		var elements []int
		before := c.Elements.Len()
		for _, row := range rows {
			for at, end := src.Span(row); at < end; at++ {
				elements = append(elements, at)
			}
			c.Offsets = append(c.Offsets, uint32(before+len(elements)))
		}
		c.Elements.AppendRows(src.Elements, elements)
	case c.Offsets != nil:
		for _, row := range rows {
			c.AppendBytes(src.Bytes(row))
		}
	case c.Fields != nil:
		for i := range c.Fields {
			c.Fields[i].AppendRows(&src.Fields[i], rows)
		}
	case c.Type == Float64:
		c.Floats = gather(c.Floats, src.Floats, rows)
	case c.Type == Numeric:
		c.Decimals = gather(c.Decimals, src.Decimals, rows)
	default:
		c.Ints = gather(c.Ints, src.Ints, rows)
	}
}

// AppendFrom adds a copy of one row of src.
func (c *Column) AppendFrom(src *Column, row int) { c.AppendRows(src, []int{row}) }

func gather[T any](dst, src []T, rows []int) []T {
	dst = slices.Grow(dst, len(rows))
	for _, row := range rows {
		dst = append(dst, src[row])
	}
	return dst
}
