package pubsub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/fault"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

func attribute(key string, values ...string) record.Attribute {
	a := record.Attribute{Key: key}
	for _, v := range values {
		a.Values = append(a.Values, []byte(v))
	}
	return a
}

func TestAMessageArrivesWhole(t *testing.T) {
	inEachWorld(t, func(w *world) {
		sent := []record.Message{
			{Data: []byte{}, Attributes: []record.Attribute{attribute("only", "")}},
			{Data: []byte("\x00\xff"), Key: []byte("鍵"), EventTime: time.Date(1969, 1, 2, 3, 4, 5, 6000, time.UTC),
				Attributes: []record.Attribute{attribute("a", "一"), attribute("b", "2"), attribute("googclient_traceparent", "t")}},
			{Data: []byte("epoch"), EventTime: time.Unix(0, 0), Attributes: []record.Attribute{}},
			{Data: []byte("no time"), Attributes: []record.Attribute{attribute(eventTimeAttribute, "soon")}},
		}
		began := time.Now().Add(-time.Second)
		_, err := w.ready().write(sent...)
		verify.NoError(w, err)
		var got []record.Message
		ids := map[string]bool{}
		w.finish(w.open(true), func(batch *record.Batch) error {
			for _, origin := range batch.Origins {
				m := *origin.Message
				if m.Subscription != subscriptionName || m.Partition != record.None || m.Offset != record.None || m.PublishTime.Before(began) {
					w.Errorf("got %+v", m)
				}
				m.Key, m.Data, m.Attributes = slices.Clone(m.Key), slices.Clone(m.Data), slices.Clone(m.Attributes)
				for i, a := range m.Attributes {
					m.Attributes[i] = attribute(a.Key, string(a.Values[0]))
				}
				got, ids[m.Identity()] = append(got, m), true
			}
			return nil
		})
		slices.SortFunc(got, func(a, b record.Message) int { return slices.Compare(a.Data, b.Data) })
		ignored := cmpopts.IgnoreFields(record.Message{}, "ID", "Subscription", "Partition", "Offset", "PublishTime")
		if diff := cmp.Diff(sent, got, ignored); diff != "" || len(ids) != len(sent) {
			w.Errorf("%d ids; %s", len(ids), diff)
		}
	})
}

func TestABadMessageIsOneBadRow(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.ready().publish(`{"n":1}`, `{`, `{"n":2}`)
		_, err := w.write(record.Message{Attributes: []record.Attribute{attribute("no", "data")}})
		verify.NoError(w, err)
		config := &SourceConfig{Subscription: "reader", Decoding: message.Decoding{Format: "json", Schema: record.Schema{{Name: "n", Type: record.Int64}}}}
		var good, bad []string
		w.finish(w.openWith(config, true), func(batch *record.Batch) error {
			for _, n := range batch.Columns[0].Ints {
				good = append(good, strconv.FormatInt(n, 10))
			}
			for _, row := range batch.Bad {
				bad = append(bad, string(row.Raw))
			}
			return nil
		})
		w.sameSet(good, []string{"1", "2"})
		w.sameSet(bad, []string{"{", ""})
		w.equal(w.show(0), nil)
	})
}

func TestCloseHandsBackWhatIsNotAcknowledged(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.ready().publish("done")
		q := w.open(false)
		w.take(q, 1)
		verify.NoError(w, q.Ack(w.Context()))
		w.publish("read")
		w.take(q, 1)
		w.publish("failed")
		failure := errors.New("the sink failed")
		verify.Eventually(w, "the failure", func() bool { return errors.Is(trigger(q, func(*record.Batch) error { return failure }), failure) })
		w.publish("unread")
		verify.NoError(w, q.Close())
		w.sameSet(w.drain(), []string{"read", "failed", "unread"})
	})
}

func TestADeadReadersMessagesComeAgain(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.ready().publish("a")
		dead := newDriver(w.env)
		ctx, kill := context.WithCancel(w.Context())
		defer kill()
		s, err := dead.subscribe(ctx, subscriptionName, false)
		verify.NoError(w, err)
		var id string
		verify.Eventually(w, "a message", func() bool {
			d, err := s.receive(ctx)
			if verify.NoError(w, err); len(d.messages) > 0 {
				id = d.messages[0].ID
			}
			return id != ""
		})

		verify.NoError(w, dead.close())
		isLocal := w.env.LocalDir != ""
		if isLocal {
			set(w, &second, 100*time.Millisecond)
		}
		q := w.open(isLocal) // only a local drain knows what others hold
		var again []string
		verify.Eventually(w, "the message", func() bool {
			w.passLeases()
			verify.NoError(w, trigger(q, func(batch *record.Batch) error {
				again = append(again, batch.Origins[0].Message.ID)
				return nil
			}))

			return len(again) > 0
		})

		w.equal(again[:1], []string{id})
	})
}

