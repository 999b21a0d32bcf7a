package refs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/resource"
)

const namespaceNameLabel = "kubernetes.io/metadata.name"

// request is what a webhook's rules are matched against.
type request struct {
	group, version, plural string
	// verb is empty for any operation.
	verb       string
	namespaced bool
}

type webhook struct {
	configuration int
	spec          fields.Map
}

// admission puts each object after the webhook configurations that would be
// asked about it or its pods. Objects with the same configurations share a fan.
func (g *Graph) admission(verb func(int) string) {
	var webhooks []webhook
	for i, r := range g.objects {
		if r.ID.Group == registration {
			for _, spec := range g.body(i).Maps("webhooks") {
				webhooks = append(webhooks, webhook{i, spec})
			}
		}
	}
	if len(webhooks) == 0 {
		return
	}
	byRequest := map[request][]webhook{}
	var matched []int
	match := func(i int, req request, labels fields.Map) {
		candidates, ok := byRequest[req]
		if !ok {
			candidates = slices.DeleteFunc(slices.Clone(webhooks), func(w webhook) bool { return !w.covers(req) })
			byRequest[req] = candidates
		}
		for _, w := range candidates {
			if mayMatch(w.spec.Map("objectSelector"), objectLabels(labels)) && g.mayMatchNamespace(w, i) {
				matched = append(matched, w.configuration)
			}
		}
	}
	for i, r := range g.objects {
		if r.ID.Group == registration {
			continue // the server never asks a webhook about these
		}
		matched = matched[:0]
		req := request{group: r.ID.Group, version: r.Object.GroupVersionKind().Version, plural: g.plural(r.ID), namespaced: r.ID.Namespace != ""}
		if verb != nil {
			req.verb = verb(i)
		}
		match(i, req, g.body(i).Map("metadata", "labels"))
		if g.pods[i].spec != nil {
			match(i, request{version: "v1", plural: "pods", verb: "CREATE", namespaced: true}, g.pods[i].labels)
		}
		if len(matched) > 0 {
			slices.Sort(matched)
			g.admit(i, slices.Compact(matched))
		}
	}
}

func (g *Graph) admit(user int, configurations []int) {
	names := make([]string, len(configurations))
	for at, c := range configurations {
		names[at] = g.objects[c].ID.String()
	}
	title := strings.Join(names, ", ")
	fan := g.fan("webhooks/"+strings.ReplaceAll(strings.Join(names, "+"), " ", "/"), title, "is matched by", Rule{Strength: Admission})
	if fan.Needs == nil {
		fan.Needs = slices.Clone(configurations)
	}
	fan.Users = append(fan.Users, user)
}

func (w webhook) covers(req request) bool {
	otherScope := "Namespaced"
	if req.namespaced {
		otherScope = "Cluster"
	}
	for _, rule := range w.spec.Maps("rules") {
		if rule.Text("scope") != otherScope &&
			rule.Lists("apiGroups", req.group, "*") &&
			rule.Lists("resources", req.plural, req.plural+"/*", "*", "*/*") &&
			(req.verb == "" || rule.Lists("operations", req.verb, "*")) &&
			(w.spec.Text("matchPolicy") != "Exact" || rule.Lists("apiVersions", req.version, "*")) {
			return true
		}
	}
	return false
}

func (g *Graph) plural(id resource.ID) string {
	kind := strings.ToLower(id.Kind)
	guess := kind + "s"
	switch stem, y := strings.CutSuffix(kind, "y"); {
	case kind == "endpoints":
		guess = kind
	case strings.HasSuffix(kind, "s"), strings.HasSuffix(kind, "x"), strings.HasSuffix(kind, "ch"), strings.HasSuffix(kind, "sh"):
		guess = kind + "es"
	case y && strings.TrimRight(stem, "aeiou") == stem:
		guess = stem + "ies"
	}
	if crd, ok := g.kinds[kindOf(id)]; ok {
		return cmp.Or(crd.Plural, guess)
	}
	return guess
}

// labelLookup gives a label's value, and whether the set can tell at all.
type labelLookup func(key string) (value string, has, known bool)

func objectLabels(labels fields.Map) labelLookup {
	return func(key string) (string, bool, bool) {
		value, has := labels[key].(string)
		return value, has, key != marks.ManagedBy && key != marks.Release
	}
}

func (g *Graph) mayMatchNamespace(w webhook, i int) bool {
	selector, id := w.spec.Map("namespaceSelector"), g.objects[i].ID
	name := id.Namespace
	if kindOf(id) == (groupKind{"", "Namespace"}) {
		name = id.Name
	}
	if name == "" || len(selector) == 0 {
		return true
	}
	return mayMatch(selector, func(key string) (string, bool, bool) {
		if key == namespaceNameLabel {
			return name, true, true
		}
		if namespace, ok := g.byID[resource.ID{Kind: "Namespace", Name: name}]; ok {
			return objectLabels(g.body(namespace).Map("metadata", "labels"))(key)
		}
		return "", false, false
	})
}

// mayMatch is false only if a label selector is sure not to match.
func mayMatch(selector fields.Map, lookup labelLookup) bool {
	for key, want := range selector.Map("matchLabels") {
		if value, has, known := lookup(key); known && (!has || want != value) {
			return false
		}
	}
	for _, requirement := range selector.Maps("matchExpressions") {
		value, has, known := lookup(requirement.Text("key"))
		met := true
		switch requirement.Text("operator") {
		case "In":
			met = has && requirement.Lists("values", value)
		case "NotIn":
			met = !has || !requirement.Lists("values", value)
		case "Exists":
			met = has
		case "DoesNotExist":
			met = !has
		}
		if known && !met {
			return false
		}
	}
	return true
}
