package record

// Column holds one field's values for the rows of a batch.
//
// Only the slices that its [Type] names are in use. A NULL takes a place like any value:
// zero, empty, or for a RECORD a NULL in every child, required ones too.
type Column struct {
	Type Type

	// Nulls marks the NULL rows. It stops at the last of them, so it is empty if there is none.
	Nulls []bool

	Ints     []int64
	Floats   []float64
	Decimals []Decimal
	Data     []byte
	Fields   []Column

	// Elements is set for a REPEATED field, and holds the elements of all rows.
	Elements *Column
	// Offsets has one entry more than there are rows. Row i spans Offsets[i]:Offsets[i+1] of Elements, or else of Data.
	Offsets []uint32
}

// NewColumn returns an empty column for f.
func NewColumn(f *Field) Column {
	c := Column{Type: f.Type}
	switch f.Type {
	case Record, Range:
		c.Fields = newColumns(f.Children())
	case String, Bytes, BigNumeric, Geography, JSON, Interval:
		c.Offsets = []uint32{0}
	default:
	}
	if f.Mode == Repeated {
		return Column{Type: f.Type, Elements: &c, Offsets: []uint32{0}}
	}
	return c
}

func newColumns(schema Schema) []Column {
	columns := make([]Column, len(schema))
	for i := range schema {
		columns[i] = NewColumn(&schema[i])
	}
	return columns
}

// Len returns the number of rows.
func (c *Column) Len() int {
	switch {
	case c.Offsets != nil:
		return len(c.Offsets) - 1
	case c.Fields != nil:
		return c.Fields[0].Len()
	default:
		return len(c.Ints) + len(c.Floats) + len(c.Decimals)
	}
}

// IsNull reports whether the row is NULL.
func (c *Column) IsNull(row int) bool { return row < len(c.Nulls) && c.Nulls[row] }

// Bytes returns the row's part of Data, which the column still owns.
func (c *Column) Bytes(row int) []byte { return c.Data[c.Offsets[row]:c.Offsets[row+1]] }

// Span returns where the row's elements start and end in Elements.
func (c *Column) Span(row int) (start, end int) { return int(c.Offsets[row]), int(c.Offsets[row+1]) }

// AppendBytes adds a copy of value as a row.
func (c *Column) AppendBytes(value []byte) {
	c.Data = append(c.Data, value...)
	c.EndBytes()
}

// EndBytes makes a row of what was appended to Data since the last row.
func (c *Column) EndBytes() { c.Offsets = append(c.Offsets, uint32(len(c.Data))) }

// EndList makes a row of what was appended to Elements since the last row.
func (c *Column) EndList() { c.Offsets = append(c.Offsets, uint32(c.Elements.Len())) }

// MarkNull marks a row that follows all the NULL ones so far. Its place is for the caller to fill.
func (c *Column) MarkNull(row int) {
	c.Nulls = append(append(c.Nulls, make([]bool, row-len(c.Nulls))...), true)
}

// AppendNull adds a NULL row. In a REPEATED column that is an empty list, as in BigQuery.
func (c *Column) AppendNull() {
	if c.Elements != nil {
		c.EndList()
		return
	}
	c.MarkNull(c.Len())
	switch {
	case c.Offsets != nil:
		c.EndBytes()
	case c.Fields != nil:
		for i := range c.Fields {
			c.Fields[i].AppendNull()
		}
	case c.Type == Float64:
		c.Floats = append(c.Floats, 0)
	case c.Type == Numeric:
		c.Decimals = append(c.Decimals, Decimal{})
	default:
		c.Ints = append(c.Ints, 0)
	}
}

// Truncate drops the rows from n on, and whatever part of a further row was appended. It keeps the memory.
func (c *Column) Truncate(n int) {
	c.Nulls = head(c.Nulls, n)
	c.trimNulls()
	c.Ints, c.Floats, c.Decimals = head(c.Ints, n), head(c.Floats, n), head(c.Decimals, n)
	for i := range c.Fields {
		c.Fields[i].Truncate(n)
	}
	if c.Offsets == nil {
		return
	}
	c.Offsets = head(c.Offsets, n+1)
	if end := int(c.Offsets[len(c.Offsets)-1]); c.Elements != nil {
		c.Elements.Truncate(end)
	} else {
		c.Data = c.Data[:end]
	}
}

func (c *Column) trimNulls() {
	for len(c.Nulls) > 0 && !c.Nulls[len(c.Nulls)-1] {
		c.Nulls = c.Nulls[:len(c.Nulls)-1]
	}
}

func head[T any](values []T, n int) []T { return values[:min(n, len(values))] }
