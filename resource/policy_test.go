package resource_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/planrun/planrun/resource"
)

// annotated writes an object whose annotations, "key=value" between " | ", start on line 6.
func annotated(kind, annotations string) string {
	text := "apiVersion: " + map[string]string{"ConfigMap": "v1", "Job": "batch/v1"}[kind] + "\nkind: " + kind + "\nmetadata:\n  name: a\n  annotations:\n"
	prefixes := strings.NewReplacer("own/", "planrun.dev/", "argo/", "argocd.argoproj.io/", "kapp/", "kapp.k14s.io/", "flux/", "kustomize.toolkit.fluxcd.io/")
	for pair := range strings.SplitSeq(annotations, " | ") {
		key, value, _ := strings.Cut(pair, "=")
		quoted, _ := json.Marshal(value)
		text += "    " + prefixes.Replace(key) + ": " + string(quoted) + "\n"
	}
	return text
}

// brief gives a policy's JSON without quotes, and without where each dependency was declared.
func brief(p resource.Policy) string {
	data, _ := json.Marshal(p)
	return strings.ReplaceAll(declaredAt.ReplaceAllString(string(data[1:len(data)-1]), ""), `"`, "")
}

var declaredAt = regexp.MustCompile(`,"annotation":"[^"]*","source":\{[^}]*\}`)

