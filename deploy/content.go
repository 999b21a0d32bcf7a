package deploy

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// ContentOptions steer [Deployer.Content]. The zero value gives the newest revision, fit to show.
type ContentOptions struct {
	// Revision 0 means the newest.
	Revision int
	// ShowSecrets leaves secret values as they are stored.
	ShowSecrets bool
}

// Content is what one revision holds.
type Content struct {
	Revision Revision
	// Manifests are the ordinary resources. Hooks also has the tests, and what planrun does not write.
	Manifests, Hooks []resource.Resource
	// Values are those that the user gave the chart, and Notes its rendered NOTES.txt.
	Values map[string]any
	Notes  string
}

// Content returns a revision's manifests, values and notes. Hidden are the values of
// Secrets and sensitive fields, wherever they recur, and those of a chart's values
// that go into one or are named like a credential.
func (d *Deployer) Content(ctx context.Context, rel Release, opts ContentOptions) (*Content, error) {
	return within(ctx, d, "get", rel, patient(ctx), func(ctx context.Context, s *session) (*Content, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		history, err := s.existing(ctx)
		if err != nil {
			return nil, err
		}
		stored, err := s.unpack(ctx, history, opts.Revision)
		if err != nil {
			return nil, err
		}
		c := &Content{Revision: revisionOf(stored.record), Values: stored.values, Notes: stored.record.Notes}
		if !opts.ShowSecrets {
			scrubber := stored.scrubber()
			var parts []string
			c.Values, parts = scrubber.Values(c.Values)
			c.Notes = scrubber.With(redact.Texts(parts)).Scrub(c.Notes)
			for i, r := range stored.resources {
				stored.resources[i] = resource.Resource{ID: r.ID, Source: r.Source, Policy: r.Policy, Object: scrubber.Object(r.Object, r.Policy)}
			}
		}
		c.Manifests = lo.Filter(stored.resources, func(r resource.Resource, _ int) bool { return ordinary(r) && !r.Policy.AwaitOnly })
		c.Hooks = lo.Filter(stored.resources, func(r resource.Resource, _ int) bool {
			return !ordinary(r) || r.Policy.AwaitOnly || len(r.Policy.Hooks) > 0
		})
		return c, nil
	})
}

// ordinary reports whether a resource belongs to the main phase of some deploy, and is not only a hook.
func ordinary(r resource.Resource) bool {
	return !r.Policy.Skip && (len(r.Policy.Hooks) == 0 || len(r.Policy.On) > 0)
}

// unpacked is a record with its manifests and values parsed.
type unpacked struct {
	record    *release.Record
	resources []resource.Resource
	values    map[string]any
}

// unpack reads a revision whole; 0 means the newest. A Secret that cannot be
// parsed could not be hidden elsewhere either, so that is an error.
func (s *session) unpack(ctx context.Context, history release.History, revision int) (u unpacked, err error) {
	summary, found := history.Find(lo.CoalesceOrEmpty(revision, history.Newest().Revision))
	if !found {
		return u, fmt.Errorf("%w: release %s has no revision %d; it has %v", release.ErrNotFound, s.rel.Name, revision, history.Numbers())
	}
	if u.record, err = s.cluster.Get(ctx, summary.Key); err != nil {
		return u, err
	}
	if u.resources, err = u.record.Resources(); err != nil {
		return u, fmt.Errorf("revision %d cannot be read in full: %w", summary.Revision, err)
	}
	origin, err := u.record.Origin()
	if err == nil && origin.Values != nil && kubejson.Unmarshal(origin.Values, &u.values) != nil {
		err = fmt.Errorf("%w: the values of revision %d are not a mapping", release.ErrDamaged, summary.Revision)
	}
	u.values = lo.CoalesceMapOrEmpty(u.values)
	return u, err
}

func (u unpacked) scrubber() *redact.Scrubber {
	return redact.NewScrubber(u.resources).With(redact.Texts(redact.Credentials(u.values)))
}
