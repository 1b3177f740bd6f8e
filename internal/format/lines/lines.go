// Package lines reads a file in which each line is a row. A line ends with LF, CRLF or a lone CR.
package lines

import (
	"github.com/kakehi/kakehi/internal/charset"
	"github.com/kakehi/kakehi/internal/format"
	"github.com/kakehi/kakehi/internal/format/textio"
	"github.com/kakehi/kakehi/internal/record"
)

// Schema is that of the rows from [NewDecoder].
var Schema = record.Schema{{Name: "data", Type: record.String}}

// NewDecoder returns a decoder that makes a row of each line, empty ones too.
func NewDecoder(enc *charset.Encoding) format.Decoder {
	return NewRowDecoder("lines", Schema, enc, func(bool) ParseFunc {
		return func(batch *record.Batch, line []byte, origin record.Origin) error {
			batch.Columns[0].AppendBytes(line)
			batch.EndRow(origin)
			return nil
		}
	})
}

// ParseFunc gets one line as valid UTF-8 without its ending, which lasts until it returns. It calls EndRow or
// Reject on the batch, or neither to pass the line over. An error ends the file as a [format.LineError].
type ParseFunc func(batch *record.Batch, line []byte, origin record.Origin) error

// NewRowDecoder returns a decoder for a format with one row a line.
// newParse is called once for each range, and told if that is the file's first.
func NewRowDecoder(formatName string, schema record.Schema, enc *charset.Encoding, newParse func(first bool) ParseFunc) format.Decoder {
	return &decoder{formatName: formatName, enc: enc, newParse: newParse, outputs: textio.NewOutputs(schema)}
}

type decoder struct {
	formatName string
	enc        *charset.Encoding
	newParse   func(first bool) ParseFunc
	outputs    *textio.Outputs
}

func (d *decoder) Decode(file format.File, r format.Range, emit func(*record.Batch) error) (format.Extent, error) {
	w, err := textio.Open(file, d.enc, r)
	if err != nil {
		return format.Extent{Start: r.Start}, err
	}
	defer w.Close()
	r, err = w.Enter(r)
	extent := format.Extent{Start: r.Start}
	if err != nil {
		return extent, err
	}
	layout := &record.Layout{Format: d.formatName, Encoding: w.Encoding.Name()}
	out := d.outputs.Open(w, layout, emit)
	if extent.Lines, err = read(w, r.End, d.newParse(r.Start == 0), out); err == nil {
		extent.End, err = w.Boundary()
	}
	return extent, out.Close(err)
}

// read parses the lines that start before end, and counts them.
func read(w *textio.Window, end int64, parse ParseFunc, out *textio.Output) (lines int64, err error) {
	text := w.Encoding.NewDecoder()
	var decoded []byte
	for w.Offset() < end {
		offset := w.Offset()
		raw, ok, err := w.Line()
		if !ok {
			return lines, textio.AtLine(lines+1, err)
		}
		lines++
		origin := record.Origin{Offset: offset, Line: lines, Raw: raw}
		line := raw
		if !text.Unchanged(raw) {
			decoded, err = text.Append(decoded[:0], raw)
			line = decoded
		}
		if err != nil {
			out.Batch.Reject(record.BadRow{Origin: origin, Reason: err.Error()})
		} else if err := parse(out.Batch, line, origin); err != nil {
			return lines, &format.LineError{Line: lines, Err: err}
		}
		if err := out.Added(1, len(raw)); err != nil {
			return lines, err
		}
	}
	return lines, nil
}
