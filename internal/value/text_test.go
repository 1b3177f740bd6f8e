package value_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestNumbersAreWrittenAsStrconvWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		power := int64(math.Pow10(random.IntN(19)))
		n := []int64{random.Int64N(power), -random.Int64N(power), power - 1, power}[random.IntN(4)]
		verify.Equal(t, string(value.AppendText(nil, &record.Column{Type: record.Int64, Ints: []int64{n}}, 0)), strconv.FormatInt(n, 10))

		f := float64(n) / math.Pow10(random.IntN(7))
		if f != 0 && random.IntN(4) == 0 {
			f = math.Nextafter(f, 2*f)
		}
		verify.Equal(t, string(value.AppendText(nil, &record.Column{Type: record.Float64, Floats: []float64{f}}, 0)), strconv.FormatFloat(f, 'f', -1, 64))
	}
}
