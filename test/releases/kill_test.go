package releases_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func (s *site) file(documents ...string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "app.yaml")
	s.must(os.WriteFile(path, []byte(joined(documents)), 0o600))
	return path
}

func (s *site) arguments(args []string) []string {
	return append([]string{"-r", s.release.Name, "-n", s.release.Namespace, "--timeout", patience.String()}, args...)
}

func (s *site) planrun(command string, args ...string) testbed.Output {
	s.Helper()
	run := s.check.Begin(invariant.Intent{})
	out := s.proxy.Run(s, "", testbed.Binary(s), append([]string{command}, s.arguments(args)...)...)
	run.End(map[bool]invariant.Outcome{true: invariant.Succeeded, false: invariant.Failed}[out.Code == 0 && command != "plan" && command != "graph"])
	return out
}

func (s *site) succeeds(command string, args ...string) {
	s.Helper()
	if out := s.planrun(command, args...); out.Code != 0 {
		s.Fatalf("planrun %s: exit code %d\n%s", command, out.Code, out.Stderr)
	}
}

// process is the real program, running.
type process struct {
	*os.Process
	exited chan struct{}
	code   int
	output strings.Builder
}

func (s *site) start(command string, args ...string) *process {
	s.Helper()
	p := &process{exited: make(chan struct{})}
	cmd := s.proxy.Command(s.Context(), testbed.Binary(s), append([]string{command}, s.arguments(args)...)...)
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	run := s.check.Begin(invariant.Intent{})
	s.must(cmd.Start())
	p.Process = cmd.Process
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the exit code says it all
		p.code = cmd.ProcessState.ExitCode()
		run.End(invariant.Killed)
	}()
	s.Cleanup(func() { <-p.exited })
	return p
}

func (p *process) end(signal syscall.Signal) int {
	_ = p.Signal(signal) // it may have exited already
	<-p.exited
	return p.code
}

// killAfter runs a command, and kills it when its nth write has landed and before
// it has the reply. It reports false if the command succeeds with fewer.
func (s *site) killAfter(nth int, command string, args ...string) bool {
	s.Helper()
	started := make(chan *process, 1)
	s.proxy.Inject(proxy.Rule{
		Match: proxy.Match{Verb: proxy.Write}, Skip: nth - 1, Times: 1,
		After: func(proxy.Request) { (<-started).end(syscall.SIGKILL) },
	})
	// The lock is never renewed, so each write of it is a step: taking it, a note on a hook, giving it up.
	p := s.start(command, append(args, "--lock-duration", "1h")...)
	started <- p
	<-p.exited
	s.proxy.Calm()
	if p.code > 0 {
		s.Fatalf("planrun %s: exit code %d\n%s", command, p.code, &p.output)
	}
	s.ageLock()
	return p.code < 0
}

// ageLock saves the wait for a dead run's lock, by dating it back.
func (s *site) ageLock() {
	s.Helper()
	s.await("the killed run's writes have ended", func() bool {
		return len(s.proxy.Journal().Where(proxy.Match{Verb: proxy.Write, If: func(r proxy.Request) bool { return r.Open }})) == 0
	})
	if s.find(lease) != nil {
		s.edit(lease, `{"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}`)
	}
}

// atEveryWrite runs a scenario once for each write before the lock is given up, and
// proves by a run to the end that there is no later moment.
func atEveryWrite(t *testing.T, writes int, scenario func(s *site, kill func(command string, args ...string))) {
	t.Parallel()
	for nth := 1; nth <= writes; nth++ {
		t.Run(strconv.Itoa(nth), func(t *testing.T) {
			s := newSite(t)
			scenario(s, func(command string, args ...string) {
				if !s.killAfter(nth, command, args...) {
					t.Errorf("want %d writes, got:\n%s", writes, s.proxy.Journal().Where(proxy.Match{Verb: proxy.Write}))
				}
			})
		})
	}
	t.Run("never", func(t *testing.T) {
		s := newSite(t)
		scenario(s, func(command string, args ...string) {
			if s.killAfter(writes+2, command, args...) {
				t.Errorf("want %d writes and the lock's release, got:\n%s", writes, s.proxy.Journal().Where(proxy.Match{Verb: proxy.Write}))
			}
		})
	})
}

func TestKillDuringUpgrade(t *testing.T) {
	atEveryWrite(t, 13, func(s *site, kill func(string, ...string)) {
		s.apply(configMap("a", "1"), configMap("old", "1"))
		manifests := []string{
			job("migrate", "", preHook, `helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"`),
			configMap("a", "2"), configMap("b", "2", "planrun.dev/after: ConfigMap/a"), deployment("web", "v1", "replicas: 0", "planrun.dev/after: ConfigMap/b"),
		}
		path := s.file(manifests...)
		kill("apply", path)
		s.succeeds("apply", path)
		s.wantStarts("migrate", 1)
		s.want("ConfigMap/a", "data v", "2")
		s.wantPresent("ConfigMap/b", "Deployment/web")
		s.wantGone("ConfigMap/old", "Job/migrate")
		s.wantHistory("1 superseded, 2 deployed")
		s.noOp(manifests...)
	})
}

func TestKillDuringRollback(t *testing.T) {
	atEveryWrite(t, 6, func(s *site, kill func(string, ...string)) {
		s.apply(configMap("a", "1"))
		s.apply(configMap("a", "2"), configMap("new", "2"))
		kill("rollback")
		if s.field(lease, "spec holderIdentity") != "" {
			s.succeeds("rollback")
		}
		s.want("ConfigMap/a", "data v", "1")
		s.wantGone("ConfigMap/new")
		s.wantHistory("1 superseded, 2 superseded, 3 deployed")
		s.wantDescription("Rollback to 1")
	})
}

