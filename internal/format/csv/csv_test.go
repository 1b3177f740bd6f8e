package csv_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/csv"
	"github.com/kakehi/kakehi/internal/format/formattest"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

var noHeader = csv.Options{Header: new(false)}

func texts(names ...string) (schema record.Schema) {
	for _, name := range names {
		schema = append(schema, record.Field{Name: name, Type: record.String})
	}
	return schema
}

func named(t record.Type, names ...string) record.Field {
	return record.Field{Name: "f", Type: t, From: record.From{Names: names}}
}

func at(t record.Type, position int) record.Field {
	return record.Field{Name: "f", Type: t, From: record.From{Position: position}}
}

func sjis(text string) string {
	encoded, err := japanese.ShiftJIS.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

func utf16(text string, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	return encoded
}

func newDecoder(t testing.TB, schema record.Schema, encoding string, o csv.Options, nulls ...string) format.Decoder {
	t.Helper()
	enc, err := charset.Lookup(encoding)
	if err != nil {
		t.Fatal(err)
	}
	decoder, err := csv.NewDecoder(schema, enc, o, value.Options{Nulls: nulls})
	if err != nil {
		t.Fatal(err)
	}
	return decoder
}

// cells gives the text of each value.
func cells(batch *record.Batch) (rows [][]string) {
	for row := range batch.Len() {
		var values []string
		for i := range batch.Columns {
			switch col := &batch.Columns[i]; {
			case col.IsNull(row):
				values = append(values, "NULL")
			case col.Elements != nil || col.Type == record.Record:
				values = append(values, string(jsonl.ShapeOf(batch.Schema[i].Children()).AppendValue(nil, col, row)))
			default:
				values = append(values, string(value.AppendText(nil, col, row)))
			}
		}
		rows = append(rows, values)
	}
	return rows
}

// example is a file and what it must give. The schema is two STRINGs, a and b, unless it says otherwise.
type example struct {
	name, in, encoding string
	schema             record.Schema
	options            csv.Options
	// rows has each row's values joined by "/". bad has how each bad row's "line: description" starts.
	rows, bad []string
	fault     string
}

// run reads each example as a stream, a byte at a time, and in ranges of several sizes.
func run(t *testing.T, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			if e.schema == nil {
				e.schema = texts("a", "b")
			}
			decoder := newDecoder(t, e.schema, e.encoding, e.options)
			for _, size := range []int{0, 1, 2, 3, 7, 1000} {
				file := &formattest.File{Data: []byte(e.in), Stream: size == 0, ReadSize: 1 + size}
				result, err := formattest.Read(decoder, file, int64(size))
				var rows, bad []string
				for _, row := range cells(result.Batch) {
					rows = append(rows, strings.Join(row, "/"))
				}
				for _, row := range result.Bad {
					bad = append(bad, fmt.Sprintf("%d: %s", row.Line, row.Describe()))
				}
				if !slices.Equal(rows, e.rows) || !slices.EqualFunc(bad, e.bad, strings.HasPrefix) ||
					(err == nil) != (e.fault == "") || err != nil && !strings.Contains(err.Error(), e.fault) {
					t.Fatalf("in ranges of %d:\n got %q, bad %q, %v\nwant %q, bad %q, %s", size, rows, bad, err, e.rows, e.bad, e.fault)
				}
			}
		})
	}
}

func list(items ...string) []string { return items }

