package logtest

import (
	"slices"
	"strings"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

// show returns the data of the subscription's waiting messages.
func (w *world) show(limit int) string {
	w.Helper()
	r, batches := &reading{world: w}, 0
	verify.NoError(w, w.Kind.Show(w.ctx, w.Env, w.subscription, limit, func(batch *record.Batch) error {
		batches++
		return r.keep(batch)
	}))

	if batches == 0 {
		w.Fatal("show gave no batch")
	}
	return r.data(0)
}

// list returns the rows whose first cell ends in name, each cut down to the named columns.
func (w *world) list(resources *connector.Resources, name string, columns ...string) []string {
	w.Helper()
	listing, err := resources.List(w.ctx, w.Env)
	verify.NoError(w, err)
	var rows []string
	for _, row := range listing.Rows {
		verify.Equal(w, len(row), len(listing.Header), "cells in a row")
		if !strings.HasSuffix(row[0], name) {
			continue
		}
		var cells []string
		for _, column := range columns {
			at := slices.Index(listing.Header, column)
			if at < 0 {
				w.Fatalf("the listing has no column %q: %q", column, listing.Header)
			}
			cells = append(cells, row[at])
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}

func testShow(w *world) {
	log := w.filled(5)
	verify.NoError(w, log.SetCursors(w.ctx, connector.Offsets{0: 2}))
	verify.Equal(w, w.show(2), "2 3", "up to a limit")
	verify.Equal(w, w.show(0), "2 3 4", "all that wait")
	verify.Equal(w, w.cursors(log), connector.Offsets{0: 2}, "the cursors")
	w.follow(log, true, fromCursor).finish()
	verify.Equal(w, w.show(0), "", "once they are read")

	verify.Error(w, w.Kind.Show(w.ctx, w.Env, "missing", 0, func(*record.Batch) error { return nil }), "missing")
}

func testTopics(w *world) {
	topics, settings := w.Kind.Topics, connector.Settings{Partitions: 3, Retention: 36 * time.Hour}
	verify.NoError(w, topics.Create(w.ctx, w.Env, w.topic, settings))
	verify.Error(w, topics.Create(w.ctx, w.Env, w.topic, settings), w.topic)
	verify.Equal(w, w.list(topics, w.topic, "partitions", "retention"), []string{"3 36h"}, "the listing")
	if topics.Create(w.ctx, w.Env, w.topic+"-other", connector.Settings{AckDeadline: time.Minute}) == nil {
		w.Error("a setting that logs have no use for was taken")
	}
	first := w.open(connector.Start{}).Identity()

	verify.NoError(w, topics.Delete(w.ctx, w.Env, w.topic))
	verify.Eventually(w, "the topic gone", func() bool { return w.list(topics, w.topic) == nil })
	verify.Error(w, topics.Delete(w.ctx, w.Env, w.topic), w.topic)

	w.createTopic(1)
	w.subscription += "-again"
	if second := w.open(connector.Start{}).Identity(); first.Incarnation != "" && second.Incarnation == first.Incarnation {
		w.Errorf("a topic that was made again is still %+v", second)
	}
}

func testSubscriptions(w *world) {
	subscriptions := w.Kind.Subscriptions
	lag := func() []string { return w.list(subscriptions, w.subscription, "partition", "lag") }
	w.createTopic(2)
	w.publish(w.numbered(0, 2, 0, 5)...)
	settings := connector.Settings{Topic: w.topic, Start: connector.Start{End: true}}
	verify.NoError(w, subscriptions.Create(w.ctx, w.Env, w.subscription, settings))
	verify.Error(w, subscriptions.Create(w.ctx, w.Env, w.subscription, settings), w.subscription)

	w.publish(append(w.numbered(0, 2, 5, 2), w.numbered(1, 2, 0, 3)...)...)
	verify.Equal(w, lag(), []string{"0 2", "1 3"}, "each partition's lag")
	verify.Equal(w, w.follow(w.open(connector.Start{}), true, fromCursor).finish().data(0), "5 6", "what it reads")
	verify.Equal(w, lag(), []string{"0 0", "1 0"}, "the lag once read")

	verify.NoError(w, subscriptions.Delete(w.ctx, w.Env, w.subscription))
	verify.Equal(w, len(lag()), 0, "the listing once deleted")
	verify.Error(w, subscriptions.Delete(w.ctx, w.Env, w.subscription), w.subscription)
}
