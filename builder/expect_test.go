package builder_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1", "Widget": "example.com/v1", "Gadget": "other.io/v1",
	"Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "StorageClass": "storage.k8s.io/v1", "NetworkPolicy": "networking.k8s.io/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}

// doc writes one line of YAML for "Kind/name". A part with "=" before any ":" is
// an annotation, and any other a top-level field. A name that ends in "-" is a generateName.
func doc(name string, parts ...string) string {
	kind, name, _ := strings.Cut(name, "/")
	var annotations, fields []string
	for _, part := range parts {
		if key, value, ok := strings.Cut(part, "="); ok && !strings.Contains(key, ":") {
			annotations = append(annotations, fmt.Sprintf("%s: %q", key, value))
		} else {
			fields = append(fields, ", "+part)
		}
	}
	metadata := "name: " + name
	if strings.HasSuffix(name, "-") {
		metadata = "generateName: " + name
	}
	if len(annotations) > 0 {
		metadata += ", annotations: {" + strings.Join(annotations, ", ") + "}"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}%s}", cmp.Or(apiVersions[kind], "v1"), kind, metadata, strings.Join(fields, ""))
}

// load puts the nth document on line 2n.
func load(t tester, docs ...string) []resource.Resource {
	t.Helper()
	set, err := resource.Read("app.yaml", strings.NewReader("---\n"+strings.Join(docs, "\n---\n")))
	if err != nil {
		t.Fatalf("load: %v", err)
	}
	return set.Resources
}

func pods(app, spec string) string {
	return "spec: {template: {metadata: {labels: {app: " + app + "}}, spec: {" + spec + "}}}"
}

func mounts(configMap string) string {
	return pods("x", "volumes: [{configMap: {name: "+configMap+"}}]")
}

func binding(name, account string, annotations ...string) string {
	return doc("RoleBinding/"+name, append(annotations, "roleRef: {kind: Role, name: "+name+"}", "subjects: [{kind: ServiceAccount, name: "+account+"}]")...)
}

func widgetCRD(parts ...string) string {
	return doc("CustomResourceDefinition/widgets.example.com",
		append(parts, "spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}}")...)
}

const (
	preHook  = "helm.sh/hook=pre-install,pre-upgrade"
	postHook = "helm.sh/hook=post-install,post-upgrade"
	tidy     = "helm.sh/hook-delete-policy=hook-succeeded,hook-failed"
	keep     = "helm.sh/resource-policy=keep"
)

func after(target string) string { return "planrun.dev/after=" + target }
func wave(n int) string          { return fmt.Sprint("argocd.argoproj.io/sync-wave=", n) }
func weight(n int) string        { return fmt.Sprint("helm.sh/hook-weight=", n) }

// label is an operation's short name in these tests: "ready Job/migrate@pre-install".
func label(op operation.Operation) string {
	verb := cmp.Or(map[operation.Kind]string{
		operation.TrackReadiness: "ready", operation.TrackAbsence: "gone", operation.TrackPresence: "present",
	}[op.Kind], string(op.Kind))
	switch {
	case op.Kind == operation.RecordRelease:
		return string(op.Status)
	case op.Resource.Kind == "":
		return op.ID
	case op.Settle:
		verb = "settle"
	case op.Cause == operation.CauseCleanup:
		verb = "cleanup-" + verb
	}
	if op.If != "" {
		verb += "?"
	}
	return strings.TrimSuffix(verb+" "+op.Resource.Kind+"/"+op.Resource.Name+"@"+string(op.Hook), "@")
}

// find takes a label, with or without its event, or an id.
func find(t tester, p *plan.Plan, name string) operation.Operation {
	t.Helper()
	var found []operation.Operation
	for _, op := range p.Operations {
		if l := label(op); l == name || op.ID == name || strings.HasPrefix(l, name+"@") {
			found = append(found, op)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d operations are called %q in\n%s", len(found), name, strings.Join(labels(p), "\n"))
	}
	return found[0]
}

func labels(p *plan.Plan, kinds ...operation.Kind) (list []string) {
	for _, op := range p.Operations {
		if len(kinds) == 0 || slices.Contains(kinds, op.Kind) {
			list = append(list, label(op))
		}
	}
	return list
}

func same(t tester, got, want []string) {
	t.Helper()
	if diff := gocmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// writes states every unconditional create, update and delete of the plan.
func writes(t tester, p *plan.Plan, want ...string) {
	t.Helper()
	same(t, slices.DeleteFunc(labels(p, operation.Create, operation.Update, operation.Delete), func(l string) bool { return strings.Contains(l, "?") }), want)
}

// graph states every edge of the plan, as chains "a > b > c". What is the same in
// every plan is left to TestFrame: the last look, and the marks on earlier revisions.
func graph(t tester, p *plan.Plan, chains ...string) {
	t.Helper()
	var got, want []string
	for _, e := range p.Edges {
		from, to := label(find(t, p, e.From)), label(find(t, p, e.To))
		if to == "verify-readiness/end" {
			to = "deployed"
		}
		if from != "verify-readiness/end" && !strings.Contains(from+to, string(operation.MarkRecord)) {
			got = append(got, from+" > "+to)
		}
	}
	for _, chain := range chains {
		names := strings.Split(chain, " > ")
		for i := range names[1:] {
			want = append(want, label(find(t, p, names[i]))+" > "+label(find(t, p, names[i+1])))
		}
	}
	same(t, got, want)
}

func descendants(p *plan.Plan, from string) map[string]bool {
	// A plan lists its edges in the order of their starts.
	reached := map[string]bool{}
	for _, e := range p.Edges {
		if e.From == from || reached[e.From] {
			reached[e.To] = true
		}
	}
	return reached
}

// ordered checks chains "a > b > c", in which each follows the last by some path.
// "a | b" says that b does not follow a.
func ordered(t tester, p *plan.Plan, chains ...string) {
	t.Helper()
	for _, chain := range chains {
		names, want := strings.Split(chain, " > "), true
		if len(names) == 1 {
			names, want = strings.Split(chain, " | "), false
		}
		for i := range names[1:] {
			if descendants(p, find(t, p, names[i]).ID)[find(t, p, names[i+1]).ID] != want {
				t.Errorf("%q follows %q: got %v, want %v", names[i+1], names[i], !want, want)
			}
		}
	}
}

func edge(t tester, p *plan.Plan, from, to string) plan.Edge {
	t.Helper()
	from, to = find(t, p, from).ID, find(t, p, to).ID
	at := slices.IndexFunc(p.Edges, func(e plan.Edge) bool { return e.From == from && e.To == to })
	if at < 0 {
		t.Fatalf("no edge from %s to %s", from, to)
	}
	return p.Edges[at]
}

func changed(t tester, p *plan.Plan, name string, effect plan.Effect, reason ...string) {
	t.Helper()
	at := slices.IndexFunc(p.Changes, func(c plan.Change) bool { return c.Resource.Kind+"/"+c.Resource.Name == name })
	if at < 0 || p.Changes[at].Effect != effect {
		t.Fatalf("%s: want effect %s in %+v", name, effect, p.Changes)
	}
	holds(t, p.Changes[at].Reason, reason...)
}

func warned(t tester, p *plan.Plan, parts ...string) {
	t.Helper()
	holds(t, strings.Join(p.Warnings, "\n"), parts...)
}

func holds(t tester, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
