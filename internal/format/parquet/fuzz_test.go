package parquet

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"unicode/utf8"

	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/formattest"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

// Any bytes are refused, or else give as many rows as their footer says, in whole columns.
func FuzzFile(f *testing.F) {
	for _, path := range verify.Must(filepath.Glob("testdata/*.parquet")) {
		f.Add(verify.Must(os.ReadFile(path)))
	}
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 2))
		batch := recordtest.Batch(r, recordtest.Schema(r), 5)
		data, _ := encode(f, batch.Schema, []*record.Batch{batch})
		f.Add(data)
	}
	errEnough := errors.New("a few bytes may rightly hold a billion rows")
	f.Fuzz(func(t *testing.T, data []byte) {
		file := &formattest.File{Data: data}
		schema, err := ReadSchema(file)
		if err != nil || schema.Validate() != nil {
			return
		}
		rows := 0
		extent, err := verify.Must(NewDecoder(schema, value.Options{})).Decode(file, format.Whole, func(batch *record.Batch) error {
			for i := range batch.Columns {
				if col := &batch.Columns[i]; col.Len() != batch.Len() || col.Type == record.String && !utf8.Valid(col.Data) {
					t.Fatalf("column %s has %d of %d rows, and the text %q", schema[i].Name, col.Len(), batch.Len(), col.Data)
				}
			}
			if rows += batch.Len() + len(batch.Bad); rows > 10_000 {
				return errEnough
			}
			return nil
		})
		if err == nil && int64(rows) != extent.Lines {
			t.Fatalf("%d rows, where the footer has %d", rows, extent.Lines)
		}
	})
}
