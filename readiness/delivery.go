package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
)

// deploymentConfig judges OpenShift's DeploymentConfig.
func deploymentConfig(o fields.Map) Verdict {
	version, versioned := o.Number("status", "latestVersion")
	c := o.Conditions().Get("Progressing")
	switch {
	case o.True("spec", "paused"):
		return Verdict{Suspended, "the rollout is paused"}
	case !o.Observed() || len(o.Map("status")) == 0:
		return unobserved(o)
	case version == 0 && (versioned || c.Type == ""):
		return firstRollout(o)
	case aboutAnotherVersion(o, c, version):
		return progressing("waiting for version %d to start", version)
	case c.Reason == "ProgressDeadlineExceeded":
		return Verdict{Failed, fields.Explain(fmt.Sprintf("version %d failed or timed out", version), c.Message)}
	case c.Reason == "RolloutCancelled":
		return failed("the rollout of version %d was cancelled", version)
	case c.Reason != "NewReplicationControllerAvailable":
		return Verdict{Progressing, fields.Explain(fmt.Sprintf("rolling out version %d", version), c.Message)}
	case o.True("spec", "test"):
		return ready("version %d passed as a test, and is scaled down again", version)
	}
	return replicas(o.Int("status", "replicas"), o.Int("status", "availableReplicas"), o.Replicas(), "available")
}

// aboutAnotherVersion reads the message, which alone says which ReplicationController is meant.
func aboutAnotherVersion(o fields.Map, c fields.Condition, version int64) bool {
	prefix := `"` + o.Text("metadata", "name") + "-"
	return version > 0 && strings.Contains(c.Message, prefix) && !strings.Contains(c.Message, fmt.Sprintf(`%s%d"`, prefix, version))
}

func firstRollout(o fields.Map) Verdict {
	automatic := o.Get("spec", "triggers") == nil // The default is a ConfigChange trigger.
	for _, trigger := range o.Maps("spec", "triggers") {
		image := trigger.Map("imageChangeParams")
		if image.True("automatic") && image.Text("lastTriggeredImage") == "" {
			return progressing("waiting for the image trigger %s to resolve", image.Text("from", "name"))
		}
		automatic = automatic || image.True("automatic") || trigger.Text("type") == "ConfigChange"
	}
	if !automatic {
		return Verdict{Suspended, "no automatic trigger: the first rollout must be started by hand"}
	}
	return progressing("waiting for the first rollout")
}

// canary judges Flagger's Canary.
func canary(o fields.Map) Verdict {
	phase, message := o.Text("status", "phase"), o.Conditions().Get("Promoted").Message
	state := Progressing
	switch {
	case o.True("spec", "suspend"):
		return Verdict{Suspended, "spec.suspend is set"}
	case phase == "":
		return unobserved(o)
	case phase == "Initialized" || phase == "Succeeded":
		state = Ready
	case phase == "Failed":
		state = Failed
	case phase == "Progressing":
		phase += fmt.Sprintf(" at weight %d, failed checks: %d", o.Int("status", "canaryWeight"), o.Int("status", "failedChecks"))
	}
	return Verdict{state, fields.Explain("canary "+phase, message)}
}

// argoRollout judges Argo's Rollout.
func argoRollout(o fields.Map) Verdict {
	status, conditions := o.Map("status"), o.Conditions()
	workload, referred := o.Number("metadata", "annotations", "rollout.argoproj.io/workload-generation")
	seen, reported := status.Number("workloadObservedGeneration")
	phase, stalled := status.Text("phase"), conditions.Get("Progressing")
	switch {
	case len(status) == 0 || o.Stale() || referred && reported && seen != workload:
		return unobserved(o)
	case conditions.Get("InvalidSpec").True():
		return Verdict{Failed, conditions.Get("InvalidSpec").String()}
	case phase == "Degraded" || phase == "" && (stalled.Reason == "RolloutAborted" || stalled.Reason == "ProgressDeadlineExceeded"):
		return Verdict{Failed, fields.Explain("the rollout is degraded", cmp.Or(status.Text("message"), stalled.Message))}
	case phase == "Paused" || o.True("spec", "paused") || len(status.List("pauseConditions")) > 0:
		return rolloutPause(o)
	case phase == "Healthy":
		return ready("the rollout is healthy")
	case phase != "":
		return Verdict{Progressing, fields.Explain("rolling out", status.Text("message"))}
	}
	// Controllers before 1.0 report no phase.
	v := rollout(o, o.Replicas())
	stable := cmp.Or(status.Text("blueGreen", "activeSelector"), status.Text("stableRS"), status.Text("canary", "stableRS"))
	if v.State == Ready && stable != "" && stable != status.Text("currentPodHash") {
		return progressing("waiting for the new revision to be promoted")
	}
	return v
}

// rolloutPause waits out a pause that ends by itself, and not one that needs a person.
func rolloutPause(o fields.Map) Verdict {
	steps, at := o.Maps("spec", "strategy", "canary", "steps"), o.Int("status", "currentStepIndex")
	because := func(reason string) bool {
		return !o.True("spec", "paused") &&
			slices.ContainsFunc(o.Maps("status", "pauseConditions"), func(c fields.Map) bool { return c.Text("reason") == reason })
	}
	blueGreen := o.Map("spec", "strategy", "blueGreen")
	switch {
	case because("CanaryPauseStep") && at >= 0 && at < int64(len(steps)) && steps[at].Get("pause", "duration") != nil:
		return progressing("in the timed pause of step %d of %d", at+1, len(steps))
	case because("BlueGreenPause") && blueGreen.Int("autoPromotionSeconds") > 0 && blueGreen.Get("autoPromotionEnabled") != false:
		return progressing("waiting for automatic promotion")
	case because("InconclusiveAnalysisRun") || because("InconclusiveExperiment"):
		// The manifest did not ask for this pause.
		return progressing("paused by an inconclusive analysis, until it is promoted or aborted")
	}
	return Verdict{Suspended, "the rollout is paused until it is promoted"}
}
