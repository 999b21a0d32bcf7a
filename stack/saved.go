package stack

import (
	"context"
	"encoding/json"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// annex is what a plan carries of its stack, so that it can run without the file.
type annex struct {
	Name string `json:"name"`
	// Contexts holds the context of each cluster by its name.
	Contexts map[string]string `json:"contexts"`
	Members  []savedMember     `json:"members"`
	Needs    []savedNeeds      `json:"needs"`
}

type savedMember struct {
	Target  operation.Target `json:"target"`
	Task    deploy.Task      `json:"task"`
	Timeout time.Duration    `json:"timeout,omitempty"`
	// Source is set for a provisional part, which is rendered again when its turn comes.
	Source *chartSource `json:"source,omitempty"`
}

type savedNeeds struct {
	Target operation.Target `json:"target"`
	Needs  []builder.Need   `json:"needs"`
}

func (c *call) annex(p *plan.Plan) (json.RawMessage, error) {
	a := annex{Name: c.Name(), Contexts: map[string]string{}}
	sources := map[operation.Target]*chartSource{}
	targets := lo.Map(c.clusters, func(spec *clusterSpec, _ int) operation.Target { return operation.Target{Cluster: spec.name.text} })
	for _, s := range c.sites {
		a.Contexts[s.name.text] = s.context.text
		for _, in := range s.wanted {
			sources[in.target] = in.source
		}
	}
	provisional := lo.SliceToMap(p.Parts, func(part *plan.Plan) (operation.Target, bool) { return part.Target(), part.Provisional })
	for _, m := range c.joint.Members {
		targets = append(targets, m.Target)
		a.Members = append(a.Members, savedMember{m.Target, m.Task, m.Timeout, lo.Ternary(provisional[m.Target], sources[m.Target], nil)})
	}
	a.Needs = lo.Map(targets, func(t operation.Target, _ int) savedNeeds { return savedNeeds{t, c.joint.Needs[t]} })
	return json.Marshal(a)
}

// NameOf returns the name of the stack that a plan was made for, or "" for the plan of one release.
func NameOf(p *plan.Plan) string {
	var named struct{ Name string }
	_ = json.Unmarshal(p.Stack, &named) // Execute refuses what cannot be read.
	return named.Name
}

// Execute runs exactly a plan that [Stack.Plan] or [Stack.PlanUninstall] made,
// and that may have been saved since. It needs neither the stack file nor the
// charts, and of opts only Contexts, Config and what steers a run.
//
// If anything that the plan was built from has changed, it writes nothing and
// returns [deploy.ErrStale]. It stops with the same error at a provisional
// release whose chart renders differently once its turn has come.
func Execute(ctx context.Context, p *plan.Plan, opts Options) (*deploy.Result, error) {
	var a annex
	if p == nil || json.Unmarshal(p.Stack, &a) != nil {
		return nil, resource.Problems{{Message: "the plan was not made for a stack against its clusters, so it cannot be run as one"}}
	}
	if opts.Contexts == nil {
		opts.Contexts = kubeconfig{}
	}
	sites := recorder{}
	joint := deploy.Joint{
		Clusters: map[string]*deploy.Deployer{}, Recorder: sites,
		Needs: lo.SliceToMap(a.Needs, func(n savedNeeds) (operation.Target, []builder.Need) { return n.Target, n.Needs }),
	}
	for name, context := range a.Contexts {
		sites[name] = &site{clusterSpec: &clusterSpec{node: node{name: word{text: name}}, context: word{text: context}}}
		if err := sites[name].connect(opts); err != nil {
			return nil, err
		}
		joint.Clusters[name] = sites[name].deployer
	}
	for _, saved := range a.Members {
		m := deploy.Member{Target: saved.Target, Task: saved.Task, Timeout: saved.Timeout}
		if saved.Source != nil {
			m.Input = saved.Source.input()
		}
		joint.Members = append(joint.Members, m)
	}
	return joint.Execute(ctx, p, opts.Options)
}
