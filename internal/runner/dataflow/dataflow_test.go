package dataflow

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	df "google.golang.org/api/dataflow/v1b3"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/cloudtest/dataflowtest"
	"github.com/kakehi/kakehi/internal/cloudtest/gcstest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/runner/submit"
	"github.com/kakehi/kakehi/internal/verify"
)

// world is a Dataflow that checks its jobs, and leaves their states to the test.
type world struct {
	*dataflowtest.Server
	t       *testing.T
	storage *gcstest.Server
	options submit.Options
	env     *connector.Env
	log     cloudtest.Buffer
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, storage: gcstest.New(t, "b")}
	w.Server = dataflowtest.New(t, dataflowtest.Options{ReadObject: w.storage.Get})
	dir := t.TempDir()
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(dir, "missing.json"))
	t.Setenv("STORAGE_EMULATOR_HOST", w.storage.URL)
	t.Setenv(emulatorVariable, strings.TrimPrefix(w.URL, "http://"))
	w.env = &connector.Env{
		Blobs: blob.NewStore(""), Log: slog.New(slog.NewTextHandler(&w.log, nil)),
		Project: func(context.Context) (string, error) { return "p", nil },
	}
	w.options = submit.Options{Region: "asia-northeast1", TempLocation: "gs://b/tmp/", WorkerBinary: filepath.Join(dir, "worker")}
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1}
	verify.NoError(t, os.WriteFile(w.options.WorkerBinary, verify.Must(binary.Append(nil, binary.LittleEndian, header)), 0o600))
	return w
}

func (w *world) submit(name string, endless bool) (submit.Job, error) {
	service := New(&w.options)
	verify.NoError(w.t, service.Check())
	return service.Submit(w.t.Context(), &submit.Submission{
		Name: name, Endless: endless, Folder: "gs://b/tmp/" + name, Env: w.env,
		Graph: func(environment *pipepb.Environment) (*pipepb.Pipeline, error) {
			return &pipepb.Pipeline{Components: &pipepb.Components{Environments: map[string]*pipepb.Environment{"go": environment}}}, nil
		},
	})
}

// request submits a job, and returns it as the service holds it.
func (w *world) request(name string, endless bool) df.Job {
	verify.Must(w.submit(name, endless))
	all := w.Submissions()
	job := all[len(all)-1].Job
	verify.Equal(w.t, job.CurrentState, "JOB_STATE_PENDING") // the staged files were found right
	return job
}

func TestEveryOptionReachesTheJob(t *testing.T) {
	w := newWorld(t)
	o := &w.options
	o.StagingLocation, o.ServiceAccount, o.MachineType, o.Labels = "gs://b/stage", "w@p.iam.gserviceaccount.com", "n2-standard-4", map[string]string{"team": "物流"}
	o.Network, o.Subnetwork, o.NoPublicIPs, o.EnvironmentConfig = "net", "sub", true, "mirror/beam_go_sdk"
	o.NumWorkers, o.MaxNumWorkers, o.Splits, o.Experiments = 2, 5, 5, []string{"use_runner_v2", "extra"}
	job := w.request("load", false)
	pool := job.Environment.WorkerPools[0]
	verify.Equal(t,
		[]string{job.Type, job.Environment.ServiceAccountEmail, job.Environment.TempStoragePrefix, job.Labels["team"], pool.MachineType, pool.Network, pool.Subnetwork, pool.IpConfiguration, pool.SdkHarnessContainerImages[0].ContainerImage},
		[]string{"JOB_TYPE_BATCH", o.ServiceAccount, "gs://b/tmp/", "物流", "n2-standard-4", "net", "regions/asia-northeast1/subnetworks/sub", "WORKER_IP_PRIVATE", "mirror/beam_go_sdk"})
	verify.Equal(t, []int64{pool.NumWorkers, pool.AutoscalingSettings.MaxNumWorkers, pool.NumThreadsPerWorker}, []int64{2, 5, 3})
	verify.Equal(t, job.Environment.Experiments, []string{"beam_fn_api", "extra", "use_portable_job_submission", "use_runner_v2", "use_unified_worker"})
	verify.Equal(t, pool.Packages[0].Location, "gs://b/stage/"+pool.Packages[0].Sha256+"/worker")
}

func TestAStreamScalesOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	job := w.request("fixed", true)
	verify.Equal(t, job.Type, "JOB_TYPE_STREAMING")
	verify.Equal(t, job.Environment.WorkerPools[0].AutoscalingSettings.Algorithm, "AUTOSCALING_ALGORITHM_NONE")
	w.options.MaxNumWorkers = 3
	verify.Equal(t, w.request("scaled", true).Environment.WorkerPools[0].AutoscalingSettings.Algorithm, "AUTOSCALING_ALGORITHM_BASIC")
}

func TestTheWorkerIsUploadedOnlyIfMissingOrDamaged(t *testing.T) {
	w := newWorld(t)
	var uploads atomic.Int64
	w.storage.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Query().Get("name"), "/worker") {
			uploads.Add(1)
		}
		next.ServeHTTP(rw, r)
	})
	staged := w.request("first", false).Environment.WorkerPools[0].Packages[0].Location
	w.request("second", false)
	verify.Equal(t, uploads.Load(), 1)
	w.storage.Put("b", strings.TrimPrefix(staged, "gs://b/"), []byte("damaged"))
	w.request("third", false)
	verify.Equal(t, uploads.Load(), 2)
}

func TestCheck(t *testing.T) {
	for says, spoil := range map[string]func(*submit.Options){
		"needs a region":       func(o *submit.Options) { o.Region = "" },
		"with no zone":         func(o *submit.Options) { o.Region = "us-central1-a" },
		"give --temp_location": func(o *submit.Options) { o.TempLocation = "/tmp" },
		"--staging_location":   func(o *submit.Options) { o.StagingLocation = "gs://" },
		"more than":            func(o *submit.Options) { o.NumWorkers, o.MaxNumWorkers = 3, 2 },
		"not an address":       func(o *submit.Options) { o.ServiceAccount = "loader" },
		"Arm machine":          func(o *submit.Options) { o.MachineType = "t2a-standard-1" },
		"only in containers":   func(o *submit.Options) { o.EnvironmentType = "LOOPBACK" },
		"turns off":            func(o *submit.Options) { o.Experiments = []string{"disable_runner_v2"} },
		`label "Team=x"`:       func(o *submit.Options) { o.Labels = map[string]string{"Team": "x"} },
	} {
		options := submit.Options{Region: "us-central1", TempLocation: "gs://b"}
		spoil(&options)
		err := New(&options).Check()
		verify.Error(t, err, says)
		verify.Equal(t, fault.IsUsage(err), true)
	}
}

func TestALostReplyStartsOneJob(t *testing.T) {
	w := newWorld(t)
	lost := w.Inject(dataflowtest.Fault{Op: "jobs.create", LoseReply: true})
	job := verify.Must(w.submit("once", false))
	verify.Equal(t, lost.Fired(), 1)
	verify.Equal(t, len(w.Submissions()), 1)
	verify.Equal(t, job.ID(), w.Submissions()[0].Job.Id)

	_, err := w.submit("once", false)
	verify.Error(t, err, job.ID()+" is named once too")

	w.env.Retry.Patience = time.Nanosecond
	w.Inject(dataflowtest.Fault{Op: "jobs.create", LoseReply: true})
	_, err = w.submit("unknown", false)
	verify.Error(t, err, "unknown may have started")
}

