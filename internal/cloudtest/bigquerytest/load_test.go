package bigquerytest_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/hamba/avro/v2/ocf"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/verify"
)

const (
	avroDate      = `{"type":"int","logicalType":"date"}`
	avroTimestamp = `{"type":"long","logicalType":"timestamp-micros"}`
	avroNumeric   = `{"type":"bytes","logicalType":"decimal","precision":38,"scale":9}`
	avroWide      = `{"type":"bytes","logicalType":"decimal","precision":77,"scale":38}`
	avroJSON      = `{"type":"string","sqlType":"JSON"}`
	avroRange     = `{"type":"record","name":"R","sqlType":"RANGE","fields":[
		{"name":"start","type":` + avroDate + `},{"name":"end","type":["null",` + avroDate + `]}]}`
)

func (f fixture) oneValue(avroType string, value any) []byte {
	return f.avro(`{"name":"v","type":`+avroType+`}`, object{"v": value})
}

func TestTypes(t *testing.T) {
	moment := time.Date(2020, 8, 23, 21, 15, 13, 900250000, time.UTC)
	for _, c := range []struct {
		avro      string
		value     any
		typ, wire string
	}{
		{`"string"`, "氏名", "STRING", `"氏名"`},
		{`["null","string"]`, nil, "STRING", `null`},
		{`"bytes"`, []byte{0xff}, "BYTES", `"/w=="`},
		{`"long"`, int64(math.MinInt64), "INTEGER", `"-9223372036854775808"`},
		{`"double"`, 1e20, "FLOAT", `"1.0E20"`},
		{`"double"`, math.Inf(-1), "FLOAT", `"-Infinity"`},
		{`"boolean"`, true, "BOOLEAN", `"true"`},
		{avroNumeric, big.NewRat(-5, 4), "NUMERIC", `"-1.25"`},
		{avroWide, big.NewRat(1, 1e12), "BIGNUMERIC", `"0.000000000001"`},
		{avroDate, -719162, "DATE", `"0001-01-01"`},
		{`{"type":"long","logicalType":"time-micros"}`, 1500 * time.Millisecond, "TIME", `"00:00:01.500000"`},
		{`{"type":"long","logicalType":"local-timestamp-micros"}`, moment.UnixMicro(), "DATETIME", `"2020-08-23T21:15:13.900250"`},
		{avroTimestamp, moment, "TIMESTAMP", `"1.59821731390025E9"`},
		{avroJSON, `{"a": 1}`, "JSON", `"{\"a\":1}"`},
		{`{"type":"string","sqlType":"GEOGRAPHY"}`, "POINT(1 2)", "GEOGRAPHY", `"POINT(1 2)"`},
		{avroRange, object{"start": 0, "end": nil}, "RANGE", `"[1970-01-01, UNBOUNDED)"`},
		{`["null",{"type":"array","items":"long"}]`, nil, "INTEGER", `[]`},
		{`{"type":"array","items":{"type":"record","name":"E","fields":[` + idField + `]}}`, []object{{"id": int64(1)}}, "RECORD", `[{"v":{"f":[{"v":"1"}]}}]`},
	} {
		t.Run(c.typ, func(t *testing.T) {
			f := setUp(t)
			loader := f.loader("t", f.oneValue(c.avro, c.value), nil)
			loader.DecimalTargetTypes = []bigquery.DecimalTargetType{"BIGNUMERIC", "NUMERIC"}
			verify.NoError(f, f.run(loader))
			f.equal(f.meta("t").Schema[0].Type, c.typ)
			f.equal(len(f.rows("t")), 1)
			page, err := f.raw().Tabledata.List("p", "d", "t").Do()
			verify.NoError(f, err)
			wire, err := json.Marshal(page.Rows[0].F[0].V)
			verify.NoError(f, err)
			f.equal(string(wire), c.wire)
		})
	}
}

