package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/kakehi/kakehi/internal/record"
)

// A page ends with the batch that takes it past either of these. Small pages are compressed while
// they are still in the processor's cache, and leave little for the serial flush.
const (
	pageBytes   = 128 << 10
	pageEntries = 16 << 10
)

// leastWords is how many numbers gather before they are encoded. A wide table comes a few rows at a time,
// and each column's dictionary would have to be fetched into the cache again for those few.
const leastWords = 1024

// scratch is the working memory that the columns of a part share.
type scratch struct {
	words                  []int64
	offsets                []uint32
	runs, body, compressed []byte
	header                 bytes.Buffer
}

// chunkWriter encodes and compresses one column of a row group.
type chunkWriter struct {
	*leaf
	scratch  *scratch
	narrowed record.Column // the batch's values, if they are decimals

	// The open page.
	levels
	entries, present int
	words            []int64 // not yet in indexes or plain
	indexes          []int32
	plain            []byte

	// The chunk so far.
	dictionary            dictionary
	direct                bool // the dictionary is closed, and values are written PLAIN
	dictionaryPage, pages blocks
	bounds                bounds
	totalEntries, nulls   int64
	uncompressed          int64

	// resting counts the row groups that are yet to go without a dictionary.
	resting int
}

func (c *chunkWriter) reset() {
	c.resetPage()
	if c.resting > 0 {
		c.dictionary = dictionary{} // in a wide table these are much of the memory
	}
	c.dictionary.reset()
	c.bounds.reset()
	c.dictionaryPage.reset()
	c.pages.reset()
	c.direct, c.totalEntries, c.nulls, c.uncompressed = c.resting > 0, 0, 0, 0
}

func (c *chunkWriter) resetPage() {
	c.reps, c.defs, c.indexes, c.plain = c.reps[:0], c.defs[:0], c.indexes[:0], c.plain[:0]
	c.words, c.entries, c.present = c.words[:0], 0, 0
}

func (c *chunkWriter) size() int {
	return c.dictionaryPage.size + c.pages.size + len(c.dictionary.page) + 24*len(c.dictionary.hashes) +
		len(c.plain) + 8*len(c.words) + 4*len(c.indexes) + c.entries
}

func (c *chunkWriter) write(batch *record.Batch) error {
	col := c.values(batch)
	c.addLevels(batch, col)
	nulls := col.Nulls
	if c.decimal != nil {
		col = &c.narrowed
	}
	switch s := c.scratch; {
	case isArray(c.physical):
		c.addArrays(col, nulls)
	case c.physical == pq.Double:
		s.words = s.words[:0]
		words := extend(&s.words, len(col.Floats))
		for i, v := range col.Floats {
			words[i] = int64(math.Float64bits(v))
		}
		c.words = appendPresent(c.words, words, nulls)
	default:
		c.words = appendPresent(c.words, col.Ints, nulls)
	}
	if len(c.words) >= leastWords {
		c.encodeWords()
	}
	if !c.direct && !c.dictionary.pays() {
		c.resting = dictionaryRest
		return c.closeDictionary()
	}
	if len(c.plain) >= pageBytes || c.entries >= pageEntries {
		return c.endPage()
	}
	return nil
}

func (c *chunkWriter) addLevels(batch *record.Batch, col *record.Column) {
	rows := batch.Len()
	switch {
	case len(c.steps) > 1 || c.maxRep > 0:
		for row := range rows {
			c.shred(c.steps, batch.Columns, row, 0, 0)
		}
		c.entries = len(c.defs)
		return
	case c.maxDef > 0:
		defs := extend(&c.defs, rows)
		for row, null := range col.Nulls {
			defs[row] = oneUnless(null)
		}
		fill(defs[len(col.Nulls):], 1)
	}
	c.entries += rows
}

func (c *chunkWriter) encodeWords() {
	words := c.words
	if c.words = words[:0]; len(words) == 0 {
		return
	}
	c.present += len(words)
	spread := uint64(math.MaxUint64)
	if c.physical == pq.Double {
		c.bounds.addFloats(words)
	} else {
		c.bounds.addInts(words)
		spread = uint64(c.bounds.maxInt - c.bounds.minInt)
	}
	if !c.direct && c.physical != pq.Boolean {
		c.dictionary.indexWords(extend(&c.indexes, len(words)), words, c.width, spread)
		return
	}
	// Each word is put down whole, and the next overwrites what lies past its width.
	at, width := len(c.plain), c.width
	plain := grow(c.plain, len(words)*width+8)
	for _, word := range words {
		binary.LittleEndian.PutUint64(plain[at:at+8], uint64(word))
		at += width
	}
	c.plain = plain[:at]
}

