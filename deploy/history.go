package deploy

import (
	"context"
	"errors"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/release"
)

// recordReaders bounds the releases whose newest records are decoded at once: each may be large.
const recordReaders = 8

// List returns the newest revision of each release in a namespace, Helm's too.
// An empty namespace means all. A record that cannot be read is listed with its error.
func (d *Deployer) List(ctx context.Context, namespace string) ([]Revision, error) {
	return within(ctx, d, "list", Release{Namespace: namespace}, patient(ctx), func(ctx context.Context, s *session) ([]Revision, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		all, err := s.cluster.List(ctx, namespace, "")
		if err != nil {
			return nil, err
		}
		return s.describe(ctx, recordReaders, lo.Filter(all, func(r release.Summary, i int) bool {
			return i+1 == len(all) || all[i+1].Name != r.Name || all[i+1].Namespace != r.Namespace
		}))
	})
}

// History returns a release's revisions, oldest first. It holds one record at a time.
func (d *Deployer) History(ctx context.Context, rel Release) ([]Revision, error) {
	return within(ctx, d, "history", rel, patient(ctx), func(ctx context.Context, s *session) ([]Revision, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		summaries, err := s.existing(ctx)
		if err != nil {
			return nil, err
		}
		return s.describe(ctx, 1, summaries)
	})
}

// existing lists the revisions of a release that must have some.
func (s *session) existing(ctx context.Context) (release.History, error) {
	if err := release.ValidateName(s.rel.Name); err != nil {
		return nil, err
	}
	summaries, err := s.cluster.List(ctx, s.rel.Namespace, s.rel.Name)
	if err == nil && len(summaries) == 0 {
		return nil, s.notFound()
	}
	return summaries, err
}

func (s *session) describe(ctx context.Context, readers int, summaries []release.Summary) ([]Revision, error) {
	revisions := make([]Revision, len(summaries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, summary := range summaries {
		group.Go(func() error {
			record, err := s.cluster.Get(ctx, summary.Key)
			switch {
			case err == nil:
				revisions[i] = revisionOf(record)
			case errors.Is(err, release.ErrDamaged) || errors.Is(err, release.ErrNewerFormat):
				revisions[i] = Revision{Summary: summary, Labels: map[string]string{}, Error: redact.Text(err.Error())}
			case !errors.Is(err, release.ErrNotFound):
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// A revision that was trimmed meanwhile has left its place empty.
	return lo.Filter(revisions, func(r Revision, _ int) bool { return r.Name != "" }), nil
}

func revisionOf(record *release.Record) Revision {
	state := lo.FromPtr(record.State)
	revision := Revision{
		Summary: record.Summary, Updated: record.LastDeployed, User: redact.Text(state.User),
		Description: redact.Text(record.Description), Labels: lo.Assign(record.Labels),
	}
	for _, selector := range state.Only {
		revision.Only = append(revision.Only, redact.Text(selector.String()))
	}
	if !record.Chart.Placeholder {
		revision.Chart, revision.AppVersion = redact.Text(record.Chart.Name+"-"+record.Chart.Version), redact.Text(record.Chart.AppVersion)
	}
	return revision
}
