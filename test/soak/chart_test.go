package soak_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/release"
)

// helmsTurn lets Helm upgrade or roll back a release that is at rest. How Helm fares is not judged, but what planrun makes of it is.
func (s *sequence) helmsTurn(c command) {
	if !s.settled {
		return
	}
	args := []string{"upgrade", releaseName, s.chart(c.wanted), "--disable-openapi-validation"}
	if c.verb == "rollback" {
		args = []string{"rollback", releaseName, c.flags[1]}
	}
	out := s.cluster.Run(s.t, "", "helm", append(args, "-n", s.namespace, "--force-conflicts", "--timeout", "2m")...)
	s.totals.add(helmTurns, helmTurns+lo.Ternary(out.Code == 0, ", succeeded", ", failed"))
	s.tell("$ helm %s # version %d, exit %d\n%s\n", strings.Join(args, " "), c.wanted.number, out.Code, out.Stderr)
	state := s.state()
	for key, live := range state.objects {
		if out.Code != 0 || !c.wanted.has(key) || live.GetAnnotations()["helm.sh/hook"] != "" {
			s.unclaimed[key] = true
		}
		if live.GetKind() == "Deployment" {
			s.finishDroppingTheAccount(live)
		}
	}
	s.settled = out.Code == 0
}

// finishDroppingTheAccount removes an account that Helm has dropped and the server has filled in
// again from its alias. No manifest in force names it then, so planrun must leave it as somebody's addition.
func (s *sequence) finishDroppingTheAccount(live *unstructured.Unstructured) {
	owned := slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.Contains(entry.FieldsV1.GetRawString(), `"f:serviceAccountName"`)
	})
	if !owned && fields.Map(live.Object).Text("spec", "template", "spec", "serviceAccountName") != "" {
		s.must(ignoreNotFound(s.change(object{kind: "Deployment", name: live.GetName()}, func(live fields.Map) {
			pod := live.Map("spec", "template", "spec")
			delete(pod, "serviceAccountName")
			delete(pod, "serviceAccount")
		})))
	}
}

// chart writes a version as a chart, and returns its directory.
func (s *sequence) chart(v version) string {
	dir := s.t.TempDir()
	s.must(os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	s.must(os.WriteFile(filepath.Join(dir, "Chart.yaml"), fmt.Appendf(nil, "{apiVersion: v2, name: soak, version: %d.0.0}", v.number), 0o600))
	s.must(os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte(v.manifests()), 0o600))
	return dir
}

// verifyPassword wants a chart's random value kept by a deploy that repeats or resumes the one which made it.
func (s *sequence) verifyPassword(c command, before, after state) {
	newest, _ := lo.Last(before.records)
	now := after.objects["Secret/"+randomName]
	if newest == nil || newest.State == nil || now == nil || newest.Status == release.Uninstalled || newest.Status == release.Uninstalling ||
		s.versionOf(newest).number != c.wanted.number || strings.HasPrefix(newest.State.Run, "rollback") {
		return
	}
	password := fields.Map(now.Object).Text("data", "password")
	if decoded, _ := base64.StdEncoding.DecodeString(password); !strings.Contains(newest.Manifest, password) && !strings.Contains(newest.Manifest, string(decoded)) {
		s.breach("%s made a new password, although revision %d had the same chart", c, newest.Revision)
	}
}
