package observe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness/podstate"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// OfDelete finds the reach of a delete operation on the object with that UID.
// What the user may not list is passed over, unless a loss there is to be expected.
func (s *Scout) OfDelete(ctx context.Context, op operation.Operation, uid types.UID) (impact guard.Impact, err error) {
	s.prepare()
	if op.Resource.IsCRD() || guard.IsNamespace(op.Resource) {
		return s.contents(ctx, op.Resource)
	}
	if op.Manifest == nil || op.Manifest.Policy.Propagation != metav1.DeletePropagationOrphan {
		if impact, err = s.dependants(ctx, op, uid); err != nil {
			return impact, err
		}
	}
	impact.Workload = s.workloadServedBy(op)
	switch {
	case op.Resource.Group == "batch" && op.Resource.Kind == "CronJob" && op.Cause != operation.CauseUninstall:
		impact.Child, err = s.runningChild(ctx, op.Resource)
	// A prune that a change rule puts ahead of the writes is meant to be early.
	case op.Cause != operation.CausePrune || op.Phase != operation.PhasePrune:
	case reconcile.IsJob(op.Resource):
		impact.Running, err = s.running(ctx, op.Resource)
	case op.Resource.RunsOnce():
		impact.Running, err = s.working(ctx, op.Resource)
	case usedByPods(op.Resource):
		impact.Users, err = s.usersOf(ctx, op.Resource)
	}
	return impact, err
}

// workloadServedBy gives the deleted object if it is a lasting workload, or else one that is pruned with it; or zero.
// A Service, a route or a role reaches a workload by labels and through others, so all of its namespace counts.
func (s *Scout) workloadServedBy(op operation.Operation) resource.ID {
	switch {
	case lasting(op):
		return op.Resource
	case op.Phase != operation.PhasePrune || op.Resource.RunsOnce():
		return resource.ID{}
	}
	return s.workloads[op.Resource.Namespace]
}

func lasting(op operation.Operation) bool {
	return op.Manifest != nil && refs.RunsPods(op.Manifest) && !op.Resource.RunsOnce()
}

// Prefetch lists the claims in the release's namespace, for deletions that are about to ask.
func (s *Scout) Prefetch(ctx context.Context) {
	// A failed list is not cached, so the deletion that needs it reports the error.
	_, _ = s.list(ctx, api.ClaimKind, s.guard.Namespace)
}

// dependants looks among the release's own objects, and in the places that the kind of the deleted object suggests.
func (s *Scout) dependants(ctx context.Context, op operation.Operation, uid types.UID) (impact guard.Impact, err error) {
	candidates := lo.SliceToMap(s.owned, func(id resource.ID) (resource.ID, api.Meta) { return id, s.seen.Meta(id) })
	for kind, namespaces := range s.placesBelow(op.Resource) {
		for _, namespace := range namespaces {
			objects, err := s.list(ctx, kind, namespace)
			if api.Denied(err) && s.takesClaims(op) {
				return guard.Impact{Unknown: "its retention policy deletes its claims with it, and those may not be listed; --allow-delete pvc accepts that"}, nil
			} else if err != nil && !api.Denied(err) {
				return impact, err
			}
			for _, object := range objects {
				if len(object.OwnerReferences) > 0 && object.OwnerReferences[0].Kind != "Pod" {
					candidates[Place{kind.GroupKind(), object.Namespace}.ID(object.Name)] = object
				}
			}
		}
	}
	for id, object := range candidates {
		b := s.bystander(id, object)
		if !b.Stays && !guard.Protected(id) && b.Live.Marks().Keep == (resource.Keep{}) || object.UID == uid {
			continue
		}
		f, err := s.fateOf(ctx, id.Namespace, object.OwnerReferences, uid, 0)
		if err != nil {
			return impact, err
		}
		if f.through {
			b.Templated = op.Resource.Kind == "StatefulSet" && object.OwnerReferences[0].UID == uid
			impact.Dependants = append(impact.Dependants, b)
		}
	}
	return impact, nil
}

