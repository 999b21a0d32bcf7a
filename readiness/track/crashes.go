package track

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
)

const (
	// A restarted container is trusted once it has outlived its previous run by
	// settleMargin, or has been up for settleLimit.
	settleMargin = 5 * time.Second
	settleLimit  = 30 * time.Second
	// lonePatience is how long one pod may stay over its allowance of failures while the workload as a whole is within its own.
	lonePatience = 20 * time.Second

	// steadyTime is how long a new container without a probe must stay up: a bad
	// setting usually shows as an exit within the first seconds.
	steadyTime = 3 * time.Second

	restartedNote = "; restarted, waiting for it to stay up"
)

type podID struct {
	uid  types.UID
	name string
}

// podRecord holds a pod's failures as its status counts them, so that seeing a failure again does not count it again.
type podRecord struct {
	// failures is that of the worst container: those that fail together have one cause.
	failures   int
	containers map[string]*containerRecord
}

type containerRecord struct {
	// forgiven is the restart count at which the container was found healthy.
	forgiven int
	restarts int32
	// runningSince is the start of the current run, by our clock.
	runningSince time.Time
	pulls        int
	lastWaiting  string
}

func (t *Tracker) record(pod *corev1.Pod) *podRecord {
	id := podID{pod.UID, pod.Name}
	if t.ledger[id] == nil {
		t.ledger[id] = &podRecord{containers: map[string]*containerRecord{}}
	}
	return t.ledger[id]
}

// crashes returns the finding about a container that is down or has lately been.
func (t *Tracker) crashes(l *look, pod *corev1.Pod, c podstate.Container, r *containerRecord, known bool) (finding, bool) {
	running := c.State.Running
	switch {
	case running == nil:
		r.runningSince = time.Time{}
	case !known && running.StartedAt.Time.Before(l.Now):
		r.runningSince = running.StartedAt.Time
	case r.runningSince.IsZero() || c.RestartCount != r.restarts:
		r.runningSince = l.Now
	}
	r.restarts = c.RestartCount
	r.forgiven = max(r.forgiven, t.replaced[c.Name])
	if c.Crashes() <= t.replaced[c.Name] || c.Done() {
		return finding{}, false
	}
	f := finding{rank: rankCrashed, reason: c.Crash(), holds: true}
	if e := l.events.newest(pod.UID, func(e *corev1.Event) bool {
		return about(c.Name, "Unhealthy", "Liveness")(e) || about(c.Name, "Unhealthy", "Startup")(e)
	}); e != nil && killed(c.LastExit()) {
		f.reason = strings.TrimSuffix(fields.Explain(f.reason, e.Message), ":")
	}
	if c.Down() {
		f.failures = c.Crashes() - r.forgiven
		return f, true
	}
	exit := c.LastExit()
	recent := exit != nil && !exit.FinishedAt.Time.Before(t.countFrom)
	if running != nil && c.Ready && !l.wake(r.runningSince.Add(settleTime(exit))) {
		if !recent {
			r.forgiven = c.Crashes()
		}
		return finding{}, false
	}
	f.rank, f.reason = rankRestarted, f.reason+restartedNote
	if recent {
		f.failures = c.Crashes() - r.forgiven
	}
	return f, true
}

// containerRun is one start of one container.
type containerRun struct {
	pod       types.UID
	container string
	restarts  int32
}

// awaitSteady notes when a running container that no probe vouches for can be believed.
func (t *Tracker) awaitSteady(l *look, pod *corev1.Pod, c podstate.Container, known bool) {
	if c.State.Running == nil || !c.Serves() || c.Spec.ReadinessProbe != nil || c.Spec.StartupProbe != nil {
		return
	}
	run := containerRun{pod.UID, c.Name, c.RestartCount}
	start, noted := t.starts[run]
	switch reported := c.State.Running.StartedAt.Time; {
	case noted:
	case known, !t.writtenAt.IsZero() && !pod.CreationTimestamp.Time.Before(t.writtenAt):
		start = l.Now // The container is new, whatever the node's clock says.
	case !reported.Before(t.firstLook):
		start = earliest(reported.Add(time.Second), l.Now)
	}
	if t.starts[run] = start; !start.IsZero() {
		l.steadyAt = latest(l.steadyAt, start.Add(steadyTime))
	}
}

// awaitUnseenPods is [Tracker.awaitSteady] for a workload that is ready although its
// new pods have not been seen running: their watch is behind, or is not allowed.
func (t *Tracker) awaitUnseenPods(l *look, v readiness.Verdict) {
	o, run := fields.Map(l.Object.Object), containerRun{pod: l.Object.GetUID()}
	if _, hasPods := workloads[l.kind]; !hasPods || l.kind == jobKind || v.State != readiness.Ready || t.writtenAt.IsZero() {
		return
	}
	unprobed := slices.ContainsFunc(o.Maps("spec", "template", "spec", "containers"), func(c fields.Map) bool {
		return c["readinessProbe"] == nil && c["startupProbe"] == nil
	})
	updated := max(o.Int("status", "updatedReplicas"), o.Int("status", "updatedNumberScheduled"))
	if unprobed && int64(lo.CountBy(l.revision.pods, podstate.Ready)) < updated {
		t.starts[run] = cmp.Or(t.starts[run], l.Now)
		l.steadyAt = latest(l.steadyAt, t.starts[run].Add(steadyTime))
	}
}

// killed reports whether the exit looks like the answer to SIGTERM or SIGKILL.
func killed(exit *corev1.ContainerStateTerminated) bool {
	return exit != nil && exit.Reason != "OOMKilled" && exit.ExitCode != 1
}

func settleTime(exit *corev1.ContainerStateTerminated) time.Duration {
	if exit == nil || exit.StartedAt.Unix() <= 0 {
		return settleMargin
	}
	return min(max(exit.FinishedAt.Sub(exit.StartedAt.Time), 0)+settleMargin, settleLimit)
}

// allowance is how many failures each replica may have.
func (t *Tracker) allowance() int {
	if n := t.tracking.FailuresPerReplica; n != nil {
		return *n
	}
	return podstate.DefaultAllowance
}

// applyAllowance makes the findings that stand for failures fatal once there are too many.
func (t *Tracker) applyAllowance(l *look) {
	total := 0
	for _, r := range t.ledger {
		total += r.failures
	}
	replicas, byDefault := max(l.revision.want, 1), t.tracking.FailuresPerReplica == nil
	if l.kind == jobKind {
		replicas = max(len(l.revision.pods), 1)
	} else if byDefault {
		// A rollout stops at its first broken pods, which would need many minutes
		// to use up the allowance of replicas that are never created.
		replicas = min(replicas, max(len(l.revision.pods), l.revision.created, 1))
	}
	// Dividing keeps a huge allowance from overflowing.
	exceeded := (total+replicas-1)/replicas > t.allowance()
	for i := range l.findings {
		f := &l.findings[i]
		if f.failures == 0 {
			continue
		}
		over := exceeded && t.lasted(l, "allowance", t.tracking.FailureThreshold)
		alone := byDefault && f.failures > t.allowance() && t.lasted(l, "allowance/"+f.pod.Name, t.patience(lonePatience))
		// A container that is running again is not failed while it waits out its failure threshold or its healthy siblings' allowance.
		recovering := f.rank == rankRestarted && (t.tracking.FailureThreshold > 0 || !exceeded)
		f.fatal = f.fatal || (over || alone) && !recovering
	}
}
