package soak_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/proxy"
)

// deed is one thing that a stranger does to an object of a name that the release uses.
type deed struct {
	act    act
	target object
	moment moment
	// request is the number of the request for [atARequest].
	request int
	// applies creates the object as kubectl apply does, and lasts is the length of a pause.
	applies bool
	lasts   time.Duration
}

type act string

const (
	creates     act = "creates"
	replaces    act = "replaces"
	deletes     act = "deletes"
	edits       act = "edits"
	pauses      act = "pauses"
	marksToKeep act = "marks to keep"
	startsAPod  act = "starts a pod with"
)

type moment string

const (
	beforeTheRun   moment = "before the run"
	atARequest     moment = "at a request"
	beforeItsWrite moment = "just before its write"
	afterItsWrite  moment = "just after its write"
)

const (
	strangerName    = "stranger"
	strangerEdition = 99
	// byHand is the value of an edited key. It is base64, for a Secret.
	byHand = "aGFuZA=="
)

func (d deed) String() string { return fmt.Sprint(d.act, " ", d.target.key(), " ", d.moment) }

// visit is the stranger's stay during one run.
type visit struct {
	*sequence
	// over ends with the run, and pausing waits for the pauses to be lifted.
	over    context.Context
	end     context.CancelFunc
	pausing sync.WaitGroup

	// acting is held during a deed, and guards the rest.
	acting sync.Mutex
	// touched holds the keys of what was changed while the run went on, and usurped is set if any was removed or created then.
	touched map[string]bool
	usurped bool
}

// invite does the deeds that come before a run, and has the proxy bring on the others.
func (s *sequence) invite(deeds []deed) *visit {
	v := &visit{sequence: s, touched: map[string]bool{}}
	v.over, v.end = context.WithCancel(s.t.Context())
	for _, d := range deeds {
		if d.moment == beforeTheRun {
			v.do(d)
		}
	}
	v.touched, v.usurped = map[string]bool{}, false
	for _, d := range deeds {
		var requests atomic.Int64
		do := sync.OnceFunc(func() { v.do(d) })
		itsWrite := func(r proxy.Request) bool { return r.Writes() && r.Name == d.target.name }
		switch d.moment {
		case atARequest:
			onRequest(s.proxies[owner], func(proxy.Request) {
				if requests.Add(1) > int64(d.request) {
					do()
				}
			})
		case beforeItsWrite:
			onRequest(s.proxies[owner], func(r proxy.Request) {
				if itsWrite(r) {
					do()
				}
			})
		case afterItsWrite:
			defer s.proxies[owner].Inject(proxy.Rule{Match: proxy.Match{If: itsWrite}, Times: 1, After: func(proxy.Request) { do() }})
		}
	}
	return v
}

// onRequest has each request wait for a call. Its rule never strikes, and so displaces no other.
func onRequest(p *proxy.Proxy, call func(proxy.Request)) {
	p.Inject(proxy.Rule{Match: proxy.Match{If: func(r proxy.Request) bool { call(r); return false }}})
}

func (v *visit) leave() {
	v.acting.Lock()
	v.end()
	v.acting.Unlock()
	v.pausing.Wait()
}

func (v *visit) do(d deed) {
	v.acting.Lock()
	defer v.acting.Unlock()
	if v.over.Err() != nil {
		return
	}
	var err error
	switch o := d.target; d.act {
	case replaces, creates:
		if d.act == replaces && v.remove(o) == nil {
			v.touched[o.key()], v.usurped = true, true
		}
		err = v.squat(o, d.applies)
	case deletes:
		err = v.remove(o)
	case edits:
		err = v.change(o, func(live fields.Map) { v.edit(o, live) })
	case marksToKeep:
		err = v.change(o, func(live fields.Map) { set(live, "keep", "metadata", "annotations", marks.HelmKeep) })
	case pauses:
		err = v.pause(o, d.lasts)
	case startsAPod:
		err = v.startPod(o)
	}
	switch {
	case err == nil:
		v.touched[d.target.key()] = true
		v.usurped = v.usurped || d.act == creates || d.act == replaces || d.act == deletes
		v.totals.add(deeds, deeds+", "+string(d.act))
		v.tell("a stranger %s\n", d)
	case !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err):
		v.t.Errorf("a stranger %s: %v", d, err)
	}
}

func (s *sequence) client(o object) dynamic.ResourceInterface {
	group := map[string]string{"Deployment": "apps", "Job": "batch"}[o.kind]
	return s.cluster.Dynamic.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: strings.ToLower(o.kind) + "s"}).Namespace(s.namespace)
}

