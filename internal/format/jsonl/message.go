package jsonl

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

var (
	errNotUTF8     = errors.New("the message is not UTF-8, so it is not JSON; correct its sender, or leave out format to get its bytes")
	errLongMessage = fmt.Errorf("the message is over the %d MiB limit on a row; split it, or leave out format to get its bytes", record.MaxRowBytes>>20)
)

// MessageParser reads messages that each hold one JSON object. One goroutine uses it at a time.
type MessageParser struct{ reader *reader }

// NewMessageParser returns a parser that matches keys and reads values as [NewDecoder]'s does.
func NewMessageParser(schema record.Schema, o value.Options) (*MessageParser, error) {
	p, err := newRowPlan(schema, o)
	if err != nil {
		return nil, err
	}
	return &MessageParser{newReader(p)}, nil
}

// Parse adds exactly one row, good or bad, to a batch of the schema. The message may hold any bytes, and span lines.
func (p *MessageParser) Parse(batch *record.Batch, message []byte, origin record.Origin) {
	var err error
	switch {
	case len(message) > record.MaxRowBytes:
		err = errLongMessage
	case !charset.ValidUTF8(message):
		err = errNotUTF8
	default:
		err = p.reader.row(batch, bytes.TrimPrefix(message, []byte("\ufeff")), origin)
	}
	if err != nil {
		batch.Reject(badRow(origin, err))
	}
}
