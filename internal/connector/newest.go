package connector

import (
	"strings"

	"github.com/kakehi/kakehi/internal/fault"
)

// NewestBy is the newest_by key of a sink that keeps one row for each id: a column, a list of them, or false.
type NewestBy []string

// NullNewestBy is why a row with NULL in one of those columns is bad.
const NullNewestBy = "NULL is neither newer nor older than anything; give every row a value for newest_by"

// Columns lists the columns whose greatest values win. With none, the last row wins.
func (n NewestBy) Columns() []string {
	if len(n) == 1 && strings.EqualFold(n[0], "false") {
		return nil
	}
	return n
}

// CheckStated refuses a stream that leaves the key out. Kept is what the sink keeps, such as "a row".
func (n NewestBy) CheckStated(feed Feed, kept string) error {
	if feed.Streams() && len(n) == 0 {
		return fault.Keyf("newest_by", "a stream's messages can come late or twice, and would turn %s back; "+
			"set newest_by to the column that grows with each change, or to false to let the last to arrive win", kept)
	}
	return nil
}
