package watch

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness/podstate"
)

const (
	// inquiryTime bounds the requests for one object's evidence.
	inquiryTime = 3 * time.Second
	// mostInquiries is how many unready objects get their logs fetched at a time-out.
	mostInquiries  = 20
	mostContainers = 3
	mostEvents     = 5
)

// cutShort is the error of a wait whose context ended. Logs are fetched only at a
// time-out: after a signal or another object's failure, nothing is wrong with this one.
func (w *wait) cutShort(ctx context.Context) error {
	cause := context.Cause(ctx)
	if w.steadying {
		w.shown.Reason = "a container without a readiness probe has only just started"
	}
	evidence := &plan.Evidence{Resource: w.Op.Resource, Source: w.Source, Reason: w.shown.Reason}
	if errors.Is(cause, context.DeadlineExceeded) && w.inquiries.Add(1) <= mostInquiries {
		evidence = w.investigate(ctx)
	}
	return fmt.Errorf("%w: %w", cause, evidence)
}

// investigate gathers the evidence now, before any cleanup can destroy it.
func (w *wait) investigate(ctx context.Context) *plan.Evidence {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), inquiryTime)
	defer cancel()
	evidence := &plan.Evidence{Resource: w.Op.Resource, Source: w.Source, Reason: w.shown.Reason}
	if len(w.pods) > 0 {
		for _, status := range suspects(w.pods[0], w.progress.Container) {
			evidence.Containers = append(evidence.Containers, w.examine(ctx, w.pods[0], status))
		}
	}

	w.events.start()
	// Events only add to the evidence, so the lack of a right to read them is no error.
	_ = w.events.source.Open(ctx)
	warnings := lo.Filter(w.events.current(), func(e *corev1.Event, _ int) bool {
		// Those about the present pods matter however old; the object's may be an earlier deploy's.
		return e.Type == corev1.EventTypeWarning && (e.InvolvedObject.Kind == "Pod" || w.events.isRecent(e))
	})
	crashed := slices.ContainsFunc(evidence.Containers, func(c plan.ContainerEvidence) bool { return c.ExitCode != nil })
	evidence.Events = lo.Map(telling(warnings, w.progress.Reason, crashed), func(e *corev1.Event, _ int) string {
		return w.Clean(fmt.Sprintf("%s %s: %s: %s", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, messageOf(e)))
	})

	if w.Diagnose != nil {
		w.Diagnose(w.diagnostic(ctx))
	}
	return evidence
}

// telling picks, from warning Events in order of time, those that add to the reason.
// Every replica and every retry repeats an Event, so only the newest of each sort is kept.
func telling(warnings []*corev1.Event, reason string, crashed bool) []*corev1.Event {
	sortOf := func(e *corev1.Event) [3]string {
		firstWord, _, _ := strings.Cut(e.Message, " ")
		return [3]string{e.Reason, e.InvolvedObject.FieldPath, firstWord}
	}
	var picked []*corev1.Event
	seen := map[[3]string]bool{}
	for _, e := range slices.Backward(warnings) {
		// A container that is not running fails its readiness probe as a matter of course.
		effect := crashed && e.Reason == "Unhealthy" && strings.HasPrefix(e.Message, "Readiness") && !strings.Contains(reason, "readiness probe")
		if !seen[sortOf(e)] && !effect && !repeats(e, reason) {
			picked = append(picked, e)
		}
		seen[sortOf(e)] = true
	}
	picked = lo.Slice(picked, 0, mostEvents)
	slices.Reverse(picked)
	return picked
}

// repeats reports whether the reason says what the event does. An event puts
// words of its own first, and may name another of the refused pods.
func repeats(e *corev1.Event, reason string) bool {
	message := podstate.PullCause(strings.Join(strings.Fields(e.Message), " "))
	if _, rest, found := strings.Cut(message, " is forbidden: "); found {
		message = rest
	} else if _, rest, found := strings.Cut(message, ": "); found {
		message = rest
	}
	const enough = 200 // a reason holds only the start of a long message
	pulling := strings.Contains(reason, "cannot pull image") && (message == "ErrImagePull" || message == "ImagePullBackOff")
	return pulling || strings.Contains(reason, message[:min(len(message), enough)]) ||
		strings.Contains(reason, "("+e.Reason+")")
}

// suspects picks the container at fault or, if none is named, those that have
// started and are not well.
func suspects(pod *corev1.Pod, atFault string) []corev1.ContainerStatus {
	return lo.Slice(slices.DeleteFunc(containerStatuses(pod), func(c corev1.ContainerStatus) bool {
		if atFault != "" {
			return c.Name != atFault
		}
		finished := c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
		unstarted := c.State.Waiting != nil && c.State.Waiting.Reason == "PodInitializing"
		return finished || unstarted || (c.Ready && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways)
	}), 0, mostContainers)
}

func (w *wait) examine(ctx context.Context, pod *corev1.Pod, status corev1.ContainerStatus) plan.ContainerEvidence {
	evidence := plan.ContainerEvidence{Pod: pod.Name, Container: status.Name, State: "running", Restarts: status.RestartCount}
	if waiting := status.State.Waiting; waiting != nil {
		evidence.State = w.Clean(strings.TrimSpace("waiting " + waiting.Reason))
	}
	if ended := status.State.Terminated; ended != nil {
		evidence.State = w.Clean(strings.TrimSpace("terminated " + ended.Reason))
	}
	ended := lo.CoalesceOrEmpty(status.State.Terminated, status.LastTerminationState.Terminated)
	if ended != nil {
		evidence.ExitCode = &ended.ExitCode
	}
	if ended == nil && status.State.Running == nil {
		return evidence
	}

	evidence.Log = w.lastLines(ctx, pod, status, false, tailLines)
	if status.RestartCount > 0 {
		previous := w.lastLines(ctx, pod, status, true, tailLines)
		if slices.Equal(previous, evidence.Log) {
			// While a container waits to restart, both requests give the same log.
			previous = w.logs.tail(instance{pod.UID, status.Name, status.RestartCount - 1})
		}
		if !slices.Equal(previous, evidence.Log) {
			evidence.PreviousLog = previous
		}
	}
	if len(evidence.Log)+len(evidence.PreviousLog) == 0 && ended != nil && ended.Message != "" {
		evidence.Log = lo.Map(lo.Subset(strings.Split(strings.TrimSpace(ended.Message), "\n"), -tailLines, tailLines),
			func(line string, _ int) string { return w.Clean(line) })
	}
	return evidence
}

// lastLines fetches the end of a log, or recalls it from the stream if the
// container is gone by now.
func (w *wait) lastLines(ctx context.Context, pod *corev1.Pod, status corev1.ContainerStatus, previous bool, count int) []string {
	var lines []string
	query := url.Values{"container": {status.Name}, "tailLines": {strconv.Itoa(count)}, "previous": {strconv.FormatBool(previous)}}
	err := w.readLog(ctx, pod, query, func(line string) { lines = append(lines, line) })
	if err == nil && len(lines) > 0 {
		return lo.Subset(lines, -count, uint(count))
	}
	return w.logs.tail(instance{pod.UID, status.Name, status.RestartCount - lo.Ternary[int32](previous, 1, 0)})
}
