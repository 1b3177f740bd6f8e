package bigquery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/kakehi/kakehi/internal/format/avro"
	"github.com/kakehi/kakehi/internal/local"
	"github.com/kakehi/kakehi/internal/record"
)

// localJob is a job that is done. A local job has no other state.
type localJob struct {
	Failure *apiError `json:"failure,omitempty"`
	Rows    int64     `json:"rows"`
	// Staged is a file that the job's rows came from. It is there until its commit is finished.
	Staged string `json:"staged,omitempty"`
}

func (r jobRef) String() string { return r.project + ":" + strings.ToLower(r.location) + "." + r.id }

func (d *localDriver) job(ctx context.Context, ref jobRef) (*job, error) {
	var j localJob
	if err := d.get(ctx, local.Job, ref.String(), &j); err != nil {
		return nil, err
	}
	return &job{done: true, failure: j.Failure, rows: j.Rows}, nil
}

// runJob changes a table and records the job in one transaction. If the change is refused, it records that alone.
func (d *localDriver) runJob(ctx context.Context, ref jobRef, staged string, name tableName, change func(*tableEdit) error) error {
	var failure *apiError
	err := d.store.Update(ctx, func(tx *local.Tx) error {
		if err := insert(tx, local.Job, ref.String(), localJob{}); err != nil {
			return err
		}
		rows, err := editTable(tx, name, ref.location, change)
		if err != nil {
			failure, _ = errors.AsType[*apiError](err)
			return err
		}
		return errors.Join(tx.Put(local.Job, ref.String(), localJob{Rows: rows, Staged: staged}), d.forgetJobs(ctx, tx))
	})
	if failure == nil {
		return err
	}
	return d.store.Update(ctx, func(tx *local.Tx) error {
		return cmp.Or(insert(tx, local.Job, ref.String(), localJob{Failure: failure, Staged: staged}), d.forgetJobs(ctx, tx))
	})
}

// forgetJobs removes the old jobs that no run will ask for again. One of an unfinished commit would be run twice.
func (d *localDriver) forgetJobs(ctx context.Context, tx *local.Tx) error {
	names, err := tx.OlderNames(local.Job, d.keptJobs)
	for i := 0; i < len(names) && err == nil; i++ {
		var j localJob
		err = tx.Get(local.Job, names[i], &j)
		if _, gone := d.blobs.Stat(ctx, j.Staged); err == nil && errors.Is(gone, fs.ErrNotExist) {
			err = tx.Delete(local.Job, names[i])
		}
	}
	return err
}

func (d *localDriver) startLoad(ctx context.Context, ref jobRef, l load) error {
	file, err := l.open(ctx, d.blobs)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.runJob(ctx, ref, l.paths[0], l.table, func(e *tableEdit) error {
		e.table.Staged = l.paths[0]
		if l.write == IfEmpty && e.table.hasRows() {
			return refusal(http.StatusConflict, "duplicate", "table %s already has rows", l.table)
		}
		if l.write == Replace {
			if err := e.deleteAll(); err != nil {
				return err
			}
		}
		return e.addFile(file)
	})
}

func (d *localDriver) startMerge(ctx context.Context, ref jobRef, m merge) error {
	var source localTable
	if err := d.get(ctx, local.Table, m.source.String(), &source); err != nil && !isNotFound(err) { // the job fails for that
		return err
	}
	return d.runJob(ctx, ref, source.Staged, m.target, func(e *tableEdit) error {
		if e.table.Upserted {
			return invalid("a MERGE is not supported over %s", changesBarDML)
		}
		_, err := getTable(e.tx, m.source)
		if err == nil && m.by != nil {
			return e.upsert(m)
		}
		if err == nil && m.deleteAll {
			err = e.deleteAll()
		}
		if err == nil && m.partitionColumn != nil {
			err = e.deletePartitions(m.partitionColumn.Name, m.replaced)
		}
		if err != nil {
			return err
		}
		return eachChunk(e.tx, m.source.String(), math.MinInt64, math.MaxInt64, func(c local.Chunk) error { return e.addFile(bytes.NewReader(c.Data)) })
	})
}

