package readiness

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness/podstate"
)

func job(o fields.Map) Verdict {
	conditions, status := o.Conditions(), o.Map("status")
	// FailureTarget is final too, and comes before the pods have been stopped.
	for _, c := range []fields.Condition{conditions.Get("Failed"), conditions.Get("FailureTarget")} {
		if c.True() {
			return Verdict{Failed, jobFailure(o, c)}
		}
	}
	completions, counted := o.Number("spec", "completions")
	switch {
	case conditions.Get("Complete").True() && o.Get("spec", "successPolicy") == nil && status.Int("succeeded") > 0 && status.Int("succeeded") < completions:
		return failed("it finished with %d completions before %d were asked for, and a finished Job does not go on", status.Int("succeeded"), completions)
	case conditions.Get("Complete").True():
		return ready("completed")
	case o.True("spec", "suspend"):
		return Verdict{Suspended, "spec.suspend is set, so it does not run"}
	case o.Get("spec", "parallelism") != nil && o.Int("spec", "parallelism") == 0:
		return Verdict{Suspended, "parallelism is 0: it has not run to completion"}
	case counted && completions > 1:
		return progressing("%d of %d completions", status.Int("succeeded"), completions)
	case status.Int("failed") > 0:
		return progressing("not complete; failed attempts so far: %d", status.Int("failed"))
	case status.Int("active") > 0 || status.Int("succeeded") > 0 || len(status.Map("uncountedTerminatedPods")) > 0:
		return progressing("running")
	}
	return progressing("waiting for a pod")
}

// jobFailure words the controller's usual reasons more briefly than its messages do.
func jobFailure(o fields.Map, c fields.Condition) string {
	switch seconds, limited := o.Number("spec", "activeDeadlineSeconds"); {
	case c.Reason == "BackoffLimitExceeded":
		return "no retries left (BackoffLimitExceeded)"
	case c.Reason == "DeadlineExceeded" && limited:
		return fmt.Sprintf("not complete within its activeDeadlineSeconds of %d (DeadlineExceeded)", seconds)
	case c.Reason == "":
		return fields.Explain("the Job gave up", c.Message)
	}
	return fields.Explain("the Job gave up ("+c.Reason+")", c.Message)
}

// cronJob does not look at past runs: they say nothing about this deploy.
func cronJob(o fields.Map) Verdict {
	if o.True("spec", "suspend") {
		return Verdict{Suspended, "the schedule is suspended"}
	}
	return ready("scheduled")
}

func pod(o fields.Map) Verdict {
	p, err := podstate.From(o)
	if err != nil {
		return Verdict{Failed, err.Error()}
	}
	switch p.Status.Phase {
	case corev1.PodSucceeded:
		return ready("completed")
	case corev1.PodFailed:
		reason, _ := podstate.Ended(p)
		return Verdict{Failed, reason}
	}
	if o.Stale() {
		return unobserved(o)
	}
	if v, troubled := containerTrouble(p); troubled {
		return v
	}
	switch reason := podstate.Unschedulable(p); {
	case reason != "":
		return Verdict{Progressing, "pod " + reason}
	case p.Status.Phase != corev1.PodRunning:
		return progressing("starting")
	case podstate.RunsOnce(p):
		return progressing("running")
	case podstate.Ready(p):
		return ready("running and ready")
	}
	return progressing("running, not ready")
}

func containerTrouble(p *corev1.Pod) (v Verdict, troubled bool) {
	for _, c := range podstate.Containers(p) {
		switch obstacle, reason := c.Obstacle(); {
		case obstacle == podstate.Hopeless:
			return Verdict{Failed, reason}, true
		case c.Down() && c.Crashes() > podstate.DefaultAllowance:
			return Verdict{Failed, c.Crash()}, true
		case troubled:
		case c.Down():
			v, troubled = Verdict{Progressing, c.Crash()}, true
		case obstacle != podstate.None:
			v, troubled = Verdict{Progressing, reason}, true
		}
	}
	return v, troubled
}
