// Package verify holds the checks that tests share. One that fails ends the test.
package verify

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Must returns the value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// NoError fails on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Error fails unless err says each phrase. An empty one stands for no error, so that a table can hold both outcomes.
func Error(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if (err == nil) != (phrase == "") || !strings.Contains(fmt.Sprint(err), phrase) {
			t.Fatalf("got error %v, want %q", err, phrase)
		}
	}
}

// Equal fails on any difference, even in unexported fields or of nil from empty. What may name the values.
func Equal[T any](t testing.TB, got, want T, what ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Fatalf("%s (-want +got):\n%.4000s", strings.Join(what, " "), diff)
	}
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