func (s *sequence) remove(o object) error {
	err := s.client(o).Delete(s.t.Context(), o.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if err == nil && o.kind == "Job" {
		// If the Job controller misses the gap between two Jobs of one name, it may
		// wait five minutes for a pod of the first before it starts the second.
		time.Sleep(300 * time.Millisecond)
	}
	return err
}

// squat creates an object of the stranger's own. Adoption removes the key of one that was applied.
func (s *sequence) squat(o object, applies bool) error {
	theirs := object{kind: o.kind, name: o.name, edition: strangerEdition}.parsed()
	theirs.SetAnnotations(map[string]string{editionMark: strangerName})
	var err error
	if applies {
		theirs.SetResourceVersion("1") // no object has it, so the apply can only create
		_, err = s.client(o).Apply(s.t.Context(), o.name, theirs, metav1.ApplyOptions{FieldManager: "kubectl"})
	} else {
		delete(theirs.Object, "data")
		delete(theirs.Object, "stringData")
		_, err = s.client(o).Create(s.t.Context(), theirs, metav1.CreateOptions{FieldManager: strangerName})
	}
	return err
}

// change updates an object as kubectl edit does.
func (s *sequence) change(o object, edit func(fields.Map)) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 30
	return retry.RetryOnConflict(backoff, func() error {
		live, err := s.client(o).Get(s.t.Context(), o.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		read := live.GetResourceVersion()
		edit(live.Object)
		if live, err = s.client(o).Update(s.t.Context(), live, metav1.UpdateOptions{FieldManager: strangerName}); err == nil && live.GetResourceVersion() != read {
			for _, check := range s.checks {
				check.ByHand(live)
			}
		}
		return err
	})
}

func set(object fields.Map, value any, path ...string) {
	lo.Must0(unstructured.SetNestedField(object, value, path...))
}

// edit changes fields that the manifest sets. Where shapes change, it also takes fields that a later manifest drops or excludes.
func (s *sequence) edit(o object, live fields.Map) {
	set(live, "edited", "metadata", "annotations", editionMark)
	if o.kind != "Deployment" {
		for key := range live.Map("data") {
			// An edit would make the stranger's own key one that adoption must leave.
			if s.reshapes && strings.HasPrefix(key, "edition-") && key != (object{edition: strangerEdition}).dataKey() {
				set(live, byHand, "data", key)
			}
		}
		set(live, byHand, "data", "theirs")
		return
	}
	container := live.Maps("spec", "template", "spec", "containers")[0]
	container["image"] = "by-hand"
	if s.reshapes {
		container["readinessProbe"] = map[string]any{"exec": map[string]any{"command": []any{"true"}}}
		container["env"] = []any{map[string]any{"name": "MODE", "value": "by-hand"}}
		if live.Text("spec", "strategy", "type") != "Recreate" {
			set(live, int64(2), "spec", "strategy", "rollingUpdate", "maxSurge")
		}
	}
}

// takeBackEdits removes the edited keys that no revision in force has, as in an object that outlived
// its release. They are then the stranger's own, which a deploy must leave.
func (s *sequence) takeBackEdits() {
	if !s.stranger || !s.reshapes {
		return
	}
	state := s.state()
	_, good, _ := lo.FindLastIndexOf(state.records, func(r *release.Record) bool { return r.Status == release.Deployed })
	inForce := lo.FlatMap(state.records[max(good, 0):], func(r *release.Record, _ int) []object {
		return lo.Ternary(r.Status == release.Deployed || r.Status == release.Failed || r.Status.Pending(), s.versionOf(r).objects, nil)
	})
	for _, o := range lo.UniqBy(s.objects(), func(o object) string { return o.key() + o.dataKey() }) {
		live := state.objects[o.key()]
		if live != nil && fields.Map(live.Object).Text("data", o.dataKey()) == byHand &&
			!lo.SomeBy(inForce, func(known object) bool { return known.key() == o.key() && known.edition == o.edition }) {
			s.must(ignoreNotFound(s.change(o, func(live fields.Map) { delete(live.Map("data"), o.dataKey()) })))
		}
	}
}

// pause stops a rollout or a Job for a time, or until the run ends.
func (v *visit) pause(o object, lasts time.Duration) error {
	field := lo.Ternary(o.kind == "Job", "suspend", "paused")
	err := v.change(o, func(live fields.Map) { set(live, true, "spec", field) })
	if err != nil {
		return err
	}
	v.pausing.Go(func() {
		select {
		case <-time.After(lasts):
		case <-v.over.Done():
		}
		if err := v.change(o, func(live fields.Map) { set(live, false, "spec", field) }); err != nil && !apierrors.IsNotFound(err) {
			v.t.Errorf("resume %s: %v", o.key(), err)
		}
	})
	return nil
}

func (s *sequence) startPod(o object) error {
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: o.name}}
	if o.kind == "ConfigMap" {
		source = corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: o.name}}}
	}
	_, err := s.cluster.Client.CoreV1().Pods(s.namespace).Create(s.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "user-of-" + o.name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "soak"}}, Volumes: []corev1.Volume{{Name: "config", VolumeSource: source}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(s.t.Context(), 50*time.Millisecond, time.Minute, false, func(ctx context.Context) (bool, error) {
		pod, err := s.cluster.Client.CoreV1().Pods(s.namespace).Get(ctx, "user-of-"+o.name, metav1.GetOptions{})
		return err == nil && pod.Status.Phase == corev1.PodRunning, err
	})
}

// withdraw deletes what others hold under the release's names.
func (s *sequence) withdraw() {
	state := s.state()
	for _, o := range lo.UniqBy(s.objects(), object.key) {
		if live := state.objects[o.key()]; live != nil && foreign(live) {
			s.must(ignoreNotFound(s.remove(o)))
		}
	}
}

func ignoreNotFound(err error) error { return lo.Ternary(apierrors.IsNotFound(err), nil, err) }
