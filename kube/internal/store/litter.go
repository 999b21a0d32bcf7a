package store

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/release"
)

// Untidy reports whether a write or a delete of this store stopped halfway, and so may have left chunks.
func (s *Store) Untidy() bool { return s.untidy.Load() }

// Tidy deletes a release's chunks that no record names: those of a run that ended
// between a head and its chunks. The caller holds the lock, or it would take the
// chunks of a head that is about to be written. Without the right to list it does nothing.
func (s *Store) Tidy(ctx context.Context, namespace, name string) error {
	s.untidy.Store(false)
	chunks, _, err := s.metadata(namespace).Labelled(release.AllChunksSelector(name)).List(ctx)
	if err != nil && !api.Denied(err) {
		return fmt.Errorf("list the records' chunks: %w", err)
	}
	if len(chunks) == 0 {
		return nil
	}
	history, err := s.List(ctx, namespace, name)
	if err != nil {
		return err
	}
	heads, err := s.secrets(namespace).Each(ctx, lo.Map(history, func(r release.Summary, _ int) string { return release.SecretName(r.Key) }))
	if err != nil {
		return fmt.Errorf("read the release records: %w", err)
	}
	for _, stray := range release.Strays(name, lo.Values(heads), lo.Map(chunks, func(chunk api.Meta, _ int) string { return chunk.Name })) {
		if err := s.remove(ctx, namespace, stray); err != nil {
			return err
		}
	}
	return nil
}
