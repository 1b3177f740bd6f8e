package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/file"
	"github.com/kakehi/kakehi/internal/connector/kafka"
	"github.com/kakehi/kakehi/internal/connector/pubsub"
	"github.com/kakehi/kakehi/internal/connector/rate"
	"github.com/kakehi/kakehi/internal/engine"
	"github.com/kakehi/kakehi/internal/spec"
	"github.com/kakehi/kakehi/internal/verify"
)

var testProgram = Program{Kinds: []connector.Kind{file.Kind, kafka.Kind, pubsub.Kind, rate.Kind}}

// storeJob leaves a job in a new working directory, and returns a worker's context for it.
func storeJob(t *testing.T, b bundle, text string) (context.Context, address) {
	t.Chdir(t.TempDir())
	b.ID, b.State, b.Attached, b.Pipeline = "j", "state", true, spec.Bundle{Path: "p.yaml", Text: text}
	verify.NoError(t, b.store(t.Context(), blob.NewStore(""), "job"))
	w, ctx := newWorker(t.Context(), testProgram)
	t.Cleanup(w.close)
	at := address{Folder: "job"}
	verify.NoError(t, w.step(ctx, at, func(ctx context.Context, job *engine.Job) error { return job.Prepare(ctx) }))
	return ctx, at
}

func begin(ctx context.Context, at address) error {
	return (&beginFn{At: at}).ProcessElement(ctx, nil, func(int64) {})
}

func written(t *testing.T) (rows []string) {
	parts, _ := filepath.Glob("out/part-*")
	for _, part := range parts {
		data, err := os.ReadFile(part)
		verify.NoError(t, err)
		rows = append(rows, strings.Fields(string(data))...)
	}
	return rows
}

func TestSplitMovesAndDrains(t *testing.T) {
	ctx, at := storeJob(t, bundle{}, "source: {rate: {rows_per_second: 500}}\ntrigger: 20ms\nsteps: [{select: [value]}]\nsinks: [{file: {path: out/}}]")
	verify.NoError(t, begin(ctx, at))
	fn := &streamFn{At: at}
	pollForRows := func(ctx context.Context) {
		for before, deadline := len(written(t)), time.Now().Add(time.Minute); ; {
			turn := fn.CreateTracker(running)
			next, err := fn.ProcessElement(ctx, turn, 0, nil)
			verify.NoError(t, err)
			if _, rest, _ := turn.TrySplit(0); !next.ShouldResume() || rest != running || !turn.IsDone() || time.Now().After(deadline) {
				t.Fatalf("the split does not go on: %v remains", rest)
			}
			if len(written(t)) > before {
				return
			}
		}
	}
	pollForRows(ctx)
	abandoned := workerOf(ctx).keepRunning(streamKey{at, 0})
	abandoned.abandon.Reset(0)
	if <-abandoned.ended; !errors.Is(abandoned.err, engine.ErrYielded) {
		t.Fatalf("a split that is not polled ended with %v", abandoned.err)
	}

	other, ctx := newWorker(t.Context(), testProgram)
	defer other.close()
	pollForRows(ctx)
	phase, err := fn.TruncateRestriction(ctx, fn.CreateTracker(running), 0)
	verify.NoError(t, err)
	turn := fn.CreateTracker(phase)
	if next, err := fn.ProcessElement(ctx, turn, 0, func(int64) {}); err != nil || next.ShouldResume() || !turn.IsDone() {
		t.Fatalf("the drained split goes on, or failed: %v", err)
	}
	outcome, err := engine.JobOutcome(ctx, blob.NewStore(""), at.Folder)
	verify.NoError(t, errors.Join(err, outcome.Err))
	seen := map[string]bool{}
	for _, row := range written(t) {
		seen[row] = true
	}
	verify.Equal(t, int64(len(written(t))), outcome.Summary.Read)
	for value := range outcome.Summary.Read {
		verify.Equal(t, seen[fmt.Sprintf(`{"value":%d}`, value)], true)
	}
}

