package builder

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// stage is a phase in which objects are written.
type stage int8

const (
	stagePre stage = iota
	stageMain
	stagePost
	stageFailure
)

// events gives, by action, the hook event of each stage.
var events = map[resource.Action][3]resource.Event{
	resource.Install:   {resource.PreInstall, resource.Sync, resource.PostInstall},
	resource.Upgrade:   {resource.PreUpgrade, resource.Sync, resource.PostUpgrade},
	resource.Rollback:  {resource.PreRollback, resource.Sync, resource.PostRollback},
	resource.Uninstall: {resource.PreDelete, "", resource.PostDelete},
	resource.Test:      {"", resource.OnTest, ""},
}

func stageOf(event resource.Event) stage {
	switch event {
	case resource.PreInstall, resource.PreUpgrade, resource.PreRollback, resource.PreDelete:
		return stagePre
	case resource.PostInstall, resource.PostUpgrade, resource.PostRollback, resource.PostDelete:
		return stagePost
	case resource.OnFailure:
		return stageFailure
	}
	return stageMain
}

func (s stage) phase() operation.Phase {
	return [...]operation.Phase{operation.PhasePre, operation.PhaseMain, operation.PhasePost, operation.PhasePost}[s]
}

// node is one turn of an object: as a hook for one event, as an ordinary resource,
// or to be deleted. A node without an object is a barrier or an external wait.
type node struct {
	*object
	event resource.Event
	stage stage
	// phase is that of the stage in which the node starts.
	phase operation.Phase
	// level is where the node belongs. It starts at an earlier one if it was moved for another.
	level, start int
	// end is the level that ends with it: its own, or for an unweighted node the stage's last.
	end      int
	movedFor *node

	// needs, fans and essentials are what a hook pulls ahead; anything pulls its essentials.
	needs, essentials []*node
	fans              []int
	pulled            bool
	// subjects are the nodes that its readiness is about, as a canary's is about its target.
	subjects []*node
	// consumers are the nodes whose pods mount this claim.
	consumers []*node
	// unbound marks a claim that stays pending until it is mounted; mayBeUnbound also
	// one whose class is not known.
	unbound, mayBeUnbound bool

	// required nodes are waited for even if non-blocking, and awaited ones even if untracked.
	required, awaited bool
	// declared marks an end of a declared link, follows its later end, and present the
	// earlier end of one that asks only for existence.
	declared, follows, present bool
	// idle nodes have nothing to do, and finished ones are known to end before their level does.
	idle, finished bool
	// doomed nodes delete their object.
	doomed bool
	// early is the level with which a deletion starts, if it is not to wait for the rest.
	early *level

	// The vertices, or none: the node's first operation, its write, its wait for
	// readiness, and what the next level waits for.
	first, write, ready, done int
}

func newNode(o *object, event resource.Event) *node {
	return &node{object: o, event: event, stage: stageOf(event), phase: stageOf(event).phase(), first: none, write: none, ready: none, done: none}
}

// manifest is the definition of the object that this turn applies.
func (n *node) manifest() *resource.Resource { return n.At(n.event) }

func (n *node) serial() bool { return n.event != "" && n.manifest().Policy.Serial }

// crdWeight puts a chart's crds/ before every hook. As in Helm, a pod may count on them without saying so.
const crdWeight = math.MinInt

func (n *node) weight() int {
	if n.Policy.Unowned {
		return crdWeight
	}
	return n.manifest().Policy.Weight
}

// level is a set of nodes that run side by side: a weight within a stage, or one Helm hook.
type level struct {
	stage  stage
	weight int
	nodes  []*node
	// gate is the vertex after which the level starts, or none.
	gate  int
	entry why
	// late holds waits that an earlier level left for this one to end with.
	late []int
	// externals are the waits for outside objects that start with the level.
	externals []int
}

