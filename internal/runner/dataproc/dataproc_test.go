package dataproc

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	dp "google.golang.org/api/dataproc/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/cloudtest/dataproctest"
	"github.com/kakehi/kakehi/internal/cloudtest/gcstest"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/runner/submit"
	"github.com/kakehi/kakehi/internal/verify"
)

// world is a Dataproc whose drivers are the test's.
type world struct {
	*dataproctest.Server
	t           *testing.T
	storage     *gcstest.Server
	options     submit.Options
	env         *connector.Env
	log, output cloudtest.Buffer
}

func succeed(context.Context, *dp.SparkJob, [][]byte, io.Writer) error { return nil }

func goodOptions() submit.Options {
	return submit.Options{Region: dataproctest.Region, Cluster: dataproctest.Cluster, TempLocation: "gs://b/tmp/"}
}

func newWorld(t *testing.T, driver dataproctest.Driver) *world {
	w := &world{t: t, storage: gcstest.New(t, "b"), options: goodOptions()}
	w.Server = dataproctest.New(t, w.storage, driver)
	dir := t.TempDir()
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(dir, "missing.json"))
	t.Setenv("STORAGE_EMULATOR_HOST", w.storage.URL)
	t.Setenv("DATAPROC_EMULATOR_HOST", strings.TrimPrefix(w.URL, "http://"))
	w.env = &connector.Env{
		Blobs: blob.NewStore(""), Log: slog.New(slog.NewTextHandler(&w.log, nil)),
		Project: func(context.Context) (string, error) { return "p", nil },
	}
	w.options.WorkerBinary = filepath.Join(dir, "worker")
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1}
	verify.NoError(t, os.WriteFile(w.options.WorkerBinary, verify.Must(binary.Append(nil, binary.LittleEndian, header)), 0o600))
	return w
}

func (w *world) submit(name string) (submit.Job, error) {
	s := New(&w.options)
	verify.NoError(w.t, s.Check())
	return s.Submit(w.t.Context(), &submit.Submission{
		Name: name, Folder: "gs://b/tmp/" + name, Env: w.env, Output: &w.output,
		Graph: func(environment *pipepb.Environment) (*pipepb.Pipeline, error) {
			return &pipepb.Pipeline{Components: &pipepb.Components{Environments: map[string]*pipepb.Environment{"go": environment}}}, nil
		},
	})
}

func (w *world) run(name string) error {
	job, err := w.submit(name)
	if err != nil {
		return err
	}
	return job.Wait(w.t.Context())
}

func TestCheck(t *testing.T) {
	for says, spoil := range map[string]func(*submit.Options){
		"--cluster NAME":         func(o *submit.Options) { o.Cluster = "" },
		"needs a region":         func(o *submit.Options) { o.Region = "" },
		"with no zone":           func(o *submit.Options) { o.Region = "asia-northeast1-a" },
		"is not a region":        func(o *submit.Options) { o.Region = "example.com/" },
		"--temp_location gs://":  func(o *submit.Options) { o.TempLocation = "tmp" },
		"--staging_location":     func(o *submit.Options) { o.StagingLocation = "staging" },
		`"warning" is not a lev`: func(o *submit.Options) { o.DriverLogLevels = map[string]string{"root": "warning"} },
		`the label "Team=x"`:     func(o *submit.Options) { o.Labels = map[string]string{"Team": "x"} },
		"only in containers":     func(o *submit.Options) { o.EnvironmentType = "LOOPBACK" },
	} {
		o := goodOptions()
		spoil(&o)
		err := New(&o).Check()
		verify.Error(t, err, says)
		verify.Equal(t, fault.IsUsage(err), true)
	}
}

func TestSubmissionHoldsWhatBeamLooksFor(t *testing.T) {
	staged := make(chan [][]byte, 1)
	w := newWorld(t, func(_ context.Context, _ *dp.SparkJob, jars [][]byte, _ io.Writer) error {
		staged <- jars
		return nil
	})
	w.options.Labels, w.options.Properties = map[string]string{"team": "data"}, map[string]string{"spark.executor.cores": "4"}
	w.options.DriverLogLevels = map[string]string{"org.apache.beam": "debug"}
	verify.NoError(t, w.run("first"))

	job, jars := w.Jobs()[0], <-staged
	verify.Equal(t, job.Labels, map[string]string{"kakehi": "job", "team": "data"})
	verify.Equal(t, job.SparkJob.LoggingConfig.DriverLogLevels, map[string]string{"root": "WARN", "org.apache.beam": "DEBUG"})
	verify.Equal(t, job.SparkJob.Properties, map[string]string{
		"spark.executor.cores": "4", "spark.default.parallelism": "32", "spark.kakehi.folder": "gs://b/tmp/first",
		"spark.jars.packages": "org.apache.beam:beam-runners-spark-3-job-server:2.77.0",
	})
	entry := func(jar []byte, name string) []byte {
		return verify.Must(fs.ReadFile(verify.Must(zip.NewReader(bytes.NewReader(jar), int64(len(jar)))), name))
	}
	var graph pipepb.Pipeline
	var artifact pipepb.ArtifactFilePayload
	verify.NoError(t, protojson.Unmarshal(entry(jars[0], "BEAM-PIPELINE/kakehi/pipeline.json"), &graph))
	verify.NoError(t, proto.Unmarshal(graph.GetComponents().GetEnvironments()["go"].GetDependencies()[0].GetTypePayload(), &artifact))
	worker := entry(jars[1], strings.TrimPrefix(artifact.GetPath(), "classpath://"))
	verify.Equal(t, worker, verify.Must(os.ReadFile(w.options.WorkerBinary)))
	verify.Equal(t, artifact.GetSha256(), fmt.Sprintf("%x", sha256.Sum256(worker)))

	// A second job adds only its graph.
	verify.NoError(t, w.run("second"))
	verify.Equal(t, len(verify.Must(w.storage.Names("b", "tmp/staging/"))), 3)
}

