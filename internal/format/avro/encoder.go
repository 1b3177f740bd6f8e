package avro

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

const (
	magic     = "Obj\x01"
	schemaKey = "avro.schema"
	codecKey  = "avro.codec"
	codec     = "snappy"
	syncSize  = 16

	// A block ends with the row that takes it past blockSize. With the largest row,
	// that stays within the 16 MiB that BigQuery allows a block.
	blockSize  = 256 << 10
	maxRowSize = 16_000_000
)

type encoder struct {
	w      io.Writer
	schema record.Schema
	sync   [syncSize]byte
}

// NewEncoder begins a file on w. Its parts refuse each row that a table of this schema would not
// store as it is: BigQuery would fail the whole job for one of them, or round it.
// A batch must have the schema's types in the schema's order; its names, modes and limits may differ.
func NewEncoder(w io.Writer, schema record.Schema) (format.Encoder, error) {
	if err := Check(schema); err != nil {
		return nil, err
	}
	text, err := json.Marshal(recordNode("Row", schema))
	if err != nil {
		return nil, err
	}
	e := &encoder{w: w, schema: schema}
	rand.Read(e.sync[:])

	metadata := [][]byte{[]byte(schemaKey), text, []byte(codecKey), []byte(codec)}
	if _, err := w.Write(header(metadata, e.sync[:])); err != nil {
		return nil, err
	}
	return e, nil
}

// header encodes the start of a file. Keys and values alternate in metadata.
func header(metadata [][]byte, sync []byte) []byte {
	dst := appendLong([]byte(magic), int64(len(metadata)/2))
	for _, text := range metadata {
		dst = appendBytes(dst, text)
	}
	return append(appendLong(dst, 0), sync...)
}

func (e *encoder) NewPart() format.Part { return &part{encoder: e, fields: newFields(e.schema)} }

// Close has nothing to write: a file ends with any block.
func (e *encoder) Close() error { return nil }

type part struct {
	encoder *encoder
	fields  []field

	open     []byte // the rows of the block being filled
	openRows int64
	packed   []byte       // scratch for compression
	blocks   bytes.Buffer // finished blocks, as the file holds them
}

func (p *part) Write(batch *record.Batch) ([]record.BadRow, error) {
	var refused []record.BadRow
	for row := range batch.Len() {
		start := len(p.open)
		open, bad := appendRecord(p.open, p.fields, batch.Columns, row)
		if size := len(open) - start; bad == nil && size > maxRowSize {
			bad = &record.BadRow{Reason: fmt.Sprintf(
				"the row takes %d bytes, and a load job takes %d at most; shorten or drop its largest value", size, maxRowSize)}
		}
		if bad != nil {
			bad.Origin = batch.Origins[row]
			refused = append(refused, *bad)
			p.open = open[:start]
			continue
		}
		p.open = open
		p.openRows++
		if len(open) >= blockSize {
			p.endBlock()
		}
	}
	return refused, nil
}

func (p *part) endBlock() {
	if p.openRows == 0 {
		return
	}
	p.packed = slices.Grow(p.packed[:0], s2.MaxEncodedLen(len(p.open))+crc32.Size)
	p.packed = s2.EncodeSnappy(p.packed[:cap(p.packed)], p.open)
	p.packed = binary.BigEndian.AppendUint32(p.packed, crc32.ChecksumIEEE(p.open))
	p.blocks.Grow(2*binary.MaxVarintLen64 + len(p.packed) + syncSize) // by doubling, which leaves less garbage than append
	p.blocks.Write(appendBlock(p.blocks.AvailableBuffer(), p.openRows, p.packed, p.encoder.sync[:]))
	p.open, p.openRows = p.open[:0], 0
}

func appendBlock(dst []byte, rows int64, packed, sync []byte) []byte {
	return append(appendBytes(appendLong(dst, rows), packed), sync...)
}

func (p *part) Size() int { return p.blocks.Len() + len(p.open) }

func (p *part) Flush() error {
	p.endBlock()
	_, err := p.encoder.w.Write(p.blocks.Bytes())
	p.Drop()
	return err
}

func (p *part) Drop() {
	p.open, p.openRows = p.open[:0], 0
	p.blocks.Reset()
}
