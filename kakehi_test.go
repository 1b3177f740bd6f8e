package kakehi_test

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/kakehi/kakehi"
	"github.com/kakehi/kakehi/internal/verify"
)

// desk makes an empty working directory that holds p.yaml.
func desk(t *testing.T, pipeline string) {
	t.Chdir(t.TempDir())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "missing.json")
	write(t, "p.yaml", pipeline)
}

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, o kakehi.Options) (stdout string, _ kakehi.Summary, _ error) {
	var out strings.Builder
	o.Stdout, o.Log = &out, slog.New(slog.DiscardHandler)
	summary, err := kakehi.Run(t.Context(), "p.yaml", o)
	return out.String(), summary, err
}

func TestRunLoadsAFileOnceAndLeavesTheProcessAlone(t *testing.T) {
	desk(t, "source: {file: {path: in.txt, format: lines}}\nsinks: [bigquery: {table: d.t}]")
	write(t, "in.txt", "a\nb\n")
	const percent = 123
	defer debug.SetGCPercent(debug.SetGCPercent(percent))
	log := slog.Default()

	for _, try := range []struct {
		again   bool
		written int64
	}{{false, 2}, {false, 0}, {true, 2}} {
		_, summary, err := run(t, kakehi.Options{Local: true, State: "kept", Again: try.again})
		verify.Equal(t, err, nil)
		verify.Equal(t, summary.Sinks, []kakehi.SinkSummary{{Kind: "bigquery", Written: try.written}})
	}
	if _, err := os.Stat("kept/p"); err != nil {
		t.Error(err)
	}
	verify.Equal(t, debug.SetGCPercent(percent), percent)
	verify.Equal(t, slog.Default() == log, true)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestRunEndsAStreamWellWhenItsContextIsDone(t *testing.T) {
	desk(t, "source: {rate: {rows_per_second: 100}}\nsinks: [file: {path: '-'}]\ntrigger: 10ms")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var lines int64
	summary, err := kakehi.Run(ctx, "p.yaml", kakehi.Options{Stdout: writerFunc(func(p []byte) (int, error) {
		if lines += int64(strings.Count(string(p), "\n")); lines > 0 {
			cancel()
		}
		return len(p), nil
	})})
	verify.Equal(t, err, nil)
	verify.Equal(t, summary.Sinks[0].Written, lines)
}
