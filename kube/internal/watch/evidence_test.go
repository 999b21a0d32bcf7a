package watch

import (
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

func TestOnlyEventsThatAddToTheReasonAreKept(t *testing.T) {
	for name, tt := range map[string]struct {
		reason       string
		crashed      bool
		events, want []string
	}{
		"crash": {
			reason: `container "api" exited 1`, crashed: true,
			events: []string{"Unhealthy: Readiness probe failed: refused", "Unhealthy: Liveness probe failed: slow", "BackOff: Back-off one", "BackOff: Back-off two"},
			want:   []string{"Unhealthy: Liveness probe failed: slow", "BackOff: Back-off two"},
		},
		"probe that the reason lacks": {
			reason: "0 of 1 replicas available",
			events: []string{"Unhealthy: Readiness probe failed: refused"}, want: []string{"Unhealthy: Readiness probe failed: refused"},
		},
		"quota": {
			reason: "cannot create pods: exceeded quota: small",
			events: []string{`FailedCreate: Error creating: pods "web-a" is forbidden: exceeded quota: small`},
		},
		"pull": {
			reason: `container "api" cannot pull image "api:2": access denied`,
			events: []string{`Failed: Failed to pull image "api:2": rpc error: code = Unknown desc = access denied`, "Failed: Error: ImagePullBackOff"},
		},
		"pull whose cause the reason lacks": {
			reason: `container "api" cannot pull image "api:2" (ImagePullBackOff)`,
			events: []string{`Failed: Failed to pull image "api:2": access denied`}, want: []string{`Failed: Failed to pull image "api:2": access denied`},
		},
		"Job": {reason: "no retries left (BackoffLimitExceeded)", events: []string{"BackoffLimitExceeded: Job has reached its limit"}},
	} {
		events := lo.Map(tt.events, func(text string, _ int) *corev1.Event {
			reason, message, _ := strings.Cut(text, ": ")
			return &corev1.Event{Reason: reason, Message: message}
		})
		got := lo.Map(telling(events, tt.reason, tt.crashed), func(e *corev1.Event, _ int) string { return e.Reason + ": " + e.Message })
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}
