// Package history answers questions about a release's list of revisions.
package history

import (
	"slices"

	"github.com/planrun/planrun/release"
)

// LastGood returns the newest deployed revision or, failing that, the newest
// superseded one, or one whose uninstall did not end. Revisions before an uninstalled one do not count. The
// revisions are those of one release, oldest first.
func LastGood(all []release.Summary) (release.Summary, bool) {
	var superseded release.Summary
	found := false
	for _, s := range slices.Backward(all) {
		switch {
		case s.Status == release.Deployed:
			return s, true
		case s.Status == release.Uninstalled:
			return superseded, found
		case (s.Status == release.Superseded || s.Status == release.Uninstalling) && !found:
			superseded, found = s, true
		}
	}
	return superseded, found
}

// Trim returns the oldest revisions that must go for limit to remain. It spares
// the newest and the last good one, whatever the limit. A limit below one means none.
func Trim(all []release.Summary, limit int) []release.Key {
	if limit < 1 || len(all) <= limit {
		return nil
	}
	good, hasGood := LastGood(all)
	var keys []release.Key
	for _, s := range all[:len(all)-1] {
		if len(keys) < len(all)-limit && (!hasGood || s.Key != good.Key) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}
