package bigquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	write "cloud.google.com/go/bigquery/storage/apiv1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/gcp"
	"github.com/kakehi/kakehi/internal/retry"
)

const (
	// callTimeout bounds a call that carries no file. Without one, the client tries again for ever.
	callTimeout = 40 * time.Second
	// slowCall is how long a call may take before the log tells of it. The client says nothing while it tries again.
	slowCall = 4 * time.Second
	// uploadChunk is how much of a file is held in memory, and sent again after a fault.
	uploadChunk = 8 << 20
	// youth is how long the Write API is given to learn of a new table.
	youth = 5 * time.Minute
)

// cloudDriver calls BigQuery through Google's client.
type cloudDriver struct {
	client   *bigquery.Client
	options  []option.ClientOption
	emulated bool
	blobs    *blob.Store
	reader   *rowReader // nil until rows are read
	log      *slog.Logger
	slowCall time.Duration
	// restCaller and writeCaller are apart since each API has a token of its own.
	restCaller, writeCaller retry.Caller

	writeEmulator string                     // empty for BigQuery itself
	write         *write.BigQueryWriteClient // nil until rows are streamed
	connection    appendConnection
	unmet         int // appends in a row that have failed a precondition
}

const (
	restEmulatorVariable  = "BIGQUERY_EMULATOR_HOST"
	writeEmulatorVariable = "BIGQUERY_STORAGE_EMULATOR_HOST"
)

// emulator holds where each API is served, as host:port or as a URL. The zero value is BigQuery itself.
type emulator struct{ rest, write string }

// newCloudDriver reaches either BigQuery or an emulator, and never some of each.
func newCloudDriver(ctx context.Context, project string, e emulator, blobs *blob.Store, log *slog.Logger) (*cloudDriver, error) {
	d := &cloudDriver{emulated: e.rest != "", blobs: blobs, log: log, slowCall: slowCall, options: []option.ClientOption{option.WithScopes(bigquery.Scope)}}
	if d.emulated {
		const root = "/bigquery/v2"
		endpoint := strings.TrimSuffix(strings.TrimRight(gcp.EmulatorURL(e.rest), "/"), root) + root + "/"
		d.options = []option.ClientOption{option.WithEndpoint(endpoint), option.WithoutAuthentication()}
		address, err := url.Parse(gcp.EmulatorURL(cmp.Or(e.write, e.rest)))
		if err != nil {
			return nil, fault.Usage(fmt.Errorf("the BigQuery emulator's address: %w; give host:port", err))
		}
		d.writeEmulator = "http://" + address.Host // never empty, which would mean the real one
	} else if e.write != "" {
		return nil, fault.Usage(fmt.Errorf("%s is set, so a real table would be marked as having rows that went to an emulator; set %s too, or neither",
			writeEmulatorVariable, restEmulatorVariable))
	}
	var err error
	// The client refreshes its credentials with this context, and may be used after the caller's has ended.
	if d.client, err = bigquery.NewClient(context.WithoutCancel(ctx), project, d.options...); err != nil {
		return nil, gcp.ConnectError("BigQuery", err)
	}
	return d, nil
}

func (d *cloudDriver) realm() string {
	if d.emulated {
		return "emulator:"
	}
	return ""
}

func (d *cloudDriver) close() error {
	if d.write == nil {
		return d.client.Close()
	}
	d.disconnect()
	return errors.Join(d.write.Close(), d.client.Close())
}

func (d *cloudDriver) datasetOf(name tableName) *bigquery.Dataset {
	return d.client.DatasetInProject(name.Project, name.Dataset)
}

func (d *cloudDriver) tableOf(name tableName) *bigquery.Table {
	return d.datasetOf(name).Table(name.Table)
}

// call makes a request of the REST API.
func (d *cloudDriver) call(ctx context.Context, request func(context.Context) error) error {
	return d.restCaller.Judge(translate(d.callWithin(ctx, callTimeout, request)))
}

func (d *cloudDriver) callWithin(ctx context.Context, timeout time.Duration, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer time.AfterFunc(d.slowCall, func() { d.log.Warn("BigQuery is slow or out of reach; still trying", "waited", d.slowCall) }).Stop()
	return request(ctx)
}

// translate turns a refusal into an [*apiError].
func translate(err error) error {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	e := &apiError{Status: refusal.Code, Message: cmp.Or(refusal.Message, http.StatusText(refusal.Code))}
	if len(refusal.Errors) > 0 {
		e.Reason = refusal.Errors[0].Reason
	}
	return e
}

func (d *cloudDriver) datasetLocation(ctx context.Context, name tableName) (location string, err error) {
	err = d.call(ctx, func(ctx context.Context) error {
		metadata, err := d.datasetOf(name).Metadata(ctx)
		if err == nil {
			location = metadata.Location
		}
		return err
	})
	return location, err
}

func (d *cloudDriver) createDataset(ctx context.Context, name tableName, location string) error {
	return d.call(ctx, func(ctx context.Context) error {
		return d.datasetOf(name).Create(ctx, &bigquery.DatasetMetadata{Location: location})
	})
}

func (d *cloudDriver) metadata(ctx context.Context, name tableName) (metadata *bigquery.TableMetadata, err error) {
	err = d.call(ctx, func(ctx context.Context) error {
		metadata, err = d.tableOf(name).Metadata(ctx)
		return err
	})
	return metadata, err
}

