package text

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"weight", "wait", "keep", "hook", "book"}
	for _, tc := range []struct {
		word, want string
		near       bool
	}{
		{"wieght", "weight", true}, {"KEEP", "keep", true}, {"kep", "keep", true}, {"waits", "wait", true},
		{"look", "book", true}, {"heavyweight", "weight", false}, {"", "book", false},
	} {
		if got, near := Nearest(tc.word, candidates); got != tc.want || near != tc.near {
			t.Errorf("Nearest(%q) = %q, %v; want %q, %v", tc.word, got, near, tc.want, tc.near)
		}
	}
	if got, near := Nearest("a", nil); got != "" || near {
		t.Errorf("without candidates: %q, %v", got, near)
	}
}
