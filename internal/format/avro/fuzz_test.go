package avro_test

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/verify"
)

// Any header and any block, behind a right checksum, are refused, or else give as many rows as the block says.
func FuzzBlock(f *testing.F) {
	const syncSize = 16
	schema := loadable(recordtest.AllTypes())
	header, _ := encode(f, schema, record.NewBatch(schema))
	for seed := range uint64(3) {
		file, _ := encode(f, schema, recordtest.Batch(rand.New(rand.NewPCG(seed, 1)), schema, 1))
		block := file[len(header)+1 : len(file)-crc32.Size-syncSize] // past the count of rows
		_, length := binary.Varint(block)
		data, err := s2.Decode(nil, block[length:])
		verify.NoError(f, err)
		f.Add(header, data, uint8(1))
	}
	f.Fuzz(func(t *testing.T, header, data []byte, count uint8) {
		packed := binary.BigEndian.AppendUint32(s2.EncodeSnappy(nil, data), crc32.ChecksumIEEE(data))
		sizes := binary.AppendVarint(binary.AppendVarint(nil, int64(count)), int64(len(packed)))
		rows, err := decode(slices.Concat(header, sizes, packed, header[max(0, len(header)-syncSize):]), schema)
		if err == nil && len(rows) != int(count) {
			t.Fatalf("%d rows, want %d", len(rows), count)
		}
	})
}
