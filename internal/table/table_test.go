package table_test

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/kakehi/kakehi/internal/table"
)

func TestWrite(t *testing.T) {
	tests := []struct {
		name     string
		header   []string
		rows     [][]string
		truncate int
		want     string
	}{
		{"cut and aligned right", []string{"timestamp", "value"}, [][]string{{"2027-01-02 10:00:00.123", "0"}, {"exactly twenty chars", "NULL"}}, 20, `
+--------------------+-----+
|           timestamp|value|
+--------------------+-----+
|2027-01-02 10:00:...|    0|
|exactly twenty chars| NULL|
+--------------------+-----+
`},
		{"whole and aligned left", []string{"氏名", "n"}, [][]string{{"山田　太郎", "1"}, {"ﾔﾏﾀﾞ", ""}, {"a\nb", "①"}}, 0, `
+----------+---+
|氏名      |n  |
+----------+---+
|山田　太郎|1  |
|ﾔﾏﾀﾞ      |   |
|a\nb      |①  |
+----------+---+
`},
		{"cut by characters, but not the header", []string{"a long name"}, [][]string{{"あいうえおか"}}, 5, `
+-----------+
|a long name|
+-----------+
|    あい...|
+-----------+
`},
		{"no room for dots", []string{"a"}, [][]string{{"abcdef"}}, 3, "\n+---+\n|  a|\n+---+\n|abc|\n+---+\n"},
		{"no rows", []string{"a"}, nil, 0, "\n+---+\n|a  |\n+---+\n+---+\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			drawn := table.New(test.header, test.truncate)
			for _, cell := range slices.Concat(test.rows...) {
				drawn.Add([]byte(cell))
			}
			if got := "\n" + string(drawn.Append(nil)); got != test.want {
				t.Errorf("got%swant%s", got, test.want)
			}
		})
	}
}

func TestWriteFails(t *testing.T) {
	if err := table.Write(io.Discard, []string{"a"}, [][]string{{"1", "2"}}); err == nil {
		t.Error("a row longer than the header was drawn")
	}
	r, w := io.Pipe()
	r.Close()
	if err := table.Write(w, []string{"a"}, nil); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the writer's error", err)
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"\n\r\t\f\b\v\a":        `\n\r\t\f\b\v\a`,
		"\x1b[2J\x00\x7f\u009b": `\x1b[2J\x00\u007f\u009b`,
		"a\u202eb\u2028":        `a\u202eb\u2028`,
		"\xff\ufffd":            `\xff` + "\ufffd",
		"\"髙\\\u3000\ue000":     "\"髙\\\u3000\ue000",
	} {
		if got := table.Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}
