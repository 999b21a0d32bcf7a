package testbed

import (
	"context"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Unique returns a DNS label of at most 40 characters that starts like prefix
// and that no other test has.
func Unique(prefix string) string {
	name := notInNames.ReplaceAllString(strings.ToLower(prefix), "-")
	return strings.TrimLeft(strings.TrimRight(name[:min(len(name), 31)], "-")+"-"+rand.String(8), "-")
}

// NamespaceName returns the name of a namespace that does not exist yet, and
// treats it like one from [Cluster.Namespace] when the test ends.
func (c *Cluster) NamespaceName(t testing.TB) string {
	t.Helper()
	name := Unique("t-" + strings.TrimPrefix(t.Name(), "Test"))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if t.Failed() {
			t.Logf("namespace %s holds:\n%s", name, c.Dump(ctx, name))
		}
		err := c.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			t.Logf("delete namespace %s: %v", name, err)
		}
	})
	return name
}

// Namespace creates a namespace for this test. When the test ends its contents
// are logged if the test failed, and it is deleted.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	name, core := c.NamespaceName(t), c.Client.CoreV1()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if _, err := core.Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	// Pods are refused without this account, and its controller may be late or absent.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if _, err := core.ServiceAccounts(name).Create(t.Context(), account, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		t.Fatal(err)
	}
	return name
}
