package track

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness/podstate"
)

const (
	// probePatience is the least time that an application gets to pass its readiness probe.
	probePatience = 2 * time.Minute
	// mountPatience outlasts the kubelet's longest pause between two attempts to mount.
	mountPatience = 150 * time.Second
	// startTime is how long a new pod may take without being named: an ordinary start needs no explaining.
	startTime = 2 * time.Second
)

func (t *Tracker) inspectPods(l *look) {
	for _, pod := range l.revision.pods {
		record, from := t.record(pod), len(l.findings)
		switch {
		case pod.Status.Phase == corev1.PodSucceeded:
		case pod.Status.Phase == corev1.PodFailed:
			t.inspectEnded(l, pod)
		case podstate.Disrupted(pod):
			// Its containers exit because the node stops them.
		default:
			for _, c := range podstate.Containers(pod) {
				if !slices.Contains(l.unnoticed, c.Name) {
					t.inspectContainer(l, pod, c, record)
				}
			}
			if len(l.findings) == from && !podstate.Ready(pod) {
				t.inspectPending(l, pod)
			}
		}
		if l.HoldErrors {
			record.failures = 0
		}
		for i := from; i < len(l.findings); i++ {
			l.findings[i].pod = pod
			record.failures = max(record.failures, l.findings[i].failures)
		}
	}
	t.applyAllowance(l)
}

// supervised reports whether a controller decides how often the pod may fail:
// a Job by its back-off limit, a DeploymentConfig by its hooks' failure policy.
func supervised(l *look, pod *corev1.Pod) bool {
	return l.kind == jobKind || pod.Labels[deployerLabel] != ""
}

func (t *Tracker) inspectEnded(l *look, pod *corev1.Pod) {
	f := finding{rank: rankCrashed}
	f.reason, f.container = podstate.Ended(pod)
	switch {
	case l.kind == podKind:
	case supervised(l, pod):
		// A Job's earlier, failed pod explains less than what stops its present one.
		f.rank = rankRestarted
	case pod.CreationTimestamp.Time.Before(t.countFrom):
		return // Evicted pods linger long after they were replaced.
	case podstate.Disrupted(pod):
		// What the node or the scheduler does to a pod is not the application failing.
		f.rank, f.reason = rankNote, "an earlier "+f.reason
	default:
		f.rank, f.failures = rankProbe, 1
	}
	l.findings = append(l.findings, f)
}

func (t *Tracker) inspectContainer(l *look, pod *corev1.Pod, c podstate.Container, record *podRecord) {
	r, known := record.containers[c.Name]
	if !known {
		r = &containerRecord{}
		record.containers[c.Name] = r
	}
	add := func(f finding) {
		f.container = c.Name
		l.findings = append(l.findings, f)
	}
	key := string(pod.UID) + "/" + pod.Name + "/" + c.Name
	obstacle, reason := c.Obstacle()
	switch obstacle {
	case podstate.Hopeless:
		add(finding{rank: rankHopeless, reason: reason, fatal: true, holds: true})
	case podstate.Pull:
		f := finding{rank: rankBlocked, reason: reason, holds: true, failures: max(r.pulls, 1)}
		// Each attempt shows as ErrImagePull, then as ImagePullBackOff, and as an event.
		if waiting := c.State.Waiting.Reason; waiting != "ImagePullBackOff" && waiting != r.lastWaiting {
			f.failures = r.pulls + 1
		}
		r.pulls = f.failures
		if e := l.events.newest(pod.UID, about(c.Name, "Failed", "Failed to pull")); e != nil {
			f.reason = fields.Explain(fmt.Sprintf("%s cannot pull image %q", c, c.Image), podstate.PullCause(e.Message))
			if !LastSeen(e).Before(t.countFrom) {
				f.failures = max(f.failures, occurrences(e))
			}
		}
		f.fatal = t.tracking.FailuresPerReplica == nil && t.lasted(l, "pull/"+key, t.patience(defaultPatience))
		add(f)
	case podstate.Config:
		add(finding{rank: rankBlocked, reason: reason, holds: true, fatal: t.lasted(l, "config/"+key, t.patience(defaultPatience))})
	case podstate.None:
	}
	if r.lastWaiting = ""; c.State.Waiting != nil {
		r.lastWaiting = c.State.Waiting.Reason
	}
	if f, found := t.crashes(l, pod, c, r, known); found {
		if supervised(l, pod) {
			f.failures, f.holds, f.reason = 0, false, strings.TrimSuffix(f.reason, restartedNote)
		}
		add(f)
	}
	t.awaitSteady(l, pod, c, known)
	if c.State.Running != nil && !c.Ready && !podstate.RunsOnce(pod) {
		if f, found := t.probe(l, pod, c, key); found {
			add(f)
		}
	}
}

