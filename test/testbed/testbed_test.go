package testbed_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestTheCallersKubeconfigIsOutOfReach(t *testing.T) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	if config, err := loader.ClientConfig(); err == nil {
		t.Fatalf("the default kubeconfig leads to %s", config.Host)
	}
}

func TestOpenRefusesWhatTheScriptDidNotMake(t *testing.T) {
	dir := t.TempDir()
	if err := testbed.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), &rest.Config{Host: "https://cluster.invalid"}); err != nil {
		t.Fatal(err)
	}
	if _, err := testbed.Open(dir); err == nil || !strings.Contains(err.Error(), "was not made by") {
		t.Errorf("without the mark: %v", err)
	}
	write(t, filepath.Join(dir, "testbed"), "planrun testbed\n")
	write(t, filepath.Join(dir, "mode"), "sim\n")
	if _, err := testbed.Open(dir); err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Errorf("with a remote server: %v", err)
	}
}

func TestUniqueGivesLabels(t *testing.T) {
	for _, prefix := range []string{"", "/", "Test/with spaces_#01", strings.Repeat("ab-", 40)} {
		name := testbed.Unique(prefix)
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 || len(name) > 40 || name == testbed.Unique(prefix) {
			t.Errorf("Unique(%q) = %q: %v", prefix, name, problems)
		}
	}
}

func TestUserHasOnlyItsRules(t *testing.T) {
	t.Parallel()
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	user := c.User(t, ns, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list"}})
	user.Kubectl(t, "-n", ns, "get", "configmaps")
	if _, err := user.Client.CoreV1().Secrets(ns).List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("list secrets: %v", err)
	}
	if out := user.Run(t, "", "helm", "list", "-n", ns); out.Code == 0 || !strings.Contains(out.Stderr, "forbidden") {
		t.Errorf("helm list: %+v", out)
	}
}

func TestDumpShowsAllButSecretValues(t *testing.T) {
	t.Parallel()
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	c.Apply(t, ns, `---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: open-sesame}}
---
{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{name: app, image: app, args: [open-sesame]}]}}`)
	var dump string
	testbed.Eventually(t, func() error {
		dump = c.Dump(t.Context(), ns)
		for _, want := range []string{"Secret/login", `"password":"(hidden)"`, `"phase":"Running"`, "event Normal Pod/app Scheduled"} {
			if !strings.Contains(dump, want) {
				return fmt.Errorf("no %s in:\n%s", want, dump)
			}
		}
		return nil
	})
	if strings.Contains(dump, "open-sesame") || strings.Contains(dump, base64.StdEncoding.EncodeToString([]byte("open-sesame"))) {
		t.Errorf("the password shows:\n%s", dump)
	}
}

func TestOnlyAPrivateAPIServerRestarts(t *testing.T) {
	t.Parallel()
	if err := testbed.Shared(t).RestartAPIServer(); err == nil {
		t.Error("restarted the shared cluster")
	}
	c := testbed.Private(t, testbed.Bare)
	ns := c.Namespace(t)
	pid := func() string {
		text, err := os.ReadFile(filepath.Join(c.Dir, "apiserver.pid"))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	before := pid()
	if err := c.RestartAPIServer(); err != nil {
		t.Fatal(err)
	}
	if pid() == before {
		t.Error("the same process serves")
	}
	c.Kubectl(t, "get", "namespace", ns)
}

func script(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), filepath.Join(testbed.Root(t), "hack", "testbed", "cluster"), args...)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestDownTouchesOnlyWhatIsItsOwn(t *testing.T) {
	dir := t.TempDir()
	bystander := exec.CommandContext(t.Context(), "cat")
	input, err := bystander.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := bystander.Start(); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, "etcd.pid"), strconv.Itoa(bystander.Process.Pid))
	if out, err := script(t, "down", dir).CombinedOutput(); err == nil {
		t.Fatalf("removed a directory without the mark: %s", out)
	}
	write(t, filepath.Join(dir, "testbed"), "planrun testbed\n")
	if out, err := script(t, "down", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	_ = input.Close()
	if err := bystander.Wait(); err != nil {
		t.Errorf("a process with a reused id: %v", err)
	}
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	testbed.Shared(t) // installs the programs
	bin, dir := t.TempDir(), filepath.Join(t.TempDir(), "cluster")
	write(t, filepath.Join(bin, "kube-apiserver"), "#!/bin/sh\necho out of order\nexit 1\n")
	up := script(t, "up", dir, "bare")
	up.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	if out, err := up.CombinedOutput(); err == nil || !strings.Contains(string(out), "out of order") {
		t.Errorf("up: %v\n%s", err, out)
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("the directory is left: %v", err)
	}
}
