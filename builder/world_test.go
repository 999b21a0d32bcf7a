package builder_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// world makes the builder's input for one run after another: it notes what each
// plan says that it does, and refuses an operation that makes no sense by then.
type world struct {
	t         tester
	namespace string
	records   []*release.Record
	live      map[resource.ID]resource.Live
	unserved  schema.GroupKind
	clock     int
}

func newWorld(t tester) *world {
	return &world{t: t, namespace: "shop", live: map[resource.ID]resource.Live{}}
}

type option func(*builder.Input)

func adopt(in *builder.Input)       { in.Adopt = true }
func rerun(in *builder.Input)       { in.RerunHooks = true }
func keepHistory(in *builder.Input) { in.KeepHistory = true }

func selectors(texts []string) (list []resource.Selector) {
	for _, text := range texts {
		kind, name, _ := strings.Cut(text, "/")
		list = append(list, resource.Selector{Kind: kind, Name: name})
	}
	return list
}

func allow(texts ...string) option {
	return func(in *builder.Input) { in.AllowDelete = selectors(texts) }
}

func skipWait(texts ...string) option {
	return func(in *builder.Input) { in.SkipWait = selectors(texts) }
}

func (w *world) newest() *release.Record { return w.records[len(w.records)-1] }

func (w *world) stored(r *release.Record) []resource.Resource {
	w.t.Helper()
	resources, err := r.Resources()
	if err != nil {
		w.t.Fatalf("read revision %d: %v", r.Revision, err)
	}
	return resources
}

func (w *world) resolve(resources []resource.Resource) []resource.Resource {
	set, _ := resource.Resolve(resources, w.namespace, nil)
	return set.Resources
}

func (w *world) input(resources []resource.Resource, options []option) builder.Input {
	w.clock++
	in := builder.Input{
		Name: "app", Namespace: w.namespace, Resources: resources, Now: time.Unix(int64(1_700_000_000+w.clock), 0),
		Snapshot: &resource.Snapshot{Objects: maps.Clone(w.live), Scopes: resource.Scopes{}},
	}
	for _, r := range w.records {
		in.History, in.Newest = append(in.History, r.Summary), r
	}
	good, _ := in.History.LastGood()
	previous := map[resource.ID]resource.Resource{}
	for _, r := range w.records {
		if r.Revision < good.Revision {
			continue
		}
		for _, stored := range w.resolve(w.stored(r)) {
			previous[stored.ID] = stored
		}
		if r.State != nil {
			for _, e := range r.State.Leftovers {
				if _, ok := previous[e.ID]; !ok {
					previous[e.ID] = resource.Resource{ID: e.ID, Policy: resource.Policy{Keep: e.Keep}}
				}
			}
		}
	}
	in.Previous = slices.Collect(maps.Values(previous))
	for _, r := range slices.Concat(w.resolve(resources), in.Previous) {
		if r.ID.GroupKind() != w.unserved {
			in.Snapshot.Scopes[r.ID.GroupKind()] = r.ID.Namespace != ""
		}
	}
	for _, o := range options {
		o(&in)
	}
	return in
}

func (w *world) checked(p *plan.Plan, err error) *plan.Plan {
	w.t.Helper()
	if err == nil {
		err = p.Validate()
	}
	if err != nil {
		w.t.Fatalf("build: %v", err)
	}
	return p
}

func (w *world) plan(resources []resource.Resource, options ...option) *plan.Plan {
	w.t.Helper()
	return w.checked(builder.Deploy(w.input(resources, options)))
}

func (w *world) deploy(resources []resource.Resource, options ...option) *plan.Plan {
	w.t.Helper()
	return w.run(w.plan(resources, options...), "")
}

func (w *world) uninstall(options ...option) *plan.Plan {
	w.t.Helper()
	return w.checked(builder.Uninstall(w.input(w.stored(w.newest()), options)))
}

func (w *world) rollback(revision int) *plan.Plan {
	w.t.Helper()
	target := w.records[revision-1]
	return w.checked(builder.Rollback(w.input(w.stored(target), nil), target))
}

// refused checks that the deploy is refused with a message that holds each of the parts.
func (w *world) refused(resources []resource.Resource, parts ...string) {
	w.t.Helper()
	_, err := builder.Deploy(w.input(resources, nil))
	if !errors.As(err, new(resource.Problems)) {
		w.t.Fatalf("got %v, want problems", err)
	}
	holds(w.t, err.Error(), parts...)
}

// run plays a plan, and stops as if killed just before the operation named stop.
func (w *world) run(p *plan.Plan, stop string) *plan.Plan {
	w.t.Helper()
	if stop != "" {
		stop = find(w.t, p, stop).ID
	}
	for _, op := range p.Operations {
		if op.ID == stop {
			break
		}
		w.play(p, op)
	}
	return p
}

