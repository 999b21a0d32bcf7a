package resource

import (
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/marks"
)

const helmHook = "helm.sh/hook"

var helm = dialect{helmRules, []mark{{marks.HelmKeep, map[string]Marks{"keep": kept}, kept}}}

var helmMoments = moments(map[string]moment{"test": {}, "test-success": {}, "test-failure": {}})

var helmRules = []rule{
	{key: helmHook, read: func(p *policyParser, a annotation) {
		if strings.TrimSpace(a.value) == "crd-install" && p.object.mode != rendered {
			p.warn(a, "crd-install is a Helm 2 hook; the object is applied as an ordinary resource")
			return
		}
		if p.object.mode == rendered && slices.ContainsFunc(markWords(a.value), func(word string) bool { return !lo.HasKey(helmMoments, word) }) {
			p.warn(a, "%q is not a list of Helm's hook events; as in Helm, the object is not applied", a.value)
			p.runAt(nil, nil)
			return
		}
		p.Serial = p.readMoments(a, helmMoments)
	}},
	{key: "helm.sh/hook-weight", read: func(p *policyParser, a annotation) { p.hookWeight = &a }},
	{key: "helm.sh/hook-delete-policy", read: hookCleanup(map[string]Cleanup{
		"before-hook-creation": {BeforeCreation: true},
		"hook-succeeded":       {Succeeded: true},
		"hook-failed":          {Failed: true},
	})},
}

// AsTest returns the resource as a hook for [OnTest], if it is one of Helm's tests.
func (r Resource) AsTest() (Resource, bool) {
	annotations := r.Object.GetAnnotations()
	if !lo.Some(markWords(annotations[helmHook]), []string{"test", "test-success"}) {
		return r, false
	}
	// The weight and the delete policy are read as those of any other hook.
	annotations[helmHook] = string(PreInstall)
	o := objectReader{findings: &findings{}, mode: stored, file: r.Source.File, content: r.Object.Object, id: r.ID}
	r.Policy = o.policy(r.Object.GetLabels(), annotations)
	r.Policy.Skip, r.Policy.Hooks, r.Policy.On = false, []Event{OnTest}, nil
	return r, true
}

// Awaited reports whether a deploy waits for the object. As in Helm, a chart's
// hook is waited for only if it is a Job or a Pod, unless an annotation says how.
// A CRD always is, since the next hook may be of its kind.
func (r *Resource) Awaited() bool {
	p, id := &r.Policy, r.ID
	ends := id.Group == "batch" && id.Kind == "Job" || id.Group == "" && id.Kind == "Pod"
	if p.Tracking.Disabled || r.Rendered == nil || !p.Serial || len(p.On) > 0 || ends || id.IsCRD() {
		return !p.Tracking.Disabled
	}
	return !reflect.ValueOf(p.Tracking).IsZero() || lo.Some(lo.Keys(r.Object.GetAnnotations()), []string{
		ownPrefix + "wait", ownPrefix + "fail-mode", werfPrefix + "track-termination-mode", werfPrefix + "fail-mode", "argocd.argoproj.io/hook",
	})
}
