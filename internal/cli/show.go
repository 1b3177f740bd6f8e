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
	out io.Writer
	// page is nil if there is nothing to draw.
	page  *table.Table
	drawn bool
	text  []byte
}

func (p *tablePrinter) print(batch *record.Batch) error {
	const pageRows = 10_000
	if p.page == nil && (!p.drawn || batch.Len() > 0) {
		p.page = table.New(batch.Schema.Names(), 0)
	}
	for row := range batch.Len() {
		for i := range batch.Columns {
			p.text = appendCell(p.text[:0], &batch.Schema[i], &batch.Columns[i], row)
			p.page.Add(p.text)
		}
	}
	if p.page == nil || p.page.Rows() < pageRows {
		return nil
	}
	return p.end()
}

func (p *tablePrinter) end() error {
	if p.page == nil {
		return nil
	}
	p.text = p.page.Append(p.text[:0])
	p.page, p.drawn = nil, true
	_, err := p.out.Write(p.text)
	return err
}

func appendCell(dst []byte, field *record.Field, column *record.Column, row int) []byte {
	switch {
	case column.IsNull(row):
		return append(dst, "NULL"...)
	case field.Mode == record.Repeated || field.Type == record.Record:
		return jsonl.ShapeOf(field.Children()).AppendValue(dst, column, row)
	default:
		return value.AppendText(dst, column, row)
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
