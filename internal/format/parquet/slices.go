package parquet

// grow is [slices.Grow], but grows a large buffer by half and not by a quarter, which leaves half of the garbage.
func grow[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, cap(s)*3/2)), s...)
}

// renew returns n bytes to be filled, in buffer if it has the room. A new one has some to spare, since the next
// page or chunk is often a little larger, and memory that is never touched costs nothing.
func renew(buffer []byte, n int) []byte {
	if n > cap(buffer) {
		return make([]byte, n, n+n/4)
	}
	return buffer[:n]
}

// extend lengthens s by n elements, and returns them to be filled.
func extend[T any](s *[]T, n int) []T {
	*s = grow(*s, n)[:len(*s)+n]
	return (*s)[len(*s)-n:]
}

func fill[T any](dst []T, v T) {
	if len(dst) == 0 {
		return
	}
	dst[0] = v
	for done := 1; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

// appendPresent appends the values that are not NULL. It does not branch on which are, since that cannot be foreseen.
func appendPresent[T any](dst, values []T, nulls []bool) []T {
	count := len(dst)
	dst = grow(dst, len(values))[:count+len(values)]
	for i, null := range nulls {
		dst[count] = values[i]
		count += int(oneUnless(null))
	}
	return append(dst[:count], values[len(nulls):]...)
}

func oneUnless(null bool) uint8 {
	if null {
		return 0
	}
	return 1
}
