package readiness

import (
	"slices"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness/internal/words"
)

// The words that condition types end in.
const (
	// wanted conditions hold an object back unless they are true.
	wanted = `ready available healthy synced reconciled accepted admitted programmed deployed installed established
		succeeded successful success valid validated configured initialized provisioned applied resolved date compliant`
	// underWay conditions hold an object back while they are true.
	underWay = `reconciling progressing progress pending updating upgrading creating provisioning installing
		initializing deploying issuing restarting deleting waiting processing starting`
	// summaries speak for the whole object.
	summaries = "ready available healthy succeeded complete completed"
)

func judgeConditions(all fields.Conditions) Verdict {
	summary := all.Get("Ready")
	// Without Ready, a finished object's other conditions are its history.
	for _, name := range []string{"Succeeded", "Complete", "Completed", "Available", "Healthy"} {
		if c := all.Get(name); summary.Type == "" && c.True() {
			summary = c
		}
	}
	var found Verdict
	if summary.Type != "" {
		found = judgeCondition(summary)
	}
	current := slices.ContainsFunc(all, func(c fields.Condition) bool { return c.Generation > 0 && !c.Stale })
	for _, c := range all {
		c = all.Get(c.Type)
		v := judgeCondition(c)
		switch {
		case c.Stale && (current || summary.True()) && !words.Is(c.Type, summaries):
			continue // Its controller has moved on, and left it behind.
		case summary.True() && !overrides(c):
			continue
		case summary.True() && v.State == Failed && c.Type != "Stalled":
			v.State = Progressing
		}
		found = worst(found, v)
	}
	return found
}

// overrides reports whether a condition counts although the summary is true,
// which it stays while an object serves its previous configuration.
func overrides(c fields.Condition) bool {
	return words.Is(c.Type, "stalled reconciling progressing degraded failed error synced reconciled healthy available paused suspended") ||
		c.True() && (words.Is(c.Type, underWay) || words.EndsIn(c.Type, "updating upgrading"))
}

func judgeCondition(c fields.Condition) Verdict {
	state := conditionState(c)
	switch {
	case state == "":
		return Verdict{}
	case c.Stale:
		return progressing("waiting for its controller: %s describes an earlier generation", c.Type)
	}
	return Verdict{state, c.String()}
}

func conditionState(c fields.Condition) State {
	tone, reason := words.Of(c.Type), words.Of(c.Reason)
	switch {
	case c.Type == "":
		return ""
	case c.Stale:
		return Progressing
	case c.Status == "" && tone == words.Busy && reason == words.Good:
		return ""
	case c.Status == "":
		return phaseState(c.Type)
	case c.Type == "Progressing" && c.Reason == "ProgressDeadlineExceeded":
		return Failed
	case c.True():
		return trueConditionState(c, tone, reason)
	case tone == words.Bad || !words.EndsIn(c.Type, wanted) || words.Has(c.Type, "not no"):
		if c.False() && tone == words.Good && reason == words.Bad {
			return Progressing
		}
		return ""
	case reason == words.Paused:
		return Suspended
	case c.Type == "Succeeded" && c.False() && reason != words.Busy:
		return Failed // In the Knative convention, Succeeded is Unknown until the end.
	case c.Type != "Ready" && (c.Severity == "Info" || words.Has(c.Reason, "disabled skipped unmanaged")):
		return ""
	}
	return Progressing
}

func trueConditionState(c fields.Condition, tone, reason words.Tone) State {
	switch {
	case words.Is(c.Type, "stalled failed invalidspec"):
		return Failed
	case tone == words.Bad, words.Has(c.Type, "not partially") && tone == words.Busy:
		return Progressing
	case words.EndsIn(c.Type, "paused suspended") && reason != words.Good || words.Is(c.Type, "paused suspended"),
		tone == words.Busy && words.EndsIn(c.Reason, "approval"):
		return Suspended
	case words.EndsIn(c.Type, underWay):
		// As on a Deployment, Progressing may stay true with a reason that says it is over.
		if reason != words.Bad && !words.Has(c.Reason, "not no waiting") &&
			words.EndsIn(c.Reason, "available complete completed succeeded successful success ready reconciled finished done") {
			return ""
		}
		return Progressing
	case words.EndsIn(c.Type, wanted), words.Is(c.Type, summaries+" running active"):
		return Ready
	}
	return ""
}