func TestEachKeyKeepsItsOrder(t *testing.T) {
	inEachWorld(t, func(w *world) {
		texts := numbered(0, 5000, 3)
		if w.ready(); w.pstest {
			texts = texts[:9]
			for _, text := range texts { // it orders by the time of publishing, which one request may share
				w.publish(text)
			}
		} else {
			w.publish(texts...)
			q := w.open(false)
			w.sameByKey(w.take(q, len(texts)), texts) // no key waits for an acknowledgement
			verify.NoError(w, q.Close())
		}
		w.sameByKey(w.drain(), texts)
	})
}

func TestReadersCompete(t *testing.T) {
	inEachWorld(t, func(w *world) {
		step, keys := 50, 25
		if w.ready(); w.pstest {
			step, keys = 2, 0
		}
		var (
			readers sync.WaitGroup
			mu      sync.Mutex
			all     []string
			shares  [2]int
		)
		ctx, stop := context.WithCancel(w.Context())
		defer readers.Wait()
		defer stop()
		for i := range shares {
			q := w.open(false)
			readers.Go(func() {
				for ctx.Err() == nil {
					var texts []string
					err := trigger(q, collect(&texts))
					mu.Lock()
					all, shares[i] = append(all, texts...), shares[i]+len(texts)
					mu.Unlock()
					if err := errors.Join(err, q.Ack(context.Background())); err != nil {
						w.Error(err)
						return
					}
				}
			})
		}
		sent := 0
		verify.Eventually(w, "both readers to have a share", func() bool {
			w.publish(numbered(sent, sent+step, keys)...)
			mu.Lock()
			defer mu.Unlock()
			sent += step
			return min(shares[0], shares[1]) > 2*step
		})

		verify.Eventually(w, "every message", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(all) >= sent
		})

		stop()
		readers.Wait()
		w.sameByKey(all, numbered(0, sent, keys))
	})
}

func TestDrainEndsWhilePublishingGoesOn(t *testing.T) {
	inEachWorld(t, func(w *world) {
		waiting := numbered(0, 5, 0)
		w.ready().publish(waiting...)
		q := w.open(true)
		var publishing sync.WaitGroup
		ctx, stop := context.WithCancel(w.Context())
		defer publishing.Wait()
		defer stop()
		publishing.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if _, err := w.write(record.Message{Data: []byte("later")}); err != nil {
					w.Error(err)
				}
			}
		})
		var got []string
		w.finish(q, collect(&got))
		w.sameSet(slices.DeleteFunc(got, func(text string) bool { return text == "later" }), waiting)
	})
}

func TestDrainCutsALongTriggerShort(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.ready().publish("a")
		q := w.open(true)
		window, cancel := context.WithTimeout(w.Context(), patience)
		defer cancel()
		var got []string
		verify.NoError(w, q.Read(window, collect(&got)))
		verify.NoError(w, q.Ack(window))
		verify.Error(w, q.Read(window, collect(&got)), "EOF")
		w.equal(got, []string{"a"})
	})
}

func TestShowConsumesNothing(t *testing.T) {
	inEachWorld(t, func(w *world) {
		texts := numbered(0, 5, 0)
		w.ready().publish(texts...)
		if got := w.show(2); len(got) != 2 {
			w.Errorf("a limit of 2 gave %q", got)
		}
		w.sameSet(w.show(0), texts)
		w.sameSet(w.drain(), texts)
	})
}

func TestSeek(t *testing.T) {
	inEachWorld(t, func(w *world) {
		tick := func() time.Time {
			time.Sleep(20 * time.Millisecond) // longer than any clock's step
			defer time.Sleep(20 * time.Millisecond)
			return time.Now()
		}
		w.ready().publish("early")
		between := tick()
		w.publish("late")
		tick()
		verify.NoError(w, w.seek(connector.Start{End: true}))
		if w.equal(w.show(0), nil); w.pstest {
			return
		}
		verify.NoError(w, w.seek(connector.Start{Time: between}))
		w.equal(w.drain(), []string{"late"})
		q := w.open(false)
		verify.NoError(w, w.seek(connector.Start{}))
		w.sameSet(w.take(q, 2), []string{"early", "late"})
		// An acknowledgement from before a seek does not undo it.
		verify.NoError(w, w.seek(connector.Start{}))
		verify.NoError(w, q.Ack(w.Context()))
		verify.NoError(w, q.Close())
		w.sameSet(w.drain(), []string{"early", "late"})
	})
}

