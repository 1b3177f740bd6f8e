package bigquery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
	"github.com/kakehi/kakehi/internal/verify"
)

func (w *world) inject(f bigquerytest.Fault) {
	injected := w.server.Inject(f)
	w.Cleanup(func() {
		if injected.Fired() == 0 {
			w.Errorf("the fault %+v never fired", f)
		}
	})
}

// inserted lists the job id of each jobs.insert.
func (w *world) inserted() (ids []string) {
	for _, r := range w.server.Requests() {
		if r.Op == "jobs.insert" {
			ids = append(ids, r.JobID)
		}
	}
	return ids
}

func TestPassingFaultsLeaveEachRowOnce(t *testing.T) {
	type faults = []bigquerytest.Fault
	for name, c := range map[string]struct {
		faults faults
		// inserts counts the calls, and ids the jobs that they name.
		inserts, ids int
	}{
		"a lost reply": {faults{{Op: "jobs.insert", LoseReply: true}}, 1, 1},
		"a lost reply, then 409": {faults{
			{Op: "jobs.insert", LoseReply: true}, {Op: "jobs.get", Skip: 1, Status: http.StatusNotFound, Reason: "notFound"},
		}, 2, 1},
		"a job not yet in sight": {faults{{Op: "jobs.get", Skip: 1, Times: 3, Status: http.StatusNotFound, Reason: "notFound"}}, 1, 1},
		"a token that is late":   {faults{{Op: "jobs.get", Times: 2, Status: http.StatusUnauthorized, Reason: "authError"}}, 1, 1},
		"503":                    {faults{{Op: "jobs.insert", Status: http.StatusServiceUnavailable, Reason: "backendError"}}, 2, 1},
		"a rate limit":           {faults{{Op: "jobs.insert", Status: http.StatusForbidden, Reason: "rateLimitExceeded"}}, 2, 1},
		"429 while waiting":      {faults{{Op: "jobs.get", Skip: 1, Times: 3, Status: http.StatusTooManyRequests}}, 1, 1},
		"a job that fails once":  {faults{{Op: "jobs.insert", JobError: "backendError"}}, 2, 2},
		"lost replies while creating": {faults{
			{Op: "datasets.insert", LoseReply: true}, {Op: "tables.insert", LoseReply: true},
		}, 1, 1},
	} {
		for worldName, newWorld := range map[string]func(testing.TB) *world{"upload": uploadWorld, "bucket": bucketWorld} {
			t.Run(name+"/"+worldName, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				for _, f := range c.faults {
					w.inject(f)
				}
				commit := w.stage(w.sink(Config{Location: "asia-northeast1"}, members), "1,")
				w.must(commit.publish(t.Context()))
				w.must(commit.publish(t.Context()))
				w.wantRows("1,")
				if ids := w.inserted(); len(ids) != c.inserts || len(slices.Compact(ids)) != c.ids {
					t.Errorf("inserted %q, want %d calls for %d jobs", w.inserted(), c.inserts, c.ids)
				}
				for _, r := range w.server.Requests() {
					if strings.HasPrefix(r.Op, "jobs.") && r.Location != "asia-northeast1" {
						t.Errorf("%+v lacks the dataset's location", r)
					}
				}
			})
		}
	}
}

func TestFailuresSayWhetherTheOutputIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		write   WriteMode
		fault   bigquerytest.Fault
		givenUp bool
		phrase  string
		rows    []string
	}{
		"a job fails":         {Append, bigquerytest.Fault{Op: "jobs.insert", JobError: "quotaExceeded"}, true, "quota is replenished", nil},
		"every job fails":     {Append, bigquerytest.Fault{Op: "jobs.insert", Times: -1, JobError: "internalError"}, true, "_try5 failed", nil},
		"a job is invalid":    {Append, bigquerytest.Fault{Op: "jobs.insert", Status: http.StatusBadRequest, Reason: "invalid"}, true, "starting job", nil},
		"no permission":       {Append, bigquerytest.Fault{Op: "jobs.insert", Status: http.StatusForbidden, Reason: "accessDenied"}, false, "roles/bigquery.jobUser", nil},
		"an outage":           {Append, bigquerytest.Fault{Op: "jobs.insert", Times: -1, Status: http.StatusBadGateway}, false, "starting job", nil},
		"a job out of sight":  {Append, bigquerytest.Fault{Op: "jobs.get", Skip: 1, Times: -1, Status: http.StatusTooManyRequests}, false, "looking up job", []string{"1,"}},
		"a wrong count":       {Append, bigquerytest.Fault{Op: "jobs.insert", MiscountRows: true}, false, "added 2 rows, but 1 were staged", []string{"1,"}},
		"a wrong staging":     {ReplacePartitions, bigquerytest.Fault{Op: "jobs.insert", MiscountRows: true}, true, "took 2 rows", nil},
		"the merge fails":     {ReplacePartitions, bigquerytest.Fault{Op: "jobs.insert", Skip: 1, JobError: "invalidQuery"}, true, "failed", nil},
		"the merge miscounts": {ReplacePartitions, bigquerytest.Fault{Op: "jobs.insert", Skip: 1, MiscountRows: true}, false, "added 2 rows", []string{"1,"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := uploadWorld(t)
			commit := w.stage(w.sink(Config{Write: c.write, PartitionBy: by("day")}, members), "1,")
			w.inject(c.fault)
			w.policy.Patience = time.Nanosecond
			err := commit.publish(t.Context())
			w.wantOutcome(err, c.givenUp, "project.d.t", c.phrase)
			if errors.Is(err, connector.ErrDoubtful) != (c.fault.MiscountRows && !c.givenUp) {
				t.Errorf("got %v, but only a wrong count in the table is doubtful", err)
			}
			w.wantRows(c.rows...)
		})
	}
}

func TestJobThatArrivesLateIsNotGivenUp(t *testing.T) {
	w := uploadWorld(t)
	c := w.stage(w.sink(Config{}, members), "1,")
	w.publishAndDie(c, 1)
	w.must(w.blobs.Remove(t.Context(), c.Files[0].Path))
	w.inject(bigquerytest.Fault{Op: "jobs.get", Status: http.StatusNotFound, Reason: "notFound"})
	w.must(c.publish(t.Context()))
	w.wantRows("1,")
}

// slow is a driver whose jobs seem to run on for some look-ups.
type slow struct {
	driver
	running func() bool
}

func (d slow) job(ctx context.Context, ref jobRef) (*job, error) {
	j, err := d.driver.job(ctx, ref)
	if err == nil && d.running() {
		return &job{}, nil
	}
	return j, err
}

func TestRunningJobIsAwaited(t *testing.T) {
	w := uploadWorld(t)
	c := w.stage(w.sink(Config{}, members), "1,")
	ctx, cancel := context.WithCancel(t.Context())
	looks := 0
	w.driver = slow{driver: w.driver, running: func() bool {
		if looks++; looks == 2 {
			cancel()
		}
		return looks < 5
	}}
	w.wantOutcome(c.publish(ctx), false, context.Canceled.Error())
	w.must(c.publish(t.Context()))
	if looks != 5 || len(w.inserted()) != 1 {
		t.Errorf("looked %d times at the jobs %q", looks, w.inserted())
	}
}

func TestFileIsUploadedInChunks(t *testing.T) {
	t.Parallel()
	w := uploadWorld(t)
	batch := record.NewBatch(record.Schema{{Name: "noise", Type: record.Bytes}})
	noise, random := make([]byte, 64<<10), rand.NewChaCha8([32]byte{})
	for row := range int64(uploadChunk/len(noise) + 1) {
		_, _ = random.Read(noise)
		batch.Columns[0].AppendBytes(noise)
		batch.EndRow(record.Origin{Offset: row})
	}
	c := w.stageBatch(w.sink(Config{}, batch.Schema), batch)
	w.inject(bigquerytest.Fault{Op: "upload.chunk", Times: 1, Status: http.StatusForbidden, Reason: "accessDenied"})
	w.wantOutcome(c.publish(t.Context()), false, "starting job")
	w.wantRows()
	w.must(c.publish(t.Context()))
	if !w.tableT().hasRows {
		t.Error("the table is empty")
	}
}

