package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

// These tests hold the manual to the binary. Its index, docs/README.md, gives the conventions.

// docPage is a Markdown file, named by its path in the repository.
type docPage struct {
	name string
	// prose is the text outside the fences.
	prose  string
	blocks []docBlock
}

// docBlock is a fenced block.
type docBlock struct {
	place, language, text string
	// mark is the comment on the line above.
	mark string
	// output is the plain block that comes straight after.
	output string
}

var docFence = regexp.MustCompile("(?ms)^(?:<!-- ([^\n]*) -->\n)?```(\\w*)\n(.*?)^```$")

func readDocPage(t *testing.T, name string) docPage {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", name))
	if err != nil {
		t.Fatal(err)
	}
	text := string(content)
	page := docPage{name: name, prose: docFence.ReplaceAllString(text, "")}
	lastEnd := 0
	for _, at := range docFence.FindAllStringIndex(text, -1) {
		parts := docFence.FindStringSubmatch(text[at[0]:at[1]])
		block := docBlock{place: fmt.Sprintf("%s:%d", name, strings.Count(text[:at[0]], "\n")+1), mark: parts[1], language: parts[2], text: parts[3]}
		if block.language == "" && len(page.blocks) > 0 && strings.TrimSpace(text[lastEnd:at[0]]) == "" {
			page.blocks[len(page.blocks)-1].output = block.text
		}
		page.blocks, lastEnd = append(page.blocks, block), at[1]
	}
	return page
}

func readDocPages(t *testing.T) (pages []docPage) {
	for _, pattern := range []string{"../*.md", "../docs/*.md"} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, each := range paths {
			pages = append(pages, readDocPage(t, strings.TrimPrefix(each, "../")))
		}
	}
	return pages
}

func TestDocsCanBeFollowed(t *testing.T) {
	t.Parallel()
	// With no more than these on the path, a block that wants gcloud or sudo fails, and does nothing.
	tools := t.TempDir()
	for _, tool := range []string{binary, "cat", "cp", "ls", "mkdir", "printf", "sed"} {
		found, err := exec.LookPath(tool)
		if err == nil {
			err = os.Symlink(found, filepath.Join(tools, filepath.Base(tool)))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, page := range readDocPages(t) {
		if len(page.blocks) == 0 || page.name == "CONTRIBUTING.md" { // its commands are for a checkout
			continue
		}
		t.Run(path.Base(page.name), func(t *testing.T) {
			r := docReader{newDesk(t)}
			r.env = append(r.env, "PATH="+tools, "HOME="+r.dir)
			if !slices.ContainsFunc(page.blocks, func(b docBlock) bool { return strings.Contains(b.text, "init --example") }) {
				r.copyExamples()
			}
			for _, block := range page.blocks {
				t.Log(block.place)
				r.follow(block)
			}
		})
	}
}

// docReader does what a page says.
type docReader struct{ *desk }

func (r docReader) follow(block docBlock) {
	commands := kakehiCommands(block.text)
	exit, exits := strings.CutPrefix(block.mark, "exits with ")
	switch {
	case strings.HasPrefix(block.mark, "not run: "), strings.Contains(block.text, "--runner prism") && !hasPrism:
		for _, words := range commands {
			r.parse(words)
		}
	case block.language == "yaml":
		r.checkYAML(block.text)
	case block.language != "sh":
		if len(commands) > 0 {
			r.t.Fatal("a block of commands must be `sh`, or be marked as not run")
		}
	case slices.ContainsFunc(commands, reachesOut):
		r.t.Fatal("a command could reach a service; give it --local, or put <!-- not run: why --> above the block")
	case block.mark == "until Ctrl-C":
		r.runStreams(block)
	case exits:
		status, err := strconv.Atoi(exit)
		r.must(err)
		r.runScript(block, status)
	case block.mark == "":
		r.runScript(block, 0)
	default:
		r.t.Fatalf("%q is not a mark that docs/README.md names", block.mark)
	}
}

var (
	kakehiLine = regexp.MustCompile(`(?m)(?:^|&& )(?:\$ |\./|[A-Z_]+=\S* )*kakehi (.*?)(?: [|&<>#].*)?$`)
	shellWord  = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

// kakehiCommands returns the arguments of each line of a script that starts kakehi.
func kakehiCommands(script string) (commands [][]string) {
	unquote := strings.NewReplacer(`'`, "", `"`, "").Replace
	for _, line := range kakehiLine.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		words := shellWord.FindAllString(line[1], -1)
		for i, word := range words {
			words[i] = unquote(word)
		}
		commands = append(commands, words)
	}
	return commands
}

func reachesOut(words []string) bool {
	has := func(part string) bool { return strings.Contains(strings.Join(words, " "), part) }
	switch words[0] {
	case "completion", "iam", "schema", "test", "version":
		return false
	case "check", "init":
		return (has("--online") || has("gs://")) && !has("--local")
	}
	return !has("--local") || has("--endpoint") || has("--runner") && !has("--runner prism")
}

// parse fails unless the words are a command and its flags. A run of files that are there must pass check too.
func (r docReader) parse(words []string) {
	files := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasSuffix(word, ".yaml") })
	missing := func(name string) bool {
		_, err := os.Stat(r.path(name))
		return err != nil
	}
	if words[0] == "run" && !slices.ContainsFunc(files, missing) && !strings.Contains(strings.Join(words, " "), "$") {
		r.run(append([]string{"check"}, slices.DeleteFunc(words[1:], func(word string) bool { return word == "--json" })...)...)
	} else if help := r.run(append(words, "--help")...); helpSection(help.stdout.String(), "Available Commands") != nil {
		r.t.Fatalf("kakehi %s is not a command", strings.Join(words, " "))
	}
}

