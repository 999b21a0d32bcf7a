package reconcile

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// Edit is the way of one object's fields from its earlier manifests to a new one.
// Server-side apply alone removes only what planrun alone owns, and knows nothing
// of defaults, unions or aliases; an Edit says what else must go.
type Edit struct {
	ID resource.ID
	// Desired is the body of the apply, and Authored the manifest with its nulls.
	Desired, Authored map[string]any
	// Earlier holds the bodies that may have been applied before; it is empty if they are not known.
	Earlier []map[string]any
	// Defaulted is the newest of them as the server would create it. It is nil unless [Edit.InDoubt].
	Defaulted map[string]any
	Owners
}

// The positions in [place.values] during a walk of an [Edit].
const (
	lead = iota
	desired
	authored
	defaulted
	earlier
)

func (e Edit) from(leader map[string]any) place {
	return root(e.Owners, append([]map[string]any{leader, e.Desired, e.Authored, e.Defaulted}, e.Earlier...)...)
}

// unedited reports whether all manifests agree on the place and all below it, as they do on most of an object.
func (p place) unedited() bool {
	return lo.EveryBy(p.values[earlier:], func(before any) bool { return equal(before, p.values[desired]) })
}

// OnlySets reports whether one apply makes the edit, whatever the live object holds.
func (e Edit) OnlySets() bool {
	only := len(e.Earlier) > 0 && e.Ours != nil
	for _, before := range e.Earlier {
		e.from(before).visit(func(p place) bool {
			only = only && (p.values[desired] != nil || p.values[lead] == nil) && len(e.outdated(p)) == 0
			return only && !p.unedited()
		})
	}
	if only && e.Others != nil {
		e.from(e.Authored).visit(func(p place) bool {
			// The deprecated serviceAccount loses to a serviceAccountName that somebody has set.
			only = only && (p.values[lead] != nil || !p.nullable()) && (p.name != "serviceAccount" || p.ours.here)
			return only && p.others.some()
		})
	}
	return only
}

// Leaving gives the fields of the live object that must go: what an earlier
// manifest set, whoever has written it since; what the manifest sets to null; and
// defaults that were derived from a value which changes. What others have added stays.
func (e Edit) Leaving(live map[string]any) *smd.Set {
	gone := smd.NewSet()
	e.from(live).visit(func(p place) bool {
		if p.values[desired] == nil {
			paths, _ := p.leaving()
			lo.ForEach(paths, func(path smd.Path, _ int) { gone.Insert(path) })
			return false
		}
		for _, c := range e.outdated(p) {
			if c.values[lead] != nil {
				gone.Insert(c.path)
			}
		}
		for name, value := range asMap(p.values[authored]) {
			if value != nil {
				continue
			}
			if c := p.field(name); c.values[desired] == nil && c.values[lead] != nil && c.nullable() {
				gone.Insert(c.path)
			}
		}
		return true
	})
	return gone
}

// InDoubt reports whether more would leave if the server's defaults could be told from what
// others have added. The managed fields do not tell once they are lost, or a restore owns everything.
func (e Edit) InDoubt(live map[string]any, gone *smd.Set) bool {
	e.Defaulted = live
	return len(e.Earlier) > 0 && !e.Leaving(live).Equals(gone)
}

// nullable reports whether a null at the place removes what another manager has set, as it does
// with kubectl apply. A blank block is a chart's placeholder, and spares what a controller has filled in.
func (p place) nullable() bool {
	if p.name == "labels" || p.name == "annotations" || p.name == "metadata" {
		return false
	}
	return p.people.some() || p.others.here && p.others.below == nil && !filledByCluster[p.name]
}

// filledByCluster names the scalars that Kubernetes' own controllers set when they are blank.
var filledByCluster = map[string]bool{"volumeName": true, "storageClassName": true, "nodeName": true, "caBundle": true, "rules": true}

// freeForm names the mappings that hold no defaults, so that each key is somebody's.
var freeForm = map[string]bool{
	"metadata": true, "labels": true, "annotations": true, "data": true, "binaryData": true, "limits": true, "requests": true, "hard": true,
}

