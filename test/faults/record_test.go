package faults_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/proxy"
)

func zip(t *testing.T, text []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(text)
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestRecordThatCannotBeRead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// spoil is given the record's JSON, and returns what is stored in base64.
		spoil func(t *testing.T, text []byte) []byte
		kind  error
		says  string
	}{
		"not JSON": {func(t *testing.T, _ []byte) []byte { return zip(t, []byte("<html>")) }, release.ErrDamaged, "damaged"},
		"truncated": {func(t *testing.T, text []byte) []byte {
			packed := zip(t, text)
			return packed[:len(packed)/2]
		}, release.ErrDamaged, "damaged"},
		// Members of a gzip stream add up: this is half a gibibyte.
		"gzip bomb": {func(t *testing.T, _ []byte) []byte { return bytes.Repeat(zip(t, make([]byte, 1<<20)), 512) }, release.ErrDamaged, "more than 128 MiB"},
		"newer format": {func(t *testing.T, text []byte) []byte {
			return zip(t, bytes.Replace(text, []byte(`"format":1`), []byte(`"format":2`), 1))
		}, release.ErrNewerFormat, "upgrade planrun"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.apply(configMap("a", 1))
			ctx, secrets := t.Context(), s.direct.Client.CoreV1().Secrets(s.rel.Namespace)
			head, err := secrets.Get(ctx, "sh.helm.release.v1.shop.v1", metav1.GetOptions{})
			s.must(err)
			reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(head.Data["release"])))
			s.must(err)
			text, err := io.ReadAll(reader)
			s.must(err)
			head.Data["release"] = base64.StdEncoding.AppendEncode(nil, c.spoil(t, text))
			_, err = secrets.Update(ctx, head, metav1.UpdateOptions{})
			s.must(err)

			s.ResetRequests()
			_, err = s.try(configMap("a", 2))
			if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) || strings.Count(err.Error(), head.Name) != 1 {
				t.Errorf("want %q and the Secret's name once, got %v", c.says, err)
			}
			if writes := s.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
				t.Errorf("wrote:\n%s", writes)
			}

			other := s.rel
			other.Name = "till"
			resources, _ := s.read(configMap("b", 1))
			_, err = s.deployer.Apply(ctx, other, resources, s.opts)
			s.must(err)
			list, err := s.deployer.List(ctx, s.rel.Namespace)
			if err != nil || len(list) != 2 || !strings.Contains(list[0].Error, c.says) || list[1].Error != "" || list[1].Status != release.Deployed {
				t.Errorf("list gave %+v, %v", list, err)
			}

			// The way out that the error names.
			s.must(secrets.Delete(ctx, head.Name, metav1.DeleteOptions{}))
			s.apply(configMap("a", 2))
		})
	}
}

// tooLarge makes a record that must be split, of a ConfigMap that is never applied.
func tooLarge() string {
	noise := make([]byte, 900<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: bulk, annotations: {helm.sh/hook: test}}\ndata:\n  noise: %s\n",
		base64.StdEncoding.EncodeToString(noise))
}

func TestKillLeavesNoLitter(t *testing.T) {
	t.Parallel()
	headDelete := proxy.Match{Verb: "delete", If: isRecord}
	// The program, since to it a release that is gone is no error.
	again := func(s *scene, manifests string, args ...string) {
		if out := s.start(manifests, nil, args...).wait(); out.Code != 0 {
			s.t.Fatalf("%+v", out)
		}
	}
	t.Run("between a head and its chunks in an uninstall", func(t *testing.T) {
		s := newScene(t)
		s.apply(configMap("a", 1) + tooLarge())
		s.killAfter(headDelete, "", "uninstall")
		again(s, "", "uninstall")
		s.holds()
	})
	t.Run("between a head and its chunks in a trim", func(t *testing.T) {
		s := newScene(t)
		s.apply(configMap("a", 1) + tooLarge())
		s.killAfter(headDelete, configMap("a", 2), "apply", "-", "--history-limit", "1")
		s.apply(configMap("a", 2))
		s.holds("a=2", "v2 deployed", "lock free")
	})
	t.Run("between chunks and their head", func(t *testing.T) {
		s := newScene(t)
		s.killAfter(proxy.Match{Verb: "create", Resource: "secrets"}, configMap("a", 1)+tooLarge(), "apply", "-")
		s.apply(configMap("a", 2))
		s.holds("a=2", "v1 deployed", "lock free")
	})
	t.Run("before the trim", func(t *testing.T) {
		s := newScene(t)
		s.apply(configMap("a", 1))
		s.killAfter(proxy.Match{Verb: "update", Name: "sh.helm.release.v1.shop.v2"}, configMap("a", 2), "apply", "-", "--history-limit", "1")
		s.opts.HistoryLimit = 1
		s.apply(configMap("a", 2))
		s.holds("a=2", "v2 deployed", "lock free")
	})
	t.Run("in an uninstall that a deploy overtakes", func(t *testing.T) {
		s := newScene(t)
		s.apply(configMap("a", 1) + tooLarge())
		s.killAfter(proxy.Match{Verb: "delete", Name: "a"}, "", "uninstall")
		s.apply(configMap("a", 2))
		s.holds("a=2", "v1 superseded", "chunk of v1", "v2 deployed", "lock free")
	})
}

func TestAnInterruptWhileTheLastReplyIsLost(t *testing.T) {
	s := newScene(t)
	s.apply(configMap("a", 1))
	out := s.start(configMap("a", 2), func(p *process) proxy.Rule {
		return proxy.Rule{Match: proxy.Match{Verb: "update", Name: "sh.helm.release.v1.shop.v2"}, Fault: proxy.LostReply, Times: 1, Before: func(proxy.Request) {
			p.signal(os.Interrupt)
			time.Sleep(300 * time.Millisecond) // for the signal to arrive
		}}
	}, "apply", "-").wait()
	if !strings.Contains(out.Stderr, "deployed: revision 2") {
		t.Errorf("the run does not know that it has succeeded: %+v", out)
	}
	s.holds("a=2", "v1 superseded", "v2 deployed", "lock free")
}