func TestRows(t *testing.T) {
	two := list("1/2", "3/4")
	run(t, []example{
		{name: "LF", in: "a,b\n1,2\n3,4\n", rows: two},
		{name: "CRLF, no final newline", in: "a,b\r\n1,2\r\n3,4", rows: two},
		{name: "CR", in: "a,b\r1,2\r3,4\r", rows: two},
		{name: "CR CRLF", in: "a,b\r\r\n1,2\r\r\n3,4\r\r\n", rows: two},
		{name: "end mark", in: "a,b\r\n1,2\r\n3,4\r\n\x1a", rows: two},
		{name: "end mark on the last row", in: "a,b\n1,2\n3,\"4\"\x1a", rows: two},
		{name: "empty rows", in: "\n,\na,b\n\n1,2\n,\n\"\",\"\"\n,,,\n3,4\n\n", rows: two},
		{name: "no bytes"},
		{name: "only empty rows", in: "\xef\xbb\xbf\r\n;;\n\"\"\n\x1a"},
		{name: "only a header", in: "a,b"},
		{name: "text as it stands", in: "a,b\n ｱ\t,\"x\r\ny\n\rz\"\n\"\"\"\",\"1,2\"\n5\" disk,\n", rows: list(" ｱ\t/x\r\ny\n\rz", `"/1,2`, `5" disk/`)},
		{name: "a cell that looks like rows", in: "a,b\n1,\"x\n2,y\n3,z\n\"\n4,w\n", rows: list("1/x\n2,y\n3,z\n", "4/w")},
		{name: "wrong counts", in: "a,b\n\"\n\",1\n1\n1,2,\n3,4", rows: list("\n/1", "3/4"),
			bad: list("4: the row has 1 cell where the file has 2 columns", "5: the row has 3 cells")},
		{name: "text after a quote", in: "a,b\n1,\"2\"x\n\"\" ,\n3,4\n", rows: list("3/4"), bad: list("2: cell 2 has text after", "3: cell 1 has text after")},
		{name: "unclosed quote", in: "a,b\n1,2\n\"x\ny\",\"z\n3,4\n", rows: list("1/2"), fault: "line 4: the quote that opens cell 2 is never closed"},
		{name: "joined files", in: "a,b\n1,2\n\"a\",b\n\xef\xbb\xbf\"a\",\"b\"\n3,4\n", rows: two, bad: list("3: the row repeats the header", "4: the row repeats")},
		{name: "footer", in: "a,b\n1,2\n\n3,4\n\n\"total\n\",6\n\nby \"me\" \xff\n,\n", options: csv.Options{Footer: 2}, rows: two},
		{name: "nothing but footer", in: "a,b\nend\n", options: csv.Options{Footer: 2}},
		{name: "empty cells", in: "a,b,c\n,,x\n", schema: record.Schema{named(record.String, "a"), named(record.Int64, "b")}, rows: list("/NULL")},
		{name: "a bad value", in: "a,b\nx,y\nz,\"1,234\"\n", schema: record.Schema{named(record.String, "a"), named(record.Int64, "b")},
			rows: list("z/1234"), bad: list(`2: column "f": "y"`)},
		{name: "JSON in cells", in: "a,b\n\"[1,2]\",\"{\"\"c\"\":\"\"x\"\"}\"\n[3],{\n[4],\n",
			schema: record.Schema{{Name: "a", Type: record.Int64, Mode: record.Repeated}, {Name: "b", Type: record.Record, Fields: texts("c")}},
			rows:   list(`[1,2]/{"c":"x"}`, "[4]/NULL"), bad: list(`3: column "b"`)},
	})
}

