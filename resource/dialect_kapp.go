package resource

import (
	"slices"
	"strings"
)

const kappPrefix = "kapp.k14s.io/"

var kapp = dialect{kappRules, []mark{{kappPrefix + "delete-strategy", map[string]Marks{"orphan": kept, "": {}}, kept}}}

var kappRules = []rule{
	{key: kappPrefix + "change-group", read: readChangeGroup},
	{key: kappPrefix + "change-group.*", read: readChangeGroup},
	{key: kappPrefix + "change-rule", read: readChangeRule},
	{key: kappPrefix + "change-rule.*", read: readChangeRule},
	// These three count by their presence; their usual value is "".
	{key: kappPrefix + "exists", read: func(p *policyParser, _ annotation) { p.AwaitOnly = true }},
	{key: kappPrefix + "noop", read: func(p *policyParser, _ annotation) { p.ignored = true }},
	{key: kappPrefix + "disable-wait", read: func(p *policyParser, _ annotation) { p.Tracking.Disabled = true }},
	{key: kappPrefix + "update-strategy", read: choice(map[string]func(*policyParser){
		"":                    func(*policyParser) {},
		"fallback-on-replace": func(p *policyParser) { p.recreate(RecreateIfImmutable) },
		"always-replace":      func(p *policyParser) { p.recreate(RecreateOnChange) },
		"skip":                func(p *policyParser) { p.CreateOnly = true },
	}, do)},
	// These two make kapp see a change. Unless a change replaces the object, all that differs is an annotation.
	{key: kappPrefix + "nonce", read: func(p *policyParser, _ annotation) {
		if p.Recreate == RecreateOnChange {
			p.recreate(RecreateAlways)
		}
	}},
	{key: kappPrefix + "renew-duration", read: func(p *policyParser, a annotation) {
		if p.Recreate == RecreateOnChange {
			unsupported("it replaces no object after a time; remove it, or use planrun.dev/recreate: always")(p, a)
		}
	}},
	{key: kappPrefix + "versioned", read: unsupported("it gives an object no new name when it changes; remove it, and use " +
		"planrun.dev/restart-on-change on the workloads that read the object, or planrun.dev/recreate: on-change on the object")},
}

// kappRuleLists are the parts of kapp's Config that decide what is written, in what order, or shown.
var kappRuleLists = []string{
	"rebaseRules", "waitRules", "changeGroupBindings", "changeRuleBindings", "diffMaskRules", "additionalLabels", "preflightRules",
}

// isKappConfig reports whether the document is kapp's Config, which is no object
// for a cluster. It refuses one with rules, also within a ConfigMap that kapp reads.
func (o *objectReader) isKappConfig() bool {
	config, own := o.content, o.content["kind"] == "Config" && strings.HasPrefix(textAt(o.content, "apiVersion"), kappPrefix)
	if _, labelled := mapAt(o.content, "metadata", "labels")[kappPrefix+"config"]; labelled && o.mode == forDeploy {
		config = firstMapping(textAt(mapAt(o.content, "data"), "config.yml"))
	} else if !own {
		return false
	}
	for _, key := range kappRuleLists {
		if list, _ := config[key].([]any); len(list)+len(mapAt(config, key)) > 0 {
			o.fail(o.source(key), "planrun cannot follow the %s of kapp's Config; remove it, and say the same with annotations such as "+
				"planrun.dev/ignore-paths, ready-when, after and sensitive-paths", key)
		}
	}
	return own
}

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
