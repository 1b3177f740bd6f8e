package jsonl

import "encoding/binary"

// headBytes is how much of a literal is compared a word at a time.
const headBytes = 24

// literal is text that is looked for again and again, and is mostly too short to be worth a call of [bytes.HasPrefix].
type literal struct {
	text []byte
	// words holds the first bytes of text, and masks says which of their bits count.
	words, masks [headBytes / 8]uint64
}

func (l *literal) set(text []byte) {
	l.text = append(l.text[:0], text...)
	var head [headBytes]byte
	length := copy(head[:], text)
	for i := range l.words {
		l.words[i], l.masks[i] = binary.LittleEndian.Uint64(head[8*i:]), 1<<(8*max(0, length-8*i))-1
	}
}

// differs reports whether text starts otherwise than the literal, which must have at most headBytes.
func (l *literal) differs(text *[headBytes]byte) bool {
	return (binary.LittleEndian.Uint64(text[:])^l.words[0])&l.masks[0]|
		(binary.LittleEndian.Uint64(text[8:])^l.words[1])&l.masks[1]|
		(binary.LittleEndian.Uint64(text[16:])^l.words[2])&l.masks[2] != 0
}
