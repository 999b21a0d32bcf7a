package resource

import (
	"cmp"
	"slices"
	"strings"
)

const (
	werfPrefix   = "werf.io/"
	werfExternal = ".external-dependency.werf.io/"
)

var werfMoments = moments(map[string]moment{
	"install": {action: Install}, "upgrade": {action: Upgrade}, "rollback": {action: Rollback}, "delete": {action: Uninstall},
	"test": {}, "test-success": {},
})

var werf = dialect{werfRules, []mark{
	{werfPrefix + "resource-policy", map[string]Marks{"keep": kept, "skip-delete": kept, "skip-create": {}, "skip-update": {}, "skip-recreate": {}}, kept},
	{werfPrefix + "ownership", map[string]Marks{"anyone": {Keep: kept.Keep, Shared: true}, "release": {}}, kept},
}}

var werfRules = slices.Concat([]rule{
	{key: werfPrefix + "deploy-on", read: func(p *policyParser, a annotation) {
		p.readMoments(a, werfMoments)
		p.Serial = p.Serial && len(p.Hooks) > 0
	}},
	{key: werfPrefix + "deploy-dependency-*", read: func(p *policyParser, a annotation) {
		if d, ok := p.werfDependency(a, map[string]bool{"ready": false, "present": true}); ok {
			p.After = append(p.After, d)
			p.Unweighted = p.Unweighted || !d.External
		}
	}},
	{key: werfPrefix + "weight", read: func(p *policyParser, a annotation) {
		if !p.Unweighted {
			readWeight(p, a)
		}
	}},
	{key: werfPrefix + "delete-dependency-*", read: func(p *policyParser, a annotation) {
		if d, ok := p.werfDependency(a, map[string]bool{"absent": false}); ok {
			p.DeleteAfter = append(p.DeleteAfter, d)
		}
	}},
	{key: "*" + werfExternal + "resource", read: readWerfExternal},
	{key: "*" + werfExternal + "namespace", read: func(p *policyParser, a annotation) {
		if _, ok := p.annotations[a.variable+werfExternal+"resource"]; !ok {
			p.invalid(a, "there is no %s beside it", a.variable+werfExternal+"resource")
		}
	}},
	{key: werfPrefix + "delete-policy", read: readWerfDeletePolicy},
	{key: werfPrefix + "delete-propagation", read: readPropagation},
	{key: werfPrefix + "resource-policy", read: func(p *policyParser, a annotation) {
		for _, word := range markWords(a.value) {
			switch word {
			case "skip-update":
				p.CreateOnly = true
			case "skip-recreate":
				p.recreate("")
				p.recreateFinal = true
			case "skip-create":
				p.UpdateOnly = true
			}
		}
	}},
	{key: werfPrefix + "replicas-on-creation", read: count(func(p *policyParser, n int) { p.ReplicasOnCreation = &n })},
	{key: werfPrefix + "track-termination-mode", cosmetic: true, read: choice(
		map[string]bool{"WaitUntilResourceReady": false, "NonBlocking": true},
		func(p *policyParser, on bool) { p.Tracking.NonBlocking = on })},
	{key: werfPrefix + "fail-mode", cosmetic: true, read: readFailMode(map[string]FailMode{
		"FailWholeDeployProcessImmediately": "",
		"HopeUntilEndOfDeployProcess":       FailAtEnd,
		"IgnoreAndContinueDeployProcess":    FailIgnore,
	})},
	{key: werfPrefix + "ignore-readiness-probe-fails-for-*", cosmetic: true, read: readProbeGrace},
	{key: werfPrefix + "show-service-messages", cosmetic: true, read: readShowEvents},
}, sharedRules(werfPrefix))

func (p *policyParser) werfDependency(a annotation, states map[string]bool) (Dependency, bool) {
	d := p.dependency(a, Selector{})
	d.ReleaseWide = true
	var state, version, external string
	fields := map[string]*string{
		"state": &state, "external": &external, "version": &version,
		"group": &d.Target.Group, "kind": &d.Target.Kind, "namespace": &d.Target.Namespace, "name": &d.Target.Name,
	}
	for _, pair := range words(a.value) {
		key, value, _ := strings.Cut(pair, "=")
		field, ok := oneOf(p, a, key, fields)
		if !ok {
			return d, false
		}
		if *field = strings.TrimSpace(value); field == &d.Target.Group {
			*field = cmp.Or(*field, coreGroup)
		}
	}
	d.External = external == "true"
	switch {
	case state == "":
		p.invalid(a, "it has no state=")
	case d.Target == Selector{}:
		p.invalid(a, "it selects nothing; add kind=, name=, namespace= or group=")
	case d.External && (d.Target.Kind == "" || d.Target.Name == ""):
		p.invalid(a, "an external dependency needs kind= and name=")
	default:
		var ok bool
		d.Present, ok = oneOf(p, a, state, states)
		return d, ok
	}
	return d, false
}

func readWerfExternal(p *policyParser, a annotation) {
	target, err := ParseSelector(a.value)
	if err != nil || target.Name == "" || target.Namespace != "" {
		p.invalid(a, "%q is not KIND[.VERSION.GROUP]/NAME", a.value)
		return
	}
	target.Namespace = strings.TrimSpace(p.annotations[a.variable+werfExternal+"namespace"])
	d := p.dependency(a, target)
	d.External, d.ReleaseWide = true, true
	p.After = append(p.After, d)
}

func readWerfDeletePolicy(p *policyParser, a annotation) {
	ifImmutable := Cleanup{}
	list, ok := listOf(p, a, map[string]Cleanup{
		"before-creation":              {BeforeCreation: true},
		"before-creation-if-immutable": ifImmutable,
		"succeeded":                    {Succeeded: true},
		"failed":                       {Failed: true},
	})
	if !ok {
		return
	}
	// A list that is given replaces the defaults, a plain Job's too.
	p.cleanup, p.recreateGiven = cleanups(nil, list), true
	if slices.Contains(list, ifImmutable) {
		p.recreate(RecreateIfImmutable)
	}
}
