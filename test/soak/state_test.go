package soak_test

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/release"
)

// state is what the namespace holds at one moment.
type state struct {
	// objects holds everything, by kind and name.
	objects map[string]*unstructured.Unstructured
	secrets []*corev1.Secret
	// records is the release's history, oldest first.
	records []*release.Record
}

// state reads the namespace between runs. Every record must then be whole.
func (s *sequence) state() state {
	now := state{objects: map[string]*unstructured.Unstructured{}}
	for _, live := range s.checks[releaseName].Objects() {
		now.objects[live.GetKind()+"/"+live.GetName()] = live
		if live.GetKind() == "Secret" {
			secret := &corev1.Secret{}
			s.must(runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, secret))
			now.secrets = append(now.secrets, secret)
		}
	}
	for _, head := range now.secrets {
		if summary, ok := release.Summarise(head); !ok || summary.Name != releaseName {
			continue
		}
		if record, err := release.Unpack(head, now.secrets); err != nil {
			s.breach("%v", err)
		} else {
			now.records = append(now.records, record)
		}
	}
	slices.SortFunc(now.records, func(a, b *release.Record) int { return a.Revision - b.Revision })
	return now
}

// foreign reports whether an object exists, and is the stranger's or the neighbour's.
func foreign(live *unstructured.Unstructured) bool {
	return live != nil && live.GetAnnotations()[marks.ReleaseName] != releaseName && live.GetAnnotations()["helm.sh/hook"] == ""
}

func (s *sequence) versionOf(record *release.Record) version {
	resources, err := record.Resources()
	s.must(err)
	for _, r := range resources {
		if r.ID.Name == "version" {
			number, err := strconv.Atoi(r.Object.GetAnnotations()[editionMark])
			s.must(err)
			return s.versions[number-1]
		}
	}
	s.t.Fatalf("revision %d is of no version", record.Revision)
	return version{}
}
