// Package internal holds only the test of which package may import which.
package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "github.com/kakehi/kakehi/internal/"

// layers lists the product's packages from the bottom up. Each may import only those of the layers before its own.
var layers = [][]string{
	{"fault", "retry", "table", "crash"},
	{"gcp", "record"},
	{"charset", "blob", "status", "value/jsonscan"},
	{"value", "format", "local"},
	{"limit", "format/textio", "connector"},
	{"format/lines", "format/avro", "iam", "state"},
	{"format/jsonl"},
	{"format/csv", "format/parquet", "step/expression", "connector/message", "connector/logs"},
	{"step", "connector/locallog"},
	{"spec"},
	{"engine", "live", "runner/submit", "runner/prism", anyService},
	{"cases", "infer", "runner/dataflow", "runner/dataproc"},
	{"runner"},
	{"cli"},
}

// anyService stands for each other folder of connector/, so that a new one needs no entry here.
const anyService = "connector/*"

// layerOf returns -1 for a package that has no place.
func layerOf(name string) (layer int, isService bool) {
	find := func(entry string) int {
		return slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, entry) })
	}
	if layer = find(name); layer < 0 && path.Dir(name) == "connector" {
		return find(anyService), true
	}
	return layer, false
}

func isForTests(name string) bool {
	return name == "verify" || strings.HasPrefix(name, "cloudtest") || strings.HasSuffix(name, "test")
}

// objection says why a package must not have an import, or returns "".
func objection(from, imported string) string {
	to, ours := strings.CutPrefix(imported, root)
	fromLayer, _ := layerOf(from)
	toLayer, toService := layerOf(to)
	switch {
	case strings.HasPrefix(from, "cloudtest"):
		if ours && !isForTests(to) && to != "runner/prism" {
			return "a test server follows the service's spec, and shares no code with the product"
		}
	case isForTests(from):
	case fromLayer < 0:
		return "the package is in no layer"
	case strings.HasPrefix(imported, "github.com/apache/beam/") && !strings.HasPrefix(from, "runner"):
		return "only the runners know Beam"
	case !ours:
	case isForTests(to):
		return "the product imports no test support"
	case toLayer >= fromLayer:
		return "imports go only to the layers below"
	case toService && from != "cli" && (from != "infer" || to != "connector/file"):
		return "only the list of connectors knows a service"
	}
	return ""
}

func TestImportsGoOneWay(t *testing.T) {
	files := 0
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata/") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if why := objection(path.Dir(name), imported); why != "" {
				t.Errorf("%s imports %s: %s", name, imported, why)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestEachRuleCanBeBroken(t *testing.T) {
	for _, wrong := range [][2]string{
		{"record", root + "engine"},
		{"engine", root + "connector/kafka"},
		{"runner", root + "connector/kafka"},
		{"connector/kafka", root + "connector/pubsub"},
		{"engine", "github.com/apache/beam/sdks/v2/go/pkg/beam"},
		{"cli", root + "cloudtest/gcstest"},
		{"cloudtest/gcstest", root + "blob"},
		{"unplaced", "fmt"},
	} {
		if objection(wrong[0], wrong[1]) == "" {
			t.Errorf("%s may import %s", wrong[0], wrong[1])
		}
	}
}
