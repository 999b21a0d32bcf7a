package soak_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
)

// editionMark is on each object, and says which version last changed it.
const editionMark = "soak/edition"

// object is one manifest. All but edition, after and fails is the same in each version.
type object struct {
	kind, name string
	edition    int
	weight     int
	after      []object
	// events is set for a hook; helm makes it one of Helm's.
	events, cleanup []string
	helm, expires   bool
	// keep is the annotation that keeps it.
	keep string
	// bulk is data that does not compress.
	bulk  string
	fails bool
}

// version is one set of manifests.
type version struct {
	number  int
	objects []object
	broken  bool
}

type dice struct{ *rand.Rand }

func (d dice) percent(n int) bool { return d.IntN(100) < n }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// randomVersions returns four versions of a release. The third cannot be deployed.
func randomVersions(d dice) []version {
	pool := randomPool(d)
	var versions []version
	for number := 1; number <= 4; number++ {
		v := version{number: number, objects: []object{{kind: "ConfigMap", name: "version", edition: number}}}
		for i := range pool {
			if number == 1 || d.percent(50) {
				pool[i].edition = number
			}
			o := pool[i]
			if o.bulk == "" && d.percent(25) {
				continue
			}
			// Only backwards, and never against the weights, so that there is no cycle.
			earlier := pick(d, v.objects...)
			if d.percent(40) && o.events == nil && earlier.events == nil && earlier.weight <= o.weight && earlier.kind != claimKind {
				o.after = []object{earlier}
			}
			v.objects = append(v.objects, o)
		}
		if number == 3 {
			v.sabotage(d)
		}
		versions = append(versions, v)
	}
	return versions
}

const claimKind = "PersistentVolumeClaim"

func randomPool(d dice) []object {
	var pool []object
	for i := range 3 + d.IntN(4) {
		o := object{kind: pick(d, "ConfigMap", "ConfigMap", "ConfigMap", "Secret", "Secret", "Service", "Deployment", "Deployment", "Job")}
		o.name, o.weight = fmt.Sprint(strings.ToLower(o.kind), "-", i), pick(d, 0, 0, 0, 0, -1, 1)
		if o.kind != "Job" && d.percent(15) {
			o.keep = pick(d, "helm.sh/resource-policy=keep", "planrun.dev/keep=true", "kapp.k14s.io/delete-strategy=orphan")
		}
		pool = append(pool, o)
	}
	if d.percent(40) {
		pool = append(pool, object{kind: claimKind, name: "data"})
	}
	for i := range d.IntN(4) {
		hook := object{kind: pick(d, "Job", "Job", "ConfigMap"), name: fmt.Sprint("hook-", i), weight: d.IntN(2), helm: d.percent(50)}
		when := pick(d, "pre-", "post-")
		for _, action := range pick(d, []string{"install", "upgrade"}, []string{"upgrade", "rollback"}, []string{"install"}, []string{"delete"}) {
			hook.events = append(hook.events, when+action)
		}
		hook.cleanup = pick(d, nil, []string{"succeeded"}, []string{"failed"}, []string{"succeeded", "failed"}, []string{"before-creation", "succeeded"})
		hook.expires = hook.kind == "Job" && d.percent(25)
		pool = append(pool, hook)
	}
	if d.percent(2) {
		// Together they make the record too large for one Secret.
		for i := range 2 {
			noise := make([]byte, 420<<10)
			for j := range noise {
				noise[j] = byte(d.Uint32())
			}
			pool = append(pool, object{kind: "ConfigMap", name: fmt.Sprint("bulk-", i), bulk: base64.StdEncoding.EncodeToString(noise)})
		}
	}
	return pool
}

// sabotage adds a hook or a Job that fails, a Service that the server refuses, or
// a Deployment that crash-loops.
func (v *version) sabotage(d dice) {
	v.broken = true
	o := object{kind: pick(d, "Job", "Job", "Service", "Deployment"), name: "broken", edition: v.number, weight: pick(d, -1, 0, 1), fails: true}
	if i := slices.IndexFunc(v.objects, func(other object) bool { return other.kind == o.kind && other.events == nil }); i >= 0 && d.percent(50) {
		v.objects[i].fails, v.objects[i].edition = true, -v.number
		return
	}
	if when := pick(d, "pre-", "post-"); o.kind == "Job" && d.percent(60) {
		o.events, o.cleanup = []string{when + "install", when + "upgrade"}, pick(d, nil, []string{"failed"})
	}
	v.objects = append(v.objects, o)
}

func (o object) key() string { return o.kind + "/" + o.name }