func TestTopicCreatesTheSubscription(t *testing.T) {
	inEachWorld(t, func(w *world) {
		const foreign = "projects/other/topics/events"
		open := func(topic string) error {
			q, err := (&SourceConfig{Subscription: "reader", Topic: topic}).OpenQueue(w.Context(), w.env, connector.StreamOptions{})
			if err != nil {
				return err
			}
			return q.Close()
		}
		verify.Error(w, open(""), "kakehi subscription create pubsub "+subscriptionName)
		if w.env.LocalDir == "" {
			verify.Error(w, open(foreign), "kakehi topic create pubsub "+foreign)
			verify.NoError(w, Kind.Topics.Create(w.Context(), w.env, foreign, connector.Settings{}))
		}
		verify.NoError(w, open(foreign))
		verify.NoError(w, open(foreign))
		verify.NoError(w, open("projects/1234/topics/events"))
		verify.Error(w, open("events"), "reads topic "+foreign+", not "+topicName)
		listing, err := Kind.Subscriptions.List(w.Context(), w.env)
		verify.NoError(w, err)
		w.equal(slices.Concat(listing.Rows...), []string{subscriptionName, foreign, "true", "10s", "168h"})
		verify.NoError(w, Kind.Topics.Delete(w.Context(), w.env, foreign))
		verify.Error(w, open(foreign), "has outlived its topic")
	})
}

func TestManaging(t *testing.T) {
	inEachWorld(t, func(w *world) {
		ctx, topics, subscriptions := w.Context(), Kind.Topics, Kind.Subscriptions
		list := func(resources *connector.Resources) []string {
			listing, err := resources.List(ctx, w.env)
			verify.NoError(w, err)
			return slices.Concat(listing.Rows...)
		}
		w.equal(list(topics), nil)
		verify.NoError(w, topics.Create(ctx, w.env, "events", connector.Settings{Retention: 90 * time.Minute}))
		verify.NoError(w, topics.Create(ctx, w.env, "projects/p2/topics/elsewhere", connector.Settings{}))
		verify.NoError(w, subscriptions.Create(ctx, w.env, "reader", connector.Settings{Topic: "events", AckDeadline: time.Minute}))
		w.equal(list(topics)[:2], []string{topicName, "1h30m"})
		if got := list(topics); len(got) != 2 && !w.pstest { // it takes a project's name as a prefix
			w.Errorf("the topics are %q", got)
		}
		w.equal(list(subscriptions), []string{subscriptionName, topicName, "false", "1m", "168h"})
		verify.Error(w, topics.Create(ctx, w.env, "events", connector.Settings{}), "already exists")
		verify.Error(w, subscriptions.Create(ctx, w.env, "reader", connector.Settings{Topic: "events"}), "already exists")

		w.publish("k/kept")
		verify.NoError(w, topics.Delete(ctx, w.env, "events"))
		q := w.open(false)
		w.equal(w.take(q, 1), []string{"k/kept"})
		w.logged("created without ordering")
		verify.NoError(w, q.Close())
		verify.NoError(w, subscriptions.Delete(ctx, w.env, "reader"))
		w.equal(list(subscriptions), nil)
		verify.Error(w, subscriptions.Delete(ctx, w.env, "reader"), "does not exist")
		verify.Error(w, topics.Delete(ctx, w.env, "events"), "does not exist")
	})
}

func TestWrongSettingsAreUsageErrors(t *testing.T) {
	w := localWorld(t)
	ctx := w.Context()
	for want, err := range map[string]error{
		"no use for --partitions": Kind.Topics.Create(ctx, w.env, "events", connector.Settings{Partitions: 2}),
		"10 minutes to 31 days":   Kind.Topics.Create(ctx, w.env, "events", connector.Settings{Retention: time.Minute}),
		`"goog1" is not`:          Kind.Topics.Create(ctx, w.env, "goog1", connector.Settings{}),
		`"ab" is not`:             Kind.Topics.Delete(ctx, w.env, "ab"),
		"PROJECT/topics/ID":       Kind.Topics.Delete(ctx, w.env, subscriptionName),
		"give --topic":            Kind.Subscriptions.Create(ctx, w.env, "reader", connector.Settings{}),
		"10 to 600":               Kind.Subscriptions.Create(ctx, w.env, "reader", connector.Settings{Topic: "events", AckDeadline: time.Second}),
		"no use for --size":       Kind.Subscriptions.Create(ctx, w.env, "reader", connector.Settings{Topic: "events", Size: 1}),
	} {
		if verify.Error(w, err, want); !fault.IsUsage(err) {
			t.Errorf("%v is no usage error", err)
		}
	}
	verify.Error(w, (&SourceConfig{Subscription: "reader", Topic: "a b"}).Validate(), "is not a topic's id")
	verify.Error(w, (&SinkConfig{Topic: "1st"}).Validate(), "is not a topic's id")
}

