package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type fixture struct {
	*proxy.Proxy
	direct *testbed.Cluster
	ns     string
}

func start(t *testing.T, opts proxy.Options) fixture {
	t.Parallel()
	c := testbed.Shared(t)
	return fixture{direct: c, ns: c.Namespace(t), Proxy: proxy.Start(t, c, opts)}
}

func (f fixture) client(edit func(*rest.Config)) kubernetes.Interface {
	config := f.Config()
	edit(config)
	return kubernetes.NewForConfigOrDie(config)
}

// create makes one attempt, where client-go would retry some answers.
func (f fixture) create(t *testing.T, through kubernetes.Interface, name string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return through.CoreV1().RESTClient().Post().Namespace(f.ns).Resource("secrets").Body(secret).MaxRetries(0).Do(t.Context()).Error()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFaultsOfAWrite(t *testing.T) {
	f := start(t, proxy.Options{})
	unanswered := func(err error) bool { return err != nil && !errors.As(err, new(*apierrors.StatusError)) }
	for _, tc := range []struct {
		fault   proxy.Fault
		is      func(error) bool
		written bool
	}{
		{proxy.Throttled, func(err error) bool {
			seconds, _ := apierrors.SuggestsClientDelay(err)
			return apierrors.IsTooManyRequests(err) && seconds == 1
		}, false},
		{proxy.InternalError, apierrors.IsInternalError, false},
		{proxy.Unavailable, apierrors.IsServiceUnavailable, false},
		{proxy.ExpiredToken, apierrors.IsUnauthorized, false},
		{proxy.Conflict, apierrors.IsConflict, false},
		{proxy.ResetStream, unanswered, false},
		{proxy.ResetConnection, unanswered, false},
		{proxy.LostReply, unanswered, true},
		{proxy.SlowReply, func(err error) bool { return err == nil }, true},
	} {
		name, began := string(tc.fault), time.Now()
		rule := f.Inject(proxy.Rule{Match: proxy.Match{Name: name}, Fault: tc.fault, Wait: 200 * time.Millisecond})
		if err := f.create(t, f.Client, name); !tc.is(err) || rule.Hits() != 1 {
			t.Errorf("%s: %d hits, error %v", name, rule.Hits(), err)
		}
		if tc.fault == proxy.SlowReply && time.Since(began) < 200*time.Millisecond {
			t.Error("the slow reply came early")
		}
		if _, err := f.direct.Client.CoreV1().Secrets(f.ns).Get(t.Context(), name, metav1.GetOptions{}); (err == nil) != tc.written {
			t.Errorf("%s: want written %v, got %v", name, tc.written, err)
		}
	}
}

func TestARuleSkipsAndRunsOut(t *testing.T) {
	f := start(t, proxy.Options{})
	f.Inject(proxy.Rule{Match: proxy.Match{Verb: proxy.Write}, Fault: proxy.Unavailable, Skip: 1, Times: 2})
	seen := make(chan string, 2)
	note := func(r proxy.Request) { seen <- fmt.Sprint(r.Name, " ", r.Upstream) }
	f.Inject(proxy.Rule{Match: proxy.Match{Name: "s3"}, Before: note, After: note})
	var failed []bool
	for i := range 4 {
		failed = append(failed, f.create(t, f.Client, fmt.Sprint("s", i)) != nil)
	}
	if !slices.Equal(failed, []bool{false, true, true, false}) || len(seen) != 2 || <-seen != "s3 0" || <-seen != "s3 201" {
		t.Errorf("failed: %v\n%s", failed, f.Requests())
	}
}

func TestFaultsOfAWatch(t *testing.T) {
	for _, encoding := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		t.Run(encoding, func(t *testing.T) {
			f := start(t, proxy.Options{})
			secrets := f.client(func(c *rest.Config) { c.ContentType = encoding }).CoreV1().Secrets(f.ns)
			for fault, want := range map[proxy.Fault]string{
				proxy.WatchClosed: "closed", proxy.WatchCut: "INTERNAL_ERROR", proxy.WatchGone: "410", proxy.WatchStalled: "silent",
			} {
				list, err := secrets.List(t.Context(), metav1.ListOptions{})
				must(t, err)
				w, err := secrets.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
				must(t, err)
				must(t, f.create(t, f.direct.Client, "before-"+string(fault)))
				if got := next(w, time.Minute); got != "ADDED" || f.OpenWatches() != 1 || f.BreakWatches(fault) != 1 {
					t.Fatalf("before %s: %s\n%s", fault, got, f.Requests())
				}
				must(t, f.create(t, f.direct.Client, "after-"+string(fault)))
				if got := next(w, map[bool]time.Duration{true: time.Second, false: time.Minute}[want == "silent"]); !strings.Contains(got, want) {
					t.Errorf("%s: got %s, want %s", fault, got, want)
				}
				w.Stop()
				testbed.Eventually(t, func() error {
					if n := f.OpenWatches(); n > 0 {
						return fmt.Errorf("%d open watches", n)
					}
					return nil
				})
			}

			streaming := metav1.ListOptions{SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
			f.Inject(proxy.Rule{Fault: proxy.NoStreamingList, Times: 1})
			if _, err := secrets.Watch(t.Context(), streaming); !apierrors.IsInvalid(err) {
				t.Errorf("streaming list: %v", err)
			}
			f.Inject(proxy.Rule{Fault: proxy.OldEtcd})
			f.Inject(proxy.Rule{Fault: proxy.WatchGone, Wait: 50 * time.Millisecond})
			for want, opts := range map[string]metav1.ListOptions{"RequestWatchProgress": streaming, "410": {LabelSelector: "none"}} {
				w, err := secrets.Watch(t.Context(), opts)
				must(t, err)
				if got := next(w, time.Minute); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
				w.Stop()
			}
		})
	}
}

func next(w watch.Interface, patience time.Duration) string {
	select {
	case event, open := <-w.ResultChan():
		if status, ok := event.Object.(*metav1.Status); ok {
			return fmt.Sprint(status.Code, " ", status.Message)
		} else if !open {
			return "closed"
		}
		return string(event.Type)
	case <-time.After(patience):
		return "silent"
	}
}

func TestPartialDiscoveryInBothForms(t *testing.T) {
	f := start(t, proxy.Options{})
	f.Inject(proxy.Rule{Fault: proxy.PartialDiscovery, StaleGroup: "batch"})
	for _, legacy := range []bool{false, true} {
		client := discovery.NewDiscoveryClientForConfigOrDie(f.Config())
		client.UseLegacyDiscovery = legacy
		_, lists, err := client.ServerGroupsAndResources()
		has := func(version string) bool {
			return slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == version && len(l.APIResources) > 0 })
		}
		if !discovery.IsGroupDiscoveryFailedError(err) || has("batch/v1") || !has("apps/v1") {
			t.Errorf("legacy %v: batch %v, apps %v, error %v", legacy, has("batch/v1"), has("apps/v1"), err)
		}
	}
}

