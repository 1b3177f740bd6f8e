package value_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value/jsonscan"
)

// checkPlainJSON reports whether the fast path takes the value that text starts with. If so, the general one must agree.
func checkPlainJSON(t *testing.T, c column, text string) bool {
	t.Helper()
	p, s := c.parser(t), jsonscan.Scanner{Text: []byte(text)}
	fast, general := record.NewColumn(&c.Field), record.NewColumn(&c.Field)
	end := p.PlainJSON()(&fast, s.Text)
	if end > 0 {
		scan, parse := s.Number, p.AppendNumber
		if c.Type == record.Bool {
			scan = s.Value
		}
		if text[0] == '"' {
			parse, scan = p.Append, func() ([]byte, error) {
				inside, _, err := s.Quoted()
				return jsonscan.AppendUnescaped(nil, inside), err
			}
		}
		scanned, err := scan()
		if err == nil {
			err = parse(&general, scanned)
		}
		if err != nil {
			t.Fatalf("%s %s was taken, but: %v", c.Type, text, err)
		}
	}
	// As text, the two zeros differ.
	if got, want := fmt.Sprint(end, fast), fmt.Sprint(s.Pos, general); got != want {
		t.Fatalf("%s %s gave %s, want %s", c.Type, text, got, want)
	}
	return end > 0
}

func TestPlainJSONAgreesWithTheGeneralPath(t *testing.T) {
	usual := map[record.Type][]string{
		record.String:  {`""`, `"enroute"`, `"東京 is longer than a word"`},
		record.Int64:   {"0", "-0", "7", "-120", "999999999999999999", "-922337203685477580"},
		record.Float64: {"0", "-0.0", "-73.96302", "0.031974", "900719925474099", "9.00719925474099"},
		record.Bool:    {"true", "false"},
		record.Timestamp: {
			`"2020-08-23T21:15:13.90025-04:00"`, `"2024-02-28 23:59:59Z"`, `"2021-12-31T20:50:50.123456+14:00"`,
			`"0001-01-01T00:00:00+00:00"`, `"9999-12-31T23:59:59.9-00:00"`,
		},
	}
	const alphabet = "00112345678999..--++::eETZ \",}/\\\t\xc2"
	random := rand.New(rand.NewPCG(1, 2))
	for _, typ := range []record.Type{record.String, record.Int64, record.Float64, record.Bool, record.Timestamp} {
		for _, text := range usual[typ] {
			if !checkPlainJSON(t, of(typ), text) || !checkPlainJSON(t, of(typ), text+",") {
				t.Errorf("%s %s was left to the general path", typ, text)
			}
			for cut := range len(text) {
				checkPlainJSON(t, of(typ), text[:cut])
			}
			for range 4000 {
				damaged := text + "}"
				for range 1 + random.IntN(3) {
					at, put := random.IntN(len(damaged)), random.IntN(len(alphabet))
					damaged = damaged[:at] + alphabet[put:put+min(1, random.IntN(6))] + damaged[min(at+random.IntN(2), len(damaged)-1):]
				}
				checkPlainJSON(t, of(typ), damaged)
			}
		}
	}
}

func TestPlainJSONLeavesFieldsWithOptions(t *testing.T) {
	for _, field := range []record.Field{
		{Type: record.Int64, Nulls: []string{"-1"}},
		{Type: record.Int64, Mode: record.Repeated},
		{Type: record.String, MaxLength: 1},
		{Type: record.Timestamp, Format: "%Y-%d-%mT%T%z"},
	} {
		if (column{Field: field}).parser(t).PlainJSON() != nil {
			t.Errorf("%+v has a fast path", field)
		}
	}
}
