package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/kakehi/kakehi/internal/format/formattest"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

func sameRows(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d:\n got %s\nwant %s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

// schemaOf reads a schema's fields, given as JSON objects.
func schemaOf(fields string) (schema record.Schema) {
	if err := json.Unmarshal([]byte("["+fields+"]"), &schema); err != nil {
		panic(err)
	}
	return schema
}

// batchOf makes a batch of one column from text.
func batchOf(f record.Field, cells ...string) *record.Batch {
	batch, parser := record.NewBatch(record.Schema{f}), verify.Must(value.NewParser(&f, value.Options{}))
	for i, cell := range cells {
		if err := parser.Append(&batch.Columns[0], []byte(cell)); err != nil {
			panic(err)
		}
		batch.EndRow(record.Origin{Line: int64(i + 1)})
	}
	return batch
}

// encode writes a row group for each list of batches.
func encode(t testing.TB, schema record.Schema, groups ...[]*record.Batch) (data []byte, refused []record.BadRow) {
	t.Helper()
	var out bytes.Buffer
	e := verify.Must(NewEncoder(&out, schema))
	part := e.NewPart()
	for _, batches := range groups {
		for _, batch := range batches {
			refused = append(refused, verify.Must(part.Write(batch))...)
		}
		verify.NoError(t, part.Flush())
	}
	verify.NoError(t, e.Close())
	return out.Bytes(), refused
}

func encodeOne(t testing.TB, batch *record.Batch) []byte {
	t.Helper()
	data, refused := encode(t, batch.Schema, []*record.Batch{batch})
	if len(refused) > 0 {
		t.Fatal(refused[0].Describe())
	}
	return data
}

func decode(schema record.Schema, data []byte, rangeSize int64) (formattest.Result, error) {
	return formattest.Read(verify.Must(NewDecoder(schema, value.Options{})), &formattest.File{Data: data}, rangeSize)
}

// openWithLibrary gives a second opinion on a file.
func openWithLibrary(data []byte) *library.File {
	return verify.Must(library.OpenFile(bytes.NewReader(data), int64(len(data))))
}

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(80) {
		r := rand.New(rand.NewPCG(seed, 1))
		schema := recordtest.AllTypes()
		if seed > 3 {
			schema = recordtest.Schema(r)
		}
		groups, all := make([][]*record.Batch, r.IntN(4)), []string(nil)
		for i := range groups {
			for range r.IntN(4) {
				batch := recordtest.Batch(r, schema, r.IntN(1<<r.IntN(10)))
				for row := range batch.Origins {
					batch.Origins[row].Offset = int64(len(all) + row)
				}
				groups[i], all = append(groups[i], batch), append(all, recordtest.Rows(batch)...)
			}
		}
		data, refused := encode(t, schema, groups...)
		for _, bad := range slices.Backward(refused) {
			if !strings.Contains(bad.Reason, "DECIMAL(76, 38)") {
				t.Fatalf("seed %d: refused %s", seed, bad.Describe())
			}
			all = slices.Delete(all, int(bad.Offset), int(bad.Offset)+1)
		}
		got, err := decode(schema, data, r.Int64N(2)*int64(len(data)/5))
		if err != nil || len(got.Bad) > 0 {
			t.Fatalf("seed %d: %v %v", seed, err, got.Bad)
		}
		sameRows(t, recordtest.Rows(got.Batch), all)
		checkStatistics(t, data, len(all))
	}
}

// checkStatistics compares the footer's claims with the values that the library reads.
func checkStatistics(t *testing.T, data []byte, rows int) {
	t.Helper()
	file := openWithLibrary(data)
	if file.NumRows() != int64(rows) {
		t.Fatalf("the footer has %d rows, want %d", file.NumRows(), rows)
	}
	for _, group := range file.RowGroups() {
		for _, c := range group.ColumnChunks() {
			chunk, all := c.(*library.FileColumnChunk), make([]library.Value, c.NumValues())
			pages := chunk.Pages()
			for at := 0; at < len(all); {
				n, _ := verify.Must(pages.ReadPage()).Values().ReadValues(all[at:])
				at += n
			}
			verify.NoError(t, pages.Close())
			values := slices.DeleteFunc(all, library.Value.IsNull)
			if nulls := int64(len(all) - len(values)); chunk.NullCount() != nulls {
				t.Fatalf("%s: null count %d, want %d", chunk.Type(), chunk.NullCount(), nulls)
			}
			least, greatest, stated := chunk.Bounds()
			compare := chunk.Type().Compare
			unbounded := func(v library.Value) bool {
				return v.Kind() == library.Double && math.IsNaN(v.Double()) || len(v.Bytes()) > maxBoundBytes
			}
			if !stated && len(values) > 0 && !slices.ContainsFunc(values, unbounded) ||
				stated && (compare(least, slices.MinFunc(values, compare)) != 0 || compare(greatest, slices.MaxFunc(values, compare)) != 0) {
				t.Fatalf("%s: bounds %v to %v (%v) for %v", chunk.Type(), least, greatest, stated, values)
			}
		}
	}
}

