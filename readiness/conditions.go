package readiness

import (
	"slices"

	"github.com/planrun/planrun/internal/fields"
)

// The words that condition types end in.
const (
	// wanted conditions hold an object back unless they are true.
	wanted = `ready available healthy synced reconciled accepted admitted programmed deployed installed established
		succeeded successful success valid validated configured initialized provisioned applied resolved date compliant
		complete completed finished done bound connected registered enforced operational reachable reconcilable stable ok synchronized`
	// underWay conditions hold an object back while they are true.
	underWay = `reconciling progressing progress pending updating upgrading creating provisioning installing
		initializing deploying issuing restarting deleting waiting processing starting
		scaling rebalancing migrating resizing reconfiguring restoring recovering bootstrapping syncing applying terminating`
	// summaries speak for the whole object.
	summaries = "ready available healthy succeeded complete completed"
	// ownWork are the words with which a condition speaks of applying the spec, and not of a side task.
	ownWork = `reconcile reconciled reconciliation sync synced spec config configuration validation apply applied install
		deploy deployment rollout replica replicas operation accepted programmed`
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
		case c.Stale && (current || summary.True()) && !isWord(c.Type, summaries):
			continue // The controller reports on the new generation, and no longer updates this condition.
		case summary.True() && !overrides(c):
			continue
		case summary.True() && v.State == Failed && c.Type != "Stalled":
			v.State = Progressing
		}
		found = worst(found, v)
	}
	// Where nothing else is said, any good thing that is not so yet counts. An object may be idle, though.
	for _, c := range all {
		if found.State == "" && c.False() && toneOf(c.Type) == good && !hasWord(c.Type, "active enabled no not "+sideTasks) {
			found = Verdict{Progressing, c.String()}
		}
	}
	return found
}

// overrides reports whether a condition counts although the summary is true,
// which it stays while an object serves its previous configuration.
func overrides(c fields.Condition) bool {
	switch {
	case isWord(c.Type, "stalled reconciling progressing degraded failed failure error synced reconciled healthy available paused suspended"):
		return true
	case hasWord(c.Type, sideTasks) || c.Severity == "Info" || c.Severity == "Warning":
		return false
	case c.True():
		return isWord(c.Type, underWay+" inprogress rollingout rollingupdate haserrors notready unhealthy terminal fallback") || endsIn(c.Type, "updating upgrading") ||
			toneOf(c.Type) == bad && hasWord(c.Type, ownWork)
	}
	return c.False() && hasWord(c.Reason, "fail failed failing failure error errors invalid") && toneOf(c.Reason) == bad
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
	says, reason := toneOf(c.Type), toneOf(c.Reason)
	switch {
	case c.Type == "":
		return ""
	case c.Stale:
		return Progressing
	case c.Status == "" && says == busy && reason == good:
		return ""
	case c.Status == "":
		return phaseState(c.Type)
	case !isWord(c.Status, "true false unknown") && toneOf(c.Status) != neutral:
		// Some controllers put a phase where True or False belongs.
		if state := phaseState(c.Status); state == Ready || state == Suspended {
			return state
		}
		return Progressing
	case c.Type == "Progressing" && c.Reason == "ProgressDeadlineExceeded":
		return Failed
	case c.True():
		return trueConditionState(c, says, reason)
	case says == bad || !endsIn(c.Type, wanted) || hasWord(c.Type, "not no"):
		if c.False() && reason == bad && (says == good || says != bad && hasWord(c.Reason, "fail failed failure error")) {
			return Progressing
		}
		return ""
	case reason == paused:
		return Suspended
	case c.Type == "Succeeded" && c.False() && reason != busy:
		return Failed // In the Knative convention, Succeeded is Unknown until the end.
	case c.Type != "Ready" && (c.Severity == "Info" || hasWord(c.Reason, "disabled skipped unmanaged")):
		return ""
	}
	return Progressing
}

func trueConditionState(c fields.Condition, says, reason tone) State {
	switch {
	case isWord(c.Type, "stalled failed invalidspec"):
		return Failed
	case says == bad, hasWord(c.Type, "not partially") && says == busy:
		return Progressing
	case endsIn(c.Type, "paused suspended") && reason != good || isWord(c.Type, "paused suspended"),
		says == busy && endsIn(c.Reason, "approval"):
		return Suspended
	case endsIn(c.Type, underWay):
		// As on a Deployment, Progressing may stay true with a reason that says it is over.
		if reason != bad && !hasWord(c.Reason, "not no waiting") &&
			endsIn(c.Reason, "available complete completed succeeded successful success ready reconciled finished done") {
			return ""
		}
		return Progressing
	case isWord(c.Reason, underWay) && isWord(c.Type, summaries+" running"),
		c.Type == "Running" && c.Reason == "Running" && toneOf(c.Message) == busy:
		return Progressing
	case endsIn(c.Type, wanted), isWord(c.Type, summaries+" running active"):
		return Ready
	case isWord(c.Type, "rollingout rollingupdate"),
		reason != good && (hasWord(c.Type, "pending waiting") || says == busy && len(splitWords(c.Type)) == 1):
		return Progressing
	}
	return ""
}
