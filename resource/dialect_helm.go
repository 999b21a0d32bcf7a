package resource

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/marks"
)

const helmHook = "helm.sh/hook"

var helm = dialect{helmRules, []mark{{marks.HelmKeep, map[string]Marks{"keep": kept}, kept}}}

var helmMoments = moments(map[string]moment{"test": {}, "test-success": {}, "test-failure": {}})

var helmRules = []rule{
	{key: helmHook, read: func(p *policyParser, a annotation) {
		if strings.TrimSpace(a.value) == "crd-install" {
			p.warn(a, "crd-install is a Helm 2 hook; the object is applied as an ordinary resource")
			return
		}
		if p.object.mode == rendered && slices.ContainsFunc(markWords(a.value), func(word string) bool { return !lo.HasKey(helmMoments, word) }) {
			p.warn(a, "%q is not a list of Helm's hook events; as in Helm, the object is not applied", a.value)
			p.runAt(nil, nil)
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
