// Package collector tunes Go's garbage collector for a short run. It does so
// when it is imported, and imports next to nothing, so that it is initialised
// before Helm's packages: their start would otherwise cost two collections.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// gcHeadroom is the least that the heap may grow between two collections. The
// runtime starts at 4 MiB, and would collect a dozen times in a one-second
// deploy. A fixed high GOGC is no cure: it multiplies a large release's memory.
// At 24 MiB, a release of 1,000 objects already peaks near 100 MiB.
const gcHeadroom = 12 << 20

// largeHeap is the size from which the heap may no longer double, but grow by that much or by half.
// Such a run mostly waits for the server, so the extra collections cost it no time.
const largeHeap = 48 << 20

func init() {
	if os.Getenv("GOGC") == "" {
		retuneGC()
	}
}

// retuneGC runs again after each collection.
func retuneGC() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	debug.SetGCPercent(gcPercent(sample[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { retuneGC() }, struct{}{})
}

// gcPercent counts a small heap as 4 MiB, since the runtime scales its smallest heap by the percentage too.
func gcPercent(live uint64) int {
	live = max(live, 4<<20)
	return int(max(gcHeadroom, min(live, largeHeap), live/2) * 100 / live)
}