func (o object) id(namespace string) resource.ID {
	return resource.ID{Kind: o.kind, Namespace: namespace, Name: o.name}
}

// stays reports whether the object outlives its release on purpose.
func (o object) stays() bool {
	return o.keep != "" || o.kind == claimKind ||
		len(o.events) > 0 && strings.HasSuffix(o.events[0], "-delete") && !slices.Contains(o.cleanup, "succeeded")
}

func (o object) annotations() map[string]string {
	all := map[string]string{editionMark: strconv.Itoa(o.edition)}
	set := func(key string, values []string) {
		if len(values) > 0 {
			all[key] = strings.Join(values, ",")
		}
	}
	if o.helm {
		set("helm.sh/hook", o.events)
		all["helm.sh/hook-weight"] = strconv.Itoa(o.weight)
		if spell := strings.NewReplacer("before-creation", "before-hook-creation", "succeeded", "hook-succeeded", "failed", "hook-failed"); o.cleanup != nil {
			all["helm.sh/hook-delete-policy"] = spell.Replace(strings.Join(o.cleanup, ","))
		}
	} else {
		set("planrun.dev/hook", o.events)
		set("planrun.dev/cleanup", o.cleanup)
		all["planrun.dev/weight"] = strconv.Itoa(o.weight)
	}
	for _, earlier := range o.after {
		all["planrun.dev/after"] = earlier.key()
	}
	if key, value, ok := strings.Cut(o.keep, "="); ok {
		all[key] = value
	}
	if o.kind == claimKind {
		all["planrun.dev/wait"] = "false" // nothing provisions volumes here
	}
	if o.fails && o.kind == "Deployment" {
		all["planrun.dev/failures-allowed-per-replica"], all["planrun.dev/failure-threshold"] = "0", "1s"
	}
	return all
}

// dataKey differs between editions, so that a key which should have gone shows.
func (o object) dataKey() string { return fmt.Sprint("edition-", o.edition) }

func (o object) manifest() string {
	outcome, port, expiry := "", 80, ""
	if o.fails {
		outcome, port = ", testbed/outcome: fail", 70000
	}
	if o.expires {
		expiry = "ttlSecondsAfterFinished: 0, "
	}
	pod := fmt.Sprintf(`metadata: {labels: {app: %s}, annotations: {%s: "%d"%s}}, spec: {containers: [{name: main, readinessProbe: {tcpSocket: {port: 80}}, image: soak}]`,
		o.name, editionMark, o.edition, outcome)
	apiVersion, body := "v1", ""
	switch o.kind {
	case "ConfigMap":
		body = fmt.Sprintf("data: {%s: %q}", o.dataKey(), o.bulk)
	case "Secret":
		body = fmt.Sprintf("stringData: {%s: hunter2}", o.dataKey())
	case "Service":
		body = fmt.Sprintf("spec: {ports: [{port: %d}]}", port)
	case claimKind:
		body = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}"
	case "Deployment":
		apiVersion, body = "apps/v1", fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, template: {%s}}}", o.name, pod)
	case "Job":
		apiVersion, body = "batch/v1", fmt.Sprintf("spec: {%sbackoffLimit: 0, template: {%s, restartPolicy: Never}}}", expiry, pod)
	}
	text := fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  annotations:\n", apiVersion, o.kind, o.name)
	annotations := o.annotations()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		text += fmt.Sprintf("    %s: %q\n", key, annotations[key])
	}
	return text + body + "\n"
}

func (v version) manifests() string {
	var text strings.Builder
	for _, o := range v.objects {
		text.WriteString(o.manifest())
	}
	return text.String()
}

func (v version) String() string {
	text := fmt.Sprintf("version %d:\n", v.number)
	for _, o := range v.objects {
		text += fmt.Sprintf("  %s %v fails=%t expires=%t\n", o.key(), o.annotations(), o.fails, o.expires)
	}
	return text
}

// intent tells the checker what a deploy of v must respect: the declared
// dependencies, and the weights of the ordinary resources.
func (v version) intent(namespace string) invariant.Intent {
	intent := invariant.Intent{After: map[resource.ID][]resource.ID{}}
	for _, o := range v.objects {
		if o.events != nil {
			continue
		}
		id := o.id(namespace)
		intent.Wanted = append(intent.Wanted, id)
		if o.kind == "Job" {
			intent.Deletable = append(intent.Deletable, id)
		}
		for _, earlier := range v.objects {
			declared := len(o.after) > 0 && o.after[0].key() == earlier.key()
			if declared || earlier.events == nil && earlier.weight < o.weight {
				intent.After[id] = append(intent.After[id], earlier.id(namespace))
			}
		}
	}
	return intent
}
