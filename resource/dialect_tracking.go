package resource

import (
	"time"

	"github.com/planrun/planrun/internal/fields"
)

// sharedRules are the annotations that werf and planrun spell alike.
func sharedRules(prefix string) []rule {
	match := func(p *policyParser, a annotation) { p.pattern(a, &p.Tracking.Logs.Match) }
	exclude := func(p *policyParser, a annotation) { p.pattern(a, &p.Tracking.Logs.Exclude) }
	shared := []rule{
		{key: "failures-allowed-per-replica", read: count(func(p *policyParser, n int) { p.Tracking.FailuresPerReplica = &n })},
		{key: "no-activity-timeout", read: limit(func(p *policyParser, d time.Duration) { p.Tracking.NoActivityTimeout = d })},
		{key: "log-regex", read: match},
		{key: "log-regex-for-*", read: match},
		{key: "log-regex-skip", read: exclude},
		{key: "log-regex-skip-for-*", read: exclude},
		{key: "skip-logs", read: flag(func(p *policyParser, on bool) { p.Tracking.Logs.Skip = on })},
		{key: "skip-logs-for-containers", read: func(p *policyParser, a annotation) { p.Tracking.Logs.SkipContainers = words(a.value) }},
		{key: "show-logs-only-for-containers", read: func(p *policyParser, a annotation) { p.Tracking.Logs.OnlyContainers = words(a.value) }},
		{key: "show-logs-only-for-number-of-replicas", read: count(func(p *policyParser, n int) { p.Tracking.Logs.Replicas = &n })},
	}
	for i := range shared {
		shared[i].key, shared[i].cosmetic = prefix+shared[i].key, true
	}
	return append(shared,
		rule{key: prefix + "sensitive", cosmetic: true, read: readSensitive},
		rule{key: prefix + "sensitive-paths", cosmetic: true, read: readSensitivePaths})
}

// readSensitive only ever adds to what is hidden, and a bad value hides.
func readSensitive(p *policyParser, a annotation) {
	hide := true
	p.fallback = "the whole object is hidden instead"
	flag(func(_ *policyParser, on bool) { hide = on })(p, a)
	p.Sensitive = p.Sensitive || hide
}

func readSensitivePaths(p *policyParser, a annotation) {
	p.fallback = "the whole object is hidden instead"
	paths, ok := p.paths(a)
	p.SensitivePaths = unique(append(p.SensitivePaths, paths...))
	p.Sensitive = p.Sensitive || !ok
}

// paths returns the valid paths of a list, and whether all of them are.
func (p *policyParser) paths(a annotation) (valid []string, ok bool) {
	given := fields.SplitPaths(a.value)
	if len(given) == 0 {
		p.invalid(a, "it names no path, such as spec.replicas")
		return nil, false
	}
	for _, text := range given {
		if _, err := fields.ParsePath(text); err != nil {
			p.invalid(a, "%v", err)
		} else {
			valid = append(valid, text)
		}
	}
	return valid, len(valid) == len(given)
}

func readFailMode(names map[string]FailMode) func(*policyParser, annotation) {
	return choice(names, func(p *policyParser, mode FailMode) { p.Tracking.FailMode = mode })
}

func readProbeGrace(p *policyParser, a annotation) {
	if d, ok := p.duration(a); ok {
		if p.Tracking.IgnoreProbeFailures == nil {
			p.Tracking.IgnoreProbeFailures = map[string]time.Duration{}
		}
		p.Tracking.IgnoreProbeFailures[a.variable] = d
	}
}

var readShowEvents = flag(func(p *policyParser, on bool) { p.Tracking.ShowEvents = on })
