package pubsublite

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
)

// Messages are encoded and decoded here, since the generated types cost a dozen allocations for each.
// These are the field numbers in google/cloud/pubsublite/v1.
const (
	responseMessages = 3 // SubscribeResponse
	listMessage      = 1 // MessageResponse and MessagePublishRequest

	sequencedCursor, sequencedTime, sequencedMessage, sequencedSize = 1, 2, 3, 4
	messageKey, messageData, messageAttribute, messageEventTime     = 1, 2, 3, 4
	entryKey, entryValues                                           = 1, 2
	valuesValue                                                     = 1
	cursorOffset                                                    = 1
)

// fieldSize is the size of a field that holds length bytes. Every tag here takes one.
func fieldSize(length int) int { return 1 + protowire.SizeBytes(length) }

func valuesSize(values [][]byte) (size int) {
	for _, value := range values {
		size += fieldSize(len(value))
	}
	return size
}

func entrySize(a *record.Attribute) int {
	return fieldSize(len(a.Key)) + fieldSize(valuesSize(a.Values))
}

func timeSize(t time.Time) int {
	return 2 + protowire.SizeVarint(uint64(t.Unix())) + protowire.SizeVarint(uint64(t.Nanosecond()))
}

// encodedSize is the size of m as a PubSubMessage.
func encodedSize(m *record.Message) (size int) {
	if len(m.Key) > 0 {
		size += fieldSize(len(m.Key))
	}
	if len(m.Data) > 0 {
		size += fieldSize(len(m.Data))
	}
	for i := range m.Attributes {
		size += fieldSize(entrySize(&m.Attributes[i]))
	}
	if !m.EventTime.IsZero() {
		size += fieldSize(timeSize(m.EventTime))
	}
	return size
}

func appendHeader(dst []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(length))
}

func appendBytes[T string | []byte](dst []byte, field protowire.Number, value T) []byte {
	return append(appendHeader(dst, field, len(value)), value...)
}

func appendInt(dst []byte, field protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(value))
}

// appendMessage adds m, whose encodedSize is size, to the messages of a MessagePublishRequest.
func appendMessage(dst []byte, m *record.Message, size int) []byte {
	dst = appendHeader(dst, listMessage, size)
	if len(m.Key) > 0 {
		dst = appendBytes(dst, messageKey, m.Key)
	}
	if len(m.Data) > 0 {
		dst = appendBytes(dst, messageData, m.Data)
	}
	for i := range m.Attributes {
		a := &m.Attributes[i]
		dst = appendBytes(appendHeader(dst, messageAttribute, entrySize(a)), entryKey, a.Key)
		dst = appendHeader(dst, entryValues, valuesSize(a.Values))
		for _, value := range a.Values {
			dst = appendBytes(dst, valuesValue, value)
		}
	}
	if t := m.EventTime; !t.IsZero() {
		dst = appendHeader(dst, messageEventTime, timeSize(t))
		dst = appendInt(appendInt(dst, message.TimeSeconds, t.Unix()), message.TimeNanos, int64(t.Nanosecond()))
	}
	return dst
}

// responseDecoder reads one partition's responses.
type responseDecoder struct {
	subscription string
	partition    int64

	values         message.Slab[[]byte]
	attributeLists message.Slab[record.Attribute]
	scratchValues  [][]byte
	// attributes are those of the message before, whose keys the next mostly repeats.
	attributes []record.Attribute
}

// decode appends the messages of a SubscribeResponse, which point into it, and returns the byte tokens that they used.
func (d *responseDecoder) decode(messages []record.Message, response []byte) (_ []record.Message, tokens int64, err error) {
	broken := false
	for outer := message.NewFields(response, &broken); outer.Next(); {
		for list := outer.Inner(); outer.Number == responseMessages && list.Next(); {
			if list.Number == listMessage {
				messages = append(messages, record.Message{Subscription: d.subscription, Partition: d.partition})
				tokens += d.decodeSequenced(&messages[len(messages)-1], list.Inner())
			}
		}
	}
	if broken || len(messages) == 0 {
		return nil, 0, errProtocol
	}
	return messages, tokens, nil
}

func (d *responseDecoder) decodeSequenced(m *record.Message, f message.Fields) (tokens int64) {
	for f.Next() {
		switch f.Number {
		case sequencedCursor:
			for cursor := f.Inner(); cursor.Next(); {
				if cursor.Number == cursorOffset {
					m.Offset = cursor.Int
				}
			}
		case sequencedTime:
			m.PublishTime = f.Time()
		case sequencedMessage:
			d.decodeMessage(m, f.Inner())
		case sequencedSize:
			tokens = f.Int
		}
	}
	message.Normalize(m)
	return tokens
}

func (d *responseDecoder) decodeMessage(m *record.Message, f message.Fields) {
	count := 0
	for f.Next() {
		switch f.Number {
		case messageKey:
			m.Key = f.Bytes
		case messageData:
			m.Data = f.Bytes
		case messageEventTime:
			m.EventTime = f.Time()
		case messageAttribute:
			if count == len(d.attributes) {
				d.attributes = append(d.attributes, record.Attribute{})
			}
			d.decodeAttribute(&d.attributes[count], f.Inner())
			count++
		}
	}
	if count > 0 {
		m.Attributes = d.attributeLists.Clone(d.attributes[:count])
	}
}

func (d *responseDecoder) decodeAttribute(a *record.Attribute, f message.Fields) {
	var key []byte
	for d.scratchValues = d.scratchValues[:0]; f.Next(); {
		if f.Number == entryKey {
			key = f.Bytes
		}
		for values := f.Inner(); f.Number == entryValues && values.Next(); {
			if values.Number == valuesValue {
				d.scratchValues = append(d.scratchValues, values.Bytes)
			}
		}
	}
	if a.Values = d.values.Clone(d.scratchValues); a.Key != string(key) {
		a.Key = string(key)
	}
}
