package faults_test

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestAPIServerRestartsDuringADeploy(t *testing.T) {
	t.Parallel()
	c := testbed.Private(t, testbed.Bare)
	s := sceneOn(t, c)
	// The run waits across the restart, for an object that comes only afterwards.
	restarted := make(chan error, 1)
	s.strike(proxy.Rule{Match: proxy.Match{Verb: "patch", Name: "b"}, Times: 1, Before: func(proxy.Request) {
		go func() {
			err := c.RestartAPIServer()
			if err == nil {
				_, err = c.Client.CoreV1().ConfigMaps(s.rel.Namespace).Create(t.Context(),
					&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "signal"}}, metav1.CreateOptions{})
			}
			restarted <- err
		}()
	}})
	s.apply(configMap("a", 1) + configMap("b", 1, "planrun.dev/after: ConfigMap/a") + configMap("c", 1, "planrun.dev/after-external: ConfigMap/signal"))
	s.must(<-restarted)
	s.holds("a=1", "b=1", "c=1", "signal=", "v1 deployed", "lock free")
}

func TestServerThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	listen := func(t *testing.T) net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	for name, serve := range map[string]func(*testing.T) *rest.Config{
		"hangs up": func(t *testing.T) *rest.Config {
			listener := listen(t)
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					_ = conn.Close()
				}
			}()
			return &rest.Config{Host: "https://" + listener.Addr().String()}
		},
		"no handshake": func(t *testing.T) *rest.Config {
			return &rest.Config{Host: "https://" + listen(t).Addr().String()}
		},
		"no reply": func(t *testing.T) *rest.Config {
			server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
			t.Cleanup(server.Close)
			authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, path := serve(t), filepath.Join(t.TempDir(), "kubeconfig")
			config.BearerToken = "none"
			if err := testbed.WriteKubeconfig(path, config); err != nil {
				t.Fatal(err)
			}
			// The run's own time-out is far off: it must not be what ends it.
			c := testbed.Cluster{Dir: t.TempDir(), Kubeconfig: path}
			out := c.Run(t, configMap("a", 1), testbed.Binary(t), "apply", "-", "-r", releaseName, "--timeout", "1h")
			want := fmt.Sprintf("error: cannot reach the cluster at %s: ", config.Host)
			if out.Code != 1 || !strings.HasPrefix(out.Stderr, want) || strings.Count(out.Stderr, "\n") != 1 || out.Stdout != "" {
				t.Errorf("want exit 1 and one line that starts %q, got %+v", want, out)
			}
		})
	}
}
