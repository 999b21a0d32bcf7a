package releases_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/proxy"
)

func TestRollback(t *testing.T) {
	s := newSite(t)
	hook := job("undo", "", `helm.sh/hook: pre-rollback`)
	s.apply(configMap("a", "1"), configMap("old", "1"), hook)
	_, err := s.tryRollback(t.Context(), 0, deploy.Options{})
	s.wantError(err, deploy.ErrInvalid, "no good revision before revision 1")
	s.apply(configMap("a", "2"), configMap("new", "2"))
	_, err = s.tryRollback(t.Context(), 7, deploy.Options{})
	s.wantError(err, deploy.ErrInvalid, "no revision 7", "[1 2]")

	s.proxy.ResetRequests()
	p, err := s.deployer.PlanRollback(t.Context(), s.release, 0, deploy.Options{})
	s.must(err)
	s.wantEffect(&deploy.Result{Report: plan.Report{Plan: p}}, "ConfigMap/new", plan.Deleted)
	s.wantNoWrites()

	s.rollback(0)
	s.want("ConfigMap/a", "data v", "1")
	s.wantPresent("ConfigMap/old")
	s.wantGone("ConfigMap/new")
	s.wantStarts("undo", 1)
	s.wantHistory("1 superseded, 2 superseded, 3 deployed")
	s.wantDescription("Rollback to 1")
	s.noOp(configMap("a", "1"), configMap("old", "1"), hook)

	s.rollback(2)
	s.want("ConfigMap/a", "data v", "2")
	listed, err := s.deployer.List(t.Context(), s.release.Namespace)
	if err != nil || len(listed) != 1 || listed[0].Revision != 4 || listed[0].Status != release.Deployed {
		t.Errorf("List gives %+v, %v; want revision 4, deployed", listed, err)
	}
}

func (s *site) wantDescription(want string) {
	s.Helper()
	all, err := s.deployer.History(s.Context(), s.release)
	s.must(err)
	s.wantText(all[len(all)-1].Description, want)
}

func TestRollbackAfterAFailureReturnsToTheDeployedRevision(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"))
	s.apply(configMap("a", "2"))
	s.fails(deploy.Options{}, configMap("a", "3"), rejected("ConfigMap/a"))
	s.wantDescription("ConfigMap " + s.release.Namespace + "/rejected")
	s.rollback(0)
	s.want("ConfigMap/a", "data v", "2")
	s.wantHistory("1 superseded, 2 superseded, 3 failed, 4 deployed")
}

func TestInterruptedRollbackIsFinishedByTheSameCall(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"), job("undo", "", `helm.sh/hook: post-rollback`))
	s.apply(configMap("a", "2"))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.proxy.Inject(proxy.Rule{Match: proxy.Match{Verb: "patch", Name: "undo"}, Times: 1, After: func(proxy.Request) { interrupt() }})
	_, err := s.tryRollback(ctx, 0, deploy.Options{})
	s.wantError(err, context.Canceled)

	s.rollback(0)
	s.want("ConfigMap/a", "data v", "1")
	s.wantStarts("undo", 1)
	s.wantHistory("1 superseded, 2 superseded, 3 failed, 4 deployed")
}

func TestUninstall(t *testing.T) {
	s := newSite(t)
	cleanup := `helm.sh/hook-delete-policy: hook-succeeded`
	s.apply(configMap("a", "1"), deployment("web", "v1", ""), job("migrate", "", preHook),
		job("before", "", `helm.sh/hook: pre-delete`, cleanup), job("after", "", `helm.sh/hook: post-delete`, cleanup))
	s.proxy.ResetRequests()
	_, err := s.deployer.PlanUninstall(t.Context(), s.release, deploy.Options{})
	s.must(err)
	s.wantNoWrites()

	s.uninstall(deploy.Options{})
	s.wantGone("ConfigMap/a", "Deployment/web", "Job/migrate", "Job/before", "Job/after", lease)
	s.wantStarts("before", 1)
	s.wantStarts("after", 1)
	s.wantHistory("")
	_, err = s.tryUninstall(deploy.Options{})
	s.wantError(err, release.ErrNotFound)
}