var policies = []struct{ annotations, want string }{
	{"other.io/after=x | kapp/nonce= | planrun.example.com/after=x", ""},
	{"helm.sh/hook=pre-install, Post-Upgrade,pre-install | helm.sh/hook-weight=-5", "hooks:[pre-install,post-upgrade],weight:-5,serial:true,cleanup:{beforeCreation:true}"},
	{"helm.sh/hook=pre-delete,test | helm.sh/hook-delete-policy=hook-succeeded,hook-failed | helm.sh/hook-weight=", "hooks:[pre-delete],serial:true,cleanup:{succeeded:true,failed:true}"},
	{"helm.sh/hook=test-success | helm.sh/hook-delete-policy=hook-succeeded", "skip:true"},
	{"helm.sh/hook-weight=5 | helm.sh/hook-delete-policy=before-hook-creation", ""},
	{"helm.sh/hook-weight=5 | argo/sync-options=Validate=false", "weight:5"},
	{"argo/hook=PreSync | helm.sh/hook=post-install | helm.sh/hook-weight=2", "hooks:[pre-install,pre-upgrade,pre-rollback],weight:2,cleanup:{beforeCreation:true,atEnd:true}"},
	{"argo/hook=Sync,SyncFail | argo/hook-delete-policy=HookSucceeded | argo/sync-wave=0 | helm.sh/hook-weight=2", "hooks:[sync,failure],cleanup:{succeeded:true,atEnd:true}"},
	{"argo/hook=PostSync,PostDelete", "hooks:[post-install,post-upgrade,post-rollback,post-delete],cleanup:{beforeCreation:true,atEnd:true}"},
	{"argo/hook=Skip | helm.sh/hook=pre-install", "skip:true"},
	{"argo/sync-options=Prune=false", "keep:{onPrune:true}"},
	{"argo/sync-options=Delete=confirm, Prune=true,Replace=true", "keep:{onUninstall:true}"},
	{"argo/sync-options=Force=true,Replace=true", "recreate:always"},
	{"werf.io/weight=1 | argo/sync-wave=2", "weight:1"},
	{"own/weight=3 | werf.io/weight=1", "weight:3"},
	{"werf.io/weight=1 | werf.io/deploy-dependency-db=state=present,kind=Job,name=db,group=batch,version=v1", "unweighted:true,after:[{target:{group:batch,kind:Job,name:db},present:true,releaseWide:true}]"},
	{"werf.io/delete-dependency-a=state=absent,namespace=n,group=", "deleteAfter:[{target:{group:core,namespace:n},releaseWide:true}]"},
	{"db.external-dependency.werf.io/resource=statefulsets.v1.apps/db | db.external-dependency.werf.io/namespace=n | werf.io/weight=1", "weight:1,after:[{target:{group:apps,kind:statefulsets,namespace:n,name:db},external:true,releaseWide:true}]"},
	{"werf.io/deploy-on=pre-install,upgrade", "hooks:[pre-install],on:[upgrade]"},
	{"werf.io/deploy-on=install | helm.sh/hook=pre-install", "on:[install]"},
	{"werf.io/delete-policy=before-creation,failed | werf.io/delete-propagation=orphan", "cleanup:{failed:true},recreate:always,propagation:Orphan"},
	{"werf.io/delete-policy=before-creation | werf.io/resource-policy=skip-recreate", ""},
	{"werf.io/delete-policy=before-creation-if-immutable | helm.sh/hook=pre-install | helm.sh/hook-delete-policy=hook-failed", "hooks:[pre-install],serial:true,recreate:if-immutable"},
	{"werf.io/resource-policy=skip-update,skip-create", "createOnly:true,updateOnly:true"},
	{"werf.io/track-termination-mode=NonBlocking | werf.io/fail-mode=HopeUntilEndOfDeployProcess | werf.io/failures-allowed-per-replica=0", "tracking:{nonBlocking:true,failMode:at-end,failuresPerReplica:0}"},
	{"werf.io/no-activity-timeout=1s | werf.io/ignore-readiness-probe-fails-for-app=2s | werf.io/show-service-messages=true", "tracking:{noActivityTimeout:1000000000,ignoreProbeFailures:{app:2000000000},showEvents:true}"},
	{"werf.io/log-regex=a | werf.io/log-regex-for-app=b | own/log-regex-skip=c | werf.io/log-regex-skip-for-app=d", "tracking:{logs:{match:{:a,app:b},exclude:{:c,app:d}}}"},
	{"werf.io/skip-logs=true | own/skip-logs-for-containers=a, b | werf.io/show-logs-only-for-containers=c | own/show-logs-only-for-number-of-replicas=2", "tracking:{logs:{skip:true,skipContainers:[a,b],onlyContainers:[c],replicas:2}}"},
	{"werf.io/sensitive=true | own/sensitive=false | werf.io/sensitive-paths=$.a.*,b | own/sensitive-paths=c", "sensitive:true,sensitivePaths:[$.a.*,b,c]"},
	{"kapp/change-group=g | kapp/change-group.x={kind}/{name} | kapp/change-rule=upsert after upserting h | kapp/change-rule.y=delete before deleting i", "groups:[g,ConfigMap/a],groupRules:[{group:h},{delete:true,before:true,groupDelete:true,group:i}]"},
	{"kapp/exists= | kapp/disable-wait=", "awaitOnly:true,tracking:{disabled:true}"},
	{"kapp/noop= | own/hook=sync", "skip:true"},
	{"kapp/update-strategy=fallback-on-replace", "recreate:if-immutable"},
	{"kapp/update-strategy=always-replace | flux/force=enabled", "recreate:on-change"},
	{"kapp/update-strategy=always-replace | kapp/nonce= | kapp/renew-duration=1h", "recreate:always"},
	{"kapp/update-strategy=fallback-on-replace | kapp/nonce= | kapp/renew-duration=1h", "recreate:if-immutable"},
	{"argo/sync-options=Force=true | argo/ignore-healthcheck=true", "recreate:if-immutable,tracking:{disabled:true}"},
	{"flux/reconcile=disabled", "skip:true"},
	{"flux/ssa=Ignore | own/hook=sync", "skip:true"},
	{"helm.toolkit.fluxcd.io/driftDetection=disabled | client.lifecycle.config.k8s.io/mutation=ignore", "createOnly:true,keepDrift:true"},
	{"config.kubernetes.io/apply-time-mutation=[]", ""},
	{"werf.io/ownership=Anyone | werf.io/replicas-on-creation=0 | own/restart-on-change=true", "keep:{always:true},shared:true,replicasOnCreation:0,restartOnChange:true"},
	{"kapp/update-strategy=skip", "createOnly:true"},
	{"flux/force=Enabled | flux/ssa=IfNotPresent", "recreate:if-immutable,createOnly:true"},
	{"config.kubernetes.io/depends-on=/namespaces/n/Secret/s, rbac.authorization.k8s.io/ClusterRole/r", "after:[{target:{group:core,kind:Secret,namespace:n,name:s}},{target:{group:rbac.authorization.k8s.io,kind:ClusterRole,name:r}}]"},
	{"config.kubernetes.io/local-config=true", "skip:true"},
	{"own/after=Deployment/db, Job | own/after-present=cm/n/c | own/delete-after=Pod/p", "after:[{target:{kind:Deployment,name:db}},{target:{kind:Job}},{target:{kind:cm,namespace:n,name:c},present:true}],deleteAfter:[{target:{kind:Pod,name:p}}]"},
	{"own/after-external=Job/j | own/after-external-present=Secret/s", "after:[{target:{kind:Job,name:j},external:true},{target:{kind:Secret,name:s},present:true,external:true}]"},
	{"own/hook=failure | own/cleanup=succeeded | helm.sh/hook=test | argo/hook-delete-policy=HookFailed", "hooks:[failure],cleanup:{succeeded:true}"},
	{"own/keep=on-prune,on-uninstall | own/recreate=on-change | own/propagation=Foreground | own/ignore-paths=spec.replicas, data.*", "keep:{onPrune:true,onUninstall:true},recreate:on-change,propagation:Foreground,ignorePaths:[spec.replicas,data.*]"},
	{"own/recreate=never | werf.io/delete-policy=before-creation | own/create-only=false | kapp/update-strategy=skip", ""},
	{"own/wait=true | kapp/disable-wait= | own/fail-mode=immediately | werf.io/fail-mode=IgnoreAndContinueDeployProcess", ""},
	{"own/wait=false | own/fail-mode=ignore | own/failure-threshold=3 | own/timeout=4s", "tracking:{disabled:true,failMode:ignore,failureThreshold:3000000000,timeout:4000000000}"},
	{"own/ready-when=a | own/failed-when=b | own/show-events=true | own/ignore-probe-failures-for-app=1s", "tracking:{ignoreProbeFailures:{app:1000000000},readyWhen:a,failedWhen:b,showEvents:true}"},
	{"own/keep-added=true | helm.sh/resource-policy=keep | own/hook-run=r/sync", ""},
}

