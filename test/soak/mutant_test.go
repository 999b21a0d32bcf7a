package soak_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/testbed"
)

// mutant is planrun with one safeguard taken out, and a story in which that matters.
type mutant struct {
	name string
	// first becomes the first statement of the function in file.
	file, function, first string
	breaks                invariant.Invariant
	story                 script
}

func mutants() []mutant {
	config := object{kind: "ConfigMap", name: "config", edition: 1}
	secret := object{kind: "Secret", name: "secret", edition: 1}
	hook := object{kind: "Job", name: "migrate", edition: 1, events: []string{"pre-install"}}
	seed := object{kind: "ConfigMap", name: "seed", edition: 1, events: []string{"pre-install"}}
	api, job := object{kind: "Deployment", name: "api", edition: 1}, object{kind: "Job", name: "job", edition: 1}
	refused := object{kind: "Service", name: "refused", edition: 1, weight: 1, fails: true, quotes: secret.password()}
	endless, expiring, newAPI := job, job, api
	endless.lasts, expiring.expires, newAPI.edition = "1h", true, 2

	deploy := func(number int, objects ...object) turn {
		return turn{apply(newVersion(number, objects...)), mishap{clean: true}}
	}
	with := func(t turn, act act, target object, moment moment, flags ...string) turn {
		t.deeds, t.flags = []deed{{act: act, target: target, moment: moment, lasts: 8 * time.Second}}, flags
		return t
	}
	killedAfter := func(t turn, o object) turn {
		t.mishap = mishap{killAt: 1, killOver: o.name, landed: true}
		return t
	}
	story := func(turns ...turn) script {
		s := script{historyLimit: 10, turns: turns, versions: make([]version, 2)}
		for _, t := range slices.DeleteFunc(slices.Clone(turns), func(t turn) bool { return t.verb != "apply" }) {
			s.versions[t.wanted.number-1] = t.wanted
		}
		return s
	}
	const guard, reconcile = "builder/guard/guard.go", "builder/reconcile/reconcile.go"
	return []mutant{
		{
			"writes-over-anything", "kube/internal/runner/apply.go", "mayWrite", "return true", invariant.NoOverwrite,
			story(with(deploy(1, config), creates, config, beforeItsWrite)),
		},
		{
			"deletes-by-name", guard, "Owns", "return true", invariant.SafeDelete,
			story(deploy(1, config), with(deploy(2), replaces, config, beforeItsWrite)),
		},
		{
			"prunes-hook-data", guard, "hookWithData", "return false", invariant.SafeDelete,
			story(deploy(1, seed), deploy(2)),
		},
		{
			"forgets-what-it-found", guard, "Judge", "r.Found = false", invariant.FoundStays,
			story(deploy(1), with(deploy(2, config, refused), creates, config, beforeTheRun, "--adopt", "--rollback-on-failure")),
		},
		{
			"sees-no-pods", guard, "Judge", "r.Impact.Users = nil", invariant.UsedStays,
			story(deploy(1, config), with(deploy(2), startsAPod, config, beforeTheRun)),
		},
		{
			"sees-no-job-running", guard, "Judge", "r.Impact.Running = false", invariant.JobFinishes,
			story(killedAfter(deploy(1, endless), endless), deploy(2)),
		},
		{
			"forgets-its-jobs", reconcile, "writtenAsWanted", "return false", invariant.JobOnce,
			story(deploy(1, expiring), deploy(2, expiring)),
		},
		{
			"forgets-its-hooks", "builder/hooks.go", "progressOf", "return notRun", invariant.HookOnce,
			story(killedAfter(deploy(1, hook, config), config), deploy(1, hook, config)),
		},
		{
			"overlooks-drift", reconcile, "intact", "return c.writtenAsWanted()", invariant.Faithful,
			story(deploy(1, api), with(deploy(1, api), edits, api, beforeTheRun)),
		},
		{
			"trusts-any-pause", "readiness/track/pause.go", "distrustPause", "return v", invariant.HonestSuccess,
			story(deploy(1, api), with(deploy(2, newAPI), pauses, api, beforeItsWrite)),
		},
		{
			"hides-nothing", "internal/redact/scrubber.go", "Scrub", "return text", invariant.NoLeak,
			story(deploy(1, secret, refused)),
		},
	}
}

// TestMutants shows that the soak can fail: each story passes with planrun as it is, and
// breaks its invariant with the mutant. Outside make soak-mutants it only checks that the mutants still apply.
func TestMutants(t *testing.T) {
	overlay := mutate(t)
	if os.Getenv("PLANRUN_SOAK_MUTANTS") == "" {
		return
	}
	st, broken := newStage(t), filepath.Join(t.TempDir(), "planrun")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", testbed.Root(t), "-overlay", overlay, "-o", broken, "./cmd/planrun").CombinedOutput(); err != nil {
		t.Fatalf("build the mutants: %v\n%s", err, out)
	}
	var group errgroup.Group
	for _, m := range mutants() {
		group.Go(func() error {
			t.Run(m.name, func(t *testing.T) {
				st.play(t, m.story).report()
				st := st
				st.binary, st.env = broken, []string{"MUTANT=" + m.name}
				s := st.play(t, m.story)
				i := slices.IndexFunc(s.breaches, func(b string) bool { return strings.Contains(b, string(m.breaks)) })
				if i < 0 {
					t.Fatalf("no breach of %q among %q:\n%s", m.breaks, s.breaches, &s.story)
				}
				t.Log("caught in " + s.breaches[i])
			})
			return nil
		})
	}
	_ = group.Wait()
}

// mutate writes an overlay for go build, in which the variable MUTANT switches each mutant on.
func mutate(t *testing.T) string {
	dir, root, sources := t.TempDir(), testbed.Root(t), map[string]string{}
	for _, m := range mutants() {
		path := filepath.Join(root, m.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatalf("%s: %v", m.name, err)
			}
			sources[path] = regexp.MustCompile(`(?m)^package \w+$`).ReplaceAllString(string(source), `$0; import mutation "os"`)
		}
		opening := regexp.MustCompile(`(?m)^func (\(.*?\) )?` + m.function + `\(.*\{$`)
		if !opening.MatchString(sources[path]) {
			t.Fatalf("%s: %s no longer has the function %s", m.name, m.file, m.function)
		}
		sources[path] = opening.ReplaceAllString(sources[path], fmt.Sprintf("$0\nif mutation.Getenv(%q) == %q { %s }", "MUTANT", m.name, m.first))
	}
	write := func(content []byte) string {
		file, err := os.CreateTemp(dir, "")
		if err == nil {
			_, err = file.Write(content)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
		return file.Name()
	}
	return write(lo.Must(json.Marshal(map[string]map[string]string{
		"Replace": lo.MapValues(sources, func(source, _ string) string { return write([]byte(source)) }),
	})))
}
