package message

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kakehi/kakehi/internal/record"
)

// Fields steps through an encoded protocol buffer, for services whose generated types allocate too much for each message.
type Fields struct {
	// Number is that of the current field. Bytes, which points into the encoding, or Int holds its value.
	Number protowire.Number
	Bytes  []byte
	Int    int64

	rest   []byte
	broken *bool
}

// NewFields sets broken once the encoding, or that of a message inside it, turns out to be.
func NewFields(encoded []byte, broken *bool) Fields { return Fields{rest: encoded, broken: broken} }

// Inner steps through the message that the current field holds.
func (f *Fields) Inner() Fields { return NewFields(f.Bytes, f.broken) }

// Next moves to the next field, and reports whether there is one.
func (f *Fields) Next() bool {
	if len(f.rest) == 0 {
		return false
	}
	number, kind, size := protowire.ConsumeTag(f.rest)
	if size >= 0 {
		f.rest, f.Number, f.Bytes, f.Int = f.rest[size:], number, nil, 0
		switch kind {
		case protowire.BytesType:
			f.Bytes, size = protowire.ConsumeBytes(f.rest)
			f.Bytes = slices.Clip(f.Bytes)
		case protowire.VarintType:
			var value uint64
			value, size = protowire.ConsumeVarint(f.rest)
			f.Int = int64(value)
		default:
			size = protowire.ConsumeFieldValue(number, kind, f.rest)
		}
	}
	if size < 0 {
		*f.broken = true
		return false
	}
	f.rest = f.rest[size:]
	return true
}

// The field numbers of a google.protobuf.Timestamp.
const (
	TimeSeconds = 1
	TimeNanos   = 2
)

// Time reads the Timestamp that the current field holds.
func (f *Fields) Time() time.Time {
	var seconds, nanos int64
	for part := f.Inner(); part.Next(); {
		switch part.Number {
		case TimeSeconds:
			seconds = part.Int
		case TimeNanos:
			nanos = part.Int
		}
	}
	return time.Unix(seconds, nanos).UTC()
}

// Normalize settles what Pub/Sub and Pub/Sub Lite leave open. They cannot tell empty from absent, so an empty key
// is none, and absent data is empty, which is no tombstone. They keep attributes in no order, so they are sorted.
func Normalize(m *record.Message) {
	if len(m.Key) == 0 {
		m.Key = nil
	}
	if m.Data == nil {
		m.Data = []byte{}
	}
	if len(m.Attributes) > 1 {
		slices.SortFunc(m.Attributes, func(a, b record.Attribute) int { return strings.Compare(a.Key, b.Key) })
	}
}
