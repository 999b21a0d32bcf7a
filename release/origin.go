package release

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/planrun/planrun/resource"
)

// rendering is what planrun adds to the record of a chart. It is never changed
// in place, so copies of a record share it. Helm drops it when it rewrites the record.
type rendering struct {
	Memo json.RawMessage `json:"memo,omitempty"`
	// Unedited holds what the chart rendered for each object that is stored in
	// another form, such as with a policy's annotations, by the digest of that form.
	Unedited map[string]string `json:"unedited,omitempty"`
}

// SetOrigin makes r a revision of that chart and those values. The zero Origin,
// that of plain manifests, changes nothing.
func (r *Record) SetOrigin(origin resource.Origin) (err error) {
	if origin.Chart == nil {
		return nil
	}
	if len(origin.Values) > 0 && !json.Valid(origin.Values) {
		return errors.New("the values are not JSON")
	}
	r.Chart, err = readChart(origin.Chart)
	r.values, r.Notes, r.rendering.Memo = string(origin.Values), origin.Notes, origin.Memo
	return err
}

// Origin returns the revision's chart, values and notes. It is zero for plain manifests.
func (r *Record) Origin() (resource.Origin, error) {
	if r.Chart.Placeholder {
		return resource.Origin{}, nil
	}
	chart, err := r.Chart.write()
	origin := resource.Origin{Chart: json.RawMessage(chart), Notes: r.Notes, Memo: r.rendering.Memo}
	if r.values != "" {
		origin.Values = json.RawMessage(r.values)
	}
	return origin, err
}

// Rendered reports whether the record still has planrun's account of rendering its chart.
func (r *Record) Rendered() bool { return r.rendering.Memo != nil }

// SameOrigin reports whether two revisions are of one chart in one version with
// the same values, or both of plain manifests.
func (r *Record) SameOrigin(other *Record) bool {
	a, b := r.Chart, other.Chart
	return a.Placeholder && b.Placeholder ||
		a.Placeholder == b.Placeholder && a.Name == b.Name && a.Version == b.Version && a.AppVersion == b.AppVersion && r.values == other.values
}

// Stored returns the revision as an input sees it.
func (r *Record) Stored() (*resource.Stored, error) {
	origin, err := r.Origin()
	return &resource.Stored{Revision: r.Revision, Origin: origin, Resources: func() ([]resource.Resource, error) {
		resources, err := r.Resources()
		for i, res := range resources {
			if res.Rendered != nil && res.Rendered != res.Object {
				resources[i] = r.unedited(res)
			}
		}
		return resources, err
	}}, err
}

// keepUnedited notes what the chart rendered for an object that is stored in another form.
func (r *Record) keepUnedited(res *resource.Resource) error {
	if res.Rendered == nil || res.Rendered == res.Object {
		return nil
	}
	rendered := *res
	rendered.Object = res.Rendered
	text, err := rendered.AppendYAML(nil)
	if err != nil {
		return fmt.Errorf("record %s: %w", res.ID, err)
	}
	if r.rendering.Unedited == nil {
		r.rendering.Unedited = map[string]string{}
	}
	r.rendering.Unedited[res.Digest()] = string(text)
	return nil
}

// unedited returns a stored object of a chart as it was rendered.
func (r *Record) unedited(res resource.Resource) resource.Resource {
	if r.rendering.Unedited != nil {
		if found, _ := resource.ReadStored(res.Source.File, r.rendering.Unedited[res.Digest()]); len(found) == 1 {
			found[0].Source, res = res.Source, found[0]
		}
	}
	res.Rendered = res.Object
	return res
}
