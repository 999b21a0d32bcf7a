package resource

// Selector picks resources. An empty field matches anything.
type Selector struct {
	// Group is an API group, or "core" for the group without a name.
	Group string `json:"group,omitempty"`
	// Kind matches in any letter case, and as kubectl's plural or short name.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}
