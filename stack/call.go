package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// goal is what a call is for.
type goal int

const (
	deploying goal = iota
	uninstalling
	looking
)

// call is one call of a stack's method: the part of the file that it is about, and the joint run that this makes.
type call struct {
	*Stack
	opts  Options
	goal  goal
	sites []*site
	joint deploy.Joint
}

// site is one cluster of a call.
type site struct {
	*clusterSpec
	// home is the cluster, and the namespace of the stack's record.
	home     operation.Target
	cluster  *kube.Cluster
	deployer *deploy.Deployer
	identity string
	// wanted lists the file's releases that are enabled here.
	wanted []*instance
	listed []entry
	// departed lists those of the record that are not wanted, and homeless says that home's namespace is missing.
	departed []departure
	homeless bool
}

// instance is a release of the file on one cluster.
type instance struct {
	*releaseSpec
	override
	target operation.Target
	// after names the enabled releases that it needs, directly or through those that are not.
	after []word
	input resource.Input
	rules []resource.PolicyRule
	// source is what input is made of, if it is a chart.
	source *chartSource
}

// departure is a release that has left the file.
type departure struct {
	entry
	installed bool
	// claimant names another stack that lists it now.
	claimant string
}

// begin reads the inputs, and then the stack's records.
func (s *Stack) begin(ctx context.Context, opts Options, goal goal) (*call, error) {
	c, err := s.narrow(opts, goal)
	if err == nil && goal == deploying {
		err = c.load(ctx)
	}
	if err == nil {
		err = c.survey(ctx)
	}
	if err == nil {
		err = c.checkNames(true)
	}
	if err == nil && goal != looking {
		c.compose()
	}
	return c, err
}

// narrow picks the clusters of a call, and the releases on each. It asks no cluster.
func (s *Stack) narrow(opts Options, goal goal) (*call, error) {
	if opts.Contexts == nil {
		opts.Contexts = kubeconfig{}
	}
	c := &call{Stack: s, opts: opts, goal: goal}
	c.joint = deploy.Joint{Needs: map[operation.Target][]builder.Need{}, Reverse: goal == uninstalling}
	for _, spec := range s.clusters {
		c.joint.Needs[operation.Target{Cluster: spec.name.text}] = lo.Map(spec.needs, func(need word, _ int) builder.Need {
			return builder.Need{Target: operation.Target{Cluster: need.text}, Source: need.at}
		})
		if len(opts.Clusters) == 0 || slices.Contains(opts.Clusters, spec.name.text) {
			c.sites = append(c.sites, c.newSite(spec))
		}
	}
	return c, c.checkNames(false)
}

func (c *call) newSite(spec *clusterSpec) *site {
	s := &site{clusterSpec: spec, home: operation.Target{Cluster: spec.name.text, Namespace: c.namespace.text}}
	if s.home.Namespace == "" {
		s.home.Namespace = c.opts.Contexts.Namespace(spec.context.text)
	}
	all := map[string]*instance{}
	for _, rel := range c.releases {
		o, differs := spec.overrides[rel.name.text]
		o.enabled = o.enabled || !differs
		in := &instance{releaseSpec: rel, override: o, target: s.home}
		in.target.Namespace, in.target.Release = cmp.Or(rel.namespace.text, s.home.Namespace), rel.name.text
		in.after = lo.UniqBy(lo.FlatMap(rel.needs, func(need word, _ int) []word {
			return lo.Ternary(all[need.text].enabled, []word{need}, all[need.text].after)
		}), func(need word) string { return need.text })
		if all[rel.name.text] = in; in.enabled {
			s.wanted = append(s.wanted, in)
			c.joint.Needs[in.target] = lo.Map(in.after, func(need word, _ int) builder.Need {
				return builder.Need{Target: all[need.text].target, Source: need.at}
			})
		}
	}
	return s
}

// checkNames refuses a selection that names nothing. Only the records can tell of a release that has left the file.
func (c *call) checkNames(surveyed bool) error {
	var problems resource.Problems
	for _, name := range lo.Without(c.opts.Clusters, c.Clusters()...) {
		problems = append(problems, resource.Problem{Message: "--to: " + unknown("cluster", name, c.Clusters())})
	}
	known := lo.Map(c.releases, func(spec *releaseSpec, _ int) string { return spec.name.text })
	for _, s := range c.sites {
		known = append(known, lo.Map(s.departed, func(d departure, _ int) string { return d.Name })...)
	}
	if surveyed || c.goal == deploying && !c.opts.PruneReleases {
		for _, name := range lo.Without(c.opts.Releases, known...) {
			problems = append(problems, resource.Problem{Message: "--release: " + unknown("release", name, known)})
		}
	}
	return lo.Ternary[error](len(problems) > 0, problems, nil)
}