func (r docReader) runScript(block docBlock, exit int) (output string) {
	shell := *r.desk
	shell.program = "sh"
	got := shell.start("-ec", "exec 2>&1\n"+block.text).wantExitShowing(exit)
	if !showsOutput(got, block.output) {
		r.t.Fatalf("the page shows:\n%s\nbut the commands print:\n%s", block.output, got)
	}
	return got
}

// wantExitShowing is wantExit for a process whose errors are in its output, which it returns.
func (p *process) wantExitShowing(want int) string {
	defer func() {
		if p.t.Failed() {
			p.t.Log(&p.stdout)
		}
	}()
	return p.wantExit(want).stdout.String()
}

// runStreams gives the examples' feeds an end, and drains twice: at the first drain's start nothing was waiting.
func (r docReader) runStreams(block docBlock) {
	var script strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(block.text, "\\\n", " ")) {
		if strings.HasPrefix(line, "kakehi run ") {
			line = regexp.MustCompile(` --duration \S+`).ReplaceAllString(strings.TrimSpace(line), "")
			line = regexp.MustCompile(`--http \S+`).ReplaceAllString(line, "--http 0") + " --drain\n"
			script.WriteString(`sed -i.bak -e 's/rate: {.*/rate: {rows_per_second: 0, rows: 20}/' ` +
				`-e 's/rows_per_second: \$.*/{rows_per_second: 0, rows: 20}/' examples/*.yaml` + "\n" + line)
		}
		script.WriteString(line)
	}
	block.text = script.String()
	output := r.runScript(block, 0)
	for _, idle := range regexp.MustCompile(`(?m)^(\S+): read 0 rows`).FindAllStringSubmatch(output, -1) {
		if !regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(idle[1]) + `: read [1-9]`).MatchString(output) {
			r.t.Fatalf("%s read nothing:\n%s", idle[1], output)
		}
	}
}