// schedule gives each object its turns in this run, and sorts those into levels.
func schedule(a attempt, objects []*object) []*level {
	nodes, byStage := make([]*node, 0, len(objects)), events[a.action]
	for _, o := range objects {
		if o.aside {
			continue
		}
		if o.Policy.Skip {
			continue
		}
		for s, event := range byStage {
			switch {
			case o.Policy.Unowned:
				if stage(s) == stagePre {
					n := newNode(o, "")
					n.stage, n.phase = stagePre, stagePre.phase()
					o.nodes = append(o.nodes, n)
				}
			case !a.repeat && !a.noHooks && slices.Contains(o.Policy.Hooks, event):
				o.nodes = append(o.nodes, newNode(o, event))
			case stage(s) == stageMain && a.ordinary(o):
				o.nodes = append(o.nodes, newNode(o, ""))
			}
		}
		nodes = append(nodes, o.nodes...)
	}
	levels := levelsOf(nodes, true)
	spanStages(levels, nodes)
	return levels
}

// spanStages frees each unweighted node from the levels of its stage.
func spanStages(levels []*level, nodes []*node) {
	var first, last [stageFailure + 1]int
	for i, l := range levels {
		if last[l.stage] = i; i == 0 || levels[i-1].stage != l.stage {
			first[l.stage] = i
		}
	}
	for _, n := range nodes {
		if n.Policy.Unweighted {
			n.start, n.end = first[n.stage], last[n.stage]
		}
	}
}

// ordinary reports whether the object belongs to this run's main phase.
func (a *attempt) ordinary(o *object) bool {
	switch {
	case a.action == resource.Uninstall:
		return false
	case len(o.Policy.On) == 0:
		return len(o.Policy.Hooks) == 0
	case a.repeat && (o.entry == nil || o.entry.UID == ""):
		// The revision did not apply it, and a repeat is not another upgrade.
		return false
	}
	return slices.Contains(o.Policy.On, a.action)
}

// levelsOf sorts nodes by stage and weight. With oneByOne, serial hooks follow
// the rest of their weight, each in a level of its own.
func levelsOf(nodes []*node, oneByOne bool) []*level {
	alone := func(n *node) bool { return oneByOne && n.serial() }
	type key struct {
		stage  stage
		weight int
	}
	shared := map[key]*level{}
	var levels []*level
	for _, n := range nodes {
		k := key{n.stage, n.weight()}
		l := shared[k]
		if l == nil || alone(n) {
			l = &level{stage: k.stage, weight: k.weight, gate: none}
			levels = append(levels, l)
			if !alone(n) {
				shared[k] = l
			}
		}
		l.nodes = append(l.nodes, n)
	}
	slices.SortFunc(levels, func(x, y *level) int {
		p, q := x.nodes[0], y.nodes[0]
		switch order := cmp.Or(cmp.Compare(x.stage, y.stage), cmp.Compare(x.weight, y.weight)); {
		case order != 0:
			return order
		case !alone(p):
			return -1
		case !alone(q):
			return 1
		}
		return cmp.Or(cmp.Compare(p.givenID().Name, q.givenID().Name), cmp.Compare(helmRank(p.ID.Kind), helmRank(q.ID.Kind)), p.ID.Compare(q.ID))
	})
	for i, l := range levels {
		for _, n := range l.nodes {
			n.level, n.start, n.end = i, i, i
		}
	}
	return levels
}

// key names the level in the ids of barriers.
func (l *level) key() string {
	if l.weight == crdWeight {
		return "crds"
	}
	n := l.nodes[0]
	key := cmp.Or(string(n.event), "main")
	if l.stage == stageMain {
		key = "main"
	}
	if key += "/weight/" + strconv.Itoa(l.weight); n.serial() && len(l.nodes) == 1 {
		return key + "/" + operation.ID("", "", n.ID)
	}
	return key
}

// turn gives the node that something in stage s depends on: the object's latest
// up to that stage, else its first, else nil.
func (o *object) turn(s stage) *node {
	var turn *node
	for _, n := range o.nodes {
		if turn == nil || n.stage <= s {
			turn = n
		}
	}
	return turn
}
