package faults_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/proxy"
)

// live takes a release through an install, an upgrade that prunes and trims, and an uninstall.
func (s *scene) live() {
	s.t.Helper()
	s.opts.HistoryLimit = 1
	s.apply(configMap("a", 1) + configMap("b", 1))
	s.holds("a=1", "b=1", "v1 deployed", "lock free")
	s.apply(configMap("a", 2))
	s.holds("a=2", "v2 deployed", "lock free")
	s.uninstall()
	s.holds()
}

// firstTime matches each distinct request once.
func firstTime() proxy.Match {
	var seen sync.Map
	return proxy.Match{If: func(r proxy.Request) bool {
		_, again := seen.LoadOrStore(fmt.Sprint(r.Verb, r.Path, r.Name), true)
		return !again
	}}
}

func TestEveryRequestFailsOnce(t *testing.T) {
	t.Parallel()
	for _, fault := range []proxy.Fault{
		proxy.InternalError, proxy.Unavailable, proxy.ExpiredToken, proxy.Conflict, proxy.ResetStream, proxy.ResetConnection, proxy.SlowReply,
	} {
		t.Run(string(fault), func(t *testing.T) {
			s := newScene(t)
			s.strike(proxy.Rule{Match: firstTime(), Fault: fault, Wait: 100 * time.Millisecond})
			s.live()
		})
	}
}

func TestLostReply(t *testing.T) {
	t.Parallel()
	for name, match := range map[string]proxy.Match{
		"record create": {Verb: "create", If: isRecord},
		"record update": {Verb: "update", If: isRecord},
		"record delete": {Verb: "delete", If: isRecord},
		"lease create":  {Verb: "create", Resource: "leases"},
		"lease update":  {Verb: "update", Resource: "leases"},
		"lease delete":  {Verb: "delete", Resource: "leases"},
		"apply":         {Verb: "patch", Resource: "configmaps"},
		"delete":        {Verb: "delete", Resource: "configmaps"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			// Every second one, so that each write of the kind loses its reply, and its repeat does not.
			var count atomic.Int64
			also := match.If
			match.If = func(r proxy.Request) bool { return (also == nil || also(r)) && count.Add(1)%2 == 1 }
			s.strike(proxy.Rule{Match: match, Fault: proxy.LostReply})
			s.live()
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	for name, match := range map[string]proxy.Match{
		"apply":   {Verb: "patch", Name: "a"},
		"history": {Verb: "list", Resource: "secrets", If: func(r proxy.Request) bool { return !strings.Contains(r.Query.Get("labelSelector"), "status") }},
		"record":  {Verb: "create", If: isRecord},
		"lock":    {Verb: "create", Resource: "leases"},
		"unlock":  {Verb: "update", Resource: "leases"},
		"watch":   {Verb: "watch", Resource: "deployments"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.opts.LockDuration = 10 * patience // no renewal comes before the release
			s.strike(proxy.Rule{Match: match, Fault: proxy.Throttled, Wait: time.Second, Times: 1})
			s.apply(configMap("a", 1) + slowDeployment)
			// A lower bound holds however slow the machine is.
			if tries := s.Requests().Where(match); len(tries) > 1 && tries[1].Arrived.Sub(tries[0].Arrived) < time.Second {
				t.Errorf("tried again after %s, and was told to wait a second", tries[1].Arrived.Sub(tries[0].Arrived))
			} else if len(tries) < 2 && name != "watch" {
				t.Errorf("not tried again:\n%s", tries)
			}
		})
	}
}

func TestThrottlingShrinksConcurrency(t *testing.T) {
	s := newScene(t)
	const slots = 16
	s.opts.Parallelism = slots
	var manifests strings.Builder
	for i := range 3 * slots {
		manifests.WriteString(configMap(fmt.Sprint("c", i), 1))
	}
	writes := proxy.Match{Verb: "patch"}
	// The first writes are all in flight when they are refused.
	var burst sync.WaitGroup
	burst.Add(slots)
	s.strike(proxy.Rule{Match: writes, Fault: proxy.Throttled, Times: slots, Before: func(proxy.Request) {
		burst.Done()
		burst.Wait()
	}})
	var mu sync.Mutex
	inFlight, most := 0, 0
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		inFlight += change
		most = max(most, inFlight)
	}
	s.strike(proxy.Rule{Match: writes, Before: func(proxy.Request) {
		count(1)
		time.Sleep(50 * time.Millisecond) // a slow server, at which requests pile up
		count(-1)
	}})
	s.apply(manifests.String())
	if count(0); most >= slots {
		t.Errorf("%d writes were in flight after the server had refused %d", most, slots)
	}
}

func TestExpiredTokenIsReplaced(t *testing.T) {
	s := newScene(t)
	// A credential plugin that hands out whatever token is current.
	dir := t.TempDir()
	credential := filepath.Join(dir, "credential")
	issue := func() {
		text := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, s.RotateToken())
		if err := os.WriteFile(credential, []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	issue()
	s.withPlugin("cat", credential)
	s.strike(proxy.Rule{Match: proxy.Match{Verb: "patch", Name: "a"}, Times: 1, After: func(proxy.Request) { issue() }})
	s.apply(configMap("a", 1) + configMap("b", 1, "planrun.dev/after: ConfigMap/a"))
	s.holds("a=1", "b=1", "v1 deployed", "lock free")
	if len(s.Requests().Where(proxy.Match{If: func(r proxy.Request) bool { return r.Status == http.StatusUnauthorized }})) == 0 {
		t.Error("no request met the expired token")
	}
}

func (s *scene) withPlugin(command string, args ...string) {
	config := rest.AnonymousClientConfig(s.Config())
	config.ExecProvider = &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: command, Args: args, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
	var err error
	s.deployer, err = deploy.New(config, deploy.Config{})
	s.must(err)
}

// The time for which a request has failed in other ways is no time in which the token could be renewed.
func TestExpiredTokenAfterALongWait(t *testing.T) {
	s := newScene(t)
	write := proxy.Match{Verb: "patch", Name: "a"}
	s.strike(proxy.Rule{Match: write, Fault: proxy.Throttled, Wait: 10 * time.Second, Times: 1})
	s.strike(proxy.Rule{Match: write, Fault: proxy.ExpiredToken, Times: 1})
	s.apply(configMap("a", 1))
}

func TestDiscoveryThatFailsInPart(t *testing.T) {
	t.Parallel()
	t.Run("of a group in use", func(t *testing.T) {
		s := newScene(t)
		s.strike(proxy.Rule{Fault: proxy.PartialDiscovery, StaleGroup: "apps", Times: 3})
		s.apply(configMap("a", 1) + slowDeployment)
	})
	t.Run("of another group", func(t *testing.T) {
		s := newScene(t)
		s.Inject(proxy.Rule{Fault: proxy.PartialDiscovery, StaleGroup: "policy"})
		s.live()
	})
	// A group that does not answer is not one that is gone, along with its objects.
	t.Run("of a group to prune", func(t *testing.T) {
		s := newScene(t)
		s.apply(configMap("a", 1) + slowDeployment)
		s.strike(proxy.Rule{Fault: proxy.PartialDiscovery, StaleGroup: "apps", Times: 3})
		s.apply(configMap("a", 1))
		if left := s.direct.Kubectl(t, "get", "deployments", "-n", s.rel.Namespace, "-o", "name"); left != "" {
			t.Errorf("not pruned: %s", left)
		}
	})
}
