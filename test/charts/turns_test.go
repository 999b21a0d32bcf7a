package charts_test

import (
	"testing"
)

func TestTakingTurnsOnAChart(t *testing.T) {
	t.Parallel()
	for _, helm := range []string{"helm", "helm3"} {
		t.Run(helm, func(t *testing.T) {
			s := newSite(t)
			files := login + configMap("config", "list .Chart.Version .Values.a .Values.b") + runOnce("Job", "migrate", "helm.sh/hook: pre-upgrade")
			one, two := s.chart("1.0.0", files+configMap("only-in-one", "1")), s.chart("2.0.0", files)
			config := func(want string) { t.Helper(); s.want("configmap/config", ".data.v", want) }

			s.helm(helm, "install", "app", one, "--set", "a=1", unvalidated)
			password := s.password()
			s.wantText(s.apply(two), "those of revision 1 are kept")
			config("[2.0.0 1 <nil>]")
			s.want("configmap/only-in-one", ".data.v", "")
			s.want("job/migrate", ".status.succeeded", "1")
			s.noOp(two)
			s.wantText(s.helm(helm, "list", "-o", "json"), `"chart":"shop-2.0.0"`, `"app_version":"v2.0.0"`, `"revision":"2"`)
			s.wantText(s.helm(helm, "get", "values", "app", "-o", "json"), `{"a":1}`)
			s.wantText(s.helm(helm, "get", "manifest", "app"), "# Source: shop/templates/config.yaml")

			s.helm(helm, "upgrade", "app", two, "--reuse-values", "--set", "b=3", unvalidated)
			config("[2.0.0 1 3]")
			s.apply(one, "--reuse-values", "--set", "a=4")
			config("[1.0.0 4 3]")
			s.helm(helm, "rollback", "app", "2")
			config("[2.0.0 1 <nil>]")

			s.exits(0, "rollback", "--to", "4")
			config("[1.0.0 4 3]")
			s.wantText(s.helm(helm, "list", "-o", "json"), `"chart":"shop-1.0.0"`, `"revision":"6"`)
			s.wantText(s.helm(helm, "get", "values", "app", "-o", "json"), `{"a":4,"b":3}`)
			s.noOp(one)

			// Other values are a new revision even if they change no object.
			s.apply(one, "--reuse-values", "--set", "unused=1")
			s.wantText(s.helm(helm, "get", "values", "app"), "unused: 1")
			s.apply(one, "--reset-values")
			config("[1.0.0 <nil> <nil>]")
			if s.password() != password {
				t.Error("the password changed")
			}
			s.helm(helm, "uninstall", "app")
			s.want("configmap/config", ".data.v", "")
			s.want("secret/login", ".data", "")
		})
	}
}

func TestPipedManifestsBecomeAChartWithoutAdoptionButNotTheReverse(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", configMap("a", "1"))
	plain := s.write("plain", "-- all.yaml --\n"+s.helm("helm", "template", "app", chart))
	s.apply(plain)
	s.apply(chart)
	s.wantText(s.helm("helm", "list"), "shop-1.0.0")
	s.wantText(s.exits(2, "apply", plain), "--adopt")
	s.apply(plain, "--adopt")
}

func TestATemplateThatIsTurnedOffIsPruned(t *testing.T) {
	s := newSite(t)
	chart := s.chart("1.0.0", configMap("a", "1")+
		"-- templates/b.yaml --\n# A header stays.\n{{ if .Values.b }}\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}\n{{ end }}\n")
	s.apply(chart, "--set", "b=true")
	s.apply(chart, "--set", "b=false")
	s.want("configmap/b", ".kind", "")
}
