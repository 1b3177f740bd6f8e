package value_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

func TestPlainTakesOnlyWhatTheParserReadsTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func() string { return fmt.Sprintf("%010d", random.Int64N(1e10))[:random.IntN(11)] }
	number := func() string {
		return "-"[:random.IntN(2)] + digits() + []string{"", ".", ","}[random.IntN(3)] + digits()
	}
	truth := func() string { return []string{"true", "false", "True", "truee", "fals", ""}[random.IntN(6)] }
	date := func() string {
		return fmt.Sprintf("%04d%c%02d%[2]c%02[4]d", random.IntN(100)*random.IntN(100), "-/"[random.IntN(2)], random.IntN(14), random.IntN(33))
	}
	timestamp := func() string {
		return fmt.Sprintf("%s%c%02d:%02d:%02d%s%s", date(), "T "[random.IntN(2)], random.IntN(25), random.IntN(61), random.IntN(61),
			[]string{"", "." + digits()}[random.IntN(2)], []string{"", "Z", "+09:00", "-04:30"}[random.IntN(4)])
	}
	narrow := column{Field: record.Field{Type: record.Numeric, Precision: 5, Scale: 2}}
	for _, test := range []struct {
		column
		text func() string
	}{
		{of(record.Int64), digits}, {of(record.Int64), number}, {of(record.Date), date}, {of(record.Timestamp), timestamp},
		{of(record.Numeric), number}, {of(record.Numeric).decimal(","), number}, {narrow, number},
		{of(record.Float64), number}, {of(record.Float64).decimal(","), number}, {of(record.Bool), truth},
		{column{Field: record.Field{Type: record.Int64, Nulls: []string{"", "NA"}}}, digits},
	} {
		plain, taken := test.parser(t).Plain(), 0
		for range 20_000 {
			text := []byte(test.text())
			if len(text) > 0 && random.IntN(4) == 0 {
				text[random.IntN(len(text))] = byte(random.Uint32())
			}
			size, col := len(text), record.NewColumn(&test.Field)
			for range random.IntN(24) {
				text = append(text, "019.,-\xff"[random.IntN(7)])
			}
			if plain(&col, text, []record.Span{{End: uint32(size)}}) > 0 {
				taken++
				test.reads(t, string(value.AppendText(nil, &col, 0)), string(text[:size]))
			} else if col.Len() > 0 {
				t.Fatalf("%s %q was declined, but left a value", test.Type, text[:size])
			}
		}
		if taken < 100 {
			t.Errorf("%s: only %d values were taken", test.Type, taken)
		}
	}
}

func TestPlainLeavesFieldsWhoseNullsLookLikeValues(t *testing.T) {
	for typ, null := range map[record.Type]string{record.Int64: "999", record.Float64: "-1.5", record.Date: "9999-12-31", record.Bool: "false"} {
		if (column{Field: record.Field{Type: typ, Nulls: []string{"NA", null}}}).parser(t).Plain() != nil {
			t.Errorf("%s with the null %s has a fast path", typ, null)
		}
	}
}