func (c *call) selects(name string) bool {
	return len(c.opts.Releases) == 0 || slices.Contains(c.opts.Releases, name)
}

func (s *site) connect(opts Options) error {
	config, err := opts.Contexts.Config(s.context.text)
	if err != nil && s.context.text != "" {
		return resource.Problems{{Source: s.context.at, Message: fmt.Sprintf("cluster %q: %v", s.name.text, err)}}
	}
	if err == nil {
		s.deployer, err = deploy.New(config, opts.Config)
	}
	if err == nil {
		s.cluster, err = kube.New(config, kube.Options{QPS: opts.Config.QPS, Logger: opts.Config.Logger})
	}
	return err
}

// survey connects to each cluster, and reads the stack's record there.
func (c *call) survey(ctx context.Context) error {
	for _, s := range c.sites {
		if err := s.connect(c.opts); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.opts.Timeout, deploy.DefaultTimeout))
	defer cancel()
	err := cmp.Or(parallel.Map(c.sites, func(s *site, _ int) error {
		err := c.read(ctx, s)
		if bare, ok := kube.Unreachable(err); ok {
			err = bare
		}
		if err != nil && s.name.text != "" {
			return fmt.Errorf("cluster %s: %w", s.name.text, err)
		}
		return err
	})...)
	if err != nil {
		return err
	}
	return c.checkDistinct()
}

func (c *call) read(ctx context.Context, s *site) error {
	data, err := s.cluster.ReadStack(ctx, s.home.Namespace, c.Name())
	if err == nil && data == nil && c.goal == deploying {
		s.homeless, err = s.cluster.LacksNamespace(ctx, s.home.Namespace)
	}
	if err == nil && len(c.sites) > 1 {
		s.identity, err = s.cluster.Identity(ctx)
	}
	if err != nil {
		return err
	}
	listed, err := decodeRecord(data, s.home.Namespace, c.Name())
	if s.listed = listed.Releases; err != nil {
		return err
	}
	left := lo.Reject(s.listed, func(e entry, _ int) bool {
		return slices.ContainsFunc(s.wanted, func(in *instance) bool { return in.target == e.on(s.home.Cluster) })
	})
	if len(left) == 0 {
		return nil
	}
	stored, err := s.cluster.ListStacks(ctx, s.home.Namespace)
	if err != nil {
		return err
	}
	others := lo.FilterMap(stored, func(data []byte, _ int) (record, bool) {
		other, err := decodeRecord(data, "", "")
		return other, err == nil && (other.Name != c.Name() || other.Namespace != s.home.Namespace)
	})
	for _, e := range left {
		_, err := s.deployer.History(ctx, deploy.Release{Name: e.Name, Namespace: e.Namespace})
		if err != nil && !errors.Is(err, release.ErrNotFound) {
			return err
		}
		claimant, _ := lo.Find(others, func(other record) bool { return slices.ContainsFunc(other.Releases, e.is) })
		s.departed = append(s.departed, departure{e, err == nil, claimant.Name})
	}
	return nil
}

// checkDistinct refuses two contexts that lead to one record or one release: each would undo the other.
func (c *call) checkDistinct() error {
	owners := map[operation.Target]*site{}
	for _, s := range c.sites {
		for _, t := range append(lo.Map(s.wanted, func(in *instance, _ int) operation.Target { return in.target }), s.home) {
			if t.Cluster = s.identity; owners[t] != nil {
				return resource.Problems{{Source: s.context.at, Message: fmt.Sprintf(
					"clusters %q and %q are the same cluster, and both use its namespace %q", owners[t].name.text, s.name.text, t.Namespace)}}
			}
			owners[t] = s
		}
	}
	return nil
}

