package soak_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
)

// version is one set of manifests.
type version struct {
	number  int
	objects []object
	broken  bool
}

// newVersion adds the ConfigMap by which a record shows its version.
func newVersion(number int, objects ...object) version {
	return version{
		number: number, objects: append([]object{{kind: "ConfigMap", name: "version", edition: number}}, objects...),
		broken: slices.ContainsFunc(objects, func(o object) bool { return o.fails }),
	}
}

type dice struct{ *rand.Rand }

func (d dice) percent(n int) bool { return d.IntN(100) < n }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// randomVersions returns four versions of a release. The third cannot be deployed.
func randomVersions(d dice, pool []object, th theme) []version {
	var versions []version
	for number := 1; number <= 4; number++ {
		v := newVersion(number)
		if th.form == asChart {
			v.objects = append(v.objects, object{kind: "Secret", name: randomName, edition: number})
		}
		for i := range pool {
			if number == 1 || d.percent(50) {
				pool[i].edition = number
				if th.reshapes && pool[i].kind != "Job" {
					pool[i].shape = shape{d.percent(40), d.percent(40), d.percent(40), d.percent(40), d.percent(40)}
				}
			}
			o := pool[i]
			if o.bulk == "" && d.percent(25) {
				continue
			}
			// Only backwards, and never against the weights, so that there is no cycle.
			earlier := pick(d, v.objects...)
			if o.events == nil && earlier.events == nil && earlier.weight <= o.weight && earlier.kind != claimKind {
				if d.percent(40) {
					o.after = &earlier
				}
				if o.kind == "Deployment" && (earlier.kind == "ConfigMap" || earlier.kind == "Secret") {
					o.uses = &earlier
				}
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

func randomPool(d dice, th theme) []object {
	var pool []object
	for i := range 2 + d.IntN(4) {
		o := object{kind: pick(d, "ConfigMap", "ConfigMap", "ConfigMap", "Secret", "Secret", "Service", "Deployment", "Deployment", "Job")}
		if o.kind == "Job" && th.helmTurns {
			o.kind = "Secret" // Helm cannot change a Job
		}
		o.name, o.weight = fmt.Sprint(strings.ToLower(o.kind), "-", i), pick(d, 0, 0, 0, 0, -1, 1)
		if o.kind == "Job" {
			o.expires, o.lasts = d.percent(25), pick(d, "", "1s", "3s")
		} else if d.percent(15) {
			o.keep = pick(d, "helm.sh/resource-policy=keep", "planrun.dev/keep=true", "kapp.k14s.io/delete-strategy=orphan")
		}
		pool = append(pool, o)
	}
	if d.percent(30) {
		pool = append(pool, object{kind: claimKind, name: "data"})
	}
	for i := range pick(d, 0, 0, 1, 1, 2, 3) {
		hook := object{kind: pick(d, "Job", "Job", "ConfigMap"), name: fmt.Sprint("hook-", i), weight: d.IntN(2), helm: d.percent(50) || th.helmTurns}
		when := pick(d, "pre-", "post-")
		for _, action := range pick(d, []string{"install", "upgrade"}, []string{"upgrade", "rollback"}, []string{"install"}, []string{"delete"}) {
			hook.events = append(hook.events, when+action)
		}
		hook.cleanup = pick(d, nil, []string{"succeeded"}, []string{"failed"}, []string{"succeeded", "failed"}, []string{"before-creation", "succeeded"})
		if hook.kind == "Job" {
			hook.expires, hook.lasts = d.percent(25) && !th.helmTurns, pick(d, "", "", "3s")
		}
		pool = append(pool, hook)
	}
	if d.IntN(200) == 0 && !th.helmTurns {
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
	for _, secret := range v.objects {
		if secret.kind == "Secret" {
			o.quotes = secret.password()
		}
	}
	if i := slices.IndexFunc(v.objects, func(other object) bool { return other.kind == o.kind && other.events == nil }); i >= 0 && d.percent(50) {
		v.objects[i].fails, v.objects[i].edition, v.objects[i].quotes = true, -v.number, o.quotes
		return
	}
	if when := pick(d, "pre-", "post-"); o.kind == "Job" && d.percent(60) {
		o.events, o.cleanup = []string{when + "install", when + "upgrade"}, pick(d, nil, []string{"failed"})
	}
	v.objects = append(v.objects, o)
}

func (v version) has(key string) bool {
	return slices.ContainsFunc(v.objects, func(o object) bool { return o.key() == key })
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
		text += fmt.Sprintf("  %s %v %s%s%s %s\n", o.key(), o.annotations(), traits(o.parsed()), when(o.fails, " fails"), when(o.expires, " expires"), o.lasts)
	}
	return text
}

// intent tells the checker what a deploy of v must respect: the manifests, the
// declared dependencies, and the weights of the ordinary resources.
func (v version) intent(namespace string) invariant.Intent {
	wanted := map[string]string{}
	intent := invariant.Intent{
		After:   map[resource.ID][]resource.ID{},
		Matches: func(id resource.ID, live *unstructured.Unstructured) bool { return traits(live) == wanted[id.Name] },
	}
	for _, o := range v.objects {
		id := o.id(namespace)
		if o.kind == "Job" || o.events != nil {
			intent.Deletable = append(intent.Deletable, id)
		}
		if o.events != nil {
			continue
		}
		intent.Wanted, wanted[o.name] = append(intent.Wanted, id), traits(o.parsed())
		for _, earlier := range v.objects {
			if o.after != nil && o.after.key() == earlier.key() || earlier.events == nil && earlier.weight < o.weight {
				intent.After[id] = append(intent.After[id], earlier.id(namespace))
			}
		}
	}
	return intent
}
