// Package csv reads delimited text. Rows are split as raw bytes, and only then are their cells decoded.
package csv

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

type decoder struct {
	schema  record.Schema
	enc     *charset.Encoding
	options Options
	values  value.Options
	// wanted has an entry for each field.
	wanted []wanted
	// byName says that some field is found by its name. Those that are not need leastWidth columns.
	byName     bool
	leastWidth int
	outputs    *textio.Outputs
	readers    sync.Pool
	// lastTable is that of the latest file whose head was just one line of names.
	lastTable atomic.Pointer[table]
}

// wanted says which column a field takes: that at position, from 1, or else the one with these folded names.
type wanted struct {
	position int
	names    []string
}

// NewDecoder returns a decoder of CSV files into rows of schema.
func NewDecoder(schema record.Schema, enc *charset.Encoding, o Options, values value.Options) (format.Decoder, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	o.HeaderRows = max(o.HeaderRows, 1)
	d := &decoder{schema: schema, enc: enc, options: o, values: values, outputs: textio.NewOutputs(schema)}
	for i := range schema {
		want, err := o.want(&schema[i], i)
		if err != nil {
			return nil, inField(i, fault.Keyf("from", "column %q: %w", schema[i].Name, err))
		}
		d.wanted = append(d.wanted, want)
		d.byName = d.byName || want.position == 0
		d.leastWidth = max(d.leastWidth, want.position)
	}
	if _, err := d.newFields(); err != nil {
		return nil, err
	}
	return d, nil
}

func inField(index int, err error) error {
	return fault.Under("schema", fault.Under(strconv.Itoa(index), err))
}

func (o *Options) want(f *record.Field, index int) (wanted, error) {
	switch names := f.From.Names; {
	case f.From.Position > 0:
		return wanted{position: f.From.Position}, nil
	case !o.hasHeader() && len(names) > 0:
		return wanted{}, fmt.Errorf("from gives the name %s, but header is false; give the column's position, from 1", fault.Quote(names[0]))
	case !o.hasHeader():
		return wanted{position: index + 1}, nil
	case len(names) > o.HeaderRows:
		return wanted{}, fmt.Errorf("from lists %d header cells; set header_rows to %[1]d or more", len(names))
	default:
		return wanted{names: foldAll(f.InputNames())}, nil
	}
}

// field reads a cell's text as a value of one of the schema's fields. One goroutine uses it at a time.
type field struct {
	parser interface {
		Append(col *record.Column, text []byte) error
	}
	// text is the parser of a STRING, most of whose values stand as they are.
	text        *value.Parser
	emptyIsNull bool
	plain       value.Plain // nil if there is no fast path
}

func (d *decoder) newFields() ([]field, error) {
	fields := make([]field, len(d.schema))
	for i := range fields {
		var err error
		if fields[i], err = newField(&d.schema[i], d.values); err != nil {
			return nil, inField(i, err)
		}
	}
	return fields, nil
}

func newField(f *record.Field, values value.Options) (field, error) {
	if f.Type == record.Record || f.Mode == record.Repeated {
		parser, err := jsonl.NewCellParser(f, values)
		return field{parser: parser}, err
	}
	parser, err := value.NewParser(f, values)
	if err != nil {
		return field{}, err
	}
	made := field{parser: parser, plain: parser.Plain()}
	if f.Type == record.String {
		made.text = parser
	}
	empty := record.NewColumn(f)
	made.emptyIsNull = parser.Append(&empty, nil) == nil && empty.IsNull(0)
	return made, nil
}

// takeReader returns one that has served another range, if there is one.
func (d *decoder) takeReader() (*rowReader, error) {
	if r, ok := d.readers.Get().(*rowReader); ok {
		return r, nil
	}
	fields, err := d.newFields()
	return &rowReader{fields: fields}, err
}

// Decode reads the head of the file for every range, so that no range waits for another.
func (d *decoder) Decode(file format.File, r format.Range, emit func(*record.Batch) error) (format.Extent, error) {
	extent := format.Extent{Start: r.Start}
	rows, err := d.takeReader()
	if err != nil {
		return extent, err
	}
	defer d.readers.Put(rows)
	w, err := textio.Open(file, d.enc, r)
	if err != nil {
		return extent, err
	}
	defer w.Close()
	table, err := d.readHead(w, rows.fields)
	if err != nil {
		return extent, err
	}
	rows.window, rows.lines = w, 0
	rows.start(table, w.Encoding)
	if r.Start == 0 {
		rows.lines = table.headLines
	}
	if r, err = w.Enter(r); err == nil && !r.Exact {
		r.Start, err = rows.guessStart()
	}
	if extent.Start = r.Start; err != nil {
		return extent, err
	}
	rows.out = d.outputs.Open(w, &table.layout, emit)
	extent.End, extent.Lines, err = rows.readUntil(r.End, d.options.Footer)
	return extent, rows.out.Close(err)
}
