package message_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

var people = message.Decoding{Format: "json", Schema: record.Schema{{Name: "id", Type: record.Int64}, {Name: "name", Type: record.String}}}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func withData(data ...string) (messages []record.Message) {
	for _, text := range data {
		messages = append(messages, record.Message{Partition: record.None, Offset: record.None, Data: []byte(text)})
	}
	return messages
}

func decode(t *testing.T, d message.Decoding, messages []record.Message, emit func(*record.Batch) error) {
	t.Helper()
	verify.NoError(t, d.Validate())
	decoder, err := d.NewDecoder()
	verify.NoError(t, err)
	verify.NoError(t, decoder.Decode(messages, emit))
}

type decoded struct {
	Rows, Bad []string
	Passed    int
}

func rowsOf(t *testing.T, d message.Decoding, messages []record.Message) (got decoded) {
	t.Helper()
	decode(t, d, messages, func(batch *record.Batch) error {
		got.Rows, got.Passed = append(got.Rows, recordtest.Rows(batch)...), got.Passed+batch.Passed
		for _, bad := range batch.Bad {
			got.Bad = append(got.Bad, string(bad.Message.Data))
		}
		return nil
	})
	return got
}

func TestMessageColumns(t *testing.T) {
	got := rowsOf(t, message.Decoding{}, []record.Message{
		{Subscription: "s", Partition: 1, Offset: 2, Key: []byte{}, Data: []byte("d"), PublishTime: time.UnixMicro(3), EventTime: time.UnixMicro(0),
			Attributes: []record.Attribute{{Key: "a", Values: [][]byte{[]byte("1"), []byte("2")}}}},
		{Partition: record.None, Offset: record.None},
		{Data: []byte("bad key"), Attributes: []record.Attribute{{Key: "\xff"}}},
		{Data: []byte("bad time"), EventTime: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)},
	})
	same(t, got, decoded{Bad: []string{"bad key", "bad time"}, Rows: []string{
		`{subscription:"s" partition:1 offset:2 key:"" data:"d" publish_timestamp:3 event_timestamp:0 attributes:[{key:"a" values:["1" "2"]}]}`,
		`{subscription:NULL partition:NULL offset:NULL key:NULL data:NULL publish_timestamp:NULL event_timestamp:NULL attributes:[]}`,
	}})
}

func TestFormats(t *testing.T) {
	tombstone := record.Message{}
	same(t, rowsOf(t, people, append(withData(`{"id":1}`, `{`, ``, `{"id":2,"name":"b"}`), tombstone)),
		decoded{Rows: []string{`{id:1 name:NULL}`, `{id:2 name:"b"}`}, Bad: []string{`{`, ``}, Passed: 1})

	japanese := people
	japanese.Encoding = "shift_jis"
	same(t, rowsOf(t, japanese, withData("{\"name\":\"\x95\x5c\"}", "\x81")), decoded{Rows: []string{`{id:NULL name:"表"}`}, Bad: []string{"\x81"}})
	same(t, rowsOf(t, message.Decoding{Format: "text"}, withData("a\nb", "\xff")), decoded{Rows: []string{`{data:"a\nb"}`}, Bad: []string{"\xff"}})
}

func TestDecodingKeysMustAgree(t *testing.T) {
	for want, d := range map[string]message.Decoding{
		"schema is missing":            {Format: "json"},
		"schema is for data in JSON":   {Schema: people.Schema},
		"timezone is for data in JSON": {Format: "text", Options: value.Options{Timezone: "UTC"}},
		"remove encoding":              {Encoding: "shift_jis"},
		"klingon":                      {Format: "text", Encoding: "klingon"},
	} {
		fails(t, d.Validate(), want)
	}
}

func TestDecodeAllocatesNothingAndKeepsOrder(t *testing.T) {
	messages := slices.Repeat(withData(`{"id":1,"name":"a"}`), 3000)
	for _, d := range []message.Decoding{{}, people} {
		decoder, err := d.NewDecoder()
		verify.NoError(t, err)
		var next int64
		emit := func(batch *record.Batch) error {
			for _, origin := range batch.Origins {
				if origin.Offset != next || origin.Message != &messages[next%3000] {
					return errors.New("out of order")
				}
				next++
			}
			return nil
		}
		same(t, testing.AllocsPerRun(3, func() { verify.NoError(t, decoder.Decode(messages, emit)) }), 0)
		same(t, next, 4*3000)
	}
}

