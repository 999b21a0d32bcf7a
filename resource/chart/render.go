package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/planrun/planrun/resource"
)

// pass is one run of the templates.
type pass struct {
	revision     int
	install      bool
	capabilities *common.Capabilities
	lookups      *lookups
	// funcs replace those of Helm's template functions that depend on chance.
	funcs    template.FuncMap
	validate bool
}

// renderAnew renders the chart for this revision, and notes what that depended on.
func (j *job) renderAnew(ctx context.Context, inputs string) (resource.Rendering, memo, error) {
	made := memo{Format: memoFormat, Inputs: inputs, Integers: integers(j.values), Revision: j.req.Revision, Install: j.req.Install}
	capabilities, err := j.capabilities(ctx, nil)
	if err != nil {
		return resource.Rendering{}, made, err
	}
	random := false
	p := pass{
		revision: j.req.Revision, install: j.req.Install, capabilities: capabilities,
		lookups: &lookups{view: j.cluster}, funcs: watchedFuncs(&random), validate: !j.SkipSchemaValidation,
	}
	files, notes, err := j.execute(ctx, p)
	if err != nil {
		return resource.Rendering{}, made, err
	}
	set, err := readTemplates(files)
	if err != nil {
		return resource.Rendering{}, made, err
	}
	rendering := resource.Rendering{Set: set, Origin: resource.Origin{Notes: notes}}
	if rendering.Origin.Chart, err = json.Marshal(j.chart); err != nil {
		return rendering, made, j.invalid(err)
	}
	if len(j.values) > 0 {
		if rendering.Origin.Values, err = json.Marshal(j.values); err != nil {
			return rendering, made, j.invalid(err)
		}
	}
	if j.req.Cluster == nil {
		return rendering, made, nil
	}

	made.Objects = objectsDigest(set.Resources)
	own := j.own(set.Resources)
	made.Lookups = p.lookups.account(own)
	made.Unserved = slices.DeleteFunc(resource.ServedBy(set.Resources), capabilities.APIVersions.Has)
	made.Capabilities = j.capabilitiesDigest(capabilities)
	switch {
	case made.Capabilities == "" && len(made.Lookups) == 0:
		// The cluster cannot change this rendering, so no shape is ever compared.
	case random || len(made.Lookups) > 0:
		p.lookups = &lookups{view: j.cluster, own: own}
		made.Shape = j.shape(ctx, p)
	default:
		made.Shape, _ = digestOf(files)
	}
	return rendering, made, context.Cause(ctx)
}

// shape is a digest of the rendering with stand-ins for all that is random. It
// is empty if the chart cannot be rendered that way.
func (j *job) shape(ctx context.Context, p pass) string {
	p.funcs, p.validate = standInFuncs(), false
	files, _, err := j.execute(ctx, p)
	if err != nil {
		return ""
	}
	digest, _ := digestOf(files)
	return digest
}

// execute returns the output of each template, and the notes.
func (j *job) execute(ctx context.Context, p pass) (files map[string]string, notes string, err error) {
	if wanted, have := j.chart.Metadata.KubeVersion, p.capabilities.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, have.String()) {
		hint := ""
		if j.req.Cluster == nil {
			hint = "; name the cluster's version with --kube-version"
		}
		return nil, "", j.invalid(fmt.Errorf("the chart requires kubeVersion %s, and Kubernetes is %s%s", wanted, have.Version, hint))
	}
	values, err := util.ToRenderValuesWithSchemaValidation(j.chart, j.values, common.ReleaseOptions{
		Name: j.req.Name, Namespace: j.req.Namespace, Revision: p.revision, IsInstall: p.install, IsUpgrade: !p.install,
	}, p.capabilities, !p.validate)
	if err != nil {
		return nil, "", j.invalid(err)
	}
	funcs := maps.Clone(p.funcs)
	funcs["lookup"] = p.lookups.function(ctx)

	// A template cannot be stopped, so one that loops for ever is left behind when ctx ends.
	type outcome struct {
		files map[string]string
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		files, err := engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, j.chart, values)
		done <- outcome{files, err}
	}()
	select {
	case <-ctx.Done():
		return nil, "", fmt.Errorf("render the chart %s: %w", j.chart.Name(), context.Cause(ctx))
	case result := <-done:
		files, err = result.files, result.err
	}
	if err != nil {
		if p.lookups.failure != nil {
			place, _ := templateOf(err.Error())
			return nil, "", fmt.Errorf("%s: %w", cmp.Or(place.Source.String(), j.chart.Name()), p.lookups.failure)
		}
		return nil, "", j.invalid(err)
	}
	notes = files[path.Join(j.chart.Name(), "templates", "NOTES.txt")]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	return files, notes, nil
}

// helmError matches the ways in which Helm's engine begins an error with its place.
var helmError = regexp.MustCompile(`^(?:(?:parse|execution) error (?:at|in) \(|template: )?([^\s:()]+/templates/[^:()\n]+)(?::(\d+))?(?::\d+)?\)?:?\s*`)

func templateOf(text string) (resource.Problem, bool) {
	match := helmError.FindStringSubmatch(text)
	if match == nil {
		return resource.Problem{}, false
	}
	line, _ := strconv.Atoi(match[2])
	return resource.Problem{Source: resource.Source{File: match[1], Line: line}, Message: text[len(match[0]):]}, true
}

// readTemplates parses the output, cut into documents and ordered by kind as
// Helm does it: Helm's rollback creates objects in the order of the record.
func readTemplates(files map[string]string) (resource.Set, error) {
	var documents []resource.TemplateOutput
	for _, name := range slices.Sorted(maps.Keys(files)) {
		parts := releaseutil.SplitManifests(files[name])
		keys := slices.Collect(maps.Keys(parts))
		sort.Sort(releaseutil.BySplitManifestsOrder(keys))
		for _, key := range keys {
			// Helm's record ends each document with one newline, and a last block scalar depends on that.
			documents = append(documents, resource.TemplateOutput{Source: name, Text: strings.TrimSpace(parts[key]) + "\n"})
		}
	}
	set, err := resource.ReadRendered(documents)
	// Helm drops a hook whose event it does not know. The loader has warned of it.
	set.Resources = slices.DeleteFunc(set.Resources, func(r resource.Resource) bool {
		if !r.Policy.Skip || r.Object.GetAnnotations()["helm.sh/hook"] == "" {
			return false
		}
		_, test := r.AsTest()
		return !test
	})
	rank := map[string]int{}
	for i, kind := range releaseutil.InstallOrder {
		rank[kind] = i - len(releaseutil.InstallOrder) // Other kinds get 0, and so come last.
	}
	slices.SortStableFunc(set.Resources, func(a, b resource.Resource) int {
		return cmp.Or(cmp.Compare(rank[a.ID.Kind], rank[b.ID.Kind]), cmp.Compare(a.ID.Kind, b.ID.Kind))
	})
	return set, err
}
