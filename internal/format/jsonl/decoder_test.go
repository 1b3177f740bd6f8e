package jsonl_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/formattest"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

func newDecoder(t testing.TB, schema record.Schema, o value.Options) format.Decoder {
	t.Helper()
	utf8, err := charset.Lookup("")
	if err != nil {
		t.Fatal(err)
	}
	decoder, err := jsonl.NewDecoder(schema, utf8, o)
	if err != nil {
		t.Fatal(err)
	}
	return decoder
}

func read(t *testing.T, schema record.Schema, o value.Options, text string) (formattest.Result, error) {
	t.Helper()
	return formattest.Read(newDecoder(t, schema, o), &formattest.File{Data: []byte(text)}, 0)
}

// firstColumn renders the first column of each row as JSON.
func firstColumn(batch *record.Batch) []string {
	values := make([]string, batch.Len())
	for row := range values {
		values[row] = string(jsonl.ShapeOf(batch.Schema[0].Children()).AppendValue(nil, &batch.Columns[0], row))
	}
	return values
}

var (
	period = record.Field{Type: record.Range, RangeElement: record.RangeElement{Type: record.Date}}
	items  = record.Field{Type: record.Record, Mode: record.Repeated, Fields: record.Schema{
		{Name: "price", Type: record.Numeric, Mode: record.Required},
		{Name: "tags", Type: record.Int64, Mode: record.Repeated},
	}}
)

func of(t record.Type) record.Field { return record.Field{Type: t} }

func TestValues(t *testing.T) {
	for _, test := range []struct {
		field    record.Field
		in, want string
	}{
		{of(record.Int64), `9007199254740993`, `9007199254740993`},
		{of(record.Int64), `1.000`, `1`},
		{of(record.Int64), `1e+3`, `1000`},
		{of(record.Int64), `"1.234"`, `1234`},
		{of(record.Int64), `""`, `null`},
		{of(record.Int64), `-999`, `null`},
		{of(record.Numeric), `2.34`, `"2.34"`},
		{of(record.Numeric), `"2,34"`, `"2.34"`},
		{of(record.Float64), `1.234`, `1.234`},
		{of(record.Float64), `"-inf"`, `"-Infinity"`},
		{of(record.String), `1.50`, `"1.50"`},
		{of(record.String), `true`, `"true"`},
		{of(record.String), `""`, `""`},
		{of(record.String), `"\u7b67\ud83d\ude00\/\u0001"`, `"筧😀/\u0001"`},
		{of(record.String), `"-999"`, `null`},
		{of(record.Bytes), `""`, `""`},
		{of(record.Bool), `0`, `false`},
		{of(record.Date), `"平成30年8月1日"`, `"2018-08-01"`},
		{of(record.Date), `20180801`, `"2018-08-01"`},
		{of(record.Timestamp), `"2018-08-01 09:00"`, `"2018-08-01T00:00:00Z"`},
		{record.Field{Type: record.Timestamp, Format: "%s"}, `1533124800.5`, `"2018-08-01T12:00:00.5Z"`},
		{of(record.JSON), `{ "a": [1.50, null] }`, `{"a":[1.50,null]}`},
		{of(record.JSON), `"{}"`, `"{}"`},
		{record.Field{Type: record.JSON, Mode: record.Repeated}, `[null, [1]]`, `[null,[1]]`},
		{of(record.Geography), `{"type": "Point", "coordinates": [1, 2]}`, `"{\"type\":\"Point\",\"coordinates\":[1,2]}"`},
		{period, `"[2018-08-01, UNBOUNDED)"`, `{"start":"2018-08-01","end":null}`},
		{period, `{"end": "2018/8/1"}`, `{"start":null,"end":"2018-08-01"}`},
		{items, `null`, `[]`},
		{items, `[ {"x": {"price": 2}, "PRICE": 1} , {"tags": [1, 2], "price": 2} ]`, `[{"price":"1","tags":[]},{"price":"2","tags":[1,2]}]`},
	} {
		test.field.Name = "v"
		o := value.Options{Decimal: ",", Timezone: "Asia/Tokyo", Nulls: []string{"-999"}}
		got, err := read(t, record.Schema{test.field}, o, `{"v": `+test.in+` }`)
		if err != nil || !slices.Equal(firstColumn(got.Batch), []string{test.want}) {
			t.Errorf("%s %s = %v, %v, %v; want %s", test.field.Type, test.in, firstColumn(got.Batch), got.Bad, err, test.want)
		}
	}
}

