package pubsub

import (
	"strings"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

func TestANewLocalSubscriptionStartsAtTheOldestMessage(t *testing.T) {
	w := localWorld(t)
	w.publish("a", "b")
	var got []string
	w.finish(w.openWith(&SourceConfig{Subscription: "reader", Topic: "events"}, true), collect(&got))
	w.equal(got, []string{"a", "b"})
	w.equal(w.drain(), nil)
}

func TestALocalTopicMadeAgainIsANewDestination(t *testing.T) {
	w := localWorld(t)
	claim := func() string {
		sink, err := (&SinkConfig{Topic: "events"}).Open(w.Context(), w.env, record.MessageSchema, connector.FromLog)
		verify.NoError(w, err)
		defer sink.Close()
		incarnation, err := sink.Claim(w.Context(), connector.Mark{})
		verify.NoError(w, err)
		return incarnation
	}
	first := claim()
	w.publish("a")
	same := claim()
	verify.NoError(w, Kind.Topics.Delete(w.Context(), w.env, "events"))
	if other := claim(); first == "" || same != first || other == first {
		t.Errorf("the incarnations are %q, %q and, after the deletion, %q", first, same, other)
	}
}

func TestALocalReaderKeepsItsMessagesWhileItLives(t *testing.T) {
	w := localWorld(t).ready()
	set(t, &second, 150*time.Millisecond)
	set(t, &heldLoad, load{1, 1}) // so that only extending shows that it lives
	w.publish("k/1")
	slow := w.open(false)
	w.take(slow, 1)
	w.publish("k/2")
	other := w.open(true)
	var got []string
	for end := time.Now().Add(2 * localLeaseSeconds * second); time.Now().Before(end); {
		verify.NoError(w, trigger(other, collect(&got)))
	}
	w.equal(got, nil)
	verify.NoError(w, slow.Close())
	w.finish(other, collect(&got))
	w.equal(got, []string{"k/1", "k/2"})
}

func TestALocalTopicForgets(t *testing.T) {
	w := localWorld(t).ready()
	d := newLocalDriver(w.env.LocalDir)
	defer d.close()
	d.keptBytes = 250
	publish := func(letters string) {
		for _, letter := range letters {
			verify.NoError(w, d.publish(w.Context(), topicName, []record.Message{{Data: []byte(strings.Repeat(string(letter), 100))}}))
		}
	}
	kept := func(want string) {
		t.Helper()
		verify.NoError(w, w.seek(connector.Start{}))
		got := ""
		for _, text := range w.drain() {
			got += text[:1]
		}
		if got != want {
			t.Fatalf("the topic keeps %q, want %q", got, want)
		}
	}
	publish("abcd")
	kept("abcd") // what waits is kept past the size
	publish("e")
	kept("de")
	d.keptBytes, d.now = keptBytes, func() time.Time { return time.Now().Add(defaultRetention + time.Minute) }
	publish("f")
	kept("f")
}
