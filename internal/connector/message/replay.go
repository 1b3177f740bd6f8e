package message

import (
	"cmp"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

// TextEncoding implements [connector.RowReader].
func (d *Decoding) TextEncoding() string {
	if d.Format == "" {
		return ""
	}
	return cmp.Or(d.Encoding, charset.UTF8.Name())
}

// NewRowParser implements [connector.RowReader].
func (d *Decoding) NewRowParser(record.Schema, *record.Layout) (connector.RowParser, error) {
	decoder, err := d.NewDecoder()
	if err != nil {
		return nil, err
	}
	return func(batch *record.Batch, text []byte, origin record.Origin) {
		switch {
		case decoder.parse == nil:
			addColumns(batch, origin)
		case origin.Message.Data == nil:
			batch.Passed++
		default:
			decoder.parse(batch, text, origin)
		}
	}, nil
}
