package step

import (
	"slices"

	"github.com/kakehi/kakehi/internal/record"
)

// Runner applies a chain to batches. It is for one goroutine.
type Runner struct {
	schema record.Schema
	steps  []func(*pass)
	pass   pass
	out    record.Batch
	// kept holds the rows that remain, when some do not.
	kept     *record.Batch
	keptRows []int
}

// pass is a batch on its way through the steps. A row that is filtered or bad keeps its place
// until the last step is done, so that the rows which remain are copied once at most.
type pass struct {
	// view has the input's rows, and the columns as they are after the steps so far.
	view     record.Batch
	gone     []bool
	filtered int
	bad      []badRow
}

type badRow struct {
	row            int
	column, reason string
	fatal          bool
}

// NewRunner returns a runner with buffers of its own.
func (c *Chain) NewRunner() *Runner {
	r := &Runner{schema: c.schema}
	for _, p := range c.plans {
		r.steps = append(r.steps, p.start())
	}
	return r
}

// Apply runs the steps over in, which it does not change, and counts the rows that were filtered out.
// The result shares what it can with in, and lasts as long as in's contents or until the next Apply.
// Its Bad lists only the rows that the steps found bad, in their order.
func (r *Runner) Apply(in *record.Batch) (out *record.Batch, filtered int) {
	r.out = record.Batch{Schema: r.schema, Columns: in.Columns, Origins: in.Origins, Bad: r.out.Bad[:0], Layout: in.Layout, Source: in.Source}
	if len(r.steps) == 0 {
		return &r.out, 0
	}

	p := &r.pass
	*p = pass{view: r.out, gone: append(p.gone[:0], make([]bool, in.Len())...), bad: p.bad[:0]}
	for _, step := range r.steps {
		step(p)
	}

	slices.SortFunc(p.bad, func(a, b badRow) int { return a.row - b.row })
	for _, bad := range p.bad {
		r.out.Bad = append(r.out.Bad, record.BadRow{Origin: in.Origins[bad.row], Column: bad.column, Reason: bad.reason, Fatal: bad.fatal})
	}
	r.out.Columns = p.view.Columns
	if p.filtered > 0 || len(p.bad) > 0 {
		r.compact()
	}
	return &r.out, p.filtered
}

// compact leaves the rows that are gone out of the result.
func (r *Runner) compact() {
	if r.kept == nil {
		r.kept = record.NewBatch(r.schema)
	}
	r.keptRows = r.keptRows[:0]
	for row, gone := range r.pass.gone {
		if !gone {
			r.keptRows = append(r.keptRows, row)
		}
	}
	r.kept.Reset()
	r.kept.AppendRows(&r.out, r.keptRows)
	r.out.Columns, r.out.Origins = r.kept.Columns, r.kept.Origins
}

func (p *pass) reject(row int, column, reason string) {
	p.gone[row] = true
	p.bad = append(p.bad, badRow{row: row, column: column, reason: reason})
}
