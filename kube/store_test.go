package kube_test

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/testbed"
)

// subject is a store, and two namespaces in the order in which they sort.
type subject struct {
	*testing.T
	store         release.Store
	first, second string
}

func (s subject) expect(what string, got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (s subject) get(key release.Key) *release.Record {
	s.Helper()
	record, err := s.store.Get(s.Context(), key)
	s.expect("get", err, nil)
	return record
}

func (s subject) record(name string) *release.Record {
	record := release.New(release.Key{Namespace: s.first, Name: name, Revision: 1})
	record.Status = release.PendingInstall
	return record
}

// Both stores keep the promises of release.Store.
func TestStoreConformance(t *testing.T) {
	t.Parallel()
	conform := func(s subject) {
		for name, check := range map[string]func(subject){
			"tokens": checkTokens, "lists": checkLists, "rivals": checkRivals, "content": checkContent, "cancellation": checkCancellation,
		} {
			s.Run(name, func(t *testing.T) { check(subject{t, s.store, s.first, s.second}) })
		}
	}
	t.Run("memory", func(t *testing.T) { conform(subject{t, release.NewMemoryStore(), "a", "b"}) })
	t.Run("secrets", func(t *testing.T) {
		c := testbed.Shared(t)
		cluster, err := kube.New(c.Config(), kube.Options{})
		if err != nil {
			t.Fatal(err)
		}
		a, b := c.Namespace(t), c.Namespace(t)
		conform(subject{t, cluster.Store(), min(a, b), max(a, b)})
		left, err := c.Client.CoreV1().Secrets(min(a, b)).List(t.Context(), metav1.ListOptions{})
		if err != nil || len(left.Items) > 0 {
			t.Errorf("%d Secrets outlived their records: %v", len(left.Items), err)
		}
	})
}

func checkTokens(s subject) {
	ctx, r := s.Context(), s.record("tokens")
	s.expect("update of nothing", s.store.Update(ctx, r), release.ErrNotFound)
	s.expect("create", s.store.Create(ctx, r), nil)
	s.expect("second create", s.store.Create(ctx, s.record("tokens")), release.ErrConflict)
	r.Status = release.Deployed
	stale := s.get(r.Key)
	if stale.Status != release.PendingInstall || stale.Token != r.Token || r.Token == "" {
		s.Fatalf("stored %+v, and got %+v", r.Summary, stale.Summary)
	}
	s.expect("update", s.store.Update(ctx, r), nil)
	listed, err := s.store.List(ctx, r.Namespace, r.Name)
	if err != nil || r.Token == stale.Token || !slices.Equal(listed, []release.Summary{r.Summary}) {
		s.Errorf("updated %+v to %+v, and listed %+v: %v", stale.Summary, r.Summary, listed, err)
	}
	s.expect("stale update", s.store.Update(ctx, stale), release.ErrConflict)
	s.expect("update without a token", s.store.Update(ctx, s.record("tokens")), nil)
	s.expect("delete, twice", errors.Join(s.store.Delete(ctx, r.Key), s.store.Delete(ctx, r.Key)), nil)
	_, err = s.store.Get(ctx, r.Key)
	s.expect("get of nothing", err, release.ErrNotFound)
	s.expect("update of what was deleted", s.store.Update(ctx, r), release.ErrNotFound)
}

func checkLists(s subject) {
	name := testbed.Unique("list")
	keys := []release.Key{
		{Namespace: s.first, Name: "a", Revision: 1},
		{Namespace: s.first, Name: name, Revision: 2},
		{Namespace: s.first, Name: name, Revision: 10},
		{Namespace: s.second, Name: name, Revision: 1},
	}
	for _, key := range slices.Backward(keys) {
		s.expect("create", s.store.Create(s.Context(), release.New(key)), nil)
	}
	for filter, want := range map[[2]string][]release.Key{
		{s.first, name}: keys[1:3], {s.first, ""}: keys[:3], {"", name}: keys[1:], {s.second, "a"}: nil,
	} {
		list, err := s.store.List(s.Context(), filter[0], filter[1])
		if got := lo.Map(list, func(s release.Summary, _ int) release.Key { return s.Key }); err != nil || !slices.Equal(got, want) {
			s.Errorf("list %q: got %v, %v; want %v", filter, got, err, want)
		}
	}
	for _, key := range keys {
		s.expect("delete", s.store.Delete(s.Context(), key), nil)
	}
}

func checkRivals(s subject) {
	base := s.record("rivals")
	for _, write := range []func(context.Context, *release.Record) error{s.store.Create, s.store.Update} {
		errs := make([]error, 8)
		var group sync.WaitGroup
		for i := range errs {
			group.Go(func() {
				r := base.Clone()
				r.Description = testbed.Unique("rival")
				errs[i] = write(s.Context(), r)
			})
		}
		group.Wait()
		if lo.Count(errs, nil) != 1 || lo.CountBy(errs, func(err error) bool { return errors.Is(err, release.ErrConflict) }) != len(errs)-1 {
			s.Errorf("want one winner and conflicts for the rest, got %v", errs)
		}
		base = s.get(base.Key)
	}
	s.expect("delete", s.store.Delete(s.Context(), base.Key), nil)
}

// A record grows past what a Secret holds, shrinks, and grows again.
func checkContent(s subject) {
	noise := make([]byte, 900_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	large := "# " + base64.StdEncoding.EncodeToString(noise) + "\n"
	r, write := s.record("content"), s.store.Create
	r.Description, r.Labels = "naïve \"text\"", map[string]string{"team": "shop"}
	for _, r.Manifest = range []string{large, "# small\n", large} {
		s.expect("write", write(s.Context(), r), nil)
		write = s.store.Update
		if got := s.get(r.Key); got.Summary != r.Summary || got.Manifest != r.Manifest || got.Description != r.Description || !maps.Equal(got.Labels, r.Labels) {
			s.Errorf("a record with a manifest of %d bytes came back as %+v, %q, %v, %d bytes", len(r.Manifest), got.Summary, got.Description, got.Labels, len(got.Manifest))
		}
	}
	s.expect("delete", s.store.Delete(s.Context(), r.Key), nil)
}

func checkCancellation(s subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	r := s.record("cancelled")
	_, listErr := s.store.List(ctx, r.Namespace, r.Name)
	_, getErr := s.store.Get(ctx, r.Key)
	for _, err := range []error{listErr, getErr, s.store.Create(ctx, r), s.store.Update(ctx, r), s.store.Delete(ctx, r.Key)} {
		s.expect("a call after the context's end", err, context.Canceled)
	}
	_, err := s.store.Get(s.Context(), r.Key)
	s.expect("get of what was never created", err, release.ErrNotFound)
}
