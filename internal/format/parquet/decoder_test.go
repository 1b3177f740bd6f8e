package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/formattest"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

func fixture(name string) []byte { return verify.Must(os.ReadFile(filepath.Join("testdata", name))) }

// decodeAsIs reads a file with its own schema.
func decodeAsIs(data []byte) (formattest.Result, error) {
	schema, err := ReadSchema(&formattest.File{Data: data})
	if err != nil {
		return formattest.Result{}, err
	}
	return decode(schema, data, 0)
}

// shape spells out a schema briefly: ! is REQUIRED and * is REPEATED.
func shape(schema record.Schema) string {
	var fields []string
	for _, f := range schema {
		kind := f.Type.String()
		if f.Type == record.Record {
			kind = "{" + shape(f.Fields) + "}"
		}
		fields = append(fields, f.Name+":"+kind+map[record.Mode]string{record.Required: "!", record.Repeated: "*"}[f.Mode])
	}
	return strings.Join(fields, " ")
}

// rowsOfEveryWriter are the rows that testdata/make.py writes every way.
func rowsOfEveryWriter(schema record.Schema) *record.Batch {
	batch := record.NewBatch(schema)
	c := batch.Columns
	for i := range int64(300) {
		c[0].Ints = append(c[0].Ints, i*i-500)
		if i%7 == 0 {
			c[1].AppendNull()
		} else {
			c[1].AppendBytes(fmt.Appendf(nil, "名前%d", i%40))
		}
		c[2].Floats = append(c[2].Floats, float64(i)/4)
		if i%5 == 0 {
			c[3].AppendNull()
		} else {
			c[3].Ints = append(c[3].Ints, 1-min(i%3, 1))
		}
		c[4].Decimals = append(c[4].Decimals, record.DecimalFromBig(big.NewInt((i-150)*1e7)))
		c[5].Ints = append(c[5].Ints, i*86_400_000_001)
		for j := range i % 4 {
			c[6].Elements.Ints = append(c[6].Elements.Ints, j)
		}
		c[6].EndList()
		batch.EndRow(record.Origin{})
	}
	return batch
}

func TestOtherWriters(t *testing.T) {
	for _, name := range []string{"snappy", "gzip_v2", "lz4_plain", "brotli_int96", "delta", "polars_zstd", "duckdb_v2"} {
		t.Run(name, func(t *testing.T) {
			got, err := decodeAsIs(fixture("same_" + name + ".parquet"))
			verify.NoError(t, err)
			if s := shape(got.Schema); s != "id:INT64 name:STRING ratio:FLOAT64 flag:BOOL price:NUMERIC at:TIMESTAMP tags:INT64*" {
				t.Fatal(s)
			}
			sameRows(t, recordtest.Rows(got.Batch), recordtest.Rows(rowsOfEveryWriter(got.Schema)))
		})
	}
}

func TestOtherTypes(t *testing.T) {
	result, err := decodeAsIs(fixture("types.parquet"))
	if err != nil || len(result.Bad) > 0 {
		t.Fatal(err, result.Bad)
	}
	var got []string
	for i := range result.Schema {
		got = append(got, shape(result.Schema[i:i+1])+" "+string(jsonl.ShapeOf(result.Schema[i].Children()).AppendValue(nil, &result.Columns[i], 0)))
	}
	sameRows(t, got, []string{
		`u8:INT64 255`, `u32:INT64 4294967295`, `u64:INT64 9223372036854775807`,
		`f16:FLOAT64 -1.5`, `f32:FLOAT64 0.10000000149011612`,
		`time_ms:TIME "01:02:03.004"`, `time_ns:TIME "01:02:03.004"`,
		`local_ms:DATETIME "2024-02-29T01:02:03.004"`, `utc_ns:TIMESTAMP "2024-02-29T01:02:03.004Z"`,
		`fine:BIGNUMERIC "-0.00000000000000000001"`, `uuid:STRING "00000000-0000-0000-0000-000000000abc"`,
		`json:JSON {"a":[1,2]}`, `nothing:INT64 null`,
		`map:{key:STRING! value:INT64}* [{"key":"a","value":1},{"key":"b","value":null}]`,
		`grid:{element:INT64*}* [{"element":[1,2]},{"element":[]},{"element":[]},{"element":[3]}]`,
	})
}