// compose decides what happens to each release, and to each record.
func (c *call) compose() {
	c.joint.Clusters = lo.SliceToMap(c.sites, func(s *site) (string, *deploy.Deployer) { return s.name.text, s.deployer })
	c.joint.Recorder = recorder(lo.KeyBy(c.sites, func(s *site) string { return s.name.text }))
	for _, s := range c.sites {
		put, drop := amendment{Stack: c.Name()}, amendment{Stack: c.Name()}
		c.addWanted(s, &put, &drop)
		c.addDeparted(s, &drop)
		title := "record " + text.Count(len(put.Put), "release") + " in stack " + c.Name()
		if put.CreateNamespace = put.CreateNamespace && s.homeless; put.CreateNamespace {
			title += ", and create namespace " + s.home.Namespace + " for that"
		}
		c.joint.Listings = append(c.joint.Listings, builder.Listing{
			Home: s.home, Missing: s.homeless, Create: put.CreateNamespace,
			Begin: put.operation(s.home, operation.PhaseBegin, title),
			End:   drop.operation(s.home, operation.PhaseEnd, "take "+text.Count(len(drop.Drop), "release")+" out of stack "+c.Name()),
		})
	}
}

func (c *call) addWanted(s *site, put, drop *amendment) {
	needed := map[string]bool{}
	for _, in := range s.wanted {
		for _, need := range in.after {
			needed[need.text] = needed[need.text] || c.selects(in.name.text)
		}
	}
	for _, in := range s.wanted {
		m := c.memberOf(in)
		e := entry{in.target.Release, in.target.Namespace, lo.Map(in.after, func(need word, _ int) string { return need.text })}
		before, listed := lo.Find(s.listed, e.is)
		switch selected := c.selects(e.Name); {
		case c.goal == uninstalling && selected:
			if m.Task = deploy.TaskUninstall; listed {
				drop.Drop = append(drop.Drop, before)
			}
		case c.goal == uninstalling:
			continue
		case selected:
			if put.CreateNamespace = put.CreateNamespace || m.Shape.CreateNamespace; !listed || !slices.Equal(before.Needs, e.Needs) {
				put.Put = append(put.Put, e)
			}
		default:
			m.Task = lo.Ternary(needed[e.Name], deploy.TaskAwait, deploy.TaskNone)
		}
		c.joint.Members = append(c.joint.Members, m)
	}
}

func (c *call) memberOf(in *instance) deploy.Member {
	shape := c.opts.Shape
	shape.CreateNamespace, shape.Adopt = shape.CreateNamespace || in.shape.CreateNamespace, shape.Adopt || in.shape.Adopt
	shape.SkipWait, shape.AllowDelete = slices.Concat(shape.SkipWait, in.shape.SkipWait), slices.Concat(shape.AllowDelete, in.shape.AllowDelete)
	shape.CreateNamespace, shape.Policy = shape.CreateNamespace && c.goal == deploying, slices.Concat(shape.Policy, in.rules)
	return deploy.Member{Target: in.target, Task: deploy.TaskDeploy, Input: in.input, Shape: shape, Timeout: in.timeout}
}

func (c *call) addDeparted(s *site, drop *amendment) {
	for _, d := range s.departed {
		m := deploy.Member{Target: d.on(s.home.Cluster), Task: deploy.TaskNone, Shape: c.opts.Shape}
		m.Shape.CreateNamespace = false
		warn := func(news string) {
			c.joint.Warnings = append(c.joint.Warnings, fmt.Sprintf("release %s, in namespace %s, is no longer in the stack file%s", m.Target.Short(), d.Namespace, news))
		}
		switch {
		case !c.selects(d.Name):
		case d.claimant != "":
			warn(fmt.Sprintf(", and is left to stack %q", d.claimant))
			drop.Drop = append(drop.Drop, d.entry)
		case d.installed && c.goal == deploying && !c.opts.PruneReleases:
			warn(" but still installed; --prune-releases uninstalls it")
		default:
			// A run without --prune-releases removes nothing, whatever appears meanwhile.
			m.Task = lo.Ternary(c.goal == uninstalling || c.opts.PruneReleases, deploy.TaskUninstall, deploy.TaskNone)
			drop.Drop = append(drop.Drop, d.entry)
		}
		if d.claimant == "" {
			c.joint.Members = append(c.joint.Members, m)
		}
	}
	// The record knows what a departed release needs, and what has needed it.
	for _, e := range s.listed {
		for _, need := range lo.Ternary(len(s.departed) > 0, s.listed, nil) {
			departed := func(d departure) bool { return d.is(e) || d.is(need) && c.goal == uninstalling }
			if target := e.on(s.home.Cluster); slices.Contains(e.Needs, need.Name) && slices.ContainsFunc(s.departed, departed) {
				c.joint.Needs[target] = append(c.joint.Needs[target], builder.Need{Target: need.on(s.home.Cluster)})
			}
		}
	}
}
