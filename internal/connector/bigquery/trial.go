package bigquery

import (
	"io"
	"slices"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/avro"
	"github.com/kakehi/kakehi/internal/record"
)

// Rehearse implements [connector.Rehearser].
func (c *Config) Rehearse(schema record.Schema, feed connector.Feed) (format.Part, error) {
	fitted, _ := fit(schema, stored(schema), "")
	if feed.Streams() {
		s := &sink{config: c, schema: schema, feed: feed}
		return &streamPart{stage: &streamStage{writer: s.newWriter(&target{table: &table{}, fitted: fitted})}}, nil
	}
	if c.Write == Upsert {
		fitted = slices.Concat(fitted, orderColumns)
	}
	encoder, err := avro.NewEncoder(io.Discard, fitted)
	switch {
	case err != nil:
		return nil, err
	case c.Write == Upsert:
		return &upsertPart{Part: encoder.NewPart(), keys: c.upsert().in(schema)}, nil
	}
	return encoder.NewPart(), nil
}