// probe returns the finding about a running container that is not ready.
func (t *Tracker) probe(l *look, pod *corev1.Pod, c podstate.Container, key string) (finding, bool) {
	if c.Spec.StartupProbe != nil && (c.Started == nil || !*c.Started) {
		// The kubelet ends this wait itself, with a restart that counts as a crash.
		f := finding{rank: rankProbe, reason: c.String() + " has not passed its startup probe"}
		if e := l.events.newest(pod.UID, about(c.Name, "Unhealthy", "Startup")); e != nil {
			f.reason = fields.Explain(f.reason, strings.TrimPrefix(e.Message, "Startup probe failed:"))
		}
		return f, true
	}
	e := l.events.newest(pod.UID, about(c.Name, "Unhealthy", "Readiness"))
	if e == nil && c.Spec.ReadinessProbe == nil {
		return finding{}, false
	}
	f := finding{rank: rankProbe, reason: c.String() + " has not passed its readiness probe"}
	if e != nil {
		f.reason = fields.Explain(f.reason, strings.TrimPrefix(e.Message, "Readiness probe failed:"))
	}
	f.fatal = t.lasted(l, fmt.Sprintf("probe/%s/%d", key, c.RestartCount), t.probeTime(c))
	return f, true
}

// probeTime is how long a container may run without being ready. One failure is
// one round of failureThreshold probes, as it is to the kubelet.
func (t *Tracker) probeTime(c podstate.Container) time.Duration {
	probe := cmp.Or(c.Spec.ReadinessProbe, &corev1.Probe{})
	seconds := float64(cmp.Or(probe.PeriodSeconds, 10)) * float64(cmp.Or(probe.FailureThreshold, 3)) * (float64(t.allowance()) + 1)
	rounds := time.Duration(min(seconds, 1e9)) * time.Second
	ignored, tuned := t.tracking.IgnoreProbeFailures[c.Name]
	if !tuned && t.tracking.FailuresPerReplica == nil && t.tracking.FailureThreshold == 0 {
		rounds = max(rounds, probePatience)
	}
	return max(ignored, time.Duration(probe.InitialDelaySeconds)*time.Second) + max(rounds, t.tracking.FailureThreshold)
}

// inspectPending explains a pod that is not ready although none of its containers is in trouble.
func (t *Tracker) inspectPending(l *look, pod *corev1.Pod) {
	name := "new pod " + pod.Name
	if l.kind == podKind {
		name = "pod"
	}
	add := func(f finding) { l.findings = append(l.findings, f) }
	if reason := podstate.Unschedulable(pod); reason != "" {
		// Never fatal: a node may be on its way.
		add(finding{rank: rankBlocked, reason: name + " " + reason})
		return
	}
	sandboxed := podstate.Condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue ||
		slices.ContainsFunc(podstate.Containers(pod), func(c podstate.Container) bool { return c.State.Waiting == nil })
	mount := l.events.newest(pod.UID, missingMount)
	other := l.events.newest(pod.UID, func(e *corev1.Event) bool { return e.Reason != "FailedScheduling" })
	switch awaited := podstate.Awaited(pod); {
	case !sandboxed && mount != nil:
		// The event stays after the mount has worked, so only a repeat shows that it still fails.
		patience := mountPatience
		if LastSeen(mount).Sub(t.began) >= defaultPatience {
			patience = defaultPatience
		}
		add(finding{
			rank: rankBlocked, reason: fields.Explain(name+" cannot mount a volume", mount.Message),
			fatal: t.lasted(l, "mount/"+string(pod.UID), t.patience(patience)),
		})
	case !sandboxed && other != nil:
		add(finding{rank: rankProbe, reason: fields.Explain(name+" has not started ("+other.Reason+")", other.Message)})
	case awaited != "" && (t.opts.Once || l.HoldErrors || t.lasted(l, "start/"+string(pod.UID), startTime)):
		add(finding{rank: rankStarting, reason: name + " " + awaited})
	}
}

// missingMount tells a missing Secret, ConfigMap or key from a disk that is slow to attach.
func missingMount(e *corev1.Event) bool {
	return e.Reason == "FailedMount" && (strings.HasSuffix(e.Message, `" not found`) || strings.Contains(e.Message, "non-existent"))
}
