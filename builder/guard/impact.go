package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// Impact is what the cluster shows of a deletion's reach beyond the object
// itself. The zero value is none.
type Impact struct {
	// Unknown says why the reach could not be found out, which counts against the deletion.
	Unknown string
	// Contents are the objects in a Namespace, or of a CRD's kind.
	Contents []Bystander
	// Dependants are the objects that the garbage collector would delete with their owner.
	Dependants []Bystander
	// Users are the running pods that need the object.
	Users []resource.ID
	// Running marks a Job, a Pod that is meant to end or a workflow that is under way, and not stuck.
	Running bool
	// Child is a CronJob's Job that is under way. It holds nothing back: the CronJob goes without its Jobs.
	Child resource.ID
	// Unanswered is a custom object that the run has created, and that no controller has answered.
	// It holds back Workload, which is the deleted object, or one that it may serve.
	Unanswered, Workload resource.ID
	// Drops names the fields of custom objects that the API server would prune under a new CRD.
	Drops []string
}

// Bystander is an object that would go along with another.
type Bystander struct {
	ID   resource.ID
	Live resource.Live
	// Stays marks one that the release still wants, or has kept.
	Stays bool
	// Follows marks one whose owners go too, and which is therefore judged by them.
	Follows bool
	// Templated marks a claim that a StatefulSet's own retention policy deletes with it.
	Templated bool
}

// furniture is what the cluster puts into every namespace.
var furniture = []resource.ID{
	{Kind: "ServiceAccount", Name: "default"},
	{Kind: "ConfigMap", Name: "kube-root-ca.crt"},
	{Kind: "ConfigMap", Name: "openshift-service-ca.crt"},
}

// Furniture reports whether the cluster itself puts the object into every namespace.
func Furniture(id resource.ID) bool {
	id.Namespace = ""
	return slices.Contains(furniture, id)
}

func (g Guard) weigh(r Request) string {
	impact := r.Impact
	if impact.Unknown != "" {
		return impact.Unknown
	}
	if lost := identities(impact.Contents, func(b Bystander) bool { return g.precious(r.Cause, b) || !g.expendable(r.ID, b) }); len(lost) > 0 {
		return "objects that are kept or are not this release's would go with it: " + some(lost)
	}
	if lost := identities(impact.Dependants, func(b Bystander) bool { return g.precious(r.Cause, b) }); len(lost) > 0 {
		return "the garbage collector would delete with it " + some(lost) +
			"; remove the owner reference there or, for a claim, volume or Namespace, consent with --allow-delete KIND/NAME"
	}
	switch {
	case r.Cause != operation.CausePrune:
	// The server would keep a mounted claim terminating, so consent to its loss does not help.
	case len(impact.Users) > 0 && (IsClaim(r.ID) || !g.Allows(r.ID)):
		return "it is still used by " + some(impact.Users) + "; a later run prunes it"
	case g.Allows(r.ID):
	case impact.Running:
		return "it is still running; a later run prunes it, and " + consentTo(r.ID) + " now"
	case impact.Unanswered.Kind != "" && impact.Workload.Kind != "":
		replaced := lo.Ternary(impact.Workload == r.ID, "it", impact.Workload.String()+", which it may serve")
		return "no controller has answered the new " + impact.Unanswered.String() + ", which may be meant to replace " + replaced + "; a later run prunes it"
	}
	return ""
}

// precious reports whether the object must not go along with any other.
func (g Guard) precious(cause operation.Cause, b Bystander) bool {
	// The author of a retention policy has consented to the claims going with the release.
	consented := b.Templated && cause == operation.CauseUninstall
	return !b.Live.Deleting && (b.Stays || keeps(b.Live.Marks().Keep, cause) || g.lacksConsent(b.ID) && !consented)
}

// expendable reports whether the object is the release's to delete with its Namespace or CRD.
func (g Guard) expendable(container resource.ID, b Bystander) bool {
	token := b.ID.Kind == "Secret" && b.Live.Annotations[corev1.ServiceAccountNameKey] != ""
	return b.Live.Deleting || b.Follows || g.Owns(b.Live, false) || IsNamespace(container) && (Furniture(b.ID) || token)
}

// Narrows says why a CRD must not be replaced by one with that impact; "" if it may.
func (g Guard) Narrows(crd resource.ID, impact Impact) string {
	if g.Allows(crd) || impact.Unknown == "" && len(impact.Drops) == 0 {
		return ""
	}
	reason := impact.Unknown
	if reason == "" {
		reason = "this schema lacks fields that objects hold, which the API server would drop: " + some(impact.Drops)
	}
	return reason + "; --allow-delete " + crd.Kind + "/" + crd.Name + " accepts the loss"
}

func identities(bystanders []Bystander, pick func(Bystander) bool) []resource.ID {
	ids := lo.FilterMap(bystanders, func(b Bystander, _ int) (resource.ID, bool) { return b.ID, pick(b) })
	slices.SortFunc(ids, resource.ID.Compare)
	return slices.Compact(ids)
}

// some names the first few items, and counts the rest.
func some[T resource.ID | string](items []T) string {
	const named = 3
	names := lo.Map(lo.Slice(items, 0, named), func(item T, _ int) string { return fmt.Sprint(item) })
	if more := len(items) - named; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
