package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

// recordFormat rises when an older planrun would misread a record.
const recordFormat = 1

// record lists the releases that a stack has put on one cluster. It is how a
// release that has left the file is found.
type record struct {
	Format    int     `json:"format"`
	Name      string  `json:"name"`
	Namespace string  `json:"namespace"`
	Releases  []entry `json:"releases"`
}

// entry is one release of a record. Its needs order its uninstall once the file no longer has it.
type entry struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Needs     []string `json:"needs,omitempty"`
}

func (e entry) is(other entry) bool { return e.Name == other.Name && e.Namespace == other.Namespace }

func (e entry) on(cluster string) operation.Target {
	return operation.Target{Cluster: cluster, Namespace: e.Namespace, Release: e.Name}
}

// decodeRecord takes nil for a record that does not exist.
func decodeRecord(data []byte, namespace, name string) (record, error) {
	r := record{Name: name, Namespace: namespace}
	if data == nil {
		return r, nil
	}
	err := json.Unmarshal(data, &r)
	switch what := fmt.Sprintf("the record of stack %q in namespace %q", name, namespace); {
	case r.Format > recordFormat:
		return r, resource.Problems{{Message: fmt.Sprintf("%s has format %d, and this planrun reads format %d; upgrade planrun", what, r.Format, recordFormat)}}
	case err != nil || r.Format < 1:
		return r, resource.Problems{{Message: what + " is damaged. Restore its Secret, or delete it to go on: releases that have left the file are then not found"}}
	}
	return r, nil
}

// amendment is a change to a record, and the parameters of an [operation.RecordStack].
// It leaves the other entries alone, which another run may be changing.
type amendment struct {
	Stack           string  `json:"stack"`
	Put             []entry `json:"put,omitempty"`
	Drop            []entry `json:"drop,omitempty"`
	CreateNamespace bool    `json:"createNamespace,omitempty"`
}

// apply returns the amended record, or nil for one that lists nothing.
func (a amendment) apply(data []byte, namespace string) ([]byte, error) {
	r, err := decodeRecord(data, namespace, a.Stack)
	if err != nil {
		return nil, err
	}
	others := lo.Reject(r.Releases, func(e entry, _ int) bool {
		return slices.ContainsFunc(a.Put, e.is) || slices.ContainsFunc(a.Drop, e.is)
	})
	if r.Format, r.Releases = recordFormat, slices.Concat(others, a.Put); len(r.Releases) == 0 {
		return nil, nil
	}
	slices.SortFunc(r.Releases, func(x, y entry) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	return json.Marshal(r)
}

// operation is zero for an amendment that changes nothing.
func (a amendment) operation(home operation.Target, phase operation.Phase, title string) operation.Operation {
	if len(a.Put)+len(a.Drop) == 0 {
		return operation.Operation{}
	}
	params, _ := json.Marshal(a) // It holds only text.
	return operation.Operation{ID: string(operation.RecordStack) + "/" + string(phase), Kind: operation.RecordStack, Target: home, Phase: phase, Title: title, Params: params}
}

// recorder performs the [operation.RecordStack] of each cluster.
type recorder map[string]*site

func (r recorder) Run(ctx context.Context, op operation.Operation) error {
	var a amendment
	site := r[op.Target.Cluster]
	if site == nil || json.Unmarshal(op.Params, &a) != nil {
		return fmt.Errorf("operation %q is not one of this stack", op.ID)
	}
	if a.CreateNamespace {
		if err := site.cluster.CreateNamespace(ctx, op.Target.Namespace); err != nil {
			return err
		}
	}
	return site.cluster.EditStack(ctx, op.Target.Namespace, a.Stack, func(data []byte) ([]byte, error) { return a.apply(data, op.Target.Namespace) })
}
