package bigquery

import (
	"context"
	"io"
	"time"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/format/avro"
	"github.com/kakehi/kakehi/internal/record"
)

// driver makes BigQuery's calls, on the service or on the local store. It holds none of the sink's rules.
// A refusal is an [*apiError], or from the Write API a [*streamError].
// After any other error, or one that may pass, a call may or may not have taken effect.
type driver interface {
	// realm tells apart tables of the same name that different drivers reach. It is empty for BigQuery itself.
	realm() string

	datasetLocation(ctx context.Context, name tableName) (string, error)
	createDataset(ctx context.Context, name tableName, location string) error

	table(ctx context.Context, name tableName) (*table, error)
	createTable(ctx context.Context, name tableName, spec tableSpec) error
	deleteTable(ctx context.Context, name tableName) error
	// setLabel changes one label, if the table still has that etag.
	setLabel(ctx context.Context, name tableName, key, value, etag string) error
	// readPage replaces the rows of a batch of the table's schema with the next few of the table.
	// It returns the token of the page that follows, or "" after the last.
	readPage(ctx context.Context, name tableName, p page, batch *record.Batch) (string, error)

	// startLoad and startMerge return once the job is accepted. An id can be used once.
	startLoad(ctx context.Context, ref jobRef, l load) error
	startMerge(ctx context.Context, ref jobRef, m merge) error
	job(ctx context.Context, ref jobRef) (*job, error)

	// The Write API's calls are made one at a time. createStream makes a buffered stream.
	createStream(ctx context.Context, name tableName) (stream string, err error)
	// appendRows adds all the rows, or none if it lists bad ones.
	appendRows(ctx context.Context, a appendRequest) (bad []rowError, err error)
	// flushStream makes a stream's rows visible, up to the offset and with it.
	flushStream(ctx context.Context, stream string, offset int64) error

	close() error
}

// tableSpec is what a table is created with. The local store keeps it as JSON.
type tableSpec struct {
	Schema       record.Schema     `json:"schema"`
	Partitioning Partitioning      `json:"partitioning,omitzero"`
	Clustering   []string          `json:"clustering,omitempty"`
	PrimaryKey   []string          `json:"primary_key,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	// Expires is in Unix seconds, or 0 for never.
	Expires       int64  `json:"expires,omitempty"`
	EncryptionKey string `json:"-"`
}

type table struct {
	tableSpec
	// kind is plainTable, or BigQuery's word for a view or the like.
	kind     string
	location string
	created  string // digits
	etag     string
	hasRows  bool
	// young says that it was made in the last few minutes.
	young bool
	// needsFilter says that each query must filter by the partitioning column.
	needsFilter bool
	// partitionLife is how old a partition's time may get before it is deleted, or 0 for any age.
	partitionLife time.Duration
}

const plainTable = "TABLE"

type page struct {
	token string // empty for the first
	limit int    // the most rows, or 0 for as many as come
}

type jobRef struct{ project, location, id string }

// load puts the rows of Avro files in a table that exists, and leaves the table's schema as it is.
type load struct {
	table tableName
	paths []string
	// write is Append, Replace or IfEmpty.
	write WriteMode
	// defaulted names the table's columns that have a default value and are not in the files.
	defaulted []string
}

// merge deletes rows of the target and adds all those of the source, or else upserts them, as one change.
type merge struct {
	target, source tableName
	// columns are the target's. The source has them in that order, under their Avro names.
	columns record.Schema

	deleteAll bool
	// If partitionColumn is set, the rows that lie in the replaced partitions are deleted.
	partitionColumn *record.Field
	replaced        partitions

	// by is set for an upsert, whose source has the order columns too.
	by *upsert

	// filterColumn is set for a target that takes no query without a filter by that column.
	filterColumn string
}

// rowLayout describes the rows of a request.
type rowLayout struct {
	schema     record.Schema
	descriptor *descriptorpb.DescriptorProto
}

func (l *rowLayout) hasChanges() bool { return l.schema.Index(changeColumns[0].Name) >= 0 }

type appendRequest struct {
	table tableName
	// stream is empty for the table's default stream, which takes no offset.
	stream string
	offset int64
	layout *rowLayout
	rows   [][]byte
}

// rowError is BigQuery's account of one bad row of a request.
type rowError struct {
	index   int
	message string
}

type job struct {
	done bool
	// failure is why a job that is done changed nothing.
	failure *apiError
	// rows counts the rows that it added.
	rows int64
}

// open reads the load's files as one.
func (l load) open(ctx context.Context, blobs *blob.Store) (io.ReadCloser, error) {
	if len(l.paths) == 1 {
		return blobs.OpenWhole(ctx, l.paths[0])
	}
	joined, out := io.Pipe()
	joiner := avro.Joiner{Out: out}
	add := func(path string) error {
		file, err := blobs.OpenWhole(ctx, path)
		if err != nil {
			return err
		}
		defer file.Close()
		return joiner.Add(file)
	}
	go func() {
		var err error
		for i := 0; i < len(l.paths) && err == nil; i++ {
			err = add(l.paths[i])
		}
		out.CloseWithError(err)
	}()
	return joined, nil
}
