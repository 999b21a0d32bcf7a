package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/planrun/planrun/resource"
)

// Input is a chart with the values of one release. It is a [resource.Input].
type Input struct {
	Chart  *Chart
	Values Values
	// Reuse says what becomes of the values of the last revision.
	Reuse Reuse
	// SkipCRDs leaves out the crds/ directories.
	SkipCRDs bool
	// SkipSchemaValidation does not check the values against values.schema.json.
	SkipSchemaValidation bool
	// KubeVersion and APIVersions stand in for a cluster where there is none, as
	// in "helm template".
	KubeVersion string
	APIVersions []string
}

// Reuse is what an upgrade does with the last values. The zero value keeps them
// if the upgrade gives none, and drops them otherwise.
type Reuse string

// The other choices, which are Helm's flags.
const (
	// ResetValues drops the last values.
	ResetValues Reuse = "reset-values"
	// ReuseValues lays the new values over the last ones and over the last chart's defaults.
	ReuseValues Reuse = "reuse-values"
	// ResetThenReuseValues lays the new values over the last ones and over the new chart's defaults.
	ResetThenReuseValues Reuse = "reset-then-reuse-values"
)

// job is one call of [Input.Render], once the values are settled.
type job struct {
	Input
	req resource.Request
	// chart is a copy without the disabled subcharts, and with aliases settled.
	chart *helmchart.Chart
	// values are the user's, those kept from the last revision included.
	values  Values
	cluster *clusterView
	// crds are the objects of the crds/ directories.
	crds resource.Set
}

// Render renders the chart as Helm would, unless the newest revision was made
// from the same chart and values and nothing that matters to them has changed in
// the cluster. Then that rendering stands, with the random values in it. What is
// wrong with the chart or the values is a [resource.Problems].
func (in Input) Render(ctx context.Context, req resource.Request) (resource.Rendering, error) {
	if in.Chart == nil {
		return resource.Rendering{}, problem("", "the input has no chart")
	}
	j := &job{Input: in, req: req, chart: clone(in.Chart.helm), cluster: newClusterView(req)}
	remarks, err := j.settleValues()
	if err == nil {
		err = chartutil.ProcessDependencies(j.chart, j.values)
	}
	var inputs string
	if err == nil {
		inputs, err = j.inputDigest()
	}
	if err != nil {
		return resource.Rendering{}, j.invalid(err)
	}
	if j.crds, err = readCRDs(j.chart); err != nil {
		return resource.Rendering{}, err
	}

	rendering, made, err := j.standing(ctx, inputs)
	if err == nil && !rendering.Reused {
		rendering, made, err = j.renderAnew(ctx, inputs)
	}
	if err != nil {
		return resource.Rendering{}, err
	}
	shared, err := j.sharedCRDs(ctx, rendering.Resources, &made)
	if err != nil {
		return resource.Rendering{}, err
	}
	rendering.Resources = append(shared.Resources, rendering.Resources...)
	rendering.Warnings = slices.Concat(in.Chart.warnings, shared.Warnings, rendering.Warnings)
	rendering.Remarks = remarks
	for _, asked := range made.Lookups {
		rendering.Lookups = append(rendering.Lookups, asked.Lookup)
	}
	rendering.Origin.Memo, err = json.Marshal(made)
	return rendering, err
}

// settleValues applies Helm's rules for the last revision's values.
func (j *job) settleValues() (remarks []string, err error) {
	if err := checkDecrypted(j.Values, "", false); err != nil {
		return nil, err
	}
	// Coalescing with an empty chart is Helm's deep copy, which keeps the types of numbers.
	if j.values, err = util.MergeValues(&helmchart.Chart{Metadata: j.chart.Metadata}, j.Values); err != nil {
		return nil, err
	}
	last := cmp.Or(j.req.Deployed, j.req.Newest)
	if last == nil || len(last.Origin.Chart) == 0 || j.Reuse == ResetValues {
		return nil, nil
	}
	var kept Values
	if len(last.Origin.Values) > 0 && json.Unmarshal(last.Origin.Values, &kept) != nil {
		return nil, fmt.Errorf("the values of revision %d cannot be read; give all values, with --reset-values", last.Revision)
	}
	switch j.Reuse {
	case ReuseValues:
		var old helmchart.Chart
		if json.Unmarshal(last.Origin.Chart, &old) != nil || old.Metadata == nil {
			return nil, fmt.Errorf("the chart of revision %d cannot be read; use --reset-then-reuse-values", last.Revision)
		}
		if j.chart.Values, err = util.CoalesceValues(&old, kept); err != nil {
			return nil, err
		}
		j.values = util.CoalesceTables(j.values, kept)
	case ResetThenReuseValues:
		j.values = util.CoalesceTables(j.values, kept)
	case "":
		if len(j.values) == 0 && len(kept) > 0 {
			j.values = kept
			remarks = append(remarks, fmt.Sprintf("no values were given, so those of revision %d are kept; --reset-values drops them", last.Revision))
		}
	default:
		return nil, fmt.Errorf("%q is no way to reuse values", j.Reuse)
	}
	return remarks, nil
}

// inputDigest covers the chart, the user's values, and the defaults that ReuseValues brings along.
func (j *job) inputDigest() (string, error) {
	effective, err := util.CoalesceValues(j.chart, j.values)
	if err != nil {
		return "", err
	}
	digest, err := digestOf([]any{j.Chart.digest, j.values, effective})
	if err != nil {
		return "", errors.New("the values hold something that JSON cannot, such as NaN")
	}
	return digest, nil
}

// invalid makes a problem of what Helm found wrong.
func (j *job) invalid(err error) error {
	text := withoutSecrets(err.Error(), j.values)
	source := resource.Source{File: j.chart.Name()}
	if place, ok := templateOf(text); ok {
		source, text = place.Source, place.Message
	}
	return resource.Problems{{Source: source, Message: text}}
}
