package resource

import (
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/marks"
)

// A keepMark is an annotation that spares an object every deletion. Any value
// that is not known to allow deletion keeps: a typo must not cost data.
type keepMark struct {
	key         string
	keep, allow []string
	alsoLabel   bool
}

var keepMarks = []keepMark{
	{key: marks.HelmKeep, keep: []string{"keep"}},
	{key: "werf.io/resource-policy", keep: []string{"keep", "skip-delete"}, allow: []string{"skip-create", "skip-update", "skip-recreate"}},
	{key: "werf.io/ownership", keep: []string{"anyone"}, allow: []string{"release"}},
	{key: "kapp.k14s.io/delete-strategy", keep: []string{"orphan"}, allow: []string{""}},
	{key: "kustomize.toolkit.fluxcd.io/prune", keep: []string{"disabled"}, allow: []string{"enabled"}, alsoLabel: true},
	{key: "cli-utils.sigs.k8s.io/on-remove", keep: []string{"keep"}},
	{key: "client.lifecycle.config.k8s.io/deletion", keep: []string{"detach"}},
}

// KeepOf reads every spelling of "do not delete" from an object's labels and
// annotations, live or stored. The marks add up, letter case does not matter,
// and an unknown value keeps. Helm's mark does not count where planrun itself
// added it.
func KeepOf(labels, annotations map[string]string) Keep {
	return keepOf(labels, annotations, func(string, string) {})
}

func keepOf(labels, annotations map[string]string, unknown func(key, word string)) Keep {
	var keep Keep
	for _, mark := range keepMarks {
		value, ok := annotations[mark.key]
		added := mark.key == marks.HelmKeep && value == "keep" && annotations[marks.KeepAdded] == "true"
		if ok && !added && mark.keeps(value, unknown) {
			keep.Always = true
		}
		if value, ok := labels[mark.key]; ok && mark.alsoLabel && mark.keeps(value, unknown) {
			keep.Always = true
		}
	}
	for option, value := range syncOptions(annotations[argoSyncOptions]) {
		keep.OnPrune = keep.OnPrune || option == "prune" && value != "true"
		keep.OnUninstall = keep.OnUninstall || option == "delete" && value != "true"
	}
	if value, ok := annotations[ownPrefix+"keep"]; ok {
		for _, word := range keepWords(value) {
			switch word {
			case "false":
			case "on-prune":
				keep.OnPrune = true
			case "on-uninstall":
				keep.OnUninstall = true
			default:
				keep.Always = true
			}
		}
	}
	return keep
}

func (m keepMark) keeps(value string, unknown func(key, word string)) bool {
	keeps := false
	for _, word := range keepWords(value) {
		if slices.Contains(m.allow, word) {
			continue
		}
		keeps = true
		if !slices.Contains(m.keep, word) {
			unknown(m.key, word)
		}
	}
	return keeps
}

// keepWords gives one empty word for an empty value, so that it is judged too.
func keepWords(value string) []string {
	if list := words(strings.ToLower(value)); len(list) > 0 {
		return list
	}
	return []string{""}
}