func TestValuesThatWouldBeBentAreBadRows(t *testing.T) {
	got, err := decodeAsIs(fixture("faults.parquet"))
	verify.NoError(t, err)
	wants := [][2]string{
		{"nanos", `"nanos":"1970-01-01T00:00:00.000001001Z"`},
		{"u64", `"u64":18446744073709551615`},
		{"text", `"text":"gqA="`},
		{"day", `"day":"10183-09-21"`},
		{"millis", `"millis":"146140482-04-24T15:36:27.904"`},
		{"list[1]", `"list":[{"n":1},null]`},
		{"clock", `"clock":"00:00:00.000000001"`},
	}
	if len(got.Bad) != len(wants) || got.Len() != 1 || got.Origins[0].Offset != 8 || got.Layout.Format != "json" {
		t.Fatalf("rows %v, bad %v", got.Origins, got.Bad)
	}
	for i, bad := range got.Bad {
		if bad.Column != wants[i][0] || bad.Line != int64(i+1) || !json.Valid(bad.Raw) || !bytes.Contains(bad.Raw, []byte(wants[i][1])) {
			t.Errorf("row %d: %s: %s", bad.Line, bad.Describe(), bad.Raw)
		}
	}

	wider := schemaOf(`{"name":"nanos","type":"STRING"},{"name":"u64","type":"NUMERIC"},{"name":"text","type":"BYTES"},
		{"name":"cut","from":"nanos","type":"TIMESTAMP","format":"%FT%T.%N%z"},{"name":"day","type":"STRING"}`)
	if got := verify.Must(decode(wider, fixture("faults.parquet"), 0)); got.Len() != 8 || got.Columns[3].Ints[0] != 1 {
		t.Errorf("types that hold the values still refuse them: %v", got.Bad)
	}
}

func TestConversions(t *testing.T) {
	const bad = "bad row"
	for _, c := range []struct{ from, cell, to, want string }{
		{`"INT64"`, "12", `"STRING"`, "12"},
		{`"INT64"`, "20180801", `"DATE"`, "2018-08-01"},
		{`"INT64"`, "9007199254740992", `"FLOAT64"`, "9007199254740992"},
		{`"INT64"`, "9007199254740993", `"FLOAT64"`, bad},
		{`"INT64"`, "-999", `"INT64","nulls":["-999"]`, "NULL"},
		{`"INT64"`, "", `"INT64","mode":"REQUIRED"`, bad},
		{`"FLOAT64"`, "4611686018427387904", `"INT64"`, "4611686018427387904"},
		{`"FLOAT64"`, "1.5", `"INT64"`, bad},
		{`"FLOAT64"`, "1.25", `"NUMERIC"`, "1.25"},
		{`"FLOAT64"`, "0.30000000000000004", `"NUMERIC"`, bad},
		{`"NUMERIC"`, "1234567.1", `"FLOAT64"`, "1234567.1"},
		{`"NUMERIC"`, "12345678901.123456789", `"FLOAT64"`, bad},
		{`"NUMERIC"`, "-7", `"INT64"`, "-7"},
		{`"NUMERIC"`, "1.000", `"INT64"`, "1"},
		{`"NUMERIC"`, "1.5", `"NUMERIC","precision":2,"scale":1`, "1.5"},
		{`"NUMERIC"`, "1.25", `"NUMERIC","precision":2,"scale":1`, bad},
		{`"NUMERIC","precision":4,"scale":1`, "-10", `"NUMERIC","precision":3,"scale":2`, bad},
		{`"DATETIME"`, "2020-01-02T00:00:00", `"DATE"`, "2020-01-02"},
		{`"DATETIME"`, "2020-01-02T00:00:01", `"DATE"`, bad},
		{`"DATETIME"`, "2020-01-02T09:00:00", `"TIMESTAMP"`, "2020-01-02T00:00:00Z"},
		{`"TIMESTAMP"`, "2020-01-02T09:00:00Z", `"DATETIME"`, bad},
		{`"DATE"`, "2020-01-02", `"DATETIME","format":"%d/%m/%Y %H"`, "2020-01-02T00:00:00"},
		{`"STRING"`, "1,5", `"NUMERIC"`, "1.5"},
		{`"STRING"`, "平成30年8月1日", `"DATE"`, "2018-08-01"},
		{`"STRING"`, "あい", `"STRING","maxLength":2`, "あい"},
		{`"STRING"`, "あいう", `"STRING","maxLength":2`, bad},
		{`"STRING"`, "abc", `"BYTES"`, "YWJj"},
		{`"STRING"`, "abc", `"BYTES","maxLength":2`, bad},
		{`"BYTES"`, "YWJj", `"STRING"`, "abc"},
	} {
		data := encodeOne(t, batchOf(schemaOf(`{"name":"v","type":` + c.from + `}`)[0], c.cell))
		decoder := verify.Must(NewDecoder(schemaOf(`{"name":"v","type":`+c.to+`}`), value.Options{Decimal: ",", Timezone: "Asia/Tokyo"}))
		result, got := verify.Must(formattest.Read(decoder, &formattest.File{Data: data}, 0)), bad
		if col := &result.Columns[0]; col.IsNull(0) {
			got = "NULL"
		} else if result.Len() > 0 {
			got = string(value.AppendText(nil, col, 0))
		}
		if got != c.want {
			t.Errorf("%s %q as %s: got %s, want %s %v", c.from, c.cell, c.to, got, c.want, result.Bad)
		}
	}
}

