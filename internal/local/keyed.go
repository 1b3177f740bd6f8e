package local

import (
	"bytes"
	"cmp"
	"database/sql"
	"slices"
)

const keyedSchema = "CREATE TABLE keyed_rows" + keyedColumns

const keyedColumns = ` (
	table_name TEXT NOT NULL,
	key BLOB NOT NULL,
	sequence BLOB NOT NULL,
	data BLOB,
	matched INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (table_name, key)
) STRICT, WITHOUT ROWID;
`

// KeyedRow is a table's one row for a key. One that is passed to a function owns its bytes only until that returns.
type KeyedRow struct {
	// Key and Sequence are not empty.
	Key, Sequence, Data []byte
}

// KeyedRows is a set of rows with one for each key, as one transaction sees it.
type KeyedRows struct {
	tx *Tx
	// in is the SQL table that they lie in, under the name of their owner.
	in, owner string
}

// KeyedRows returns those of a table.
func (t *Tx) KeyedRows(table string) KeyedRows { return KeyedRows{t, "keyed_rows", table} }

// Put stores each row unless its key has one with a greater sequence. Of equals, the later stays.
// It visits each page once, so few large calls are much quicker than many small ones.
func (k KeyedRows) Put(rows []KeyedRow) error {
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(bytes.Compare(rows[a].Key, rows[b].Key), a-b) })
	query := func(count int) string {
		return "INSERT OR FAIL INTO " + k.in + " (table_name, key, sequence, data) VALUES " + repeat("(?1, ?, ?, ?)", count) +
			" ON CONFLICT DO UPDATE SET sequence = excluded.sequence, data = excluded.data WHERE excluded.sequence >= sequence"
	}
	args := []any{k.owner}
	return inGroups(k.tx, order, query, func(statement *sql.Stmt, group []int) error {
		args = args[:1]
		for _, i := range group {
			args = append(args, rows[i].Key, rows[i].Sequence, rows[i].Data)
		}
		_, err := statement.ExecContext(k.tx.ctx, args...)
		return err
	})
}

// List passes the rows whose keys follow after to each, in order, for as long as it wants more.
func (k KeyedRows) List(after []byte, each func(KeyedRow) (more bool, err error)) error {
	query := "SELECT key, sequence, data FROM " + k.in + " WHERE table_name = ? AND key > coalesce(?, x'') AND NOT matched ORDER BY key"
	rows, err := k.tx.tx.QueryContext(k.tx.ctx, query, k.owner, after)
	if err != nil {
		return err
	}
	return scanKeyedRows(rows, each)
}

// Delete removes all the rows.
func (k KeyedRows) Delete() error {
	return k.tx.exec("DELETE FROM "+k.in+" WHERE table_name = ?", k.owner)
}

func scanKeyedRows(rows *sql.Rows, each func(KeyedRow) (more bool, err error)) error {
	defer rows.Close()
	var row KeyedRow
	for rows.Next() {
		if err := rows.Scan((*sql.RawBytes)(&row.Key), (*sql.RawBytes)(&row.Sequence), (*sql.RawBytes)(&row.Data)); err != nil {
			return err
		}
		if more, err := each(row); err != nil || !more {
			return err
		}
	}
	return rows.Err()
}