// topic is a publisher that refuses the data "no".
type topic struct{ queued, durable []record.Message }

func (p *topic) Close() error { return nil }

func (p *topic) Refuse(m *record.Message) string {
	if string(m.Data) == "no" {
		return "refused"
	}
	return ""
}

func (p *topic) Publish(_ context.Context, messages []record.Message) error {
	p.queued = append(p.queued, messages...)
	return nil
}

func (p *topic) Flush(context.Context) error {
	p.durable, p.queued = append(p.durable, p.queued...), nil
	return nil
}

func relay(t *testing.T, d message.Decoding, e message.Encoding, messages []record.Message) (sent []record.Message, refused []string) {
	t.Helper()
	var p topic
	sink, err := message.NewSink(&e, d.Columns(), connector.Destination{}, &p)
	verify.NoError(t, err)
	stage, err := sink.Stage(t.Context(), "")
	verify.NoError(t, err)
	part := stage.NewPart()
	write := func(batch *record.Batch) error {
		bad, err := part.Write(batch)
		for _, row := range bad {
			refused = append(refused, string(row.Raw)+": "+row.Reason)
		}
		return err
	}
	decode(t, d, messages, write)
	part.Drop()
	refused = nil
	decode(t, d, messages, write)
	same(t, len(p.queued), 0)
	verify.NoError(t, part.Flush())
	staged, err := stage.Close()
	verify.NoError(t, err)
	same(t, int(staged.Rows), len(p.durable))
	return p.durable, refused
}

func TestMessagesPassThrough(t *testing.T) {
	one, two := []byte("1"), []byte("2")
	want := withData("a", "", "", "b")
	want[0].Key, want[0].EventTime = []byte{0xff}, time.UnixMicro(5)
	want[1].Key, want[2].Data = []byte{}, nil
	want[3].Attributes = []record.Attribute{{Key: "x", Values: [][]byte{one, two}}, {Key: "y", Values: [][]byte{{}}}}
	want = append(want, slices.Repeat(withData("c", "dd", "eee"), 1000)...) // past one batch

	messages := append(slices.Clone(want), withData("no")...)
	messages[0].Subscription, messages[0].Offset, messages[0].PublishTime = "s", 7, time.Now()
	messages[3].Attributes = []record.Attribute{{Key: "x", Values: [][]byte{one}}, {Key: "y", Values: [][]byte{{}}}, {Key: "x", Values: [][]byte{two}}}
	sent, refused := relay(t, message.Decoding{}, message.Encoding{}, messages)
	same(t, sent, want)
	same(t, refused, []string{"no: refused"})
}

func TestJSONSendsTheWholeRow(t *testing.T) {
	want := withData(`{"id":7,"name":"a"}`, `{"id":null,"name":"b"}`)
	sent, _ := relay(t, people, message.Encoding{Format: "json", Key: "ID"}, want)
	want[0].Key = []byte("7")
	same(t, sent, want)
}

func TestCheck(t *testing.T) {
	columns, json := message.Encoding{}, message.Encoding{Format: "json", Key: "k"}
	for want, c := range map[string]struct {
		encoding message.Encoding
		field    record.Field
	}{
		"no part of a message":         {columns, record.Field{Name: "value", Type: record.Bytes}},
		"is INT64, and must be BYTES":  {columns, record.Field{Name: "data", Type: record.Int64}},
		"is REPEATED STRING, and must": {columns, record.Field{Name: "key", Type: record.String, Mode: record.Repeated}},
		"must be TIMESTAMP":            {columns, record.Field{Name: "event_timestamp", Type: record.DateTime}},
		"must be a REPEATED RECORD":    {columns, record.Field{Name: "attributes", Type: record.JSON}},
		"the rows have no key":         {columns, record.Field{Name: "offset", Type: record.Int64}},
		"key needs format":             {message.Encoding{Key: "k"}, record.Field{Name: "k", Type: record.String}},
		`did you mean "kk"`:            {json, record.Field{Name: "kk", Type: record.String}},
		"a key is one value":           {json, record.Field{Name: "k", Type: record.Int64, Mode: record.Repeated}},
	} {
		fails(t, c.encoding.Check(record.Schema{c.field}, connector.FromLoad), want)
	}
	verify.NoError(t, columns.Check(record.Schema{{Name: "Data", Type: record.String}}, connector.FromLoad))
}