func TestUnfitClusterIsRefused(t *testing.T) {
	w := newWorld(t, succeed)
	docker := []string{"DOCKER"}
	w.AddCluster("plain", &dp.SoftwareConfig{ImageVersion: "2.3.1-debian12"})
	w.AddCluster("old", &dp.SoftwareConfig{ImageVersion: "2.0.99-debian10", OptionalComponents: docker})
	w.AddCluster("new", &dp.SoftwareConfig{ImageVersion: "3.0.1-debian12", OptionalComponents: docker})
	for cluster, says := range map[string]string{"none": "is not in project p", "plain": "lacks the Docker", "old": "image 2.0.99", "new": "image 3.0.1"} {
		w.options.Cluster = cluster
		err := w.run("job")
		verify.Error(t, err, says)
		verify.Equal(t, fault.IsUsage(err), true)
	}
	verify.Equal(t, len(w.Jobs())+len(verify.Must(w.storage.Names("b", ""))), 0)
}

func TestJobServerJar(t *testing.T) {
	w := newWorld(t, succeed)
	w.options.JobServerJar = filepath.Join(t.TempDir(), "server.jar")
	verify.Equal(t, fault.IsUsage(w.run("no-file")), true)
	verify.NoError(t, os.WriteFile(w.options.JobServerJar, []byte("classes"), 0o600))
	verify.NoError(t, w.run("file"))
	job := w.Jobs()[0].SparkJob
	verify.Equal(t, len(job.JarFileUris), 3)
	verify.Equal(t, job.Properties["spark.jars.packages"], "")
	w.options.JobServerJar = "gs://b/server.jar"
	verify.Error(t, w.run("no-object"), "File not found: gs://b/server.jar")
}

func TestLostRepliesStartOneJob(t *testing.T) {
	w := newWorld(t, succeed)
	lost := w.Inject(dataproctest.Fault{Op: dataproctest.Submit, LoseReply: true})
	down := w.Inject(dataproctest.Fault{Op: dataproctest.Get, Status: http.StatusServiceUnavailable})
	verify.NoError(t, w.run("job"))
	verify.Equal(t, []int{lost.Fired(), down.Fired(), len(w.Jobs())}, []int{1, 1, 1})

	w.Inject(dataproctest.Fault{Op: dataproctest.Submit, Status: http.StatusForbidden})
	verify.Error(t, w.run("forbidden"), "kakehi iam")
}

func TestDriverOutputIsRelayedAsItGrows(t *testing.T) {
	pieces := make(chan string)
	w := newWorld(t, func(_ context.Context, _ *dp.SparkJob, _ [][]byte, output io.Writer) error {
		for piece := range pieces {
			fmt.Fprint(output, piece)
		}
		fmt.Fprint(output, "last words")
		return errors.New("exit status 1")
	})
	ended := make(chan error)
	job := verify.Must(w.submit("job"))
	go func() { ended <- job.Wait(t.Context()) }()
	said := ""
	for _, piece := range []string{"開始\n", "within the chunk\n", strings.Repeat("over several chunks\n", 400), "a little more\n"} {
		pieces <- piece
		said += piece
		verify.Eventually(t, "the job", func() bool { return len(w.output.String()) >= len(said) })
	}
	close(pieces)
	verify.Error(t, <-ended, "the Dataproc job job failed: Job failed with message [exit status 1]")
	verify.Equal(t, w.output.String(), said+"last words")
}

func TestJobEndsWellWithItsOutputOutOfReach(t *testing.T) {
	w := newWorld(t, succeed)
	job := verify.Must(w.submit("job"))
	w.storage.Intercept(func(reply http.ResponseWriter, _ *http.Request, _ http.Handler) {
		reply.WriteHeader(http.StatusForbidden)
	})
	verify.NoError(t, job.Wait(t.Context()))
	verify.Equal(t, strings.Count(w.log.String(), "without the driver's output"), 1)
}

func TestListAndCancel(t *testing.T) {
	w := newWorld(t, func(ctx context.Context, _ *dp.SparkJob, _ [][]byte, _ io.Writer) error {
		<-ctx.Done()
		return nil
	})
	first := verify.Must(w.submit("a"))
	verify.Must(w.submit("b"))
	verify.Must(w.submit("c"))
	ctx := t.Context()
	c := verify.Must(newClient(ctx, w.env, dataproctest.Region))
	verify.Must(c.api.Jobs.Submit("p", c.region, &dp.SubmitJobRequest{Job: &dp.Job{
		Placement: &dp.JobPlacement{ClusterName: dataproctest.Cluster}, SparkJob: &dp.SparkJob{MainClass: "Another"},
	}}).Do())

	verify.NoError(t, first.Cancel(ctx))
	verify.Error(t, first.Wait(ctx), "was cancelled")
	jobs := verify.Must(NewJobs(ctx, w.env, dataproctest.Region))
	verify.NoError(t, jobs.Cancel(ctx, "a"))
	verify.Error(t, jobs.Cancel(ctx, "d"), `has no Dataproc job "d"`)
	var listed []string
	for _, status := range verify.Must(jobs.List(ctx)) {
		listed = append(listed, fmt.Sprint(status.ID, " ", status.Ended, " ", status.Folder))
	}
	verify.Equal(t, listed, []string{"c false gs://b/tmp/c", "b false gs://b/tmp/b", "a true gs://b/tmp/a"})
	verify.Equal(t, verify.Must(jobs.Status(ctx, "a")).State, "cancelled")
}