func TestDictionaryIsKeptOnlyWhereItPays(t *testing.T) {
	schema := schemaOf(`{"name":"few","type":"STRING"},{"name":"many","type":"STRING"},{"name":"id","type":"INT64"}`)
	var batches []*record.Batch
	var want []string
	for start := 0; start < 50_000; start += 1000 {
		batch := record.NewBatch(schema)
		for i := start; i < start+1000; i++ {
			batch.Columns[0].AppendBytes(fmt.Append(nil, "kind ", i*i%3001))
			batch.Columns[1].AppendBytes(fmt.Append(nil, (i*7919+777)%50_021, "-row"[:i%5]))
			batch.Columns[2].Ints = append(batch.Columns[2].Ints, int64(-i))
			batch.EndRow(record.Origin{})
		}
		batches, want = append(batches, batch), append(want, recordtest.Rows(batch)...)
	}
	data, _ := encode(t, schema, batches)
	sameRows(t, recordtest.Rows(verify.Must(decode(schema, data, 0)).Batch), want)
	checkStatistics(t, data, len(want))
	for i, chunk := range openWithLibrary(data).RowGroups()[0].ColumnChunks() {
		indexed, pages := int64(0), chunk.Pages()
		for page, err := pages.ReadPage(); err == nil; page, err = pages.ReadPage() {
			if page.Dictionary() != nil {
				indexed += page.NumValues()
			}
		}
		if want := []int64{50_000, 5000, 6000}[i]; indexed != want {
			t.Errorf("%s: %d values went through the dictionary, want %d", schema[i].Name, indexed, want)
		}
	}
}

func TestDictionaryRestsAfterItFails(t *testing.T) {
	// The first group is long enough to give its dictionary up, or else is judged at its end.
	for _, distinct := range []int{2 * dictionaryTrial, dictionaryTrial / 2} {
		schema := schemaOf(`{"name":"n","type":"INT64"}`)
		groups := make([][]*record.Batch, dictionaryRest+2)
		var want []string
		for g := range groups {
			batch := record.NewBatch(schema)
			for i := range distinct {
				batch.Columns[0].Ints = append(batch.Columns[0].Ints, int64(i))
				batch.EndRow(record.Origin{})
			}
			if g > 0 {
				clear(batch.Columns[0].Ints)
			}
			groups[g], want = []*record.Batch{batch}, append(want, recordtest.Rows(batch)...)
		}
		data, _ := encode(t, schema, groups...)
		sameRows(t, recordtest.Rows(verify.Must(decode(schema, data, 0)).Batch), want)
		for g, group := range openWithLibrary(data).Metadata().RowGroups {
			if has := group.Columns[0].MetaData.DictionaryPageOffset > 0; has != (g == 0 || g >= dictionaryRest) {
				t.Errorf("after %d distinct values, row group %d has a dictionary: %v", distinct, g, has)
			}
		}
	}
}

func TestDictionaryTellsAlikeValuesApart(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	schema := schemaOf(`{"name":"text","type":"STRING"},{"name":"n","type":"INT64"}`)
	groups := make([][]*record.Batch, 2)
	var want []string
	for g := range groups {
		for _, spread := range []int64{1, 2, 16, 17, 1000, 1 << 12, 1 << 20} {
			batch := record.NewBatch(schema)
			for range 1500 {
				// These differ only in their length, or on either side of the end of a head.
				text := make([]byte, r.IntN(2*headBytes))
				if len(text) > 0 {
					text[r.IntN(len(text))] = byte(r.IntN(2))
				}
				batch.Columns[0].AppendBytes(text)
				batch.Columns[1].Ints = append(batch.Columns[1].Ints, int64(g<<12)+r.Int64N(spread)-spread/2)
				batch.EndRow(record.Origin{})
			}
			groups[g], want = append(groups[g], batch), append(want, recordtest.Rows(batch)...)
		}
	}
	data, _ := encode(t, schema, groups...)
	sameRows(t, recordtest.Rows(verify.Must(decode(schema, data, 0)).Batch), want)
	checkStatistics(t, data, len(want))
}

func TestOneDecoderReadsFilesOfDifferentTypes(t *testing.T) {
	wanted := record.Field{Name: "n", Type: record.Int64}
	decoder := verify.Must(NewDecoder(record.Schema{wanted}, value.Options{}))
	for i, stored := range []record.Type{record.String, record.Int64, record.Numeric, record.String} {
		cells := []string{fmt.Sprint(i), "7", "7"}
		data := encodeOne(t, batchOf(record.Field{Name: "n", Type: stored}, cells...))
		got := verify.Must(formattest.Read(decoder, &formattest.File{Data: data}, 0))
		sameRows(t, recordtest.Rows(got.Batch), recordtest.Rows(batchOf(wanted, cells...)))
	}
}

