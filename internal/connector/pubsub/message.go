package pubsub

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
)

// eventTimeAttribute is where Google's Pub/Sub Lite libraries keep an event time: a Timestamp proto in base64.
const eventTimeAttribute = "x-goog-pubsublite-event-time-timestamp-proto"

// The service's limits.
const (
	maxRequestBytes    = 10_000_000
	maxRequestMessages = 1000
	// maxMessageBytes leaves room in a request for the longest name of a topic.
	maxMessageBytes   = maxRequestBytes - 512
	maxOrderingKey    = 1024
	maxAttributes     = 100
	maxAttributeKey   = 256
	maxAttributeValue = 1024
)

// pack makes m what the service can hold, with its event time as an attribute.
func pack(m *record.Message) {
	if m.EventTime.IsZero() {
		return
	}
	encoded, _ := proto.Marshal(timestamppb.New(m.EventTime)) // two integers cannot fail
	attribute := record.Attribute{Key: eventTimeAttribute, Values: [][]byte{base64.StdEncoding.AppendEncode(nil, encoded)}}
	*m = record.Message{Key: m.Key, Data: m.Data, Attributes: append(slices.Clip(m.Attributes), attribute)}
}

// unpack completes messages that came by a subscription.
func unpack(messages []record.Message, subscription string) {
	for i := range messages {
		m := &messages[i]
		m.Subscription, m.Partition, m.Offset = subscription, record.None, record.None
		if message.Normalize(m); len(m.Attributes) > 0 {
			takeEventTime(m)
		}
	}
}

// takeEventTime leaves an attribute that it cannot read where it is.
func takeEventTime(m *record.Message) {
	at := slices.IndexFunc(m.Attributes, func(a record.Attribute) bool { return a.Key == eventTimeAttribute })
	if at < 0 {
		return
	}
	var stamp timestamppb.Timestamp
	encoded, err := base64.StdEncoding.AppendDecode(nil, m.Attributes[at].Values[0])
	if err == nil && proto.Unmarshal(encoded, &stamp) == nil && stamp.IsValid() && len(stamp.ProtoReflect().GetUnknown()) == 0 {
		m.EventTime, m.Attributes = stamp.AsTime(), slices.Delete(m.Attributes, at, at+1)
	}
}

// refuse gives the cause and the remedy if the service would not take m once it is packed.
func refuse(m record.Message) string {
	if !m.EventTime.IsZero() && slices.ContainsFunc(m.Attributes, func(a record.Attribute) bool { return a.Key == eventTimeAttribute }) {
		return "the attribute " + eventTimeAttribute + " would carry event_timestamp, but is already set; drop one of the two"
	}
	pack(&m)
	switch {
	case len(m.Data) == 0 && len(m.Attributes) == 0:
		return "the message has neither data nor attributes, and Pub/Sub needs one of them; set one, or filter the row out"
	case len(m.Key) > maxOrderingKey:
		return fmt.Sprintf("the key has %d bytes, and Pub/Sub takes %d; shorten or hash it", len(m.Key), maxOrderingKey)
	case !utf8.Valid(m.Key):
		return fmt.Sprintf("the key %s is not UTF-8, as Pub/Sub needs; encode it, as in base64", fault.Quote(m.Key))
	case len(m.Attributes) > maxAttributes:
		return fmt.Sprintf("the message has %d attributes, any event time included, and Pub/Sub takes %d; move some into the data", len(m.Attributes), maxAttributes)
	}
	for _, attribute := range m.Attributes {
		if cause := refuseAttribute(attribute); cause != "" {
			return fmt.Sprintf("attribute %s: %s", fault.Quote(attribute.Key), cause)
		}
	}
	if size := wireSize(&m); size > maxMessageBytes {
		return fmt.Sprintf("the message has %d bytes, and Pub/Sub takes %d; split it, or publish where to find it", size, maxMessageBytes)
	}
	return ""
}

func refuseAttribute(a record.Attribute) string {
	switch {
	case a.Key == "" || len(a.Key) > maxAttributeKey || !utf8.ValidString(a.Key):
		return fmt.Sprintf("a key in Pub/Sub is 1 to %d bytes of UTF-8; rename it", maxAttributeKey)
	// Google's own clients publish their trace context under googclient_.
	case strings.EqualFold(a.Key[:min(len(a.Key), 4)], "goog") && !strings.HasPrefix(a.Key, "googclient_"):
		return "Pub/Sub reserves the keys that start with goog; rename it"
	case len(a.Values) != 1:
		return fmt.Sprintf("it has %d values, and Pub/Sub takes exactly one; join them, or choose one", len(a.Values))
	case len(a.Values[0]) > maxAttributeValue:
		return fmt.Sprintf("its value has %d bytes, and Pub/Sub takes %d; move it into the data", len(a.Values[0]), maxAttributeValue)
	case !utf8.Valid(a.Values[0]):
		return fmt.Sprintf("its value %s is not UTF-8, as Pub/Sub needs; encode it, as in base64", fault.Quote(a.Values[0]))
	default:
		return ""
	}
}

// wireSize is no less than what a packed message adds to a publish request.
func wireSize(m *record.Message) int {
	field := func(size int) int { return 1 + protowire.SizeBytes(size) }
	size := field(len(m.Data)) + field(len(m.Key))
	for _, attribute := range m.Attributes {
		size += field(field(len(attribute.Key)) + field(len(attribute.Values[0])))
	}
	return field(size)
}
