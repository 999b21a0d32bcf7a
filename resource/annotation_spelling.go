package resource

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/internal/text"
)

// checkSpelling looks at an annotation that no rule reads, in case one was meant to.
func (p *policyParser) checkSpelling(key string) {
	prefix, name, _ := strings.Cut(key, "/")
	a := annotation{key: key}
	if strings.EqualFold(prefix+"/", ownPrefix) {
		p.invalid(a, "planrun has no such annotation%s", ownHint(name))
		return
	}
	// Another domain may well be a near miss of ours, so the name must be ours too.
	if _, ours := findRule(ownPrefix+name, ""); !ours {
		return
	}
	label, rest, _ := strings.Cut(prefix, ".")
	_, near := text.Nearest(label, []string{"planrun"})
	if label == "planrun" && !strings.Contains(rest, ".") || near && rest == "dev" {
		p.invalid(a, "planrun's annotations start with %s (did you mean %q?)", ownPrefix, ownPrefix+name)
	}
}

// otherNames are what people who know another tool, or none, tend to try.
var otherNames = map[string]string{
	"depends-on": "after", "dependson": "after", "needs": "after", "requires": "after", "wait-for": "after", "after-ready": "after",
	"hook-weight": "weight", "sync-wave": "weight", "wave": "weight", "order": "weight",
	"delete-policy": "cleanup", "hook-delete-policy": "cleanup", "resource-policy": "keep", "prune": "keep",
	"delete-propagation": "propagation", "track-termination-mode": "wait", "skip-wait": "wait",
	"show-service-messages": "show-events",
}

func ownHint(name string) string {
	var names []string
	for key := range exactRules {
		if own, ok := strings.CutPrefix(key, ownPrefix); ok && key != marks.KeepAdded && key != marks.HookRun && key != marks.Template {
			names = append(names, own)
		}
	}
	container := "CONTAINER"
	if _, given, ok := strings.Cut(name, "-for-"); ok && given != "" {
		container = given
	}
	for _, rank := range patternRules {
		if own, ok := strings.CutPrefix(rules[rank].key, ownPrefix); ok {
			names = append(names, strings.Replace(own, "*", container, 1))
		}
	}
	nearest, ok := otherNames[strings.ToLower(name)]
	if !ok {
		nearest, ok = text.Nearest(name, names)
	}
	if !ok {
		slices.Sort(names)
		return "; it knows " + strings.Join(names, ", ")
	}
	return fmt.Sprintf(" (did you mean %q?)", ownPrefix+nearest)
}

// checkLabel refuses one of planrun's annotations that was written as a label.
func (p *policyParser) checkLabel(key string) {
	if strings.HasPrefix(key, ownPrefix) && key != marks.Release {
		p.invalid(annotation{key: key, label: true}, "planrun reads annotations, not labels; move it to metadata.annotations")
	}
}
