package bigquery

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/format/avro"
	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/retry"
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

// streamError is the Write API's account of a failed call.
type streamError struct {
	code    codes.Code
	message string
	// extraColumns says that the rows have columns which the table is not known to have.
	extraColumns bool
}

var streamRemedies = map[codes.Code]string{
	codes.PermissionDenied: "a stream needs roles/bigquery.dataEditor on the table, and bigquerystorage.googleapis.com enabled",
	codes.Unauthenticated:  remedies["authError"],
}

func (e *streamError) Error() string {
	if remedy, ok := streamRemedies[e.code]; ok {
		return e.message + "; " + remedy
	}
	return e.message
}

// GRPCStatus lets [status.Code] and [retry.Transient] read the code.
func (e *streamError) GRPCStatus() *status.Status { return status.New(e.code, e.message) }

type job struct {
	done bool
	// failure is why a job that is done changed nothing.
	failure *apiError
	// rows counts the rows that it added.
	rows int64
}

// apiError is BigQuery's account of a refused call or a failed job.
type apiError struct {
	// Status is the HTTP status of a call, and 0 for a job.
	Status  int    `json:"-"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// changesBarDML is in BigQuery's refusal of a MERGE on a table under change data capture, which has no reason of its own.
const changesBarDML = "tables that had UPSERT streams"

func (e *apiError) Error() string {
	if strings.Contains(e.Message, changesBarDML) {
		return e.Message + "; load the files into another table"
	}
	if remedy, ok := remedies[e.Reason]; ok {
		return e.Message + "; " + remedy
	}
	return e.Message
}

var passingReasons = []string{
	"backendError", "internalError", "rateLimitExceeded", "jobBackendError", "jobInternalError", "jobRateLimitExceeded",
}

// mayPass reports whether the same call or job may succeed later.
func (e *apiError) mayPass() bool {
	return slices.Contains(passingReasons, e.Reason) || retry.Transient(e)
}

var remedies = map[string]string{
	"accessDenied": "a load needs roles/bigquery.jobUser on the table's project and roles/bigquery.dataEditor on its dataset, " +
		"and creating a dataset needs roles/bigquery.user",
	"accessNotConfigured": "run: gcloud services enable bigquery.googleapis.com",
	"authError":           gcp.Login,
	"billingNotEnabled":   "enable billing for the project",
	"quotaExceeded":       "run again once the quota is replenished, or load less often",
}

// Unwrap lets package retry read the status.
func (e *apiError) Unwrap() error { return &googleapi.Error{Code: e.Status} }

func hasStatus(err error, code int) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.Status == code
}

func isNotFound(err error) bool  { return hasStatus(err, http.StatusNotFound) }
func isDuplicate(err error) bool { return hasStatus(err, http.StatusConflict) }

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
