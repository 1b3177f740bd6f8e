package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/kafka"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/state"
	"github.com/kakehi/kakehi/internal/verify"
)

// logSite has a pipeline from a topic of four partitions to out/.
func logSite(t *testing.T, keys, extra string) *site {
	s := emptySite(t)
	s.pipeline = s.parse("source: {kafka: {brokers: [localhost], topic: t, format: json, " + columns + keys + "}}\n" + toFolder + extra)
	verify.NoError(s, kafka.Kind.Topics.Create(t.Context(), s.options().Env, "t", connector.Settings{Partitions: 4}))
	return s
}

// publishUpTo feeds the topic the numbers below rows that it has not had.
func (s *site) publishUpTo(rows int) {
	feed := s.parse(fmt.Sprintf("name: feed\nsource: {rate: {rows: %d, rows_per_second: 0}}\nsteps: [{set: {n: value, k: string(value)}}]\n"+
		"sinks: [{kafka: {brokers: [localhost], topic: t, format: json, key: k}}]", rows))
	options := s.options()
	options.StateRoot = s.dir
	_, err := engine.Run(s.Context(), feed, options)
	verify.NoError(s, err)
}

func (s *site) runHere() {
	s.Helper()
	_, err := engine.Run(s.Context(), s.pipeline, s.options())
	verify.NoError(s, err)
}

// wantNumbers checks that out/ has each from first to before end, once.
func (s *site) wantNumbers(first, end int) {
	s.Helper()
	var got, want []int
	for _, row := range readAll[row](s, "out/part-*") {
		got = append(got, row.N)
	}
	for n := first; n < end; n++ {
		want = append(want, n)
	}
	slices.Sort(got)
	verify.Equal(s, got, want, "rows")
}

// stallAtEachRequest runs a case once for each request that its step makes of the state or the job's folder.
// There the step's worker stalls and loses its lease, and goes on only once another has done meanwhile.
func stallAtEachRequest(t *testing.T, each func(t *testing.T, shared string, stall func(step func() error, meanwhile func()))) {
	buckets := make([]string, 100)
	for i := range buckets {
		buckets[i] = fmt.Sprint("bucket", i)
	}
	storage := useStorage(t, buckets...)
	var hooks sync.Map
	storage.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		_, rest, _ := strings.Cut(r.URL.Path, "/b/")
		// Holding up a request that is made in the background would not stall the worker.
		background := strings.HasSuffix(r.URL.Path, "stop") || strings.HasSuffix(r.URL.Query().Get("name"), "lock")
		if hook, set := hooks.Load(strings.Split(rest, "/")[0]); set && !background {
			hook.(func())()
		}
		next.ServeHTTP(w, r)
	})
	run := func(at int) (requests int) {
		t.Run(fmt.Sprint("request ", at), func(t *testing.T) {
			each(t, "gs://"+buckets[at], func(step func() error, meanwhile func()) {
				var count atomic.Int64
				stalled, wake, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
				hooks.Store(buckets[at], func() {
					if count.Add(1) == int64(at) {
						close(stalled)
						select {
						case <-wake:
						case <-t.Context().Done():
						}
					}
				})
				go func() { ended <- step() }()
				select {
				case <-stalled:
				case err := <-ended:
					ended <- err
				}
				requests = int(count.Load())
				for _, lock := range []string{"lock", "split-0/lock", "split-1/lock"} {
					_ = storage.Remove(buckets[at], "state/p/"+lock)
				}
				meanwhile()
				close(wake)
				if err := <-ended; err != nil && !errors.Is(err, engine.ErrYielded) {
					t.Errorf("the stale step ended with: %v", err)
				}
			})
		})
		return requests
	}
	var all sync.WaitGroup
	for at := range min(run(0), len(buckets)-1) {
		all.Go(func() { run(at + 1) })
	}
	all.Wait()
}

func (s *site) wantWritten(outcome *engine.Outcome, rows int64) {
	s.Helper()
	verify.NoError(s, outcome.Err)
	verify.Equal(s, []int64{outcome.Summary.Read, outcome.Summary.Sinks[0].Written}, []int64{rows, rows}, "read and written")
}