func TestBadRows(t *testing.T) {
	deep := strings.Repeat("[", 501) + strings.Repeat("]", 501)
	for _, test := range []struct {
		field              record.Field
		line, column, hint string
	}{
		{of(record.Int64), `{"v":1,"v":1}`, "v", `"v" is given twice`},
		{of(record.Int64), `{"v":1,"V":2}`, "v", `"v" and "V" both fit`},
		{of(record.Int64), `{"v":1.5}`, "v", "whole number"},
		{of(record.Int64), `{"v":true}`, "v", "is a boolean"},
		{of(record.Int64), `{"v":[1]}`, "v", "REPEATED"},
		{of(record.Int64), `{"v":01}`, "v", "leading zero"},
		{of(record.Float64), `{"v":NaN}`, "v", "expected a value"},
		{of(record.Numeric), `{"v":55.066315446079813}`, "v", "BIGNUMERIC"},
		{of(record.String), `{"v":{}}`, "v", "is an object"},
		{of(record.String), `{"v":"\ud83d"}`, "v", "surrogate"},
		{of(record.Bytes), `{"v":1234}`, "v", "is a number"},
		{of(record.JSON), `{"v":` + deep + `}`, "v", "500 levels"},
		{of(record.Int64), `{"other":` + deep + `}`, "", "500 levels"},
		{of(record.Int64), `{"other":[1,]}`, "", "expected a value"},
		{of(record.Int64), `{"v":1,}`, "", "expected a double quote"},
		{of(record.Int64), `{"v":1} x`, "", "expected nothing more"},
		{of(record.Int64), `{"v":1}{"v":2}`, "", "expected nothing more"},
		{of(record.Int64), `{`, "", "stops before"},
		{of(record.Int64), `[1]`, "", "not a JSON object"},
		{of(record.Int64), "\x00", "", "not a JSON object"},
		{of(record.String), "{\"v\":\"\x82\xa0\"}", "", "encoding"},
		{period, `{"v":{"from":"2018-08-01"}}`, "v", `not "from"`},
		{period, `{"v":{"start":"2018-08-02","end":"2018-08-01"}}`, "v", "does not start before"},
		{items, `{"v":{"price":1}}`, "v", "not an array"},
		{items, `{"v":["a"]}`, "v[0]", "is a string"},
		{items, `{"v":[{"price":1},null]}`, "v[1]", "cannot hold NULL"},
		{items, `{"v":[{"price":1},{"tags":[1]}]}`, "v[1].price", `"price" is missing`},
		{items, `{"v":[{"price":null}]}`, "v[0].price", "REQUIRED"},
		{items, `{"v":[{"price":1,"tags":[1,""]}]}`, "v[0].tags[1]", "cannot hold NULL"},
		{items, `{"v":[{"price":1,"tags":[[1]]}]}`, "v[0].tags[0]", "array inside an array"},
	} {
		test.field.Name = "v"
		// The bad line is tried as a file's first too, where it must not pass for a file of another kind.
		for line, text := range map[int64]string{1: test.line + "\n{}\n{}", 2: "{}\n" + test.line + "\n{}"} {
			got, err := read(t, record.Schema{test.field}, value.Options{}, text)
			if err != nil || got.Len() != 2 || len(got.Bad) != 1 {
				t.Errorf("%.60s: %d rows, bad rows %v, %v", test.line, got.Len(), got.Bad, err)
				continue
			}
			if bad := got.Bad[0]; bad.Column != test.column || bad.Line != line || string(bad.Raw) != test.line || !strings.Contains(bad.Reason, test.hint) {
				t.Errorf("%.60s: line %d, %s; want column %q and %q", test.line, bad.Line, bad.Describe(), test.column, test.hint)
			}
			if rows := firstColumn(got.Batch); rows[0] != rows[1] {
				t.Errorf("%.60s changed its neighbours: %v", test.line, rows)
			}
		}
	}
}

func TestKeys(t *testing.T) {
	from := func(name, key string) record.Field {
		return record.Field{Name: name, Type: record.String, From: record.From{Names: []string{key}}}
	}
	schema := record.Schema{from("name", "氏名"), from("small", "e"), from("large", "E"), from("id", "User ID"), from("copy", "User ID")}
	got, err := read(t, schema, value.Options{}, "\ufeff"+`{"氏名":"a","e":"b","E":"c","User ID":"d"}

 	
{"ｕｓｅｒ  id ":"d","E":"c","name":"x","\u6c0f\u540d":"a","e":"b"}`+"\r\n"+`{"ｅ":1}`)
	if err != nil || got.Len() != 2 || len(got.Bad) != 1 || !strings.Contains(got.Bad[0].Reason, `both the columns "small" and "large"`) {
		t.Fatalf("%d rows, bad rows %v, %v", got.Len(), got.Bad, err)
	}
	for i, want := range []string{"aa", "bb", "cc", "dd", "dd"} {
		if string(got.Columns[i].Data) != want {
			t.Errorf("%s holds %q, want %q", schema[i].Name, got.Columns[i].Data, want)
		}
	}
}