func TestFileSchema(t *testing.T) {
	schema := schemaOf(`{"name":"z","type":"NUMERIC","precision":9,"scale":2,"mode":"REQUIRED"},
		{"name":"y","type":"BIGNUMERIC","precision":18}, {"name":"x","type":"NUMERIC","precision":19},
		{"name":"w","type":"NUMERIC"}, {"name":"v","type":"BIGNUMERIC"}, {"name":"u","type":"DATETIME"},
		{"name":"t","type":"RECORD","mode":"REPEATED","fields":[{"name":"s","type":"TIMESTAMP"},{"name":"r","type":"JSON"}]}`)
	data, _ := encode(t, schema)
	want := `message schema { required int32 z (DECIMAL(9,2)); optional int64 y (DECIMAL(18,0));
		optional fixed_len_byte_array(9) x (DECIMAL(19,0)); optional fixed_len_byte_array(16) w (DECIMAL(38,9));
		optional fixed_len_byte_array(32) v (DECIMAL(76,38)); optional int64 u (TIMESTAMP(isAdjustedToUTC=false,unit=MICROS));
		required group t (LIST) { repeated group list { required group element {
		optional int64 s (TIMESTAMP(isAdjustedToUTC=true,unit=MICROS)); optional binary r (JSON); } } } }`
	if got := openWithLibrary(data).Schema().String(); !slices.Equal(strings.Fields(got), strings.Fields(want)) {
		t.Errorf("got %s", got)
	}
}

func TestRefusesWhatTheTypeCannotHold(t *testing.T) {
	schema := schemaOf(`{"name":"n","type":"NUMERIC","precision":3,"scale":1,"mode":"REQUIRED"},
		{"name":"items","type":"RECORD","mode":"REPEATED","fields":[{"name":"price","type":"BIGNUMERIC"}]}`)
	batch := record.NewBatch(schema)
	add := func(nanos int64, prices ...*big.Int) {
		n, items := &batch.Columns[0], &batch.Columns[1]
		if nanos == 0 {
			n.AppendNull()
		} else {
			n.Decimals = append(n.Decimals, record.DecimalFromBig(big.NewInt(nanos)))
		}
		for _, price := range prices {
			items.Elements.Fields[0].AppendBytes(record.AppendBig(nil, price, record.BigNumericSize))
		}
		items.EndList()
		batch.EndRow(record.Origin{Line: int64(batch.Len() + 1)})
	}
	most := new(big.Int).Sub(pow10(76), big.NewInt(1))
	add(-99.9e9, most)
	add(1e9, most, new(big.Int).Neg(pow10(76)))
	add(100e9)
	add(1.01e9)
	add(0)
	add(1e9)
	data, refused := encode(t, schema, []*record.Batch{batch})
	var got []string
	for _, bad := range refused {
		got = append(got, fmt.Sprint(bad.Line, " ", bad.Column))
	}
	sameRows(t, got, []string{"2 items[1].price", "3 n", "4 n", "5 n"})
	rows := recordtest.Rows(batch)
	sameRows(t, recordtest.Rows(verify.Must(decode(schema, data, 0)).Batch), []string{rows[0], rows[5]})
}

func TestPartsFlushInTurnAndDrop(t *testing.T) {
	f := record.Field{Name: "s", Type: record.String}
	var out bytes.Buffer
	e := verify.Must(NewEncoder(&out, record.Schema{f}))
	a, b := e.NewPart(), e.NewPart()
	verify.Must(a.Write(batchOf(f, "dropped")))
	verify.Must(b.Write(batchOf(f, "first")))
	if a.Drop(); a.Size() != 0 || b.Size() == 0 {
		t.Errorf("sizes %d and %d", a.Size(), b.Size())
	}
	verify.Must(a.Write(batchOf(f, "second")))
	verify.NoError(t, errors.Join(b.Flush(), a.Flush(), a.Flush(), e.Close()))
	sameRows(t, recordtest.Rows(verify.Must(decode(record.Schema{f}, out.Bytes(), 0)).Batch), recordtest.Rows(batchOf(f, "first", "second")))
	groups := openWithLibrary(out.Bytes()).Metadata().RowGroups
	if len(groups) != 2 || groups[1].Columns[0].MetaData.Codec != pq.Snappy || string(groups[1].Columns[0].MetaData.Statistics.MinValue) != "second" {
		t.Errorf("row groups: %+v", groups)
	}
}

type fullDisk struct{}

var errFull = errors.New("disk full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWriteErrorsSurface(t *testing.T) {
	batch := batchOf(record.Field{Name: "n", Type: record.Int64}, "1")
	e := verify.Must(NewEncoder(fullDisk{}, batch.Schema))
	part := e.NewPart()
	verify.Must(part.Write(batch))
	if flushed, closed := part.Flush(), e.Close(); !errors.Is(flushed, errFull) || !errors.Is(closed, errFull) {
		t.Errorf("Flush: %v; Close: %v", flushed, closed)
	}
}
