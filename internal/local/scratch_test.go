package local

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kakehi/kakehi/internal/verify"
)

func TestScratchIsTheSameInMemoryAndSpilled(t *testing.T) {
	for _, memory := range []int{1, 20_000, 1 << 30} {
		random, newest := rand.New(rand.NewPCG(1, 2)), map[string]KeyedRow{}
		work := func(s *Scratch) {
			for n := range 1000 {
				row := KeyedRow{Key: fmt.Append(nil, random.IntN(200)), Sequence: fmt.Append(nil, random.IntN(4)), Data: fmt.Append(nil, n)}
				if string(row.Sequence) >= string(newest[string(row.Key)].Sequence) {
					newest[string(row.Key)] = row
				}
				verify.NoError(t, s.Put([]KeyedRow{row}))
			}
			verify.Equal(t, s.spilled, memory < 1<<30)

			matched := 0
			verify.NoError(t, s.Match([][]byte{[]byte("1"), []byte("none"), []byte("77")}, func(row KeyedRow) error {
				verify.Equal(t, row, newest[string(row.Key)])
				delete(newest, string(row.Key))
				matched++
				return nil
			}))
			verify.Equal(t, matched, 2)

			var listed []string
			for after, before := []byte(nil), -1; before < len(listed); {
				before = len(listed)
				verify.NoError(t, s.List(after, func(row KeyedRow) (bool, error) {
					verify.Equal(t, row, newest[string(row.Key)])
					listed, after = append(listed, string(row.Key)), slices.Clone(row.Key)
					return len(listed)%7 > 0, nil
				}))
			}
			verify.Equal(t, listed, slices.Sorted(maps.Keys(newest)))
		}
		verify.NoError(t, newStore(t, t.TempDir()).Update(t.Context(), func(tx *Tx) error {
			return tx.WithScratch(memory, func(s *Scratch) error {
				work(s)
				return nil
			})
		}))
	}
}
