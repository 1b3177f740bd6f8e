package avro_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hamba/avro/v2/ocf"

	"github.com/kakehi/kakehi/internal/format/avro"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

func encode(t testing.TB, schema record.Schema, batch *record.Batch) ([]byte, []record.BadRow) {
	t.Helper()
	var file bytes.Buffer
	encoder, err := avro.NewEncoder(&file, schema)
	verify.NoError(t, err)
	part := encoder.NewPart()
	refused, err := part.Write(batch)
	verify.NoError(t, errors.Join(err, part.Flush(), encoder.Close()))
	return file.Bytes(), refused
}

func decode(file []byte, schema record.Schema) ([]string, error) {
	batch := record.NewBatch(schema)
	reader, err := avro.NewReader(bytes.NewReader(file), schema)
	for err == nil {
		err = reader.Read(batch)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return recordtest.Rows(batch), nil
}

// readElsewhere reads a file with a library that is not ours.
func readElsewhere(t *testing.T, file []byte) (rows []map[string]any) {
	t.Helper()
	decoder, err := ocf.NewDecoder(bytes.NewReader(file))
	verify.NoError(t, err)
	for decoder.HasNext() {
		var row map[string]any
		verify.NoError(t, decoder.Decode(&row))
		rows = append(rows, row)
	}
	verify.NoError(t, decoder.Error())
	return rows
}

func parse(t testing.TB, schema record.Schema, rows ...[]string) *record.Batch {
	t.Helper()
	batch := record.NewBatch(schema)
	for i, row := range rows {
		for at, text := range row {
			parser, err := value.NewParser(&schema[at], value.Options{})
			verify.NoError(t, err)
			verify.NoError(t, parser.Append(&batch.Columns[at], []byte(text)))
		}
		batch.EndRow(record.Origin{Offset: int64(i)})
	}
	return batch
}

// loadable makes a STRING of each type that BigQuery does not load.
func loadable(schema record.Schema) record.Schema {
	for i := range schema {
		if f := &schema[i]; f.Type == record.Range || f.Type == record.Interval {
			*f = record.Field{Name: f.Name, Type: record.String, Mode: f.Mode}
		}
		loadable(schema[i].Fields)
	}
	return schema
}

func TestRandomRowsComeBack(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		schema, count := recordtest.Schema(r), r.IntN(50)
		if seed == 0 {
			schema, count = recordtest.AllTypes(), 2000 // several blocks
		}
		batch := recordtest.Batch(r, loadable(schema), count)
		file, refused := encode(t, schema, batch)
		got, err := decode(file, schema)
		verify.NoError(t, err)
		if diff := cmp.Diff(recordtest.Rows(batch), got); diff != "" || len(refused) > 0 {
			t.Fatalf("seed %d: refused %v\n%s", seed, refused, diff)
		}
		if got := len(readElsewhere(t, file)); got != count {
			t.Fatalf("seed %d: another reader finds %d rows, want %d", seed, got, count)
		}
	}
}

func TestAnotherReaderGetsTheSameValues(t *testing.T) {
	rat := func(text string) *big.Rat { r, _ := new(big.Rat).SetString(text); return r }
	const huge = "-578960446186580977117854925043439539266.34992332820282019728792003956564819968"
	for _, c := range []struct {
		typ  record.Type
		text string
		want any
	}{
		{record.String, "髙橋", "髙橋"},
		{record.Bytes, "AP8=", []byte{0, 0xff}},
		{record.Int64, "9007199254740993", int64(9007199254740993)},
		{record.Float64, "-1.5", -1.5},
		{record.Bool, "true", true},
		{record.Numeric, "2.34", rat("2.34")},
		{record.Numeric, "0", rat("0")},
		{record.Numeric, "0.000000128", rat("0.000000128")},
		{record.Numeric, "-0.000000129", rat("-0.000000129")},
		{record.BigNumeric, huge, rat(huge)},
		{record.Date, "1969-12-31", time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC)},
		{record.Time, "01:02:03.000004", 3723*time.Second + 4*time.Microsecond},
		{record.Timestamp, "2022-11-22T01:23:45+05:00", time.Date(2022, 11, 21, 20, 23, 45, 0, time.UTC)},
		{record.DateTime, "2022-11-22 01:23:45", time.Date(2022, 11, 22, 1, 23, 45, 0, time.Local)},
		{record.JSON, `{"a":1}`, `{"a":1}`},
		{record.Geography, "POINT(1 2)", "POINT(1 2)"},
	} {
		schema := record.Schema{{Name: "v", Type: c.typ, Mode: record.Required}}
		file, _ := encode(t, schema, parse(t, schema, []string{c.text}))
		sameNumber := cmp.Comparer(func(a, b *big.Rat) bool { return a.Cmp(b) == 0 })
		if diff := cmp.Diff(c.want, readElsewhere(t, file)[0]["v"], sameNumber); diff != "" {
			t.Errorf("%s %s:\n%s", c.typ, c.text, diff)
		}
	}
}

