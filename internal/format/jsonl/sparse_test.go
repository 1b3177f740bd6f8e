package jsonl_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/value"
)

func TestAMissingKeyReadsAsNullAmongRowsOfAnyDensity(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	schema := slices.DeleteFunc(recordtest.AllTypes(), func(f record.Field) bool { return f.Mode == record.Required })
	values := recordtest.Batch(random, schema, 50)
	var sparse, spelled strings.Builder
	for row := range 3000 {
		var given, all []string
		share := []float64{0, 0.05, 0.1, 0.2, 0.9, 1}[random.IntN(6)]
		for i := range schema {
			member := fmt.Sprintf("%q:null", schema[i].Name)
			if random.Float64() < share {
				member = fmt.Sprintf("%q:%s", schema[i].Name, jsonl.ShapeOf(schema[i].Children()).AppendValue(nil, &values.Columns[i], row%values.Len()))
				given = append(given, member)
			}
			all = append(all, member)
		}
		end := []string{"}", "}", "}", "}", ",}", "} x"}[random.IntN(6)]
		fmt.Fprintf(&sparse, "{%s%s\n", strings.Join(given, ","), end)
		fmt.Fprintf(&spelled, "{%s%s\n", strings.Join(all, ","), end)
	}
	want, err := read(t, schema, value.Options{}, spelled.String())
	if err != nil || want.Len() < 1500 {
		t.Fatal(want.Len(), err)
	}
	got, err := read(t, schema, value.Options{}, sparse.String())
	if err != nil || !slices.Equal(recordtest.Rows(got.Batch), recordtest.Rows(want.Batch)) {
		t.Errorf("the rows differ from those that spell out their nulls; error %v", err)
	}
}