func TestAStaleLastStepHarmsNeitherItsJobNorTheNext(t *testing.T) {
	stallAtEachRequest(t, func(t *testing.T, shared string, stall func(func() error, func())) {
		s := newSite(t, false, []byte("n,text\n0,a\n1,b\n2,c\n"))
		s.shared = shared
		job := s.stage("job")
		stale := elsewhere(job)
		var next *engine.Job
		stall(func() error { return stale.Finish(t.Context()) }, func() {
			s.wantWritten(s.finish(job), 3)
			s.write("1.csv", "n,text\n3,d\n")
			next = s.stage("next")
		})
		s.wantWritten(s.finish(job), 3)
		s.wantWritten(s.finish(next), 1)
		s.wantNumbers(0, 4)
	})
}

func TestAStaleFirstStepLeavesTheSplitsWhereTheyAre(t *testing.T) {
	stallAtEachRequest(t, func(t *testing.T, shared string, stall func(func() error, func())) {
		s := logSite(t, "", "")
		s.shared = shared
		s.publishUpTo(20)
		job := s.submit("job", 0)
		stale := elsewhere(job)
		stall(func() error {
			_, err := stale.Begin(t.Context())
			return err
		}, func() { s.wantWritten(s.complete(job), 20) })
		s.runHere()
		s.wantNumbers(0, 20)
	})
}

func TestAStaleSplitYields(t *testing.T) {
	stallAtEachRequest(t, func(t *testing.T, shared string, stall func(func() error, func())) {
		s := logSite(t, ", group: g", "")
		s.shared = shared
		s.publishUpTo(20)
		job, _ := s.begin("job", 0)
		stale := elsewhere(job)
		stall(func() error { return stale.Work(t.Context(), 0) }, func() { verify.NoError(s, job.Work(t.Context(), 0)) })
		s.wantWritten(s.complete(job), 20)
		s.wantNumbers(0, 20)
	})
}

func TestAStopEndsTheWaitForTheState(t *testing.T) {
	begin := func(ctx context.Context, job *engine.Job) error {
		_, err := job.Begin(ctx)
		return err
	}
	for name, step := range map[string]func(context.Context, *engine.Job) error{
		"Begin":  begin,
		"Work":   func(ctx context.Context, job *engine.Job) error { return job.Work(ctx, 0) },
		"Finish": func(ctx context.Context, job *engine.Job) error { return job.Finish(ctx) },
	} {
		for _, want := range []error{engine.ErrFailed, engine.ErrYielded} {
			s := newSite(t, false, []byte("n,text\n1,a\n"))
			if name == "Work" {
				s.pipeline = s.parse("source: {rate: {}}\n" + toFolder)
			}
			job := s.submit("job", 0)
			if name != "Begin" {
				verify.NoError(s, begin(t.Context(), job))
			}
			holder, err := state.OpenFor(t.Context(), s.blobs, job.Options.StateRoot, "p", job.ID, job.Options.Env.Log)
			verify.NoError(s, err)
			yielding, yield := context.WithCancel(t.Context())
			job.Options.Stop, job.Options.Patience = yielding, time.Millisecond
			job.Options.Env.Log = onLog(func() {
				if errors.Is(want, engine.ErrYielded) {
					yield()
				} else {
					verify.NoError(s, engine.StopJob(t.Context(), s.blobs, job.Folder))
				}
			})
			if err := step(t.Context(), job); !errors.Is(err, want) {
				t.Errorf("%s ended with %v, want %v", name, err, want)
			}
			yield()
			holder.Close()
		}
	}
}

