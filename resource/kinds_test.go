package resource

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// The typed client is generated from the API's own definitions: the getter of a
// namespaced kind takes a namespace.
func TestKindsAgreeWithTheTypedClient(t *testing.T) {
	checked := 0
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for getter := range group.Type.Out(0).Methods() {
			if getter.Type.NumOut() != 1 {
				continue
			}
			list, ok := getter.Type.Out(0).MethodByName("List")
			if !ok {
				continue
			}
			for gvk, goType := range scheme.Scheme.AllKnownTypes() {
				if goType != list.Type.Out(0).Elem() {
					continue
				}
				checked++
				gk := schema.GroupKind{Group: gvk.Group, Kind: strings.TrimSuffix(gvk.Kind, "List")}
				namespaced, known := knownScope(gk)
				if want := getter.Type.NumIn() == 1; (namespaced || !known) != want {
					t.Errorf("%s: namespaced should be %v", gk, want)
				}
				if !kindIsNamed(gk, getter.Name) {
					t.Errorf("%s is not matched by its plural %s", gk, getter.Name)
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d kinds were checked", checked)
	}
}
