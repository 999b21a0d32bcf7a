package chart

import (
	"encoding/json"
	"errors"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// packed is a chart with its subcharts, which Helm's own JSON leaves out.
type packed struct {
	Digest    string           `json:"digest,omitempty"`
	Chart     *helmchart.Chart `json:"chart"`
	Subcharts []packed         `json:"subcharts,omitempty"`
}

func pack(c *helmchart.Chart) packed {
	p := packed{Chart: c}
	for _, sub := range c.Dependencies() {
		p.Subcharts = append(p.Subcharts, pack(sub))
	}
	return p
}

func (p packed) unpack() (*helmchart.Chart, error) {
	if p.Chart == nil || p.Chart.Metadata == nil {
		return nil, errors.New("a saved chart has no Chart.yaml")
	}
	for _, saved := range p.Subcharts {
		sub, err := saved.unpack()
		if err != nil {
			return nil, err
		}
		p.Chart.AddDependency(sub)
	}
	return p.Chart, nil
}

// MarshalJSON gives all of the chart that a rendering can see, so that a saved plan can render it again.
func (c *Chart) MarshalJSON() ([]byte, error) {
	p := pack(c.helm)
	p.Digest = c.digest
	return json.Marshal(p)
}

// UnmarshalJSON reads what [Chart.MarshalJSON] wrote.
func (c *Chart) UnmarshalJSON(data []byte) error {
	var p packed
	err := json.Unmarshal(data, &p)
	if err == nil {
		c.digest = p.Digest
		c.helm, err = p.unpack()
	}
	return err
}
