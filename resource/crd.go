package resource

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/internal/fields"
)

// CRD is what a CustomResourceDefinition says about the kind that it defines.
type CRD struct {
	// GroupKind is the defined kind.
	schema.GroupKind
	Plural     string
	Namespaced bool
	Versions   []CRDVersion
	// Converts is set if a webhook converts between the versions.
	Converts bool
	// ConversionService is that webhook's clientConfig.service, or nil.
	ConversionService map[string]any
}

// CRDVersion is one entry of a CRD's spec.versions.
type CRDVersion struct {
	Name            string
	Served, Storage bool
	// HasStatus says that the version has the status subresource.
	HasStatus bool
	// ReplicasPath is the scale subresource's specReplicasPath, such as
	// ".spec.size". It is empty without that subresource.
	ReplicasPath string
	// Schema is the version's openAPIV3Schema. It is shared with the object.
	Schema map[string]any

	// preserves is the CRD's deprecated spec.preserveUnknownFields.
	preserves bool
}

// IsCRD reports whether the object is a CustomResourceDefinition.
func (id ID) IsCRD() bool {
	return id.Kind == "CustomResourceDefinition" && id.Group == "apiextensions.k8s.io"
}

// ParseCRD reads a CustomResourceDefinition, from a manifest or from the
// cluster. It reports false for nil, and for any other object.
func ParseCRD(object *unstructured.Unstructured) (CRD, bool) {
	if object == nil {
		return CRD{}, false
	}
	if kind := object.GroupVersionKind(); !(ID{Group: kind.Group, Kind: kind.Kind}).IsCRD() {
		return CRD{}, false
	}
	spec := fields.Map(object.Object).Map("spec")
	crd := CRD{
		GroupKind:         schema.GroupKind{Group: spec.Text("group"), Kind: spec.Text("names", "kind")},
		Plural:            spec.Text("names", "plural"),
		Namespaced:        spec.Text("scope") != "Cluster",
		Converts:          spec.Text("conversion", "strategy") == "Webhook",
		ConversionService: spec.Map("conversion", "webhook", "clientConfig", "service"),
	}
	for _, version := range spec.Maps("versions") {
		crd.Versions = append(crd.Versions, CRDVersion{
			Name: version.Text("name"), Served: version.True("served"), Storage: version.True("storage"),
			HasStatus:    version.Get("subresources", "status") != nil,
			ReplicasPath: version.Text("subresources", "scale", "specReplicasPath"),
			Schema:       version.Map("schema", "openAPIV3Schema"),
			preserves:    spec.True("preserveUnknownFields"),
		})
	}
	return crd, true
}

// Version returns the version of that name, or the zero CRDVersion.
func (c CRD) Version(name string) CRDVersion {
	return c.find(func(v CRDVersion) bool { return v.Name == name })
}

// Storage returns the version in which objects are stored, or the zero CRDVersion.
func (c CRD) Storage() CRDVersion {
	return c.find(func(v CRDVersion) bool { return v.Storage })
}

func (c CRD) find(match func(CRDVersion) bool) CRDVersion {
	if i := slices.IndexFunc(c.Versions, match); i >= 0 {
		return c.Versions[i]
	}
	return CRDVersion{}
}

// Dropped is a version, or a field of one, that a CRD no longer has.
type Dropped struct {
	// Version is the old CRD's.
	Version string
	// Field is a path such as "spec.backup" or "spec.disks[*].size", in which *
	// stands for any item or key. It is empty if the whole version is gone.
	Field string
}

// String gives "version v1" or "spec.backup (v1)".
func (d Dropped) String() string {
	if d.Field == "" {
		return "version " + d.Version
	}
	return d.Field + " (" + d.Version + ")"
}