func TestALaterPageExpires(t *testing.T) {
	f := start(t, proxy.Options{Chances: proxy.Chances{proxy.ExpiredPage: 1}})
	must(t, errors.Join(f.create(t, f.Client, "a"), f.create(t, f.Client, "b")))
	secrets := f.Client.CoreV1().Secrets(f.ns)
	first, err := secrets.List(t.Context(), metav1.ListOptions{Limit: 1})
	must(t, err)
	if _, err := secrets.List(t.Context(), metav1.ListOptions{Limit: 1, Continue: first.Continue}); !apierrors.IsResourceExpired(err) {
		t.Errorf("second page: %v", err)
	}
}

func TestOnlyTheNewestTokenWorks(t *testing.T) {
	f := start(t, proxy.Options{})
	token := f.RotateToken()
	if err := f.create(t, f.Client, "a"); !apierrors.IsUnauthorized(err) {
		t.Errorf("old token: %v", err)
	}
	must(t, f.create(t, f.client(func(c *rest.Config) { c.BearerToken = token }), "a"))
	if err := f.create(t, f.client(func(c *rest.Config) { c.BearerToken = "made-up" }), "b"); !apierrors.IsUnauthorized(err) {
		t.Errorf("unknown token: %v", err)
	}
}

func TestASeedGivesTheSameFaultsInAnyOrder(t *testing.T) {
	f := start(t, proxy.Options{})
	names := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	struck := func(seed uint64) (faulted []string) {
		p := proxy.Start(t, f.direct, proxy.Options{Seed: seed, Chances: proxy.Chances{proxy.Unavailable: 0.5}})
		slices.Reverse(names)
		for _, name := range names {
			if _, err := p.Client.CoreV1().Secrets(f.ns).Get(t.Context(), name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				faulted = append(faulted, name)
			}
		}
		slices.Sort(faulted)
		return faulted
	}
	if a, b, other := struck(1), struck(1), struck(2); !slices.Equal(a, b) || slices.Equal(a, other) || len(a) < 5 || len(a) > 21 {
		t.Errorf("seed 1: %v, again: %v, seed 2: %v", a, b, other)
	}
}

