// Package sinktest is the conformance suite for sinks: what the engine relies on in a load.
package sinktest

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/kakehi/kakehi/internal/blob"
	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/state"
	"github.com/kakehi/kakehi/internal/verify"
)

// Schema is that of the suite's rows. Id is the text of n.
var Schema = record.Schema{{Name: "id", Type: record.String, Mode: record.Required}, {Name: "n", Type: record.Int64, Mode: record.Required}}

// Harness is a sink under test, and a destination that is its alone and empty.
type Harness struct {
	Config connector.SinkConfig
	// Read passes the rows that a reader of the destination sees to emit. They need only the column n.
	Read func(emit func(*record.Batch) error) error
}

// Run tests a sink. It calls newHarness for each case, with a --local env of the case's own.
func Run(t *testing.T, newHarness func(*testing.T, *connector.Env) Harness) {
	for name, test := range map[string]func(*world){
		"flushed rows arrive, and dropped ones do not": testFlush,
		"staged rows are hidden until published":       testHidden,
		"another process publishes, and only once":     testRepeat,
		"a commit has the effect that it declares":     testEffect,
		"of two racing claims one fails":               testClaims,
		"joined outputs arrive together":               testJoin,
		"the config tells whether the sink stages":     testStager,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := localEnv(t)
			w := &world{T: t, env: env, Harness: newHarness(t, env)}
			verify.NoError(w.T, w.Config.Check(Schema, connector.FromLoad))
			w.reopen()
			test(w)
		})
	}
}

type world struct {
	*testing.T
	Harness
	env  *connector.Env
	sink connector.Sink
	connector.Destination
}

// reopen stands for a new process.
func (w *world) reopen() {
	sink, err := w.Config.Open(w.Context(), w.env, Schema, connector.FromLoad)
	verify.NoError(w.T, err)
	w.Cleanup(func() { verify.NoError(w.T, sink.Close()) })
	w.sink = sink
	w.Destination, err = sink.Inspect(w.Context())
	verify.NoError(w.T, err)
	if w.Effect == connector.Emits {
		w.claim()
	}
}

func (w *world) claim() {
	_, err := w.sink.Claim(w.Context(), connector.Mark{})
	verify.NoError(w.T, err)
}

// stage writes each number through a part of its own, side by side, and drops the negative ones.
func (w *world) stage(numbers ...int64) connector.Staged {
	prefix := w.StagePrefix
	if prefix == "" {
		prefix = filepath.Join(w.TempDir(), "staged-")
	}
	stage, err := w.sink.Stage(w.Context(), prefix+state.NewID())
	verify.NoError(w.T, err)
	defer stage.Abort()
	var writing sync.WaitGroup
	var flushing sync.Mutex
	errs := make([]error, len(numbers))
	for i, n := range numbers {
		writing.Go(func() {
			batch, part := record.NewBatch(Schema), stage.NewPart()
			batch.Layout = &record.Layout{}
			batch.Source = &record.Source{Layout: batch.Layout}
			batch.Columns[0].AppendBytes(strconv.AppendInt(nil, n, 10))
			batch.Columns[1].Ints = append(batch.Columns[1].Ints, n)
			batch.EndRow(record.Origin{Offset: int64(i)})
			_, errs[i] = part.Write(batch)
			if n < 0 {
				part.Drop()
			}
			flushing.Lock()
			defer flushing.Unlock()
			errs[i] = errors.Join(errs[i], part.Flush())
		})
	}
	writing.Wait()
	staged, err := stage.Close()
	verify.NoError(w.T, errors.Join(append(errs, err)...))
	return staged
}

// publish passes the output through the form that the state keeps.
func (w *world) publish(commit string, staged connector.Staged) {
	data, err := json.Marshal(staged)
	verify.NoError(w.T, err)
	var stored connector.Staged
	verify.NoError(w.T, json.Unmarshal(data, &stored))
	w.claim()
	verify.NoError(w.T, w.sink.Publish(w.Context(), commit, stored))
}

func (w *world) want(numbers ...int64) {
	w.Helper()
	var got []int64
	verify.NoError(w.T, w.Read(func(batch *record.Batch) error {
		if batch.Len() > 0 {
			got = append(got, batch.Columns[batch.Schema.Index("n")].Ints...)
		}
		return nil
	}))

	if slices.Sort(got); !slices.Equal(got, numbers) {
		w.Fatalf("the destination holds %v, want %v", got, numbers)
	}
}

func testFlush(w *world) {
	w.publish("a", w.stage(1, -2, 3, -4, 5))
	w.want(1, 3, 5)
}

func testHidden(w *world) {
	if w.Effect == connector.Emits {
		w.Skip("the sink cannot stage")
	}
	staged := w.stage(1, 2)
	w.claim()
	w.want()
	if staged.Rows != 2 {
		w.Fatalf("%d rows are staged, want 2", staged.Rows)
	}
}

func testRepeat(w *world) {
	staged := w.stage(1, 2)
	for range 2 {
		w.reopen()
		w.publish("a", staged)
		w.want(1, 2)
	}
}

func testEffect(w *world) {
	w.publish("a", w.stage(1))
	w.reopen()
	switch w.Effect {
	case connector.Fills:
		if !w.HasRows {
			w.Fatal("the destination does not say that it has rows")
		}
	case connector.Replaces:
		w.publish("b", w.stage(2))
		w.want(2)
	default:
		w.publish("b", w.stage(2))
		w.want(1, 2)
	}
}

func testClaims(w *world) {
	if w.Effect != connector.Appends {
		w.Skip("only a sink that appends bears marks")
	}
	incarnation, err := w.sink.Claim(w.Context(), connector.Mark{Pipeline: "p", State: "first"})
	verify.NoError(w.T, err)
	if _, err := w.sink.Claim(w.Context(), connector.Mark{Pipeline: "p", State: "second"}); err == nil {
		w.Fatal("both claims succeeded")
	}
	if w.reopen(); w.Marks["p"] != "first" || w.Incarnation != incarnation || incarnation == "" {
		w.Fatalf("after a claim of %q the destination is %+v", incarnation, w.Destination)
	}
}

// testStager guards `kakehi iam`, which opens no sink, and grants access to the state only if one stages.
func testStager(w *world) {
	stager, is := w.Config.(connector.Stager)
	if says, does := is && stager.Stages(connector.FromLoad), w.Effect != connector.Emits; says != does {
		w.Fatalf("by its effect, whether the sink stages is %t; have its config say so, as a connector.Stager", does)
	}
}

func testJoin(w *world) {
	joiner, can := w.sink.(connector.Joiner)
	if !can {
		w.Skip("the sink takes a load from one worker")
	}
	staged, err := joiner.Join([]connector.Staged{w.stage(1, 2), w.stage(3), w.stage(4, 5)})
	verify.NoError(w.T, err)
	for range 2 {
		w.publish("a", staged)
		w.want(1, 2, 3, 4, 5)
	}
}

// localEnv returns an env as under --local, in a folder of the test's own.
func localEnv(t *testing.T) *connector.Env {
	dir := t.TempDir()
	return &connector.Env{
		LocalDir: dir, Blobs: blob.NewStore(dir), Log: slog.New(slog.DiscardHandler),
		Project: func(context.Context) (string, error) { return "local", nil },
	}
}
