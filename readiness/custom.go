package readiness

import (
	"maps"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness/internal/words"
)

// nestingLimit is how far below status the general rules look.
const nestingLimit = 3

// custom judges a custom resource by the conventions that most controllers follow.
func custom(o fields.Map) Verdict {
	status := o.Map("status")
	if text := o.Text("status"); text != "" {
		status = fields.Map{"status": text}
	}
	if path := o.PausedBy(); path != nil {
		return Verdict{Suspended, "paused by " + strings.Join(path, ".")}
	}
	switch {
	case len(status) == 0 && onlyData(o):
		return ready("exists; it holds only data")
	case len(status) == 0:
		return Verdict{Unknown, "unverified: it reports no status"}
	case o.Stale():
		return unobserved(o)
	}
	v := worst(part(o, status), counters(o))
	if v.State == "" {
		v = nested(o, status, "status", nestingLimit)
	}
	if _, reported := status.Number("observedGeneration"); v.State == "" && reported && len(status) == 1 {
		return ready("its controller has seen this generation")
	}
	if v.State == "" {
		return Verdict{Unknown, "unverified: its status does not say whether it is ready"}
	}
	return v
}

// onlyData recognises an object that, like a ConfigMap, has content but no spec to be fulfilled.
func onlyData(o fields.Map) bool {
	content := false
	for key := range o {
		if key == "spec" {
			return false
		}
		content = content || !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, key)
	}
	return content
}

// worst returns the first of the verdicts that say most against going on. The
// zero Verdict says nothing.
func worst(verdicts ...Verdict) Verdict {
	order := []State{"", Unknown, Ready, Progressing, Suspended, Failed}
	var found Verdict
	for _, v := range verdicts {
		if slices.Index(order, v.State) > slices.Index(order, found.State) {
			found = v
		}
	}
	return found
}

// part judges a status, or a part of one that is shaped like a status.
func part(o, status fields.Map) Verdict {
	conditions := o.ConditionsOf(status)
	byConditions, byFields := judgeConditions(conditions), judgeFields(o, status)
	// Ready is the controller's own summary; a phase beside it may be about something else.
	if conditions.Get("Ready").True() {
		if words.Is(status.Text("phase"), "provisioning creating updating upgrading deleting") {
			return worst(byConditions, byFields)
		}
		return byConditions
	}
	if byConditions.State == Ready && byFields.State == Failed {
		byFields.State = Progressing
	}
	return worst(byConditions, byFields)
}

// nested is for a status that speaks only through its parts: one for each
// parent, zone or component. No part can fail the whole.
func nested(o, parent fields.Map, path string, depth int) Verdict {
	var found Verdict
	for _, key := range slices.Sorted(maps.Keys(parent)) {
		if depth == 0 || key == "conditions" || words.Has(key, notTheState) {
			continue
		}
		for _, child := range append(parent.Maps(key), parent.Map(key)) {
			v := part(o, child)
			if v.State == "" {
				v = nested(o, child, path+"."+key, depth-1)
			} else {
				v.Reason = path + "." + key + ": " + v.Reason
			}
			if v.State == Failed {
				v.State = Progressing
			}
			if v.State != Suspended {
				found = worst(found, v)
			}
		}
	}
	return found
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
	// A partition stops an update on purpose.
	partitioned := o.Get("spec", "updateStrategy", "partition") != nil || o.Int("spec", "updateStrategy", "rollingUpdate", "partition") > 0
	var found Verdict
	for _, key := range []string{"readyReplicas", "availableReplicas", "numberReady", "updatedReplicas", "updatedReadyReplicas", "updatedNumberScheduled"} {
		switch n, reported := status.Number(key); {
		case !known || !reported || partitioned && words.Has(key, "updated"):
		case n < want:
			return progressing("%s is %d of %d", key, n, want)
		case !words.Has(key, "updated"):
			found = worst(found, ready("%s is %d of %d", key, n, want))
		}
	}
	return found
}