func TestKillDuringUninstall(t *testing.T) {
	atEveryWrite(t, 10, func(s *site, kill func(string, ...string)) {
		s.apply(configMap("a", "1"))
		s.apply(configMap("a", "2"), job("backup", "", `helm.sh/hook: pre-delete`, `helm.sh/hook-delete-policy: hook-succeeded`))
		kill("uninstall")
		s.succeeds("uninstall")
		s.wantStarts("backup", 1)
		s.wantGone("ConfigMap/a", "Job/backup", lease)
		s.wantHistory("")
	})
}

func TestRunningMigrationIsTakenUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal         syscall.Signal
		code           int
		left, finished string
	}{
		"SIGKILL": {syscall.SIGKILL, -1, "1 pending-install", "1 deployed"},
		"SIGINT":  {syscall.SIGINT, 130, "1 failed", "1 failed, 2 deployed"},
		"SIGTERM": {syscall.SIGTERM, 130, "1 failed", "1 failed, 2 deployed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			cleanup := `helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded,hook-failed"`
			args := []string{"--lock-duration=4s", "--rollback-on-failure", s.file(
				configMap("for-migrate", "1", preHook, cleanup), job("migrate", "hang", preHook, cleanup), configMap("a", "1"))}
			first := s.start("apply", args...)
			finish := s.awaitHeld("migrate")
			if code := first.end(c.signal); code != c.code {
				t.Errorf("exit code %d, want %d:\n%s", code, c.code, &first.output)
			}
			s.wantPresent("Job/migrate", "ConfigMap/for-migrate")
			s.wantHistory(c.left)

			// Here the dead run's lock runs out by itself.
			s.proxy.ResetRequests()
			second := s.start("apply", args...)
			s.awaitTracking()
			s.wantGone("ConfigMap/a")
			finish()
			if <-second.exited; second.code != 0 {
				t.Fatalf("exit code %d:\n%s", second.code, &second.output)
			}
			s.wantStarts("migrate", 1)
			s.wantPresent("ConfigMap/a")
			s.wantGone("Job/migrate", "ConfigMap/for-migrate")
			s.wantHistory(c.finished)
		})
	}
}

func (s *site) awaitTracking() {
	s.Helper()
	s.await("a run watches Jobs", func() bool { return len(s.proxy.Requests().Where(proxy.Match{Verb: "watch", Resource: "jobs"})) > 0 })
}

// deadline is a context that times out when the test says so.
type deadline struct{ context.Context }

func (d deadline) Value(any) any { return nil }

func (d deadline) Err() error {
	if d.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestTimeOutLeavesAMigrationRunning(t *testing.T) {
	s := newSite(t)
	manifests := []string{job("migrate", "hang", preHook, `helm.sh/hook-delete-policy: "before-hook-creation,hook-failed"`), configMap("a", "1")}
	ctx, timeOut := context.WithCancel(t.Context())
	defer timeOut()
	wait := s.background(deadline{ctx}, deploy.Options{}, manifests...)
	finish := s.awaitHeld("migrate")
	timeOut()
	_, err := wait()
	s.wantError(err, deploy.ErrTimedOut, "migrate")
	s.wantHistory("1 failed")

	_, err = s.try(deploy.Options{Timeout: 2 * time.Second}, manifests...)
	s.wantError(err, deploy.ErrTimedOut)
	s.wantPresent("Job/migrate")

	finish()
	s.apply(manifests...)
	s.wantStarts("migrate", 1)
	s.wantPresent("ConfigMap/a")
}

func TestOtherManifestsAfterAKill(t *testing.T) {
	s := newSite(t)
	first := []string{configMap("a", "1"), job("check", "", postHook)}
	s.apply(first...)
	killed := s.start("apply", s.file(configMap("a", "2"), configMap("new", "2"), job("check", "hang", postHook)))
	finish := s.awaitHeld("check")
	killed.end(syscall.SIGKILL)
	s.ageLock()

	s.proxy.ResetRequests()
	wait := s.background(t.Context(), deploy.Options{}, first...)
	s.awaitTracking()
	s.want("ConfigMap/a", "data v", "2") // the running hook is awaited first
	s.wantStarts("check", 2)
	finish()
	_, err := wait()
	s.must(err)
	s.want("ConfigMap/a", "data v", "1")
	s.wantGone("ConfigMap/new")
	s.wantHistory("1 superseded, 2 failed, 3 deployed")
}

func TestHookThatVanishedRunsAgain(t *testing.T) {
	s := newSite(t)
	manifests := []string{job("migrate", "hang", preHook), configMap("a", "1")}
	killed := s.start("apply", s.file(manifests...))
	s.awaitHeld("migrate")
	killed.end(syscall.SIGKILL)
	s.ageLock()
	s.check.Excuse(idOf("Job/migrate"))
	s.remove("Job/migrate")
	s.await("its pod is gone", func() bool { return len(s.pods("migrate")) == 0 })

	wait := s.background(t.Context(), deploy.Options{}, manifests...)
	s.awaitHeld("migrate")()
	result, err := wait()
	s.must(err)
	s.wantText(fmt.Sprint(result.Warnings), "vanished before its outcome was seen")
	s.wantStarts("migrate", 2)
}
