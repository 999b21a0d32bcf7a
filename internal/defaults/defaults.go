// Package defaults holds the values that the library's zero options stand for,
// and that the command line shows.
package defaults

import "time"

// The defaults of the options of the same names.
const (
	Timeout        = 5 * time.Minute
	Parallelism    = 64
	CleanupTimeout = 30 * time.Second
	LockTimeout    = 30 * time.Second
	LockDuration   = 15 * time.Second
	HistoryLimit   = 10
)