func TestEncodings(t *testing.T) {
	var examples []example
	for _, name := range list("shift_jis", "sjis", "cp932", "ms932", "windows-31j") {
		examples = append(examples, example{name: name, encoding: name, in: "a,b\n\x87\x8a\x87\x40\xfb\xfc,\\~\n", rows: list(`㈱①髙/\~`)})
	}
	name := record.Schema{named(record.String, "氏名")}
	run(t, append(examples, []example{
		{name: "5C before a quote", encoding: "sjis", in: sjis(`"a","機構","b"`), schema: texts("a", "b", "c"), options: noHeader, rows: list("a/機構/b")},
		{name: "7C as a second byte", encoding: "sjis", in: sjis("ポ|a|b\nポ|ポポｱポ|ャ\nャ|ャ|ポ"), rows: list("ポポｱポ/ャ", "ャ/ポ")},
		{name: "7C in GBK", encoding: "gbk", in: "a|b\n\x81\x7c|x\n", rows: list("亅/x")},
		{name: "bad bytes", encoding: "sjis", in: "a,b\n1,2\nA\x81,B\n\xf0\x40,4\n", rows: list("1/2", "\uE000/4"),
			bad: list(`3: column "a": the bytes 81 are not valid shift_jis`)},
		{name: "bad bytes left out", in: "a,b,c\n1,2,\xff\n", bad: list("2: cell 3: the bytes FF")},
		{name: "a real U+FFFD", in: "a,b\n\uFFFD,2\n", rows: list("\uFFFD/2")},
		{name: "typed cells", encoding: "sjis", in: sjis("a,b\n平成10年 3月 4日,１２３\n"),
			schema: record.Schema{named(record.Date, "a"), named(record.Int64, "b")}, rows: list("1998-03-04/123")},
		{name: "a mark overrules", encoding: "sjis", in: "\xef\xbb\xbf\"a\",b\nあ,い\n", rows: list("あ/い")},
		{name: "UTF-16", in: utf16("a\tb\r\n上\t\"∬\n\"\r\n", unicode.UseBOM) + "\x3d\xd8\t\x00x\x00", rows: list("上/∬\n"),
			bad: list(`4: column "a": the bytes 3D D8 are not valid utf-16le`)},
		{name: "UTF-16 undeclared", in: utf16("a,b\n1,2\n", unicode.IgnoreBOM), fault: "set encoding, such as utf-16le"},
		{name: "ISO-2022-JP", encoding: "iso-2022-jp", in: "a,b\n\x1b$B$\"$,\x1b(B,x\n", rows: list("あが/x")},
		{name: "EBCDIC", encoding: "cp037", in: "\x81\x6b\x82\x25\xf1\x6b\xf2\x25", rows: list("1/2")},
		{name: "Shift_JIS header as UTF-8", in: sjis("氏名\n山田\n"), schema: name, fault: "set encoding to the one that the text was saved in, such as shift_jis"},
		{name: "Shift_JIS header left out", in: sjis("a,b,氏名\n1,2,3\n"), fault: "such as shift_jis"},
		{name: "Shift_JIS rows as UTF-8", in: sjis("a,b\n山田,1\n"), bad: list(`2: column "a": the bytes 8E 52 93 63 are not valid utf-8; set encoding`)},
		{name: "UTF-8 header as Shift_JIS", encoding: "sjis", in: "氏名\nx\n", schema: name, fault: "set encoding to utf-8"},
		{name: "UTF-8 header that is also Shift_JIS", encoding: "sjis", in: "あい\nx\n", schema: record.Schema{named(record.String, "あい")}, fault: "set encoding to utf-8"},
		{name: "UTF-8 rows as Shift_JIS", encoding: "sjis", in: "a,b\nあい,1\nあ,2\n", fault: "set encoding to utf-8"},
	}...))
}

func TestOriginsAndLayout(t *testing.T) {
	in := sjis("題\r\nb;備考;A;\r\n\"x\"\"\n\";;1;\r\n") + "\x81;;;\r\n"
	result, err := formattest.Read(newDecoder(t, texts("a", "b"), "cp932", csv.Options{}), &formattest.File{Data: []byte(in)}, 0)
	if err != nil {
		t.Fatal(err)
	}
	layout, good, bad := result.Layout, result.Origins[0], result.Bad[0]
	got := fmt.Sprintf("%s %s %s %q %q; %d %d %q; %d %d %q; %d", layout.Format, layout.Encoding, layout.Delimiter, layout.Header, layout.Unused,
		good.Line, good.Offset, good.Raw, bad.Line, bad.Offset, bad.Raw, result.Lines)
	want := fmt.Sprintf(`csv shift_jis ; %q ["備考" "column 4"]; 3 15 "\"x\"\"\n\";;1;"; 5 27 "\x81;;;"; 5`, sjis("b;備考;A;\r\n"))
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// endless is a file that goes on with the same text, and counts what is asked of it.
type endless struct {
	head, text string
	read       int
}

func (f *endless) Size() int64 { return -1 }

func (f *endless) Open(_, _ int64) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader(f.head), f)), nil
}

