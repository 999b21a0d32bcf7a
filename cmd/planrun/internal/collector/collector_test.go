package collector

import "testing"

func TestGCPercentFallsAsTheHeapGrows(t *testing.T) {
	for live, want := range map[uint64]int{0: 300, 6 << 20: 200, 12 << 20: 100, 48 << 20: 100, 64 << 20: 75, 200 << 20: 50} {
		if got := gcPercent(live); got != want {
			t.Errorf("gcPercent(%d MiB) = %d, want %d", live>>20, got, want)
		}
	}
}
