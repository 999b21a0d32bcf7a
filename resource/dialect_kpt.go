package resource

import (
	"cmp"
	"slices"
	"strings"
)

var kpt = dialect{kptRules, []mark{
	{"cli-utils.sigs.k8s.io/on-remove", map[string]Marks{"keep": kept}, kept},
	{"client.lifecycle.config.k8s.io/deletion", map[string]Marks{"detach": kept}, kept},
}}

var kptRules = []rule{
	{key: "config.kubernetes.io/depends-on", read: readDependsOn},
	{key: "config.kubernetes.io/local-config", read: func(p *policyParser, a annotation) {
		p.ignored = p.ignored || a.value != "false"
	}},
	{key: "client.lifecycle.config.k8s.io/mutation", read: choice(map[string]bool{"ignore": true}, func(p *policyParser, on bool) { p.CreateOnly = on })},
	{key: "config.kubernetes.io/apply-time-mutation", read: func(p *policyParser, a annotation) {
		if substitutions := strings.TrimSpace(a.value); substitutions != "" && substitutions != "[]" {
			unsupported("it copies no value from another object; write the value into the manifest and remove the annotation")(p, a)
		}
	}},
}

func readDependsOn(p *policyParser, a annotation) {
	for _, word := range words(a.value) {
		parts := strings.Split(word, "/")
		target := Selector{Group: cmp.Or(parts[0], coreGroup)}
		switch complete := !slices.Contains(parts[1:], ""); {
		case complete && len(parts) == 3:
			target.Kind, target.Name = parts[1], parts[2]
		case complete && len(parts) == 5 && parts[1] == "namespaces":
			target.Namespace, target.Kind, target.Name = parts[2], parts[3], parts[4]
		default:
			p.invalid(a, "%q is not GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME (the core group is empty)", word)
			continue
		}
		p.After = append(p.After, p.dependency(a, target))
	}
}
