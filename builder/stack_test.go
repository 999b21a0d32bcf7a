package builder_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// member is a release of a stack in namespace shop: "cluster/name", or a name alone.
type member struct {
	name, needs string
	docs        []string
}

func targetOf(name string) operation.Target {
	cluster, release, ok := strings.Cut(name, "/")
	if !ok {
		cluster, release = "", name
	}
	return operation.Target{Cluster: cluster, Namespace: lo.Ternary(release == "", "", "shop"), Release: release}
}

func peer(t *testing.T, name string, docs ...string) builder.Peer {
	t.Helper()
	return builder.Peer{Target: targetOf(name), Resources: newWorld(t).resolve(load(t, docs...))}
}

// stackOf plans each member's first install. One without manifests has no part, and one named "cluster/" is that cluster.
func stackOf(t *testing.T, members ...member) builder.Stack {
	t.Helper()
	s := builder.Stack{Needs: map[operation.Target][]builder.Need{}}
	for _, m := range members {
		target := targetOf(m.name)
		s.Needs[target] = lo.Map(strings.Fields(m.needs), func(need string, _ int) builder.Need { return builder.Need{Target: targetOf(need)} })
		if resources := peer(t, m.name, m.docs...).Resources; len(resources) > 0 {
			p := newWorld(t).checked(builder.Deploy(builder.Input{Name: target.Release, Namespace: "shop", Cluster: target.Cluster, Resources: resources}))
			s.Parts = append(s.Parts, builder.Part{Plan: p, Resources: resources})
		}
	}
	return s
}

// joined checks pairs such as "a: ready Job/x > b: start", in which the second follows the first, or with "|" does not.
func joined(t *testing.T, s builder.Stack, pairs ...string) {
	t.Helper()
	p := newWorld(t).checked(builder.Join(s))
	id := func(name string) string {
		op, found := lo.Find(p.Operations, func(op operation.Operation) bool {
			short := map[operation.Kind]string{operation.StartRelease: "start", operation.RecordStack: "list"}[op.Kind]
			return name == op.Target.Short()+": "+lo.CoalesceOrEmpty(short, label(op))
		})
		if !found {
			t.Fatalf("there is no operation %q", name)
		}
		return op.ID
	}
	for _, pair := range pairs {
		from, to, want := strings.Cut(pair, " > ")
		if !want {
			from, to, _ = strings.Cut(pair, " | ")
		}
		if descendants(p, id(from))[id(to)] != want {
			t.Errorf("%s does not hold", pair)
		}
	}
}

func one(name string) []string { return []string{doc("ConfigMap/" + name)} }

func TestStackFollowsItsNeeds(t *testing.T) {
	s := stackOf(t, member{"db", "", one("db")}, member{"off", "db", nil}, member{"api", "off", one("api")}, member{"free", "", one("free")})
	joined(t, s, "db: deployed > api: start", "db: start | free: deployed", "free: start | api: deployed")
	s.Reverse = true
	joined(t, s, "api: deployed > db: start", "db: start | api: start")

	s = stackOf(t, member{"test/", "", nil}, member{"qa/", "test/", nil}, member{"prod/", "qa/", nil},
		member{"test/a", "", one("a")}, member{"test/b", "", one("b")}, member{"prod/a", "", one("a")})
	home := operation.Target{Cluster: "prod", Namespace: "shop"}
	s.Listings = []builder.Listing{{Home: home, Begin: operation.Operation{ID: "list", Kind: operation.RecordStack, Target: home}}}
	joined(t, s, "test/b: deployed > prod: list", "prod: list > prod/a: start", "test/a: start | test/b: start")
	s.Reverse, s.Listings = true, nil
	joined(t, s, "prod/a: deployed > test/b: start")
}

