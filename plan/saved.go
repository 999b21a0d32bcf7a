package plan

import (
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// savedPlan is the body of a plan file. Operations share resources, and
// resources objects; both are referred to by their place in a list, from 1.
type savedPlan struct {
	Action       resource.Action   `json:"action,omitempty"`
	Cluster      string            `json:"cluster,omitempty"`
	Release      release.Key       `json:"release"`
	NewRevision  bool              `json:"newRevision,omitempty"`
	Shape        Shape             `json:"shape,omitzero"`
	History      release.History   `json:"history,omitempty"`
	Parts        []*savedPlan      `json:"parts,omitempty"`
	Operations   []savedOperation  `json:"operations,omitempty"`
	Edges        []Edge            `json:"edges,omitempty"`
	Changes      []Change          `json:"changes,omitempty"`
	Warnings     []string          `json:"warnings,omitempty"`
	FailureHooks []int             `json:"failureHooks,omitempty"`
	FailureDiffs [][]FieldDiff     `json:"failureDiffs,omitempty"`
	Cause        string            `json:"cause,omitempty"`
	Resources    []savedResource   `json:"resources,omitempty"`
	Objects      savedObjects      `json:"objects,omitempty"`
	Record       savedRecord       `json:"record,omitzero"`
	RecordToken  string            `json:"recordToken,omitempty"`
	RecordLabels map[string]string `json:"recordLabels,omitempty"`
	Basis        *Basis            `json:"basis,omitempty"`
	Provisional  bool              `json:"provisional,omitempty"`
	Stack        json.RawMessage   `json:"stack,omitempty"`
	shapeV1
}

type savedOperation struct {
	operation.Operation
	Manifest int   `json:"manifest,omitempty"`
	Earlier  []int `json:"earlier,omitempty"`
}

type savedResource struct {
	ID     resource.ID     `json:"id"`
	Object int             `json:"object,omitempty"`
	Source resource.Source `json:"source,omitzero"`
	Policy resource.Policy `json:"policy,omitzero"`
}

type savedObjects []map[string]any

// UnmarshalJSON reads whole numbers as int64, where encoding/json would round them to float64.
func (o *savedObjects) UnmarshalJSON(data []byte) error {
	return kubejson.Unmarshal(data, (*[]map[string]any)(o))
}

// savedRecord holds on to its own error, which is fit to show: those of
// encoding/json may quote the file.
type savedRecord struct {
	record *release.Record
	err    error
}

func (s savedRecord) MarshalJSON() ([]byte, error) { return s.record.MarshalJSON() }

func (s *savedRecord) UnmarshalJSON(data []byte) error {
	s.record = new(release.Record)
	s.err = s.record.UnmarshalJSON(data)
	return nil
}

func flatten(p *Plan) *savedPlan {
	s := &savedPlan{
		Action: p.Action, Cluster: p.Cluster, Release: p.Release, NewRevision: p.NewRevision, Shape: p.Shape, History: p.History,
		Edges: p.Edges, Changes: p.Changes, Warnings: p.Warnings, Basis: p.Basis,
		Provisional: p.Provisional, Stack: p.Stack, Cause: p.Cause, FailureDiffs: p.FailureDiffs, Operations: make([]savedOperation, len(p.Operations)),
	}
	for _, part := range p.Parts {
		s.Parts = append(s.Parts, flatten(part))
	}
	if p.Record != nil {
		s.Record.record, s.RecordToken, s.RecordLabels = p.Record, p.Record.Token, p.Record.Labels
	}
	resources, objects := map[*resource.Resource]int{}, map[*unstructured.Unstructured]int{}
	number := func(r *resource.Resource) int {
		if r == nil || resources[r] != 0 {
			return resources[r]
		}
		if r.Object != nil && objects[r.Object] == 0 {
			s.Objects = append(s.Objects, r.Object.Object)
			objects[r.Object] = len(s.Objects)
		}
		s.Resources = append(s.Resources, savedResource{r.ID, objects[r.Object], r.Source, r.Policy})
		resources[r] = len(s.Resources)
		return len(s.Resources)
	}
	for i, op := range p.Operations {
		s.Operations[i] = savedOperation{Operation: op, Manifest: number(op.Manifest)}
		for _, earlier := range op.Earlier {
			s.Operations[i].Earlier = append(s.Operations[i].Earlier, number(earlier))
		}
	}
	for i := range p.FailureHooks {
		s.FailureHooks = append(s.FailureHooks, number(&p.FailureHooks[i]))
	}
	return s
}

func (s *savedPlan) restore() (*Plan, error) {
	if err := s.Record.err; errors.Is(err, release.ErrNewerFormat) {
		return nil, refusal("the saved plan holds a %v", err)
	} else if err != nil {
		return nil, damaged(err.Error())
	}
	p := &Plan{
		Action: s.Action, Cluster: s.Cluster, Release: s.Release, NewRevision: s.NewRevision, Shape: s.Shape, History: s.History,
		Edges: s.Edges, Changes: s.Changes, Warnings: s.Warnings, Basis: s.Basis, Record: s.Record.record,
		Provisional: s.Provisional, Stack: s.Stack, Cause: s.Cause, FailureDiffs: s.FailureDiffs,
	}
	for _, saved := range s.Parts {
		if saved == nil {
			return nil, damaged("one of its parts is empty")
		}
		part, err := saved.restore()
		if err != nil {
			return nil, err
		}
		p.Parts = append(p.Parts, part)
	}
	if p.Record != nil {
		p.Record.Token, p.Record.Labels = s.RecordToken, s.RecordLabels
	}
	dangling := damaged("it refers to a manifest that it does not hold")
	objects := make([]*unstructured.Unstructured, 1+len(s.Objects))
	for i, object := range s.Objects {
		objects[i+1] = &unstructured.Unstructured{Object: object}
	}
	resources := make([]*resource.Resource, 1+len(s.Resources))
	for i, r := range s.Resources {
		if r.Object < 0 || r.Object >= len(objects) {
			return nil, dangling
		}
		resources[i+1] = &resource.Resource{ID: r.ID, Object: objects[r.Object], Source: r.Source, Policy: r.Policy}
	}
	p.Operations = slices.Grow(p.Operations, len(s.Operations))
	for _, op := range s.Operations {
		if op.Manifest < 0 || op.Manifest >= len(resources) {
			return nil, dangling
		}
		op.Operation.Manifest = resources[op.Manifest]
		for _, number := range op.Earlier {
			if number < 1 || number >= len(resources) || resources[number].Object == nil {
				return nil, dangling
			}
			op.Operation.Earlier = append(op.Operation.Earlier, resources[number])
		}
		p.Operations = append(p.Operations, op.Operation)
	}
	for _, number := range s.FailureHooks {
		if number < 1 || number >= len(resources) {
			return nil, dangling
		}
		p.FailureHooks = append(p.FailureHooks, *resources[number])
	}
	return p, nil
}
