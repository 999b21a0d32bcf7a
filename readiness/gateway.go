package readiness

import (
	"slices"

	"github.com/planrun/planrun/internal/fields"
)

// gatewayConditions judges one list of Gateway API conditions. Only a spec that
// is wrong in itself fails: a missing parent, backend or Secret may yet arrive.
func gatewayConditions(conditions fields.Conditions, required ...string) Verdict {
	v := ready("accepted")
	for _, name := range []string{"Accepted", "ResolvedRefs", "Programmed"} {
		switch c := conditions.Get(name); {
		case c.True():
		case c.Stale || c.Type == "" && slices.Contains(required, name):
			v = worst(v, progressing("waiting for its controller to report %s", name))
		case c.False() && slices.Contains([]string{"UnsupportedValue", "UnsupportedProtocol", "UnsupportedAddress", "IncompatibleFilters"}, c.Reason):
			return Verdict{Failed, c.String()}
		case c.Type != "":
			v = worst(v, Verdict{Progressing, c.String()})
		}
	}
	return v
}

func gatewayClass(o fields.Map) Verdict { return gatewayConditions(o.Conditions(), "Accepted") }

func gateway(o fields.Map) Verdict {
	v := gatewayConditions(o.Conditions(), "Programmed")
	for _, listener := range o.Maps("status", "listeners") {
		v = worst(v, within("listener "+listener.Text("name"), gatewayConditions(o.ConditionsOf(listener))))
	}
	return v
}

// attached judges routes and policies, which have a status for each parent.
func attached(o fields.Map) Verdict {
	parents := slices.Concat(o.Maps("status", "parents"), o.Maps("status", "ancestors"))
	if len(parents) == 0 {
		if o.Text("kind") == "ReferenceGrant" {
			return exists(o)
		}
		return custom(o)
	}
	refs := o.Maps("spec", "parentRefs")
	var v Verdict
	answered := map[string]bool{}
	for _, parent := range parents {
		conditions, name := o.ConditionsOf(parent), parent.Text("parentRef", "name")
		// An old entry may be about a parent that the route has left.
		if name != "" && conditions.Get("Accepted").Stale {
			continue
		}
		answered[name] = true
		v = worst(v, within("parent "+name+parent.Text("ancestorRef", "name"), gatewayConditions(conditions, "Accepted")))
	}
	for _, ref := range refs {
		name := ref.Text("name")
		if !answered[name] && slices.ContainsFunc(parents, func(p fields.Map) bool { return p.Text("parentRef", "name") == name }) {
			v = worst(v, unobserved(o))
		}
	}
	if v.State == "" {
		return unobserved(o)
	}
	return v
}

func within(where string, v Verdict) Verdict {
	v.Reason = where + ": " + v.Reason
	return v
}
