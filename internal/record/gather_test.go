package record_test

import (
	"math/rand/v2"
	"testing"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestAppendRowsCopiesRowsOfAnyShape(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		schema := recordtest.Schema(random)
		src, dst := recordtest.Batch(random, schema, 20), record.NewBatch(schema)
		all := recordtest.Rows(src)
		var want []string
		for range 3 {
			rows := random.Perm(src.Len())[:1+random.IntN(src.Len())]
			dst.AppendRows(src, rows)
			for _, row := range rows {
				want = append(want, all[row])
			}
		}
		verify.Equal(t, recordtest.Rows(dst), want)
	}
}
