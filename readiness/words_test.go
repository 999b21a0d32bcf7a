package readiness

import "testing"

func TestTones(t *testing.T) {
	for want, texts := range map[tone][]string{
		neutral: {"", "Blue", "42"},
		good:    {"Running", "UpToDate", "CREATE_COMPLETE", "NoErrors", "Cluster in healthy state", "DNSReady"},
		busy:    {"Pending", "NotReady", "OUT_OF_SYNC", "InProgress", "ScalingUp", "Setting up primary", "NonCompliant"},
		paused:  {"Paused", "ReconcileSuspended"},
		bad:     {"CreateFailed", "CrashLoopBackOff", "TimedOut", "ready with errors"},
	} {
		for _, text := range texts {
			if got := toneOf(text); got != want {
				t.Errorf("Of(%q) = %d, want %d", text, got, want)
			}
		}
	}
}
