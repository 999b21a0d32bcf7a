package invariant

import (
	"slices"
	"strings"
	"time"

	"github.com/planrun/planrun/test/proxy"
)

// oneWriter goes by when the proxy got a write, not by when it took effect: no
// client can call back a request that is on its way.
func (j *judge) oneWriter(requests proxy.Log) {
	slices.SortStableFunc(requests, func(a, b proxy.Request) int { return a.Arrived.Compare(b.Arrived) })
	requests = requests.Where(proxy.Match{Verb: proxy.Write, If: func(r proxy.Request) bool { return r.Run != "" }})
	ours := map[string]bool{}
	for _, r := range requests {
		record := r.Resource == "secrets" && strings.HasPrefix(r.Name, "sh.helm.release.v1."+j.release+".v")
		if r.Namespace == j.recorder.namespace && record || j.isLock(r) || j.everHeld(r.Run, 0) {
			ours[r.Run] = true
		}
	}

	// lockedAt is when each run last asked for the lock, and wroteAt when it last wrote.
	lockedAt, wroteAt := map[string]time.Time{}, map[string]time.Time{}
	var last proxy.Request
	for _, r := range requests {
		if j.isLock(r) {
			lockedAt[r.Run] = r.Arrived
			continue
		}
		// The namespace comes before the lock that lives in it; a refused write changed nothing.
		if !ours[r.Run] || r.Resource == "namespaces" && r.Name == j.recorder.namespace || r.Upstream/100 != 2 {
			continue
		}
		lease := j.leaseKnownAt(r.Arrived)
		switch rival := holder(lease); {
		// The checker hears of the lock a little late: the run may just have taken it.
		case rival != "" && !strings.HasSuffix(rival, r.Run) && (lockedAt[r.Run].IsZero() || !j.everHeld(r.Run, lease.revision)):
			j.report(OneWriter, "run %s wrote (%s %s) while %s held the lock", r.Run, r.Verb, r.Path, rival)
		case last.Run != r.Run && !wroteAt[r.Run].IsZero() && lockedAt[r.Run].Before(last.Arrived):
			j.report(OneWriter, "run %s wrote (%s %s) between two writes of run %s", last.Run, last.Verb, last.Path, r.Run)
		}
		last, wroteAt[r.Run] = r, r.Arrived
	}
}

func (j *judge) isLock(r proxy.Request) bool {
	return r.Resource == "leases" && r.Namespace == j.recorder.namespace && r.Name == "planrun."+j.release
}

func (j *judge) everHeld(run string, after int64) bool {
	return j.lease != nil && slices.ContainsFunc(j.lease.versions, func(v *version) bool {
		return v.revision > after && strings.HasSuffix(holder(v), run)
	})
}

func (j *judge) leaseKnownAt(moment time.Time) *version {
	if j.lease != nil {
		for _, v := range slices.Backward(j.lease.versions) {
			if v.known.Before(moment) {
				return v
			}
		}
	}
	return nil
}
