package builder

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// stampPath leads to the annotation whose change rolls a workload's pods.
var stampPath = []string{"spec", "template", "metadata", "annotations", marks.RestartedFor}

// keepsPodsRunning reports whether the object's pods outlast a deploy, as those of a Job or a CronJob do not.
func keepsPodsRunning(r *resource.Resource) bool {
	return refs.RunsPods(r) && r.ID.Group != "batch" && !r.ID.RunsOnce() && managed(r.Policy)
}

// stampRestarts gives each workload that asks for restart-on-change the stamp of an
// earlier revision whose ConfigMaps and Secrets were the same, or else a new one.
// A stamp names a revision, since a hash of a short secret could be guessed.
//
// It returns the workloads that need a new stamp and that the run sets aside.
func stampRestarts(r *run, resources []resource.Resource) (stamped []resource.Resource, behind []resource.ID) {
	asks := func(res resource.Resource) bool { return res.Policy.RestartOnChange && keepsPodsRunning(&res) }
	if r.fromHistory() && r.action != resource.Rollback || !slices.ContainsFunc(resources, asks) {
		return resources, nil
	}
	byID := func(all []resource.Resource) map[resource.ID]resource.Resource {
		return lo.KeyBy(all, func(res resource.Resource) resource.ID { return res.ID })
	}
	// After a failed revision the pods may be those of either. Its own stamp rolls those that it did not reach.
	records := lo.Compact(lo.Uniq([]*release.Record{r.in.deployed(), r.in.Newest}))
	earlier := lo.Map(records, func(record *release.Record, _ int) map[resource.ID]resource.Resource {
		// A ConfigMap or Secret that cannot be read counts as changed.
		all, _ := r.manifestsOf(record)
		return byID(all)
	})
	now, stamped := byID(resources), slices.Clone(resources)
	for i, workload := range resources {
		if !asks(workload) {
			continue
		}
		uses, stamp := refs.ConfigUses(&workload), ""
		var current bool
		for n, then := range earlier {
			was, existed := then[workload.ID]
			if !existed || current {
				continue
			}
			current = !slices.Contains(stateIn(records[n]).Behind, workload.ID) && !slices.ContainsFunc(uses, func(use refs.ConfigUse) bool {
				config := now[use.Config]
				return !config.Policy.CreateOnly && !maps.Equal(configData(then[use.Config]), configData(config))
			})
			stamp = lo.Ternary(current, fields.Map(was.Object.Object).Text(stampPath...), fmt.Sprint("revision ", r.in.History.Newest().Revision+1))
		}
		if !r.setsAside(&object{Resource: &workload}) {
			stamped[i] = withStamp(workload, stamp)
		} else if !current {
			behind = append(behind, workload.ID)
		}
	}
	slices.SortFunc(behind, resource.ID.Compare)
	return stamped, behind
}

// configData gives what a pod can read of a ConfigMap or Secret, however its manifest spells that.
func configData(config resource.Resource) map[string]string {
	data := map[string]string{}
	if config.Object == nil || !managed(config.Policy) {
		return data
	}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		for key, value := range fields.Map(config.Object.Object).Map(field) {
			text, _ := value.(string)
			if field == "stringData" || field == "data" && config.ID.Kind == "ConfigMap" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			}
			data[key] = text
		}
	}
	return data
}

func withStamp(workload resource.Resource, stamp string) resource.Resource {
	if fields.Map(workload.Object.Object).Text(stampPath...) == stamp {
		return workload
	}
	body := maps.Clone(workload.Object.Object)
	parent := body
	for _, key := range stampPath[:3] {
		child := lo.Assign(fields.Map(parent).Map(key))
		parent[key], parent = map[string]any(child), child
	}
	annotations := lo.Assign(fields.Map(parent).Map("annotations"))
	if annotations[marks.RestartedFor] = stamp; stamp == "" {
		delete(annotations, marks.RestartedFor)
	}
	setOrDrop(parent, "annotations", annotations)
	workload.Object = &unstructured.Unstructured{Object: body}
	return workload
}

// warnOfStalePods says which running pods will not see the ConfigMaps and Secrets
// that the plan changes. It reads the diffs of the dry runs.
func warnOfStalePods(r *run, inv *inventory) {
	changed := map[resource.ID]*object{}
	for _, o := range inv.objects {
		if o.ID.Group == "" && (o.ID.Kind == "ConfigMap" || o.ID.Kind == "Secret") && o.live.UID != "" && r.changesKey(o, "") {
			changed[o.ID] = o
		}
	}
	if len(changed) == 0 {
		return
	}
	mounters := map[*object][]string{}
	for _, o := range inv.objects {
		if !keepsPodsRunning(o.Resource) || o.live.UID == "" || r.replacesPods(o) {
			continue
		}
		said := map[*object]bool{}
		uses := refs.ConfigUses(o.Resource)
		// A use that sees no change is what there is to tell, so those come first.
		slices.SortStableFunc(uses, func(a, b refs.ConfigUse) int { return cmp.Compare(b.Once, a.Once) })
		for _, use := range uses {
			config := changed[use.Config]
			if config == nil || said[config] || !r.changesKey(config, use.Key) {
				continue
			}
			if said[config] = true; use.Once == "" && config.effect != plan.Recreated {
				mounters[config] = append(mounters[config], o.ID.String())
				continue
			}
			way := `the annotation planrun.dev/restart-on-change: "true" rolls them`
			switch {
			case o.aside && o.Policy.RestartOnChange:
				way = "the next deploy that includes it rolls them"
			case o.Policy.RestartOnChange:
				way = "restart-on-change follows only changes from one revision to the next, so restart them yourself"
			}
			r.warn(o, "the change to %s will not reach its running pods, which read it %s; %s",
				config.ID, cmp.Or(use.Once, "through a volume that does not follow a recreated object"), way)
		}
	}
	for config, names := range mounters {
		if more := len(names) - 2; more > 1 {
			names = append(names[:2], fmt.Sprint(more, " more"))
		}
		note := "the running pods of " + strings.Join(names, ", ") + " are not restarted, and see the change only if they read their files again"
		config.reason = strings.Join(lo.Compact([]string{config.reason, note}), "; ")
	}
}

// changesKey reports whether the dry run changes that key of a ConfigMap or Secret or, for "", any.
func (r *run) changesKey(config *object, key string) bool {
	return slices.ContainsFunc(r.in.Findings[config.ID].Diff, func(d plan.FieldDiff) bool {
		rest, isData := strings.CutPrefix(strings.Replace(d.Path, "binaryData", "data", 1), "data")
		return isData && (key == "" || rest == "" || rest == "."+key || rest == `["`+key+`"]`)
	})
}

// replacesPods reports whether the workload gets new pods: by the plan, or by Stakater's Reloader.
func (r *run) replacesPods(o *object) bool {
	return o.effect == plan.Recreated ||
		slices.ContainsFunc(r.in.Findings[o.ID].Diff, func(d plan.FieldDiff) bool { return strings.HasPrefix(d.Path, "spec.template") }) ||
		lo.SomeBy(lo.Entries(o.Object.GetAnnotations()), func(a lo.Entry[string, string]) bool {
			return strings.Contains(a.Key, "reloader.stakater.com/") && a.Value != "false"
		})
}
