// Package refs finds what the objects of a set say about each other, and so
// which should come first. A reference to something outside the set is no result.
package refs

import (
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// Strength says which reference gives way in a cycle: the weakest.
type Strength int

// The strengths, weakest first.
const (
	// Admission puts an object after a webhook that would be asked about it.
	Admission Strength = iota
	// Advisory orders are better kept, but the cluster converges without them.
	Advisory
	// Backend puts whatever calls a server after that server.
	Backend
	// Needed references keep an object from working until they are met.
	Needed
	// Essential references make the server refuse the object until they are met.
	Essential
)

// Rule is what a reference asks for.
type Rule struct {
	Strength Strength
	// Ready asks for more than existence.
	Ready bool
	// Pulls marks what a hook cannot do without, and so moves ahead of that hook.
	Pulls bool
	// Subject marks what the user's readiness is about, so that even an unchanged user is judged only after it is written.
	Subject bool
	// Reason reads as a clause about the user: "mounts ConfigMap shop/settings".
	Reason string
}

// Ref puts one object after another. Both are indexes into the set.
type Ref struct {
	Need, User int
	Rule
}

// Fan puts each of many objects after each of many others.
type Fan struct {
	// Key is unique within a set, and Title names the Needs for people.
	Key, Title   string
	Needs, Users []int
	Rule
}

// Graph holds the references within a set, in an order that depends only on the set's.
type Graph struct {
	Refs []Ref
	Fans []Fan

	objects []*resource.Resource
	byID    map[resource.ID]int
	// pods holds each object's pod template, if it has one.
	pods []pod
	// kinds holds the CRD of each kind, and groups the APIService of each group version.
	kinds     map[groupKind]definition
	groups    map[string]int
	producers map[resource.ID]int
	fans      map[string]int
	// unmet marks workloads that mount something which nothing in the set declares.
	unmet     map[int]bool
	byName    map[string][]resource.ID
	labelled  map[podLabel][]int
	selecting map[int][]int
}

// definition is a CRD of the set.
type definition struct {
	resource.CRD
	index int
}

// Find reads the references of resolved objects. verb gives the admission
// operation that an object is about to undergo, CREATE or UPDATE; nil means any.
func Find(objects []*resource.Resource, verb func(object int) string) *Graph {
	g := &Graph{
		Refs:    make([]Ref, 0, len(objects)),
		objects: objects, byID: make(map[resource.ID]int, len(objects)), pods: make([]pod, len(objects)),
		kinds: map[groupKind]definition{}, groups: map[string]int{}, producers: map[resource.ID]int{},
		fans: map[string]int{}, unmet: map[int]bool{},
	}
	for i, r := range objects {
		g.byID[r.ID] = i
		g.pods[i] = podOf(r)
	}
	for i, r := range objects {
		if offer := offers[kindOf(r.ID)]; offer != nil {
			offer(g, i)
		}
	}
	for i := range objects {
		g.containers(i)
		if g.pods[i].spec != nil {
			g.podNeeds(i)
		}
	}
	// Pod templates are read first: a webhook's order depends on whether its backend uses a Secret that is not in the set.
	for i, r := range objects {
		if need := needs[kindOf(r.ID)]; need != nil {
			need(g, i)
		} else if !fields.Builtin(r.ID.Group) && offers[kindOf(r.ID)] == nil {
			g.customNeeds(i)
		}
	}
	g.canaries()
	g.admission(verb)
	return g
}

// containers puts an object after its Namespace and after whatever serves its kind.
func (g *Graph) containers(i int) {
	r := g.objects[i]
	if r.ID.Namespace != "" {
		g.refer(i, resource.ID{Kind: "Namespace", Name: r.ID.Namespace}, "lives in", Rule{Strength: Essential, Pulls: true})
	}
	served := Rule{Strength: Essential, Ready: true, Pulls: true}
	if crd, ok := g.kinds[kindOf(r.ID)]; ok {
		g.add(i, crd.index, "is of a kind defined by", served)
		g.conversion(i, crd)
	} else if api, ok := g.groups[r.Object.GetAPIVersion()]; ok {
		g.add(i, api, "is of a kind served by", served)
	}
}

// Defines reports whether a CRD or an APIService of the set provides the object's kind.
func (g *Graph) Defines(object int) bool {
	r := g.objects[object]
	_, crd := g.kinds[kindOf(r.ID)]
	_, api := g.groups[r.Object.GetAPIVersion()]
	return crd || api
}

// refer adds a reference if its target is in the set, and reports whether it is.
func (g *Graph) refer(user int, target resource.ID, verb string, rule Rule) bool {
	need, ok := g.byID[target]
	if ok {
		g.add(user, need, verb, rule)
	}
	return ok
}

func (g *Graph) add(user, need int, verb string, rule Rule) {
	if need != user {
		rule.Reason = verb + " " + g.objects[need].ID.String()
		g.Refs = append(g.Refs, Ref{Need: need, User: user, Rule: rule})
	}
}

// fan returns the fan with that key, making it if need be. The pointer holds
// until the next call.
func (g *Graph) fan(key, title, verb string, rule Rule) *Fan {
	at, ok := g.fans[key]
	if !ok {
		at = len(g.Fans)
		g.fans[key] = at
		rule.Reason = verb + " " + title
		g.Fans = append(g.Fans, Fan{Key: key, Title: title, Rule: rule})
	}
	return &g.Fans[at]
}

// join makes an object a user of a fan, if there is such a fan.
func (g *Graph) join(user int, key string) {
	if at, ok := g.fans[key]; ok {
		g.Fans[at].Users = appendOnce(g.Fans[at].Users, user)
	}
}

// appendOnce relies on objects being visited one at a time, so that repeats are adjacent.
func appendOnce(list []int, i int) []int {
	if len(list) > 0 && list[len(list)-1] == i {
		return list
	}
	return append(list, i)
}

func (g *Graph) body(i int) fields.Map { return g.objects[i].Object.Object }
