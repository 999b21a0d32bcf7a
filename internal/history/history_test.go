package history_test

import (
	"slices"
	"testing"

	"github.com/planrun/planrun/internal/history"
	"github.com/planrun/planrun/release"
)

// revisions reads one letter for each revision.
func revisions(letters string) (all []release.Summary) {
	statuses := map[rune]release.Status{
		'd': release.Deployed, 's': release.Superseded, 'f': release.Failed, 'p': release.PendingUpgrade, 'u': release.Uninstalled,
	}
	for i, letter := range letters {
		all = append(all, release.Summary{Key: release.Key{Name: "shop", Revision: i + 1}, Status: statuses[letter]})
	}
	return all
}

func TestLastGood(t *testing.T) {
	for letters, want := range map[string]int{
		"": 0, "f": 0, "p": 0, "sd": 2, "dd": 2, "dffp": 1, "dsf": 1, "ssf": 2, "su": 0, "duf": 0, "sud": 3, "dusf": 3,
	} {
		if got, ok := history.LastGood(revisions(letters)); got.Revision != want || ok != (want != 0) {
			t.Errorf("%q: got %d, %t; want %d", letters, got.Revision, ok, want)
		}
	}
}

func TestTrim(t *testing.T) {
	for _, c := range []struct {
		letters string
		limit   int
		want    []int
	}{
		{"", 1, nil}, {"ssd", 3, nil}, {"ssd", 0, nil}, {"ssd", -1, nil},
		{"sssd", 2, []int{1, 2}}, {"sdffff", 3, []int{1, 3, 4}}, {"sdff", 1, []int{1, 3}}, {"fff", 1, []int{1, 2}},
	} {
		var got []int
		for _, key := range history.Trim(revisions(c.letters), c.limit) {
			got = append(got, key.Revision)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q, limit %d: got %v, want %v", c.letters, c.limit, got, c.want)
		}
	}
}