func TestPolicy(t *testing.T) {
	for _, tc := range policies {
		set, err := read(annotated("ConfigMap", tc.annotations))
		if err != nil || len(set.Warnings) > 0 {
			t.Errorf("%s: %v %v", tc.annotations, err, set.Warnings)
		} else if got := brief(set.Resources[0].Policy); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.annotations, got, tc.want)
		}
	}
}

func TestPlainJobsAreRecreatedIfImmutable(t *testing.T) {
	for annotations, want := range map[string]resource.Recreate{
		"a=b": resource.RecreateIfImmutable, "own/cleanup=failed": resource.RecreateIfImmutable,
		"own/recreate=never": "", "helm.sh/hook=pre-install": "", "own/create-only=true": "", "werf.io/delete-policy=failed": "",
	} {
		if got := mustRead(t, annotated("Job", annotations))[0].Policy.Recreate; got != want {
			t.Errorf("%s: got %q, want %q", annotations, got, want)
		}
	}
}

func TestDependencySourceIsTheAnnotation(t *testing.T) {
	for _, text := range []string{
		annotated("Job", "a=b | own/after=Job/j"),
		"{\"apiVersion\": \"v1\",\n\"kind\": \"A\",\n\"metadata\": {\n\"name\": \"a\",\n\"annotations\": {\n\"a\": \"}\\\"\",\n\"planrun.dev/after\":\n\"Job/j\"}}}",
		"apiVersion: v1\nkind: A\nshared: &shared\n  a: b\n\n\n  planrun.dev/after: Job/j\nmetadata: {name: a, annotations: {<<: *shared}}\n",
	} {
		if d := mustRead(t, text)[0].Policy.After[0]; d.Source.String() != "f.yaml:7" || d.Annotation != "planrun.dev/after" {
			t.Errorf("%q: got %+v", text, d)
		}
	}
}