// Drops lists the versions that old served or stored and c does not, and the
// fields that old kept and the API server would prune under c. Of nested
// fields it names only the outermost. The order is that of old's versions, and
// then of the paths.
func (c CRD) Drops(old CRD) []Dropped {
	var dropped []Dropped
	for _, before := range old.Versions {
		after := c.Version(before.Name)
		if before.Served && !after.Served || before.Storage && after.Name == "" {
			dropped = append(dropped, Dropped{Version: before.Name})
		}
		var paths []string
		if after.Name != "" && (before.Served || before.Storage) {
			paths = before.root().lostIn(after.root(), "", paths)
		}
		// Without a webhook, the next write prunes a stored object by the schema of the new storage version.
		if storage := c.Storage(); before.Storage && !after.Storage && storage.Storage && !c.Converts {
			paths = before.root().lostIn(storage.root(), "", paths)
		}
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			dropped = append(dropped, Dropped{before.Name, path})
		}
	}
	return dropped
}

// Prunes lists, sorted, the fields of a custom object that the API server would
// remove from it under this version's schema.
func (v CRDVersion) Prunes(object map[string]any) []string {
	paths := v.root().pruned(object, "", nil)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// schemaNode is a place in a structural schema, as the API server's pruning sees it.
type schemaNode struct {
	schema fields.Map
	// preserves is x-kubernetes-preserve-unknown-fields, which a list's items inherit.
	preserves bool
	// embedded marks an object whose apiVersion, kind and metadata are never pruned.
	embedded bool
}

func newSchemaNode(s fields.Map) schemaNode {
	return schemaNode{s, s.True("x-kubernetes-preserve-unknown-fields"), s.True("x-kubernetes-embedded-resource")}
}

func (v CRDVersion) root() schemaNode {
	if v.preserves || v.Schema == nil {
		return schemaNode{preserves: true}
	}
	root := newSchemaNode(v.Schema)
	root.embedded = true
	return root
}

// anyKey stands for every key that a schema's properties do not name.
const anyKey = "*"

var embeddedKeys = []string{"apiVersion", "kind", "metadata"}

// field gives the schema of a mapping's value, and whether pruning keeps that key.
func (n schemaNode) field(key string) (schemaNode, bool) {
	switch additional := n.schema["additionalProperties"]; {
	case n.embedded && slices.Contains(embeddedKeys, key):
		return schemaNode{preserves: true}, true
	case n.schema.Map("properties")[key] != nil:
		return newSchemaNode(n.schema.Map("properties", key)), true
	case additional != nil:
		return newSchemaNode(n.schema.Map("additionalProperties")), true
	}
	return schemaNode{preserves: true}, n.preserves
}

func (n schemaNode) items() schemaNode {
	item := newSchemaNode(n.schema.Map("items"))
	item.preserves = item.preserves || n.preserves
	return item
}

// lostIn appends the paths that n keeps and after prunes.
func (n schemaNode) lostIn(after schemaNode, path string, lost []string) []string {
	kind := n.schema.Text("type")
	if after.schema == nil && after.preserves || kind != "" && kind != "object" && kind != "array" {
		return lost
	}
	if kind == "array" || kind == "" && n.preserves && after.schema.Text("type") == "array" {
		return n.items().lostIn(after.items(), path+"[*]", lost)
	}
	if kind == "" && !slices.Contains([]string{"", "object"}, after.schema.Text("type")) {
		return lost // A scalar has no fields to prune.
	}
	keys := slices.AppendSeq([]string{anyKey}, maps.Keys(n.schema.Map("properties")))
	keys = slices.AppendSeq(keys, maps.Keys(after.schema.Map("properties")))
	if n.embedded {
		keys = append(keys, embeddedKeys...)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		before, had := n.field(key)
		switch now, has := after.field(key); {
		case had && has:
			lost = before.lostIn(now, joinPath(path, key), lost)
		case had:
			lost = append(lost, joinPath(path, key))
		}
	}
	return lost
}

// pruned appends the paths within value that n does not keep.
func (n schemaNode) pruned(value any, path string, lost []string) []string {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if node, kept := n.field(key); kept {
				lost = node.pruned(child, joinPath(path, key), lost)
			} else {
				lost = append(lost, joinPath(path, key))
			}
		}
	case []any:
		for _, item := range value {
			lost = n.items().pruned(item, path+"[*]", lost)
		}
	}
	return lost
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + cmp.Or(key, `""`)
}