func TestLargeFloatIsNotTakenForASpreadsheets(t *testing.T) {
	data := encodeOne(t, batchOf(schemaOf(`{"name":"v","type":"FLOAT64"}`)[0], "1.5e40"))
	decoder := verify.Must(NewDecoder(schemaOf(`{"name":"v","type":"INT64"}`), value.Options{}))
	bad := verify.Must(formattest.Read(decoder, &formattest.File{Data: data}, 0)).Bad
	if len(bad) != 1 || !strings.Contains(bad[0].Reason, "too large for INT64") {
		t.Errorf("got %v, want a number that is too large", bad)
	}
}

func TestCharacterSplitBetweenValuesIsNotText(t *testing.T) {
	data := encodeOne(t, batchOf(record.Field{Name: "v", Type: record.Bytes}, "44E=", "gg==")) // あ, cut in two
	if got := verify.Must(decode(schemaOf(`{"name":"v","type":"STRING"}`), data, 0)); len(got.Bad) != 2 {
		t.Errorf("rows %v", recordtest.Rows(got.Batch))
	}
}

func TestMatchingColumns(t *testing.T) {
	written := schemaOf(`{"name":"ＩＤ","type":"INT64"},{"name":"a","type":"INT64"},{"name":"A","type":"INT64"},
		{"name":"r","type":"RECORD","fields":[{"name":"x","type":"BOOL"},{"name":"y","type":"BOOL"}]}`)
	batch := recordtest.Batch(rand.New(rand.NewPCG(1, 1)), written, 20)
	data := encodeOne(t, batch)

	got := verify.Must(decode(schemaOf(`{"name":"r","type":"RECORD","fields":[{"name":"Y","type":"BOOL"}]},
		{"name":"third","type":"INT64","from":3},{"name":"key","type":"INT64","from":"id"}`), data, 0))

	if !slices.Equal(got.Columns[0].Fields[0].Ints, batch.Columns[3].Fields[1].Ints) ||
		!slices.Equal(got.Columns[1].Ints, batch.Columns[2].Ints) || !slices.Equal(got.Columns[2].Ints, batch.Columns[0].Ints) {
		t.Errorf("rows %v", recordtest.Rows(got.Batch))
	}
	sameRows(t, got.Layout.Unused, []string{"r.x", "a"})

	for field, want := range map[string]string{
		`{"name":"missing","type":"INT64"}`:              `no column "missing"`,
		`{"name":"a","type":"INT64"}`:                    `fits both "a" and "A"`,
		`{"name":"a","type":"INT64","from":5}`:           `has 4 columns`,
		`{"name":"r","type":"STRING"}`:                   `holds NULLABLE RECORD`,
		`{"name":"id","type":"BYTES"}`:                   `cannot be read as NULLABLE BYTES`,
		`{"name":"id","type":"INT64","mode":"REPEATED"}`: `cannot be read as REPEATED INT64`,
	} {
		if _, err := decode(schemaOf(field), data, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", field, err, want)
		}
	}
}

