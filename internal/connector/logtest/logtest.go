// Package logtest is the conformance suite for partitioned logs. Every service runs it, and so does its --local form.
package logtest

import (
	"testing"

	"github.com/kakehi/kakehi/internal/connector"
)

// Harness is a service under test. The suite makes its topics and subscriptions through Kind, under
// fresh short names, so one service may serve many harnesses at once.
type Harness struct {
	Kind connector.Kind
	Env  *connector.Env
	// Source returns a config with no format. Opening it creates a missing subscription.
	Source func(topic, subscription string, start connector.Start) connector.LogConfig
	// Sink returns a config with no format.
	Sink func(topic string) connector.SinkConfig
	// Route returns the partition that the sink must choose for a key.
	Route func(key []byte, partitions int) int

	// AddPartitions raises the topic's count of partitions to total. It is nil if a topic cannot grow.
	AddPartitions func(topic string, total int) error
	// Trim removes a partition's messages before offset, as retention would. A commit of the sink ended there.
	// It is nil if only retention can.
	Trim func(topic string, partition, offset int64) error
	// Rewind moves a subscription that is being read to its beginning, as the service's own tools would,
	// in a way that its reader is told of. It is nil if the service has no such way.
	Rewind func(topic, subscription string) error
	// Readers counts a subscription's readers, if the service learns only later that one has closed.
	Readers func(subscription string) int

	// TooLarge is a size of data that the service refuses.
	TooLarge int
	// EmptyIsAbsent says that the service cannot tell an empty key or data from none.
	EmptyIsAbsent bool
	// BusyWhileRead says that SetCursors returns [connector.ErrBusy] while a reader is active.
	BusyWhileRead bool
}

// Run tests the service. It calls newHarness for each case, and runs the cases in parallel.
func Run(t *testing.T, newHarness func(*testing.T) *Harness) {
	// This case counts the process's goroutines, so it runs alone.
	t.Run("close leaves no goroutine", func(t *testing.T) { testLeaks(newWorld(t, newHarness(t))) })
	for name, test := range map[string]func(*world){
		"columns arrive intact":              testColumns,
		"a large message is a bad row":       testTooLarge,
		"each key keeps its order":           testOrder,
		"reading resumes where asked":        testResume,
		"an error from resume is returned":   testResumeError,
		"an error from emit is returned":     testEmitError,
		"a drain takes what was waiting":     testDrain,
		"a waiting reader gets new messages": testFollow,
		"shares divide the partitions":       testShares,
		"places are located":                 testLocate,
		"start is offered":                   testStart,
		"only a mirror moves the cursors":    testMirror,
		"cursors are set from outside":       testSetCursors,
		"a seek reaches a running reader":    testRewind,
		"added partitions are read":          testAddedPartitions,
		"retention that passes is noticed":   testRetention,
		"show consumes nothing":              testShow,
		"topics are managed":                 testTopics,
		"subscriptions are managed":          testSubscriptions,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, newHarness(t)))
		})
	}
}
