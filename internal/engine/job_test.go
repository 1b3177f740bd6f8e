package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/bigquery"
	"github.com/kakehi/kakehi/internal/connector/file"
	"github.com/kakehi/kakehi/internal/connector/kafka"
	"github.com/kakehi/kakehi/internal/connector/rate"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/verify"
)

// site is a folder with a pipeline.
type site struct {
	*testing.T
	dir      string
	pipeline *spec.Pipeline
	// shared holds the state and the jobs' folders.
	shared string
	blobs  *blob.Store
}

func emptySite(t *testing.T) *site {
	dir := t.TempDir()
	return &site{T: t, dir: dir, shared: dir, blobs: blob.NewStore("")}
}

// newSite has a pipeline from its CSV files to out/.
func newSite(t *testing.T, keepRejects bool, files ...[]byte) *site {
	s := emptySite(t)
	for i, data := range files {
		s.write(fmt.Sprintf("%d.csv", i), string(data))
	}
	text := "source: {file: {path: 'DIR/*.csv', encoding: sjis, schema: [{name: n, type: INT64}, {name: text, type: STRING}]}}\n" + toFolder
	if keepRejects {
		text += withRejects
	}
	s.pipeline = s.parse(text)
	return s
}

const (
	toFolder    = "sinks: [{file: {path: 'DIR/out/'}}]\n"
	withRejects = "rejects: {path: 'DIR/rejects/'}\n"
)

func (s *site) write(name, content string) {
	verify.NoError(s, os.WriteFile(s.path(name), []byte(content), 0o600))
}

// parse reads a pipeline in which DIR is the site's folder.
func (s *site) parse(text string) *spec.Pipeline {
	s.Helper()
	s.write("p.yaml", strings.ReplaceAll(text, "DIR", s.dir))
	pipeline, err := spec.Load(s.path("p.yaml"), nil, []connector.Kind{file.Kind, kafka.Kind, rate.Kind, bigquery.Kind})
	verify.NoError(s, err)
	return pipeline
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) options() engine.Options {
	env := &connector.Env{Blobs: s.blobs, Log: slog.New(slog.DiscardHandler)}
	if s.pipeline.Source.Kind == "kafka" || s.pipeline.Sinks[0].Kind == "kafka" {
		env.LocalDir = s.path("local")
	}
	return engine.Options{Env: env, StateRoot: blob.Join(s.shared, "state"), Stop: s.Context(), RangeSize: 40, Drain: true}
}

func (s *site) submit(id string, splitSize int64) *engine.Job {
	job := &engine.Job{ID: id, Folder: blob.Join(s.shared, id), Pipeline: s.pipeline, Options: s.options(), SplitSize: splitSize, Splits: 2}
	verify.NoError(s, job.Prepare(s.Context()))
	return job
}

// elsewhere returns the job as another worker has it.
func elsewhere(job *engine.Job) *engine.Job {
	other := *job
	other.Options.Env = new(*job.Options.Env)
	return &other
}

// begin returns a job whose first step is done, twice.
func (s *site) begin(id string, splitSize int64) (job *engine.Job, splits int) {
	job = s.submit(id, splitSize)
	for range 2 {
		var err error
		splits, err = job.Begin(s.Context())
		verify.NoError(s, err)
	}
	return job, splits
}

// complete does each step of a job, as a runner would.
func (s *site) complete(job *engine.Job) *engine.Outcome {
	s.Helper()
	splits, err := job.Begin(s.Context())
	for split := 0; split < splits && err == nil; split++ {
		err = job.Work(s.Context(), split)
	}
	if !errors.Is(err, engine.ErrFailed) {
		verify.NoError(s, err)
	}
	return s.finish(job)
}

// stage returns a load that waits for its last step.
func (s *site) stage(id string) *engine.Job {
	job, splits := s.begin(id, 8)
	for split := range splits {
		verify.NoError(s, job.Work(s.Context(), split))
	}
	return job
}

