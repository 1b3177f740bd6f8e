package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/status"
	"github.com/kakehi/kakehi/internal/table"
	"github.com/kakehi/kakehi/internal/value"
)

type showCommand struct {
	cloud cloudFlags
	limit int
	json  bool
}

func newShow() *cobra.Command {
	var c showCommand
	command := &cobra.Command{
		Use:   "show KIND NAME",
		Short: "Print a table, a collection, or the messages that wait in a subscription",
		Example: `  kakehi show bigquery sample.sample --local
  kakehi show bigquery my-project.sales.orders --limit 0 --json
  kakehi show firestore rides --local
  kakehi show pubsublite numbers-reader --location us-central1-a --project p`,
		Args: cobra.ExactArgs(2),
		RunE: c.run,
	}
	c.cloud.add(command)
	c.cloud.addWhere(command)
	command.Flags().IntVar(&c.limit, "limit", 20, "the most rows to print; 0 for all")
	command.Flags().BoolVar(&c.json, "json", false, "print JSON Lines")
	return command
}

func (c *showCommand) run(command *cobra.Command, args []string) error {
	kind, err := findKind("show", args[0])
	if err != nil {
		return err
	}
	if c.limit < 0 {
		return fault.Usage(errors.New("--limit is negative; give a count, or 0 for all"))
	}
	env, err := c.cloud.env(command, plainLog(command))
	if err != nil {
		return err
	}
	tuneCollector()
	var out printer = &tablePrinter{out: env.Stdout}
	if c.json {
		out = &jsonPrinter{out: env.Stdout}
	}
	// One row more than is printed tells whether there are more.
	limit, left, more := c.limit, c.limit, false
	if limit > 0 {
		limit++
	}
	err = kind.Show(command.Context(), env, args[1], limit, func(batch *record.Batch) error {
		if limit > 0 && batch.Len() > left {
			batch.Truncate(left)
			more = true
		}
		left -= batch.Len()
		return out.print(batch)
	})
	if err != nil {
		return err
	}
	if err := out.end(); err != nil || !more {
		return err
	}
	_, err = fmt.Fprintf(command.ErrOrStderr(), "only showing top %s; --limit 0 shows all\n", status.Plural(int64(c.limit), "row"))
	return err
}

type printer interface {
	print(*record.Batch) error
	end() error
}

// tablePrinter draws tables of up to a page of rows.
type tablePrinter struct {
	out    io.Writer
	header []string
	rows   [][]string
	drawn  bool
}

func (p *tablePrinter) print(batch *record.Batch) error {
	const page = 10_000
	p.header = batch.Schema.Names()
	for row := range batch.Len() {
		cells := make([]string, len(batch.Columns))
		for i := range cells {
			cells[i] = cellText(&batch.Schema[i], &batch.Columns[i], row)
		}
		p.rows = append(p.rows, cells)
	}
	if len(p.rows) < page {
		return nil
	}
	return p.end()
}

func (p *tablePrinter) end() error {
	if p.drawn && len(p.rows) == 0 {
		return nil
	}
	rows := p.rows
	p.rows, p.drawn = nil, true
	return table.Write(p.out, p.header, rows, 0)
}

func cellText(field *record.Field, column *record.Column, row int) string {
	switch {
	case column.IsNull(row):
		return "NULL"
	case field.Mode == record.Repeated || field.Type == record.Record:
		return string(jsonl.AppendValue(nil, field, column, row))
	default:
		return string(value.AppendText(nil, column, row))
	}
}

type jsonPrinter struct {
	out     io.Writer
	encoder format.Encoder
	part    format.Part
}

func (p *jsonPrinter) print(batch *record.Batch) (err error) {
	if p.encoder == nil {
		if p.encoder, err = jsonl.NewEncoder(p.out, batch.Schema); err != nil {
			return err
		}
		p.part = p.encoder.NewPart()
	}
	if _, err := p.part.Write(batch); err != nil {
		return err
	}
	return p.part.Flush()
}

func (p *jsonPrinter) end() error { return p.encoder.Close() }
