// Package podstate reads what a pod's status says about its containers: how
// often each has crashed, and what keeps it from starting.
package podstate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planrun/planrun/internal/fields"
)

// DefaultAllowance is how many failures a replica may have unless it asks for
// another number: enough to outlast a database that is a few seconds late.
const DefaultAllowance = 2

// From converts an untyped pod.
func From(object map[string]any) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, pod); err != nil {
		return nil, fmt.Errorf("not a valid Pod: %w", err)
	}
	return pod, nil
}

// RunsOnce reports whether the pod is meant to end.
func RunsOnce(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// Condition returns the pod's condition of a type, or the zero value.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Ready reports whether the pod's Ready condition holds.
func Ready(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Unschedulable says why no node takes the pod, in words that follow its name; empty if that is not the case.
func Unschedulable(pod *corev1.Pod) string {
	if c := Condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return fields.Explain("cannot be scheduled", c.Message)
	}
	return ""
}

// LacksPorts reports whether the scheduler has passed over a node because the pod's host ports are taken there.
func LacksPorts(pod *corev1.Pod) bool { return strings.Contains(Unschedulable(pod), "free ports") }

// Awaited says what a pod that is in no trouble waits for, in words that follow
// its name; empty if its status does not tell.
func Awaited(pod *corev1.Pod) string {
	if pod.Status.Phase == corev1.PodRunning {
		for _, gate := range pod.Spec.ReadinessGates {
			if c := Condition(pod, gate.ConditionType); c.Status != corev1.ConditionTrue {
				return fields.Explain("waits for its readiness gate "+string(gate.ConditionType), c.Message)
			}
		}
		return ""
	}
	for _, c := range Containers(pod) {
		switch waiting := c.State.Waiting; {
		case c.State.Running != nil && c.init && !c.sidecar():
			return "is Pending: " + c.String() + " has not finished"
		case waiting != nil && waiting.Reason != "":
			return fields.Explain(fmt.Sprintf("is Pending: %s has not started (%s)", c, waiting.Reason), waiting.Message)
		}
	}
	if pod.Spec.NodeName == "" {
		return "is Pending: no scheduler has given it a node"
	}
	return "is Pending: node " + pod.Spec.NodeName + " has not started it"
}

// Disrupted reports whether the node or the scheduler has ended the pod, or is
// ending it, through no fault of the pod's: by an eviction, a refusal to admit
// it, a preemption or a shutdown.
func Disrupted(pod *corev1.Pod) bool {
	if Condition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue {
		return true
	}
	// The kubelet also evicts a pod that exceeds its own limit of local storage.
	overLimit := pod.Status.Reason == "Evicted" && ownLimit.MatchString(pod.Status.Message)
	return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && pod.Status.Reason != "DeadlineExceeded" && !overLimit
}

var ownLimit = regexp.MustCompile(`exceed(s the( total)?|ed its local ephemeral storage) limit`)

// Ended says why a pod in the phase Failed ended, and which container is at fault, if one is.
func Ended(pod *corev1.Pod) (reason, container string) {
	// An evicted pod's containers were killed, and are not the cause.
	if pod.Status.Reason != "" {
		return fields.Explain("pod failed ("+pod.Status.Reason+")", pod.Status.Message), ""
	}
	for _, c := range Containers(pod) {
		if c.Down() {
			return c.Crash(), c.Name
		}
	}
	return fields.Explain("pod failed", pod.Status.Message), ""
}

// Container is the status of one container, with what is needed to read it.
type Container struct {
	*corev1.ContainerStatus
	// Spec is never nil.
	Spec *corev1.Container
	pod  *corev1.Pod
	init bool
}

// Containers returns the pod's containers that have a status, init containers first.
func Containers(pod *corev1.Pod) []Container {
	all := make([]Container, 0, len(pod.Status.InitContainerStatuses)+len(pod.Status.ContainerStatuses))
	add := func(statuses []corev1.ContainerStatus, specs []corev1.Container, init bool) {
		for i := range statuses {
			c := Container{ContainerStatus: &statuses[i], pod: pod, init: init}
			if at := slices.IndexFunc(specs, func(s corev1.Container) bool { return s.Name == c.Name }); at >= 0 {
				c.Spec = &specs[at]
			} else {
				c.Spec = &corev1.Container{}
			}
			all = append(all, c)
		}
	}
	add(pod.Status.InitContainerStatuses, pod.Spec.InitContainers, true)
	add(pod.Status.ContainerStatuses, pod.Spec.Containers, false)
	return all
}

// String gives `container "api"`.
func (c Container) String() string {
	if c.init {
		return "init container " + strconv.Quote(c.Name)
	}
	return "container " + strconv.Quote(c.Name)
}

func (c Container) sidecar() bool {
	return c.init && c.Spec.RestartPolicy != nil && *c.Spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// Serves reports whether the container is meant to keep running.
func (c Container) Serves() bool { return !RunsOnce(c.pod) && (!c.init || c.sidecar()) }

// Done reports whether the container was meant to end, and ended well.
func (c Container) Done() bool {
	end := c.State.Terminated
	switch {
	case end == nil:
		return false
	case c.sidecar():
		// Sidecars are killed when the pod's work is over, whatever its outcome.
		return c.pod.Status.Phase == corev1.PodSucceeded || c.pod.Status.Phase == corev1.PodFailed
	}
	return end.ExitCode == 0 && (c.init || RunsOnce(c.pod))
}

// Down reports whether the container has crashed and has not been started
// again. A kubelet shows that either as terminated or as backing off.
func (c Container) Down() bool {
	if waiting := c.State.Waiting; waiting != nil {
		return waiting.Reason == "CrashLoopBackOff" || waiting.Reason == "RunContainerError"
	}
	return c.State.Terminated != nil && !c.Done()
}

// Crashes is how often the container has crashed. The restart count rises only
// at the next start, a whole back-off after the exit that caused it.
func (c Container) Crashes() int {
	if c.Down() {
		return int(c.RestartCount) + 1
	}
	return int(c.RestartCount)
}

// LastExit returns the most recent crash, or nil.
func (c Container) LastExit() *corev1.ContainerStateTerminated {
	if c.State.Terminated != nil && !c.Done() {
		return c.State.Terminated
	}
	return c.LastTerminationState.Terminated
}

// Crash describes the crashes so far: `container "api" exited 1, three times in 14s`.
// It reads no clock, so the text changes only when the container does.
func (c Container) Crash() string {
	exit := c.LastExit()
	if exit == nil {
		exit = &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown"}
	}
	text := fmt.Sprintf("%s exited %d", c, exit.ExitCode)
	switch exit.Reason {
	case "OOMKilled":
		text = c.String() + " ran out of memory (OOMKilled)"
	case "StartError", "ContainerCannotRun":
		text = c.String() + " could not start"
	case "ContainerStatusUnknown":
		text = c.String() + " stopped"
	}
	if n := c.Crashes(); n > 1 {
		text += ", " + times(n)
		if start := c.pod.Status.StartTime; start != nil && exit.FinishedAt.After(start.Time) {
			text += " in " + exit.FinishedAt.Sub(start.Time).Round(time.Second).String()
		}
	}
	return fields.Explain(text, exit.Message)
}

// times spells a count of two or more: "twice", "three times", "12 times".
func times(n int) string {
	words := []string{"twice", "three times", "four times", "five times"}
	if n >= 2 && n-2 < len(words) {
		return words[n-2]
	}
	return strconv.Itoa(n) + " times"
}

// Obstacle is what keeps a container from being started.
type Obstacle int

const (
	// None is no obstacle.
	None Obstacle = iota
	// Hopeless cannot pass without a change to the manifest or the node.
	Hopeless
	// Pull is a failed image pull, which the kubelet tries again.
	Pull
	// Config is, above all, a missing Secret or ConfigMap, which may yet arrive.
	Config
)

// pullWrapping is what the kubelet and the runtime each put before the cause, most with the image's name again.
var pullWrapping = regexp.MustCompile(`^(?:(?i:back-off pulling|failed to|couldn't parse)[a-z ]* "[^"]*"(?:: |$)|ErrImagePull: |rpc error: code = \w+ desc = )+`)

// PullCause strips a message about an image down to its cause.
func PullCause(message string) string { return pullWrapping.ReplaceAllString(message, "") }

// Obstacle returns what keeps the container from being started, and a description.
func (c Container) Obstacle() (Obstacle, string) {
	waiting := c.State.Waiting
	if waiting == nil {
		return None, ""
	}
	describe := func(what string) string {
		return fields.Explain(fmt.Sprintf("%s %s (%s)", c, what, waiting.Reason), waiting.Message)
	}
	switch waiting.Reason {
	case "ErrImageNeverPull":
		return Hopeless, fmt.Sprintf("%s cannot use image %q (ErrImageNeverPull): it is not on the node, and imagePullPolicy is Never", c, c.Image)
	case "InvalidImageName":
		return Hopeless, fields.Explain(fmt.Sprintf("%s cannot use image %q (InvalidImageName)", c, c.Image), PullCause(waiting.Message))
	case "ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		return Pull, fields.Explain(fmt.Sprintf("%s cannot pull image %q (%s)", c, c.Image, waiting.Reason), PullCause(waiting.Message))
	case "CreateContainerConfigError":
		return Config, describe("cannot be configured")
	case "CreateContainerError", "PreCreateHookError", "PreStartHookError", "PostStartHookError":
		return Config, describe("cannot be started")
	}
	return None, ""
}