func TestASplitThatWaitedForAnotherTryReadsNoMore(t *testing.T) {
	s := logSite(t, "", "")
	job, _ := s.begin("job", 0)
	holder, err := state.Resume(t.Context(), s.blobs, job.Options.StateRoot, "p", job.ID, connector.Share{Of: 2}, job.Options.Env.Log)
	verify.NoError(s, err)
	late := elsewhere(job)
	late.Options.Env.Log = onLog(func() {
		holder.Close()
		s.wantWritten(s.complete(job), 0)
		verify.NoError(s, engine.ClearJob(t.Context(), s.blobs, job.Folder))
		s.publishUpTo(20)
	})
	verify.NoError(s, late.Work(t.Context(), 0))
	s.wantNumbers(0, 0)
}

func TestASplitsFailureOutlivesItsWorker(t *testing.T) {
	storage := useStorage(t, "b")
	s := logSite(t, "", "steps: [{set: {x: 'div(1, 0 * n)'}}]")
	s.publishUpTo(20)
	job := s.submit("job", 0)
	job.Folder = "gs://b/job"
	verify.NoError(s, job.Prepare(t.Context()))
	_, err := job.Begin(t.Context())
	verify.NoError(s, err)
	life, kill := context.WithCancel(t.Context())
	defer kill()
	storage.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if next.ServeHTTP(w, r); r.Method == http.MethodPost && strings.HasSuffix(r.URL.Query().Get("name"), "stop") {
			kill()
		}
	})
	_ = job.Work(life, 0)
	if err := s.complete(job).Err; life.Err() == nil || !strings.Contains(fmt.Sprint(err), "zero") {
		t.Errorf("the job ended with %v", err)
	}
}

func TestTheEndOfALogIsWhereItWasWhenTheJobBegan(t *testing.T) {
	for _, group := range []string{"", ", group: g"} {
		s := logSite(t, ", start: end"+group, "")
		s.publishUpTo(20)
		job, _ := s.begin("job", 0)
		s.publishUpTo(40)
		verify.NoError(s, job.Work(t.Context(), 0))
		s.publishUpTo(60)
		s.runHere()
		s.wantNumbers(20, 60)
	}
}

func TestASplitRefusesWhatWasMadeAnew(t *testing.T) {
	for _, remake := range []func(s *site){
		func(s *site) { verify.NoError(s, os.RemoveAll(s.path("out"))) },
		func(s *site) {
			verify.NoError(s, kafka.Kind.Topics.Delete(t.Context(), s.options().Env, "t"))
			verify.NoError(s, kafka.Kind.Topics.Create(t.Context(), s.options().Env, "t", connector.Settings{Partitions: 4}))
		},
	} {
		s := logSite(t, "", "")
		job, _ := s.begin("job", 0)
		remake(s)
		s.publishUpTo(20)
		verify.NoError(s, job.Work(t.Context(), 0))
		s.runHere()
		s.wantNumbers(0, 20)
	}
}

func TestRecordedRowsWhoseDestinationIsGoneFailTheJob(t *testing.T) {
	storage := useStorage(t, "b")
	s := newSite(t, false, []byte("n,text\n0,a\n1,b\n"))
	s.pipeline = s.parse("source: {file: {path: 'DIR/*.csv', " + columns + "}}\nsinks: [{file: {path: gs://b/out/}}]")
	job := s.stage("job")
	life, kill := context.WithCancel(t.Context())
	defer kill()
	storage.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if record, _ := os.ReadFile(s.path("state/p/state.json")); strings.Contains(string(record), `"pending"`) {
			kill()
			return
		}
		next.ServeHTTP(w, r)
	})
	if err := job.Finish(life); !errors.Is(err, context.Canceled) {
		t.Fatalf("the worker was not killed: %v", err)
	}
	storage.Intercept(nil)
	verify.NoError(s, storage.Remove("b", "out/"))
	if outcome := s.finish(job); !strings.Contains(fmt.Sprint(outcome.Err), "deleted") || outcome.Summary.Sinks[0].Written != 0 {
		t.Errorf("the job ended with %+v", outcome.Summary)
	}
}

// onLog returns a log that calls do at its first entry.
func onLog(do func()) *slog.Logger {
	once := sync.OnceFunc(do)
	return slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		once()
		return attr
	}}))
}