func TestUnusedKeysAreListedInACopyOfTheLayout(t *testing.T) {
	var text strings.Builder
	text.WriteString(strings.Repeat(`{"v":{"inner":1},"first":1}`+"\n", 3000))
	const ids = 40_000 // more than a reader remembers
	for i := range ids {
		fmt.Fprintf(&text, `{"id%d":1,"V":{"n":1}}`+"\n", i)
	}
	schema := record.Schema{{Name: "v", Type: record.Record, Fields: record.Schema{{Name: "n", Type: record.Int64}}}}
	var layouts []*record.Layout
	var sum int64
	_, err := newDecoder(t, schema, value.Options{}).Decode(&formattest.File{Data: []byte(text.String())}, format.Whole, func(batch *record.Batch) error {
		layouts = append(layouts, batch.Layout)
		for _, n := range batch.Columns[0].Fields[0].Ints {
			sum += n
		}
		return nil
	})
	if err != nil || sum != ids {
		t.Fatalf("sum %d, %v", sum, err)
	}
	first, last := layouts[0], layouts[len(layouts)-1]
	if !slices.Equal(first.Unused, []string{"first"}) || len(last.Unused) != 100 || last.Unused[1] != "id0" || last.Format != "json" {
		t.Errorf("first %+v, last %+v", first, last)
	}
}

func TestOtherKindsOfJSONFile(t *testing.T) {
	for text, hint := range map[string]string{
		`[{"v":1},{"v":2}]`:                    "one JSON array",
		"\ufeff\n[\n  {\"v\": 1}\n]\n":         "one JSON array",
		"[]":                                   "one JSON array",
		"{\n  \"v\": 1\n}\n":                   "several lines",
		"{\"v\": 1,\r\n \"w\": 2}\r\n":         "several lines",
		"{\"rows\": [\n{\"v\": 1},\n{}\n]}":    "several lines",
		"[" + strings.Repeat(`{},`, 6_000_000): "one JSON array",
	} {
		got, err := read(t, record.Schema{{Name: "v", Type: record.Int64}}, value.Options{}, text)
		if _, ok := errors.AsType[*format.LineError](err); !ok || !strings.Contains(err.Error(), hint) || !strings.Contains(err.Error(), "jq -c") || len(got.Bad) > 0 {
			t.Errorf("%.40q: bad rows %v, %v; want only %q", text, got.Bad, err, hint)
		}
	}
}

func TestEmptyRecordsCannotFillMemory(t *testing.T) {
	list := record.Field{Name: "v", Type: record.Record, Mode: record.Repeated}
	for i := range 1000 {
		list.Fields = append(list.Fields, record.Field{Name: fmt.Sprint("f", i), Type: record.String})
	}
	got, err := read(t, record.Schema{list}, value.Options{}, `{"v":[`+strings.Repeat("{},", 1_000_000)+"{}]}")
	if err != nil || len(got.Bad) != 1 || !strings.Contains(got.Bad[0].Reason, "more than 8388608 values") {
		t.Errorf("%d bad rows, %v", len(got.Bad), err)
	}
}

func TestSchemaErrorsHaveAPath(t *testing.T) {
	for key, f := range map[string]record.Field{
		"from":   {Name: "day", Type: record.Date, From: record.From{Position: 2}},
		"format": {Name: "day", Type: record.Date, Format: "%d"},
	} {
		_, err := jsonl.NewMessageParser(record.Schema{{Name: "a", Type: record.Bool}, {Name: "b", Type: record.Record, Fields: record.Schema{f}}}, value.Options{})
		if at, ok := errors.AsType[*fault.KeyError](err); !ok || !slices.Equal(at.Path, []string{"1", "fields", "0", key}) {
			t.Errorf("%s: got %#v", key, err)
		}
	}
}

func TestCells(t *testing.T) {
	f := items
	f.From.Position = 3
	p, err := jsonl.NewCellParser(&f, value.Options{Nulls: []string{"-"}})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		" [\n{\"price\": \"¥1,200\"}]": `[{"price":"1200","tags":[]}]`,
		"":                             "[]",
		" - ":                          "[]",
		`[{"price": "x"}]`:             `at [0].price: "x" is not a number`,
		`[] []`:                        "invalid JSON at character 4",
	} {
		col := record.NewColumn(&f)
		var got string
		if err := p.Append(&col, []byte(text)); err != nil {
			got = err.Error()
		} else {
			got = string(jsonl.ShapeOf(f.Children()).AppendValue(nil, &col, 0))
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q = %s, want %s", text, got, want)
		}
	}
}
