package main

import (
	"strings"
	"testing"

	"github.com/planrun/planrun/resource"
)

func TestTableComparesOnlyFinishedRuns(t *testing.T) {
	runs := func(ok bool, seconds ...float64) (all [][]sample) {
		for _, s := range seconds {
			all = append(all, []sample{{Seconds: s, OK: ok}})
		}
		return all
	}
	text := table("w", []step{{"install", 1}}, []string{"quick", "hasty"}, map[string][][]sample{
		"floor": runs(true, 2, 9, 1), "quick": runs(true, 3, 1, 4), "hasty": runs(false, 1, 1, 1),
	})
	for _, want := range []string{"|quick|3/3|3.00|1.00-4.00|1.50|", "|hasty|0/3|1.00|1.00-1.00|-|"} {
		if !strings.Contains(strings.ReplaceAll(text, " ", ""), want) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
}

func TestWorkloadsLoad(t *testing.T) {
	for name, want := range map[string]int{"chain": 20, "lanes": 180, "apps": 500, "configs": 1000} {
		set, err := resource.Read(name, strings.NewReader(render(workloads()[name].objects(1))))
		if err != nil || len(set.Resources) != want {
			t.Errorf("%s: %d objects, %v", name, len(set.Resources), err)
		}
	}
}

func TestAnOldOrUnfinishedDeploymentIsNotDone(t *testing.T) {
	live, status := apps(1)(1)[4], object{"replicas": int64(1), "updatedReplicas": int64(1), "availableReplicas": int64(1)}
	live["status"] = status
	if !holds(live, apps(1)(1)[4]) || holds(live, apps(1)(2)[4]) {
		t.Error("only the live version should hold")
	}
	if status["replicas"] = int64(2); holds(live, apps(1)(1)[4]) {
		t.Error("an old pod is left, and the rollout counts as done")
	}
}
