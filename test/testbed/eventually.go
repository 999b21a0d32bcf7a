package testbed

import (
	"testing"
	"time"
)

// patience is long because it only costs time when a test fails, and machines are busy.
const patience = 90 * time.Second

// Eventually calls check until it returns nil. After 90 seconds it fails the test
// with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}
