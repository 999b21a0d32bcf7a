package words

import "testing"

func TestOf(t *testing.T) {
	for want, texts := range map[Tone][]string{
		Neutral: {"", "Blue", "42"},
		Good:    {"Running", "UpToDate", "CREATE_COMPLETE", "NoErrors", "Cluster in healthy state", "DNSReady"},
		Busy:    {"Pending", "NotReady", "OUT_OF_SYNC", "InProgress", "ScalingUp", "Setting up primary", "NonCompliant"},
		Paused:  {"Paused", "ReconcileSuspended"},
		Bad:     {"CreateFailed", "CrashLoopBackOff", "TimedOut", "ready with errors"},
	} {
		for _, text := range texts {
			if got := Of(text); got != want {
				t.Errorf("Of(%q) = %d, want %d", text, got, want)
			}
		}
	}
}
