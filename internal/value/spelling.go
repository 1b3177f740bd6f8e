package value

// Trim returns text without the padding that every type but STRING passes over.
func Trim(text []byte) []byte {
	if len(text) > 0 && mayBePadded(text) {
		return trim(text)
	}
	return text
}

// Fold appends text as the parsers see it, with ASCII in place of full-width forms and of other spaces and minus signs.
func Fold(dst, text []byte) []byte { return fold(dst, text) }