func (f *endless) Read(p []byte) (int, error) {
	n := copy(p, f.text[f.read%len(f.text):])
	f.read += n
	return n, nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for _, c := range []struct{ head, text, want string }{
		{"a,b\n1,2\n3,\"x\n", "5,6\n", "line 3: the quote that opens cell 2 is still open"},
		{"a,b\n", ",", "line 2: the row is longer than the limit of 16 MiB"},
		{"", "x,y\n", "found no header"},
		{"", "\"x\n", "found no header"},
		{"\"", "x", "found no header"},
		{"", "x,", "found no header"},
	} {
		file := &endless{head: c.head, text: strings.Repeat(c.text, 4096)}
		_, err := formattest.Read(newDecoder(t, texts("a", "b"), "", csv.Options{}), file, 0)
		if err == nil || !strings.Contains(err.Error(), c.want) || file.read > record.MaxRowBytes+100 {
			t.Errorf("%q then %q: %v after %d bytes", c.head, c.text, err, file.read)
		}
	}
}

func TestBatchesAreBounded(t *testing.T) {
	var names []string
	for i := range record.MaxColumns {
		names = append(names, fmt.Sprint("column_", i))
	}
	for _, c := range []struct {
		columns    int
		row        string
		rows, most int
	}{
		{2, "1,2\n", 10_000, 2048},
		{2, "bad\n", 10_000, 2048},
		{2, "1," + strings.Repeat("x", 100_000) + "\n", 20, 3},
		{500, strings.Repeat(",", 499) + "x\n", 500, 132},
		{record.MaxColumns, strings.Repeat(",", record.MaxColumns-1) + "x\n", 30, 7},
	} {
		file := &formattest.File{Data: []byte(strings.Join(names[:c.columns], ",") + "\n" + strings.Repeat(c.row, c.rows))}
		total, most := 0, 0
		_, err := newDecoder(t, texts(names[:c.columns]...), "", csv.Options{}).Decode(file, format.Whole, func(batch *record.Batch) error {
			total, most = total+batch.Len()+len(batch.Bad), max(most, batch.Len()+len(batch.Bad))
			return nil
		})
		if err != nil || total != c.rows || most > c.most {
			t.Errorf("%d columns of %.10q: %d rows, up to %d a batch, %v", c.columns, c.row, total, most, err)
		}
	}
}

func TestBadConfiguration(t *testing.T) {
	for _, c := range []struct {
		options csv.Options
		field   record.Field
		key     string
	}{
		{options: csv.Options{Delimiter: "||"}, key: "delimiter"},
		{options: csv.Options{Delimiter: `"`}, key: "delimiter"},
		{options: csv.Options{HeaderRows: 21}, key: "header_rows"},
		{options: csv.Options{Header: new(false), HeaderRows: 2}, key: "header_rows"},
		{options: csv.Options{Skip: -1}, key: "skip"},
		{options: csv.Options{Footer: 1001}, key: "footer"},
		{options: noHeader, field: named(record.String, "a"), key: "schema.0.from"},
		{field: named(record.String, "a", "b"), key: "schema.0.from"},
	} {
		_, err := csv.NewDecoder(record.Schema{c.field}, charset.UTF8, c.options, value.Options{})
		if keyErr, ok := errors.AsType[*fault.KeyError](err); !ok || strings.Join(keyErr.Path, ".") != c.key {
			t.Errorf("%+v: got %v, want a fault in %s", c.options, err, c.key)
		}
	}
}

func TestLinesOfWhiteSpace(t *testing.T) {
	run(t, []example{
		{name: "anywhere", in: " \na,b\n  \n1,2\n\t\r\n3,4\n ", rows: []string{"1/2", "3/4"}},
		{name: "full width", in: sjis("a,b\n　\n1,2\n"), encoding: "sjis", rows: []string{"1/2"}},
		{name: "after a footer", in: "a,b\n1,2\ntotal,2\n \n", options: csv.Options{Footer: 1}, rows: []string{"1/2"}},
		{name: "as cells", in: "a,b\n , \n", rows: []string{" / "}},
		{name: "in one column", in: "a\n \n", schema: texts("a"), rows: []string{" "}},
	})
}
