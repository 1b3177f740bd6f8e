package record

// Span places a value in a text.
type Span struct{ Start, End uint32 }

// Of returns the span's part of text.
func (s Span) Of(text []byte) []byte { return text[s.Start:s.End] }
