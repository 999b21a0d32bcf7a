package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/resource"
)

// readCRDs parses the crds/ directories. Of two copies of an object the first
// counts, as in Helm: a subchart that is included twice brings its CRDs twice.
func readCRDs(c *helmchart.Chart) (resource.Set, error) {
	var files []resource.TemplateOutput
	for _, crd := range c.CRDObjects() {
		files = append(files, resource.TemplateOutput{Source: filepath.ToSlash(crd.Filename), Text: string(crd.File.Data)})
	}
	set, err := resource.ReadRendered(files)
	seen := map[resource.ID]bool{}
	set.Resources = slices.DeleteFunc(set.Resources, func(r resource.Resource) bool {
		repeated := seen[r.ID]
		seen[r.ID] = true
		return repeated
	})
	return set, err
}

// sharedCRDs returns the objects of crds/ as a deploy is to treat them, and notes
// them in made. Other releases may bring the same CRD, older or newer, so one
// that exists is written only when this release's own copy has changed.
func (j *job) sharedCRDs(ctx context.Context, templated []resource.Resource, made *memo) (resource.Set, error) {
	last := cmp.Or(j.req.Deployed, j.req.Newest)
	before, known := memoOf(last)
	made.CRDs, made.Rewritten = before.CRDs, nil
	if j.SkipCRDs || len(j.crds.Resources) == 0 {
		return resource.Set{}, nil
	}
	if !known && last != nil {
		before.CRDs = j.copiesIn(last)
	}
	// A revision that failed may not have come as far as writing what it meant to.
	var owed []string
	if newest, ok := memoOf(j.req.Newest); ok && j.req.Deployed == nil {
		owed = newest.Rewritten
	}

	made.CRDs = map[string]string{}
	set := resource.Set{Warnings: slices.Clip(j.crds.Warnings)}
	var queries []resource.Lookup
	for _, r := range j.crds.Resources {
		if slices.ContainsFunc(templated, func(t resource.Resource) bool { return t.ID == r.ID }) {
			continue
		}
		key := r.ID.String()
		made.CRDs[key] = r.Digest()
		changed := before.CRDs[key] != "" && before.CRDs[key] != made.CRDs[key] || slices.Contains(owed, key)
		r.Policy = resource.Policy{Unowned: true, CreateOnly: !changed, Keep: resource.Keep{Always: true}}
		set.Resources = append(set.Resources, r)
		if changed {
			made.Rewritten = append(made.Rewritten, key)
			queries = append(queries, lookupOf(r))
		}
	}
	if j.req.Cluster == nil {
		return set, nil
	}
	if err := j.cluster.prefetch(ctx, queries).Wait(); err != nil {
		return set, err
	}
	for i := range set.Resources {
		r := &set.Resources[i]
		if r.Policy.CreateOnly {
			continue
		}
		warn := func(format string, args ...any) {
			set.Warnings = append(set.Warnings, resource.Problem{Source: r.Source, Object: r.ID, Message: fmt.Sprintf(format, args...)})
		}
		found, _ := j.cluster.find(ctx, lookupOf(*r))
		if len(found) == 0 {
			continue
		}
		annotations := found[0].GetAnnotations()
		if owner, namespace := annotations[marks.ReleaseName], annotations[marks.ReleaseNamespace]; owner != "" && (owner != j.req.Name || namespace != j.req.Namespace) {
			r.Policy.CreateOnly = true
			warn("is not updated: it belongs to release %q in namespace %q", owner, namespace)
			continue
		}
		var kept []string
		if r.Object, kept = withVersionsOf(&found[0], r.Object); len(kept) > 0 {
			warn("the cluster's copy also serves %s, which stays, since other releases may use it", strings.Join(kept, " and "))
		}
	}
	return set, nil
}

func lookupOf(r resource.Resource) resource.Lookup {
	return resource.Lookup{APIVersion: r.Object.GetAPIVersion(), Kind: r.ID.Kind, Namespace: r.ID.Namespace, Name: r.ID.Name}
}

// copiesIn returns the digests of the CRDs of a revision that has no memo: one
// that Helm made, or one of plain manifests.
func (j *job) copiesIn(stored *resource.Stored) map[string]string {
	digests := map[string]string{}
	var copies []resource.Resource
	var old helmchart.Chart
	if json.Unmarshal(stored.Origin.Chart, &old) == nil && old.Metadata != nil {
		// Helm's record leaves out the subcharts, so only a new version tells that theirs may have changed.
		for _, r := range j.crds.Resources {
			if !strings.HasPrefix(r.Source.File, j.chart.Name()+"/crds/") && old.Metadata.Version != j.chart.Metadata.Version {
				digests[r.ID.String()] = "unknown"
			}
		}
		set, _ := readCRDs(&old)
		copies = set.Resources
	} else {
		copies, _ = stored.Resources()
	}
	for _, r := range copies {
		digests[r.ID.String()] = r.Digest()
	}
	return digests
}

// withVersionsOf returns the CRD with every version that live has, served if it
// is served there, and names the served ones that it would have lost.
func withVersionsOf(live, crd *unstructured.Unstructured) (*unstructured.Unstructured, []string) {
	ours, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	theirs, _, _ := unstructured.NestedSlice(live.Object, "spec", "versions")
	byName, storage := map[string]map[string]any{}, ""
	for _, item := range ours {
		v, _ := item.(map[string]any)
		name, _ := v["name"].(string)
		if byName[name] = v; v["storage"] == true {
			storage = name
		}
	}
	var kept []string
	added := false
	for _, item := range theirs {
		v, _ := item.(map[string]any)
		name, _ := v["name"].(string)
		own := byName[name]
		if v["served"] == true && own["served"] != true {
			kept = append(kept, name)
		}
		switch {
		case own != nil:
			own["served"] = own["served"] == true || v["served"] == true
			continue
		case v["storage"] == true && storage != "" && version.CompareKubeAwareVersionStrings(name, storage) > 0:
			byName[storage]["storage"] = false // The cluster has moved on to a newer version than the chart knows.
		default:
			v["storage"] = false
		}
		ours, added = append(ours, v), true
	}
	spec, ok := crd.Object["spec"].(map[string]any)
	if !ok || !added && len(kept) == 0 {
		return crd, nil
	}
	merged, spec := maps.Clone(crd.Object), maps.Clone(spec)
	merged["spec"], spec["versions"] = spec, ours
	if conversion, found, _ := unstructured.NestedMap(live.Object, "spec", "conversion"); found && spec["conversion"] == nil {
		spec["conversion"] = conversion
	}
	return &unstructured.Unstructured{Object: merged}, kept
}
