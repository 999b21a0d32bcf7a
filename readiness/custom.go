package readiness

import (
	"maps"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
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
	v := worst(part(o, status), counters(o), unfinished(o), lagging(o))
	summary := o.Conditions().Get("Ready")
	if v.State == "" {
		v = nested(o, status, "status", nestingLimit)
	}
	if !summary.True() {
		v = worst(v, shortfall(o))
	}
	// The parts of a finished job are its history, and a Ready that names this generation has weighed them.
	if !runsToCompletion(o.Text("kind")) && (!summary.True() || summary.Generation == 0) {
		v = worst(v, brokenPart(status, "status", nestingLimit-1))
	}
	for _, key := range []string{"conditions", "parents", "ancestors"} {
		if list, isList := status[key].([]any); v.State == "" && isList && len(list) == 0 {
			return progressing("waiting for its controller to report %s", key)
		}
	}
	if _, reported := o.ObservedGeneration(); v.State == "" && reported && len(status) == 1 {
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
	byConditions, said := judgeConditions(conditions), readFields(o, status)
	byFields := said.verdict()
	switch {
	case byConditions.State == "":
		return byFields
	case conditions.Get("Ready").True():
		// Ready is the controller's own summary, and a phase beside it may be about something
		// else. But unless it names a generation, it may stay true while the previous spec is served.
		byFields = Verdict{}
		if isWord(status.Text("phase"), "provisioning creating updating upgrading deleting") || conditions.Get("Ready").Generation == 0 &&
			slices.ContainsFunc([]string{"phase", "state", "status", "health"}, func(key string) bool { return alarming(status.Text(key)) }) {
			byFields = said.plain
		}
	case byFields == said.hint:
		byFields = Verdict{}
	}
	if byConditions.State == Ready && byFields.State == Failed {
		byFields.State = Progressing
	}
	return worst(byConditions, byFields)
}

// unfinished holds back a kind that runs to completion while its conditions say only that it has begun.
func unfinished(o fields.Map) Verdict {
	conditions := o.Conditions()
	ended := slices.ContainsFunc(conditions, func(c fields.Condition) bool { return c.True() && isWord(c.Type, summaries) })
	if running := conditions.Get("Running"); running.True() && !ended && runsToCompletion(o.Text("kind")) && !endsIn(running.Reason, "successful") {
		return Verdict{Progressing, running.String()}
	}
	return Verdict{}
}

// brokenPart finds a part of a status whose own phase tells of a failure or of work under way.
func brokenPart(parent fields.Map, path string, depth int) Verdict {
	const records = "conditions events log logs operations attempts steps runs jobs tasks revisions results timeline"
	for _, key := range slices.Sorted(maps.Keys(parent)) {
		if depth == 0 || hasWord(key, notTheState+" "+sideTasks+" "+records) && key != "lastOperation" {
			continue
		}
		for _, child := range append(parent.Maps(key), parent.Map(key)) {
			for _, name := range slices.Sorted(maps.Keys(child)) {
				if endsIn(name, phaseNames) && !hasWord(name, notTheState+" "+sideTasks) && alarming(child.Text(name)) {
					return Verdict{Progressing, fields.Explain(path+"."+key+"."+name, child.Text(name))}
				}
			}
			if v := brokenPart(child, path+"."+key, depth-1); v.State != "" {
				return v
			}
		}
	}
	return Verdict{}
}

// nested is for a status that speaks only through its parts: one for each
// parent, zone or component. No part can fail the whole.
func nested(o, parent fields.Map, path string, depth int) Verdict {
	var found Verdict
	for _, key := range slices.Sorted(maps.Keys(parent)) {
		if depth == 0 || key == "conditions" || hasWord(key, notTheState) {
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
