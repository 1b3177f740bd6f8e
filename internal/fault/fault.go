// Package fault holds the wording and the marks that errors share.
//
// An error names the place, the cause and the remedy, in that order:
//
//	in.csv:12: column "day": "1/2/2023" could be in January or February; set format, such as "%m/%d/%Y"
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// KeyError is a fault in one key of a configuration value.
// The reader of the pipeline file turns Path into a line and a column.
type KeyError struct {
	// Path leads down from the value that was validated: keys, and list indexes in decimal.
	Path []string
	Err  error
}

func (e *KeyError) Error() string { return e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// Keyf returns an error about the value of key.
func Keyf(key, format string, args ...any) error {
	return Under(key, fmt.Errorf(format, args...))
}

// Under places err beneath key. It returns nil for nil.
func Under(key string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*KeyError](err); ok {
		return &KeyError{Path: append([]string{key}, inner.Path...), Err: err}
	}
	return &KeyError{Path: []string{key}, Err: err}
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks err as a mistake in the pipeline file or the command line. It returns nil for nil.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// IsUsage reports whether err was marked by [Usage].
func IsUsage(err error) bool {
	_, ok := errors.AsType[usageError](err)
	return ok
}

// Quote renders a user's value for a message: quoted, shortened, and with no control characters.
func Quote[T string | []byte](value T) string {
	const most = 60
	text := string(value[:min(len(value), 4*most+1)])
	runes := 0
	for at := range text {
		if runes++; runes > most {
			return strconv.Quote(text[:at]) + "…"
		}
	}
	return strconv.Quote(text)
}

// Suggest is the remedy for an unknown word: the nearest choice, or all of them if none is near.
func Suggest(word string, choices []string) string {
	word = strings.ToLower(word[:min(len(word), 100)])
	nearest, least := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance < least {
			nearest, least = choice, distance
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	shown := slices.Clone(choices)
	for i, choice := range shown {
		if strings.ContainsFunc(choice, unicode.IsControl) { // names may come from the user's files
			shown[i] = Quote(choice)
		}
	}
	return "use one of: " + strings.Join(shown, ", ")
}