func TestRowsThatTheTableWouldBendAreRefused(t *testing.T) {
	for _, c := range []struct {
		table             record.Field
		good, bad, reason string
	}{
		{record.Field{Type: record.Int64, Mode: record.Required}, "1", "", "REQUIRED"},
		{record.Field{Type: record.String, MaxLength: 2}, "髙橋", "abc", `"abc" is longer than the table's STRING(2)`},
		{record.Field{Type: record.Bytes, MaxLength: 2}, "AAA=", "6auZ", "BYTES(2)"},
		{record.Field{Type: record.Numeric, Precision: 4, Scale: 2}, "-99.99", "-100", "NUMERIC(4, 2)"},
		{record.Field{Type: record.Numeric, Precision: 29}, strings.Repeat("9", 29), "1.000000001", `"1.000000001" does not fit`},
		{record.Field{Type: record.BigNumeric, Precision: 4, Scale: 2}, "-99.99", "100", "BIGNUMERIC(4, 2)"},
		{record.Field{Type: record.BigNumeric, Precision: 4, Scale: 2}, "99.99", "-0.001", "roundingMode"},
	} {
		c.table.Name = "v"
		table := record.Schema{{Name: "id", Type: record.Int64}, c.table}
		ours := record.Schema{table[0], {Name: "v", Type: c.table.Type}}
		file, refused := encode(t, table, parse(t, ours, []string{"1", c.good}, []string{"2", c.bad}, []string{"3", c.good}))
		if len(refused) != 1 || refused[0].Offset != 1 || refused[0].Column != "v" || !strings.Contains(refused[0].Reason, c.reason) {
			t.Errorf("%q: refused %+v, want the second row for %q", c.bad, refused, c.reason)
		}
		got, err := decode(file, table)
		verify.NoError(t, err)
		if diff := cmp.Diff(recordtest.Rows(parse(t, ours, []string{"1", c.good}, []string{"3", c.good})), got); diff != "" {
			t.Errorf("%q: its neighbours:\n%s", c.bad, diff)
		}
	}
}

func TestRefusalNamesTheNestedField(t *testing.T) {
	schema := record.Schema{{Name: "明細", Type: record.Record, Mode: record.Repeated, Fields: record.Schema{{Name: "day", Type: record.Date}}}}
	batch := record.NewBatch(schema)
	batch.Columns[0].Elements.Fields[0].Ints = []int64{record.MaxDate, record.MaxDate + 1}
	batch.Columns[0].EndList()
	batch.EndRow(record.Origin{})
	if _, refused := encode(t, schema, batch); len(refused) != 1 || refused[0].Column != "明細[1].day" {
		t.Errorf("refused %+v", refused)
	}
}

func TestRowTooLargeForABlockIsRefused(t *testing.T) {
	schema := record.Schema{{Name: "v", Type: record.Bytes}}
	batch := record.NewBatch(schema)
	batch.Columns[0].AppendBytes(make([]byte, 16<<20))
	batch.EndRow(record.Origin{})
	if file, refused := encode(t, schema, batch); len(refused) != 1 || len(readElsewhere(t, file)) != 0 {
		t.Errorf("refused %+v", refused)
	}
}

func TestUnloadableTypesAreRefused(t *testing.T) {
	for _, typ := range []record.Type{record.Interval, record.Range} {
		_, err := avro.NewEncoder(io.Discard, record.Schema{{Name: "a", Type: record.Record, Fields: record.Schema{{Name: "b", Type: typ}}}})
		if err == nil || !strings.Contains(err.Error(), `"a.b": BigQuery does not load `+typ.String()) {
			t.Errorf("%s: %v", typ, err)
		}
	}
}

func TestStandInNamesAreStable(t *testing.T) {
	if got := avro.FieldName("氏名") + " " + avro.FieldName("_ok1"); got != "column_dfcec724940a73f5 _ok1" {
		t.Error(got)
	}
}

