package record

import (
	"fmt"
	"strconv"
	"time"
)

// Batch is a run of rows from one input, held by column.
type Batch struct {
	Schema  Schema
	Columns []Column
	// Origins has an entry for each row.
	Origins []Origin
	// Bad lists the rows of this run that could not be read. They are in no column.
	Bad []BadRow
	// Layout describes the input. It does not change, and may be kept.
	Layout *Layout
	// Source is set by the engine before any step or sink sees the batch. It may be kept.
	Source *Source
	// Passed counts the messages of this run that rightly give no row, such as tombstones.
	Passed int
}

// NewBatch returns an empty batch.
func NewBatch(schema Schema) *Batch {
	return &Batch{Schema: schema, Columns: newColumns(schema)}
}

// Len returns the number of rows, bad ones aside.
func (b *Batch) Len() int { return len(b.Origins) }

// EndRow completes a row, once each column has had its value appended.
func (b *Batch) EndRow(origin Origin) { b.Origins = append(b.Origins, origin) }

// Reject takes back what was appended since the last complete row, and lists bad instead.
func (b *Batch) Reject(bad BadRow) {
	b.Truncate(b.Len())
	b.Bad = append(b.Bad, bad)
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.Truncate(0)
	b.Bad, b.Passed = b.Bad[:0], 0
}

// Truncate keeps only the first rows.
func (b *Batch) Truncate(rows int) {
	b.Origins = b.Origins[:rows]
	for i := range b.Columns {
		b.Columns[i].Truncate(rows)
	}
}

// Origin places a row in its input.
type Origin struct {
	// Offset identifies the row within the input, however the input was split: its first byte, or its row number.
	Offset int64
	// Line is where the row starts, from 1 at the start of the range that was read.
	Line int64
	// Raw is the row as it stood in the input. It lasts only as long as the batch's contents.
	Raw []byte
	// Message is set for a row of a stream. It lasts as long as Raw.
	Message *Message
}

// Source is the file or the stream that rows came from.
type Source struct {
	// File and Modified are zero for a stream.
	File     string
	Modified time.Time
	// ID tells this version of the file from every other.
	ID string
	// Rank grows from each file of a load to the next. With an origin's Offset, it orders the load's rows.
	Rank int64
	// LinesBefore is added to an origin's Line. It is right once the rows are flushed, or at once if a step reads it.
	LinesBefore int64
	Layout      *Layout
	// Reread, if set, returns the Raw of the row at an offset once more, so that a sink need not keep it.
	Reread func(offset int64) ([]byte, error)
}

// RowID names a row, and is the same each time that the row is read.
func (s *Source) RowID(origin *Origin) string {
	if origin.Message != nil {
		return origin.Message.Identity()
	}
	return s.ID + "-" + strconv.FormatInt(origin.Offset, 10)
}

// Layout is what it takes to read a row's Raw bytes again.
type Layout struct {
	// Member names the file within an archive, if there is one.
	Member    string
	Format    string
	Encoding  string
	Delimiter string
	// Width counts the cells of a delimited row.
	Width int
	// Header holds the header rows as they stood in the input.
	Header []byte
	// Unused names the input's columns that the schema leaves out.
	Unused []string
	// UnusedMembers names the files of the same archive that are not read.
	UnusedMembers []string
}

// BadRow is a row that cannot be read or written without bending it.
type BadRow struct {
	Origin
	// Column is the path of the field at fault, such as "items[2].price". It is empty if the whole row is.
	Column string
	// Reason gives the value, the cause and the remedy.
	Reason string
	// Fatal says that a step failed, through no fault of the row. It stops the run, rejects or not.
	Fatal bool
}

// Describe gives the column, if there is one, and the reason.
func (b *BadRow) Describe() string {
	if b.Column == "" {
		return b.Reason
	}
	return fmt.Sprintf("column %q: %s", b.Column, b.Reason)
}
