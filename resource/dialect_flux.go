package resource

const fluxForce = "kustomize.toolkit.fluxcd.io/force"

var fluxRules = []rule{
	{key: fluxForce, read: choice(map[string]bool{"enabled": true, "disabled": false}, func(p *policyParser, force bool) {
		if p.recreate(""); force {
			p.recreate(RecreateIfImmutable)
		}
	})},
	{key: "kustomize.toolkit.fluxcd.io/ssa", read: choice(map[string]func(*policyParser){
		"Override":     func(*policyParser) {},
		"Merge":        func(*policyParser) {},
		"IfNotPresent": func(p *policyParser) { p.CreateOnly = true },
		"Ignore":       func(p *policyParser) { p.ignored = true },
	}, do)},
}