func TestDroppedRowsAreNotWritten(t *testing.T) {
	schema := record.Schema{{Name: "v", Type: record.String}}
	var file bytes.Buffer
	encoder, err := avro.NewEncoder(&file, schema)
	verify.NoError(t, err)
	first, second := encoder.NewPart(), encoder.NewPart()
	_, err = first.Write(parse(t, schema, []string{strings.Repeat("x", 1<<20)}, []string{"dropped"}))
	verify.NoError(t, err)
	first.Drop()
	_, err = first.Write(parse(t, schema, []string{"b"}))
	verify.NoError(t, err)
	_, err = second.Write(parse(t, schema, []string{"a"}))
	verify.NoError(t, errors.Join(err, second.Flush(), first.Flush(), first.Flush()))
	got, err := decode(file.Bytes(), schema)
	verify.NoError(t, err)
	if diff := cmp.Diff([]string{`{v:"a"}`, `{v:"b"}`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReaderMatchesFieldsByName(t *testing.T) {
	a, b := record.Field{Name: "a", Type: record.Int64}, record.Field{Name: "b", Type: record.String}
	file, _ := encode(t, record.Schema{a, b}, parse(t, record.Schema{a, b}, []string{"1", "x"}))
	for want, schema := range map[string]record.Schema{
		`[{c:NULL B:"x" a:1}]`:          {{Name: "c", Type: record.Date}, {Name: "B", Type: record.String}, a},
		`"b" is not in the table`:       {a},
		`"a" is DATE in the table`:      {{Name: "a", Type: record.Date}, b},
		`"a" is REQUIRED in the table`:  {{Name: "a", Type: record.Int64, Mode: record.Required}, b},
		`"a" is REPEATED in the table`:  {{Name: "a", Type: record.Int64, Mode: record.Repeated}, b},
		`lacks the REQUIRED column "c"`: {a, b, {Name: "c", Type: record.Date, Mode: record.Required}},
	} {
		if got := fmt.Sprint(decode(file, schema)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	schema := record.Schema{{Name: "a", Type: record.Numeric}, {Name: "b", Type: record.String, Mode: record.Repeated}}
	header, _ := encode(t, schema, record.NewBatch(schema))
	file, _ := encode(t, schema, recordtest.Batch(rand.New(rand.NewPCG(1, 1)), schema, 5))
	for at := len(header) + 1; at < len(file); at++ {
		if _, err := decode(file[:at], schema); err == nil {
			t.Fatalf("a file cut at %d is read", at)
		}
	}
	want, err := decode(file, schema)
	verify.NoError(t, err)
	for at := range file {
		damaged := bytes.Clone(file)
		damaged[at] ^= 0x55
		if got, err := decode(damaged, schema); err == nil && !cmp.Equal(got, want) {
			t.Fatalf("a wrong byte at %d changes the rows", at)
		}
	}
}

func members(rows int) *record.Batch {
	batch := record.NewBatch(record.Schema{
		{Name: "name", Type: record.String}, {Name: "gen", Type: record.Int64}, {Name: "debut", Type: record.Date},
	})
	r := rand.New(rand.NewPCG(1, 1))
	for range rows {
		batch.Columns[0].AppendBytes(fmt.Appendf(nil, "%c田%c子", '一'+r.Int32N(300), '一'+r.Int32N(300)))
		batch.Columns[1].Ints = append(batch.Columns[1].Ints, r.Int64N(20))
		batch.Columns[2].Ints = append(batch.Columns[2].Ints, 10_000+r.Int64N(9000))
		batch.EndRow(record.Origin{})
	}
	return batch
}

func writer(t testing.TB, batch *record.Batch) func() {
	encoder, err := avro.NewEncoder(io.Discard, batch.Schema)
	verify.NoError(t, err)
	part := encoder.NewPart()
	return func() {
		_, err := part.Write(batch)
		verify.NoError(t, errors.Join(err, part.Flush()))
	}
}

func TestEncodingAllocatesNothingForARow(t *testing.T) {
	batch := recordtest.Batch(rand.New(rand.NewPCG(1, 1)), loadable(recordtest.AllTypes()), 500)
	if allocations := testing.AllocsPerRun(5, writer(t, batch)); allocations > 10 {
		t.Errorf("%v allocations for %d rows", allocations, batch.Len())
	}
}

func BenchmarkEncode(b *testing.B) {
	batch := members(50_000)
	write := writer(b, batch)
	for b.Loop() {
		write()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Len()), "ns/row")
}
