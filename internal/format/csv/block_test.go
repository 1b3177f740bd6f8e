package csv_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kakehi/kakehi/internal/format/csv"
	"github.com/kakehi/kakehi/internal/format/formattest"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

// A footer makes the reader take every row singly.
func TestBlocksReadAsSingleRowsDo(t *testing.T) {
	schema := record.Schema{
		{Name: "a", Type: record.Int64}, {Name: "b", Type: record.String, MaxLength: 6}, {Name: "c", Type: record.String},
		{Name: "d", Type: record.Float64, Mode: record.Required}, {Name: "e", Type: record.Int64, Mode: record.Repeated},
	}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		delimiter, encoding := pick(random, ",", "|", "\t", ";"), pick(random, "utf-8", "sjis")
		cell := func(usual ...string) string {
			if random.IntN(30) == 0 {
				return pick(random, "", "NA", "x", "\xff", `"1"`, `"a""b"`, `"1"2`, "\"1\r\n2\"", `a"b`, "#!-", "1"+delimiter, "1234567890", "[1")
			}
			if encoding == "sjis" {
				return sjis(pick(random, usual...))
			}
			return pick(random, usual...)
		}
		header := strings.Join(list("a", "b", "c", "unused", "d", "e"), delimiter)
		text := header + "\n"
		for range 400 {
			row := strings.Join(list(cell("1", "-20", "３"), cell("ab", "ポ", ""), cell("東京都渋谷区ﾃﾞｰﾀ", "a b"), cell("表"), cell("1.5", "-0.25"), cell("[1]", "")), delimiter)
			text += []string{header, "", row}[min(random.IntN(60), 2)] + pick(random, "\n", "\n", "\r\n")
		}
		nulls := list("NA")[:random.IntN(2)]
		read := func(text string, options csv.Options) (rows, bad []string) {
			result := verify.Must(formattest.Read(newDecoder(t, schema, encoding, options, nulls...), &formattest.File{Data: []byte(text)}, 0))
			for i, row := range recordtest.Rows(result.Batch) {
				rows = append(rows, fmt.Sprint(result.Origins[i].Offset, result.Origins[i].Line, row))
			}
			for _, row := range result.Bad {
				bad = append(bad, fmt.Sprint(row.Offset, row.Line, row.Describe()))
			}
			return rows, bad
		}
		rows, bad := read(text, csv.Options{})
		wantRows, wantBad := read(text+"the end\n", csv.Options{Footer: 1})
		verify.Equal(t, rows, wantRows)
		verify.Equal(t, bad, wantBad)
		if len(rows) < 200 || len(bad) < 10 {
			t.Fatalf("seed %d has %d rows and %d bad ones", seed, len(rows), len(bad))
		}
	}
}

func TestOneDecoderReadsFilesWithOtherHeads(t *testing.T) {
	decoder := newDecoder(t, texts("a", "b"), "utf-8", csv.Options{})
	for _, text := range list("a,b\n1,2\n", "a,b\n1,2\n", "b,a\n2,1\n", "b,a,c\n2,1,3\n", "a;b\n1;2\n", "title\na;b\n1;2\n", "\uFEFFa;b\n1;2\n", "a;b\r\n1;2\r\n") {
		result := verify.Must(formattest.Read(decoder, &formattest.File{Data: []byte(text)}, 0))
		verify.Equal(t, cells(result.Batch), [][]string{{"1", "2"}}, text)
		verify.Equal(t, result.Origins[0].Line, int64(strings.Count(text, "\n")), text)
	}
}
