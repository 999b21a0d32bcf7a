package resource

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Scopes says of each kind whether it is namespaced.
type Scopes map[schema.GroupKind]bool

// Snapshot is what a cluster held when it was observed.
type Snapshot struct {
	// Objects holds those of the observed objects that exist.
	Objects map[ID]Live
	// Scopes covers those of the observed kinds that the cluster serves.
	Scopes Scopes
	// HasNamespace is set if the release's namespace is known to exist.
	HasNamespace bool
	// LostRecords is set if a revision that the last run left has been deleted since.
	LostRecords bool
	// User is who runs an uninstall, if that is known.
	User User
}

// User is an identity as the API server has authenticated it.
type User struct {
	Name   string   `json:"username"`
	Groups []string `json:"groups"`
}

// Live is what planning needs to know of an object in the cluster.
type Live struct {
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Labels          map[string]string
	// Annotations lacks kubectl's last-applied copy, which may hold a Secret's values.
	Annotations map[string]string
	// Deleting is set for an object on its way out.
	Deleting bool
	// Fields is a hash of the fields that planrun owns. It changes when another
	// writer takes or removes one of them.
	Fields string
	// Drifted is set if it differs from its manifest in a way that leaves Fields as it was.
	Drifted bool
	// EarlierDeploy is set if Helm, or planrun by other means than an apply, manages
	// some of its fields, and OtherTool if any deploy tool does.
	EarlierDeploy, OtherTool bool
	// Ended is set for a Job or a Pod that has succeeded or failed.
	Ended bool
	// Object is the whole object, if it was read whole, as Jobs and Pods always are.
	Object *unstructured.Unstructured
}
