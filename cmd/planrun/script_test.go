package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) {
	testscript.Main(testbed.Wrap(m), map[string]func(){
		"planrun": main, "kubectl-planrun": main, "kubectl_complete-planrun": main,
	})
}

// TestScript runs testdata/script. A script whose name starts with "cluster_"
// gets the testbed and a namespace, $NS. Any other has no kubeconfig, and gets
// $DEAF: the kubeconfig of a server that hangs up on everyone.
func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(testbed.Root(t), "testdata", "script"),
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "contacted": contacted, "eventually": eventually, "events": events, "mode": mode,
		},
	})
}

func setUp(env *testscript.Env) error {
	t := env.T().(testing.TB)
	env.Values["t"] = t
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	if !strings.HasPrefix(filepath.Base(t.Name()), "cluster_") {
		return setUpDeafServer(env)
	}
	c := testbed.Shared(t)
	env.Setenv("KUBECONFIG", c.Kubeconfig)
	env.Setenv("KUBECTL", filepath.Join(c.Dir, "bin", "kubectl"))
	env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
	env.Setenv("NS", c.Namespace(t))
	env.Setenv("NEW_NS", c.NamespaceName(t))
	env.Setenv("PLANRUN_TIMEOUT", "90s")
	return nil
}

func setUpDeafServer(env *testscript.Env) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	env.Defer(func() { _ = listener.Close() })
	calls := new(atomic.Int32)
	env.Values["calls"] = calls
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			calls.Add(1)
			_ = conn.Close()
		}
	}()
	host := "https://" + listener.Addr().String()
	// This replaces localhost:8080 as client-go's guess, so that a wrong fallback would show, and reach only us.
	env.Setenv("KUBERNETES_MASTER", host)
	env.Setenv("DEAF", filepath.Join(env.WorkDir, ".deaf"))
	return testbed.WriteKubeconfig(env.Getenv("DEAF"), &rest.Config{Host: host, BearerToken: "unused"})
}

// exits CODE PROGRAM ARG... runs a program that must end with that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// [!] contacted asserts that something has connected to $DEAF.
func contacted(ts *testscript.TestScript, not bool, _ []string) {
	if calls := ts.Value("calls").(*atomic.Int32).Load(); (calls == 0) != not {
		ts.Fatalf("the server had %d connections", calls)
	}
}

// eventually PATTERN PROGRAM ARG... runs a program until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	testbed.Eventually(ts.Value("t").(testing.TB), func() error {
		if err := ts.Exec(args[1], args[2:]...); err != nil {
			return err
		}
		if out := ts.ReadFile("stdout"); !pattern.MatchString(out) {
			return fmt.Errorf("%q does not match %s", out, pattern)
		}
		return nil
	})
}

// events CODE asserts that stdout has one JSON event a line, and that the last
// alone is the result, with that exit code.
func events(ts *testscript.TestScript, _ bool, args []string) {
	lines := strings.Split(strings.TrimSuffix(ts.ReadFile("stdout"), "\n"), "\n")
	for i, line := range lines {
		var event struct {
			Type     string
			ExitCode json.Number
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil || event.Type == "" {
			ts.Fatalf("line %d is no event (%v): %s", i+1, err, line)
		}
		last := i == len(lines)-1
		if last != (event.Type == "result") || last && event.ExitCode.String() != args[0] {
			ts.Fatalf("line %d of %d, with exit code %s wanted: %s", i+1, len(lines), args[0], line)
		}
	}
}

// mode OCTAL FILE asserts a file's permissions.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if got := fmt.Sprintf("%04o", info.Mode().Perm()); got != args[0] {
		ts.Fatalf("mode %s, want %s", got, args[0])
	}
}