func TestWhatTheServiceWouldRefuseIsABadRow(t *testing.T) {
	x := []byte("x")
	with := func(attributes ...record.Attribute) record.Message {
		return record.Message{Data: x, Attributes: attributes}
	}
	var hundred []record.Attribute
	for i := range maxAttributes {
		hundred = append(hundred, attribute(fmt.Sprintf("%0256d", i), strings.Repeat("v", 1024)))
	}
	cases := map[string]record.Message{
		"neither data nor attributes": {Key: x},
		"the key has 1025 bytes":      {Data: x, Key: make([]byte, 1025)},
		"is not UTF-8":                {Data: x, Key: []byte("\xff")},
		"has 101 attributes":          {Attributes: hundred, EventTime: time.Now()},
		"is already set":              {Attributes: []record.Attribute{attribute(eventTimeAttribute, "")}, EventTime: time.Now()},
		"1 to 256 bytes":              with(attribute(strings.Repeat("k", 257), "v")),
		`attribute "": a key`:         with(attribute("", "v")),
		"reserves":                    with(attribute("Google", "v")),
		"it has 2 values":             with(attribute("a", "1", "2")),
		"it has 0 values":             with(attribute("a")),
		"its value has 1025 bytes":    with(attribute("a", strings.Repeat("v", 1025))),
		`its value "\xff"`:            with(attribute("a", "\xff")),
		"split it":                    {Data: make([]byte, maxRequestBytes)},
	}
	inEachWorld(t, func(w *world) {
		set(w, &second, time.Second)
		w.ready()
		for want, m := range cases {
			reasons, err := w.write(m)
			if verify.NoError(w, err); len(reasons) != 1 || !strings.Contains(reasons[0], want) {
				w.Errorf("got %q, want %q", reasons, want)
			}
		}
		largest := []record.Message{{Data: x, Key: make([]byte, 1024), Attributes: hundred}, {}, {Data: make([]byte, maxMessageBytes-12)}}
		if w.pstest {
			largest = largest[:2] // it takes 4 MB
		}
		reasons, err := w.write(largest...)
		verify.NoError(w, err)
		if got := w.take(w.open(false), len(largest)-1); len(reasons) != 1 || len(got) != len(largest)-1 {
			w.Errorf("%d arrived, and the refusals are %q", len(got), reasons)
		}
	})
}

func TestABacklogIsReadInBoundedTriggers(t *testing.T) {
	for name, texts := range map[string][]string{
		"many":  numbered(0, 3*heldLoad.messages, 0),
		"large": slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 12),
	} {
		t.Run(name, func(t *testing.T) {
			inWorldsWithFlowControl(t, func(w *world) {
				set(w, &second, time.Second)
				set(w, &triggerLoad, load{triggerLoad.messages, 4 << 20})
				set(w, &heldLoad, load{heldLoad.messages, 6 << 20})
				w.ready().publish(texts...)
				q := w.open(false).(*queue)
				var got []string
				verify.NoError(w, q.Read(w.Context(), collect(&got))) // only being full can end it
				verify.Eventually(w, "fetching to go on", func() bool {
					q.mu.Lock()
					defer q.mu.Unlock()
					return q.held.reaches(heldLoad)
				})

				time.Sleep(2 * pollInterval) // time to overshoot
				held := 0
				for _, d := range q.unacknowledged() {
					held += d.load.messages
				}
				if name == "many" && len(got) < 30_000 || held <= len(got) || held > len(texts)*2/3 {
					w.Errorf("of %d, a trigger took %d, and %d are held", len(texts), len(got), held)
				}
				verify.Eventually(w, "the rest", func() bool {
					verify.NoError(w, errors.Join(q.Ack(w.Context()), trigger(q, collect(&got))))
					return len(got) >= len(texts)
				})

				w.sameSet(got, texts)
			})
		})
	}
}
