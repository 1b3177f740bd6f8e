// Package e2e tests Kakehi through its binary, as users run it.
package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/kakehi/kakehi" // so that a change to the binary voids cached results
	"github.com/kakehi/kakehi/internal/cloudtest"
	"github.com/kakehi/kakehi/internal/status"
	"github.com/kakehi/kakehi/internal/verify"
)

// binary is kakehi with its crash points, and with the race detector if the tests have it.
var binary string

func TestMain(m *testing.M) {
	// Many tests mostly wait, so by default more run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	os.Exit(func() int {
		dir, err := os.MkdirTemp("", "kakehi-e2e-")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "kakehi")
		if out, err := exec.Command("go", buildCommand(binary, "../cmd/kakehi")...).CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "building kakehi: %v\n%s", err, out)
			return 1
		}
		// A slip must fail at once, and never look for credentials elsewhere.
		_ = os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(dir, "missing.json"))
		_ = os.Unsetenv("GOOGLE_CLOUD_PROJECT")
		return m.Run()
	}())
}

// buildCommand gives every binary of these tests the same flags, so that they share what is compiled.
func buildCommand(output, pkg string) []string {
	build := []string{"build", "-tags", "crashpoints", "-ldflags", "-s -w", "-o", output}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build = append(build, "-race")
	}
	return append(build, pkg)
}

// desk is a user's working directory, with the environment and the flags that all their commands have.
type desk struct {
	t     *testing.T
	dir   string
	env   []string
	flags []string
	// program, if set, runs in place of kakehi.
	program string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	return &desk{t: t, dir: t.TempDir(), env: []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}}
}

func (d *desk) must(err error) {
	d.t.Helper()
	verify.NoError(d.t, err)
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name, content string) {
	d.t.Helper()
	d.must(os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	d.must(os.WriteFile(d.path(name), []byte(content), 0o600))
}

func (d *desk) read(name string) string {
	d.t.Helper()
	content, err := os.ReadFile(d.path(name))
	d.must(err)
	return string(content)
}

func (d *desk) remove(name string) { d.must(os.RemoveAll(d.path(name))) }

func (d *desk) copyExamples() { d.must(os.CopyFS(d.path("examples"), os.DirFS("../examples"))) }

// lines returns the lines of the files that match, in order.
func (d *desk) lines(pattern string) []string {
	d.t.Helper()
	names, err := fs.Glob(os.DirFS(d.dir), pattern)
	d.must(err)
	var all []string
	for _, name := range names {
		all = append(all, splitLines(d.read(name))...)
	}
	return all
}

// wantNothingStaged fails if a run has left staged files anywhere.
func (d *desk) wantNothingStaged() {
	d.t.Helper()
	d.must(filepath.WalkDir(d.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(entry.Name(), "kakehi-") {
			d.t.Errorf("a staged file is left: %s", path)
		}
		return err
	}))
}

func splitLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// process is one command, running or ended.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr cloudtest.Buffer
	ended          chan struct{}
}

// start runs kakehi in the background. Leading words that hold "=" are variables, as in a shell.
func (d *desk) start(words ...string) *process { return d.startWithInput("", words...) }

func (d *desk) startWithInput(stdin string, words ...string) *process {
	d.t.Helper()
	env := slices.Concat(os.Environ(), d.env)
	for len(words) > 0 && strings.Contains(words[0], "=") {
		env, words = append(env, words[0]), words[1:]
	}
	program := binary
	if d.program != "" {
		program = d.program
	}
	p := &process{t: d.t, command: exec.Command(program, slices.Concat(words, d.flags)...), ended: make(chan struct{})}
	p.command.Dir, p.command.Env = d.dir, env
	p.command.Stdin, p.command.Stdout, p.command.Stderr = strings.NewReader(stdin), &p.stdout, &p.stderr
	d.must(p.command.Start())
	go func() {
		_ = p.command.Wait()
		close(p.ended)
	}()
	d.t.Cleanup(p.kill)
	return p
}

// run runs kakehi, and fails unless it succeeds.
func (d *desk) run(words ...string) *process {
	d.t.Helper()
	return d.start(words...).wantExit(0)
}

// fail runs kakehi, and fails unless it exits with this status and says this.
func (d *desk) fail(exit int, says string, words ...string) *process {
	d.t.Helper()
	return d.start(words...).wantExit(exit).wantSaid(says)
}

// killAt runs kakehi, and fails unless it dies at the crash point.
func (d *desk) killAt(point string, words ...string) {
	d.t.Helper()
	d.start(append([]string{"KAKEHI_KILL_AT=" + point}, words...)...).wantExit(-1).wantSaid("crash point")
}

// show returns all the rows of a table or a collection.
func (d *desk) show(kind, name string) []string {
	d.t.Helper()
	return splitLines(d.run("show", kind, name, "--json", "--limit", "0").stdout.String())
}

// patience bounds every wait.
var patience = 90 * time.Second

func (p *process) wantExit(want int) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT)
		<-p.ended
	}
	if got := p.command.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("kakehi %s: exit status %d, want %d\n%.6000s", strings.Join(p.command.Args[1:], " "), got, want, &p.stderr)
	}
	return p
}

func (p *process) wantSaid(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.stderr.String(), text) {
			p.t.Fatalf("kakehi %s did not say %q:\n%s", strings.Join(p.command.Args[1:], " "), text, &p.stderr)
		}
	}
	return p
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// await waits for a condition, and fails if the process ends first.
func (p *process) await(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		running := p.running()
		if holds() {
			return
		}
		if !running || time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %s (still running: %t)\n%s", what, running, &p.stderr)
		}
	}
}

func (p *process) awaitSaid(text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("%q", text), func() bool { return strings.Contains(p.stderr.String(), text) })
}

func (p *process) signal(signal syscall.Signal) {
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Error(err)
	}
}

// stop interrupts a stream, and fails unless it ends well.
func (p *process) stop() *process {
	p.t.Helper()
	p.signal(syscall.SIGINT)
	return p.wantExit(0)
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended
}

// counts returns those of the last pipeline of a `run --json`, and fails unless every row is accounted for.
func (p *process) counts() status.Counts {
	p.t.Helper()
	lines := splitLines(p.stdout.String())
	var counts status.Counts
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &counts); err != nil {
		p.t.Fatal(err)
	}
	for _, sink := range counts.Sinks {
		if counts.Read != counts.Filtered+counts.Rejected+sink.Filtered+sink.Written+sink.Superseded+sink.Rejected {
			p.t.Fatalf("the counts do not add up: %+v", counts)
		}
	}
	return counts
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	verify.Equal(t, got, want)
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func decodeAll[T any](t *testing.T, lines []string) []T {
	t.Helper()
	all := make([]T, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal([]byte(line), &all[i]); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
	}
	return all
}
