package bigquery

import (
	"bytes"
	"math"
	"slices"

	"github.com/kakehi/kakehi/internal/local"
	"github.com/kakehi/kakehi/internal/record"
)

// pickBytes is about how much of the source is held in memory.
const pickBytes = 48 << 20

// localUpsert is one MERGE by key. The store picks the source's newest row for each key,
// and the target is read a chunk at a time, so memory grows with neither.
type localUpsert struct {
	*tableEdit
	merge
	// reader reads the source's rows into the target's columns.
	reader *protoReader
	newest *local.Scratch
}

func (e *tableEdit) upsert(m merge) error {
	u := &localUpsert{tableEdit: e, merge: m, reader: newProtoReader(m.columns, e.table.Schema)}
	if u.reader.defaulted != "" {
		return refuseDefault(u.reader.defaulted)
	}
	return e.tx.WithScratch(pickBytes, u.run)
}

func (u *localUpsert) run(scratch *local.Scratch) error {
	u.newest = scratch
	if err := u.pickNewest(); err != nil {
		return err
	}
	if err := eachChunk(u.tx, u.name.String(), math.MinInt64, math.MaxInt64, u.update); err != nil {
		return err
	}
	return u.insertUnmatched()
}

func (u *localUpsert) pickNewest() error {
	staged := record.NewBatch(slices.Concat(u.columns, orderColumns))
	keys := u.by.in(staged.Schema)
	order := slices.Concat(keys.version, positions(staged.Schema, orderColumns.Names()))
	return eachChunk(u.tx, u.source.String(), math.MinInt64, math.MaxInt64, func(chunk local.Chunk) error {
		if err := decodeChunk(chunk, staged); err != nil {
			return err
		}
		rows, bad := encodeRows(u.columns, staged)
		if len(bad) > 0 {
			return invalid("a row does not fit table %s: %s", u.name, bad[0].message)
		}
		return u.newest.Put(keyedRows(&rows, staged, keys.key, order))
	})
}

// update rewrites a chunk if the source has a row for one of its keys that is no older.
func (u *localUpsert) update(chunk local.Chunk) error {
	old := u.batch
	if err := decodeChunk(chunk, old); err != nil {
		return err
	}
	columns := u.by.in(old.Schema)
	keys := make([][]byte, old.Len())
	for row := range keys {
		keys[row] = appendKey(nil, old, columns.key, row) // one that a NULL cuts short matches none
	}
	type rival struct {
		row      int
		sequence []byte
	}
	rivals, fresh := map[string]rival{}, record.NewBatch(old.Schema)
	err := u.newest.Match(keys, func(found local.KeyedRow) error {
		rivals[string(found.Key)] = rival{fresh.Len(), bytes.Clone(found.Sequence)}
		return u.reader.readRow(found.Data, fresh)
	})
	if err != nil || len(rivals) == 0 {
		return err
	}

	merged := record.NewBatch(old.Schema)
	var version []byte
	for row := range keys {
		r, matched := rivals[string(keys[row])]
		// A sequence goes on past its version, so it is the greater on a tie.
		if version = appendKey(version[:0], old, columns.version, row); !matched || bytes.Compare(r.sequence, version) < 0 {
			merged.AppendRow(old, row)
			continue
		}
		for _, step := range u.reader.steps {
			merged.Columns[step.column].AppendFrom(&fresh.Columns[step.column], r.row)
		}
		for _, at := range u.reader.absent {
			merged.Columns[at].AppendFrom(&old.Columns[at], row)
		}
		merged.EndRow(record.Origin{})
		u.touch(merged, row, row+1)
	}
	return u.replace(chunk.ID, merged)
}

func (u *localUpsert) insertUnmatched() (err error) {
	for after := []byte(nil); ; {
		if after, err = readKeyed(u.newest.List, after, u.reader, u.batch); err != nil || u.batch.Len() == 0 {
			return err
		}
		chunk, err := u.encodeChunk(u.batch)
		if err == nil {
			err = u.add(chunk, u.batch)
		}
		if err != nil {
			return err
		}
	}
}
