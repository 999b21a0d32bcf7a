package observe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// Fingerprint changes when anything but an object's status does. It is empty for
// an object that did not exist.
func (o *Observation) Fingerprint(id resource.ID) string {
	object := o.objects[id]
	if object == nil {
		return ""
	}
	text := fmt.Appendln(nil, object.UID, object.DeletionTimestamp != nil)
	if o.kinds[id.GroupKind()].HasStatus {
		text = fmt.Appendln(text, object.Generation, object.Labels, object.Annotations)
		// Not every kind counts its generations, but each writer's entry has a time.
		for _, entry := range object.ManagedFields {
			if entry.Subresource != "status" && object.Generation == 0 {
				text = fmt.Appendln(text, entry.Manager, lo.FromPtr(entry.Time).Unix(), entry.FieldsV1.GetRawString())
			}
		}
	} else {
		text = append(text, object.ResourceVersion...)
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
