package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kakehi/kakehi/internal/retry"
)

const (
	// watchPeriod is how often a reader looks at its topic, and drainPeriod how often one that drains does.
	watchPeriod = time.Second
	drainPeriod = 200 * time.Millisecond
)

// watch takes up new partitions, notices a deleted topic, and finds the end of a drain where no record marks it.
func (r *reader) watch() error {
	period := watchPeriod
	if r.ends != nil {
		period = drainPeriod
	}
	for known := 0; ; {
		t, err := r.log.current(r.ctx)
		if err == nil && len(t.leaders) > known {
			err, known = r.discover(known, len(t.leaders)), len(t.leaders)
		}
		if err == nil && r.ends != nil && r.idle() {
			r.passGaps(t)
			err = r.countOthers()
		}
		if err != nil {
			return err
		}
		if retry.Sleep(r.ctx, period) != nil {
			return nil //nolint:nilerr // the end of the context is no failure
		}
	}
}

// discover sees to it that the partitions from known up to total are read.
func (r *reader) discover(known, total int) error {
	if r.isMember() {
		r.client.ForceMetadataRefresh() // a classic group learns of them from its members
		return nil
	}
	var partitions []int32
	for id := known; id < total; id++ {
		if r.share.Has(int64(id)) {
			partitions = append(partitions, int32(id))
		}
	}
	positions, err := r.take(r.ctx, partitions)
	if err == nil {
		r.client.AddConsumePartitions(positions)
	}
	return err
}

func (r *reader) idle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.waitingSince.IsZero() && time.Since(r.waitingSince) > drainPeriod/2
}

// passGaps moves offsets over what holds no record up to the drain's end: batches that compaction has emptied,
// or those of an aborted transaction whose marker lies beyond it. The client passes these in silence.
func (r *reader) passGaps(t *topic) {
	for partition, from := range r.Offsets() {
		to, end := from, r.ends[partition]
		for last := int64(-1); to > last && to < end && int(partition) < len(t.leaders); {
			last, to = to, r.pastGap(t, int32(partition), to)
		}
		r.update(func() {
			if offset, held := r.offsets[partition]; held && offset == from && from < end && to >= end {
				r.offsets[partition] = end
			}
		})
	}
}

// pastGap fetches once, and returns the offset up to which that shows no record. The client reports any failure that lasts.
func (r *reader) pastGap(t *topic, partition int32, from int64) int64 {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, from, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = committed
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	reply, err := request.RequestWith(r.ctx, r.log.client.Broker(int(t.leaders[partition])))
	if err != nil || len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
		return from
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: t.name, Partition: partition, Offset: from, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(options, &reply.Topics[0].Partitions[0], r.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), nil)
	switch {
	case fetched.Err != nil:
		return from
	case len(fetched.Records) > 0:
		return fetched.Records[0].Offset
	default:
		return next
	}
}

// countOthers notes the partitions that other members have read to the drain's end. A member that is alone
// is about to be given them all, and must ask resume about each.
func (r *reader) countOthers() error {
	if !r.isMember() || len(r.Offsets()) >= len(r.ends) {
		return nil
	}
	members, err := r.log.members(r.ctx, r.log.config.Group)
	if err != nil || len(members) < 2 {
		return err
	}
	cursors, err := r.log.Cursors(r.ctx)
	elsewhere := map[int64]bool{}
	for partition, cursor := range cursors {
		elsewhere[partition] = cursor >= r.ends[partition]
	}
	r.update(func() { r.elsewhere = elsewhere })
	return err
}
