package readiness

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
)

const (
	// achieved and asked are the words with which a status counts what there is, and what there should be.
	achieved = "ready available healthy"
	asked    = "desired expected total"
	// members are the things that are counted.
	members = "replicas replica nodes pods instances members machines servers brokers shards workers size count number"
)

// partitioned reports whether the spec stops an update part of the way on purpose.
func partitioned(o fields.Map) bool {
	return o.Get("spec", "updateStrategy", "partition") != nil || o.Int("spec", "updateStrategy", "rollingUpdate", "partition") > 0
}

// counters judges an object that counts its replicas as the built-in workloads do.
func counters(o fields.Map) Verdict {
	status := o.Map("status")
	want, known := o.Number("spec", "replicas")
	for _, key := range []string{"desiredReplicas", "desiredNumberScheduled", "replicas"} {
		if !known {
			want, known = status.Number(key)
		}
	}
	var found Verdict
	for _, key := range []string{"readyReplicas", "availableReplicas", "numberReady", "updatedReplicas", "updatedReadyReplicas", "updatedNumberScheduled"} {
		switch n, reported := status.Number(key); {
		case !known || !reported || partitioned(o) && hasWord(key, "updated"):
		case n < want:
			return progressing("%s is %d of %d", key, n, want)
		case !hasWord(key, "updated"):
			found = worst(found, ready("%s is %d of %d", key, n, want))
		}
	}
	return found
}

// shortfall holds back an object that counts, under names of its own, fewer working members than it should have.
func shortfall(o fields.Map) Verdict {
	status := o.Map("status")
	counts := func(key, qualities string) bool {
		return !slices.ContainsFunc(splitWords(key), func(word string) bool { return !in(qualities+" "+members, word) })
	}
	var want int64
	for _, key := range slices.Sorted(maps.Keys(status)) {
		if counts(key, asked) && (hasWord(key, asked) || key == "size") {
			want = max(want, status.Int(key))
		}
	}
	for _, key := range []string{"size", "instances"} {
		if want == 0 {
			want = o.Int("spec", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(status)) {
		var have, of int64
		n, isNumber := status.Number(key)
		switch read, _ := fmt.Sscanf(status.Text(key), "%d/%d", &have, &of); {
		case !counts(key, achieved+" current unavailable unready unhealthy"):
		case read == 2 && have < of:
			return progressing("%s is %d of %d", key, have, of)
		case isNumber && hasWord(key, achieved) && n < want:
			return progressing("%s is %d of %d", key, n, want)
		case isNumber && hasWord(key, "unavailable unready unhealthy") && n > 0:
			return progressing("%s is %d", key, n)
		}
	}
	return Verdict{}
}

// lagging holds back an object whose status names both the revision or version that it has and another that it is moving to.
func lagging(o fields.Map) Verdict {
	status := o.Map("status")
	for _, thing := range []string{"Revision", "Hash", "Version"} {
		for _, next := range []string{"update", "target", "desired"} {
			have, want := status.Text("current"+thing), status.Text(next+thing)
			if have != "" && want != "" && !strings.Contains(have, want) && !partitioned(o) && o.Text("spec", "updateStrategy", "type") != "OnDelete" {
				return progressing("current%s is %s, and %s%s is %s", thing, have, next, thing, want)
			}
		}
	}
	return Verdict{}
}