func TestRepeatedStepGoesByTheOutcome(t *testing.T) {
	for divisor, want := range map[string]error{"1": nil, "value": engine.ErrFailed} {
		ctx, at := storeJob(t, bundle{}, "source: {rate: {rows: 1}}\nsteps: [{set: {n: 'div(1, "+divisor+")'}}]\nsinks: [{file: {path: out/}}]")
		for range 2 {
			if err := begin(ctx, at); err != nil && !errors.Is(err, want) {
				t.Fatal(err)
			}
			verify.NoError(t, (&workFn{At: at}).ProcessElement(ctx, 0, func(_, _ int64) {}))
			if _, err := os.Stat("job/bundle"); err == nil {
				t.Error("the bundle outlived the job")
			}
			if err := (&finishFn{At: at}).ProcessElement(ctx, 0, nil); !errors.Is(err, want) {
				t.Errorf("dividing by %s: got %v, want %v", divisor, err, want)
			}
		}
		if err := begin(ctx, address{Folder: "elsewhere"}); err == nil || !strings.Contains(err.Error(), "--temp_location") {
			t.Errorf("without a job, got %v", err)
		}
	}
}

func TestCertificatesLastForAStep(t *testing.T) {
	ctx, at := storeJob(t, bundle{Certificates: map[string][]byte{"ca.pem": []byte("authority")}},
		"source: {kafka: {brokers: [localhost], topic: t, auth: {ca: ca.pem}}}\nsinks: [{file: {path: out/}}]")
	var path string
	verify.NoError(t, workerOf(ctx).step(ctx, at, func(_ context.Context, job *engine.Job) error {
		path = job.Pipeline.Source.Config.(*kafka.SourceConfig).Auth.CA
		content, err := os.ReadFile(path)
		verify.Equal(t, string(content), "authority")
		return err
	}))
	if _, err := os.Stat(path); err == nil {
		t.Errorf("%s is left", path)
	}
}

func TestOutputWaitsForAPieceThatAListingMissed(t *testing.T) {
	ctx, blobs, folder := t.Context(), blob.NewStore(""), t.TempDir()
	from := newSender(blobs, folder)
	fmt.Fprintln(from.writer(ctx, rowsStream), "first")
	from.log(ctx).Warn("second", "wait", time.Second, "bytes", 1<<60)
	fmt.Fprintln(from.writer(ctx, rowsStream), "third")

	var out strings.Builder
	to := &receiver{folder: folder, next: map[string]int{}, env: &connector.Env{Blobs: blobs, Stdout: &out, Log: slog.New(slog.NewTextHandler(&out, nil))}}
	missed, _ := filepath.Glob(filepath.Join(folder, "*-log"))
	aside := filepath.Join(folder, "aside")
	verify.NoError(t, errors.Join(os.Rename(missed[0], aside), to.print(ctx)))
	verify.Equal(t, out.String(), "first\n")
	verify.NoError(t, errors.Join(os.Rename(aside, missed[0]), to.print(ctx), to.print(ctx)))
	_, rest, _ := strings.Cut(out.String(), " ")
	verify.Equal(t, rest, "level=WARN msg=second wait=1s bytes=1152921504606846976\nthird\n")
}

func TestReadersGoFirst(t *testing.T) {
	var tasks []Task
	for _, topics := range [][2]string{{"aaa", "bbb"}, {"bbb", "projects/p/topics/ccc"}, {"ccc", "ddd"}, {"ring1", "ring2"}, {"ring2", "ring1"}} {
		text := fmt.Sprintf("source: {pubsub: {subscription: reader, topic: %s}}\nsinks: [{pubsub: {topic: %s}}]", topics[0], topics[1])
		pipeline, err := spec.Bundle{Text: text}.Load(testProgram.Kinds)
		verify.NoError(t, err)
		tasks = append(tasks, Task{Pipeline: pipeline})
	}
	verify.Equal(t, readersFirst(tasks), [][]int{{1}, {2}, nil, {4}, nil})
}

func TestJobNames(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	for name, want := range map[string]string{"My_Job": "my-job", "売上": "job", "2024 sales": "job-2024-sales", strings.Repeat("a", 99): strings.Repeat("a", 40)} {
		if got := uniqueName(name, now); !strings.HasPrefix(got, want+"-20270102-030405-") || len(got) > 63 || got == uniqueName(name, now) {
			t.Errorf("%s is named %s", name, got)
		}
	}
}
