package testbed

import (
	"fmt"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// User returns the cluster as seen by a new ServiceAccount, whose only rights
// are these rules in this namespace. The rules are in force when it returns.
func (c *Cluster) User(t testing.TB, namespace string, rules ...rbacv1.PolicyRule) *Cluster {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("make a restricted user: %v", err)
		}
	}
	ctx, create, meta := t.Context(), metav1.CreateOptions{}, metav1.ObjectMeta{Name: Unique("user")}
	accounts, rbac := c.Client.CoreV1().ServiceAccounts(namespace), c.Client.RbacV1()
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create)
	must(err)
	_, err = rbac.Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, create)
	must(err)
	_, err = rbac.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: meta.Name}},
	}, create)
	must(err)
	token, err := accounts.CreateToken(ctx, meta.Name, &authenticationv1.TokenRequest{}, create)
	must(err)

	config, path := c.Config(), filepath.Join(t.TempDir(), "kubeconfig")
	config.BearerToken = token.Status.Token
	must(WriteKubeconfig(path, config))
	user, err := c.Through(path)
	must(err)
	if len(rules) > 0 {
		user.awaitRule(t, namespace, rules[0])
	}
	return user
}

// awaitRule waits for the authoriser, which learns of roles through a watch.
func (c *Cluster) awaitRule(t testing.TB, namespace string, rule rbacv1.PolicyRule) {
	t.Helper()
	asked := &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
	}
	if len(rule.ResourceNames) > 0 {
		asked.Name = rule.ResourceNames[0]
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}
	Eventually(t, func() error {
		answer, err := c.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return fmt.Errorf("the user may not %s %s", asked.Verb, asked.Resource)
		}
		return err
	})
}
