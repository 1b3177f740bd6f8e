package message

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// Encoding says how a sink makes a message of a row. It is embedded in the sink's config.
type Encoding struct {
	Format string `json:"format" enum:"json" doc:"json sends the whole row as the data. Left out, the columns key, data, event_timestamp and attributes make the message."`
	Key    string `json:"key" doc:"With format json, the column that is the message's key."`
}

// Check implements [connector.SinkConfig]: it says whether rows of the schema make messages.
func (e *Encoding) Check(schema record.Schema, _ connector.Feed) error {
	_, err := e.plan(schema)
	return err
}

// absent stands for a column that the rows lack.
const absent = -1

// plan says which column gives each part of a message.
type plan struct {
	key, data, eventTime, attributes int
	// row is set if the data is the whole row.
	row jsonl.Shape
}

func (e *Encoding) plan(schema record.Schema) (plan, error) {
	p := plan{key: absent, data: absent, eventTime: absent, attributes: absent}
	if e.Format == formatJSON {
		p.row = jsonl.ShapeOf(schema)
		return p, p.findKey(e.Key, schema)
	}
	if e.Key != "" {
		return p, fault.Keyf("key", "key needs format: json; without it, rename the column to key with a step")
	}
	for i := range schema {
		f := &schema[i]
		fits, want := isBytes(f), "BYTES or STRING; convert it with string() in a set step"
		switch strings.ToLower(f.Name) {
		case "key":
			p.key = i
		case "data":
			p.data = i
		case "event_timestamp":
			p.eventTime = i
			fits, want = f.Type == record.Timestamp && f.Mode != record.Repeated, "TIMESTAMP; convert it in a set step"
		case "attributes":
			p.attributes = i
			fits, want = isAttributes(f), `a REPEATED RECORD of key and repeated values; set it to a map of lists, such as {"a": ["b"]}`
		case "subscription", "partition", "offset", "publish_timestamp":
			continue
		default:
			return p, fmt.Errorf("column %s is no part of a message (key, data, event_timestamp, attributes); drop or rename it, or set format: json to send the whole row",
				fault.Quote(f.Name))
		}
		if !fits {
			return p, fmt.Errorf("column %s is %s, and must be %s", fault.Quote(f.Name), connector.TypeName(f), want)
		}
	}
	if max(p.key, p.data, p.eventTime, p.attributes) == absent {
		return p, errors.New("the rows have no key, data, event_timestamp or attributes; set one, or set format: json to send the whole row")
	}
	return p, nil
}

func (p *plan) findKey(name string, schema record.Schema) (err error) {
	if name == "" {
		return nil
	}
	if p.key, err = connector.FindColumn(schema, name); err != nil {
		return fault.Under("key", err)
	}
	if f := &schema[p.key]; f.Type == record.Record || f.Mode == record.Repeated {
		return fault.Keyf("key", "column %s is %s; a key is one value, so choose another", fault.Quote(name), connector.TypeName(f))
	}
	return nil
}

func holdsBytes(f *record.Field) bool { return f.Type == record.Bytes || f.Type == record.String }
func isBytes(f *record.Field) bool    { return holdsBytes(f) && f.Mode != record.Repeated }

func isAttributes(f *record.Field) bool {
	if f.Type != record.Record || f.Mode != record.Repeated || len(f.Fields) != 2 {
		return false
	}
	key, values := &f.Fields[0], &f.Fields[1]
	return strings.EqualFold(key.Name, "key") && key.Type == record.String && key.Mode != record.Repeated &&
		strings.EqualFold(values.Name, "values") && holdsBytes(values) && values.Mode == record.Repeated
}

// encoder makes messages that share no memory with their batch.
type encoder struct {
	plan
	scratch []byte
	bytes   Slab[byte]
	// lastKeys are the attribute keys of the row before, which the next mostly repeats.
	lastKeys []string
}

// encode adds a row's message to the run, which has room for it.
func (e *encoder) encode(r *run, batch *record.Batch, row int) *record.Message {
	m := &extend(&r.messages, 1)[0]
	m.Partition, m.Offset = record.None, record.None
	if e.row != nil {
		e.scratch = e.row.AppendRow(e.scratch[:0], batch.Columns, row)
		m.Data = e.bytes.Clone(e.scratch)
	} else if col := present(batch, e.data, row); col != nil {
		m.Data = e.bytes.Clone(col.Bytes(row))
	}
	if col := present(batch, e.key, row); col != nil && (col.Type == record.Bytes || col.Type == record.String) {
		m.Key = e.bytes.Clone(col.Bytes(row))
	} else if col != nil {
		e.scratch = value.AppendText(e.scratch[:0], col, row)
		m.Key = e.bytes.Clone(e.scratch)
	}
	if col := present(batch, e.eventTime, row); col != nil {
		m.EventTime = time.UnixMicro(col.Ints[row]).UTC()
	}
	if col := present(batch, e.attributes, row); col != nil {
		m.Attributes = e.encodeAttributes(r, col, row)
	}
	return m
}

// present returns the column at index, or nil if there is none or the row is NULL in it.
func present(batch *record.Batch, index, row int) *record.Column {
	if index == absent || batch.Columns[index].IsNull(row) {
		return nil
	}
	return &batch.Columns[index]
}

// encodeAttributes joins the values of entries that have the same key.
func (e *encoder) encodeAttributes(r *run, col *record.Column, row int) []record.Attribute {
	start, end := col.Span(row)
	if start == end {
		return nil
	}
	keys, lists := &col.Elements.Fields[0], &col.Elements.Fields[1]
	attributes := extend(&r.attributes, end-start)[:0]
	for entry := start; entry < end; entry++ {
		first, last := lists.Span(entry)
		values := extend(&r.values, last-first)
		for i := range values {
			values[i] = e.bytes.Clone(lists.Elements.Bytes(first + i))
		}
		key := e.keyAt(entry-start, keys.Bytes(entry))
		if at := slices.IndexFunc(attributes, func(a record.Attribute) bool { return a.Key == key }); at >= 0 {
			attributes[at].Values = append(attributes[at].Values, values...)
		} else {
			attributes = append(attributes, record.Attribute{Key: key, Values: values})
		}
	}
	return attributes
}

func (e *encoder) keyAt(index int, key []byte) string {
	if index == len(e.lastKeys) {
		e.lastKeys = append(e.lastKeys, "")
	}
	if e.lastKeys[index] != string(key) {
		e.lastKeys[index] = string(key)
	}
	return e.lastKeys[index]
}