func TestOlderLists(t *testing.T) {
	group := func(name string, repetition pq.FieldRepetitionType, children int32) pq.SchemaElement {
		return pq.SchemaElement{Name: name, RepetitionType: thrift.New(repetition), NumChildren: thrift.New(children)}
	}
	number := func(name string, repetition pq.FieldRepetitionType) pq.SchemaElement {
		return pq.SchemaElement{Name: name, RepetitionType: thrift.New(repetition), Type: thrift.New(pq.Int32)}
	}
	list, oldMap := group("l", pq.Optional, 1), group("m", pq.Optional, 1)
	list.ConvertedType.Set(deprecated.List)
	oldMap.ConvertedType.Set(deprecated.MapKeyValue)
	x, y := number("x", pq.Required), number("y", pq.Optional)
	for _, c := range []struct {
		want     string
		elements []pq.SchemaElement
	}{
		{"x:INT64*", []pq.SchemaElement{number("x", pq.Repeated)}},
		{"l:INT64*", []pq.SchemaElement{list, number("x", pq.Repeated)}},
		{"l:INT64*", []pq.SchemaElement{list, group("bag", pq.Repeated, 1), y}},
		{"l:{x:INT64!}*", []pq.SchemaElement{list, group("array", pq.Repeated, 1), x}},
		{"l:{x:INT64!}*", []pq.SchemaElement{list, group("l_tuple", pq.Repeated, 1), x}},
		{"l:{x:INT64! y:INT64}*", []pq.SchemaElement{list, group("element", pq.Repeated, 2), x, y}},
		{"m:{x:INT64! y:INT64}*", []pq.SchemaElement{oldMap, group("map", pq.Repeated, 2), x, y}},
		{"r:{x:INT64*}", []pq.SchemaElement{group("r", pq.Optional, 1), number("x", pq.Repeated)}},
	} {
		root, _, err := parseTree(append([]pq.SchemaElement{group("schema", pq.Required, 1)}, c.elements...))
		verify.NoError(t, err)
		if got := shape(root.field().Fields); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestLZ4WithAndWithoutHadoopFrames(t *testing.T) {
	half := bytes.Repeat([]byte("kakehi "), 50)
	block := make([]byte, lz4.CompressBlockBound(len(half)))
	block = block[:verify.Must(lz4.CompressBlock(half, block, nil))]
	sized := append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...)
	framed := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(2*len(half))), sized, sized)
	for copies, src := range map[int][]byte{1: block, 2: framed} {
		if got, err := decompress(pq.Lz4, nil, src, copies*len(half)); err != nil || !bytes.Equal(got, bytes.Repeat(half, copies)) {
			t.Errorf("%d blocks: %q, %v", copies, got, err)
		}
	}
}

// countedFile is an identified file that notes the length of each request.
type countedFile struct {
	formattest.File
	requests []int64
}

func (f *countedFile) Identity() string { return "counted" }

func (f *countedFile) Open(offset, length int64) (io.ReadCloser, error) {
	f.requests = append(f.requests, length)
	return f.File.Open(offset, length)
}

func TestRanges(t *testing.T) {
	f := record.Field{Name: "n", Type: record.Int64}
	data, _ := encode(t, record.Schema{f}, slices.Repeat([][]*record.Batch{{batchOf(f, "1", "2", "3")}}, 10)...)
	fifth := openWithLibrary(data).Metadata().RowGroups[4].FileOffset
	decoder, file := verify.Must(NewDecoder(record.Schema{f}, value.Options{})), &countedFile{File: formattest.File{Data: data}}
	for _, c := range []struct {
		r      format.Range
		extent format.Extent
		first  int64
	}{
		{format.Range{End: fifth}, format.Extent{End: fifth, Lines: 12}, 1},
		{format.Range{Start: fifth, End: fifth + 1}, format.Extent{Start: fifth, End: fifth + 1, Lines: 3}, 13},
		{format.Range{Start: fifth + 1, End: 1 << 30}, format.Extent{Start: fifth + 1, End: file.Size(), Lines: 15}, 16},
	} {
		var rows int64
		extent, err := decoder.Decode(file, c.r, func(batch *record.Batch) error {
			for _, origin := range batch.Origins {
				if rows++; origin.Line != rows || origin.Offset != c.first+rows-1 {
					t.Errorf("%+v: row %d has the origin %+v", c.r, rows, origin)
				}
			}
			return nil
		})
		if err != nil || extent != c.extent || rows != extent.Lines {
			t.Errorf("%+v: %d rows, %+v, %v", c.r, rows, extent, err)
		}
	}
	if len(file.requests) != 4 {
		t.Errorf("want a request for the footer and one for each range, got %v", file.requests)
	}
	if _, err := decoder.Decode(file, format.Whole, func(*record.Batch) error { return errFull }); !errors.Is(err, errFull) {
		t.Errorf("emit's error came back as %v", err)
	}
}

