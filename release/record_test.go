package release_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func TestCloneSharesNothing(t *testing.T) {
	build := func() *release.Record {
		r := release.New(key)
		r.Labels, r.Hooks = map[string]string{"a": "b"}, []release.Hook{{Events: []string{"e"}, DeletePolicies: []string{"p"}}}
		r.State = &release.State{HookRuns: []release.HookRun{{}}, Objects: entries(1), Leftovers: entries(1)}
		return r
	}
	original := build()
	c := original.Clone()
	c.Labels["a"], c.Hooks[0].Phase, c.Hooks[0].Events[0], c.Hooks[0].DeletePolicies[0] = "x", "x", "x", "x"
	c.State.Run, c.State.HookRuns[0].UID, c.State.Objects[0].UID, c.State.Leftovers[0].UID = "x", "x", "x", "x"
	if diff := diffRecords(build(), original); diff != "" {
		t.Error(diff)
	}
}

func TestValidateName(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "shop-2.eu": true, strings.Repeat("a", 53): true,
		"": false, strings.Repeat("a", 54): false, "Shop": false, "a_b": false, "-a": false, "a.": false, "a..b": false, "a,b=c": false, "a\n": false,
	} {
		if err := release.ValidateName(name); (err == nil) != valid || errors.Is(err, resource.ErrInvalid) == valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestMemoryStore(t *testing.T) {
	ctx, store := t.Context(), release.NewMemoryStore()
	expect := func(what string, got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("%s: got %v, want %v", what, got, want)
		}
	}
	r := release.New(key)
	expect("update of nothing", store.Update(ctx, r), release.ErrNotFound)
	expect("create", store.Create(ctx, r), nil)
	expect("second create", store.Create(ctx, release.New(key)), release.ErrConflict)
	r.Status = release.Deployed
	stale, err := store.Get(ctx, key)
	if err != nil || stale.Status != release.Unknown {
		t.Fatalf("the store shares its record: %+v, %v", stale, err)
	}
	expect("update", store.Update(ctx, r), nil)
	expect("stale update", store.Update(ctx, stale), release.ErrConflict)
	expect("update without a token", store.Update(ctx, release.New(key)), nil)

	for _, k := range []release.Key{
		{Namespace: "shop", Name: "shop", Revision: 10}, {Namespace: "shop", Name: "a", Revision: 1}, {Namespace: "bank", Name: "shop", Revision: 1},
	} {
		expect("create", store.Create(ctx, release.New(k)), nil)
	}
	for filter, want := range map[[2]string]string{
		{"shop", "shop"}: "{shop shop 3}{shop shop 10}",
		{"", "a"}:        "{shop a 1}",
		{"", ""}:         "{bank shop 1}{shop a 1}{shop shop 3}{shop shop 10}",
	} {
		list, err := store.List(ctx, filter[0], filter[1])
		got := ""
		for _, s := range list {
			got += fmt.Sprint(s.Key)
		}
		if err != nil || got != want {
			t.Errorf("list %q: got %s, %v", filter, got, err)
		}
	}
	expect("delete, twice", errors.Join(store.Delete(ctx, key), store.Delete(ctx, key)), nil)
	_, err = store.Get(ctx, key)
	expect("get", err, release.ErrNotFound)
}