func TestLostReplyToAClaim(t *testing.T) {
	w := uploadWorld(t)
	w.givenTable("US", tableSpec{Schema: members})
	w.inject(bigquerytest.Fault{Op: "tables.patch", LoseReply: true})
	_, err := w.sink(Config{}, members).Claim(t.Context(), connector.Mark{Pipeline: "p", State: "s"})
	if got := w.tableT().Labels["kakehi-p"]; err != nil || got != "s" {
		t.Errorf("the label is %q: %v", got, err)
	}
}

func TestViewIsRefused(t *testing.T) {
	w := uploadWorld(t)
	w.must(w.driver.createDataset(t.Context(), tableT, "US"))
	w.must(w.driver.(*cloudDriver).tableOf(tableT).Create(t.Context(), &bigquery.TableMetadata{ViewQuery: "SELECT 1 AS id"}))
	_, err := w.sink(Config{}, members).Inspect(t.Context())
	verify.Error(t, err, "is of type VIEW")
}

func TestKindFollowsTheEnvironment(t *testing.T) {
	w := uploadWorld(t)
	t.Setenv("BIGQUERY_EMULATOR_HOST", strings.TrimPrefix(w.server.URL, "http://"))
	for key, dir := range map[string]string{"emulator:bigquery:project.d.t": "", "local:bigquery:project.d.t": t.TempDir()} {
		env := &connector.Env{
			LocalDir: dir, Blobs: w.blobs, Log: w.log, Project: func(context.Context) (string, error) { return "project", nil },
		}
		config := Kind.Sink()
		config.(*Config).Table = "d.t"
		s, err := config.Open(t.Context(), env, members, connector.FromLoad)
		w.must(err)
		destination, err := s.Inspect(t.Context())
		w.must(errors.Join(err, w.stageBatch(s, w.batch(members, "1,")).publish(t.Context()), s.Close()))
		rows := 0
		w.must(Kind.Show(t.Context(), env, "project:d.t", 0, func(batch *record.Batch) error {
			rows += batch.Len()
			return nil
		}))
		if rows != 1 || destination.Key != key || destination.Effect != connector.Appends {
			t.Errorf("%d rows in %+v, want 1 in %s", rows, destination, key)
		}
	}
}

// No load can make these values, so the server gives them as tabledata.list documents them.
func TestShowReadsTypesThatCannotBeLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/data") {
			fmt.Fprint(w, `{"rows": [{"f": [{"v": "-0-3 0 -0:0:0.5"}, {"v": {"f": [{"v": "[1704067200000000, UNBOUNDED)"}]}}]}]}`)
			return
		}
		fmt.Fprint(w, `{"type": "TABLE", "schema": {"fields": [{"name": "wait", "type": "INTERVAL"},
			{"name": "r", "type": "RECORD", "fields": [{"name": "valid", "type": "RANGE", "rangeElementType": {"type": "TIMESTAMP"}}]}]}}`)
	}))
	defer server.Close()
	t.Setenv("BIGQUERY_EMULATOR_HOST", server.URL)
	var got string
	env := &connector.Env{Blobs: blob.NewStore(""), Log: slog.New(slog.DiscardHandler)}
	err := Kind.Show(t.Context(), env, "project.d.t", 0, func(batch *record.Batch) error {
		got = fmt.Sprintf("%s %s", value.AppendText(nil, &batch.Columns[0], 0), value.AppendText(nil, &batch.Columns[1].Fields[0], 0))
		return nil
	})
	if want := "-0-3 0 -0:0:0.5 [2024-01-01T00:00:00Z, UNBOUNDED)"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
