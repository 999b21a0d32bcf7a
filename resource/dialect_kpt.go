package resource

import (
	"cmp"
	"slices"
	"strings"
)

var kptRules = []rule{
	{key: "config.kubernetes.io/depends-on", read: readDependsOn},
	{key: "config.kubernetes.io/local-config", read: func(p *policyParser, a annotation) {
		p.ignored = p.ignored || a.value != "false"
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
