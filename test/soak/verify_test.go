package soak_test

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
)

// verify compares the namespace with what a command that succeeded was to leave,
// but for the objects that others touched meanwhile.
func (s *sequence) verify(c command, unlocked bool, before, after state, touched map[string]bool) {
	s.totals.add("states verified")
	s.verifyHistory(c, after.records, after.secrets)
	if lease := after.objects["Lease/planrun."+releaseName]; unlocked && lease != nil {
		if holder := fields.Map(lease.Object).Text("spec", "holderIdentity"); holder != "" || len(after.records) == 0 {
			s.breach("the Lease is left, held by %q", holder)
		}
	}
	for _, o := range c.wanted.objects {
		switch newest, _ := lo.Last(after.records); {
		case touched[o.key()], o.expires:
		case o.events == nil:
			s.verifyObject(o, after.objects[o.key()])
		case newest != nil && !s.unclaimed[o.key()]:
			s.verifyHook(o, after.objects[o.key()], newest.State.Run)
		}
	}
	for _, o := range lo.UniqBy(s.objects(), object.key) {
		if after.objects[o.key()] != nil && !c.wanted.has(o.key()) && !touched[o.key()] && !s.mayStay(o, c, before, after) {
			s.breach("%s is left over after %s", o.key(), c)
		}
	}
	if s.form == asChart && c.verb == "apply" && !touched["Secret/"+randomName] {
		s.verifyPassword(c, before, after)
	}
	if s.stacked(c) {
		s.verifyBase(c, after)
	}
}

// mayStay reports whether there is a reason to leave an object that is not wanted.
func (s *sequence) mayStay(o object, c command, before, after state) bool {
	live := after.objects[o.key()]
	if o.stays() || s.unclaimed[o.key()] || live.GetAnnotations()[marks.HelmKeep] == "keep" || o.expires && live.GetDeletionTimestamp() != nil {
		return true
	}
	earlier := before.objects[o.key()]
	underWay := o.kind == "Job" && earlier != nil && !slices.ContainsFunc(fields.Map(earlier.Object).Maps("status", "conditions"), func(c fields.Map) bool {
		return c.Text("type") == "Complete" || c.Text("type") == "Failed"
	})
	used := slices.ContainsFunc(lo.Values(after.objects), func(pod *unstructured.Unstructured) bool { return invariant.Uses(pod, o.id(s.namespace)) })
	return c.verb != "uninstall" && (underWay || used)
}

func (s *sequence) verifyObject(o object, live *unstructured.Unstructured) {
	switch want := traits(o.parsed()); {
	case live == nil || live.GetDeletionTimestamp() != nil:
		s.breach("%s is wanted, and is gone or going", o.key())
	case traits(live) != want:
		s.breach("%s has %q, not %q", o.key(), traits(live), want)
	case live.GetAnnotations()[marks.ReleaseName] != releaseName:
		s.breach("%s is not marked as the release's", o.key())
	}
}

// verifyHook checks a hook of the action that made the newest revision. A stranger may have deleted it since.
func (s *sequence) verifyHook(o object, live *unstructured.Unstructured, run string) {
	switch action, _, _ := strings.Cut(run, "-"); {
	case !o.runsOn(action):
	case slices.Contains(o.cleanup, "succeeded"):
		if live != nil {
			s.breach("the hook %s succeeded, and was not cleaned up", o.key())
		}
	case live == nil && s.stranger:
	case live == nil || !strings.HasPrefix(live.GetAnnotations()[marks.HookRun], run+"/"):
		s.breach("the hook %s did not run for %s", o.key(), run)
	default:
		s.verifyObject(o, live)
	}
}

// verifyNoWrite judges the last run of a command that was to change nothing.
func (s *sequence) verifyNoWrite(c command, counts func(proxy.Request) bool) {
	if writes := s.proxies[owner].Requests().Where(proxy.Match{Verb: proxy.Write, If: counts}); len(writes) > 0 {
		s.breach("%s was to change nothing, and wrote:\n%s", c, writes)
	}
}

func (s *sequence) verifyHistory(c command, records []*release.Record, secrets []*corev1.Secret) {
	statuses := lo.Map(records, func(r *release.Record, _ int) release.Status { return r.Status })
	newest, _ := lo.Last(statuses)
	switch uninstall := c.wanted.number == 0; {
	case uninstall && len(records) == 0:
	case uninstall && (!slices.Contains(c.flags, "--keep-history") || newest != release.Uninstalled):
		s.breach("the history after an uninstall is %v", statuses)
	case !uninstall && (newest != release.Deployed || s.versionOf(records[len(records)-1]).number != c.wanted.number):
		s.breach("the newest revision is not version %d, deployed: %v", c.wanted.number, statuses)
	case !uninstall && len(records) > s.historyLimit:
		s.breach("the history is %v, and its limit %d", statuses, s.historyLimit)
	case slices.ContainsFunc(statuses[:len(statuses)-1], func(old release.Status) bool {
		return old != release.Superseded && old != release.Failed && old != release.Uninstalled
	}):
		s.breach("an older revision is not settled: %v", statuses)
	}

	named := lo.FlatMap(secrets, func(head *corev1.Secret, _ int) []string { return release.ChunkNames(head) })
	for _, secret := range secrets {
		if strings.HasPrefix(secret.Name, "planrun.chunk.") && !slices.Contains(named, secret.Name) {
			s.breach("no record names the chunk %s", secret.Name)
		}
	}
}
