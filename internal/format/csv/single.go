package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// NewRowParser returns a function that reads single rows of a file that had this layout, with header and rows in UTF-8.
// It adds exactly one row to the batch, good, bad or, if it is empty, passed.
func NewRowParser(schema record.Schema, o Options, values value.Options, layout *record.Layout) (func(*record.Batch, []byte, record.Origin), error) {
	if o.Skip = 0; layout.Header != nil || o.Delimiter == "" {
		o.Delimiter = layout.Delimiter
	}
	made, err := NewDecoder(schema, charset.UTF8, o, values)
	if err != nil {
		return nil, err
	}
	d := made.(*decoder)
	fields, err := d.newFields()
	if err != nil {
		return nil, err
	}
	t, err := d.tableOf(layout, fields)
	if err != nil {
		return nil, err
	}
	r := &rowReader{fields: fields, out: &textio.Output{}}
	r.start(t, charset.UTF8)
	return r.parseOne, nil
}

// tableOf fits the schema to the columns that a file had.
func (d *decoder) tableOf(layout *record.Layout, fields []field) (*table, error) {
	switch {
	case d.byName && len(bytes.TrimSpace(layout.Header)) == 0:
		return nil, errors.New("its file was read with no header, and the schema now goes by names; load the file again")
	case d.byName:
		w, err := textio.Open(headerFile(layout.Header), charset.UTF8, format.Whole)
		if err != nil {
			return nil, err
		}
		defer w.Close()
		return d.readHead(w, fields)
	case layout.Width < d.leastWidth || layout.Width > maxCells:
		return nil, fmt.Errorf("its file had %s, and the schema now reads column %d; correct from", plural(layout.Width, "column"), d.leastWidth)
	}
	return newTable(cmp.Or(d.options.delimiter(), ','), layout.Width, d.positions(), func(int) string { return "" }), nil
}

// headerFile is a file that ends with its header.
type headerFile []byte

func (headerFile) Size() int64 { return -1 }

func (f headerFile) Open(_, _ int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(f)), nil
}

func (r *rowReader) parseOne(batch *record.Batch, text []byte, origin record.Origin) {
	r.out.Batch = batch
	switch s := &r.scanner; {
	case !s.scan(text, true):
		batch.Reject(record.BadRow{Origin: origin, Reason: fmt.Sprintf("the quote that opens cell %d is never closed; %s", s.count, quoteRemedy)})
	case s.next < len(text):
		batch.Reject(record.BadRow{Origin: origin, Reason: "the text holds more than one row; quote any cell that holds a line break"})
	case r.blank(text):
		batch.Passed++
	default:
		r.append(text, &origin)
	}
}
