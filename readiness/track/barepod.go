package track

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/readiness/podstate"
)

// distrustOldContainers holds back a bare Pod whose image has changed until the
// kubelet has replaced the container. The Pod stays Ready until then.
func (t *Tracker) distrustOldContainers(l *look, v readiness.Verdict) readiness.Verdict {
	if l.kind != podKind || len(l.revision.pods) != 1 || v.State == readiness.Terminating {
		return v
	}
	pod, before, reply := l.revision.pods[0], containersOf(t.opts.Before), containersOf(t.opts.Reply)
	for _, c := range podstate.Containers(pod) {
		if c.Done() && pod.Status.Phase != corev1.PodSucceeded {
			continue // An init container is not run again.
		}
		old, existed := before[c.Name]
		atWrite, written := reply[c.Name]
		changed := existed && written && old.Spec.Image != c.Spec.Image
		if changed {
			if reflect.DeepEqual(atWrite.State, c.State) {
				l.unnoticed = append(l.unnoticed, c.Name)
			}
			if atWrite.State.Waiting == nil || atWrite.LastExit() != nil {
				t.replaced = lo.Assign(t.replaced, map[string]int{c.Name: int(atWrite.RestartCount) + 1})
			}
		}
		reason := fmt.Sprintf("%s has not been started from its new image %q", c, c.Spec.Image)
		outdated := changed && (int(c.RestartCount) < t.replaced[c.Name] && !runsItsImage(c) || slices.Contains(l.unnoticed, c.Name))
		// Without the earlier spec only the names can tell, and a runtime may report another name of the same image.
		suspect := !changed && pod.Generation != 1 && !runsItsImage(c) && startedBefore(c, t.askedAt(l))
		stopTime := time.Duration(lo.FromPtrOr(pod.Spec.TerminationGracePeriodSeconds, 30))*time.Second + answerGrace
		switch {
		case outdated && pod.Status.Phase == corev1.PodSucceeded:
			return failed("it had finished before its image was changed, and a finished Pod does not run again")
		case pod.Status.Phase == corev1.PodFailed:
		case outdated, suspect && pod.Status.Phase == corev1.PodRunning && t.mayYetAnswer(l, stopTime):
			v = progressing(reason)
		case suspect && v.State == readiness.Ready:
			v = unverified(fmt.Sprintf("%s reports the image %q, and its spec names %q", c, c.Image, c.Spec.Image))
		}
	}
	return v
}

func containersOf(object *unstructured.Unstructured) map[string]podstate.Container {
	if object == nil {
		return nil
	}
	pod, err := podstate.From(object.Object)
	if err != nil {
		return nil
	}
	return lo.KeyBy(podstate.Containers(pod), func(c podstate.Container) string { return c.Name })
}

// runsItsImage compares the image in a container's status, which the runtime spells in full, with that in its spec.
func runsItsImage(c podstate.Container) bool {
	name, digest, pinned := strings.Cut(c.Spec.Image, "@")
	if pinned && c.Image != c.Spec.Image {
		return strings.HasSuffix(c.ImageID, digest)
	}
	return c.Image == c.Spec.Image || strings.HasSuffix("/"+c.Image, "/"+name) || strings.HasSuffix("/"+c.Image, "/"+name+":latest")
}

func startedBefore(c podstate.Container, at time.Time) bool {
	return c.State.Running != nil && c.State.Running.StartedAt.Time.Before(at) || c.Done() && c.State.Terminated.FinishedAt.Time.Before(at)
}
