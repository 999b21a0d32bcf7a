package release_test

import (
	"slices"
	"testing"

	"github.com/planrun/planrun/release"
)

// revisions reads one letter for each revision.
func revisions(letters string) (all release.History) {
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
		if got, ok := revisions(letters).LastGood(); got.Revision != want || ok != (want != 0) {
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
		for _, key := range revisions(c.letters).Trim(c.limit) {
			got = append(got, key.Revision)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q, limit %d: got %v, want %v", c.letters, c.limit, got, c.want)
		}
	}
}

func TestRollbackTarget(t *testing.T) {
	rollback, interrupted := &release.State{Run: "rollback-3"}, &release.State{Run: "rollback-3", Interrupted: true}
	for _, c := range []struct {
		letters string
		wanted  int
		newest  *release.State
		killed  bool
		want    int
	}{
		{letters: "ssd", want: 2}, {letters: "sdf", want: 2}, {letters: "sfd", want: 1}, {letters: "ssd", wanted: 1, want: 1},
		{letters: "d"}, {letters: "fd"}, {letters: "sd", wanted: 7}, {letters: "su", want: 2},
		{letters: "ssd", newest: rollback, want: 2}, {letters: "ssd", newest: rollback, killed: true, want: 3}, {letters: "sdd", newest: rollback, want: 3},
		{letters: "sdf", newest: rollback, want: 2}, {letters: "sdf", newest: interrupted, want: 3},
		{letters: "ssd", newest: &release.State{Run: "upgrade-3"}, killed: true, want: 2},
	} {
		if got, err := revisions(c.letters).RollbackTarget(c.wanted, c.newest, c.killed); got.Revision != c.want || (err == nil) != (c.want != 0) {
			t.Errorf("%+v: got %d, %v", c, got.Revision, err)
		}
	}
}
