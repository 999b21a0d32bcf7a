package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/lock"
	"github.com/planrun/planrun/release"
)

// probeSpan is how many revisions past the last known one are tried by name.
const probeSpan = 10

// List implements [release.Store]. It reads metadata only, so its cost does not
// depend on the size of the records, and a damaged one cannot fail it.
func (s *Store) List(ctx context.Context, namespace, name string) ([]release.Summary, error) {
	selector := "owner=helm"
	if name != "" {
		selector += ",name=" + name
	}
	heads, _, err := s.metadata(namespace).Labelled(selector).List(ctx)
	if api.Denied(err) && name != "" && namespace != "" {
		heads, err = s.probe(ctx, namespace, name)
	}
	if err != nil {
		return nil, fmt.Errorf("read the release history: %w", err)
	}
	summaries := lo.FilterMap(heads, func(head api.Meta, _ int) (release.Summary, bool) { return release.Summarise(head) })
	slices.SortFunc(summaries, func(a, b release.Summary) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Revision, b.Revision))
	})
	return summaries, nil
}

// probe finds the revisions without the right to list: those that the lock
// noted at its last release, and those after them.
func (s *Store) probe(ctx context.Context, namespace, name string) ([]api.Meta, error) {
	lease, err := lock.Peek(ctx, s.client, namespace, name)
	if err != nil && !api.Denied(err) {
		return nil, err
	}
	secretNames := func(revisions []int) []string {
		return lo.Map(revisions, func(revision, _ int) string {
			return release.SecretName(release.Key{Namespace: namespace, Name: name, Revision: revision})
		})
	}
	noted := lock.Revisions(lease)
	heads, err := s.metadata(namespace).Each(ctx, secretNames(noted))
	probeFrom := func(next int) {
		for ; err == nil; next += probeSpan {
			var later map[string]api.Meta
			if later, err = s.metadata(namespace).Each(ctx, secretNames(lo.RangeFrom(next, probeSpan))); len(later) == 0 {
				break
			}
			maps.Copy(heads, later)
		}
	}
	// Helm's uninstall leaves the Lease, whose note is then about an earlier history.
	if probeFrom(lo.Max(noted) + 1); len(heads) == 0 && len(noted) > 0 {
		probeFrom(1)
	}
	return slices.Collect(maps.Values(heads)), err
}
