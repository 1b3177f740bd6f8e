package bigquerytest_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"
	"github.com/hamba/avro/v2/ocf"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/verify"
)

const tokyo = "asia-northeast1"

type object = map[string]any

// fixture is a server, a client, and the dataset p.d in Tokyo.
type fixture struct {
	*testing.T
	server  *bigquerytest.Server
	client  *bigquery.Client
	dataset *bigquery.Dataset
}

func setUp(t *testing.T) fixture { return setUpWith(t, bigquerytest.Options{}, "") }

func setUpWith(t *testing.T, options bigquerytest.Options, path string) fixture {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing"))
	f := fixture{T: t, server: bigquerytest.New(t, options)}
	var err error
	f.client, err = bigquery.NewClient(t.Context(), "p", option.WithEndpoint(f.server.URL+path), option.WithoutAuthentication())
	verify.NoError(f, err)
	f.dataset = f.client.Dataset("d")
	verify.NoError(f, f.dataset.Create(t.Context(), &bigquery.DatasetMetadata{Location: tokyo}))
	return f
}

// refused checks the reason and message of an HTTP error or a job's error.
func (f fixture) refused(err error, reason, message string) {
	f.Helper()
	var got string
	if e, ok := errors.AsType[*googleapi.Error](err); ok && len(e.Errors) > 0 {
		got = e.Errors[0].Reason
	} else if e, ok := errors.AsType[*bigquery.Error](err); ok {
		got = e.Reason
	}
	if got != reason || !strings.Contains(err.Error(), message) {
		f.Errorf("got %v, want %s with %q", err, reason, message)
	}
}

func (f fixture) equal(got, want any) {
	f.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Errorf("got  %v\nwant %v", got, want)
	}
}

func (f fixture) schema(text string) bigquery.Schema {
	f.Helper()
	schema, err := bigquery.SchemaFromJSON([]byte("[" + text + "]"))
	verify.NoError(f, err)
	return schema
}

func (f fixture) create(table string, meta bigquery.TableMetadata) error {
	return f.dataset.Table(table).Create(f.Context(), &meta)
}

func (f fixture) meta(table string) *bigquery.TableMetadata {
	f.Helper()
	meta, err := f.dataset.Table(table).Metadata(f.Context())
	verify.NoError(f, err)
	return meta
}

// avro writes a file of records with the given fields.
func (f fixture) avro(fields string, rows ...object) []byte {
	f.Helper()
	var file bytes.Buffer
	encoder, err := ocf.NewEncoder(`{"type":"record","name":"Row","fields":[`+fields+`]}`, &file,
		ocf.WithSchemaMarshaler(ocf.FullSchemaMarshaler), ocf.WithCodec(ocf.Null))
	verify.NoError(f, err)
	for _, row := range rows {
		verify.NoError(f, encoder.Encode(row))
	}
	verify.NoError(f, encoder.Close())
	return file.Bytes()
}

const idField = `{"name":"id","type":"long"}`

func (f fixture) ids(ids ...int64) []byte {
	var rows []object
	for _, id := range ids {
		rows = append(rows, object{"id": id})
	}
	return f.avro(idField, rows...)
}

func (f fixture) loader(table string, file []byte, schema bigquery.Schema) *bigquery.Loader {
	source := bigquery.NewReaderSource(bytes.NewReader(file))
	source.SourceFormat, source.Schema = bigquery.Avro, schema
	loader := f.dataset.Table(table).LoaderFrom(source)
	loader.UseAvroLogicalTypes = true
	loader.MediaOptions = []googleapi.MediaOption{googleapi.ChunkSize(256 << 10)}
	return loader
}

// wait returns the statistics of a job, or the error of its call or its run.
func (f fixture) wait(job *bigquery.Job, err error) (bigquery.Statistics, error) {
	if err != nil {
		return nil, err
	}
	status, err := job.Wait(f.Context())
	if err != nil {
		return nil, err
	}
	return status.Statistics.Details, status.Err()
}

func (f fixture) run(loader *bigquery.Loader) error {
	_, err := f.wait(loader.Run(f.Context()))
	return err
}

func (f fixture) rows(table string) [][]bigquery.Value {
	f.Helper()
	var rows [][]bigquery.Value
	for it := f.dataset.Table(table).Read(f.Context()); ; {
		var row []bigquery.Value
		err := it.Next(&row)
		if errors.Is(err, iterator.Done) {
			return rows
		}
		verify.NoError(f, err)
		rows = append(rows, row)
	}
}

// idsIn gives a table's first column, sorted.
func (f fixture) idsIn(table string) []int64 {
	f.Helper()
	var ids []int64
	for _, row := range f.rows(table) {
		ids = append(ids, row[0].(int64))
	}
	slices.Sort(ids)
	return ids
}

func count(n int64) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i)
	}
	return ids
}