func TestTheLogDescribesRequests(t *testing.T) {
	f := start(t, proxy.Options{})
	f.Kubectl(t, "-n", f.ns, "create", "secret", "generic", "a")
	if got := f.Requests().Where(proxy.Match{Verb: proxy.Write}); len(got) != 1 || got[0].Name != "a" || got.Bytes() == 0 {
		t.Errorf("kubectl's writes:\n%s", got)
	}
	f.ResetRequests()
	client, ctx := f.client(func(c *rest.Config) { c.UserAgent = "planrun/v1 run/r7" }), t.Context()
	must(t, client.CoreV1().Secrets(f.ns).Delete(ctx, "a", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	_, listErr := client.AppsV1().Deployments(f.ns).List(ctx, metav1.ListOptions{})
	_, getErr := client.CoreV1().Namespaces().Get(ctx, f.ns, metav1.GetOptions{})
	must(t, errors.Join(listErr, getErr))
	var got []string
	for _, r := range f.Requests() {
		got = append(got, strings.ReplaceAll(fmt.Sprintf("%s,%s,%s,%s,%s,%v,%s,%d", r.Verb, r.Group, r.Resource, r.Namespace, r.Name, r.DryRun, r.Run, r.Status), f.ns, "NS"))
	}
	if want := []string{"delete,,secrets,NS,a,true,r7,200", "list,apps,deployments,NS,,false,r7,200", "get,,namespaces,,NS,false,r7,200"}; !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestRoundTripDelaysHTTP2(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	f := start(t, proxy.Options{RoundTrip: roundTrip})
	client, err := rest.HTTPClientFor(f.Config())
	must(t, err)
	// The first request also pays for the handshakes of TCP and TLS.
	for _, trips := range []time.Duration{3, 1} {
		began := time.Now()
		response, err := client.Get(f.Config().Host + "/version")
		must(t, err)
		must(t, response.Body.Close())
		if took := time.Since(began); took < trips*roundTrip || response.ProtoMajor != 2 || response.StatusCode != http.StatusOK {
			t.Errorf("%s %s after %v", response.Proto, response.Status, took)
		}
	}
}

// Tests wait for a killed run's writes to close, and take later ones for another run's.
func TestAWriteThatItsClientAbandonsStaysOpenUntilItIsAnswered(t *testing.T) {
	f := start(t, proxy.Options{})
	secrets := f.client(func(*rest.Config) {}).CoreV1().Secrets(f.ns)
	_, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "patient"}}, metav1.CreateOptions{})
	must(t, err)
	for i := range 100 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*100*time.Microsecond)
		_, _ = secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("hasty-", i)}}, metav1.CreateOptions{})
		cancel()
	}
	made, err := f.direct.Client.CoreV1().Secrets(f.ns).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	for _, secret := range made.Items {
		seen := func(r proxy.Request) bool { return r.Open || r.Upstream == http.StatusCreated }
		if len(f.Requests().Where(proxy.Match{Name: secret.Name, If: seen})) == 0 {
			t.Errorf("%s exists, but its write was closed without an answer", secret.Name)
		}
	}
}

func TestTheLogNamesWhatADeleteRemoved(t *testing.T) {
	f := start(t, proxy.Options{})
	secrets := f.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(f.ns)
	// The server answers with a Status, or with the object if a finalizer holds it.
	for name, policy := range map[string]metav1.DeletionPropagation{"gone": metav1.DeletePropagationBackground, "held": metav1.DeletePropagationForeground} {
		must(t, f.create(t, f.Client, name))
		made, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		must(t, secrets.Delete(t.Context(), name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
		must(t, secrets.Delete(t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}))
		if log := f.Requests().Where(proxy.Match{Verb: "delete", Name: name}); len(log) != 2 || log[0].Deleted != "" || log[1].Deleted != made.GetUID() {
			t.Errorf("%s has the UID %s, and the log is %#v", name, made.GetUID(), log)
		}
	}
}
