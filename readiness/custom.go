package readiness

import "github.com/planrun/planrun/internal/track/view"

func custom(o view.Map) Verdict {
	if o.Stale() {
		return unobserved(o)
	}
	switch c := o.Conditions().Get("Ready"); {
	case c.True():
		return Verdict{Ready, c.String()}
	case c.Type != "":
		return Verdict{Progressing, c.String()}
	}
	return Verdict{Unknown, "unverified: it reports no status"}
}
