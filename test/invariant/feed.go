package invariant

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/planrun/planrun/test/testbed"
)

// Feed follows a cluster's etcd once for many checkers. With a feed each, every
// write would be encoded and decoded as many times as there are checkers.
type Feed struct {
	etcd etcd

	mu        sync.Mutex
	recorders map[*recorder]bool
	seen      int64
	err       error
}

// Follow starts a feed that lasts until the test, and its subtests, have ended.
func Follow(t testing.TB, c *testbed.Cluster) *Feed {
	t.Helper()
	url, err := os.ReadFile(filepath.Join(c.Dir, "etcd-url"))
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	f := &Feed{etcd: etcd{url: strings.TrimSpace(string(url)), client: client}, recorders: map[*recorder]bool{}}
	if _, f.seen, err = f.etcd.read(t.Context(), keyRange{Key: []byte("none")}); err != nil {
		t.Fatalf("start the invariant checker: %v", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		err := f.etcd.follow(ctx, f.seen, f.deliver)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.err = err
		for r := range f.recorders {
			r.blind(err)
		}
	})
	t.Cleanup(func() {
		stop()
		following.Wait()
		client.CloseIdleConnections()
	})
	return f
}

func (f *Feed) deliver(events []event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for r := range f.recorders {
		r.take(events)
	}
	if len(events) > 0 {
		f.seen = events[len(events)-1].KV.Revision
	}
}

// join returns a recorder that misses nothing from now on.
func (f *Feed) join(ctx context.Context, namespace string) (*recorder, error) {
	r := &recorder{etcd: f.etcd, namespace: namespace, names: map[string]bool{namespace: true}, objects: map[string]*object{}}
	// The recorder reads the present, and then passes over what the feed has yet to bring.
	f.mu.Lock()
	r.mu.Lock()
	f.recorders[r], r.err = true, f.err
	f.mu.Unlock()
	defer r.mu.Unlock()
	return r, r.read(ctx)
}

func (f *Feed) leave(r *recorder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.recorders, r)
}