func TestWaitRelaysEachMessageOnceThroughOutages(t *testing.T) {
	w := newWorld(t)
	w.env.Retry.Patience = time.Nanosecond
	job := verify.Must(w.submit("load", false))
	stateDown := w.Inject(dataflowtest.Fault{Op: "jobs.get", Status: http.StatusServiceUnavailable, Schedule: cloudtest.Schedule{Times: 2}})
	pageDown := w.Inject(dataflowtest.Fault{Op: "messages.list", Status: http.StatusTooManyRequests, Schedule: cloudtest.Schedule{Skip: 1}})
	relayed := func() []string { return regexp.MustCompile(`Dataflow: \w+`).FindAllString(w.log.String(), -1) }
	var want []string
	say := func(texts ...string) {
		for _, text := range texts {
			w.Say(job.ID(), "JOB_MESSAGE_DETAILED", "hidden")
			w.Say(job.ID(), "JOB_MESSAGE_BASIC", text)
			want = append(want, "Dataflow: "+text)
		}
	}
	say("a", "b", "same", "same", "c")
	ended := make(chan error, 1)
	go func() { ended <- job.Wait(t.Context()) }()
	for len(relayed()) < len(want) && len(ended) == 0 {
		time.Sleep(5 * time.Millisecond)
	}
	say("same", "d")
	w.SetState(job.ID(), "JOB_STATE_DONE")
	verify.NoError(t, <-ended)
	verify.Equal(t, relayed(), want)
	verify.Equal(t, stateDown.Fired()+pageDown.Fired(), 3)
}

func TestWaitKnowsEveryState(t *testing.T) {
	w := newWorld(t)
	job := verify.Must(w.submit("load", false))
	w.Say(job.ID(), "JOB_MESSAGE_ERROR", "out of quota")
	for state, says := range map[string]string{"DONE": "", "DRAINED": "", "FAILED": "failed: out of quota", "CANCELLED": "was cancelled", "UPDATED": "was replaced"} {
		w.SetState(job.ID(), "JOB_STATE_"+state)
		verify.Error(t, job.Wait(t.Context()), says)
	}
	jobs := verify.Must(NewJobs(t.Context(), w.env, w.options.Region))
	for _, state := range []string{"UNKNOWN", "STOPPED", "QUEUED", "RUNNING", "DRAINING", "CANCELLING", "RESOURCE_CLEANING_UP", "PAUSING", "PAUSED"} {
		w.SetState(job.ID(), "JOB_STATE_"+state)
		verify.Equal(t, verify.Must(jobs.Status(t.Context(), job.ID())).Ended, false)
	}

	w.Inject(dataflowtest.Fault{Op: "messages.list", Status: http.StatusForbidden})
	w.SetState(job.ID(), "JOB_STATE_DONE")
	verify.NoError(t, job.Wait(t.Context()))
	verify.Equal(t, strings.Contains(w.log.String(), "without the job's messages"), true)
}

func TestListDrainAndCancel(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	var ids []string
	for i := range 5 {
		ids = append(ids, w.request(fmt.Sprint("job", i), i == 0).Id)
		w.SetState(ids[i], "JOB_STATE_RUNNING")
	}
	stream, load := ids[0], ids[1]
	jobs := verify.Must(NewJobs(ctx, w.env, w.options.Region))
	verify.Equal(t, verify.Must(jobs.Status(ctx, load)).Folder, "gs://b/tmp/job1")
	_, err := jobs.Status(ctx, "nothing")
	verify.Error(t, err, `no Dataflow job "nothing"`)

	w.Inject(dataflowtest.Fault{Op: "jobs.update", LoseReply: true})
	verify.NoError(t, jobs.Drain(ctx, stream))
	verify.NoError(t, jobs.Drain(ctx, load))
	verify.NoError(t, jobs.Cancel(ctx, ids[2]))
	w.SetState(ids[3], "JOB_STATE_DONE")
	verify.NoError(t, jobs.Cancel(ctx, ids[3]))
	w.Inject(dataflowtest.Fault{Op: "jobs.update", Status: http.StatusForbidden})
	verify.Error(t, jobs.Cancel(ctx, ids[4]), "kakehi iam")

	var listed []string
	for _, status := range slices.Backward(verify.Must(jobs.List(ctx))) {
		listed = append(listed, status.Name+" "+status.State)
	}
	verify.Equal(t, listed, []string{"job0 draining", "job1 running", "job2 cancelling", "job3 done", "job4 running"})
}
