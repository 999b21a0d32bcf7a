package track

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// primarySuffix ends the name of each copy that Flagger serves from.
const primarySuffix = "-primary"

// Promotion names an object whose changes a canary tries out, and the copy that it promotes them to.
type Promotion struct{ Original, Primary resource.ID }

// Copy is the live state of a [Promotion]. An object that does not exist is nil.
type Copy struct {
	Original, Primary *unstructured.Unstructured
	// Err is why one of them cannot be read.
	Err error
}

// Promotions returns, for a Flagger Canary, its target and then the ConfigMaps
// and Secrets that it tracks. Its own status says nothing of a change to them
// until Flagger next looks, up to an analysis interval later.
func Promotions(object *unstructured.Unstructured) []Promotion {
	o := fields.Map(object.Object)
	target := o.Map("spec", "targetRef")
	if object.GroupVersionKind().GroupKind() != canaryKind || target.Text("kind") != "Deployment" && target.Text("kind") != "DaemonSet" {
		return nil
	}
	pair := func(group, kind, name string) Promotion {
		id := resource.ID{Group: group, Kind: kind, Namespace: object.GetNamespace(), Name: name}
		primary := id
		primary.Name += primarySuffix
		return Promotion{id, primary}
	}
	all := []Promotion{pair("apps", target.Text("kind"), target.Text("name"))}
	for _, key := range slices.Sorted(maps.Keys(o.Map("status", "trackedConfigs"))) {
		if name, ok := strings.CutPrefix(key, "configmap/"); ok {
			all = append(all, pair("", "ConfigMap", name))
		} else if name, ok := strings.CutPrefix(key, "secret/"); ok {
			all = append(all, pair("", "Secret", name))
		}
	}
	return all
}

// UnderAnalysis reports whether a Canary is running its target's pods to try them out.
func UnderAnalysis(object *unstructured.Unstructured) bool {
	return fields.Map(object.Object).Text("status", "phase") == "Progressing"
}

// promotion believes the outcome of a canary's last analysis only while it is about what the target is now.
func (t *Tracker) promotion(l *look, v readiness.Verdict) readiness.Verdict {
	if v.State != readiness.Ready && v.State != readiness.Failed || len(l.Copies) == 0 {
		return v
	}
	o := fields.Map(l.Object.Object)
	// status.lastTransitionTime would not do: Flagger renews it at each look at a failed canary.
	decided := cmp.Or(o.Conditions().Get("Promoted").Updated(), writeTimes(l.Object).status)
	var changed time.Time
	var unpromoted string
	for _, c := range l.Copies {
		switch {
		case c.Err != nil && v.State == readiness.Ready:
			return unverified(fields.Explain("its target cannot be compared with the primary", c.Err.Error()))
		case c.Err != nil:
			return v
		case c.Original != nil && c.unpromoted(decided):
			changed, unpromoted = latest(changed, writeTimes(c.Original).spec), c.Original.GetKind()+" "+c.Original.GetName()
		}
	}
	switch {
	case unpromoted == "" && v.State == readiness.Failed && !slices.ContainsFunc(l.Copies, func(c Copy) bool { return c.Primary == nil }):
		// Flagger starts no analysis for a return to what it last promoted, and stays Failed.
		return readiness.Verdict{State: readiness.Ready, Reason: "the rejected change was taken back"}
	case unpromoted == "", v.State == readiness.Failed && changed.Before(decided):
		return v
	}
	interval, err := time.ParseDuration(o.Text("spec", "analysis", "interval"))
	if err != nil {
		interval = time.Minute
	}
	// Flagger looks no more often than every ten seconds.
	noticed := earliest(t.graceFrom, latest(changed, decided)).Add(2 * max(interval, 10*time.Second))
	if l.OperatorStarting || l.wake(noticed) {
		return progressing("waiting for an analysis of the change to " + unpromoted + "; before it: " + v.Reason)
	}
	if v.State == readiness.Ready {
		return unverified(unpromoted + " differs from its primary copy, and no analysis has started")
	}
	return v
}

// unpromoted reports whether the original differs from its primary copy or, if
// there is none, whether it has been written since the canary's last outcome.
func (c Copy) unpromoted(decided time.Time) bool {
	if c.Primary != nil {
		return promoted(c.Original) != promoted(c.Primary)
	}
	written := writeTimes(c.Original).spec
	return written.After(decided) || written.Equal(decided) && c.Original.GetGeneration() > 1
}

// promoted gives the part of an object that a promotion copies, without Flagger's own marks.
func promoted(object *unstructured.Unstructured) string {
	content := object.Object["data"]
	if template, found, _ := unstructured.NestedMap(object.Object, "spec", "template"); found {
		// Flagger leaves Flux's annotations out of the copy.
		maps.DeleteFunc(fields.Map(template).Map("metadata", "annotations"), func(key string, _ any) bool {
			return key == "flagger-id" || strings.Contains(key, "toolkit.fluxcd.io")
		})
		unstructured.RemoveNestedField(template, "spec", "nodeSelector", "flagger.app/scale-to-zero")
		for _, path := range [][]string{{"metadata", "annotations"}, {"spec", "nodeSelector"}} {
			if len(fields.Map(template).Map(path...)) == 0 {
				unstructured.RemoveNestedField(template, path...)
			}
		}
		content = template
	}
	text, _ := json.Marshal(content) // It was decoded from JSON.
	return strings.ReplaceAll(string(text), primarySuffix+`"`, `"`)
}
