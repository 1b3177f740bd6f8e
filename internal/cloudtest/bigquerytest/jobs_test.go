package bigquerytest_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"

	"github.com/kakehi/kakehi/internal/cloudtest/bigquerytest"
	"github.com/kakehi/kakehi/internal/verify"
)

func (f fixture) namedLoad(id, location string) *bigquery.Loader {
	loader := f.loader("t", f.ids(1), nil)
	loader.JobID, loader.Location = id, location
	return loader
}

func TestJobIDsAndLocations(t *testing.T) {
	f := setUp(t)
	job, err := f.namedLoad("one", "").Run(t.Context())
	verify.NoError(f, err)
	f.equal([]any{job.Location(), job.LastStatus().State}, []any{tokyo, bigquery.Running})
	f.refused(f.run(f.namedLoad("one", tokyo)), "duplicate", "409")
	f.refused(f.run(f.namedLoad("a.b", tokyo)), "invalid", "job ID")
	f.refused(f.run(f.namedLoad("two", "US")), "notFound", "location US")

	_, err = f.client.JobFromID(t.Context(), "one")
	f.refused(err, "notFound", "Job")
	_, err = f.wait(f.client.JobFromIDLocation(t.Context(), "one", tokyo))
	verify.NoError(f, err)
	requests := f.server.Requests()
	f.equal(requests[len(requests)-1], bigquerytest.Request{Op: "jobs.get", Location: tokyo, JobID: "one"})
	f.equal(f.idsIn("t"), "[1]")
}

func TestRefusalFault(t *testing.T) {
	f := setUp(t)
	fault := f.server.Inject(bigquerytest.Fault{Op: "jobs.insert", Skip: 1, Times: 2, Status: http.StatusForbidden, Reason: "accessDenied"})
	verify.NoError(f, f.run(f.namedLoad("a", tokyo)))
	f.refused(f.run(f.namedLoad("b", tokyo)), "accessDenied", "403")
	f.refused(f.run(f.namedLoad("b", tokyo)), "accessDenied", "403")
	verify.NoError(f, f.run(f.namedLoad("b", tokyo)))
	f.equal([]any{fault.Fired(), f.idsIn("t")}, "[2 [1 1]]")
}

func TestLostReplyAndHooks(t *testing.T) {
	f := setUp(t)
	verify.NoError(f, f.run(f.namedLoad("a", tokyo)))
	seen := make(chan uint64, 2)
	look := func() {
		if meta, err := f.dataset.Table("t").Metadata(t.Context()); err == nil {
			seen <- meta.NumRows
		}
	}
	f.server.Inject(bigquerytest.Fault{Op: "jobs.insert", LoseReply: true})
	f.server.Inject(bigquerytest.Fault{Op: "jobs.insert", Before: look, After: look})
	if err := f.run(f.namedLoad("b", tokyo)); err == nil {
		t.Fatal("the reply arrived")
	}
	f.equal([]uint64{<-seen, <-seen}, "[1 2]")
	f.refused(f.run(f.namedLoad("b", tokyo)), "duplicate", "409")
}

func TestJobFaults(t *testing.T) {
	f := setUp(t)
	f.server.Inject(bigquerytest.Fault{Op: "jobs.insert", Times: 2, JobError: "backendError"})
	f.server.Inject(bigquerytest.Fault{Op: "jobs.insert", Times: -1, MiscountRows: true})
	f.refused(f.run(f.namedLoad("a", tokyo)), "backendError", "Injected")
	_, err := f.query("MERGE d.t USING d.s ON FALSE WHEN MATCHED THEN DELETE")
	f.refused(err, "jobBackendError", "Injected")
	statistics, err := f.wait(f.namedLoad("b", tokyo).Run(t.Context()))
	verify.NoError(f, err)
	f.equal([]any{statistics.(*bigquery.LoadStatistics).OutputRows, f.idsIn("t")}, "[2 [1]]")
}

func TestResumableUploadSurvivesRefusedChunks(t *testing.T) {
	f := setUp(t)
	text := strings.Repeat("0123456789", 60_000)
	chunk := f.server.Inject(bigquerytest.Fault{Op: "upload.chunk", Skip: 1, Status: http.StatusServiceUnavailable})
	last := f.server.Inject(bigquerytest.Fault{Op: "jobs.insert", Status: http.StatusServiceUnavailable, Reason: "backendError"})
	verify.NoError(f, f.run(f.loader("t", f.oneValue(`"string"`, text), nil)))
	rows := f.rows("t")
	f.equal([]any{chunk.Fired(), last.Fired(), len(rows), rows[0][0] == text}, "[1 1 1 true]")
}

func TestRepeatedChunksCountOnce(t *testing.T) {
	f := setUp(t)
	post := func(url, contentRange string, body []byte) *http.Response {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
		verify.NoError(f, err)
		req.Header.Set("Content-Range", contentRange)
		reply, err := http.DefaultClient.Do(req)
		verify.NoError(f, err)
		f.equal(reply.StatusCode, http.StatusOK)
		return reply
	}
	started := post(f.server.URL+"/upload/bigquery/v2/projects/p/jobs?uploadType=resumable", "",
		[]byte(`{"configuration":{"load":{"sourceFormat":"AVRO","destinationTable":{"projectId":"p","datasetId":"d","tableId":"t"}}}}`))
	defer started.Body.Close()
	const cut = 256 << 10
	session, file := started.Header.Get("Location"), f.oneValue(`"bytes"`, make([]byte, cut))
	for range 2 {
		verify.NoError(f, post(session, fmt.Sprintf("bytes 0-%d/*", cut-1), file[:cut]).Body.Close())
	}
	for range 2 {
		verify.NoError(f, post(session, fmt.Sprintf("bytes %d-%d/%d", cut, len(file)-1, len(file)), file[cut:]).Body.Close())
	}
	f.equal(f.meta("t").NumRows, 1)
}
