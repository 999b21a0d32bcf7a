package stacks_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestFailureStopsWhatDependsOnIt(t *testing.T) {
	s := newSite(t)
	s.write("db.yaml", failingJob("migrate"))
	s.write("api.yaml", configMap("api", "1"))
	s.write("free.yaml", held("free", "1"))
	s.stack(plain("db"), plain("api", "needs: [db]"), plain("free"))
	wait, _ := s.start("stack", "apply", s.path("stack.yaml"))
	s.await("db:1:")
	s.cluster.Kubectl(t, "wait", "-n", s.ns, "--for=create", "job/migrate", "--timeout=2m")
	s.cluster.Kubectl(t, "wait", "-n", s.ns, "--for=condition=failed", "job/migrate", "--timeout=2m")
	s.open()
	s.says(wait(1), "release db: Job $NS/migrate failed", "releases not started: api")
	s.equal(s.revisions(), "db:1:failed free:1:deployed")
	s.equal(s.get("leases", ".items[*].spec.holderIdentity"), "")
}

func TestRollbackTakesBackWhatTheRunRevised(t *testing.T) {
	s := newSite(t)
	s.write("same.yaml", configMap("same", "1"))
	s.write("db.yaml", configMap("db", "1"), configMap("moves", "1"))
	s.write("api.yaml", configMap("api", "1"))
	s.write("web.yaml", configMap("web", "1"))
	releases := []string{plain("db", "adopt: true"), plain("same", "needs: [db]"), plain("web", "needs: [api]")}
	s.stack(append(releases, plain("api", "needs: [same]"))...)
	s.run(0, "apply")
	uid := s.get("cm/moves", ".metadata.uid")

	s.cluster.Apply(t, s.ns, configMap("theirs", "0"))
	s.write("db.yaml", configMap("db", "2"), configMap("theirs", "0"))
	s.write("new.yaml", configMap("new", "2"), configMap("moves", "2"))
	s.write("api.yaml", configMap("api", "2"), strings.Replace(failingJob("migrate"), "{", "{annotations: {planrun.dev/after: configmap/api}, ", 1))
	s.write("web.yaml", configMap("web", "2"))
	s.stack(append(releases, plain("new", "needs: [db]"), plain("api", "needs: [same, new]"))...)
	s.proxy.ResetRequests()
	s.says(s.run(1, "apply", "--rollback-on-failure", "--history-limit", "1"), "took back 3 releases")
	s.equal(s.revisions(), "api:3:deployed db:3:deployed same:1:deployed web:1:deployed")
	s.inOrder("", "secrets/sh.helm.release.v1.api.v3", "secrets/sh.helm.release.v1.db.v3")
	s.equal(s.get("cm", `range .items[?(@.data.v)]}{.metadata.name}={.data.v} {end`), "api=1 db=1 moves=1 same=1 theirs=0 web=1 ")
	s.equal(s.get("cm/moves", ".metadata.uid"), uid)
}

func TestTimeoutCountsForEachRelease(t *testing.T) {
	s := newSite(t)
	s.write("first.yaml", held("settings", "1"))
	s.write("second.yaml", configMap("second", "1"))
	s.write("user.yaml", strings.Replace(deployment("user", "0s", "volumes: [{name: v, configMap: {name: settings}}]"), "{", "{annotations: {planrun.dev/wait: 'false'}, ", 1))
	s.write("stuck.yaml", strings.ReplaceAll(held("stuck", "1"), "gate", "never"))
	s.stack(plain("first", "timeout: 5m"), plain("second", "needs: [first]"), plain("user"), plain("stuck"))
	const limit = 10 * time.Second
	wait, _ := s.start("stack", "apply", s.path("stack.yaml"), "--timeout", limit.String())
	s.await("user:1:pending-install")
	time.Sleep(limit + time.Second)
	s.open()
	s.says(wait(1), "release stuck: timed out after 10s", "never")
	s.equal(s.revisions(), "first:1:deployed second:1:deployed stuck:1:failed user:1:deployed")
}

func TestSameCommandFinishesAfterAKill(t *testing.T) {
	s := newSite(t)
	s.write("db.yaml", configMap("db", "1"))
	s.write("api.yaml", held("api", "1"))
	s.write("web.yaml", configMap("web", "1"))
	s.stack(plain("db"), plain("api", "needs: [db]"), plain("web", "needs: [api]"))
	wait, signal := s.start("stack", "apply", s.path("stack.yaml"), "--rollback-on-failure")
	s.await("api:1:pending-install")
	signal(os.Interrupt)
	s.says(wait(130), "release api: interrupted", "releases not started: web")
	s.equal(s.revisions()+s.get("leases", ".items[*].spec.holderIdentity"), "api:1:failed db:1:deployed")

	wait, signal = s.start("stack", "apply", s.path("stack.yaml"), "--lock-duration", "5s")
	s.await("api:2:pending-install")
	s.says(s.run(4, "apply", "--lock-timeout", "0"), "release api", "locked")
	signal(os.Kill)
	wait(-1)
	s.open()
	s.run(0, "apply")
	s.equal(s.revisions(), "api:1:failed api:2:deployed db:1:deployed web:1:deployed")
}

func TestOverlappingStacksDoNotDeadlock(t *testing.T) {
	s := newSite(t)
	// a and b wait for each other's objects, and c and d are needed in opposite orders.
	// e and f are like a and b, and can be locked only once their Namespace is there.
	home := "namespace: " + s.cluster.NamespaceName(t) + ", createNamespace: true"
	mounts := func(name, other string) []string {
		return []string{configMap(name, "1"), deployment(name, "1s", fmt.Sprintf("volumes: [{name: v, configMap: {name: %s}}]", other))}
	}
	s.write("a.yaml", mounts("a", "b")...)
	s.write("b.yaml", mounts("b", "a")...)
	s.write("c.yaml", deployment("c", "1s", ""))
	s.write("d.yaml", deployment("d", "1s", ""))
	s.write("e.yaml", mounts("e", "f")...)
	s.write("f.yaml", mounts("f", "e")...)
	s.write("one.yaml", stackFile("one", plain("a"), plain("b"), plain("c"), plain("d", "needs: [c]"), plain("e", home), plain("f", home)))
	s.write("two.yaml", stackFile("two", plain("b"), plain("a"), plain("d"), plain("c", "needs: [d]"), plain("f", home), plain("e", home)))
	one, _ := s.start("stack", "apply", s.path("one.yaml"), "--lock-timeout", "2m")
	two, _ := s.start("stack", "apply", s.path("two.yaml"), "--lock-timeout", "2m")
	one(0)
	two(0)
	s.equal(s.revisions(), "a:1:deployed b:1:deployed c:1:deployed d:1:deployed")

	// What one stack lets go and the other still lists is not pruned.
	s.write("one.yaml", stackFile("one", plain("a"), plain("b"), plain("c")))
	s.says(s.planrun(0, "stack", "apply", s.path("one.yaml"), "--prune-releases"), `is left to stack "two"`)
	s.says(s.revisions(), "d:1:deployed")
}
