//go:build realnode

package realnode_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/scene"
)

func wantLogs(s *scene.Scene, run *scene.Run, want ...string) {
	s.Helper()
	if got := run.Logs(); !slices.Equal(got, want) {
		s.Errorf("the streamed lines are %q, want %q", got, want)
	}
}

func TestOnlyNewPodsLogsStream(t *testing.T) {
	s := newScene(t)
	version := func(name string) string {
		return deployment("web", containers("main", "for i in $(seq 999); do echo "+name+"; [ $i = 4 ] && touch /tmp/ready; sleep 1; done", readyOnFile))
	}
	s.Apply(version("first")).Succeeds().Sees("log Deployment/web main first")
	s.Omits(s.Apply(version("second")).Succeeds().Sees("log Deployment/web main second").Transcript(), "first")
}

func TestLogsSince(t *testing.T) {
	s := newScene(t)
	web := deployment("web", containers("main", "echo long ago; sleep 4; while echo now; do sleep 1; done", neverReady))
	s.Create(web)
	s.Wait(deploy.WaitOptions{}, web).Sees("log", "now")
	s.Omits(s.Wait(deploy.WaitOptions{}, web).Sees("log", "now").Transcript(), "long ago")
	s.Wait(deploy.WaitOptions{LogsSince: time.Hour}, web).Sees("log", "long ago")
}

func TestLogFilters(t *testing.T) {
	t.Parallel()
	const script = "echo info; echo debug"
	spec := "containers: [" + container("a", script, "") + ", " + container("b", script, "") + "]"
	for name, tt := range map[string]struct {
		annotations string
		skipLogs    bool
		want        []string
	}{
		"match":          {annotations: "werf.io/log-regex: ^info, werf.io/log-regex-for-b: ^debug", want: []string{"a: info", "b: debug"}},
		"exclude":        {annotations: "planrun.dev/log-regex-skip: ^info, planrun.dev/log-regex-skip-for-b: ^debug", want: []string{"a: debug", "b: info"}},
		"skip container": {annotations: "werf.io/skip-logs-for-containers: a", want: []string{"b: debug", "b: info"}},
		"only container": {annotations: "planrun.dev/show-logs-only-for-containers: a", want: []string{"a: debug", "a: info"}},
		"skip":           {annotations: `werf.io/skip-logs: "true"`},
		"option":         {skipLogs: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			wantLogs(s, s.ApplyWith(deploy.Options{SkipLogs: tt.skipLogs}, s.Load(job("talk", spec, tt.annotations))).Succeeds(), tt.want...)
		})
	}
	for replicas, annotation := range map[int]string{1: "", 2: `werf.io/show-logs-only-for-number-of-replicas: "2"`} {
		t.Run(fmt.Sprint("replicas ", replicas), func(t *testing.T) {
			s := newScene(t)
			three := strings.Replace(job("talk", containers("a", "echo hello", ""), annotation), "backoffLimit: 0", "parallelism: 3, completions: 3", 1)
			wantLogs(s, s.Apply(three).Succeeds(), slices.Repeat([]string{"a: hello"}, replicas)...)
		})
	}
}

func TestLogLinesAreActivityEvenIfHidden(t *testing.T) {
	s := newScene(t)
	talker := job("talk", containers("main", "for i in $(seq 30); do echo $i; sleep 1; done", ""), "planrun.dev/no-activity-timeout: 20s")
	wantLogs(s, s.ApplyWith(deploy.Options{SkipLogs: true}, s.Load(talker)).Succeeds())
}

func TestLogsAreMadeHarmless(t *testing.T) {
	s := newScene(t)
	const password = "correct-horse-battery"
	script := `printf 'red \033[31malert\033]0;title\007 \rover\n'; echo "plain $password"; printf %s "$password" | base64; ` +
		`head -c 200000 /dev/zero | tr '\0' x; echo; echo the end; exit 1`
	run := s.ApplyWith(deploy.Options{Diagnose: true}, s.Load(
		scene.Manifest("v1", "Secret", "login", "stringData: {password: "+password+"}"),
		job("leak", containers("main", script, "envFrom: [{secretRef: {name: login}}]"))))
	report := run.Fails().Text
	if len(report) > 2000 {
		t.Errorf("one long line makes a report of %d bytes", len(report))
	}
	saved := strings.Join(lo.Flatten(lo.Values(run.Result.Diagnostics[0].Logs)), "\n")
	for _, text := range []string{report, run.Transcript(), saved, string(lo.Must(json.Marshal(run.Result)))} {
		s.Says(text, "alert", "plain ", "the end")
		s.Omits(text, "\x1b", "\a", "\r", password, base64.StdEncoding.EncodeToString([]byte(password)), strings.Repeat("x", 5000))
	}
}