func TestUninstallStopsAtAFailedHook(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"), job("backup", "fail", `helm.sh/hook: pre-delete`, `helm.sh/hook-delete-policy: hook-failed`))
	_, err := s.tryUninstall(deploy.Options{})
	s.wantError(err, deploy.ErrFailed, "backup")
	s.wantPresent("ConfigMap/a")
	s.wantGone("Job/backup")
	s.wantHistory("1 uninstalling")

	// The way out is to deploy a hook that works.
	s.apply(configMap("a", "1"), job("backup", "", `helm.sh/hook: pre-delete`))
	s.uninstall(deploy.Options{})
	s.wantGone("ConfigMap/a")
}

func TestKeepHistory(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"))
	s.apply(configMap("a", "2"))
	keep := deploy.Options{Shape: plan.Shape{KeepHistory: true}}
	s.uninstall(keep)
	s.wantGone("ConfigMap/a")
	s.wantHistory("1 superseded, 2 uninstalled")

	s.rollback(0)
	s.want("ConfigMap/a", "data v", "2")
	s.uninstall(keep)
	s.apply(configMap("a", "4"), job("first", "", `helm.sh/hook: pre-install`))
	s.wantStarts("first", 1)
	s.wantHistory("1 superseded, 2 uninstalled, 3 uninstalled, 4 deployed")

	s.uninstall(keep)
	s.uninstall(deploy.Options{})
	s.wantHistory("")
}

func TestHistoryLimit(t *testing.T) {
	s := newSite(t)
	limit := deploy.Options{Shape: plan.Shape{HistoryLimit: 2}}
	s.fails(limit, configMap("a", "1"), rejected("ConfigMap/a"))
	s.wantHistory("1 failed")
	s.applyWith(limit, configMap("a", "2"), job("first", "", `helm.sh/hook: pre-install`))
	s.wantStarts("first", 1)

	for revision := 3; revision <= 6; revision++ {
		name := "only-in-" + strconv.Itoa(revision)
		s.fails(limit, configMap("a", "broken"), configMap(name, "x"), rejected("ConfigMap/"+name))
	}
	s.wantHistory("2 deployed, 6 failed")

	// What the trimmed revisions applied is pruned all the same.
	s.applyWith(limit, configMap("a", "7"))
	s.wantGone("ConfigMap/only-in-3", "ConfigMap/only-in-4", "ConfigMap/only-in-5", "ConfigMap/only-in-6")
	s.applyWith(limit, configMap("a", "8"))
	s.wantHistory("7 superseded, 8 deployed")
	s.applyWith(deploy.Options{Shape: plan.Shape{HistoryLimit: -1}}, configMap("a", "9"))
	s.wantHistory("7 superseded, 8 superseded, 9 deployed")
}

func TestEarlierManifestsAfterAFailureAreNoNoOp(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"), job("check", "", postHook))
	s.fails(deploy.Options{}, configMap("a", "2"), job("check", "fail", postHook))
	s.want("ConfigMap/a", "data v", "2")
	s.apply(configMap("a", "1"), job("check", "", postHook))
	s.want("ConfigMap/a", "data v", "1")
	s.wantHistory("1 superseded, 2 failed, 3 deployed")
}

func TestMemoryStore(t *testing.T) {
	s := newSite(t)
	s.configure(deploy.Config{Store: release.NewMemoryStore()})
	s.apply(configMap("a", "1"), configMap("b", "1"))
	s.noOp(configMap("a", "1"), configMap("b", "1"))
	s.apply(configMap("a", "2"))
	s.wantGone("ConfigMap/b")
	s.rollback(0)
	s.want("ConfigMap/b", "data v", "1")
	s.wantDescription("Rollback to 1")
	s.uninstall(deploy.Options{})
	s.wantGone("ConfigMap/a", "ConfigMap/b", lease)
	if requests := s.proxy.Journal().Where(proxy.Match{Resource: "secrets"}); len(requests) > 0 {
		t.Errorf("want no request for Secrets, got:\n%s", requests)
	}
}

