package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kakehi/kakehi/internal/cloudtest/dataflowtest"
	"github.com/kakehi/kakehi/internal/runner/submit"
	"github.com/kakehi/kakehi/internal/status"
)

// dataflowDesk is a desk whose Dataflow runs workers that reach the desk's servers, and share nothing else with it.
type dataflowDesk struct {
	*desk
	*cloud
	dataflow *dataflowtest.Server
	// deaths holds the crash points of the next attempts' workers.
	deaths chan string
}

func newDataflowDesk(t *testing.T) *dataflowDesk {
	d := &dataflowDesk{desk: newPrismDesk(t), deaths: make(chan string, 4)}
	d.cloud = d.useCloud()
	servers := slices.DeleteFunc(slices.Clone(d.env), func(pair string) bool { return strings.HasPrefix(pair, "GOOGLE_CLOUD_PROJECT=") })
	d.dataflow = dataflowtest.New(t, dataflowtest.Options{ReadObject: d.storage.Get, WorkerEnv: func() []string {
		select {
		case point := <-d.deaths:
			return append(slices.Clone(servers), "KAKEHI_KILL_AT="+point)
		default:
			return servers
		}
	}})
	d.env = append(d.env, "DATAFLOW_EMULATOR_HOST="+d.dataflow.URL)
	return d
}

func onDataflow(words ...string) []string {
	return append(words, "--runner", "dataflow", "--region", "asia-northeast1", "--temp_location", "gs://b/tmp/")
}

func (d *dataflowDesk) wantDeaths(n int) {
	d.t.Helper()
	equal(d.t, strings.Count(d.dataflow.WorkerOutput(), "crash point"), n)
}

func (d *dataflowDesk) bundles() int {
	d.t.Helper()
	names, err := d.storage.Names("b", "tmp/")
	d.must(err)
	return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, "/bundle") }))
}

type dataflowJob struct {
	submit.Status
	Summary *status.Summary
}

func (d *dataflowDesk) job(words ...string) []dataflowJob {
	d.t.Helper()
	p := d.run(slices.Concat([]string{"job"}, words, []string{"--region", "asia-northeast1", "--json"})...)
	return decodeAll[dataflowJob](d.t, splitLines(p.stdout.String()))
}

// detach submits p.yaml, and returns the job's id.
func (d *dataflowDesk) detach() string {
	d.t.Helper()
	p := d.run(onDataflow("run", "p.yaml", "--detach", "--json")...)
	return decodeAll[struct{ Job string }](d.t, splitLines(p.stdout.String()))[0].Job
}

// await waits for a condition, for which no process of ours is running.
func (d *dataflowDesk) await(what string, holds func() bool) {
	d.t.Helper()
	(&process{t: d.t}).await(what, holds)
}

// awaitEnd waits until the last job is in a state, or is done, as it is if its workers stop before the service is asked.
func (d *dataflowDesk) awaitEnd(state string) {
	d.t.Helper()
	d.await(state, func() bool {
		all := d.dataflow.Submissions()
		return slices.Contains([]string{state, "JOB_STATE_DONE"}, all[len(all)-1].Job.CurrentState)
	})
}

func TestDataflowLoadsTheExample(t *testing.T) {
	d := newDataflowDesk(t)
	d.copyExamples()
	d.storage.Put("b", "in.csv", []byte(d.read("examples/data/members_sjis.csv")))
	run := d.run("run", "examples/csv-to-bigquery.yaml", "-p", "input=gs://b/in.csv", "--project", "p",
		"--runner", "DataflowRunner", "--region", "asia-northeast1", "--job_name", "sample",
		"--service_account_email", "loader@p.iam.gserviceaccount.com", "--temp_location", "gs://b/tmp/")
	run.wantSaid("Dataflow: Worker pool stopped.", "read 5 rows")
	rows := d.show("bigquery", "sample.sample")
	equal(t, len(rows), 5)
	equal(t, rows[0], `{"name":"髙橋 楓","gen":1,"debut_date":"2018-08-01"}`)
	job := d.dataflow.Submissions()[0].Job
	equal(t, []string{job.Name[:7], job.Environment.ServiceAccountEmail, job.CurrentState}, []string{"sample-", "loader@p.iam.gserviceaccount.com", "JOB_STATE_DONE"})

	// A bad row ends as it does in one process, and the file's secrets stay out of the job.
	const secret = "s3cret-word"
	d.env = append(d.env, "PASSWORD="+secret)
	d.storage.Put("b", "bad.csv", []byte("n\n1\nx\n"))
	d.pipeline(tableSink("append"), `steps: [{filter: 'string(n) != params.word'}]`)
	d.write("p.yaml", strings.Replace(d.read("p.yaml"), "input: in/*.csv", `input: gs://b/bad.csv, word: "${env:PASSWORD}"`, 1))
	_, inProcess, _ := strings.Cut(d.fail(1, "bad.csv:3", "run", "p.yaml").stderr.String(), "kakehi: ")
	_, remote, _ := strings.Cut(d.fail(1, "bad.csv:3", onDataflow("run", "p.yaml")...).stderr.String(), "\nkakehi: ")
	equal(t, remote, inProcess)
	equal(t, d.tableRows(), nil)
	if sent := d.dataflow.Submissions()[1]; len(sent.Model) == 0 || bytes.Contains(slices.Concat(sent.Request, sent.Model), []byte(secret)) {
		t.Errorf("the secret is in the job:\n%s\n%q", sent.Request, sent.Model)
	}
	equal(t, d.bundles(), 0)

	// Workers die with a share staged, and with the load recorded.
	csv, want := numbers(0, 3000)
	d.storage.Put("b", "many.csv", []byte(csv))
	d.deaths <- "shared:2"
	d.deaths <- "recorded"
	counts := d.run(onDataflow("run", "p.yaml", "-p", "input=gs://b/many.csv", "--split_size", "4KiB", "--json")...).counts()
	d.wantDeaths(2)
	equal(t, counts.Sinks[0].Written, 3000)
	equal(t, sorted(d.tableRows()), sorted(want))
}