// leaving gives what goes of a live field that the manifest lacks, and whether
// something stays that another manager has added.
func (p place) leaving() (paths []smd.Path, added bool) {
	// An empty value is a placeholder to a controller, but to a person a value like any other.
	wasSet := slices.ContainsFunc(p.values[earlier:], func(v any) bool { return !blank(v) || v == "" && p.people.here })
	whole := []smd.Path{p.path}
	switch {
	case p.untouched() && slices.ContainsFunc(p.values[earlier:], lo.IsNotNil):
		return whole, false
	case !wasSet && !p.ours.some():
		return nil, p.others.some() && !p.untouched()
	}
	children := p.children()
	// What others have added to a list item means nothing without the item.
	if len(children) == 0 || p.name == "" {
		if !wasSet && p.others.some() {
			return nil, true
		}
		return whole, false
	}
	_, isList := p.values[lead].([]any)
	copied := p.copied()
	for _, c := range children {
		gone, stays := c.leaving()
		paths = append(paths, gone...)
		added = added || stays && (!copied || freeForm[c.name]) || len(gone) == 0 && (isList || freeForm[p.name])
	}
	if added {
		return paths, true
	}
	return whole, false
}

// untouched reports whether the live field is known to be just what the server made of the earlier manifest.
func (p place) untouched() bool {
	return p.values[defaulted] != nil && equal(p.values[lead], p.values[defaulted])
}

// copied reports whether another manager owns a value here that is still the earlier
// manifest's. It has written the whole object, as a restore does, and so owns the defaults too.
func (p place) copied() (copied bool) {
	p.visit(func(c place) bool {
		copied = copied || c.others.here && c.others.below == nil && !blank(c.values[lead]) &&
			slices.ContainsFunc(c.values[defaulted:], func(v any) bool { return equal(v, c.values[lead]) })
		return c.others.below != nil
	})
	return copied
}

// derivation is a default that the server computes from a field beside it, only once.
type derivation struct {
	field string
	// outdates reports whether the default of one value is wrong for the other.
	outdates func(before, after any) bool
	// alias marks another name of the same field, which nobody can own apart.
	alias bool
}

// derivations lists them by the field that they are computed from. The API's
// schemas do not tell of them, and no validation finds one that is out of date.
var derivations = map[string]derivation{
	"serviceAccountName": {"serviceAccount", func(before, after any) bool { return !blank(before) && blank(after) }, true},
	"serviceAccount":     {"serviceAccountName", func(before, after any) bool { return !blank(before) && !equal(before, after) }, true},
	"image":              {"imagePullPolicy", pullPolicyDiffers, false},
	"reference":          {"pullPolicy", pullPolicyDiffers, false},
	"egress":             {"policyTypes", func(before, after any) bool { return blank(before) != blank(after) }, false},
	"type": {"rollingUpdate", func(before, after any) bool {
		return !equal(before, after) && (after == "Recreate" || after == "OnDelete")
	}, false},
}

func pullPolicyDiffers(before, after any) bool {
	always := func(image string) bool {
		name, _, pinned := strings.Cut(image[strings.LastIndexByte(image, '/')+1:], "@")
		return strings.HasSuffix(name, ":latest") || !pinned && !strings.Contains(name, ":")
	}
	from, isText := before.(string)
	return isText && always(from) != always(text(after))
}

// outdated lists the defaults within a mapping that the edit makes wrong.
func (e Edit) outdated(p place) (defaults []place) {
	before, after := asMap(p.values[lead]), asMap(p.values[desired])
	if before == nil || after == nil || freeForm[p.name] || !fields.Builtin(e.ID.Group) || e.ID.Kind == "Pod" || e.ID.IsCRD() {
		return nil
	}
	for name, rule := range derivations {
		if before[name] == nil && after[name] == nil || !blank(after[rule.field]) {
			continue
		}
		source, derived := p.field(name), p.field(rule.field)
		if after[name] == nil {
			if paths, added := source.leaving(); len(paths) == 0 || added {
				continue
			}
		}
		changes := func(v any) bool { return rule.outdates(v, after[name]) }
		if (changes(before[name]) || slices.ContainsFunc(source.values[earlier:], changes)) && (rule.alias || !derived.others.some() || source.copied()) {
			defaults = append(defaults, derived)
		}
	}
	return defaults
}

// Merged gives the live object as the apply would leave it if the fields in gone
// went too, before the server's defaults. It shares what it does not change.
func (e Edit) Merged(live map[string]any, gone *smd.Set) map[string]any {
	return asMap(e.from(live).merged(share{below: gone}))
}