func TestGeneratedHookName(t *testing.T) {
	text := strings.Replace(annotated("Job", "argo/hook=PreSync"), "name: a", "generateName: migrate-", 1)
	if r := mustRead(t, text)[0]; r.ID.Name != "migrate-" || r.Object.GetName() != "" {
		t.Errorf("got %v", r)
	}
}

func TestBadAnnotations(t *testing.T) {
	for annotation, want := range map[string]string{
		"own/aftre=Job/j":                                `did you mean "planrun.dev/after"`,
		"own/depends-on=Job/j":                           `did you mean "planrun.dev/after"`,
		"own/ignore-probe-failure-for-app=1":             `did you mean "planrun.dev/ignore-probe-failures-for-app"`,
		"own/colour=red":                                 "it knows after, ",
		"planrun.io/weight=1":                            `did you mean "planrun.dev/weight"`,
		"planrn.dev/keep=true":                           `did you mean "planrun.dev/keep"`,
		"own/hook=pre-instal":                            `did you mean "pre-install"`,
		"own/keep=forever":                               "use always, false,",
		"own/after=":                                     "names no object",
		"own/after=Deployment db":                        "holds a space",
		"own/after-external=Secret":                      "has no name",
		"own/weight=1.5":                                 "whole number",
		"own/timeout=0":                                  "longer than zero",
		"own/failure-threshold=soon":                     "not a duration",
		"own/ignore-paths=a[":                            "not closed",
		"own/log-regex=(":                                "missing closing )",
		"own/sensitive=maybe":                            "use false, true",
		"own/ready-when= ":                               "no CEL expression",
		"helm.sh/hook=preinstall":                        `did you mean "pre-install"`,
		"argo/sync-wave=first":                           "whole number",
		"argo/hook-delete-policy=Succeeded":              "use BeforeHookCreation",
		"kapp/change-rule=after g":                       "not of the form",
		"config.kubernetes.io/depends-on=db":             "GROUP/KIND/NAME",
		"werf.io/deploy-dependency-a=name=b":             "no state=",
		"werf.io/deploy-dependency-a=state=ready,naem=b": `did you mean "name"`,
		"kapp/versioned=":                                "cannot follow",
		"kapp/renew-duration=1h | kapp/update-strategy=always-replace": "cannot follow",
		"config.kubernetes.io/apply-time-mutation=- a":                 "cannot follow",
		"werf.io/replicas-on-creation=many":                            "whole number",
	} {
		_, err := read(annotated("ConfigMap", "a=b | "+annotation))
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:7: ConfigMap a: annotation ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", annotation, err, want)
		}
	}
	if _, err := read(configMap("a") + "  labels: {planrun.dev/keep: always, planrun.dev/release: r}\n"); err == nil || strings.Count(err.Error(), "not labels") != 1 {
		t.Errorf("as a label: %v", err)
	}
}

func TestHarmlessFaultsOfOtherDialectsWarn(t *testing.T) {
	for annotation, want := range map[string]string{
		"werf.io/fail-mode=Never": "", "werf.io/log-regex=(": "", "werf.io/no-activity-timeout=-1s": "", "helm.sh/hook=crd-install": "",
		"werf.io/sensitive=maybe": "sensitive:true", "werf.io/sensitive-paths=$..password": "sensitive:true",
		"helm.sh/resource-policy=retain": "keep:{always:true}",
	} {
		set, err := read(annotated("ConfigMap", annotation))
		if err != nil || len(set.Warnings) != 1 || set.Warnings[0].Source.Line != 6 || brief(set.Resources[0].Policy) != want {
			t.Errorf("%s: got %+v, %v", annotation, set, err)
		}
	}
}

