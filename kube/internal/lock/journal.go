package lock

import (
	"context"
	"encoding/json"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/release"
)

// journalAnnotation has the format's version in its name.
const journalAnnotation = "planrun.dev/journal.v1"

// Journal returns what a run has noted on a Lease. It is zero if there is nothing that can be read.
func Journal(lease *coordinationv1.Lease) (journal release.Journal) {
	if lease == nil || json.Unmarshal([]byte(lease.Annotations[journalAnnotation]), &journal) != nil {
		return release.Journal{}
	}
	return journal
}

// Note stores the journal on the Lease, which it also renews.
func (l *Lock) Note(ctx context.Context, journal release.Journal) error {
	text, err := json.Marshal(journal)
	if err != nil {
		return err
	}
	for backoff := (api.Backoff{}); ; {
		err := l.change(ctx, l.duration/3, func(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, journalAnnotation, string(text))
			return l.put(ctx, renewed(lease))
		})
		passing := apierrors.IsConflict(err) || errors.Is(err, context.DeadlineExceeded) || l.client.Passing(err, backoff.Age())
		if errors.Is(err, ErrLocked) {
			l.onLost(err)
		}
		if !passing {
			return err
		}
		if ended := l.client.Pause(ctx, &backoff, err); ended != nil {
			return errors.Join(ended, err)
		}
	}
}
