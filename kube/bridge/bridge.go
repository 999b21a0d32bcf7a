// Package bridge hands the deploy package what it needs from the cluster code.
package bridge

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/follow"
	"github.com/planrun/planrun/kube/internal/lock"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/preview"
	"github.com/planrun/planrun/kube/internal/runner"
	"github.com/planrun/planrun/kube/internal/store"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/resource"
)

// The names of the cluster code.
type (
	// ApiClient is api.Client.
	ApiClient = api.Client
	// ApiCluster is api.Cluster.
	ApiCluster = api.Cluster
	// ApiEntry is api.Entry.
	ApiEntry = api.Entry
	// ApiListener is api.Listener.
	ApiListener = api.Listener
	// ApiObject is api.Object.
	ApiObject = api.Object
	// ApiOptions is api.Options.
	ApiOptions = api.Options
	// ApiRequest is api.Request.
	ApiRequest = api.Request
	// FollowDiagnostic is follow.Diagnostic.
	FollowDiagnostic = follow.Diagnostic
	// FollowOptions is follow.Options.
	FollowOptions = follow.Options
	// FollowTarget is follow.Target.
	FollowTarget = follow.Target
	// LockLock is lock.Lock.
	LockLock = lock.Lock
	// LockOptions is lock.Options.
	LockOptions = lock.Options
	// ObserveObservation is observe.Observation.
	ObserveObservation = observe.Observation
	// PreviewOptions is preview.Options.
	PreviewOptions = preview.Options
	// RunnerLedgerOptions is runner.LedgerOptions.
	RunnerLedgerOptions = runner.LedgerOptions
	// RunnerOptions is runner.Options.
	RunnerOptions = runner.Options
	// RunnerRunner is runner.Runner.
	RunnerRunner = runner.Runner
	// StoreStore is store.Store.
	StoreStore = store.Store
	// WatchChildren is watch.Children.
	WatchChildren = watch.Children
	// WatchFamily is watch.Family.
	WatchFamily = watch.Family
	// WriteWriter is write.Writer.
	WriteWriter = write.Writer
)

// The names of the cluster code.
var (
	// ApiCRDKind is api.CRDKind.
	ApiCRDKind = api.CRDKind
	// ApiConnect is api.Connect.
	ApiConnect = api.Connect
	// ApiDefinedBy is api.DefinedBy.
	ApiDefinedBy = api.DefinedBy
	// ApiDenied is api.Denied.
	ApiDenied = api.Denied
	// ApiIsNotServed is api.IsNotServed.
	ApiIsNotServed = api.IsNotServed
	// ApiMetadata is api.Metadata.
	ApiMetadata = api.Metadata
	// ApiNamespaceKind is api.NamespaceKind.
	ApiNamespaceKind = api.NamespaceKind
	// ApiUnreachable is api.Unreachable.
	ApiUnreachable = api.Unreachable
	// ApiWhole is api.Whole.
	ApiWhole = api.Whole
	// FollowFamilyOf is follow.FamilyOf.
	FollowFamilyOf = follow.FamilyOf
	// FollowNew is follow.New.
	FollowNew = follow.New
	// LockAcquire is lock.Acquire.
	LockAcquire = lock.Acquire
	// LockErrLocked is lock.ErrLocked.
	LockErrLocked = lock.ErrLocked
	// LockHolder is lock.Holder.
	LockHolder = lock.Holder
	// LockPeek is lock.Peek.
	LockPeek = lock.Peek
	// LockRevisions is lock.Revisions.
	LockRevisions = lock.Revisions
	// ObserveIdentity is observe.Identity.
	ObserveIdentity = observe.Identity
	// ObserveIsAutoscaler is observe.IsAutoscaler.
	ObserveIsAutoscaler = observe.IsAutoscaler
	// ObserveKinds is observe.Kinds.
	ObserveKinds = observe.Kinds
	// ObserveKindsOnly is observe.KindsOnly.
	ObserveKindsOnly = observe.KindsOnly
	// ObserveLabel is observe.Label.
	ObserveLabel = observe.Label
	// ObserveNew is observe.New.
	ObserveNew = observe.New
	// ObserveScopes is observe.Scopes.
	ObserveScopes = observe.Scopes
	// PreviewRun is preview.Run.
	PreviewRun = preview.Run
	// RunnerHandles is runner.Handles.
	RunnerHandles = runner.Handles
	// RunnerNew is runner.New.
	RunnerNew = runner.New
	// RunnerNewLedger is runner.NewLedger.
	RunnerNewLedger = runner.NewLedger
	// StoreNew is store.New.
	StoreNew = store.New
	// WatchNewHub is watch.NewHub.
	WatchNewHub = watch.NewHub
)

// ApiIn is api.In.
func ApiIn[T metav1.Object](client *api.Client, form api.Form[T], kind api.Kind, namespace string) api.Collection[T] {
	return api.In(client, form, kind, namespace)
}

// ObserveRead is observe.Read.
func ObserveRead[T metav1.Object](ctx context.Context, client *api.Client, form api.Form[T], label string, resources []resource.Resource) (map[resource.ID]T, error) {
	return observe.Read(ctx, client, form, label, resources)
}
