package resource

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A dialect is one tool's annotations.
type dialect struct {
	// rules are read from manifests, in this order.
	rules []rule
	// marks are read from live objects too.
	marks []mark
}

// dialects is in rising precedence: where two annotations set the same thing,
// the later dialect has the last word.
var dialects = []dialect{helm, kpt, flux, kapp, argo, werf, planrun}

// A rule reads one annotation into the policy.
type rule struct {
	// key is the annotation's name; a "*" in it stands for a part of the author's choice.
	key  string
	read func(*policyParser, annotation)
	// cosmetic marks an annotation that changes neither order nor deletion, so
	// that a bad value of another tool's is only a warning.
	cosmetic bool
	// alsoLabel is set where the tool takes a label of that name as well.
	alsoLabel bool
}

// annotation is a rule's input.
type annotation struct {
	key, value string
	// variable is what the rule's "*" stands for.
	variable string
	// rank is the rule's index in rules.
	rank  int
	label bool
}

var (
	rules    = lo.FlatMap(dialects, func(d dialect, _ int) []rule { return d.rules })
	allMarks = lo.FlatMap(dialects, func(d dialect, _ int) []mark { return d.marks })

	exactRules, patternRules = indexRules()
)

func indexRules() (exact map[string]int, patterns []int) {
	exact = map[string]int{}
	for rank, r := range rules {
		if strings.Contains(r.key, "*") {
			patterns = append(patterns, rank)
		} else {
			exact[r.key] = rank
		}
	}
	return exact, patterns
}

func findRule(key, value string) (annotation, bool) {
	if rank, ok := exactRules[key]; ok {
		return annotation{key: key, value: value, rank: rank}, true
	}
	for _, rank := range patternRules {
		prefix, suffix, _ := strings.Cut(rules[rank].key, "*")
		if len(key) > len(prefix)+len(suffix) && strings.HasPrefix(key, prefix) && strings.HasSuffix(key, suffix) {
			return annotation{key: key, value: value, variable: key[len(prefix) : len(key)-len(suffix)], rank: rank}, true
		}
	}
	return annotation{}, false
}

// policyParser holds a policy while its annotations are read, and what can
// only be settled once all of them have been.
type policyParser struct {
	Policy
	object              *objectReader
	labels, annotations map[string]string
	// cosmetic is that of the rule being read, and fallback what its warning
	// says happens instead.
	cosmetic bool
	fallback string

	hookWeight    *annotation // helm.sh/hook-weight, which counts only on a hook or for Argo CD
	weightGiven   bool
	hookCleanup   *Cleanup // Helm's and Argo's, which count only on hooks
	cleanup       *Cleanup // werf's and planrun's, which count on any object
	argoHook      bool
	recreateGiven bool
	recreateFinal bool // not to be overruled by a cleanup before creation
	ignored       bool // left alone, whatever its hook annotations say
}

func (o *objectReader) policy(labels, annotations map[string]string) Policy {
	p := policyParser{object: o, labels: labels, annotations: annotations}
	var found []annotation
	for key, value := range annotations {
		if a, ok := findRule(key, value); ok {
			found = append(found, a)
		} else {
			p.checkSpelling(key)
		}
	}
	for key, value := range labels {
		if rank, ok := exactRules[key]; ok && rules[rank].alsoLabel {
			found = append(found, annotation{key: key, value: value, rank: rank, label: true})
		} else {
			p.checkLabel(key)
		}
	}
	slices.SortStableFunc(found, func(a, b annotation) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.key, b.key)) })
	for _, a := range found {
		p.cosmetic = (rules[a.rank].cosmetic || o.mode == rendered) && !strings.HasPrefix(a.key, ownPrefix)
		p.fallback = "it is ignored"
		rules[a.rank].read(&p, a)
	}
	p.cosmetic, p.fallback = o.mode == rendered, "it is ignored"
	marked := readMarks(labels, annotations, func(key, word string) {
		if _, annotated := annotations[key]; !strings.HasPrefix(key, ownPrefix) {
			p.warn(annotation{key: key, label: !annotated}, "unknown value %q; the object is kept, to be safe", word)
		}
	})
	if p.ignored = p.ignored || marked.Frozen; !marked.Frozen {
		p.Keep, p.Shared, p.KeepDrift = marked.Keep, marked.Shared, marked.KeepDrift
	}
	p.settle()
	return p.Policy
}

// settle applies the defaults, and what depends on whether the object is a hook.
func (p *policyParser) settle() {
	if p.Skip = p.Skip || p.ignored; p.Skip {
		p.Hooks, p.On, p.Serial = nil, nil, false
	}
	hook := len(p.Hooks) > 0
	if p.hookWeight != nil && !p.weightGiven && (hook || p.writtenForArgo()) {
		readWeight(p, *p.hookWeight)
	}
	if p.Unweighted = p.Unweighted && !p.Serial; p.Unweighted {
		p.Weight = 0
	}
	switch {
	case p.cleanup != nil:
		p.Cleanup = *p.cleanup
	case hook && p.hookCleanup != nil:
		p.Cleanup = *p.hookCleanup
		p.Cleanup.AtEnd = p.argoHook
	case hook:
		// A hook is deleted before it runs again, unless werf.io/deploy-on alone also makes it an ordinary resource.
		p.Cleanup = Cleanup{BeforeCreation: len(p.On) == 0 || p.Serial, AtEnd: p.argoHook}
	}
	if !hook && p.Cleanup.BeforeCreation {
		p.Cleanup.BeforeCreation = false
		if !p.recreateFinal {
			p.recreate(RecreateAlways)
		}
	}
	id := p.object.id
	if id.Group == "batch" && id.Kind == "Job" && (!hook || len(p.On) > 0) && !p.recreateGiven && !p.CreateOnly && !p.Skip {
		p.Recreate = RecreateIfImmutable
	}
}

// runAt replaces what annotations of lower precedence said about when the
// object is written. With no moment at all, it never is.
func (p *policyParser) runAt(events []Event, actions []Action) {
	p.Hooks, p.On = unique(events), unique(actions)
	p.Skip = len(events) == 0 && len(actions) == 0
	p.argoHook = false
}

func (p *policyParser) recreate(when Recreate) {
	p.Recreate, p.recreateGiven = when, true
}

func (p *policyParser) dependency(a annotation, target Selector) Dependency {
	return Dependency{Target: target, Annotation: a.key, Source: p.source(a)}
}

func (p *policyParser) source(a annotation) Source {
	if a.label {
		return p.object.source("metadata", "labels", a.key)
	}
	if at, ok := p.object.added[a.key]; ok {
		return at
	}
	return p.object.source("metadata", "annotations", a.key)
}

// invalid reports a bad value: as an error, unless the rule is cosmetic.
func (p *policyParser) invalid(a annotation, format string, args ...any) {
	if p.cosmetic {
		p.warn(a, "%s; %s", fmt.Sprintf(format, args...), p.fallback)
		return
	}
	p.object.flaw(p.source(a), "%s: %s", a, fmt.Sprintf(format, args...))
}

func (p *policyParser) warn(a annotation, format string, args ...any) {
	p.object.warn(p.source(a), "%s: %s", a, fmt.Sprintf(format, args...))
}

// String names the annotation, or label, in a message.
func (a annotation) String() string {
	if a.label {
		return "label " + a.key
	}
	return "annotation " + a.key
}

// unique drops repeats, and gives nil for an empty list.
func unique[T comparable](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return lo.Uniq(list)
}
