package file

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format/csv"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
)

// TextEncoding implements [connector.RowReader].
func (c *SourceConfig) TextEncoding() string { return cmp.Or(c.Encoding, charset.UTF8.Name()) }

// NewRowParser implements [connector.RowReader].
func (c *SourceConfig) NewRowParser(schema record.Schema, layout *record.Layout) (connector.RowParser, error) {
	switch {
	case c.Format == formatLines:
		return func(batch *record.Batch, text []byte, origin record.Origin) {
			batch.Columns[0].AppendBytes(text)
			batch.EndRow(origin)
		}, nil
	case layout.Format == formatCSV:
		return csv.NewRowParser(schema, c.CSVOptions, c.ValueOptions, layout)
	case layout.Format == formatJSON || c.Format == formatJSON:
		parser, err := jsonl.NewMessageParser(schema, c.ValueOptions)
		if err != nil {
			return nil, err
		}
		return func(batch *record.Batch, text []byte, origin record.Origin) {
			if len(bytes.TrimSpace(text)) == 0 {
				batch.Passed++
			} else {
				parser.Parse(batch, text, origin)
			}
		}, nil
	}
	return nil, fmt.Errorf("it was read with format: %s, and the source now has another; load its file again", layout.Format)
}
