package bigquery

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

const maxPageRows = 10_000

// rowReader reads tabledata.list as the REST API gives it. The higher-level client
// fails on a RANGE inside a RECORD, and loses the sign of some INTERVALs.
type rowReader struct {
	api     *rest.Service
	parsers map[record.Type]*value.Parser
}

func (d *cloudDriver) readPage(ctx context.Context, name tableName, p page, batch *record.Batch) (string, error) {
	if d.reader == nil {
		api, err := rest.NewService(ctx, d.options...)
		if err != nil {
			return "", err
		}
		d.reader = &rowReader{api: api, parsers: map[record.Type]*value.Parser{}}
	}
	request := d.reader.api.Tabledata.List(name.Project, name.Dataset, name.Table).FormatOptionsUseInt64Timestamp(true).MaxResults(maxPageRows)
	if p.limit > 0 {
		request.MaxResults(int64(min(p.limit, maxPageRows)))
	}
	if p.token != "" {
		request.PageToken(p.token)
	}
	var list *rest.TableDataList
	err := d.call(ctx, func(ctx context.Context) (err error) {
		list, err = request.Context(ctx).Do()
		return err
	})
	if err != nil {
		return "", err
	}
	batch.Reset()
	var cells []any
	for _, row := range list.Rows {
		cells = cells[:0]
		for _, cell := range row.F {
			cells = append(cells, cell.V)
		}
		if err := d.reader.appendRecord(batch.Schema, batch.Columns, cells); err != nil {
			return "", err
		}
		batch.EndRow(record.Origin{})
	}
	return list.PageToken, nil
}

func (r *rowReader) appendRecord(schema record.Schema, columns []record.Column, cells []any) error {
	if len(cells) != len(schema) {
		return fmt.Errorf("a row has %d values for %d columns; if the table was being altered, try again", len(cells), len(schema))
	}
	for i, cell := range cells {
		if err := r.appendCell(&schema[i], &columns[i], cell); err != nil {
			return fmt.Errorf("column %q: %w", schema[i].Name, err)
		}
	}
	return nil
}

// appendCell takes NULL, a list as [{"v": element}], a RECORD as {"f": [{"v": field}]}, or any other value as text.
func (r *rowReader) appendCell(f *record.Field, col *record.Column, cell any) error {
	if cell == nil {
		col.AppendNull()
		return nil
	}
	if list, ok := cell.([]any); ok && col.Elements != nil {
		for _, element := range unwrap(list) {
			if err := r.appendCell(f, col.Elements, element); err != nil {
				return err
			}
		}
		col.EndList()
		return nil
	}
	if object, ok := cell.(map[string]any); ok && col.Elements == nil && f.Type == record.Record {
		fields, _ := object["f"].([]any)
		return r.appendRecord(f.Fields, col.Fields, unwrap(fields))
	}
	if text, ok := cell.(string); ok && col.Elements == nil && f.Type != record.Record {
		return r.appendText(f, col, text)
	}
	return fmt.Errorf("the value is no %s; if the table was being altered, try again", connector.TypeName(f))
}

func unwrap(cells []any) []any {
	for i, cell := range cells {
		object, _ := cell.(map[string]any)
		cells[i] = object["v"]
	}
	return cells
}

func (r *rowReader) appendText(f *record.Field, col *record.Column, text string) (err error) {
	switch f.Type {
	case record.String, record.Geography:
		col.AppendBytes([]byte(text))
	case record.Bytes:
		col.Data, err = base64.StdEncoding.AppendDecode(col.Data, []byte(text))
		col.EndBytes()
	case record.Timestamp:
		var micros int64
		micros, err = strconv.ParseInt(text, 10, 64)
		col.Ints = append(col.Ints, micros)
	case record.Range:
		var bounds []any
		for bound := range strings.SplitSeq(strings.Trim(text, "[)"), ", ") {
			if bounds = append(bounds, bound); bound == "UNBOUNDED" {
				bounds[len(bounds)-1] = nil
			}
		}
		return r.appendRecord(f.Children(), col.Fields, bounds)
	default:
		if r.parsers[f.Type] == nil {
			if r.parsers[f.Type], err = value.NewParser(&record.Field{Type: f.Type}, value.Options{}); err != nil {
				return err
			}
		}
		return r.parsers[f.Type].Append(col, []byte(text))
	}
	return err
}
