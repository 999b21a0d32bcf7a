package readiness

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/planrun/planrun/internal/fields"
)

func namespace(o fields.Map) Verdict {
	if o.Text("status", "phase") == "Terminating" {
		return Verdict{Terminating, "being deleted"}
	}
	return exists(o)
}

func claim(o fields.Map) Verdict {
	switch o.Text("status", "phase") {
	case "Bound":
		return ready("bound")
	case "Lost":
		return failed("its volume is lost")
	}
	return progressing("waiting for a volume")
}

func volume(o fields.Map) Verdict {
	if o.Text("status", "phase") == "Failed" {
		return Verdict{Failed, fields.Explain("the volume could not be reclaimed", o.Text("status", "message"))}
	}
	return exists(o)
}

func address(o fields.Map) string {
	entries := o.Maps("status", "loadBalancer", "ingress")
	if len(entries) == 0 {
		return ""
	}
	// Some providers mark a balancer as done with an entry that names nothing.
	return cmp.Or(entries[0].Text("hostname"), entries[0].Text("ip"), "(not published)")
}

func service(o fields.Map) Verdict {
	switch {
	case o.Text("spec", "type") != "LoadBalancer":
		return exists(o)
	case address(o) != "":
		return ready("has the address %s", address(o))
	case len(o.List("spec", "externalIPs")) > 0:
		return ready("has external IPs")
	}
	return progressing("waiting for a load balancer address")
}

// ingress does not wait for an address, as many controllers never publish one.
func ingress(o fields.Map) Verdict {
	if found := address(o); found != "" {
		return ready("has the address %s", found)
	}
	return ready("exists; no address is published")
}

func definition(o fields.Map) Verdict {
	conditions := o.Conditions()
	if c := conditions.Get("NamesAccepted"); c.False() {
		return Verdict{Failed, fields.Explain("its names were not accepted", c.Message)}
	}
	if conditions.Get("Established").True() {
		return ready("established")
	}
	return progressing("not established yet")
}

func apiService(o fields.Map) Verdict {
	c := o.Conditions().Get("Available")
	if c.True() {
		return ready("available")
	}
	return Verdict{Progressing, fields.Explain("not available", cmp.Or(c.Message, c.Reason))}
}

// disruptionBudget does not ask for healthy pods: their own workload answers for them.
func disruptionBudget(o fields.Map) Verdict {
	if c := o.Conditions().Get("DisruptionAllowed"); c.False() && c.Reason == "SyncFailed" {
		return Verdict{Unknown, fields.Explain("unverified: the budget cannot be worked out", c.Message)}
	}
	status := o.Map("status")
	return ready("%d pods healthy, %d needed", status.Int("currentHealthy"), status.Int("desiredHealthy"))
}

// autoscaler waits neither for the first evaluation, which comes a whole sync
// period after creation, nor for metrics, which new pods do not have.
func autoscaler(o fields.Map) Verdict {
	conditions := o.Conditions()
	// autoscaling/v1 has no field for conditions.
	var annotated []any
	if json.Unmarshal([]byte(o.Text("metadata", "annotations", "autoscaling.alpha.kubernetes.io/conditions")), &annotated) == nil {
		conditions = append(conditions, o.ConditionsOf(fields.Map{"conditions": annotated})...)
	}
	able, active := conditions.Get("AbleToScale"), conditions.Get("ScalingActive")
	switch {
	case len(conditions) == 0 || o.Stale():
		return ready("exists; not evaluated yet")
	case able.False() && strings.HasPrefix(able.Reason, "Failed"):
		return Verdict{Progressing, fields.Explain("cannot scale its target", able.Message)}
	case active.False() && active.Reason != "ScalingDisabled":
		return Verdict{Unknown, fields.Explain("unverified: not scaling yet", cmp.Or(active.Message, active.Reason))}
	}
	return ready("able to scale")
}
