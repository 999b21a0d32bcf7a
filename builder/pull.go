package builder

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource/refs"
)

// puller moves ordinary resources ahead of whatever cannot do without them.
type puller struct {
	*linker
	fansPulled map[int]bool
	position   map[*object]int
}

// pullAhead goes through the levels in order, so a node moves at most once: to the
// first level that needs it. Hooks never move.
func (ln *linker) pullAhead() {
	if len(ln.levels) < 2 {
		return
	}
	p := puller{linker: ln, fansPulled: map[int]bool{}}
	for _, l := range ln.levels {
		for _, n := range l.nodes {
			if n.event != "" {
				p.pull(n, p.needsOf(n, n))
				continue
			}
			for _, essential := range n.essentials {
				if essential.start > n.start {
					p.pull(n, []*node{essential})
				}
			}
		}
	}
}

func (p *puller) needsOf(n, root *node) []*node {
	needs := n.needs[:len(n.needs):len(n.needs)]
	for _, f := range n.fans {
		if p.fansPulled[f] {
			continue
		}
		p.fansPulled[f] = true
		for _, member := range p.refs.Fans[f].Needs {
			if turn := p.objects[member].turn(root.stage); turn != nil {
				needs = append(needs, turn)
			}
		}
	}
	return needs
}

func (p *puller) pull(root *node, queue []*node) {
	for i := 0; i < len(queue); i++ {
		n := queue[i]
		// An object that also runs as an earlier hook cannot have two turns at once.
		if n.pulled || n.event != "" || n.object != nil && n.nodes[0] != n {
			continue
		}
		n.pulled = true
		queue = append(queue, p.needsOf(n, root)...)
		if n.object == nil || n.start <= root.start {
			continue
		}
		n.start, n.phase, n.movedFor = root.start, p.levels[root.start].stage.phase(), root
		if refs.RunsPods(n.Resource) {
			queue = append(queue, p.services(n, root)...)
		}
	}
}

// services links the Services in front of a moved workload: whoever waits for a
// database means to reach it.
func (p *puller) services(workload, root *node) (nodes []*node) {
	if p.position == nil {
		p.position = make(map[*object]int, len(p.objects))
		for i, o := range p.objects {
			p.position[o] = i
		}
	}
	for _, i := range p.refs.Services(p.position[workload.object]) {
		if service := p.objects[i].turn(root.stage); service != nil && service.object != root.object {
			nodes = append(nodes, service)
			p.addLink(link{service, root, false, rankOf(refs.Advisory), why{
				reason: root.ID.String() + " reaches " + workload.ID.String() + " through " + service.ID.String(),
				origin: plan.Inferred, source: service.Source,
			}})
		}
	}
	return nodes
}

func (n *node) move() string {
	return n.ID.String() + " moved ahead for " + n.movedFor.ID.String()
}

// markServed marks each CRD that has objects in the run. Those cannot be written
// until it is established, whatever its tracking says.
func markServed(objects []*object) {
	definitions := map[schema.GroupKind]*object{}
	for _, o := range objects {
		if o.ID.IsCRD() {
			definitions[definedKind(o)] = o
		}
	}
	for _, o := range objects {
		if len(definitions) == 0 {
			return
		}
		if crd := definitions[o.ID.GroupKind()]; crd != nil && len(o.nodes) > 0 {
			for _, n := range crd.nodes {
				n.awaited = true
			}
		}
	}
}
