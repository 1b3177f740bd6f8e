package bigquery

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kakehi/kakehi/internal/format/avro"
	"github.com/kakehi/kakehi/internal/local"
	"github.com/kakehi/kakehi/internal/record"
)

// A chunk is a small Avro file as a load brought it, or else protoMagic and rows of the table's schema, each after its length.
const protoMagic = "Row\x01"

// chunkBytes is about how much of a table's keyed rows is read at once.
const chunkBytes = 256 << 10

func eachChunk(tx *local.Tx, owner string, low, high int64, visit func(local.Chunk) error) error {
	for after := int64(0); ; {
		chunk, err := tx.NextChunk(owner, after, low, high)
		if errors.Is(err, local.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = visit(chunk)
		}
		if err != nil {
			return err
		}
		after = chunk.ID
	}
}

// decodeChunk replaces the batch's rows with the chunk's.
func decodeChunk(chunk local.Chunk, batch *record.Batch) error {
	batch.Reset()
	if rows, ok := bytes.CutPrefix(chunk.Data, []byte(protoMagic)); ok {
		for reader := newProtoReader(batch.Schema, batch.Schema); len(rows) > 0; {
			row, size := protowire.ConsumeBytes(rows)
			if size < 0 || reader.readRow(row, batch) != nil {
				return errDamagedRow
			}
			rows = rows[size:]
		}
		return nil
	}
	reader, err := avro.NewReader(bytes.NewReader(chunk.Data), batch.Schema)
	for err == nil {
		err = reader.Read(batch)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// encodeRows encodes the batch's first columns, those of the schema, and lists the rows that do not fit it.
func encodeRows(schema record.Schema, batch *record.Batch) (rows record.Column, bad []rowError) {
	rows = record.NewColumn(&record.Field{Type: record.Bytes})
	fields := newProtoFields(schema)
	for row := range batch.Len() {
		var unfit *record.BadRow
		if rows.Data, unfit = fields.appendRow(rows.Data, batch.Columns, row); unfit != nil {
			bad = append(bad, rowError{index: row, message: unfit.Describe()})
		}
		rows.EndBytes()
	}
	return rows, bad
}

func joinRows(rows *record.Column) []byte {
	data := append(make([]byte, 0, len(protoMagic)+len(rows.Data)+2*rows.Len()), protoMagic...)
	for row := range rows.Len() {
		data = protowire.AppendBytes(data, rows.Bytes(row))
	}
	return data
}

// encodeChunk makes a chunk of rows of the table's schema.
func (e *tableEdit) encodeChunk(batch *record.Batch) (local.Chunk, error) {
	rows, bad := encodeRows(e.table.Schema, batch)
	if len(bad) > 0 {
		return local.Chunk{}, invalid("a row does not fit table %s: %s", e.name, bad[0].message)
	}
	return e.bounded(joinRows(&rows), batch), nil
}

// bounded returns a chunk of data that holds the batch's rows.
func (e *tableEdit) bounded(data []byte, batch *record.Batch) local.Chunk {
	chunk := local.Chunk{Data: data, Low: math.MinInt64, High: math.MaxInt64}
	if e.column >= 0 {
		if col := &batch.Columns[e.column]; len(col.Nulls) == 0 && col.Len() > 0 {
			chunk.Low, chunk.High = slices.Min(col.Ints), slices.Max(col.Ints)
		}
	}
	return chunk
}

// touch notes the partitions of some of a batch's rows.
func (e *tableEdit) touch(batch *record.Batch, start, end int) {
	if e.column >= 0 {
		e.touched.addRows(&batch.Columns[e.column], start, end)
	}
}

// add puts a chunk, which holds the batch's rows, after the table's others.
func (e *tableEdit) add(chunk local.Chunk, batch *record.Batch) error {
	e.touch(batch, 0, batch.Len())
	e.added += int64(batch.Len())
	return e.tx.AddChunk(e.name.String(), chunk)
}

// keyedRows pairs each encoded row with its key, and with the key of its order columns as its sequence.
func keyedRows(rows *record.Column, batch *record.Batch, key, order []int) []local.KeyedRow {
	keyed := make([]local.KeyedRow, batch.Len())
	var keys []byte
	for row := range keyed {
		start := len(keys)
		keys = appendKey(keys, batch, key, row)
		middle := len(keys)
		keys = appendKey(keys, batch, order, row)
		keyed[row] = local.KeyedRow{Key: keys[start:middle], Sequence: keys[middle:], Data: rows.Bytes(row)}
	}
	return keyed
}

// readKeyed replaces the batch's rows with the next few after a key, and returns the key of the last.
func readKeyed(list func([]byte, func(local.KeyedRow) (bool, error)) error, after []byte, reader *protoReader, batch *record.Batch) (last []byte, err error) {
	batch.Reset()
	size := 0
	err = list(after, func(row local.KeyedRow) (bool, error) {
		last, size = append(last[:0], row.Key...), size+len(row.Key)+len(row.Data)
		return size < chunkBytes, reader.readRow(row.Data, batch)
	})
	return last, err
}

func refuseDefault(column string) error {
	return invalid("--local cannot work out the default value of column %q; give the rows that column", column)
}

// localPage is how far a reading of a table has come.
type localPage struct {
	// etag keeps pages of two versions from being mixed. A stream's rows do not change it.
	etag string
	// chunk is the last one read, and left counts the rows still to come of those that the chunks held at the start.
	chunk, left int64
	// key is the last one read of the keyed rows, which follow the chunks.
	key []byte
}

func (p *localPage) token() string { return fmt.Sprintf("%s %d %d %q", p.etag, p.chunk, p.left, p.key) }

func (p *localPage) parse(token string) error {
	_, err := fmt.Sscanf(token, "%s %d %d %q", &p.etag, &p.chunk, &p.left, &p.key)
	return err
}

// next replaces the batch's rows with those that follow. At the end it leaves none.
func (p *localPage) next(tx *local.Tx, name tableName, batch *record.Batch) (err error) {
	if p.left <= 0 {
		p.key, err = readKeyed(tx.KeyedRows(name.String()).List, p.key, newProtoReader(batch.Schema, batch.Schema), batch)
		return err
	}
	chunk, err := tx.NextChunk(name.String(), p.chunk, math.MinInt64, math.MaxInt64)
	if err == nil {
		err = decodeChunk(chunk, batch)
	}
	p.chunk, p.left = chunk.ID, p.left-int64(batch.Len())
	return err
}
