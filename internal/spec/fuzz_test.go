package spec_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/kakehi/kakehi/internal/fault"
)

// Any pipeline file, with any schema file, loads, or gets a short usage error that is safe to print.
func FuzzPipeline(f *testing.F) {
	const fields = `[{"name": "a", "type": "RECORD", "mode": "REPEATED", "fields": [{"name": "b", "type": "NUMERIC", "precision": "5", "from": ["x", "y"]}]}]`
	f.Add(everything, "")
	f.Add(withSource("schema: s.json"), fields)
	f.Add(withSource("schema: s.json"), `{"schema": {"fields": `+fields+`}}`)
	f.Add(minimal+"params: {n: '1'}\nsteps:\n  - set: {a: 'b + \"${n}\"', c: $${d}}\n  - filter: >-\n      a > 1\n  - select: [a]\n  - rename: {a: b}\n  - drop: [c]\n", "")
	f.Add("a: &a [x, x]\nb: &b [*a, *a]\n? [*b]\n: !!str ${env:KAKEHI_UNSET}\n", "")
	f.Add("params: {\"\\x10\": a}\nsource: {file: {path: '${missing}'}}\n", "")
	f.Fuzz(func(t *testing.T, text, schema string) {
		t.Chdir(t.TempDir())
		write(t, "s.json", schema)
		p, err := load(t, text)
		if err == nil {
			if err := p.Validate(); err != nil {
				t.Fatalf("it loads, but: %v", err)
			}
			return
		}
		control := func(r rune) bool { return r != '\n' && unicode.IsControl(r) }
		if said := err.Error(); !fault.IsUsage(err) || len(said) > 40<<10 || strings.ContainsFunc(said, control) {
			t.Fatalf("got %q", said)
		}
	})
}