// placesBelow gives the kinds, each with its namespaces, in which an object may own what must not be lost.
func (s *Scout) placesBelow(id resource.ID) map[api.Kind][]string {
	near := []string{cmp.Or(id.Namespace, s.guard.Namespace)}
	places := map[api.Kind][]string{api.ClaimKind: near}
	switch {
	case !fields.Builtin(id.Group):
		// An operator makes these for its custom object.
		places[api.SecretKind], places[api.ConfigMapKind] = near, near
		if id.Namespace == "" {
			// The release's namespace is still listed, for a user who may not list them all.
			places[api.ClaimKind], places[api.NamespaceKind], places[api.VolumeKind] = append(near, ""), []string{""}, []string{""}
		}
	case id.RunsOnce():
		// A claim that a Job or a Pod owns is its scratch space.
		return nil
	}
	return places
}

// takesClaims reports whether the operation deletes a StatefulSet that says that its claims go with it, without consent to that.
func (s *Scout) takesClaims(op operation.Operation) bool {
	return op.Manifest != nil && op.Cause != operation.CauseUninstall &&
		fields.Map(op.Manifest.Object.Object).Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete" &&
		!s.guard.Allows(resource.ID{Kind: api.ClaimKind.Kind, Namespace: op.Resource.Namespace})
}

func usedByPods(id resource.ID) bool {
	return id.Group == "" && slices.Contains([]string{"ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"}, id.Kind)
}

// user is a pod that names an object.
type user struct {
	id     resource.ID
	uid    types.UID
	owners []metav1.OwnerReference
}

// usersOf lists the pods that need the object, and that neither end nor go with a workload that the run deletes.
func (s *Scout) usersOf(ctx context.Context, id resource.ID) (users []resource.ID, err error) {
	all, err := s.users.get(id.Namespace, func() (map[resource.ID][]user, error) { return s.readUsers(ctx, id.Namespace) })
	if err != nil {
		return nil, lo.Ternary(api.Denied(err), nil, err)
	}
	for _, pod := range all[id] {
		f, err := s.fateOf(ctx, id.Namespace, pod.owners, "", 0)
		if err != nil {
			return nil, err
		}
		if !f.collected && !s.goes(pod.uid) {
			users = append(users, pod.id)
		}
	}
	return lo.Uniq(users), nil
}

// readUsers finds the pods that name each object that the plan prunes in a namespace.
func (s *Scout) readUsers(ctx context.Context, namespace string) (map[resource.ID][]user, error) {
	collection := api.In(s.seen.client, api.Whole(), api.PodKind, namespace)
	collection.Fields = "status.phase!=Succeeded,status.phase!=Failed"
	pods, _, err := collection.List(ctx)
	if err != nil {
		return nil, err
	}
	set := lo.FilterMap(pods, func(pod api.Object, _ int) (*resource.Resource, bool) {
		return &resource.Resource{ID: resource.ID{Kind: "Pod", Namespace: namespace, Name: pod.GetName()}, Object: pod}, pod.GetDeletionTimestamp() == nil
	})
	podCount := len(set)
	for _, op := range s.plan.Operations {
		if op.Kind == operation.Delete && op.Cause == operation.CausePrune && op.Resource.Namespace == namespace && usedByPods(op.Resource) && op.Manifest != nil {
			set = append(set, op.Manifest)
		}
	}
	users := map[resource.ID][]user{}
	for _, ref := range refs.Find(set, nil).Refs {
		if pod, need := set[ref.User], set[ref.Need].ID; ref.User < podCount {
			users[need] = append(users[need], user{pod.ID, pod.Object.GetUID(), pod.Object.GetOwnerReferences()})
		}
	}
	return users, nil
}

// runningChild returns a Job of the CronJob that is under way, and that no consent names; or zero.
func (s *Scout) runningChild(ctx context.Context, id resource.ID) (resource.ID, error) {
	cronJob, found, err := api.In(s.seen.client, api.Whole(), api.Common(id.GroupKind().WithVersion("v1")), id.Namespace).Get(ctx, id.Name)
	if !found || s.guard.Allows(id) {
		return resource.ID{}, err
	}
	for _, active := range fields.Map(cronJob.Object).Map("status").Maps("active") {
		job := Place{api.JobKind.GroupKind(), id.Namespace}.ID(active.Text("name"))
		running, err := s.running(ctx, job)
		if err != nil && !api.Denied(err) {
			return resource.ID{}, err
		}
		if (running || err != nil) && !s.guard.Allows(job) {
			return job, nil
		}
	}
	return resource.ID{}, nil
}

