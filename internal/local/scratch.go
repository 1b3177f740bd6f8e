package local

import (
	"bytes"
	"database/sql"
	"maps"
	"slices"
)

// Scratch is a set of keyed rows that lasts for part of a transaction. It is put to, then matched, then listed.
// It stays in memory while it is small, and else lies in a temporary file, which is neither journalled nor synced.
type Scratch struct {
	held       map[string]*heldRow
	size, most int
	// stored has what was spilled, if anything was. Then it gets the rest before the first read.
	stored  KeyedRows
	spilled bool
	// order has the held keys, once they are listed.
	order []string
}

type heldRow struct {
	KeyedRow
	matched bool
}

// WithScratch lends work an empty set, which holds about so many bytes in memory.
func (t *Tx) WithScratch(memory int, work func(*Scratch) error) error {
	if err := t.exec("CREATE TEMP TABLE scratch_rows" + keyedColumns + "PRAGMA temp.cache_size = -32768"); err != nil {
		return err
	}
	if err := work(&Scratch{held: map[string]*heldRow{}, most: memory, stored: KeyedRows{tx: t, in: "scratch_rows"}}); err != nil {
		return err // rolling back drops the table
	}
	return t.exec("DROP TABLE scratch_rows")
}

// Put is like [KeyedRows.Put]. It keeps the rows' bytes.
func (s *Scratch) Put(rows []KeyedRow) error {
	const perRow = 160 // its slices, and its place in the map
	for _, row := range rows {
		if old := s.held[string(row.Key)]; old == nil || bytes.Compare(row.Sequence, old.Sequence) >= 0 {
			s.held[string(row.Key)] = &heldRow{KeyedRow: row}
		}
		s.size += perRow + len(row.Key) + len(row.Sequence) + len(row.Data)
	}
	if s.size < s.most {
		return nil
	}
	s.spilled = true
	return s.spill()
}

func (s *Scratch) spill() error {
	rows := make([]KeyedRow, 0, len(s.held))
	for _, row := range s.held {
		rows = append(rows, row.KeyedRow)
	}
	s.held, s.size = map[string]*heldRow{}, 0
	return s.stored.Put(rows)
}

// Match passes the rows that have one of the keys to each, and from then on List leaves them out.
func (s *Scratch) Match(keys [][]byte, each func(KeyedRow) error) error {
	if s.spilled {
		if err := s.spill(); err != nil {
			return err
		}
		return s.matchStored(keys, each)
	}
	for _, key := range keys {
		if row := s.held[string(key)]; row != nil {
			if err := each(row.KeyedRow); err != nil {
				return err
			}
			row.matched = true
		}
	}
	return nil
}

func (s *Scratch) matchStored(keys [][]byte, each func(KeyedRow) error) error {
	query := func(count int) string {
		return "UPDATE OR FAIL scratch_rows SET matched = 1 WHERE table_name = '' AND key IN (" + repeat("?", count) + ") RETURNING key, sequence, data"
	}
	var args []any
	return inGroups(s.stored.tx, keys, query, func(statement *sql.Stmt, keys [][]byte) error {
		args = args[:0]
		for _, key := range keys {
			args = append(args, key)
		}
		rows, err := statement.QueryContext(s.stored.tx.ctx, args...)
		if err != nil {
			return err
		}
		return scanKeyedRows(rows, func(row KeyedRow) (bool, error) { return true, each(row) })
	})
}

// List is like [KeyedRows.List].
func (s *Scratch) List(after []byte, each func(KeyedRow) (more bool, err error)) error {
	if s.spilled {
		if err := s.spill(); err != nil {
			return err
		}
		return s.stored.List(after, each)
	}
	if s.order == nil {
		maps.DeleteFunc(s.held, func(_ string, row *heldRow) bool { return row.matched })
		s.order = slices.Sorted(maps.Keys(s.held))
	}
	at, _ := slices.BinarySearch(s.order, string(after)+"\x00")
	for _, key := range s.order[at:] {
		if more, err := each(s.held[key].KeyedRow); err != nil || !more {
			return err
		}
	}
	return nil
}