func TestStackInfersEdgesBetweenReleases(t *testing.T) {
	widget := "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}"
	webhook := doc("ValidatingWebhookConfiguration/check", "webhooks: [{rules: [{apiGroups: [example.com], resources: [widgets], operations: ['*']}]}]")
	s := stackOf(t,
		member{"app", "", []string{widget, doc("ConfigMap/alone"), doc("Deployment/web", mounts("settings"))}},
		member{"operator", "", []string{widgetCRD(), webhook, doc("Deployment/slow")}},
		member{"base", "", []string{doc("Namespace/shop"), doc("ConfigMap/settings")}})
	joined(t, s,
		"operator: ready CustomResourceDefinition/widgets.example.com > app: create Widget/w",
		"operator: create ValidatingWebhookConfiguration/check > app: create Widget/w",
		"base: create ConfigMap/settings > app: create Deployment/web", "base: create Namespace/shop > operator: start",
		"operator: ready Deployment/slow | app: deployed", "base: create ConfigMap/settings | app: create ConfigMap/alone",
		"operator: start > app: start")
	s.Reverse = true
	joined(t, s, "app: deployed > operator: start", "operator: deployed > base: start")

	// Releases that use each other lock in one order, whatever that of the file.
	a, b := member{"a", "", append(one("a"), doc("Deployment/a", mounts("b")))}, member{"b", "", append(one("b"), doc("Deployment/b", mounts("a")))}
	for _, s := range []builder.Stack{stackOf(t, a, b), stackOf(t, b, a)} {
		joined(t, s, "a: start > b: start", "b: create ConfigMap/b > a: create Deployment/a", "a: create ConfigMap/a > b: create Deployment/b")
	}
	// An order that the cluster can do without gives way to needs, and one that it cannot is a cycle.
	b.needs = "a"
	joined(t, stackOf(t, a, b), "a: deployed > b: start")
	_, err := builder.Join(stackOf(t, member{"app", "", []string{widget}}, member{"operator", "app", []string{widgetCRD()}}))
	if !errors.Is(err, resource.ErrInvalid) {
		t.Fatalf("got %v", err)
	}
	holds(t, err.Error(), "cycle", "create Widget shop/w, of release app", "operator needs app")
}

func TestObjectInTwoReleases(t *testing.T) {
	crds := func(name string) builder.Peer {
		p := peer(t, name, widgetCRD())
		p.Resources[0].Policy.Unowned = true
		return p
	}
	hook := doc("Job/migrate-", preHook)
	for want, peers := range map[string][]builder.Peer{
		`ConfigMap shop/x: is in release "b", and in release "a" too (app.yaml:2)`: {peer(t, "a", doc("ConfigMap/x")), peer(t, "b", doc("ConfigMap/x"))},
		"make the two the same": {peer(t, "a", doc("Namespace/team")), peer(t, "b", doc("Namespace/team", "a=b"))},
		"":                      {crds("a"), crds("b"), peer(t, "c", widgetCRD(), doc("Namespace/team"), hook), peer(t, "d", doc("Namespace/team"), hook)},
	} {
		if _, err := builder.NewPeers(peers); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestObjectMovesBetweenReleases(t *testing.T) {
	stays, moves := doc("ConfigMap/stays"), doc("ConfigMap/moves")
	among := func(others ...builder.Peer) option {
		return func(in *builder.Input) { in.Peers = lo.Must(builder.NewPeers(others)) }
	}
	giver := newWorld(t)
	giver.deploy(load(t, stays, moves))
	p := giver.plan(load(t, stays), among(peer(t, "app", stays), peer(t, "other", moves)))
	changed(t, p, "ConfigMap/moves", plan.Kept, `moves to release "other"`)
	writes(t, p)

	taker := newWorld(t)
	taker.put(load(t, moves), ownedBy("other", "shop"))
	p = taker.plan(load(t, moves), among(peer(t, "app", moves), peer(t, "other", stays)))
	changed(t, p, "ConfigMap/moves", plan.Adopted, `moves from release "other"`)
	// Its undo is an uninstall that leaves the object.
	if undo, err := builder.UndoOf(p, p.History); err != nil || undo.Revision != 0 || !undo.Found[taker.id("ConfigMap/moves")] {
		t.Errorf("the undo is %+v, %v", undo, err)
	}
	for _, owner := range []builder.Peer{{Target: targetOf("other"), Unknown: true}, {Target: targetOf("unrelated")}} {
		if _, err := builder.Deploy(taker.input(load(t, moves), []option{among(peer(t, "app", moves), owner)})); err == nil {
			t.Errorf("an object is taken from a release that may still want it, beside %+v", owner)
		}
	}
}

func TestUndoTakesBackOnlyNewRevisions(t *testing.T) {
	w := newWorld(t)
	install := w.deploy(load(t, one("a")...))
	repeat := w.plan(load(t, one("a")...))
	if !builder.Revised(install, install.Simulate()) || builder.Revised(install, &plan.Result{}) || builder.Revised(repeat, repeat.Simulate()) {
		t.Error("only a run that has recorded a revision of its own has revised the release")
	}
	history := release.History(lo.Map([]release.Status{release.Superseded, release.Deployed, release.Failed, release.Failed}, func(s release.Status, i int) release.Summary {
		return release.Summary{Key: release.Key{Revision: i + 1}, Status: s}
	}))
	if got := []int{builder.LimitForUndo(1, history), builder.LimitForUndo(9, history), builder.LimitForUndo(-1, history), builder.LimitForUndo(1, nil)}; !slices.Equal(got, []int{4, 9, -1, 1}) {
		t.Errorf("the history limits that keep the last good revision are %v", got)
	}
}
