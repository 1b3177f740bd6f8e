package kafka

import (
	"cmp"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/connector/logtest"
)

func (w *world) harness() *logtest.Harness {
	return &logtest.Harness{
		Kind: Kind, Env: w.env, TooLarge: defaultMaxBytes, BusyWhileRead: true,
		Source: func(topic, group string, start connector.Start) connector.LogConfig {
			return &SourceConfig{Connection: w.to, Topic: topic, Group: group, Start: start}
		},
		Sink: func(topic string) connector.SinkConfig { return &SinkConfig{Connection: w.to, Topic: topic} },
		Route: func(key []byte, partitions int) int {
			return kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions)
		},
		AddPartitions: func(topic string, total int) error {
			replies, err := kadm.NewClient(w.client()).UpdatePartitions(w.ctx, total, topic)
			return cmp.Or(err, replies.Error())
		},
		Trim: func(topic string, partition, offset int64) error {
			var before kadm.Offsets
			before.AddOffset(topic, int32(partition), offset, -1)
			replies, err := kadm.NewClient(w.client()).DeleteRecords(w.ctx, before)
			return cmp.Or(err, replies.Error())
		},
	}
}

func TestConformance(t *testing.T) {
	logtest.Run(t, func(t *testing.T) *logtest.Harness { return fakeWorld(t).harness() })
}

func TestConformanceBeforeKafka4(t *testing.T) {
	logtest.Run(t, func(t *testing.T) *logtest.Harness { return fakeWorld(t, beforeKafka4).harness() })
}

func TestLocalConformance(t *testing.T) {
	logtest.Run(t, func(t *testing.T) *logtest.Harness {
		w := newWorld(t, "127.0.0.1:1")
		w.env.LocalDir = t.TempDir()
		h := w.harness()
		h.AddPartitions, h.Trim = nil, nil
		return h
	})
}