func TestValuesFollowTheColumn(t *testing.T) {
	f := setUp(t)
	verify.NoError(f, f.run(f.loader("t", f.avro(`{"name":"N","type":`+avroNumeric+`},{"name":"at","type":`+avroTimestamp+`}`,
		object{"N": big.NewRat(-1025, 1000), "at": time.UnixMicro(-1)}),
		f.schema(`{"name":"at","type":"TIMESTAMP"},{"name":"x","type":"STRING"},{"name":"n","type":"NUMERIC","precision":"5","scale":"2"}`))))

	f.equal(f.rows("t"), "[[1969-12-31 23:59:59.999999 +0000 UTC <nil> -103/100]]")

	loader := f.loader("plain", f.oneValue(avroDate, 3), nil)
	loader.UseAvroLogicalTypes = false
	verify.NoError(f, f.run(loader))
	f.equal(f.idsIn("plain"), "[3]")
}

func TestBadDataLoadsNothing(t *testing.T) {
	f := setUp(t)
	whole := f.ids(1, 2)
	for _, c := range []struct {
		file            []byte
		column, message string
	}{
		{f.oneValue(`["null","long"]`, nil), `"type":"INTEGER","mode":"REQUIRED"`, "cannot be null"},
		{f.oneValue(`{"type":"array","items":["null","long"]}`, []any{nil}), "", "null element"},
		{f.oneValue(`{"type":"array","items":{"type":"array","items":"long"}}`, []any{}), "", "Arrays of arrays"},
		{f.oneValue(`"string"`, "\xff"), "", "UTF-8"},
		{f.oneValue(`"string"`, "あいう"), `"type":"STRING","maxLength":"2"`, "length 3"},
		{f.oneValue(`"string"`, "{"), `"type":"JSON"`, "parsing JSON"},
		{f.oneValue(avroJSON, strings.Repeat("[", 501)+strings.Repeat("]", 501)), "", "500 deep"},
		{f.oneValue(`"string"`, "Tokyo"), `"type":"GEOGRAPHY"`, "WKT"},
		{f.oneValue(`"string"`, "2020-01-01"), `"type":"DATE"`, "changed type"},
		{f.oneValue(`"long"`, int64(1)), `"type":"INTEGER","mode":"REPEATED"`, "changed mode"},
		{f.oneValue(avroDate, 2932897), "", "out of range"},
		{f.oneValue(avroNumeric, big.NewRat(9995, 100)), `"type":"NUMERIC","precision":"3","scale":"1"`, "cannot hold"},
		{f.oneValue(avroWide, big.NewRat(1, 1e12)), `"type":"BIGNUMERIC"`, "invalid NUMERIC"},
		{f.oneValue(avroRange, object{"start": 0, "end": object{"int.date": 0}}), "", "smaller"},
		{f.oneValue(`"bytes"`, make([]byte, 16<<20)), "", "larger than the limit"},
		{whole, `"type":"INTEGER"`, "Cannot add fields"},
		{whole[:len(whole)-1], "", "cut off"},
		{bytes.Replace(f.avro(`{"name":"abc","type":"long"}`), []byte("abc"), []byte("名"), 1), "", "invalid name"},
		{[]byte("id\n1\n"), "", "not an Avro"},
	} {
		var schema bigquery.Schema
		if c.column != "" {
			schema = f.schema(`{"name":"v",` + c.column + `}`)
		}
		f.refused(f.run(f.loader("t", c.file, schema)), "invalid", c.message)
	}
	f.refused(f.dataset.Table("t").Delete(t.Context()), "notFound", "Table")
}

