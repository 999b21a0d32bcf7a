package readiness

import "github.com/planrun/planrun/internal/fields"

// byReady is for kinds that always come to have a Ready condition, so that its absence means "not yet".
func byReady(o fields.Map) Verdict {
	c := o.Conditions().Get("Ready")
	switch {
	case c.Type == "" || c.Stale:
		return unobserved(o)
	case !c.True():
		return Verdict{Progressing, c.String()}
	case o.Stale():
		return unobserved(o)
	}
	return Verdict{Ready, c.String()}
}

// certificate lets a valid certificate pass while it is being renewed.
func certificate(o fields.Map) Verdict {
	v, issuing := byReady(o), o.Conditions().Get("Issuing")
	// After a failed issuance, cert-manager does not try again for an hour.
	if v.State != Ready && issuing.False() && issuing.Reason != "" && o.Get("status", "lastFailureTime") != nil {
		return Verdict{Failed, issuing.String()}
	}
	return v
}

func certificateRequest(o fields.Map) Verdict {
	conditions := o.Conditions()
	for _, c := range []fields.Condition{conditions.Get("Denied"), conditions.Get("InvalidRequest")} {
		if c.True() {
			return Verdict{Failed, c.String()}
		}
	}
	if c := conditions.Get("Ready"); c.False() && (c.Reason == "Failed" || c.Reason == "Denied") {
		return Verdict{Failed, c.String()}
	}
	return byReady(o)
}

// flux fails only on Stalled: with Ready false alone, Flux is still trying.
func flux(o fields.Map) Verdict {
	conditions, kind := o.Conditions(), o.Text("kind")
	switch stalled, reconciling := conditions.Get("Stalled"), conditions.Get("Reconciling"); {
	case o.True("spec", "suspend"):
		return Verdict{Suspended, "spec.suspend is set"}
	case len(conditions) == 0 && (kind == "Alert" || kind == "Provider" || kind == "HelmRepository" && o.Text("spec", "type") == "oci"):
		return ready("exists; it holds only data")
	case stalled.True() && (stalled.Generation > 0 || !o.Stale()):
		return Verdict{Failed, stalled.String()}
	case reconciling.True() && conditions.Get("Ready").True():
		return Verdict{Progressing, reconciling.String()}
	}
	return byReady(o)
}
