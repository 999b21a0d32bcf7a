package changes_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/resource"
)

func setting(t *testing.T, name, usual string) uint64 {
	t.Helper()
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), usual), 10, 32)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

// hardSeeds give pairs in which the managed fields cannot tell a default from somebody's addition.
var hardSeeds = []uint64{1631, 1866, 1955, 2446, 2479, 2957}

// TestPairs deploys a manifest, lets somebody else write the object, and deploys a
// second one. The object must then be what a fresh install of the second would be.
func TestPairs(t *testing.T) {
	all := newSite(t)
	_, group := all.define(thingSchema)
	empty := all.cluster.Namespace(t)
	first := setting(t, "PLANRUN_CHANGES_SEED", "0")
	seeds := lo.RangeFrom(first, int(setting(t, "PLANRUN_CHANGES_PAIRS", "48")))
	if os.Getenv("PLANRUN_CHANGES_PAIRS") == "" {
		seeds = append(seeds, hardSeeds...)
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := *all
			s.T, s.release.Name = t, fmt.Sprint("r", seed)
			s.pair(seed, group, empty)
		})
	}
}

func (s *site) pair(seed uint64, group, emptyNamespace string) {
	random := rand.New(rand.NewPCG(seed, 0))
	a, fixedA := generate(seed, 0, group)
	b, fixedB := generate(seed, uint64(min(random.IntN(6), 1)), group)
	other, _ := generate(seed, 2, group)
	s.removeAtEnd(a)
	// A long run must not fill the namespace.
	for _, revision := range []string{".v1", ".v2"} {
		s.removeAtEnd(object("v1", "Secret", "sh.helm.release.v1."+s.release.Name+revision, ""))
	}
	s.removeAtEnd(object("coordination.k8s.io/v1", "Lease", "planrun."+s.release.Name, ""))
	_, err := s.try(a)
	if err != nil {
		s.Fatalf("%v\nA: %s", err, a)
	}
	installed := s.get(a)
	how := s.interfere(a, parse(other), random)
	before := s.get(a)
	defer func() {
		if s.Failed() {
			s.Logf("PLANRUN_CHANGES_SEED=%d PLANRUN_CHANGES_PAIRS=1\nA: %s\nthen: %s\nB: %s", seed, a, how, b)
		}
	}()

	p, planErr := s.deployer.Plan(s.Context(), s.release, s.load(b), patiently)
	_, err = s.try(b)
	if fixedA != fixedB && !strings.Contains(b, recreate) {
		if !errors.Is(planErr, deploy.ErrInvalid) || err == nil || !strings.Contains(err.Error(), recreate) {
			s.Errorf("want an immutable field refused; the plan says %v, and the deploy %v", planErr, err)
		}
		return
	}
	s.must(errors.Join(planErr, err))
	after := s.get(b)
	inPlace := after.GetUID() == before.GetUID()
	// Some kinds count any write as a generation, when an empty list is stored as none. For a workload it is a rollout.
	rolls := fields.Map(after.Object).Map("spec", "template") != nil
	if inPlace != (fixedA == fixedB) || rolls && after.GetGeneration() > before.GetGeneration()+1 {
		s.Errorf("changed in place: %t, from generation %d to %d", inPlace, before.GetGeneration(), after.GetGeneration())
	}
	line := func(d plan.FieldDiff, _ int) string {
		// The plan also hides a Secret's value where a label repeats it.
		if after.GetKind() == "Secret" && strings.HasPrefix(d.Path, "metadata.") {
			return fmt.Sprint(d.Path, d.Before != "", d.After != "")
		}
		return fmt.Sprint(d)
	}
	if shown, made := lo.Map(p.Changes[0].Diff, line), lo.Map(diff.Objects(before, after, resource.Policy{}), line); inPlace &&
		!slices.Equal(shown, made) && !allocated.MatchString(fmt.Sprint(shown, made)) {
		s.Errorf("the plan showed %q, and the deploy made %q", shown, made)
	}

	elsewhere := *s
	elsewhere.release.Namespace = emptyNamespace
	client, _ := elsewhere.client(b)
	fresh, err := client.Create(s.Context(), parse(b), metav1.CreateOptions{DryRun: []string{"All"}})
	s.must(err)
	s.compare(versions{flatten(parse(a)), flatten(installed), flatten(before), flatten(parse(b)), flatten(fresh), flatten(after)}, inPlace)
	s.settled(b)
}

