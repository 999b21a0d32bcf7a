package chart

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/planrun/planrun/resource"
)

// helmVersion is that of Helm's module, whose own constant lacks the patch number.
const helmVersion = "v4.3.2"

// capabilities returns .Capabilities: what the cluster serves, and what the
// chart's crds/ and the request will add to it, but for hidden.
func (j *job) capabilities(ctx context.Context, hidden []string) (*common.Capabilities, error) {
	c := common.DefaultCapabilities.Copy()
	c.HelmVersion.Version = helmVersion
	if j.req.Cluster == nil {
		if j.KubeVersion != "" {
			version, err := common.ParseKubeVersion(j.KubeVersion)
			if err != nil {
				return nil, problem("--kube-version", fmt.Sprintf("%q is not a version such as 1.34.0", j.KubeVersion))
			}
			c.KubeVersion = *version
		}
		c.APIVersions = slices.Concat(c.APIVersions, j.APIVersions)
	} else {
		var both errgroup.Group
		both.Go(func() error {
			info, err := j.req.Cluster.Version(ctx)
			c.KubeVersion = common.KubeVersion{Version: info.GitVersion, Major: info.Major, Minor: info.Minor}
			return err
		})
		both.Go(func() (err error) {
			c.APIVersions, err = j.req.Cluster.APIVersions(ctx)
			return err
		})
		if err := both.Wait(); err != nil {
			return nil, fmt.Errorf("read the cluster's capabilities: %w", err)
		}
	}
	served := slices.Concat(c.APIVersions, j.req.APIVersions)
	if !j.SkipCRDs {
		served = append(served, resource.ServedBy(j.crds.Resources)...)
	}
	served = slices.DeleteFunc(served, common.VersionSet(hidden).Has)
	slices.Sort(served)
	c.APIVersions = slices.Compact(served)
	return c, nil
}

// capabilitiesDigest covers the parts of c that the chart can be seen to ask
// for. It is empty if there are none.
func (j *job) capabilitiesDigest(c *common.Capabilities) string {
	if j.chart.Metadata.KubeVersion == "" && !j.mentions("Capabilities") {
		return ""
	}
	seen := []string{c.KubeVersion.Version}
	if j.mentions("APIVersions") {
		seen = append(seen, c.APIVersions...)
	}
	digest, _ := digestOf(seen)
	return digest
}

// mentions looks in the values and files too, since tpl makes templates of them.
func (j *job) mentions(word string) bool {
	found := false
	visit := func(_ string, leaf any) {
		text, _ := leaf.(string)
		found = found || strings.Contains(text, word)
	}
	holds := func(file *common.File) bool { return bytes.Contains(file.Data, []byte(word)) }
	var search func(*helmchart.Chart) bool
	search = func(c *helmchart.Chart) bool {
		if slices.ContainsFunc(c.Templates, holds) || slices.ContainsFunc(c.Files, holds) || slices.ContainsFunc(c.Dependencies(), search) {
			return true
		}
		eachLeaf(c.Values, "", visit)
		return found
	}
	eachLeaf(j.values, "", visit)
	return search(j.chart)
}
