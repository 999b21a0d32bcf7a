package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness/podstate"
)

// observeInterval spaces the looks at a StatefulSet whose controller has not seen the update yet.
const observeInterval = 100 * time.Millisecond

// unblock deletes those of a StatefulSet's pods that are not ready, and that the
// rollout would replace. The controller replaces none while one is not ready.
func (r *Runner) unblock(ctx context.Context, op operation.Operation) error {
	target, err := r.writable(ctx, op)
	if err != nil {
		return err
	}
	live, found, err := api.In(r.client, api.Whole(), target.Kind, op.Resource.Namespace).Get(ctx, op.Resource.Name)
	if !found {
		return err
	}
	var set appsv1.StatefulSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &set); err != nil {
		return err
	}
	pods, _, err := api.In(r.client, api.Pods(), api.PodKind, set.Namespace).Labelled(metav1.FormatLabelSelector(set.Spec.Selector)).List(ctx)
	if err != nil && !api.Denied(err) {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return !metav1.IsControlledBy(pod, &set) || podstate.Ready(pod) || pod.DeletionTimestamp != nil || belowPartition(&set, pod)
	})
	if len(pods) > 0 && set.Status.ObservedGeneration < set.Generation {
		return &operation.Again{Cause: errors.New("its controller has not seen the update"), Wait: func(ctx context.Context) error { return api.Sleep(ctx, observeInterval) }}
	}
	outcome := operation.ErrUnneeded
	for _, pod := range pods {
		if pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision {
			continue
		}
		_, err := r.sendDelete(ctx, api.PodKind.Path(pod.Namespace, pod.Name), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		if api.Denied(err) {
			r.waiter.Listener.Warning(fmt.Sprintf("%s waits for its broken pod %s, which you may not delete; the rollout goes on once someone does", op.Resource, pod.Name))
		} else if outcome = nil; err != nil {
			return r.retry(op, err)
		}
	}
	return outcome
}

// belowPartition reports whether a partitioned rollout leaves the pod as it is.
func belowPartition(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	rolling := set.Spec.UpdateStrategy.RollingUpdate
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if set.Spec.Ordinals != nil {
		ordinal -= int(set.Spec.Ordinals.Start)
	}
	return rolling != nil && rolling.Partition != nil && ordinal < int(*rolling.Partition)
}
