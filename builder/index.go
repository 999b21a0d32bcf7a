package builder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/resource"
)

// index finds objects by selector or change group, without a scan for each question.
type index struct {
	all    []*object
	byName map[[2]string][]*object // by namespace and name, and by "" and name
	groups map[string][]*object
	found  map[resource.Selector][]*object
}

func newIndex(objects []*object) *index {
	x := &index{all: objects, groups: map[string][]*object{}, found: map[resource.Selector][]*object{}}
	for _, o := range objects {
		for _, group := range o.Policy.Groups {
			if members := x.groups[group]; len(members) == 0 || members[len(members)-1] != o {
				x.groups[group] = append(members, o)
			}
		}
	}
	return x
}

// names lists what an object can be called: a generated hook goes by its prefix too.
func (o *object) names() []string {
	if o.prefix == "" {
		return []string{o.ID.Name}
	}
	return slices.Compact([]string{o.ID.Name, o.prefix, strings.TrimRight(o.prefix, "-.")})
}

func (o *object) matches(s resource.Selector) bool {
	if o.prefix != "" && slices.Contains(o.names(), s.Name) {
		s.Name = ""
	}
	return s.Matches(o.ID)
}

func (x *index) find(s resource.Selector) []*object {
	found, ok := x.found[s]
	if ok {
		return found
	}
	candidates := x.all
	if s.Name != "" {
		candidates = x.named()[[2]string{s.Namespace, s.Name}]
	}
	for _, o := range candidates {
		if o.matches(s) {
			found = append(found, o)
		}
	}
	if len(candidates) > 4 {
		x.found[s] = found
	}
	return found
}

func (x *index) named() map[[2]string][]*object {
	if x.byName == nil {
		x.byName = make(map[[2]string][]*object, 2*len(x.all))
		for _, o := range x.all {
			for _, name := range o.names() {
				for _, namespace := range slices.Compact([]string{"", o.ID.Namespace}) {
					key := [2]string{namespace, name}
					x.byName[key] = append(x.byName[key], o)
				}
			}
		}
	}
	return x.byName
}

// targets gives what a dependency of o means, and the selector that finds just that.
// A name without a namespace prefers o's own, unless the dependency is release-wide.
func (x *index) targets(o *object, d resource.Dependency) ([]*object, resource.Selector) {
	if s := d.Target; s.Namespace == "" && s.Name != "" && o.ID.Namespace != "" && !d.ReleaseWide {
		s.Namespace = o.ID.Namespace
		if found := x.find(s); len(found) > 1 || len(found) == 1 && found[0] != o {
			return found, s
		}
	}
	return x.find(d.Target), d.Target
}

// nearest gives a clause that names what a selector probably meant, or "".
func nearest(s resource.Selector, among []*object) string {
	byKind, byName := resource.Selector{Group: s.Group, Kind: s.Kind}, resource.Selector{Name: s.Name}
	var names, kinds, all []string
	spelt := map[string]*object{}
	for _, o := range among {
		if s.Name != "" && o.matches(byName) && byKind.Matches(o.ID) {
			return fmt.Sprintf("; did you mean %s?", o.givenID()) // only the namespace is wrong
		}
		name := o.givenID().Name
		full := o.ID.Kind + "/" + name
		if byKind.Matches(o.ID) {
			names, spelt[name] = append(names, name), o
		}
		kinds, all, spelt[full] = append(kinds, o.ID.Kind), append(all, full), o
	}
	if s.Name == "" {
		if kind, ok := text.Nearest(s.Kind, slices.Compact(kinds)); ok {
			return "; did you mean " + kind + "?"
		}
		return ""
	}
	match, ok := text.Nearest(s.Name, names)
	if !ok {
		match, ok = text.Nearest(s.Kind+"/"+s.Name, all)
	}
	o := spelt[match]
	if !ok {
		at := slices.IndexFunc(among, func(o *object) bool { return o.matches(byName) })
		if at < 0 {
			return ""
		}
		o = among[at] // only the kind is wrong
	}
	return "; did you mean " + o.ID.Kind + "/" + o.givenID().Name + "?"
}
