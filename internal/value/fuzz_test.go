package value_test

import (
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
)

// Any text, in any type and under any format, is refused or else is a value whose own text reads back the same.
// The fast paths and the standard library agree on it.
func FuzzValues(f *testing.F) {
	for _, c := range commonValues {
		f.Add(c.text, c.Format, uint8(0))
	}
	f.Add("Wed Aug  1 3:04:05.25 PM 18 +0900", "%a %b %e %I:%M:%S.%f %p %y %z", uint8(0))
	f.Add("1533124800.5", "%s", uint8(0))
	f.Add("1.234,5", "", uint8(1))
	f.Add("2018年11月4日 午前1時30分", "", uint8(2))
	fields := slices.DeleteFunc(plainFields(), func(f record.Field) bool { return f.Mode == record.Required && f.Type != record.Range })
	samples := recordtest.Batch(rand.New(rand.NewPCG(1, 1)), fields, 2)
	for i := range fields {
		for row := range samples.Len() {
			if !samples.Columns[i].IsNull(row) {
				f.Add(string(value.AppendText(nil, &samples.Columns[i], row)), "", uint8(0))
			}
		}
	}
	settings := []value.Options{{}, {Decimal: ",", Timezone: "+09:00"}, {Decimal: ".", Timezone: "America/New_York"}}
	f.Fuzz(func(t *testing.T, text, format string, setting uint8) {
		if !utf8.ValidString(text) || !utf8.ValidString(format) {
			return
		}
		for _, field := range fields {
			c := column{Field: field, options: settings[int(setting)%len(settings)]}.format(format)
			p, err := value.NewParser(&c.Field, c.options)
			if err != nil {
				continue
			}
			got, err := c.read(t, text)
			if col := record.NewColumn(&field); p.Plain() != nil && p.Plain()(&col, []byte(text+",01234567890123456"), []record.Span{{End: uint32(len(text))}}) > 0 {
				c.reads(t, string(value.AppendText(nil, &col, 0)), text)
			}
			if p.PlainJSON() != nil {
				checkPlainJSON(t, c, text)
				checkPlainJSON(t, c, `"`+text+`"`)
			}
			if err != nil || got == "NULL" || got == "" {
				continue
			}
			column{Field: field}.reads(t, got, got)
			if format == "" && c.options.Decimal != "," && !standardAgrees(field.Type, text, got) {
				t.Fatalf("%s %q = %s, which the standard library does not find", field.Type, text, got)
			}
		}
	})
}

var decimalText = regexp.MustCompile(`^[-+]?\d*\.?\d*([eE][-+]?\d{1,3})?$`)

// standardAgrees reports whether the standard library, if it can read text, finds the same value there as in ours.
func standardAgrees(typ record.Type, text, ours string) bool {
	layouts := map[record.Type]string{
		record.Date: time.DateOnly, record.Time: time.TimeOnly, record.DateTime: "2006-01-02T15:04:05", record.Timestamp: time.RFC3339,
	}
	switch typ {
	case record.Int64, record.Numeric, record.BigNumeric:
		if !decimalText.MatchString(text) {
			return true
		}
		want, ok := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(ours)
		return !ok || got.Cmp(want) == 0
	case record.Float64:
		want, err := strconv.ParseFloat(text, 64)
		got, _ := strconv.ParseFloat(ours, 64)
		return err != nil || got == want || strings.EqualFold(text, ours) // NaN
	case record.Date, record.Time, record.DateTime, record.Timestamp:
		want, err := time.Parse(layouts[typ], text)
		got, _ := time.Parse(layouts[typ], ours)
		return err != nil || got.Equal(want)
	default:
		return true
	}
}
