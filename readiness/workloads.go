package readiness

import (
	"fmt"

	"github.com/planrun/planrun/internal/fields"
)

func deployment(o fields.Map) Verdict {
	if o.True("spec", "paused") {
		return Verdict{Suspended, "the rollout is paused"}
	}
	return observed(deploymentRollout)(o)
}

func deploymentRollout(o fields.Map) Verdict {
	v := rollout(o, o.Replicas())
	if c := o.Conditions().Get("Progressing"); v.State != Ready && c.Reason == "ProgressDeadlineExceeded" {
		return failed("the progress deadline passed: %s", v.Reason)
	}
	return v
}

// rollout judges the counters that Deployments and their look-alikes share.
func rollout(o fields.Map, want int64) Verdict {
	status := o.Map("status")
	total, updated, available := status.Int("replicas"), status.Int("updatedReplicas"), status.Int("availableReplicas")
	switch {
	case updated < want:
		return shortOfPods(o, progressing("%d of %d replicas updated", updated, want))
	case total > updated && available < total:
		// Old pods are kept until new ones are available, so they are not what is waited for.
		return progressing("%d of %d replicas updated, %d not available yet", updated, want, total-available)
	case total > updated:
		return progressing("%d of %d replicas updated, %d old still running", updated, want, total-updated)
	}
	return replicas(total, available, want, "available")
}

func replicas(total, good, want int64, adjective string) Verdict {
	switch {
	case good < want:
		return progressing("%d of %d replicas %s", good, want, adjective)
	case total > want:
		return progressing("scaling down from %d replicas to %d", total, want)
	case want == 0:
		return ready("scaled to zero")
	}
	return ready("%d of %d replicas %s", good, want, adjective)
}

// shortOfPods adds the controller's reason for not creating pods, if it gives one.
func shortOfPods(o fields.Map, v Verdict) Verdict {
	if c := o.Conditions().Get("ReplicaFailure"); v.State == Progressing && c.True() && c.Reason != "FailedDelete" {
		v.Reason = fields.Explain(v.Reason+"; cannot create pods", c.Message)
	}
	return v
}

func replicaSet(o fields.Map) Verdict {
	return shortOfPods(o, readyReplicas(o))
}

// readyReplicas reads availableReplicas only where it can differ, as old servers do not report it.
func readyReplicas(o fields.Map) Verdict {
	status := o.Map("status")
	if o.Int("spec", "minReadySeconds") > 0 {
		return replicas(status.Int("replicas"), status.Int("availableReplicas"), o.Replicas(), "available")
	}
	good, ok := status.Number("readyReplicas")
	if !ok {
		good = status.Int("availableReplicas")
	}
	return replicas(status.Int("replicas"), good, o.Replicas(), "ready")
}

func statefulSet(o fields.Map) Verdict {
	status, strategy := o.Map("status"), o.Map("spec", "updateStrategy")
	want, v := o.Replicas(), readyReplicas(o)
	updated, reported := status.Number("updatedReplicas")
	if !reported && status.Text("currentRevision") == status.Text("updateRevision") {
		updated = status.Int("currentReplicas")
		if status.Text("updateRevision") == "" {
			updated = status.Int("replicas")
		}
	}
	if strategy.Text("type") == "OnDelete" {
		return onDelete(v, want-updated)
	}
	partition := min(strategy.Int("rollingUpdate", "partition"), want)
	switch {
	case updated < want-partition:
		return progressing("%d of %d replicas updated", updated, want-partition)
	case v.State == Ready && updated < want:
		v.Reason += fmt.Sprintf(", %d kept at the old revision by the partition", want-updated)
	}
	return v
}

func daemonSet(o fields.Map) Verdict {
	status := o.Map("status")
	want, updated := status.Int("desiredNumberScheduled"), status.Int("updatedNumberScheduled")
	available := status.Int("numberAvailable")
	v := ready("%d of %d pods available", available, want)
	if available < want {
		v.State = Progressing
	}
	switch {
	case want == 0:
		return ready("no node matches")
	case o.Text("spec", "updateStrategy", "type") == "OnDelete":
		return onDelete(v, want-updated)
	case updated < want:
		return progressing("%d of %d pods updated", updated, want)
	}
	return v
}

// onDelete waits for pods to be ready, but not for an update that no controller will make.
func onDelete(v Verdict, outdated int64) Verdict {
	if v.State == Ready && outdated > 0 {
		return Verdict{Suspended, fmt.Sprintf("%s, %d of them not updated until deleted (OnDelete)", v.Reason, outdated)}
	}
	return v
}
