package logs

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kakehi/kakehi/internal/connector"
)

// LagListing returns a listing of subscriptions with no rows yet. Noun is what the service calls one.
func LagListing(noun string) connector.Listing {
	return connector.Listing{Header: []string{noun, "topic", "partition", "cursor", "end", "lag"}}
}

// LagRows returns a subscription's rows of a [LagListing], one for each partition.
// The lag is the count of offsets that are still kept and not yet read.
func LagRows(subscription, topic string, cursors, first, end connector.Offsets) [][]string {
	var rows [][]string
	for _, partition := range slices.Sorted(maps.Keys(end)) {
		cursor := "none"
		if offset, set := cursors[partition]; set {
			cursor = decimal(offset)
		}
		lag := max(0, end[partition]-max(cursors[partition], first[partition]))
		rows = append(rows, []string{subscription, topic, decimal(partition), cursor, decimal(end[partition]), decimal(lag)})
	}
	return rows
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

const unlimited = "unlimited"

// RetentionText spells a retention as its flag takes it, such as "36h". Zero or less is no limit.
func RetentionText(retention time.Duration) string {
	if retention <= 0 {
		return unlimited
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(retention.String())
}

// SizeText spells a limit in bytes. Zero or less is no limit.
func SizeText(size int64) string {
	if size <= 0 {
		return unlimited
	}
	return humanize.IBytes(uint64(size))
}
