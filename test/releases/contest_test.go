package releases_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/proxy"
)

func TestABusyObjectThatIsReplacedIsLeft(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		t.Run(fmt.Sprint("replaced=", replaced), func(t *testing.T) {
			s := newSite(t)
			s.apply(configMap("a", "1"))
			// Three conflicts make planrun write without a resourceVersion.
			var writes atomic.Int64
			s.proxy.Inject(proxy.Rule{Match: proxy.Match{Verb: "patch", Name: "a"}, Times: 4, Before: func(proxy.Request) {
				if n := writes.Add(1); n < 4 || !replaced {
					s.edit("ConfigMap/a", fmt.Sprintf(`{"data":{"note":"%d"}}`, n))
					return
				}
				s.remove("ConfigMap/a")
				s.create(configMap("a", "theirs"))
			}})
			_, err := s.deployer.Apply(t.Context(), s.release, s.load(configMap("a", "2")), deploy.Options{})
			if replaced {
				s.wantError(err, deploy.ErrFailed, "created it during the deploy")
				s.want("ConfigMap/a", "data v", "theirs")
			} else if s.must(err); writes.Load() != 4 {
				t.Errorf("%d writes", writes.Load())
			}
		})
	}
}

func TestNoSuccessWithAnObjectThatAnotherReleaseTook(t *testing.T) {
	s := newSite(t)
	s.beforeWriteOf("api", func() {
		other := deploy.Release{Name: "other", Namespace: s.release.Namespace}
		var adopt deploy.Options
		adopt.Adopt = true
		if _, err := s.deployer.Apply(t.Context(), other, s.load(configMap("a", "theirs")), adopt); err != nil {
			t.Error(err)
		}
	})
	_, message := s.fails(deploy.Options{}, configMap("a", "ours"), reader("api", "a"))
	s.wantText(message, `release "other"`, "took it during the deploy")
	s.want("ConfigMap/a", "data v", "theirs")
}