func TestKeepMarks(t *testing.T) {
	keepOf := func(labels, annotations map[string]string) resource.Keep {
		return resource.Live{Labels: labels, Annotations: annotations}.Marks().Keep
	}
	const flux = "kustomize.toolkit.fluxcd.io/prune"
	for pair, want := range map[string]bool{
		"helm.sh/resource-policy=keep": true, "helm.sh/resource-policy= KEEP": true, "helm.sh/resource-policy=": true,
		"werf.io/resource-policy=skip-update,skip-delete": true, "werf.io/resource-policy=skip-update": false,
		"werf.io/ownership=anyone": true, "werf.io/ownership=release": false,
		"kapp.k14s.io/delete-strategy=orphan": true, "kapp.k14s.io/delete-strategy=": false,
		flux + "=Disabled": true, flux + "=enabled": false,
		"cli-utils.sigs.k8s.io/on-remove=keep": true, "client.lifecycle.config.k8s.io/deletion=detach": true,
		"planrun.dev/keep=true": true, "planrun.dev/keep=ever": true, "planrun.dev/keep=false": false,
	} {
		key, value, _ := strings.Cut(pair, "=")
		marks := map[string]string{key: value}
		if got := keepOf(nil, marks); got != (resource.Keep{Always: want}) {
			t.Errorf("%s: got %+v", pair, got)
		}
		if got := keepOf(marks, nil); got.Always != want {
			t.Errorf("%s as a label: got %+v", pair, got)
		}
	}
	if !keepOf(nil, map[string]string{"helm.sh/resource-policy": "Keep", "planrun.dev/keep-added": "true"}).Always {
		t.Error("a mark that someone edited is theirs, and keeps")
	}
}

func TestFluxReadsLabels(t *testing.T) {
	for label, want := range map[string]string{
		"ssa: IfNotPresent": "createOnly:true", "ssa: ignore": "skip:true", "reconcile: disabled": "skip:true",
		"force: enabled": "recreate:if-immutable", "prune: disabled": "keep:{always:true}", "reconcile: enabled": "",
	} {
		if got := brief(mustRead(t, yamlB+"  labels: {kustomize.toolkit.fluxcd.io/"+label+"}")[0].Policy); got != want {
			t.Errorf("%s: got %s, want %s", label, got, want)
		}
	}
	if _, err := read(yamlB + "  labels:\n    kustomize.toolkit.fluxcd.io/ssa: IfAbsent"); err == nil || !strings.HasPrefix(err.Error(), "f.yaml:6: ConfigMap b: label ") {
		t.Errorf("a bad value gave %v", err)
	}
}

func TestLiveMarks(t *testing.T) {
	always := resource.Keep{Always: true}
	for pair, want := range map[string]resource.Marks{
		"helm.sh/hook=pre-install":                       {Hook: true},
		"werf.io/ownership= Anyone":                      {Keep: always, Shared: true},
		"kustomize.toolkit.fluxcd.io/reconcile=disabled": {Keep: always, Frozen: true},
		"kustomize.toolkit.fluxcd.io/ssa=Ignore":         {Keep: always, Frozen: true},
		"kustomize.toolkit.fluxcd.io/ssa=Merge":          {},
		"helm.toolkit.fluxcd.io/driftDetection=disabled": {KeepDrift: true},
	} {
		key, value, _ := strings.Cut(pair, "=")
		if got := (resource.Live{Annotations: map[string]string{key: value}}).Marks(); got != want {
			t.Errorf("%s: got %+v, want %+v", pair, got, want)
		}
	}
}
