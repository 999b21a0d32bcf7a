package resource

import (
	"slices"
	"strings"
)

var kappRules = []rule{
	{key: "kapp.k14s.io/change-group", read: readChangeGroup},
	{key: "kapp.k14s.io/change-group.*", read: readChangeGroup},
	{key: "kapp.k14s.io/change-rule", read: readChangeRule},
	{key: "kapp.k14s.io/change-rule.*", read: readChangeRule},
	// These three count by their presence; their usual value is "".
	{key: "kapp.k14s.io/exists", read: func(p *policyParser, _ annotation) { p.AwaitOnly = true }},
	{key: "kapp.k14s.io/noop", read: func(p *policyParser, _ annotation) { p.ignored = true }},
	{key: "kapp.k14s.io/disable-wait", read: func(p *policyParser, _ annotation) { p.Tracking.Disabled = true }},
	{key: "kapp.k14s.io/update-strategy", read: choice(map[string]func(*policyParser){
		"":                    func(*policyParser) {},
		"fallback-on-replace": func(p *policyParser) { p.recreate(RecreateIfImmutable) },
		"always-replace":      func(p *policyParser) { p.recreate(RecreateAlways) },
		"skip":                func(p *policyParser) { p.CreateOnly = true },
	}, do)},
}

func do(p *policyParser, action func(*policyParser)) { action(p) }

func readChangeGroup(p *policyParser, a annotation) {
	fields := strings.Fields(a.value)
	if len(fields) != 1 {
		p.invalid(a, "%q is not one group name", a.value)
	} else if group := p.groupName(fields[0]); !slices.Contains(p.Groups, group) {
		p.Groups = append(p.Groups, group)
	}
}

func readChangeRule(p *policyParser, a annotation) {
	fields := strings.Fields(a.value)
	if len(fields) != 4 {
		p.invalid(a, `%q is not of the form "upsert|delete before|after upserting|deleting GROUP"`, a.value)
		return
	}
	deletes, ok1 := oneOf(p, a, fields[0], map[string]bool{"upsert": false, "delete": true})
	before, ok2 := oneOf(p, a, fields[1], map[string]bool{"after": false, "before": true})
	groupDeletes, ok3 := oneOf(p, a, fields[2], map[string]bool{"upserting": false, "deleting": true})
	if ok1 && ok2 && ok3 {
		p.GroupRules = append(p.GroupRules, GroupRule{
			Delete: deletes, Before: before, GroupDelete: groupDeletes,
			Group: p.groupName(fields[3]), Annotation: a.key, Source: p.source(a),
		})
	}
}

// groupName fills in kapp's placeholders.
func (p *policyParser) groupName(name string) string {
	if !strings.Contains(name, "{") {
		return name
	}
	id, spec := p.object.id, mapAt(p.object.content, "spec")
	return strings.NewReplacer(
		"{api-group}", id.Group, "{kind}", id.Kind, "{name}", id.Name, "{namespace}", id.Namespace,
		"{crd-group}", textAt(spec, "group"), "{crd-kind}", textAt(mapAt(spec, "names"), "kind"),
	).Replace(name)
}
