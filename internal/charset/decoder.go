package charset

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	vectorutf8 "github.com/segmentio/asm/utf8"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/transform"

	"github.com/kakehi/kakehi/internal/record"
)

var replacement = []byte(string(utf8.RuneError))

// Decoder decodes whole pieces of text. One goroutine uses it at a time.
type Decoder struct {
	enc                *Encoding
	utf8, extendsASCII bool
	table              *cp932Table
	offsets            [2]uint32 // for a column of one row
	inner              transform.Transformer
	// realReplacement is how the encoding writes U+FFFD, if it can.
	realReplacement []byte
}

// NewDecoder returns a decoder for e.
func (e *Encoding) NewDecoder() *Decoder {
	d := &Decoder{enc: e, utf8: e.IsUTF8(), extendsASCII: e.ExtendsASCII(), inner: e.codec.NewDecoder(), realReplacement: e.encode(utf8.RuneError)}
	if e.codec == japanese.ShiftJIS {
		d.table = cp932()
	}
	return d
}

// ValidUTF8 is [utf8.Valid], and many times as quick on long text that is not ASCII.
func ValidUTF8(text []byte) bool { return vectorutf8.Valid(text) }

// Unchanged reports whether src is sure to decode to itself. So then does each part of it between two ASCII characters.
func (d *Decoder) Unchanged(src []byte) bool {
	if d.utf8 {
		return ValidUTF8(src)
	}
	return d.extendsASCII && leadingASCII(src) == len(src)
}

// Append adds src to dst as UTF-8. If src holds bytes that are not in the encoding, it adds nothing
// and returns an error that shows them.
func (d *Decoder) Append(dst, src []byte) ([]byte, error) {
	switch {
	case d.utf8:
		if !ValidUTF8(src) {
			return dst, d.enc.invalid(src, d.enc.firstBadUTF8(src))
		}
		return append(dst, src...), nil
	case d.table != nil:
		col := record.Column{Data: dst, Offsets: append(d.offsets[:0], uint32(len(dst)))}
		if d.table.appendEach(&col, src, []record.Span{{End: uint32(len(src))}}) == 1 {
			return col.Data, nil
		}
	case d.Unchanged(src):
		return append(dst, src...), nil
	default:
		text, _, err := transform.Append(d.inner, dst, src)
		if err == nil && !bytes.Contains(text[len(dst):], replacement) {
			return text, nil
		}
	}
	return d.appendBySteps(dst, src)
}

// AppendEach adds a row to a STRING column for each span of text, up to the first with bad bytes, and counts them.
func (d *Decoder) AppendEach(col *record.Column, text []byte, spans []record.Span) int {
	if d.table != nil {
		return d.table.appendEach(col, text, spans)
	}
	for i, span := range spans {
		var err error
		if col.Data, err = d.Append(col.Data, span.Of(text)); err != nil {
			return i
		}
		col.EndBytes()
	}
	return len(spans)
}

// appendBySteps is the slow way, which finds the bytes behind each U+FFFD.
func (d *Decoder) appendBySteps(dst, src []byte) ([]byte, error) {
	d.inner.Reset()
	text := dst
	for rest := src; len(rest) > 0; {
		text = slices.Grow(text, utf8.UTFMax)
		written, read, ok := d.step(text[len(text):cap(text)], rest, true)
		if !ok {
			return dst, d.enc.invalid(src, rest[:read])
		}
		text, rest = text[:len(text)+written], rest[read:]
	}
	return text, nil
}

// step decodes a character or a few into dst, which has room for any one. If ok is false, the bytes read are bad.
// It reads none only if src ends inside a character and more is to come.
func (d *Decoder) step(dst, src []byte, atEOF bool) (written, read int, ok bool) {
	// With room for no more than U+FFFD, that character comes alone.
	written, read, _ = d.inner.Transform(dst[:len(replacement)], src, atEOF)
	if read == 0 {
		written, read, _ = d.inner.Transform(dst[:utf8.UTFMax], src, atEOF)
	}
	switch {
	case read == 0 && atEOF:
		return 0, len(src), false
	case !bytes.HasPrefix(dst[:written], replacement), bytes.Equal(src[:read], d.realReplacement):
		return written, read, true
	}
	if r, found := userDefined(src[:read]); found && d.enc.codec == japanese.ShiftJIS {
		return utf8.EncodeRune(dst, r), read, true
	}
	return 0, read, false
}

func (e *Encoding) firstBadUTF8(text []byte) []byte {
	for {
		r, size := utf8.DecodeRune(text)
		switch {
		case r != utf8.RuneError || size > 1:
			text = text[size:]
		case e.source != nil:
			return unescapeBad(text)
		default:
			return text[:min(len(text), utf8.UTFMax)]
		}
	}
}

// invalid describes the bad bytes of text.
func (e *Encoding) invalid(text, bad []byte) error {
	name, remedy := e.name, "set encoding to the one that the text was saved in"
	switch {
	case e.source != nil:
		name = e.source.name
	case e.IsUTF8():
		remedy += ", such as shift_jis"
	case utf8.Valid(text):
		remedy += ", which may be utf-8"
	}
	return fmt.Errorf("the bytes % X are not valid %s; %s", bad, name, remedy)
}