func (p place) merged(gone share) any {
	children := p.children()
	if len(children) == 0 {
		return lo.Ternary(p.values[desired] != nil, p.values[desired], p.values[lead])
	}
	wanted, _ := p.values[desired].([]any)
	if _, isList := p.values[lead].([]any); isList {
		return p.mergedItems(children, wanted, gone)
	}
	result := lo.Assign(asMap(p.values[lead]))
	maps.Copy(result, asMap(p.values[desired]))
	for _, c := range children {
		if goes := gone.at(lo.LastOrEmpty(c.path)); goes.here {
			delete(result, c.name)
		} else {
			result[c.name] = c.merged(goes)
		}
	}
	return result
}

// mergedItems keeps the manifest's order, and each of the others' items behind the one that it follows now.
func (p place) mergedItems(children []place, wanted []any, gone share) []any {
	keys, _ := p.mergeKeys()
	wanted = slices.Clone(wanted)
	given, behind, last := slices.Clone(wanted), map[int][]any{}, -1
	for i, c := range children {
		goes := gone.at(lo.LastOrEmpty(c.path))
		if j := partner(c.values[lead], i, given, keys); j >= 0 {
			wanted[j], last = c.merged(goes), j
		} else if !goes.here {
			behind[last] = append(behind[last], c.merged(goes))
		}
	}
	result := append([]any{}, behind[-1]...)
	for j, item := range wanted {
		result = append(append(result, item), behind[j]...)
	}
	return result
}

// Empties reports whether the edit removes an empty list, which nobody can own and so no apply
// removes, or a field from a mapping that the manifest has as {}, of which an apply would make null.
func (e Edit) Empties(live map[string]any, gone *smd.Set) (empties bool) {
	e.from(live).visit(func(p place) bool {
		if wanted := asMap(p.values[desired]); wanted != nil && len(wanted) == 0 {
			empties = empties || slices.ContainsFunc(p.children(), func(c place) bool { return gone.Has(c.path) })
		} else if list, isList := p.values[lead].([]any); isList && len(list) == 0 {
			empties = empties || gone.Has(p.path)
		}
		return p.values[desired] != nil
	})
	return empties
}

// extras lists the fields that the live object would keep and the manifest lacks.
func (e Edit) extras(live map[string]any, gone *smd.Set) (extras []place) {
	e.from(live).visit(func(p place) bool {
		if len(p.path) > 0 && gone.Has(p.path) {
			return false
		}
		_, isList := p.values[lead].([]any)
		if p.values[desired] != nil || (freeForm[p.name] || isList) && len(p.children()) > 0 {
			return true
		}
		extras = append(extras, p)
		return false
	})
	return extras
}

// Spoken gives the part of the live object that the manifest speaks of, or an earlier one
// did. Where the server has only respelt the manifest's value, it gives that value back.
func (e Edit) Spoken(live map[string]any) map[string]any { return asMap(e.from(live).spoken()) }

// amountFields names the fields that hold quantities, which the server rewrites: 0.5 as "500m".
var amountFields = []string{"resources", "hard", "limits", "capacity", "sizeLimit", "overhead"}

func (p place) spoken() any {
	mentioned := func(c place) bool { return slices.ContainsFunc(c.values[desired:], lo.IsNotNil) }
	children := p.children()
	switch live := p.values[lead].(type) {
	case map[string]any:
		// The server does not store the empty value of most fields.
		kept := lo.PickBy(asMap(p.values[desired]), func(name string, value any) bool { return live[name] == nil && zero(value) })
		for _, c := range children {
			if mentioned(c) {
				kept[c.name] = c.spoken()
			}
		}
		return kept
	case []any:
		if children != nil {
			return lo.Map(lo.Filter(children, func(c place, _ int) bool { return mentioned(c) }), func(c place, _ int) any { return c.spoken() })
		}
		return lo.Map(live, func(item any, i int) any {
			c := p.child(smd.IndexElement(i), "", func(v any) any { list, _ := v.([]any); return lo.NthOrEmpty(list, i) })
			return lo.Ternary(mentioned(c), c.spoken(), item)
		})
	}
	if lo.Some(names(p.path), amountFields) && p.values[desired] != nil && same(p.values[lead], p.values[desired]) {
		return p.values[desired]
	}
	return p.values[lead]
}
