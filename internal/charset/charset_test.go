package charset

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"

	"github.com/kakehi/kakehi/internal/record"
)

func lookup(t testing.TB, name string) *Encoding {
	t.Helper()
	e, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestNames(t *testing.T) {
	for want, names := range map[string][]string{
		"utf-8":        {"", "UTF8", "utf_8", "utf-8-sig", "csUTF8"},
		"shift_jis":    {"Shift-JIS", "shiftjis", "sjis", "S-JIS", "x_sjis", "CP932", "cp-932", "MS932", "Windows_31J", "MS_Kanji"},
		"euc-jp":       {"eucjp", "EUC_JP", "x-euc-jp"},
		"iso-8859-1":   {"latin1", "Latin-1", "iso8859-1", "ISO_8859_1"},
		"windows-1252": {"cp1252", "Windows1252"},
		"us-ascii":     {"ascii", "ANSI_X3.4-1968"},
		"utf-16le":     {"UTF16LE", "unicode", "ucs-2"},
		"utf-16":       {"UTF-16", "csUTF16"},
		"utf-32be":     {"utf_32_be"},
		"hz-gb-2312":   {"HZ-GB-2312"},
		"ibm037":       {"cp037", "ebcdic-cp-us"},
		"gbk":          {"gb2312", "cp936"},
		"euc-kr":       {"cp949", "ks_c_5601-1987"},
	} {
		for _, name := range append(names, want) {
			if got := lookup(t, name).Name(); got != want {
				t.Errorf("%q is %q, want %q", name, got, want)
			}
		}
	}
	for _, codec := range charmap.All {
		if name, err := ianaindex.IANA.Name(codec); err == nil && lookup(t, name).codec != codec {
			t.Errorf("%s is another encoding", name)
		}
	}
	for _, e := range byName() {
		if lookup(t, e.Name()) != e {
			t.Errorf("%v is not found by its own name %q", e.codec, e.Name())
		}
	}
	for name, want := range map[string]string{"shift_jiss": `did you mean "shift_jis"`, "iso-2022-kr": "unknown", "replacement": "unknown"} {
		if _, err := Lookup(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestAppend(t *testing.T) {
	for _, c := range []struct{ encoding, in, want, fault string }{
		{"sjis", "\x87\x8a\x87\x40\xfb\xfc,\\~\xb1", "㈱①髙,\\~ｱ", ""},
		{"sjis", "\xf0\x40\xf0\x7e\xf0\x80\xf9\xfc", "\uE000\uE03E\uE03F\uE757", ""},
		{"sjis", "A\x81,B", "", "bytes 81 are not valid shift_jis; set encoding"},
		{"sjis", "\x85\x40", "", "bytes 85 40 are"},
		{"sjis", "あ", "", "may be utf-8"},
		{"utf-8", "a\uFFFD", "a\uFFFD", ""},
		{"utf-8", "\uFFFD\x8e\x81\x96\xbc,", "", "bytes 8E 81 96 BC are not valid utf-8; set encoding"},
		{"gb18030", "\x84\x31\xa4\x37a", "\uFFFDa", ""},
		{"gb18030", "\x84\x31\xa4\x37\xff", "", "bytes FF are"},
		{"utf-16le", "\xfd\xff\x3d\xd8\x00\xde", "\uFFFD😀", ""},
		{"utf-16le", "a\x00\x3d\xd8b\x00", "", "bytes 3D D8 are"},
		{"euc-jp", "\xa4\xa2", "あ", ""},
		{"iso-2022-jp", "\x1b$B$\"\x1b(Ba", "あa", ""},
		{"latin1", "\xe9\x80", "é\u0080", ""},
		{"cp1252", "\x81", "", "bytes 81 are"},
		{"ascii", "\xe9", "", "bytes E9 are"},
	} {
		got, err := lookup(t, c.encoding).NewDecoder().Append([]byte(">"), []byte(c.in))
		if string(got) != ">"+c.want || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s % X: got %q, %v; want %q, %s", c.encoding, c.in, got, err, c.want, c.fault)
		}
	}
}

func TestTableAgreesWithXText(t *testing.T) {
	reference, private := japanese.ShiftJIS.NewDecoder(), rune(0xE000)
	for n := range 256 + 1<<16 {
		in := []byte{byte(n)}
		if n >= 256 {
			in = []byte{byte((n - 256) >> 8), byte(n)}
		}
		want, _ := reference.Bytes(in)
		valid := !bytes.Contains(want, replacement)
		if len(in) == 2 && in[0] >= 0xF0 && in[0] <= 0xF9 && in[1] >= 0x40 && in[1] <= 0xFC && in[1] != 0x7F {
			want, valid = []byte(string(private)), true
			private++
		}
		if got, ok := byTable(in); ok != valid || ok && !bytes.Equal(got, want) {
			t.Fatalf("% X: got %q, %v; want %q, %v", in, got, ok, want, valid)
		}
	}
	if private != 0xE758 {
		t.Errorf("the user-defined characters end before %U", private)
	}
}

func TestRunsDecodeAsTheirCharactersDo(t *testing.T) {
	random, decoder := rand.New(rand.NewPCG(1, 1)), (&Encoding{codec: japanese.ShiftJIS}).NewDecoder()
	// Kanji, kana, a user-defined character, one of two bytes in UTF-8, single bytes, and a bad pair.
	chars := []string{"\x95\x5c", "\x82\xa0", "\xfb\xfc", "\xf0\x40", "\x83\xbf", "\xb1", "a", "\x00", "\x85\x40"}
	for range 20_000 {
		var in []byte
		for range random.IntN(20) {
			in = append(in, chars[random.IntN(1+random.IntN(len(chars)))]...)
		}
		want, err := decoder.appendBySteps(nil, in)
		if got, ok := byTable(in); ok != (err == nil) || !bytes.Equal(got, want) {
			t.Fatalf("% X: got %q, %v; want %q, %v", in, got, ok, want, err)
		}
	}
}

// Splitting undecoded text is sound only if no character hides a line break or a quote, and SecondByte knows the rest.
func TestSplittingFindsWholeCharacters(t *testing.T) {
	whole := []string{"utf-16", "utf-16le", "utf-16be", "utf-32", "utf-32le", "utf-32be",
		"iso-2022-jp", "hz-gb-2312", "ibm037", "ibm1047", "ibm01140"}
	for _, e := range byName() {
		if e.ExtendsASCII() == slices.Contains(whole, e.name) {
			t.Errorf("%s: ExtendsASCII is %v", e.name, e.ExtendsASCII())
		}
	}
	for _, name := range []string{"sjis", "euc-jp", "euc-kr", "gbk", "gb18030", "big5", "latin1", "utf-8"} {
		e := lookup(t, name)
		d := e.NewDecoder()
		for _, mark := range []byte("\r\n\",;\t|~@\\^") {
			for first := 0x80; first <= 0xFF; first++ {
				pair := []byte{byte(first), mark}
				text, err := d.Append(nil, pair)
				if err != nil {
					continue
				}
				hidden := text[len(text)-1] != mark
				if e.SecondByte(pair, 1) != hidden || hidden && e.SecondByte(append(pair, mark), 2) {
					t.Errorf("%s % X: hidden is %v, but SecondByte differs", name, pair, hidden)
				}
			}
		}
	}
	if lookup(t, "sjis").SecondByte([]byte("\x83\x83|"), 2) {
		t.Error("a second byte was taken to lead a pair")
	}
}

func TestForFile(t *testing.T) {
	for _, c := range []struct {
		head, want string
		mark       int
	}{
		{"\xef\xbb\xbfa", "utf-8", 3}, {"\xff\xfea\x00", "utf-16le", 2}, {"\xfe\xff\x00a", "utf-16be", 2},
		{"\xff\xfe\x00\x00", "utf-32le", 4}, {"\x00\x00\xfe\xff", "utf-32be", 4}, {"abcd", "shift_jis", 0}, {"", "shift_jis", 0},
	} {
		if got, mark, err := lookup(t, "sjis").ForFile([]byte(c.head)); err != nil || got.Name() != c.want || mark != c.mark {
			t.Errorf("% X: got %v, %d, %v", c.head, got, mark, err)
		}
	}
	if _, _, err := lookup(t, "utf-16").ForFile([]byte("a\x00b\x00")); err == nil || !strings.Contains(err.Error(), "utf-16le") {
		t.Errorf("UTF-16 with no mark: %v", err)
	}
}

func TestTranscode(t *testing.T) {
	for name, text := range map[string]string{
		"utf-16le": "a😀\uFFFD日本\n", "utf-32be": "a😀\uFFFD日本\n", "iso-2022-jp": "a日本b語\n", "hz-gb-2312": "a中文~\n", "ibm037": "aé\n",
	} {
		e, want := lookup(t, name), strings.Repeat(text, 2000)
		in, err := e.codec.NewEncoder().String(want)
		if err != nil {
			t.Fatal(err)
		}
		for _, src := range []io.Reader{strings.NewReader(in), iotest.OneByteReader(strings.NewReader(in))} {
			r, _ := e.Transcode(src)
			if got, err := io.ReadAll(r); err != nil || string(got) != want {
				t.Errorf("%s: got %.40q, %v", name, got, err)
			}
		}
	}
	r, enc := utf16LE.Transcode(strings.NewReader("a\x00\x3d\xd8\n\x00b\x00\n\x00c"))
	all, _ := io.ReadAll(r)
	lines := bytes.Split(all, []byte("\n"))
	for i, want := range []string{"bytes 3D D8 are not valid utf-16le", "", "bytes 63 are not valid utf-16le"} {
		if _, err := enc.NewDecoder().Append(nil, lines[i]); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("line %d: got %v, want %q", i+1, err, want)
		}
	}
}

func byTable(in []byte) (text []byte, ok bool) {
	col := record.Column{Offsets: []uint32{0}}
	ok = cp932().appendEach(&col, in, []record.Span{{End: uint32(len(in))}}) == 1
	return col.Data, ok
}