// finish ends a job, twice.
func (s *site) finish(job *engine.Job) *engine.Outcome {
	err := errors.Join(job.Finish(s.Context()), job.Finish(s.Context()))
	outcome, readErr := engine.JobOutcome(s.Context(), job.Options.Env.Blobs, job.Folder)
	verify.NoError(s, readErr)
	if outcome == nil || errors.Is(err, engine.ErrFailed) != (outcome.Err != nil) {
		s.Fatalf("Finish returned %v, and the outcome is %+v", err, outcome)
	}
	return outcome
}

func readAll[T any](s *site, pattern string) (all []T) {
	names, err := filepath.Glob(s.path(pattern))
	verify.NoError(s, err)
	for _, name := range names {
		data, err := os.ReadFile(name)
		verify.NoError(s, err)
		for line := range strings.Lines(string(data)) {
			var value T
			verify.NoError(s, json.Unmarshal([]byte(line), &value))
			all = append(all, value)
		}
	}
	return all
}

func TestSharesInAnyOrderEqualASerialRead(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 5))
		first, good, bad := randomCSV(t, random)
		second, moreGood, moreBad := randomCSV(t, random)
		good, bad = append(good, moreGood...), append(bad, moreBad...)
		keepRejects := seed%4 > 0
		s := newSite(t, keepRejects, first, second)
		job, splits := s.begin("job", 20+random.Int64N(400))
		for range 2 * splits { // some twice, and some never
			verify.NoError(s, job.Work(t.Context(), random.IntN(splits)))
		}
		outcome := s.finish(job)
		what := fmt.Sprint("seed ", seed)
		verify.Equal(s, job.Work(t.Context(), 0) == nil, outcome.Err == nil, what+", a late worker")

		if !keepRejects && len(bad) > 0 {
			verify.Equal(s, readAll[row](s, "out/*"), []row(nil), what)
			_, err := engine.Run(t.Context(), s.pipeline, s.options())
			verify.Equal(s, fmt.Sprint(outcome.Err), fmt.Sprint(err), what)
			continue
		}
		verify.NoError(s, outcome.Err)
		for i := range good {
			good[i].Line = 0
		}
		verify.Equal(s, readAll[row](s, "out/part-*"), good, what)
		var lines []int
		for _, reject := range readAll[struct{ Meta struct{ Line int } }](s, "rejects/*") {
			lines = append(lines, reject.Meta.Line)
		}
		verify.Equal(s, lines, bad, what)
		verify.Equal(s, []int64{outcome.Summary.Sinks[0].Written, outcome.Summary.Rejected}, []int64{int64(len(good)), int64(len(bad))}, what)
		verify.Equal(s, readAll[row](s, "out/.kakehi-*"), []row(nil), what)
	}
}

func TestALoadThatIsTakenOverOrStoppedPublishesNothing(t *testing.T) {
	s := newSite(t, false, []byte("n,text\n1,a\n2,b\n3,c\n"))
	stopped := s.stage("stopped")
	verify.NoError(s, engine.StopJob(t.Context(), stopped.Options.Env.Blobs, stopped.Folder))
	verify.Equal(s, fmt.Sprint(s.finish(stopped).Err), "stopped (the job was told to stop); running again is safe", "error")
	verify.Equal(s, readAll[row](s, "out/*"), []row(nil), "rows")

	stale, newer := s.stage("stale"), s.stage("newer")
	verify.Equal(s, fmt.Sprint(s.finish(stale).Err), "another run took over the state, and carries on in this one's place", "error")
	verify.NoError(s, s.finish(newer).Err)
	verify.Equal(s, s.finish(s.stage("third")).Summary.Read, int64(0), "a third job's")
	verify.Equal(s, readAll[row](s, "out/part-*"), []row{{N: 1, Text: "a"}, {N: 2, Text: "b"}, {N: 3, Text: "c"}}, "rows")
}