func (d *cloudDriver) table(ctx context.Context, name tableName) (*table, error) {
	metadata, err := d.metadata(ctx, name)
	if err != nil {
		return nil, err
	}
	if metadata.Location == "" { // an emulator may give it only for the dataset
		if metadata.Location, err = d.datasetLocation(ctx, name); err != nil {
			return nil, err
		}
	}
	spec, err := specFromCloud(metadata)
	t := &table{
		tableSpec: spec, kind: string(metadata.Type), location: metadata.Location, etag: metadata.ETag,
		created: strconv.FormatInt(metadata.CreationTime.UnixMilli(), 10),
		hasRows: metadata.NumRows > 0 || metadata.StreamingBuffer != nil,
		young:   time.Since(metadata.CreationTime) < youth, needsFilter: metadata.RequirePartitionFilter,
	}
	if p := metadata.TimePartitioning; p != nil {
		t.partitionLife = p.Expiration
	}
	return t, err
}

func (d *cloudDriver) createTable(ctx context.Context, name tableName, spec tableSpec) error {
	return d.call(ctx, func(ctx context.Context) error { return d.tableOf(name).Create(ctx, specToCloud(spec)) })
}

func (d *cloudDriver) deleteTable(ctx context.Context, name tableName) error {
	return d.call(ctx, d.tableOf(name).Delete)
}

func (d *cloudDriver) setLabel(ctx context.Context, name tableName, key, value, etag string) error {
	var update bigquery.TableMetadataToUpdate
	update.SetLabel(key, value)
	return d.call(ctx, func(ctx context.Context) error {
		_, err := d.tableOf(name).Update(ctx, update, etag)
		return err
	})
}

// WRITE_TRUNCATE would replace the schema too, and with it descriptions, policy tags and constraints.
var dispositions = map[WriteMode]bigquery.TableWriteDisposition{
	Append: bigquery.WriteAppend, Replace: bigquery.WriteTruncateData, IfEmpty: bigquery.WriteEmpty,
}

func (d *cloudDriver) startLoad(ctx context.Context, ref jobRef, l load) error {
	metadata, err := d.metadata(ctx, l.table)
	if err != nil {
		return err
	}
	// A column gets its default value only if the job's schema lacks it.
	schema := slices.DeleteFunc(metadata.Schema, func(f *bigquery.FieldSchema) bool { return containsFold(l.defaulted, f.Name) })
	file := bigquery.FileConfig{SourceFormat: bigquery.Avro, Schema: schema}
	run := func(ctx context.Context, source bigquery.LoadSource) error {
		loader := d.tableOf(l.table).LoaderFrom(source)
		loader.JobIDConfig = ref.config()
		loader.CreateDisposition, loader.WriteDisposition = bigquery.CreateNever, dispositions[l.write]
		loader.UseAvroLogicalTypes = true
		loader.DecimalTargetTypes = []bigquery.DecimalTargetType{bigquery.NumericTargetType, bigquery.BigNumericTargetType}
		loader.MediaOptions = []googleapi.MediaOption{googleapi.ContentType("application/octet-stream"), googleapi.ChunkSize(uploadChunk)}
		_, err := loader.Run(ctx)
		return err
	}
	if d.blobs.Remote(l.paths[0]) {
		source := &bigquery.GCSReference{URIs: l.paths, FileConfig: file}
		return d.call(ctx, func(ctx context.Context) error { return run(ctx, source) })
	}
	contents, err := l.open(ctx, d.blobs)
	if err != nil {
		return err
	}
	defer contents.Close()
	source := bigquery.NewReaderSource(contents)
	source.FileConfig = file
	return d.restCaller.Judge(translate(run(ctx, source)))
}

func (d *cloudDriver) startMerge(ctx context.Context, ref jobRef, m merge) error {
	query := d.client.Query(m.sql())
	query.JobIDConfig = ref.config()
	return d.call(ctx, func(ctx context.Context) error {
		_, err := query.Run(ctx)
		return err
	})
}

func (r jobRef) config() bigquery.JobIDConfig {
	return bigquery.JobIDConfig{ProjectID: r.project, Location: r.location, JobID: r.id}
}

func (d *cloudDriver) job(ctx context.Context, ref jobRef) (*job, error) {
	var found *bigquery.Job
	err := d.call(ctx, func(ctx context.Context) (err error) {
		found, err = d.client.JobFromProject(ctx, ref.project, ref.id, ref.location)
		return err
	})
	if err != nil {
		return nil, err
	}
	status := found.LastStatus()
	j := &job{done: status != nil && status.Done()}
	if !j.done {
		return j, nil
	}
	if result, ok := errors.AsType[*bigquery.Error](status.Err()); ok {
		j.failure = &apiError{Reason: result.Reason, Message: describeFailure(result, status.Errors)}
	} else if status.Statistics != nil {
		switch details := status.Statistics.Details.(type) {
		case *bigquery.LoadStatistics:
			j.rows = details.OutputRows
		case *bigquery.QueryStatistics:
			if details.DMLStats != nil {
				j.rows = details.DMLStats.InsertedRowCount
			}
		}
	}
	return j, nil
}

// describeFailure adds a job's first few errors to its result, which often only points to them.
func describeFailure(result *bigquery.Error, all []*bigquery.Error) string {
	messages := []string{result.Message}
	for _, e := range all[:min(len(all), 4)] {
		if !slices.Contains(messages, e.Message) {
			messages = append(messages, e.Message)
		}
	}
	return strings.Join(messages, "; ")
}
