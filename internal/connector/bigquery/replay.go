package bigquery

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
)

// Adding implements [connector.Adder].
func (c *Config) Adding() connector.SinkConfig {
	adding := *c
	if c.Write != Upsert {
		adding.Write = Append
	}
	return &adding
}

const nullPartition = "null"

func (s span) name() string { return fmt.Sprintf("%d..%d", s.First, s.Last) }

// ReplacedBy implements [connector.Partitioned].
func (*sink) ReplacedBy(staged connector.Staged) (names []string) {
	var p plan
	if json.Unmarshal(staged.Detail, &p) != nil {
		return nil // Publish refuses it
	}
	if p.Replaced.Null {
		names = append(names, nullPartition)
	}
	for _, span := range p.Replaced.Spans {
		names = append(names, span.name())
	}
	return names
}

// Locator implements [connector.Partitioned].
func (s *sink) Locator(ctx context.Context) (func(*record.Batch, int) string, error) {
	t, err := s.find(ctx)
	if err != nil {
		return nil, err
	}
	at := s.schema.Index(t.Partitioning.Column)
	if at < 0 {
		return nil, nil
	}
	return func(batch *record.Batch, row int) string {
		col := &batch.Columns[at]
		if col.IsNull(row) {
			return nullPartition
		}
		span, _ := t.Partitioning.spanOf(col.Type, col.Ints[row])
		return span.name()
	}, nil
}
