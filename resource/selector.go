package resource

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// coreGroup is how a selector names the API group without a name.
const coreGroup = "core"

// Selector picks resources. An empty field matches anything.
type Selector struct {
	// Group is an API group, or "core" for the group without a name.
	Group string `json:"group,omitempty"`
	// Kind matches in any letter case, and as kubectl's plural or short name.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

var (
	kindForm    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
	groupForm   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*(\.[a-z0-9][a-z0-9-]*)*$`)
	versionForm = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
)

// ParseSelector reads KIND[.GROUP][/NAME] or KIND[.GROUP]/NAMESPACE/NAME. As in
// kubectl a version may precede the group; it is dropped. The error matches
// [ErrInvalid].
func ParseSelector(text string) (Selector, error) {
	invalid := func(cause string) (Selector, error) {
		message := fmt.Sprintf("%q is not KIND[.GROUP][/NAME] or KIND[.GROUP]/NAMESPACE/NAME: %s", text, cause)
		return Selector{}, Problems{{Message: message}}
	}
	parts := strings.Split(strings.TrimSpace(text), "/")
	if len(parts) > 3 {
		return invalid("it has too many parts")
	}
	for _, part := range parts {
		switch {
		case part == "":
			return invalid("a part is empty")
		case strings.ContainsFunc(part, unicode.IsSpace):
			return invalid("it holds a space")
		case strings.ContainsAny(part, "*,"):
			return invalid("it holds a wildcard or a comma; KIND alone selects every object of a kind")
		}
	}
	kind, group, dotted := strings.Cut(parts[0], ".")
	if version, rest, _ := strings.Cut(group, "."); versionForm.MatchString(version) {
		group = cmp.Or(rest, coreGroup)
	}
	s := Selector{Kind: kind, Group: strings.ToLower(group)}
	if !kindForm.MatchString(kind) || dotted && !groupForm.MatchString(s.Group) {
		return invalid("it does not start with a kind")
	}
	if len(parts) > 1 {
		s.Name = parts[len(parts)-1]
	}
	if len(parts) > 2 {
		s.Namespace = parts[1]
	}
	return s, nil
}

// Matches reports whether the selector picks the object.
func (s Selector) Matches(id ID) bool {
	return (s.Name == "" || s.Name == id.Name) &&
		(s.Namespace == "" || s.Namespace == id.Namespace) &&
		(s.Group == "" || s.Group == cmp.Or(id.Group, coreGroup)) &&
		(s.Kind == "" || kindIsNamed(id.GroupKind(), s.Kind))
}

// String gives the form that [ParseSelector] reads. Where that form cannot
// leave a part out, "*" stands for it.
func (s Selector) String() string {
	text := cmp.Or(s.Kind, "*")
	if s.Group != "" {
		text += "." + s.Group
	}
	if s.Namespace != "" {
		return text + "/" + s.Namespace + "/" + cmp.Or(s.Name, "*")
	}
	if s.Name != "" {
		text += "/" + s.Name
	}
	return text
}
