package main

import (
	"slices"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/planrun/planrun/resource"
)

func TestFromEnv(t *testing.T) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	var timeout time.Duration
	var skip, allow []resource.Selector
	limit := 10
	set.Var(durationFlag(&timeout, 0), "lock-timeout", "")
	set.Var(selectorsFlag(&skip), "skip-wait", "")
	set.Var(selectorsFlag(&allow), "allow-delete", "")
	set.Var(intFlag(&limit, 0), "history-limit", "")
	groups := set.StringArray("as-group", nil, "")
	set.Bool("version", false, "")
	if err := set.Parse([]string{"--allow-delete", "pvc/a", "--allow-delete", "pvc/b"}); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{
		"PLANRUN_LOCK_TIMEOUT": "3s", "PLANRUN_SKIP_WAIT": "job/a, job/b", "PLANRUN_ALLOW_DELETE": "namespace",
		"PLANRUN_HISTORY_LIMIT": "", "PLANRUN_AS_GROUP": "dev,ops", "PLANRUN_VERSION": "v1.2.3",
	}
	if err := flagsFromEnv(set, func(name string) string { return env[name] }); err != nil {
		t.Fatal(err)
	}
	if timeout != 3*time.Second || len(skip) != 2 || limit != 10 || !slices.Equal(*groups, []string{"dev", "ops"}) {
		t.Errorf("got %s, %v, %d, %v", timeout, skip, limit, *groups)
	}
	if len(allow) != 2 {
		t.Errorf("a variable added to the flag's consent: %v", allow)
	}
}
