package order_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/planrun/planrun/deploy"
)

// webhook is a real admission server. The testbed's Service addresses are on
// loopback, so it listens on its own Service's. It fails its first two calls,
// as a backend does whose endpoints lag, and denies objects named "bad".
type webhook struct {
	address   *net.TCPAddr
	authority []byte

	mu    sync.Mutex
	calls map[string]int
}

func startWebhook(t *testing.T, host string) *webhook {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	// The server allocates the lowest addresses of its range last.
	listener, err := net.Listen("tcp", fmt.Sprintf("127.96.0.%d:0", 20+rand.N(200)))
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	w := &webhook{authority: certificate, calls: map[string]int{}}
	w.address, _ = listener.Addr().(*net.TCPAddr)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: w}, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return w
}

func (w *webhook) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	name := review.Request.Name
	if w.calls[name]++; name == "good" && w.calls[name] <= 2 {
		http.Error(out, "starting", http.StatusServiceUnavailable)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: name != "bad", Result: &metav1.Status{Message: "no such names"}}
	_ = json.NewEncoder(out).Encode(review)
}

func (w *webhook) callsFor(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.calls[name]
}

func TestWebhookComesAfterItsBackendAndBeforeItsObjects(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	namespace := s.release.Namespace
	hook := startWebhook(t, "policy."+namespace+".svc")
	s.removeLater("validatingwebhookconfiguration/" + namespace)
	manifests := []string{
		configMap("good"),
		object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", namespace, fmt.Sprintf(`webhooks:
- name: policy.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
  clientConfig: {caBundle: %[2]s, service: {namespace: %[1]s, name: policy, port: %[3]d}}`,
			namespace, base64.StdEncoding.EncodeToString(hook.authority), hook.address.Port)),
		object("v1", "Service", "policy", fmt.Sprintf("spec: {clusterIP: %s, selector: {app: policy}, ports: [{port: %d}]}", hook.address.IP, hook.address.Port)),
		deployment("policy", ""),
	}

	result := s.apply(manifests...)
	s.waited(result, "Deployment/policy", "ValidatingWebhookConfiguration/"+namespace)
	s.inOrder("patch services/policy", "patch validatingwebhookconfigurations/"+namespace, "patch configmaps/good")
	if calls := hook.callsFor("good"); calls != 3 {
		t.Errorf("want two failed calls and a good one, got %d calls", calls)
	}

	_, err := s.try(deploy.Options{}, append(manifests, configMap("bad"))...)
	if !errors.Is(err, deploy.ErrFailed) || !strings.Contains(err.Error(), "no such names") {
		t.Fatalf("want the webhook's denial, got %v", err)
	}
	if calls := hook.callsFor("bad"); calls != 1 {
		t.Errorf("a denial must not be retried, got %d calls", calls)
	}

	if _, err := s.deployer.Uninstall(t.Context(), s.release, deploy.Options{}); err != nil {
		t.Fatal(err)
	}
	s.inOrder("delete validatingwebhookconfigurations/"+namespace, "delete deployments/policy")
}
