package resource

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

const (
	argoPrefix      = "argocd.argoproj.io/"
	argoSyncOptions = argoPrefix + "sync-options"
)

var argoMoments = map[string]moment{
	"PreSync":    {events: []Event{PreInstall, PreUpgrade, PreRollback}},
	"Sync":       {events: []Event{Sync}},
	"PostSync":   {events: []Event{PostInstall, PostUpgrade, PostRollback}},
	"SyncFail":   {events: []Event{OnFailure}},
	"PreDelete":  {events: []Event{PreDelete}},
	"PostDelete": {events: []Event{PostDelete}},
	"Skip":       {},
}

// argo has no table of marks: readMarks knows Prune and Delete among its sync options.
var argo = dialect{rules: argoRules}

var argoRules = []rule{
	{key: argoPrefix + "hook", read: func(p *policyParser, a annotation) {
		if p.readMoments(a, argoMoments) {
			p.Serial, p.argoHook = false, true
			p.Skip = slices.Contains(words(strings.ToLower(a.value)), "skip")
		}
	}},
	{key: argoPrefix + "sync-wave", read: readWeight},
	{key: argoPrefix + "hook-delete-policy", read: hookCleanup(map[string]Cleanup{
		"BeforeHookCreation": {BeforeCreation: true},
		"HookSucceeded":      {Succeeded: true},
		"HookFailed":         {Failed: true},
	})},
	{key: argoSyncOptions, read: func(p *policyParser, a annotation) {
		switch options := maps.Collect(syncOptions(a.value)); {
		case options["force"] == "true" && options["replace"] == "true":
			p.recreate(RecreateAlways)
		case options["force"] == "true":
			p.recreate(RecreateIfImmutable)
		}
	}},
	{key: argoPrefix + "ignore-healthcheck", cosmetic: true, read: flag(func(p *policyParser, on bool) { p.Tracking.Disabled = p.Tracking.Disabled || on })},
}

// syncOptions yields the options and their values, in lower case.
func syncOptions(value string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, word := range words(strings.ToLower(value)) {
			option, setting, _ := strings.Cut(word, "=")
			if !yield(strings.TrimSpace(option), strings.TrimSpace(setting)) {
				return
			}
		}
	}
}

// writtenForArgo decides a disagreement: Helm ignores a hook weight on an
// ordinary resource, and Argo CD takes it for the wave.
func (p *policyParser) writtenForArgo() bool {
	for key := range p.annotations {
		if strings.HasPrefix(key, argoPrefix) {
			return true
		}
	}
	return false
}
