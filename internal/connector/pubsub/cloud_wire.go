package pubsub

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
)

// deliveryCodec reads a stream's responses straight into deliveries. The generated types take six allocations
// for each message, and more time than parsing its JSON.
type deliveryCodec struct{ encoding.CodecV2 }

func (deliveryCodec) Unmarshal(data mem.BufferSlice, into any) error {
	d, m := into.(*delivery), spareMemory.Get().(*memory)
	// A small response must not hold a large one's memory, since it is counted by its own size.
	if size := data.Len(); cap(m.response) < size || cap(m.response) > 2*size {
		m = &memory{response: make([]byte, size+size/8)}
	}
	d.messages, d.recycle = m.messages, func() {
		clear(d.messages)
		m.messages = d.messages
		spareMemory.Put(m)
	}
	return d.unmarshal(m.response[:data.CopyTo(m.response)])
}

// memory is what a delivery needs only until it is read.
type memory struct {
	response []byte
	messages []record.Message
}

var spareMemory = sync.Pool{New: func() any { return new(memory) }}

// The numbers of the fields that are read, from google/pubsub/v1/pubsub.proto.
const (
	responseMessages = 1 // of StreamingPullResponse and PullResponse alike

	receivedAckID   = 1
	receivedMessage = 2

	messageData        = 1
	messageAttributes  = 2
	messageID          = 3
	messagePublishTime = 4
	messageOrderingKey = 5

	entryKey, entryValue = 1, 2
)

var errMalformed = errors.New("the service sent a malformed response")

// unmarshal reads a response, which the messages then point into.
func (d *delivery) unmarshal(response []byte) error {
	w, count, malformed := wireReader{chunk: min(len(response), 32<<10)}, 0, false
	for f := message.NewFields(response, &malformed); f.Next(); {
		if f.Number == responseMessages {
			count++
		}
	}
	d.messages, d.ackIDs = slices.Grow(d.messages[:0], count), make([]string, 0, count)
	for f := message.NewFields(response, &malformed); f.Next(); {
		if f.Number != responseMessages {
			continue
		}
		d.messages, d.ackIDs = append(d.messages, record.Message{}), append(d.ackIDs, "")
		last := len(d.messages) - 1
		for f := f.Inner(); f.Next(); {
			switch f.Number {
			case receivedAckID:
				d.ackIDs[last] = w.text(f.Bytes)
			case receivedMessage:
				w.message(&d.messages[last], f.Inner())
			}
		}
	}
	if malformed {
		return errMalformed
	}
	return nil
}

type wireReader struct {
	// texts holds the strings, which must not keep the whole response alive until it is acknowledged.
	texts      strings.Builder
	chunk      int // how much room texts takes at a time
	attributes message.Slab[record.Attribute]
	values     message.Slab[[]byte]
}

// text copies bytes to a string.
func (w *wireReader) text(bytes []byte) string {
	if w.texts.Cap()-w.texts.Len() < len(bytes) {
		w.texts.Reset()
		w.texts.Grow(max(len(bytes), w.chunk))
	}
	start := w.texts.Len()
	w.texts.Write(bytes)
	return w.texts.String()[start:]
}

func (w *wireReader) message(m *record.Message, fields message.Fields) {
	attributes := 0
	for f := fields; f.Next(); {
		switch f.Number {
		case messageData:
			m.Data = f.Bytes
		case messageAttributes:
			attributes++
		case messageID:
			m.ID = w.text(f.Bytes)
		case messagePublishTime:
			m.PublishTime = f.Time()
		case messageOrderingKey:
			m.Key = f.Bytes
		}
	}
	if attributes == 0 {
		return
	}
	m.Attributes = w.attributes.Take(attributes)[:0]
	for f := fields; f.Next(); {
		if f.Number == messageAttributes {
			m.Attributes = append(m.Attributes, w.attribute(f.Inner()))
		}
	}
}

func (w *wireReader) attribute(f message.Fields) record.Attribute {
	a := record.Attribute{Values: w.values.Take(1)}
	a.Values[0] = []byte{}
	for f.Next() {
		switch f.Number {
		case entryKey:
			a.Key = w.text(f.Bytes)
		case entryValue:
			a.Values[0] = f.Bytes
		}
	}
	return a
}