func TestLargeRowGroupComesInPieces(t *testing.T) {
	schema := schemaOf(`{"name":"a","type":"BYTES"},{"name":"b","type":"BYTES","mode":"REPEATED"},{"name":"same","type":"BYTES"}`)
	batch, cell, noise := record.NewBatch(schema), make([]byte, 100<<10), rand.NewChaCha8([32]byte{})
	for range 10 {
		for _, col := range []*record.Column{&batch.Columns[0], batch.Columns[1].Elements} {
			verify.Must(noise.Read(cell))
			col.AppendBytes(cell)
		}
		batch.Columns[1].EndList()
		batch.Columns[2].AppendBytes(make([]byte, len(cell)))
		batch.EndRow(record.Origin{})
	}
	data, _ := encode(t, schema, slices.Repeat([]*record.Batch{batch}, 12))
	file, rows := &countedFile{File: formattest.File{Data: data}}, 0
	verify.Must(verify.Must(NewDecoder(schema, value.Options{})).Decode(file, format.Whole, func(got *record.Batch) error {
		if got.Len() > 5 {
			t.Errorf("a batch of %d large rows", got.Len())
		}
		for row := range got.Len() {
			if !bytes.Equal(got.Columns[0].Bytes(row), batch.Columns[0].Bytes(rows%10)) ||
				!bytes.Equal(got.Columns[1].Elements.Bytes(row), batch.Columns[1].Elements.Bytes(rows%10)) {
				t.Errorf("row %d differs", rows)
			}
			rows++
		}
		return nil
	}))

	if rows != 120 || len(file.requests) > 10 || slices.Max(file.requests) > readBytes/2 {
		t.Errorf("%d rows in the requests %v", rows, file.requests)
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	good := fixture("same_snappy.parquet")
	flipped := slices.Clone(good)
	flipped[100] ^= 1
	for _, c := range []struct {
		want string
		file *formattest.File
	}{
		{"not Parquet", &formattest.File{}},
		{"not Parquet", &formattest.File{Data: []byte("id,name\n1,a\n2,b\n")}},
		{"cut short", &formattest.File{Data: good[:len(good)/2]}},
		{"damaged", &formattest.File{Data: good[len(good)/2:]}},
		{"footer claims", &formattest.File{Data: []byte("PAR1....\xff\xff\xff\x7fPAR1")}},
		{"encrypted", &formattest.File{Data: []byte("PARE....\x04\x00\x00\x00PARE")}},
		{"checksum", &formattest.File{Data: flipped}},
		{"stream", &formattest.File{Data: good, Stream: true}},
	} {
		decoder := verify.Must(NewDecoder(schemaOf(`{"name":"id","type":"INT64"}`), value.Options{}))
		if _, err := formattest.Read(decoder, c.file, 0); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

// Without checksums a changed value cannot be told, but damage must not panic or change the number of rows.
func TestDamageIsAnError(t *testing.T) {
	r, failures := rand.New(rand.NewPCG(7, 7)), 0
	for _, path := range verify.Must(filepath.Glob("testdata/*.parquet")) {
		good := verify.Must(os.ReadFile(path))
		rows := verify.Must(decodeAsIs(good)).Lines
		for range 120 {
			data := slices.Clone(good)
			data[r.IntN(len(data))] = byte(r.Uint32())
			if got, err := decodeAsIs(data); err != nil {
				failures++
			} else if int64(len(recordtest.Rows(got.Batch))+len(got.Bad)) != rows {
				t.Fatalf("%s: %d rows and %d bad ones, want %d", path, got.Len(), len(got.Bad), rows)
			}
		}
	}
	if failures == 0 {
		t.Error("no damage was noticed")
	}
}
