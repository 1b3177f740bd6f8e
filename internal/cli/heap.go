package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeap is how large the heap may grow however little of it is in use.
const leastHeap = 40 << 20

// tuneCollector suits the garbage collector to a command that ends by itself, unless GOGC is set.
// Each collection scans all that the linked clients set up, which is dear while the heap is small. And such a command
// reuses its buffers, so once the heap is large, collecting sooner costs next to no time and keeps the peak down.
func tuneCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const startHeap = 8 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(50, 100*leastHeap/max(startHeap, int(live[0].Value.Uint64()))-100))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneCollector() }, struct{}{}) // after the next collection
}
