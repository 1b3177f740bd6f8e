// Package console is a sink that prints each trigger's rows as Spark's console does.
package console

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/table"
)

// Kind registers the console sink.
var Kind = connector.Kind{Name: "console", Sink: func() connector.SinkConfig { return &Config{Rows: 20, Truncate: true} }}

// Config is the console sink's part of the pipeline file.
type Config struct {
	Rows     int  `json:"rows" doc:"The most rows to print of each batch."`
	Truncate bool `json:"truncate" doc:"Cut cells to 20 characters."`
}

// Validate checks the count.
func (c *Config) Validate() error {
	if c.Rows < 0 {
		return fault.Keyf("rows", "rows is negative; give 0 or more")
	}
	return nil
}

// WritesStdout implements [connector.Printer].
func (*Config) WritesStdout() bool { return true }

// Check implements [connector.SinkConfig].
func (*Config) Check(record.Schema, connector.Feed) error { return nil }

// Open implements [connector.SinkConfig].
func (c *Config) Open(_ context.Context, env *connector.Env, schema record.Schema, _ connector.Feed) (connector.Sink, error) {
	return &sink{config: c, out: env.Stdout, schema: schema}, nil
}

type sink struct {
	connector.Direct
	config  *Config
	out     io.Writer
	schema  record.Schema
	batches int
}

func (*sink) Inspect(context.Context) (connector.Destination, error) {
	return connector.Destination{Name: "standard output", Key: "console", Effect: connector.Emits, Ordered: true}, nil
}

func (s *sink) Stage(context.Context, string) (connector.Stage, error) {
	const truncateAt = 20
	truncate := 0
	if s.config.Truncate {
		truncate = truncateAt
	}
	return &stage{sink: s, table: table.New(s.schema.Names(), truncate)}, nil
}

func (*sink) Close() error { return nil }

// stage gathers the first rows of a batch.
type stage struct {
	*sink
	table *table.Table
	more  bool
}

func (s *stage) NewPart() format.Part {
	return &part{stage: s, cells: record.NewColumn(&record.Field{Type: record.Bytes})}
}

func (*stage) Abort() {}

func (s *stage) Close() (connector.Staged, error) {
	// It is printed in one write, since pipelines share the output.
	text := s.table.Append(fmt.Appendf(nil, "%s\nBatch: %d\n%[1]s\n", strings.Repeat("-", 43), s.batches))
	s.batches++
	switch most := s.config.Rows; {
	case s.more && most == 1:
		text = append(text, "only showing top 1 row\n"...)
	case s.more:
		text = fmt.Appendf(text, "only showing top %d rows\n", most)
	}
	_, err := s.out.Write(append(text, '\n'))
	return connector.Staged{}, err
}

// part holds the text of the first rows' cells, and of one more row to tell that there are more.
type part struct {
	stage *stage
	cells record.Column
	rows  int
}

func (p *part) Write(batch *record.Batch) ([]record.BadRow, error) {
	for row := 0; row < batch.Len() && p.rows <= p.stage.config.Rows; row, p.rows = row+1, p.rows+1 {
		for i := range batch.Columns {
			p.cells.Data = appendCell(p.cells.Data, &batch.Schema[i], &batch.Columns[i], row)
			p.cells.EndBytes()
		}
	}
	return nil, nil
}

func (p *part) Size() int { return len(p.cells.Data) }

func (p *part) Flush() error {
	s := p.stage
	shown := min(p.rows, s.config.Rows-s.table.Rows())
	for cell := range shown * len(s.schema) {
		s.table.Add(p.cells.Bytes(cell))
	}
	s.more = s.more || shown < p.rows
	p.Drop()
	return nil
}

func (p *part) Drop() {
	p.cells.Truncate(0)
	p.rows = 0
}