// rewriteRecord replaces text in a stored revision's JSON.
func (s *site) rewriteRecord(revision int, old, replacement string) {
	s.Helper()
	name := "Secret/sh.helm.release.v1.app.v" + strconv.Itoa(revision)
	text := bytes.NewBufferString(s.field(name, "data release"))
	zipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, text)))
	s.must(err)
	record, err := io.ReadAll(zipped)
	s.must(err)
	if !bytes.Contains(record, []byte(old)) {
		s.Fatalf("no %s in %s", old, record)
	}
	record = bytes.Replace(record, []byte(old), []byte(replacement), 1)
	s.edit(name, fmt.Sprintf(`{"stringData": {"release": %q}}`, base64.StdEncoding.EncodeToString(record)))
}

func TestNewerRecordFormatIsRefused(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a", "1"))
	s.rewriteRecord(1, `"format":1`, `"format":2`)
	s.wantText(s.refused(release.ErrNewerFormat, deploy.Options{}, configMap("a", "2")), "revision 1", "upgrade")
	_, err := s.tryUninstall(deploy.Options{})
	s.wantError(err, release.ErrNewerFormat)
	s.wantNoWrites()
}

func TestRollbackOnFailure(t *testing.T) {
	t.Parallel()
	undo := deploy.Options{RollbackOnFailure: true}
	adopting := deploy.Options{RollbackOnFailure: true, Shape: plan.Shape{Adopt: true}}

	t.Run("upgrade", func(t *testing.T) {
		s := newSite(t)
		s.apply(configMap("a", "1"), configMap("dropped", "1"))
		_, message := s.fails(undo, configMap("a", "2"), configMap("new", "2"), job("check", "fail", postHook))
		s.wantText(message, "Job "+s.release.Namespace+"/check failed", "rolled back, as revision 3")
		s.want("ConfigMap/a", "data v", "1")
		s.wantPresent("ConfigMap/dropped")
		s.wantGone("ConfigMap/new")
		s.wantHistory("1 superseded, 2 failed, 3 deployed")
		s.noOp(configMap("a", "1"), configMap("dropped", "1"))
	})
	t.Run("first install", func(t *testing.T) {
		s := newSite(t)
		result, message := s.fails(undo, configMap("a", "1"), claim("data"), job("check", "fail", postHook))
		s.wantText(message, "uninstalled")
		s.wantGone("ConfigMap/a", lease)
		s.wantKept(result.Rollback, "PersistentVolumeClaim/data", "--allow-delete")
		s.wantHistory("")
		s.apply(configMap("a", "1"), claim("data"))
	})
	t.Run("the only good record is deleted", func(t *testing.T) {
		s := newSite(t)
		s.fails(deploy.Options{}, configMap("a", "1"), job("check", "fail", postHook))
		s.apply(configMap("a", "1"))
		s.remove("Secret/sh.helm.release.v1.app.v2")
		_, message := s.fails(undo, configMap("a", "2"), job("check", "fail", postHook))
		s.wantText(message, "not uninstalled")
		s.wantPresent("ConfigMap/a")
	})
	t.Run("first install that adopts", func(t *testing.T) {
		s := newSite(t)
		s.create(configMap("theirs", "0"))
		s.check.Keep(idOf("ConfigMap/theirs"))
		_, message := s.fails(adopting, configMap("theirs", "1"), rejected("ConfigMap/theirs"))
		s.wantText(message, "not uninstalled")
		s.wantPresent("ConfigMap/theirs")
	})
	t.Run("upgrade that adopts", func(t *testing.T) {
		s := newSite(t)
		s.apply(configMap("a", "1"))
		s.create(configMap("theirs", "0"), configMap("earlier", "0"))
		s.check.Keep(idOf("ConfigMap/theirs"), idOf("ConfigMap/earlier"))
		s.fails(deploy.Options{Shape: plan.Shape{Adopt: true}}, configMap("a", "2"), configMap("earlier", "2"), rejected("ConfigMap/earlier"))
		result, _ := s.fails(adopting, configMap("a", "3"), configMap("earlier", "3"), configMap("theirs", "3"), configMap("new", "3"), job("check", "fail", postHook))
		s.want("ConfigMap/a", "data v", "1")
		s.wantGone("ConfigMap/new", "Job/check")
		s.wantKept(result.Rollback, "ConfigMap/theirs", "was there before")
		s.wantKept(result.Rollback, "ConfigMap/earlier", "was there before")
		s.noOp(configMap("a", "1"))
	})
}