// interfere writes the object as a person, a controller or a restore would, and says how.
func (s *site) interfere(manifest string, other *unstructured.Unstructured, random *rand.Rand) (how string) {
	client, name := s.client(manifest)
	manager := []string{"kubectl-edit", "operator"}[random.IntN(2)]
	update := func(edit func(live *unstructured.Unstructured)) {
		seed := random.Uint64()
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			live := s.get(manifest)
			random = rand.New(rand.NewPCG(seed, 0))
			edit(live)
			_, err := client.Update(s.Context(), live, metav1.UpdateOptions{FieldManager: manager})
			return err
		})
		if !apierrors.IsInvalid(err) {
			s.must(err)
		}
	}
	add := func(live *unstructured.Unstructured) {
		live.SetLabels(lo.Assign(live.GetLabels(), map[string]string{addition: "x"}))
		if template := fields.Map(live.Object).Map("spec", "template"); template != nil {
			s.must(unstructured.SetNestedField(template, "x", "metadata", "annotations", addition))
			main, _ := lo.Find(template.Maps("spec", "containers"), func(c fields.Map) bool { return c["name"] == "main" })
			main["env"] = append(main.List("env"), map[string]any{"name": addition})
		}
	}
	switch random.IntN(8) {
	case 0:
		return "nothing"
	case 1:
		update(add)
		return manager + " adds fields"
	case 2:
		update(add)
		s.patch(manifest, manager, wipeOwners)
		return "the managed fields are lost"
	case 3:
		_, err := client.Apply(s.Context(), name, parse(manifest), metav1.ApplyOptions{FieldManager: "operator", Force: true})
		if !apierrors.IsInvalid(err) {
			s.must(err)
		}
		return "another manager applies the same"
	case 4:
		copied := s.get(manifest)
		copied.SetManagedFields(nil)
		copied.SetResourceVersion("")
		unstructured.RemoveNestedField(copied.Object, "spec", "clusterIPs")
		s.must(client.Delete(s.Context(), name, metav1.DeleteOptions{}))
		s.must(retry.OnError(retry.DefaultBackoff, apierrors.IsInvalid, func() error {
			_, err := client.Create(s.Context(), copied, metav1.CreateOptions{FieldManager: "restore"})
			return err
		}))
		return "it is restored from a backup"
	}
	update(func(live *unstructured.Unstructured) {
		how = manager + " edits"
		for range 3 {
			how += " " + edit(live.Object, other.Object, random)
		}
	})
	return how
}

// edit gives a random field of live the value that it has in other, or reverses a list, and returns its path.
func edit(live, other map[string]any, random *rand.Rand) string {
	names := lo.Without(slices.Sorted(maps.Keys(lo.Assign(live, other))),
		"apiVersion", "kind", "metadata", "status", "name", "selector", "paused", "suspend", "nodeSelector", "clusterIP", "clusterIPs")
	if len(names) == 0 {
		return ""
	}
	name := names[random.IntN(len(names))]
	// The pod template has most of the fields.
	for _, deep := range []string{"spec", "jobTemplate", "template", "containers"} {
		if live[deep] != nil && random.IntN(4) > 0 || name == deep {
			name = deep
		}
	}
	from, to := fields.Map(other), fields.Map(live)
	switch list := to.List(name); {
	case name == "containers" && to.Maps(name)[0]["name"] == from.Maps(name)[0]["name"]:
		return name + "[0]." + edit(to.Maps(name)[0], from.Maps(name)[0], random)
	case name == "spec" || name == "template" || name == "jobTemplate":
		return name + "." + edit(to.Map(name), from.Map(name), random)
	case len(list) > 1 && random.IntN(2) == 0:
		slices.Reverse(list)
	default:
		live[name] = other[name]
	}
	return name
}

