package expression

import (
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// load reads a column, or a field that lies at a path inside RECORD columns.
func (p *patcher) load(of record.Field, path ...int) term {
	f, find := p.frame, p.frame.finder(path)
	t := p.ofRow(of, func() any {
		if col := find(); col != nil {
			return f.read(col, f.row)
		}
		return nil
	})
	t.path = path
	return p.unboxLoad(t, find)
}

// loadEach reads one field of each RECORD in the list at a path, and spares building the others.
func (p *patcher) loadEach(of record.Field, path []int, field int) term {
	f, find := p.frame, p.frame.finder(path)
	return p.ofRow(of, func() any {
		if col := find(); col != nil {
			return f.readList(&col.Elements.Fields[field], col, f.row)
		}
		return nil
	})
}

// finder returns a function that gives the column at a path, or nil if the row is NULL on the way.
func (f *frame) finder(path []int) func() *record.Column {
	first, rest := path[0], path[1:]
	return func() *record.Column {
		col := &f.batch.Columns[first]
		for _, at := range rest {
			if col.IsNull(f.row) {
				return nil
			}
			col = &col.Fields[at]
		}
		if col.IsNull(f.row) {
			return nil
		}
		return col
	}
}

// readList reads the elements that a row of the list spans.
func (f *frame) readList(elements, list *record.Column, row int) []any {
	start, end := list.Span(row)
	f.spend((end - start) * elementCost)
	values := make([]any, end-start)
	for i := range values {
		values[i] = f.read(elements, start+i)
	}
	return values
}

func (f *frame) read(col *record.Column, row int) any {
	if col.IsNull(row) {
		return nil
	}
	if col.Elements != nil {
		return f.readList(col.Elements, col, row)
	}
	switch col.Type {
	case record.Int64, record.Timestamp, record.Date, record.Time, record.DateTime:
		return int(col.Ints[row])
	case record.Float64:
		return col.Floats[row]
	case record.Bool:
		return col.Ints[row] != 0
	case record.Numeric:
		return decimalOf(col.Decimals[row])
	case record.BigNumeric:
		return decimal{record.BigFromBytes(col.Bytes(row))}
	case record.Record, record.Range:
		f.spend(len(col.Fields) * elementCost)
		fields := make([]any, len(col.Fields))
		for i := range fields {
			fields[i] = f.read(&col.Fields[i], row)
		}
		return fields
	default:
		return f.readText(col, row)
	}
}

func (f *frame) readText(col *record.Column, row int) string {
	// The copy is soon garbage unless something that pays keeps it.
	f.spend(len(col.Bytes(row)) / readDiscount)
	return string(col.Bytes(row))
}

// storable returns t as a value that the named column can hold, and the field of that column.
func (p *patcher) storable(t term, name string) (term, record.Field) {
	old := record.Field{Name: name}
	if at := p.Columns.Index(name); at >= 0 {
		old = p.Columns[at]
		if of, ok := supertype(t.of, typeOf(old)); ok && !isSettled(t.of) {
			t = p.convert(t, of)
		}
	}
	if p.wantsMap && fitsAttributes(t.of) {
		t = p.convert(t, record.AttributesField)
	}
	if !isSettled(t.of) {
		panic(failf(`nil and [] have no type of their own; give one with a cast, as in string(nil) or [""][:0]`))
	}
	f, field := p.frame, inPlaceOf(old, typeOf(t.of))
	if !isList(field) && field.Fields == nil {
		return t, field
	}
	checked := p.ofRow(field, func(v any) any {
		f.kept = f.weigh(v)
		checkNulls(&field, v)
		return v
	}, t)
	checked.store = t.store
	return checked, field
}

// weigh pays for what lies inside a list or a record, and returns the cost. Parts that are shared count each time.
func (f *frame) weigh(v any) (cost int) {
	parts, _ := v.([]any)
	for _, part := range parts {
		f.spend(sizeOf(part))
		cost += sizeOf(part) + f.weigh(part)
	}
	return cost
}

func write(col *record.Column, v any) {
	switch v := v.(type) {
	case nil:
		col.AppendNull()
	case int:
		writeInt(col, v)
	case float64:
		writeFloat(col, v)
	case bool:
		writeBool(col, v)
	case string:
		writeText(col, v)
	case decimal:
		if col.Type == record.Numeric {
			col.Decimals = append(col.Decimals, v.numeric())
		} else {
			col.Data = record.AppendBig(col.Data, v.Int, record.BigNumericSize)
			col.EndBytes()
		}
	case []any:
		writeParts(col, v)
	}
}

func writeInt(col *record.Column, v int)       { col.Ints = append(col.Ints, int64(v)) }
func writeFloat(col *record.Column, v float64) { col.Floats = append(col.Floats, v) }
func writeBool(col *record.Column, v bool)     { writeInt(col, boolToInt(v)) }

func writeText(col *record.Column, v string) {
	col.Data = append(col.Data, v...)
	col.EndBytes()
}

func writeParts(col *record.Column, parts []any) {
	if col.Elements == nil {
		for i, field := range parts {
			write(&col.Fields[i], field)
		}
		return
	}
	for _, element := range parts {
		write(col.Elements, element)
	}
	col.EndList()
}

// checkNulls refuses a NULL where a column of this field cannot have one.
func checkNulls(field *record.Field, v any) {
	parts, _ := v.([]any)
	if field.Mode != record.Repeated {
		checkFields(field.Fields, parts)
		return
	}
	for i, element := range parts {
		if element == nil {
			panic(failf("element %d of a list is NULL, which a column cannot hold; replace it with ??, or leave it out with filter(list, # != nil)", i))
		}
		if fields, ok := element.([]any); ok {
			checkFields(field.Fields, fields)
		}
	}
}

func checkFields(fields record.Schema, values []any) {
	for i := range min(len(fields), len(values)) {
		if values[i] == nil && fields[i].Mode == record.Required {
			panic(failf("the %s of a map's entry is NULL; replace it with ??", fields[i].Name))
		}
		checkNulls(&fields[i], values[i])
	}
}

// formatter returns a function that gives the text of a type's values by appendText, which reads them from a column.
func (p *patcher) formatter(of record.Field, appendText func(dst []byte, col *record.Column, row int) []byte) func(any) string {
	col := record.NewColumn(&of)
	var text []byte
	return func(v any) string {
		col.Truncate(0)
		p.frame.weigh(v)
		write(&col, v)
		text = appendText(text[:0], &col, 0)
		return string(text)
	}
}

// canonical returns the function that gives the canonical text of a single value.
func (p *patcher) canonical(of record.Field) func(any) string {
	return p.formatter(of, value.AppendText)
}

// reader reads values from text as a source does.
type reader struct {
	parser *value.Parser
	frame  *frame
	col    record.Column
	text   []byte
}

func (p *patcher) newReader(of record.Field, zone string) *reader {
	return &reader{parser: must(value.NewParser(&of, value.Options{Timezone: zone})), frame: p.frame, col: record.NewColumn(&of)}
}

// read takes text as people write it. Blank text is NULL.
func (r *reader) read(text string) (any, error) { return r.run(r.parser.Append, text) }

// readNumber takes a number as a program writes it.
func (r *reader) readNumber(text string) (any, error) { return r.run(r.parser.AppendNumber, text) }

func (r *reader) run(parse func(*record.Column, []byte) error, text string) (any, error) {
	r.col.Truncate(0)
	r.text = append(r.text[:0], text...)
	if err := parse(&r.col, r.text); err != nil {
		return nil, err
	}
	return r.frame.read(&r.col, 0), nil
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}
