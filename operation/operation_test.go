package operation_test

import (
	"encoding/json"
	"errors"
	"io"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

func TestOnlyWaitsAreFreeOfASlot(t *testing.T) {
	for kind, want := range map[operation.Kind]bool{
		operation.Create: false, operation.Update: false, operation.Delete: false, operation.RecordRelease: false, "notify": false,
		operation.TrackReadiness: true, operation.TrackPresence: true, operation.TrackAbsence: true, operation.Barrier: true,
	} {
		if kind.Waits() != want {
			t.Errorf("%s: Waits is %t", kind, !want)
		}
	}
}

func TestJSONLeavesTheManifestOut(t *testing.T) {
	got, err := json.Marshal(operation.Operation{ID: "a", Kind: operation.Create, Manifest: &resource.Resource{
		Object: &unstructured.Unstructured{Object: map[string]any{"data": "hunter2"}},
	}})
	want := `{"id":"a","kind":"create","resource":{"group":"","kind":"","namespace":"","name":""}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAgainStandsForItsCause(t *testing.T) {
	if again := (&operation.Again{Cause: io.EOF}); !errors.Is(again, io.EOF) || again.Error() != "EOF" {
		t.Errorf("got %v", again)
	}
	if got := (&operation.Again{}).Error(); got != "not finished yet" {
		t.Errorf("got %q", got)
	}
}
