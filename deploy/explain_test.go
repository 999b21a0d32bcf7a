package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// story is a plan and its result, told step by step.
type story struct {
	plan   plan.Plan
	result plan.Result
}

func shopID(kind, name string) resource.ID {
	return resource.ID{Kind: kind, Namespace: "shop", Name: name}
}

func (s *story) step(kind operation.Kind, id resource.ID, outcome plan.Outcome, evidence ...*plan.Evidence) *story {
	step := plan.Step{Operation: fmt.Sprint(len(s.plan.Operations)), Outcome: outcome, BlockedBy: "0"}
	for _, e := range evidence {
		if e.Resource.Kind == "" {
			e.Resource = id
		}
		step.Err, step.Evidence = errors.Join(step.Err, e), evidence[0]
	}
	s.plan.Operations = append(s.plan.Operations, operation.Operation{ID: step.Operation, Kind: kind, Resource: id, Manifest: &resource.Resource{}})
	s.result.Steps = append(s.result.Steps, step)
	return s
}

func TestReportText(t *testing.T) {
	api, web, migrate := shopID("Deployment", "api"), shopID("Deployment", "web"), shopID("Job", "migrate")
	const ready = operation.TrackReadiness
	expired, cancel := context.WithTimeoutCause(t.Context(), 0, timeout(time.Minute))
	defer cancel()
	cluster, err := kube.New(&rest.Config{}, kube.Options{})
	if err != nil {
		t.Fatal(err)
	}
	call := &session{cluster: cluster.Open(kube.SessionOptions{Listener: &emitter{}})}
	var got strings.Builder
	tell := func(ctx context.Context, title string, s *story) {
		fmt.Fprintf(&got, "# %s\n%v\n\n", title, call.explain(ctx, &s.plan, &s.result))
	}

	tell(t.Context(), "a crash loop", new(story).
		step(ready, api, plan.Failed, &plan.Evidence{
			Reason: `container "api" exited 1, three times in 14s`, Source: resource.Source{File: "api.yaml", Line: 3},
			Containers: []plan.ContainerEvidence{{
				Pod: "api-x2k", Container: "api", ExitCode: new(int32(1)), Log: []string{"connection refused"}, PreviousLog: []string{"no such host"},
			}},
			Events: []string{"Pod api-x2k: BackOff: Back-off restarting failed container api"},
		}).
		step(ready, shopID("StatefulSet", "bystander"), plan.Cancelled, &plan.Evidence{Reason: "0 of 1 replicas ready"}).
		step(operation.Create, web, plan.Skipped).step(ready, web, plan.Skipped))
	tell(expired, "a time-out between two steps", new(story).step(operation.Create, migrate, plan.Succeeded).step(ready, migrate, plan.Skipped))
	tell(t.Context(), "two failures without logs", new(story).
		step(ready, migrate, plan.Failed, &plan.Evidence{
			Reason:     `container "migrate" ran out of memory (OOMKilled)`,
			Containers: []plan.ContainerEvidence{{Pod: "migrate-b7", Container: "migrate", State: "terminated OOMKilled", ExitCode: new(int32(137))}},
		}).
		step(ready, api, plan.Failed, &plan.Evidence{
			Reason:     `container "api" cannot pull image "api:2": not found`,
			Containers: []plan.ContainerEvidence{{Pod: "api-x2k", Container: "api", State: "waiting ErrImagePull"}},
		}))
	tell(expired, "a time-out", new(story).
		step(ready, migrate, plan.Cancelled, &plan.Evidence{Reason: "running", Containers: []plan.ContainerEvidence{
			{Pod: "migrate-b7", Container: "migrate", State: "running", Log: strings.Fields("1 2 3 4 5 6 7 8 9 10 11 12")},
			{Pod: "migrate-b7", Container: "proxy", State: "waiting ContainerCreating"},
		}}).
		step(ready, api, plan.Succeeded).step(operation.Update, web, plan.Skipped))
	tell(t.Context(), "broken at the last look", new(story).
		step(operation.Verify, resource.ID{}, plan.Failed, &plan.Evidence{Resource: api, Reason: `container "api" exited 1, three times`}))
	tell(expired, "a time-out at the last look", new(story).
		step(operation.Verify, resource.ID{}, plan.Cancelled,
			&plan.Evidence{Resource: api, Reason: "1 of 2 replicas available"}, &plan.Evidence{Resource: web, Reason: "0 of 1 replicas available"}))

	want, err := os.ReadFile("testdata/reports.txt")
	if err != nil || strings.TrimSpace(got.String()) != strings.TrimSpace(string(want)) {
		t.Errorf("testdata/reports.txt differs (%v); the reports are now:\n%s", err, &got)
	}
}
