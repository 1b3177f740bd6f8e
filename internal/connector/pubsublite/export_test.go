package pubsublite

import (
	"testing"
	"time"
)

// Hurry shortens the waits until the test ends.
func Hurry(t *testing.T) {
	wasPatience, wasRecount := patience, recountPeriod
	patience, recountPeriod = 100*time.Millisecond, 0
	t.Cleanup(func() { patience, recountPeriod = wasPatience, wasRecount })
}
