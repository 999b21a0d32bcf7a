package observe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// Fingerprint changes when anything but an object's status does. It is empty for
// an object that did not exist.
func (o *Observation) Fingerprint(id resource.ID) string {
	if object := o.objects[id]; object != nil {
		return o.FingerprintOf(id, object)
	}
	return ""
}

// FingerprintOf is [Observation.Fingerprint] of an object that was read apart. Saved plans hold it, so it must not change.
func (o *Observation) FingerprintOf(id resource.ID, object metav1.Object) string {
	text := fmt.Appendln(nil, object.GetUID(), object.GetDeletionTimestamp() != nil)
	if o.kinds[id.GroupKind()].HasStatus {
		text = fmt.Appendln(text, object.GetGeneration(), object.GetLabels(), lo.OmitByKeys(object.GetAnnotations(), []string{marks.LastApplied}))
		// Not every kind counts its generations, but each writer's entry has a time.
		for _, entry := range object.GetManagedFields() {
			if entry.Subresource != "status" && object.GetGeneration() == 0 {
				text = fmt.Appendln(text, entry.Manager, lo.FromPtr(entry.Time).Unix(), entry.FieldsV1.GetRawString())
			}
		}
	} else {
		text = append(text, object.GetResourceVersion()...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// Identity returns the names by which a cluster can be recognised, the best
// first: the UID of kube-system, if the user may read it, and the address.
func Identity(ctx context.Context, client *api.Client) ([]string, error) {
	address := "address " + client.Host()
	system, found, err := api.In(client, api.Metadata(), api.NamespaceKind, "").Get(ctx, "kube-system")
	switch {
	case found:
		return []string{"uid " + string(system.UID), address}, nil
	case err == nil || api.Denied(err):
		return []string{address}, nil
	}
	return nil, err
}
