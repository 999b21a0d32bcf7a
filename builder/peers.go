package builder

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// Peer is one release of a stack, as the others on its cluster see it.
type Peer struct {
	Target operation.Target
	// Resources are the objects that it wants, resolved. A release that is
	// uninstalled, or that has left the stack, wants none.
	Resources []resource.Resource
	// Unknown marks a release whose input has not been read.
	// Unreadable says that reading it has failed. No other release then prunes, since it may want the object.
	Unknown, Unreadable bool
	// Idle marks a release that this run does not write.
	Idle bool
}

// Peers says which release of a stack wants which object on one cluster. It
// lets an object move from one release to another, and a release use the CRDs of
// another. A nil Peers is that of a release on its own.
type Peers struct {
	releases map[operation.Target]*Peer
	claims   map[resource.ID][]claim
	// scopes holds the kinds that the releases' CRDs define, and aggregated the groups of their APIServices.
	scopes     resource.Scopes
	aggregated map[string]bool
	unreadable []*Peer
}

// claim is one release's manifest of an object.
type claim struct {
	*Peer
	manifest *resource.Resource
}

// NewPeers takes the releases of one cluster, each after those that it needs. Its
// error is a [resource.Problems] with the objects that are in two of them, beside
// which the Peers are still returned.
func NewPeers(releases []Peer) (*Peers, error) {
	p := &Peers{releases: map[operation.Target]*Peer{}, claims: map[resource.ID][]claim{}, scopes: resource.Scopes{}, aggregated: map[string]bool{}}
	for _, peer := range releases {
		for _, r := range peer.Resources {
			if r.ID.IsCRD() && managed(r.Policy) {
				crd, _ := resource.ParseCRD(r.Object)
				p.scopes[crd.GroupKind] = crd.Namespaced
			} else if r.ID.Group == "apiregistration.k8s.io" {
				p.aggregated[fields.Map(r.Object.Object).Text("spec", "group")] = true
			}
		}
	}
	var problems resource.Problems
	for _, peer := range releases {
		peer.Resources = p.Settle(peer.Resources)
		if p.releases[peer.Target] = &peer; peer.Unreadable {
			p.unreadable = append(p.unreadable, &peer)
		}
		for i := range peer.Resources {
			if r := &peer.Resources[i]; managed(r.Policy) && r.Object.GetName() != "" {
				problems = append(problems, p.add(claim{&peer, r})...)
			}
		}
	}
	if len(problems) > 0 {
		return p, problems
	}
	return p, nil
}

func (p *Peers) add(c claim) resource.Problems {
	r := c.manifest
	rival, contested := lo.Find(p.claims[r.ID], func(other claim) bool {
		same := guard.IsNamespace(r.ID) && r.Digest() == other.manifest.Digest()
		return !same && !r.Policy.Unowned && !other.manifest.Policy.Unowned
	})
	if p.claims[r.ID] = append(p.claims[r.ID], c); !contested {
		return nil
	}
	advice := lo.Ternary(guard.IsNamespace(r.ID), "make the two the same, or leave it to one", "an object belongs to one release, so remove or rename one")
	return resource.Problems{{Source: r.Source, Object: r.ID, Message: fmt.Sprintf(
		"is in release %q, and in release %q too (%s); %s", c.Target.Release, rival.Target.Release, rival.manifest.Source, advice)}}
}

// Settle takes the namespace from each resource whose kind another release's CRD
// makes cluster-scoped. The cluster cannot tell that before the CRD is there.
func (p *Peers) Settle(resources []resource.Resource) []resource.Resource {
	misplaced := func(r resource.Resource) bool {
		namespaced, defined := p.scopes[r.ID.GroupKind()]
		return defined && !namespaced && r.ID.Namespace != ""
	}
	if p == nil || !slices.ContainsFunc(resources, misplaced) {
		return resources
	}
	return lo.Map(resources, func(r resource.Resource, _ int) resource.Resource {
		if misplaced(r) {
			set, _ := resource.Resolve([]resource.Resource{r}, "", p.scopes) // One resource repeats no other.
			return set.Resources[0]
		}
		return r
	})
}

// TouchesOthers reports whether a release's plan depends on what the other
// releases want: it would prune an object, or wants one that another release has.
func TouchesOthers(in Input) bool {
	wanted := lo.SliceToMap(in.Resources, func(r resource.Resource) (resource.ID, bool) { return r.ID, true })
	for id, live := range lo.FromPtr(in.Snapshot).Objects {
		owner, namespace := guard.Owner(live)
		if ours := owner == in.Name && namespace == in.Namespace; owner != "" && ours != wanted[id] {
			return true
		}
	}
	return false
}

// defines reports whether some release brings the object's kind.
func (p *Peers) defines(id resource.ID) bool {
	return p != nil && (lo.HasKey(p.scopes, id.GroupKind()) || p.aggregated[id.Group])
}

func (r *run) self() operation.Target {
	return operation.Target{Cluster: r.in.Cluster, Namespace: r.in.Namespace, Release: r.in.Name}
}

// holder returns the other release of the stack that owns the live object, or nil.
func (r *run) holder(o *object) *Peer {
	if r.in.Peers == nil || o.ours {
		return nil
	}
	name, namespace := guard.Owner(o.live)
	return r.in.Peers.releases[operation.Target{Cluster: r.in.Cluster, Namespace: namespace, Release: name}]
}

// inherits reports whether the object's owner is a release of the stack that no longer wants it.
func (r *run) inherits(o *object) bool {
	owner := r.holder(o)
	return owner != nil && !owner.Unknown && !slices.ContainsFunc(r.in.Peers.claims[o.ID], func(c claim) bool { return c.Peer == owner })
}

// bequest says why an object that this release lets go is left for another, or is "".
func (r *run) bequest(o *object) string {
	if r.in.Peers == nil {
		return ""
	}
	if heir, found := lo.Find(r.in.Peers.claims[o.ID], func(c claim) bool { return c.Target != r.self() }); found {
		return fmt.Sprintf("it moves to release %q", heir.Target.Release)
	}
	// After an uninstall there is no later run that could prune it.
	if other, found := lo.Find(r.in.Peers.unreadable, func(p *Peer) bool { return p.Target != r.self() }); found && r.action != resource.Uninstall {
		return fmt.Sprintf("it may be moving to release %q, which cannot be rendered now; a later run prunes it if not", other.Target.Release)
	}
	return ""
}

// lender names the release that writes, in this one's place, an object that both
// may have: a Namespace, or a CRD that is in this one's crds/. It is "" if there is none.
func (r *run) lender(o *object) string {
	namespace := guard.IsNamespace(o.ID)
	switch owner, _ := guard.Owner(o.live); {
	case o.ours || !namespace && (!o.Policy.Unowned || o.exists):
		return ""
	// A revision that a stack made may share its Namespace, and can be restored without the stack.
	case owner != "" && !r.inherits(o) && (r.holder(o) != nil || r.fromHistory()):
		return owner
	case r.in.Peers == nil:
		return ""
	}
	first, found := lo.Find(r.in.Peers.claims[o.ID], func(c claim) bool { return !c.Idle && !c.manifest.Policy.Unowned })
	if !found || first.Target == r.self() {
		return ""
	}
	return first.Target.Release
}
