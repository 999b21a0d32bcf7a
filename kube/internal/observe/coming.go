package observe

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// Coming is what the releases of a stack are about to make on one cluster. It is
// zero for a release on its own, and only read.
type Coming struct {
	// Kinds and Versions are those of the CRDs that are written.
	Kinds    map[schema.GroupKind]bool
	Versions map[schema.GroupVersionKind]bool
	Created  map[resource.ID]bool
}

// ComingWith lists what the operations make.
func ComingWith(ops []operation.Operation) Coming {
	c := Coming{map[schema.GroupKind]bool{}, map[schema.GroupVersionKind]bool{}, map[resource.ID]bool{}}
	for _, op := range ops {
		if op.Kind == operation.Create && (op.If == "" || op.CreatesHome()) {
			c.Created[op.Resource] = true
		}
		if op.Writes() && op.Resource.IsCRD() {
			for _, kind := range api.DefinedBy(op.Manifest.Object) {
				c.Kinds[kind.GroupKind()], c.Versions[kind.GroupVersionKind] = true, true
			}
		}
	}
	return c
}
