package resource

import (
	"slices"
	"strings"
	"time"

	"github.com/planrun/planrun/internal/marks"
)

const (
	ownPrefix = "planrun.dev/"
	// allowCiphertext is for an object that a program in the cluster decrypts.
	allowCiphertext = ownPrefix + "allow-ciphertext"
)

var ownMoments = moments(map[string]moment{
	string(Sync):      {events: []Event{Sync}},
	string(OnFailure): {events: []Event{OnFailure}},
})

var planrun = dialect{ownRules, []mark{{ownPrefix + "keep", keepValues, kept}}}

var keepValues = map[string]Marks{
	"true": kept, "always": kept, "on-prune": {Keep: Keep{OnPrune: true}}, "on-uninstall": {Keep: Keep{OnUninstall: true}}, "false": {},
}

var ownRules = slices.Concat([]rule{
	{key: ownPrefix + "after", read: readAfter(false, false)},
	{key: ownPrefix + "after-present", read: readAfter(true, false)},
	{key: ownPrefix + "after-external", read: readAfter(false, true)},
	{key: ownPrefix + "after-external-present", read: readAfter(true, true)},
	{key: ownPrefix + "delete-after", read: func(p *policyParser, a annotation) {
		for _, target := range p.selectors(a) {
			p.DeleteAfter = append(p.DeleteAfter, p.dependency(a, target))
		}
	}},
	{key: ownPrefix + "hook", read: func(p *policyParser, a annotation) {
		if p.readMoments(a, ownMoments) {
			p.Serial = false
		}
	}},
	{key: ownPrefix + "weight", read: func(p *policyParser, a annotation) {
		p.Unweighted = false
		readWeight(p, a)
	}},
	{key: ownPrefix + "cleanup", read: func(p *policyParser, a annotation) {
		if list, ok := listOf(p, a, map[string]Cleanup{
			"before-creation": {BeforeCreation: true}, "succeeded": {Succeeded: true}, "failed": {Failed: true},
		}); ok {
			p.cleanup = cleanups(nil, list)
		}
	}},
	// readMarks reads the value; here it is only checked.
	{key: ownPrefix + "keep", read: func(p *policyParser, a annotation) { listOf(p, a, keepValues) }},
	{key: ownPrefix + "recreate", read: choice(map[string]Recreate{
		"never": "", "if-immutable": RecreateIfImmutable, "on-change": RecreateOnChange, "always": RecreateAlways,
	}, func(p *policyParser, when Recreate) {
		p.recreate(when)
		p.recreateFinal = true
	})},
	{key: ownPrefix + "create-only", read: flag(func(p *policyParser, on bool) { p.CreateOnly = on })},
	{key: ownPrefix + "restart-on-change", read: flag(func(p *policyParser, on bool) { p.RestartOnChange = on })},
	{key: allowCiphertext, read: flag(func(*policyParser, bool) {})},
	{key: ownPrefix + "propagation", read: readPropagation},
	{key: ownPrefix + "ignore-paths", read: func(p *policyParser, a annotation) { p.IgnorePaths, _ = p.paths(a) }},

	{key: ownPrefix + "wait", read: choice(
		map[string]Tracking{"true": {}, "blocking": {}, "non-blocking": {NonBlocking: true}, "false": {Disabled: true}},
		func(p *policyParser, t Tracking) {
			p.Tracking.Disabled, p.Tracking.NonBlocking = t.Disabled, t.NonBlocking
		})},
	{key: ownPrefix + "fail-mode", read: readFailMode(map[string]FailMode{"immediately": "", "at-end": FailAtEnd, "ignore": FailIgnore})},
	{key: ownPrefix + "failure-threshold", read: func(p *policyParser, a annotation) { p.Tracking.FailureThreshold, _ = p.duration(a) }},
	{key: ownPrefix + "timeout", read: limit(func(p *policyParser, d time.Duration) { p.Tracking.Timeout = d })},
	{key: ownPrefix + "ignore-probe-failures-for-*", read: readProbeGrace},
	{key: ownPrefix + "ready-when", read: func(p *policyParser, a annotation) { p.Tracking.ReadyWhen = p.expression(a) }},
	{key: ownPrefix + "failed-when", read: func(p *policyParser, a annotation) { p.Tracking.FailedWhen = p.expression(a) }},
	{key: ownPrefix + "show-events", read: readShowEvents},

	// planrun's own marks come back in objects exported from a cluster.
	{key: marks.KeepAdded, read: func(*policyParser, annotation) {}},
	{key: marks.HookRun, read: func(*policyParser, annotation) {}},
	{key: marks.Template, read: func(*policyParser, annotation) {}},
}, sharedRules(ownPrefix))

func readAfter(present, external bool) func(*policyParser, annotation) {
	return func(p *policyParser, a annotation) {
		for _, target := range p.selectors(a) {
			if external && target.Name == "" {
				p.invalid(a, "%q has no name; an object outside the release is KIND[.GROUP]/[NAMESPACE/]NAME", target)
				continue
			}
			d := p.dependency(a, target)
			d.Present, d.External = present, external
			p.After = append(p.After, d)
		}
	}
}

func (p *policyParser) selectors(a annotation) []Selector {
	given := words(a.value)
	if len(given) == 0 {
		p.invalid(a, `it names no object, such as "Deployment/db, Job/migrate"`)
	}
	var targets []Selector
	for _, text := range given {
		if target, err := ParseSelector(text); err != nil {
			p.invalid(a, "%v", err)
		} else {
			targets = append(targets, target)
		}
	}
	return targets
}

// expression leaves compiling to the readiness package, which links CEL.
func (p *policyParser) expression(a annotation) string {
	text := strings.TrimSpace(a.value)
	if text == "" {
		p.invalid(a, "it holds no CEL expression")
	}
	return text
}