func TestDataflowStreamOutlivesAWorkerAndDrains(t *testing.T) {
	d := newDataflowDesk(t)
	d.write("p.yaml", "source: {rate: {rows_per_second: 200}}\nsteps: [{rename: {value: n}}]\nsinks: [{file: {path: gs://b/out/}}]\n")
	rows := func() []string { return d.cloud.lines(d.desk, "out/part-") }
	d.deaths <- "recorded"
	id := d.detach()
	d.await("a commit of the second worker", func() bool {
		parts, err := d.storage.Names("b", "out/part-")
		d.must(err)
		return len(parts) >= 2
	})
	d.wantDeaths(1)
	listed := d.job("list")
	equal(t, fmt.Sprint(len(listed), listed[0].ID, listed[0].State), fmt.Sprint(1, id, "running"))
	equal(t, d.dataflow.Submissions()[0].Job.Type, "JOB_TYPE_STREAMING")

	d.job("drain", id)
	d.awaitEnd("JOB_STATE_DRAINED")
	ended := d.job("status", id)[0]
	if !ended.Ended || ended.Summary == nil || ended.Summary.Error != "" {
		t.Fatalf("the drained job is %+v", ended)
	}
	audit(t, "the folder", rows(), int(ended.Summary.Sinks[0].Written))
	if said := d.run("job", "status", id, "--region", "asia-northeast1").stdout.String(); !strings.Contains(said, "|"+id+"|") || !strings.Contains(said, " written") {
		t.Errorf("job status printed:\n%s", said)
	}

	// The next job carries on, and is cancelled.
	id = d.detach()
	d.await("the next job's rows", func() bool { return int64(len(rows())) > ended.Summary.Sinks[0].Written })
	d.job("cancel", id)
	d.awaitEnd("JOB_STATE_CANCELLED")
	audit(t, "the folder", rows(), len(rows()))
	equal(t, d.bundles(), 0)
}

func TestDataflowCancelRemovesTheBundle(t *testing.T) {
	d := newDesk(t)
	held := &dataflowDesk{desk: d, cloud: d.useCloud()}
	held.dataflow = dataflowtest.New(t, dataflowtest.Options{ReadObject: held.storage.Get})
	d.env = append(d.env, "DATAFLOW_EMULATOR_HOST="+held.dataflow.URL)
	// No worker runs, so the header of one will do.
	d.write("worker", "\x7fELF\x02\x01\x01"+strings.Repeat("\x00", 11)+"\x3e\x00\x01"+strings.Repeat("\x00", 43))
	held.storage.Put("b", "in.csv", []byte("n\n1\n"))
	d.pipeline(tableSink("append"))
	d.run(onDataflow("run", "p.yaml", "-p", "input=gs://b/in.csv", "--detach", "--worker_binary", "worker")...)
	id := held.dataflow.Submissions()[0].Job.Id
	d.fail(1, "has not started yet", "job", "drain", id, "--region", "asia-northeast1")
	equal(t, held.bundles(), 1)
	equal(t, held.job("cancel", id)[0].State, "cancelling")
	equal(t, held.bundles(), 0)
}

func TestDataflowRefusesBeforeSubmitting(t *testing.T) {
	d := newDataflowDesk(t)
	d.storage.Put("b", "in.csv", []byte("n\n1\n"))
	d.pipeline(tableSink("append"))
	d.fail(2, "--region", "run", "p.yaml", "--runner", "dataflow").wantSaid("--temp_location")
	d.fail(2, "gs://", onDataflow("run", "p.yaml")...).wantSaid("p.yaml:")
	d.fail(2, "not a program for linux/amd64", onDataflow("run", "p.yaml", "-p", "input=gs://b/in.csv", "--worker_binary", "p.yaml")...)
	d.fail(2, "--region", "job", "list")
	d.fail(2, "dataflow or dataproc", "job", "list", "--runner", "spark")
	equal(t, len(d.dataflow.Submissions()), 0)
	equal(t, d.bundles(), 0)
}
