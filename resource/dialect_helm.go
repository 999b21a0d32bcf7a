package resource

import "strings"

var helmMoments = moments(map[string]moment{"test": {}, "test-success": {}, "test-failure": {}})

var helmRules = []rule{
	{key: "helm.sh/hook", read: func(p *policyParser, a annotation) {
		if strings.TrimSpace(a.value) == "crd-install" {
			p.warn(a, "crd-install is a Helm 2 hook; the object is applied as an ordinary resource")
			return
		}
		p.Serial = p.readMoments(a, helmMoments)
	}},
	{key: "helm.sh/hook-weight", read: func(p *policyParser, a annotation) { p.hookWeight = &a }},
	{key: "helm.sh/hook-delete-policy", read: hookCleanup(map[string]Cleanup{
		"before-hook-creation": {BeforeCreation: true},
		"hook-succeeded":       {Succeeded: true},
		"hook-failed":          {Failed: true},
	})},
}
