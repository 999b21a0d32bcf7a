package reconcile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/internal/fields"
)

var (
	subscripts = regexp.MustCompile(`\[[^\]]*\]`)
	wordsOf    = regexp.MustCompile(`\w+`)
)

// names gives a path without its list items, which the server's messages count by position.
func names(path smd.Path) []string {
	return lo.FilterMap(path, func(step smd.PathElement, _ int) (string, bool) {
		return lo.FromPtr(step.FieldName), step.FieldName != nil
	})
}

// Obstacles lists the live fields that may be what the server refuses beside the
// manifest's values: the other half of a union, or an item with the same name.
// Each list holds the one before it, and lies further from the blamed fields. Without
// those, as from a webhook, a field counts if the message has its name.
// Within a list, what a manager has set comes before the defaults.
func (e Edit) Obstacles(live map[string]any, gone *smd.Set, blamed []string, message string) (circles [][]smd.Path) {
	extras := lo.Filter(e.extras(live, gone), func(p place, _ int) bool { return *p.path[0].FieldName != "metadata" })
	set, defaults := lo.FilterReject(extras, func(p place, _ int) bool { return p.others.some() })
	said := lo.Keyify(wordsOf.FindAllString(message, -1))
	const furthest = 3
	for distance := 1; distance <= furthest; distance++ {
		circle := lo.FilterMap(slices.Concat(set, defaults), func(p place, _ int) (smd.Path, bool) {
			path := names(p.path)
			return p.path, len(blamed) == 0 && lo.HasKey(said, lo.LastOrEmpty(path)) || slices.ContainsFunc(blamed, func(field string) bool {
				near := lo.DropRight(strings.Split(subscripts.ReplaceAllString(field, ""), "."), distance)
				return lo.HasPrefix(path, near) || lo.HasPrefix(near, path) || len(near) == 0
			})
		})
		if len(circle) > len(lo.LastOrEmpty(circles)) {
			circles = append(circles, circle)
		}
	}
	return circles
}

// Mentions reports whether a message names a field whose value the edit changes.
func (e Edit) Mentions(live map[string]any, message string) (found bool) {
	said := lo.Keyify(wordsOf.FindAllString(strings.ToLower(message), -1))
	e.from(e.Desired).with(live).leaves(func(p place) {
		found = found || !same(p.values[lead], p.values[authored]) && slices.ContainsFunc(names(p.path), func(name string) bool {
			return len(name) > 2 && name != "spec" && name != "name" && lo.HasKey(said, strings.ToLower(name))
		})
	})
	return found
}

// with puts another version of the object in the position of the authored one.
func (p place) with(version map[string]any) place {
	p.values[authored] = version
	return p
}

func (p place) leaves(f func(place)) {
	children := p.children()
	if len(children) == 0 {
		f(p)
	}
	for _, c := range children {
		c.leaves(f)
	}
}

// same reports whether the server would store two values alike.
func same(a, b any) bool {
	if equal(a, b) || zero(a) && zero(b) {
		return true
	}
	x, errX := quantity.ParseQuantity(amount(a))
	y, errY := quantity.ParseQuantity(amount(b))
	return errX == nil && errY == nil && x.Equal(y)
}

// amountForm leaves out long exponents, which would keep the parser of quantities busy for minutes.
var amountForm = regexp.MustCompile(`^[-+]?[\d.]{1,30}([a-zA-Z]{0,2}|[eE][-+]?\d\d?)$`)

func amount(v any) string { return amountForm.FindString(text(v)) }

// AsAdmitted gives the manifest with the live values of those fields that no manifest
// has changed and that planrun still owns, and reports whether there were any. Only
// admission can have made them differ, and it need not do the same to an update.
func (e Edit) AsAdmitted(live map[string]any) (body map[string]any, differs bool) {
	admitted, _ := e.from(e.Desired).with(live).rebuilt(func(p place) (any, bool) {
		sent, stored := p.values[lead], p.values[authored]
		unchanged := len(e.Earlier) > 0 && lo.EveryBy(p.values[earlier:], func(v any) bool { return equal(v, sent) })
		if !unchanged || !p.ours.here || same(sent, stored) || blank(sent) {
			return sent, true
		}
		differs = true
		return stored, stored != nil
	})
	return asMap(admitted), differs
}

// Missed lists the fields that the server's reply has as they were before, although
// the edit changes or removes them. fresh is the manifest as the server would create
// it: a field that it has alike was set by a default or a webhook. Without fresh, the
// list holds all that may be a miss.
func (e Edit) Missed(reply map[string]any, gone *smd.Set, fresh map[string]any) (missed []string) {
	e.from(reply).with(fresh).visit(func(p place) bool {
		now, wanted, anew := p.values[lead], p.values[desired], p.values[authored]
		_, isList := now.([]any)
		switch asBefore := func() bool { return slices.ContainsFunc(p.values[earlier:], func(v any) bool { return equal(v, now) }) }; {
		case wanted == nil:
			if gone != nil && gone.Has(p.path) && !zero(now) && anew == nil && asBefore() {
				missed = append(missed, p.path.String()[1:])
			}
			return gone != nil
		case isList || asMap(now) != nil:
			return gone != nil || !p.unedited()
		case !zero(wanted) && !same(now, wanted) && asBefore() && !same(now, anew):
			missed = append(missed, p.path.String()[1:])
		}
		return false
	})
	return missed
}

// Sticks says why an edit that the server would accept and ignore needs a new object, or is empty.
func (e Edit) Sticks(live map[string]any, gone *smd.Set) string {
	clusterIP := smd.MakePathOrDie("spec", "clusterIP")
	spec := fields.Map(e.Desired).Map("spec")
	if e.ID.Group == "" && e.ID.Kind == "Service" && fields.Map(live).Text("spec", "clusterIP") == "None" &&
		spec.Text("type") != "ExternalName" && (gone.Has(clusterIP) || spec["clusterIP"] == "") {
		return "spec.clusterIP: a headless Service cannot be given an address: field is immutable"
	}
	return ""
}