// running reports whether a Job has neither ended nor got stuck.
func (s *Scout) running(ctx context.Context, id resource.ID) (bool, error) {
	if seen := s.seen.whole[id]; seen != nil && ended(seen) {
		return false, nil
	}
	job, found, err := api.In(s.seen.client, api.Whole(), api.JobKind, id.Namespace).Get(ctx, id.Name)
	if !found || ended(job) {
		return false, err
	}
	pods, _, err := api.In(s.seen.client, api.Pods(), api.PodKind, id.Namespace).Labelled("job-name=" + id.Name).List(ctx)
	if err != nil && !api.Denied(err) {
		return false, err
	}
	runs := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && !podstate.Stuck(pod) })
	return runs || !fields.Map(job.Object).True("spec", "suspend") && !slices.ContainsFunc(pods, podstate.Stuck), nil
}

// working reports whether a Pod that is meant to end, or a workflow, is at work and not stuck.
func (s *Scout) working(ctx context.Context, id resource.ID) (bool, error) {
	if id.GroupKind() == api.PodKind.GroupKind() {
		pod, found, err := api.In(s.seen.client, api.Pods(), api.PodKind, id.Namespace).Get(ctx, id.Name)
		return found && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && pod.Status.Phase == corev1.PodRunning && !podstate.Stuck(pod), err
	}
	kind, err := s.seen.client.AnyVersion(ctx, id.GroupKind().WithVersion(""))
	if err != nil {
		return false, err
	}
	run, found, err := api.In(s.seen.client, api.Whole(), kind, id.Namespace).Get(ctx, id.Name)
	if !found {
		return false, err
	}
	// Argo Workflows has a phase, and Tekton a condition that is unknown until the end.
	status := fields.Map(run.Object).Map("status")
	return status.Text("phase") == "Running" || slices.ContainsFunc(status.Maps("conditions"), func(c fields.Map) bool {
		return c.Text("type") == "Succeeded" && c.Text("status") == "Unknown"
	}), nil
}

// ended reports whether a Job or a Pod has succeeded or failed.
func ended(object api.Object) bool {
	status := fields.Map(object.Object).Map("status")
	phase := corev1.PodPhase(status.Text("phase"))
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed || slices.ContainsFunc(status.Maps("conditions"), func(c fields.Map) bool {
		return c.Text("status") == "True" && (c.Text("type") == "Complete" || c.Text("type") == "Failed")
	})
}

// OfUpdate finds the fields that objects would lose under a CRD's new schema. It passes
// over those that get what their manifests say, and the status, which controllers write again.
func (s *Scout) OfUpdate(ctx context.Context, manifest *resource.Resource) (impact guard.Impact, err error) {
	live, found, err := api.In(s.seen.client, api.Whole(), api.CRDKind, "").Get(ctx, manifest.ID.Name)
	old, _ := resource.ParseCRD(live)
	next, _ := resource.ParseCRD(manifest.Object)
	served := []api.Kind(nil)
	if found {
		served = api.DefinedBy(live)
	}
	if len(served) == 0 || len(next.Drops(old)) == 0 {
		return impact, err
	}
	kind := lo.FindOrElse(served, served[0], func(k api.Kind) bool { return k.Version == old.Storage().Name })
	// Without a webhook, an object is stored in the new storage version field by field.
	version := next.Version(kind.Version)
	if !next.Converts {
		version = next.Storage()
	}
	if version.Name == "" {
		return impact, nil
	}
	objects, _, err := api.In(s.seen.client, api.Whole(), kind, "").List(ctx)
	if api.Denied(err) {
		return guard.Impact{Unknown: "this schema lacks fields that the live one has, and the objects that may hold them cannot be listed"}, nil
	}
	governed := lo.SliceToMap(s.plan.Changes, func(c plan.Change) (resource.ID, bool) { return c.Resource, c.Effect != plan.Kept })
	for _, r := range s.plan.Manifests() {
		governed[r.ID] = governed[r.ID] && !r.Policy.CreateOnly
	}
	for _, object := range objects {
		id, live := Place{kind.GroupKind(), object.GetNamespace()}.ID(object.GetName()), resource.Live{Labels: object.GetLabels(), Annotations: object.GetAnnotations()}
		if governed[id] && s.guard.Owns(live, false) && !live.Marks().Frozen {
			continue
		}
		for _, field := range version.Prunes(object.Object) {
			if field != "status" && !strings.HasPrefix(field, "status.") {
				impact.Drops = append(impact.Drops, field+" of "+id.String())
			}
		}
	}
	return impact, err
}
