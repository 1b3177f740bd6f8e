package bigquery

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
)

// BigQuery's limits on a primary key, and on the sections of a change's sequence number.
const (
	maxKeyColumns      = 16
	maxSequenceColumns = 4
)

var (
	keyTypes = []record.Type{
		record.String, record.Int64, record.Bytes, record.Numeric, record.BigNumeric, record.Bool,
		record.Date, record.DateTime, record.Timestamp,
	}
	versionTypes  = append(slices.Clone(keyTypes), record.Time)
	sequenceTypes = []record.Type{record.Int64, record.Timestamp, record.Date, record.DateTime, record.Time}

	// orderColumns follow a load's own in its staging table, and settle a tie. No table's column can have these names.
	orderColumns = record.Schema{
		{Name: "input.rank", Type: record.Int64, Mode: record.Required}, {Name: "input.offset", Type: record.Int64, Mode: record.Required},
	}
	// changeColumns follow a stream's own in each row. BigQuery acts on them, and does not store them.
	changeColumns = record.Schema{{Name: "_CHANGE_TYPE", Type: record.String}, {Name: "_CHANGE_SEQUENCE_NUMBER", Type: record.String}}
)

// changeLabel is on a table whose rows are all streamed upserts. Its value stands for what their sequence numbers are made of.
const changeLabel = "kakehi_upsert"

func (c *Config) checkUpsert(schema record.Schema, feed connector.Feed) error {
	if err := c.NewestBy.CheckStated(feed, "a row"); err != nil {
		return err
	}
	if err := checkColumnList(schema, c.Key, keyTypes, "match rows by"); err != nil {
		return fault.Under("key", err)
	}
	newestBy, types := c.NewestBy.Columns(), versionTypes
	if feed.Streams() {
		if types = sequenceTypes; len(newestBy) > maxSequenceColumns {
			return fault.Keyf("newest_by", "BigQuery orders a stream's rows by %d columns at most; leave some out", maxSequenceColumns)
		}
	}
	for _, name := range newestBy {
		if containsFold(c.Key, name) {
			return fault.Keyf("newest_by", "column %s is in the key, which is the same in all the rows that compete; "+
				"name a column that grows with each change", fault.Quote(name))
		}
	}
	return fault.Under("newest_by", checkColumnList(schema, newestBy, types, "order rows by"))
}

// changeMark returns the value of changeLabel for this sink, or "" if it streams no upserts.
func (s *sink) changeMark() string {
	if s.config.Write != Upsert || !s.feed.Streams() {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.ToLower(strings.Join(s.config.NewestBy.Columns(), "\n"))))
	return hex.EncodeToString(sum[:8])
}

// checkChanges keeps streamed upserts apart from all other rows. BigQuery compares only their sequence
// numbers, so a row with none, or with one of another making, would lose to an older row.
func (s *sink) checkChanges(t *table) error {
	want, has := s.changeMark(), t.Labels[changeLabel]
	switch {
	case want == "" && has != "":
		return fmt.Errorf("table %s takes streamed upserts, so BigQuery bars a MERGE on it, and rows added otherwise would have no order among its own; "+
			"name another table, or drop this one", s.name)
	case want == "":
		return nil
	case has == "" && t.hasRows:
		return fmt.Errorf("table %s holds rows that were not streamed as upserts, and BigQuery would let an older row replace them; "+
			"name a new table, or an empty one", s.name)
	case has != "" && has != want:
		return fmt.Errorf("table %s takes upserts under another newest_by, which cannot be compared with this one; "+
			"change newest_by back, or name a new table", s.name)
	case len(t.PrimaryKey) != len(s.config.Key) || slices.ContainsFunc(t.PrimaryKey, func(name string) bool { return !containsFold(s.config.Key, name) }):
		return fmt.Errorf("the primary key of table %s is %s, and key is %s; declare that primary key, or name a new table",
			s.name, cmp.Or(strings.Join(t.PrimaryKey, ", "), "not declared"), strings.Join(s.config.Key, ", "))
	}
	return nil
}