// addition names a field that no manifest has, and that must survive every update.
const addition = "theirs"

var (
	allocated = regexp.MustCompile(`clusterIP|ipFamil|[nN]odePort\b`)
	// noise matches what the server and planrun add to an object's metadata.
	noise = regexp.MustCompile(`^/(status|metadata/(namespace|uid|resourceVersion|generation|creationTimestamp|managedFields|annotations/(meta.helm|de)|labels/(app.k|planrun)))`)
)

// leaves holds each scalar of an object by its path and, for each list, the identities of its items.
type leaves map[string]string

const order = "/#"

func flatten(object *unstructured.Unstructured) leaves {
	all := leaves{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for name, child := range value {
				walk(path+"/"+name, child)
			}
		case []any:
			for i, item := range value {
				id := identity(path, i, item)
				all[path+order] += id + " "
				walk(path+"/"+id, item)
			}
		default:
			all[path] = fmt.Sprint(value)
		}
	}
	walk("", object.Object)
	return lo.OmitBy(all, func(path, _ string) bool { return noise.MatchString(path) })
}

func identity(path string, i int, item any) string {
	m, isMap := item.(map[string]any)
	switch {
	case !isMap:
		return fmt.Sprintf("[%v]", item)
	case strings.HasSuffix(path, "/ports") || strings.HasSuffix(path, "/listeners"):
		return fmt.Sprintf("[%v:%v]", cmp.Or(m["containerPort"], m["port"], m["number"]), cmp.Or(m["protocol"], m["scheme"], lo.Ternary[any](m["number"] == nil, "TCP", "http")))
	}
	return fmt.Sprintf("[%v]", cmp.Or(m["mountPath"], m["name"], any(i)))
}

// versions are the stages of one pair.
type versions struct{ a, installed, edited, b, fresh, after leaves }

func (s *site) compare(v versions, inPlace bool) {
	s.Helper()
	// theirs reports whether the other writer has made the field what it is, and no manifest speaks of it.
	theirs := func(path string) bool {
		return inPlace && v.a[path] == "" && v.b[path] == "" && v.edited[path] != v.installed[path] && v.after[path] == v.edited[path]
	}
	// A block that stays for what others have put in it keeps its keys and defaults.
	besideTheirs := func(path string) bool {
		block := path[:strings.LastIndex(path, "/")+1]
		return v.b[path] == "" && (v.a[path] == "" || strings.HasSuffix(block, "]/")) && strings.Count(block, "/") > 1 &&
			lo.SomeBy(lo.Keys(v.after), func(other string) bool { return strings.HasPrefix(other, block) && theirs(other) })
	}
	// So does a block further up that a fresh install lacks, since the server fills its defaults in again.
	aboveTheirs := func(path string) bool {
		has := func(all leaves, block string, is func(string) bool) bool {
			return lo.SomeBy(lo.Keys(all), func(other string) bool { return strings.HasPrefix(other, block) && is(other) })
		}
		for i := range path {
			if block := path[:i+1]; path[i] == '/' && !has(v.fresh, block, func(string) bool { return true }) {
				return v.a[path] == "" && v.after[path] == v.installed[path] && has(v.after, block, theirs)
			}
		}
		return false
	}
	for _, path := range slices.Sorted(maps.Keys(lo.Assign(v.fresh, v.after, v.edited))) {
		got, want := v.after[path], v.fresh[path]
		switch {
		case strings.HasSuffix(path, order):
			got = strings.Join(lo.Filter(strings.Fields(got), func(id string, _ int) bool { return strings.Contains(v.b[path], id) }), " ")
			want = lo.Ternary(v.b[path] == "", "", strings.TrimSpace(want))
		case strings.Contains(path, addition) && inPlace && !strings.Contains(path, "/env/"):
			want = v.edited[path]
		case allocated.MatchString(path) && got != "None" && want != "None", theirs(path), besideTheirs(path), aboveTheirs(path):
			continue
		}
		if got != want {
			s.Errorf("%s is %q, and a fresh install has %q; before the deploy it was %q", path, got, want, v.edited[path])
		}
	}
}
