package logtest

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

// content spells out what a sender chose. The order of attributes is no part of it.
func (w *world) content(m *record.Message) string {
	spell := func(value []byte) string {
		if value == nil || w.EmptyIsAbsent && len(value) == 0 {
			return "NULL"
		}
		return strconv.Quote(string(value))
	}
	var attributes []string
	for _, a := range m.Attributes {
		attributes = append(attributes, fmt.Sprintf("%q=%q", a.Key, a.Values))
	}
	slices.Sort(attributes)
	return fmt.Sprint(spell(m.Key), " ", spell(m.Data), " ", m.EventTime.UTC(), attributes)
}

func testColumns(w *world) {
	w.createTopic(1)
	sent := []record.Message{
		{Key: []byte{0, 0xff, 0x80}, Data: []byte{0xfe, 0, '\n', 0xc3}},
		{Data: []byte("no key")},
		{Key: []byte("no data")},
		{Key: []byte{}, Data: []byte{}, Attributes: []record.Attribute{{Key: "empty", Values: [][]byte{{}}}}},
		{Data: []byte("attributes"), Attributes: []record.Attribute{
			{Key: "several", Values: [][]byte{[]byte("b"), []byte("a"), {}, []byte("b")}},
			{Key: "属性", Values: [][]byte{{0xff, 0}}},
			{Key: "none"},
		}},
		{Data: []byte("microseconds"), EventTime: time.Date(2020, 8, 23, 21, 15, 13, 900_251_000, time.UTC)},
		{Data: []byte("the epoch"), EventTime: time.Unix(0, 0)},
		{Data: []byte("before it"), EventTime: time.Date(1969, 12, 31, 23, 59, 58, 1000, time.UTC)},
		{Data: []byte("the last day"), EventTime: time.Date(9999, 12, 31, 23, 59, 59, 999_999_000, time.UTC)},
		{Data: bytes.Repeat([]byte("large "), 100_000)},
	}
	before := time.Now().Add(-time.Second)
	w.publish(sent...)
	got := w.follow(w.open(connector.Start{}), true, fromCursor).finish().messages
	verify.Equal(w, len(got), len(sent), "messages")
	for i, m := range got {
		verify.Equal(w, w.content(&m), w.content(&sent[i]), "a message")
		verify.Equal(w, [2]int64{m.Partition, m.Offset}, [2]int64{0, int64(i)}, "partition and offset")
		if m.PublishTime.Before(before) || m.PublishTime.After(time.Now().Add(time.Second)) {
			w.Errorf("message %d was published at %v, which is not just now", i, m.PublishTime)
		}
		if !strings.HasSuffix(m.Subscription, w.subscription) && m.Subscription != w.topic {
			w.Errorf("message %d came by %q", i, m.Subscription)
		}
	}
}

func testTooLarge(w *world) {
	w.createTopic(1)
	refused := w.offer([]record.Message{{Data: []byte("a")}, {Offset: 1, Data: make([]byte, w.TooLarge)}, {Data: []byte("b")}})
	if len(refused) != 1 || refused[0].Offset != 1 || refused[0].Reason == "" {
		w.Fatalf("%d rows were refused, want the second alone, with a reason", len(refused))
	}
	verify.Equal(w, w.follow(w.open(connector.Start{}), true, fromCursor).finish().data(0), "a b", "its neighbours")
}

func testOrder(w *world) {
	const partitions, keys, count = 4, 37, 20_000
	w.createTopic(partitions)
	sent := make([]record.Message, count)
	for i := range sent {
		sent[i] = record.Message{Key: fmt.Appendf(nil, "key %d", i%keys), Data: []byte(strconv.Itoa(i / keys))}
	}
	w.publish(sent[:count/3]...)
	w.publish(sent[count/3:]...)

	log := w.open(connector.Start{})
	got := w.follow(log, true, fromCursor).finish().messages
	verify.Equal(w, len(got), count, "messages")
	next, seen := connector.Offsets{}, map[string]int{}
	for _, m := range got {
		verify.Equal(w, m.Partition, int64(w.Route(m.Key, partitions)), "a key's partition")
		verify.Equal(w, m.Offset, next[m.Partition], "a partition's next offset")
		verify.Equal(w, string(m.Data), strconv.Itoa(seen[string(m.Key)]), "a key's next message")
		next[m.Partition]++
		seen[string(m.Key)]++
	}
	verify.Equal(w, w.cursors(log), next, "the cursors")
}
