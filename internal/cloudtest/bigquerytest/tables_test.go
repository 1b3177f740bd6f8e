package bigquerytest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/verify"
)

// raw is the client beneath the official one, which neither retries nor converts.
func (f fixture) raw() *bq.Service {
	service, err := bq.NewService(f.Context(), option.WithEndpoint(f.server.URL), option.WithoutAuthentication())
	verify.NoError(f, err)
	return service
}

func TestDatasets(t *testing.T) {
	f := setUpWith(t, bigquerytest.Options{}, "/bigquery/v2/")
	meta, err := f.dataset.Metadata(t.Context())
	verify.NoError(f, err)
	f.equal(meta.Location, tokyo)
	f.refused(f.dataset.Create(t.Context(), nil), "duplicate", "p:d")
	f.refused(f.client.Dataset("a-b").Create(t.Context(), nil), "invalid", "dataset ID")
	verify.NoError(f, f.run(f.loader("t", f.ids(1), nil)))
	f.refused(f.dataset.Delete(t.Context()), "resourceInUse", "p:d")
	verify.NoError(f, f.dataset.DeleteWithContents(t.Context()))
	f.refused(f.create("t", bigquery.TableMetadata{}), "notFound", "Dataset")
}

func TestTableLifetime(t *testing.T) {
	f := setUp(t)
	meta := bigquery.TableMetadata{Schema: bigquery.Schema{{Name: "氏名 1", Type: "INT64"}}}
	verify.NoError(f, f.create("t", meta))
	first := f.meta("t")
	f.equal(first.Schema[0].Type, "INTEGER")
	f.refused(f.create("t", meta), "duplicate", "p:d.t")
	verify.NoError(f, f.dataset.Table("t").Delete(t.Context()))
	verify.NoError(f, f.create("t", meta))
	f.equal(f.meta("t").CreationTime.After(first.CreationTime), true)

	verify.NoError(f, f.create("old", bigquery.TableMetadata{ExpirationTime: time.Now().Add(-time.Second)}))
	f.refused(f.dataset.Table("old").Delete(t.Context()), "notFound", "p:d.old")

	verify.NoError(f, f.create("v", bigquery.TableMetadata{ViewQuery: "SELECT 1"}))
	f.equal(f.meta("v").Type, bigquery.ViewTable)
	f.refused(f.run(f.loader("v", f.ids(1), nil)), "invalid", "VIEW")

	var pages [][]string
	verify.NoError(f, f.raw().Tables.List("p", "d").MaxResults(1).Pages(t.Context(), func(page *bq.TableList) error {
		pages = append(pages, []string{page.Tables[0].Id, page.Tables[0].Type})
		return nil
	}))

	f.equal(pages, "[[p:d.t TABLE] [p:d.v VIEW]]")
}

func TestTableRules(t *testing.T) {
	f := setUp(t)
	named := func(names ...string) (schema bigquery.Schema) {
		for _, name := range names {
			schema = append(schema, &bigquery.FieldSchema{Name: name, Type: bigquery.DateFieldType})
		}
		return schema
	}
	for message, meta := range map[string]bigquery.TableMetadata{
		`"a.b"`:           {Schema: named("a.b")},
		"at most 300":     {Schema: named(strings.Repeat("a", 301))},
		"may not start":   {Schema: named("_partition_x")},
		"already exists":  {Schema: named("a", "A")},
		"10001":           {Schema: named(strings.Fields(strings.Trim(fmt.Sprint(count(10_001)), "[]"))...)},
		"precision 30":    {Schema: bigquery.Schema{{Name: "a", Type: bigquery.NumericFieldType, Precision: 30}}},
		`Label "Upper"`:   {Labels: map[string]string{"Upper": "x"}},
		"hourly":          {Schema: named("a"), TimePartitioning: &bigquery.TimePartitioning{Field: "a", Type: "HOUR"}},
		"cannot be found": {Schema: named("a"), Clustering: &bigquery.Clustering{Fields: []string{"b"}}},
	} {
		f.refused(f.create("t", meta), "invalid", message)
	}
}

func TestPatch(t *testing.T) {
	f := setUp(t)
	id := `{"name":"id","type":"INTEGER","mode":"REQUIRED"}`
	verify.NoError(f, f.create("t", bigquery.TableMetadata{Schema: f.schema(id), Description: "kept", Labels: map[string]string{"a": "1", "b": "2"}}))
	verify.NoError(f, f.run(f.loader("t", f.ids(1), nil)))
	table, etag := f.dataset.Table("t"), f.meta("t").ETag

	var update bigquery.TableMetadataToUpdate
	update.SetLabel("c", "3")
	update.DeleteLabel("a")
	meta, err := table.Update(t.Context(), update, etag)
	verify.NoError(f, err)
	f.equal([]any{meta.Labels, meta.Description, meta.NumRows}, "[map[b:2 c:3] kept 1]")
	_, err = table.Update(t.Context(), update, etag)
	f.refused(err, "conditionNotMet", "412")

	_, err = table.Update(t.Context(), bigquery.TableMetadataToUpdate{Schema: f.schema(`{"name":"id","type":"STRING"}`)}, "")
	f.refused(err, "invalid", "changed type")
	_, err = table.Update(t.Context(), bigquery.TableMetadataToUpdate{Schema: f.schema(id + `,{"name":"x","type":"STRING","mode":"REPEATED"}`)}, "")
	verify.NoError(f, err)
	f.equal(f.rows("t"), "[[1 []]]")

	patch := f.raw().Tables.Patch("p", "d", "t", &bq.Table{Description: "new"})
	for range 2 { // the fourth and fifth updates
		_, err = patch.Do()
		verify.NoError(f, err)
	}
	_, err = patch.Do()
	f.refused(err, "rateLimitExceeded", "403")
}
