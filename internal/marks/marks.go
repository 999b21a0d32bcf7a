// Package marks names the labels and annotations that planrun itself puts on objects.
package marks

// The label and the annotations by which Helm, and so planrun, tells whose an object is.
const (
	ManagedBy        = "app.kubernetes.io/managed-by"
	ManagedByValue   = "Helm"
	ReleaseName      = "meta.helm.sh/release-name"
	ReleaseNamespace = "meta.helm.sh/release-namespace"
)

// HelmKeep is the only keep mark that Helm knows. KeepAdded, set to "true"
// beside it, says that planrun added it and the author did not.
const (
	HelmKeep  = "helm.sh/resource-policy"
	KeepAdded = "planrun.dev/keep-added"
)

// Release is a label that holds the release's name, so that its objects can be
// listed without everyone else's.
const Release = "planrun.dev/release"

// HookRun is an annotation that ties a live hook to the run that created it.
const HookRun = "planrun.dev/hook-run"

// Template is an annotation on a Job that holds a hash of the pod template that was
// sent. A webhook may have changed the live one, which is no reason to run the Job again.
const Template = "planrun.dev/template-hash"

// RestartedFor is an annotation on a pod template. It names the revision that last
// changed a ConfigMap or Secret of the pods, so that such a change rolls them.
const RestartedFor = "planrun.dev/restarted-for"

// LastApplied is kubectl's copy of an object, a Secret's values included.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// HookRunValue is the value of [HookRun] for one run and event.
func HookRunValue(run, event string) string { return run + "/" + event }
