package parquet

import (
	"testing"

	"github.com/klauspost/compress/s2"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/kakehi/kakehi/internal/verify"
)

func TestAPageGetsNoRoomThatItCannotFill(t *testing.T) {
	for codec := range bestRatios {
		if buffer, err := decompress(codec, nil, make([]byte, 100), maxPageBytes); err == nil || cap(buffer) > 0 {
			t.Errorf("%s: took %d bytes, and gave %v", codec, cap(buffer), err)
		}
	}
	zeros := make([]byte, 4<<20)
	_, err := decompress(pq.Snappy, nil, s2.EncodeSnappy(nil, zeros), len(zeros))
	verify.NoError(t, err)
}

func TestPagesMaySwellOnlySoFarTogether(t *testing.T) {
	in := new(source)
	admit := func(stored int64) (err error) {
		c := chunkReader{window: window{in: in}}
		for page := 0; page < 10 && err == nil; page++ {
			err = c.admit(stored, maxPageBytes)
		}
		return err
	}
	for range 100 {
		verify.NoError(t, admit(maxPageBytes/50))
	}
	for range maxSwollenBytes / maxPageBytes {
		verify.NoError(t, admit(100))
	}
	if admit(100) == nil {
		t.Error("a page past the limit was admitted")
	}
}
