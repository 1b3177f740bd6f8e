package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// buildProgram builds testdata/program as a module of its own, offline, and returns the binary.
func buildProgram(d *desk) string {
	const module = "github.com/kakehi/kakehi"
	root, err := filepath.Abs("..")
	d.must(err)
	checkout := &desk{t: d.t, dir: root}
	ours := checkout.read("go.mod")
	if regexp.MustCompile(`(?m)^(replace|exclude)\b`).MatchString(ours) {
		d.t.Error("`go install` refuses a go.mod with replace or exclude")
	}
	// Its requirements are ours, as `go mod tidy` would find with a network.
	theirs := strings.Replace(ours, module, "example.com/program", 1)
	d.write("program/go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", theirs, module, root))
	d.write("program/go.sum", checkout.read("go.sum"))
	d.write("program/main.go", checkout.read("e2e/testdata/program/main.go"))
	build := exec.Command("go", buildCommand("program", ".")...)
	build.Dir, build.Env = d.path("program"), append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		d.t.Fatalf("building the program: %v\n%s", err, out)
	}
	return d.path("program/program")
}

func TestAProgramInAnotherModuleAddsAStep(t *testing.T) {
	d := newDesk(t)
	d.program = buildProgram(d)
	const pipeline = `
params: {input: good.csv, out: out}
source: {file: {path: "${input}", schema: [{name: id, type: STRING}, {name: people, type: INT64}]}}
steps: [share: {by: people}]
sinks: [file: {path: "${out}/rows/"}]
rejects: {path: "${out}/rejects/"}
`
	d.write("p.yaml", pipeline)
	d.write("good.csv", "id,people\na,3\nb,\nc,5\nd,4\n")
	d.write("zero.csv", "id,people\na,3\nb,0\n")

	validate := d.editor(d.run("schema").stdout.String())
	d.must(validate(pipeline))
	if validate(strings.Replace(pipeline, "by:", "by: a, per:", 1)) == nil {
		t.Error("the JSON Schema takes a key that the step lacks")
	}
	if page := d.run("schema", "--markdown").stdout.String(); !strings.Contains(page, "| `total` | whole number | `12` | What is divided. |") {
		t.Errorf("the reference lacks the step:\n%s", page)
	}

	for name, flags := range map[string][]string{"direct": nil, "prism": {"--runner", "prism"}} {
		t.Run(name, func(t *testing.T) {
			if name == "prism" {
				needPrism(t)
			}
			d := &desk{t: t, dir: d.dir, env: d.env, program: d.program, flags: append(flags, "--local", "-p", "out="+d.path(name))}
			d.fail(1, "zero.csv:3: step share: panic: runtime error: integer divide by zero (at main.go:", "run", "p.yaml", "-p", "input=zero.csv")
			equal(t, d.lines(name+"/*/[^.]*"), nil)

			counts := d.run("run", "p.yaml", "--json").counts()
			equal(t, [3]int64{counts.Read, counts.Filtered, counts.Rejected}, [3]int64{4, 1, 1})
			equal(t, d.lines(name+"/rows/[^.]*"), []string{`{"id":"a","people":3,"each":4}`, `{"id":"d","people":4,"each":3}`})
			type reject struct{ Column, Reason string }
			equal(t, decodeAll[reject](t, d.lines(name+"/rejects/*.jsonl")), []reject{{"people", "leaves a remainder"}})
		})
	}
}
