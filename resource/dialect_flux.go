package resource

const fluxPrefix = "kustomize.toolkit.fluxcd.io/"

var flux = dialect{
	rules: []rule{
		{key: fluxPrefix + "force", alsoLabel: true, read: choice(map[string]Recreate{"enabled": RecreateIfImmutable, "disabled": ""}, (*policyParser).recreate)},
		{key: fluxPrefix + "ssa", alsoLabel: true, read: choice(map[string]func(*policyParser){
			"Override":     func(*policyParser) {},
			"Merge":        func(*policyParser) {},
			"IfNotPresent": func(p *policyParser) { p.CreateOnly = true },
			"Ignore":       func(*policyParser) {},
		}, do)},
	},
	marks: []mark{
		{fluxPrefix + "prune", map[string]Marks{"disabled": kept, "enabled": {}}, kept},
		{fluxPrefix + "reconcile", map[string]Marks{"disabled": frozen, "enabled": {}}, kept},
		{key: fluxPrefix + "ssa", values: map[string]Marks{"ignore": frozen}},
		{key: "helm.toolkit.fluxcd.io/driftDetection", values: map[string]Marks{"disabled": {KeepDrift: true}}},
	},
}