// showsOutput reports whether the lines that a page shows stand together in the output.
func showsOutput(output, shown string) bool {
	varies := regexp.MustCompile(`…|[\d.]+ s\b|\d{4}-\d\d-\d\d \d\d:\d\d:\.\.\.`)
	parts := varies.Split(shown, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile("(?m)^" + strings.Join(parts, ".*")).MatchString(output)
}

// docSource and docSink complete a fragment. The source has the columns that the manual's fragments name.
const (
	docSource = `source: {file: {path: in.csv, schema: [
  {name: ordered_at, type: TIMESTAMP}, {name: ordered_on, type: DATE}, {name: shop, type: STRING}, {name: item, type: STRING},
  {name: price, type: NUMERIC}, {name: quantity, type: INT64}, {name: 氏名, type: STRING},
  {name: ride_id, type: STRING}, {name: point_idx, type: INT64}]}}
`
	docSink = "sinks: [console: {}]\n"
)

func (r docReader) checkYAML(text string) {
	if strings.HasPrefix(text, "auth: ") { // each line is another way to sign in
		for line := range strings.Lines(text) {
			r.checkYAML("source:\n  kafka:\n    brokers: localhost\n    topic: t\n    " + line)
		}
		return
	}
	name := "fragment.yaml"
	if named := regexp.MustCompile(`^# (\S+\.yaml)`).FindStringSubmatch(text); named != nil {
		name = named[1]
	}
	var top struct {
		Params               map[string]any
		Source, Sinks, Cases any
	}
	r.must(yaml.Unmarshal([]byte(text), &top))
	if top.Cases != nil {
		r.write(name, text)
		r.run("test", name)
		return
	}
	if top.Source == nil {
		text += docSource
	}
	if top.Sinks == nil {
		text += docSink
	}
	r.write(name, text)
	var words []string
	for _, variable := range regexp.MustCompile(`\$\{env:(\w+)\}`).FindAllStringSubmatch(text, -1) {
		words = append(words, variable[1]+"=given")
	}
	words = append(words, "check", name)
	for _, param := range slices.Sorted(maps.Keys(top.Params)) {
		if top.Params[param] == nil {
			words = append(words, "-p", param+"=given")
		}
	}
	r.run(words...)
}

// links returns the relative links of a page, as paths in the repository with their anchors.
func (p docPage) links() (links []string) {
	prose := regexp.MustCompile("``.*?``|`[^`\n]*`").ReplaceAllString(p.prose, "")
	for _, match := range regexp.MustCompile(`\]\(([^)\s]+)\)`).FindAllStringSubmatch(prose, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			links = append(links, p.name+target)
		case !strings.Contains(target, "://"):
			links = append(links, path.Join(path.Dir(p.name), target))
		}
	}
	return links
}

// anchors returns those that GitHub gives the page's headings.
func (p docPage) anchors() (anchors []string) {
	dropped := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

func TestDocsLinksResolve(t *testing.T) {
	index := readDocPage(t, "docs/README.md")
	for _, page := range readDocPages(t) {
		if path.Dir(page.name) == "docs" && page.name != index.name && !slices.Contains(index.links(), page.name) {
			t.Errorf("%s is not in %s", page.name, index.name)
		}
		for _, link := range page.links() {
			name, anchor, _ := strings.Cut(link, "#")
			if _, err := os.Stat(filepath.Join("..", name)); err != nil {
				t.Errorf("%s links to %s, which is not there", page.name, name)
			} else if anchor != "" && !slices.Contains(readDocPage(t, name).anchors(), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page.name, link)
			}
		}
	}
}

func TestDocsReadmesHaveTheSameCommandsAndFigures(t *testing.T) {
	comment, figure := regexp.MustCompile(` +# .*`), regexp.MustCompile(`\d+[.,]\d+`)
	facts := func(name string) []string {
		page := readDocPage(t, name)
		all := sorted(figure.FindAllString(page.prose, -1))
		for _, block := range page.blocks {
			all = append(all, block.mark, comment.ReplaceAllString(block.text, ""))
		}
		return all
	}
	equal(t, facts("README.ja.md"), facts("README.md"))
}

func TestDocsNameEveryCommand(t *testing.T) {
	commands := helpSection(newDesk(t).run("--help").stdout.String(), "Available Commands")
	if len(commands) == 0 {
		t.Fatal("the help lists no commands")
	}
	page := readDocPage(t, "docs/commands.md")
	for _, line := range commands {
		if name := strings.Fields(line)[0]; name != "help" && !regexp.MustCompile("(?m)^\\| `"+name+"[ `]").MatchString(page.prose) {
			t.Errorf("%s does not list %s", page.name, name)
		}
	}
}

func TestDocsOutputIsComparedByWholeLines(t *testing.T) {
	const output = "x: read 15 rows in 12.31 s\n  sink: 15 written\n"
	for shown, want := range map[string]bool{
		"x: read 15 rows in 0.07 s\n  sink: 15 written\n": true,
		"x: read … rows in 0.07 s\n":                      true,
		"x: read 5 rows in 0.07 s\n":                      false,
		"5 written\n":                                     false,
		"  sink: 1\n":                                     false,
		"x: … written\n":                                  false,
	} {
		if showsOutput(output, shown) != want {
			t.Errorf("%q is found: %t", shown, !want)
		}
	}
}
