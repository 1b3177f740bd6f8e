//go:build unix

package pubsub

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	google "cloud.google.com/go/pubsub/v2"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/kakehi/kakehi/internal/cloudtest/pubsubtest"
	"github.com/kakehi/kakehi/internal/connector/message"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/verify"
)

// Run these with -benchtime 500000x. Each counts the CPU time of its own process, so the server runs in another.

const backlogVariable = "PUBSUB_BENCH_BACKLOG"

var taxi = message.Decoding{Format: "json", Schema: record.Schema{
	{Name: "ride_id", Type: record.String}, {Name: "point_idx", Type: record.Int64},
	{Name: "latitude", Type: record.Float64}, {Name: "longitude", Type: record.Float64},
	{Name: "timestamp", Type: record.Timestamp}, {Name: "meter_reading", Type: record.Float64},
	{Name: "meter_increment", Type: record.Float64}, {Name: "ride_status", Type: record.String},
	{Name: "passenger_count", Type: record.Int64},
}}

func taxiMessages(count int) []record.Message {
	messages := make([]record.Message, count)
	for i := range messages {
		messages[i].Data = fmt.Appendf(nil, `{"ride_id":"%036d","point_idx":%d,"latitude":40.75123,"longitude":-73.98765,`+
			`"timestamp":"2020-08-23T21:15:13.90025-04:00","meter_reading":14.327,"meter_increment":0.0241,"ride_status":"enroute","passenger_count":2}`,
			i%5000, i/5000)
	}
	return messages
}

func TestMain(m *testing.M) {
	count, err := strconv.Atoi(os.Getenv(backlogVariable))
	if err != nil {
		os.Exit(m.Run())
	}
	if err := serve(count); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serve prints the address of a server with a backlog, and runs it until standard input ends.
func serve(count int) error {
	server, err := pubsubtest.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	backlog := make([]*pb.PubsubMessage, count)
	for i, m := range taxiMessages(count) {
		backlog[i] = &pb.PubsubMessage{Data: m.Data}
	}
	err = errors.Join(server.CreateSubscription(&pb.Subscription{Name: subscriptionName, Topic: topicName}), server.Publish(topicName, backlog...))
	if err != nil {
		return err
	}
	fmt.Println(server.Addr)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func remoteWorld(b *testing.B, backlog int) *world {
	w := newWorld(b, time.Second)
	command := exec.Command(os.Args[0])
	command.Env, command.Stderr = append(os.Environ(), fmt.Sprint(backlogVariable, "=", backlog)), os.Stderr
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	verify.NoError(w, errors.Join(inErr, outErr, command.Start()))
	b.Cleanup(func() { verify.NoError(w, errors.Join(in.Close(), command.Wait())) })
	address, _, err := bufio.NewReader(out).ReadLine()
	verify.NoError(w, err)
	b.Setenv(pubsubtest.EmulatorVariable, string(address))
	return w
}

func measure(b *testing.B, work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	b.ResetTimer()
	before := cpu()
	work()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/(cpu()-before).Seconds(), "messages/CPU-s")
}

func benchmarkSource(b *testing.B, w *world, decoding message.Decoding) {
	measure(b, func() {
		q := w.openWith(&SourceConfig{Subscription: "reader", Decoding: decoding}, false)
		for rows := 0; rows < b.N; {
			window, cancel := context.WithTimeout(b.Context(), time.Second)
			verify.NoError(w, q.Read(window, func(batch *record.Batch) error {
				if rows += batch.Len(); rows >= b.N {
					cancel()
				}
				return nil
			}))

			cancel()
			verify.NoError(w, q.Ack(b.Context()))
		}
		verify.NoError(w, q.Close())
	})
}

func BenchmarkSourceBytes(b *testing.B) { benchmarkSource(b, remoteWorld(b, b.N), message.Decoding{}) }
func BenchmarkSourceJSON(b *testing.B)  { benchmarkSource(b, remoteWorld(b, b.N), taxi) }

func BenchmarkLocalSourceJSON(b *testing.B) {
	w := localWorld(b).ready()
	_, err := w.write(taxiMessages(b.N)...)
	verify.NoError(w, err)
	benchmarkSource(b, w, taxi)
}

// BenchmarkBareReceive is Google's Subscriber under our flow control, doing nothing but acknowledge.
func BenchmarkBareReceive(b *testing.B) {
	w := remoteWorld(b, b.N)
	measure(b, func() {
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		client, err := google.NewClient(b.Context(), "p")
		verify.NoError(w, err)
		defer client.Close()
		var seen atomic.Int64
		subscriber := client.Subscriber(subscriptionName)
		subscriber.ReceiveSettings.MaxOutstandingMessages = heldLoad.messages
		verify.NoError(w, subscriber.Receive(ctx, func(_ context.Context, m *google.Message) {
			if m.Ack(); seen.Add(1) == int64(b.N) {
				cancel()
			}
		}))

	})
}

func benchmarkSink(b *testing.B, w *world) {
	messages := taxiMessages(b.N)
	measure(b, func() {
		_, err := w.write(messages...)
		verify.NoError(w, err)
	})
}

func BenchmarkSink(b *testing.B)      { benchmarkSink(b, remoteWorld(b, 0)) }
func BenchmarkLocalSink(b *testing.B) { benchmarkSink(b, localWorld(b)) }