// upsert names the columns that match rows, and those that order them.
type upsert struct {
	Key      []string `json:"key"`
	NewestBy []string `json:"newest_by,omitempty"`
}

func (c *Config) upsert() *upsert { return &upsert{Key: c.Key, NewestBy: c.NewestBy.Columns()} }

// keyColumns is where a schema has an upsert's columns.
type keyColumns struct{ key, version []int }

func (u *upsert) in(schema record.Schema) *keyColumns {
	return &keyColumns{key: positions(schema, u.Key), version: positions(schema, u.NewestBy)}
}

func positions(schema record.Schema, names []string) (all []int) {
	for _, name := range names {
		all = append(all, schema.Index(name))
	}
	return all
}

// check refuses a row that cannot be matched or ordered. A bad row has no origin yet.
func (k *keyColumns) check(batch *record.Batch, row int) *record.BadRow {
	for _, at := range k.key {
		if batch.Columns[at].IsNull(row) {
			return &record.BadRow{Column: batch.Schema[at].Name, Reason: "NULL matches no row; give every row a value for key"}
		}
	}
	for _, at := range k.version {
		if batch.Columns[at].IsNull(row) {
			return &record.BadRow{Column: batch.Schema[at].Name, Reason: connector.NullNewestBy}
		}
	}
	return nil
}

// appendKey appends bytes that sort as the row's values in some columns do. It ends at a NULL, which is then the least.
func appendKey(key []byte, batch *record.Batch, columns []int, row int) []byte {
	for _, at := range columns {
		if batch.Columns[at].IsNull(row) {
			break
		}
		key = batch.Columns[at].AppendKey(key, row)
	}
	return key
}

// appendSequence appends a _CHANGE_SEQUENCE_NUMBER. BigQuery reads its sections as unsigned, so each is a value's key.
// With no columns all rows tie, and the later wins; rows without a number would have no order at all.
func (k *keyColumns) appendSequence(dst []byte, batch *record.Batch, row int) []byte {
	if len(k.version) == 0 {
		return append(dst, '0')
	}
	var buf [8]byte
	for _, at := range k.version {
		dst = append(hex.AppendEncode(dst, batch.Columns[at].AppendKey(buf[:0], row)), '/')
	}
	return dst[:len(dst)-1]
}

// upsertPart gives a load's rows their order columns, and refuses those that a MERGE could not place.
type upsertPart struct {
	format.Part
	keys           *keyColumns
	ranks, offsets []int64
}

func (p *upsertPart) Write(batch *record.Batch) ([]record.BadRow, error) {
	rank := batch.Source.Rank
	batch, unplaced := p.sift(batch)
	p.ranks, p.offsets = p.ranks[:0], p.offsets[:0]
	for i := range batch.Origins {
		p.ranks, p.offsets = append(p.ranks, rank), append(p.offsets, batch.Origins[i].Offset)
	}
	ordered := *batch
	ordered.Columns = append(slices.Clip(batch.Columns), record.Column{Type: record.Int64, Ints: p.ranks}, record.Column{Type: record.Int64, Ints: p.offsets})
	refused, err := p.Part.Write(&ordered)
	refused = append(refused, unplaced...)
	slices.SortFunc(refused, func(a, b record.BadRow) int { return cmp.Compare(a.Offset, b.Offset) })
	return refused, err
}

func (p *upsertPart) sift(batch *record.Batch) (sound *record.Batch, unplaced []record.BadRow) {
	hasNulls := func(at int) bool { return len(batch.Columns[at].Nulls) > 0 }
	if !slices.ContainsFunc(p.keys.key, hasNulls) && !slices.ContainsFunc(p.keys.version, hasNulls) {
		return batch, nil
	}
	sound = batch.Pick(func(row int) bool {
		bad := p.keys.check(batch, row)
		if bad != nil {
			bad.Origin = batch.Origins[row]
			unplaced = append(unplaced, *bad)
		}
		return bad == nil
	})
	return sound, unplaced
}