// tableEdit is one job's or one request's change to a table.
type tableEdit struct {
	tx    *local.Tx
	name  tableName
	table *localTable
	// column is the position of the partitioning column, or -1.
	column int
	batch  *record.Batch // scratch

	added   int64
	touched *partitionSet // by the added rows
}

func newTableEdit(tx *local.Tx, name tableName) (*tableEdit, error) {
	t, err := getTable(tx, name)
	if err != nil {
		return nil, err
	}
	return &tableEdit{
		tx: tx, name: name, table: t, column: t.Schema.Index(t.Partitioning.Column),
		batch: record.NewBatch(t.Schema), touched: newPartitionSet(t.Partitioning, false),
	}, nil
}

func (e *tableEdit) save() error {
	t := e.table
	if e.touched.add(t.Partitions); e.touched.len() > maxTablePartitions {
		return invalid("a table has %d partitions at most; partition by a wider unit", maxTablePartitions)
	}
	t.Rows, t.Partitions = t.Rows+e.added, e.touched.list()
	return e.tx.Put(local.Table, e.name.String(), t)
}

// editTable makes a job's change.
func editTable(tx *local.Tx, name tableName, location string, change func(*tableEdit) error) (added int64, err error) {
	e, err := newTableEdit(tx, name)
	if err != nil {
		return 0, err
	}
	if !strings.EqualFold(location, e.table.Location) {
		return 0, refusal(http.StatusNotFound, "notFound", "dataset %s is not in %s", name.datasetName(), location)
	}
	if err := change(e); err != nil {
		return 0, err
	}
	if err := e.touched.checkJob(); err != nil {
		return 0, invalid("%v", err)
	}
	e.table.Revision++
	return e.added, e.save()
}

func (e *tableEdit) deleteAll() error {
	e.table.Rows, e.table.Upserted, e.table.Partitions = 0, false, partitions{}
	return errors.Join(e.tx.DeleteChunks(e.name.String()), e.tx.KeyedRows(e.name.String()).Delete())
}

// replace gives a chunk the batch's rows.
func (e *tableEdit) replace(id int64, batch *record.Batch) error {
	chunk, err := e.encodeChunk(batch)
	if err != nil {
		return err
	}
	chunk.ID = id
	return e.tx.SetChunk(chunk)
}

// addFile reads an Avro file through, and stores each of its blocks as it stands.
func (e *tableEdit) addFile(file io.Reader) error {
	reader, err := avro.NewReader(file, e.table.Schema)
	if err != nil {
		return invalid("%v", err)
	}
	for _, f := range reader.Absent() {
		if f.Default != "" {
			return refuseDefault(f.Name)
		}
	}
	var data []byte
	for {
		e.batch.Reset()
		if err := reader.Read(e.batch); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return invalid("%v", err)
		}
		data = reader.AppendFile(data[:0])
		if err := e.add(e.bounded(data, e.batch), e.batch); err != nil {
			return err
		}
	}
}

// deletePartitions reads only the chunks that may hold their rows.
// A chunk with a NULL spans every value, so any bounds find it.
func (e *tableEdit) deletePartitions(columnName string, gone partitions) error {
	column := e.table.Schema.Index(columnName)
	if column < 0 {
		return invalid("table %s has no column %q", e.name, columnName)
	}
	low, high := int64(math.MinInt64), int64(math.MinInt64)
	if spans := gone.Spans; len(spans) > 0 {
		low, high = spans[0].First, spans[len(spans)-1].Last
	}
	held := &e.table.Partitions
	held.Null = held.Null && !gone.Null
	held.Spans = slices.DeleteFunc(held.Spans, func(s span) bool { return slices.Contains(gone.Spans, s) })

	return eachChunk(e.tx, e.name.String(), low, high, func(chunk local.Chunk) error {
		if err := decodeChunk(chunk, e.batch); err != nil {
			return err
		}
		kept := e.batch.Pick(func(row int) bool { return !gone.holds(&e.batch.Columns[column], row) })
		e.table.Rows -= int64(e.batch.Len() - kept.Len())
		switch kept.Len() {
		case e.batch.Len():
			return nil
		case 0:
			return e.tx.DeleteChunk(chunk.ID)
		}
		return e.replace(chunk.ID, kept)
	})
}
