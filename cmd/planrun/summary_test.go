package main

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func TestSummaryCountsWhatTheGuardSpared(t *testing.T) {
	spared := resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: "old"}
	began := time.Unix(100, 0)
	r := &deploy.Result{
		Report: plan.Report{
			Plan: &plan.Plan{Action: resource.Upgrade, Release: release.Key{Namespace: "shop", Name: "app", Revision: 3}, Changes: []plan.Change{
				{Effect: plan.Updated}, {Effect: plan.HookRun}, {Effect: plan.Deleted}, {Resource: spared, Effect: plan.Deleted},
			}},
			Result: &plan.Result{Started: began, Ended: began.Add(1500 * time.Millisecond)},
		},
		Changed: true,
		Kept:    []plan.Change{{Resource: spared, Effect: plan.Kept, Reason: "it belongs to another release"}},
	}
	want := []string{
		"Release shop/app deployed: revision 3, in 1.5s",
		"  1 updated, 1 deleted, 1 kept, 1 hook run",
		"  kept ConfigMap shop/old: it belongs to another release",
	}
	if diff := cmp.Diff(want, summary(r, nil)); diff != "" {
		t.Error(diff)
	}
}
