package lock

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
)

const revisionsAnnotation = "planrun.dev/revisions"

func leaseName(release string) string { return "planrun." + release }

// Holder names who has a Lease; it is empty for a free or missing one.
func Holder(lease *coordinationv1.Lease) string {
	if lease == nil {
		return ""
	}
	return lo.FromPtr(lease.Spec.HolderIdentity)
}

// Revisions lists the revisions that existed when the Lease was last released.
func Revisions(lease *coordinationv1.Lease) []int {
	if lease == nil {
		return nil
	}
	return lo.FilterMap(strings.Split(lease.Annotations[revisionsAnnotation], ","), func(text string, _ int) (int, bool) {
		revision, err := strconv.Atoi(text)
		return revision, err == nil && revision > 0
	})
}

// leases makes single attempts at the requests for one release's Lease.
type leases struct {
	client             *api.Client
	namespace, release string
}

func (l leases) log(step string) {
	l.client.Log().Debug(step, zap.String("release", l.release), zap.String("namespace", l.namespace))
}

func (l leases) take(ctx context.Context, lease *coordinationv1.Lease, opts Options) (*coordinationv1.Lease, error) {
	taken := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName(l.release)}}
	if lease != nil {
		taken = lease.DeepCopy()
	}
	taken.Spec.HolderIdentity = &opts.Holder
	taken.Spec.LeaseDurationSeconds = new(int32(math.Ceil(opts.Duration.Seconds())))
	taken.Spec.AcquireTime = new(metav1.NowMicro())
	if lease == nil {
		return l.send(ctx, http.MethodPost, "", renewed(taken))
	}
	return l.put(ctx, renewed(taken))
}

func (l leases) put(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	return l.send(ctx, http.MethodPut, lease.Name, lease)
}

func (l leases) send(ctx context.Context, method, name string, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	body, err := json.Marshal(lease)
	if err != nil {
		return nil, err
	}
	return api.Leases().Decode(l.client.Once(ctx, api.Request{Method: method, Path: api.LeaseKind.Path(l.namespace, name), Body: body, Urgent: true}))
}

func (l leases) get(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := api.Leases().Decode(l.client.Once(ctx, api.Request{Path: api.LeaseKind.Path(l.namespace, leaseName(l.release)), Urgent: true}))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return lease, err
}

func (l leases) remove(ctx context.Context, lease *coordinationv1.Lease) error {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}})
	if err != nil {
		return err
	}
	_, err = l.client.Once(ctx, api.Request{Method: http.MethodDelete, Path: api.LeaseKind.Path(l.namespace, lease.Name), Body: body, Urgent: true})
	if api.Denied(err) {
		_, err = l.put(ctx, vacated(lease, nil))
	}
	return err
}

func renewed(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease.Spec.RenewTime = new(metav1.NowMicro())
	return lease
}

func vacated(lease *coordinationv1.Lease, revisions []int) *coordinationv1.Lease {
	lease.Spec.HolderIdentity = nil
	texts := lo.Map(revisions, func(revision, _ int) string { return strconv.Itoa(revision) })
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, revisionsAnnotation, strings.Join(texts, ","))
	return lease
}
