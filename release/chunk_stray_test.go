package release_test

import (
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planrun/planrun/release"
)

func TestStrays(t *testing.T) {
	pack := func(revision, size int) *corev1.Secret {
		record, noise := release.New(release.Key{Name: "shop", Revision: revision}), make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		record.Manifest = "# " + base64.StdEncoding.EncodeToString(noise)
		head, _, err := release.Pack(record, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		return head
	}
	split, whole, damaged := pack(1, 900<<10), pack(2, 1), pack(3, 1)
	damaged.Annotations, damaged.Data["release"] = nil, []byte("?")

	want := []string{"planrun.chunk.v1.shop.v1.stale", "planrun.chunk.v1.shop.v2.stale", "planrun.chunk.v1.shop.v4.headless"}
	spared := []string{release.ChunkNames(split)[0], "planrun.chunk.v1.shop.v3.unsure", "planrun.chunk.v1.shop.v2.v1.other", "backup"}
	if got := release.Strays("shop", []*corev1.Secret{split, whole, damaged}, slices.Concat(spared, want)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