func TestDispositions(t *testing.T) {
	f := setUp(t)
	plain := f.schema(`{"name":"id","type":"INTEGER"}`)
	load := func(write bigquery.TableWriteDisposition, id int64) error {
		loader := f.loader("t", f.ids(id), plain)
		loader.CreateDisposition, loader.WriteDisposition = bigquery.CreateNever, write
		return f.run(loader)
	}
	state := func() []any {
		meta := f.meta("t")
		return []any{f.idsIn("t"), meta.Schema[0].Description, meta.Schema[0].PolicyTags != nil, meta.TableConstraints != nil, meta.Labels}
	}
	f.refused(load(bigquery.WriteAppend, 0), "notFound", "p:d.t")
	verify.NoError(f, f.create("t", bigquery.TableMetadata{
		Schema:           f.schema(`{"name":"id","type":"INTEGER","description":"key","policyTags":{"names":["tag"]}}`),
		TableConstraints: &bigquery.TableConstraints{PrimaryKey: &bigquery.PrimaryKey{Columns: []string{"id"}}},
		Labels:           map[string]string{"a": "b"},
	}))

	verify.NoError(f, load(bigquery.WriteEmpty, 1))
	f.refused(load(bigquery.WriteEmpty, 0), "duplicate", "p:d.t")
	verify.NoError(f, load(bigquery.WriteAppend, 2))
	f.equal(state(), "[[1 2] key true true map[a:b]]")
	verify.NoError(f, load(bigquery.WriteTruncateData, 3))
	f.equal(state(), "[[3] key true true map[a:b]]")
	verify.NoError(f, load(bigquery.WriteTruncate, 4))
	f.equal(state(), "[[4]  false false map[a:b]]")

	for message, schema := range map[string]string{
		"Cannot add fields": `{"name":"id","type":"INTEGER"},{"name":"x","type":"STRING"}`,
		"changed type":      `{"name":"id","type":"FLOAT"}`,
		"changed mode":      `{"name":"id","type":"INTEGER","mode":"REQUIRED"}`,
	} {
		f.refused(f.run(f.loader("t", f.ids(0), f.schema(schema))), "invalid", message)
	}
}

func TestPartitions(t *testing.T) {
	f := setUp(t)
	load := func(rows, interval int64) error {
		loader := f.loader("t", f.ids(count(rows)...), nil)
		loader.RangePartitioning = &bigquery.RangePartitioning{Field: "id", Range: &bigquery.RangePartitioningRange{End: 5000, Interval: interval}}
		return f.run(loader)
	}
	f.refused(load(4001, 1), "resourcesExceeded", "4001")
	verify.NoError(f, load(4000, 1))
	f.refused(load(1, 2), "invalid", "Incompatible")
	f.equal(f.idsIn("t"), count(4000))
}

func TestLoadFromObjects(t *testing.T) {
	objects := map[string][]byte{}
	f := setUpWith(t, bigquerytest.Options{ReadObject: func(bucket, name string) ([]byte, error) {
		if data, ok := objects[bucket+"/"+name]; ok {
			return data, nil
		}
		return nil, fs.ErrNotExist
	}}, "")
	for i, codec := range []ocf.CodecName{ocf.Deflate, ocf.Snappy, ocf.ZStandard} {
		var file bytes.Buffer
		encoder, err := ocf.NewEncoder(`{"type":"record","name":"Row","fields":[`+idField+`]}`, &file, ocf.WithCodec(codec))
		verify.NoError(f, err)
		verify.NoError(f, encoder.Encode(object{"id": int64(i)}))
		verify.NoError(f, encoder.Close())
		objects["b/"+string(codec)] = file.Bytes()
	}
	load := func(uris ...string) (bigquery.Statistics, error) {
		source := bigquery.NewGCSReference(uris...)
		source.SourceFormat = bigquery.Avro
		return f.wait(f.dataset.Table("t").LoaderFrom(source).Run(t.Context()))
	}
	statistics, err := load("gs://b/deflate", "gs://b/snappy", "gs://b/zstandard")
	verify.NoError(f, err)
	f.equal(statistics.(*bigquery.LoadStatistics).OutputRows, 3)
	for range 1499 {
		_, err = load("gs://b/snappy", "gs://b/missing")
		f.refused(err, "notFound", "gs://b/missing")
	}
	_, err = load("gs://b/snappy")
	f.refused(err, "quotaExceeded", "1500")
	f.equal(f.idsIn("t"), "[0 1 2]")
}