func (w *world) play(p *plan.Plan, op operation.Operation) {
	w.t.Helper()
	live, exists := w.live[op.Resource]
	if op.If != "" {
		return
	}
	switch op.Kind {
	case operation.MarkRecord:
		for _, r := range w.records {
			if r.Revision == op.Revision {
				r.Status = op.Status
			}
		}
	case operation.RecordRelease:
		w.record(p, op.Status)
	case operation.Create, operation.Update:
		if exists != (op.Kind == operation.Update) && p.Operations[0].Status != release.Failed {
			w.t.Fatalf("%s, but exists is %v", op.ID, exists)
		}
		if w.clock++; !exists {
			live = resource.Live{UID: types.UID("uid-" + strconv.Itoa(w.clock))}
		}
		live.ResourceVersion, live.Fields, live.Labels = strconv.Itoa(w.clock), "fields", op.Manifest.Object.GetLabels()
		live.Annotations = ownedBy("app", w.namespace)
		maps.Copy(live.Annotations, op.Manifest.Object.GetAnnotations())
		if op.Hook != "" {
			live.Annotations[marks.HookRun] = marks.HookRunValue(w.newest().State.Run, string(op.Hook))
			w.noteHook(op.Resource, op.Hook, release.HookRunning)
		}
		w.live[op.Resource] = live
	case operation.TrackReadiness:
		if !op.External && (!exists || op.UID != "" && op.UID != live.UID) {
			w.t.Fatalf("%s waits for an object that is gone", op.ID)
		}
		if exists && op.Resource.Kind == "Job" {
			live.Ended = true
			w.live[op.Resource] = live
		}
		if op.Hook != "" && !op.Settle {
			w.noteHook(op.Resource, op.Hook, release.HookSucceeded)
		}
	case operation.Delete, operation.TrackAbsence:
		if exists && op.UID != "" && op.UID != live.UID {
			w.t.Fatalf("%s has a stale UID", op.ID)
		}
		delete(w.live, op.Resource)
	}
}

func (w *world) noteHook(id resource.ID, event resource.Event, phase release.HookPhase) {
	state := w.newest().State
	state.HookRuns = slices.DeleteFunc(state.HookRuns, func(r release.HookRun) bool { return r.ID == id && r.Event == event })
	state.HookRuns = append(state.HookRuns, release.HookRun{ID: id, Event: event, Phase: phase})
}

func (w *world) record(p *plan.Plan, status release.Status) {
	begins := status.Pending() || status == release.Uninstalling
	if begins && p.NewRevision {
		w.records = append(w.records, p.Record.Clone())
	} else if begins || status == release.Deployed && w.newest().Status == release.Deployed {
		w.records[len(w.records)-1] = p.Record.Clone()
	}
	r := w.newest()
	if status == release.Deployed {
		r.State.Unseen, r.State.Outdated = false, nil
		for i := range r.State.Objects {
			entry := &r.State.Objects[i]
			if entry.Found = false; entry.UID == "" && entry.Fields != "" {
				entry.UID = cmp.Or(w.live[entry.ID].UID, "gone")
			}
		}
		for _, op := range p.Operations {
			at := slices.IndexFunc(r.State.Objects, func(e release.Entry) bool { return e.ID == op.Resource })
			if op.Writes() && op.If == "" {
				r.State.Objects[at].UID, r.State.Objects[at].Fields = "gone", "fields"
				if live, ok := w.live[op.Resource]; ok {
					r.State.Objects[at].UID = live.UID
				}
			}
		}
		r.State.Leftovers = slices.DeleteFunc(r.State.Leftovers, func(e release.Entry) bool { return !e.Held })
	}
	r.Status = status
}

// id finds a live object by "Kind/name".
func (w *world) id(name string) resource.ID {
	w.t.Helper()
	for id := range w.live {
		if id.Kind+"/"+id.Name == name {
			return id
		}
	}
	w.t.Fatalf("%s is not live", name)
	return resource.ID{}
}

func (w *world) edit(name string, change func(*resource.Live)) {
	w.t.Helper()
	live := w.live[w.id(name)]
	change(&live)
	w.live[w.id(name)] = live
}

// put makes objects exist without any release having written them.
func (w *world) put(resources []resource.Resource, annotations map[string]string) {
	for _, r := range w.resolve(resources) {
		w.live[r.ID] = resource.Live{UID: types.UID(fmt.Sprint("old-", r.ID.Name)), Annotations: annotations}
	}
}

func ownedBy(name, namespace string) map[string]string {
	return map[string]string{marks.ReleaseName: name, marks.ReleaseNamespace: namespace}
}
