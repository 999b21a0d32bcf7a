package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/resource"
)

// History is the revisions of one release, oldest first.
type History []Summary

// Newest returns the last revision, or the zero Summary.
func (h History) Newest() Summary { return lo.LastOrEmpty(h) }

// Find returns the revision with that number.
func (h History) Find(revision int) (Summary, bool) {
	return lo.Find(h, func(s Summary) bool { return s.Revision == revision })
}

// Numbers lists the revisions' numbers.
func (h History) Numbers() []int { return lo.Map(h, func(s Summary, _ int) int { return s.Revision }) }

// With returns a copy in which s replaces the revision of its number, or is the newest.
func (h History) With(s Summary) History {
	h = slices.Clone(h)
	if i := slices.IndexFunc(h, func(old Summary) bool { return old.Revision == s.Revision }); i >= 0 {
		h[i] = s
		return h
	}
	return append(h, s)
}

// Without returns a copy that lacks one revision.
func (h History) Without(revision int) History {
	return slices.DeleteFunc(slices.Clone(h), func(s Summary) bool { return s.Revision == revision })
}

// Fingerprint changes whenever a revision is added, removed or written.
func (h History) Fingerprint() string {
	return strings.Join(lo.Map(h, func(s Summary, _ int) string { return fmt.Sprintf("%d:%s:%s", s.Revision, s.Status, s.Token) }), " ")
}

// LastGood returns the newest deployed revision or, failing that, the newest
// that is superseded or whose uninstall did not end. Revisions before an
// uninstalled one do not count.
func (h History) LastGood() (Summary, bool) {
	var superseded Summary
	found := false
	for _, s := range slices.Backward(h) {
		switch {
		case s.Status == Deployed:
			return s, true
		case s.Status == Uninstalled:
			return superseded, found
		case (s.Status == Superseded || s.Status == Uninstalling) && !found:
			superseded, found = s, true
		}
	}
	return superseded, found
}

// Incomplete reports whether the revision that superseded the last good one has been deleted.
func (h History) Incomplete() bool {
	good, _ := h.LastGood()
	later := lo.CountBy(h, func(s Summary) bool { return s.Revision > good.Revision })
	return good.Status == Superseded && (later == 0 || later < h.Newest().Revision-good.Revision)
}

// LastGoodAmong returns the record of [History.LastGood], or nil if it is not one of these.
func (h History) LastGoodAmong(records []*Record) *Record {
	good, _ := h.LastGood()
	record, _ := lo.Find(records, func(r *Record) bool { return r.Key == good.Key })
	return record
}

// Next gives the number of the next revision, and whether deploying it is an install.
func (h History) Next() (revision int, install bool) {
	_, good := h.LastGood()
	return h.Newest().Revision + 1, !good
}

// InCluster lists, newest first, the revisions whose objects may exist: those
// since the last good one. After an uninstall that is the uninstalled one alone.
func (h History) InCluster() []Summary {
	good, _ := h.LastGood()
	var list []Summary
	for _, s := range slices.Backward(h) {
		if s.Revision < good.Revision || (s.Status == Uninstalled && len(list) > 0) {
			break
		}
		if list = append(list, s); s.Status == Uninstalled {
			break
		}
	}
	return list
}

// Trim returns the oldest revisions that must go for limit to remain. It spares
// the newest and the last good one, whatever the limit. A limit below one means none.
func (h History) Trim(limit int) []Key {
	if limit < 1 || len(h) <= limit {
		return nil
	}
	good, hasGood := h.LastGood()
	var keys []Key
	for _, s := range h[:len(h)-1] {
		if len(keys) < len(h)-limit && (!hasGood || s.Key != good.Key) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// Abandoned lists the revisions that an earlier run left unfinished, each with
// the status that it gets once the given revision has begun.
func (h History) Abandoned(begun Summary) []Summary {
	good, _ := h.With(begun).LastGood()
	return lo.FilterMap(h.Without(begun.Revision), func(s Summary, _ int) (Summary, bool) {
		unfinished := s.Status.Pending() || s.Status == Uninstalling
		// An uninstall that did not end has not made a good revision a bad one.
		if s.Status == Uninstalling && good.Status == Uninstalling {
			s.Status = Superseded
		} else {
			s.Status = Failed
		}
		return s, unfinished
	})
}

// RollbackTarget picks the revision that a rollback returns to: the wanted one
// or, for 0, the last good one before the newest. If the newest is itself a
// rollback that did not end, it is picked instead, since the one before it is
// the very revision that the user is trying to leave.
//
// newest is the newest revision's state, if known, and killed says that its run
// never gave up the lock. The history must not be empty.
func (h History) RollbackTarget(wanted int, newest *State, killed bool) (Key, error) {
	last := h.Newest()
	if wanted != 0 {
		if found, ok := h.Find(wanted); ok {
			return found.Key, nil
		}
		return Key{}, resource.Problems{{Message: fmt.Sprintf("release %s has no revision %d; it has %v", last.Name, wanted, h.Numbers())}}
	}
	if last.Status == PendingRollback || last.Status == Uninstalled {
		return last.Key, nil
	}
	if good, _ := h.LastGood(); good.Status == Uninstalling {
		return good.Key, nil
	}
	// A run's last write marks the previous revision superseded, so two deployed revisions mean that it was killed.
	killed = killed || lo.CountBy(h, func(s Summary) bool { return s.Status == Deployed }) > 1
	if newest.Of(resource.Rollback) && (last.Status == Deployed && killed || last.Status == Failed && newest.Interrupted) {
		return last.Key, nil
	}
	if good, ok := h[:len(h)-1].LastGood(); ok {
		return good.Key, nil
	}
	return Key{}, resource.Problems{{Message: fmt.Sprintf("release %s has no good revision before revision %d to roll back to", last.Name, last.Revision)}}
}
