package prism

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kakehi/kakehi/internal/verify"
)

func dial(t *testing.T, target string) *grpc.ClientConn {
	conn := verify.Must(grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// listening returns the addresses that listen on the endpoint's port in this network namespace, as the kernel spells them.
func listening(endpoint string) (addresses []string) {
	port := fmt.Sprintf(":%04X", verify.Must(net.ResolveTCPAddr("tcp", endpoint)).Port)
	for _, table := range verify.Must(filepath.Glob("/proc/self/net/tcp*")) {
		for line := range strings.Lines(string(verify.Must(os.ReadFile(table)))) {
			const listen = "0A"
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listen && strings.HasSuffix(fields[1], port) {
				addresses = append(addresses, strings.TrimSuffix(fields[1], port))
			}
		}
	}
	return slices.Compact(addresses)
}

func TestServesOnLoopbackAlone(t *testing.T) {
	endpoint, stop, err := Start(t.Context(), os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	if _, err := jobpb.NewJobServiceClient(dial(t, endpoint)).GetJobs(t.Context(), &jobpb.GetJobsRequest{}); err != nil {
		t.Fatal(err)
	}
	if got := listening(endpoint); !slices.Equal(got, []string{"0100007F"}) {
		t.Errorf("listening on %v, want 127.0.0.1 alone", got)
	}
}

func TestDiesWithItsParent(t *testing.T) {
	const variable = "PRISM_TEST_PARENT"
	if os.Getenv(variable) != "" {
		endpoint, _, err := Start(t.Context(), os.Stderr)
		fmt.Println(verify.Must(endpoint, err))
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	parent.Env = append(os.Environ(), variable+"=1")
	verify.Must(parent.StdinPipe())
	out := verify.Must(parent.StdoutPipe())
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	conn := verify.Must(net.Dial("tcp", strings.TrimSpace(verify.Must(bufio.NewReader(out).ReadString('\n')))))
	defer conn.Close()
	verify.Must(conn.Read(make([]byte, 1))) // the start of Prism's greeting
	_ = parent.Process.Kill()
	_ = parent.Wait()

	// Prism itself would wait two minutes for our greeting.
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	var err error
	for err == nil {
		_, err = conn.Read(make([]byte, 100))
	}
	if os.IsTimeout(err) {
		t.Error("Prism outlived its parent")
	}
}

func TestPoolReportsAWorkerThatDies(t *testing.T) {
	pool := verify.Must(Processes(func(id, _ string) *exec.Cmd { return exec.CommandContext(context.Background(), "sh", "-c", "exit "+id) }))
	defer pool.Stop()
	verify.Must(fnpb.NewBeamFnExternalWorkerPoolClient(dial(t, pool.URL)).StartWorker(t.Context(), &fnpb.StartWorkerRequest{WorkerId: "7"}))
	if err := <-pool.Died; !strings.Contains(err.Error(), "exit status 7") {
		t.Errorf("got %v", err)
	}
}

func TestWhatItPrintsGoesToTheGivenWriter(t *testing.T) {
	printed, stderr := io.Pipe()
	_, stop, err := Start(t.Context(), stderr)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	defer printed.Close()
	// Each thread lists its own children. This signal makes Go print its stacks.
	for _, list := range verify.Must(filepath.Glob("/proc/self/task/*/children")) {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			_ = syscall.Kill(verify.Must(strconv.Atoi(child)), syscall.SIGQUIT)
		}
	}
	defer time.AfterFunc(time.Minute, func() { _ = stderr.Close() }).Stop()
	if line, _ := bufio.NewReader(printed).ReadString('\n'); !strings.Contains(line, "SIGQUIT") {
		t.Errorf("it printed %q", line)
	}
}
