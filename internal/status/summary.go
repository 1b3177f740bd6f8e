package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Summary is how one pipeline's run ended. As JSON it is the line that `run --json` prints.
type Summary struct {
	Name string `json:"name"`
	Counts
	// Error is set if the run failed. Written then counts only rows that are known to have arrived.
	Error string `json:"error,omitempty"`

	// Destinations names what each sink wrote to.
	Destinations []string      `json:"-"`
	Files        int           `json:"-"`
	Elapsed      time.Duration `json:"-"`
	// Notes are further lines for people: files passed over, where the rejects are.
	Notes []string `json:"-"`

	// UnusedColumns and UnusedMembers are the input's columns, and the archives' files, that were left out.
	UnusedColumns, UnusedMembers Names `json:"-"`
}

// Add takes in the summary of another part of the same run.
func (s *Summary) Add(other *Summary) {
	counts := other.Clone()
	s.Take(&counts)
	s.Files += other.Files
	if other.Destinations != nil {
		s.Destinations = other.Destinations
	}
	s.NoteUnused(other.UnusedColumns.List, other.UnusedMembers.List)
	for _, note := range other.Notes {
		s.Notef("%s", note)
	}
}

// NoteUnused adds to what was left out.
func (s *Summary) NoteUnused(columns, members []string) {
	s.UnusedColumns.add(columns)
	s.UnusedMembers.add(members)
}

// Names is a bounded list without repeats.
type Names struct {
	List []string
	seen map[string]bool
}

func (n *Names) add(more []string) {
	const most = 10_000
	if n.seen == nil {
		n.seen = map[string]bool{}
	}
	for _, name := range more {
		if !n.seen[name] && len(n.List) < most {
			n.seen[name], n.List = true, append(n.List, name)
		}
	}
}

// Notef adds a note, unless it is there already or an endless run has gathered too many.
func (s *Summary) Notef(format string, args ...any) {
	const most = 100
	if note := fmt.Sprintf(format, args...); len(s.Notes) < most && !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// Lines renders the summary for people.
func (s *Summary) Lines() []string {
	head := fmt.Sprintf("%s: read %s", s.Name, Plural(s.Read, "row"))
	if s.Files > 0 {
		head += " from " + Plural(int64(s.Files), "file")
	}
	head += fmt.Sprintf(" in %.2f s", s.Elapsed.Seconds()) + ifAny(s.Filtered, "filtered") + ifAny(s.Rejected, "rejected")
	lines := []string{head}
	for i, destination := range s.Destinations {
		sink := s.Sinks[i]
		lines = append(lines, fmt.Sprintf("  %s %s: %s written%s%s%s", sink.Kind, destination, humanize.Comma(sink.Written),
			ifAny(sink.Filtered, "filtered"), ifAny(sink.Superseded, "superseded"), ifAny(sink.Rejected, "rejected")))
		if sink.BilledReads+sink.BilledWrites > 0 {
			lines[len(lines)-1] += fmt.Sprintf("; billed for %s and %s", Plural(sink.BilledReads, "read"), Plural(sink.BilledWrites, "write"))
		}
	}
	if list := s.UnusedColumns.List; len(list) > 0 {
		lines = append(lines, "  left out, as the pipeline does not read them: "+Some(list))
	}
	if list := s.UnusedMembers.List; len(list) > 0 {
		lines = append(lines, "  not read from the archives: "+Some(list))
	}
	for _, note := range s.Notes {
		lines = append(lines, "  "+note)
	}
	return lines
}

func ifAny(n int64, what string) string {
	if n == 0 {
		return ""
	}
	return ", " + humanize.Comma(n) + " " + what
}

// Plural gives a count with its noun: "1 row", "1,200 rows".
func Plural(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// Some lists names, or the first of them if they are many.
func Some(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), humanize.Comma(int64(len(names)-most)))
	}
	return strings.Join(names, ", ")
}