func (c *chunkWriter) addArrays(col *record.Column, nulls []bool) {
	offsets := col.Offsets
	if len(nulls) > 0 { // a NULL is empty, so it starts where the next value does
		c.scratch.offsets = appendPresent(c.scratch.offsets[:0], offsets, nulls)
		offsets = c.scratch.offsets
	}
	data, count := padded(col.Data), len(offsets)-1
	c.present += count
	fixed := c.width > 0 // only decimals are, so they are signed too
	if !c.direct {
		c.dictionary.indexArrays(extend(&c.indexes, count), data, offsets, fixed, &c.bounds)
		return
	}
	c.bounds.addArrays(data, offsets, fixed)
	if fixed {
		c.plain = append(grow(c.plain, len(data)), data...)
		return
	}
	at := len(c.plain)
	plain := grow(c.plain, len(data)+4*count+headBytes)
	plain, data = plain[:cap(plain)], data[:len(data)+headBytes]
	for i, end := range offsets[1:] {
		start := offsets[i]
		out := (*[4 + headBytes]byte)(plain[at:])
		binary.LittleEndian.PutUint32(out[:], end-start)
		if end-start <= headBytes { // a call would cost more than the copying
			*(*[headBytes]byte)(out[4:]) = [headBytes]byte(data[start:])
		} else {
			copy(plain[at+4:], data[start:end])
		}
		at += 4 + int(end-start)
	}
	c.plain = plain[:at]
}

// endPage compresses the open page onto the end of pages.
func (c *chunkWriter) endPage() (err error) {
	if c.entries == 0 {
		return nil
	}
	c.encodeWords()
	s := c.scratch
	s.body = s.body[:0]
	if err := s.addLevels(c.reps, c.maxRep); err != nil {
		return err
	}
	if err := s.addLevels(c.defs, c.maxDef); err != nil {
		return err
	}
	encoding := pq.Plain
	switch {
	case len(c.indexes) > 0:
		encoding = pq.RLEDictionary
		runs := rle.Encoding{BitWidth: max(1, bits.Len(uint(len(c.dictionary.hashes)-1)))}
		if s.runs, err = runs.EncodeInt32(s.runs, c.indexes); err != nil {
			return err
		}
		s.body = append(append(s.body, byte(runs.BitWidth)), s.runs...)
	case c.physical == pq.Boolean:
		for eight := range slices.Chunk(c.plain, 8) {
			var packed byte
			for i, bit := range eight {
				packed |= bit << i
			}
			s.body = append(s.body, packed)
		}
	default:
		s.body = append(s.body, c.plain...)
	}
	nulls := int64(c.entries - c.present)
	header := pq.PageHeader{Type: pq.DataPage, DataPageHeader: thrift.New(pq.DataPageHeader{
		NumValues: int32(c.entries), Encoding: encoding,
		DefinitionLevelEncoding: pq.RLE, RepetitionLevelEncoding: pq.RLE,
		Statistics: pq.Statistics{NullCount: nulls},
	})}
	c.totalEntries += int64(c.entries)
	c.nulls += nulls
	c.resetPage()
	return c.addPage(&c.pages, &header, s.body)
}

// addLevels appends levels that go up to most to the page's body.
func (s *scratch) addLevels(levels []uint8, most uint8) (err error) {
	if most == 0 {
		return nil
	}
	runs := rle.Encoding{BitWidth: bits.Len8(most)}
	s.runs, err = runs.EncodeLevels(s.runs, levels)
	s.body = append(binary.LittleEndian.AppendUint32(s.body, uint32(len(s.runs))), s.runs...)
	return err
}

// closeDictionary ends the last page that refers to the dictionary, and compresses the dictionary.
func (c *chunkWriter) closeDictionary() (err error) {
	if err := c.endPage(); err != nil {
		return err
	}
	c.direct = true
	if entries := len(c.dictionary.hashes); entries > 0 {
		header := pq.PageHeader{Type: pq.DictionaryPage,
			DictionaryPageHeader: thrift.New(pq.DictionaryPageHeader{NumValues: int32(entries), Encoding: pq.Plain})}
		err = c.addPage(&c.dictionaryPage, &header, c.dictionary.page)
		c.dictionary.reset()
	}
	return err
}

func (c *chunkWriter) addPage(dst *blocks, header *pq.PageHeader, body []byte) error {
	s := c.scratch
	s.compressed = s2.EncodeSnappy(grow(s.compressed[:0], s2.MaxEncodedLen(len(body))), body)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(s.compressed))
	s.header.Reset()
	err := thrift.NewEncoder(compact.NewWriter(&s.header)).Encode(header)
	c.uncompressed += int64(s.header.Len() + len(body))
	dst.add(s.header.Bytes())
	dst.add(s.compressed)
	return err
}

// finish completes dictionaryPage and pages, and describes them as lying in that order from offset.
func (c *chunkWriter) finish(offset int64) (pq.ColumnMetaData, error) {
	if c.encodeWords(); !c.direct && !c.dictionary.paid() {
		c.resting = dictionaryRest
	}
	err := c.closeDictionary()
	c.resting = max(0, c.resting-1)
	meta := pq.ColumnMetaData{
		Type: c.physical, PathInSchema: c.path, Codec: pq.Snappy, Encoding: []pq.Encoding{pq.Plain, pq.RLE},
		NumValues:             c.totalEntries,
		TotalUncompressedSize: c.uncompressed,
		TotalCompressedSize:   int64(c.dictionaryPage.size + c.pages.size),
		DataPageOffset:        offset + int64(c.dictionaryPage.size),
		Statistics:            pq.Statistics{NullCount: c.nulls},
	}
	meta.Statistics.MinValue, meta.Statistics.MaxValue = c.bounds.encode(c.leaf)
	if c.dictionaryPage.size > 0 {
		meta.DictionaryPageOffset = offset
		meta.Encoding = append(meta.Encoding, pq.RLEDictionary)
	}
	return meta, err
}
