package deploy_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/release"
)

// crowdedStore notes whether two records were ever read at once.
type crowdedStore struct {
	release.Store
	readers atomic.Int32
	crowded atomic.Bool
}

func (s *crowdedStore) Get(ctx context.Context, key release.Key) (*release.Record, error) {
	defer s.readers.Add(-1)
	if s.readers.Add(1) > 1 {
		s.crowded.Store(true)
	}
	for range 100 {
		runtime.Gosched()
	}
	return s.Store.Get(ctx, key)
}

func TestHistoryReadsOneRecordAtATime(t *testing.T) {
	store := &crowdedStore{Store: release.NewMemoryStore()}
	for revision := 1; revision <= 10; revision++ {
		if err := store.Create(t.Context(), release.New(release.Key{Namespace: "default", Name: "app", Revision: revision})); err != nil {
			t.Fatal(err)
		}
	}
	// With a store of its own, History makes no request.
	d, err := deploy.New(&rest.Config{Host: "https://cluster.invalid"}, deploy.Config{Store: store})
	if err != nil {
		t.Fatal(err)
	}
	revisions, err := d.History(t.Context(), deploy.Release{Name: "app"})
	if err != nil || len(revisions) != 10 || store.crowded.Load() {
		t.Errorf("%d revisions, error %v, several at once: %t", len(revisions), err, store.crowded.Load())
	}
}
