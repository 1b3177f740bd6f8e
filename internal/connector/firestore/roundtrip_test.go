package firestore

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestStoredValuesReadBack(t *testing.T) {
	// These become maps and points, which keep a value but not its spelling.
	fields := slices.DeleteFunc(recordtest.AllTypes(), func(f record.Field) bool { return f.Type == record.JSON || f.Type == record.Geography })
	w, batch := cloudWorld(t), recordtest.Batch(rand.New(rand.NewPCG(1, 3)), fields, 200)
	want, ids := recordtest.Rows(batch), record.Column{Type: record.Int64}
	for row := range batch.Len() {
		ids.Ints = append(ids.Ints, int64(1000+row))
	}
	batch.Schema, batch.Columns = slices.Concat(fields, columns("id INT64")), append(batch.Columns, ids)
	equal(t, w.open(Config{Collection: "all", ID: "id"}, batch.Schema).commit(batch).tally().Written, len(want))

	parser, back := verify.Must(jsonl.NewOwnParser(fields)), record.NewBatch(fields)
	for _, line := range w.show("all", 0) {
		parser.Parse(back, []byte(line), record.Origin{})
	}
	equal(t, back.Bad, nil)
	equal(t, recordtest.Rows(back), want)
}
